//! Gives each remedy its impact: which objects the write ends, or frees to be ended, and what goes with those.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Impacts, stakes, survey};
use crate::diagnose::admission::webhooks::Hook;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::context::CommandKind;
use crate::diagnose::diagnosis::Diagnosis;
use crate::diagnose::{leaks, volumes};
use crate::graph::End;
use crate::model::resource::{CLAIMS, EVENTS, NAMESPACES, PODS, SECRETS, VOLUMES};
use crate::model::{
    Action, Class, ControllerState, Destroyed, Ended, Finding, Impact, KeptBecause, Leak,
    LeakClass, Managed, Object, ObjectRef, Obstacle, Operation, Place, Purpose, Remedy, Stake,
    Turn,
};
use crate::snapshot::Depth;

/// Whether a write forces an end, or only lets a controller finish what it was asked to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Manner {
    Forced,
    Unhindered,
}

/// An impact that many writes share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Shared {
    /// The deletion of all that a Terminating namespace has not deleted yet.
    Rest(String, Manner),
    /// The end of the Namespace itself.
    Namespace(String),
    /// All that a dead webhook configuration holds up, by its uid.
    Webhooks(String),
}

/// Works out the impacts of one look's writes.
struct Writes<'a, 'i> {
    cx: &'i CachedContext<'a>,
    impacts: &'i Impacts<'a>,
    /// By name.
    terminating: BTreeMap<&'a str, &'a Object>,
    shared: BTreeMap<Shared, Rc<Impact>>,
}

impl<'a> Impacts<'a> {
    pub fn annotate(&self, cx: &CachedContext<'a>, diagnosis: &mut Diagnosis) {
        let namespaces = self
            .graph
            .objects()
            .filter(|object| object.id.is(&NAMESPACES) && object.is_deleting());
        let terminating = namespaces
            .map(|namespace| (namespace.id.name.as_str(), namespace))
            .collect();
        let mut writes = Writes {
            cx,
            impacts: self,
            terminating,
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

    /// What a plain delete of each Active target would take with it.
    pub fn of_active_namespaces(&self, cx: &CachedContext) -> Vec<Rc<Impact>> {
        let is_target = |object: &&&Object| {
            object.id.is(&NAMESPACES) && cx.settings.targets.contains(&object.id.name)
        };
        let namespaces = self
            .ending
            .iter()
            .filter(is_target)
            .filter(|namespace| !namespace.is_deleting());
        namespaces
            .map(|namespace| {
                Rc::new(
                    self.impact(cx, &[(namespace, End::Cleaned)], Manner::Forced, |_| true)
                        .0,
                )
            })
            .collect()
    }

    /// The impact of these ends. `follows` can leave objects out.
    fn impact(
        &self,
        cx: &CachedContext,
        roots: &[(&Object, End)],
        manner: Manner,
        follows: impl Fn(&Object) -> bool,
    ) -> (Impact, Vec<&'a Object>) {
        let mut impact = Impact::default();
        let ended = self
            .graph
            .ended_by(roots, |link, object| self.follows(link) && follows(object));
        for &(object, end) in &ended {
            // A copy of a volume would name a disk that has gone.
            if cx.settings.aim == CommandKind::Fix
                && !object.id.is(&EVENTS)
                && !object.id.is(&VOLUMES)
            {
                impact.frees.push(object.id.clone());
            }
            if object.id.is(&SECRETS) || object.id.is(&CLAIMS) {
                impact.ends.push(Ended {
                    object: object.id.clone(),
                    created: object.created,
                });
            }
            // What is released was on its way already, and its own cleanups are not this write's doing.
            // A claim stands in for a volume that could not be read, and that goes either way.
            if end == End::Cleaned || (self.are_volumes_unread && object.id.is(&CLAIMS)) {
                self.add_cleanups(cx, object, &mut impact);
            }
            if let Some(gap) = self
                .gap
                .as_ref()
                .filter(|_| object.is_custom() && object.id.ns().is_none())
            {
                let what = format!(
                    "anything that it owns among {}, which could not be read",
                    gap.what
                );
                let thing = Leak::new(LeakClass::Data, &what, object.id.path(), object);
                impact.destroys.push(Destroyed {
                    thing,
                    stake: Stake::Provisioned,
                    place: Place::Outside,
                    created: object.created,
                });
            }
        }
        impact.loses_data = manner == Manner::Forced
            && impact
                .destroys
                .iter()
                .any(|destroyed| is_unasked_loss(cx, destroyed));
        (
            impact,
            ended.into_iter().map(|(object, _)| object).collect(),
        )
    }

    fn add_cleanups(&self, cx: &CachedContext, object: &Object, impact: &mut Impact) {
        if self.is_wide && !object.finalizers.is_empty() {
            survey::ask_for_whole(cx, object);
        }
        if let Some(hold) = self.harm(object).filter(|_| impact.harms.is_none()) {
            impact.harms = Some(hold.root.id.clone());
            impact.awaits_choice =
                self.impasse(cx, hold) == Some(Obstacle::Unretainable(KeptBecause::Managed));
        }
        if !self.is_ending(object) && self.is_to_be_kept(cx, object) {
            // A write that reaches beyond the targets finds no safeguard there.
            impact.harms.get_or_insert_with(|| object.id.clone());
        }
        for abandoned in self.abandoned_by(object) {
            impact.abandons.extend(abandoned.leaks.iter().cloned());
            impact.leaks_outside |= abandoned.is_outside;
        }
        if let Some(volume) = object.volume().filter(|_| stakes::loses_its_disk(object)) {
            impact.abandons.push(volumes::leak(object, volume));
            impact.leaks_outside = true;
        }
        let is_awaiting = self.awaiting.contains(object.id.uid.as_str());
        impact.awaits_safeguard |= is_awaiting;
        let place = self.place(object);
        for at_stake in self.stakes(cx, object) {
            if !(is_awaiting && at_stake.retention.is_some()) {
                impact.destroys.push(Destroyed {
                    thing: at_stake.thing,
                    stake: at_stake.stake,
                    place,
                    created: object.created,
                });
            }
        }
    }
}

/// Whether destroying this loses data that neither the command nor a choice has agreed to.
fn is_unasked_loss(cx: &CachedContext, destroyed: &Destroyed) -> bool {
    let is_agreed = match destroyed.place {
        // `empty` asks for `--provisioned` by itself. A deletion that `fix` meets may have been a mistake.
        Place::Inside => cx.settings.aim.deletes(),
        Place::Deployed => cx.managed() == Some(Managed::Delete),
        Place::Outside => false,
    };
    destroyed.stake.holds_data() && !is_agreed
}

/// A prune in Flux's place that would end something kept is left out, and its object is listed as staying.
fn spare_kept_from_pruning(repair: &mut Vec<Remedy>) {
    let is_harmful = |remedy: &mut Remedy| {
        remedy.action == Action::Delete(Purpose::Pruned)
            && remedy.impacts.iter().any(|impact| impact.harms.is_some())
    };
    let spared: Vec<Remedy> = repair.extract_if(.., is_harmful).collect();
    let Some(removal) = repair.last_mut() else {
        return;
    };
    for Remedy { object, .. } in spared {
        let (what, from) = (
            format!("{} that something kept depends on", object.kind),
            removal.object.clone(),
        );
        removal.leaks.push(Leak {
            class: LeakClass::InCluster,
            what,
            id: object.path(),
            from,
            identifiers: BTreeMap::new(),
        });
    }
}

impl<'a> Writes<'a, '_> {
    /// `held` is the object of the finding that calls for the remedy.
    fn annotate(&mut self, remedy: &mut Remedy, held: Option<&ObjectRef>) {
        let graph = &self.impacts.graph;
        let object = graph.find(&remedy.object.uid);
        let mut found = match &remedy.action {
            Action::Delete(Purpose::Parent) => self.alone(object),
            Action::Delete(_) => self.ending(object, End::Cleaned, Manner::Forced),
            Action::RemoveFinalizer(_)
            | Action::Finalize(_)
            | Action::Background
            | Action::ForceDelete
            | Action::Hurry
            | Action::Strand => self.ending(object, End::Released, Manner::Forced),
            Action::Nudge if remedy.object.is(&NAMESPACES) => {
                vec![self.rest_of(&remedy.object.name, Manner::Unhindered)]
            }
            Action::Nudge => self.ending(object, End::Cleaned, Manner::Unhindered),
            Action::Revive { .. } => self.ending(
                held.and_then(|id| graph.find(&id.uid)),
                End::Cleaned,
                Manner::Unhindered,
            ),
            // Even what was deleted has waited for this, since nothing can be written in a namespace that has gone.
            Action::RecreateNamespace => {
                let roots: Vec<_> = self
                    .impacts
                    .inside(&remedy.object.name)
                    .iter()
                    .map(|object| (*object, End::Cleaned))
                    .collect();
                vec![Rc::new(
                    self.impacts
                        .impact(self.cx, &roots, Manner::Forced, |_| true)
                        .0,
                )]
            }
            Action::ResumeCleanup => {
                vec![self.rest_of(&remedy.object.name, Manner::Forced)]
            }
            Action::Exempt { webhook, namespace }
            | Action::Override {
                webhook: Some(webhook),
                namespace,
            } => {
                let is_meant = |hook: &&Hook| {
                    hook.configuration.id.uid == remedy.object.uid && hook.webhook.name == *webhook
                };
                let hooks: Vec<Hook> = self.cx.hooks().iter().filter(is_meant).copied().collect();
                vec![Rc::new(
                    self.freed(self.impacts.inside(&namespace.name), Some(&hooks)),
                )]
            }
            Action::Override {
                webhook: None,
                namespace,
            } => {
                vec![Rc::new(
                    self.freed(self.impacts.inside(&namespace.name), None),
                )]
            }
            Action::DeleteDead => vec![self.held_up_by(&remedy.object)],
            Action::Suspend
            | Action::Pause(_)
            | Action::Detach(_)
            | Action::Retain(_)
            | Action::Label
            | Action::Adopt(_)
            | Action::Restore(_) => return,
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

    /// A deletion that orphans its object's dependents.
    fn alone(&self, object: Option<&Object>) -> Vec<Rc<Impact>> {
        let roots = Vec::from_iter(object.map(|object| (object, End::Cleaned)));
        vec![Rc::new(
            self.impacts
                .impact(self.cx, &roots, Manner::Forced, |_| false)
                .0,
        )]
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
        // The namespace controller deletes nothing else while a pod remains.
        let homes: BTreeSet<&str> = ended
            .iter()
            .filter(|object| object.id.is(&PODS))
            .filter_map(|pod| pod.id.ns())
            .collect();
        for home in homes {
            if self.terminating.contains_key(home) {
                found.push(self.rest_of(home, manner));
            }
        }
        found
    }

    fn rest_of(&mut self, namespace: &str, manner: Manner) -> Rc<Impact> {
        let (cx, impacts) = (self.cx, self.impacts);
        let work_out = || {
            let undeleted = impacts
                .inside(namespace)
                .iter()
                .filter(|object| !object.is_deleting());
            let roots: Vec<_> = undeleted.map(|object| (*object, End::Cleaned)).collect();
            let mut impact = impacts.impact(cx, &roots, manner, |_| true).0;
            add_unread_claims(cx, namespace, manner, &mut impact);
            Rc::new(impact)
        };
        self.shared
            .entry(Shared::Rest(namespace.into(), manner))
            .or_insert_with(work_out)
            .clone()
    }

    /// What a Terminating namespace owns outside itself.
    fn end_of(&mut self, name: &str) -> Option<Rc<Impact>> {
        let (cx, impacts, namespace) = (self.cx, self.impacts, *self.terminating.get(name)?);
        let is_outside = |object: &Object| object.id.ns() != Some(name);
        let work_out = || {
            Rc::new(
                impacts
                    .impact(
                        cx,
                        &[(namespace, End::Released)],
                        Manner::Forced,
                        is_outside,
                    )
                    .0,
            )
        };
        Some(
            self.shared
                .entry(Shared::Namespace(name.into()))
                .or_insert_with(work_out)
                .clone(),
        )
    }

    /// A configuration is deleted for the whole cluster, so it frees more than the targets.
    fn held_up_by(&mut self, configuration: &ObjectRef) -> Rc<Impact> {
        let key = Shared::Webhooks(configuration.uid.clone());
        if let Some(known) = self.shared.get(&key) {
            return known.clone();
        }
        let hooks: Vec<Hook> = self
            .cx
            .hooks()
            .iter()
            .filter(|hook| hook.configuration.id.uid == configuration.uid)
            .copied()
            .collect();
        let impact =
            Rc::new(self.freed(&Vec::from_iter(self.impacts.graph.objects()), Some(&hooks)));
        self.shared.entry(key).or_insert(impact).clone()
    }

    /// What goes once admission lets it: those of these objects that are on their way out, and that the webhooks see.
    /// With no webhooks given, a policy is in the way, and only the server knows what that sees.
    fn freed(&self, objects: &[&Object], hooks: Option<&[Hook]>) -> Impact {
        let (mut roots, mut behind_pods) = (Vec::new(), BTreeSet::new());
        for &object in objects {
            let home = object
                .id
                .ns()
                .and_then(|name| self.terminating.get(name))
                .copied();
            if !object.is_deleting() && home.is_none() {
                continue;
            }
            let home = home.or_else(|| self.impacts.namespace_of(object));
            let operation = if object.is_deleting() {
                Operation::Update
            } else {
                Operation::Delete
            };
            let is_seen = |hook: &Hook| {
                hook.sees(object, home, &operation) || hook.sees(object, home, &Operation::Delete)
            };
            if hooks.is_none_or(|hooks| hooks.iter().any(is_seen)) {
                let is_cleaned = !object.is_deleting() || self.may_have_a_controller(object);
                roots.push((
                    object,
                    if is_cleaned {
                        End::Cleaned
                    } else {
                        End::Released
                    },
                ));
                behind_pods.extend(
                    object
                        .id
                        .ns()
                        .filter(|name| object.id.is(&PODS) && self.terminating.contains_key(name)),
                );
            }
        }
        for namespace in &behind_pods {
            let undeleted = self
                .impacts
                .inside(namespace)
                .iter()
                .filter(|object| !object.is_deleting());
            roots.extend(undeleted.map(|object| (*object, End::Cleaned)));
        }
        let mut impact = self
            .impacts
            .impact(self.cx, &roots, Manner::Forced, |_| true)
            .0;
        for namespace in behind_pods {
            add_unread_claims(self.cx, namespace, Manner::Forced, &mut impact);
        }
        impact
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
        let Some(verdict) = finding
            .controller
            .as_ref()
            .filter(|_| !finding.forecast && self.cx.settings.aim.writes())
        else {
            return Vec::new();
        };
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
            || settings.aim.deletes()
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

/// Claims that could not be listed may each have a disk.
fn add_unread_claims(cx: &CachedContext, namespace: &str, manner: Manner, impact: &mut Impact) {
    let is_unread = cx
        .view
        .ignoring_gaps(|| cx.view.list(&CLAIMS, Some(namespace), Depth::Metadata))
        .gap()
        .is_some();
    if !is_unread || cx.settings.aim == CommandKind::Empty {
        return;
    }
    let from = ObjectRef::unread(&NAMESPACES, "Namespace", namespace);
    let what = "disks of claims that could not be listed".into();
    let thing = Leak {
        class: LeakClass::Data,
        what,
        id: namespace.into(),
        from,
        identifiers: BTreeMap::new(),
    };
    let destroyed = Destroyed {
        thing,
        stake: Stake::Disk,
        place: Place::Inside,
        created: None,
    };
    impact.loses_data |= manner == Manner::Forced && is_unasked_loss(cx, &destroyed);
    if cx.settings.keep_volumes {
        impact
            .harms
            .get_or_insert_with(|| destroyed.thing.from.clone());
    }
    impact.destroys.push(destroyed);
}
