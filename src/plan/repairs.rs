//! Chooses among a finding's repairs: the gentlest that is allowed.

use std::rc::Rc;

use super::gates::Planner;
use super::step::{Gate, Reason, Refusal, Step, StepKey};
use crate::model::{Action, ControllerState, FinalizerGroup, Finding, Remedy, Turn};

impl Planner<'_> {
    /// The first repair that is permitted, or else the one to ask for.
    pub(super) fn repair(&self, finding: &Finding) -> Vec<Step> {
        self.choose(finding, &finding.repairs)
    }

    /// The same for the layer that is still hidden.
    pub(super) fn foresee(&self, finding: &Finding) -> Vec<Step> {
        // All that was foreseen is in a saved plan already.
        let mut steps = self.choose(finding, &finding.foreseen);
        steps.retain(|step| !step.is_uncovered());
        for step in &mut steps {
            step.gate = step.gate.clone().max(Gate::Behind);
            step.unavoidable &= !matches!(
                step.controller(),
                Some(ControllerState::Unknown | ControllerState::Failing)
            );
        }
        steps
    }

    fn choose(&self, finding: &Finding, repairs: &[Vec<Remedy>]) -> Vec<Step> {
        if repairs.iter().all(Vec::is_empty) {
            return Vec::new();
        }
        let reason = Reason::Finding(Rc::new(finding.bare()));
        let mut refused = Vec::new();
        for repair in repairs {
            let steps = self.steps(finding, &reason, repair);
            // Whoever says no to a repair is not asked about a graver one.
            let is_declined = steps.iter().any(Step::is_declined);
            let is_permitted = !steps.iter().all(Step::is_refused);
            if is_permitted || is_declined || self.are_only_off_limits(&steps) {
                return steps;
            }
            if steps.iter().any(|step| !step.remedy.optional) {
                refused.push(steps);
            }
        }
        let askable = refused
            .iter()
            .position(|steps| steps.iter().any(|step| !step.missing().is_empty()));
        let mut steps = refused
            .into_iter()
            .nth(askable.unwrap_or(0))
            .unwrap_or_default();
        if let Some(nudge) = self.nudge_for_running(finding, &steps) {
            if nudge.is_declined() {
                steps.clear();
            }
            steps.push(nudge);
        }
        steps
    }

    /// The user would have had this step. That it is off limits must not make a graver one eligible.
    pub(super) fn is_only_off_limits(&self, step: &Step) -> bool {
        matches!(
            step.gate,
            Gate::Refused(Refusal::OffLimits(..) | Refusal::Uncovered | Refusal::Harms(_))
        ) && self.lacking(step).is_empty()
    }

    fn are_only_off_limits(&self, steps: &[Step]) -> bool {
        !steps.is_empty() && steps.iter().all(|step| self.is_only_off_limits(step))
    }

    /// The steps of one repair. If its last one is refused, that alone stands for it.
    fn steps(&self, finding: &Finding, reason: &Reason, repair: &[Remedy]) -> Vec<Step> {
        // Everything in a repair that removes a finalizer rests on its controller staying silent.
        let watches = match finding.controller {
            Some(_) => repair.iter().find_map(removed_finalizer),
            None => None,
        };
        let mut steps = Vec::new();
        for remedy in repair {
            let step = Step {
                watches: watches.clone(),
                unavoidable: finding.outlook.calls_for_force(self.now.server),
                ..Step::new(remedy.clone(), reason.clone())
            };
            let is_later = matches!(remedy.turn, Turn::Later | Turn::OnceEmpty)
                || (remedy.turn == Turn::Last && repair.len() > 1);
            steps.push(self.decide(step, finding.is_obstructed() || is_later));
        }
        match steps
            .iter()
            .find(|step| step.remedy.turn == Turn::Last && step.is_refused())
        {
            Some(last) => vec![last.clone()],
            None => steps,
        }
    }

    /// A running controller that may not be overruled gets one nudge, in case it is backing off.
    fn nudge_for_running(&self, finding: &Finding, refused: &[Step]) -> Option<Step> {
        let is_running = finding.controller.as_ref()?.state == ControllerState::Running;
        if !is_running || !finding.outlook.is_hopeful(self.now.server) {
            return None;
        }
        let removal = refused
            .iter()
            .find(|step| step.remedy.action.finalizer().is_some())?;
        let key = StepKey::of_nudge(&finding.object.uid);
        if self.history.attempts(&key).is_some() {
            return None;
        }
        Some(self.decide(nudge_of(removal), !finding.waits_on.is_empty()))
    }
}

fn removed_finalizer(remedy: &Remedy) -> Option<FinalizerGroup> {
    let finalizer = remedy.action.finalizer()?;
    Some(FinalizerGroup::of(&remedy.object, finalizer))
}

/// A nudge of the object that a step removes a finalizer from.
pub(super) fn nudge_of(removal: &Step) -> Step {
    let remedy = Remedy {
        serves: removal.remedy.serves.clone(),
        impacts: removal
            .finding()
            .map(|finding| finding.woken.clone())
            .unwrap_or_default(),
        ..Remedy::unseen(Action::Nudge, removal.remedy.object.clone())
    };
    Step {
        unavoidable: removal.unavoidable,
        ..Step::new(remedy, removal.reason.clone())
    }
}
