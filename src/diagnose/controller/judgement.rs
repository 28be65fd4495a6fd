//! The verdict on one finalizer's controller, with what a repair needs to know beside it.

use std::rc::Rc;

use jiff::Timestamp;

use super::observe::MAX_FOLLOWED;
use crate::model::{
    ControllerState, Evidence, Object, ObjectRef, Outlook, Precondition, Standing, Suggestion,
    Verdict,
};

/// A running controller that lacks a right.
#[derive(Clone)]
pub struct Lockout {
    /// The command that gives it that. `None` unless it is certain whose account this is.
    pub grant: Option<Suggestion>,
    /// The object's namespace takes no new RoleBinding.
    pub sealed: bool,
}

/// What is known of the controller of one finalizer on one object.
#[derive(Clone)]
pub struct Judgement {
    pub verdict: Verdict,
    pub outlook: Outlook,
    /// Until then the controller is visibly at work or starting, and is not overruled even with `live`.
    pub not_before: Timestamp,
    /// The workloads and pods that match best.
    pub(super) workloads: Vec<ObjectRef>,
    /// Those that match less well, or are in doubt.
    pub(super) doubts: Vec<ObjectRef>,
    /// The part of those that would match, but for an idle account that fits better.
    pub(super) outranked: Vec<ObjectRef>,
    /// Its only right to the object is a RoleBinding beside it.
    pub is_bound_beside: bool,
    pub lockout: Option<Lockout>,
    /// It has changed the object, or another of its `FinalizerGroup`, a moment ago.
    pub is_at_work: bool,
    /// The stopped workload, if scaling it up would bring the controller back.
    pub revivable: Option<Rc<Object>>,
    pub(super) is_control_plane: bool,
}

impl Judgement {
    /// The starting point, before any evidence. `name` is what the catalog calls the controller.
    pub(super) fn unknown(name: Option<String>) -> Self {
        Self {
            verdict: Verdict {
                state: ControllerState::Unknown,
                name,
                workload: None,
                evidence: Vec::new(),
                standing: Standing::Plain,
            },
            outlook: Outlook::Stuck,
            not_before: Timestamp::MIN,
            workloads: Vec::new(),
            doubts: Vec::new(),
            outranked: Vec::new(),
            is_bound_beside: false,
            lockout: None,
            is_at_work: false,
            revivable: None,
            is_control_plane: false,
        }
    }

    /// What could bring the verdict down.
    pub fn preconditions(&self) -> Vec<Precondition> {
        if self.verdict.state == ControllerState::Running || self.is_control_plane {
            return Vec::new();
        }
        let followed = self.workloads.iter().take(MAX_FOLLOWED).cloned();
        followed
            .map(Precondition::Match)
            .chain([Precondition::NoController])
            .collect()
    }

    /// The workloads and pods that match best.
    pub fn workloads(&self) -> &[ObjectRef] {
        &self.workloads
    }

    /// The same or, where there are none, those that match less well.
    pub fn likeliest(&self) -> &[ObjectRef] {
        if self.workloads.is_empty() {
            &self.outranked
        } else {
            &self.workloads
        }
    }

    /// Whether every workload that it may be would go with this namespace.
    pub fn runs_only_in(&self, namespace: &str) -> bool {
        !self.workloads.is_empty()
            && self
                .workloads
                .iter()
                .all(|workload| workload.ns() == Some(namespace))
    }

    /// The workloads that must outlast an object in this namespace. A weaker match elsewhere is left out, since it
    /// could tie two namespaces together that have an order.
    pub fn needed(self, namespace: &str) -> Vec<ObjectRef> {
        if self.workloads.is_empty() {
            return self.doubts;
        }
        let beside = self
            .doubts
            .into_iter()
            .filter(|doubt| doubt.ns() == Some(namespace));
        self.workloads.into_iter().chain(beside).collect()
    }

    pub(super) fn conclude(
        mut self,
        state: ControllerState,
        standing: Standing,
        evidence: Option<Evidence>,
    ) -> Self {
        self.verdict.state = state;
        self.verdict.standing = standing;
        self.verdict.evidence.extend(evidence);
        self
    }
}
