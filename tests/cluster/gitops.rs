//! Flux, installed from the manifests that the real `flux` prints, and Argo CD. Neither's controllers run here.

use testbed::operator::Operator;
use testbed::programs;

use crate::harness::*;

const KUSTOMIZATIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/kustomizations.kustomize.toolkit.fluxcd.io";

fn kustomization(plane: &Plane, name: &str, mut spec: Value, inventory: &[String]) -> String {
    (spec["interval"], spec["sourceRef"]) = (
        "1m".into(),
        json!({"kind": "GitRepository", "name": "repo"}),
    );
    let path = plane.create(held(
        object(
            "kustomize.toolkit.fluxcd.io/v1",
            "Kustomization",
            name,
            json!({"spec": spec}),
        ),
        &["finalizers.fluxcd.io"],
    ));
    plane.set_status(
        &path,
        json!({"inventory": {"entries": inventory.iter().map(|id| json!({"id": id, "v": "v1"})).collect::<Vec<_>>()}}),
    );
    path
}

/// A ConfigMap in `apps` as the Kustomization `owner` leaves it. Returns its inventory id.
fn deployed(plane: &Plane, name: &str, owner: &str, annotations: Value) -> String {
    let (namespace, owner) = owner.split_once('/').unwrap();
    let mut object = config_map(&format!("apps/{name}"));
    object["metadata"]["labels"] = json!({"kustomize.toolkit.fluxcd.io/name": owner, "kustomize.toolkit.fluxcd.io/namespace": namespace});
    object["metadata"]["annotations"] = annotations;
    plane.create(object);
    format!("apps_{name}__ConfigMap")
}

fn pruning(plane: &Plane, namespace: &str) -> String {
    let name = format!("{namespace}/apps");
    kustomization(
        plane,
        &name,
        json!({"prune": true}),
        &[deployed(plane, namespace, &name, json!({}))],
    )
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn what_flux_deployed_is_kept_or_deleted_as_chosen() {
    let plane = Plane::from_pool();
    let (user, _kubelet) = (User::admin(&plane), testbed::kubelet::start(&plane));
    let manifests = programs::output(user.tool(programs::find("flux")).args([
        "install",
        "--export",
        "--components=source-controller,kustomize-controller",
    ]));
    for mut object in from_yaml(&manifests) {
        if object["kind"] == "Deployment" {
            object["spec"]["template"]["spec"]["nodeName"] = testbed::kubelet::NODE.into();
        }
        // The CRDs' validation rules need a recent server, and play no part here.
        if object["kind"] == "CustomResourceDefinition" && programs::kubernetes_minor() < 32 {
            object["spec"]["versions"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|version| {
                    version["schema"] = crd("a.b", "C")["spec"]["versions"][0]["schema"].clone()
                });
        }
        plane.create(object);
    }
    ["apps", "keep", "prune", "tenant"]
        .iter()
        .for_each(|name| drop(plane.namespace(name)));
    let is_there = |name: &str| plane.exists(&format!("/api/v1/namespaces/apps/configmaps/{name}"));
    let controller = "/apis/apps/v1/namespaces/flux-system/deployments/kustomize-controller";
    eventually("the controller is ready", || {
        plane.get(controller)["status"]["readyReplicas"] == 1
    });

    // Teardown, beside a stand-in that prunes as Flux does.
    let prune = |api: &testbed::Api, object: &Value| {
        if object["spec"]["suspend"] != true {
            api.call(
                "DELETE",
                &format!(
                    "/api/v1/namespaces/apps/configmaps/{}",
                    text(&object["metadata"]["namespace"])
                ),
                &Value::Null,
            );
        }
        true
    };
    let (collection, finalizer) = (
        "/apis/kustomize.toolkit.fluxcd.io/v1/kustomizations".into(),
        "finalizers.fluxcd.io".into(),
    );
    let stand_in = Operator {
        collection,
        finalizer,
        cleanup: Box::new(prune),
        ..Operator::of_widgets("", None, 0)
    }
    .start(&plane);
    ["keep", "prune"]
        .iter()
        .for_each(|name| drop(pruning(&plane, name)));
    user.run("teardown keep --yes --allow all", 3)
        .mentions("--managed");
    user.assert_wrote_nothing();
    let (keep, delete) = (
        user.spawn("teardown keep --yes --managed keep"),
        user.spawn("teardown prune --yes --managed delete"),
    );
    assert_eq!(
        (keep.ends(0).leaks(), delete.ends(0).did("remove-finalizer")),
        (vec!["apps/keep".to_owned()], vec![])
    );
    assert!(is_there("keep") && !is_there("prune"));
    drop(stand_in);

    // Only kustomize-controller goes. Its sibling shares its name and its rights, and must not pass for it.
    plane.delete(controller);
    eventually("its pod has gone", || {
        plane.list("/api/v1/namespaces/flux-system/pods").len() == 1
    });
    let mine = |name: &str, owner: &str| {
        vec![deployed(
            &plane,
            name,
            &format!("tenant/{owner}"),
            json!({}),
        )]
    };
    let mut inventory = [
        mine("pruned", "main"),
        mine("taken-over", "other"),
        vec!["apps_absent__ConfigMap".into()],
    ]
    .concat();
    inventory.push(deployed(
        &plane,
        "opted-out",
        "tenant/main",
        json!({"kustomize.toolkit.fluxcd.io/prune": "disabled"}),
    ));
    kustomization(&plane, "tenant/main", json!({"prune": true}), &inventory);
    for (name, spec) in [
        ("unpruned", json!({"prune": false})),
        (
            "by-policy",
            json!({"prune": false, "deletionPolicy": "Delete"}),
        ),
        (
            "orphaned",
            json!({"prune": true, "deletionPolicy": "Orphan"}),
        ),
        ("suspended", json!({"prune": true, "suspend": true})),
        (
            "remote",
            json!({"prune": true, "kubeConfig": {"secretRef": {"name": "elsewhere"}}}),
        ),
    ] {
        kustomization(&plane, &format!("tenant/{name}"), spec, &mine(name, name));
    }
    plane.wedge(&["tenant"]);
    let fix = user.run("fix tenant --yes --managed delete", 0);
    assert_eq!(
        (fix.did("delete"), fix.leaks()),
        (
            vec!["by-policy".to_owned(), "pruned".into()],
            vec!["apps/remote".to_owned()]
        )
    );
    assert!(
        [
            "taken-over",
            "opted-out",
            "unpruned",
            "orphaned",
            "suspended",
            "remote"
        ]
        .into_iter()
        .all(is_there)
            && !is_there("pruned")
    );
    user.text("log backup last", 0).mentions("name: pruned");

    // What `terraform destroy` leaves: the namespace and the CRD both hang.
    pruning(&plane, "flux-system");
    plane.delete(KUSTOMIZATIONS);
    plane.delete(&ns("flux-system"));
    eventually("the controllers have gone", || {
        plane
            .list("/apis/apps/v1/namespaces/flux-system/deployments")
            .is_empty()
    });
    assert_eq!(
        user.run("fix flux-system --yes", 0).leaks(),
        ["apps/flux-system"]
    );
    assert_gone(&plane, "flux-system");
    eventually("the CRD finishes", || !plane.exists(KUSTOMIZATIONS));
    assert!(is_there("flux-system"));
}

#[test]
fn an_argo_application_is_detached_before_it_is_deleted_if_its_resources_are_kept() {
    let plane = Plane::from_pool();
    let user = User::admin(&plane);
    plane.namespace("argocd");
    let status = json!({"status": {"resources": [{"kind": "Deployment", "namespace": "web", "name": "front"}]}});
    let application = held(
        object("argoproj.io/v1", "Application", "argocd/web", status),
        &["resources-finalizer.argocd.argoproj.io"],
    );
    let path = plane
        .create_all([crd("argoproj.io", "Application"), application])
        .pop()
        .unwrap();
    let teardown = user.run("teardown argocd --yes --managed keep", 0);
    assert_eq!(
        (teardown.did("detach"), teardown.leaks()),
        (vec!["web".to_owned()], vec!["web/front".to_owned()])
    );
    let verbs: Vec<String> = user
        .writes()
        .into_iter()
        .filter(|write| write.path == path)
        .map(|write| write.verb)
        .collect();
    assert_eq!(verbs, ["patch", "delete"]);
    assert_gone(&plane, "argocd");
}
