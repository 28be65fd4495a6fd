//! `empty` keeps what it was told to, with all that would take it or that it needs, and keeps to what it was given.

use testbed::operator::{Operator, Running};
use testbed::storage::{Provisioner, disk};
use testbed::{Api, kubelet};

use crate::harness::*;

const MANAGED: &str = "finalizer.managedresource.crossplane.io";

fn cluster_scoped(group: &str, kind: &str) -> Value {
    with(crd(group, kind), json!({"spec": {"scope": "Cluster"}}))
}

fn controller(
    api: &Api,
    collection: &str,
    finalizer: &str,
    cleanup: impl Fn(&Api, &Value) -> bool + Send + 'static,
) -> Running {
    let (collection, finalizer) = (collection.into(), finalizer.into());
    Operator {
        collection,
        finalizer,
        cleanup: Box::new(cleanup),
        ..Operator::of_widgets("", None, 0)
    }
    .start(api)
}

#[test]
fn an_operators_data_goes_only_when_that_is_chosen() {
    let (plane, user) = (shared(), User::bare(shared()));
    let cluster = &scenes::orphaned_widgets(plane, "date", "date.test", 1)[0];
    plane.create(database("date.test", "date/orders"));
    let [claim, _] = disk(plane, "date/data", owned_by(plane, cluster));
    deploy(plane, operator("date/date-operator", "date.test", 1));
    let (operator, provisioner) = (
        Operator::of_widgets("date.test", None, 0).start(plane),
        Provisioner::start(plane, "date"),
    );
    let empty = "empty deployment/date-operator -n date --yes --grace 45s";
    let refused = user.run(empty, 3);
    user.assert_wrote_nothing();
    assert!(
        text(&refused.json["next"]).contains("--provisioned delete"),
        "{refused}"
    );
    assert!(refused.destroys().contains(&"share-date-data".into()));

    // The disk has a policy that keeps it. The database has none, so it stays, and the run is no success.
    let keeping = user.run(&format!("{empty} --managed keep"), 3);
    assert_eq!(
        (keeping.kept(), operator.cleaned()),
        (vec!["share-date-data".into()], vec!["w0".into()])
    );
    eventually("the claim has gone", || !plane.exists(&claim));
    user.obey(&keeping.json["next"], 0);
    assert!(operator.cleaned() == ["orders", "w0"] && provisioner.erased().is_empty());
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_claim_elsewhere_stays_for_a_workload_that_a_protected_namespace_owns() {
    let (plane, user) = (shared(), User::bare(shared()));
    for name in ["medlar", "medlar-other", "medlar-vault"] {
        plane.namespace(name);
    }
    let provisioner = Provisioner::start(plane, "medlar");
    let [claim, _] = disk(plane, "medlar-other/data", owned_by(plane, &ns("medlar")));
    let mounter = workload(
        "Deployment",
        "medlar-other/web",
        0,
        pod_spec("", Some("data")),
    );
    plane.create(with(
        mounter,
        json!({"metadata": owned_by(plane, &ns("medlar-vault"))}),
    ));
    let protect = |value: Value| {
        plane.patch(
            &ns("medlar-vault"),
            json!({"metadata": {"labels": {"unwedge.io/protect": value}}}),
        )
    };
    protect("true".into());
    let teardown = "teardown medlar --yes --allow data-loss";
    user.run(teardown, 3)
        .mentions("would end or break Namespace medlar-vault");
    let blind = intercept(plane, |_, request| {
        request
            .path
            .contains("/deployments")
            .then(|| testbed::proxy::status(403, "forbidden"))
    });
    user.run(&format!("{teardown} --server {}", blind.url), 3)
        .mentions("what mounts it could not be listed");
    user.assert_wrote_nothing();
    assert!(is_live(plane, &claim));

    protect(Value::Null);
    user.run(teardown, 0);
    assert_eq!(provisioner.erased(), ["medlar-other-data"]);
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn an_operator_is_emptied_without_waiting_for_a_disk_that_another_owner_keeps() {
    let (plane, user) = (shared(), User::bare(shared()));
    let cluster = &scenes::orphaned_widgets(plane, "loquat", "loquat.test", 1)[0];
    let other = plane.create(object("v1", "ConfigMap", "loquat/other", json!({})));
    let owners = [cluster, &other].map(|owner| owned_by(plane, owner)["ownerReferences"][0].take());
    let [claim, _] = disk(plane, "loquat/shared", json!({"ownerReferences": owners}));
    disk(plane, "loquat/own", owned_by(plane, cluster));
    deploy(plane, operator("loquat/loquat-operator", "loquat.test", 1));
    let _operator = Operator::of_widgets("loquat.test", None, 0).start(plane);
    let provisioner = Provisioner::start(plane, "loquat");
    user.run(
        "empty deployment/loquat-operator -n loquat --yes --provisioned delete --grace 45s",
        0,
    );
    assert!(!plane.exists(cluster) && is_live(plane, &claim));
    assert_eq!(provisioner.erased(), ["loquat-own"]);
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn an_operator_is_emptied_only_of_what_it_serves() {
    let (plane, user) = (shared(), User::bare(shared()));
    let ours = &scenes::orphaned_widgets(plane, "ivy", "ivy.test", 1)[0];
    let theirs = &scenes::orphaned_widgets(plane, "ivy-other", "ivy.test", 1)[0];
    let [account, role, mut binding, deployment] = operator("ivy/ivy-operator", "ivy.test", 1);
    (binding["kind"], binding["metadata"]["namespace"]) = ("RoleBinding".into(), "ivy".into());
    deploy(plane, [account, role, binding, deployment]);
    let _operator = Operator::of_widgets("ivy.test", None, 0).start(plane);
    user.run("empty deployment/ivy-operator --yes", 1)
        .mentions("unwedge empty deployments.apps/ivy-operator -n ivy");
    user.run("empty crd/widgets.mistyped.test --yes", 1);
    user.assert_wrote_nothing();
    assert_eq!(
        user.run("empty deployment/ivy-operator -n ivy --yes --grace 30s", 0)
            .kept(),
        ["ivy-other/w0"]
    );
    assert!(!plane.exists(ours) && is_live(plane, theirs));

    plane.create(widget("ivy.test", "ivy/w0"));
    user.run("empty crd/widgets.ivy.test -n ivy --yes --grace 30s", 0);
    assert!(!plane.exists(ours) && is_live(plane, theirs));
}

#[test]
fn another_controllers_object_of_a_shared_type_stays() {
    let (plane, user) = (shared(), User::bare(shared()));
    let release = json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "hazel", "meta.helm.sh/release-namespace": "hazel"}}});
    plane.namespace("hazel");
    let definition = plane.create(with(crd("commons.test", "Widget"), release.clone()));
    deploy(
        plane,
        operator("hazel/hazel-proxy", "commons.test", 1)
            .map(|object| with(object, release.clone())),
    );
    let ours = plane.create(held(
        widget("commons.test", "hazel/ours"),
        &["hazel.test/cleanup"],
    ));
    let theirs = plane.create(held(
        widget("commons.test", "hazel/theirs"),
        &["gateway.finalizer.networking.gke.io"],
    ));
    let _operator = controller(
        plane,
        "/apis/commons.test/v1/widgets",
        "hazel.test/cleanup",
        |_, _| true,
    );
    user.run("empty release/hazel -n hazel --yes --grace 30s", 3)
        .mentions("would delete its CRD");
    assert!(!plane.exists(&ours) && is_live(plane, &theirs));
    plane.patch(
        &definition,
        json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}),
    );
    assert_eq!(
        user.run("empty release/hazel -n hazel --yes", 0).kept(),
        ["hazel/theirs"]
    );
}

#[test]
fn emptying_without_a_controller_is_no_success() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widget = &scenes::orphaned_widgets(plane, "upas", "upas.test", 1)[0];
    user.run("empty crd/widgets.upas.test --yes", 3)
        .mentions("A cleanup was skipped");
    assert!(!plane.exists(widget));
}

/// A claim `shop/orders`, its composite, and the database that the composite owns. Returns the databases' controller first.
/// The claim's cleanup is that of crossplane/crossplane, internal/controller/apiextensions/claim/reconciler.go.
fn claimed_database(plane: &Plane) -> [Running; 2] {
    plane.create_all([
        crd("platform.test", "Store"),
        cluster_scoped("platform.test", "XStore"),
        cluster_scoped("rds.test", "Instance"),
    ]);
    let composite = plane.create(object("platform.test/v1", "XStore", "orders-x1", json!({})));
    let spec = json!({"spec": {"resourceRef": {"kind": "XStore", "name": "orders-x1"}}});
    plane.create(held(
        object("platform.test/v1", "Store", "shop/orders", spec),
        &["finalizer.apiextensions.crossplane.io"],
    ));
    plane.create(held(
        object(
            "rds.test/v1",
            "Instance",
            "orders-db",
            json!({"metadata": owned_by(plane, &composite)}),
        ),
        &[MANAGED],
    ));
    deploy(plane, operator("default/crossplane", "platform.test", 1));
    deploy(plane, operator("default/provider-rds", "rds.test", 1));
    let delete_composite =
        move |api: &Api, _: &Value| api.call("DELETE", &composite, &Value::Null).0 == 404;
    [
        controller(plane, "/apis/rds.test/v1/instances", MANAGED, |_, _| true),
        controller(
            plane,
            "/apis/platform.test/v1/stores",
            "finalizer.apiextensions.crossplane.io",
            delete_composite,
        ),
    ]
}

#[test]
fn a_cluster_keeps_what_is_tied_to_something_kept_by_no_owner_reference() {
    let plane = &*Plane::from_pool();
    let (user, _kubelet, provisioner) = (
        User::bare(plane),
        kubelet::start(plane),
        Provisioner::start(plane, ""),
    );
    let shop = plane.namespace("shop");
    plane.namespace("db");
    let [databases, _claims] = claimed_database(plane);
    let set = plane.create(workload(
        "StatefulSet",
        "db/set",
        0,
        pod_spec(kubelet::NODE, None),
    ));
    let [_, logs] = ["db/data", "db/logs"].map(|name| disk(plane, name, owned_by(plane, &set)));
    let uid = text(&plane.get(&ns("kube-system"))["metadata"]["uid"]);
    let empty = |flags: &str, code| {
        user.run(
            &format!("empty cluster --yes --expect-cluster {uid} --grace 1m {flags}"),
            code,
        )
    };

    // The other claim can go only with the StatefulSet, which would take the excepted volume's claim too.
    let excepting = empty("--managed delete --except ns/shop,pv/db-data", 3);
    assert_eq!(
        (excepting.kept(), excepting.blamed("other")),
        (
            vec!["orders-db".into(), "share-db-data".into()],
            vec!["logs".into()]
        )
    );
    plane.patch(
        &shop,
        json!({"metadata": {"labels": {"unwedge.io/protect": "true"}}}),
    );
    empty("--managed delete --except ns/db", 3)
        .mentions("is left for the sake of Store shop/orders");
    user.assert_wrote_nothing();
    plane.patch(&shop, json!({"metadata": {"labels": null}}));

    assert_eq!(
        empty("--managed keep --keep-volumes", 0).kept(),
        ["orders-db", "share-db-data", "share-db-logs"]
    );
    assert!(
        is_live(plane, &logs[0])
            && plane.get(&logs[1])["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    );
    assert_eq!(
        (databases.cleaned(), provisioner.erased()),
        (vec![], vec![])
    );
    assert_eq!(empty("--provisioned delete", 0).did("delete")[0], "orders");
    assert_eq!(databases.cleaned(), ["orders-db"]);
}

#[test]
fn a_teardown_that_keeps_a_claimed_database_sets_its_policy_first() {
    let plane = &*Plane::from_pool();
    let (user, _kubelet) = (User::bare(plane), kubelet::start(plane));
    plane.namespace("shop");
    let [provider, _claims] = claimed_database(plane);
    drop(provider);
    // As crossplane/crossplane-runtime, pkg/reconciler/managed/policies.go: `Orphan` leaves the external resource.
    let provider = controller(
        plane,
        "/apis/rds.test/v1/instances",
        MANAGED,
        |_, instance| {
            assert_eq!(instance["spec"]["deletionPolicy"], "Orphan");
            true
        },
    );
    let teardown = user.run("teardown shop --yes --managed keep --grace 1m", 0);
    assert_eq!(
        (teardown.kept(), teardown.destroys(), teardown.did("retain")),
        (vec!["orders-db".into()], vec![], vec!["orders-db".into()])
    );
    eventually("the provider has let go", || {
        provider.cleaned() == ["orders-db"]
    });
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn an_excepted_workload_keeps_the_secret_that_only_its_environment_names() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widgets = scenes::orphaned_widgets(plane, "elm", "elm.test", 3);
    let secrets = [0, 1, 2].map(|index| {
        let owned = json!({"metadata": owned_by(plane, &widgets[index])});
        plane.create(with(secret(&format!("elm/s{index}"), "x"), owned))
    });
    let reading = |field: &str, sources: Value| {
        let mut spec = pod_spec(kubelet::NODE, None);
        spec["containers"][0][field] = json!([sources]);
        spec
    };
    let variable =
        json!({"name": "A", "valueFrom": {"secretKeyRef": {"name": "s0", "key": "password"}}});
    plane.create(workload(
        "Deployment",
        "elm/web",
        1,
        reading("env", variable),
    ));
    let spec = reading("envFrom", json!({"secretRef": {"name": "s1"}}));
    let job = with(spec, json!({"restartPolicy": "Never"}));
    plane.create(object(
        "batch/v1",
        "Job",
        "elm/report",
        json!({"spec": {"suspend": true, "template": {"spec": job}}}),
    ));
    deploy(plane, operator("default/elm-operator", "elm.test", 1));
    let operator = Operator::of_widgets("elm.test", None, 0).start(plane);

    let empty = "empty crd/widgets.elm.test --yes --grace 30s";
    user.run(
        &format!("{empty} --except deployment/elm/web,job/elm/report"),
        3,
    );
    assert_eq!(operator.cleaned(), ["w2"]);
    assert!(is_live(plane, &secrets[0]) && is_live(plane, &secrets[1]));
    user.run(empty, 0);
    eventually("the Secrets have gone with their owners", || {
        !secrets.iter().any(|path| plane.exists(path))
    });
}
