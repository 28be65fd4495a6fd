//! Ends what is half deleted, so that it can be made again, without setting off any cleanup.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::fate::{data_of, is_remade};
use super::hold::Mark;
use super::{Assessment, Case, Item, Phase};
use crate::catalog::Role;
use crate::graph::End;
use crate::model::resource::{NAMESPACES, PODS, VOLUMES};
use crate::model::text::after;
use crate::model::{
    Action, Fate, Leak, Loss, Object, Remedy, RescueWrite, Stake, TargetState, Turn,
};

/// A kubelet is given this long, around a pod's deadline, before the pod counts as not stopping.
const POD_MARGIN: Duration = Duration::from_secs(30);

/// Adds the writes. Returns whether no cleanup that could destroy anything is left to be woken by a rebuild.
pub(super) fn add(case: &Case, assessment: &mut Assessment) -> bool {
    let is_disowned = add_disownings(case, assessment);
    let are_disks_held = !assessment
        .writes
        .iter()
        .any(|(phase, remedy)| *phase == Phase::Hold && remedy.object.is(&VOLUMES));
    let mut is_released = is_disowned;
    for (old, fate) in case.fated() {
        let Some(now) = case
            .now(&old.object)
            .filter(|now| now.object.is_deleting() && !now.object.id.is(&NAMESPACES))
        else {
            continue;
        };
        let object = &now.object;
        let is_wanted = match fate {
            // A backup is not run again, but its operator would come back and erase its files.
            Fate::Returns
            | Fate::NotRun
            | Fate::Lost(
                Loss::Interrupted | Loss::CleanedUp | Loss::WouldStartEmpty | Loss::Unlinked,
                _,
            ) => true,
            Fate::Remade => object.id.is(&PODS),
            _ => false,
        };
        if !is_wanted || old.lacks_values {
            continue;
        }
        // Once its pods have gone, a Terminating namespace deletes all the rest, and their claims go too.
        let is_due = if object.id.is(&PODS) {
            case.home == TargetState::Active && are_disks_held
        } else {
            case.home != TargetState::Gone && is_disk_held(case, now)
        };
        let turn = if is_due && is_disowned {
            Turn::Now
        } else {
            Turn::Later
        };
        for finalizer in to_remove(case, object, fate) {
            let removal = Remedy::new(Action::RemoveFinalizer(finalizer.clone()), object)
                .leaking(leaks(case, object, fate));
            assessment
                .writes
                .push((Phase::Release, Remedy { turn, ..removal }));
        }
        is_released &= object.id.is(&PODS) || is_harmless(case, object);
        if object.id.is(&PODS) && *fate == Fate::Returns && object.finalizers.is_empty() {
            add_bare_pod(case, object, turn, assessment);
        }
    }
    if let Some(namespace) = case.present.items.get(&case.subject.target())
        && namespace.object.is_deleting()
        && case.subject.claim.is_none()
    {
        let end = Remedy::new(Action::Rescue(RescueWrite::End), &namespace.object);
        let turn = if is_released { Turn::Now } else { Turn::Later };
        assessment.writes.push((Phase::End, Remedy { turn, ..end }));
    }
    is_released
}

/// Whether the rebuild may go on while this object still has its finalizers.
fn is_harmless(case: &Case, object: &Object) -> bool {
    let deletes_others = case
        .cx
        .entries(object)
        .any(|entry| entry.deletes_claims || entry.role == Some(Role::Applier));
    !deletes_others
        && case
            .stakes(object)
            .iter()
            .all(|at_stake| at_stake.stake == Stake::Replaceable)
}

/// What is not ours to make again keeps the finalizers that Kubernetes takes off by itself.
fn to_remove<'o>(case: &Case, object: &'o Object, fate: &Fate) -> Vec<&'o String> {
    if matches!(fate, Fate::Remade | Fate::NotRun) {
        return case.cx.foreign_finalizers(object);
    }
    // Those that stand for a cleanup come first, since the object goes with its last.
    let mut finalizers = case.cx.foreign_finalizers(object);
    finalizers.extend(
        object
            .finalizers
            .iter()
            .filter(|name| !finalizers.contains(name))
            .collect::<Vec<_>>(),
    );
    finalizers
}

/// A new object finds its database again. It gets a new load balancer, and the old one may stay.
fn leaks(case: &Case, object: &Object, fate: &Fate) -> Vec<Leak> {
    if matches!(fate, Fate::Lost(Loss::Interrupted, _)) {
        return data_of(case, object);
    }
    let stakes = case.stakes(object).into_iter();
    let replaced =
        stakes.filter(|at_stake| at_stake.stake == Stake::Replaceable && !object.is_custom());
    replaced.map(|at_stake| at_stake.thing).collect()
}

/// Whether it is no claim, or one whose end would erase nothing.
fn is_disk_held(case: &Case, item: &Item) -> bool {
    let volume = case.volume_in(&case.present.items, item);
    volume
        .and_then(|volume| volume.object.volume())
        .is_none_or(|facts| !facts.reclaims)
}

/// A pod that nothing owns has to go before it can be made again, and only its kubelet knows when it has stopped.
fn add_bare_pod(case: &Case, pod: &Object, turn: Turn, assessment: &mut Assessment) {
    let now = case.present.at.server;
    if pod
        .deletion
        .is_some_and(|end| end <= after(now, POD_MARGIN) && now <= after(end, POD_MARGIN))
    {
        assessment.is_settling = true;
    } else {
        assessment.writes.push((
            Phase::Release,
            Remedy {
                turn,
                ..Remedy::new(Action::ForceDelete, pod)
            },
        ));
    }
}

/// Frees what must stay from the owners that have gone or are going. Returns whether there is nothing to free.
fn add_disownings(case: &Case, assessment: &mut Assessment) -> bool {
    let mut roots = Vec::new();
    for (old, fate) in case.fated() {
        let stays = case
            .live(&old.object)
            .is_some_and(|live| live.object.id.uid == old.object.id.uid);
        if !stays && !matches!(fate, Fate::Dropped | Fate::Unread) {
            roots.push((&old.object, End::Released));
        }
    }
    let is_expendable = |object: &Object| {
        case.subject.has(&object.id) && case.now(object).is_some_and(|item| is_remade(case, item))
    };
    let going = case.graph.ended_by(&roots, |link, object| {
        link.is_ownership() && is_expendable(object)
    });
    let going: HashSet<&str> = going
        .iter()
        .map(|(object, _)| object.id.uid.as_str())
        .collect();

    let mut is_done = true;
    for item in case.present.items.values() {
        let (leaving, staying): (Vec<Value>, Vec<Value>) = item
            .owner_references()
            .iter()
            .cloned()
            .partition(|owner| owner["uid"].as_str().is_some_and(|uid| going.contains(uid)));
        if leaving.is_empty() || item.object.is_deleting() || is_expendable(&item.object) {
            continue;
        }
        let mut mark = Mark::of(case.subject, &item.whole);
        mark.owners.extend(leaving);
        let mut patch = json!({"metadata": {"ownerReferences": staying}});
        mark.stamp(&mut patch);
        let mut remedy = item.pinned_write(RescueWrite::Disown, patch);
        if case.home == TargetState::Gone && case.subject.has(&item.object.id) {
            remedy.turn = Turn::Later;
        }
        assessment.writes.push((Phase::Disown, remedy));
        is_done = false;
    }
    is_done
}
