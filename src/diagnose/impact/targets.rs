//! Reads what `fix`, `teardown` and the forecast need of the deletion graph: the targets and, before a write or a
//! deletion, whatever elsewhere could go with them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Impacts, Material, Why, mounters, request_full_object};
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::context::CommandKind;
use crate::diagnose::diagnosis::Diagnosis;
use crate::diagnose::inventory::contents;
use crate::model::resource::{CLAIMS, CONFIG_MAPS, CRDS, EVENTS, NAMESPACES, SECRETS, is_built_in};
use crate::model::{Action, ApiType, Finding, Managed, Object, Resource, Target, TargetState};
use crate::snapshot::Depth;

/// For more namespaces than this, one list of the whole cluster is cheaper than one of each.
const MAX_NAMESPACES: usize = 20;

/// `None` where there is no write to speak for, or while the targets have only been asked for.
pub fn of_targets<'a>(cx: &CachedContext<'a>, diagnosis: &Diagnosis) -> Option<Impacts<'a>> {
    let command = cx.settings.command_kind;
    let has_active_namespace = diagnosis
        .targets
        .iter()
        .any(|status| status.target.is_namespace() && status.state == TargetState::Active);
    let is_to_be_deleted = deletes_active_targets(command) && has_active_namespace;
    // What is to be kept needs its safeguard even if nothing else is written.
    let keeps =
        cx.settings.keep_volumes || [cx.managed(), cx.provisioned()].contains(&Some(Managed::Keep));
    let has_writes =
        !diagnosis.last_resorts.is_empty() || diagnosis.findings.iter().any(has_remedy);
    if !is_to_be_deleted && !keeps && !has_writes {
        return None;
    }

    let Targets {
        doomed,
        mut beside,
        emptied,
        ..
    } = Targets::read(cx, diagnosis)?;
    let uids: BTreeSet<&str> = doomed.iter().map(|object| object.id.uid.as_str()).collect();
    // A reading command keeps to its few requests. Its suggestions may then lack an allowance, which `fix` names.
    let mut material = Material {
        objects: doomed.clone(),
        gap: None,
        is_wide: command.writes() || is_to_be_deleted,
    };
    material.objects.append(&mut beside);
    if material.is_wide {
        cx.view
            .ignoring_gaps(|| add_elsewhere(cx, &mut material, &emptied, is_to_be_deleted))?;
    }

    let mut impacts = settled(cx, material.clone(), &doomed, &uids);
    let mut users = Users::elsewhere(cx, &impacts, &emptied);
    if !users.found.is_empty() {
        // Whole copies come first, in the place of any metadata that the sweep has of them.
        users.found.append(&mut material.objects);
        material.objects = users.found;
        impacts = settled(cx, material.clone(), &doomed, &uids);
    }
    if command == CommandKind::Fix {
        let mut more = cx
            .view
            .ignoring_gaps(|| worth_saving(cx, diagnosis, &impacts.ending, &emptied));
        if !more.is_empty() {
            material.objects.append(&mut more);
            impacts = settled(cx, material, &doomed, &uids);
        }
    }
    let ending = impacts.ending.clone();
    for object in &ending {
        let is_beyond_targets = !uids.contains(object.id.uid.as_str());
        if impacts.is_wide && is_beyond_targets && !object.finalizers.is_empty() {
            request_full_object(cx, object);
        }
    }
    for claim in users.unread {
        impacts.pin(claim, claim, Why::UsersUnread);
    }
    impacts.keep_unretainable(cx, &ending);
    Some(impacts)
}

/// A forecast deletes nothing, but tells what a deletion would do.
fn deletes_active_targets(command: CommandKind) -> bool {
    matches!(command, CommandKind::Teardown | CommandKind::Forecast)
}

fn has_remedy(finding: &Finding) -> bool {
    let mut repairs = finding.repairs.iter().chain(&finding.foreseen);
    repairs.any(|repair| !repair.is_empty())
}

/// `uids` are those of `doomed`.
fn settled<'a>(
    cx: &CachedContext<'a>,
    material: Material<'a>,
    doomed: &[&'a Object],
    uids: &BTreeSet<&str>,
) -> Impacts<'a> {
    let mut impacts = Impacts::new(cx, material, |object| uids.contains(object.id.uid.as_str()));
    impacts.settle(cx, doomed);
    impacts
}

/// Whether it is in none of these namespaces.
fn is_outside(object: &Object, namespaces: &BTreeSet<String>) -> bool {
    object.id.ns().is_none_or(|name| !namespaces.contains(name))
}

/// What the targets of a diagnosis come to.
#[derive(Default)]
struct Targets<'a> {
    /// The targets, and all that is in them.
    doomed: Vec<&'a Object>,
    /// What is known to matter beside a target that is a single object.
    beside: Vec<&'a Object>,
    /// The namespaces whose contents are among the doomed.
    emptied: BTreeSet<String>,
    /// The contents of a namespace have only been asked for.
    is_pending: bool,
}

impl<'a> Targets<'a> {
    /// `None` while anything is pending. It goes on to the end even then, so that all is asked for at once.
    fn read(cx: &CachedContext<'a>, diagnosis: &Diagnosis) -> Option<Self> {
        let mut targets = Self::default();
        for status in diagnosis.targets.iter().filter(|status| !status.replaced) {
            targets.add_target(cx, diagnosis, &status.target, status.state);
        }
        targets.add_holders(cx, diagnosis);
        let objects = targets.doomed.iter().chain(&targets.beside);
        let namespaces: BTreeSet<&'a str> = objects.filter_map(|object| object.id.ns()).collect();
        for name in namespaces {
            if !targets.emptied.contains(name) {
                targets.add_surroundings(cx, name);
            }
        }
        if cx.settings.command_kind.writes()
            && diagnosis
                .remedies()
                .any(|remedy| remedy.action == Action::DeleteDead)
        {
            targets.add_terminating(cx);
        }
        if targets.is_pending {
            return None;
        }
        Some(targets)
    }

    fn add_target(
        &mut self,
        cx: &CachedContext<'a>,
        diagnosis: &Diagnosis,
        target: &Target,
        state: TargetState,
    ) {
        let object = cx.view.ignoring_gaps(|| {
            cx.view
                .get(&target.resource, target.namespace.as_deref(), &target.name)
        });
        let stays = state == TargetState::Active
            && !deletes_active_targets(cx.settings.command_kind)
            && !diagnosis.is_blocked(target);
        if stays {
            return;
        }
        self.doomed.extend(object.found());
        if target.is_namespace() && (object.found().is_some() || diagnosis.is_blocked(target)) {
            match cx.contents(&target.name) {
                Some(contents) => self.doomed.extend(&contents.found),
                None => self.is_pending = true,
            }
            self.emptied.insert(target.name.clone());
        } else if target.resource == CRDS && object.found().is_some() {
            let resource = Resource::from(target.name.clone());
            let instances = cx
                .view
                .ignoring_gaps(|| contents::of_type(cx, &resource, None));
            self.doomed.extend(instances.allow_partial());
        }
    }

    /// What holds a target may be another object, such as a dependent under `foregroundDeletion`.
    fn add_holders(&mut self, cx: &CachedContext<'a>, diagnosis: &Diagnosis) {
        let known: BTreeSet<&str> = self
            .doomed
            .iter()
            .map(|object| object.id.uid.as_str())
            .collect();
        for finding in &diagnosis.findings {
            if finding.controller.is_none() && finding.repairs.is_empty() {
                continue;
            }
            let id = &finding.object;
            let is_covered = known.contains(id.uid.as_str())
                || id.ns().is_some_and(|name| self.emptied.contains(name));
            if !is_covered {
                let list = cx
                    .view
                    .ignoring_gaps(|| cx.view.list(&id.resource, id.ns(), Depth::Metadata));
                self.beside.extend(list.named(&id.name).found());
            }
        }
    }

    /// A dead webhook or API is deleted for the whole cluster, so any Terminating namespace may go on by that.
    fn add_terminating(&mut self, cx: &CachedContext<'a>) {
        let namespaces = cx.view.ignoring_gaps(|| cx.view.all(&NAMESPACES));
        self.is_pending |= namespaces.is_pending();
        let doomed: BTreeSet<&str> = self
            .doomed
            .iter()
            .map(|object| object.id.uid.as_str())
            .collect();
        let mut others = Vec::new();
        for namespace in namespaces.allow_partial() {
            if namespace.is_deleting() && !doomed.contains(namespace.id.uid.as_str()) {
                others.push(namespace);
            }
        }
        for namespace in others {
            let mut whole = self.with_contents(cx, namespace);
            self.beside.append(&mut whole);
            self.emptied.insert(namespace.id.name.clone());
        }
    }

    /// A namespace that is no target, and what it is seen to hold. `writes.rs` counts what could not be listed.
    fn with_contents(&mut self, cx: &CachedContext<'a>, namespace: &'a Object) -> Vec<&'a Object> {
        let mut objects = vec![namespace];
        match cx.view.ignoring_gaps(|| cx.contents(&namespace.id.name)) {
            Some(contents) => objects.extend(&contents.found),
            None => self.is_pending = true,
        }
        objects
    }

    /// Adds what matters of a namespace that is no target, but has one in it.
    fn add_surroundings(&mut self, cx: &CachedContext<'a>, name: &str) {
        let namespace = cx
            .view
            .ignoring_gaps(|| cx.view.get(&NAMESPACES, None, name))
            .found();
        if let Some(namespace) = namespace
            && namespace.is_deleting()
            && cx.settings.command_kind.writes()
        {
            // The target may be all that the rest of its namespace waits for.
            let mut whole = self.with_contents(cx, namespace);
            self.doomed.append(&mut whole);
            return;
        }
        self.beside.extend(namespace);
        let claims = cx
            .view
            .ignoring_gaps(|| cx.view.list(&CLAIMS, Some(name), Depth::Full));
        // Any of them may be a dependent, so a write that could not look at them is no sure success.
        self.beside.extend(if cx.settings.command_kind.writes() {
            contents::record_gap(cx, &claims)
        } else {
            claims.allow_partial()
        });
    }
}

/// Whether objects of this type can stand for a disk or for something in a cloud, or lead to one from outside a namespace.
/// The other built-in types are the crowded ones.
fn may_have_stakes(of: &ApiType) -> bool {
    !of.namespaced
        || !is_built_in(&of.resource.group)
        || of.resource == CLAIMS
        || of.resource.may_be_balancer()
}

/// Adds the objects outside the targets that have a finalizer or are protected. `None` while they have only been asked for.
fn add_elsewhere<'a>(
    cx: &CachedContext<'a>,
    material: &mut Material<'a>,
    emptied: &BTreeSet<String>,
    is_to_be_deleted: bool,
) -> Option<()> {
    let namespaces = cx.view.all(&NAMESPACES);
    if namespaces.is_pending() {
        return None;
    }
    material.gap = namespaces.gap().cloned();
    let namespaces = namespaces.allow_partial();
    material.objects.extend(namespaces);
    // The forecast names every object that would lose its controller, whatever its type.
    let forecasts = is_to_be_deleted
        && !cx.memory.warned
        && material
            .objects
            .iter()
            .any(|object| object.template().is_some());
    let is_pending = sweep(cx, material, namespaces, emptied, forecasts);
    if cx.managed() == Some(Managed::Delete) {
        // A GitOps object may have deployed somebody's controller.
        let workloads = &cx.controllers.workload_index().workloads;
        material
            .objects
            .extend(workloads.iter().map(|workload| workload.object));
    }
    if is_pending { None } else { Some(()) }
}

/// Goes through the cluster type by type. Returns whether any list has only been asked for.
fn sweep<'a>(
    cx: &CachedContext<'a>,
    material: &mut Material<'a>,
    namespaces: &'a [Object],
    emptied: &BTreeSet<String>,
    every_type: bool,
) -> bool {
    let mut protected: Vec<&str> = Vec::new();
    let mut others = BTreeSet::new();
    for namespace in namespaces {
        if namespace.is_protected() {
            protected.push(&namespace.id.name);
        } else {
            others.insert(namespace.id.name.clone());
        }
    }
    let others = Arc::new(others);
    let protected_set: BTreeSet<&str> = protected.iter().copied().collect();
    let mut is_pending = false;
    for of in cx.view.discovery().stored() {
        // All that is in a protected namespace is kept, whatever its type.
        let is_wanted = may_have_stakes(of) || every_type || !protected.is_empty();
        if !is_wanted || of.resource == EVENTS || of.resource == NAMESPACES {
            continue;
        }
        let list = cx.view.sweep_with(&of.resource, &others, &protected);
        is_pending |= list.is_pending();
        let gap_matters =
            !is_built_in(&of.resource.group) || of.resource == CLAIMS || !protected.is_empty();
        if material.gap.is_none() && gap_matters {
            material.gap = list.gap().cloned();
        }
        for object in list.allow_partial() {
            if !is_outside(object, emptied) {
                continue;
            }
            let is_protected = object
                .id
                .ns()
                .is_some_and(|name| protected_set.contains(name));
            if is_protected || object.id.ns().is_none() || object.is_notable() {
                material
                    .objects
                    .push(cx.view.whole(object).unwrap_or(object));
            }
        }
    }
    is_pending
}

/// What may mount the claims that end outside the targets. Such a workload is kept if its owner is protected, and its claim
/// with it.
#[derive(Default)]
struct Users<'a> {
    found: Vec<&'a Object>,
    /// The claims whose users could not all be listed.
    unread: Vec<&'a Object>,
}

impl<'a> Users<'a> {
    fn elsewhere(
        cx: &CachedContext<'a>,
        impacts: &Impacts<'a>,
        emptied: &BTreeSet<String>,
    ) -> Self {
        let mut users = Self::default();
        let mut objects = impacts.graph.objects();
        if !impacts.is_wide
            || !objects.any(|object| object.id.is(&NAMESPACES) && object.is_protected())
        {
            return users;
        }
        let mut by_namespace: BTreeMap<Option<&str>, Vec<&Object>> = BTreeMap::new();
        for &object in &impacts.ending {
            if object.id.is(&CLAIMS) && is_outside(object, emptied) {
                by_namespace.entry(object.id.ns()).or_default().push(object);
            }
        }
        for claims in by_namespace.into_values() {
            let read = cx
                .view
                .attempt(|| users.found.extend(mounters(cx, claims.iter().copied())));
            if read.gap().is_some() {
                users.unread.extend(claims);
            }
        }
        users
    }
}

/// The Secrets and ConfigMaps outside the targets that a repair may let go. No sweep reads them, since there are so many
/// and they stand for nothing outside the cluster; but each may be an only copy, and is to be backed up.
fn worth_saving<'a>(
    cx: &CachedContext<'a>,
    diagnosis: &Diagnosis,
    ending: &[&Object],
    emptied: &BTreeSet<String>,
) -> Vec<&'a Object> {
    let owners = ending.iter().filter(|object| {
        is_outside(object, emptied) && (object.id.ns().is_some() || object.is_custom())
    });
    let mut namespaces: BTreeSet<Option<&str>> = owners.map(|owner| owner.id.ns()).collect();
    // Deleting a webhook's configuration releases every namespace that it holds, target or not.
    let mut remedies = diagnosis
        .findings
        .iter()
        .flat_map(|finding| finding.repairs.iter().flatten());
    let mut released = BTreeSet::new();
    if remedies.any(|remedy| remedy.action == Action::DeleteDead) {
        let terminating = cx
            .view
            .all(&NAMESPACES)
            .allow_partial()
            .iter()
            .filter(|namespace| namespace.is_deleting());
        released.extend(
            terminating
                .map(|namespace| namespace.id.name.as_str())
                .filter(|name| !emptied.contains(*name)),
        );
    }
    namespaces.extend(released.iter().copied().map(Some));
    // `None` stands for the whole cluster: a cluster-scoped owner may have dependents anywhere.
    if namespaces.contains(&None) || namespaces.len() > MAX_NAMESPACES {
        namespaces = BTreeSet::from([None]);
    }
    let mut found = Vec::new();
    for namespace in namespaces {
        for resource in [&SECRETS, &CONFIG_MAPS] {
            for object in cx
                .view
                .list(resource, namespace, Depth::Metadata)
                .allow_partial()
            {
                let is_released = object
                    .id
                    .ns()
                    .is_some_and(|namespace| released.contains(namespace));
                if is_outside(object, emptied) && (is_released || !object.owners.is_empty()) {
                    found.push(object);
                }
            }
        }
    }
    found
}
