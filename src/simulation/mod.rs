//! Whole runs against a model of a cluster, on a virtual clock, under seeded schedules of everything that can go wrong.
//! All of the program above its connection is the real one. `UNWEDGE_TEST_SEEDS=FROM..TO` chooses the seeds.
//!
//! The model is for decisions. How Kubernetes behaves is for the tests on a real control plane to say.

mod cloud;
mod promises;
mod schedule;
mod server;
mod store;
mod world;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use self::promises::{Verdict, path_of};
use self::schedule::{Schedule, Seconds, Stop};
use self::server::Server;
use self::world::World;
use tokio::time::{Instant, sleep, sleep_until};

use crate::catalog::Catalog;
use crate::cluster::Api;
use crate::diagnose::{Aim, Choice, Settings};
use crate::engine::{Answer, Mode, Order, Proposal, Question, State};
use crate::error::{Error, Exit, Result};
use crate::journal::{Actor, Disk, Journal};
use crate::model::text::some_of;
use crate::model::{ClusterId, Managed, Target, Tick};
use crate::plan::{Policy, Step};
use crate::report::{Invocation, Report, Ui, Verbosity, group_by};
use crate::run::{Driver, Person, Resume, Session, Terms};
use crate::snapshot::Snapshot;

/// Counts the intents that have been synced.
struct Tally(Rc<Cell<usize>>);

impl Disk for Tally {
    fn append_log(&mut self, text: &str, sync: bool) -> std::io::Result<()> {
        self.0.set(self.0.get() + if sync { text.matches(r#""type":"intent""#).count() } else { 0 });
        Ok(())
    }

    fn append_backups(&mut self, _: &str) -> std::io::Result<()> {
        Ok(())
    }
}

/// Agrees to whatever the flags would have allowed, in their own time.
struct Sre<'a> {
    schedule: &'a Schedule,
    interrupts: Cell<Option<Instant>>,
}

impl Person for Sre<'_> {
    async fn answer(&self, question: Question) -> Result<Answer> {
        sleep(Duration::from_secs_f64(self.schedule.thinking.unwrap_or_default())).await;
        let Question::Steps(proposal) = question else { return Ok(Answer::Managed(Managed::Keep)) };
        let Proposal { teardown, repairs, .. } = *proposal;
        let (approved, declined) = repairs
            .into_iter()
            .partition(|step: &Step| step.needs.iter().all(|need| self.schedule.allow.contains(need)));
        Ok(Answer::Steps {
            torn_down: teardown.into_iter().flat_map(|step| step.remedy.serves).collect(),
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
        Error { exit: Exit::Signal(15), ..Error::new("ended by signal 15") }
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
        let Self { schedule, server, catalog, ui } = *self;
        server.witness.take();
        let at =
            |kind| stop.filter(|(_, stop)| *stop == kind).map(|(at, _)| Instant::now() + Duration::from_secs_f64(at));
        let (crash, sre) = (at(Stop::Crash), Sre { schedule, interrupts: Cell::new(at(Stop::Signal)) });
        let Ok(discovery) = server.discover().await else { return Ok(None) };
        let is_emptying = schedule.aim == Aim::Empty;
        let target = if is_emptying { Target::of_cluster(&ClusterId::default()) } else { Target::of_namespace("shop") };
        let choice = if schedule.by_selector { Choice::Matching("env=preview".parse()?) } else { Choice::Named };
        let settings = Settings {
            aim: schedule.aim,
            catalog,
            grace: Duration::from_secs(5),
            managed: schedule.thinking.is_none().then_some(Managed::Keep),
            except: Vec::new(),
            choice,
            targets: target.home().map(Into::into).into_iter().collect(),
            dry_runs: true,
            deadline: Tick(Duration::MAX),
        };
        let policy = Policy { allow: schedule.allow.iter().copied().collect(), ..Policy::default() };
        let order = Order { run: name.into(), aim: schedule.aim, named: settings.is_named(), policy, mode };
        let slowness = schedule.faults.slow_list.as_ref().map_or(0.0, |(_, seconds)| *seconds);
        let timeout = Duration::from_secs_f64(if schedule.calm {
            300.0
        } else {
            8.0 * slowness + if is_emptying { 90.0 } else { 45.0 }
        });
        let state = State::new(order, vec![target], server.now().tick, timeout);
        let driver = Driver {
            api: Some(server),
            snapshot: Snapshot::new(ClusterId::default(), discovery),
            catalog,
            ui,
            show_reads: false,
        };
        let intents = Rc::new(Cell::new(0));
        let journal = Journal::on(Box::new(Tally(intents.clone())), "log".into(), name, Actor::default(), false);
        let mut session = Session::new(state, driver, &settings, Some(journal).filter(|_| mode != Mode::DryRun));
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
        let invocation = Invocation { program: vec!["unwedge".into()], ..Invocation::default() };
        let resume = Resume { invocation: &invocation, words: vec!["unwedge".into()], allow: BTreeSet::new() };
        let terms =
            Terms { fail_on_leaks: false, reapply: None, resume, restore: vec!["unwedge".into(), "restore".into()] };
        let mut report = Report::default();
        let result = session.conclude(&terms, &mut report);
        report.exit_code = result.as_ref().map_or_else(|error| error.exit, |exit| *exit).code();
        report.error = result.err().map(|error| error.to_string());
        if mode != Mode::DryRun {
            witness.judge(&world, &report, report.exit_code)?;
            coverage.successes += usize::from(report.exit_code == 0);
            coverage.emptyings += usize::from(is_emptying && report.exit_code == 0);
        }
        Ok(Some(report))
    }

    async fn play(&self, coverage: &mut Coverage) -> Verdict {
        let (schedule, server) = (self.schedule, self.server);
        let mode = if schedule.thinking.is_some() { Mode::Terminal } else { Mode::Flag };
        let preview = if schedule.calm { self.run("dry", Mode::DryRun, None, coverage).await? } else { None };
        let report = self.run("first", mode, schedule.faults.stop, coverage).await?;
        if let Some(preview) = preview {
            let report = report.as_ref().ok_or("a calm run did not end")?;
            if report.exit_code != 0 {
                return Err(format!("a calm run exited {}: {:?} {:?}", report.exit_code, report.error, report.notes));
            }
            // A teardown's dry run cannot know which finalizers will stay, nor what stands in the way of later stages.
            let shown: BTreeSet<String> = preview.steps.iter().map(|step| path_of(&step.object)).collect();
            let is_foreseeable = |path: &&String| schedule.aim == Aim::Fix || *path != world::HOOK;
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

fn simulate(seed: u64, catalog: &Catalog, ui: &Ui, coverage: &mut Coverage) -> Verdict {
    fastrand::seed(seed);
    let schedule = Schedule::of(seed);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let verdict = runtime.block_on(async {
        let server = Server::new(World::new(schedule.clone(), catalog), seed);
        Trial { schedule: &schedule, server: &server, catalog, ui }.play(coverage).await
    });
    verdict.map_err(|promise| format!("seed {seed}: {promise}\n  {schedule:?}"))
}

/// Each takes a coincidence that comes once in thousands of seeds.
#[test]
fn rare_schedules_break_no_promise() {
    let (catalog, ui) = (crate::fixture::catalog(), Ui::new(Some(false), Verbosity::Quiet));
    for (seed, what) in [
        (5828, "a Lease that is hours slow is first read after the nudge has been watched"),
        (8465, "two nudges have the same time"),
        (26772, "the first list of Widgets fails, and then a deletion three times"),
        (70228, "the same for a claim"),
    ] {
        assert_eq!(simulate(seed, &catalog, &ui, &mut Coverage::default()), Ok(()), "{what}");
    }
}

#[test]
fn no_schedule_makes_a_run_break_a_promise() {
    let seeds = std::env::var("UNWEDGE_TEST_SEEDS").unwrap_or_else(|_| "0..1000".into());
    let (from, to) =
        seeds.split_once("..").map(|(from, to)| (from.parse::<u64>().unwrap(), to.parse::<u64>().unwrap())).unwrap();
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let work = |thread: usize| {
        // With a single seed, the run tells its story.
        let ui = Ui::new(Some(false), if to - from == 1 { Verbosity::Normal } else { Verbosity::Quiet });
        let (catalog, mut coverage) = (crate::fixture::catalog(), Coverage::default());
        let seeds = (from..to).skip(thread).step_by(threads);
        let broken: Vec<String> = seeds.filter_map(|seed| simulate(seed, &catalog, &ui, &mut coverage).err()).collect();
        (coverage, broken)
    };
    let (coverages, broken): (Vec<Coverage>, Vec<Vec<String>>) = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).unzip()
    });
    let broken = broken.concat();
    let promise = |line: &String| line.lines().next().map(|first| first.replace(char::is_numeric, ""));
    let examples = Vec::from_iter(group_by(&broken, |line| promise(line)).into_iter().map(|like| like[0].as_str()));
    let all = some_of(broken.iter().filter_map(|line| line.split(':').next()), 50);
    assert!(
        broken.is_empty(),
        "{} of {} seeds broke a promise: {all}\n{}",
        broken.len(),
        to - from,
        examples.join("\n")
    );
    let total = |count: fn(&Coverage) -> usize| coverages.iter().map(count).sum::<usize>() as u64;
    let totals = [
        total(|c| c.writes),
        total(|c| c.removals),
        total(|c| c.successes),
        total(|c| c.emptyings),
        total(|c| c.crashes),
    ];
    println!("{} seeds; writes, removals, successes, emptied clusters, crashes: {totals:?}", to - from);
    assert!(totals.iter().all(|total| *total >= (to - from) / 100), "the seeds exercise too little: {totals:?}");
}
