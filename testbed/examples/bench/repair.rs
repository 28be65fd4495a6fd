//! Repairs of many objects and of many namespaces. The controller manager runs throughout.

use std::fs;
use std::time::Instant;

use serde_json::{Value, json};
use testbed::eventually;
use testbed::objects::{crd, path, widget};

use crate::measure::{Bench, Measure, in_parallel, unwedge};
use crate::reference::GROUP;

impl Bench {
    /// Runs `fix`. Returns also the seconds from its first removal to its last, and from that to its exit.
    fn fix(&self, namespace: &str) -> (Measure, f64, f64) {
        let _ = fs::remove_dir_all(self.0.folder.join("log"));
        let measure = self.once(
            &unwedge(&format!("fix {namespace} --yes --allow unknown-leaks")),
            0,
        );
        let log = fs::read_to_string(self.0.folder.join("log/audit.jsonl")).unwrap();
        let records: Vec<Value> = log
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        let time = |record: &Value| {
            record["time"]
                .as_str()
                .unwrap()
                .parse::<jiff::Timestamp>()
                .unwrap()
        };
        let removals: Vec<&Value> = records
            .iter()
            .filter(|record| record["action"] == "remove-finalizer")
            .collect();
        let cleared = time(
            records
                .iter()
                .rfind(|record| {
                    removals
                        .iter()
                        .any(|removal| removal["seq"] == record["intent"])
                })
                .unwrap(),
        );
        (
            measure,
            cleared.duration_since(time(removals[0])).as_secs_f64(),
            time(records.last().unwrap())
                .duration_since(cleared)
                .as_secs_f64(),
        )
    }

    fn many_objects(&self) {
        let held = |name: &str| {
            self.namespace(name);
            in_parallel(0..2000, |n| {
                drop(self.0.create(widget(GROUP, &format!("{name}/w{n}"))))
            });
            self.0.wedge(&[name]);
        };
        held("bare");
        let started = Instant::now();
        let removal = json!([{"op": "remove", "path": "/metadata/finalizers/0"}]);
        in_parallel(0..2000, |n| {
            drop(self.0.patch(
                &path(&widget(GROUP, &format!("bare/w{n}"))),
                removal.clone(),
            ))
        });
        let bare = started.elapsed().as_secs_f64();
        held("big");
        let (fix, writing, ending) = self.fix("big");
        let work = fix.seconds - 5.0 - ending;
        println!("2,000 bare patches: {bare:.2} s");
        println!(
            "fix of 2,000 objects: {:.2} s, {:.2} requests an object",
            fix.seconds,
            fix.requests as f64 / 2000.0
        );
        println!(
            "  less the 5 s watch and {ending:.2} s for the controller: {work:.2} s, {:.2} x bare",
            work / bare
        );
        println!(
            "  first to last removal: {writing:.2} s, {:.2} x bare",
            writing / bare
        );
        let endings = SMALL.map(|name| format!("{:.2} s", self.fix(name).2));
        println!(
            "last blocker cleared to exit, stuck since the start: {}",
            endings.join(", ")
        );
    }

    /// The CPU and the megabytes of `fix --all`.
    fn many_namespaces(&self, number: usize) -> (f64, f64) {
        in_parallel(0..number, |index| {
            self.stick(&format!("of{number}-{index}"), 1, 5)
        });
        let is_stuck = |namespace: &&Value| namespace["status"]["conditions"].is_array();
        eventually("they are stuck", || {
            self.0
                .list("/api/v1/namespaces")
                .iter()
                .filter(is_stuck)
                .count()
                == number
        });
        let (measure, megabytes) = self.metered("fix --all --yes --allow unknown-leaks", 0);
        println!("fix --all of {number} namespaces: {measure}, {megabytes:.1} MB");
        (measure.cpu, megabytes)
    }
}

const SMALL: [&str; 3] = ["small-0", "small-1", "small-2"];

pub fn run() {
    let bench = Bench::start();
    bench.0.create(crd(GROUP, "Widget"));
    let [few, many] = [50, 500].map(|number| bench.many_namespaces(number));
    println!(
        "  grown by: CPU {:.1} x, bytes {:.1} x\n",
        many.0 / few.0,
        many.1 / few.1
    );

    drop(bench);
    let bench = Bench::start();
    bench.define_types();
    SMALL.iter().for_each(|name| bench.stick(name, 1, 25));
    bench.many_objects();
}
