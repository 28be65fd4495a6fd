//! `restore`.

use clap::Args;

use crate::cli::args::flags::DiagnoseArgs;
use crate::cli::args::writing::{AllowArgs, WriteArgs};
use crate::cli::connect::Environment;
use crate::cli::write_command::{Bounds, WriteCommand};
use crate::diagnose::CommandKind;
use crate::error::{Exit, Result};
use crate::report::Report;

// The arguments of `restore`.
#[derive(Args)]
pub struct Restore {
    #[command(flatten)]
    writing: WriteArgs,
}

impl Restore {
    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let (diagnose_args, allow_args) =
            (&DiagnoseArgs::without_catalogs(), &AllowArgs::default());
        let exit = WriteCommand {
            verb: "restore",
            kind: CommandKind::Restore,
            selection: None,
            piped: false,
            bounds: Bounds::default(),
            from: None,
            saved: None,
            diagnose_args,
            allow_args,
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
