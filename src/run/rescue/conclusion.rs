//! Ends a rescue: fills in its report, and closes its record in the audit log.

use std::collections::BTreeSet;

use super::{Rescue, Stage};
use crate::cluster::Archive;
use crate::diagnose::rescue::Phase;
use crate::engine::{Mode, WriteOutcome};
use crate::error::{Exit, Result};
use crate::journal::Closing;
use crate::model::resource::VOLUMES;
use crate::model::{
    Allowance, FailureKind, Fate, Gap, Kept, KeptBecause, Loss, ObjectRef, Program, Scope,
    Suggestion, TargetStatus,
};
use crate::report::{
    Invocation, Layout, LostReport, Outcome, Report, RescueReport, StepReport, words,
};
use crate::run::notes;

/// What it takes to write the commands that a rescue suggests.
pub struct Commands<'a> {
    pub invocation: &'a Invocation,
    /// The same rescue, without `--allow`, `--run` and `--save-only`.
    pub same: Suggestion,
    /// The flag that names the audit log.
    pub log_args: Vec<String>,
}

impl Commands<'_> {
    /// Makes a saved object anew, without its data.
    fn anew(&self, run: &str, id: &ObjectRef) -> String {
        let mut args = vec![
            "backup".into(),
            run.into(),
            format!("{}/{}", id.resource, id.name),
        ];
        args.extend(
            id.ns()
                .into_iter()
                .flat_map(|namespace| ["-n".into(), namespace.into()]),
        );
        let print = Suggestion::unwedge("log", Scope::Changes)
            .with(args)
            .with(self.log_args.clone());
        let apply = Suggestion {
            program: Program::Kubectl,
            ..Suggestion::unwedge("apply", Scope::Changes).with(["-f", "-"])
        };
        format!(
            "{} | {}",
            self.invocation.command(&print),
            self.invocation.command(&apply)
        )
    }
}

impl<A: Archive> Rescue<'_, A> {
    /// Puts where the rescue stands into a report.
    pub(super) fn describe(&self, commands: &Commands, report: &mut Report) {
        let target = self.order.subject.target();
        let mut rescue = RescueReport {
            saved: self
                .saved
                .items
                .keys()
                .filter(|key| key.resource != VOLUMES)
                .count(),
            has_history: self.saved.revision.is_some(),
            todo: words::chores(&self.assessment.chores),
            has_begun: matches!(self.stage, Stage::Rebuilding | Stage::TimedOut),
            ..RescueReport::default()
        };
        for (id, fate) in self.assessment.fates.iter().cloned() {
            match fate {
                Fate::Safe => rescue.safe.push(id),
                Fate::Back => rescue.restored.push(id),
                Fate::Replaced => rescue.replaced.push(id),
                Fate::Returns | Fate::Unread => rescue.pending.push(id),
                Fate::NotRun => rescue.not_run.push(id),
                Fate::Remade | Fate::Dropped => {}
                Fate::Lost(why, data) => {
                    let can_be_made = !matches!(why, Loss::NoValues | Loss::Displaced)
                        && self.backed_up.contains(&(&id).into());
                    let command = can_be_made.then(|| commands.anew(&self.order.run, &id));
                    rescue.lost.push(LostReport {
                        object: id,
                        why,
                        data,
                        command,
                    });
                }
            }
        }
        report.rescue = Some(rescue);
        report.layout = Layout::Rescue;
        report.cluster = self.order.cluster.clone();
        report.now = Some(self.present.at.server);
        report.targets = vec![TargetStatus {
            since: self.deleted,
            ..TargetStatus::new(&target, self.present.state_of(&target))
        }];
        let safe = self.assessment.safe.iter().cloned();
        report.kept = safe
            .map(|thing| Kept {
                why: KeptBecause::Policy,
                thing,
            })
            .collect();
        report.leaks = self.leaks.iter().cloned().collect();
        report.gaps = self.all_gaps();
        report.complete = report.gaps.is_empty();
        report.steps = self.steps.clone();
        for (_, step) in self.progress.steps(&self.assessment) {
            report.steps.push(match self.progress.outcome(&step) {
                Some(WriteOutcome::Failed(failure)) => {
                    StepReport::new(&step, Outcome::Failed, Some(failure.message.clone()))
                }
                Some(WriteOutcome::Skipped(skip)) => {
                    StepReport::new(&step, Outcome::Skipped, Some(words::skip(*skip).into()))
                }
                Some(WriteOutcome::Done) => StepReport::new(
                    &step,
                    Outcome::Failed,
                    Some("it was undone each time".into()),
                ),
                None => StepReport::unsent(&step),
            });
        }
    }

    fn all_gaps(&self) -> Vec<Gap> {
        let mut gaps = [self.unsaved.clone(), self.gaps.clone()].concat();
        if self.saved.revision.is_none()
            && gaps.iter().all(|gap| !gap.what.starts_with("the history"))
            && self.stage != Stage::Holding
        {
            let detail = "the server no longer has the time before the deletion".into();
            gaps.push(Gap {
                what: "the history".into(),
                why: FailureKind::Expired,
                detail,
            });
        }
        for (resource, failure) in &self.present.unread {
            gaps.push(Gap {
                what: resource.to_string(),
                why: failure.kind,
                detail: failure.message.clone(),
            });
        }
        gaps
    }

    /// Whether all that was asked for is done, or in a dry run would be.
    fn is_done(&self) -> bool {
        let steps = self.progress.steps(&self.assessment);
        let is_unread = self
            .assessment
            .fates
            .iter()
            .any(|(_, fate)| *fate == Fate::Unread);
        match self.stage {
            Stage::Saved if self.order.mode == Mode::DryRun => {
                !steps.iter().any(|(_, step)| step.is_refused())
            }
            Stage::Saved if self.order.is_save_only => {
                steps.iter().all(|(phase, _)| *phase > Phase::Hold)
            }
            Stage::Saved | Stage::Rebuilding => {
                steps.is_empty() && !self.assessment.is_settling && !is_unread
            }
            Stage::Holding
            | Stage::Incomplete
            | Stage::NeedsRun
            | Stage::Declined
            | Stage::TimedOut => false,
        }
    }

    /// `result` is how the run ended.
    pub fn conclude(
        mut self,
        result: Result<()>,
        commands: &Commands,
        report: &mut Report,
    ) -> Result<Exit> {
        let is_refused = result
            .as_ref()
            .is_err_and(|error| error.exit == Exit::Usage);
        if !is_refused || !self.steps.is_empty() {
            self.describe(commands, report);
            self.advise(commands, report);
        }
        let is_done = self.is_done() && result.is_ok();
        let has_lost = report
            .rescue
            .as_ref()
            .is_some_and(|rescue| !rescue.lost.is_empty());
        let exit = match &result {
            Err(error) => error.exit,
            Ok(()) if self.stage == Stage::NeedsRun => Exit::Uncertain,
            Ok(()) if has_lost || !is_done => Exit::Stuck,
            Ok(()) if !report.complete => Exit::Uncertain,
            Ok(()) => Exit::Clear,
        };
        let mut closed = Ok(());
        if let Some(executor) = &mut self.executor {
            notes::journal(report, &executor.journal);
            let mut closing = Closing::default();
            // With a key, or once the claim's name is free, another try brings back more.
            let mut fates = self.assessment.fates.iter();
            let may_do_more = fates
                .any(|(_, fate)| matches!(fate, Fate::Lost(Loss::NoValues | Loss::Displaced, _)))
                || !self.unsaved.is_empty();
            // Another run must know why the volumes are still held.
            let is_closed = is_done && !self.progress.pass.is_unfinished();
            let list = if is_closed && !may_do_more && !self.order.is_save_only {
                &mut closing.finished
            } else {
                &mut closing.unfinished
            };
            list.push(self.order.subject.target().to_string());
            closed = executor.journal.close(exit.code(), closing);
        }
        result.and(closed).map(|()| exit)
    }

    fn advise(&self, commands: &Commands, report: &mut Report) {
        let mut allow: BTreeSet<Allowance> = self.order.allow.clone();
        for (_, step) in self.progress.steps(&self.assessment) {
            allow.extend(step.missing());
        }
        let note = match self.stage {
            Stage::Incomplete => {
                allow.insert(Allowance::DataLoss);
                Some(
                    "Not everything is saved, so the rescue stops here. Mend that and run it again, or go on without it.",
                )
            }
            Stage::NeedsRun => Some(
                "An earlier run has backups of a deletion of this name. See with `unwedge log show` that it is the one, or name another with --run.",
            ),
            Stage::Declined => Some(
                "It is saved, and nothing more was changed. Its deletion goes on until it is rescued.",
            ),
            Stage::TimedOut => {
                Some("--timeout passed before the work was done. Running again goes on from here.")
            }
            Stage::Saved if self.saved.items.is_empty() => {
                Some("Nothing of it was found. Check the name and --context.")
            }
            Stage::Holding | Stage::Saved | Stage::Rebuilding => None,
        };
        report.notes.extend(note.map(Into::into));
        let mut fates = self.assessment.fates.iter();
        if fates.any(|(_, fate)| matches!(fate, Fate::Lost(Loss::Displaced, _))) {
            let run = self.order.named_run.as_ref().unwrap_or(&self.order.run);
            let again = commands
                .invocation
                .command(&commands.same.clone().with(["--run", run]));
            report.notes.push(format!("To use an old disk, stop what uses the new claim and delete that. Then run: {again}"));
        }
        let is_over = self.is_done()
            && (self.stage == Stage::Rebuilding || self.assessment.writes.is_empty());
        if is_over {
            return;
        }
        let mut next = commands.same.clone();
        if let Some(run) = self
            .order
            .named_run
            .as_ref()
            .or(self.suggested_run.as_ref())
        {
            next = next.with(["--run", run]);
        }
        if !allow.is_empty() {
            next = next.with(["--allow", &Allowance::list(&allow)]);
        }
        report.next = Some(commands.invocation.command(&next));
    }
}
