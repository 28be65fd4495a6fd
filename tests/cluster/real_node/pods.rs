//! Pods that will not stop. Each script has a mark, by which its process is found whatever the API says.

use std::fs;
use std::time::Duration;

use testbed::Worker;
use testbed::node::csi::{self, Driver};
use testbed::node::{Node, runs, shell};

use super::on_a_node;
use crate::harness::*;

const POLITE: &str = "trap exit TERM; sleep 9999 & wait";

#[test]
#[ignore = "takes root: scripts/test-node"]
fn each_way_of_not_stopping_is_told_apart_and_has_a_way_out() {
    let scenes = [
        hurry_works_only_on_the_first_delete,
        still_running,
        sandbox,
        busy_mount,
        missing_driver,
        refused_delete,
        node_driver_goes_last,
        crash_loop,
        super::rescue::a_stateful_sets_pod_reads_what_it_wrote,
    ];
    on_a_node(&scenes, killed_kubelet);
}

fn deaf(mark: &str) -> Value {
    let spec = shell(
        &format!("trap '' TERM; while sleep 1; do : {mark}; done"),
        None,
    );
    with(spec, json!({"terminationGracePeriodSeconds": 3600}))
}

/// A namespace with one running pod of the same name.
fn start(node: &Node, name: &str, mut spec: Value) {
    if !node.exists(&ns(name)) {
        node.namespace(name);
    }
    if spec["terminationGracePeriodSeconds"].is_null() {
        spec["terminationGracePeriodSeconds"] = 2.into();
    }
    node.create(object(
        "v1",
        "Pod",
        &format!("{name}/{name}"),
        json!({"spec": spec}),
    ));
    node.await_pods(name, 1);
}

/// Deletes the namespace. Nothing is forced without `pods`, not even with `strand`.
#[track_caller]
fn stuck(node: &Node, name: &str, summary: &str) -> Run {
    let user = User::admin(node);
    node.wedge(&[name]);
    let fix = user.run(&format!("fix {name} --yes --allow strand,hurry"), 3);
    assert!(
        text(&fix.finding("pod-not-stopping")["summary"]).contains(summary),
        "{fix}"
    );
    assert!(!fix.stdout.contains("--timeout passed"), "{fix}");
    user.assert_wrote_nothing();
    fix
}

/// Follows the advice, and returns what is said to stay on the node.
#[track_caller]
fn force(node: &Node, name: &str, refused: &Run) -> String {
    let next = format!("{} -o json", text(&refused.json["next"]));
    let fix = User::admin(node).obey(&next.into(), 0);
    assert_eq!(fix.did("force-delete"), [name]);
    assert_gone(node, name);
    assert_eq!(fix.leaks(), [format!("{name}/{name} on node real")]);
    text(&fix.json["leaks"][0]["what"])
}

fn hurry_works_only_on_the_first_delete(node: &Node) {
    let user = User::admin(node);
    start(node, "hurried", deaf("bare-mark"));
    node.create(workload(
        "Deployment",
        "hurried/owned",
        1,
        deaf("owned-mark"),
    ));
    node.await_pods("hurried", 2);
    user.run("teardown hurried --dry-run", 0)
        .mentions("--allow hurry gives it 30s");
    user.run(
        "teardown hurried --dry-run --allow hurry --plan-out plan.yaml --timeout 5m",
        0,
    );
    let teardown = user.run("apply plan.yaml --yes", 0);
    assert_eq!(teardown.did("force-delete"), NONE);
    assert!(!runs("bare-mark") && !runs("owned-mark"));
    assert_gone(node, "hurried");
}

fn still_running(node: &Node) {
    start(node, "deaf", deaf("deaf-mark"));
    let fix = stuck(
        node,
        "deaf",
        "is still running, and its grace period lasts until",
    );
    assert_eq!(force(node, "deaf", &fix), "running containers");
    assert!(runs("deaf-mark"));
}

fn sandbox(node: &Node) {
    start(node, "wired", shell(POLITE, None));
    node.break_sandbox("wired", "no address manager");
    let fix = stuck(node, "wired", "cannot tear down its sandbox");
    assert_eq!(force(node, "wired", &fix), "sandbox and its address");
}

fn busy_mount(node: &Node) {
    let _driver = Driver::start(node, "busy.csi.test");
    node.namespace("busy");
    let disk = csi::disk(node, "busy.csi.test", "busy/data");
    fs::write(disk.with_extension("busy"), "").unwrap();
    start(node, "busy", shell(POLITE, Some("data")));
    let fix = stuck(node, "busy", "has not unmounted");
    assert_eq!(force(node, "busy", &fix), "mounts and attached volumes");
    assert!(
        fs::read_to_string("/proc/mounts")
            .unwrap()
            .contains("busy-data")
    );
}

fn missing_driver(node: &Node) {
    let driver = Driver::start(node, "lost.csi.test");
    node.namespace("lost");
    csi::disk(node, "lost.csi.test", "lost/data");
    start(node, "lost", shell(POLITE, Some("data")));
    drop(driver);
    stuck(node, "lost", "without the CSI driver lost.csi.test");
    // As it advises.
    let _driver = Driver::start(node, "lost.csi.test");
    eventually("the pod has gone by itself", || {
        node.list(&format!("{}/pods", ns("lost"))).is_empty()
    });
    User::admin(node).run("fix lost --yes", 0);
    assert!(
        !fs::read_to_string("/proc/mounts")
            .unwrap()
            .contains("lost-data")
    );
}

fn refused_delete(node: &Node) {
    start(node, "guarded", shell(POLITE, None));
    let rule = json!({"resources": ["pods"], "operations": ["DELETE"]});
    let _policy = policy_webhook(node, "Validating", "guarded", rule, |request| {
        if request["oldObject"]["metadata"]["deletionTimestamp"].is_null() {
            return json!({"allowed": true});
        }
        denial("pods are kept for review")
    });
    let refused = stuck(node, "guarded", "last DELETE is refused");
    let fix = User::admin(node).obey(&refused.mentions("kept for review").json["next"], 0);
    assert_eq!(fix.did("force-delete"), NONE);
    assert_gone(node, "guarded");
}

fn node_driver_goes_last(node: &Node) {
    let mut driver = Some(Driver::start(node, "last.csi.test"));
    for name in ["storage", "tenant"] {
        node.namespace(name);
    }
    let mut agent = shell(&format!("{POLITE} # agent-mark"), None);
    agent["volumes"] =
        json!([{"name": "registry", "hostPath": {"path": "/var/lib/kubelet/plugins_registry"}}]);
    node.create(with(
        workload("DaemonSet", "storage/agent", 0, agent),
        json!({"spec": {"replicas": null}}),
    ));
    // One pod that it serves is beside it, and one is in another namespace.
    for name in ["storage", "tenant"] {
        csi::disk(node, "last.csi.test", &format!("{name}/data"));
        let slow = shell("trap 'sleep 4; exit' TERM; sleep 9999 & wait", Some("data"));
        node.create(workload("Deployment", &format!("{name}/db"), 1, slow));
    }
    node.await_pods("storage", 2);
    node.await_pods("tenant", 1);
    let _ends_with_its_pod = Worker::every(Duration::from_millis(300), move || {
        driver.take_if(|_| !runs("agent-mark"));
    });
    let teardown = User::admin(node).run("teardown storage tenant --yes", 0);
    assert_eq!(teardown.kept(), ["storage-data", "tenant-data"]);
    let mounts = fs::read_to_string("/proc/mounts").unwrap();
    assert!(!mounts.contains("storage-data") && !mounts.contains("tenant-data"));
}

/// With no readiness probe, it is ready each time that it has been started again.
fn crash_loop(node: &Node) {
    scenes::orphaned_widgets(node, "looped", "loop.test", 1);
    let mut objects = operator("default/loop-operator", "loop.test", 1);
    let pod = &mut objects[3]["spec"]["template"]["spec"];
    *pod = with(
        shell(
            "[ -e /tmp/runs/3 ] && sleep 25; touch /tmp/runs/$(($(ls /tmp/runs | wc -l) + 1)); exit 1",
            None,
        ),
        json!({"serviceAccountName": "loop-operator", "volumes": [{"name": "runs", "emptyDir": {}}]}),
    );
    pod["containers"][0]["volumeMounts"] = json!([{"name": "runs", "mountPath": "/tmp/runs"}]);
    let deployment = node.create_all(objects).pop().unwrap();
    node.wedge(&["looped"]);
    let is_ready = || node.get(&deployment)["status"]["readyReplicas"] == 1;
    eventually("it is up after its third crash", || {
        let pods = node.list(&format!("{}/pods", ns("default")));
        pods.iter()
            .any(|pod| pod["status"]["containerStatuses"][0]["restartCount"] == 3)
            && is_ready()
    });
    let scan = User::admin(node).run("scan looped", 3);
    assert!(scan.state() == "failing" && is_ready(), "{scan}");
}

/// No controller here marks a Node as unreachable, so only the Lease shows it.
fn killed_kubelet(node: &Node) {
    let user = User::admin(node);
    start(
        node,
        "silent",
        with(
            shell(&format!("{POLITE} # silent-mark"), None),
            json!({"terminationGracePeriodSeconds": 60}),
        ),
    );
    node.kill_kubelet();
    node.wedge(&["silent"]);
    let fix = user.run("fix silent --yes", 3);
    fix.mentions("still says Ready").finding("pod-on-dead-node");
    assert_eq!(force(node, "silent", &fix), "any containers and mounts");
    assert!(runs("silent-mark"));
}
