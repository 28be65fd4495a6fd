//! Ready-made ways for a namespace to get stuck. Each is set up while the namespace is still Active.

use serde_json::json;

use crate::objects::{claim, crd, held, object, pod_spec, secret, widget};
use crate::{Api, kubelet};

/// Widgets `w0`, `w1`... whose operator is not there, in a new namespace. Returns their paths.
pub fn orphaned_widgets(api: &Api, namespace: &str, group: &str, count: usize) -> Vec<String> {
    if !api.exists(&crate::objects::path(&crd(group, "Widget"))) {
        api.create(crd(group, "Widget"));
    }
    api.namespace(namespace);
    api.create_all((0..count).map(|index| widget(group, &format!("{namespace}/w{index}"))))
}

/// A LoadBalancer Service as a cloud provider leaves it.
pub fn load_balancer(api: &Api, namespace: &str, hostname: &str) -> String {
    let service = object(
        "v1",
        "Service",
        &format!("{namespace}/front"),
        json!({"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}),
    );
    let path = api.create(held(service, &["service.kubernetes.io/load-balancer-cleanup"]));
    api.set_status(&path, json!({"loadBalancer": {"ingress": [{"hostname": hostname}]}}));
    path
}

/// A pod `db` on a new, unreachable node, with a claim and a Secret. Returns the pod's path.
pub fn pod_on_dead_node(api: &Api, namespace: &str, node: &str) -> String {
    kubelet::node(api, node, "Unknown");
    api.create_all([claim(&format!("{namespace}/data"), "absent"), secret(&format!("{namespace}/login"), "x")]);
    api.create(object("v1", "Pod", &format!("{namespace}/db"), json!({"spec": pod_spec(node, Some("data"))})))
}
