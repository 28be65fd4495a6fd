//! Rescues against a model with a history, killed at random and run again until one ends by itself.

mod server;
mod world;

use std::io::Write as _;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use tokio::time::{sleep, timeout};

use self::server::Server;
use self::world::{SHOP, World};
use super::INVOCATION;
use crate::catalog::Catalog;
use crate::cluster::Api;
use crate::diagnose::rescue::Subject;
use crate::engine::Mode;
use crate::error::{Exit, Result};
use crate::journal::{Actor, Disk, Journal, Lines, Secrecy, backup};
use crate::model::{ClusterId, Scope, Suggestion};
use crate::plan::Step;
use crate::report::Report;
use crate::run::rescue::{Commands, Confirmation, Order, Reader, Rescue};
use crate::testing::fixture::catalog;
use crate::ui::{Ui, Verbosity};

/// The real files, without the syncs.
struct Files {
    log: PathBuf,
    backups: PathBuf,
}

fn append(path: &PathBuf, text: &str) -> std::io::Result<()> {
    std::fs::create_dir_all(path.parent().unwrap())?;
    std::fs::File::options()
        .create(true)
        .append(true)
        .open(path)?
        .write_all(text.as_bytes())
}

impl Disk for Files {
    fn append_log(&mut self, lines: Lines, _: bool) -> std::io::Result<()> {
        append(&self.log, &lines("")?)
    }

    fn append_backups(&mut self, text: &str) -> std::io::Result<()> {
        append(&self.backups, text)
    }
}

/// Says yes, after this long.
struct Frightened(Duration);

impl Confirmation for Frightened {
    async fn may_hold(&self, _: &[Step]) -> Result<bool> {
        sleep(self.0).await;
        Ok(true)
    }

    async fn may_rebuild(&self, _: &Report) -> Result<bool> {
        self.may_hold(&[]).await
    }
}

async fn rescue(
    server: &Server<'_>,
    log: PathBuf,
    run: String,
    user: &Frightened,
) -> (Result<Exit>, Report) {
    let (mut report, ui) = (Report::default(), Ui::new(None, Verbosity::Quiet));
    let subject = Subject {
        namespace: "shop".into(),
        claim: None,
    };
    let actor = Actor {
        command: "rescue".into(),
        ..Actor::default()
    };
    let files = Files {
        backups: backup::path(&log, &run),
        log: log.clone(),
    };
    let journal = Journal::on(Box::new(files), log.clone(), &run, actor, Secrecy::Clear);
    let mut reader = Reader::new(&subject, true);
    let catalog = server.catalog.clone();
    let present = reader.look(server, &catalog).await.unwrap();
    let order = Order {
        subject,
        run,
        cluster: ClusterId::default(),
        mode: if user.0.is_zero() {
            Mode::Flag
        } else {
            Mode::Terminal
        },
        allow: Default::default(),
        is_save_only: false,
        named_run: None,
        log: Some(log),
        keys: Vec::new(),
        keeps_values: true,
    };
    let commands = Commands {
        invocation: &INVOCATION,
        same: Suggestion::unwedge("rescue", Scope::namespace("shop")),
        log_args: Vec::new(),
    };
    let deadline = server.now().tick + Duration::from_secs(600);
    let mut run = Rescue::new(
        server,
        &ui,
        order,
        catalog.clone(),
        Some(journal),
        (reader, present),
        deadline,
    );
    let mut result = run.hold_volumes(user).await;
    if result.is_ok() {
        result = run.go_on(async { Ok(catalog) }, user, &commands).await;
    }
    (run.conclude(result, &commands, &mut report), report)
}

/// What the seeds have exercised, so that a simulation in which nothing happens cannot pass.
#[derive(Debug, Default)]
struct Coverage {
    crashes: usize,
    all_back: usize,
    with_losses: usize,
    without_history: usize,
}

async fn simulate(
    seed: u64,
    catalog: &std::rc::Rc<Catalog>,
    coverage: &mut Coverage,
) -> Result<(), String> {
    let mut random = Rng::with_seed(seed);
    let server = Server::new(World::new(&mut random, catalog), catalog.clone(), seed);
    // The history lasts for minutes, and a stall less than one.
    let is_stalling = server.world.borrow().stall > 0.0;
    let folder = tempfile::tempdir().unwrap();
    let user = Frightened(Duration::from_secs(random.choice([0, 0, 2, 20]).unwrap()));
    server
        .pass(random.choice([0.5, 4.0, 5.5, 7.0, 30.0]).unwrap())
        .await;
    let mut crashes = random.choice([0, 1, 1, 4]).unwrap();
    for number in 0..10 {
        if random.u8(..6) == 0 && !is_stalling {
            server.world.borrow_mut().compact();
        }
        let life = if crashes > 0 {
            random.f64().powi(2) * 8.0
        } else {
            1e6
        };
        let run = rescue(
            &server,
            folder.path().join("log"),
            format!("run-{number}"),
            &user,
        );
        let Ok((exit, report)) = timeout(Duration::from_secs_f64(life), run).await else {
            coverage.crashes += 1;
            crashes -= 1;
            server.pass(random.f64() * 10.0).await;
            continue;
        };
        let exit = exit.unwrap_or_else(|error| error.exit);
        // Exit 2 is right only if an earlier run had done it all before it was killed.
        if exit == Exit::Usage && number == 0 {
            return Err("it was refused".into());
        }
        if report.next.is_some()
            && report
                .rescue
                .as_ref()
                .is_some_and(|rescue| rescue.saved > 0)
        {
            continue;
        }
        server.pass(60.0).await;
        let world = server.world.borrow();
        coverage.all_back += usize::from(exit == Exit::Clear);
        coverage.with_losses += usize::from(exit == Exit::Stuck);
        coverage.without_history += usize::from(exit == Exit::Uncertain);
        if exit == Exit::Clear && !world.store.has(SHOP) {
            return Err("exit 0, and the namespace is not there".into());
        }
        return world
            .check(exit, &report)
            .map_err(|broken| format!("{broken}\n{}", crate::report::yaml(&report).unwrap()));
    }
    Err("it never finished".into())
}

/// A hold is lost on the way; a run is killed while it creates the namespace, or while a webhook holds up a pass.
const RARE_SEEDS: [u64; 7] = [531, 1302, 1396, 6642, 8507, 11437, 17094];

#[test]
fn no_rescue_loses_data_or_hides_a_loss_wherever_it_is_killed() {
    let (catalog, mut coverage) = (std::rc::Rc::new(catalog()), Coverage::default());
    // Each seed is several runs, so there are fewer of them.
    let seeds = super::seeds();
    let seeds = seeds.start..seeds.start + (seeds.end - seeds.start).div_ceil(5);
    let mut broken = Vec::new();
    for seed in seeds.clone().chain(RARE_SEEDS) {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()
            .unwrap();
        if let Err(promise) = runtime.block_on(simulate(seed, &catalog, &mut coverage)) {
            // With a single seed, the report follows.
            let shown = if seeds.end - seeds.start == 1 {
                usize::MAX
            } else {
                1
            };
            broken.extend(
                format!("seed {seed}: {promise}")
                    .lines()
                    .take(shown)
                    .map(String::from),
            );
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
    let Coverage {
        crashes,
        all_back,
        with_losses,
        without_history,
    } = coverage;
    assert!(
        seeds.count() < 100
            || [crashes, all_back, with_losses, without_history]
                .iter()
                .all(|count| *count > 4),
        "{coverage:?}"
    );
}
