//! A rescue, seen from inside a container.

use testbed::node::csi::{self, Driver};
use testbed::node::{Node, shell};
use testbed::storage::Provisioner;

use crate::harness::*;

pub fn a_stateful_sets_pod_reads_what_it_wrote(node: &Node) {
    let _driver = Driver::start(node, "saved.csi.test");
    let provisioner = Provisioner::start(node, "saved");
    node.namespace("saved");
    csi::provision(node, "saved.csi.test", "saved/data-db-0", "Delete");
    let script = "cat /data/order || echo first-start; echo order-17 > /data/order; trap exit TERM; sleep 9999 & wait";
    let mut pod = shell(script, Some("data"));
    pod["volumes"] = Value::Null;
    let mut template = claim("data", "");
    template["metadata"]["finalizers"] = json!(["example.test/keep"]);
    let set = node.create(with(
        workload("StatefulSet", "saved/db", 1, pod),
        json!({"spec": {"volumeClaimTemplates": [template]}}),
    ));
    let says = |words: &str| {
        let log = format!("{}/pods/db-0/log", ns("saved"));
        eventually(&format!("the pod says {words}"), || {
            text(&node.call("GET", &log, &Value::Null).1).contains(words)
        });
    };
    says("first-start");
    node.wedge(&["saved"]);
    eventually("the StatefulSet and its pod have gone", || {
        !node.exists(&set) && node.list(&format!("{}/pods", ns("saved"))).is_empty()
    });

    User::admin(node).run("rescue saved --yes", 0);
    says("order-17");
    assert!(provisioner.erased().is_empty());
}
