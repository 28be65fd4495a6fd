//! Decides about one step: what it needs, whether anything forbids it, and when it may run.

use std::time::Duration;

use super::history::{History, Test};
use super::needs;
use super::policy::Policy;
use super::step::{Checked, Gate, Reason, Refusal, Step};
use crate::diagnose::Diagnosis;
use crate::model::{
    Action, Allowance, Class, ControllerState, Moment, Precondition, PreconditionState, Remedy,
    Target,
};

/// How long nothing must have changed before a run gives up or resorts to force.
pub const SETTLE: Duration = Duration::from_secs(3);
/// How long a nudged object is watched before its controller counts as silent.
const WATCH: Duration = Duration::from_secs(5);
/// The same, for a controller that is known to run.
const WATCH_RUNNING: Duration = Duration::from_secs(10);

/// All that a plan is made from.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub diagnosis: &'a Diagnosis,
    pub policy: &'a Policy,
    pub history: &'a History,
    /// When the observation began. Nothing is known to have stayed quiet for longer than until then.
    pub now: Moment,
    pub run: &'a str,
}

impl Planner<'_> {
    /// `behind` says that other steps or findings come first.
    pub(super) fn decide(&self, mut step: Step, behind: bool) -> Step {
        let verdict = if let Reason::Finding(finding) = &step.reason {
            finding.controller.as_ref()
        } else {
            None
        };
        let test = step.watches.as_ref().map(|group| self.history.test(group));
        let untested = matches!(test, Some(Test::Refused(_)));
        step.needs = needs::of(&step.remedy, verdict, untested, self.policy, self.diagnosis);
        let settling =
            step.watches.is_some() && verdict.is_some_and(|verdict| verdict.is_settling());
        let off_limits = self.off_limits(&step.remedy);
        if off_limits.is_none() {
            step.remedy
                .serves
                .retain(|target| self.target_bar(target).is_none());
        }
        // What was not seen for itself may be out of date, and is no ground for suggesting the last resort.
        if step.needs.contains(&Allowance::Strand) && self.diagnosis.is_hearsay {
            step.unavoidable = false;
        }
        step.checked = self.checked(&step.remedy);
        let impacts = &step.remedy.impacts;
        let awaits_safeguard = impacts.iter().any(|impact| impact.awaits_safeguard);
        step.gate = match off_limits.or_else(|| self.refusal(&step)) {
            Some(refusal) => Gate::Refused(refusal),
            None if behind || awaits_safeguard => Gate::Behind,
            None => self.timing(&step, test, settling),
        };
        step
    }

    fn bar(&self, precondition: &Precondition) -> Option<Refusal> {
        match (
            precondition,
            self.diagnosis.preconditions.get(precondition)?,
        ) {
            (Precondition::Namespace(name), PreconditionState::Barred(bar)) => {
                Some(Refusal::OffLimits(name.clone(), *bar))
            }
            _ => None,
        }
    }

    fn target_bar(&self, target: &Target) -> Option<Refusal> {
        self.bar(&Precondition::of_target(target)?)
    }

    /// A write is off limits if it touches a barred namespace, or serves none but barred ones.
    fn off_limits(&self, remedy: &Remedy) -> Option<Refusal> {
        for precondition in &remedy.rests_on {
            if let Some(refusal) = self.bar(precondition) {
                return Some(refusal);
            }
        }
        let mut last = None;
        for target in &remedy.serves {
            last = Some(self.target_bar(target)?);
        }
        last
    }

    /// A remedy is only as fresh as the oldest of its preconditions.
    fn checked(&self, remedy: &Remedy) -> Checked {
        let of_targets = remedy.serves.iter().filter_map(Precondition::of_target);
        let mut oldest = Checked::Timeless;
        for precondition in remedy.rests_on.iter().cloned().chain(of_targets) {
            let checked = match self.diagnosis.preconditions.get(&precondition) {
                Some(PreconditionState::Holds(read)) => Checked::At(*read),
                Some(PreconditionState::Barred(_) | PreconditionState::Outdated) | None => {
                    Checked::Outdated
                }
            };
            oldest = oldest.min(checked);
        }
        oldest
    }

    /// The allowances that a step needs, and that no flag, prompt or saved plan gives it.
    pub(super) fn lacking(&self, step: &Step) -> Vec<Allowance> {
        let granted = self.history.granted(&step.key()).unwrap_or_default();
        let mut lacking = Vec::new();
        for &need in &step.needs {
            let is_given = need.is_among(self.policy.allow.iter().chain(granted));
            if !is_given && !self.is_reviewed(need, step) {
                lacking.push(need);
            }
        }
        lacking
    }

    /// An older saved plan has no allowance for skipping an unknown cleanup, but it names each such finalizer.
    fn is_reviewed(&self, need: Allowance, step: &Step) -> bool {
        let saved = self.policy.saved.as_ref();
        need == Allowance::UnknownLeaks && saved.is_some_and(|saved| saved.covers(step))
    }

    /// The first thing that forbids a step. `Needs` comes late, since it says that an allowance would help.
    fn refusal(&self, step: &Step) -> Option<Refusal> {
        let (remedy, key) = (&step.remedy, step.key());
        let is_test = !step.tests.is_empty();
        let unlisted = match remedy.action.finalizer() {
            Some(name) => !self.policy.only.iter().any(|only| only == name),
            None => remedy.action == Action::Strand,
        };
        if unlisted && !self.policy.only.is_empty() {
            return Some(Refusal::NotListed);
        }
        // No finalizer goes untested, and the object that it holds is being deleted whatever the test does.
        let harmed = remedy
            .impacts
            .iter()
            .find_map(|impact| impact.harms.as_ref());
        if !is_test && let Some(kept) = harmed {
            return Some(Refusal::Harms(kept.to_string()));
        }
        if let Some(saved) = &self.policy.saved
            && !saved.covers(step)
        {
            return Some(Refusal::Uncovered);
        }
        let declined = &self.history.declined_targets;
        let nudges_declined_target = remedy.action == Action::Nudge
            && remedy.serves.iter().any(|target| declined.contains(target));
        if self.history.is_declined(&key) || nudges_declined_target {
            return Some(Refusal::Declined);
        }
        let lacking = self.lacking(step);
        if !lacking.is_empty() {
            return Some(Refusal::Needs(lacking));
        }
        // A test has its own limit, in `History::nudge_failed`.
        if !is_test
            && let Some(tried) = self.history.attempts(&key)
            && tried.count >= remedy.attempts
            && self.now.tick >= tried.again
        {
            return Some(Refusal::Exhausted);
        }
        None
    }

    fn timing(&self, step: &Step, test: Option<Test>, settling: bool) -> Gate {
        let mut earliest = step.remedy.not_before.map(|time| self.now.tick_of(time));
        if step.tests.is_empty() {
            earliest = earliest.max(self.history.attempts(&step.key()).map(|tried| tried.again));
        }
        // A composite or a GitOps controller that undoes a retention gets the time to show that.
        if step.class() == Class::Teardown {
            earliest = earliest.max(self.history.retained.map(|at| at + SETTLE));
        }
        for group in &step.tests {
            if let Test::Trying { again, .. } = self.history.test(group) {
                earliest = earliest.max(Some(again));
            }
        }
        match test {
            Some(Test::Trying { .. }) => return Gate::AfterNudge,
            Some(Test::Taken(since) | Test::Refused(since)) => {
                let watch = if step.controller() == Some(ControllerState::Running) {
                    WATCH_RUNNING
                } else {
                    WATCH
                };
                earliest = earliest.max(Some(since + watch));
            }
            None => {}
        }
        // Such a step has no allowance yet, so may only run on a later verdict, whatever the clocks say.
        if settling {
            earliest = earliest.max(Some(self.now.tick + Duration::from_millis(200)));
        }
        match earliest {
            Some(tick) if tick > self.now.tick => Gate::After(tick),
            _ => Gate::Ready,
        }
    }
}
