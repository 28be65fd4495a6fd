//! Machines and `empty cluster`, on clusters with what EKS, GKE and AKS put into them.

use std::time::Duration;

use testbed::cloud::balanced_service;
use testbed::operator::{Operator, Running};
use testbed::{Api, Worker, kubelet};

use crate::harness::*;

const TERMINATION: &str = "karpenter.sh/termination";
const NODE: &str = "/api/v1/nodes/spot";

fn cluster_scoped(plane: &Plane, group: &str, kind: &str) {
    plane.create(with(
        crd(group, kind),
        json!({"spec": {"scope": "Cluster"}}),
    ));
}

/// A controller outside the cluster, which lets go once `is_done`.
fn controller(
    api: &Api,
    collection: &str,
    finalizer: &str,
    is_done: impl Fn(&Api) -> bool + Send + 'static,
) -> Running {
    let operator = Operator {
        collection: collection.into(),
        finalizer: finalizer.into(),
        cleanup: Box::new(move |api, _| is_done(api)),
        ..Operator::of_widgets("", None, 0)
    };
    operator.start(api)
}

/// As `Drain` in pkg/controllers/node/termination/terminator/terminator.go of kubernetes-sigs/karpenter.
fn drain(api: &Api) -> bool {
    let pods = api.list("/api/v1/pods?fieldSelector=spec.nodeName%3Dspot");
    for pod in &pods {
        if pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] != "true" {
            let eviction = object(
                "policy/v1",
                "Eviction",
                &text(&pod["metadata"]["name"]),
                json!({}),
            );
            api.call("POST", &format!("{}/eviction", path(pod)), &eviction);
        }
    }
    pods.is_empty()
}

/// The Node `spot`, with a pod under a budget and one that forbids its eviction. Returns the paths of that budget and of
/// one for a pod elsewhere.
fn machine(plane: &Plane) -> ([String; 2], impl Sized + use<>) {
    let kubelets = (kubelet::start(plane), kubelet::serve(plane, "spot"));
    deploy(plane, operator("kube-system/karpenter", "*", 1));
    kubelet::node(plane, "spot", "True");
    plane.patch(NODE, json!({"metadata": {"finalizers": [TERMINATION]}, "spec": {"providerID": "aws:///a/i-0spot"}}));
    plane.namespace("shop");
    let budgets = [("web", "spot"), ("elsewhere", kubelet::NODE)].map(|(name, node)| {
        let (labels, name) = (json!({"app": name}), format!("shop/{name}"));
        let pod = plane.create(object(
            "v1",
            "Pod",
            &name,
            json!({"metadata": {"labels": labels}, "spec": pod_spec(node, None)}),
        ));
        eventually("the pod runs", || {
            plane.get(&pod)["status"]["phase"] == "Running"
        });
        let spec = json!({"spec": {"minAvailable": 1, "selector": {"matchLabels": labels}}});
        plane.create(object("policy/v1", "PodDisruptionBudget", &name, spec))
    });
    let marked = json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}, "spec": pod_spec("spot", None)});
    plane.create(object("v1", "Pod", "shop/batch", marked));
    (
        budgets,
        (
            kubelets,
            controller(plane, "/api/v1/nodes", TERMINATION, drain),
        ),
    )
}

#[test]
fn what_holds_a_drain_is_named_and_clearing_it_lets_the_machine_end() {
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    let ([_, other_budget], _controllers) = machine(plane);
    plane.delete(NODE);
    let fix = user.run("fix node/spot --yes", 3);
    assert_eq!(fix.blamed("other"), ["batch", "web"]);
    assert!(text(&fix.json["next"]).starts_with("kubectl"), "{fix}");
    for finding in fix.findings("other") {
        user.obey(&finding["command"], 0);
    }
    assert_eq!(
        user.run("fix node/spot --yes", 0).did("remove-finalizer"),
        NONE
    );
    assert!(plane.exists(&other_budget));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_managed_cluster_is_emptied_and_the_destroy_that_follows_does_not_hang() {
    let plane = &*Plane::from_pool();
    let ([budget, other_budget], _controllers) = machine(plane);

    // EKS: Auto Mode's class waits for its machines. AKS: the Node owns its network's settings.
    cluster_scoped(plane, "eks.amazonaws.com", "NodeClass");
    let class = object("eks.amazonaws.com/v1", "NodeClass", "default", json!({}));
    plane.create(held(class, &["eks.amazonaws.com/termination"]));
    let classes = "/apis/eks.amazonaws.com/v1/nodeclasses";
    let eks = controller(plane, classes, "eks.amazonaws.com/termination", |api| {
        !api.exists(NODE)
    });
    plane.create(crd("acn.azure.com", "NodeNetworkConfig"));
    let owned = json!({"metadata": owned_by(plane, &format!("/api/v1/nodes/{}", kubelet::NODE))});
    let network = object(
        "acn.azure.com/v1",
        "NodeNetworkConfig",
        "kube-system/stand-in",
        owned,
    );
    let network = plane.create(held(network, &["finalizers.acn.azure.com/dnc-operations"]));

    // GKE: `garbageCollectNEGWithCRD` in pkg/neg/manager.go of kubernetes/ingress-gce deletes the groups that nothing uses.
    let balancer = plane.create(balanced_service("shop/front"));
    let backend = plane.create(service("kube-system/default-http-backend"));
    plane.create(crd("networking.gke.io", "ServiceNetworkEndpointGroup"));
    let owned = json!({"metadata": owned_by(plane, &backend)});
    let group = object(
        "networking.gke.io/v1",
        "ServiceNetworkEndpointGroup",
        "kube-system/k8s1",
        owned,
    );
    let group = plane.create(held(group, &["networking.gke.io/neg-finalizer"]));
    let api = Api::clone(plane);
    let _collector = Worker::every(Duration::from_secs(6), move || {
        if !api.exists(&balancer) {
            api.call("DELETE", &group, &Value::Null);
        }
    });
    let groups = "/apis/networking.gke.io/v1/servicenetworkendpointgroups";
    let gke = controller(plane, groups, "networking.gke.io/neg-finalizer", |_| true);

    plane.create(crd("argoproj.io", "Application"));
    let policy = json!({"automated": {"selfHeal": true}, "syncOptions": ["A=b"]});
    let application = object(
        "argoproj.io/v1",
        "Application",
        "shop/root",
        json!({"spec": {"syncPolicy": policy}}),
    );
    let application = plane.create(held(
        application,
        &["resources-finalizer.argocd.argoproj.io"],
    ));

    let user = User::admin(plane);
    user.run(
        "empty cluster --dry-run --managed delete --grace 1m --plan-out plan.yaml",
        3,
    );
    let empty = user.run("apply plan.yaml --yes", 0);
    assert!(!plane.exists(NODE) && !plane.exists(&budget));
    assert!(eks.cleaned() == ["default"] && gke.cleaned() == ["k8s1"]);
    assert!(
        [&other_budget, &backend, &network]
            .iter()
            .all(|path| is_live(plane, path))
    );
    let left = plane.get(&application);
    assert_eq!(left["spec"]["syncPolicy"], json!({"syncOptions": ["A=b"]}));
    assert!(
        !left["metadata"]["annotations"]
            .to_string()
            .contains("skip-reconcile")
    );
    let findings = empty.findings("other");
    let resume = findings
        .iter()
        .find(|finding| finding["object"]["name"] == "root" && finding["command"].is_string());
    user.obey(&resume.unwrap()["command"], 0);
    assert_eq!(plane.get(&application)["spec"]["syncPolicy"], policy);
}

#[test]
fn an_excepted_workload_keeps_its_pod_and_its_budget_and_a_live_parent_keeps_its_child_suspended() {
    let plane = &*Plane::from_pool();
    let ([budget, _], _controllers) = machine(plane);
    let mut pod = pod_spec("spot", None);
    pod["terminationGracePeriodSeconds"] = 1.into();
    let marked = json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}});
    let trainer = with(
        workload("Deployment", "shop/trainer", 1, pod),
        json!({"spec": {"template": marked}}),
    );
    let selector = trainer["spec"]["selector"].clone();
    let trainer = plane.create(trainer);
    eventually("it runs", || {
        plane.get(&trainer)["status"]["readyReplicas"] == 1
    });
    let spec = json!({"spec": {"minAvailable": 1, "selector": selector}});
    plane.create(object(
        "policy/v1",
        "PodDisruptionBudget",
        "shop/trainer",
        spec,
    ));
    plane.create(crd("argoproj.io", "Application"));
    let child = json!({"group": "argoproj.io", "kind": "Application", "namespace": "shop", "name": "child"});
    plane.create(object(
        "argoproj.io/v1",
        "Application",
        "shop/parent",
        json!({"status": {"resources": [child]}}),
    ));
    let automated = json!({"spec": {"syncPolicy": {"automated": {}}}});
    plane.create(held(
        object("argoproj.io/v1", "Application", "shop/child", automated),
        &["resources-finalizer.argocd.argoproj.io"],
    ));

    let planned = |except: &str| {
        let run = User::admin(plane).run(
            &format!("empty cluster --dry-run --managed delete {except}"),
            3,
        );
        let steps = run.json["steps"].as_array().unwrap().iter();
        steps
            .map(|step| {
                format!(
                    "{} {}",
                    text(&step["action"]),
                    text(&step["object"]["name"])
                )
            })
            .collect::<Vec<_>>()
            .join("\n")
    };
    // Turning automatic sync off is a second `suspend`.
    let all = planned("");
    assert!(
        all.contains("delete trainer-") && all.matches("suspend child").count() == 2,
        "{all}"
    );
    let spared = planned("--except deployments/trainer --except applications.argoproj.io/parent");
    assert!(
        !spared.contains("trainer")
            && spared.matches("suspend child").count() == 1
            && spared.contains("delete web"),
        "{spared}"
    );
    let sharing =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": pod_spec(kubelet::NODE, None)});
    plane.create(object("v1", "Pod", "shop/shares", sharing));
    assert!(!planned("--except pod/shop/shares").contains("delete web"));
    assert!(is_live(plane, &budget));
}
