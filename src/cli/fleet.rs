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
use super::connect::{Environment, Member};
use crate::client::known_names;
use crate::error::{Error, Exit, Result};
use crate::model::text::{count, some_of};
use crate::report::Report;
use crate::run::Clock;
use crate::ui::Ui;

/// Up to this many clusters at once, each is read as if it were alone.
const FEW: usize = 10;
const REDRAW: Duration = Duration::from_millis(100);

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
        let matching = |pattern: &str| {
            let found: Vec<&str> = known
                .iter()
                .copied()
                .filter(|name| WildMatch::new(pattern).matches(name))
                .collect();
            if found.is_empty() {
                Err(Error::new(format!(
                    "no context of the kubeconfig matches \"{pattern}\""
                ))
                .hint(known_names(known.iter().copied())))
            } else {
                Ok(found)
            }
        };
        let patterns = self
            .contexts
            .iter()
            .map(String::as_str)
            .chain(self.all_contexts.then_some("*"));
        Ok(patterns
            .map(matching)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect())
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
        let (logins, quiet, clock) = (
            &env.connection.logins(env.ui, true),
            &env.ui.silenced(),
            Clock::start(None)?,
        );
        let blank = |name: &&str| {
            let mut report = Report {
                run: run.run.clone(),
                layout: run.layout,
                ..Report::new()
            };
            report.cluster.context = Some((*name).into());
            report
        };
        let mut reports: Vec<Report> = names.iter().map(blank).collect();
        let is_crowded = names.len().min(self.concurrency.get()) > FEW;
        let open = RefCell::new(names.clone());
        let read = async |(context, report): (&str, &mut Report)| {
            let result = work(
                Environment {
                    ui: quiet,
                    member: Some(Member {
                        context,
                        kubeconfig,
                        logins,
                        is_crowded,
                    }),
                    ..env
                },
                report,
            )
            .await;
            report.conclude(&result);
            open.borrow_mut().remove(context);
            env.ui
                .debug(|| format!("{context}: exit {}", report.exit_code));
        };
        let all = futures_util::stream::iter(names.iter().copied().zip(&mut reports))
            .map(&read)
            .buffer_unordered(self.concurrency.get());
        let ended = clock.guard(async {
            tokio::select! {
                _ = all.count() => {}
                () = show_progress(env.ui, &open, names.len()) => {}
            }
            Ok(())
        });
        let ended = ended.await;
        if let Err(error) = &ended {
            let unfinished = reports
                .iter_mut()
                .filter(|report| open.borrow().contains(report.label()));
            unfinished.for_each(|report| report.conclude(&Err(error.clone())));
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
}

async fn show_progress(ui: &Ui, open: &RefCell<BTreeSet<&str>>, total: usize) {
    const WIDTH: usize = 20;
    loop {
        let (done, waiting) = (
            total - open.borrow().len(),
            some_of(open.borrow().iter(), 2),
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
    let is = |exit: Exit| move |code: &u8| *code == exit.code();
    if codes.iter().any(is(Exit::Stuck)) {
        Exit::Stuck
    } else if codes.iter().all(is(Exit::Clear)) {
        Exit::Clear
    } else if codes
        .iter()
        .any(|code| is(Exit::Clear)(code) || is(Exit::Uncertain)(code))
    {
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
