//! Reads on a cluster with many types and objects, beside the least that listing them can cost.

use std::time::Duration;

use serde_json::json;
use testbed::objects::{crd, object, widget};
use testbed::{eventually, programs, proxy};

use crate::measure::{Bench, Measure, in_parallel, unwedge};

const REPEATS: usize = 7;
pub const GROUP: &str = "group0.test";

impl Bench {
    /// 150 CRDs in 30 groups.
    pub fn define_types(&self) {
        let kinds = ["Widget", "Gadget", "Gizmo", "Doodad", "Trinket"];
        in_parallel(0..150, |n| {
            drop(
                self.0
                    .create(crd(&format!("group{}.test", n / 5), kinds[n % 5])),
            )
        });
    }

    /// Deletes a namespace and its Widgets, whether or not the controller manager runs.
    pub fn stick(&self, name: &str, groups: usize, objects: usize) {
        self.namespace(name);
        let group = |n: usize| format!("group{}.test", n % groups);
        self.0
            .create_all((0..objects).map(|n| widget(&group(n), &format!("{name}/w{n}"))));
        self.0.delete(&format!("/api/v1/namespaces/{name}"));
        (0..groups).for_each(|n| {
            self.0
                .delete(&format!("/apis/{}/v1/namespaces/{name}/widgets", group(n)))
        });
    }

    fn populate(
        &self,
        stuck: std::ops::Range<usize>,
        kinds: usize,
        config_maps: std::ops::Range<usize>,
    ) {
        in_parallel(stuck, |index| {
            self.stick(&format!("stuck-{index}"), kinds, 25)
        });
        let data = json!({"data": {"blob": "x".repeat(4096)}});
        in_parallel(config_maps, |n| {
            drop(self.0.create(object(
                "v1",
                "ConfigMap",
                &format!("fine-{}/c{n}", n % 180),
                data.clone(),
            )))
        });
    }

    /// curl fetching one metadata-only list of every namespaced type, parsing nothing.
    fn floor(&self) -> String {
        let accept = "Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
        format!("{} -H '{accept}'", self.curl_each_type(&self.0.url, ""))
    }

    fn reads(&self, repeats: usize) -> [Measure; 4] {
        let scripts = [
            ("curl, the floor", self.floor(), 0),
            ("scan", unwedge("scan"), 3),
            ("explain", unwedge("explain stuck-0"), 3),
            ("audit", unwedge("audit"), 3),
        ];
        let measures = self.medians(&scripts, repeats);
        scripts
            .iter()
            .zip(measures)
            .for_each(|((name, ..), measure)| row(name, measure, measures[0].seconds));
        measures
    }
}

fn row(name: &str, measure: Measure, floor: f64) {
    let Measure {
        seconds,
        cpu,
        mebibytes,
        requests,
    } = measure;
    println!(
        "| {name} | {seconds:.2} s | {:.2} | {requests} | {mebibytes:.0} MiB | {cpu:.2} s |",
        seconds / floor
    );
}

/// `kinds` is how many each stuck namespace holds.
fn reference_cluster(kinds: usize) -> Bench {
    let bench = Bench::start();
    let plane = &bench.0;
    bench.define_types();
    in_parallel(0..180, |n| drop(plane.namespace(&format!("fine-{n}"))));
    bench.populate(0..0, kinds, 0..10_000);
    bench.populate(0..20, kinds, 0..0);
    eventually("the namespaces are stuck", || {
        plane
            .list("/api/v1/namespaces")
            .iter()
            .filter(|n| n["status"]["conditions"].is_array())
            .count()
            == 20
    });
    plane.signal_controllers("STOP");
    bench
}

pub fn run() {
    let bench = reference_cluster(7);
    let [floor, varied] =
        bench.medians(&[("", bench.floor(), 0), ("", unwedge("scan"), 3)], REPEATS);
    println!(
        "scan, seven kinds in each namespace: {varied}, {:.2} x floor\n",
        varied.seconds / floor.seconds
    );
    drop(bench);

    let bench = reference_cluster(1);
    let plane = &bench.0;

    let header =
        "| Work | Time | x floor | Requests | Peak memory | CPU |\n|---|---|---|---|---|---|";
    println!("{header}");
    let [floor, ..] = bench.reads(REPEATS);
    let kubectl = programs::find("kubectl").display().to_string();
    let usual = format!(
        "{kubectl} api-resources --verbs=list --namespaced -o name | xargs -n1 {kubectl} get --ignore-not-found -n stuck-0"
    );
    row(
        "the kubectl loop, one namespace",
        bench.once(&usual, 0),
        floor.seconds,
    );
    let proxies = [0, 50].map(|delay| {
        proxy::start(plane, move |api, request| {
            std::thread::sleep(Duration::from_millis(delay));
            proxy::forward(api, &request)
        })
    });
    let [near, far] = bench.medians(
        &proxies
            .each_ref()
            .map(|proxy| ("", unwedge(&format!("scan --server {}", proxy.url)), 3)),
        3,
    );
    println!(
        "\nscan with 50 ms added to each round trip: {:.2} s more",
        far.seconds - near.seconds
    );

    if !std::env::args().any(|argument| argument == "--small") {
        bench.populate(20..200, 1, 10_000..100_000);
        println!("\nWith ten times the objects and stuck namespaces:\n\n{header}");
        bench.reads(3);
    }
}
