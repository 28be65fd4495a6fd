//! When a run at a terminal asks for consent, and what it puts into the question.

use std::collections::BTreeSet;

use super::consent::{Mode, is_part_of_teardown};
use super::messages::{Observation, Proposal, Question};
use super::state::State;
use crate::model::{Allowance, Class, Finding, Target};
use crate::plan::{Plan, Step};

/// Once a step lacks consent or an allowance, all that can be foreseen is asked about with it.
pub(super) fn question(
    state: &State,
    observation: &Observation,
    plan: &Plan,
    settled: bool,
) -> Option<Question> {
    if state.options.mode != Mode::Terminal {
        return None;
    }
    // A write takes a moment to show its effect, and until then a refusal may be out of date.
    let is_calm = state.observations == 1 || (settled && !plan.steps.iter().any(Step::is_due));
    let must_ask = plan.steps.iter().any(|step| {
        (step.is_due() && lacks_consent(state, step)) || (is_calm && needs_grant(step))
    });
    if !must_ask {
        return None;
    }
    Some(Question::Steps(Box::new(proposal(
        state,
        observation,
        plan,
    ))))
}

fn proposal(state: &State, observation: &Observation, plan: &Plan) -> Proposal {
    let (open, rest) = split_open_steps(state, plan);
    let (staged, mut repairs): (Vec<&Step>, Vec<&Step>) = open
        .into_iter()
        .partition(|step| is_part_of_teardown(step) && step.needs.is_empty());

    // A nudge comes with any repair of its target, so it needs no question of its own.
    let asked_for: BTreeSet<&Target> = staged
        .iter()
        .chain(&repairs)
        .filter(|step| step.class() != Class::Nudge)
        .flat_map(|step| &step.remedy.serves)
        .collect();
    repairs.retain(|step| {
        let serves = &step.remedy.serves;
        step.class() != Class::Nudge || !serves.iter().all(|target| asked_for.contains(target))
    });

    let mut teardown = Vec::new();
    if !staged.is_empty() {
        teardown.extend(
            plan.steps
                .iter()
                .filter(|step| is_part_of_teardown(step))
                .cloned(),
        );
    }
    let diagnosis = &observation.diagnosis;
    Proposal {
        teardown,
        inventory: diagnosis.inventory.clone(),
        repairs: repairs.into_iter().cloned().collect(),
        withheld: rest
            .into_iter()
            .filter(|step| is_withheld(step))
            .cloned()
            .collect(),
        findings: diagnosis.findings.iter().map(Finding::bare).collect(),
    }
}

/// The steps to ask about, and the others.
fn split_open_steps<'p>(state: &State, plan: &'p Plan) -> (Vec<&'p Step>, Vec<&'p Step>) {
    let needed: BTreeSet<_> = plan
        .steps
        .iter()
        .filter(|step| needs_grant(step))
        .map(|step| (&step.remedy.action, &step.needs))
        .collect();
    plan.all_steps().partition(|step| {
        let is_forecast = step.finding().is_some_and(|finding| finding.forecast);
        let will_need_same_grant = is_forecast
            && is_grantable(step)
            && needed.contains(&(&step.remedy.action, &step.needs));
        lacks_consent(state, step) || needs_grant(step) || will_need_same_grant
    })
}

fn lacks_consent(state: &State, step: &Step) -> bool {
    let is_permitted = !step.is_refused() || step.is_held_with_others();
    // A nudge that tests a controller is part of the removal that it is for.
    is_permitted && step.tests.is_empty() && state.consent(step).is_none()
}

/// Whether a prompt can give a step the allowances that it lacks.
fn is_grantable(step: &Step) -> bool {
    !step.missing().is_empty() && !step.missing().contains(&Allowance::Strand)
}

fn needs_grant(step: &Step) -> bool {
    step.unavoidable && is_grantable(step)
}

fn is_withheld(step: &Step) -> bool {
    step.is_refused()
        && !step.is_declined()
        && !step.is_held_with_others()
        && !is_part_of_teardown(step)
}
