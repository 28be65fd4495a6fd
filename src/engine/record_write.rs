//! What the outcome of a write changes.

use super::messages::{Skip, WriteOutcome};
use super::state::{Due, State};
use crate::model::resource::VOLUMES;
use crate::model::{
    Action, ChangeKind, Class, FailureKind, Purpose, Refresh, Remedy, Stake, Target, Tick,
};
use crate::plan::{Custody, Step};

pub(super) fn wrote(state: &mut State, step: &Step, outcome: &WriteOutcome, now: Tick) {
    let remedy = &step.remedy;
    let is_nudge = step.class() == Class::Nudge;
    let reads = if is_nudge {
        Refresh::Targets
    } else {
        Refresh::Evidence
    };
    state.due = match state.due {
        Due::Observe(refresh) => Due::Observe(refresh.max(reads)),
        Due::Identify | Due::Pause(_) | Due::Decision => Due::Observe(reads),
    };
    state.shaky_observations = 0;
    if let WriteOutcome::Skipped(skip) = outcome {
        state.late += usize::from(*skip == Skip::Late);
        if skip.is_postponement() {
            return;
        }
    }
    state.sent += 1;
    state.history.tried(remedy, now);
    if !is_nudge {
        state.history.changed = Some(now);
    }
    note_tests(state, step, outcome, now);
    if outcome.may_have_applied() {
        applied(state, remedy, outcome, now);
    }
    note_rejection(state, step, outcome, now);
    let needs_no_label = matches!(
        outcome,
        WriteOutcome::Done | WriteOutcome::Skipped(Skip::Gone | Skip::Moot(_))
    );
    if remedy.action == Action::Label && needs_no_label {
        state.history.labelled.insert(remedy.object.uid.clone());
    }
    note_restore_or_adoption(state, remedy, outcome);
}

/// Notes how far a nudge has got with testing its controllers.
fn note_tests(state: &mut State, step: &Step, outcome: &WriteOutcome, now: Tick) {
    let history = &mut state.history;
    for group in &step.tests {
        match outcome {
            WriteOutcome::Done => history.nudge_taken(group, now),
            WriteOutcome::Failed(failure) => {
                history.nudge_failed(group, failure.kind.is_refusal(), now)
            }
            WriteOutcome::Skipped(_) => history.nudge_failed(group, false, now),
        }
    }
}

/// A conflict or a refusal is evidence for the next diagnosis.
fn note_rejection(state: &mut State, step: &Step, outcome: &WriteOutcome, now: Tick) {
    let memory = &mut state.memory;
    match outcome {
        // Whoever changed the object may be the controller that was thought gone.
        WriteOutcome::Skipped(Skip::Changed) if step.rests_on_silence() => {
            if let Some(group) = &step.watches {
                memory.conflicts.insert(group.clone(), now);
            }
        }
        WriteOutcome::Failed(failure) if failure.kind.is_refusal() => {
            if let Some(operation) = step.remedy.action.profile().operation {
                let key = (step.remedy.object.uid.clone(), operation);
                memory.refusals.insert(key, failure.clone());
            }
        }
        WriteOutcome::Done | WriteOutcome::Skipped(_) | WriteOutcome::Failed(_) => {}
    }
}

/// A temporary change stays on the books until it is taken back, taken over or found gone.
fn note_restore_or_adoption(state: &mut State, remedy: &Remedy, outcome: &WriteOutcome) {
    let (Action::Restore(change) | Action::Adopt(change)) = &remedy.action else {
        return;
    };
    let key = (remedy.object.clone(), change.clone());
    match outcome {
        WriteOutcome::Failed(failure) => {
            if let Some(closing) = &mut state.closing
                && failure.kind.is_refusal()
            {
                *closing.refusals.entry(key).or_default() += 1;
            }
        }
        WriteOutcome::Skipped(Skip::Changed) => {}
        WriteOutcome::Done | WriteOutcome::Skipped(_) => {
            state.history.changes.remove(&key);
        }
    }
}

/// A write whose reply was lost counts as made wherever that is the safer thing to believe.
fn applied(state: &mut State, remedy: &Remedy, outcome: &WriteOutcome, now: Tick) {
    let (id, target) = (&remedy.object, Target::from(&remedy.object));
    if let Some(change) = remedy.action.change(&state.options.run) {
        state
            .history
            .changes
            .insert((id.clone(), change), Custody::Ours);
    }
    if *outcome == WriteOutcome::Done {
        confirmed(state, remedy, &target, now);
    } else {
        state.lost_reply = Some(now);
    }
    if remedy.action.profile().cures {
        forget_curable_refusals(state);
        state.memory.cured = Some(now);
    }
    let memory = &mut state.memory;
    if remedy.action == Action::Strand {
        memory.stranded.insert(target.clone());
    }
    if let Action::Delete(Purpose::Teardown(_) | Purpose::Parent) | Action::Hurry(_) = remedy.action
    {
        memory.last_deletion = now;
        memory
            .deleted
            .entry(target.clone())
            .or_insert(id.uid.clone());
        memory.deleted_uids.insert(id.uid.clone());
        memory.recreations.deleted(id, state.observed);
    }
    note_volumes(state, remedy);
    if remedy.followed && !state.targets.contains(&target) {
        state.memory.uids.insert(target.clone(), id.uid.clone());
        state.targets.push(target);
    }
}

/// What counts only once the server has confirmed the write.
fn confirmed(state: &mut State, remedy: &Remedy, target: &Target, now: Tick) {
    let (action, uid) = (&remedy.action, &remedy.object.uid);
    let class = action.profile().class;
    let memory = &mut state.memory;
    if class == Class::HoldBack {
        let key = (target.clone(), action.clone());
        *memory.held_back.entry(key).or_default() += 1;
    }
    if *action == Action::Nudge && target.is_namespace() {
        memory.prodded.entry(uid.clone()).or_insert(now);
    }
    if let Class::Temporary(kind, Some(namespace)) = &class
        && matches!(kind, ChangeKind::Exempt { .. } | ChangeKind::ExemptBinding)
    {
        let key = (target.clone(), kind.clone(), namespace.uid.clone());
        memory.exempted.insert(key, now);
        state.history.forget_refused_labels();
    }
    // Only now do the namespace's exemptions begin to take effect.
    if *action == Action::Label {
        for ((.., namespace_uid), made) in &mut memory.exempted {
            if namespace_uid == uid {
                *made = now;
            }
        }
    }
}

fn forget_curable_refusals(state: &mut State) {
    use FailureKind::{Denied, Invalid, NamespaceGone, Undone, WebhookDown};
    state.memory.refusals.retain(|_, failure| {
        !matches!(
            failure.kind,
            WebhookDown | NamespaceGone | Denied | Undone | Invalid
        )
    });
    state.history.forget_refused_nudges();
}

/// Notes the volumes whose reclaiming a write sets off, and those that it leaves behind.
fn note_volumes(state: &mut State, remedy: &Remedy) {
    let memory = &mut state.memory;
    for impact in state.noted.fresh(&remedy.impacts) {
        for destroyed in &impact.destroys {
            if destroyed.stake == Stake::Disk {
                memory.reclaiming.insert(destroyed.thing.from.uid.clone());
            }
        }
    }
    for leak in remedy.all_leaks() {
        if leak.from.is(&VOLUMES) {
            memory.given_up.insert(leak.from.uid.clone());
        }
    }
}
