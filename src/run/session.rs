//! Does what the engine says, and tells it what came of that. Nothing is decided here.

use serde::Deserialize;
use serde_json::Value;
use tokio::time::sleep;

use super::driver::Driver;
use super::progress_log::ProgressLog;
use super::results::RunResults;
use crate::catalog::Catalog;
use crate::cluster::Api;
use crate::diagnose::{CommandKind, Context, Settings, diagnose, identify};
use crate::engine::{
    Answer, Awaited, Batch, Ending, Mode, Next, Observation, Pause, Question, Reply, State,
    WriteOutcome, next, record,
};
use crate::error::{Error, Result};
use crate::execute::{
    Executor, {self},
};
use crate::journal::Journal;
use crate::model::{Failure, FailureKind, Refresh, Target};
use crate::plan::{Plan, Step};
use crate::snapshot::{Metadata, Snapshot};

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

/// One writing run, or its dry run, from the first read to the last write.
pub struct Session<'a, A> {
    pub(super) state: State,
    pub(super) driver: Driver<'a, A>,
    settings: &'a Settings<'a>,
    /// `None` in a dry run.
    pub(super) executor: Option<Executor<'a, A>>,
    pub(super) observation: Option<Observation>,
    pub(super) results: RunResults,
    progress: ProgressLog,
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
            observation: None,
            results: RunResults::default(),
            progress: ProgressLog::default(),
            interruption: None,
            restore_error: None,
        }
    }

    pub async fn run(&mut self, user: &impl Interaction) {
        loop {
            let now = self.driver.now();
            let task = next(&self.state, self.observation.as_ref(), now);
            self.progress.tell(
                &task,
                &self.state,
                self.observation.as_ref(),
                &self.driver,
                user.is_present(),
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
                error = user.interrupt(), if interruptible => Err(error),
                result = self.perform(task, user) => result,
                () = sleep(remaining), if timed => Ok(()),
            };
            self.record_unanswered_writes();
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

    /// A signal or the deadline can drop a batch while some of its requests are under way.
    fn record_unanswered_writes(&mut self) {
        let Some(executor) = &mut self.executor else {
            return;
        };
        let unanswered = WriteOutcome::Failed(Failure::new(
            FailureKind::NoAnswer,
            "no answer had come when the run ended",
        ));
        for step in executor.abandon() {
            self.results.note(&step, &unanswered, self.driver.ui);
            self.record(Reply::Wrote(&step, &unanswered));
        }
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.state.order().mode == Mode::DryRun
    }

    /// Whether the target has gone, and another object has its name.
    pub fn is_replaced(&self, target: &Target) -> bool {
        self.observation
            .iter()
            .flat_map(|observation| &observation.diagnosis.targets)
            .any(|status| status.replaced && status.target == *target)
    }

    /// The plan for the latest observation.
    pub fn plan(&self) -> Option<Plan> {
        Some(self.state.plan(self.observation.as_ref()?))
    }

    fn record(&mut self, reply: Reply) {
        record(&mut self.state, reply, self.driver.now());
    }

    async fn perform(&mut self, task: Next, user: &impl Interaction) -> Result<()> {
        match task {
            Next::Identify => match self
                .driver
                .read(|view| identify(view, self.state.targets()))
                .await
            {
                Ok((uids, _)) => self.record(Reply::Identified(uids)),
                Err(failure) => self.record(Reply::LookFailed(failure)),
            },
            Next::Observe(refresh) => match self.observe(refresh).await {
                Ok(observation) => {
                    self.record(Reply::Looked(&observation));
                    self.results
                        .keep(&observation.diagnosis, self.observation.is_none());
                    self.driver.show_reads = false;
                    self.observation = Some(observation);
                }
                Err(failure) => self.record(Reply::LookFailed(failure)),
            },
            Next::Ask(question) => {
                let asked = self.driver.now().tick;
                let answer = user.answer(question).await?;
                self.progress.hear(&answer);
                self.record(Reply::Answered(answer, self.driver.now().tick.since(asked)));
            }
            Next::Write(batch) => self.write(&batch).await?,
            Next::Rehearse(steps) => {
                let mut failures = self.try_dry_run(steps).await?;
                // Its dry run is also a report, for people who may only read.
                failures.retain(|(_, failure)| {
                    self.settings.command_kind != CommandKind::Empty
                        || failure.kind != FailureKind::Forbidden
                });
                self.record(Reply::Rehearsed(&failures));
                self.results.foresee(&failures);
            }
            Next::Wait(pause) => self.wait(pause, user).await,
            Next::Close(ending) => self.record(Reply::Closed(ending)),
            Next::Done => {}
        }
        Ok(())
    }

    async fn wait(&mut self, pause: Pause, user: &impl Interaction) {
        let is_waived = tokio::select! {
            biased;
            () = user.impatience(), if matches!(pause.awaited, Awaited::Grace(..)) => true,
            () = sleep(pause.until.since(self.driver.now().tick)) => false,
        };
        let reply = match &self.observation {
            Some(observation) if is_waived => Reply::Waived(observation),
            _ => Reply::Waited(pause),
        };
        record(&mut self.state, reply, self.driver.now());
    }

    async fn observe(&mut self, refresh: Refresh) -> Result<Observation, Failure> {
        let (settings, state, driver) = (self.settings, &self.state, &mut self.driver);
        let began = driver.now();
        // The first observation goes on from what was read to choose the targets.
        if let Some(api) = driver.api
            && self.observation.is_some()
        {
            api.try_again();
            let snapshot = &mut driver.snapshot;
            let namespaces = state
                .targets()
                .iter()
                .filter_map(|target| target.namespace.clone())
                .collect();
            snapshot.forget(refresh, &settings.targets, &namespaces);
            let retries_broken_apis =
                refresh > Refresh::Targets && !snapshot.discovery.broken.is_empty();
            if refresh == Refresh::Everything || retries_broken_apis {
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
            results,
            ..
        } = self
        else {
            return Err(Error::new(
                "a run without a log or without a cluster cannot write",
            ));
        };
        api.try_again();
        let result = executor
            .apply(
                batch,
                &mut |step: &Step, outcome: WriteOutcome, reply: Option<&Value>| {
                    note_own_write(snapshot, catalog, step, &outcome, reply);
                    results.note(step, &outcome, ui);
                    record(state, Reply::Wrote(step, &outcome), api.now());
                },
            )
            .await;
        results.end_batch();
        result
    }

    async fn try_dry_run(&mut self, steps: Vec<Step>) -> Result<Vec<(Step, Failure)>> {
        let (harmless, _) = self
            .driver
            .diagnose(self.settings, |cx| honouring_dry_run(&cx, &steps))
            .await?;
        match self.driver.api {
            Some(api) if self.settings.dry_runs => {
                Ok(execute::try_dry_run(api, harmless, &self.state.order().run).await)
            }
            _ => Ok(Vec::new()),
        }
    }
}

fn honouring_dry_run(cx: &Context, steps: &[Step]) -> Vec<Step> {
    steps
        .iter()
        .filter(|step| cx.honours_dry_run(&step.remedy.object))
        .cloned()
        .collect()
}

/// Tells the snapshot of the run's own write, so that it is not taken for the work of a controller.
fn note_own_write(
    snapshot: &mut Snapshot,
    catalog: &Catalog,
    step: &Step,
    outcome: &WriteOutcome,
    reply: Option<&Value>,
) {
    let id = &step.remedy.object;
    if let Some(finalizer) = step.remedy.action.finalizer()
        && outcome.may_have_applied()
    {
        snapshot.activity.removed(&id.uid, finalizer);
    }
    let metadata = reply.and_then(|reply| Metadata::deserialize(&reply["metadata"]).ok());
    if let Some((api_type, metadata)) = snapshot.discovery.find(&id.resource).zip(metadata) {
        snapshot
            .activity
            .wrote(&metadata.into_object(api_type, &id.api_version, catalog));
    }
}
