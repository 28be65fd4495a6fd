//! What a diagnosis needs from the `spec` and `status` of the types that it knows.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use k8s_openapi::api::rbac::v1::{PolicyRule, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};

use super::resource::CRON_JOBS;
use super::{Labels, Object, Readiness};

/// Declares `Facts` and, for each variant, the accessor on `Object`.
macro_rules! facts {
    ($($variant:ident($payload:ty) => $accessor:ident,)*) => {
        /// The type-specific part of an object that was read whole.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub enum Facts {
            $($variant($payload),)*
        }

        impl Object {
            $(pub fn $accessor(&self) -> Option<&$payload> {
                match self.facts.as_deref() {
                    Some(Facts::$variant(facts)) => Some(facts),
                    _ => None,
                }
            })*
        }
    };
}

facts! {
    ApiService(Option<ServiceRef>) => api_service,
    Binding(Binding) => binding,
    Claim(Claim) => claim,
    Crd(Crd) => crd,
    Endpoints(usize) => ready_endpoints,
    Event(Event) => event,
    Lease(Lease) => lease,
    Namespace(Vec<String>) => spec_finalizers,
    Node(Option<String>) => provider_id,
    Pod(Pod) => pod,
    Policy(Vec<RuleWithOperations>) => policy_rules,
    PolicyBinding(PolicyBinding) => policy_binding,
    Reservations(Vec<String>) => reserved_for,
    Role(Vec<PolicyRule>) => rules,
    Service(Service) => service,
    StorageClass(Option<SecretRef>) => provisioner_secret,
    Volume(Volume) => volume,
    Webhooks(Vec<Webhook>) => webhooks,
    Workload(Workload) => workload,
}

impl Object {
    /// What a pod runs, or what a workload's pods would.
    pub fn template(&self) -> Option<&Template> {
        self.pod()
            .map(|pod| &pod.template)
            .or_else(|| self.workload().map(|workload| &workload.template))
    }

    /// How a pod or a workload is doing.
    pub fn vitals(&self) -> Option<Readiness> {
        if let Some(pod) = self.pod() {
            return Some(if pod.ready {
                Readiness::Ready
            } else {
                Readiness::NotReady(pod.trouble.clone())
            });
        }
        Some(match self.workload()? {
            _ if self.id.is(&CRON_JOBS) => Readiness::Scheduled,
            Workload { ready: 1.., .. } => Readiness::Ready,
            Workload { desired: ..=0, .. } => Readiness::ScaledToZero,
            Workload { .. } => Readiness::NotReady(None),
        })
    }

    /// Whether a namespace's `spec` still asks the namespace controller to empty it.
    pub fn awaits_namespace_controller(&self) -> bool {
        self.spec_finalizers()
            .is_some_and(|list| list.iter().any(|entry| entry == "kubernetes"))
    }
}

/// A namespaced name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NamespacedName {
    pub namespace: String,
    pub name: String,
}

pub type ServiceRef = NamespacedName;
pub type SecretRef = NamespacedName;

impl fmt::Display for NamespacedName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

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
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub template: Template,
    pub node: Option<String>,
    /// Succeeded or Failed.
    pub finished: bool,
    pub ready: bool,
    /// Why a container is not running, such as `CrashLoopBackOff`.
    pub trouble: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workload {
    pub template: Template,
    pub desired: i64,
    pub ready: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Binding {
    pub cluster_role: bool,
    pub role: String,
    pub subjects: Vec<Subject>,
}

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyBinding {
    pub policy: String,
    pub namespace_selector: LabelSelector,
}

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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub phase: Phase,
    pub volume: Option<String>,
}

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
