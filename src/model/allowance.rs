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
    UnknownLeaks,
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

    /// Whether these allowances include this one. `leaks` includes `unknown-leaks`.
    pub fn is_among<'a>(self, allowances: impl IntoIterator<Item = &'a Self>) -> bool {
        allowances
            .into_iter()
            .any(|given| *given == self || (*given, self) == (Self::Leaks, Self::UnknownLeaks))
    }

    /// As `--allow` takes them, without any that another includes.
    pub fn list<'a>(allowances: impl IntoIterator<Item = &'a Self>) -> String {
        let mut allowances: Vec<Self> = allowances.into_iter().copied().collect();
        if allowances.contains(&Self::Leaks) {
            allowances.retain(|allowance| *allowance != Self::UnknownLeaks);
        }
        allowances
            .iter()
            .map(Self::to_string)
            .collect::<Vec<_>>()
            .join(",")
    }

    /// The heading that it stands under in the help.
    pub fn risk(self) -> &'static str {
        match self {
            Self::Revive | Self::Exempt | Self::Policy => "A change that is taken back",
            Self::Hurry | Self::Unverified | Self::Live | Self::Pods => "Work that is cut short",
            Self::UnknownLeaks | Self::Leaks => "Something left behind, perhaps billed",
            Self::DeleteDead | Self::DataLoss | Self::Strand => "A loss that cannot be undone",
        }
    }

    pub fn permits(self) -> &'static str {
        match self {
            Self::Revive => "scale a stopped controller up, and back afterwards",
            Self::Exempt => "exempt the namespace from a dead webhook during the repair",
            Self::Policy => {
                "exempt a Terminating namespace from a working webhook or admission policy during the repair"
            }
            Self::Hurry => {
                "in a teardown, give a pod 30s to stop where its grace period would outlast --timeout"
            }
            Self::UnknownLeaks => "skip a cleanup that nothing is known of",
            Self::Unverified => "remove a finalizer whose controller may still exist",
            Self::Leaks => "skip a cleanup of something outside the cluster",
            Self::Live => "remove a finalizer whose controller still exists",
            Self::Pods => "force-delete a pod that will not stop, or whose node is unreachable",
            Self::DeleteDead => {
                "delete an APIService or webhook configuration whose Service is gone"
            }
            Self::DataLoss => {
                "let a disk, database or Secret be destroyed, or skip a cleanup that guards data"
            }
            Self::Strand => {
                "force away a namespace that may not be empty, leaving its objects in etcd"
            }
        }
    }
}

/// A flag that takes `keep` or `delete`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum ChoiceFlag {
    #[strum(to_string = "--managed")]
    Managed,
    #[strum(to_string = "--provisioned")]
    Provisioned,
}

/// What becomes of the things that a GitOps object deployed, or that an operator provisioned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Managed {
    Keep,
    Delete,
}

/// What `--backup-secrets` says is to become of the secret values in backups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackupSecrets {
    #[default]
    Sealed,
    Clear,
    /// They are left out, and no Secret's are read.
    None,
}
