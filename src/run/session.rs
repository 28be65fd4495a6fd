//! Does what the engine says, and tells it what came of that. Nothing is decided here.

use serde::Deserialize;
use serde_json::Value;
use tokio::time::sleep;

use super::driver::Driver;
use super::progress_log::ProgressLog;
use super::results::RunResults;
use crate::cluster::Api;
use crate::diagnose::{CommandKind, Context, Settings, diagnose, identify};
use crate::engine::{
    Answer, Awaited, Batch, Ending, Next, Observation, Pause, Question, Reply, State, WriteOutcome,
    next, record,
};
use crate::error::{Error, Result};
use crate::execute::{
    Executor, {self},
};
use crate::journal::Journal;
use crate::model::{Failure, FailureKind, Refresh, Target};
use crate::plan::{Plan, Step};
use crate::snapshot::Metadata;

/// Whoever started the run.
pub trait Interaction {
    async fn answer(&self, question: Question) -> Result<Answer>;

    /// Whether they are at a keyboard.
    fn is_present(&self) -> bool;

    /// Returns once they want no more of `--grace`.
    async fn impatience(&self);

    /// Returns once they want the run to end, with the error to end it with.
    async fn interrupt(&self) -> Error;
}

pub struct Session<'a, A> {
    pub(super) state: State,
    pub(super) driver: Driver<'a, A>,
    settings: &'a Settings<'a>,
    /// `None` in a dry run.
    pub(super) executor: Option<Executor<'a, A>>,
    pub(super) look: Option<Observation>,
    pub(super) ledger: RunResults,
    narrator: ProgressLog,
    /// What ended the run from outside, and what ended the final restore.
    pub(super) interruption: Option<Error>,
    pub(super) restore_error: Option<Error>,
}

impl<'a, A: Api> Session<'a, A> {
    pub fn new(
        state: State,
        driver: Driver<'a, A>,
        settings: &'a Settings<'a>,
        journal: Option<Journal>,
    ) -> Self {
        let executor = driver
            .api
            .zip(journal)
            .map(|(api, journal)| Executor::new(api, journal, &state.order().run));
        Self {
            state,
            driver,
            settings,
            executor,
            look: None,
            ledger: RunResults::default(),
            narrator: ProgressLog::default(),
            interruption: None,
            restore_error: None,
        }
    }

    pub async fn run(&mut self, person: &impl Interaction) {
        loop {
            let now = self.driver.now();
            let task = next(&self.state, self.look.as_ref(), now);
            self.narrator.tell(
                &task,
                &self.state,
                self.look.as_ref(),
                &self.driver,
                person.is_present(),
            );
            let closing = self.state.ending().is_some();
            // The time that a person takes to answer does not count, and a restore that is under way is let finish.
            let (timed, interruptible) = match task {
                Next::Done => return,
                Next::Ask(_) => (false, true),
                Next::Write(_) => (true, !closing),
                _ => (true, true),
            };
            let remaining = self.state.deadline().since(now.tick);
            let result = tokio::select! {
                biased;
                error = person.interrupt(), if interruptible => Err(error),
                result = self.perform(task, person) => result,
                () = sleep(remaining), if timed => Ok(()),
            };
            let unanswered = WriteOutcome::Failed(Failure::new(
                FailureKind::NoAnswer,
                "no answer had come when the run ended",
            ));
            for step in self
                .executor
                .iter_mut()
                .flat_map(Executor::abandon)
                .collect::<Vec<_>>()
            {
                self.ledger.note(&step, &unanswered, self.driver.ui);
                self.record(Reply::Wrote(&step, &unanswered));
            }
            match result {
                Ok(()) => {}
                Err(error) if closing => {
                    self.restore_error = Some(error);
                    return;
                }
                Err(error) => {
                    self.interruption = Some(error);
                    self.record(Reply::Closed(Ending::Interrupted));
                }
            }
        }
    }

    pub fn is_replaced(&self, target: &Target) -> bool {
        self.look
            .iter()
            .flat_map(|look| &look.diagnosis.targets)
            .any(|status| status.replaced && status.target == *target)
    }

    /// The plan for the latest look.
    pub fn plan(&self) -> Option<Plan> {
        Some(self.state.plan(self.look.as_ref()?))
    }

    fn record(&mut self, reply: Reply) {
        record(&mut self.state, reply, self.driver.now());
    }

    async fn perform(&mut self, task: Next, person: &impl Interaction) -> Result<()> {
        match task {
            Next::Identify => match self
                .driver
                .read(|view| identify(view, self.state.targets()))
                .await
            {
                Ok((uids, _)) => self.record(Reply::Identified(uids)),
                Err(failure) => self.record(Reply::LookFailed(failure)),
            },
            Next::Observe(refresh) => match self.look(refresh).await {
                Ok(look) => {
                    self.record(Reply::Looked(&look));
                    self.ledger.keep(&look.diagnosis, self.look.is_none());
                    self.driver.show_reads = false;
                    self.look = Some(look);
                }
                Err(failure) => self.record(Reply::LookFailed(failure)),
            },
            Next::Ask(question) => {
                let asked = self.driver.now().tick;
                let answer = person.answer(question).await?;
                self.narrator.hear(&answer);
                self.record(Reply::Answered(answer, self.driver.now().tick.since(asked)));
            }
            Next::Write(batch) => self.write(&batch).await?,
            Next::Rehearse(steps) => {
                let mut failures = self.try_dry_run(steps).await?;
                // Its dry run is also a report, for people who may only read.
                failures.retain(|(_, failure)| {
                    self.settings.aim != CommandKind::Empty
                        || failure.kind != FailureKind::Forbidden
                });
                self.record(Reply::Rehearsed(&failures));
                self.ledger.foresee(&failures);
            }
            Next::Wait(pause) => self.wait(pause, person).await,
            Next::Close(ending) => self.record(Reply::Closed(ending)),
            Next::Done => {}
        }
        Ok(())
    }

    async fn wait(&mut self, pause: Pause, person: &impl Interaction) {
        let is_waived = tokio::select! {
        biased;
        () = person.impatience(), if matches!(pause.awaited, Awaited::Grace(..)) => true,
        () = sleep(pause.until.since(self.driver.now().tick)) => false,
        };
        let reply = self
            .look
            .as_ref()
            .filter(|_| is_waived)
            .map_or(Reply::Waited(pause), Reply::Waived);
        record(&mut self.state, reply, self.driver.now());
    }

    async fn look(&mut self, refresh: Refresh) -> Result<Observation, Failure> {
        let (settings, state, driver) = (self.settings, &self.state, &mut self.driver);
        let began = driver.now();
        // The first look goes on from what was read to choose the targets.
        if let Some(api) = driver.api.filter(|_| self.look.is_some()) {
            api.try_again();
            let snapshot = &mut driver.snapshot;
            let homes = state
                .targets()
                .iter()
                .filter_map(|target| target.namespace.clone())
                .collect();
            snapshot.forget(refresh, &settings.targets, &homes);
            if refresh == Refresh::Everything
                || (refresh > Refresh::Targets && !snapshot.discovery.broken.is_empty())
            {
                snapshot.discovery = api.discover().await?;
            }
        }
        let (diagnosis, gaps) = driver
            .read(|view| {
                diagnose(
                    Context {
                        view,
                        settings,
                        memory: state.memory(),
                    },
                    state.targets(),
                )
            })
            .await?;
        Ok(Observation {
            diagnosis,
            gaps,
            refresh,
            began,
        })
    }

    async fn write(&mut self, batch: &Batch) -> Result<()> {
        let Self {
            executor: Some(executor),
            driver:
                Driver {
                    api: Some(api),
                    snapshot,
                    catalog,
                    ui,
                    ..
                },
            state,
            ledger,
            ..
        } = self
        else {
            return Err(Error::new(
                "a run without a log or without a cluster cannot write",
            ));
        };
        let mut listener = |step: &Step, fate: WriteOutcome, reply: Option<&Value>| {
            let id = &step.remedy.object;
            if let Some(finalizer) = step
                .remedy
                .action
                .finalizer()
                .filter(|_| fate.may_have_applied())
            {
                snapshot.activity.removed(&id.uid, finalizer);
            }
            let metadata = reply.and_then(|reply| Metadata::deserialize(&reply["metadata"]).ok());
            if let Some((of, metadata)) = snapshot.discovery.find(&id.resource).zip(metadata) {
                snapshot
                    .activity
                    .wrote(&metadata.into_object(of, &id.api_version, catalog));
            }
            ledger.note(step, &fate, ui);
            record(state, Reply::Wrote(step, &fate), api.now());
        };
        api.try_again();
        let result = executor.apply(batch, &mut listener).await;
        ledger.end_batch();
        result
    }

    async fn try_dry_run(&mut self, steps: Vec<Step>) -> Result<Vec<(Step, Failure)>> {
        let harmless = |cx: Context| {
            Vec::from_iter(
                steps
                    .iter()
                    .filter(|step| cx.honours_dry_run(&step.remedy.object))
                    .cloned(),
            )
        };
        let (steps, _) = self.driver.look(self.settings, harmless).await?;
        let Some(api) = self.driver.api.filter(|_| self.settings.dry_runs) else {
            return Ok(Vec::new());
        };
        Ok(execute::try_dry_run(api, steps, &self.state.order().run).await)
    }
}
