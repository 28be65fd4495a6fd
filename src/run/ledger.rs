//! What a repair has done so far, kept up to date write by write so that an interruption loses nothing.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::Fate;
use crate::model::{Action, Cause, Class, Failure, FailureKind, Finding, Leak, ObjectRef, Problem, Target};
use crate::plan::{Step, StepKey};
use crate::report::{FindingReport, Outcome, Report, StepReport, Ui, Verbosity, words};

#[derive(Default)]
pub struct Ledger {
    steps: Vec<StepReport>,
    positions: BTreeMap<StepKey, usize>,
    /// What the writes left behind that did or may have happened.
    leaks: BTreeSet<Leak>,
    deleted: BTreeSet<Target>,
    findings: BTreeMap<String, Finding>,
    in_batch: usize,
    /// The first write that the user had no right to make, in words.
    pub forbidden: Option<String>,
}

impl Ledger {
    pub fn note(&mut self, step: &Step, fate: &Fate, ui: &Ui) {
        let (outcome, message) = match fate {
            Fate::Done => (Outcome::Done, None),
            Fate::Skipped(skip) if skip.is_postponement() => return,
            Fate::Skipped(skip) => (Outcome::Skipped, Some(words::skip(*skip).to_owned())),
            Fate::Failed(failure) => (Outcome::Failed, Some(failure.message.clone())),
        };
        if matches!(fate, Fate::Failed(failure) if failure.kind == FailureKind::Forbidden)
            && step.class() != Class::Nudge
        {
            self.forbidden.get_or_insert_with(|| words::step(step));
        }
        if fate.may_have_applied() {
            self.leaks.extend(step.remedy.leaks.clone());
            self.deleted
                .extend(matches!(step.remedy.action, Action::Delete(_)).then(|| Target::from(&step.remedy.object)));
        }
        self.in_batch += 1;
        // A person has the progress to watch, and a log gets every write.
        if outcome == Outcome::Failed || ui.verbosity == Verbosity::Verbose || !Ui::is_watched() {
            let why = message.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
            ui.say(&format!("{outcome}: {}{why}", words::step(step)));
        } else {
            ui.spin(&format!("writing: {} so far", self.in_batch));
        }
        self.enter(step, outcome, message);
    }

    /// Notes the steps that failed as dry runs.
    pub fn foresee(&mut self, failures: &[(Step, Failure)]) {
        failures.iter().for_each(|(step, failure)| self.enter(step, Outcome::Failed, Some(failure.message.clone())));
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
    pub fn keep(&mut self, findings: &[Finding], first_round: bool) {
        for finding in findings {
            let passing = matches!(finding.cause(), Cause::Waiting | Cause::NotProgressing) && !first_round;
            if !passing || self.findings.contains_key(&finding.id) {
                self.findings.insert(finding.id.clone(), finding.bare());
            }
        }
    }

    fn has_ended(&self, workload: &ObjectRef) -> bool {
        [Target::from(workload), Target::of_namespace(workload.ns().unwrap_or_default())]
            .iter()
            .any(|target| self.deleted.contains(target))
    }

    /// Adds the run's history to a report that holds its last look. `unsent` are the steps of the last plan.
    /// Returns the leaks that no single write accounts for.
    pub fn close(mut self, report: &mut Report, unsent: &[Step]) -> Vec<Leak> {
        let mut orphaned = Vec::new();
        for finding in &report.findings {
            self.findings.remove(&finding.id);
        }
        for finding in self.findings.values() {
            if matches!(&finding.problem, Problem::WouldLoseController(workloads) if workloads.iter().all(|workload| self.has_ended(workload)))
            {
                orphaned.extend(finding.leaks.clone());
            }
        }
        // A warning about what lies outside the targets still holds when they have gone.
        let lasting = |finding: Finding| FindingReport {
            resolved: !matches!(finding.problem, Problem::WouldLoseController(_) | Problem::ReleaseInTarget(..)),
            ..FindingReport::new(&finding, None)
        };
        let findings = std::mem::take(&mut report.findings).into_iter().chain(self.findings.into_values().map(lasting));
        report.set_findings(findings.collect());
        self.steps
            .extend(unsent.iter().filter(|step| !self.positions.contains_key(&step.key())).map(StepReport::unsent));
        report.steps = self.steps;
        self.leaks.extend(orphaned.clone());
        report.leaks = self.leaks.into_iter().collect();
        orphaned
    }
}
