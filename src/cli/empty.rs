//! `empty`.

use super::connect::Environment;
use super::flags::Judging;
use super::values::{namespace_name, not_empty};
use super::writing::{Job, Permitting, Writing};
use crate::diagnose::Aim;
use crate::error::{Error, Exit, Result};
use crate::report::Report;
use crate::run::Selection;
use clap::Args;

const FORMS: &str = "name cluster, release/NAME, deployment/NAME or another workload, or crd/NAME...";

#[derive(Args)]
pub struct Empty {
    /// cluster, release/NAME, deployment/NAME or another workload, or crd/NAME...
    #[arg(value_name = "WHAT", required = true, value_parser = not_empty)]
    targets: Vec<String>,
    /// The namespace of the release or the workload
    #[arg(short, long, value_parser = namespace_name)]
    namespace: Option<String>,
    /// Leave these alone; ns/NAME is all that a namespace holds; repeatable
    #[arg(long, value_name = "TYPE[/NAME]", value_delimiter = ',', value_parser = not_empty)]
    except: Vec<String>,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    permitting: Permitting,
    #[command(flatten)]
    writing: Writing,
}

impl Empty {
    fn selection(&self) -> Result<Selection> {
        let namespace = self.namespace.clone();
        if self.targets == ["cluster"] {
            if namespace.is_some() {
                return Err(Error::usage("-n does not limit `empty cluster`").hint("for one namespace, use teardown"));
            }
            if self.writing.yes && !self.writing.dry_run && self.writing.expect_cluster.is_none() {
                return Err(Error::usage("`empty cluster --yes` needs --expect-cluster UID")
                    .hint("the uid is that of kube-system; --dry-run prints the command with it"));
            }
            return Ok(Selection::Cluster);
        }
        let split = |word: &String| match word.split_once('/') {
            Some((spelling, name))
                if !spelling.is_empty() && !matches!(name, "" | "." | "..") && !name.contains('/') =>
            {
                Ok((spelling.to_owned(), name.to_owned()))
            }
            _ => Err(Error::usage(format!("\"{word}\" is nothing that can be emptied")).hint(FORMS)),
        };
        let named: Vec<(String, String)> = self.targets.iter().map(split).collect::<Result<_>>()?;
        match &named[..] {
            [(spelling, name)] if spelling == "release" => Ok(Selection::Release { name: name.clone(), namespace }),
            _ if named.iter().any(|(spelling, _)| spelling == "release") => {
                Err(Error::usage("a release is emptied by itself").hint(FORMS))
            }
            _ => Ok(Selection::Objects { named, namespace }),
        }
    }

    pub async fn run(&self, env: Environment<'_>, report: &mut Report) -> Result<Exit> {
        let Self { judging, permitting, writing, except, .. } = self;
        let selection = Some(self.selection()?);
        Job { verb: "empty", aim: Aim::Empty, selection, except, from: None, judging, permitting, writing }
            .run(env, report)
            .await
    }
}
