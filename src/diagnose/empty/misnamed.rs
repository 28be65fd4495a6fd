//! A target that does not exist counts as emptied. That is a trap where `-n` or a group was only left out.

use super::cluster_scan::ClusterScan;
use crate::diagnose::cached_context::CachedContext;
use crate::model::resource::CRDS;
use crate::model::{Object, Target};

/// Something of the same name in another namespace or API group, that is not itself among the `targets`.
pub fn meant<'a>(
    cx: &CachedContext<'a>,
    scan: &ClusterScan<'a>,
    absent: &Target,
    targets: &[Target],
) -> Option<Target> {
    let workloads = cx
        .controllers
        .workload_index()
        .workloads
        .iter()
        .map(|workload| workload.object);
    let objects = workloads.chain(scan.swept.iter().copied());
    if absent.release().is_some() {
        let releases = objects.filter_map(|object| object.release().or(object.recorded_release()));
        return releases
            .filter(|release| release.name == absent.name)
            .map(Target::of_release)
            .next();
    }
    objects
        .filter(|object| is_namesake(object, absent))
        .map(|object| Target::from(&object.id))
        .find(|other| !targets.contains(other))
}

fn is_namesake(object: &Object, absent: &Target) -> bool {
    if !object.id.is(&absent.resource) {
        return false;
    }
    if absent.resource == CRDS {
        // A CRD is called PLURAL.GROUP.
        object.id.name.split('.').next() == absent.name.split('.').next()
    } else {
        object.id.name == absent.name
    }
}
