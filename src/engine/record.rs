//! What a reply changes.

use std::collections::BTreeMap;
use std::time::Duration;

use super::consent::Mode;
use super::messages::{Answer, Ending, Observation, Reply};
use super::record_write::wrote;
use super::state::{Closing, Due, SHELF_LIFE, State};
use crate::diagnose::{CommandKind, Diagnosis, Leftover, Memory};
use crate::model::Problem;
use crate::model::{
    ChoiceFlag, Failure, FailureKind, Moment, PreconditionState, Refresh, Target, TargetState, Tick,
};
use crate::plan::{Custody, Step, destroyed_by};
use crate::snapshot::Read;

/// While waiting, the evidence is read this often, or less on a cluster where reading it is slow.
const EVIDENCE_EVERY: Duration = Duration::from_secs(2);

/// Takes what came of the last decision into the state.
pub fn record(state: &mut State, reply: Reply, now: Moment) {
    match reply {
        Reply::Identified(mut uids) => {
            // The uids that the run was told to expect win over those that were read.
            uids.append(&mut state.memory.uids);
            state.memory.uids = uids;
            state.due = Due::Observe(Refresh::Everything);
        }
        Reply::Looked(observation) => observed(state, observation, now),
        Reply::LookFailed(failure) => {
            state.outage = Some(failure);
            state.due = Due::Pause(now.tick);
        }
        Reply::Answered(answer, took) => {
            // The time that the user takes does not count against the timeout.
            state.deadline = state.deadline + took;
            state.due = Due::Observe(Refresh::Evidence);
            answered(state, answer, now.tick);
        }
        Reply::Wrote(step, outcome) => wrote(state, step, outcome, now.tick),
        Reply::Rehearsed(failures) => rehearsed(state, failures, now.tick),
        Reply::Waited(pause) => state.due = Due::Observe(pause.then),
        Reply::Waived(observation) => waived(state, observation, now),
        Reply::Closed(ending) => close(state, ending, now.tick),
    }
}

fn rehearsed(state: &mut State, failures: &[(Step, Failure)], now: Tick) {
    state.rehearsed = true;
    for (step, failure) in failures {
        // Whoever tries a plan may have fewer rights than whoever will run it.
        if failure.is_transient() || failure.kind == FailureKind::Forbidden {
            continue;
        }
        for group in &step.tests {
            state.history.nudge_failed(group, true, now);
        }
    }
}

fn waived(state: &mut State, observation: &Observation, now: Moment) {
    let plan = state.plan(observation);
    for (step, _) in plan.in_grace(now) {
        if step.is_due() {
            state.memory.waived.insert(step.remedy.object.uid.clone());
        }
    }
    state.due = Due::Observe(Refresh::Evidence);
}

/// The first ending stands.
fn close(state: &mut State, ending: Ending, since: Tick) {
    state.closing.get_or_insert(Closing {
        ending,
        since,
        refusals: BTreeMap::new(),
    });
}

fn observed(state: &mut State, observation: &Observation, now: Moment) {
    let diagnosis = &observation.diagnosis;
    state.observations += 1;
    state.observed = observation.began.tick;
    state.due = Due::Decision;
    state.outage = None;
    schedule_reads(state, observation, now.tick);
    adjust_pace(state, diagnosis, now.tick);
    if state.options.mode == Mode::Terminal {
        state
            .agreed
            .withdraw_outgrown(&mut state.history, diagnosis);
    }
    remember(&mut state.memory, diagnosis, now.tick);
    track_progress(state, diagnosis, now.tick);
    note_leftovers(state, diagnosis);
    for finding in &diagnosis.findings {
        if let Problem::PodOnDeadNode { node, .. } = &finding.problem {
            state.memory.silent_nodes.insert(node.clone(), now.tick);
        }
    }
}

/// The longer an observation took, the longer a waiting run goes without another as thorough.
fn schedule_reads(state: &mut State, observation: &Observation, now: Tick) {
    let took = now.since(observation.began.tick);
    if observation.refresh > Refresh::Targets {
        state.shaky_observations += u32::from(observation.is_shaky());
        state.machinery_due = now + EVIDENCE_EVERY.max(took.saturating_mul(3));
    }
    if observation.refresh >= Refresh::Evidence {
        state.evidence_due = now + EVIDENCE_EVERY.max(took.saturating_mul(20));
    }
}

/// Reading a batch's objects again can take all the time that there is to send it. So batches
/// shrink when all of one came too late, and grow again when writes go out.
fn adjust_pace(state: &mut State, diagnosis: &Diagnosis, now: Tick) {
    let sent = std::mem::take(&mut state.sent);
    let late = std::mem::take(&mut state.late);
    if sent > 0 {
        state.batch_limit = state.batch_limit.saturating_mul(2);
        state.too_slow = false;
    } else if late > 0 {
        state.batch_limit = late.div_ceil(8);
        state.too_slow = true;
    }
    state.too_slow |= diagnosis.preconditions.values().any(|precondition| {
        matches!(precondition, PreconditionState::Holds(read) if *read + SHELF_LIFE <= now)
    });
}

/// Keeps what the next diagnosis needs from this one.
fn remember(memory: &mut Memory, diagnosis: &Diagnosis, now: Tick) {
    memory.warned = true;
    if let Some((remover, delay)) = &diagnosis.trailing {
        memory.trailing = Some((remover.clone(), now + *delay));
    }
    if diagnosis.is_busy {
        memory.busy = now;
    }
    memory.serves.clone_from(&diagnosis.serves);
    memory.lasting.extend(diagnosis.lasting.iter().cloned());
    memory
        .recreations
        .settle(diagnosis.inhabitants.iter().cloned());
}

fn track_progress(state: &mut State, diagnosis: &Diagnosis, now: Tick) {
    let mut findings: BTreeMap<&Target, Vec<String>> = BTreeMap::new();
    for finding in &diagnosis.findings {
        for target in &finding.blocks {
            findings.entry(target).or_default().push(finding.id.clone());
        }
    }
    for status in &diagnosis.targets {
        if status.state == TargetState::Unknown {
            continue;
        }
        let uid = status.uid.clone().unwrap_or_default();
        let finding_ids = findings.remove(&status.target).unwrap_or_default();
        let progress = (status.state, status.objects, finding_ids);
        let before = state
            .progress
            .insert(status.target.clone(), progress.clone());
        if before.is_some_and(|before| before != progress) {
            state.history.changed = Some(now);
            state.history.progressed(&uid);
        }
        state
            .memory
            .uids
            .entry(status.target.clone())
            .or_insert(uid);
    }
}

/// Takes in the search for other runs' temporary changes.
fn note_leftovers(state: &mut State, diagnosis: &Diagnosis) {
    match &diagnosis.leftovers {
        Some(Read::Complete(found, _)) => {
            state.memory.searched = true;
            take_charge(state, found);
        }
        Some(Read::Partial(found, gap, _)) => {
            // A search that met a passing failure is repeated.
            state.memory.searched = gap.why.is_lasting();
            state.unsearched = (gap.why == FailureKind::Forbidden).then(|| gap.clone());
            take_charge(state, found);
        }
        Some(Read::Pending) | None => {}
    }
}

fn take_charge(state: &mut State, leftovers: &[Leftover]) {
    for leftover in leftovers {
        let change = &leftover.change.id;
        if change.run == state.options.run {
            continue;
        }
        let for_our_target = state
            .targets
            .iter()
            .any(|target| target.namespace_or_self().unwrap_or_default() == change.namespace);
        let custody = if leftover.abandoned || state.options.command_kind == CommandKind::Restore {
            Custody::Abandoned
        } else if for_our_target {
            Custody::Adoptable
        } else {
            continue;
        };
        let key = (leftover.object.clone(), change.clone());
        if state.known_changes.insert(key.clone()) {
            state.history.changes.insert(key, custody);
        }
    }
}

fn answered(state: &mut State, answer: Answer, now: Tick) {
    match answer {
        Answer::Quit => close(state, Ending::Quit, now),
        // What can be foreseen depends on it.
        Answer::Managed(choice, flags) => {
            state.memory.warned = false;
            for flag in flags {
                match flag {
                    ChoiceFlag::Managed => state.memory.managed = Some(choice),
                    ChoiceFlag::Provisioned => state.memory.provisioned = Some(choice),
                }
            }
        }
        Answer::Steps {
            torn_down,
            approved,
            declined,
        } => answered_steps(state, &torn_down, &approved, declined),
    }
}

fn answered_steps(state: &mut State, torn_down: &[Step], approved: &[Step], declined: Vec<Step>) {
    let (agreed, history) = (&mut state.agreed, &mut state.history);
    for step in torn_down.iter().chain(approved) {
        agreed.repairs.extend(step.remedy.serves.iter().cloned());
    }
    for step in torn_down {
        agreed.teardowns.extend(step.remedy.serves.iter().cloned());
    }
    for thing in destroyed_by(torn_down.iter().chain(approved)) {
        agreed.destroys.insert(thing.id.clone());
    }
    for step in approved {
        history.grant(step.key(), &step.needs);
    }
    for step in declined {
        history.decline(step.key());
        history.declined_targets.extend(step.remedy.serves);
    }
    // A target counts as declined only if nothing was agreed to for it.
    history
        .declined_targets
        .retain(|target| !agreed.repairs.contains(target));
}
