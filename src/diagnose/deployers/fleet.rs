//! Fleet. Its catalog entries say which objects deploy; unwedge cannot hold them back.

use super::deployer::{Deployed, Deployer};
use crate::diagnose::context::Context;
use crate::model::{NamespacedName, Object, Resource};

const GROUP: &str = "fleet.cattle.io";

/// Rancher's Fleet, which installs what it deploys as Helm releases.
pub struct Fleet;

/// A BundleDeployment's release, from the `namespace/name` before any `:` in its status.
fn release(deployment: &Object) -> Option<NamespacedName> {
    let path = deployment.value("status.release")?.split(':').next()?;
    let (namespace, name) = path.split_once('/')?;
    Some(NamespacedName {
        namespace: namespace.into(),
        name: name.into(),
    })
}

impl Deployer for Fleet {
    fn fields(&self) -> &'static [(&'static str, &'static [&'static str])] {
        &[(GROUP, &["status.release", "spec.options.helm.releaseName"])]
    }

    fn may_prune(&self, resource: &Resource) -> bool {
        resource.group.ends_with(GROUP)
    }

    fn applies(&self, _: &Object) -> bool {
        false
    }

    fn deployed(&self, _: &Context, _: &Object, _: &str) -> Option<Deployed> {
        None
    }

    fn releases(&self, cx: &Context) -> Vec<NamespacedName> {
        cx.view
            .all(&Resource::new(GROUP, "bundledeployments"))
            .allow_partial()
            .iter()
            .filter_map(release)
            .collect()
    }

    fn has_marked(&self, object: &Object) -> bool {
        object.labels.keys().any(|key| {
            key.starts_with("fleet.cattle.io/") || key.starts_with("objectset.rio.cattle.io/")
        }) || object
            .managers
            .iter()
            .any(|manager| manager.name == "fleetagent")
    }
}
