//! Reads what `fix`, `teardown` and the forecast need of the deletion graph: the targets and, before a write or a
//! deletion, whatever elsewhere could go with them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Impacts, Material};
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::context::CommandKind;
use crate::diagnose::diagnosis::Diagnosis;
use crate::diagnose::inventory::contents;
use crate::model::resource::{CLAIMS, CONFIG_MAPS, CRDS, EVENTS, NAMESPACES, SECRETS, is_built_in};
use crate::model::{Action, ApiType, Finding, Managed, Object, Resource, TargetState};
use crate::snapshot::Depth;

/// For more namespaces than this, one list of the whole cluster is cheaper than one of each.
const MAX_HOMES: usize = 20;

/// `None` where there is no write to speak for, or while the targets have only been asked for.
pub fn of_targets<'a>(cx: &CachedContext<'a>, diagnosis: &Diagnosis) -> Option<Impacts<'a>> {
    let aim = cx.settings.aim;
    let mut statuses = diagnosis.targets.iter();
    let is_to_be_deleted = matches!(aim, CommandKind::Teardown | CommandKind::Forecast)
        && statuses
            .any(|status| status.target.is_namespace() && status.state == TargetState::Active);
    let is_needed = |finding: &Finding| {
        finding
            .repairs
            .iter()
            .chain(&finding.foreseen)
            .flatten()
            .next()
            .is_some()
    };
    // What is to be kept needs its safeguard even if nothing else is written.
    let keeps =
        cx.settings.keep_volumes || [cx.managed(), cx.provisioned()].contains(&Some(Managed::Keep));
    if !is_to_be_deleted
        && !keeps
        && diagnosis.last_resorts.is_empty()
        && !diagnosis.findings.iter().any(is_needed)
    {
        return None;
    }
    let Targets {
        doomed,
        mut beside,
        emptied,
    } = Targets::read(cx, diagnosis)?;
    let uids: BTreeSet<&str> = doomed.iter().map(|object| object.id.uid.as_str()).collect();
    // A reading command keeps to its few requests. Its suggestions may then lack an allowance, which `fix` names.
    let mut material = Material {
        objects: doomed.clone(),
        gap: None,
        is_wide: aim.writes() || is_to_be_deleted,
    };
    material.objects.append(&mut beside);
    if material.is_wide {
        cx.view
            .ignoring_gaps(|| elsewhere(cx, &mut material, &emptied, is_to_be_deleted))?;
    }

    let settled = |material: Material<'a>| {
        let mut impacts =
            Impacts::new(cx, material, |object| uids.contains(object.id.uid.as_str()));
        impacts.settle(cx, &doomed);
        impacts
    };
    let mut impacts = settled(material.clone());
    if aim == CommandKind::Fix {
        let mut more = cx
            .view
            .ignoring_gaps(|| worth_saving(cx, diagnosis, &impacts.ending, &emptied));
        if !more.is_empty() {
            material.objects.append(&mut more);
            impacts = settled(material);
        }
    }
    let ending = impacts.ending.clone();
    for object in ending
        .iter()
        .filter(|object| impacts.is_wide && !uids.contains(object.id.uid.as_str()))
    {
        if !object.finalizers.is_empty() {
            ask_for_whole(cx, object);
        }
    }
    impacts.keep_unretainable(cx, &ending);
    Some(impacts)
}

/// What the targets of a look come to.
#[derive(Default)]
struct Targets<'a> {
    /// The targets, and all that is in them.
    doomed: Vec<&'a Object>,
    /// What is known to matter beside a target that is a single object.
    beside: Vec<&'a Object>,
    /// The namespaces whose contents are among the doomed.
    emptied: BTreeSet<String>,
}

impl<'a> Targets<'a> {
    fn read(cx: &CachedContext<'a>, diagnosis: &Diagnosis) -> Option<Self> {
        let (mut targets, mut homes, mut is_pending) = (Self::default(), BTreeSet::new(), false);
        let is_to_be_deleted = matches!(
            cx.settings.aim,
            CommandKind::Teardown | CommandKind::Forecast
        );
        for status in diagnosis.targets.iter().filter(|status| !status.replaced) {
            let target = &status.target;
            let object = cx.view.ignoring_gaps(|| {
                cx.view
                    .get(&target.resource, target.namespace.as_deref(), &target.name)
            });
            if status.state == TargetState::Active
                && !is_to_be_deleted
                && !diagnosis.is_blocked(target)
            {
                continue;
            }
            targets.doomed.extend(object.found());
            if target.is_namespace() && (object.found().is_some() || diagnosis.is_blocked(target)) {
                match cx.contents(&target.name) {
                    Some(contents) => targets.doomed.extend(&contents.found),
                    None => is_pending = true,
                }
                targets.emptied.insert(target.name.clone());
            } else if target.resource == CRDS && object.found().is_some() {
                let instances =
                    || contents::of_type(cx, &Resource::from(target.name.clone()), None);
                targets
                    .doomed
                    .extend(cx.view.ignoring_gaps(instances).allow_partial());
            }
        }
        // What holds a target may be another object, such as a dependent under `foregroundDeletion`.
        let known: BTreeSet<&str> = targets
            .doomed
            .iter()
            .map(|object| object.id.uid.as_str())
            .collect();
        for id in diagnosis
            .findings
            .iter()
            .filter(|finding| finding.controller.is_some() || !finding.repairs.is_empty())
            .map(|finding| &finding.object)
        {
            if !known.contains(id.uid.as_str())
                && id.ns().is_none_or(|home| !targets.emptied.contains(home))
            {
                let list = cx
                    .view
                    .ignoring_gaps(|| cx.view.list(&id.resource, id.ns(), Depth::Metadata));
                targets.beside.extend(list.named(&id.name).found());
            }
        }
        homes.extend(
            targets
                .doomed
                .iter()
                .chain(&targets.beside)
                .filter_map(|object| object.id.ns()),
        );
        for home in homes
            .into_iter()
            .filter(|home| !targets.emptied.contains(*home))
        {
            let namespace = cx
                .view
                .ignoring_gaps(|| cx.view.get(&NAMESPACES, None, home))
                .found();
            if namespace.is_some_and(Object::is_deleting) && cx.settings.aim.writes() {
                // The target may be all that the rest of its namespace waits for.
                targets.doomed.extend(namespace);
                match cx.view.ignoring_gaps(|| cx.contents(home)) {
                    Some(contents) => targets.doomed.extend(&contents.found),
                    None => is_pending = true,
                }
                continue;
            }
            targets.beside.extend(namespace);
            let claims = cx
                .view
                .ignoring_gaps(|| cx.view.list(&CLAIMS, Some(home), Depth::Full));
            // Any of them may be a dependent, so a write that could not look at them is no sure success.
            targets.beside.extend(if cx.settings.aim.writes() {
                contents::record_gap(cx, &claims)
            } else {
                claims.allow_partial()
            });
        }
        (!is_pending).then_some(targets)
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
fn elsewhere<'a>(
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
    let (protected, others): (Vec<&Object>, Vec<&Object>) = namespaces
        .iter()
        .partition(|namespace| namespace.is_protected());
    let protected: Vec<&str> = protected
        .iter()
        .map(|namespace| namespace.id.name.as_str())
        .collect();
    let others = Arc::new(
        others
            .iter()
            .map(|namespace| namespace.id.name.clone())
            .collect(),
    );
    // The forecast names every object that would lose its controller, whatever its type.
    let foretells = is_to_be_deleted
        && !cx.memory.warned
        && material
            .objects
            .iter()
            .any(|object| object.template().is_some());
    let is_protected: BTreeSet<&str> = protected.iter().copied().collect();
    let mut is_pending = false;
    for of in cx
        .view
        .discovery()
        .stored()
        .filter(|of| of.resource != EVENTS && of.resource != NAMESPACES)
    {
        if !may_have_stakes(of) && !foretells && protected.is_empty() {
            continue;
        }
        let list = cx.view.sweep_with(&of.resource, &others, &protected);
        is_pending |= list.is_pending();
        let is_telling =
            !is_built_in(&of.resource.group) || of.resource == CLAIMS || !protected.is_empty();
        if material.gap.is_none() && is_telling {
            material.gap = list.gap().cloned();
        }
        for object in list
            .allow_partial()
            .iter()
            .filter(|object| object.id.ns().is_none_or(|home| !emptied.contains(home)))
        {
            let is_kept = object
                .id
                .ns()
                .is_some_and(|home| is_protected.contains(home));

            if is_kept || object.id.ns().is_none() || object.is_notable() {
                material
                    .objects
                    .push(cx.view.whole(object).unwrap_or(object));
            }
        }
    }
    if cx.managed() == Some(Managed::Delete) {
        // A GitOps object may have deployed somebody's controller.
        material.objects.extend(
            cx.controllers
                .survey()
                .runners
                .iter()
                .map(|runner| runner.object),
        );
    }
    (!is_pending).then_some(())
}

/// The Secrets and ConfigMaps outside the targets that a repair may let go. No sweep reads them, since there are so many
/// and they stand for nothing outside the cluster; but each may be an only copy, and is to be backed up.
fn worth_saving<'a>(
    cx: &CachedContext<'a>,
    diagnosis: &Diagnosis,
    ending: &[&Object],
    emptied: &BTreeSet<String>,
) -> Vec<&'a Object> {
    let is_elsewhere = |object: &Object| object.id.ns().is_none_or(|home| !emptied.contains(home));
    let owners = ending
        .iter()
        .filter(|object| is_elsewhere(object) && (object.id.ns().is_some() || object.is_custom()));
    let mut homes: BTreeSet<Option<&str>> = owners.map(|owner| owner.id.ns()).collect();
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
    homes.extend(released.iter().copied().map(Some));
    if homes.contains(&None) || homes.len() > MAX_HOMES {
        homes = BTreeSet::from([None]);
    }
    let mut found = Vec::new();
    for home in homes {
        for resource in [&SECRETS, &CONFIG_MAPS] {
            for object in cx
                .view
                .list(resource, home, Depth::Metadata)
                .allow_partial()
            {
                let is_released = object.id.ns().is_some_and(|home| released.contains(home));
                if is_elsewhere(object) && (is_released || !object.owners.is_empty()) {
                    found.push(object);
                }
            }
        }
    }
    found
}

/// The sweep has only metadata. What is asked for here takes its place when the diagnosis is repeated.
pub(super) fn ask_for_whole(cx: &CachedContext, object: &Object) {
    if object.is_custom() || object.id.resource.may_be_balancer() {
        let _ = cx.view.ignoring_gaps(|| {
            cx.view
                .list(&object.id.resource, object.id.ns(), Depth::Full)
        });
    }
}
