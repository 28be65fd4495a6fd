//! `--managed`: before anything is deleted, each deployer is either held back or let go.

use std::collections::BTreeSet;

use super::cached_context::CachedContext;
use super::deployers::{self, Deployed, HoldBack};
use super::target_diagnosis::TargetDiagnosis;
use crate::catalog::Role;
use crate::graph::{Graph, Link};
use crate::model::{Action, ChoiceFlag, Finding, Managed, Object, Problem, Purpose, Remedy};

/// A deployer that needs holding back more often than this has somebody who undoes it.
const MAX_HOLDS: u32 = 2;

/// Returns the deployers for which something must happen before the first deletion.
pub fn hold_back<'a>(
    case: &mut TargetDiagnosis,
    graph: &Graph<'a>,
    objects: &[&'a Object],
    put_back: &[&Object],
    later: bool,
) -> Vec<&'a Object> {
    let cx = case.cx;
    let appliers: Vec<&Object> = objects
        .iter()
        .copied()
        .filter(|object| is_applier(cx, object))
        .collect();
    let (parents, children) = if cx.managed() == Some(Managed::Keep) {
        families(graph, &appliers)
    } else {
        Default::default()
    };
    let has_roots = parents.iter().any(|parent| !children.contains(parent));
    let put_back: BTreeSet<&str> = put_back
        .iter()
        .map(|object| object.id.uid.as_str())
        .collect();
    let mut unready = Vec::new();
    for object in appliers {
        let uid = object.id.uid.as_str();
        // Holding a child back is no use until whatever would undo that has gone.
        let is_behind_parent = has_roots && children.contains(uid);
        let mut is_held = false;
        for finalizer in &object.finalizers {
            is_held |= hold_one(
                case,
                object,
                finalizer,
                put_back.contains(uid),
                later || is_behind_parent,
            );
        }
        let is_root = parents.contains(uid) && !children.contains(uid);
        if is_root {
            case.schedule(
                Remedy::new(Action::Delete(Purpose::Parent), object),
                later || is_held,
            );
        }
        if is_held || is_root {
            unready.push(object);
        }
    }
    unready
}

fn is_applier(cx: &CachedContext, object: &Object) -> bool {
    !object.is_deleting() && deployers::role(cx, object) == Some(Role::Applier)
}

/// The uids of the appliers that would undo holding another of them back, and of those others.
fn families<'a>(
    graph: &Graph<'a>,
    appliers: &[&'a Object],
) -> (BTreeSet<&'a str>, BTreeSet<&'a str>) {
    let restoring = appliers
        .iter()
        .copied()
        .filter(|object| deployers::restores(object));
    let uids: BTreeSet<&str> = restoring
        .clone()
        .map(|object| object.id.uid.as_str())
        .collect();
    let (mut parents, mut children) = (BTreeSet::new(), BTreeSet::new());
    for child in restoring {
        for (link, parent) in graph.links_to(child) {
            if matches!(link, Link::Controls | Link::Owns | Link::Restores)
                && uids.contains(parent.id.uid.as_str())
            {
                parents.insert(parent.id.uid.as_str());
                children.insert(child.id.uid.as_str());
            }
        }
    }
    (parents, children)
}

/// Returns whether, with this finalizer on it, deleting the object now could delete what is not meant to go.
fn hold_one(
    case: &mut TargetDiagnosis,
    object: &Object,
    finalizer: &str,
    is_back: bool,
    later: bool,
) -> bool {
    let cx = case.cx;
    let deployed = deployers::deployed(cx, object, finalizer);
    let entry = cx
        .settings
        .catalog
        .lookup(finalizer, object)
        .map(|known| known.entry);
    if deployed.is_none() && entry.is_none_or(|entry| entry.role != Some(Role::Applier)) {
        return false;
    }
    match cx.managed() {
        Some(Managed::Delete) => false,
        Some(Managed::Keep) => keep_deployed(case, object, deployed, is_back, later),
        None => {
            let finding = finding(Problem::ManagedUnchosen, object)
                .evidence(deployed.as_ref().and_then(Deployed::describe));
            case.add(Finding {
                needs_choice: Some(ChoiceFlag::Managed),
                ..finding
            });
            true
        }
    }
}

/// Schedules the writes that keep a deployer from deleting what it deployed, or reports why none can.
/// Returns whether it needs holding back.
fn keep_deployed(
    case: &mut TargetDiagnosis,
    object: &Object,
    deployed: Option<Deployed>,
    is_back: bool,
    later: bool,
) -> bool {
    let (remedy, pause_first) =
        match deployed.map(|deployed| (deployed.hold_back, deployed.pause_first)) {
            Some((HoldBack::Needless, _)) => return false,
            None | Some((HoldBack::Impossible, _)) => {
                case.add(finding(Problem::CannotHoldBack, object));
                return true;
            }
            Some((HoldBack::Pause(remedy) | HoldBack::Detach(remedy), pause_first)) => {
                (remedy, pause_first)
            }
        };
    let memory = case.cx.memory;
    let is_undone = is_back
        || pause_first
            .iter()
            .chain([&remedy])
            .any(|write| memory.times_held_back(write) >= MAX_HOLDS);
    if is_undone {
        case.add(finding(Problem::HoldBackUndone, object));
    } else if let Some(pause) = pause_first {
        // The controller would put the finalizer back, unless it is stopped first.
        case.schedule(pause, later);
        case.schedule(remedy, true);
    } else {
        case.schedule(remedy, later);
    }
    true
}

fn finding(problem: Problem, object: &Object) -> Finding {
    Finding::new(problem, &object.id, "managed")
}
