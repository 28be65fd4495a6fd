//! `pod-on-dead-node` and `pod-not-stopping`: a deleted pod stays until its kubelet confirms the end.

use std::time::Duration;

use jiff::Timestamp;

use super::admission;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::controller::latest_warning;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::diagnose::{node_drivers, nodes};
use crate::model::resource::NODES;
use crate::model::text::after;
use crate::model::{
    Action, Evidence, Finding, HURRIED, Hang, Kubelet, Leak, LeakClass, Object, Operation, Outlook,
    Precondition, Problem, Remedy, Severity,
};

/// The pod garbage collector needs up to a minute to act on a node that no longer exists.
const COLLECTION: Duration = Duration::from_secs(75);
/// A kubelet renews its Lease, and retries a DELETE that was refused, every 10 s.
const KUBELETS_TURN: Duration = Duration::from_secs(15);
/// How long a kubelet that has come back is given for the pods that were deleted meanwhile.
const CATCHING_UP: Duration = Duration::from_secs(45);

/// The pod's node, and whether its kubelet is heard from.
pub fn kubelet<'a>(cx: &CachedContext, pod: &'a Object) -> Option<(&'a str, Kubelet)> {
    let node = pod.pod()?.node.as_deref()?;
    if pod.is_deleting() {
        Some((node, nodes::kubelet(cx, node)))
    } else {
        Some((node, nodes::kubelet_by_status(cx, node)))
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
    let mut finding = Finding::new(problem, &pod.id, "").evidence([Evidence::NoKubelet]);
    if kubelet == Kubelet::Unreachable {
        finding.leaks = left_on_node(pod, node, "any containers and mounts");
    }
    Some(finding)
}

/// A force-delete removes only the object.
fn left_on_node(pod: &Object, node: &str, what: &str) -> Vec<Leak> {
    let id = format!("{} on node {node}", pod.id.path());
    vec![Leak::new(LeakClass::InCluster, what, id, pod)]
}

/// The finding for a pod that waits for its kubelet, if it does.
pub fn find<'a>(case: &mut TargetDiagnosis<'a, '_>, pod: &'a Object) -> Option<String> {
    let cx = case.cx;
    let (node, kubelet) = kubelet(cx, pod)?;
    if pod.grace_seconds.is_none_or(|seconds| seconds <= 0) {
        return None;
    }
    let due = due(cx, pod, node)?;
    let finding = match dead(pod, node, kubelet, None) {
        Some(finding) => on_dead_node(case, pod, node, kubelet, finding)?,
        None if cx.now() < due => Finding::new(Problem::PodWithinGrace, &pod.id, "")
            .evidence([Evidence::KubeletHasUntil {
                node: node.into(),
                until: pod.deletion?,
            }])
            .outlook(Outlook::Until(due)),
        None if kubelet == Kubelet::Alive => not_stopping(case, pod, node)?,
        None => Finding::new(Problem::PodUnconfirmed(node.into()), &pod.id, "kubelet"),
    };
    Some(case.add(finding))
}

/// When waiting for a live kubelet stops being worthwhile.
fn due(cx: &CachedContext, pod: &Object, node: &str) -> Option<Timestamp> {
    let moment = cx.view.moment();
    let slack = cx.settings.grace.max(Duration::from_secs(10));
    let outlasts_run = pod.grace_seconds > Some(HURRIED.into())
        && pod.deletion > Some(moment.time_of(cx.settings.deadline));
    // Most containers end as soon as they are told to, however long they may take.
    let mut due = after(
        if outlasts_run {
            pod.deleting_since()?
        } else {
            pod.deletion?
        },
        slack,
    );
    if let Some(silent) = cx.memory.silent_nodes.get(node) {
        due = due.max(moment.time_of(*silent + CATCHING_UP));
    }
    let ready = cx
        .view
        .get(&NODES, None, node)
        .found()
        .and_then(|node| node.condition("Ready"));
    if let Some(since) = ready.and_then(|ready| ready.since)
        && Some(since) > pod.deleting_since()
    {
        due = due.max(after(since, CATCHING_UP).min(after(cx.now(), CATCHING_UP)));
    }
    if let Some(cured) = cx.memory.cured
        && pod.pod()?.finished
    {
        due = due.max(moment.time_of(cured + 2 * KUBELETS_TURN));
    }
    Some(due)
}

fn on_dead_node<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    pod: &'a Object,
    node: &str,
    kubelet: Kubelet,
    mut finding: Finding,
) -> Option<Finding> {
    let cx = case.cx;
    let mut force = Remedy::new(Action::ForceDelete, pod)
        .leaking(finding.leaks.clone())
        .resting_on([Precondition::Node(node.into())]);
    if kubelet == Kubelet::NodeGone {
        finding.outlook = Outlook::Until(after(pod.deleting_since()?, COLLECTION));
    }
    // The node's clock may be behind, so its Lease is watched for longer than a renewal takes.
    if let Some(lease) = nodes::lapsed_lease(cx, node) {
        let since = cx.view.activity().unchanged_since(lease);
        force.not_before = since.map(|since| cx.view.moment().time_of(since + KUBELETS_TURN));
        finding
            .evidence
            .extend(lease.lease()?.renewed.map(Evidence::NodeLeaseLapsed));
    }
    let obstacles = admission::obstacles(case, pod, &Operation::ForceDelete);
    Some(finding.waiting_on(obstacles).repair([force]))
}

fn not_stopping<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    pod: &'a Object,
    node: &str,
) -> Option<Finding> {
    let cx = case.cx;
    let obstacles = admission::obstacles(case, pod, &Operation::ForceDelete);
    let warning = latest_warning(cx, pod);
    let hang = hang(cx, pod, node, warning.as_ref(), !obstacles.is_empty())?;
    let mut leaks = match &hang {
        Hang::Running(_) => left_on_node(pod, node, "running containers"),
        Hang::Sandbox => left_on_node(pod, node, "sandbox and its address"),
        Hang::Unmount | Hang::DriverMissing(_) => {
            left_on_node(pod, node, "mounts and attached volumes")
        }
        Hang::DeleteRefused | Hang::Unremoved => Vec::new(),
    };
    // Its replacement could mount the same volume while this one is still, by right, writing to it.
    if matches!(hang, Hang::Running(Some(_))) && !pod.pod()?.template.claims.is_empty() {
        let what = "writes to a volume, by a pod that is still within its grace period";
        leaks.push(Leak::new(LeakClass::Data, what, pod.id.path(), pod));
    }
    let problem = Problem::PodNotStopping {
        node: node.into(),
        hang: hang.clone(),
    };
    let mut finding = Finding::new(problem, &pod.id, "")
        .evidence(warning)
        .waiting_on(obstacles);
    if matches!(hang, Hang::Running(Some(_))) {
        finding.severity = Severity::Medium;
    }
    // Once nothing refuses its DELETE, the kubelet needs no help.
    if hang != Hang::DeleteRefused {
        finding = finding.repair([Remedy::new(Action::ForceDelete, pod).leaking(leaks.clone())]);
    }
    Some(Finding { leaks, ..finding })
}

/// A kubelet stops the containers, tears the sandbox down, reports a final phase, unmounts, and deletes the pod.
fn hang<'a>(
    cx: &CachedContext<'a>,
    object: &'a Object,
    node: &str,
    warning: Option<&Evidence>,
    is_refused: bool,
) -> Option<Hang> {
    let pod = object.pod()?;
    if !pod.finished {
        let blames_sandbox =
            matches!(warning, Some(Evidence::Quote(_, text)) if text.contains("KillPodSandbox"));
        if pod.stopped || blames_sandbox {
            return Some(Hang::Sandbox);
        }
        // A second, shorter period changes the object, while the kubelet keeps to the first.
        let longest = pod.template.grace_seconds.max(object.grace_seconds)?;
        let end = after(
            object.deleting_since()?,
            Duration::from_secs(longest.try_into().unwrap_or(0)),
        );
        return Some(Hang::Running((cx.now() < end).then_some(end)));
    }
    if let Some(driver) = cx
        .view
        .ignoring_gaps(|| node_drivers::missing(cx, object, node))
    {
        return Some(Hang::DriverMissing(driver.clone()));
    }
    Some(if is_refused {
        Hang::DeleteRefused
    } else if pod.template.claims.is_empty() && pod.template.drivers.is_empty() {
        Hang::Unremoved
    } else {
        Hang::Unmount
    })
}

/// The grace period of a pod that is not being deleted yet, if it would end after the run does.
pub fn long_grace(cx: &CachedContext, object: &Object) -> Option<i64> {
    let pod = object
        .pod()
        .filter(|pod| !pod.finished && !object.is_deleting())?;
    let seconds = pod
        .template
        .grace_seconds
        .filter(|seconds| *seconds > HURRIED.into())?;
    let end = after(cx.now(), Duration::from_secs(seconds.try_into().ok()?));
    (end > cx.view.moment().time_of(cx.settings.deadline)).then_some(seconds)
}
