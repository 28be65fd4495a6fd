//! `--managed`: before anything is deleted, each deployer is either held back or let go.

use std::collections::BTreeSet;

use super::deployers::{
    Deployed, HoldBack, {self},
};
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
    let is_applier = |object: &&Object| {
        !object.is_deleting() && deployers::role(cx, object) == Some(Role::Applier)
    };
    let appliers: Vec<&Object> = objects.iter().copied().filter(is_applier).collect();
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
    let finding = |problem| Finding::new(problem, &object.id, "managed");
    match (cx.managed(), deployed) {
        (Some(Managed::Delete), _)
        | (
            Some(Managed::Keep),
            Some(Deployed {
                hold_back: HoldBack::Needless,
                ..
            }),
        ) => {
            return false;
        }
        (
            Some(Managed::Keep),
            None
            | Some(Deployed {
                hold_back: HoldBack::Impossible,
                ..
            }),
        ) => {
            case.add(finding(Problem::CannotHoldBack));
        }
        (
            Some(Managed::Keep),
            Some(Deployed {
                hold_back: HoldBack::Pause(remedy) | HoldBack::Detach(remedy),
                pause_first,
                ..
            }),
        ) => {
            if is_back
                || pause_first
                    .iter()
                    .chain([&remedy])
                    .any(|write| cx.memory.times_held_back(write) >= MAX_HOLDS)
            {
                case.add(finding(Problem::HoldBackUndone));
            } else {
                let is_second = pause_first.is_some();
                if let Some(pause) = pause_first {
                    case.schedule(pause, later);
                }
                case.schedule(remedy, later || is_second);
            }
        }
        (None, deployed) => {
            let finding = finding(Problem::ManagedUnchosen)
                .evidence(deployed.as_ref().and_then(Deployed::describe));
            case.add(Finding {
                needs_choice: Some(ChoiceFlag::Managed),
                ..finding
            });
        }
    }
    true
}
