//! `log leaks`.

use std::collections::BTreeMap;
use std::time::Duration;

use clap::Args;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;

use crate::cli::args::values::{duration, not_empty};
use crate::cli::connect::Environment;
use crate::cloud::{Check, Checker, Existence, Located, Locator};
use crate::error::{Error, Exit, Result};
use crate::journal::leaks::{Outstanding, identity, outstanding};
use crate::journal::read::Log;
use crate::journal::{Actor, Closing, Journal, Secrecy, Sighting, local_user};
use crate::model::text::{after, some_of};
use crate::model::{Leak, Target};
use crate::report::Report;
use crate::report::leak_list::LeakRow;
use crate::snapshot::is_cloud_id;

/// Each CLI is a Python program that takes a core to start.
const CHECKS_AT_ONCE: usize = 4;

// The arguments of `log leaks`.
#[derive(Args)]
pub struct Leaks {
    /// Only what was left this recently
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    since: Option<Duration>,
    /// Ask your aws, gcloud or az whether each still exists, and record those that have gone
    #[arg(long)]
    check: bool,
    /// Record that the leak with this identifier, or all of the run with this id, has been cleaned up; repeatable
    #[arg(long, value_name = "ID", value_parser = not_empty, conflicts_with_all = ["since", "check"])]
    pub cleaned: Vec<String>,
    /// With --cleaned: why, for the audit log
    #[arg(long, value_name = "TEXT", requires = "cleaned")]
    reason: Option<String>,
    /// Exit 3 if any leak is still open
    #[arg(long, value_name = "WHAT", value_parser = ["leaks"])]
    fail_on: Option<String>,
}

/// What `log leaks` has to say.
pub struct Listing {
    pub rows: Vec<LeakRow>,
    /// How many leaks `--cleaned` has recorded.
    pub cleaned: usize,
    pub exit: Exit,
}

impl Leaks {
    /// `--context` and `-n` narrow what is listed, checked and recorded.
    pub async fn run(&self, logs: &[Log], env: Environment<'_>) -> Result<Listing> {
        let mut open = outstanding(logs)?;
        open.retain(|left| self.is_selected(left, env));
        let cleaned = self.record_cleaned(&mut open)?;

        let locator = Locator::new()?;
        let located: Vec<_> = open.iter().map(|left| locator.locate(left)).collect();
        let mut checks = Vec::new();
        if self.check {
            env.ui.spin("asking the clouds");
            checks = check_all(&located, env.connection.deadline()).await;
            // The answers are worth having even from logs that may only be read.
            if let Err(error) = record_checks(&open, &located, &checks) {
                env.ui.say(&format!(
                    "warning: the answers are not recorded: {}",
                    error.message
                ));
            }
        }
        let mut rows = Vec::new();
        for (index, (left, located)) in open.iter().zip(&located).enumerate() {
            rows.push(LeakRow::new(
                left,
                located.as_ref(),
                checks.get(index),
                Timestamp::now(),
            ));
        }
        let exit = match self.fail_on {
            Some(_) if rows.iter().any(LeakRow::is_open) => Exit::Stuck,
            Some(_) if logs.iter().any(Log::has_unread_lines) => Exit::Uncertain,
            _ => Exit::Clear,
        };
        Ok(Listing {
            rows,
            cleaned,
            exit,
        })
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

    /// Takes what `--cleaned` names out of `open`, and returns how many that is.
    fn record_cleaned(&self, open: &mut Vec<Outstanding>) -> Result<usize> {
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
        let cleaned: Vec<Outstanding> = open
            .extract_if(.., |left| self.cleaned.iter().any(|id| is_meant(left, id)))
            .collect();
        if cleaned.windows(2).any(|pair| matches!(pair, [one, other] if identity(&one.cluster) != identity(&other.cluster))) {
            return Err(
                Error::usage("those are leaks of several clusters, so nothing was recorded")
                    .hint("choose one with --context, or name a run"),
            );
        }
        for id in &self.cleaned {
            check_one_thing(&cleaned, id)?;
        }
        let mut notes = Notes::default();
        for left in &cleaned {
            notes
                .about(left, self.reason.clone())
                .cleaned
                .push(left.leak.clone());
        }
        notes.record()?;
        Ok(cleaned.len())
    }
}

/// `--cleaned` takes the identifier of a leak, alone or with its object's uid, or that of its run.
fn is_meant(left: &Outstanding, id: &str) -> bool {
    left.leak.id == id || left.run == id || with_uid(&left.leak) == id
}

fn with_uid(leak: &Leak) -> String {
    format!("{}@{}", leak.id, leak.from.uid)
}

/// Whether the identifier is only what an operator calls the thing. A cloud's id, a URL, a volume's handle or a load
/// balancer's address is one thing, however many objects have it.
fn has_plain_name(leak: &Leak) -> bool {
    let is_unique = is_cloud_id(&leak.id)
        || leak.id.contains(':')
        || leak.from.resource.group.is_empty()
        || leak.from.resource.may_be_balancer();
    leak.is_costly() && !is_unique
}

/// Fails where, say, a bucket and a database are both called `orders`.
fn check_one_thing(cleaned: &[Outstanding], id: &str) -> Result<()> {
    let mut things = BTreeMap::new();
    for Outstanding { leak, .. } in cleaned {
        if leak.id == id && has_plain_name(leak) {
            things.insert(
                Target::from(&leak.from),
                format!("{} for {}", with_uid(leak), leak.from),
            );
        }
    }
    if things.len() < 2 {
        return Ok(());
    }
    let message = format!(
        "{} things are called \"{id}\", so nothing was recorded",
        things.len()
    );
    Err(Error::usage(message).hint(format!(
        "give --cleaned each that you mean: {}",
        some_of(things.values(), 10)
    )))
}

async fn check_all(things: &[Option<Located<'_>>], timeout: Duration) -> Vec<Check> {
    let checker = &Checker::new(timeout);
    let checks = stream::iter(things).map(|thing| async move {
        match thing {
            Some(thing) => checker.check(thing).await,
            None => Check::unknown("there is no lookup for it"),
        }
    });
    checks.buffered(CHECKS_AT_ONCE).collect().await
}

/// The account in which a thing was found is the witness for a later check, when the cluster's nodes have long gone.
fn record_checks(
    open: &[Outstanding],
    located: &[Option<Located>],
    checks: &[Check],
) -> Result<()> {
    let mut notes = Notes::default();
    for ((left, located), check) in open.iter().zip(located).zip(checks) {
        let reason = Some(format!("--check: {}", check.detail));
        let has_account = located
            .as_ref()
            .is_some_and(|thing| thing.account().is_some());
        if check.existence == Existence::Gone {
            notes.about(left, reason).cleaned.push(left.leak.clone());
        } else if let Some(account) = check.found_in.clone().filter(|_| !has_account) {
            let leak = left.leak.clone();
            notes
                .about(left, reason)
                .seen
                .push(Sighting { leak, account });
        }
    }
    notes.record()
}

/// What is to be added to the logs: a record for each log, cluster and reason. Each goes into the log that has the leak.
#[derive(Default)]
struct Notes<'a>(BTreeMap<NoteKey<'a>, (&'a Outstanding, Closing)>);

type NoteKey<'a> = (&'a std::path::Path, Option<&'a String>, Option<String>);

impl<'a> Notes<'a> {
    fn about(&mut self, left: &'a Outstanding, reason: Option<String>) -> &mut Closing {
        let key = (&*left.log, identity(&left.cluster), reason);
        &mut self.0.entry(key).or_insert((left, Closing::default())).1
    }

    fn record(self) -> Result<()> {
        for ((log, _, reason), (left, closing)) in self.0 {
            let actor = Actor {
                command: "log leaks".into(),
                local_user: local_user(),
                cluster: left.cluster.clone(),
                reason,
                ..Actor::default()
            };
            Journal::open(log.into(), &Report::new().run, actor, Secrecy::Omitted)?
                .close(0, closing)?;
        }
        Ok(())
    }
}
