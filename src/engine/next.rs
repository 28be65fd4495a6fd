//! What to do next.

use std::collections::BTreeSet;
use std::time::Duration;

use super::consent::{Consent, Mode, is_part_of_teardown};
use super::messages::{
    Awaited, Batch, Dispatch, Ending, Next, Objection, Observation, Pause, Proposal, Question,
};
use super::state::{Closing, Due, SHELF_LIFE, State};
use crate::diagnose::CommandKind;
use crate::model::{
    Allowance, Class, ControllerState, FailureKind, Finding, Moment, Refresh, Target, TargetState,
    TargetStatus, Tick,
};
use crate::plan::{Checked, Gate, Plan, SETTLE, Step, last_restore};

/// The shortest and the longest pause between two looks. It grows while nothing changes.
const POLL: Duration = Duration::from_millis(200);
const SLOWEST_POLL: Duration = Duration::from_secs(2);
/// Between two tries at a server that does not answer.
const RETRY: Duration = Duration::from_secs(1);
/// How often a look with passing failures in it is repeated before it is acted on.
const RELOOKS: u32 = 3;
/// How often a restore that the server refuses is tried. One that has just restarted refuses everything for a moment.
const REFUSED_RESTORES: u32 = 5;
/// Others leave this run's temporary changes alone for this much longer than the run can last.
const EXPIRY_MARGIN: Duration = Duration::from_secs(120);

pub fn next(state: &State, look: Option<&Observation>, now: Moment) -> Next {
    if let Some(closing) = &state.closing {
        return take_back(state, closing, now);
    }
    let hopeless =
        |kind| state.looks == 0 || kind == FailureKind::Unauthorized || now.tick >= state.deadline;
    if let Some(failure) = state
        .outage
        .as_ref()
        .filter(|failure| hopeless(failure.kind))
    {
        return Next::Close(Ending::Unreachable(failure.clone()));
    }
    if now.tick >= state.deadline {
        return Next::Close(Ending::TimedOut);
    }
    match (state.due, look) {
        (Due::Identify, _) => Next::Identify,
        (Due::Observe(refresh), _) => Next::Observe(refresh),
        (Due::Pause(since), _) => wait_for_server(since),
        (Due::Decision, None) => Next::Observe(Refresh::Everything),
        (Due::Decision, Some(look)) => decide(state, look, now),
    }
}

fn wait_for_server(since: Tick) -> Next {
    Next::Wait(Pause {
        until: since + RETRY,
        awaited: Awaited::Server,
        then: Refresh::Everything,
    })
}

fn decide(state: &State, look: &Observation, now: Moment) -> Next {
    let plan = state.plan(look);
    let mode = state.order.mode;
    if state.looks == 1
        && let Some(objection) = look
            .diagnosis
            .targets
            .iter()
            .find_map(|status| objection(state, look, status))
    {
        return Next::Close(Ending::Objected(objection));
    }
    if let Some((named, meant)) = look.diagnosis.misnamed.clone().filter(|_| state.looks == 1) {
        return Next::Close(Ending::Objected(Objection::Misnamed(named, meant.into())));
    }
    if mode == Mode::DryRun {
        let due: Vec<Step> = plan
            .steps
            .into_iter()
            .filter(|step| step.is_due() && !state.rehearsed)
            .collect();
        return if due.is_empty() {
            Next::Close(Ending::Finished)
        } else {
            Next::Rehearse(due)
        };
    }
    if mode == Mode::Nobody && !plan.steps.is_empty() {
        return Next::Close(Ending::NobodyToAsk);
    }
    if plan.needs_choice {
        let deployers = look
            .diagnosis
            .findings
            .iter()
            .filter(|finding| finding.needs_choice.is_some());
        return match mode {
            Mode::Terminal if state.order.policy.saved.is_none() => {
                Next::Ask(Question::Managed(deployers.cloned().collect()))
            }
            _ => Next::Close(Ending::Finished),
        };
    }

    let is_gone = |status: &TargetStatus| {
        matches!(status.state, TargetState::Gone | TargetState::Emptied)
            && !look.diagnosis.is_blocked(&status.target)
    };
    let over = look.diagnosis.targets.iter().all(is_gone);
    // A namespace that has gone stays so, but what was emptied may be filled again.
    let is_emptying = state.order.aim == CommandKind::Empty;
    let settled = (over && !is_emptying)
        || state
            .history
            .changed
            .is_none_or(|at| at + SETTLE <= look.began.tick);
    if let Some(question) = question(state, look, &plan, settled) {
        return Next::Ask(question);
    }
    let ready = ready(state, &plan);
    if !ready.is_empty() {
        let reads = ready
            .iter()
            .map(|(step, _)| step.reads())
            .max()
            .unwrap_or(Refresh::Targets);
        return look_again(state, look, reads).unwrap_or_else(|| write(state, ready, reads, now));
    }
    if has_lost_sight(state, look) {
        return wait_for_server(now.tick);
    }
    if plan.worth_waiting || !settled {
        return Next::Wait(pause(state, look, &plan, now));
    }
    // Success is reported only after a look at every type.
    let reads = if over || is_emptying {
        Refresh::Everything
    } else {
        Refresh::Evidence
    };
    look_again(state, look, reads).unwrap_or(Next::Close(Ending::Finished))
}

fn objection(state: &State, look: &Observation, status: &TargetStatus) -> Option<Objection> {
    let (order, target) = (&state.order, &status.target);
    if status.protected && (order.named || order.aim == CommandKind::Teardown) {
        return Some(Objection::Protected(target.clone()));
    }
    let untouched = status.state == TargetState::Active && !look.diagnosis.is_blocked(target);
    (order.aim == CommandKind::Fix && untouched).then(|| Objection::Active(target.clone()))
}

/// A target that could be read earlier no longer can, and not for lack of rights.
fn has_lost_sight(state: &State, look: &Observation) -> bool {
    let lost = |status: &TargetStatus| {
        status.state == TargetState::Unknown && state.progress.contains_key(&status.target)
    };
    look.diagnosis.targets.iter().any(lost) && is_shaky(look)
}

pub(super) fn is_shaky(look: &Observation) -> bool {
    look.gaps.iter().any(|gap| !gap.why.is_lasting())
}

/// Another look, unless this one has read enough and met no failure that is worth another try.
fn look_again(state: &State, look: &Observation, reads: Refresh) -> Option<Next> {
    let worth_retrying = reads > Refresh::Targets && is_shaky(look) && state.shaky_looks <= RELOOKS;
    (look.refresh < reads || worth_retrying).then_some(Next::Observe(reads))
}

/// Once a step lacks consent or an allowance, all that can be foreseen is asked about with it.
fn question(state: &State, look: &Observation, plan: &Plan, settled: bool) -> Option<Question> {
    if state.order.mode != Mode::Terminal {
        return None;
    }
    // A nudge that tests a controller is part of the removal that it is for.
    let lacks_consent = |step: &Step| {
        (!step.is_refused() || step.is_held_with_others())
            && step.tests.is_empty()
            && state.consent(step).is_none()
    };
    let is_grantable =
        |step: &Step| !step.missing().is_empty() && !step.missing().contains(&Allowance::Strand);
    let is_needed = |step: &Step| step.unavoidable && is_grantable(step);
    // A write takes a moment to show its effect, and until then a refusal may be out of date.
    let is_calm = state.looks == 1 || (settled && !plan.steps.iter().any(Step::is_due));
    if !plan
        .steps
        .iter()
        .any(|step| (step.is_due() && lacks_consent(step)) || (is_calm && is_needed(step)))
    {
        return None;
    }

    let needed: BTreeSet<_> = plan
        .steps
        .iter()
        .filter(|step| is_needed(step))
        .map(|step| (&step.remedy.action, &step.needs))
        .collect();
    let is_alike = |step: &Step| {
        step.finding().is_some_and(|finding| finding.forecast)
            && needed.contains(&(&step.remedy.action, &step.needs))
    };
    let (open, rest): (Vec<&Step>, Vec<&Step>) = plan.all_steps().partition(|step| {
        lacks_consent(step) || is_needed(step) || (is_grantable(step) && is_alike(step))
    });
    let (staged, mut repairs): (Vec<&Step>, Vec<&Step>) = open
        .into_iter()
        .partition(|step| is_part_of_teardown(step) && step.needs.is_empty());
    let others = staged
        .iter()
        .chain(&repairs)
        .filter(|step| step.class() != Class::Nudge);
    let asked_for: BTreeSet<&Target> = others.flat_map(|step| &step.remedy.serves).collect();
    repairs.retain(|step| {
        step.class() != Class::Nudge
            || !step
                .remedy
                .serves
                .iter()
                .all(|target| asked_for.contains(target))
    });
    Some(Question::Steps(Box::new(Proposal {
        teardown: plan
            .steps
            .iter()
            .filter(|step| !staged.is_empty() && is_part_of_teardown(step))
            .cloned()
            .collect(),
        inventory: look.diagnosis.inventory.clone(),
        repairs: repairs.into_iter().cloned().collect(),
        withheld: rest
            .into_iter()
            .filter(|step| {
                step.is_refused()
                    && !step.is_declined()
                    && !step.is_held_with_others()
                    && !is_part_of_teardown(step)
            })
            .cloned()
            .collect(),
        findings: look.diagnosis.findings.iter().map(Finding::bare).collect(),
    })))
}

/// The steps to take now. Temporary changes are dealt with before all else.
fn ready<'p>(state: &State, plan: &'p Plan) -> Vec<(&'p Step, Consent)> {
    let steps = plan.steps.iter().filter(|step| step.gate == Gate::Ready);
    let (upkeep, others): (Vec<_>, Vec<_>) = steps
        .filter_map(|step| Some((step, state.consent(step)?)))
        .partition(|(step, _)| step.class() == Class::Upkeep);
    if upkeep.is_empty() { others } else { upkeep }
}

fn write(state: &State, ready: Vec<(&Step, Consent)>, reads: Refresh, now: Moment) -> Next {
    let mut touched = BTreeSet::new();
    let mut dispatches = Vec::new();
    for (step, consent) in ready {
        let send_by = match step.checked {
            Checked::Timeless => None,
            Checked::At(read) if now.tick < read + SHELF_LIFE => Some(read + SHELF_LIFE),
            Checked::At(_) | Checked::Outdated => continue,
        };
        // A write changes what a second one to its object rests on. Temporary changes are worked out anew each time.
        let independent = matches!(step.class(), Class::Temporary(..) | Class::Upkeep);
        if dispatches.len() < state.batch_limit
            && (independent || touched.insert(&step.remedy.object))
        {
            dispatches.push(Dispatch {
                step: step.clone(),
                consent,
                send_by,
            });
        }
    }
    if dispatches.is_empty() {
        return Next::Wait(Pause {
            until: now.tick + POLL,
            awaited: Awaited::Progress,
            then: reads.max(Refresh::Evidence),
        });
    }
    Next::Write(Batch {
        dispatches,
        expires: now.time_of(state.deadline + EXPIRY_MARGIN),
    })
}

/// A controller that was found at work is followed by name.
fn seeks_controller(look: &Observation) -> bool {
    let mut verdicts = look
        .diagnosis
        .findings
        .iter()
        .filter_map(|finding| finding.controller.as_ref());
    verdicts.any(|verdict| verdict.state != ControllerState::Running)
}

fn pause(state: &State, look: &Observation, plan: &Plan, now: Moment) -> Pause {
    let quiet = now
        .tick
        .since(state.history.changed.unwrap_or(state.started));
    // A poll of thousands of objects is not repeated five times a second.
    let crowded =
        Duration::from_millis(look.diagnosis.findings.len().try_into().unwrap_or(u64::MAX));
    let poll = now.tick + (quiet / 10).clamp(POLL, SLOWEST_POLL).max(crowded);
    // What `empty` waits for is in lists across the cluster, which no lighter look reads.
    let is_emptying = state.order.aim == CommandKind::Empty;
    let poll = if is_emptying {
        poll.max(state.machinery_due)
    } else {
        poll
    };
    let timed = plan.steps.iter().filter_map(|step| {
        if let Gate::After(tick) = step.gate {
            Some((tick, step.reads()))
        } else {
            None
        }
    });
    let (until, then) = match timed.min() {
        Some((tick, reads)) if tick <= poll => (tick, reads),
        _ if poll >= state.evidence_due && (is_emptying || seeks_controller(look)) => {
            (poll, Refresh::Evidence)
        }
        _ if poll >= state.machinery_due => (poll, Refresh::Machinery),
        _ => (poll, Refresh::Targets),
    };
    let watched = plan
        .steps
        .iter()
        .filter(|step| step.is_due() && step.watches.is_some())
        .count();
    let graces: Vec<Duration> = plan
        .in_grace(now)
        .filter(|(step, _)| step.is_due())
        .map(|(_, wait)| wait)
        .collect();
    let awaited = match graces.iter().max() {
        Some(longest) => Awaited::Grace(now.tick + *longest, graces.len()),
        None if watched > 0 => Awaited::ControllerActivity(watched),
        None => Awaited::Progress,
    };
    Pause {
        until,
        then,
        awaited,
    }
}

/// However a run ends, it takes its temporary changes back.
fn take_back(state: &State, closing: &Closing, now: Moment) -> Next {
    let open = state.owed().filter(|key| {
        closing
            .refusals
            .get(key)
            .is_none_or(|count| *count < REFUSED_RESTORES)
    });
    let steps: Vec<Step> = open
        .map(|(object, change)| last_restore(object, change))
        .collect();
    if steps.is_empty() || now.tick >= state.deadline() {
        return Next::Done;
    }
    // A change that went unanswered may be about to land.
    let tried = steps
        .iter()
        .filter_map(|step| state.history.attempts(&step.key()))
        .map(|tried| tried.again);
    if let Some(until) = tried
        .chain(state.lost_reply.map(|at| at + RETRY))
        .max()
        .filter(|until| now.tick < *until)
    {
        return Next::Wait(Pause {
            until,
            awaited: Awaited::Server,
            then: Refresh::Targets,
        });
    }
    let dispatch = |step| Dispatch {
        step,
        consent: Consent::WithChange,
        send_by: None,
    };
    Next::Write(Batch {
        dispatches: steps.into_iter().map(dispatch).collect(),
        expires: now.server,
    })
}
