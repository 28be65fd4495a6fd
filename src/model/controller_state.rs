//! How alive a controller is, and what a workload or a Lease shows of that.

use schemars::JsonSchema;
use serde::Serialize;

/// Ordered from most to least alive.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ControllerState {
    Running,
    Failing,
    Stopped,
    Unknown,
    Gone,
}

/// How a workload, a pod or a Lease is doing.
#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Ready,
    /// With the reason that a container gives.
    NotReady(Option<String>),
    /// It is ready, but only between two crashes.
    Crashing,
    ScaledToZero,
    Scheduled,
    Renewed,
    Expired,
}

impl Readiness {
    /// An expired Lease shows no controller at all.
    pub fn state(&self) -> Option<ControllerState> {
        match self {
            Self::Ready | Self::Renewed => Some(ControllerState::Running),
            Self::NotReady(_) | Self::Crashing => Some(ControllerState::Failing),
            Self::ScaledToZero => Some(ControllerState::Stopped),
            Self::Scheduled => Some(ControllerState::Unknown),
            Self::Expired => None,
        }
    }
}
