//! What a diagnosis says.

use std::rc::Rc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::allowance::{Allowance, ChoiceFlag};
use super::evidence::{Evidence, Speaker};
use super::failure::FailureKind;
use super::impact::Impact;
use super::leak::Leak;
use super::object_ref::ObjectRef;
use super::problem::{Cause, Health, Problem};
use super::remedy::Remedy;
use super::suggestion::{Scope, Suggestion};
use super::target::Target;
use super::verdict::Verdict;

// How much a finding matters, least first.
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
        matches!(self.problem, Problem::PodUnconfirmed(_))
            || matches!(self.outlook, Outlook::Mendable(_))
    }

    /// The command that deletes a webhook configuration or an APIService whose Service is gone.
    pub fn removal_of_dead(&self) -> Option<Suggestion> {
        let is_removable = matches!(
            self.problem,
            Problem::WebhookDown {
                removable: true,
                ..
            } | Problem::ApiDown {
                service: Some((_, Health::ServiceGone)),
                ..
            }
        );
        let fix = Suggestion::unwedge("fix", Scope::of(&self.object));
        is_removable.then(|| fix.with(["--allow", Allowance::DeleteDead.into()]))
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

    pub fn quoting(self, speaker: Speaker, text: impl std::fmt::Display) -> Self {
        self.evidence([Evidence::Quote(speaker, text.to_string())])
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
