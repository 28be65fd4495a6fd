//! `waiting`: not stuck itself, but behind a pod, a dependent or a claim's user. These finalizers are Kubernetes'
//! own, and go by themselves once the real culprit has.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{admission, not_progressing, pod_on_dead_node};
use crate::diagnose::inventory::{awaited, contents};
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
    let holders = case.cx.view.attempt(|| holders(case, object, relation));
    let all_read = holders.is_complete();
    let holders = holders.allow_partial();
    let (circle, holders): (Vec<&Object>, Vec<&Object>) = holders
        .into_iter()
        .partition(|holder| case.is_on_chain(holder));
    if !circle.is_empty() && holders.is_empty() {
        let problem = Problem::OwnerCycle(circle.iter().map(|owner| owner.id.clone()).collect());
        return (relation == Relation::OwnerOf && all_read).then(|| let_go(case, object, problem));
    }
    let is_late = |made| {
        object
            .deleting_since()
            .is_some_and(|since| made > after(since, RECREATION))
    };
    let is_new = |holder: &&Object| {
        holder
            .created
            .is_some_and(|made| is_late(made) && case.cx.now() < after(made, LATELY))
    };
    if relation == Relation::OwnerOf
        && all_read
        && !holders.is_empty()
        && holders.iter().all(is_new)
    {
        return Some(let_go(case, object, Problem::DependentsRecreated));
    }
    if holders.is_empty()
        && !all_read
        && relation != Relation::OwnerOf
        && !case.cx.within_grace(object)
    {
        return Some(Finding::new(Problem::HeldByUnread, &object.id, finalizer));
    }
    if holders.is_empty() {
        return unheld(case, object, finalizer);
    }
    let problem = Problem::HeldBy {
        relation,
        holders: holders.iter().map(|holder| holder.id.clone()).collect(),
    };
    let mut finding = Finding::new(problem, &object.id, finalizer);
    for holder in holders {
        let ids = if holder.is_deleting() {
            follow(case, holder)
        } else if relation == Relation::OwnerOf || case.is_doomed(holder) {
            finding.outlook = Outlook::Until(case.cx.grace_end(object));
            admission::obstacles(case, holder, &Operation::Delete)
        } else {
            vec![case.add(awaited::holds(holder, object))]
        };
        finding.waits_on.extend(ids);
    }
    Some(finding)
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
    (!obstacles.is_empty()).then(|| {
        Finding::new(Problem::DependentsUnchangeable, &object.id, finalizer).waiting_on(obstacles)
    })
}

fn holders<'a>(
    case: &TargetDiagnosis<'a, '_>,
    object: &Object,
    relation: Relation,
) -> Vec<&'a Object> {
    let view = case.cx.view;
    match relation {
        Relation::UsedBy => {
            let uses = |pod: &&Object| {
                pod.pod().is_some_and(|pod| {
                    pod.node.is_some() && pod.template.claims.contains(&object.id.name)
                })
            };
            view.list(&PODS, object.id.ns(), Depth::Full)
                .allow_partial()
                .iter()
                .filter(uses)
                .collect()
        }
        Relation::ReservedFor => {
            let reserves = |pod: &&Object| {
                object
                    .reserved_for()
                    .is_some_and(|uids| uids.contains(&pod.id.uid))
            };
            view.list(&PODS, object.id.ns(), Depth::Full)
                .allow_partial()
                .iter()
                .filter(reserves)
                .collect()
        }
        Relation::BoundTo => {
            let claim = object.volume().and_then(|volume| volume.claim.as_ref());
            let claim = claim.and_then(|claim| {
                view.get(&CLAIMS, Some(&claim.namespace), &claim.name)
                    .found()
            });
            let bound = |claim: &&Object| {
                claim
                    .claim()
                    .is_some_and(|facts| facts.volume.as_ref() == Some(&object.id.name))
            };
            claim.into_iter().filter(bound).collect()
        }
        Relation::OwnerOf => dependents(case, object, true),
    }
}

/// An owner's dependents, or only those that block its deletion. A cluster-scoped owner's may be anywhere.
fn dependents<'a>(
    case: &TargetDiagnosis<'a, '_>,
    owner: &Object,
    blocking: bool,
) -> Vec<&'a Object> {
    let blocks = |object: &&Object| {
        object
            .owners
            .iter()
            .any(|o| o.uid == owner.id.uid && (!blocking || o.block_owner_deletion == Some(true)))
    };
    let types = case
        .cx
        .view
        .discovery()
        .stored()
        .filter(|of| of.namespaced || owner.id.ns().is_none());
    let mut found = Vec::new();
    for of in types {
        if case
            .cx
            .view
            .list(&of.resource, owner.id.ns(), Depth::Metadata)
            .allow_partial()
            .iter()
            .any(|object| blocks(&object))
        {
            found.extend(
                contents::of_type(case.cx, &of.resource, owner.id.ns())
                    .allow_partial()
                    .iter()
                    .filter(blocks),
            );
        }
    }
    found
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
    let dead = pod_on_dead_node::kubelet(case.cx, pod)
        .and_then(|(node, kubelet)| pod_on_dead_node::dead(pod, node, kubelet, lasting));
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
