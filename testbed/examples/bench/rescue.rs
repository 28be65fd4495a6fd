//! How soon a rescue holds the first disk, and how long it takes to save a namespace, beside curl listing it.

use serde_json::json;
use testbed::objects::{object, secret};
use testbed::storage::disk;

use crate::far::{add_crds, far_away};
use crate::measure::{Bench, in_parallel, plain_unwedge};

const REPEATS: usize = 5;

/// Each run has a log of its own, or it would go on from the save of the one before.
fn save_only(server: &str) -> String {
    plain_unwedge(&format!(
        "rescue shop --yes --save-only --server {server} --audit-log log-$$/audit.jsonl"
    ))
}

fn compare_saves(bench: &Bench, place: &str, server: &str) {
    let curl = bench.curl_each_type(server, "/namespaces/shop");
    let [floor, save] = bench.medians(&[("", curl, 0), ("", save_only(server), 0)], REPEATS);
    let ratio = save.seconds / floor.seconds;
    println!("{place}:\n  curl: {floor}\n  save: {save}, {ratio:.2} x curl");
}

/// The seconds from the program's start until the server has had its first write.
fn first_hold(bench: &Bench, server: &str, volume: &str) -> f64 {
    let released = json!({"metadata": {"annotations": null}, "spec": {"persistentVolumeReclaimPolicy": "Delete"}});
    bench.0.patch(volume, released);
    let before = bench.0.requests().len();
    bench.once(
        &format!("date -u +%FT%T.%NZ > started; {}", save_only(server)),
        0,
    );
    let started = std::fs::read_to_string(bench.0.folder.join("started")).unwrap();
    let started: jiff::Timestamp = started.trim().parse().unwrap();
    let requests = bench.0.requests();
    let hold = requests[before..]
        .iter()
        .find(|request| request.is_write())
        .unwrap();
    assert_eq!(hold.path, volume);
    hold.time.duration_since(started).as_secs_f64()
}

pub fn run() {
    let bench = Bench::start();
    let plane = &bench.0;
    bench.namespace("shop");
    let [_, volume] = disk(plane, "shop/data", json!({}));
    // The namespace stays as it is, so that curl has the same objects to list.
    plane.signal_controllers("STOP");
    in_parallel(0..2000, |n| {
        let (name, text) = (format!("shop/item-{n}"), "x".repeat(2048));
        if n % 5 == 0 {
            plane.create(secret(&name, &text));
        } else {
            plane.create(object(
                "v1",
                "ConfigMap",
                &name,
                json!({"data": {"text": text}}),
            ));
        }
    });
    plane.delete("/api/v1/namespaces/shop");

    let far = far_away(&plane.url);
    compare_saves(&bench, "on loopback", &plane.url);
    compare_saves(&bench, "100 ms away", &far);
    add_crds(&bench);
    compare_saves(&bench, "100 ms away, with 1,000 CRDs", &far);
    let mut holds: Vec<f64> = (0..REPEATS)
        .map(|_| first_hold(&bench, &far, &volume))
        .collect();
    holds.sort_by(f64::total_cmp);
    println!("  first Retain: {:.2} s", holds[REPEATS / 2]);
}
