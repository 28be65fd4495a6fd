//! What a diagnosis says.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::object::PauseMark;
use super::{
    Allowance, ChoiceFlag, Evidence, FailureKind, Impact, Object, ObjectRef, Problem, Remedy,
    Speaker, Suggestion, Target,
};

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
    StuckRelease,
    Waiting,
}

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
pub enum Severity {
    Info,
    Low,
    Medium,
    High,
}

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

/// What a verdict's state leaves unsaid, and that decides what to do about it.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// The state says it all.
    Plain,
    /// It runs, but has lost something that its cleanup needs. `sealed`: the namespace takes no new objects.
    CannotFinish {
        sealed: bool,
    },
    /// It runs, and this mark on this object tells it to do nothing.
    Paused(ObjectRef, PauseMark),
    /// It runs, and its right to the object went with the namespace.
    LockedOut,
    /// It runs, and waits for other objects.
    Held,
    /// It runs, and `--timeout` has passed with no sign of why it does not finish.
    Outwaited,
    /// This workload would do the cleanup if it ran.
    Idle(ObjectRef),
    /// The same, and its cleanup would delete what the object deployed.
    IdleDeployer(ObjectRef),
    /// The same, but it is in a Terminating namespace, which takes no new pods.
    Trapped(ObjectRef),
    EvidenceUnread,
    /// This project's controller can run where the cluster does not see it.
    MayRunOutside(String),
    /// This workload may be the controller, or may not.
    InDoubt(ObjectRef),
    /// Something has begun its cleanup, and may be waiting for this object.
    Awaiting(ObjectRef),
    /// Something wrote after the deletion began. Silence until then makes it `gone`.
    WroteLately(Timestamp),
    /// The deletion is younger than `--grace`, which ends then.
    Settling(Timestamp),
}

/// Whether a finalizer's controller is there.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub state: ControllerState,
    pub standing: Standing,
    /// The workload, or the project that the catalog names.
    pub name: Option<String>,
    /// The workload or pod that decided it.
    pub workload: Option<ObjectRef>,
    /// What was looked for and what was found.
    pub evidence: Vec<Evidence>,
}

impl Verdict {
    /// A person can bring the controller back to work, which is better than overruling it.
    pub fn is_mendable(&self) -> bool {
        matches!(
            self.standing,
            Standing::Idle(_) | Standing::CannotFinish { sealed: false }
        )
    }

    /// The state is `unknown` only because the deletion is younger than `--grace`.
    pub fn is_settling(&self) -> bool {
        matches!(self.standing, Standing::Settling(_))
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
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

/// Something that a skipped cleanup leaves behind, or that a cleanup destroys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Leak {
    pub class: LeakClass,
    pub what: String,
    /// How to find it: a hostname, a handle, an ARN, or else the object's own name.
    pub id: String,
    pub from: ObjectRef,
    /// The fields of that object which look like identifiers, by path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub identifiers: BTreeMap<String, String>,
}

impl Leak {
    /// The `what` of a cleanup that nothing is known of.
    pub fn unknown_cleanup(finalizer: &str) -> String {
        format!("anything that {finalizer} guards")
    }

    /// The finalizer in that, also as release 0.1.0 put it into logs.
    pub fn unknown_finalizer(&self) -> Option<&str> {
        let between = |head: &str, tail: &str| self.what.strip_prefix(head)?.strip_suffix(tail);
        let finalizer =
            between("anything that ", " guards").or_else(|| between("whatever ", " cleans up"));
        finalizer.filter(|_| self.class == LeakClass::Unknown && self.id == self.from.path())
    }

    pub fn new(class: LeakClass, what: &str, id: impl Into<String>, from: &Object) -> Self {
        Self {
            class,
            what: what.into(),
            id: id.into(),
            from: from.id.clone(),
            identifiers: from.identifiers.clone(),
        }
    }

    /// Whether it is known to be outside the cluster, or to be data.
    pub fn is_costly(&self) -> bool {
        self.class < LeakClass::InCluster
    }
}

/// Something that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Gap {
    /// A resource or an API group version.
    pub what: String,
    #[schemars(with = "String")]
    pub why: FailureKind,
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
    /// A person can clear it, which is better than force. It is worth waiting for until then all the same.
    Mendable(Timestamp),
}

/// One thing that is wrong, or that waits on something that is.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The same from run to run.
    pub id: String,
    pub problem: Problem,
    pub severity: Severity,
    pub object: ObjectRef,
    pub finalizer: Option<String>,
    pub controller: Option<Verdict>,
    pub blocks: Vec<Target>,
    /// The ids of findings that must be dealt with first.
    pub waits_on: Vec<String>,
    /// How many of those hold up only its controller, and not an overruling of it.
    pub only_awaited: usize,
    /// It has not happened yet, but would if the target were deleted.
    pub forecast: bool,
    /// It comes from a namespace's conditions, and was not seen for itself.
    pub second_hand: bool,
    pub evidence: Vec<Evidence>,
    /// What forcing it would leave behind.
    pub leaks: Vec<Leak>,
    /// A command of its own, where `fix` is not the answer.
    pub suggestion: Option<Suggestion>,
    /// Alternatives, best first. Each is a set of writes.
    pub repairs: Vec<Vec<Remedy>>,
    /// The same for a layer that is still hidden. They are shown and agreed to, and never sent as they are.
    pub foreseen: Vec<Vec<Remedy>>,
    pub outlook: Outlook,
    /// What its controller would destroy if a nudge woke it.
    pub woken: Vec<Rc<Impact>>,
    /// Nothing may be written until this flag is given.
    pub needs_choice: Option<ChoiceFlag>,
    /// No write repairs it, but with this allowance the run may end in spite of it.
    pub accepted_with: Option<Allowance>,
}

impl Outlook {
    pub fn is_hopeful(self, now: Timestamp) -> bool {
        match self {
            Self::Stuck => false,
            Self::Until(time) | Self::Mendable(time) => now < time,
            Self::Progressing => true,
        }
    }

    pub fn calls_for_force(self, now: Timestamp) -> bool {
        !self.is_hopeful(now) && !matches!(self, Self::Mendable(_))
    }
}

impl Finding {
    /// `detail` tells apart findings of one cause on one object.
    pub fn new(problem: Problem, object: &ObjectRef, detail: &str) -> Self {
        let cause = problem.cause();
        let identity = format!("{cause}\n{}\n{}\n{detail}", object.resource, object.path());
        Self {
            id: hex::encode(Sha256::digest(identity))
                .chars()
                .take(16)
                .collect(),
            problem,
            severity: if cause == Cause::Waiting {
                Severity::Info
            } else {
                Severity::High
            },

            object: object.clone(),
            finalizer: None,
            controller: None,
            blocks: Vec::new(),
            waits_on: Vec::new(),
            only_awaited: 0,
            forecast: false,
            second_hand: false,

            evidence: Vec::new(),
            leaks: Vec::new(),

            suggestion: None,
            repairs: Vec::new(),
            foreseen: Vec::new(),
            outlook: Outlook::Stuck,
            woken: Vec::new(),
            needs_choice: None,
            accepted_with: None,
        }
    }

    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn outlook(self, outlook: Outlook) -> Self {
        Self { outlook, ..self }
    }

    /// Whether its repairs must wait for other findings.
    pub fn is_obstructed(&self) -> bool {
        self.waits_on.len() > self.only_awaited
    }

    /// Whether it ends without force, given time or a person's hand.
    pub fn spares_strand(&self) -> bool {
        matches!(self.problem, Problem::LongGrace(_))
            || matches!(self.outlook, Outlook::Mendable(_))
    }

    pub fn second_hand(self) -> Self {
        Self {
            second_hand: true,
            ..self
        }
    }

    pub fn cause(&self) -> Cause {
        self.problem.cause()
    }

    pub fn evidence(mut self, more: impl IntoIterator<Item = Evidence>) -> Self {
        self.evidence.extend(more);
        self
    }

    pub fn quoting(self, speaker: Speaker, words: impl std::fmt::Display) -> Self {
        self.evidence([Evidence::Quote(speaker, words.to_string())])
    }

    /// The verdict's evidence, and then its own.
    pub fn all_evidence(&self) -> impl Iterator<Item = &Evidence> {
        self.controller
            .iter()
            .flat_map(|verdict| &verdict.evidence)
            .chain(&self.evidence)
    }

    pub fn waiting_on(mut self, ids: impl IntoIterator<Item = String>) -> Self {
        self.waits_on.extend(ids);
        self
    }

    pub fn repair(mut self, remedies: impl IntoIterator<Item = Remedy>) -> Self {
        self.repairs.push(remedies.into_iter().collect());
        self
    }

    /// What it is, without the bulk of what could be done about it.
    pub fn bare(&self) -> Self {
        Self {
            repairs: Vec::new(),
            foreseen: Vec::new(),
            ..self.clone()
        }
    }

    /// Suggests `kubectl VERB TYPE/NAME -n NAMESPACE MORE...`.
    pub fn suggest_kubectl(self, verb: &'static str, object: &ObjectRef, more: &[&str]) -> Self {
        self.suggest(Suggestion::kubectl(verb, object).with(more.iter().copied()))
    }

    pub fn suggest(self, suggestion: Suggestion) -> Self {
        Self {
            suggestion: Some(suggestion),
            ..self
        }
    }
}
