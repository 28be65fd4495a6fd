//! `pod-on-dead-node`: a deleted pod stays until its kubelet confirms the end, and this one's never will.

use std::time::Duration;

use super::admission;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::{LEASES, NODES};
use crate::model::text::after;
use crate::model::{
    Action, Evidence, Finding, HURRIED, Kubelet, Object, Operation, Outlook, Precondition, Problem,
    Remedy, Severity,
};
use crate::snapshot::Presence;

/// The pod garbage collector needs up to a minute to act on a node that no longer exists.
const COLLECTION: Duration = Duration::from_secs(75);

/// The pod's node, and whether its kubelet is heard from.
pub fn kubelet<'a>(cx: &CachedContext, pod: &'a Object) -> Option<(&'a str, Kubelet)> {
    let name = pod.pod()?.node.as_deref()?;
    let state = match cx.view.get(&NODES, None, name) {
        Presence::Absent => Kubelet::NodeGone,
        Presence::Unread => Kubelet::Unknown,
        Presence::Found(node) => match node.condition("Ready").map(|ready| ready.status.as_str()) {
            Some("True") => Kubelet::Alive,
            // A kubelet that reports its own node as not ready is still there to end pods.
            Some("False") => heartbeat(cx, name),
            _ => Kubelet::Unreachable,
        },
    };
    Some((name, state))
}

fn heartbeat(cx: &CachedContext, node: &str) -> Kubelet {
    match cx.view.get(&LEASES, Some("kube-node-lease"), node) {
        Presence::Found(lease) if cx.view.is_renewed(lease) => Kubelet::Alive,
        Presence::Found(_) | Presence::Absent => Kubelet::Unreachable,
        Presence::Unread => Kubelet::Unknown,
    }
}

/// The finding for a pod whose kubelet will never answer, with no repair. `None` if it still may.
pub fn dead(pod: &Object, node: &str, kubelet: Kubelet, job: Option<&Object>) -> Option<Finding> {
    if !matches!(kubelet, Kubelet::Unreachable | Kubelet::NodeGone) {
        return None;
    }
    let problem = Problem::PodOnDeadNode {
        node: node.into(),
        kubelet,
        job: job.map(|job| job.id.clone()),
    };
    Some(Finding::new(problem, &pod.id, "").evidence([Evidence::NoKubelet]))
}

/// The finding for a pod that waits for its kubelet, if it does.
pub fn find<'a>(case: &mut TargetDiagnosis<'a, '_>, pod: &'a Object) -> Option<String> {
    let cx = case.cx;
    let (node, kubelet) = kubelet(cx, pod)?;
    if pod.grace_seconds.is_none_or(|seconds| seconds <= 0) {
        return None;
    }
    let slack = cx.settings.grace.max(Duration::from_secs(10));
    // The server counts a shortened grace period from the first deletion, and the kubelet from when it hears.
    let hurried = cx.memory.prodded.get(&pod.id.uid).map(|tick| {
        cx.view
            .moment()
            .time_of(*tick + Duration::from_secs(HURRIED.into()))
    });
    let overdue = after(pod.deletion.max(hurried)?, slack);
    let outlasts_run = pod.grace_seconds > Some(HURRIED.into())
        && pod.deletion > Some(cx.view.moment().time_of(cx.settings.deadline));
    let finding = match dead(pod, node, kubelet, None) {
        Some(finding) => {
            let collected = Outlook::Until(after(pod.deleting_since()?, COLLECTION));
            finding
                .outlook(if kubelet == Kubelet::NodeGone {
                    collected
                } else {
                    Outlook::Stuck
                })
                .waiting_on(admission::obstacles(case, pod, &Operation::ForceDelete))
                .repair([Remedy::new(Action::ForceDelete, pod)
                    .resting_on([Precondition::Node(node.into())])])
        }
        None if outlasts_run => long_grace(case, pod, slack)?,
        None if cx.now() < overdue => Finding::new(Problem::PodWithinGrace, &pod.id, "")
            .evidence([Evidence::KubeletHasUntil {
                node: node.into(),
                until: pod.deletion?,
            }])
            .outlook(Outlook::Until(overdue)),
        None => Finding::new(
            Problem::PodUnconfirmed {
                node: node.into(),
                kubelet,
            },
            &pod.id,
            "kubelet",
        ),
    };
    Some(case.add(finding))
}

/// A pod whose own grace period ends after the run does.
fn long_grace<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    pod: &'a Object,
    slack: Duration,
) -> Option<Finding> {
    // Most containers end as soon as they are told to, however long they may take.
    let until = after(pod.deleting_since()?, slack);
    let hurry = Remedy {
        not_before: Some(until),
        ..Remedy::new(Action::Hurry, pod)
    };
    let finding = Finding::new(Problem::LongGrace(pod.deletion?), &pod.id, "")
        .severity(Severity::Medium)
        .outlook(Outlook::Until(until))
        .waiting_on(admission::obstacles(case, pod, &Operation::Delete))
        .repair([hurry]);
    Some(finding)
}
