//! Every other way in which a deletion hangs.

use base64::prelude::{BASE64_STANDARD, Engine};
use testbed::kubelet;
use testbed::programs::kubernetes_minor;
use testbed::server::Server;

use crate::harness::*;

#[test]
fn core_dead_apis_hold_every_namespace() {
    let plane = Plane::from_pool();
    let user = User::admin(&plane);
    scenes::orphaned_widgets(&plane, "shop", "acme.test", 1);
    plane.create(service("default/metrics-server"));
    let metrics = plane.create(api_service(
        "metrics.k8s.io",
        "v1beta1",
        "default/metrics-server",
    ));
    let is_down = |path: &str| plane.get(path)["status"]["conditions"][0]["status"] == "False";
    eventually("metrics are down", || is_down(&metrics));
    plane.wedge(&["shop"]);
    assert_eq!(user.run("scan", 3).json["complete"], true);
    // While the Widget may not be touched, the namespace is not empty, and is not finalized.
    assert_eq!(
        user.run("fix shop --yes --finalizer kubernetes", 3)
            .did("finalize"),
        NONE
    );
    assert_eq!(user.run("fix shop --yes", 0).did("finalize"), ["shop"]);
    assert_gone(&plane, "shop");
    assert!(plane.exists(&metrics));
    plane.delete(&metrics);

    let paths = ["a", "b"].map(|name| plane.namespace(name));
    let store = plane.create(api_service("store.test", "v1", "gone/store"));
    eventually("the API is down", || is_down(&store));
    plane.wedge(&["a", "b"]);
    let scan = user.run("scan", 3);
    assert_eq!(
        (
            scan.blamed("api-unavailable"),
            items(&scan.finding("api-unavailable")["blocks"]).len()
        ),
        (vec!["v1.store.test".to_owned()], 2)
    );
    assert_eq!(scan.json["gaps"][0]["what"], "store.test/v1");
    user.run("fix --all --yes", 3)
        .mentions("--allow delete-dead");
    assert!(paths.iter().chain([&store]).all(|path| plane.exists(path)));
    user.run("fix --all --yes --allow delete-dead", 0);
    assert!(!paths.iter().chain([&store]).any(|path| plane.exists(path)));
    apply(&user, &user.text("log backup last", 0).stdout);
    assert_eq!(plane.get(&store)["spec"]["service"]["name"], "store");
}

#[test]
fn core_with_conversion_down_objects_go_at_their_stored_version() {
    let plane = Plane::from_pool();
    let user = User::admin(&plane);
    let versions = |storage: &str| {
        let schema = &crd("acme.test", "Widget")["spec"]["versions"][0]["schema"];
        json!(
            ["v1", "v2"]
                .map(|name| json!({"name": name, "served": true, "storage": name == storage, "schema": schema}))
        )
    };
    let kept = scenes::orphaned_widgets(&plane, "kept", "acme.test", 1).remove(0);
    scenes::orphaned_widgets(&plane, "shop", "acme.test", 2);
    scenes::orphaned_widgets(&plane, "mixed", "acme.test", 1);
    let definition = path(&crd("acme.test", "Widget"));
    plane.patch(&definition, json!({"spec": {"versions": versions("v2")}}));
    let newer = path(&widget("acme.test", "mixed/newer"));
    plane.create(widget("acme.test", "mixed/newer"));
    eventually("one object is stored at v2", || {
        plane.patch(&newer, json!({"spec": {"size": fastrand::u32(..)}}));
        plane
            .etcdctl(&["get", "/registry/acme.test/widgets/mixed/newer"])
            .contains(r#"{"apiVersion":"acme.test/v2""#)
    });
    let conversion = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": to_service("gone/convert")}});
    plane.patch(
        &definition,
        json!({"spec": {"versions": versions("v1"), "conversion": conversion}}),
    );
    eventually("conversion fails", || {
        plane
            .call("GET", &kept.replace("/v1/", "/v2/"), &Value::Null)
            .0
            == 500
    });
    plane.wedge(&["shop", "mixed"]);
    let state = || {
        (
            plane.get(&definition)["spec"].clone(),
            ["kept", "mixed"].map(|name| {
                plane.etcdctl(&[
                    "get",
                    "--prefix",
                    &format!("/registry/acme.test/widgets/{name}/"),
                ])
            }),
        )
    };
    let before = state();

    user.run("fix mixed --yes", 3)
        .mentions("stored at several versions");
    user.assert_wrote_nothing();
    let fix = user.run("fix shop --yes", 0);
    assert_eq!(
        (fix.blamed("conversion-down"), fix.did("delete").len()),
        (vec!["widgets.acme.test".to_owned()], 2)
    );
    assert_gone(&plane, "shop");
    assert_eq!(state(), before);
    assert!(
        user.run("audit", 3)
            .blamed("conversion-down")
            .contains(&"widgets.acme.test".into())
    );

    // Once the storage version has moved on, the objects can be read but not written.
    plane.patch(&definition, json!({"spec": {"versions": versions("v2")}}));
    eventually("writes fail", || {
        plane
            .call("PATCH", &kept, &json!({"status": {"n": fastrand::u32(..)}}))
            .0
            == 500
    });
    plane.wedge(&["kept"]);
    user.run("fix kept --yes", 3)
        .mentions("not at the storage version");
    assert_eq!(plane.get(&kept)["spec"]["size"], 1);
}

#[test]
fn core_only_the_pod_on_a_dead_node_is_blamed() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("dark");
    let pod = scenes::pod_on_dead_node(plane, "dark", "dark-node");
    plane.delete(&ns("dark"));
    eventually("the pod is being deleted", || plane.is_deleting(&pod));
    eventually("the rest waits", || {
        user.run("scan dark", 3)
            .blamed("waiting")
            .contains(&"data".into())
    });
    let scan = user.run("scan dark", 3);
    let culprit = scan.finding("pod-on-dead-node");
    assert!(
        text(&culprit["summary"]).contains("dark-node") && scan.findings("finalizer").is_empty()
    );
    let claim = scan
        .findings("waiting")
        .into_iter()
        .find(|finding| finding["object"]["name"] == "data")
        .unwrap();
    assert_eq!(claim["waitsOn"], json!([culprit["id"]]));
    user.run("fix dark --yes", 3).mentions("--allow pods");
    let fix = user.run("fix dark --yes --allow pods", 0);
    assert_eq!(
        (fix.did("force-delete"), fix.did("remove-finalizer")),
        (vec!["db".to_owned()], vec![])
    );
    assert_gone(plane, "dark");
}

#[test]
fn the_job_tracking_deadlock_ends() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("batch");
    kubelet::node(plane, "batch-node", "Unknown");
    let mut pod = pod_spec("batch-node", None);
    pod["restartPolicy"] = "Never".into();
    plane.create(object(
        "batch/v1",
        "Job",
        "batch/work",
        json!({"spec": {"podReplacementPolicy": "Failed", "template": {"spec": pod}}}),
    ));
    let pods = || plane.list("/api/v1/namespaces/batch/pods");
    eventually("the Job has a pod", || !pods().is_empty());
    plane.delete(&ns("batch"));
    eventually("the pod is being deleted", || {
        pods()[0]["metadata"]["deletionTimestamp"].is_string()
    });
    let fix = user.run("fix batch --yes --allow pods", 0);
    assert_eq!(fix.did("remove-finalizer"), NONE);
    // Before pods-first deletion, the namespace controller deleted the Job itself.
    assert_eq!(fix.did("delete") == ["work"], kubernetes_minor() >= 33);
    assert_gone(plane, "batch");
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_pod_in_its_grace_period_on_a_healthy_node_is_never_forced() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("patient");
    kubelet::node(plane, "patient-node", "True");
    let mut spec = pod_spec("patient-node", None);
    spec["terminationGracePeriodSeconds"] = 100.into();
    let pod = plane.create(object("v1", "Pod", "patient/slow", json!({"spec": spec})));
    plane.delete(&ns("patient"));
    eventually("the pod is being deleted", || plane.is_deleting(&pod));
    let scan = user.run("scan patient", 3);
    assert!(
        items(&scan.json["findings"])
            .iter()
            .all(|finding| finding["cause"] == "waiting"),
        "{scan}"
    );
    let mut fix = user.spawn("fix patient --yes --allow all");
    fix.says("waiting");
    user.assert_wrote_nothing();
    // Left alone, the controller would not look again for most of a minute.
    plane.must("DELETE", &pod, &json!({"gracePeriodSeconds": 0}));
    assert_eq!(fix.ends(0).did("force-delete"), NONE);
}

#[test]
fn a_stuck_crd_ends_through_its_instances() {
    let (plane, user) = (shared(), User::admin(shared()));
    ["crd-a", "crd-b"]
        .iter()
        .for_each(|name| drop(scenes::orphaned_widgets(plane, name, "retired.test", 1)));
    let definition = path(&crd("retired.test", "Widget"));
    plane.delete(&definition);
    eventually("the instances are being deleted", || {
        plane.is_deleting("/apis/retired.test/v1/namespaces/crd-b/widgets/w0")
    });
    assert_eq!(
        items(
            &user
                .run("explain crd/widgets.retired.test", 3)
                .finding("crd-terminating")["waitsOn"]
        )
        .len(),
        2
    );
    assert_eq!(
        user.run("fix crd/widgets.retired.test --yes", 0)
            .did("remove-finalizer"),
        ["w0"]
    );
    assert!(!plane.exists(&definition) && !plane.is_deleting(&ns("crd-a")));
    assert_eq!(
        plane
            .etcdctl(&["get", "--prefix", "--keys-only", "/registry/retired.test/"])
            .trim(),
        ""
    );
}

#[test]
fn a_foreground_chain_is_traced_to_its_end_and_a_cycle_does_not_hang() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("chain");
    let [top, middle, last, yin, yang] = ["top", "middle", "last", "yin", "yang"]
        .map(|name| plane.create(config_map(&format!("chain/{name}"))));
    let own = |owner: &str, dependent: &str| {
        let owner = plane.get(owner);
        let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"], "blockOwnerDeletion": true});
        plane.patch(
            dependent,
            json!({"metadata": {"ownerReferences": [reference]}}),
        );
    };
    plane.patch(&last, json!({"metadata": {"finalizers": ["chain.test/x"]}}));
    own(&top, &middle);
    own(&middle, &last);
    let foreground = |path: &String| {
        drop(plane.must("DELETE", path, &json!({"propagationPolicy": "Foreground"})))
    };
    [&last, &middle, &top].into_iter().for_each(foreground);
    let explain = user.run("explain cm/top -n chain", 3);
    assert_eq!(
        (
            explain.blamed("waiting").contains(&"middle".into()),
            explain.blamed("finalizer")
        ),
        (true, vec!["last".to_owned()])
    );
    assert_eq!(
        user.run("fix cm/top -n chain --yes", 0)
            .did("remove-finalizer"),
        ["last"]
    );

    // Both are deleting before they own each other, so the garbage collector cannot break the circle.
    for path in [&yin, &yang] {
        plane.patch(path, json!({"metadata": {"finalizers": ["chain.test/x"]}}));
        plane.delete(path);
    }
    own(&yin, &yang);
    own(&yang, &yin);
    [&yin, &yang].into_iter().for_each(foreground);
    user.text("explain cm/yin -n chain", 3);
    user.run("fix cm/yin -n chain --yes --allow live", 0);
    assert!(!plane.exists(&yin) && !plane.exists(&top));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn refusals_are_named_and_never_taken_for_success() {
    let (plane, user) = (shared(), User::admin(shared()));
    for name in ["denied", "undone", "invalid", "ruled"] {
        scenes::orphaned_widgets(plane, name, &format!("{name}.test"), 1);
    }
    plane.wedge(&["denied", "undone", "invalid", "ruled"]);
    let (_refuser, client) = Server::webhook(
        plane,
        |_| json!({"allowed": false, "status": {"message": "change freeze"}}),
    );
    let refusing = plane.create(webhook("Validating", "freeze", "denied.test", client));
    let patch = BASE64_STANDARD.encode(
        json!([{"op": "add", "path": "/metadata/finalizers", "value": ["undone.test/cleanup"]}])
            .to_string(),
    );
    let (_restorer, client) = Server::webhook(
        plane,
        move |_| json!({"allowed": true, "patchType": "JSONPatch", "patch": patch}),
    );
    let restoring = plane.create(webhook("Mutating", "sticky", "undone.test", client));
    let tighten = json!([{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/required", "value": ["owner"]}]);
    plane.patch(&path(&crd("invalid.test", "Widget")), tighten);
    let mut cases = vec![
        ("denied", "policy-denied", "change freeze"),
        ("undone", "policy-denied", "sticky.hooks.test"),
        ("invalid", "invalid-object", "kubectl patch"),
    ];
    if kubernetes_minor() >= 30 {
        let rule = json!({"apiGroups": ["ruled.test"], "apiVersions": ["*"], "resources": ["*"], "operations": ["UPDATE"]});
        let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false", "message": "never"}]});
        plane.create(object(
            "admissionregistration.k8s.io/v1",
            "ValidatingAdmissionPolicy",
            "no-edits",
            json!({"spec": spec}),
        ));
        let spec = json!({"policyName": "no-edits", "validationActions": ["Deny"]});
        plane.create(object(
            "admissionregistration.k8s.io/v1",
            "ValidatingAdmissionPolicyBinding",
            "no-edits",
            json!({"spec": spec}),
        ));
        cases.push((
            "ruled",
            "policy-denied",
            "ValidatingAdmissionPolicy no-edits",
        ));
    }
    for (name, cause, words) in cases {
        eventually("the refusal is in force", || {
            !user
                .run(&format!("scan {name}"), 3)
                .findings(cause)
                .is_empty()
        });
        let fix = user.run(
            &format!("fix {name} --yes --allow exempt,delete-dead,live"),
            3,
        );
        assert!(fix.finding(cause).to_string().contains(words), "{fix}");
        assert!(plane.exists(&format!(
            "/apis/{name}.test/v1/namespaces/{name}/widgets/w0"
        )));
    }
    user.assert_wrote_nothing();

    // The last way out.
    let strand = user.run("fix denied --yes --allow strand", 4);
    assert!(!plane.exists(&ns("denied")) && strand.leaks().contains(&"denied/w0".into()));
    user.text("log backup last", 0).mentions("kind: Widget");
    [refusing, restoring]
        .iter()
        .for_each(|path| plane.delete(path));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_namespace_controller_that_is_far_behind_is_waited_for() {
    let plane = Plane::from_pool();
    let user = User::admin(&plane);
    plane.namespace("queued");
    plane.namespace("rushed");
    // Its Lease stays good for an hour, so this looks like a long queue.
    plane.signal_controllers("STOP");
    plane.delete(&ns("queued"));
    plane.delete(&ns("rushed"));
    let run = Started::of(&mut user.command("fix queued --yes --grace 0s --timeout 4m -o json"));
    // Longer than the nudges last.
    user.run("fix rushed --yes --grace 0s --timeout 100s", 3)
        .mentions("Nothing has come of the last tries. As a last resort, --allow strand");
    plane.signal_controllers("CONT");
    assert_eq!(run.ends(0).did("finalize"), NONE);
    assert_gone(&plane, "queued");
}

#[test]
fn core_stranded_objects_are_cleared_only_by_name_and_a_silent_controller_is_named() {
    let plane = Plane::from_pool();
    let user = User::admin(&plane);
    scenes::orphaned_widgets(&plane, "forced", "acme.test", 1);
    scenes::orphaned_widgets(&plane, "unwatched", "acme.test", 0);
    plane.create_all([secret("forced/login", "x"), config_map("unwatched/kept")]);
    plane.patch(
        &ns("unwatched"),
        json!({"metadata": {"finalizers": ["own.test/x"]}}),
    );
    plane.namespace("paused");
    plane.signal_controllers("STOP");
    ["forced", "unwatched", "paused"]
        .iter()
        .for_each(|name| plane.delete(&ns(name)));
    plane.force_away("forced");
    let mut unwatched = plane.get(&ns("unwatched"));
    unwatched["spec"] = json!({});
    plane.must("PUT", &format!("{}/finalize", ns("unwatched")), &unwatched);
    plane.patch(
        "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager",
        json!({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}),
    );
    let paused = user.run("fix paused --yes", 3);
    assert!(
        text(&paused.finding("not-progressing")["summary"]).contains("not running")
            && paused.did("finalize").is_empty()
    );
    plane.signal_controllers("CONT");

    let stranded = plane.etcd_keys("forced");
    assert_eq!(
        user.run("fix --all --yes --allow all", 0)
            .did("resume-cleanup"),
        ["unwatched"]
    );
    assert_gone(&plane, "unwatched");
    assert_eq!(plane.etcd_keys("forced"), stranded);
    let scan = user.run("scan forced", 3);
    assert_eq!(
        scan.mentions("Recreating the namespace")
            .blamed("stranded")
            .len(),
        stranded.len()
    );
    assert_eq!(
        user.run("audit", 3).blamed("stranded"),
        scan.blamed("stranded")
    );
    user.run("fix forced --yes", 3)
        .mentions("--allow data-loss");
    assert!(plane.exists("/api/v1/namespaces/forced/secrets/login"));
    assert_eq!(
        user.run("fix forced --yes --allow data-loss", 0)
            .did("recreate-namespace"),
        ["forced"]
    );
    assert_gone(&plane, "forced");

    // What a run leaves if it dies between recreating a namespace and deleting it, and one that was emptied of
    // finalizers while it was Active.
    plane.create(object(
        "v1",
        "Namespace",
        "halfway",
        json!({"metadata": {"annotations": {"unwedge.io/recreated": "r"}}}),
    ));
    let bare = plane.namespace("bare");
    plane.must(
        "PUT",
        &format!("{bare}/finalize"),
        &object("v1", "Namespace", "bare", json!({})),
    );
    plane.delete(&ns("bare"));
    user.run("fix halfway bare --yes", 0);
    ["halfway", "bare"]
        .iter()
        .for_each(|name| assert_gone(&plane, name));
}
