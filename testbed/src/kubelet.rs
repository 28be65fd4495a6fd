//! A stand-in kubelet: keeps one Node ready, marks its pods running, and ends the deleted ones. It reports as
//! `generateAPIPodStatus` in pkg/kubelet/kubelet_pods.go does, for containers that exit on SIGTERM. Whatever makes a pod
//! stay is proved on the real one, in `node`.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::objects::{object, path};
use crate::server::{Reply, Server};
use crate::{Api, Plane, Worker, items};

pub const NODE: &str = "stand-in";

/// A Node whose Ready condition has this status, and that no kubelet serves.
pub fn node(api: &Api, name: &str, ready: &str) {
    let path = api.create(object("v1", "Node", name, json!({})));
    api.set_status(
        &path,
        json!({"conditions": [{"type": "Ready", "status": ready}]}),
    );
}

/// Gives every container on the node this log.
pub fn serve_logs(plane: &Plane, log: &'static str) -> Server {
    let server = Server::tls(plane, move |_| Reply::Send(200, String::new(), log.into()));
    let status = json!({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": server.port()}}});
    plane.set_status(&format!("/api/v1/nodes/{NODE}"), status);
    server
}

pub fn start(api: &Api) -> Worker {
    node(api, NODE, "True");
    serve(api, NODE)
}

/// The kubelet alone, for a Node that something else makes.
pub fn serve(api: &Api, node: &'static str) -> Worker {
    let api = api.as_manager("kubelet");
    let mut renewed: Option<Instant> = None;
    Worker::every(Duration::from_millis(300), move || {
        if renewed.is_none_or(|at| at.elapsed() > Duration::from_secs(10)) {
            renew_lease(&api, node);
            renewed = Some(Instant::now());
        }
        for pod in api.list(&format!(
            "/api/v1/pods?fieldSelector=spec.nodeName%3D{node}"
        )) {
            let metadata = &pod["metadata"];
            if metadata["deletionGracePeriodSeconds"].as_i64() > Some(0) {
                report(
                    &api,
                    &pod,
                    "Failed",
                    json!({"terminated": {"exitCode": 143}}),
                );
                let options =
                    json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
                api.call("DELETE", &path(&pod), &options);
            } else if pod["status"]["phase"] == "Pending" {
                report(&api, &pod, "Running", json!({"running": {}}));
            }
        }
    })
}

/// `state` is that of each container.
fn report(api: &Api, pod: &Value, phase: &str, state: Value) {
    let is_ready = phase == "Running";
    let mut containers = Vec::new();
    for container in items(&pod["spec"]["containers"]) {
        containers.push(json!({"name": container["name"], "image": container["image"], "ready": is_ready, "state": state}));
    }
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
    let status = json!({"phase": phase, "conditions": [ready], "containerStatuses": containers});
    api.call(
        "PATCH",
        &format!("{}/status", path(pod)),
        &json!({"status": status}),
    );
}

fn renew_lease(api: &Api, node: &str) {
    let now = format!("{:.6}", jiff::Timestamp::now());
    let spec =
        json!({"spec": {"holderIdentity": node, "leaseDurationSeconds": 40, "renewTime": now}});
    let lease = object(
        "coordination.k8s.io/v1",
        "Lease",
        &format!("kube-node-lease/{node}"),
        spec,
    );
    if api.call("PATCH", &path(&lease), &lease).0 == 404 {
        api.call("POST", path(&lease).rsplit_once('/').unwrap().0, &lease);
    }
}
