//! Fleet. Its catalog entries say which objects deploy; unwedge cannot hold them back.

use super::deployer::{Deployed, Deployer};
use crate::diagnose::context::Context;
use crate::model::{NamespacedName, Object, Resource};

const GROUP: &str = "fleet.cattle.io";

pub struct Fleet;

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
        let release = |deployment: &Object| {
            let (namespace, name) = deployment
                .value("status.release")?
                .split(':')
                .next()?
                .split_once('/')?;
            Some(NamespacedName {
                namespace: namespace.into(),
                name: name.into(),
            })
        };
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
