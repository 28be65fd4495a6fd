//! `restore`.

use clap::Args;

use crate::cli::args::flags::Judging;
use crate::cli::args::writing::{Permitting, Writing};
use crate::cli::connect::Environment;
use crate::cli::session::{Bounds, Job};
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
