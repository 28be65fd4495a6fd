//! The types of object that a cluster serves.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

/// A type of object, whatever its version. Written as kubectl does: `deployments.apps`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Resource {
    pub group: Cow<'static, str>,
    pub plural: Cow<'static, str>,
}

const fn known(group: &'static str, plural: &'static str) -> Resource {
    Resource {
        group: Cow::Borrowed(group),
        plural: Cow::Borrowed(plural),
    }
}

pub static API_SERVICES: Resource = known("apiregistration.k8s.io", "apiservices");
pub static BUDGETS: Resource = known("policy", "poddisruptionbudgets");
pub static CLAIMS: Resource = known("", "persistentvolumeclaims");
pub static CLUSTER_ROLES: Resource = known("rbac.authorization.k8s.io", "clusterroles");
pub static CLUSTER_ROLE_BINDINGS: Resource =
    known("rbac.authorization.k8s.io", "clusterrolebindings");
pub static CONFIG_MAPS: Resource = known("", "configmaps");
pub static CRDS: Resource = known("apiextensions.k8s.io", "customresourcedefinitions");
pub static CRON_JOBS: Resource = known("batch", "cronjobs");
pub static CSI_NODES: Resource = known("storage.k8s.io", "csinodes");
pub static DAEMON_SETS: Resource = known("apps", "daemonsets");
pub static DEPLOYMENTS: Resource = known("apps", "deployments");
pub static ENDPOINT_SLICES: Resource = known("discovery.k8s.io", "endpointslices");
pub static EVENTS: Resource = known("", "events");
pub static GATEWAYS: Resource = known("gateway.networking.k8s.io", "gateways");
pub static INGRESSES: Resource = known("networking.k8s.io", "ingresses");
pub static JOBS: Resource = known("batch", "jobs");
pub static LEASES: Resource = known("coordination.k8s.io", "leases");
pub static MUTATING_WEBHOOKS: Resource = known(
    "admissionregistration.k8s.io",
    "mutatingwebhookconfigurations",
);
pub static MUTATING_POLICIES: Resource =
    known("admissionregistration.k8s.io", "mutatingadmissionpolicies");
pub static MUTATING_POLICY_BINDINGS: Resource = known(
    "admissionregistration.k8s.io",
    "mutatingadmissionpolicybindings",
);
pub static NAMESPACES: Resource = known("", "namespaces");
pub static NODES: Resource = known("", "nodes");
pub static PODS: Resource = known("", "pods");
pub static REPLICATION_CONTROLLERS: Resource = known("", "replicationcontrollers");
pub static REPLICA_SETS: Resource = known("apps", "replicasets");
pub static ROLES: Resource = known("rbac.authorization.k8s.io", "roles");
pub static ROLE_BINDINGS: Resource = known("rbac.authorization.k8s.io", "rolebindings");
pub static SECRETS: Resource = known("", "secrets");
pub static SERVICES: Resource = known("", "services");
pub static SERVICE_ACCOUNTS: Resource = known("", "serviceaccounts");
pub static STATEFUL_SETS: Resource = known("apps", "statefulsets");
pub static STORAGE_CLASSES: Resource = known("storage.k8s.io", "storageclasses");
pub static VALIDATING_POLICY_BINDINGS: Resource = known(
    "admissionregistration.k8s.io",
    "validatingadmissionpolicybindings",
);
pub static VALIDATING_WEBHOOKS: Resource = known(
    "admissionregistration.k8s.io",
    "validatingwebhookconfigurations",
);
pub static VOLUMES: Resource = known("", "persistentvolumes");

/// The types that are read across the cluster to find controllers, beside the pods that none of these workloads makes.
pub static INDEXED: [&Resource; 9] = [
    &DEPLOYMENTS,
    &STATEFUL_SETS,
    &DAEMON_SETS,
    &CRON_JOBS,
    &LEASES,
    &ROLES,
    &CLUSTER_ROLES,
    &ROLE_BINDINGS,
    &CLUSTER_ROLE_BINDINGS,
];

/// The groups under `k8s.io` that the API server itself serves. Others there, such as the Gateway API, are CRDs.
const BUILT_IN_GROUPS: [&str; 19] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "lifecycle",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
];

/// Whether Kubernetes itself defines an API group. A CRD's group always has a dot.
pub fn is_built_in(group: &str) -> bool {
    !group.contains('.')
        || group
            .strip_suffix(".k8s.io")
            .is_some_and(|name| BUILT_IN_GROUPS.contains(&name))
}

/// The group of an `apiVersion`; empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl Resource {
    pub fn new(group: &str, plural: &str) -> Self {
        Self {
            group: group.to_owned().into(),
            plural: plural.to_owned().into(),
        }
    }

    /// Whether a cleanup may need objects of this type to do its work.
    pub fn is_credential(&self) -> bool {
        [
            &SECRETS,
            &CONFIG_MAPS,
            &SERVICE_ACCOUNTS,
            &ROLES,
            &ROLE_BINDINGS,
        ]
        .contains(&self)
    }

    /// Whether objects of this type can stand for a disk, a database or the like.
    pub fn may_hold_data(&self) -> bool {
        !is_built_in(&self.group) || *self == CLAIMS
    }

    /// Whether objects of this type can stand for a load balancer.
    pub fn may_be_balancer(&self) -> bool {
        [&SERVICES, &INGRESSES, &GATEWAYS].contains(&self)
    }

    /// Whether an object of this type can go with such an owner, though something kept needs it or a teardown is
    /// elsewhere. Leaving out the others spares a sweep every pod and ReplicaSet.
    pub fn matters_when_owned_by(&self, kind: &str) -> bool {
        kind == "Namespace"
            || !is_built_in(&self.group)
            || [&CONFIG_MAPS, &SECRETS, &SERVICES].contains(&self)
    }

    /// Whether objects of this type make pods.
    pub fn is_workload(&self) -> bool {
        [
            &DEPLOYMENTS,
            &STATEFUL_SETS,
            &DAEMON_SETS,
            &REPLICA_SETS,
            &REPLICATION_CONTROLLERS,
            &JOBS,
            &CRON_JOBS,
        ]
        .contains(&self)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.group.is_empty() {
            f.write_str(&self.plural)
        } else {
            write!(f, "{}.{}", self.plural, self.group)
        }
    }
}

impl From<String> for Resource {
    fn from(name: String) -> Self {
        let (plural, group) = name.split_once('.').unwrap_or((&name, ""));
        Self::new(group, plural)
    }
}

impl From<Resource> for String {
    fn from(resource: Resource) -> Self {
        resource.to_string()
    }
}

/// One version of an API group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupVersion {
    pub group: String,
    pub version: String,
}

impl GroupVersion {
    /// Metrics APIs compute their answers and store nothing, so a dead one hides no object.
    pub fn stores_nothing(&self) -> bool {
        self.group == "metrics.k8s.io" || self.group.ends_with(".metrics.k8s.io")
    }

    pub fn of_api_service(name: &str) -> Option<Self> {
        name.split_once('.').map(|(version, group)| Self {
            group: group.into(),
            version: version.into(),
        })
    }

    /// The name of the APIService that registers this version.
    pub fn api_service(&self) -> String {
        format!("{}.{}", self.version, self.group)
    }
}

impl fmt::Display for GroupVersion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.group.is_empty() {
            f.write_str(&self.version)
        } else {
            write!(f, "{}/{}", self.group, self.version)
        }
    }
}

/// What discovery says about one listable type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiType {
    pub resource: Resource,
    pub kind: String,
    /// Every `apiVersion` that serves the type, the preferred one first.
    pub api_versions: Vec<String>,
    pub namespaced: bool,
    /// The namespace controller skips types that cannot be deleted.
    pub deletable: bool,
    /// The singular and the short names.
    pub aliases: Vec<String>,
}

impl ApiType {
    /// A type of the core group, for a request that cannot wait for discovery.
    pub fn core(resource: &Resource, kind: &str, namespaced: bool) -> Self {
        Self {
            resource: resource.clone(),
            kind: kind.into(),
            api_versions: vec!["v1".into()],
            namespaced,
            deletable: true,
            aliases: Vec::new(),
        }
    }

    /// What a namespaced kind's type probably is, where no discovery says.
    pub fn guess(kind: &str, api_version: &str) -> Self {
        let resource = Resource::new(
            group_of(api_version),
            &super::text::plural(&kind.to_lowercase()),
        );
        Self {
            api_versions: vec![api_version.into()],
            ..Self::core(&resource, kind, true)
        }
    }

    pub fn api_version(&self) -> &str {
        self.api_versions.first().map_or("v1", String::as_str)
    }

    /// Whether `spelling` names this type on a kubectl command line: `deploy`, `Deployment`, `deployments.v1.apps`.
    pub fn answers_to(&self, spelling: &str) -> bool {
        let spelling = spelling.to_lowercase();
        let (name, qualifier) = spelling.split_once('.').unwrap_or((&spelling, ""));
        let named = name == self.resource.plural
            || name.eq_ignore_ascii_case(&self.kind)
            || self.aliases.iter().any(|alias| alias == name);
        named && self.is_qualified_by(qualifier)
    }

    /// `qualifier` is what follows a type's name: nothing, `GROUP` or `VERSION.GROUP`.
    fn is_qualified_by(&self, qualifier: &str) -> bool {
        if qualifier.is_empty() || qualifier == self.resource.group {
            return true;
        }
        let Some((version, group)) = qualifier.split_once('.') else {
            return false;
        };
        group == self.resource.group
            && self
                .api_versions
                .iter()
                .any(|served| served.rsplit('/').next() == Some(version))
    }
}

/// Every type that a cluster serves, and the group versions that would not say.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Discovery {
    /// Sorted by resource.
    pub types: Vec<ApiType>,
    pub broken: Vec<GroupVersion>,
}

impl Discovery {
    pub fn new(mut types: Vec<ApiType>, broken: Vec<GroupVersion>) -> Self {
        types.sort_by(|a, b| a.resource.cmp(&b.resource));
        Self { types, broken }
    }

    pub fn find(&self, resource: &Resource) -> Option<&ApiType> {
        self.types
            .binary_search_by(|t| t.resource.cmp(resource))
            .ok()
            .and_then(|index| self.types.get(index))
    }

    pub fn by_kind(&self, group: &str, kind: &str) -> Option<&ApiType> {
        self.types
            .iter()
            .find(|t| t.resource.group == group && t.kind == kind)
    }

    /// The types that hold stored objects. Events are served by two groups; only the core one is given.
    pub fn stored(&self) -> impl Iterator<Item = &ApiType> {
        self.types
            .iter()
            .filter(|t| t.deletable && t.resource.group != "events.k8s.io")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_answer_to_kubectl_spellings() {
        let deployments = ApiType {
            resource: DEPLOYMENTS.clone(),
            kind: "Deployment".into(),
            api_versions: vec!["apps/v1".into()],
            namespaced: true,
            deletable: true,
            aliases: vec!["deploy".into()],
        };
        for good in [
            "deploy",
            "Deployment",
            "deployments",
            "deployment.apps",
            "deployments.v1.apps",
        ] {
            assert!(deployments.answers_to(good), "{good}");
        }
        for bad in ["dep", "deployments.batch", "deployments.v2.apps", ""] {
            assert!(!deployments.answers_to(bad), "{bad}");
        }
    }

    #[test]
    fn crd_groups_under_k8s_io_are_not_built_in() {
        assert!(is_built_in("") && is_built_in("apps") && is_built_in("storage.k8s.io"));
        assert!(
            !is_built_in("snapshot.storage.k8s.io") && !is_built_in("gateway.networking.k8s.io")
        );
    }
}
