//! Decides about one step: what it needs, whether anything forbids it, and when it may run.

use std::collections::BTreeSet;
use std::time::Duration;

use super::coverage::Coverage;
use super::history::{History, Test};
use super::step::{Checked, Gate, Reason, Refusal, Step};
use super::{SETTLE, needs};
use crate::diagnose::Diagnosis;
use crate::model::{
    Action, Allowance, Class, ControllerState, Moment, Precondition, PreconditionState, Remedy,
    Target,
};

/// How long a nudged object is watched before its controller counts as silent.
const WATCH: Duration = Duration::from_secs(5);
/// The same, for a controller that is known to run.
const WATCH_RUNNING: Duration = Duration::from_secs(10);

/// What the user permits.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub allow: BTreeSet<Allowance>,
    /// If not empty, the only finalizers that may be removed.
    pub only: Vec<String>,
    /// A cleanup of unknown effect counts as one that leaks.
    pub strict: bool,
    /// The only writes that may be made, if a saved plan is being applied.
    pub saved: Option<Coverage>,
}

#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub diagnosis: &'a Diagnosis,
    pub policy: &'a Policy,
    pub history: &'a History,
    /// When the look began. Nothing is known to have stayed quiet for longer than until then.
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
        let test = step.watches.as_ref().map(|like| self.history.test(like));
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
        step.checked = self.checked(&step.remedy);
        step.gate = match off_limits.or_else(|| self.refusal(&step)) {
            Some(refusal) => Gate::Refused(refusal),
            None if behind
                || step
                    .remedy
                    .impacts
                    .iter()
                    .any(|impact| impact.awaits_safeguard) =>
            {
                Gate::Behind
            }
            None => self.timing(&step, test, settling),
        };
        step
    }

    fn bar(&self, premise: &Precondition) -> Option<Refusal> {
        match (premise, self.diagnosis.premises.get(premise)?) {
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
        let served = || {
            remedy
                .serves
                .iter()
                .map(|target| self.target_bar(target))
                .collect::<Option<Vec<_>>>()?
                .pop()
        };
        remedy
            .rests_on
            .iter()
            .find_map(|premise| self.bar(premise))
            .or_else(served)
    }

    fn checked(&self, remedy: &Remedy) -> Checked {
        let checked = |premise: Precondition| match self.diagnosis.premises.get(&premise) {
            Some(PreconditionState::Holds(read)) => Checked::At(*read),
            Some(PreconditionState::Barred(_) | PreconditionState::Outdated) | None => {
                Checked::Outdated
            }
        };
        let premises = remedy
            .rests_on
            .iter()
            .cloned()
            .chain(remedy.serves.iter().filter_map(Precondition::of_target));
        premises.map(checked).min().unwrap_or(Checked::Timeless)
    }

    pub(super) fn lacking(&self, step: &Step) -> Vec<Allowance> {
        let granted = self.history.granted(&step.key()).unwrap_or_default();
        // Plans were saved before skipping an unknown cleanup took an allowance, and a plan names each such finalizer.
        let is_reviewed = |need: Allowance| {
            need == Allowance::UnknownLeaks
                && self
                    .policy
                    .saved
                    .as_ref()
                    .is_some_and(|saved| saved.covers(step))
        };
        let is_given = |need: Allowance| {
            need.is_among(self.policy.allow.iter().chain(granted)) || is_reviewed(need)
        };
        step.needs
            .iter()
            .copied()
            .filter(|need| !is_given(*need))
            .collect()
    }

    fn refusal(&self, step: &Step) -> Option<Refusal> {
        let (remedy, key) = (&step.remedy, step.key());
        let unlisted = match remedy.action.finalizer() {
            Some(name) => !self.policy.only.iter().any(|only| only == name),
            None => remedy.action == Action::Strand,
        };
        if unlisted && !self.policy.only.is_empty() {
            return Some(Refusal::NotListed);
        }
        // No finalizer goes untested, and the object that it holds is being deleted whatever the test does.
        if let Some(kept) = remedy
            .impacts
            .iter()
            .find_map(|impact| impact.harms.as_ref())
            .filter(|_| step.tests.is_empty())
        {
            return Some(Refusal::Harms(kept.to_string()));
        }
        if self
            .policy
            .saved
            .as_ref()
            .is_some_and(|saved| !saved.covers(step))
        {
            return Some(Refusal::Uncovered);
        }
        let is_declined_target = |target| self.history.declined_targets.contains(target);
        if self.history.is_declined(&key)
            || (remedy.action == Action::Nudge && remedy.serves.iter().any(is_declined_target))
        {
            return Some(Refusal::Declined);
        }
        let lacking = self.lacking(step);
        if !lacking.is_empty() {
            return Some(Refusal::Needs(lacking));
        }
        let tried = self
            .history
            .attempts(&key)
            .filter(|_| step.tests.is_empty())?;
        (tried.count >= remedy.attempts && self.now.tick >= tried.again)
            .then_some(Refusal::Exhausted)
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
        for like in &step.tests {
            if let Test::Trying { again, .. } = self.history.test(like) {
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
        earliest
            .filter(|tick| *tick > self.now.tick)
            .map_or(Gate::Ready, Gate::After)
    }
}
