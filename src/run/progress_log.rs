//! Says on stderr what a run is about to do, or is waiting for.

use std::collections::BTreeMap;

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

#[derive(Default)]
pub struct ProgressLog {
    introduced: bool,
    showed_inventory: bool,
    stages: BTreeMap<String, Stage>,
    explained_grace: bool,
    board: ProgressTable,
}

impl ProgressLog {
    pub fn hear(&mut self, answer: &Answer) {
        if let Answer::Steps {
            approved, declined, ..
        } = answer
        {
            self.board.hear(approved, declined);
        }
    }

    /// `is_present` says that a person can press a key.
    pub fn tell(
        &mut self,
        task: &Next,
        state: &State,
        look: Option<&Observation>,
        driver: &Driver<impl Api>,
        is_present: bool,
    ) {
        let ui = driver.ui;
        let objected = |ending: &Ending| matches!(ending, Ending::Objected(_));
        let silent = state.order().mode == Mode::DryRun
            || matches!(task, Next::Close(ending) if objected(ending))
            || state.ending().is_some_and(objected);
        let Some(look) = look.filter(|_| !silent && ui.is_talkative()) else {
            return;
        };
        if !std::mem::replace(&mut self.introduced, true) {
            ui.say(&format!("Cluster: {}", driver.snapshot.cluster));
            warn(look, driver.invocation, ui);
        }
        // A prompt shows it too.
        if matches!(task, Next::Write(_))
            && state.order().mode == Mode::Flag
            && !std::mem::replace(&mut self.showed_inventory, true)
        {
            let plan = state.plan(look);
            let destroys = destroyed_by(plan.all_steps().filter(|step| !step.is_refused()));
            for line in destroy_lines(&look.diagnosis.inventory.billed, destroys) {
                ui.say(&format!("to destroy: {line}"));
            }
            kept_lines(&look.diagnosis.inventory.kept, usize::MAX)
                .iter()
                .for_each(|line| ui.say(&format!("to keep: {line}")));
        }
        if matches!(task, Next::Write(_) | Next::Wait(_)) {
            for (namespace, stage) in &look.diagnosis.stages {
                if self.stages.insert(namespace.clone(), *stage) != Some(*stage) {
                    ui.say(&format!("{namespace}: stage {stage}"));
                }
            }
        }
        if Ui::is_watched() && matches!(task, Next::Write(_) | Next::Wait(_)) {
            ui.set_board(self.board.lines(&look.diagnosis));
        }
        if let Next::Wait(Pause {
            awaited: Awaited::Grace(until, objects),
            ..
        }) = *task
        {
            let left = until.since(driver.now().tick);
            if !std::mem::replace(&mut self.explained_grace, true) {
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
        if let Next::Wait(pause) = task {
            ui.status(&match pause.awaited {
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
                Awaited::Grace(..) => return,
                Awaited::Progress => awaited_progress(state, look),
            });
        }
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

fn warn(look: &Observation, invocation: &Invocation, ui: &Ui) {
    // A hang that the teardown itself avoids is no news.
    let avoided = |finding: &Finding| {
        matches!(finding.cause(), Cause::Finalizer | Cause::LeftoverVolume)
            && finding.severity > Severity::Info
    };
    let warnings = look
        .diagnosis
        .findings
        .iter()
        .filter(|finding| finding.forecast && !avoided(finding));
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

fn awaited_progress(state: &State, look: &Observation) -> String {
    let is_hopeful = |finding: &&Finding| {
        !finding.blocks.is_empty()
            && finding.waits_on.is_empty()
            && finding.outlook.is_hopeful(look.began.server)
    };
    let hopeful = || look.diagnosis.findings.iter().filter(is_hopeful);
    match hopeful().next().map(words::summary) {
        Some(summary) => {
            let like: Vec<&Finding> = hopeful()
                .filter(|finding| words::summary(finding) == summary)
                .collect();
            format!(
                "waiting for {}: {}",
                objects_phrase(like.iter().map(|finding| &finding.object), 0),
                summary_of(&like)
            )
        }
        None if state.order().aim.deletes() => "waiting for the deletions to finish".into(),
        None => "waiting for the control plane to finish".into(),
    }
}
