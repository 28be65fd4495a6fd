//! Reads an object's type-specific facts.

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use k8s_openapi::api::rbac::v1::PolicyRule;

use super::controller_state::Readiness;
use super::facts::{
    Binding, Budget, Claim, Crd, Event, Facts, Lease, Pod, PolicyBinding, Service, Template,
    Volume, Webhook, Workload,
};
use super::object::Object;
use super::object_ref::{SecretRef, ServiceRef};
use super::resource::CRON_JOBS;

/// Declares, for each variant of `Facts`, an accessor that gives `None` for any other.
macro_rules! accessors {
    ($($variant:ident($payload:ty) => $accessor:ident,)*) => {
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

accessors! {
    ApiService(Option<ServiceRef>) => api_service,
    Binding(Binding) => binding,
    Budget(Budget) => budget,
    Claim(Claim) => claim,
    Crd(Crd) => crd,
    Endpoints(usize) => ready_endpoints,
    Event(Event) => event,
    Lease(Lease) => lease,
    Namespace(Vec<String>) => spec_finalizers,
    Node(Option<String>) => provider_id,
    NodeDrivers(Vec<String>) => node_drivers,
    Pod(Pod) => pod,
    Policy(Vec<RuleWithOperations>) => policy_rules,
    PolicyBinding(PolicyBinding) => policy_binding,
    Reservations(Vec<String>) => reserved_for,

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

    /// Whether this is a workload, and the pod is beside it and has its labels.
    pub fn makes(&self, pod: &Object) -> bool {
        self.id.ns() == pod.id.ns()
            && self
                .workload()
                .is_some_and(|workload| workload.template.labels.choose(&pod.labels))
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
        let workload = self.workload()?;
        Some(if self.id.is(&CRON_JOBS) {
            Readiness::Scheduled
        } else if workload.ready > 0 {
            Readiness::Ready
        } else if workload.desired <= 0 {
            Readiness::ScaledToZero
        } else {
            Readiness::NotReady(None)
        })
    }

    /// The rules of a Role or a ClusterRole.
    pub fn rules(&self) -> Option<&Vec<PolicyRule>> {
        match self.facts.as_deref()? {
            Facts::Role(rules) | Facts::AggregatedRole(rules) => Some(rules),
            _ => None,
        }
    }

    pub fn is_aggregated_role(&self) -> bool {
        matches!(self.facts.as_deref(), Some(Facts::AggregatedRole(_)))
    }

    /// Whether a namespace's `spec` still asks the namespace controller to empty it.
    pub fn awaits_namespace_controller(&self) -> bool {
        self.spec_finalizers()
            .is_some_and(|list| list.iter().any(|entry| entry == "kubernetes"))
    }
}
