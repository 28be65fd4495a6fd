//! The permissions that guard risky writes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A permission given with `--allow`, gentlest first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Allowance {
    Revive,
    Exempt,
    Policy,
    Hurry,
    Unverified,
    Leaks,
    Live,
    Pods,
    DeleteDead,
    DataLoss,
    Strand,
}

impl Allowance {
    /// What `--allow all` stands for. Scripts rely on this list never growing.
    pub const ALL: [Self; 8] = [
        Self::Exempt,
        Self::Unverified,
        Self::Leaks,
        Self::Live,
        Self::Pods,
        Self::DeleteDead,
        Self::DataLoss,
        Self::Strand,
    ];

    /// As `--allow` takes them.
    pub fn list<'a>(allowances: impl IntoIterator<Item = &'a Self>) -> String {
        allowances.into_iter().map(Self::to_string).collect::<Vec<_>>().join(",")
    }

    pub fn permits(self) -> &'static str {
        match self {
            Self::Revive => "scale a stopped controller up, and back afterwards",
            Self::Exempt => "exempt the namespace from a dead webhook during the repair",
            Self::Policy => {
                "exempt a Terminating namespace from a working webhook or admission policy during the repair"
            }
            Self::Hurry => "cut a deleted pod's grace period to 30s, where it would outlast --timeout",
            Self::Unverified => "remove a finalizer whose controller may still exist",
            Self::Leaks => "skip a cleanup of something outside the cluster",
            Self::Live => "remove a finalizer whose controller still exists",
            Self::Pods => "force-delete a pod whose node is unreachable",
            Self::DeleteDead => "delete an APIService or webhook configuration whose Service is gone",
            Self::DataLoss => "skip a cleanup that guards data, or delete stranded claims and Secrets",
            Self::Strand => "force away a namespace that may not be empty, leaving its objects in etcd",
        }
    }
}

/// What becomes of the things that a GitOps object deployed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Managed {
    Keep,
    Delete,
}
