//! Runs a rescue: holds, saves, asks, and then writes what `engine::rescue` says until nothing is left.
//!
//! `history` finds the revision from just before the deletion, and `sweep` what went ahead of it. `reader` lists objects,
//! `recall` opens earlier runs, `save` gathers and backs up the copies, `last_pass` reads what may slow the namespace
//! controller, and `conclusion` makes the report. What to write is decided in `diagnose::rescue`.

mod conclusion;
mod history;
mod last_pass;
mod reader;
mod recall;
mod save;
mod sweep;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use jiff::Timestamp;
use tokio::time::sleep;

pub use self::conclusion::Commands;
pub use self::reader::Reader;
use crate::catalog::Catalog;
use crate::cluster::Archive;
use crate::diagnose::rescue::{
    Assessment, Deed, Evidence, Past, Phase, Present, Saved, Subject, assess,
};
use crate::engine::rescue::{Awaited, Move, Progress};
use crate::engine::{Batch, Consent, Dispatch, Mode, WriteOutcome};
use crate::error::{Error, Result};
use crate::execute::Executor;
use crate::journal::{Journal, PrivateKey};
use crate::model::{Allowance, ClusterId, Gap, Leak, Target, TargetState, Tick};
use crate::plan::Step;
use crate::report::{Outcome, Report, StepReport, words};
use crate::ui::Ui;

/// What was asked for.
pub struct Order {
    pub subject: Subject,
    pub run: String,
    pub cluster: ClusterId,
    pub mode: Mode,
    pub allow: BTreeSet<Allowance>,
    pub is_save_only: bool,
    /// `--run`.
    pub named_run: Option<String>,
    /// Where earlier runs are recorded.
    pub log: Option<PathBuf>,
    pub keys: Vec<PrivateKey>,
    /// Whether the backups have secret values, sealed or not.
    pub keeps_values: bool,
}

/// The two questions of a rescue, for the person at the terminal.
pub trait Confirmation {
    async fn may_hold(&self, steps: &[Step]) -> Result<bool>;
    async fn may_rebuild(&self, report: &Report) -> Result<bool>;
}

/// How far a rescue came.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Holding,
    Saved,
    /// Something could not be saved, and `data-loss` was not allowed.
    Incomplete,
    /// An earlier run's backups may be of the deletion that is meant, and nothing shows it.
    NeedsRun,
    Declined,
    Rebuilding,
    TimedOut,
}

/// One rescue, or its dry run.
pub struct Rescue<'a, A> {
    api: &'a A,
    ui: &'a Ui,
    order: Order,
    catalog: Rc<Catalog>,
    /// `None` in a dry run.
    executor: Option<Executor<'a, A>>,
    reader: Reader,
    deadline: Tick,
    stage: Stage,
    progress: Progress,
    past: Past,
    saved: Saved,
    /// The saved objects that are in this run's backups.
    backed_up: BTreeSet<Target>,
    present: Present,
    assessment: Assessment,
    /// When the deletion began, where that is known.
    deleted: Option<Timestamp>,
    /// The answer to the first question.
    is_hold_agreed: Option<bool>,
    /// What is missing from the history.
    gaps: Vec<Gap>,
    /// What could be there, and is not saved.
    unsaved: Vec<Gap>,
    /// A run whose backups may hold what the history no longer does.
    suggested_run: Option<String>,
    steps: Vec<StepReport>,
    leaks: BTreeSet<Leak>,
}

impl<'a, A: Archive> Rescue<'a, A> {
    /// `present` is what the `reader` has just read.
    pub fn new(
        api: &'a A,
        ui: &'a Ui,
        order: Order,
        catalog: Rc<Catalog>,
        journal: Option<Journal>,
        (reader, present): (Reader, Present),
        deadline: Tick,
    ) -> Self {
        Self {
            api,
            ui,
            catalog,
            executor: journal.map(|journal| Executor::new(api, journal, &order.run)),
            reader,
            deadline,
            stage: Stage::Holding,
            progress: Progress::new(order.allow.clone()),
            past: Past::default(),
            saved: Saved::default(),
            backed_up: BTreeSet::new(),
            present,
            assessment: Assessment::default(),
            deleted: None,
            is_hold_agreed: None,
            gaps: Vec::new(),
            unsaved: Vec::new(),
            suggested_run: None,
            steps: Vec::new(),
            leaks: BTreeSet::new(),
            order,
        }
    }

    /// The first step, which takes nothing but the first look: sets the volumes to `Retain`.
    pub async fn hold_volumes(&mut self, user: &impl Confirmation) -> Result<()> {
        self.check_subject()?;
        self.assess();
        self.drive(Phase::Hold, user).await
    }

    /// All the rest. `catalog` has the team's entries too, or says why it has not.
    pub async fn go_on(
        &mut self,
        catalog: impl Future<Output = Result<Rc<Catalog>>>,
        user: &impl Confirmation,
        commands: &Commands<'_>,
    ) -> Result<()> {
        self.save(catalog, user).await?;
        if self.stage != Stage::Saved
            || self.order.is_save_only
            || self.assessment.writes.is_empty()
        {
            return Ok(());
        }
        if self.is_hold_agreed == Some(false) {
            self.stage = Stage::Declined;
            return Ok(());
        }
        match self.order.mode {
            Mode::DryRun | Mode::Nobody => return Ok(()),
            Mode::Flag => {}
            Mode::Terminal => {
                let mut preview = Report::default();
                self.describe(commands, &mut preview);
                if !self.ask(user.may_rebuild(&preview)).await? {
                    self.stage = Stage::Declined;
                    return Ok(());
                }
                self.is_hold_agreed = Some(true);
                self.look().await?;
            }
        }
        self.stage = Stage::Rebuilding;
        self.drive(Phase::Finish, user).await
    }

    fn check_subject(&self) -> Result<()> {
        let subject = &self.order.subject;
        let (name, target) = (&subject.namespace, subject.target());
        if let Some(failure) = self.present.unread.get(&target.resource) {
            return Err(Error::new(format!("cannot read {target}: {failure}"))
                .hint("a rescue takes an administrator's rights"));
        }
        let home = self.present.state_of(&Target::of_namespace(name));
        if subject.claim.is_some() && matches!(home, TargetState::Terminating | TargetState::Gone) {
            return Err(Error::usage(format!(
                "namespace {name} has been deleted too, so no claim can be made in it"
            ))
            .hint(format!("rescue all of it, by naming {name} alone")));
        }
        Ok(())
    }

    fn assess(&mut self) {
        self.progress
            .pass
            .observe(&self.order.subject, &self.saved.items, &self.present);
        self.assessment = assess(Evidence {
            subject: &self.order.subject,
            saved: &self.saved,
            present: &self.present,
            past: &self.past,
            is_pass_unfinished: self.progress.pass.is_unfinished(),
            catalog: &self.catalog,
        });
    }

    async fn look(&mut self) -> Result<()> {
        self.present = self.reader.look(self.api, &self.catalog).await?;
        self.assess();
        Ok(())
    }

    /// The time that a person takes to answer does not count toward `--timeout`.
    async fn ask(&mut self, question: impl Future<Output = Result<bool>>) -> Result<bool> {
        let asked = self.api.now().tick;
        let answer = question.await;
        self.deadline = self.deadline + self.api.now().tick.since(asked);
        answer
    }

    /// Writes and looks in turn, up to the phase `last`.
    async fn drive(&mut self, last: Phase, user: &impl Confirmation) -> Result<()> {
        while self.executor.is_some() {
            let now = self.api.now().tick;
            if last > Phase::Hold && now >= self.deadline {
                self.stage = Stage::TimedOut;
                break;
            }
            // Once the old namespace has gone, stopping would only leave things worse.
            let is_terminating =
                self.present.state_of(&self.order.subject.target()) == TargetState::Terminating;
            if last > Phase::Hold && is_terminating && self.is_save_incomplete() {
                self.stage = Stage::Incomplete;
                break;
            }
            match self.progress.next(&self.assessment, last, now) {
                Move::Stop => break,
                // The history is running out, so a hold that has failed is tried again after the save.
                Move::Wait(..) if last == Phase::Hold => break,
                Move::Wait(until, awaited) => {
                    self.ui.status(awaited_phrase(awaited));
                    sleep(until.since(now)).await;
                }
                Move::Write(steps) => {
                    if last == Phase::Hold && !self.may_hold(&steps, user).await? {
                        break;
                    }
                    self.write(steps).await?;
                }
            }
            self.look().await?;
        }
        Ok(())
    }

    async fn may_hold(&mut self, steps: &[Step], user: &impl Confirmation) -> Result<bool> {
        if self.order.mode == Mode::Terminal && self.is_hold_agreed.is_none() {
            self.is_hold_agreed = Some(self.ask(user.may_hold(steps)).await?);
        }
        Ok(self.is_hold_agreed != Some(false))
    }

    fn is_save_incomplete(&self) -> bool {
        let lacks_something = !self.unsaved.is_empty() || !self.present.unread.is_empty();
        lacks_something && !self.order.allow.contains(&Allowance::DataLoss)
    }

    fn consent(&self) -> Consent {
        if self.order.mode == Mode::Terminal {
            Consent::Prompt
        } else {
            Consent::Flag
        }
    }

    async fn write(&mut self, steps: Vec<Step>) -> Result<()> {
        let consent = self.consent();
        let dispatches = steps.into_iter().map(|step| Dispatch {
            step,
            consent,
            send_by: None,
        });
        let batch = Batch {
            dispatches: dispatches.collect(),
            expires: Timestamp::MAX,
        };
        let Self {
            api,
            ui,
            executor: Some(executor),
            progress,
            past,
            steps,
            leaks,
            ..
        } = self
        else {
            return Ok(());
        };
        let mut listener = |step: &Step, outcome: WriteOutcome, _: Option<&serde_json::Value>| {
            let remedy = &step.remedy;
            progress.record(step, &outcome, api.now().tick);
            if outcome.may_have_applied() {
                leaks.extend(remedy.leaks.iter().cloned());
                past.note(&Deed {
                    action: remedy.action.name(),
                    object: &remedy.object,
                    finalizer: remedy.action.finalizer(),
                    has_leaks: !remedy.leaks.is_empty(),
                    is_certain: outcome == WriteOutcome::Done,
                    is_ours: true,
                });
            }
            match outcome {
                WriteOutcome::Done if Ui::is_watched() => ui.spin(&words::step(step)),
                WriteOutcome::Done => ui.say(&format!("done: {}", words::step(step))),
                WriteOutcome::Failed(failure) => {
                    return ui.say(&format!("failed: {}: {failure}", words::step(step)));
                }
                WriteOutcome::Skipped(_) => return,
            }
            steps.push(StepReport::new(step, Outcome::Done, None));
        };
        api.try_again();
        executor.apply(&batch, &mut listener).await
    }
}

fn awaited_phrase(awaited: Awaited) -> &'static str {
    match awaited {
        Awaited::NamespaceController => "waiting for the namespace controller to end its last pass",
        Awaited::Retry => "waiting to try a write again",
        Awaited::Kubernetes => "waiting for claims to be bound, and old pods to stop",
    }
}
