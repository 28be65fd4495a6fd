//! `empty cluster`, above a stand-in cloud that keeps a bill.

use std::time::Duration;

use testbed::cloud::{
    Cloud, balanced_service, bucket, database, disk, {self},
};
use testbed::{Api, Worker, argo, kubelet};

use crate::harness::*;

const BUCKET: &str = "arn:cloud:store:::assets";
const MACHINE: &str = "cloud:///i-0machine";

fn line(plane: &Plane, more: &str) -> String {
    format!(
        "empty cluster --yes --expect-cluster {} {more}",
        text(&plane.get(&ns("kube-system"))["metadata"]["uid"])
    )
}

fn scale(plane: &Plane, deployment: &str, replicas: u32) {
    let at = plane.patch(
        &path(&object("apps/v1", "Deployment", deployment, json!({}))),
        json!({"spec": {"replicas": replicas}}),
    );
    eventually("it has been scaled", || {
        plane.get(&path(&at))["status"]["readyReplicas"]
            .as_u64()
            .unwrap_or(0)
            == u64::from(replicas)
    });
}

/// A Kustomization, and a stand-in that applies its one Service unless it is suspended.
fn flux(plane: &Plane) -> (Worker, String) {
    plane.create(crd("kustomize.toolkit.fluxcd.io", "Kustomization"));
    let at = plane.create(object(
        "kustomize.toolkit.fluxcd.io/v1",
        "Kustomization",
        "shop/apps",
        json!({"spec": {"prune": true}}),
    ));
    let (api, watched) = (Api::clone(plane), at.clone());
    let apply = move || {
        if api.get(&watched)["spec"]["suspend"] != true {
            cloud::ensure(&api, &balanced_service("shop/fluxed"));
        }
    };
    (Worker::every(Duration::from_millis(400), apply), at)
}

#[test]
fn a_cluster_ends_with_nothing_billed_but_what_is_meant_to_stay() {
    argo::isolated(|| {
        let plane = &*Plane::from_pool();
        let (user, cloud) = (User::admin(plane), Cloud::start(plane));
        plane.namespace("shop");
        argo::install(plane);
        let _argo = argo::run(plane, || true);
        let (_repository, application) =
            argo::heal(plane, "front", &balanced_service("shop/argued"));
        let (_flux, kustomization) = flux(plane);
        plane.create_all([
            balanced_service("default/plain"),
            balanced_service("kube-system/dns"),
            cloud::proxy("shop/remade"),
            database("shop/db"),
            disk("default/cache", "delete"),
            workload(
                "Deployment",
                "default/web",
                1,
                pod_spec(kubelet::NODE, Some("cache")),
            ),
            disk("kube-system/logs", "delete"),
        ]);
        let bystanders = plane.create_all([
            bucket("shop/assets"),
            disk("shop/archive", "retain"),
            workload(
                "Deployment",
                "shop/archivist",
                1,
                pod_spec(kubelet::NODE, Some("archive")),
            ),
            service("shop/inner"),
        ]);
        cloud.settle(plane, 11);
        let mut doomed = cloud.bill();
        doomed.retain(|id| ![BUCKET, "disk-archive"].contains(&id.as_str()));

        // Argo CD really does put its Service back.
        let argued = path(&balanced_service("shop/argued"));
        let before = plane.get(&argued)["metadata"]["uid"].clone();
        plane.delete(&argued);
        eventually("it is back", || {
            let service = plane.call("GET", &argued, &Value::Null).1;
            service["metadata"]["uid"] != before
                && service["status"]["loadBalancer"]["ingress"].is_array()
        });

        plane.create(object(
            RBAC,
            "ClusterRole",
            "reader",
            json!({"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]}),
        ));
        let reader = User::with_roles(plane, &["reader"]);
        let preview = reader.run("empty cluster --dry-run --managed keep", 3);
        assert_eq!(
            (preview.leaks(), preview.kept()),
            (
                doomed.clone(),
                vec![BUCKET.to_owned(), "disk-archive".into()]
            )
        );
        assert!(
            items(&preview.json["steps"])
                .iter()
                .all(|step| step["outcome"] == "planned"),
            "{preview}"
        );
        user.run("empty cluster --yes --managed keep", 2)
            .mentions("--expect-cluster");
        user.run(
            "empty cluster --yes --managed keep --expect-cluster another",
            1,
        );
        user.run(&line(plane, "--managed delete --except bucket/asets"), 2)
            .mentions("names nothing");
        user.run(&line(plane, "--allow all"), 3)
            .mentions("--managed keep")
            .mentions(BUCKET);
        user.assert_wrote_nothing();

        let empty = user.run(&line(plane, "--managed keep"), 0);
        let plan = empty.stderr.split("done:").next().unwrap();
        assert!(doomed.iter().all(|id| plan.contains(id)), "{empty}");
        assert_eq!(
            (empty.leaks(), empty.kept(), empty.did("remove-finalizer")),
            (vec![], preview.kept(), vec![])
        );
        assert_eq!(empty.json["targets"][0]["state"], "emptied");
        let previewed: Vec<Value> = items(&preview.json["steps"])
            .iter()
            .map(|step| step["object"]["uid"].clone())
            .collect();
        let is_named = |step: &&Value| previewed.contains(&step["object"]["uid"]);
        let unnamed = items(&empty.json["steps"])
            .iter()
            .filter(|step| !is_named(step))
            .map(|step| text(&step["object"]["kind"]))
            .collect::<Vec<_>>();
        // It may get to a dependent before the garbage collector does.
        assert!(
            unnamed
                .iter()
                .all(|kind| ["Pod", "ReplicaSet", "Service", "NodeClaim", "Node"]
                    .contains(&kind.as_str())),
            "{empty}"
        );
        let is_spared = |at: &String| {
            bystanders.contains(at)
                || at.contains("kube-system/deployments")
                || at.matches('/').count() == 4 && at.contains("/namespaces/")
        };
        assert!(!user.writes().iter().any(|write| is_spared(&write.path)));
        assert_eq!(
            user.run(&line(plane, "--managed keep"), 0).json["steps"],
            json!([])
        );
        std::thread::sleep(Duration::from_secs(5));
        assert_eq!(cloud.bill(), [BUCKET, "disk-archive"]);
        assert!(!plane.exists(&argued) && !plane.exists(&path(&balanced_service("shop/fluxed"))));
        assert!(bystanders.iter().all(|at| !plane.is_deleting(at)));

        // A finding that came and went during the run is reported too, and has no command.
        let suspended = Vec::from_iter(
            empty
                .findings("other")
                .into_iter()
                .filter(|finding| finding["resolved"] == false),
        );
        assert_eq!(suspended.len(), 2, "{empty}");
        suspended
            .iter()
            .for_each(|finding| drop(user.obey(&finding["command"], 0)));
        assert_eq!(
            (
                &plane.get(&kustomization)["spec"],
                &plane.get(&application)["metadata"]["annotations"]["unwedge.io/suspended"]
            ),
            (&json!({"prune": true}), &Value::Null)
        );
        eventually("GitOps is at work again", || plane.exists(&argued));
    });
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn the_machines_stay_while_anything_is_billed_or_unread_and_a_killed_run_resumes() {
    let plane = &*Plane::from_pool();
    let (user, cloud) = (User::admin(plane), Cloud::start(plane));
    ["shop", "vault"]
        .iter()
        .for_each(|name| drop(plane.namespace(name)));
    let (_flux, _) = flux(plane);
    plane.create_all([
        bucket("shop/assets"),
        database("shop/db"),
        balanced_service("vault/guarded"),
    ]);
    plane.patch(
        &ns("vault"),
        json!({"metadata": {"labels": {"unwedge.io/protect": "true"}}}),
    );
    cloud.settle(plane, 5);
    let empty = line(plane, "--managed delete");
    let blind = |to: &'static str, status| {
        let proxy = intercept(plane, move |_, request| {
            request
                .path
                .contains(to)
                .then(|| testbed::proxy::status(status, "no"))
        });
        user.spawn(&format!("{empty} --server {}", proxy.url))
            .wait()
    };
    let kill_after = |words: &str| {
        let mut run = user.spawn(&empty);
        run.says(words);
        run.signal("KILL");
        run.wait();
    };
    for (to, status) in [
        ("/buckets", 403),
        ("/persistentvolumes", 403),
        ("/services", 500),
    ] {
        assert_eq!(blind(to, status).mentions("no safe order is known").code, 3);
    }
    user.assert_wrote_nothing();

    scale(plane, cloud::BALANCER, 0);
    kill_after("done: suspend");
    kill_after("done: delete Bucket");
    let stuck = user.run(&empty, 3);
    assert_eq!(
        (stuck.leaks(), stuck.state()),
        (cloud.bill(), "stopped".into())
    );
    assert_eq!(
        cloud.bill(),
        [
            MACHINE,
            "disk-data-db-0",
            "lb-fluxed.cloud.test",
            "lb-guarded.cloud.test"
        ]
    );

    scale(plane, cloud::BALANCER, 1);
    scale(plane, cloud::PROVISIONER, 0);
    kill_after("done: delete StatefulSet");
    kill_after("done: delete PersistentVolumeClaim");
    assert_eq!(
        user.run(&empty, 3)
            .mentions("has not been deleted by its provisioner")
            .leaks(),
        cloud.bill()
    );

    scale(plane, cloud::PROVISIONER, 1);
    assert_eq!(
        user.run(&empty, 3).mentions("unwedge.io/protect").leaks(),
        [MACHINE, "lb-guarded.cloud.test"]
    );
    assert!(
        user.writes()
            .iter()
            .all(|write| !write.path.contains("vault"))
    );
    plane.delete(&path(&balanced_service("vault/guarded")));
    cloud.settle(plane, 1);
    assert_eq!(blind("/secrets", 403).code, 3);
    assert!(
        user.writes()
            .iter()
            .all(|write| !write.path.contains("karpenter") && !write.path.contains("/nodes"))
    );

    kill_after("done: delete NodePool");
    user.run(&empty, 0);
    assert_eq!((cloud.bill(), blind("/secrets", 403).code), (vec![], 4));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_destroy_fails_without_the_terraform_module_and_a_teardown_owns_up_to_what_it_orphans() {
    let plane = &*Plane::from_pool();
    let (user, cloud) = (User::admin(plane), Cloud::start(plane));
    plane.create_all([balanced_service("default/front"), database("default/db")]);
    cloud.settle(plane, 3);

    // The same controllers once more, so that a teardown can take them.
    plane.namespace("addons");
    let originals = [cloud::BALANCER, cloud::PROVISIONER]
        .map(|name| plane.get(&path(&object("apps/v1", "Deployment", name, json!({})))));
    for original in &originals {
        let name = text(&original["metadata"]["name"]);
        plane.create(object(
            "apps/v1",
            "Deployment",
            &format!("addons/{name}"),
            json!({"spec": original["spec"]}),
        ));
        let subject = json!({"kind": "ServiceAccount", "namespace": "addons", "name": name});
        plane.create(binding(
            &format!("addons-{name}"),
            &format!("kube-system-{name}"),
            subject,
        ));
    }
    assert_eq!(user.run("teardown addons --dry-run", 0).leaks(), NONE);
    originals
        .iter()
        .for_each(|original| plane.delete(&path(original)));
    eventually("the first ones have gone", || {
        plane.list(&format!("{}/pods", ns("kube-system"))).len() == 2
    });
    let orphaned = ["disk-data-db-0", "lb-front.cloud.test"];
    assert_eq!(user.run("teardown addons --dry-run", 3).leaks(), orphaned);
    user.run("teardown addons --yes", 3)
        .mentions("needs --allow leaks");
    assert_eq!(
        user.run("teardown addons --yes --allow leaks --fail-on leaks", 3)
            .mentions("unwedge empty cluster")
            .leaks(),
        orphaned
    );
    assert_gone(plane, "addons");
    for mut original in originals {
        original["metadata"]["resourceVersion"].take();
        plane.create(original);
    }

    // As a cloud does, the network refuses to go while anything is in it.
    let refusal = format!(
        "! sed 's/^/DependencyViolation: /' {:?} | grep .",
        cloud.file
    );
    let network = json!({"resource": {"terraform_data": {"infrastructure": {"provisioner": {"local-exec": {"when": "destroy", "command": refusal}}}}}});
    let first = User::admin(plane);
    for job in [&first, &user] {
        job.write("example/override.tf.json", &network.to_string());
        job.copy_example("empty-cluster", json!({"managed": "keep"}));
    }
    first.tofu(
        "apply -auto-approve -target=terraform_data.infrastructure",
        0,
    );
    first
        .tofu("destroy -auto-approve", 1)
        .mentions("DependencyViolation: lb-front");
    first.tofu("apply -auto-approve", 0);
    user.take_state_of(first);
    user.tofu("destroy -auto-approve", 0);
    assert_eq!(cloud.bill(), NONE);

    // With Terraform a module has one provider, and so one cluster. The root therefore does not show this.
    let each = json!({"module": {"empty": {"for_each": {"staging": true}}}});
    user.write("example/each_override.tf.json", &each.to_string());
    user.tofu("apply -auto-approve", 0)
        .mentions("module.empty[\"staging\"].terraform_data.empty");
    let again = plane.create(balanced_service("default/again"));
    user.tofu("destroy -auto-approve", 0);
    assert!(!plane.exists(&again));
}
