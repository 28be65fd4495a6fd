//! What a diagnosis needs from the `spec` and `status` of the types that it knows.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use k8s_openapi::api::rbac::v1::{PolicyRule, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};

use super::labels::Labels;
use super::object_ref::{NamespacedName, SecretRef, ServiceRef};
use super::resource::{CONFIG_MAPS, Resource, SECRETS, SERVICE_ACCOUNTS};

/// The type-specific part of an object that was read whole. `object_facts.rs` has an accessor for each variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Facts {
    ApiService(Option<ServiceRef>),
    Binding(Binding),
    Budget(Budget),
    Claim(Claim),
    Crd(Crd),
    Endpoints(usize),
    Event(Event),
    Lease(Lease),
    Namespace(Vec<String>),
    Node(Option<String>),
    NodeDrivers(Vec<String>),
    Pod(Pod),
    Policy(Vec<RuleWithOperations>),
    PolicyBinding(PolicyBinding),
    Reservations(Vec<String>),
    Role(Vec<PolicyRule>),
    /// A ClusterRole that gathers the rules of others.
    AggregatedRole(Vec<PolicyRule>),
    Service(Service),
    StorageClass(Option<SecretRef>),
    Volume(Volume),
    Webhooks(Vec<Webhook>),
    Workload(Workload),
}

/// What a pod runs, and with which account and claims.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Template {
    pub service_account: String,
    pub images: Vec<String>,
    /// The names of its containers, and of the programs that they start.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub programs: Vec<String>,
    pub labels: Labels,
    pub claims: Vec<String>,
    /// The Secrets that it mounts, reads into its environment, or pulls its images with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<String>,
    /// The ConfigMaps that it mounts, or reads into its environment.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub config_maps: Vec<String>,
    /// The CSI drivers of its inline volumes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drivers: Vec<String>,
    /// The folders of the kubelet's plugins that it mounts from the node, as a CSI node driver does.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plugin_folders: Vec<String>,
    /// `terminationGracePeriodSeconds`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_seconds: Option<i64>,
}

impl Template {
    /// The objects beside it without which its pods do not start, claims aside.
    pub fn settings(&self) -> impl Iterator<Item = (&'static Resource, &str)> {
        let secrets = self.secrets.iter().map(|name| (&SECRETS, name.as_str()));
        let config_maps = self
            .config_maps
            .iter()
            .map(|name| (&CONFIG_MAPS, name.as_str()));
        secrets
            .chain(config_maps)
            .chain([(&SERVICE_ACCOUNTS, self.service_account.as_str())])
    }
}

/// Where a pod runs, and how it is doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub template: Template,
    pub node: Option<String>,
    /// Succeeded or Failed.
    pub finished: bool,
    pub ready: bool,
    /// Its kubelet reports every container as terminated.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
    /// Why a container is not running, such as `CrashLoopBackOff`.
    pub trouble: Option<String>,
    /// A container has crashed again and again. If it still runs then, it has recovered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crashing_until: Option<Timestamp>,
}

/// Anything that makes pods, with how many it wants and how many are ready.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workload {
    pub template: Template,
    pub desired: i64,
    pub ready: i64,
    /// It is a Job that has given up.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Budget {
    /// With none it covers no pod, and with an empty one all.
    pub selector: Option<LabelSelector>,
    /// How many of its pods may be evicted now.
    pub allows: i64,
}

/// A RoleBinding or a ClusterRoleBinding.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Binding {
    pub cluster_role: bool,
    pub role: String,
    pub subjects: Vec<Subject>,
}

/// Who holds a Lease, and for how long.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lease {
    pub holder: String,
    pub renewed: Option<Timestamp>,
    pub seconds: i64,
    /// The server's time when it was read. Files may not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read: Option<Timestamp>,
}

impl Lease {
    pub fn term(&self) -> std::time::Duration {
        std::time::Duration::from_secs(self.seconds.try_into().unwrap_or(0))
    }
}

/// Where the API server sends a webhook's requests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Backend {
    Service(ServiceRef),
    /// The host alone, since the rest of a URL may hold a credential.
    Url(String),
}

impl Backend {
    pub fn service(&self) -> Option<&ServiceRef> {
        match self {
            Self::Service(service) => Some(service),
            Self::Url(_) => None,
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Service(service) => write!(f, "Service {service}"),
            Self::Url(host) => write!(f, "the server at {host}"),
        }
    }
}

/// One webhook of a validating or mutating configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub name: String,
    pub backend: Backend,
    pub fails_closed: bool,
    /// `matchPolicy: Exact`; otherwise a rule for one version covers them all.
    pub exact_version: bool,
    pub rules: Vec<RuleWithOperations>,
    pub namespace_selector: LabelSelector,
    pub object_selector: LabelSelector,
    /// It has CEL match conditions, which only the server can evaluate.
    pub conditional: bool,
}

/// The binding of a validating or mutating admission policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyBinding {
    pub policy: String,
    pub namespace_selector: LabelSelector,
}

/// How a CustomResourceDefinition's objects are served, stored and converted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Crd {
    pub conversion: Option<Backend>,
    pub storage_version: String,
    pub stored_versions: Vec<String>,
    pub served: bool,
    /// The position of the storage version among the versions.
    pub storage_index: usize,
    pub cluster_scoped: bool,
}

/// A Service's type and selector.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Service {
    /// An `ExternalName` Service needs no endpoints.
    pub external: bool,
    /// Its type is `LoadBalancer`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub balanced: bool,
    pub selector: Labels,
}

/// The `status.phase` of a claim or a volume.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::Display,
)]
pub enum Phase {
    Pending,
    Available,
    Bound,
    Released,
    Failed,
    Lost,
    #[default]
    Unknown,
}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub phase: Phase,
    pub volume: Option<String>,
}

/// A PersistentVolume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Volume {
    pub phase: Phase,
    pub message: Option<String>,
    /// The reclaim policy is `Delete`.
    pub reclaims: bool,
    pub claim: Option<NamespacedName>,
    pub size: Option<String>,
    /// The CSI driver or the provisioner.
    pub driver: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_csi: bool,
    /// How the storage system names it.
    pub handle: Option<String>,
    pub class: Option<String>,
    pub deletion_secret: DeletionSecret,
}

impl Volume {
    /// Whether the claim that it names is, or is about to be, its own.
    pub fn is_bound(&self) -> bool {
        self.claim.is_some() && !matches!(self.phase, Phase::Released | Phase::Failed)
    }
}

/// The Secret that a provisioner needs to delete a volume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DeletionSecret {
    Named(SecretRef),
    NotNeeded,
    /// The volume does not say; its StorageClass may.
    #[default]
    Unstated,
}

/// An Event of the core API group.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    /// The uid of the object that it is about.
    pub about: String,
    pub warning: bool,
    pub reason: String,
    pub message: String,
    pub time: Option<Timestamp>,
}
