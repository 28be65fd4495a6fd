//! `log leaks`.

use std::time::Duration;

use clap::Args;
use jiff::Timestamp;

use crate::cli::args::values::{duration, not_empty};
use crate::cli::connect::Environment;
use crate::error::{Error, Result};
use crate::journal::leaks::{Outstanding, identity, outstanding};
use crate::journal::read::Log;
use crate::journal::{Actor, Closing, Journal, Secrecy, local_user};
use crate::model::text::after;

// The arguments of `log leaks`.
#[derive(Args)]
pub struct Leaks {
    /// Only what was left this recently
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    since: Option<Duration>,
    /// Record that the leak with this identifier, or all of the run with this id, has been cleaned up; repeatable
    #[arg(long, value_name = "ID", value_parser = not_empty, conflicts_with = "since")]
    pub cleaned: Vec<String>,
}

impl Leaks {
    /// What is still open, and how many leaks have just been recorded as cleaned up. `--context` and `-n` narrow both.
    pub fn open(
        &self,
        log: &Log,
        env: Environment,
        own_run: &str,
    ) -> Result<(Vec<Outstanding>, usize)> {
        let mut open = outstanding(log)?;
        open.retain(|left| self.is_selected(left, env));
        if let Some(id) = self
            .cleaned
            .iter()
            .find(|id| !open.iter().any(|left| is_meant(left, id)))
        {
            return Err(Error::new(format!(
                "no open leak has the identifier \"{id}\", so nothing was recorded"
            ))
            .hint("`unwedge log leaks -o wide` lists them"));
        }
        let (cleaned, open): (Vec<_>, Vec<_>) = open
            .into_iter()
            .partition(|left| self.cleaned.iter().any(|id| is_meant(left, id)));
        record_cleaned(&cleaned, log, own_run)?;
        Ok((open, cleaned.len()))
    }

    fn is_selected(&self, left: &Outstanding, env: Environment) -> bool {
        let is_recent = self
            .since
            .is_none_or(|since| after(left.time, since) >= Timestamp::now());
        let context = &env.connection.context;
        let is_in_context = context.is_none() || *context == left.cluster.context;
        let namespace = left.leak.from.namespace_or_self();
        let is_in_namespace =
            env.namespaces.is_empty() || env.namespaces.iter().any(|name| namespace == Some(name));
        is_recent && is_in_context && is_in_namespace
    }
}

/// `--cleaned` takes the identifier of a leak, or that of its run.
fn is_meant(left: &Outstanding, id: &str) -> bool {
    left.leak.id == id || left.run == id
}

fn record_cleaned(cleaned: &[Outstanding], log: &Log, own_run: &str) -> Result<()> {
    let Some(first) = cleaned.first() else {
        return Ok(());
    };
    if cleaned
        .iter()
        .any(|left| identity(&left.cluster) != identity(&first.cluster))
    {
        return Err(
            Error::usage("those are leaks of several clusters, so nothing was recorded")
                .hint("choose one with --context, or name a run"),
        );
    }
    let actor = Actor {
        command: "log leaks".into(),
        local_user: local_user(),
        cluster: first.cluster.clone(),
        ..Actor::default()
    };
    let leaks = cleaned.iter().map(|left| left.leak.clone()).collect();
    Journal::open(log.path.clone(), own_run, actor, Secrecy::Omitted)?.close(
        0,
        Closing {
            cleaned: leaks,
            ..Closing::default()
        },
    )?;
    Ok(())
}
