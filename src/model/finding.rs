//! What a diagnosis says.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{ObjectRef, Remedy, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    ApiUnavailable,
    WebhookDown,
    ConversionDown,
    PolicyDenied,
    InvalidObject,
    PodOnDeadNode,
    Finalizer,
    CrdTerminating,
    Stranded,
    NotProgressing,
    Other,
    OrphanedFinalizer,
    LeftoverChange,
    LeftoverNamespace,
    LeftoverVolume,
    LostClaim,
    UntrackedRelease,
    Waiting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Severity {
    Info,
    Low,
    Medium,
    High,
}

/// Ordered from most to least alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ControllerState {
    Running,
    Failing,
    Stopped,
    Unknown,
    Gone,
}

/// Whether a finalizer's controller is there.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Verdict {
    pub state: ControllerState,
    /// The workload, or the project that the catalog names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What was looked for and what was found.
    pub evidence: Vec<String>,
    /// The state is `unknown` only because the deletion is younger than `--grace`.
    #[serde(skip)]
    pub settling: bool,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum LeakClass {
    Data,
    External,
    InCluster,
    #[default]
    Unknown,
    None,
}

/// Something that a skipped cleanup leaves behind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Leak {
    pub class: LeakClass,
    pub what: String,
    /// How to find it: a hostname, a handle, an ARN, or else the object's own name.
    pub id: String,
    pub from: ObjectRef,
}

/// Something that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Gap {
    /// A resource or an API group version.
    pub what: String,
    pub why: String,
    /// The server's words.
    pub detail: String,
}

/// Whether a finding may go away if nothing is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    Stuck,
    /// Worth waiting for until then.
    Until(Timestamp),
    /// Something is at work on it.
    Progressing,
}

/// One thing that is wrong, or that waits on something that is.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// The same from run to run.
    pub id: String,
    pub cause: Cause,
    pub severity: Severity,
    /// Leaves out the object's name, so that like findings read alike.
    pub summary: String,
    pub object: ObjectRef,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalizer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<Verdict>,
    pub blocks: Vec<Target>,
    /// The ids of findings that must be dealt with first.
    pub waits_on: Vec<String>,
    /// It has not happened yet, but would if the target were deleted.
    pub forecast: bool,
    /// It was there during a repair, and is no longer.
    pub resolved: bool,
    pub evidence: Vec<String>,
    /// What forcing it would leave behind.
    pub leaks: Vec<Leak>,
    /// What a person should do where unwedge will not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// The command that deals with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The words of that command, before connection flags and quoting.
    #[serde(skip)]
    pub suggestion: Vec<String>,
    /// Alternatives, best first. Each is a set of writes.
    #[serde(skip)]
    pub repairs: Vec<Vec<Remedy>>,
    #[serde(skip)]
    pub outlook: Outlook,
    /// Nothing may be written for the target until `--managed` is given.
    #[serde(skip)]
    pub needs_managed_choice: bool,
}

impl Outlook {
    pub fn is_hopeful(self, now: Timestamp) -> bool {
        match self {
            Self::Stuck => false,
            Self::Until(time) => now < time,
            Self::Progressing => true,
        }
    }
}

impl Finding {
    /// `detail` tells apart findings of one cause on one object.
    pub fn new(cause: Cause, object: &ObjectRef, detail: &str, summary: impl Into<String>) -> Self {
        let identity = format!("{cause}\n{}\n{}\n{detail}", object.resource, object.path());
        Self {
            id: hex::encode(Sha256::digest(identity)).chars().take(16).collect(),
            cause,
            severity: if cause == Cause::Waiting { Severity::Info } else { Severity::High },
            summary: summary.into(),
            object: object.clone(),
            finalizer: None,
            controller: None,
            blocks: Vec::new(),
            waits_on: Vec::new(),
            forecast: false,
            resolved: false,
            evidence: Vec::new(),
            leaks: Vec::new(),
            advice: None,
            command: None,
            suggestion: Vec::new(),
            repairs: Vec::new(),
            outlook: Outlook::Stuck,
            needs_managed_choice: false,
        }
    }

    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn outlook(self, outlook: Outlook) -> Self {
        Self { outlook, ..self }
    }

    pub fn advice(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    pub fn evidence(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(lines);
        self
    }

    pub fn waiting_on(mut self, ids: impl IntoIterator<Item = String>) -> Self {
        self.waits_on.extend(ids);
        self
    }

    pub fn repair(mut self, remedies: impl IntoIterator<Item = Remedy>) -> Self {
        self.repairs.push(remedies.into_iter().collect());
        self
    }

    pub fn suggest<T: Into<String>>(self, words: impl IntoIterator<Item = T>) -> Self {
        Self { suggestion: words.into_iter().map(Into::into).collect(), ..self }
    }
}
