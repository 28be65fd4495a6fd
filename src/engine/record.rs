//! What a reply changes.

use std::collections::BTreeMap;
use std::time::Duration;

use super::consent::{Agreed, Mode};
use super::messages::{Answer, Ending, Observation, Reply, Skip, WriteOutcome};
use super::next::is_shaky;
use super::state::{Closing, Due, SHELF_LIFE, State};
use crate::diagnose::{CommandKind, Leftover};
use crate::model::resource::VOLUMES;
use crate::model::{
    Action, ChangeKind, ChoiceFlag, Class, FailureKind, Moment, PreconditionState, Purpose,
    Refresh, Stake, Target, TargetState, Tick,
};
use crate::plan::{Custody, Step, destroyed_by};
use crate::snapshot::Read;

/// While waiting, the evidence is read this often, or less on a cluster where reading it is slow.
const EVIDENCE_EVERY: Duration = Duration::from_secs(2);

pub fn record(state: &mut State, reply: Reply, now: Moment) {
    match reply {
        Reply::Identified(mut uids) => {
            uids.append(&mut state.memory.uids);
            state.memory.uids = uids;
            state.due = Due::Observe(Refresh::Everything);
        }
        Reply::Looked(look) => looked(state, look, now),
        Reply::LookFailed(failure) => {
            state.outage = Some(failure);
            state.due = Due::Pause(now.tick);
        }
        Reply::Answered(answer, took) => {
            state.deadline = state.deadline + took;
            state.due = Due::Observe(Refresh::Evidence);
            answered(state, answer, now.tick);
        }
        Reply::Wrote(step, fate) => wrote(state, step, fate, now.tick),
        Reply::Rehearsed(failures) => {
            state.rehearsed = true;
            // Whoever tries a plan may have fewer rights than whoever will run it.
            let refused = failures.iter().filter(|(_, failure)| {
                !failure.is_transient() && failure.kind != FailureKind::Forbidden
            });
            refused
                .flat_map(|(step, _)| &step.tests)
                .for_each(|like| state.history.nudge_failed(like, true, now.tick));
        }
        Reply::Waited(pause) => state.due = Due::Observe(pause.then),
        Reply::Waived(look) => {
            let plan = state.plan(look);
            let waiting = plan.in_grace(now).filter(|(step, _)| step.is_due());
            state
                .memory
                .waived
                .extend(waiting.map(|(step, _)| step.remedy.object.uid.clone()));
            state.due = Due::Observe(Refresh::Evidence);
        }
        Reply::Closed(ending) => close(state, ending, now.tick),
    }
}

fn close(state: &mut State, ending: Ending, since: Tick) {
    state.closing.get_or_insert(Closing {
        ending,
        since,
        refusals: BTreeMap::new(),
    });
}

fn looked(state: &mut State, look: &Observation, now: Moment) {
    let diagnosis = &look.diagnosis;
    state.looks += 1;
    state.looked = look.began.tick;
    state.due = Due::Decision;
    state.outage = None;
    let rested = |times| {
        now.tick + EVIDENCE_EVERY.max(now.tick.since(look.began.tick).saturating_mul(times))
    };
    if look.refresh > Refresh::Targets {
        state.shaky_looks += u32::from(is_shaky(look));
        state.machinery_due = rested(3);
    }
    if look.refresh >= Refresh::Evidence {
        state.evidence_due = rested(20);
    }
    // Reading a batch's objects again can take all the time that there is to send it.
    let (sent, late) = (
        std::mem::take(&mut state.sent),
        std::mem::take(&mut state.late),
    );
    if sent > 0 {
        state.batch_limit = state.batch_limit.saturating_mul(2);
        state.too_slow = false;
    } else if late > 0 {
        state.batch_limit = late.div_ceil(8);
        state.too_slow = true;
    }
    let is_stale = |footing: &PreconditionState| matches!(footing, PreconditionState::Holds(read) if *read + SHELF_LIFE <= now.tick);
    state.too_slow |= diagnosis.premises.values().any(is_stale);

    if state.order.mode == Mode::Terminal {
        state
            .agreed
            .withdraw_outgrown(&mut state.history, diagnosis);
    }

    let memory = &mut state.memory;
    memory.warned = true;
    if let Some((remover, delay)) = &diagnosis.trailing {
        memory.trailing = Some((remover.clone(), now.tick + *delay));
    }
    if diagnosis.is_busy {
        memory.busy = now.tick;
    }
    memory.serves.clone_from(&diagnosis.serves);
    memory.lasting.extend(diagnosis.lasting.iter().cloned());
    memory
        .recreations
        .settle(diagnosis.inhabitants.iter().cloned());
    let mut findings: BTreeMap<&Target, Vec<String>> = BTreeMap::new();
    for finding in &diagnosis.findings {
        finding
            .blocks
            .iter()
            .for_each(|target| findings.entry(target).or_default().push(finding.id.clone()));
    }
    for status in diagnosis
        .targets
        .iter()
        .filter(|status| status.state != TargetState::Unknown)
    {
        let uid = status.uid.clone().unwrap_or_default();
        let progress = (
            status.state,
            status.objects,
            findings.remove(&status.target).unwrap_or_default(),
        );
        if state
            .progress
            .insert(status.target.clone(), progress.clone())
            .is_some_and(|before| before != progress)
        {
            state.history.changed = Some(now.tick);
            state.history.progressed(&uid);
        }
        memory.uids.entry(status.target.clone()).or_insert(uid);
    }
    match &diagnosis.leftovers {
        Some(Read::Complete(found, _)) => {
            state.memory.searched = true;
            take_charge(state, found);
        }
        Some(Read::Partial(found, gap, _)) => {
            state.memory.searched = gap.why.is_lasting();
            state.unsearched = Some(gap.clone()).filter(|gap| gap.why == FailureKind::Forbidden);
            take_charge(state, found);
        }
        Some(Read::Pending) | None => {}
    }
}

fn take_charge(state: &mut State, leftovers: &[Leftover]) {
    for Leftover {
        object,
        change,
        abandoned,
    } in leftovers
        .iter()
        .filter(|left| left.change.id.run != state.order.run)
    {
        let for_our_target = state
            .targets
            .iter()
            .any(|target| target.namespace_or_self().unwrap_or_default() == change.id.namespace);
        let custody = match (
            *abandoned || state.order.aim == CommandKind::Restore,
            for_our_target,
        ) {
            (true, _) => Custody::Abandoned,
            (false, true) => Custody::Adoptable,
            (false, false) => continue,
        };
        let key = (object.clone(), change.id.clone());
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
        } => {
            let Agreed {
                repairs,
                teardowns,
                destroys,
            } = &mut state.agreed;
            repairs.extend(
                torn_down
                    .iter()
                    .chain(&approved)
                    .flat_map(|step| &step.remedy.serves)
                    .cloned(),
            );
            teardowns.extend(
                torn_down
                    .iter()
                    .flat_map(|step| &step.remedy.serves)
                    .cloned(),
            );
            destroys.extend(
                destroyed_by(torn_down.iter().chain(&approved))
                    .into_iter()
                    .map(|thing| thing.id.clone()),
            );
            approved
                .iter()
                .for_each(|step| state.history.grant(step.key(), &step.needs));
            declined
                .iter()
                .for_each(|step| state.history.decline(step.key()));
            state
                .history
                .declined_targets
                .extend(declined.into_iter().flat_map(|step| step.remedy.serves));
            state
                .history
                .declined_targets
                .retain(|target| !repairs.contains(target));
        }
    }
}

fn wrote(state: &mut State, step: &Step, fate: &WriteOutcome, now: Tick) {
    let (remedy, profile) = (&step.remedy, step.remedy.action.profile());
    let reads = if profile.class == Class::Nudge {
        Refresh::Targets
    } else {
        Refresh::Evidence
    };
    state.due = match state.due {
        Due::Observe(refresh) => Due::Observe(refresh.max(reads)),
        Due::Identify | Due::Pause(_) | Due::Decision => Due::Observe(reads),
    };
    state.shaky_looks = 0;
    if let WriteOutcome::Skipped(skip) = fate {
        state.late += usize::from(*skip == Skip::Late);
        if skip.is_postponement() {
            return;
        }
    }
    state.sent += 1;
    state.history.tried(remedy, now);
    if profile.class != Class::Nudge {
        state.history.changed = Some(now);
    }
    for like in &step.tests {
        match fate {
            WriteOutcome::Done => state.history.nudge_taken(like, now),
            WriteOutcome::Failed(failure) => {
                state
                    .history
                    .nudge_failed(like, failure.kind.is_refusal(), now)
            }
            WriteOutcome::Skipped(_) => state.history.nudge_failed(like, false, now),
        }
    }
    if fate.may_have_applied() {
        applied(state, step, fate, now);
    }
    match fate {
        WriteOutcome::Skipped(Skip::Changed) if step.rests_on_silence() => state
            .memory
            .conflicts
            .extend(step.watches.clone().map(|like| (like, now))),
        WriteOutcome::Failed(failure) if failure.kind.is_refusal() => {
            state.memory.refusals.extend(
                profile
                    .operation
                    .map(|operation| ((remedy.object.uid.clone(), operation), failure.clone())),
            );
        }
        WriteOutcome::Done | WriteOutcome::Skipped(_) | WriteOutcome::Failed(_) => {}
    }
    if remedy.action == Action::Label
        && matches!(
            fate,
            WriteOutcome::Done | WriteOutcome::Skipped(Skip::Gone | Skip::Moot(_))
        )
    {
        state.history.labelled.insert(remedy.object.uid.clone());
    }
    if let Action::Restore(change) | Action::Adopt(change) = &remedy.action {
        let key = (remedy.object.clone(), change.clone());
        match (fate, &mut state.closing) {
            (WriteOutcome::Failed(failure), Some(closing)) if failure.kind.is_refusal() => {
                *closing.refusals.entry(key).or_default() += 1
            }
            (WriteOutcome::Failed(_) | WriteOutcome::Skipped(Skip::Changed), _) => {}
            (WriteOutcome::Done | WriteOutcome::Skipped(_), _) => {
                drop(state.history.changes.remove(&key))
            }
        }
    }
}

/// A write whose reply was lost counts as made wherever that is the safer thing to believe.
fn applied(state: &mut State, step: &Step, fate: &WriteOutcome, now: Tick) {
    let (remedy, profile) = (&step.remedy, step.remedy.action.profile());
    let (id, target) = (&remedy.object, Target::from(&remedy.object));
    let memory = &mut state.memory;
    if let Some(change) = remedy.action.change(&state.order.run) {
        state
            .history
            .changes
            .insert((id.clone(), change), Custody::Ours);
    }
    if *fate != WriteOutcome::Done {
        state.lost_reply = Some(now);
    } else if profile.class == Class::HoldBack {
        *memory
            .held_back
            .entry((target.clone(), remedy.action.clone()))
            .or_default() += 1;
    }
    if *fate == WriteOutcome::Done {
        if remedy.action == Action::Hurry
            || (remedy.action == Action::Nudge && target.is_namespace())
        {
            memory.prodded.entry(id.uid.clone()).or_insert(now);
        }
        if let Class::Temporary(
            kind @ (ChangeKind::Exempt { .. } | ChangeKind::ExemptBinding),
            Some(namespace),
        ) = &profile.class
        {
            memory
                .exempted
                .insert((target.clone(), kind.clone(), namespace.uid.clone()), now);
            state.history.forget_refused_labels();
        }
        // Only now do the namespace's exemptions begin to take effect.
        if remedy.action == Action::Label {
            memory
                .exempted
                .iter_mut()
                .filter(|((.., uid), _)| *uid == id.uid)
                .for_each(|(_, made)| *made = now);
        }
    }
    if profile.cures {
        use FailureKind::{Denied, Invalid, NamespaceGone, Undone, WebhookDown};
        memory.refusals.retain(|_, failure| {
            !matches!(
                failure.kind,
                WebhookDown | NamespaceGone | Denied | Undone | Invalid
            )
        });
        state.history.forget_refused_nudges();
    }
    if remedy.action == Action::Strand {
        memory.stranded.insert(target.clone());
    }
    if let Action::Delete(Purpose::Teardown(_) | Purpose::Parent) = remedy.action {
        memory
            .deleted
            .entry(target.clone())
            .or_insert(id.uid.clone());
        memory.deleted_uids.insert(id.uid.clone());
        memory.recreations.deleted(id, state.looked);
    }
    let disks = state
        .noted
        .fresh(&remedy.impacts)
        .flat_map(|impact| &impact.destroys)
        .filter(|destroyed| destroyed.stake == Stake::Disk);
    memory
        .reclaiming
        .extend(disks.map(|disk| disk.thing.from.uid.clone()));
    memory.given_up.extend(
        remedy
            .all_leaks()
            .filter(|leak| leak.from.is(&VOLUMES))
            .map(|leak| leak.from.uid.clone()),
    );
    if remedy.followed && !state.targets.contains(&target) {
        memory.uids.insert(target.clone(), id.uid.clone());
        state.targets.push(target);
    }
}
