//! An operator that elects its leader for life keeps a ConfigMap which the leader's pod owns. While that pod stays,
//! evicted or with its node gone, its successor runs and does nothing. See leader/leader.go in operator-framework/operator-lib.

use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::nodes;
use crate::model::resource::{CONFIG_MAPS, PODS};
use crate::model::{Finding, Kubelet, Object, ObjectRef, Outlook, Problem};
use crate::snapshot::Depth;

/// The finding for a pod of this workload that holds its lock and cannot work.
pub fn find(cx: &CachedContext, workload: &ObjectRef) -> Option<Finding> {
    let namespace = workload.ns();
    for lock in cx
        .view
        .list(&CONFIG_MAPS, namespace, Depth::Metadata)
        .allow_partial()
    {
        if let [owner] = lock.owners.as_slice()
            && owner.kind == "Pod"
            && owner.name.starts_with(&workload.name)
            && let Some(pod) = cx.view.get(&PODS, namespace, &owner.name).found()
            && pod.id.uid == owner.uid
            && cannot_work(cx, pod)
        {
            let finding = Finding::new(Problem::HoldsLeaderLock(lock.id.clone()), &pod.id, "lock");
            return Some(
                finding
                    .outlook(Outlook::Mendable(cx.now()))
                    .suggest_kubectl("delete", &lock.id, &[]),
            );
        }
    }
    None
}

fn cannot_work(cx: &CachedContext, object: &Object) -> bool {
    object.pod().is_some_and(|pod| {
        pod.finished
            || pod
                .node
                .as_ref()
                .is_some_and(|node| nodes::kubelet(cx, node) == Kubelet::NodeGone)
    })
}
