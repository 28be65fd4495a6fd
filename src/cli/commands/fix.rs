//! `fix`.

use clap::{ArgGroup, Args};
use clap_complete::ArgValueCandidates;

use crate::cli::args::candidates;
use crate::cli::args::flags::{DiagnoseArgs, From};
use crate::cli::args::selection::{expand, is_piped, selection};
use crate::cli::args::values::not_empty;
use crate::cli::args::writing::{AllowArgs, WriteArgs};
use crate::cli::connect::Environment;
use crate::cli::write_command::{Bounds, WriteCommand};
use crate::diagnose::CommandKind;
use crate::error::{Error, Exit, Result};
use crate::model::LabelQuery;
use crate::report::Report;
use crate::run::Selection;

// The arguments of `fix`.
#[derive(Args)]
#[command(group = ArgGroup::new("what").args(["targets", "selector", "all", "all_namespaces"]))]
pub struct Fix {
    /// Namespaces, TYPE/NAME..., or TYPE NAME... with -n; - reads names from stdin; with only -n, what is being deleted there
    #[arg(value_name = "TARGET", value_parser = not_empty, add = ArgValueCandidates::new(candidates::terminating))]
    targets: Vec<String>,

    /// The Terminating namespaces with these labels
    #[arg(short = 'l', long)]
    selector: Option<LabelQuery>,
    /// Every Terminating namespace
    #[arg(long)]
    all: bool,
    /// Every Terminating namespace, and every object that is stuck outside one
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    diagnose_args: DiagnoseArgs,
    #[command(flatten)]
    from: From,
    #[command(flatten)]
    allow_args: AllowArgs,
    #[command(flatten)]
    writing: WriteArgs,
}

impl Fix {
    fn selection(&self, namespace: Option<String>) -> Result<Selection> {
        if namespace.is_some() && (self.selector.is_some() || self.all || self.all_namespaces) {
            return Err(Error::usage("-n cannot go with -l, --all or -A")
                .hint("-n alone repairs all that is being deleted in that namespace"));
        }
        if let Some(query) = &self.selector {
            Ok(Selection::Matching(query.clone()))
        } else if self.all {
            Ok(Selection::All)
        } else if self.all_namespaces {
            Ok(Selection::Everywhere)
        } else if !self.targets.is_empty() {
            let args = expand(&self.targets, self.from.from.as_deref())?;
            selection(&args, namespace.as_ref())
        } else if let Some(namespace) = namespace {
            Ok(Selection::Inside(namespace))
        } else {
            Err(Error::usage("name what is to be repaired")
                .hint("namespaces, objects, -n NAMESPACE, -l SELECTOR, --all or -A"))
        }
    }

    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let selection = self.selection(env.namespace()?)?;
        let Self {
            diagnose_args,
            allow_args,
            writing,
            from,
            ..
        } = self;
        if from.from.is_some() && !writing.is_dry() {
            return Err(Error::usage("a file cannot be repaired")
                .hint("add --dry-run, or leave --from out"));
        }
        WriteCommand {
            verb: "fix",
            kind: CommandKind::Fix,
            selection: Some(selection),
            piped: is_piped(&self.targets),
            bounds: Bounds::default(),
            from: from.from.as_deref(),
            saved: None,
            diagnose_args,
            allow_args,
            writing,
        }
        .run(env, report)
        .await
    }
}
