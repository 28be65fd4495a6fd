//! A stand-in kubelet: keeps one Node ready, marks its pods running, and ends the deleted ones.

use std::time::Duration;

use serde_json::json;

use crate::objects::object;
use crate::server::{Reply, Server};
use crate::{Api, Plane, Worker};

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
    Worker::every(Duration::from_millis(200), move || {
        for pod in api.list(&format!(
            "/api/v1/pods?fieldSelector=spec.nodeName%3D{node}"
        )) {
            let (path, metadata) = (crate::objects::path(&pod), &pod["metadata"]);
            let report = |phase: &str, ready: &str| {
                let status = json!({"status": {"phase": phase, "conditions": [{"type": "Ready", "status": ready}]}});
                api.call("PATCH", &format!("{path}/status"), &status);
            };
            if metadata["deletionGracePeriodSeconds"].as_i64() > Some(0) {
                report("Failed", "False");
                api.call(
                    "DELETE",
                    &path,
                    &json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}),
                );
            } else if pod["status"]["phase"] == "Pending" {
                report("Running", "True");
            }
        }
    })
}
