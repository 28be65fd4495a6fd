//! Whole runs against a model of a cluster, on a virtual clock, under seeded schedules of everything that can go wrong.
//! All of the program above its connection is the real one. `UNWEDGE_TEST_SEEDS=FROM..TO` chooses the seeds.
//!
//! The model is for decisions. How Kubernetes behaves is for the tests on a real control plane to say.

mod cloud;
mod promises;
mod rescue;
mod schedule;
mod server;
mod store;
mod tangle;
mod world;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use self::promises::{Verdict, path_of};
use self::schedule::{Schedule, Seconds, Stop};
use self::server::Server;
use self::world::World;
use crate::catalog::Catalog;
use crate::cluster::Api;
use crate::diagnose::{Choice, CommandKind, Settings};
use crate::engine::{Answer, Mode, Proposal, Question, RunOptions, State};
use crate::error::{Error, Exit, Result};
use crate::journal::{Actor, Disk, Journal, Lines, Secrecy};
use crate::model::text::some_of;
use crate::model::{Allowance, ClusterId, Discovery, Managed, Scope, Suggestion, Target, Tick};
use crate::plan::{Policy, Step};
use crate::report::{Invocation, Report, group_by};
use crate::run::{Driver, Interaction, Resume, Session, Terms};
use crate::snapshot::Snapshot;
use crate::ui::{Ui, Verbosity};

/// Counts the intents that have been synced.
struct Tally(Rc<Cell<usize>>);

impl Disk for Tally {
    fn append_log(&mut self, lines: Lines, sync: bool) -> std::io::Result<()> {
        let text = lines("")?;
        self.0.set(
            self.0.get()
                + if sync {
                    text.matches(r#""type":"intent""#).count()
                } else {
                    0
                },
        );
        Ok(())
    }

    fn append_backups(&mut self, _: &str) -> std::io::Result<()> {
        Ok(())
    }
}

/// Agrees to whatever the flags would have allowed, in their own time.
#[derive(Default)]
struct Sre {
    allow: Vec<Allowance>,
    thinking: Seconds,
    interrupts: Cell<Option<Instant>>,
}

impl Interaction for Sre {
    async fn answer(&self, question: Question) -> Result<Answer> {
        sleep(Duration::from_secs_f64(self.thinking)).await;
        let Proposal {
            teardown, repairs, ..
        } = match question {
            Question::Steps(proposal) => *proposal,
            Question::Managed(findings) => {
                return Ok(Answer::Managed(
                    Managed::Keep,
                    findings
                        .iter()
                        .filter_map(|finding| finding.needs_choice)
                        .collect(),
                ));
            }
        };
        let (approved, declined) = repairs
            .into_iter()
            .partition(|step: &Step| step.needs.iter().all(|need| self.allow.contains(need)));
        Ok(Answer::Steps {
            torn_down: teardown,
            approved,
            declined,
        })
    }

    fn is_present(&self) -> bool {
        false
    }

    async fn impatience(&self) {
        std::future::pending().await
    }

    async fn interrupt(&self) -> Error {
        until(self.interrupts.get()).await;
        self.interrupts.set(None);
        Error {
            exit: Exit::Signal(15),
            ..Error::new("ended by signal 15")
        }
    }
}

async fn until(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => std::future::pending().await,
    }
}

/// What the seeds have exercised, so that a simulation in which nothing happens cannot pass.
#[derive(Clone, Copy, Debug, Default)]
struct Coverage {
    writes: usize,
    removals: usize,
    successes: usize,
    emptyings: usize,
    crashes: usize,
}

/// A session that is ready to run, and the number of intents that it has put on record.
fn start<'a, 's>(
    server: &'a Server<'s>,
    discovery: Discovery,
    settings: &'a Settings<'a>,
    ui: &'a Ui,
    (name, policy, mode): (&str, Policy, Mode),
    targets: Vec<Target>,
    timeout: Seconds,
) -> (Session<'a, Server<'s>>, Rc<Cell<usize>>) {
    let order = RunOptions {
        run: name.into(),
        command_kind: settings.command_kind,
        named: settings.is_named(),
        policy,
        mode,
    };
    let state = State::new(
        order,
        targets,
        server.now().tick,
        Duration::from_secs_f64(timeout),
    );
    let snapshot = Snapshot::new(ClusterId::default(), discovery);
    let driver = Driver {
        api: Some(server),
        snapshot,
        catalog: settings.catalog,
        ui,
        invocation: &INVOCATION,
        show_reads: false,
    };
    let intents = Rc::new(Cell::new(0));
    let journal = Journal::on(
        Box::new(Tally(intents.clone())),
        "log".into(),
        name,
        Actor::default(),
        Secrecy::Omitted,
    );
    (
        Session::new(
            state,
            driver,
            settings,
            Some(journal).filter(|_| mode != Mode::DryRun),
        ),
        intents,
    )
}

static INVOCATION: LazyLock<Invocation> =
    LazyLock::new(|| Invocation::with(&[("--context", Some("lab"))]));

fn conclude(session: Session<Server>) -> Report {
    let invocation = &*INVOCATION;
    let resume = Resume {
        invocation,
        same: Suggestion::unwedge("fix", Scope::Terminating),
        allow: BTreeSet::new(),
    };
    let restore = Suggestion::unwedge("restore", Scope::Changes);
    let terms = Terms {
        fail_on_leaks: false,
        reapply: None,
        resume,
        restore,
    };
    let mut report = Report::default();
    let result = session.conclude(&terms, &mut report);
    report.exit_code = result
        .as_ref()
        .map_or_else(|error| error.exit, |exit| *exit)
        .code();
    report.error = result.err().map(|error| error.to_string());
    report
}

/// What the runs of one seed share.
struct Trial<'a> {
    schedule: &'a Schedule,
    server: &'a Server<'a>,
    catalog: &'a Catalog,
    ui: &'a Ui,
}

impl Trial<'_> {
    /// One run of the program, with its promises checked. `None` if it crashed, or could not connect.
    async fn run(
        &self,
        name: &str,
        mode: Mode,
        stop: Option<(Seconds, Stop)>,
        coverage: &mut Coverage,
    ) -> Result<Option<Report>, String> {
        let Self {
            schedule,
            server,
            catalog,
            ui,
        } = *self;
        server.witness.take();
        let at = |kind| {
            stop.filter(|(_, stop)| *stop == kind)
                .map(|(at, _)| Instant::now() + Duration::from_secs_f64(at))
        };
        let (crash, sre) = (
            at(Stop::Crash),
            Sre {
                allow: schedule.allow.clone(),
                thinking: schedule.thinking.unwrap_or_default(),
                interrupts: Cell::new(at(Stop::Signal)),
            },
        );
        let Ok(discovery) = server.discover().await else {
            return Ok(None);
        };
        let is_emptying = schedule.command_kind == CommandKind::Empty;
        let target = if is_emptying {
            Target::of_cluster(&ClusterId::default())
        } else {
            Target::of_namespace("shop")
        };
        let choice = if schedule.by_selector {
            Choice::Matching("env=preview".parse()?)
        } else {
            Choice::Named
        };
        let settings = Settings {
            managed: schedule.thinking.is_none().then_some(Managed::Keep),
            choice,
            targets: target
                .namespace_or_self()
                .map(Into::into)
                .into_iter()
                .collect(),
            ..Settings::new(
                schedule.command_kind,
                catalog,
                Duration::from_secs(5),
                Tick(Duration::MAX),
            )
        };
        let policy = Policy {
            allow: schedule.allow.iter().copied().collect(),
            ..Policy::default()
        };
        let slowness = schedule
            .faults
            .slow_list
            .as_ref()
            .map_or(0.0, |(_, seconds)| *seconds);
        let timeout = if schedule.calm {
            300.0
        } else {
            8.0 * slowness + if is_emptying { 90.0 } else { 45.0 }
        };
        let (mut session, intents) = start(
            server,
            discovery,
            &settings,
            ui,
            (name, policy, mode),
            vec![target],
            timeout,
        );
        let crashed = tokio::select! {
            biased;
            () = until(crash) => true,
            () = session.run(&sre) => false,
        };

        server.catch_up();
        server.broken.take().map_or(Ok(()), Err)?;
        let (world, witness) = (server.world.borrow(), server.witness.borrow());
        if witness.writes > intents.get() {
            return Err("sent a write that was not on record".into());
        }
        coverage.writes += witness.writes;
        coverage.removals += witness.released.len();
        if crashed {
            coverage.crashes += 1;
            return Ok(None);
        }
        let report = conclude(session);
        if mode != Mode::DryRun {
            witness.judge(&world, &report, report.exit_code)?;
            coverage.successes += usize::from(report.exit_code == 0);
            coverage.emptyings += usize::from(is_emptying && report.exit_code == 0);
        }
        Ok(Some(report))
    }

    async fn play(&self, coverage: &mut Coverage) -> Verdict {
        let (schedule, server) = (self.schedule, self.server);
        let mode = if schedule.thinking.is_some() {
            Mode::Terminal
        } else {
            Mode::Flag
        };
        let preview = if schedule.calm {
            self.run("dry", Mode::DryRun, None, coverage).await?
        } else {
            None
        };
        let report = self
            .run("first", mode, schedule.faults.stop, coverage)
            .await?;
        if let Some(preview) = preview {
            let report = report.as_ref().ok_or("a calm run did not end")?;
            if report.exit_code != 0 {
                return Err(format!(
                    "a calm run exited {}: {:?} {:?}",
                    report.exit_code, report.error, report.notes
                ));
            }
            // A teardown's dry run cannot know which finalizers will stay, nor what stands in the way of later stages.
            let shown: BTreeSet<String> = preview
                .steps
                .iter()
                .map(|step| path_of(&step.object))
                .collect();
            let is_foreseeable =
                |path: &&String| schedule.command_kind == CommandKind::Fix || *path != world::HOOK;
            let unshown = server
                .witness
                .borrow()
                .changed
                .iter()
                .filter(is_foreseeable)
                .find(|path| !shown.contains(*path))
                .cloned();
            // A controller that comes or goes changes the plan, as it should.
            if let Some(path) = unshown.filter(|_| schedule.controller.up.len() < 2) {
                return Err(format!("wrote to {path}, which its dry run never named"));
            }
        }
        if report.is_none() {
            self.run("second", mode, None, coverage).await?;
        }
        server.pass(10.0).await;
        promises::lasting(&server.world.borrow())
    }
}

fn on_virtual_clock<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(work)
}

fn simulate(seed: u64, catalog: &Catalog, ui: &Ui) -> Result<[usize; 5], String> {
    let (schedule, mut coverage) = (Schedule::of(seed), Coverage::default());
    let verdict = on_virtual_clock(async {
        let server = Server::new(World::new(schedule.clone(), catalog), seed);
        Trial {
            schedule: &schedule,
            server: &server,
            catalog,
            ui,
        }
        .play(&mut coverage)
        .await
    });
    verdict.map_err(|promise| format!("seed {seed}: {promise}\n  {schedule:?}"))?;
    let Coverage {
        writes,
        removals,
        successes,
        emptyings,
        crashes,
    } = coverage;
    Ok([writes, removals, successes, emptyings, crashes])
}

/// Each takes a coincidence that comes once in thousands of seeds.
#[test]
fn rare_schedules_break_no_promise() {
    let (catalog, ui) = (
        crate::testing::fixture::catalog(),
        Ui::new(Some(false), Verbosity::Quiet),
    );
    for (seed, what) in [
        (
            5828,
            "a Lease that is hours slow is first read after the nudge has been watched",
        ),
        (8465, "two nudges have the same time"),
        (
            26772,
            "the first list of Widgets fails, and then a deletion three times",
        ),
        (70228, "the same for a claim"),
    ] {
        fastrand::seed(seed);
        assert_eq!(simulate(seed, &catalog, &ui).err(), None, "{what}");
    }
}

#[test]
fn no_schedule_makes_a_run_break_a_promise() {
    each_seed(
        "writes, removals, successes, emptied clusters, crashes",
        simulate,
    );
}

/// The seeds that `UNWEDGE_TEST_SEEDS` asks for.
fn seeds() -> std::ops::Range<u64> {
    let seeds = std::env::var("UNWEDGE_TEST_SEEDS").unwrap_or_else(|_| "0..1000".into());
    let (from, to) = seeds.split_once("..").unwrap();
    from.parse().unwrap()..to.parse().unwrap()
}

/// Fails if any seed breaks a promise, or if the seeds together do too little of any of the things that are `counted`.
fn each_seed<const N: usize>(
    counted: &str,
    simulate: fn(u64, &Catalog, &Ui) -> Result<[usize; N], String>,
) {
    let std::ops::Range {
        start: from,
        end: to,
    } = seeds();
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let work = |thread: usize| {
        // With a single seed, the run tells its story.
        let ui = Ui::new(
            Some(false),
            if to - from == 1 {
                Verbosity::Normal
            } else {
                Verbosity::Quiet
            },
        );
        let catalog = crate::testing::fixture::catalog();
        let run = |seed| {
            fastrand::seed(seed);
            simulate(seed, &catalog, &ui)
        };
        Vec::from_iter((from..to).skip(thread).step_by(threads).map(run))
    };
    let results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads)
            .map(|thread| scope.spawn(move || work(thread)))
            .collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    let broken: Vec<String> = results
        .iter()
        .filter_map(|result| result.clone().err())
        .collect();
    let promise = |line: &String| {
        line.split([':', '\n'])
            .nth(1)
            .map(|first| first.replace(char::is_numeric, ""))
    };
    let examples = Vec::from_iter(
        group_by(&broken, |line| promise(line))
            .into_iter()
            .map(|like| like[0].as_str()),
    );
    let all = some_of(broken.iter().filter_map(|line| line.split(':').next()), 50);
    assert!(
        broken.is_empty(),
        "{} of {} seeds broke a promise: {all}\n{}",
        broken.len(),
        to - from,
        examples.join("\n")
    );
    let totals: [u64; N] = std::array::from_fn(|at| {
        results
            .iter()
            .flatten()
            .map(|counts| counts[at] as u64)
            .sum()
    });
    println!("{} seeds; {counted}: {totals:?}", to - from);
    assert!(
        totals.iter().all(|total| *total >= (to - from) / 100),
        "the seeds exercise too little: {totals:?}"
    );
}
