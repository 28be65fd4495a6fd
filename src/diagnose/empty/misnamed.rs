//! A target that does not exist counts as emptied. That is a trap where `-n` or a group was only left out.

use super::cluster_scan::ClusterScan;
use crate::diagnose::cached_context::CachedContext;
use crate::model::resource::CRDS;
use crate::model::{Object, Target};

/// Something of the same name in another namespace or API group, that is not itself among the `targets`.
pub fn meant<'a>(
    cx: &CachedContext<'a>,
    census: &ClusterScan<'a>,
    absent: &Target,
    targets: &[Target],
) -> Option<Target> {
    let workloads = cx
        .controllers
        .survey()
        .runners
        .iter()
        .map(|runner| runner.object);
    let objects = workloads.chain(census.swept.iter().copied());
    if absent.release().is_some() {
        let releases = objects.filter_map(|object| object.release().or(object.recorded_release()));
        return releases
            .filter(|release| release.name == absent.name)
            .map(Target::of_release)
            .next();
    }
    let plural = |name: &str| name.split('.').next().map(String::from);
    let is_alike = |object: &&Object| match absent.resource == CRDS {
        true => plural(&object.id.name) == plural(&absent.name),
        false => object.id.name == absent.name,
    };
    let alike = objects
        .filter(|object| object.id.is(&absent.resource))
        .filter(is_alike);
    alike
        .map(|object| Target::from(&object.id))
        .find(|other| !targets.contains(other))
}
