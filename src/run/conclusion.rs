//! From a finished session to its report and its exit code.

use std::collections::BTreeSet;

use super::clock::Clock;
use super::outcome::{Resume, manual_command, publish, verdict};
use super::session::Session;
use crate::cluster::Api;
use crate::diagnose::CommandKind;
use crate::engine::{Ending, Mode, Objection, Observation};
use crate::error::{Error, Exit, Result};
use crate::journal::Closing;
use crate::model::resource::CRDS;
use crate::model::text::{printable, some_of};
use crate::model::{
    Allowance, Cause, ControllerState, Evidence, FailureKind, Finding, Leak, Outlook, Scope,
    Standing, Suggestion, TargetState, TargetStatus, Verdict,
};
use crate::plan::{Plan, Step};
use crate::report::{Invocation, Report, StepReport};

/// How the user wants to hear of the result.
pub struct Terms<'a> {
    pub fail_on_leaks: bool,
    pub resume: Resume<'a>,
    /// The command that applies the same saved plan once more. `resume` then makes a new one.
    pub reapply: Option<String>,
    /// The command that takes back temporary changes, with this run's log.
    pub restore: Suggestion,
}

impl Terms<'_> {
    fn again(&self, plan: &Plan, wanted: BTreeSet<Allowance>) -> String {
        let is_enough = plan.choices.is_empty()
            && plan.accepting.is_empty()
            && !plan.steps.iter().any(Step::is_uncovered);
        self.reapply
            .clone()
            .filter(|_| is_enough)
            .unwrap_or_else(|| self.resume.command(plan, wanted))
    }

    fn onward(&self, plan: &Plan) -> String {
        self.again(plan, Invocation::wanted(plan))
    }
}

impl<A: Api> Session<'_, A> {
    /// Fills in the report, and closes the log.
    pub fn conclude(mut self, terms: &Terms, report: &mut Report) -> Result<Exit> {
        let error = self.error(terms);
        let mut look = self.look.take().filter(|_| !self.was_refused_outright());
        if self.state.ending() == Some(&Ending::TimedOut) {
            look.iter_mut()
                .flat_map(|look| &mut look.diagnosis.findings)
                .for_each(give_up_waiting);
        }
        let forbidden = self.ledger.forbidden.take();
        let plan = look
            .as_ref()
            .map(|look| self.state.plan(look))
            .unwrap_or_default();
        let strandable = look
            .as_ref()
            .is_some_and(|look| self.may_suggest_strand(look, &plan));
        let has_skipped = self.ledger.has_skipped_a_cleanup;
        let mut unaccounted = Vec::new();
        if let Some(Observation {
            diagnosis, gaps, ..
        }) = look
        {
            publish(
                report,
                self.driver.snapshot.moment(),
                diagnosis,
                gaps,
                &plan,
                terms.resume.invocation,
            );
            unaccounted = std::mem::take(&mut self.ledger).close(report, &plan.steps);
        }
        let exit = if self.state.order().mode == Mode::DryRun {
            self.previewed(terms, &plan, report)
        } else {
            let exit = self.worked(terms, &plan, report, has_skipped);
            if exit == Exit::Stuck {
                self.point_the_way(terms, &plan, report, forbidden, strandable);
            }
            exit
        };
        if self.state.order().aim == CommandKind::Empty {
            let known: BTreeSet<&Leak> = report.leaks.iter().collect();
            let billed: Vec<Leak> = report
                .billed
                .iter()
                .filter(|thing| !known.contains(thing))
                .cloned()
                .collect();
            report.leaks.extend(billed);
            let onward = terms.onward(&plan);
            // Its targets are nothing that `fix` takes.
            for finding in report.findings.iter_mut().filter(|finding| {
                !finding.has_own_command && !finding.resolved && !finding.blocks.is_empty()
            }) {
                finding.command = Some(onward.clone());
            }
        }
        if let Some(gap) = self
            .state
            .unsearched()
            .filter(|_| self.state.order().aim != CommandKind::Restore)
        {
            report.notes.push(format!(
                "Temporary changes that earlier runs left in {} were not looked for.",
                gap.what
            ));
        }
        let result = error.map_or(Ok(exit), Err);
        let Some(executor) = &mut self.executor else {
            return result;
        };
        if !executor.freed.unreadable.is_empty() {
            let objects = some_of(&executor.freed.unreadable, 5);
            report.notes.push(format!(
                "Not backed up, since they could not be read: {objects}"
            ));
        }
        let journal = &mut executor.journal;
        if journal.has_unrecorded {
            report
                .notes
                .push("The audit log cannot be written, so taking back temporary changes was not recorded.".into());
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
        let names = |is_over: bool| {
            let alike = report.targets.iter().filter(|status| {
                matches!(status.state, TargetState::Gone | TargetState::Emptied) == is_over
            });
            alike.map(|status| status.target.to_string()).collect()
        };
        let closing = Closing {
            finished: names(true),
            unfinished: names(false),
            leaks: unaccounted,
            destroys: report.destroyed.clone(),
            remaining: report.billed.clone(),
            cleaned: Vec::new(),
        };
        let closed = journal.close(
            result
                .as_ref()
                .map_or_else(|error| error.exit, |exit| *exit)
                .code(),
            closing,
        );
        result.and_then(|exit| closed.map(|()| exit))
    }

    fn was_refused_outright(&self) -> bool {
        matches!(self.state.ending(), Some(Ending::Objected(_)))
    }

    fn previewed(&self, terms: &Terms, plan: &Plan, report: &mut Report) -> Exit {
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
        report.next =
            (!plan.steps.is_empty() || !plan.choices.is_empty()).then(|| terms.onward(plan));
        match self.state.order().aim {
            CommandKind::Restore if !plan.steps.is_empty() => Exit::Stuck,
            aim => verdict(report, aim, true),
        }
    }

    /// `has_skipped` says that the run has removed a finalizer whose cleanup had something to do.
    fn worked(&self, terms: &Terms, plan: &Plan, report: &mut Report, has_skipped: bool) -> Exit {
        let (aim, ending) = (self.state.order().aim, self.state.ending());
        let timed_out = ending == Some(&Ending::TimedOut);
        let was_stranded = |status: &TargetStatus| {
            status.state == TargetState::Gone
                && self.state.memory().stranded.contains(&status.target)
        };
        let stranded = report.targets.iter().any(was_stranded);
        let exit = match verdict(report, aim, false) {
            _ if timed_out || ending == Some(&Ending::Quit) => Exit::Stuck,
            _ if terms.fail_on_leaks && !report.leaks.is_empty() => Exit::Stuck,
            _ if aim == CommandKind::Empty
                && (has_skipped || report.leaks.iter().any(Leak::is_costly)) =>
            {
                Exit::Stuck
            }
            _ if plan.steps.iter().any(|step| step.is_safeguard) => Exit::Stuck,
            _ if aim == CommandKind::Restore && !plan.steps.is_empty() => Exit::Stuck,
            Exit::Clear if stranded || !report.doubted.is_empty() => Exit::Uncertain,
            exit => exit,
        };
        if !report.doubted.is_empty() {
            let ids = some_of(report.doubted.iter().map(|thing| &thing.id), usize::MAX);
            report.notes.push(format!(
                "The cleanup of these had begun before they could be set to stay, so check that they exist: {ids}"
            ));
        }
        if aim == CommandKind::Empty && has_skipped {
            report.notes.push(
                "A cleanup was skipped, so this is no success. `unwedge log leaks` lists what to look for.".into(),
            );
        }
        if timed_out {
            report.notes.push(
                "--timeout passed before the work was done. Running again goes on from here."
                    .into(),
            );
        }
        if timed_out && self.state.was_too_slow() {
            let note = "The cluster answered too slowly for a write to go out within 10s of the reads that it rests on.";
            report.notes.push(note.into());
        }
        if stranded {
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
        exit
    }

    fn may_suggest_strand(&self, look: &Observation, plan: &Plan) -> bool {
        let policy = &self.state.order().policy;
        let stuck = || {
            look.diagnosis
                .targets
                .iter()
                .filter(|status| status.state == TargetState::Terminating)
        };
        let would_work = |status: &TargetStatus| {
            !status.protected && look.diagnosis.strandable.contains(&status.target)
        };
        !plan
            .steps
            .iter()
            .any(|step| !step.missing().is_empty() || step.is_declined() || step.is_uncovered())
            && policy.only.is_empty()
            && !policy.allow.contains(&Allowance::Strand)
            && stuck().next().is_some()
            && stuck().all(would_work)
    }

    /// Says what to do about a run that leaves something stuck.
    fn point_the_way(
        &self,
        terms: &Terms,
        plan: &Plan,
        report: &mut Report,
        forbidden: Option<String>,
        strandable: bool,
    ) {
        let timed_out = self.state.ending() == Some(&Ending::TimedOut);
        let manual_command = manual_command(report);
        let is_declined =
            self.state.ending() == Some(&Ending::Quit) || plan.steps.iter().any(Step::is_declined);
        if let Some(step) = forbidden {
            report.notes.push(format!(
                "You have no right to {step}. An administrator can run the next command."
            ));
            report.next = Some(terms.onward(plan));
        } else if plan.steps.iter().any(Step::is_uncovered) {
            report.notes.push(
                "The targets need more than the saved plan covers. The next command saves a new one for review.".into(),
            );
            report.next = Some(terms.onward(plan));
        } else if is_declined {
            report
                .notes
                .push("What you declined was not done. The next command asks again.".into());
            report.next = Some(terms.again(plan, BTreeSet::new()));
        } else if !plan.choices.is_empty()
            || !Invocation::wanted(plan).is_empty()
            || (timed_out && manual_command.is_none())
        {
            report.next = Some(terms.onward(plan));
        } else if manual_command.is_some() {
            report.next = manual_command;
        } else if strandable {
            let note = "No safe repair is left. As a last resort, --allow strand forces a namespace away, and leaves its objects in etcd.";
            report.notes.push(note.into());
        }
    }

    /// The gravest reason for which the run has failed, if it has.
    fn error(&mut self, terms: &Terms) -> Option<Error> {
        let invocation = terms.resume.invocation;
        if self.state.owed().next().is_some() {
            let what = some_of(
                self.state
                    .owed()
                    .map(|(object, change)| format!("{object} ({change})")),
                5,
            );
            let why = self
                .restore_error
                .take()
                .map(|error| format!(": {}", error.message))
                .unwrap_or_default();
            let error = Error::new(format!(
                "could not take back the temporary change to {what}{why}"
            ));
            return Some(error.hint(format!("run: {}", invocation.command(&terms.restore))));
        }
        if let Some(error) = self.interruption.take().or(self.restore_error.take()) {
            return Some(error);
        }
        match self.state.ending()? {
            Ending::Objected(objection) => Some(objection_error(objection, invocation)),
            Ending::NobodyToAsk => Some(
                Error::usage("there is no terminal to ask on, so nothing was changed")
                    .hint("pass --yes, or --dry-run to see the plan"),
            ),
            Ending::Unreachable(failure) => Some(self.driver.error(failure)),
            Ending::TimedOut if self.look.is_none() || self.state.order().mode == Mode::DryRun => {
                Some(Clock::too_slow())
            }
            Ending::Finished | Ending::TimedOut | Ending::Quit | Ending::Interrupted => {
                let look = self
                    .look
                    .as_ref()
                    .filter(|_| self.state.order().mode != Mode::DryRun)?;
                let unreadable = look
                    .diagnosis
                    .targets
                    .iter()
                    .any(|status| status.state == TargetState::Unknown);
                let gap = look
                    .gaps
                    .iter()
                    .find(|gap| unreadable && gap.why != FailureKind::Forbidden)?;
                Some(Error::new(format!(
                    "cannot read {}: {}",
                    gap.what, gap.detail
                )))
            }
        }
    }
}

/// Waiting again would end in the same way, so the next command offers to overrule a controller that shows no work.
fn give_up_waiting(finding: &mut Finding) {
    let is_silent = |verdict: &&mut Verdict| {
        verdict.state == ControllerState::Running
            && verdict.standing == Standing::Plain
            && !verdict
                .evidence
                .iter()
                .any(|sign| matches!(sign, Evidence::KeepsChanging | Evidence::ReportsProgress(_)))
    };
    let is_awaited = finding.waits_on.is_empty() && finding.outlook == Outlook::Progressing;
    if let Some(verdict) = finding
        .controller
        .as_mut()
        .filter(is_silent)
        .filter(|_| is_awaited)
    {
        (verdict.standing, finding.outlook) = (Standing::Outwaited, Outlook::Stuck);
        if let Some(workload) = verdict.workload.clone() {
            *finding = finding.clone().suggest_kubectl(
                "logs",
                &workload,
                &["--all-containers", "--tail=200"],
            );
        }
    }
}

fn objection_error(objection: &Objection, invocation: &Invocation) -> Error {
    match objection {
        Objection::Protected(target) => {
            let home = target.namespace_or_self().unwrap_or_default();
            Error::usage(format!(
                "namespace {home} is protected by the label unwedge.io/protect=true"
            ))
            .hint("leave it out, or take the label off first")
        }
        Objection::Misnamed(named, meant) => {
            let empty = Suggestion::unwedge("empty", Scope::Named(vec![(**meant).clone()]))
                .with(["--dry-run"]);
            Error::new(format!(
                "{named} does not exist, but {meant} does, so nothing was changed"
            ))
            .hint(format!(
                "if that is the one, run: {}",
                invocation.command(&empty)
            ))
        }
        Objection::Active(target) => {
            let error = Error::usage(format!(
                "{target} is Active, and fix only repairs what is already being deleted"
            ));
            if target.is_namespace() {
                error.hint(format!(
                    "`{}` would delete it. To repair what is stuck in it, run: {}",
                    invocation.command(&Suggestion::unwedge(
                        "teardown",
                        Scope::namespace(&target.name)
                    )),
                    invocation.command(&Suggestion::unwedge(
                        "fix",
                        Scope::Inside(target.name.clone())
                    ))
                ))
            } else if target.resource == CRDS {
                error.hint(format!(
                    "to delete its objects safely, run: {}",
                    invocation.command(&Suggestion::unwedge(
                        "empty",
                        Scope::Type(target.name.clone().into())
                    ))
                ))
            } else {
                error.hint("delete it first, if it is meant to go")
            }
        }
    }
}
