//! `scan`.

use clap::Args;
use clap_complete::ArgValueCandidates;

use crate::cli::args::candidates;
use crate::cli::args::flags::{DiagnoseArgs, From};
use crate::cli::args::selection::{expand, selection};
use crate::cli::args::values::not_empty;
use crate::cli::connect::Environment;
use crate::cli::destination::Destination;
use crate::cli::fleet::Contexts;
use crate::cli::read_command::ReadCommand;
use crate::diagnose::CommandKind;
use crate::error::{Error, Exit, Result};
use crate::model::LabelQuery;
use crate::report::Report;
use crate::run::Selection;

// The arguments of `scan`.
#[derive(Args)]
pub struct Scan {
    /// Namespaces to look at, also Active ones and ones that are gone; - reads names from stdin; by default every Terminating one
    #[arg(value_name = "NAMESPACE", value_parser = not_empty, add = ArgValueCandidates::new(candidates::terminating))]
    namespaces: Vec<String>,
    /// Only the Terminating namespaces with these labels
    #[arg(short = 'l', long, conflicts_with = "namespaces")]
    selector: Option<LabelQuery>,
    /// Also the objects that are stuck in any other namespace, or in none
    #[arg(short = 'A', long, conflicts_with_all = ["namespaces", "selector"])]
    all_namespaces: bool,
    #[command(flatten)]
    diagnose_args: DiagnoseArgs,
    #[command(flatten)]
    from: From,
    #[command(flatten)]
    pub contexts: Contexts,
    #[command(flatten)]
    pub destination: Destination,
}

impl Scan {
    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let (namespace, from) = (env.namespace()?, self.from.from.as_deref());
        let selection = match &self.selector {
            Some(_) if namespace.is_some() => {
                return Err(Error::usage("-l chooses namespaces, so cannot go with -n")
                    .hint("leave one out"));
            }
            Some(query) => Selection::Matching(query.clone()),
            // As in kubectl, -A wins over -n.
            None if self.all_namespaces => Selection::Everywhere,
            None if self.namespaces.is_empty() && namespace.is_none() => Selection::All,
            None => selection(&expand(&self.namespaces, from)?, namespace.as_ref())?,
        };
        let (diagnose_args, catalog) = (&self.diagnose_args, &self.diagnose_args.load(&[])?);
        let command = ReadCommand {
            selection: &selection,
            kind: CommandKind::Scan,
            diagnose_args,
            catalog,
            from,
            logs: false,
        };
        self.contexts
            .run(env, report, async |env, report| {
                command.run(env, report).await
            })
            .await
    }
}
