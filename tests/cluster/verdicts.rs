//! Is the controller there, and what does skipping it leave behind?

use std::time::Duration;

use testbed::operator::Operator;
use testbed::{Supervised, Worker, programs};

use crate::harness::*;

fn lease(name: &str) -> Value {
    let spec = json!({"holderIdentity": "far-away", "leaseDurationSeconds": 3600, "renewTime": format!("{:.6}", jiff::Timestamp::now())});
    object(
        "coordination.k8s.io/v1",
        "Lease",
        name,
        json!({"spec": spec}),
    )
}

/// `fix --yes` waits for the operator, which does every cleanup itself.
#[track_caller]
fn assert_left_to_finish(namespace: &str, operator: Operator) {
    let (plane, user) = (shared(), User::admin(shared()));
    let mut fix = user.spawn(&format!("fix {namespace} --yes"));
    fix.says("waiting for");
    let operator = operator.start(plane);
    let fix = fix.ends(0);
    assert_eq!(
        (fix.state().as_str(), fix.did("remove-finalizer")),
        ("running", vec![])
    );
    assert_eq!(operator.cleaned(), ["w0", "w1"]);
    assert_gone(plane, namespace);
}

#[test]
fn core_a_slow_operator_named_nothing_like_its_finalizer_gets_to_finish() {
    let plane = shared();
    scenes::orphaned_widgets(plane, "slow", "slow.test", 2);
    plane.namespace("zoo");
    deploy(plane, operator("zoo/zebra", "slow.test", 1));
    plane.wedge(&["slow"]);
    User::admin(plane)
        .text("explain slow", 3)
        .mentions("Deployment zoo/zebra is ready");
    assert_left_to_finish(
        "slow",
        Operator::of_widgets("slow.test", Some("zoo/zebra"), 12),
    );
}

#[test]
fn an_operator_outside_that_shows_only_a_lease_gets_to_finish() {
    let plane = shared();
    scenes::orphaned_widgets(plane, "leased", "leased.test", 2);
    plane.create(lease("default/1a2b3c.leased.test"));
    plane.wedge(&["leased"]);
    assert_left_to_finish("leased", Operator::of_widgets("leased.test", None, 12));
}

#[test]
fn an_operator_outside_that_shows_only_by_changing_an_object_gets_to_finish() {
    let plane = shared();
    let first = scenes::orphaned_widgets(plane, "stirred", "stirred.test", 2).remove(0);
    plane.wedge(&["stirred"]);
    let api = plane.as_manager("manager");
    // It is silent until it is nudged, and then touches only one of the two.
    let _changes = Worker::every(Duration::from_millis(500), move || {
        if api.call("GET", &first, &Value::Null).1["metadata"]["annotations"].is_object() {
            api.call(
                "PATCH",
                &first,
                &json!({"status": {"progress": fastrand::u32(..)}}),
            );
        }
    });
    assert_left_to_finish("stirred", Operator::of_widgets("stirred.test", None, 12));
}

#[test]
fn of_a_dead_and_a_live_finalizer_only_the_dead_one_is_removed() {
    let (plane, user) = (shared(), User::admin(shared()));
    scenes::orphaned_widgets(plane, "mixed", "mixed.test", 0);
    plane.create(held(
        widget("mixed.test", "mixed/w0"),
        &["departed.test/backup", "mixed.test/cleanup"],
    ));
    deploy(plane, operator("default/mixed-operator", "mixed.test", 1));
    plane.wedge(&["mixed"]);
    let mut fix = user.spawn("fix mixed --yes");
    fix.says("done: remove finalizer departed.test/backup");
    let operator =
        Operator::of_widgets("mixed.test", Some("default/mixed-operator"), 7).start(plane);
    assert!(
        !fix.ends(0)
            .stderr
            .contains("remove finalizer mixed.test/cleanup")
    );
    assert_eq!(operator.cleaned(), ["w0"]);
}

#[test]
fn core_an_uninstalled_operator_is_gone_among_look_alikes_and_unknown_if_evidence_is_unreadable() {
    // A cluster-admin workload would show in every other test's evidence.
    let plane = &*Plane::from_pool();
    let (user, _kubelet) = (User::admin(plane), testbed::kubelet::start(plane));
    scenes::orphaned_widgets(plane, "left", "vanished.test", 1);
    plane.create_all(
        operator("default/vanished-operator", "vanished.test", 1)
            .into_iter()
            .take(3),
    );
    let mut admin = operator("default/pipeline", "unrelated.test", 1);
    admin[2]["roleRef"]["name"] = "cluster-admin".into();
    deploy(plane, admin);
    deploy(plane, operator("default/vanished-shop-front", "", 1));
    plane.create_all([
        lease("default/controller-manager-lock"),
        lease("default/9f8e.another.test"),
    ]);
    plane.wedge(&["left"]);
    let explain = user.run("explain left", 3);
    assert_eq!(explain.state(), "gone");
    explain
        .mentions("default/vanished-operator may update")
        .mentions("Deployment default/pipeline");
    assert_eq!(user.run("scan left --grace 1h", 3).state(), "unknown");

    for (role, hidden) in [
        ("all-but-rbac", "rbac.authorization.k8s.io"),
        ("all-but-leases", "coordination.k8s.io"),
    ] {
        let groups = [
            "",
            "apps",
            "batch",
            "vanished.test",
            "rbac.authorization.k8s.io",
            "coordination.k8s.io",
        ];
        let groups: Vec<_> = groups
            .into_iter()
            .filter(|group| *group != hidden)
            .collect();
        plane.create(object(
            RBAC,
            "ClusterRole",
            role,
            json!({"rules": [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]}),
        ));
        let limited = User::with_roles(plane, &[role]);
        assert_eq!(
            limited
                .run("fix left --yes", 3)
                .mentions("--allow unverified")
                .state(),
            "unknown"
        );
        limited.assert_wrote_nothing();
    }
}

#[test]
fn a_failing_or_hopeless_controller_is_shown_and_not_waited_for() {
    let (plane, user) = (shared(), User::admin(shared()));
    let path = scenes::orphaned_widgets(plane, "ailing", "ailing.test", 1).remove(0);
    let mut unscheduled = operator("default/ailing-operator", "ailing.test", 1);
    unscheduled[3]["spec"]["template"]["spec"]["nodeName"] = "".into();
    plane.create_all(unscheduled);
    plane.wedge(&["ailing"]);
    assert_eq!(
        user.run("fix ailing --yes", 3)
            .mentions("is not ready")
            .state(),
        "failing"
    );

    deploy(plane, operator("default/ailing-second", "ailing.test", 1));
    let condition =
        json!({"type": "Ready", "status": "False", "message": "secret \"cloud\" not found"});
    plane.patch(&path, json!({"status": {"conditions": [condition]}}));
    user.run("fix ailing --yes", 3)
        .mentions("cannot finish")
        .mentions("cloud")
        .mentions("--allow live");
    user.assert_wrote_nothing();
    assert_eq!(
        user.run("fix ailing --yes --allow live", 0)
            .did("remove-finalizer"),
        ["w0"]
    );
}

#[test]
fn a_load_balancer_needs_its_allowances_and_its_hostname_is_reported() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("edge");
    scenes::load_balancer(plane, "edge", "a1b2.elb.example");
    plane.wedge(&["edge"]);
    let refused = user.run("fix edge --yes --allow leaks --grace 1h", 3);
    assert!(
        text(&refused.json["next"]).contains("--allow unverified,leaks")
            && !refused.stderr.contains("waiting"),
        "{refused}"
    );
    user.run("fix edge --yes --allow unverified", 3);
    user.assert_wrote_nothing();
    assert_eq!(
        user.run("fix edge --yes --allow unverified,leaks --fail-on leaks", 3)
            .leaks(),
        ["a1b2.elb.example"]
    );
    assert_gone(plane, "edge");
    user.text("log show last", 0).mentions("a1b2.elb.example");
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn leaks_are_named_so_that_someone_can_act_on_them() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("cloudy");
    let annotated = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    let application = json!({"status": {"resources": [{"kind": "Deployment", "namespace": "web", "name": "front"}]}});
    for (group, kind, finalizer, rest) in [
        (
            "rds.aws.upbound.io",
            "Instance",
            "finalizer.managedresource.crossplane.io",
            annotated("crossplane.io/external-name", "db-7"),
        ),
        (
            "s3.services.k8s.aws",
            "Bucket",
            "finalizers.s3.services.k8s.aws/Bucket",
            json!({"status": {"ackResourceMetadata": {"arn": "arn:aws:s3:::b"}}}),
        ),
        (
            "sqs.services.k8s.aws",
            "Queue",
            "finalizers.sqs.services.k8s.aws/Queue",
            annotated("services.k8s.aws/deletion-policy", "retain"),
        ),
        (
            "sql.cnrm.cloud.google.com",
            "SQLInstance",
            "cnrm.cloud.google.com/finalizer",
            json!({"spec": {"resourceID": "sql-1"}}),
        ),
        (
            "argoproj.io",
            "Application",
            "resources-finalizer.argocd.argoproj.io",
            application,
        ),
        (
            "team.test",
            "Tenant",
            "team.test/dns",
            json!({"status": {"zone": "zone-9"}}),
        ),
    ] {
        plane.create(crd(group, kind));
        plane.create(held(
            object(&format!("{group}/v1"), kind, "cloudy/x", rest),
            &[finalizer],
        ));
    }
    plane.create(held(
        secret("cloudy/rook-ceph-mon", "x"),
        &["ceph.rook.io/disaster-protection"],
    ));
    plane.wedge(&["cloudy"]);
    user.write("team.yaml", include_str!("../samples/catalog-v1.yaml"));
    let leaks = user.run("scan cloudy --catalog team.yaml", 3).leaks();
    assert_eq!(
        leaks,
        [
            "arn:aws:s3:::b",
            "cloudy/rook-ceph-mon",
            "db-7",
            "sql-1",
            "web/front",
            "zone-9"
        ]
    );

    user.run("fix cloudy --yes --allow leaks", 3)
        .mentions("needs --allow data-loss");
    assert!(plane.exists("/api/v1/namespaces/cloudy/secrets/rook-ceph-mon"));
    user.run("fix cloudy --yes --allow data-loss", 0);
    assert_gone(plane, "cloudy");

    let disk = plane.create(held(
        volume("cloudy-disk", "Delete"),
        &["external-provisioner.volume.kubernetes.io/finalizer"],
    ));
    plane.delete(&disk);
    assert_eq!(
        user.run("explain pv/cloudy-disk", 3).leaks(),
        ["share-cloudy-disk"]
    );
}

#[test]
fn a_real_kopf_operator_is_never_called_gone() {
    let (plane, user) = (shared(), User::admin(shared()));
    scenes::orphaned_widgets(plane, "kopf", "pythonic.test", 0);
    let path = plane.create(held(widget("pythonic.test", "kopf/w0"), &[]));
    user.write("kopf.kubeconfig", &plane.kubeconfig("testbed").to_string());
    let handler = "import kopf, os\n@kopf.on.delete('pythonic.test', 'v1', 'widgets')\ndef clean(**_):\n    if not os.path.exists(__file__ + '.go'):\n        raise kopf.TemporaryError('busy', delay=1)\n    open(__file__ + '.done', 'w')\n";
    user.write("handler.py", handler);
    let start = || {
        let mut kopf = std::process::Command::new(programs::kopf());
        kopf.args(["run", "--standalone", "--all-namespaces"])
            .arg(user.file("handler.py"))
            .env("KUBECONFIG", user.file("kopf.kubeconfig"));
        Supervised::start(&kopf, &user.file("kopf.log"))
    };
    let first = start();
    eventually("kopf adds its finalizer", || {
        plane.get(&path)["metadata"]["finalizers"].is_array()
    });
    drop(first);
    plane.wedge(&["kopf"]);
    assert_eq!(user.run("fix kopf --yes", 3).state(), "unknown");

    let _second = start();
    eventually("kopf is at work", || {
        plane.get(&path).to_string().contains("busy")
    });
    let mut fix = user.spawn("fix kopf --yes");
    fix.says("is running");
    user.write("handler.py.go", "");
    assert_eq!(fix.ends(0).did("remove-finalizer"), NONE);
    assert!(user.file("handler.py.done").exists());
}

#[test]
fn a_controllers_complaint_is_quoted_from_its_events() {
    let (plane, user) = (shared(), User::admin(shared()));
    let path = scenes::orphaned_widgets(plane, "vocal", "vocal.test", 1).remove(0);
    deploy(plane, operator("vocal/vocal-operator", "vocal.test", 1));
    plane.delete(&path);
    let about = json!({"kind": "Widget", "namespace": "vocal", "name": "w0", "uid": plane.get(&path)["metadata"]["uid"]});
    let event = json!({"involvedObject": about, "type": "Warning", "reason": "Cleanup", "message": "bucket is not empty"});
    plane.create(object("v1", "Event", "vocal/e", event));
    assert_eq!(
        user.run("explain widgets.vocal.test/w0 -n vocal", 3)
            .mentions("bucket is not empty")
            .state(),
        "running"
    );
}
