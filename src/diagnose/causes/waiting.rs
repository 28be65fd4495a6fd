//! `waiting`: not stuck itself, but behind a pod, a dependent or a claim's user. These finalizers are Kubernetes'
//! own, and go by themselves once the real culprit has.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{admission, awaited, not_progressing, pods};
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::inventory::contents;
use crate::diagnose::leaks;
use crate::diagnose::target_diagnosis::{Follow, TargetDiagnosis};
use crate::model::resource::{CLAIMS, JOBS, PODS};
use crate::model::text::after;
use crate::model::{
    Action, Evidence, FOREGROUND, Finding, Object, Operation, Outlook, Problem, Purpose, Relation,
    Remedy,
};
use crate::snapshot::Depth;

/// A dependent that is made this long after its owner was deleted is no straggler.
const RECREATION: Duration = Duration::from_secs(3);
/// One that has been there for longer than this is stuck itself.
const LATELY: Duration = Duration::from_secs(45);

/// The namespace controller deletes nothing else while a pod remains.
pub fn behind_pods(
    case: &mut TargetDiagnosis,
    namespace: &Object,
    undeleted: &[&Object],
    pods: &[String],
) {
    let (held, plain): (Vec<&Object>, Vec<&Object>) = undeleted
        .iter()
        .partition(|object| !object.finalizers.is_empty());
    for object in held {
        let mut finding =
            Finding::new(Problem::BehindPods, &object.id, "").waiting_on(pods.to_vec());
        finding.leaks = leaks::of_object(case.cx, object);
        case.add(finding);
    }
    if !plain.is_empty() {
        let names = Evidence::Objects(plain.iter().map(|object| object.id.clone()).collect());
        let finding = Finding::new(Problem::RestBehindPods(plain.len()), &namespace.id, "pods");
        case.add(finding.evidence([names]).waiting_on(pods.to_vec()));
    }
}

/// The finding for one of the control plane's finalizers. `None` leaves it to be judged like any other.
/// `earlier` are the findings that the object already has.
pub fn on_control_plane<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    object: &'a Object,
    finalizer: &str,
    earlier: &[String],
    follow: Follow,
) -> Option<Finding> {
    let relation = match finalizer {
        "resource.kubernetes.io/delete-protection" => Relation::ReservedFor,
        "kubernetes.io/pvc-protection" => Relation::UsedBy,
        "kubernetes.io/pv-protection" => Relation::BoundTo,
        FOREGROUND => Relation::OwnerOf,
        "batch.kubernetes.io/job-tracking" => {
            return job_tracking(case, object, finalizer, earlier);
        }
        "orphan" => return orphaning(case, object, finalizer),
        _ => return None,
    };
    held(case, object, finalizer, relation, follow)
}

/// The finding for a finalizer that stays for as long as other objects stand in this relation to its own.
fn held<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    object: &'a Object,
    finalizer: &str,
    relation: Relation,
    follow: Follow,
) -> Option<Finding> {
    let is_owner = relation == Relation::OwnerOf;
    let holders = case.cx.view.attempt(|| holders(case, object, relation));
    let all_read = holders.is_complete();
    let holders = holders.allow_partial();
    let (circle, holders): (Vec<&Object>, Vec<&Object>) = holders
        .into_iter()
        .partition(|holder| case.is_on_chain(holder));
    if holders.is_empty() {
        if !circle.is_empty() {
            if !is_owner || !all_read {
                return None;
            }
            let owners = circle.iter().map(|owner| owner.id.clone()).collect();
            return Some(let_go(case, object, Problem::OwnerCycle(owners)));
        }
        if !all_read && !is_owner && !case.cx.within_grace(object) {
            return Some(Finding::new(Problem::HeldByUnread, &object.id, finalizer));
        }
        return unheld(case, object, finalizer);
    }
    if is_owner
        && all_read
        && holders
            .iter()
            .all(|holder| is_recreated(case.cx, holder, object))
    {
        return Some(let_go(case, object, Problem::DependentsRecreated));
    }
    let problem = Problem::HeldBy {
        relation,
        holders: holders.iter().map(|holder| holder.id.clone()).collect(),
    };
    let mut finding = Finding::new(problem, &object.id, finalizer);
    for holder in holders {
        let ids = if holder.is_deleting() {
            follow(case, holder)
        } else if is_owner || case.is_doomed(holder) {
            finding.outlook = Outlook::Until(case.cx.grace_end(object));
            admission::obstacles(case, holder, &Operation::Delete)
        } else {
            vec![case.add(awaited::holds(holder, object))]
        };
        finding.waits_on.extend(ids);
    }
    Some(finding)
}

/// Whether a dependent was made well after its owner's deletion, and only lately.
fn is_recreated(cx: &CachedContext, dependent: &Object, owner: &Object) -> bool {
    let (Some(created), Some(deleted)) = (dependent.created, owner.deleting_since()) else {
        return false;
    };
    created > after(deleted, RECREATION) && cx.now() < after(created, LATELY)
}

/// The collector goes on deleting the dependents once their owner has gone, so no cleanup is skipped.
fn let_go<'a>(case: &mut TargetDiagnosis<'a, '_>, object: &'a Object, problem: Problem) -> Finding {
    let obstacles = admission::obstacles(case, object, &Operation::Release(FOREGROUND.into()));
    let remedy = Remedy {
        not_before: Some(case.cx.grace_end(object)),
        ..Remedy::new(Action::Background, object)
    };
    Finding::new(problem, &object.id, FOREGROUND)
        .waiting_on(obstacles)
        .repair([remedy])
}

/// The collector must take the owner's name off each dependent before it lets the owner go.
fn orphaning<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    object: &'a Object,
    finalizer: &str,
) -> Option<Finding> {
    let dependents = dependents(case, object, false).into_iter();
    let obstacles: BTreeSet<String> = dependents
        .flat_map(|dependent| admission::obstacles(case, dependent, &Operation::Update))
        .collect();
    if obstacles.is_empty() {
        return None;
    }
    Some(Finding::new(Problem::DependentsUnchangeable, &object.id, finalizer).waiting_on(obstacles))
}

fn holders<'a>(
    case: &TargetDiagnosis<'a, '_>,
    object: &Object,
    relation: Relation,
) -> Vec<&'a Object> {
    let view = case.cx.view;
    match relation {
        Relation::UsedBy => {
            let pods = view
                .list(&PODS, object.id.ns(), Depth::Full)
                .allow_partial();
            pods.iter().filter(|pod| uses_claim(pod, object)).collect()
        }
        Relation::ReservedFor => {
            let pods = view
                .list(&PODS, object.id.ns(), Depth::Full)
                .allow_partial();
            pods.iter()
                .filter(|pod| is_reserved_for(object, pod))
                .collect()
        }
        Relation::BoundTo => Vec::from_iter(bound_claim(case.cx, object)),
        Relation::OwnerOf => dependents(case, object, true),
    }
}

/// Only a pod that has been scheduled keeps a claim from going.
fn uses_claim(pod: &Object, claim: &Object) -> bool {
    pod.pod()
        .is_some_and(|pod| pod.node.is_some() && pod.template.claims.contains(&claim.id.name))
}

fn is_reserved_for(resource_claim: &Object, pod: &Object) -> bool {
    resource_claim
        .reserved_for()
        .is_some_and(|uids| uids.contains(&pod.id.uid))
}

/// The claim that a volume names, if that claim names the volume in turn.
fn bound_claim<'a>(cx: &CachedContext<'a>, volume: &Object) -> Option<&'a Object> {
    let named = volume.volume()?.claim.as_ref()?;
    let claim = cx
        .view
        .get(&CLAIMS, Some(&named.namespace), &named.name)
        .found()?;
    let is_bound = claim.claim()?.volume.as_ref() == Some(&volume.id.name);
    is_bound.then_some(claim)
}

/// An owner's dependents, or only those that block its deletion. A cluster-scoped owner's may be anywhere.
fn dependents<'a>(
    case: &TargetDiagnosis<'a, '_>,
    owner: &Object,
    blocking: bool,
) -> Vec<&'a Object> {
    let (cx, namespace) = (case.cx, owner.id.ns());
    let mut found = Vec::new();
    for of in cx.view.discovery().stored() {
        if namespace.is_some() && !of.namespaced {
            continue;
        }
        // Metadata shows the owners, so only a type that has dependents is read any deeper.
        let listed = cx
            .view
            .list(&of.resource, namespace, Depth::Metadata)
            .allow_partial();
        if listed
            .iter()
            .any(|object| is_dependent(object, owner, blocking))
        {
            let objects = contents::of_type(cx, &of.resource, namespace).allow_partial();
            found.extend(
                objects
                    .iter()
                    .filter(|object| is_dependent(object, owner, blocking)),
            );
        }
    }
    found
}

fn is_dependent(object: &Object, owner: &Object, blocking: bool) -> bool {
    object.owners.iter().any(|reference| {
        reference.uid == owner.id.uid && (!blocking || reference.block_owner_deletion == Some(true))
    })
}

/// Nothing holds the object, so the control plane should let go at any moment.
fn unheld<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    object: &'a Object,
    finalizer: &str,
) -> Option<Finding> {
    let obstacles = admission::obstacles(case, object, &Operation::Release(finalizer.into()));
    let waiting = Finding::new(
        Problem::ControlPlaneToRelease(finalizer.into()),
        &object.id,
        finalizer,
    );
    if !obstacles.is_empty() {
        Some(waiting.waiting_on(obstacles))
    } else if case.cx.within_grace(object) {
        Some(waiting.outlook(Outlook::Until(case.cx.grace_end(object))))
    } else if finalizer.ends_with("-protection") {
        let finding = Finding::new(
            Problem::ControlPlaneOverdue(finalizer.into()),
            &object.id,
            finalizer,
        );
        Some(finding.repair([Remedy::nudge(object, not_progressing::PATIENT / 2)]))
    } else {
        None
    }
}

/// With `podReplacementPolicy: Failed` the Job waits for a pod that will never report, and the namespace
/// controller keeps the Job until that pod has gone.
fn job_tracking<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    pod: &'a Object,
    finalizer: &str,
    earlier: &[String],
) -> Option<Finding> {
    if !earlier.is_empty() {
        let finding = Finding::new(Problem::JobToRelease, &pod.id, finalizer);
        return Some(finding.waiting_on(earlier.to_vec()));
    }
    let owner = pod.owners.iter().find(|owner| owner.kind == "Job");
    let job = owner.and_then(|owner| {
        case.cx
            .view
            .get(&JOBS, pod.id.ns(), &owner.name)
            .found()
            .filter(|job| job.id.uid == owner.uid)
    });
    let job = job.filter(|job| !job.is_deleting());
    let lasting = job.filter(|job| !case.is_doomed(job));
    let dead = pods::kubelet(case.cx, pod)
        .and_then(|(node, kubelet)| pods::dead(pod, node, kubelet, lasting));
    let (Some(job), Some(finding)) = (job, dead) else {
        return unheld(case, pod, finalizer);
    };
    let finding = finding.evidence([Evidence::JobStillWaits(job.id.name.clone())]);
    if lasting.is_some() {
        return Some(finding);
    }
    let obstacles = admission::obstacles(case, job, &Operation::Delete);
    Some(
        finding
            .waiting_on(obstacles)
            .repair([Remedy::new(Action::Delete(Purpose::TrackingJob), job)]),
    )
}
