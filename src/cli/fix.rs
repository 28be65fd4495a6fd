//! `fix`.

use clap::{ArgGroup, Args};
use clap_complete::ArgValueCandidates;

use super::candidates;
use super::connect::Environment;
use super::flags::{From, Judging};
use super::values::{namespace_name, not_empty, selection};
use super::writing::{Job, Permitting, Writing};
use crate::diagnose::Aim;
use crate::error::{Error, Exit, Result};
use crate::model::LabelQuery;
use crate::report::Report;
use crate::run::Selection;

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true).args(["targets", "selector", "all"]))]
pub struct Fix {
    /// Namespaces, or one TYPE/NAME
    #[arg(value_name = "TARGET", value_parser = not_empty, add = ArgValueCandidates::new(candidates::terminating))]
    targets: Vec<String>,
    /// The namespace of TYPE/NAME
    #[arg(short, long, value_parser = namespace_name, conflicts_with_all = ["selector", "all"])]
    namespace: Option<String>,
    /// The Terminating namespaces with these labels
    #[arg(short = 'l', long)]
    selector: Option<LabelQuery>,
    /// Every Terminating namespace
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    from: From,
    #[command(flatten)]
    permitting: Permitting,
    #[command(flatten)]
    writing: Writing,
}

impl Fix {
    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let selection = match &self.selector {
            Some(query) => Selection::Matching(query.clone()),
            None if self.all => Selection::All,
            None => selection(&self.targets, self.namespace.as_ref())?,
        };
        let Self { judging, permitting, writing, from, .. } = self;
        if from.from.is_some() && !writing.dry_run {
            return Err(Error::usage("a file cannot be repaired").hint("add --dry-run, or leave --from out"));
        }
        Job {
            verb: "fix",
            aim: Aim::Fix,
            selection: Some(selection),
            except: &[],
            from: from.from.as_deref(),
            judging,
            permitting,
            writing,
        }
        .run(env, report)
        .await
    }
}
