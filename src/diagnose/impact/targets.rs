//! Reads what `fix`, `teardown` and the forecast need of the deletion graph: the targets and, before a write or a
//! deletion, whatever elsewhere could go with them.

use std::collections::BTreeSet;

use super::elsewhere::{add_elsewhere, add_unswept, worth_saving};
use super::protected::Protections;
use super::{Impacts, Material, request_full_object};
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::context::CommandKind;
use crate::diagnose::diagnosis::Diagnosis;
use crate::diagnose::inventory::contents;
use crate::model::resource::{CLAIMS, CRDS, NAMESPACES};
use crate::model::{Action, Finding, Managed, Object, Resource, Target, TargetState};
use crate::snapshot::Depth;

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
        surroundings,
        ..
    } = Targets::read(cx, diagnosis)?;
    let uids: BTreeSet<&str> = doomed.iter().map(|object| object.id.uid.as_str()).collect();
    // A reading command keeps to its few requests. Its suggestions may then lack an allowance, which `fix` names.
    let mut material = Material {
        objects: doomed.clone(),
        is_wide: command.writes() || is_to_be_deleted,
        ..Material::default()
    };
    material.objects.append(&mut beside);
    if material.is_wide {
        cx.view
            .ignoring_gaps(|| add_elsewhere(cx, &mut material, &emptied, is_to_be_deleted))?;
        cx.view
            .ignoring_gaps(|| add_unswept(cx, &mut material, &surroundings));
        if let Some(gap) = &material.passing_gap
            && doomed.iter().any(|object| object.id.is(&NAMESPACES))
        {
            // The run then looks again before it gives up.
            cx.view.gap(&gap.what, gap.why, &gap.detail);
        }
    }

    let mut impacts = settled(cx, material.clone(), &doomed, &uids);
    let mut protections = Protections::read(cx, &impacts, &emptied);
    if !protections.found.is_empty() {
        // Whole copies come first, in the place of any metadata that the sweep has of them.
        protections.found.append(&mut material.objects);
        material.objects = protections.found;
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
    for (object, why) in protections.unread {
        impacts.pin(object, object, why);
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

/// What the targets of a diagnosis come to.
#[derive(Default)]
struct Targets<'a> {
    /// The targets, and all that is in them.
    doomed: Vec<&'a Object>,
    /// What is known to matter beside a target that is a single object.
    beside: Vec<&'a Object>,
    /// The namespaces whose contents are among the doomed.
    emptied: BTreeSet<String>,
    /// The other namespaces that have a target in them.
    surroundings: Vec<&'a str>,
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
                targets.surroundings.push(name);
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
