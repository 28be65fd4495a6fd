//! Gives each remedy its impact: which objects the write ends, or frees to be ended, and what goes with those.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::Impacts;
use super::ends::{Manner, add_unread_claims, add_unread_namespaces, add_unread_types};
use crate::diagnose::admission::webhooks::Hook;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::diagnosis::Diagnosis;
use crate::diagnose::inventory::contents;
use crate::diagnose::leaks;
use crate::graph::End;
use crate::model::resource::{API_SERVICES, CLAIMS, NAMESPACES, PODS, SECRETS, is_built_in};
use crate::model::{
    Action, ApiType, Class, ControllerState, Destroyed, Finding, Impact, Leak, LeakClass, Object,
    ObjectRef, Operation, Place, Purpose, Remedy, Resource, Stake, Turn,
};

/// An impact that many writes share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Shared {
    /// The deletion of all that a Terminating namespace has not deleted yet.
    Rest(String, Manner),
    /// What could not be listed in a namespace, and may go with an owner there.
    Unlisted(String, Manner),
    /// The end of the Namespace itself.
    Namespace(String),
    /// All that a dead webhook configuration holds up, by its uid.
    Webhooks(String),
}

/// Works out the impacts of one diagnosis's writes.
struct Writes<'a, 'i> {
    cx: &'i CachedContext<'a>,
    impacts: &'i Impacts<'a>,
    /// By name.
    terminating: BTreeMap<&'a str, &'a Object>,
    /// The namespaces that are known to have a pod.
    with_pods: BTreeSet<&'a str>,
    shared: BTreeMap<Shared, Rc<Impact>>,
}

impl<'a> Impacts<'a> {
    /// Fills in the impacts of every remedy of a diagnosis.
    pub fn annotate(&self, cx: &CachedContext<'a>, diagnosis: &mut Diagnosis) {
        let namespaces = self
            .graph
            .objects()
            .filter(|object| object.id.is(&NAMESPACES) && object.is_deleting());
        let terminating = namespaces
            .map(|namespace| (namespace.id.name.as_str(), namespace))
            .collect();
        let pods = self.graph.objects().filter(|object| object.id.is(&PODS));
        let mut writes = Writes {
            cx,
            impacts: self,
            terminating,
            with_pods: pods.filter_map(|pod| pod.id.ns()).collect(),
            shared: BTreeMap::new(),
        };
        for finding in &mut diagnosis.findings {
            finding.woken = writes.woken(finding);
            for repair in finding.repairs.iter_mut().chain(&mut finding.foreseen) {
                for remedy in repair.iter_mut() {
                    writes.annotate(remedy, Some(&finding.object));
                }
                spare_kept_from_pruning(repair);
            }
        }
        for remedy in diagnosis
            .teardown
            .iter_mut()
            .chain(&mut diagnosis.last_resorts)
        {
            writes.annotate(remedy, None);
        }
    }
}

/// A prune in Flux's place that would end something kept is left out, and its object is listed as staying.
fn spare_kept_from_pruning(repair: &mut Vec<Remedy>) {
    let spared: Vec<Remedy> = repair
        .extract_if(.., |remedy| is_harmful_prune(remedy))
        .collect();
    let Some(removal) = repair.last_mut() else {
        return;
    };
    for Remedy { object, .. } in spared {
        removal.leaks.push(Leak {
            class: LeakClass::InCluster,
            what: format!("{} that something kept depends on", object.kind),
            id: object.path(),
            from: removal.object.clone(),
            identifiers: BTreeMap::new(),
            site: Default::default(),
        });
    }
}

fn is_harmful_prune(remedy: &Remedy) -> bool {
    remedy.action == Action::Delete(Purpose::Pruned)
        && remedy.impacts.iter().any(|impact| impact.harms.is_some())
}

/// Whether a webhook is called on the object's way out. Removing a finalizer is an update.
fn sees_removal(hook: &Hook, object: &Object, namespace: Option<&Object>) -> bool {
    let operation = if object.is_deleting() {
        Operation::Update
    } else {
        Operation::Delete
    };
    hook.sees(object, namespace, &operation) || hook.sees(object, namespace, &Operation::Delete)
}

impl<'a> Writes<'a, '_> {
    /// `held` is the object of the finding that calls for the remedy.
    fn annotate(&mut self, remedy: &mut Remedy, held: Option<&ObjectRef>) {
        let object = self.impacts.graph.find(&remedy.object.uid);
        let Some(mut found) = self.of_action(remedy, object, held) else {
            return;
        };
        found.extend(object.and_then(|object| self.unguarded_secret(remedy, object)));
        // Any of a namespace's repairs may be the last that it waits for.
        if remedy.action.profile().class != Class::Nudge {
            let namespaces = remedy.serves.iter().filter(|target| target.is_namespace());
            found.extend(namespaces.filter_map(|target| self.end_of(&target.name)));
        }
        if found.iter().any(|impact| impact.awaits_safeguard) && remedy.turn != Turn::OnceEmpty {
            remedy.turn = Turn::Later;
        }
        // Somebody may undo the setting that keeps its data.
        remedy.is_pinned =
            object.is_some_and(|object| !leaks::retained(self.cx, object).is_empty());
        found.retain(|impact| !impact.is_empty());
        remedy.impacts = found;
    }

    /// The impacts of the action itself. `None` for an action that ends nothing.
    fn of_action(
        &mut self,
        remedy: &Remedy,
        object: Option<&Object>,
        held: Option<&ObjectRef>,
    ) -> Option<Vec<Rc<Impact>>> {
        let name = &remedy.object.name;
        let found = match &remedy.action {
            Action::Delete(Purpose::Parent) => self.alone(object),
            Action::Delete(_) | Action::Hurry(_) => {
                self.ending(object, End::Cleaned, Manner::Forced)
            }
            Action::RemoveFinalizer(_)
            | Action::Finalize(_)
            | Action::Background
            | Action::ForceDelete
            | Action::Strand => self.ending(object, End::Released, Manner::Forced),
            Action::Nudge if remedy.object.is(&NAMESPACES) => {
                vec![self.rest_of(name, Manner::Unhindered)]
            }
            Action::Nudge => self.ending(object, End::Cleaned, Manner::Unhindered),
            Action::Revive { .. } => {
                let held = held.and_then(|id| self.impacts.graph.find(&id.uid));
                self.ending(held, End::Cleaned, Manner::Unhindered)
            }
            Action::RecreateNamespace => vec![self.all_of(name)],
            Action::ResumeCleanup => vec![self.rest_of(name, Manner::Forced)],
            Action::Exempt { webhook, namespace }
            | Action::Override {
                webhook: Some(webhook),
                namespace,
            } => {
                let mut hooks = self.hooks_of(&remedy.object);
                hooks.retain(|hook| hook.webhook.name == *webhook);
                vec![self.freed(Some(&namespace.name), Some(&hooks))]
            }
            Action::Override {
                webhook: None,
                namespace,
            } => vec![self.freed(Some(&namespace.name), None)],
            Action::DeleteDead if remedy.object.is(&API_SERVICES) => {
                // An API that is down keeps every Terminating namespace from its end.
                let names: Vec<String> = self.terminating.keys().map(ToString::to_string).collect();
                names.iter().filter_map(|name| self.end_of(name)).collect()
            }
            Action::DeleteDead => vec![self.held_up_by(&remedy.object)],
            Action::Suspend
            | Action::Pause(_)
            | Action::StopSyncing(_)
            | Action::Detach(_)
            | Action::Retain(_)
            | Action::Label
            | Action::Adopt(_)
            | Action::Rescue(_)
            | Action::Restore(_) => return None,
        };
        Some(found)
    }

    fn hooks_of(&self, configuration: &ObjectRef) -> Vec<Hook<'a>> {
        self.cx
            .hooks()
            .iter()
            .filter(|hook| hook.configuration.id.uid == configuration.uid)
            .copied()
            .collect()
    }

    /// The end of all that a recreated namespace holds. Even what was deleted has waited for this, since nothing can be
    /// written in a namespace that has gone.
    fn all_of(&self, namespace: &str) -> Rc<Impact> {
        let objects = self.impacts.inside(namespace);
        let roots: Vec<_> = objects
            .iter()
            .map(|object| (*object, End::Cleaned))
            .collect();
        let (impact, _) = self
            .impacts
            .impact(self.cx, &roots, Manner::Forced, |_| true);
        Rc::new(impact)
    }

    /// What a Terminating namespace has yet to delete.
    fn undeleted(&self, namespace: &str) -> Vec<(&'a Object, End)> {
        let objects = self.impacts.inside(namespace).iter();
        objects
            .filter(|object| !object.is_deleting())
            .map(|object| (*object, End::Cleaned))
            .collect()
    }

    /// A deletion that orphans its object's dependents.
    fn alone(&self, object: Option<&Object>) -> Vec<Rc<Impact>> {
        let roots = Vec::from_iter(object.map(|object| (object, End::Cleaned)));
        let (impact, _) = self
            .impacts
            .impact(self.cx, &roots, Manner::Forced, |_| false);
        vec![Rc::new(impact)]
    }

    fn ending(&mut self, object: Option<&Object>, end: End, manner: Manner) -> Vec<Rc<Impact>> {
        let Some(object) = object else {
            return Vec::new();
        };
        if object.id.is(&NAMESPACES) && (object.is_deleting() || end == End::Released) {
            return Vec::from_iter(self.end_of(&object.id.name));
        }
        let (impact, ended) = self
            .impacts
            .impact(self.cx, &[(object, end)], manner, |_| true);
        let mut found = vec![Rc::new(impact)];
        if let Some(namespace) = object.id.ns()
            && self.has_undeleted(namespace)
        {
            found.push(self.unlisted_in(namespace, manner));
        }
        // The namespace controller deletes nothing else while a pod remains.
        let namespaces: BTreeSet<&str> = ended
            .iter()
            .filter(|object| object.id.is(&PODS))
            .filter_map(|pod| pod.id.ns())
            .collect();
        for namespace in namespaces {
            if self.terminating.contains_key(namespace) {
                found.push(self.rest_of(namespace, manner));
            }
        }
        found
    }

    /// Whether the namespace controller has not yet set about this namespace's contents.
    fn has_undeleted(&self, namespace: &str) -> bool {
        !self.terminating.contains_key(namespace) || self.with_pods.contains(namespace)
    }

    /// What may go unseen with any owner in a namespace.
    fn unlisted_in(&mut self, namespace: &str, manner: Manner) -> Rc<Impact> {
        let key = Shared::Unlisted(namespace.into(), manner);
        if let Some(known) = self.shared.get(&key) {
            return known.clone();
        }
        let (cx, mut impact) = (self.cx, Impact::default());
        let mut custom = Vec::new();
        for &resource in &self.impacts.unswept {
            let list = cx
                .view
                .ignoring_gaps(|| contents::of_type(cx, resource, Some(namespace)));
            if *resource == CLAIMS {
                add_unread_claims(cx, namespace, manner, &mut impact);
            } else if list.gap().is_some() {
                custom.push(resource);
            }
        }
        add_unread_types(cx, namespace, custom, manner, &mut impact);
        self.shared.entry(key).or_insert(Rc::new(impact)).clone()
    }

    /// The deletion of all that a Terminating namespace has not deleted yet.
    fn rest_of(&mut self, namespace: &str, manner: Manner) -> Rc<Impact> {
        let key = Shared::Rest(namespace.into(), manner);
        if let Some(known) = self.shared.get(&key) {
            return known.clone();
        }
        let roots = self.undeleted(namespace);
        let (mut impact, _) = self.impacts.impact(self.cx, &roots, manner, |_| true);
        add_unread_claims(self.cx, namespace, manner, &mut impact);
        let mut types: Vec<&Resource> = self
            .hidden_types(namespace)
            .iter()
            .map(|of| &of.resource)
            .collect();
        types.retain(|resource| !is_built_in(&resource.group));
        add_unread_types(self.cx, namespace, types, manner, &mut impact);
        self.shared.entry(key).or_insert(Rc::new(impact)).clone()
    }

    /// What a Terminating namespace owns outside itself.
    fn end_of(&mut self, name: &str) -> Option<Rc<Impact>> {
        let namespace = *self.terminating.get(name)?;
        let key = Shared::Namespace(name.into());
        if let Some(known) = self.shared.get(&key) {
            return Some(known.clone());
        }
        let roots = [(namespace, End::Released)];
        let (impact, _) = self
            .impacts
            .impact(self.cx, &roots, Manner::Forced, |object| {
                object.id.ns() != Some(name)
            });
        Some(self.shared.entry(key).or_insert(Rc::new(impact)).clone())
    }

    /// A configuration is deleted for the whole cluster, so it frees more than the targets.
    fn held_up_by(&mut self, configuration: &ObjectRef) -> Rc<Impact> {
        let key = Shared::Webhooks(configuration.uid.clone());
        if let Some(known) = self.shared.get(&key) {
            return known.clone();
        }
        let hooks = self.hooks_of(configuration);
        let impact = self.freed(None, Some(&hooks));
        self.shared.entry(key).or_insert(impact).clone()
    }

    /// What goes once admission lets it, in one namespace or anywhere: what is on its way out, and that the webhooks see.
    /// With no webhooks given, a policy is in the way, and only the server knows what that sees.
    fn freed(&self, only_in: Option<&str>, hooks: Option<&[Hook]>) -> Rc<Impact> {
        let objects = match only_in {
            Some(namespace) => self.impacts.inside(namespace).to_vec(),
            None => self.impacts.graph.objects().collect(),
        };
        let mut roots = Vec::new();
        // The namespace controller deletes nothing else while a pod remains.
        let mut behind_pods = BTreeSet::new();
        for object in objects {
            let terminating = object
                .id
                .ns()
                .and_then(|name| self.terminating.get(name))
                .copied();
            if !object.is_deleting() && terminating.is_none() {
                continue;
            }
            let namespace = terminating.or_else(|| self.impacts.namespace_of(object));
            let is_held_up = hooks.is_none_or(|hooks| {
                hooks
                    .iter()
                    .any(|hook| sees_removal(hook, object, namespace))
            });
            if !is_held_up {
                continue;
            }
            let is_cleaned = !object.is_deleting() || self.may_have_a_controller(object);
            let end = if is_cleaned {
                End::Cleaned
            } else {
                End::Released
            };
            roots.push((object, end));
            if object.id.is(&PODS) && terminating.is_some() {
                behind_pods.extend(object.id.ns());
            }
        }
        for namespace in &behind_pods {
            roots.extend(self.undeleted(namespace));
        }
        let (mut impact, _) = self
            .impacts
            .impact(self.cx, &roots, Manner::Forced, |_| true);
        for (&name, namespace) in &self.terminating {
            if only_in.is_none_or(|only| only == name) {
                // With the pods goes everything else, whether the webhooks see it or not.
                let hooks = hooks.filter(|_| !behind_pods.contains(name));
                self.add_unlisted(namespace, hooks, &mut impact);
            }
        }
        if only_in.is_none() {
            add_unread_namespaces(self.cx, &mut impact);
        }
        Rc::new(impact)
    }

    /// The types of a namespace that we could not list, and that the namespace controller can.
    fn hidden_types(&self, namespace: &str) -> Vec<&'a ApiType> {
        let cx = self.cx;
        // A reading command keeps to its few requests.
        if !self.impacts.is_wide && !cx.settings.targets.contains(namespace) {
            return Vec::new();
        }
        let contents = cx.view.ignoring_gaps(|| cx.contents(namespace));
        contents.map_or_else(Vec::new, |contents| contents.hidden_types(cx))
    }

    /// Adds the types of a Terminating namespace that could not be listed, and that these webhooks may hold up.
    fn add_unlisted(&self, namespace: &Object, hooks: Option<&[Hook]>, impact: &mut Impact) {
        let (cx, name) = (self.cx, &namespace.id.name);
        let mut custom = Vec::new();
        let mut may_free_claims = false;
        for of in self.hidden_types(name) {
            if !hooks.is_none_or(|hooks| hooks.iter().any(|hook| hook.may_see(of, namespace))) {
                continue;
            }
            may_free_claims |= of.resource == CLAIMS || of.resource == PODS;
            if !is_built_in(&of.resource.group) {
                custom.push(&of.resource);
            }
        }
        if may_free_claims {
            add_unread_claims(cx, name, Manner::Forced, impact);
        }
        add_unread_types(cx, name, custom, Manner::Forced, impact);
    }

    fn may_have_a_controller(&self, object: &Object) -> bool {
        let mut finalizers = self.cx.foreign_finalizers(object).into_iter();
        finalizers.any(|finalizer| {
            self.cx.controllers.judge(object, finalizer).verdict.state != ControllerState::Gone
        })
    }

    /// What a nudge lets the controller of a finding's finalizer do. One that has gone does nothing, but the nudge
    /// still waits for a safeguard.
    fn woken(&mut self, finding: &Finding) -> Vec<Rc<Impact>> {
        let Some(verdict) = &finding.controller else {
            return Vec::new();
        };
        if finding.forecast || !self.cx.settings.command_kind.writes() {
            return Vec::new();
        }
        let mut impacts = self.ending(
            self.impacts.graph.find(&finding.object.uid),
            End::Cleaned,
            Manner::Unhindered,
        );
        if verdict.state == ControllerState::Gone {
            let awaits_safeguard = impacts.iter().any(|impact| impact.awaits_safeguard);
            impacts = vec![Rc::new(Impact {
                awaits_safeguard,
                ..Impact::default()
            })];
        }
        impacts.retain(|impact| !impact.is_empty());
        impacts
    }

    /// A finalizer that nobody knows may be all that protects the only copy of a Secret.
    fn unguarded_secret(&self, remedy: &Remedy, object: &Object) -> Option<Rc<Impact>> {
        let Action::RemoveFinalizer(finalizer) = &remedy.action else {
            return None;
        };
        let settings = self.cx.settings;
        if !object.id.is(&SECRETS)
            || settings.command_kind.deletes()
            || settings.catalog.lookup(finalizer, object).is_some()
        {
            return None;
        }
        let thing = Leak::new(LeakClass::Data, &object.id.kind, object.id.path(), object);
        let destroys = vec![Destroyed {
            thing,
            stake: Stake::Provisioned,
            place: Place::Inside,
            created: object.created,
        }];
        Some(Rc::new(Impact {
            destroys,
            loses_data: true,
            ..Impact::default()
        }))
    }
}
