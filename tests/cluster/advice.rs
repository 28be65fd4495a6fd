//! The next command, run as it was printed, ends the namespace.

use testbed::operator::Operator;

use crate::harness::*;

/// Sets a namespace up, deletes it, and follows the advice.
fn trial<T>(plane: &Plane, namespace: &str, named: &str, set_up: impl FnOnce(&Plane) -> T) -> Run {
    let _kept = set_up(plane);
    plane.wedge(&[namespace]);
    User::admin(plane).follow_advice(namespace, named)
}

#[test]
fn for_a_stopped_controller() {
    let plane = Plane::from_pool();
    let _kubelet = testbed::kubelet::start(&plane);
    trial(&plane, "resting", "--allow revive", |plane| {
        scenes::orphaned_widgets(plane, "resting", "resting.test", 1);
        deploy(
            plane,
            operator("default/resting-operator", "resting.test", 0),
        );
        Operator::of_widgets("resting.test", Some("default/resting-operator"), 0).start(plane)
    });
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn for_a_controller_that_lacks_what_a_terminating_namespace_cannot_be_given() {
    trial(shared(), "wanting", "takes no new Secret", |plane| {
        let widget = scenes::orphaned_widgets(plane, "wanting", "wanting.test", 1).remove(0);
        deploy(
            plane,
            operator("default/wanting-operator", "wanting.test", 1),
        );
        plane.patch(&widget, json!({"status": {"conditions": [{"type": "Ready", "status": "False", "message": "secret \"a\" not found"}]}}));
    });
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn for_a_pod_on_a_dead_node() {
    trial(shared(), "marooned", "--allow pods", |plane| {
        plane.namespace("marooned");
        scenes::pod_on_dead_node(plane, "marooned", "sunk")
    });
}

#[test]
fn for_a_webhook_whose_certificate_is_not_trusted() {
    let fix = trial(&Plane::from_pool(), "mistrusted", "x509", |plane| {
        plane.namespace("mistrusted");
        let (server, path) = policy_webhook(
            plane,
            "Validating",
            "mistrusted",
            json!({"resources": ["configmaps"]}),
            |_| json!({"allowed": true}),
        );
        plane.patch(
            &path,
            json!([{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]),
        );
        server
    });
    assert_eq!(fix.blamed("webhook-down"), ["mistrusted-policy"]);
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn for_a_stopped_deployer_which_must_not_be_woken_by_hand() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widget = scenes::orphaned_widgets(plane, "pruner", "pruner.test", 1).remove(0);
    plane.patch(
        &widget,
        json!({"status": {"inventory": {"entries": [{"id": "default_production__ConfigMap"}]}}}),
    );
    let controller = deploy(plane, operator("default/pruner-operator", "pruner.test", 0));
    plane.wedge(&["pruner"]);
    let fix = user.run("fix pruner --yes", 3);
    assert!(
        text(&fix.finding("finalizer")["advice"])
            .starts_with("Do not start Deployment default/pruner-operator by hand")
    );
    user.obey(&fix.mentions("--managed keep").json["next"], 0);
    assert_gone(plane, "pruner");
    assert!(user.writes().iter().all(|write| write.path != controller));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn for_what_a_scan_finds_and_a_plain_fix_repairs() {
    let (plane, user) = (shared(), User::admin(shared()));
    let obey = |line: &str, cause: &str| {
        let look = user.run(line, 3);
        look.finding(cause);
        user.obey(&format!("{} --yes", text(&look.json["next"])).into(), 0);
    };
    for name in ["pushed", "undefined"] {
        scenes::orphaned_widgets(plane, name, &format!("{name}-away.test"), 1);
    }
    plane.namespace("dismissed");
    plane.create(held(config_map("dismissed/it"), &["dismissed.test/hold"]));
    plane.patch(
        &ns("dismissed"),
        json!({"metadata": {"finalizers": ["dismissed.test/own"]}}),
    );
    plane.wedge(&["pushed", "dismissed"]);
    plane.force_away("pushed");
    let mut dismissed = plane.get(&ns("dismissed"));
    dismissed["spec"] = json!({});
    plane.must("PUT", &format!("{}/finalize", ns("dismissed")), &dismissed);
    let definition = path(&crd("undefined-away.test", "Widget"));
    plane.delete(&definition);
    obey("scan pushed", "stranded");
    obey("scan dismissed", "not-progressing");
    obey("explain crd/widgets.undefined-away.test", "crd-terminating");
    ["pushed", "dismissed"]
        .iter()
        .for_each(|name| assert_gone(plane, name));
    assert!(!plane.exists(&definition) && plane.exists(&ns("undefined")));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn for_an_object_that_its_schema_now_rejects() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widget = scenes::orphaned_widgets(plane, "outgrown", "outgrown.test", 1).remove(0);
    let spec = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    let schema = json!({"type": "object", "properties": {"spec": spec}, "x-kubernetes-validations": [{"rule": "self.spec.size >= 2"}]});
    plane.patch(
        &path(&crd("outgrown.test", "Widget")),
        json!([{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema", "value": schema}]),
    );
    eventually("the rule is in force", || {
        plane
            .call(
                "PATCH",
                &format!("{widget}?dryRun=All"),
                &json!({"metadata": {"finalizers": null}}),
            )
            .0
            == 422
    });
    plane.wedge(&["outgrown"]);
    let command = text(&user.run("fix outgrown --yes", 3).json["next"]);
    user.obey(
        &command
            .replace("FIELD", "size")
            .replace("VALUE", "2")
            .into(),
        0,
    );
    user.run("fix outgrown --yes", 0);
    assert_gone(plane, "outgrown");
}
