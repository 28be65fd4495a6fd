//! The few pods that a diagnosis needs from outside its targets. A cluster has too many to read them all.

use serde::{Deserialize, Serialize};

use crate::model::{NamespacedName, Object};

/// Every pod of a Deployment, a StatefulSet or a DaemonSet has one of these labels.
pub const MADE_BY_WORKLOAD: [&str; 2] = ["pod-template-hash", "controller-revision-hash"];

/// Each keeps only pods that have not ended.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PodFilter {
    /// Bare and static pods, and those of Jobs and of other makers.
    Loose,
    RunningAs(NamespacedName),
    OnNode(String),
}

impl PodFilter {
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Loose | Self::OnNode(_) => None,
            Self::RunningAs(account) => Some(&account.namespace),
        }
    }

    pub fn keeps(&self, object: &Object) -> bool {
        let Some(pod) = object.pod().filter(|pod| !pod.finished) else {
            return false;
        };
        match self {
            Self::Loose => MADE_BY_WORKLOAD
                .iter()
                .all(|label| object.label(label).is_none()),
            Self::OnNode(node) => pod.node.as_ref() == Some(node),
            Self::RunningAs(account) => {
                object.id.ns() == Some(&account.namespace)
                    && pod.template.service_account == account.name
            }
        }
    }
}
