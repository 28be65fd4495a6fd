//! `empty` on an operator that the real Helm installed, and the findings about Helm.

use testbed::operator::Operator;
use testbed::{kubelet, programs};

use crate::harness::*;

/// A chart with the operator `NAME/NAME-operator` for `NAME.test`. Its CRD is in that folder of the chart.
fn chart(user: &User, name: &str, crd_folder: &str) {
    user.write(
        &format!("{name}/Chart.yaml"),
        &format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"),
    );
    let group = format!("{name}.test");
    user.write(
        &format!("{name}/{crd_folder}/crd.yaml"),
        &crd(&group, "Widget").to_string(),
    );
    let mut objects = operator(&format!("{name}/{name}-operator"), &group, 1);
    // It is also a client of another operator, and of ConfigMaps.
    let client = json!({"apiGroups": ["other.test", ""], "resources": ["widgets", "configmaps"], "verbs": ["*"]});
    objects[1]["rules"].as_array_mut().unwrap().push(client);
    for (index, object) in objects.iter().enumerate() {
        user.write(
            &format!("{name}/templates/{index}.yaml"),
            &object.to_string(),
        );
    }
}

#[track_caller]
fn helm(user: &User, line: &str, code: i32) {
    Started::of(user.tool(programs::find("helm")).args(line.split(' '))).ends(code);
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn an_emptied_release_uninstalls_at_once_and_other_operators_are_untouched() {
    let plane = &*Plane::from_pool();
    let (user, _kubelet) = (User::admin(plane), kubelet::start(plane));
    let installer = User::admin(plane);
    chart(&installer, "acme", "crds");
    helm(
        &installer,
        "install acme ./acme -n acme --create-namespace --wait",
        0,
    );
    let others = scenes::orphaned_widgets(plane, "shop", "other.test", 1);
    deploy(plane, operator("default/other-operator", "other.test", 1));
    let parent = plane.get(&plane.create(widget("acme.test", "shop/parent")));
    let mut child = widget("acme.test", "shop/child");
    child["metadata"]["ownerReferences"] = json!([{"apiVersion": "acme.test/v1", "kind": "Widget", "name": "parent", "uid": parent["metadata"]["uid"]}]);
    let [carrier, spared, ..] = &plane.create_all([
        held(config_map("shop/carrier"), &["acme.test/cleanup"]),
        widget("acme.test", "default/spared"),
        child,
        widget("acme.test", "kube-system/w"),
    ])[..] else {
        panic!()
    };
    let widgets = || Operator::of_widgets("acme.test", Some("acme/acme-operator"), 1);
    let (running, _maps) = (
        widgets().start(plane),
        Operator {
            collection: "/api/v1/configmaps".into(),
            ..widgets()
        }
        .start(plane),
    );

    let forecast = user.run("explain acme", 3);
    assert!(
        text(&forecast.finding("orphaned-finalizer")["command"])
            .starts_with("unwedge empty deployments.apps/acme-operator -n acme")
    );
    forecast
        .mentions("helm uninstall acme -n acme")
        .mentions("ClusterRole acme-acme-operator");
    user.text("teardown crd/widgets.acme.test", 2)
        .mentions("unwedge empty crd/widgets.acme.test");
    let twin = deploy(plane, operator("shop/acme-operator", "acme.test", 1));
    user.run("empty release/acme -n acme --yes --managed keep", 3)
        .mentions("Deployment shop/acme-operator serves this type too");
    plane.delete(&twin);
    assert_eq!(
        user.run("empty release/acme -n acme --yes", 3)
            .mentions("only carries")
            .blamed("other"),
        ["carrier"]
    );
    user.assert_wrote_nothing();

    let first =
        user.run("empty deployment/acme-operator -n acme --yes --managed keep --except widgets.acme.test/spared", 0);
    assert_eq!(
        (running.cleaned(), first.kept()),
        (
            ["child", "parent", "w"].map(String::from).into(),
            vec!["default/spared".to_owned(), "shop/carrier".into()]
        )
    );
    assert!(!plane.is_deleting(carrier) && !plane.is_deleting(spared));
    assert!(
        !first
            .stderr
            .split("waiting for")
            .next()
            .unwrap()
            .contains("delete Widget shop/child"),
        "{first}"
    );

    // Without Secrets' values, a release is known by its objects.
    let proxy = intercept(plane, |_, request| {
        (request.path.contains("/secrets")
            && !request.header("accept").contains("PartialObjectMetadata"))
        .then(|| testbed::proxy::status(403, "no"))
    });
    let second = user.run(
        &format!(
            "empty release/acme -n acme --yes --managed delete --server {}",
            proxy.url
        ),
        0,
    );
    assert_eq!(
        (second.did("delete"), second.did("remove-finalizer")),
        (vec!["carrier".to_owned(), "spared".into()], vec![])
    );
    helm(&installer, "uninstall acme -n acme --wait --timeout 30s", 0);
    let definition = path(&crd("acme.test", "Widget"));
    plane.delete(&definition);
    eventually("the CRD has gone", || !plane.exists(&definition));
    assert_eq!(
        user.run("empty release/acme -n acme --yes", 0).json["targets"][0]["state"],
        "gone"
    );
    assert!(
        !plane.is_deleting(&others[0])
            && user
                .writes()
                .iter()
                .all(|write| !write.path.contains("other"))
    );

    let other = Operator::of_widgets("other.test", Some("default/other-operator"), 0).start(plane);
    user.run(
        "empty crd/widgets.other.test crd/widgets.acme.test --yes",
        0,
    );
    assert!(other.cleaned() == ["w0"] && plane.exists(&path(&crd("other.test", "Widget"))));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_release_is_destroyed_cleanly_with_the_terraform_example_and_sticks_without() {
    let plane = &*Plane::from_pool();
    let (user, _kubelet) = (User::admin(plane), kubelet::start(plane));
    let first = User::admin(plane);
    for job in [&first, &user] {
        chart(job, "birch", "templates");
        chart(job, "alder", "templates");
        job.copy_example(
            "empty-release",
            json!({"name": "birch", "chart": "../birch", "timeout": 15, "provisioned": "keep"}),
        );
    }
    let running = Operator::of_widgets("birch.test", Some("birch/birch-operator"), 3).start(plane);
    let definition = path(&crd("birch.test", "Widget"));
    let addon = Operator::of_widgets("alder.test", Some("alder/alder-operator"), 1).start(plane);
    let addons = r#"-auto-approve -var=addons={alder="../alder"}"#;
    first.tofu(&format!("apply {addons}"), 0);
    user.take_state_of(first);
    plane.create_all([
        widget("birch.test", "default/first"),
        widget("alder.test", "default/added"),
    ]);
    user.tofu(&format!("destroy {addons}"), 0);
    assert_eq!(addon.cleaned(), ["added"]);
    assert!(running.cleaned() == ["first"] && !plane.exists(&definition));

    user.tofu(
        "apply -auto-approve -target=module.operator.helm_release.operator",
        0,
    );
    let second = plane.create(widget("birch.test", "default/second"));
    let destroy = Started::of(&mut user.tofu_command("destroy -auto-approve"));
    eventually("the operator has gone first", || {
        plane.list(&format!("{}/pods", ns("birch"))).is_empty() && plane.is_deleting(&second)
    });
    let stuck = user.run("audit -n birch", 3).finding("stuck-release");
    assert!(text(&stuck["command"]).starts_with("helm uninstall birch -n birch"));
    assert_eq!(
        user.run("audit -n birch --grace 1h", 0)
            .findings("stuck-release"),
        [Value::Null; 0]
    );
    destroy.ends(1);
    assert!(running.cleaned() == ["first"] && plane.is_deleting(&definition));
}

#[test]
fn an_uninstalled_operator_is_installed_again_by_the_next_command() {
    let (plane, user) = (shared(), User::bare(shared()));
    let installer = User::admin(plane);
    chart(&installer, "yew", "templates");
    let keep = json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}});
    installer.write(
        "yew/templates/crd.yaml",
        &with(crd("yew.test", "Widget"), keep).to_string(),
    );
    helm(&installer, "install yew ./yew -n yew --create-namespace", 0);
    helm(&installer, "uninstall yew -n yew --keep-history --wait", 0);
    plane.namespace("yew-shop");
    plane.create(widget("yew.test", "yew-shop/w0"));
    plane.wedge(&["yew-shop"]);
    eventually("its pod has gone", || {
        plane.list(&format!("{}/pods", ns("yew"))).is_empty()
    });

    user.text("scan yew-shop", 3)
        .mentions("Next: reinstall Helm release yew/yew\n  helm rollback yew -n yew 1");
    let refused = user.run("fix yew-shop --yes", 3);
    user.obey(
        &refused.mentions("To skip that cleanup instead").json["next"],
        0,
    );
    assert_eq!(user.run("scan yew-shop", 3).state(), "running");
    let operator = Operator::of_widgets("yew.test", None, 0).start(plane);
    assert_eq!(
        user.run("fix yew-shop --yes --grace 30s", 0)
            .did("remove-finalizer"),
        NONE
    );
    assert_eq!(operator.cleaned(), ["w0"]);
}
