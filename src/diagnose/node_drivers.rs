//! The node half of a CSI driver. A kubelet cannot unmount without it, so a pod cannot end, whatever its volume's policy.

use std::collections::BTreeSet;

use super::cached_context::CachedContext;
use super::controller::IndexedWorkload;
use super::volumes;
use crate::model::Object;
use crate::model::resource::{CSI_NODES, DAEMON_SETS};

/// The drivers of the volumes that a pod mounts. One that is no CSI driver is left out.
pub fn of_pod<'a>(cx: &CachedContext<'a>, object: &'a Object) -> BTreeSet<&'a String> {
    let (Some(pod), Some(namespace)) = (object.pod(), object.id.ns()) else {
        return BTreeSet::new();
    };
    let mut drivers = BTreeSet::from_iter(&pod.template.drivers);
    for claim in &pod.template.claims {
        let volume = volumes::of_claim(cx, namespace, claim).filter(|volume| volume.is_csi);
        drivers.extend(volume.and_then(|volume| volume.driver.as_ref()));
    }
    drivers
}

/// One of a pod's drivers that is not registered with its node's kubelet.
pub fn missing<'a>(cx: &CachedContext<'a>, pod: &'a Object, node: &str) -> Option<&'a String> {
    let needed = of_pod(cx, pod);
    if needed.is_empty() {
        return None;
    }
    let registered = cx
        .view
        .get(&CSI_NODES, None, node)
        .found()?
        .node_drivers()?;
    needed
        .into_iter()
        .find(|driver| !registered.contains(driver))
}

/// The DaemonSets, anywhere, that may be the node half of these drivers.
pub fn workloads<'a>(cx: &CachedContext<'a>, drivers: &BTreeSet<&String>) -> Vec<&'a Object> {
    if drivers.is_empty() {
        return Vec::new();
    }
    let all = cx.controllers.workload_index().workloads.iter();
    let plugins: Vec<&IndexedWorkload> = all.filter(|workload| is_plugin(workload)).collect();
    let mut found = Vec::new();
    for driver in drivers {
        let mut own = plugins.clone();
        own.retain(|plugin| {
            plugin
                .template
                .plugin_folders
                .iter()
                .any(|folder| folder.split('/').any(|part| part == *driver))
        });
        // Not every driver names its folder after itself, and then any of them may be it.
        let fitting = if own.is_empty() { &plugins } else { &own };
        found.extend(fitting.iter().map(|plugin| plugin.object));
    }
    found
}

fn is_plugin(workload: &IndexedWorkload) -> bool {
    let registers = !workload.template.plugin_folders.is_empty()
        || workload
            .names()
            .words()
            .any(|word| word == "csi" || word == "registrar");
    workload.object.id.is(&DAEMON_SETS) && registers
}
