//! What to do next.

use std::collections::BTreeSet;
use std::time::Duration;

use super::consent::{Consent, Mode};
use super::messages::{
    Awaited, Batch, Dispatch, Ending, Next, Objection, Observation, Pause, Question,
};
use super::question::question;
use super::state::{Closing, Due, SHELF_LIFE, State};
use crate::diagnose::CommandKind;
use crate::model::{
    Action, Class, ControllerState, FailureKind, Moment, Refresh, TargetState, TargetStatus, Tick,
};
use crate::plan::{Checked, Gate, Plan, SETTLE, Step, last_restore};

/// The shortest and the longest pause between two observations. It grows while nothing changes.
const POLL: Duration = Duration::from_millis(200);
const SLOWEST_POLL: Duration = Duration::from_secs(2);
/// Between two tries at a server that does not answer.
const RETRY: Duration = Duration::from_secs(1);
/// How often an observation with passing failures in it is repeated before it is acted on.
const SHAKY_RETRIES: u32 = 3;
/// How often a restore that the server refuses is tried. One that has just restarted refuses everything for a moment.
const REFUSED_RESTORES: u32 = 5;
/// Others leave this run's temporary changes alone for this much longer than the run can last.
const EXPIRY_MARGIN: Duration = Duration::from_secs(120);

/// Decides what a run does now. `observation` is the latest one, if there is any.
pub fn next(state: &State, observation: Option<&Observation>, now: Moment) -> Next {
    if let Some(closing) = &state.closing {
        return take_back(state, closing, now);
    }
    if let Some(failure) = &state.outage {
        let is_hopeless = state.observations == 0
            || failure.kind == FailureKind::Unauthorized
            || now.tick >= state.deadline;
        if is_hopeless {
            return Next::Close(Ending::Unreachable(failure.clone()));
        }
    }
    if now.tick >= state.deadline {
        return Next::Close(Ending::TimedOut);
    }
    match (state.due, observation) {
        (Due::Identify, _) => Next::Identify,
        (Due::Observe(refresh), _) => Next::Observe(refresh),
        (Due::Pause(since), _) => wait_for_server(since),
        (Due::Decision, None) => Next::Observe(Refresh::Everything),
        (Due::Decision, Some(observation)) => decide(state, observation, now),
    }
}

fn wait_for_server(since: Tick) -> Next {
    Next::Wait(Pause {
        until: since + RETRY,
        awaited: Awaited::Server,
        then: Refresh::Everything,
    })
}

fn decide(state: &State, observation: &Observation, now: Moment) -> Next {
    let plan = state.plan(observation);
    let mode = state.options.mode;
    if state.observations == 1
        && let Some(objection) = first_objection(state, observation)
    {
        return Next::Close(Ending::Objected(objection));
    }
    if mode == Mode::DryRun {
        return dry_run(state, plan);
    }
    if mode == Mode::Nobody && !plan.steps.is_empty() {
        return Next::Close(Ending::NobodyToAsk);
    }
    if plan.needs_choice {
        return ask_for_choice(state, observation);
    }

    let over = are_targets_gone(observation);
    // A namespace that has gone stays so, but what was emptied may be filled again.
    let is_emptying = state.options.command_kind == CommandKind::Empty;
    let is_quiet = state
        .history
        .changed
        .is_none_or(|at| at + SETTLE <= observation.began.tick);
    let settled = (over && !is_emptying) || is_quiet;
    if let Some(question) = question(state, observation, &plan, settled) {
        return Next::Ask(question);
    }
    let ready = ready(state, &plan);
    if let Some(reads) = ready.iter().map(|(step, _)| step.reads()).max() {
        if must_observe_again(state, observation, reads) {
            return Next::Observe(reads);
        }
        return write(state, ready, reads, now);
    }
    if has_lost_sight(state, observation) {
        return wait_for_server(now.tick);
    }
    if plan.worth_waiting || !settled {
        return Next::Wait(pause(state, observation, &plan, now));
    }
    // Success is reported only after a look at every type.
    let reads = if over || is_emptying {
        Refresh::Everything
    } else {
        Refresh::Evidence
    };
    if must_observe_again(state, observation, reads) {
        return Next::Observe(reads);
    }
    Next::Close(Ending::Finished)
}

/// A dry run tries the steps that are due, once, and then ends.
fn dry_run(state: &State, plan: Plan) -> Next {
    let due: Vec<Step> = plan.steps.into_iter().filter(Step::is_due).collect();
    if state.rehearsed || due.is_empty() {
        Next::Close(Ending::Finished)
    } else {
        Next::Rehearse(due)
    }
}

/// No step may run until `--managed` or `--provisioned` is chosen, so a run that cannot ask ends.
fn ask_for_choice(state: &State, observation: &Observation) -> Next {
    let can_ask = state.options.mode == Mode::Terminal && state.options.policy.saved.is_none();
    if !can_ask {
        return Next::Close(Ending::Finished);
    }
    let findings = observation.diagnosis.findings.iter();
    let undecided = findings.filter(|finding| finding.needs_choice.is_some());
    Next::Ask(Question::Managed(undecided.cloned().collect()))
}

fn are_targets_gone(observation: &Observation) -> bool {
    observation.diagnosis.targets.iter().all(|status| {
        matches!(status.state, TargetState::Gone | TargetState::Emptied)
            && !observation.diagnosis.is_blocked(&status.target)
    })
}

fn first_objection(state: &State, observation: &Observation) -> Option<Objection> {
    for status in &observation.diagnosis.targets {
        if let Some(objection) = objection(state, observation, status) {
            return Some(objection);
        }
    }
    let (named, meant) = observation.diagnosis.misnamed.clone()?;
    Some(Objection::Misnamed(named, meant.into()))
}

fn objection(state: &State, observation: &Observation, status: &TargetStatus) -> Option<Objection> {
    let (options, target) = (&state.options, &status.target);
    if status.protected && (options.named || options.command_kind == CommandKind::Teardown) {
        return Some(Objection::Protected(target.clone()));
    }
    let untouched =
        status.state == TargetState::Active && !observation.diagnosis.is_blocked(target);
    if options.command_kind == CommandKind::Fix && untouched {
        return Some(Objection::Active(target.clone()));
    }
    None
}

/// A target that could be read earlier no longer can, and not for lack of rights.
fn has_lost_sight(state: &State, observation: &Observation) -> bool {
    let is_any_lost = observation.diagnosis.targets.iter().any(|status| {
        status.state == TargetState::Unknown && state.progress.contains_key(&status.target)
    });
    is_any_lost && observation.is_shaky()
}

/// Whether an observation has read too little, or met a failure that is worth another try.
fn must_observe_again(state: &State, observation: &Observation, reads: Refresh) -> bool {
    let worth_retrying = reads > Refresh::Targets
        && observation.is_shaky()
        && state.shaky_observations <= SHAKY_RETRIES;
    observation.refresh < reads || worth_retrying
}

/// The steps to take now. Temporary changes are dealt with before all else.
fn ready<'p>(state: &State, plan: &'p Plan) -> Vec<(&'p Step, Consent)> {
    let steps = plan.steps.iter().filter(|step| step.gate == Gate::Ready);
    let (mut upkeep, others): (Vec<_>, Vec<_>) = steps
        .filter_map(|step| Some((step, state.consent(step)?)))
        .partition(|(step, _)| step.class() == Class::Upkeep);
    // A label has no consent of its own: it needs an exemption that is made or agreed to.
    let agreed = others
        .iter()
        .filter_map(|(step, _)| step.remedy.action.change(&state.options.run));
    let made = state.history.changes.keys().map(|(_, id)| id.clone());
    let exempted: BTreeSet<String> = agreed.chain(made).map(|id| id.namespace_uid).collect();
    upkeep.retain(|(step, _)| {
        step.remedy.action != Action::Label || exempted.contains(&step.remedy.object.uid)
    });
    if upkeep.is_empty() { others } else { upkeep }
}

/// Batches the ready steps whose preconditions were read recently enough.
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
fn seeks_controller(observation: &Observation) -> bool {
    let mut verdicts = observation
        .diagnosis
        .findings
        .iter()
        .filter_map(|finding| finding.controller.as_ref());
    verdicts.any(|verdict| verdict.state != ControllerState::Running)
}

fn pause(state: &State, observation: &Observation, plan: &Plan, now: Moment) -> Pause {
    let quiet = now
        .tick
        .since(state.history.changed.unwrap_or(state.started));
    // A poll of thousands of objects is not repeated five times a second.
    let crowded = Duration::from_millis(
        observation
            .diagnosis
            .findings
            .len()
            .try_into()
            .unwrap_or(u64::MAX),
    );
    let poll = now.tick + (quiet / 6).clamp(POLL, SLOWEST_POLL).max(crowded);
    // What `empty` waits for is in lists across the cluster, which no lighter look reads.
    let is_emptying = state.options.command_kind == CommandKind::Empty;
    let poll = if is_emptying {
        poll.max(state.machinery_due)
    } else {
        poll
    };
    let first_timed = plan
        .steps
        .iter()
        .filter_map(|step| match step.gate {
            Gate::After(tick) => Some((tick, step.reads())),
            _ => None,
        })
        .min();
    let (until, then) = if let Some((tick, reads)) = first_timed
        && tick <= poll
    {
        (tick, reads)
    } else if poll >= state.evidence_due && (is_emptying || seeks_controller(observation)) {
        (poll, Refresh::Evidence)
    } else if poll >= state.machinery_due {
        (poll, Refresh::Machinery)
    } else {
        (poll, Refresh::Targets)
    };
    Pause {
        until,
        then,
        awaited: awaited(plan, now),
    }
}

fn awaited(plan: &Plan, now: Moment) -> Awaited {
    let graces: Vec<Duration> = plan
        .in_grace(now)
        .filter(|(step, _)| step.is_due())
        .map(|(_, wait)| wait)
        .collect();
    if let Some(longest) = graces.iter().max() {
        return Awaited::Grace(now.tick + *longest, graces.len());
    }
    let watched = plan
        .steps
        .iter()
        .filter(|step| step.is_due() && step.watches.is_some())
        .count();
    if watched > 0 {
        Awaited::ControllerActivity(watched)
    } else {
        Awaited::Progress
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
    let not_before = tried.chain(state.lost_reply.map(|at| at + RETRY)).max();
    if let Some(until) = not_before
        && now.tick < until
    {
        return Next::Wait(Pause {
            until,
            awaited: Awaited::Server,
            then: Refresh::Targets,
        });
    }
    let dispatches = steps.into_iter().map(|step| Dispatch {
        step,
        consent: Consent::WithChange,
        send_by: None,
    });
    Next::Write(Batch {
        dispatches: dispatches.collect(),
        expires: now.server,
    })
}
