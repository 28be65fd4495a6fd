//! `--managed`: before anything is deleted, each deployer is either held back or let go.

use crate::catalog::Role;
use crate::diagnose::case::Case;

use crate::diagnose::deployers::{self, Deployed, HoldBack};
use crate::model::{Action, Finding, Managed, Object, Problem, Purpose, Remedy, Target};

/// A deployer that needs holding back more often than this has somebody who undoes it.
const MOST_HOLDS: u32 = 2;

/// Returns whether something must happen before the first stage.
pub fn hold_back(case: &mut Case, objects: &[&Object], put_back: &[&Object], later: bool) -> bool {
    let cx = case.cx;
    let is_applier = |object: &&Object| !object.is_deleting() && deployers::role(cx, object) == Some(Role::Applier);
    let appliers: Vec<&Object> = objects.iter().copied().filter(is_applier).collect();
    let has_parent = |child: &Object| appliers.iter().any(|parent| deployers::restores(parent, child));
    let is_root =
        |parent: &&Object| appliers.iter().any(|child| deployers::restores(parent, child)) && !has_parent(parent);
    let keeping = cx.managed() == Some(Managed::Keep);
    let roots: Vec<&Object> = appliers.iter().copied().filter(|object| keeping && is_root(object)).collect();
    let mut unready = !roots.is_empty();
    for object in &appliers {
        let is_among = |objects: &[&Object]| objects.iter().any(|other| other.id.uid == object.id.uid);
        // Holding a child back is no use until whatever would undo that has gone.
        let behind_parent = !roots.is_empty() && has_parent(object);
        let held = hold_one(case, object, is_among(put_back), later || behind_parent);
        if is_among(&roots) {
            case.schedule(Remedy::new(Action::Delete(Purpose::Parent), object), later || held);
        }
        unready |= held;
    }
    unready
}

/// Returns whether deleting the object now could delete what is not meant to go.
fn hold_one(case: &mut Case, object: &Object, is_back: bool, later: bool) -> bool {
    let cx = case.cx;
    let applies = |finalizer: &&String| {
        cx.settings.catalog.lookup(finalizer, object).is_some_and(|known| known.entry.role == Some(Role::Applier))
            || deployers::deployed(cx, object, finalizer).is_some()
    };
    let Some(finalizer) = object.finalizers.iter().find(applies) else { return false };
    let finding = |problem| Finding::new(problem, &object.id, "managed");
    let holds = cx.memory.held_back.get(&Target::from(&object.id)).copied().unwrap_or(0);
    match (cx.managed(), deployers::deployed(cx, object, finalizer)) {
        (Some(Managed::Delete), _) => return false,
        (Some(Managed::Keep), deployed) => match deployed.map_or(HoldBack::Impossible, |deployed| deployed.hold_back) {
            HoldBack::Needless => return false,
            HoldBack::Impossible => drop(case.add(finding(Problem::CannotHoldBack))),
            _ if is_back || holds >= MOST_HOLDS => drop(case.add(finding(Problem::HoldBackUndone))),
            HoldBack::Pause(remedy) | HoldBack::Detach(remedy) => case.schedule(remedy, later),
        },
        (None, deployed) => {
            let finding = finding(Problem::ManagedUnchosen).evidence(deployed.as_ref().and_then(Deployed::describe));
            case.add(Finding { needs_managed_choice: true, ..finding });
        }
    }
    true
}
