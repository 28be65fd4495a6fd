//! The notes and the advice at the end of a writing run's report.

use std::collections::BTreeSet;

use super::exit_code::has_stranded;
use super::next_command::{Terms, manual_command, prefer_reinstalling};
use crate::diagnose::CommandKind;
use crate::engine::{Ending, Observation, State};
use crate::journal::Journal;
use crate::model::resource::BUDGETS;
use crate::model::text::{printable, some_of};
use crate::model::{Allowance, Finding, TargetState};
use crate::plan::{Plan, Step};
use crate::report::{Invocation, Outcome, Report};

const LAST_RESORT: &str =
    "As a last resort, --allow strand forces a namespace away, and leaves its objects in etcd.";

/// Says what the list of steps does not show about a run that could write.
pub fn after_writes(report: &mut Report, state: &State, has_skipped_a_cleanup: bool) {
    let timed_out = state.ending() == Some(&Ending::TimedOut);
    if !report.doubted.is_empty() {
        let ids = some_of(report.doubted.iter().map(|thing| &thing.id), usize::MAX);
        report.notes.push(format!(
            "The cleanup of these had begun before they could be set to stay, so check that they exist: {ids}"
        ));
    }
    if state.order().command_kind == CommandKind::Empty && has_skipped_a_cleanup {
        report.notes.push(
            "A cleanup was skipped, so this is no success. `unwedge log leaks` lists what to look for.".into(),
        );
    }
    if timed_out {
        report.notes.push(
            "--timeout passed before the work was done. Running again goes on from here.".into(),
        );
    }
    if timed_out && state.was_too_slow() {
        let note = "The cluster answered too slowly for a write to go out within 10s of the reads that it rests on.";
        report.notes.push(note.into());
    }
    let budgets = report
        .steps
        .iter()
        .filter(|step| step.outcome == Outcome::Done && step.object.is(&BUDGETS));
    let budgets = some_of(budgets.map(|step| step.object.path()), 10);
    if !budgets.is_empty() && state.order().command_kind == CommandKind::Empty {
        report.notes.push(format!(
            "These disruption budgets would have held a drain, and were deleted: {budgets}"
        ));
    }
    if has_stranded(report, state) {
        report.notes.push(
            "The namespace was forced away, so its objects are stranded in etcd. The backups list them, and `fix NAME` clears them.".into(),
        );
    }
    for status in report.targets.iter().filter(|status| status.replaced) {
        let (target, kind) = (&status.target, &status.target.kind);
        report.notes.push(format!(
            "{target} has gone, and its name is in use again. The new {kind} was left alone."
        ));
    }
}

/// Says where the temporary changes of earlier runs could not be looked for.
pub fn unsearched(report: &mut Report, state: &State) {
    if let Some(gap) = state.unsearched()
        && state.order().command_kind != CommandKind::Restore
    {
        report.notes.push(format!(
            "Temporary changes that earlier runs left in {} were not looked for.",
            gap.what
        ));
    }
}

/// Says where the run was recorded, and what the record lacks.
pub fn journal(report: &mut Report, journal: &Journal) {
    if journal.has_unrecorded {
        report.notes.push(
            "The audit log cannot be written, so taking back temporary changes was not recorded."
                .into(),
        );
    }
    if let Some(key) = &journal.packer.made_key {
        let key = printable(&key.display().to_string());
        report.notes.push(format!(
            "Secret values in the backups are sealed with a new key. Keep it: {key}"
        ));
    }
    if journal.is_started() {
        report.notes.push(format!(
            "Recorded as run {} in {}",
            report.run,
            printable(&journal.path().display().to_string())
        ));
    }
}

/// `--allow strand` is a last resort: it is offered only if no other step waits for consent, and it would remove every
/// stuck target.
pub fn may_suggest_strand(state: &State, observation: &Observation, plan: &Plan) -> bool {
    let policy = &state.order().policy;
    let diagnosis = &observation.diagnosis;
    let awaits_consent = plan
        .steps
        .iter()
        .any(|step| !step.missing().is_empty() || step.is_declined() || step.is_uncovered());
    if awaits_consent
        || diagnosis.is_hearsay
        || diagnosis.findings.iter().any(Finding::spares_strand)
        || !policy.only.is_empty()
        || policy.allow.contains(&Allowance::Strand)
    {
        return false;
    }
    let mut stuck = diagnosis
        .targets
        .iter()
        .filter(|status| status.state == TargetState::Terminating)
        .peekable();
    stuck.peek().is_some()
        && stuck.all(|status| !status.protected && diagnosis.strandable.contains(&status.target))
}

/// Says what to do about a run that leaves something stuck. `forbidden` is the first write that the user had no right to
/// make.
pub fn advise(
    report: &mut Report,
    state: &State,
    terms: &Terms,
    plan: &Plan,
    forbidden: Option<String>,
    strandable: bool,
) {
    let timed_out = state.ending() == Some(&Ending::TimedOut);
    let manual_command = manual_command(report);
    let is_declined =
        state.ending() == Some(&Ending::Quit) || plan.steps.iter().any(Step::is_declined);
    if let Some(step) = forbidden {
        report.notes.push(format!(
            "You have no right to {step}. An administrator can run the next command."
        ));
        report.next = Some(terms.next_command(plan));
    } else if plan.steps.iter().any(Step::is_uncovered) {
        report.notes.push(
            "The targets need more than the saved plan covers. The next command saves a new one for review.".into(),
        );
        report.next = Some(terms.next_command(plan));
    } else if is_declined {
        report
            .notes
            .push("What you declined was not done. The next command asks again.".into());
        report.next = Some(terms.rerun_with(plan, BTreeSet::new()));
    } else if !plan.choices.is_empty()
        || !Invocation::wanted(plan).is_empty()
        || (timed_out && manual_command.is_none())
    {
        report.next = Some(terms.next_command(plan));
        if plan.choices.is_empty() {
            prefer_reinstalling(report, &Invocation::wanted(plan));
        }
        if strandable && plan.steps.iter().any(Step::is_exhausted) {
            report
                .notes
                .push(format!("Nothing has come of the last tries. {LAST_RESORT}"));
        }
    } else if manual_command.is_some() {
        report.next = manual_command;
    } else if strandable {
        report
            .notes
            .push(format!("No safe repair is left. {LAST_RESORT}"));
    }
}
