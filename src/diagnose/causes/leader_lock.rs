//! An operator that elects its leader for life keeps a ConfigMap which the leader's pod owns. While that pod stays,
//! evicted or with its node gone, its successor runs and does nothing. See leader/leader.go in operator-framework/operator-lib.

use jiff::Timestamp;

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
                    .outlook(Outlook::Mendable(Timestamp::MIN))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::CommandKind;
    use crate::testing::fixture::*;

    #[test]
    fn a_dead_leaders_lock_is_not_waited_for_however_long_the_look_took() {
        let evicted = object(
            "v1",
            "Pod",
            "ops/acme-operator-old",
            json!({"status": {"phase": "Failed"}}),
        );
        let cluster = Sketch::new()
            .terminating("shop")
            .add(crd("acme.test", "Widget"))
            .deleting(widget("acme.test", "shop/w0"))
            .operator("ops/acme-operator", "acme.test", 1, 1)
            .add(scenes::owned(config_map("ops/acme-lock"), &evicted))
            .add(evicted);
        let findings = cluster.diagnose(CommandKind::Fix, "shop").0.findings;
        let lock = findings
            .iter()
            .find(|finding| matches!(finding.problem, Problem::HoldsLeaderLock(_)));
        assert!(!lock.unwrap().outlook.is_hopeful(ago(5)));
    }
}
