//! Whether a node's kubelet is heard from, and whether the cluster has any node to run a pod on.

use std::time::Duration;

use super::context::Context;
use crate::model::resource::{LEASES, NODES};
use crate::model::text::after;
use crate::model::{Evidence, Kubelet, Object};
use crate::snapshot::Presence;

pub const LEASE_NAMESPACE: &str = "kube-node-lease";
/// A kubelet renews its Lease every 10 s. A Node stays Ready for some 50 s without that.
const SILENCE: Duration = Duration::from_secs(30);

fn is_ready(node: &Object) -> bool {
    node.condition("Ready")
        .is_some_and(|ready| ready.status == "True")
}

/// By the Node alone where that says Ready, which is enough for a pod that is not being deleted yet.
pub fn kubelet_by_status(cx: &Context, name: &str) -> Kubelet {
    match cx.view.get(&NODES, None, name) {
        Presence::Found(node) if is_ready(node) => Kubelet::Alive,
        _ => kubelet(cx, name),
    }
}

/// By the Node and its Lease. A Node's status lags behind both the death and the return of its kubelet.
pub fn kubelet(cx: &Context, name: &str) -> Kubelet {
    let node = match cx.view.get(&NODES, None, name) {
        Presence::Found(node) => node,
        Presence::Absent => return Kubelet::NodeGone,
        Presence::Unread => return Kubelet::Unknown,
    };
    match node.condition("Ready").map(|ready| ready.status.as_str()) {
        // A kubelet that reports its own node as not ready may still be there to end pods.
        Some("False") => match cx.view.get(&LEASES, Some(LEASE_NAMESPACE), name) {
            Presence::Found(lease) if cx.view.is_renewed(lease) => Kubelet::Alive,
            Presence::Found(_) | Presence::Absent => Kubelet::Unreachable,
            Presence::Unread => Kubelet::Unknown,
        },
        status => match lease(cx, name) {
            Some(lease) if has_lapsed(cx, lease) => Kubelet::Unreachable,
            Some(_) => Kubelet::Alive,
            None if status == Some("True") => Kubelet::Alive,
            None => Kubelet::Unreachable,
        },
    }
}

/// A dump has no time to hold a Lease against.
fn lease<'a>(cx: &Context<'a>, node: &str) -> Option<&'a Object> {
    if !cx.view.origin().has_a_clock() {
        return None;
    }
    cx.view
        .ignoring_gaps(|| cx.view.get(&LEASES, Some(LEASE_NAMESPACE), node))
        .found()
}

fn has_lapsed(cx: &Context, object: &Object) -> bool {
    let Some(lease) = object.lease() else {
        return true;
    };
    let read = lease.read.unwrap_or(cx.now());
    lease
        .renewed
        .is_none_or(|renewed| after(renewed, SILENCE) < read)
        && !cx.view.activity().was_renewed(object, SILENCE)
}

/// The lapsed Lease of a Node that still says Ready.
pub fn lapsed_lease<'a>(cx: &Context<'a>, name: &str) -> Option<&'a Object> {
    cx.view
        .get(&NODES, None, name)
        .found()
        .filter(|node| is_ready(node))?;
    lease(cx, name).filter(|lease| has_lapsed(cx, lease))
}

/// Says so if no node is ready, in which case no controller and no webhook can run.
pub fn none_ready(cx: &Context) -> Option<Evidence> {
    let nodes = cx.view.ignoring_gaps(|| cx.view.all(&NODES)).complete()?;
    (!nodes.iter().any(is_ready)).then_some(Evidence::NoNodes)
}
