//! Runs `scan` or `audit` on many contexts side by side.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::time::Duration;

use clap::Args;
use clap_complete::ArgValueCandidates;
use futures_util::StreamExt;
use wildmatch::WildMatch;

use super::args::candidates;
use super::args::values::not_empty;
use super::connect::{Environment, FleetContext};
use crate::client::known_names;
use crate::error::{Error, Exit, Result};
use crate::model::text::{count, some_of};
use crate::report::Report;
use crate::run::Clock;
use crate::ui::Ui;

/// Up to this many clusters at once, each is read as if it were alone.
const FEW: usize = 10;
const REDRAW: Duration = Duration::from_millis(100);

// The flags that choose many contexts.
#[derive(Args)]
pub struct Contexts {
    /// Read every context that matches, with * as a wildcard; repeatable
    #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = not_empty, conflicts_with = "from", add = ArgValueCandidates::new(candidates::contexts))]
    contexts: Vec<String>,
    /// Read every context of the kubeconfig
    #[arg(long, conflicts_with_all = ["contexts", "from"])]
    all_contexts: bool,
    /// How many of those are read at once
    #[arg(long, value_name = "NUMBER", default_value = "48")]
    concurrency: NonZeroUsize,
}

impl Contexts {
    pub fn are_many(&self) -> bool {
        self.all_contexts || !self.contexts.is_empty()
    }

    fn choose<'a>(&self, known: BTreeSet<&'a str>) -> Result<BTreeSet<&'a str>> {
        let mut patterns: Vec<&str> = self.contexts.iter().map(String::as_str).collect();
        if self.all_contexts {
            patterns.push("*");
        }
        let mut chosen = BTreeSet::new();
        for pattern in patterns {
            let found: Vec<&str> = known
                .iter()
                .copied()
                .filter(|name| WildMatch::new(pattern).matches(name))
                .collect();
            if found.is_empty() {
                return Err(Error::new(format!(
                    "no context of the kubeconfig matches \"{pattern}\""
                ))
                .hint(known_names(known.iter().copied())));
            }
            chosen.extend(found);
        }
        Ok(chosen)
    }

    /// Does the work for the one context in use, or for each that the flags choose.
    pub async fn run(
        &self,
        env: Environment<'_>,
        run: &mut Report,
        work: impl AsyncFn(Environment<'_>, &mut Report) -> Result<Exit>,
    ) -> Result<Exit> {
        if !self.are_many() {
            return work(env, run).await;
        }
        if let Some(flag) = env.connection.singular_flag() {
            return Err(Error::usage(format!(
                "{flag} is for one cluster, so cannot go with --contexts or --all-contexts"
            ))
            .hint("leave one out"));
        }
        let kubeconfig = &env.connection.kubeconfig()?;
        kubeconfig.require()?;
        let names = self.choose(kubeconfig.context_names())?;
        allow_more_sockets();
        let logins = &env.connection.logins(env.ui, true);
        let quiet = &env.ui.silenced();
        let clock = Clock::start(None)?;
        let mut reports: Vec<Report> = names.iter().map(|name| blank_report(run, name)).collect();
        let is_crowded = names.len().min(self.concurrency.get()) > FEW;
        let pending = &RefCell::new(names.clone());
        let work = &work;
        let reads = futures_util::stream::iter(names.iter().copied().zip(&mut reports))
            .map(|(context, report)| async move {
                let fleet = Some(FleetContext {
                    context,
                    kubeconfig,
                    logins,
                    is_crowded,
                });
                let result = work(
                    Environment {
                        ui: quiet,
                        fleet,
                        ..env
                    },
                    report,
                )
                .await;
                report.conclude(&result);
                pending.borrow_mut().remove(context);
                env.ui
                    .debug(|| format!("{context}: exit {}", report.exit_code));
            })
            .buffer_unordered(self.concurrency.get());
        let ended = clock.guard(async {
            tokio::select! {
                _ = reads.count() => {}
                () = show_progress(env.ui, pending, names.len()) => {}
            }
            Ok(())
        });
        let ended = ended.await;
        conclude(run, reports, &pending.borrow(), ended)
    }
}

fn blank_report(run: &Report, context: &str) -> Report {
    let mut report = Report {
        run: run.run.clone(),
        layout: run.layout,
        ..Report::new()
    };
    report.cluster.context = Some(context.into());
    report
}

/// `ended` is an error if a signal came, which left the `pending` contexts unfinished.
fn conclude(
    run: &mut Report,
    mut reports: Vec<Report>,
    pending: &BTreeSet<&str>,
    ended: Result<()>,
) -> Result<Exit> {
    if let Err(error) = &ended {
        for report in &mut reports {
            if pending.contains(report.label()) {
                report.conclude(&Err(error.clone()));
            }
        }
    }
    let exit = exit(&Vec::from_iter(
        reports.iter().map(|report| report.exit_code),
    ));
    run.fleet = Some(reports);
    ended?;
    if exit == Exit::Error {
        Err(Error::new("no cluster could be read").hint("the report says why, for each"))
    } else {
        Ok(exit)
    }
}

async fn show_progress(ui: &Ui, pending: &RefCell<BTreeSet<&str>>, total: usize) {
    const WIDTH: usize = 20;
    loop {
        let (done, waiting) = (
            total - pending.borrow().len(),
            some_of(pending.borrow().iter(), 2),
        );
        let bar = "#".repeat(done * WIDTH / total.max(1));
        ui.spin(&format!(
            "[{bar:-<WIDTH$}] {done} of {}; reading {waiting}",
            count(total, "cluster")
        ));
        tokio::time::sleep(REDRAW).await;
    }
}

/// macOS starts a program with room for 256, which a few clusters use up.
fn allow_more_sockets() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.unwrap_or(u64::MAX).min(8192);
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: limit.current.map(|current| current.max(wanted)),
                ..limit
            },
        );
    }
}

fn exit(codes: &[u8]) -> Exit {
    let clear = Exit::Clear.code();
    if codes.contains(&Exit::Stuck.code()) {
        Exit::Stuck
    } else if codes.iter().all(|code| *code == clear) {
        Exit::Clear
    } else if codes.contains(&clear) || codes.contains(&Exit::Uncertain.code()) {
        Exit::Uncertain
    } else {
        Exit::Error
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_fleet_is_clear_only_if_every_cluster_is() {
        for (codes, expected) in [
            ([0, 0], 0),
            ([0, 1], 4),
            ([0, 4], 4),
            ([1, 4], 4),
            ([1, 1], 1),
            ([1, 2], 1),
            ([1, 3], 3),
            ([4, 3], 3),
        ] {
            assert_eq!(super::exit(&codes).code(), expected, "{codes:?}");
        }
    }
}
