//! What a repair has done so far, kept up to date write by write so that an interruption loses nothing.

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnose::Diagnosis;
use crate::engine::{Skip, WriteOutcome};
use crate::model::resource::VOLUMES;
use crate::model::text::some_of;
use crate::model::{
    Action, Cause, Class, Failure, FailureKind, Finding, Impact, Kept, KeptBecause, Leak, Noted,
    Problem, TargetState,
};
use crate::plan::{Step, StepKey, destroyed_by};
use crate::report::{FindingReport, Invocation, Outcome, Report, StepReport, words};
use crate::ui::{Ui, Verbosity};

/// The history of a run, which its last observation no longer shows.
#[derive(Default)]
pub struct RunResults {
    steps: Vec<StepReport>,
    positions: BTreeMap<StepKey, usize>,
    /// What the writes left behind that did or may have happened.
    leaks: BTreeSet<Leak>,
    /// What those writes destroy, and what the nudges among them only hasten.
    destroys: BTreeSet<Leak>,
    hastened: BTreeSet<Leak>,
    noted: Noted,
    /// What any observation has called kept, with the first reason, by the uid of its object and its own identifier.
    kept: BTreeMap<(String, String), Kept>,
    /// The uids of the objects that the run has set to keep their data.
    retained: BTreeSet<String>,
    /// What was set to stay only after its cleanup had begun, or had gone by then.
    late: BTreeSet<Leak>,
    /// A finalizer was removed whose cleanup had something to do.
    pub has_skipped_a_cleanup: bool,
    findings: BTreeMap<String, Finding>,
    /// The uids of the webhook configurations that a namespace was exempted from.
    stepped_around: BTreeSet<String>,
    /// A namespace was finalized in the place of its controller.
    has_finalized: bool,
    /// The uids of the webhook configurations and APIServices that the run has deleted.
    deleted_dead: BTreeSet<String>,
    in_batch: usize,
    /// The first write that the user had no right to make, in words.
    pub forbidden: Option<String>,
}

impl RunResults {
    pub fn note(&mut self, step: &Step, written: &WriteOutcome, ui: &Ui) {
        let (outcome, message) = match written {
            WriteOutcome::Done => (Outcome::Done, None),
            WriteOutcome::Skipped(skip) if skip.is_postponement() => return,
            WriteOutcome::Skipped(skip) => (Outcome::Skipped, Some(words::skip(*skip).to_owned())),
            WriteOutcome::Failed(failure) => (Outcome::Failed, Some(failure.message.clone())),
        };
        if matches!(written, WriteOutcome::Failed(failure) if failure.kind == FailureKind::Forbidden)
            && step.class() != Class::Nudge
        {
            self.forbidden.get_or_insert_with(|| words::step(step));
        }
        if matches!(step.remedy.action, Action::Retain(_))
            && *written == WriteOutcome::Skipped(Skip::Gone)
        {
            let missed = self
                .kept
                .values()
                .map(|kept| &kept.thing)
                .filter(|thing| thing.from == step.remedy.object);
            self.late.extend(missed.cloned());
        }
        if written.may_have_applied() {
            self.note_effects(step);
        }
        self.in_batch += 1;
        // A person has the progress to watch, and a log gets every write.
        if outcome == Outcome::Failed || ui.verbosity == Verbosity::Verbose || !Ui::is_watched() {
            let why = message
                .as_ref()
                .map(|why| format!(": {why}"))
                .unwrap_or_default();
            ui.say(&format!("{outcome}: {}{why}", words::step(step)));
        } else {
            ui.spin(&format!("writing: {} so far", self.in_batch));
        }
        self.enter(step, outcome, message);
    }

    fn note_effects(&mut self, step: &Step) {
        let remedy = &step.remedy;
        self.leaks.extend(remedy.all_leaks().cloned());
        if remedy.action == Action::Nudge {
            self.hastened
                .extend(Impact::destroyed_by(&remedy.impacts).into_iter().cloned());
        } else {
            self.destroys.extend(
                Impact::destroyed_by(self.noted.fresh(&remedy.impacts))
                    .into_iter()
                    .cloned(),
            );
        }
        match remedy.action {
            Action::Retain(_) => {
                self.retained.insert(remedy.object.uid.clone());
            }
            Action::Exempt { .. } => {
                self.stepped_around.insert(remedy.object.uid.clone());
            }
            Action::DeleteDead => {
                self.deleted_dead.insert(remedy.object.uid.clone());
            }
            Action::Finalize(_) | Action::Strand => self.has_finalized = true,
            Action::RemoveFinalizer(_) => self.has_skipped_a_cleanup |= !remedy.leaks.is_empty(),
            _ => {}
        }
    }

    /// Notes the steps that failed as dry runs.
    pub fn foresee(&mut self, failures: &[(Step, Failure)]) {
        for (step, failure) in failures {
            self.enter(step, Outcome::Failed, Some(failure.message.clone()));
        }
    }

    fn enter(&mut self, step: &Step, outcome: Outcome, message: Option<String>) {
        let position = *self.positions.entry(step.key()).or_insert(self.steps.len());
        let report = StepReport::new(step, outcome, message);
        match self.steps.get_mut(position) {
            Some(known) if known.outcome == Outcome::Done => {}
            Some(known) => *known = report,
            None => self.steps.push(report),
        }
    }

    pub fn end_batch(&mut self) {
        self.in_batch = 0;
    }

    /// Keeps a round's findings. The waits that a repair passes through on its way are not worth keeping.
    pub fn keep(&mut self, diagnosis: &Diagnosis, first_round: bool) {
        self.late.extend(diagnosis.inventory.late.iter().cloned());
        for kept in &diagnosis.inventory.kept {
            self.kept
                .entry(key(&kept.thing))
                .or_insert_with(|| kept.clone());
        }
        for finding in &diagnosis.findings {
            let passing =
                matches!(finding.cause(), Cause::Waiting | Cause::NotProgressing) && !first_round;
            if !passing || self.findings.contains_key(&finding.id) {
                self.findings.insert(finding.id.clone(), finding.bare());
            }
        }
    }

    /// Adds the run's history to a report that holds its last observation. `unsent` are the steps of the last plan.
    /// Returns the leaks that no single write accounts for.
    pub fn close(
        mut self,
        report: &mut Report,
        unsent: &[Step],
        invocation: &Invocation,
    ) -> Vec<Leak> {
        let (mut accepted, mut awaited) = (Vec::new(), Vec::new());
        for finding in &report.findings {
            self.findings.remove(&finding.id);
            if matches!(finding.problem, Problem::Volume { awaited: true, .. }) && !report.dry_run {
                let leaks = finding
                    .leaks
                    .iter()
                    .filter(|leak| !self.leaks.contains(leak))
                    .cloned();
                if finding.blocks.is_empty() {
                    accepted.extend(leaks);
                } else {
                    awaited.extend(leaks);
                }
            }
        }
        self.leaks.extend(accepted.iter().cloned().chain(awaited));
        self.close_kept(report);
        self.close_destroyed(report, unsent);
        let mut findings = std::mem::take(&mut report.findings);
        let mut still_down = BTreeMap::new();
        for mut finding in std::mem::take(&mut self.findings).into_values() {
            if self.is_still_down(&finding) {
                // It blocks no target any more, and goes on breaking the cluster.
                finding.blocks.clear();
                let command = finding
                    .removal_of_dead()
                    .map(|removal| invocation.command(&removal));
                still_down.insert(finding.object.to_string(), command.clone());
                findings.push(FindingReport {
                    is_noted: true,
                    ..FindingReport::new(&finding, command)
                });
            } else {
                findings.push(past_finding(finding));
            }
        }
        report.set_findings(findings);
        report.notes.extend(still_down_note(&still_down));
        self.steps.extend(
            unsent
                .iter()
                .filter(|step| !self.positions.contains_key(&step.key()))
                .map(StepReport::unsent),
        );
        report.steps = self.steps;
        report.leaks = self.leaks.into_iter().collect();
        accepted
    }

    /// Whether it is a dead webhook or API that the run only got a namespace past.
    fn is_still_down(&self, finding: &Finding) -> bool {
        let uid = &finding.object.uid;
        let was_passed = match finding.problem {
            Problem::WebhookDown { .. } => self.stepped_around.contains(uid),
            Problem::ApiDown { .. } => self.has_finalized,
            _ => false,
        };
        was_passed && !self.deleted_dead.contains(uid)
    }

    /// The last observation no longer sees an object that has gone and left its database.
    fn close_kept(&mut self, report: &mut Report) {
        let mut kept = std::mem::take(&mut self.kept);
        let destroyed: BTreeSet<_> = self.destroys.iter().map(key).collect();
        kept.retain(|key, kept| {
            self.retained.contains(&key.0)
                || (kept.why == KeptBecause::Policy && !destroyed.contains(key))
        });
        let seen: BTreeSet<_> = report.kept.iter().map(|kept| key(&kept.thing)).collect();
        for latest in std::mem::take(&mut report.kept) {
            kept.entry(key(&latest.thing)).or_insert(latest);
        }
        // A volume that is still there has its disk. Nothing in the cluster shows that of a database.
        if !report.dry_run {
            let late = std::mem::take(&mut self.late).into_iter();
            report.doubted = late
                .filter(|thing| !(thing.from.is(&VOLUMES) && seen.contains(&key(thing))))
                .collect();
            for thing in &report.doubted {
                kept.remove(&key(thing));
            }
        }
        report.kept = kept.into_values().collect();
        report.kept.sort();
    }

    /// A write only sets a cleanup off. What is still there, or was left behind after all, has not been destroyed.
    fn close_destroyed(&mut self, report: &mut Report, unsent: &[Step]) {
        if report
            .targets
            .iter()
            .all(|status| matches!(status.state, TargetState::Gone | TargetState::Emptied))
        {
            self.destroys.append(&mut self.hastened);
        }
        let ahead = destroyed_by(unsent);
        let open = report.findings.iter().flat_map(|finding| &finding.leaks);
        let there = self
            .leaks
            .iter()
            .chain(&report.billed)
            .chain(open)
            .chain(ahead.iter().copied());
        let there: BTreeSet<_> = there
            .chain(report.kept.iter().map(|kept| &kept.thing))
            .map(key)
            .collect();
        report.destroyed = self
            .destroys
            .iter()
            .filter(|thing| !there.contains(&key(thing)))
            .cloned()
            .collect();
        let left: BTreeSet<_> = self.leaks.iter().map(key).collect();
        let mut all: BTreeSet<Leak> = std::mem::take(&mut report.destroys).into_iter().collect();
        all.extend(
            self.destroys
                .iter()
                .filter(|thing| !left.contains(&key(thing)))
                .cloned(),
        );
        report.destroys = all.into_iter().collect();
    }
}

/// Takes each dead webhook or API with the command that removes it.
fn still_down_note(still_down: &BTreeMap<String, Option<String>>) -> Option<String> {
    let (_, command) = still_down.first_key_value()?;
    let names = some_of(still_down.keys(), 10);
    Some(match command {
        Some(command) if still_down.len() == 1 => {
            format!("Still down: {names}. If it is no longer needed, run: {command}")
        }
        _ => format!("Still down: {names}. An audit says what to do."),
    })
}

/// A finding that the last observation no longer has.
fn past_finding(finding: Finding) -> FindingReport {
    // A warning about what lies outside the targets still holds when they have gone.
    FindingReport {
        resolved: !matches!(
            finding.problem,
            Problem::WouldLoseController(_) | Problem::ReleaseInTarget(..)
        ),
        ..FindingReport::new(&finding, None)
    }
}

/// Tells one thing from another, whatever it is called in a list.
fn key(thing: &Leak) -> (String, String) {
    (thing.from.uid.clone(), thing.id.clone())
}
