//! Repairs through a proxy that fails at random, killed at random, with a log that fills up, and two at once.
//! `UNWEDGE_TEST_SEEDS=FROM..TO` chooses the seeds.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use testbed::proxy;

use crate::harness::*;

const TIMEOUT: u64 = 25;

struct Trial<'a> {
    user: User<'a>,
    name: String,
    /// A run could not record the end of its exemption, and said so.
    said_unrecorded: bool,
}

fn disturb(plane: &Plane, trial: &mut Trial, seed: u64) {
    let (
        Trial {
            user,
            name,
            said_unrecorded,
        },
        mut random,
    ) = (trial, fastrand::Rng::with_seed(seed));
    let proxy = proxy::faulty(plane, seed);
    let line = format!(
        "fix {name} --yes --allow exempt -o json --grace 0s --timeout {TIMEOUT}s --request-timeout 3s --server {}",
        proxy.url
    );
    let start = || Started::of(&mut user.command(&line));
    let runs = match seed % 4 {
        0 => vec![start()],
        1 => vec![start(), start()],
        2 => {
            let run = start();
            std::thread::sleep(Duration::from_millis(random.u64(200..12_000)));
            run.signal(["KILL", "KILL", "TERM"][random.usize(..3)]);
            vec![run]
        }
        // A limit on file size makes appends fail half way, as on a full disk. Pipes keep it off the output.
        _ => {
            let script = format!(
                "set -o pipefail; (trap '' XFSZ; ulimit -f {}; exec unwedge {line}) 2>&1 | cat",
                random.u32(1..30)
            );
            vec![Started::of(user.tool("bash").args(["-c", &script]))]
        }
    };
    for run in runs.into_iter().map(Started::wait) {
        assert!(
            [0, 1, 3, 4, 143, -1].contains(&run.code),
            "seed {seed}: {run}"
        );
        assert!(
            run.code != 0 || plane.etcd_keys(name).is_empty(),
            "seed {seed}: exit 0 was not true: {run}"
        );
        *said_unrecorded |= run.stdout.contains("was not recorded");
    }
    // Past its timeout a run only takes its changes back.
    let log = user.log();
    let time = |record: &Value| text(&record["time"]).parse::<jiff::Timestamp>().unwrap();
    for record in log
        .iter()
        .filter(|record| record["type"] == "intent" && record["action"] != "restore")
    {
        let first = log
            .iter()
            .find(|other| other["run"] == record["run"])
            .unwrap();
        assert!(
            time(record).duration_since(time(first)).as_secs() <= TIMEOUT as i64,
            "seed {seed}: wrote after its timeout"
        );
    }
}

fn check_records(trial: &Trial, requests: &[Request], hook: &str) {
    let mut intents: Vec<Value> = trial
        .user
        .log()
        .into_iter()
        .filter(|record| record["type"] == "intent")
        .collect();
    for write in requests
        .iter()
        .filter(|r| r.user == trial.user.name && r.is_write())
    {
        assert!(
            write.path == hook
                || format!("{}/", write.path).contains(&format!("/namespaces/{}/", trial.name)),
            "{write:?} is outside {}",
            trial.name
        );
        let earlier = |intent: &Value| {
            intent["request"]["path"] == *write.path
                && text(&intent["time"]).parse::<jiff::Timestamp>().unwrap() <= write.time
        };
        match intents.iter().position(earlier) {
            Some(position) => drop(intents.remove(position)),
            None => assert!(
                write.path == hook && trial.said_unrecorded,
                "{write:?} has no intent of its own"
            ),
        }
    }
}

#[test]
fn a_failing_cluster_never_causes_a_wrong_write_or_a_false_success() {
    let seeds = std::env::var("UNWEDGE_TEST_SEEDS").unwrap_or_else(|_| "0..8".into());
    let (from, to) = seeds
        .split_once("..")
        .map(|(from, to)| (from.parse().unwrap(), to.parse::<u64>().unwrap()))
        .unwrap();
    let plane = Plane::from_pool();
    let bystander = scenes::orphaned_widgets(&plane, "bystander", "acme.test", 1).remove(0);
    plane.wedge(&["bystander"]);
    let hook = plane.create(webhook(
        "Validating",
        "dead",
        "acme.test",
        to_service("gone/hook"),
    ));
    let state = || {
        (
            plane.get(&bystander),
            plane.get(&hook)["webhooks"].clone(),
            plane.get(&hook)["metadata"]["annotations"].clone(),
        )
    };
    let (before, next) = (state(), AtomicU64::new(from));
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|seed| *seed < to);
        let trial = |seed| {
            let mut trial = Trial {
                user: User::admin(&plane),
                name: format!("seed-{seed}"),
                said_unrecorded: false,
            };
            scenes::orphaned_widgets(&plane, &trial.name, "acme.test", 5);
            plane.wedge(&[&trial.name]);
            disturb(&plane, &mut trial, seed);
            trial
                .user
                .run(&format!("fix {} --yes --allow exempt", trial.name), 0);
            assert_gone(&plane, &trial.name);
            assert!(
                !plane
                    .get(&hook)
                    .to_string()
                    .contains(&format!("\"{}\"", trial.name)),
                "seed {seed} left an exemption"
            );
            trial
        };
        seeds.map(trial).collect::<Vec<_>>()
    };
    let workers = if to - from > 8 { 32 } else { 4 };
    let trials: Vec<Trial> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    // The server logs a request when it ends, but each must be matched in the order in which they began.
    let mut requests = plane.requests();
    requests.sort_by_key(|request| request.time);
    trials
        .iter()
        .for_each(|trial| check_records(trial, &requests, &hook));
    assert_eq!((trials.len() as u64, state()), (to - from, before));
}
