//! A finding in words, as version 1 of the report has it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{Cause, ControllerState, Leak, ObjectRef, Problem, Severity, Target};

// Whether the baseline has a finding too, at the same severity or a graver one.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Novelty {
    New,
    Known,
}

/// Whether a finalizer's controller is there.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(rename = "Verdict")]
pub struct VerdictReport {
    pub state: ControllerState,
    /// The workload, or the project that the catalog names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What was looked for and what was found.
    pub evidence: Vec<String>,
}

/// One thing that is wrong, or that waits on something that is.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Finding")]
pub struct FindingReport {
    /// The same from run to run.
    pub id: String,
    pub cause: Cause,
    pub severity: Severity,
    /// Only with `--baseline`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Novelty>,
    /// Only with `--owner-label`: that label of its object or its namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Leaves out the object's name, so that like findings read alike.
    pub summary: String,
    pub object: ObjectRef,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalizer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<VerdictReport>,
    pub blocks: Vec<Target>,
    /// The ids of findings that must be dealt with first.
    pub waits_on: Vec<String>,
    /// It has not happened yet, but would if the target were deleted.
    pub forecast: bool,
    /// It comes from the namespace's conditions, which may be out of date, and was not seen for itself.
    pub second_hand: bool,
    /// It was there during a repair, and is no longer.
    pub resolved: bool,
    /// A note names it, which is enough on a screen.
    #[serde(skip)]
    pub is_noted: bool,
    pub evidence: Vec<String>,
    /// What forcing it would leave behind.
    pub leaks: Vec<Leak>,
    /// What a person should do where unwedge will not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// The command that deals with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip)]
    pub problem: Problem,
    /// Equal for findings that a person would call one cause.
    #[serde(skip)]
    pub topic: String,
    /// The command is particular to this finding, and not the `fix` of its targets.
    #[serde(skip)]
    pub has_own_command: bool,
    #[serde(skip)]
    pub has_repair: bool,
    /// What to install again so that the cleanup runs, where its controller has gone.
    #[serde(skip)]
    pub reinstall: Option<String>,
    /// What the server and the object itself say about it.
    #[serde(skip)]
    pub quotes: Vec<String>,
}

impl FindingReport {
    /// Whether its `leaks` have been left behind already, and are not only at stake.
    pub fn has_leaked(&self) -> bool {
        matches!(self.cause, Cause::LeftoverVolume | Cause::Stranded)
    }

    /// Whether another finding is its whole cause.
    pub fn only_waits(&self) -> bool {
        self.cause == Cause::Waiting && !self.waits_on.is_empty()
    }
}
