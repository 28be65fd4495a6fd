//! `restore`.

use clap::Args;

use super::connect::Environment;
use super::flags::Judging;
use super::job::{Bounds, Job};
use super::writing::{Permitting, Writing};
use crate::diagnose::Aim;
use crate::error::{Exit, Result};
use crate::report::Report;

#[derive(Args)]
pub struct Restore {
    #[command(flatten)]
    writing: Writing,
}

impl Restore {
    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let (judging, permitting) = (&Judging::default(), &Permitting::default());
        let exit = Job {
            verb: "restore",
            aim: Aim::Restore,
            selection: None,
            piped: false,
            bounds: Bounds::default(),
            from: None,
            saved: None,
            judging,
            permitting,
            writing: &self.writing,
        }
        .run(env, report)
        .await?;
        if report.steps.is_empty() {
            report.notes.push("No temporary change was found.".into());
        }
        Ok(exit)
    }
}
