//! Ready-made ways for a namespace to get stuck. Each is set up while the namespace is still Active.

use serde_json::json;

use crate::objects::{
    api_service, claim, crd, held, object, operator, pod_spec, secret, to_service, webhook, widget,
};
use crate::operator::{Operator, Running};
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
    let path = api.create(held(
        service,
        &["service.kubernetes.io/load-balancer-cleanup"],
    ));
    api.set_status(
        &path,
        json!({"loadBalancer": {"ingress": [{"hostname": hostname}]}}),
    );
    path
}

/// A pod `db` on a new, unreachable node, with a claim and a Secret. Returns the pod's path.
pub fn pod_on_dead_node(api: &Api, namespace: &str, node: &str) -> String {
    kubelet::node(api, node, "Unknown");
    api.create_all([
        claim(&format!("{namespace}/data"), "absent"),
        secret(&format!("{namespace}/login"), "x"),
    ]);
    api.create(object(
        "v1",
        "Pod",
        &format!("{namespace}/db"),
        json!({"spec": pod_spec(node, Some("data"))}),
    ))
}

/// Thirty Terminating namespaces with six causes, on a control plane of its own. Returns their names, and the
/// controller of `search-*`, which works once its Deployment is scaled up.
pub fn incident(api: &Api) -> (Vec<String>, Running) {
    let sets = [
        ("shop", 12),
        ("billing", 6),
        ("db", 4),
        ("edge", 3),
        ("search", 3),
        ("empty", 2),
    ];
    let mut names = Vec::new();
    for (set, number) in sets
        .into_iter()
        .flat_map(|(set, count)| (1..=count).map(move |number| (set, number)))
    {
        let name = format!("{set}-{number}");
        match set {
            "shop" => drop(orphaned_widgets(api, &name, "acme.test", 3)),
            "billing" => drop(orphaned_widgets(api, &name, "ledger.test", 1)),
            "search" => drop(orphaned_widgets(api, &name, "index.test", 1)),
            _ => drop(api.namespace(&name)),
        }
        match set {
            "db" => drop(pod_on_dead_node(api, &name, &format!("worker-{number}"))),
            "edge" => drop(load_balancer(
                api,
                &name,
                &format!("lb{number}.elb.example"),
            )),
            _ => {}
        }
        names.push(name);
    }
    api.namespace("ops");
    api.create_all(operator("ops/index-operator", "index.test", 0));
    api.create(webhook(
        "Validating",
        "ledger",
        "ledger.test",
        to_service("ledger-system/webhook"),
    ));
    api.create(api_service(
        "metrics.k8s.io",
        "v1beta1",
        "monitoring/metrics-server",
    ));
    api.wedge(&Vec::from_iter(names.iter().map(String::as_str)));
    (
        names,
        Operator::of_widgets("index.test", Some("ops/index-operator"), 0).start(api),
    )
}
