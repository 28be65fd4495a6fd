//! Forty small clusters that are 100 ms away. Each is a server that replays what one real control plane answered.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use testbed::server::{Incoming, Reply, Server};
use testbed::{proxy, scenes};

use crate::measure::{Bench, unwedge};

const CLUSTERS: usize = 40;
const ROUND_TRIP: Duration = Duration::from_millis(100);

pub fn run() {
    let bench = Bench::start();
    let plane = &bench.0;
    scenes::orphaned_widgets(plane, "shop", "acme.test", 5);
    plane.namespace("web");
    scenes::load_balancer(plane, "web", "web-1.elb.test");
    plane.wedge(&["shop", "web"]);
    plane.signal_controllers("STOP");
    let (api, recorded) = ((**plane).clone(), Arc::new(Mutex::new(HashMap::new())));
    let replay = move |request: Incoming| {
        std::thread::sleep(ROUND_TRIP);
        let key = (
            request.method.clone(),
            request.path.clone(),
            request.header("accept").to_owned(),
        );
        recorded
            .lock()
            .unwrap()
            .entry(key)
            .or_insert_with(|| proxy::forward(&api, &request))
            .clone()
    };
    let mut servers: Vec<_> = (0..CLUSTERS)
        .map(|n| (format!("c{n}"), Server::tls(plane, replay.clone())))
        .collect();
    servers.push(("silent".into(), Server::tls(plane, |_| Reply::Hang)));
    let mut config = plane.kubeconfig("admin-token");
    let cluster = |(name, server): &(String, Server)| json!({"name": name, "cluster": {"server": server.url, "certificate-authority": "tls.crt"}});
    config["clusters"] = servers.iter().map(cluster).collect();
    config["contexts"] = servers
        .iter()
        .map(|(name, _)| json!({"name": name, "context": {"cluster": name, "user": "user"}}))
        .collect();
    std::fs::write(plane.folder.join("kubeconfig"), config.to_string()).unwrap();

    for command in ["scan", "audit"] {
        let scripts = ["--context c0", "--contexts 'c*'"]
            .map(|flag| ("", unwedge(&format!("{command} {flag}")), 3));
        bench.once(&scripts[0].1, 3);
        let [one, all] = bench.medians(&scripts, 5);
        println!(
            "{command} of one: {one}\n{command} of {CLUSTERS}: {all}; {:.2} x one",
            all.seconds / one.seconds
        );
    }
    println!(
        "audit with one more that never answers: {}",
        bench.once(&unwedge("audit --all-contexts"), 3)
    );
}
