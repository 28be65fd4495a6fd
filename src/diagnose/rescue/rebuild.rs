//! Makes the saved objects again, in an order that lets an operator find its password and its data.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Assessment, Case, Item, Phase, manifest};
use crate::catalog::Role;
use crate::diagnose::deployers;
use crate::model::resource::{
    CLAIMS, CONFIG_MAPS, DEPLOYMENTS, NAMESPACES, PODS, SECRETS, SERVICE_ACCOUNTS, STATEFUL_SETS,
};
use crate::model::{
    Action, FIELD_MANAGER, Fate, NUDGE_ANNOTATION, Object, ObjectRef, Remedy, RescueWrite, Target,
    TargetState, Turn,
};

const BASICS: [&str; 5] = [
    "ServiceAccount",
    "Role",
    "LimitRange",
    "NetworkPolicy",
    "PodTemplate",
];
/// The annotation that `kubectl rollout restart` sets.
const RESTARTED: &str = "kubectl.kubernetes.io/restartedAt";

/// `is_released` says that no cleanup is left which a Secret or an operator could wake by coming back.
pub(super) fn add(case: &Case, is_released: bool, assessment: &mut Assessment) {
    let mut creations = Vec::new();
    for (old, fate) in case.fated() {
        if matches!(fate, Fate::Returns | Fate::Back | Fate::Replaced) {
            add_volume(case, old, assessment);
        }
        match fate {
            Fate::Returns => creations.push((phase_of(case, &old.object), old)),
            Fate::Safe => assessment
                .writes
                .extend(restart(case, old).map(|remedy| (Phase::Restart, remedy))),
            Fate::Remade => assessment
                .writes
                .extend(furnishing(case, old).map(|remedy| (Phase::Basics, remedy))),
            _ => {}
        }
    }
    let is_data_back = !creations.iter().any(|(phase, old)| {
        [Phase::Settings, Phase::Claims].contains(phase)
            || (*phase == Phase::Others && old.object.is_custom())
    });
    for (phase, old) in creations {
        let object = &old.object;
        let is_possible = if phase == Phase::Namespace {
            case.home == TargetState::Gone
        } else {
            case.home == TargetState::Active && is_released && case.now(object).is_none()
        };
        let would_make_its_own =
            phase >= Phase::Owners && (object.is_custom() || object.id.is(&STATEFUL_SETS));
        let is_due =
            is_possible && is_volume_ready(case, old) && (is_data_back || !would_make_its_own);
        let turn = if is_due { Turn::Now } else { Turn::Later };
        if let Some(content) = manifest::content_of(case, object) {
            let (id, body) = manifest::imported_content(content, object);
            if !case.present.items.contains_key(&Target::from(&id)) {
                let import = Remedy::unseen(Action::Rescue(RescueWrite::Create), id);
                assessment.writes.push((
                    Phase::Claims,
                    Remedy {
                        turn,
                        body: Some(body.into()),
                        ..import
                    },
                ));
            }
        }
        assessment.writes.push((
            phase,
            Remedy {
                turn,
                ..old.write(RescueWrite::Create, manifest::of(case, old))
            },
        ));
    }
}

/// The server gives every field that we write to our manager. Helm and kubectl would then refuse to change it.
pub(super) fn add_reattributions(case: &Case, assessment: &mut Assessment) {
    let unfinished: BTreeSet<ObjectRef> = assessment
        .writes
        .iter()
        .filter(|(phase, _)| *phase < Phase::Finish)
        .map(|(_, remedy)| remedy.object.clone())
        .collect();
    for (old, _) in case
        .fated()
        .filter(|(_, fate)| matches!(fate, Fate::Back | Fate::Safe))
    {
        let Some(live) = case
            .live(&old.object)
            .filter(|live| !unfinished.contains(&live.object.id))
        else {
            continue;
        };
        let mut entries: Vec<&Value> = Vec::new();
        for entry in managed_fields(old).chain(managed_fields(live)) {
            let is_same = |known: &&Value| {
                ["manager", "operation", "subresource"]
                    .iter()
                    .all(|key| known[key] == entry[key])
            };
            if entry["manager"] != FIELD_MANAGER && !entries.iter().any(is_same) {
                entries.push(entry);
            }
        }
        if case.home == TargetState::Active
            && !entries.is_empty()
            && managed_fields(live).any(|entry| entry["manager"] == FIELD_MANAGER)
        {
            let patch = json!({"metadata": {"managedFields": entries}});
            assessment.writes.push((
                Phase::Reattribute,
                live.write(RescueWrite::Reattribute, patch),
            ));
        }
    }
}

fn managed_fields(item: &Item) -> impl Iterator<Item = &Value> {
    item.whole["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten()
}

fn phase_of(case: &Case, object: &Object) -> Phase {
    let id = &object.id;
    if object.is_custom() {
        return if deployers::role(&case.cx, object) == Some(Role::Applier) {
            Phase::Last
        } else if case
            .graph
            .owners(object)
            .any(|owner| case.subject.has(&owner.id))
        {
            Phase::Others
        } else {
            Phase::Owners
        };
    }
    if id.is(&NAMESPACES) {
        Phase::Namespace
    } else if BASICS.contains(&id.kind.as_str()) {
        Phase::Basics
    } else if id.is(&SECRETS) || id.is(&CONFIG_MAPS) {
        Phase::Settings
    } else if id.is(&CLAIMS) {
        Phase::Claims
    } else if id.resource.is_workload() || id.is(&PODS) {
        Phase::Owners
    } else if id.kind == "ResourceQuota" {
        Phase::Last
    } else {
        Phase::Others
    }
}

/// Gets a claim's volume ready for it, once the old claim has gone.
fn add_volume(case: &Case, claim: &Item, assessment: &mut Assessment) {
    let namesake = case
        .now(&claim.object)
        .map(|now| now.object.id.uid.as_str());
    if claim.volume_name().is_none() || namesake == Some(&claim.object.id.uid) {
        return;
    }
    match (
        case.volume_in(&case.present.items, claim),
        case.volume_in(case.saved, claim),
    ) {
        (Some(volume), _) if volume.object.is_deleting() => assessment.is_settling = true,
        (Some(volume), _) => {
            assessment.is_settling |=
                case.live(&claim.object).is_some() && volume.claim_uid() != namesake;
            let is_reserved = volume.whole["spec"]["claimRef"].is_object()
                && (volume.claim_uid().is_none() || volume.claim_uid() == namesake);
            if !is_reserved {
                let id = &claim.object.id;
                let reference = json!({"namespace": id.namespace, "name": id.name, "uid": null, "resourceVersion": null});
                let rebind = volume.pinned_write(
                    RescueWrite::Rebind,
                    json!({"spec": {"claimRef": reference}}),
                );
                assessment.writes.push((Phase::Volumes, rebind));
            }
        }
        (None, Some(old)) => assessment.writes.push((
            Phase::Volumes,
            old.write(RescueWrite::Create, manifest::of(case, old)),
        )),
        (None, None) => {}
    }
}

/// Whether it is no claim, or one that can be bound at once.
fn is_volume_ready(case: &Case, claim: &Item) -> bool {
    let volume = case.volume_in(&case.present.items, claim);
    claim.volume_name().is_none()
        || volume.is_some_and(|volume| !volume.object.is_deleting() && volume.claim_uid().is_none())
}

/// The namespace that has taken the old one's place.
pub(super) fn new_namespace<'a>(case: &Case<'a>) -> Option<&'a Object> {
    let key = Target::of_namespace(&case.subject.namespace);
    let live = case.live(&case.saved.get(&key)?.object)?;
    Some(&live.object)
}

/// Whether a workload that was never deleted has fewer pods than it wants.
pub(super) fn lacks_pods(case: &Case, workload: &Object) -> bool {
    let facts = case.live(workload).and_then(|live| live.object.workload());
    facts.is_some_and(|facts| facts.ready < facts.desired)
}

/// A ReplicaSet that a Terminating namespace has refused a pod waits five minutes for it (`manageReplicas` in
/// pkg/controller/replicaset of kubernetes/kubernetes), so its Deployment is restarted. A StatefulSet only backs off.
fn restart(case: &Case, old: &Item) -> Option<Remedy> {
    let since = new_namespace(case)?.created?;
    let live = case
        .live(&old.object)
        .filter(|_| lacks_pods(case, &old.object))?;
    let patch = if old.object.id.is(&DEPLOYMENTS) {
        json!({"spec": {"template": {"metadata": {"annotations": {RESTARTED: since}}}}})
    } else if old.object.id.is(&STATEFUL_SETS) {
        json!({"metadata": {"annotations": {NUDGE_ANNOTATION: since}}})
    } else {
        return None;
    };
    let mut patched = (*live.whole).clone();
    json_patch::merge(&mut patched, &patch);
    (patched != *live.whole).then(|| Remedy {
        attempts: 2,
        ..live.write(RescueWrite::Restart, patch)
    })
}

/// Kubernetes makes a `default` account in every namespace before we can. It gets what it lacks of the old one's settings.
fn furnishing(case: &Case, old: &Item) -> Option<Remedy> {
    if !old.object.id.is(&SERVICE_ACCOUNTS) || old.lacks_values {
        return None;
    }
    let live = case.live(&old.object);
    let mut patch = json!({});
    for field in ["imagePullSecrets", "automountServiceAccountToken"] {
        if !old.whole[field].is_null() && live.is_none_or(|live| live.whole[field].is_null()) {
            patch[field] = old.whole[field].clone();
        }
    }
    for field in ["labels", "annotations"] {
        let value = &old.whole["metadata"][field];
        if !value.is_null() && live.is_none_or(|live| live.whole["metadata"][field].is_null()) {
            patch["metadata"][field] = value.clone();
        }
    }
    if patch == json!({}) {
        return None;
    }
    Some(match live {
        Some(live) => live.write(RescueWrite::Furnish, patch),
        None if case.home == TargetState::Active => {
            old.write(RescueWrite::Create, manifest::of(case, old))
        }
        None => Remedy {
            turn: Turn::Later,
            ..old.write(RescueWrite::Furnish, patch)
        },
    })
}
