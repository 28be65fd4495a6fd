//! `pod-on-dead-node`: a deleted pod stays until its kubelet confirms the end, and this one's never will.

use std::time::Duration;

use super::admission;
use crate::diagnose::Context;
use crate::diagnose::case::Case;
use crate::model::resource::{LEASES, NODES};
use crate::model::text::after;
use crate::model::{Action, Cause, Finding, Object, Outlook, Remedy};
use crate::snapshot::{Got, Operation};

/// The pod garbage collector needs up to a minute to act on a node that no longer exists.
const COLLECTION: Duration = Duration::from_secs(75);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kubelet {
    Alive,
    Unreachable,
    NodeGone,
    Unknown,
}

/// The pod's node, and whether its kubelet is heard from.
pub fn kubelet<'a>(cx: &Context, pod: &'a Object) -> Option<(&'a str, Kubelet)> {
    let name = pod.pod()?.node.as_deref()?;
    let heartbeat = || match cx.view.get(&LEASES, Some("kube-node-lease"), name) {
        Got::Found(lease) if lease.lease().is_some_and(|lease| lease.is_fresh(cx.now())) => Kubelet::Alive,
        Got::Found(_) | Got::Absent => Kubelet::Unreachable,
        Got::Unread => Kubelet::Unknown,
    };
    let state = match cx.view.get(&NODES, None, name) {
        Got::Absent => Kubelet::NodeGone,
        Got::Unread => Kubelet::Unknown,
        Got::Found(node) => match node.condition("Ready").map(|ready| ready.status.as_str()) {
            Some("True") => Kubelet::Alive,
            // A kubelet that reports its own node as not ready is still there to end pods.
            Some("False") => heartbeat(),
            _ => Kubelet::Unreachable,
        },
    };
    Some((name, state))
}

pub fn dead(pod: &Object, node: &str, kubelet: Kubelet) -> Option<Finding> {
    let fate = match kubelet {
        Kubelet::Unreachable => "is unreachable",
        Kubelet::NodeGone => "no longer exists",
        Kubelet::Alive | Kubelet::Unknown => return None,
    };
    let finding = Finding::new(Cause::PodOnDeadNode, &pod.id, "", format!("its node {node} {fate}"))
        .evidence(["No kubelet will confirm that its containers have stopped.".into()])
        .advice("Make sure that the machine is really off: if it is only cut off, the containers still run.");
    Some(finding)
}

/// The finding for a pod that waits for its kubelet, if it does.
pub fn find<'a>(case: &mut Case<'a, '_>, pod: &'a Object) -> Option<String> {
    let cx = case.cx;
    let (node, kubelet) = kubelet(cx, pod).filter(|_| pod.grace_seconds.is_some_and(|seconds| seconds > 0))?;
    let overdue = after(pod.deletion?, cx.settings.grace.max(Duration::from_secs(10)));
    let finding = match dead(pod, node, kubelet) {
        Some(finding) => {
            let collected = Outlook::Until(after(pod.deleting_since()?, COLLECTION));
            finding
                .outlook(if kubelet == Kubelet::NodeGone { collected } else { Outlook::Stuck })
                .waiting_on(admission::obstacles(case, pod, &Operation::ForceDelete))
                .repair([Remedy::new(Action::ForceDelete, pod)])
        }
        None if cx.now() < overdue => Finding::new(Cause::Waiting, &pod.id, "", "is within its grace period")
            .evidence([format!("Its kubelet on {node} has until {} to stop it.", pod.deletion?)])
            .outlook(Outlook::Until(overdue)),
        None => {
            Finding::new(Cause::Other, &pod.id, "kubelet", format!("its kubelet on {node} has not confirmed its end"))
                .advice(match kubelet {
                    Kubelet::Alive => {
                        "The node is alive, so look at its kubelet's log for a container or a mount that hangs."
                    }
                    _ => "The node could not be read. Run again with the right to get nodes and Leases.",
                })
        }
    };
    Some(case.add(finding))
}
