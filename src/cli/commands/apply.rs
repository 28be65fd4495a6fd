//! `apply`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};

use crate::cli::args::flags::DiagnoseArgs;
use crate::cli::args::writing::{AllowArgs, WriteArgs};
use crate::cli::connect::Environment;
use crate::cli::plan_file::{PlanFile, Verb};
use crate::cli::write_command::{Bounds, WriteCommand};
use crate::diagnose::{Choice, CommandKind};
use crate::error::{Error, Exit, Result};
use crate::report::Report;
use crate::run::Selection;

// The arguments of `apply`.
#[derive(Args)]
pub struct Apply {
    /// A plan that `--dry-run --plan-out` saved
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    #[command(flatten)]
    writing: WriteArgs,
}

impl Apply {
    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let plan = PlanFile::read(&self.file)?;
        let flags = &plan.flags;
        let choice = match &flags.selector {
            Some(text) => Choice::Matching(
                text.parse()
                    .map_err(|why| Error::new(format!("{}: {why}", self.file.display())))?,
            ),
            None if flags.all => Choice::All,
            None => Choice::Named,
        };
        WriteCommand {
            verb: plan.command.into(),
            kind: match plan.command {
                Verb::Fix => CommandKind::Fix,
                Verb::Teardown => CommandKind::Teardown,
                Verb::Empty => CommandKind::Empty,
            },
            selection: Some(Selection::Saved(plan.uids().into_keys().collect(), choice)),
            piped: self.file == Path::new("-"),
            bounds: Bounds {
                except: &flags.except,
                provisioned: plan.provisioned(),
                only_in: flags.namespace.clone(),
                expect_uid: None,
            },
            from: None,
            saved: Some((&self.file, &plan)),
            diagnose_args: &DiagnoseArgs::saved(flags, &plan.catalogs),
            allow_args: &AllowArgs::saved(flags),
            writing: &self.writing.or_saved(flags),
        }
        .run(env, report)
        .await
    }
}
