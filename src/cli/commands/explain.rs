//! `explain`.

use clap::Args;
use clap_complete::ArgValueCandidates;

use crate::cli::args::candidates;
use crate::cli::args::flags::{DiagnoseArgs, From};
use crate::cli::args::selection::{expand, selection};
use crate::cli::args::values::not_empty;
use crate::cli::connect::Environment;
use crate::cli::read_command::ReadCommand;
use crate::diagnose::CommandKind;
use crate::error::{Error, Exit, Result};
use crate::report::{Layout, Report};
use crate::run::Selection;

// The arguments of `explain`.
#[derive(Args)]
pub struct Explain {
    /// A namespace, TYPE/NAME, or TYPE NAME with -n
    #[arg(value_name = "TARGET", value_parser = not_empty, add = ArgValueCandidates::new(candidates::terminating))]
    target: Vec<String>,
    /// Quote the last lines that name each held object from its controller's log
    #[arg(long, conflicts_with = "from")]
    logs: bool,
    #[command(flatten)]
    diagnose_args: DiagnoseArgs,
    #[command(flatten)]
    from: From,
}

impl Explain {
    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        report.layout = Layout::Tree;
        let selection = selection(
            &expand(&self.target, self.from.from.as_deref())?,
            env.namespace()?.as_ref(),
        )?;
        if matches!(&selection, Selection::Namespaces(names) if names.len() > 1) {
            return Err(Error::usage("explain takes one namespace")
                .hint("scan takes several; for an object, write TYPE/NAME"));
        }
        ReadCommand {
            selection: &selection,
            kind: CommandKind::Forecast,
            diagnose_args: &self.diagnose_args,
            catalog: &self.diagnose_args.load(&[])?,
            from: self.from.from.as_deref(),
            logs: self.logs,
        }
        .run(env, report)
        .await
    }
}
