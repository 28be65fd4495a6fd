//! Makes disks and databases outlive their objects, and afterwards puts their policies and owners back.
//!
//! What is to be put back is noted on the object itself, in the same write, so that any later run can do it.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fate::is_being_destroyed;
use super::manifest::content_of;
use super::{Assessment, Case, Item, Phase, Present, Subject, chores};
use crate::catalog::Entry;
use crate::diagnose::{leaks, volumes};

use crate::model::resource::{VOLUMES, group_of};
use crate::model::{
    Chore, Fate, HELD_ANNOTATION, Object, Phase as VolumePhase, RESCUING_ANNOTATION, Remedy,
    RescueWrite, Retention, Target, TargetState, Turn,
};

const FORMAT: u32 = 1;

/// The value of `unwedge.io/held`. It names no field, since whoever may annotate the object could forge it.
#[derive(Serialize, Deserialize)]
pub(super) struct Mark {
    format: u32,
    /// The namespace whose rescue this is part of.
    namespace: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    policy: Option<Policy>,
    /// The owner references that were taken off.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<Value>,
}

/// What an object's reclaim or deletion policy was; null if it was not set.
#[derive(Serialize, Deserialize)]
struct Policy {
    was: Value,
}

impl Mark {
    fn on(whole: &Value) -> Option<Self> {
        let text = whole["metadata"]["annotations"][HELD_ANNOTATION].as_str()?;
        serde_json::from_str::<Self>(text)
            .ok()
            .filter(|mark| mark.format == FORMAT)
    }

    /// The object's own, or an empty one.
    pub(super) fn of(subject: &Subject, whole: &Value) -> Self {
        Self::on(whole).unwrap_or_else(|| Self {
            format: FORMAT,
            namespace: subject.namespace.clone(),
            policy: None,
            owners: Vec::new(),
        })
    }

    /// The merge patch that holds the object, with its policy noted in this mark.
    pub(super) fn hold(&mut self, whole: &Value, retention: &Retention) -> Value {
        self.policy.get_or_insert_with(|| Policy {
            was: retention.value_in(whole),
        });
        retention.patch()
    }

    /// Adds the mark to a manifest or a patch, unless it has nothing to say.
    pub(super) fn stamp(&self, body: &mut Value) {
        if self.policy.is_some() || !self.owners.is_empty() {
            json_patch::merge(
                body,
                &json!({"metadata": {"annotations": {HELD_ANNOTATION: json!(self).to_string()}}}),
            );
        }
    }
}

/// Whether a rescue has changed the object's policy.
pub fn is_held(whole: &Value) -> bool {
    Mark::on(whole).is_some_and(|mark| mark.policy.is_some())
}

fn hold(subject: &Subject, item: &Item, retention: &Retention) -> Remedy {
    let mut mark = Mark::of(subject, &item.whole);
    let mut patch = mark.hold(&item.whole, retention);
    mark.stamp(&mut patch);
    // A controller that has begun its cleanup since we looked does not stop for a policy, and has changed the status.
    if item.object.id.is(&VOLUMES) {
        item.write(RescueWrite::Hold, patch)
    } else {
        item.pinned_write(RescueWrite::Hold, patch)
    }
}

/// The holds that take nothing but the subject and the volumes to work out.
fn volume_holds(subject: &Subject, present: &Present) -> Vec<Remedy> {
    let mut holds = Vec::new();
    let live = present
        .items
        .get(&subject.target())
        .filter(|item| !item.object.is_deleting());
    for volume in present.volumes() {
        let Some(facts) = volume.object.volume().filter(|facts| facts.reclaims) else {
            continue;
        };
        // What is released and older than a live subject belonged to an earlier one of its name.
        let is_in_danger = live
            .is_none_or(|live| !facts.is_bound() && volume.object.created <= live.object.created);
        // A provisioner deletes a Released volume only once it has erased the disk.
        let is_too_late = volume.object.is_deleting() && !facts.is_bound();
        if subject.claim_of(&volume.object).is_some() && is_in_danger && !is_too_late {
            holds.push(hold(subject, volume, &Retention::of_volume()));
        }
    }
    holds
}

/// Whether it is there, in a namespace that stays.
fn is_out_of_danger(case: &Case, object: &Object) -> bool {
    case.home == TargetState::Active && case.live(object).is_some()
}

/// The uids of all that the deletion is yet to end, or has: the subject's objects, and what their cleanups delete.
fn endangered<'a>(case: &Case<'a>) -> HashSet<&'a str> {
    let mut roots = Vec::new();
    for object in case.graph.objects() {
        let is_ours =
            case.subject.has(&object.id) || Target::from(&object.id) == case.subject.target();
        let is_wanted = case
            .fate(object)
            .map_or(case.home != TargetState::Active, |fate| {
                *fate != Fate::Dropped
            });
        if is_ours && is_wanted && !is_out_of_danger(case, object) {
            roots.push(object);
        }
    }
    case.graph
        .with_all_they_take(roots)
        .into_iter()
        .map(|object| object.id.uid.as_str())
        .collect()
}

pub(super) fn add(case: &Case, assessment: &mut Assessment) {
    let mut holds = volume_holds(case.subject, case.present);
    // In a namespace that has been made again, only a saved claim shows that a volume is in danger.
    for (claim, fate) in case.fated() {
        if let Some(volume) = case.volume_in(&case.present.items, claim)
            && *fate == Fate::Returns
            && volume.object.volume().is_some_and(|facts| facts.reclaims)
            && case.home == TargetState::Active
            && case.subject.claim.is_none()
            && !holds.iter().any(|hold| hold.object == volume.object.id)
        {
            holds.push(hold(case.subject, volume, &Retention::of_volume()));
        }
    }
    for volume in case
        .present
        .volumes()
        .filter(|volume| case.subject.claim_of(&volume.object).is_some())
    {
        if let Some(facts) = volume.object.volume()
            && (facts.is_bound() || !volume.object.is_deleting())
            && (!facts.reclaims
                || (facts.is_bound()
                    && case.present.state_of(&case.subject.target()) == TargetState::Active))
        {
            assessment.safe.push(volumes::leak(&volume.object, facts));
        }
    }
    let endangered = endangered(case);
    for item in case
        .present
        .items
        .values()
        .filter(|item| !item.object.id.is(&VOLUMES))
    {
        let object = &item.object;
        if !endangered.contains(object.id.uid.as_str()) {
            continue;
        }
        assessment.safe.extend(leaks::retained(&case.cx, object));
        if let Some(retention) =
            retention(case, object).filter(|_| !is_being_destroyed(case, object))
        {
            let mut remedy = hold(case.subject, item, &retention);
            if case.home == TargetState::Gone && case.subject.has(&object.id) {
                remedy.turn = Turn::Later;
            }
            holds.push(remedy);
        }
    }
    assessment
        .writes
        .extend(holds.into_iter().map(|remedy| (Phase::Hold, remedy)));
}

/// The setting that would keep the object's data, if it has any to lose.
pub(super) fn retention(case: &Case, object: &Object) -> Option<Retention> {
    let mut stakes = case.stakes(object).into_iter();
    stakes.find_map(|at_stake| at_stake.retention.filter(|_| at_stake.stake.holds_data()))
}

pub(super) fn add_reinstatements(case: &Case, assessment: &mut Assessment) {
    let mut endangered = endangered(case);
    // A snapshot's old content shares its storage with the new one, and the snapshot controller takes it for abandoned.
    let contents = case
        .fated()
        .filter(|(_, fate)| **fate != Fate::Safe)
        .filter_map(|(old, _)| content_of(case, &old.object));
    endangered.extend(contents.map(|content| content.object.id.uid.as_str()));
    let may_go_again = case.is_pass_unfinished || chores::deployer(case).is_some();
    for item in case
        .present
        .items
        .values()
        .filter(|item| !item.object.is_deleting())
    {
        let Some(mark) =
            Mark::on(&item.whole).filter(|mark| mark.namespace == case.subject.namespace)
        else {
            continue;
        };
        let is_volume = item.object.id.is(&VOLUMES);
        if case.subject.claim.is_some()
            && !case.subject.has(&item.object.id)
            && case.subject.claim_of(&item.object).is_none()
        {
            continue;
        }
        let may_be_let_go = if is_volume {
            is_bound_again(case, item, assessment)
        } else {
            !endangered.contains(item.object.id.uid.as_str())
        };
        let stays_held = mark.policy.is_some() && (!may_be_let_go || may_go_again);
        if stays_held && case.present.state_of(&case.subject.target()) == TargetState::Active {
            assessment
                .chores
                .insert(Chore::StaysHeld(item.object.id.clone()));
        }
        if let Some(remedy) = reinstatement(case, item, mark, stays_held) {
            assessment.writes.push((Phase::Reinstate, remedy));
        }
    }
    if let Some(namespace) = case.present.items.get(&case.subject.target())
        && namespace.object.annotation(RESCUING_ANNOTATION).is_some()
        && case.home == TargetState::Active
    {
        let patch = json!({"metadata": {"annotations": {RESCUING_ANNOTATION: null}}});
        assessment.writes.push((
            Phase::Finish,
            namespace.write(RescueWrite::Reinstate, patch),
        ));
    }
}

/// Whether a volume is bound to a claim that stays. With its old policy, any other would be erased.
fn is_bound_again(case: &Case, volume: &Item, assessment: &mut Assessment) -> bool {
    let claim = case
        .subject
        .claim_of(&volume.object)
        .and_then(|claim| case.present.items.get(&claim));
    let Some(claim) = claim.filter(|claim| is_out_of_danger(case, &claim.object)) else {
        return false;
    };
    let is_bound = volume.claim_uid() == Some(&claim.object.id.uid)
        && volume
            .object
            .volume()
            .is_some_and(|facts| facts.phase == VolumePhase::Bound);
    assessment.is_settling |= !is_bound
        && claim
            .volume_name()
            .is_none_or(|name| name == volume.object.id.name);
    is_bound
}

/// `None` if there is nothing to put back yet.
fn reinstatement(case: &Case, item: &Item, mut mark: Mark, stays_held: bool) -> Option<Remedy> {
    if stays_held && mark.owners.is_empty() {
        return None;
    }
    let mut patch = json!({});
    if let Some(policy) = mark.policy.take_if(|_| !stays_held) {
        let retention = if item.object.id.is(&VOLUMES) {
            Some(Retention::of_volume())
        } else {
            case.cx.entries(&item.object).find_map(Entry::retention)
        };
        patch = retention.map_or(patch, |retention| retention.patch_to(&policy.was));
    }
    let mut is_waiting = case.home != TargetState::Active;
    let mut owners = item.owner_references().to_vec();
    for mut reference in std::mem::take(&mut mark.owners) {
        let namesakes = case
            .by_name
            .get(reference["name"].as_str().unwrap_or_default())
            .into_iter()
            .flatten();
        let Some(owner) = namesakes
            .copied()
            .find(|object| is_owner(&reference, object, &item.object))
        else {
            continue;
        };
        is_waiting |= case.fate(owner) == Some(&Fate::Returns);
        // An owner that has gone would have the garbage collector delete the object.
        let Some(live) = case.live(owner) else {
            continue;
        };
        reference["uid"] = live.object.id.uid.as_str().into();
        let is_controlled = owners.iter().any(|other| other["controller"] == true);
        let is_superfluous = owners.iter().any(|other| other["uid"] == reference["uid"])
            || (is_controlled && reference["controller"] == true);
        if !is_superfluous {
            owners.push(reference);
        }
    }
    if owners != item.owner_references() {
        patch["metadata"]["ownerReferences"] = owners.into();
    }
    patch["metadata"]["annotations"][HELD_ANNOTATION] = Value::Null;
    mark.stamp(&mut patch);
    let remedy = item.pinned_write(RescueWrite::Reinstate, patch);
    Some(Remedy {
        turn: if is_waiting { Turn::Later } else { Turn::Now },
        ..remedy
    })
}

/// Whether an owner reference of `dependent` names this object, whatever uid it has now.
fn is_owner(reference: &Value, object: &Object, dependent: &Object) -> bool {
    let id = &object.id;
    reference["name"] == id.name.as_str()
        && reference["kind"] == id.kind.as_str()
        && reference["apiVersion"].as_str().map(group_of) == Some(&id.resource.group)
        && (id.ns().is_none() || id.ns() == dependent.id.ns())
}
