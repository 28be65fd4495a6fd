//! Says on stderr what a run is about to do, or is waiting for.

use std::collections::BTreeMap;
use std::time::Duration;

use super::driver::Driver;
use crate::cluster::Api;
use crate::engine::{Answer, Awaited, Ending, Mode, Next, Observation, Pause, State};
use crate::model::text::count;
use crate::model::{Cause, Finding, Problem, Severity, Stage};
use crate::plan::destroyed_by;
use crate::report::{
    FindingReport, Invocation, destroy_lines, group_by, kept_lines, objects_phrase, words,
};
use crate::ui::Ui;
use crate::ui::progress_table::ProgressTable;

/// Remembers what has been said, so that nothing is said twice.
#[derive(Default)]
pub struct ProgressLog {
    introduced: bool,
    showed_inventory: bool,
    stages: BTreeMap<String, Stage>,
    explained_grace: bool,
    table: ProgressTable,
}

impl ProgressLog {
    pub fn hear(&mut self, answer: &Answer) {
        if let Answer::Steps {
            approved, declined, ..
        } = answer
        {
            self.table.hear(approved, declined);
        }
    }

    /// `is_present` says that a person can press a key.
    pub fn tell(
        &mut self,
        task: &Next,
        state: &State,
        observation: Option<&Observation>,
        driver: &Driver<impl Api>,
        is_present: bool,
    ) {
        let ui = driver.ui;
        let Some(observation) = observation else {
            return;
        };
        if is_silent(task, state) || !ui.is_talkative() {
            return;
        }
        if !self.introduced {
            self.introduced = true;
            ui.say(&format!("Cluster: {}", driver.snapshot.cluster));
            warn(observation, driver.invocation, ui);
        }
        // Without --yes, the prompt shows it.
        let writes_unasked = matches!(task, Next::Write(_)) && state.order().mode == Mode::Flag;
        if writes_unasked && !self.showed_inventory {
            self.showed_inventory = true;
            show_inventory(state, observation, ui);
        }
        if matches!(task, Next::Write(_) | Next::Wait(_)) {
            self.show_stages(observation, ui);
        }
        if let Next::Wait(pause) = task {
            self.show_wait(pause, state, observation, driver, is_present);
        }
    }

    fn show_stages(&mut self, observation: &Observation, ui: &Ui) {
        for (namespace, stage) in &observation.diagnosis.stages {
            if self.stages.insert(namespace.clone(), *stage) != Some(*stage) {
                ui.say(&format!("{namespace}: stage {stage}"));
            }
        }
        if Ui::is_watched() {
            ui.set_board(self.table.lines(&observation.diagnosis));
        }
    }

    fn show_wait(
        &mut self,
        pause: &Pause,
        state: &State,
        observation: &Observation,
        driver: &Driver<impl Api>,
        is_present: bool,
    ) {
        let ui = driver.ui;
        let status = match pause.awaited {
            Awaited::Server if state.ending().is_some() => {
                "waiting to take back the temporary changes".into()
            }
            Awaited::Server => "waiting for the API server to answer again".into(),
            Awaited::ControllerActivity(objects) => {
                format!(
                    "watching {} for any sign of a controller",
                    count(objects, "object")
                )
            }
            Awaited::Grace(until, objects) => {
                self.show_grace(until.since(driver.now().tick), objects, is_present, ui);
                return;
            }
            Awaited::Progress => awaited_progress(state, observation),
        };
        ui.status(&status);
    }

    fn show_grace(&mut self, left: Duration, objects: usize, is_present: bool, ui: &Ui) {
        if !self.explained_grace {
            self.explained_grace = true;
            let objects = count(objects, "object");
            let time = if Ui::is_watched() {
                "the rest of it".into()
            } else {
                format!(
                    "{}s more (--grace 0s skips that)",
                    left.as_secs_f64().ceil()
                )
            };
            ui.say(&format!("The deletion of {objects} is younger than --grace. A controller may only be slow, so it gets {time}."));
        }
        let how = if is_present {
            "Enter goes now"
        } else {
            "--grace 0s skips this"
        };
        ui.count_down(&format!("giving any controller its time ({how}):"), left);
    }
}

/// A dry run, and a run that is refused outright, have no progress to show.
fn is_silent(task: &Next, state: &State) -> bool {
    state.order().mode == Mode::DryRun
        || matches!(task, Next::Close(Ending::Objected(_)))
        || matches!(state.ending(), Some(Ending::Objected(_)))
}

fn show_inventory(state: &State, observation: &Observation, ui: &Ui) {
    let plan = state.plan(observation);
    let destroys = destroyed_by(plan.all_steps().filter(|step| !step.is_refused()));
    for line in destroy_lines(&observation.diagnosis.inventory.billed, destroys) {
        ui.say(&format!("to destroy: {line}"));
    }
    for line in kept_lines(&observation.diagnosis.inventory.kept, usize::MAX) {
        ui.say(&format!("to keep: {line}"));
    }
}

/// For findings with one summary, of which two tell as much as all.
fn summary_of(findings: &[&Finding]) -> String {
    let reports: Vec<FindingReport> = findings
        .iter()
        .take(2)
        .map(|finding| FindingReport::new(finding, None))
        .collect();
    words::summary_of(&Vec::from_iter(&reports))
}

/// A hang that the teardown itself avoids is no news.
fn is_avoided(finding: &Finding) -> bool {
    matches!(finding.cause(), Cause::Finalizer | Cause::LeftoverVolume)
        && finding.severity > Severity::Info
}

fn warn(observation: &Observation, invocation: &Invocation, ui: &Ui) {
    let warnings = observation
        .diagnosis
        .findings
        .iter()
        .filter(|finding| finding.forecast && !is_avoided(finding));
    for group in group_by(warnings, |finding| words::summary(finding)) {
        let objects = objects_phrase(group.iter().map(|finding| &finding.object), 5);
        let Some(first) = group.first() else { continue };
        ui.say(&format!("warning: {objects}: {}", summary_of(&group)));
        if matches!(
            first.problem,
            Problem::WouldLoseController(_) | Problem::ReleaseInTarget(..)
        ) && let Some(suggestion) = &first.suggestion
        {
            ui.say(&format!(
                "  to avoid that, first run: {}",
                invocation.command(suggestion)
            ));
        }
    }
}

fn awaited_progress(state: &State, observation: &Observation) -> String {
    let mut hopeful = observation.diagnosis.findings.iter().filter(|finding| {
        !finding.blocks.is_empty()
            && finding.waits_on.is_empty()
            && finding.outlook.is_hopeful(observation.began.server)
    });
    match hopeful.next() {
        Some(first) => {
            let summary = words::summary(first);
            let mut similar = vec![first];
            similar.extend(hopeful.filter(|finding| words::summary(finding) == summary));
            format!(
                "waiting for {}: {}",
                objects_phrase(similar.iter().map(|finding| &finding.object), 0),
                summary_of(&similar)
            )
        }
        None if state.order().command_kind.deletes() => {
            "waiting for the deletions to finish".into()
        }
        None => "waiting for the control plane to finish".into(),
    }
}
