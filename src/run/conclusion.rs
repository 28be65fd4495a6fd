//! Ends a session: fills in its report, and closes its record in the audit log.

use std::collections::BTreeSet;

use super::next_command::Terms;
use super::outcome::publish;
use super::session::Session;
use super::{exit_code, notes};
use crate::cluster::Api;
use crate::diagnose::CommandKind;
use crate::engine::{Ending, Observation};
use crate::error::{Exit, Result};
use crate::journal::Closing;
use crate::model::text::some_of;
use crate::model::{
    Cause, ControllerState, Evidence, Finding, Leak, Outlook, Standing, TargetState,
};
use crate::plan::Plan;
use crate::report::{Report, StepReport};

impl<A: Api> Session<'_, A> {
    /// Fills in the report, and closes the log.
    pub fn conclude(mut self, terms: &Terms, report: &mut Report) -> Result<Exit> {
        let error = self.take_error(terms);
        let kind = self.state.order().command_kind;
        let forbidden = self.results.forbidden.take();
        let has_skipped = self.results.has_skipped_a_cleanup;
        let mut plan = Plan::default();
        let mut strandable = false;
        let mut unaccounted = Vec::new();
        if let Some(observation) = self.take_final_observation() {
            plan = self.state.plan(&observation);
            strandable = notes::may_suggest_strand(&self.state, &observation, &plan);
            let Observation {
                diagnosis, gaps, ..
            } = observation;
            let now = self.driver.snapshot.moment();
            publish(report, now, diagnosis, gaps, &plan, terms.resume.invocation);
            unaccounted = std::mem::take(&mut self.results).close(
                report,
                &plan.steps,
                terms.resume.invocation,
            );
        }
        let exit = if self.is_dry_run() {
            add_preview(report, terms, &plan);
            exit_code::after_dry_run(report, kind, &plan)
        } else {
            let exit = exit_code::after_writes(
                report,
                &self.state,
                &plan,
                terms.fail_on_leaks,
                has_skipped,
            );
            notes::after_writes(report, &self.state, has_skipped);
            if exit == Exit::Stuck {
                notes::advise(report, &self.state, terms, &plan, forbidden, strandable);
            }
            exit
        };
        if kind == CommandKind::Empty {
            finish_empty_report(report, terms, &plan);
        }
        notes::unsearched(report, &self.state);
        self.close_journal(report, error.map_or(Ok(exit), Err), unaccounted)
    }

    /// The observation to report. A run that was refused outright has none.
    fn take_final_observation(&mut self) -> Option<Observation> {
        let mut observation = self.observation.take()?;
        match self.state.ending() {
            Some(Ending::Objected(_)) => return None,
            Some(Ending::TimedOut) => {
                for finding in &mut observation.diagnosis.findings {
                    give_up_waiting(finding);
                }
            }
            _ => {}
        }
        Some(observation)
    }

    /// `unaccounted` are the leaks that no single write accounts for.
    fn close_journal(
        &mut self,
        report: &mut Report,
        result: Result<Exit>,
        unaccounted: Vec<Leak>,
    ) -> Result<Exit> {
        let Some(executor) = &mut self.executor else {
            return result;
        };
        if !executor.freed.unreadable.is_empty() {
            let objects = some_of(&executor.freed.unreadable, 5);
            report.notes.push(format!(
                "Not backed up, since they could not be read: {objects}"
            ));
        }
        notes::journal(report, &executor.journal);
        let exit = match &result {
            Ok(exit) => *exit,
            Err(error) => error.exit,
        };
        let closed = executor
            .journal
            .close(exit.code(), closing(report, unaccounted));
        // The run's own error goes before a failure to record it.
        result?;
        closed?;
        Ok(exit)
    }
}

fn closing(report: &Report, unaccounted: Vec<Leak>) -> Closing {
    let (mut finished, mut unfinished) = (Vec::new(), Vec::new());
    for status in &report.targets {
        if matches!(status.state, TargetState::Gone | TargetState::Emptied) {
            finished.push(status.target.to_string());
        } else {
            unfinished.push(status.target.to_string());
        }
    }
    let noted = report.findings.iter().filter(|finding| finding.is_noted);
    let still_down: BTreeSet<String> = noted.map(|finding| finding.object.to_string()).collect();
    Closing {
        finished,
        unfinished,
        leaks: unaccounted,
        destroys: report.destroyed.clone(),
        remaining: report.billed.clone(),
        still_down: still_down.into_iter().collect(),
        ..Closing::default()
    }
}

/// Adds what a dry run foresees: the later steps, what they would leave behind, and the command that makes them.
fn add_preview(report: &mut Report, terms: &Terms, plan: &Plan) {
    report
        .steps
        .extend(plan.foreseen.iter().map(|step| StepReport {
            foreseen: true,
            ..StepReport::unsent(step)
        }));
    let mut seen = BTreeSet::new();
    let orphans = report
        .findings
        .iter()
        .filter(|finding| finding.cause == Cause::OrphanedFinalizer);
    let leaks = plan
        .all_steps()
        .flat_map(|step| step.remedy.all_leaks())
        .chain(orphans.flat_map(|finding| &finding.leaks));
    report.leaks = leaks.filter(|leak| seen.insert(*leak)).cloned().collect();
    let has_work = !plan.steps.is_empty() || !plan.choices.is_empty();
    report.next = has_work.then(|| terms.next_command(plan));
}

/// For `empty`, what is still billed counts as left behind.
fn finish_empty_report(report: &mut Report, terms: &Terms, plan: &Plan) {
    let known: BTreeSet<&Leak> = report.leaks.iter().collect();
    let billed: Vec<Leak> = report
        .billed
        .iter()
        .filter(|thing| !known.contains(thing))
        .cloned()
        .collect();
    report.leaks.extend(billed);
    // Its targets are nothing that `fix` takes.
    let next_command = terms.next_command(plan);
    for finding in &mut report.findings {
        if !finding.has_own_command && !finding.resolved && !finding.blocks.is_empty() {
            finding.command = Some(next_command.clone());
        }
    }
}

/// Waiting again would end in the same way, so the next command offers to overrule a controller that shows no work.
fn give_up_waiting(finding: &mut Finding) {
    let is_awaited = finding.waits_on.is_empty() && finding.outlook == Outlook::Progressing;
    let Some(verdict) = &mut finding.controller else {
        return;
    };
    let shows_work = verdict
        .evidence
        .iter()
        .any(|sign| matches!(sign, Evidence::KeepsChanging | Evidence::ReportsProgress(_)));
    let is_silent = verdict.state == ControllerState::Running
        && verdict.standing == Standing::Plain
        && !shows_work;
    if !is_awaited || !is_silent {
        return;
    }
    verdict.standing = Standing::Outwaited;
    finding.outlook = Outlook::Stuck;
    if let Some(workload) = verdict.workload.clone() {
        *finding =
            finding
                .clone()
                .suggest_kubectl("logs", &workload, &["--all-containers", "--tail=200"]);
    }
}
