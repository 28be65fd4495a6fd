//! `teardown`.

use clap::{ArgGroup, Args};

use super::connect::Environment;
use super::flags::Judging;
use super::values::namespace_name;
use super::writing::{Job, Permitting, Writing};
use crate::diagnose::Aim;
use crate::error::{Exit, Result};
use crate::model::LabelQuery;
use crate::model::text::shell;
use crate::report::Report;
use crate::run::Selection;

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true).args(["namespaces", "selector"]))]
pub struct Teardown {
    /// The namespaces to delete
    #[arg(value_name = "NAMESPACE", value_parser = doomed_namespace)]
    namespaces: Vec<String>,
    /// The namespaces with these labels
    #[arg(short = 'l', long)]
    selector: Option<LabelQuery>,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    permitting: Permitting,
    #[command(flatten)]
    writing: Writing,
}

fn doomed_namespace(text: &str) -> Result<String, String> {
    match text.split_once('/') {
        Some(("ns" | "namespace" | "namespaces", name)) => namespace_name(name),
        Some(_) => Err(format!(
            "teardown takes namespaces; to delete an operator's objects, run: {}",
            shell(["unwedge", "empty", text])
        )),
        None => namespace_name(text),
    }
}

impl Teardown {
    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let Self { judging, permitting, writing, namespaces, selector } = self;
        let selection =
            Some(selector.clone().map_or_else(|| Selection::Namespaces(namespaces.clone()), Selection::Matching));
        Job { verb: "teardown", aim: Aim::Teardown, selection, except: &[], from: None, judging, permitting, writing }
            .run(env, report)
            .await
    }
}
