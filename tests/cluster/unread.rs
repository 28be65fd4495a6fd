//! What cannot be listed counts against a write. Each job then gets done, with consent or with the right to read.

use testbed::kubelet::NODE;
use testbed::operator::Operator;
use testbed::server::Server;
use testbed::storage::disk;

use crate::harness::*;

/// A proxy that answers these requests with an error. It is given each path without its query.
fn failing(
    plane: &Plane,
    code: u16,
    fails: impl Fn(&str) -> bool + Send + Sync + 'static,
) -> Server {
    intercept(plane, move |_, request| {
        let path = request.path.split('?').next().unwrap();
        fails(path).then(|| testbed::proxy::status(code, "not for you"))
    })
}

/// A proxy through which nothing of this API group can be listed.
fn hiding(plane: &Plane, code: u16, group: &str) -> Server {
    let prefix = format!("/apis/{group}/v1/");
    failing(plane, code, move |path| path.contains(&prefix))
}

/// A database `orders` in a new namespace, of the API group `NAMESPACE.test`.
fn orders(plane: &Plane, namespace: &str, metadata: Value) -> String {
    let group = format!("{namespace}.test");
    scenes::orphaned_widgets(plane, namespace, &group, 0);
    let orders = database(&group, &format!("{namespace}/orders"));
    plane.create(with(orders, json!({"metadata": metadata})))
}

#[test]
fn freeing_the_last_pod_takes_data_loss_where_the_rest_cannot_be_listed() {
    let (plane, user) = (shared(), User::bare(shared()));
    orders(plane, "sorrel", json!({}));
    let pod = object(
        "v1",
        "Pod",
        "sorrel/db",
        json!({"spec": pod_spec(NODE, None)}),
    );
    let pod = plane.create(held(pod, &["pods.sorrel.test/cleanup"]));
    plane.wedge(&["sorrel"]);
    let proxy = hiding(plane, 403, "sorrel.test");
    let fix = format!(
        "fix sorrel --yes --server {} --allow unknown-leaks,unverified",
        proxy.url
    );
    user.run(&fix, 3)
        .mentions("anything among widgets.sorrel.test, which could not be listed");
    assert!(plane.exists(&pod));
    user.spawn(&format!("{fix},data-loss --timeout 30s")).wait();
    assert!(!plane.exists(&pod));
}

#[test]
fn a_teardown_that_is_to_keep_databases_stops_where_it_cannot_list_them() {
    let (plane, user) = (shared(), User::bare(shared()));
    let orders = orders(plane, "yarrow", json!({}));
    deploy(plane, operator("default/yarrow-operator", "yarrow.test", 1));
    let operator = Operator::of_widgets("yarrow.test", None, 0).start(plane);
    let proxy = hiding(plane, 403, "yarrow.test");
    let teardown = format!(
        "teardown yarrow --yes --managed keep --server {}",
        proxy.url
    );
    let refused = user.run(&teardown, 3);
    user.assert_wrote_nothing();
    assert!(is_live(plane, &orders));
    assert!(text(&refused.json["next"]).contains("--provisioned delete"));
    user.spawn(&format!("{teardown} --provisioned delete"))
        .wait();
    eventually("it has gone", || !plane.exists(&ns("yarrow")));
    assert_eq!(operator.cleaned(), ["orders"]);
}

#[test]
fn a_namespace_may_own_what_a_failing_list_of_the_cluster_has() {
    let (plane, user) = (shared(), User::bare(shared()));
    let target = plane.namespace("tansy-owner");
    let orders = orders(plane, "tansy", owned_by(plane, &target));
    let proxy = failing(plane, 500, |path| path.ends_with("/tansy.test/v1/widgets"));
    let teardown = format!("teardown tansy-owner --yes --server {}", proxy.url);
    user.run(&teardown, 3)
        .mentions("anything that it owns among widgets.tansy.test");
    user.assert_wrote_nothing();
    assert!(is_live(plane, &orders));
    user.spawn(&format!("{teardown} --allow data-loss")).wait();
    assert_gone(plane, "tansy-owner");
}

#[test]
fn what_an_object_owns_is_looked_for_in_its_namespace_and_counts_if_unread() {
    let (plane, user) = (shared(), User::bare(shared()));
    let app = scenes::orphaned_widgets(plane, "borage", "apps.borage.test", 1).remove(0);
    plane.create(crd("borage.test", "Widget"));
    let orders = database("borage.test", "borage/orders");
    let orders = plane.create(with(orders, json!({"metadata": owned_by(plane, &app)})));
    plane.delete(&app);
    let fix = |proxy: &Server, more: &str| {
        let target = "widgets.apps.borage.test/w0 -n borage";
        format!(
            "fix {target} --yes --server {} --allow unknown-leaks,unverified{more}",
            proxy.url
        )
    };
    let only_here = failing(plane, 403, |path| path.ends_with("/borage.test/v1/widgets"));
    let refused = user.run(&fix(&only_here, ""), 3);
    assert!(
        refused
            .destroys()
            .contains(&"arn:aws:rds:::borage/orders".into())
    );
    let nowhere = hiding(plane, 403, "borage.test");
    user.run(&fix(&nowhere, ""), 3)
        .mentions("anything among widgets.borage.test");
    assert!(plane.exists(&app) && is_live(plane, &orders));
    user.spawn(&fix(&nowhere, ",data-loss")).wait();
    assert!(!plane.exists(&app));
}

/// Empties a type whose object owns a database, while the lists of databases fail with this status.
fn empty_past_unlisted(name: &str, code: u16) {
    let (plane, user) = (shared(), User::bare(shared()));
    let (apps, databases) = (format!("apps.{name}.test"), format!("{name}.test"));
    let app = scenes::orphaned_widgets(plane, name, &apps, 1).remove(0);
    // Owners are looked for by kind, so as a Widget it might own what other tests have made.
    plane.create(crd(&databases, "Database"));
    let orders = plane.create(with(
        database(&databases, &format!("{name}/orders")),
        json!({"kind": "Database", "metadata": owned_by(plane, &app)}),
    ));
    deploy(plane, operator(&format!("{name}/apps-operator"), &apps, 1));
    let _operator = Operator::of_widgets(&apps, None, 0).start(plane);
    let proxy = hiding(plane, code, &databases);
    let empty = format!(
        "empty crd/widgets.{apps} --yes --grace 45s --server {}",
        proxy.url
    );
    for choice in ["", " --provisioned keep"] {
        user.run(&format!("{empty}{choice}"), 3)
            .mentions("could not be read");
    }
    user.assert_wrote_nothing();
    assert!(is_live(plane, &orders));
    let emptied = user.spawn(&format!("{empty} --provisioned delete")).wait();
    assert!(!plane.exists(&app), "{emptied}");
}

#[test]
fn a_type_is_emptied_past_one_that_cannot_be_listed_only_if_data_may_go() {
    empty_past_unlisted("chervil", 403);
}

#[test]
fn an_answer_that_cannot_be_understood_holds_an_emptying_like_a_denial() {
    empty_past_unlisted("burnet", 418);
}

#[test]
fn an_emptying_that_is_to_keep_disks_stops_where_it_cannot_list_claims() {
    let (plane, user) = (shared(), User::bare(shared()));
    let app = scenes::orphaned_widgets(plane, "comfrey", "comfrey.test", 1).remove(0);
    let [claim, volume] = disk(plane, "comfrey/data", owned_by(plane, &app));
    deploy(plane, operator("comfrey/operator", "comfrey.test", 1));
    let _operator = Operator::of_widgets("comfrey.test", None, 0).start(plane);
    let proxy = failing(plane, 403, |path| path.ends_with("/persistentvolumeclaims"));
    let empty =
        "empty crd/widgets.comfrey.test --yes --grace 45s --keep-volumes --provisioned delete";
    user.run(&format!("{empty} --server {}", proxy.url), 3)
        .mentions("could not be read");
    user.assert_wrote_nothing();
    assert!(is_live(plane, &claim));

    user.run(empty, 0);
    assert!(!plane.exists(&app));
    assert_eq!(
        plane.get(&volume)["spec"]["persistentVolumeReclaimPolicy"],
        "Retain"
    );
}

#[test]
fn a_protected_namespace_is_found_by_name_where_namespaces_cannot_be_listed() {
    let (plane, user) = (shared(), User::bare(shared()));
    let (target, vault) = (plane.namespace("lovage"), plane.namespace("lovage-vault"));
    let key = with(
        secret("lovage-vault/key", "only copy"),
        json!({"metadata": owned_by(plane, &target)}),
    );
    let key = plane.create(key);
    plane.patch(
        &vault,
        json!({"metadata": {"labels": {"unwedge.io/protect": "true"}}}),
    );
    let teardown =
        |proxy: &Server| format!("teardown lovage --yes --allow all --server {}", proxy.url);
    let unlisted = failing(plane, 403, |path| path.ends_with("/v1/namespaces"));
    user.run(&teardown(&unlisted), 3)
        .mentions("which is protected");
    let unread = failing(plane, 403, |path| {
        path.ends_with("/v1/namespaces") || path.ends_with("/lovage-vault")
    });
    user.run(&teardown(&unread), 3).mentions("may be protected");
    user.assert_wrote_nothing();
    assert!(is_live(plane, &key));

    plane.patch(&vault, json!({"metadata": {"labels": null}}));
    user.spawn(&teardown(&unlisted)).wait();
    assert_gone(plane, "lovage");
}

#[test]
fn a_deployer_prunes_in_no_namespace_that_may_be_protected() {
    let plane = &*Plane::from_pool();
    let user = User::bare(plane);
    plane.create(crd("kustomize.toolkit.fluxcd.io", "Kustomization"));
    plane.namespace("gitops");
    let vault = plane.namespace("vault");
    plane.patch(
        &vault,
        json!({"metadata": {"labels": {"unwedge.io/protect": "true"}}}),
    );
    let inventory = json!({"entries": [{"id": "vault_data__PersistentVolumeClaim", "v": "v1"}]});
    let fields = json!({"spec": {"prune": true}, "status": {"inventory": inventory}});
    let apps = object(
        "kustomize.toolkit.fluxcd.io/v1",
        "Kustomization",
        "gitops/apps",
        fields,
    );
    let apps = plane.create(held(apps, &["finalizers.fluxcd.io"]));
    // The owner of one namespace can list nothing across the cluster.
    let as_owner = |hidden: &'static str| {
        failing(plane, 403, move |path| {
            ["/v1/namespaces", "/v1/persistentvolumeclaims", hidden]
                .iter()
                .any(|end| path.ends_with(end))
        })
    };
    let teardown = |proxy: &Server| {
        format!(
            "teardown gitops --yes --managed delete --timeout 10s --server {}",
            proxy.url
        )
    };
    user.run(&teardown(&as_owner("/nothing")), 3)
        .mentions("Namespace vault, which is protected");
    user.run(&teardown(&as_owner("/vault")), 3)
        .mentions("may be protected");
    user.assert_wrote_nothing();

    plane.patch(&vault, json!({"metadata": {"labels": null}}));
    user.spawn(&teardown(&as_owner("/nothing"))).wait();
    assert!(!is_live(plane, &apps));
}
