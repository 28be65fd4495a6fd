//! A controller that runs, or a kubelet that answers, and something that it waits for.

use std::time::Duration;

use testbed::operator::Operator;
use testbed::{Api, Worker, kubelet};

use crate::harness::*;

/// A running operator in `default` for one Widget in a namespace of its own. It acts once `may_act` holds.
fn operated(
    name: &str,
    may_act: impl Fn(&Api, &Value) -> bool + Send + 'static,
) -> (String, Operator) {
    let (plane, group, deployment) = (
        shared(),
        format!("{name}.test"),
        format!("default/{name}-operator"),
    );
    let widget = scenes::orphaned_widgets(plane, name, &group, 1).remove(0);
    deploy(plane, operator(&deployment, &group, 1));
    (
        widget,
        Operator {
            cleanup: Box::new(may_act),
            ..Operator::of_widgets(&group, Some(&deployment), 0)
        },
    )
}

#[test]
fn a_pause_is_named_and_the_cleanup_runs_once_it_is_taken_off() {
    let marks = [
        (
            "napping",
            json!({"metadata": {"annotations": {"napping.test/paused": "true"}}}),
            "annotation napping.test/paused",
        ),
        ("dozing", json!({"spec": {"suspend": true}}), "spec.suspend"),
    ];
    std::thread::scope(|scope| {
        for (name, mark, words) in marks {
            scope.spawn(move || {
                let is_awake = |_: &Api, widget: &Value| {
                    !widget["metadata"]["annotations"]
                        .to_string()
                        .contains("paused")
                        && widget["spec"]["suspend"] != true
                };
                let (plane, (widget, operator)) = (shared(), operated(name, is_awake));
                plane.patch(&widget, mark);
                let operator = operator.start(plane);
                plane.wedge(&[name]);
                User::admin(plane).follow_advice(name, words);
                assert_eq!(operator.cleaned(), ["w0"]);
            });
        }
    });
}

#[test]
fn a_controller_whose_rights_went_with_the_namespace_is_given_them_back() {
    std::thread::scope(|scope| {
        for (name, role_kind) in [("locked", "ClusterRole"), ("barred", "Role")] {
            scope.spawn(move || {
                let attributes = json!({"namespace": name, "verb": "patch", "group": format!("{name}.test"), "resource": "widgets"});
                let review = json!({"spec": {"user": format!("system:serviceaccount:default:{name}-operator"), "resourceAttributes": attributes}});
                let may = move |api: &Api, _: &Value| api.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).1["status"]["allowed"] == true;
                let (plane, (widget, running)) = (shared(), operated(name, may));
                plane.patch(&widget, json!({"metadata": {"finalizers": []}}));
                plane.as_manager(&format!("{name}-operator")).patch(&widget, json!({"metadata": {"finalizers": [format!("{name}.test/cleanup")]}}));
                let [_, role, binding, _] = operator(&format!("default/{name}-operator"), &format!("{name}.test"), 1);
                let inside = |kind: &str, rest: Value| plane.create(object(RBAC, kind, &format!("{name}/default-{name}-operator"), rest));
                plane.delete(&path(&binding));
                if role_kind == "Role" {
                    plane.delete(&path(&role));
                    inside("Role", json!({"rules": role["rules"]}));
                }
                inside("RoleBinding", json!({"roleRef": {"kind": role_kind, "name": role["metadata"]["name"]}, "subjects": binding["subjects"]}));
                plane.wedge(&[name]);
                let running = running.start(plane);
                User::admin(plane).follow_advice(name, "lacks a right that its cleanup needs");
                assert_eq!(running.cleaned(), ["w0"]);
            });
        }
    });
}

#[test]
fn a_wait_with_nothing_to_name_ends_with_the_log_and_a_way_on() {
    let (plane, user) = (shared(), User::admin(shared()));
    let _ = operated("mute", |_, _| false);
    let _logs = kubelet::serve_logs(
        plane,
        "started\nskipping mute/w0: see https://me:hunter2@ops.test\nsynced other/w01\n",
    );
    plane.wedge(&["mute"]);
    let explain = user.text("explain mute --logs", 3);
    assert!(
        explain
            .mentions("skipping mute/w0")
            .stdout
            .contains("ops.test")
            && !explain.stdout.contains("hunter2")
            && !explain.stdout.contains("w01")
    );
    let fix = user.run("fix mute --yes --timeout 20s", 3);
    user.obey(&fix.finding("finalizer")["command"], 0)
        .mentions("skipping mute/w0");
    user.obey(
        &text(&fix.mentions("--allow live").json["next"])
            .replace("20s", "2m")
            .into(),
        0,
    );
    assert_gone(plane, "mute");
    assert!(
        !std::fs::read_to_string(user.log_path())
            .unwrap()
            .contains("skipping")
    );
}

#[test]
fn what_a_storage_finalizer_waits_for_is_named_and_deleting_it_frees_the_object() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("sourced");
    let mut snapshots = crd("snapshot.storage.k8s.io", "VolumeSnapshot");
    snapshots["metadata"]["annotations"] = json!({"api-approved.kubernetes.io": "unapproved"});
    plane.create(snapshots);
    let snapshot = |name, ready| {
        let rest = json!({"spec": {"source": {"persistentVolumeClaimName": "data"}}, "status": {"readyToUse": ready}});
        object("snapshot.storage.k8s.io/v1", "VolumeSnapshot", name, rest)
    };
    let mut clone = claim("sourced/clone", "");
    // Without a class of its own, it would bind to any free volume, another test's too.
    clone["spec"]["storageClassName"] = "sourced".into();
    clone["spec"]["dataSource"] = json!({"kind": "PersistentVolumeClaim", "name": "original"});
    let attached = json!({"spec": {"attacher": "files.csi.test", "nodeName": "elsewhere", "source": {"persistentVolumeName": "attached"}}});
    let bystander = plane.create(snapshot("sourced/finished", true));
    let free = plane.create(volume("unclaimed", "Retain"));
    eventually("a volume is free", || {
        plane.get(&free)["status"]["phase"] == "Available"
    });
    for (object, finalizer, holder, target) in [
        (
            claim("sourced/data", "a"),
            "snapshot.storage.kubernetes.io/pvc-as-source-protection",
            snapshot("sourced/nightly", false),
            "pvc/data -n sourced",
        ),
        (
            claim("sourced/original", "b"),
            "provisioner.storage.kubernetes.io/cloning-protection",
            clone,
            "pvc/original -n sourced",
        ),
        (
            volume("attached", "Retain"),
            "external-attacher/files-csi-test",
            object("storage.k8s.io/v1", "VolumeAttachment", "csi-1", attached),
            "pv/attached",
        ),
    ] {
        let name = text(&holder["metadata"]["name"]);
        let [path, holder] =
            [held(object, &[finalizer]), holder].map(|object| plane.create(object));
        let (api, own) = (Api::clone(plane), path.clone());
        let _controller = Worker::every(Duration::from_millis(300), move || {
            if !api.exists(&holder) {
                api.call("PATCH", &own, &json!({"metadata": {"finalizers": null}}));
            }
        });
        plane.delete(&path);
        let fix = user.run(&format!("fix {target} --yes"), 3);
        assert_eq!(fix.blamed("other"), [name]);
        user.obey(&fix.json["next"], 0);
        eventually("its controller lets go", || !plane.exists(&path));
    }
    assert!(plane.exists(&bystander) && plane.get(&free)["status"]["phase"] == "Available");

    let overruled = plane.create(held(
        claim("sourced/data", "a"),
        &["snapshot.storage.kubernetes.io/pvc-as-source-protection"],
    ));
    plane.create(snapshot("sourced/weekly", false));
    plane.delete(&overruled);
    user.run("fix pvc/data -n sourced --yes --allow all", 0);
}

fn owned_by(plane: &Plane, owner: &str) -> Value {
    let metadata = plane.get(owner)["metadata"].take();
    json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": metadata["name"], "uid": metadata["uid"], "blockOwnerDeletion": true}])
}

fn delete_as(plane: &Plane, path: &str, policy: &str) {
    plane.must("DELETE", path, &json!({"propagationPolicy": policy}));
}

#[test]
fn owners_that_wait_for_each_other_or_for_ever_new_dependents_go_with_no_allowance() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("circle");
    let [a, b, parent] =
        ["a", "b", "parent"].map(|name| plane.create(config_map(&format!("circle/{name}"))));
    let dependent = |name: &str, owner: &str| {
        let mut child = held(config_map(&format!("circle/{name}")), &["circle.test/hold"]);
        child["metadata"]["ownerReferences"] = owned_by(plane, owner);
        plane.create(child)
    };
    // Each owner has its own: the collector frees an owner of a dependent whose other owner is not being deleted yet.
    let keepers = [
        dependent("keeper-a", &a),
        dependent("keeper-b", &b),
        dependent("child-0", &parent),
    ];
    // The collector must know of the dependents before their owners go.
    std::thread::sleep(Duration::from_secs(2));
    [&a, &b, &parent]
        .iter()
        .for_each(|path| delete_as(plane, path, "Foreground"));
    eventually("the collector has begun", || {
        keepers.iter().all(|path| plane.is_deleting(path))
    });
    for (one, other) in [(&a, &b), (&b, &a)] {
        plane.patch(
            one,
            json!({"metadata": {"ownerReferences": owned_by(plane, other)}}),
        );
    }
    std::thread::sleep(Duration::from_secs(5));
    let second = dependent("child-1", &parent);
    for path in &keepers {
        plane.patch(path, json!({"metadata": {"finalizers": null}}));
    }
    assert_eq!(
        user.run("fix configmap/a -n circle --yes", 0)
            .mentions("in turn waits for it")
            .did("remove-finalizer")
            .len(),
        1
    );
    assert_eq!(
        user.run("fix configmap/parent -n circle --yes", 0)
            .mentions("keeps making new ones")
            .did("remove-finalizer"),
        ["parent"]
    );
    assert!(!plane.exists(&b) && plane.exists(&second));
}

#[test]
fn an_owner_that_cannot_let_its_dependents_go_names_what_refuses() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("clinging");
    let [owner, child] = [config_map("clinging/owner"), secret("clinging/child", "x")]
        .map(|object| plane.create(object));
    plane.patch(
        &child,
        json!({"metadata": {"ownerReferences": owned_by(plane, &owner)}}),
    );
    let (_server, hook) = policy_webhook(
        plane,
        "Validating",
        "clinging",
        json!({"resources": ["secrets"]}),
        |_| denial("immutable"),
    );
    delete_as(plane, &owner, "Orphan");
    assert_eq!(
        user.run("fix configmap/owner -n clinging --yes", 3)
            .mentions("clinging-policy")
            .blamed("policy-denied"),
        ["child"]
    );
    plane.delete(&hook);
    user.run("fix configmap/owner -n clinging --yes --grace 2m", 0);
    assert!(plane.exists(&child));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_claim_that_a_pod_uses_or_reserves_goes_once_that_pod_is_deleted() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("reserved");
    let pod = |name, claim| {
        plane.create(object(
            "v1",
            "Pod",
            name,
            json!({"spec": pod_spec(kubelet::NODE, claim)}),
        ))
    };
    let mut claims = vec![(plane.create(claim("reserved/data", "a")), "pvc/data")];
    pod("reserved/user", Some("data"));
    if testbed::programs::kubernetes_minor() >= 34 {
        let device = held(
            object(
                "resource.k8s.io/v1",
                "ResourceClaim",
                "reserved/gpu",
                json!({"spec": {}}),
            ),
            &["resource.kubernetes.io/delete-protection"],
        );
        let (device, uid) = (
            plane.create(device),
            plane.get(&pod("reserved/trainer", None))["metadata"]["uid"].take(),
        );
        plane.set_status(
            &device,
            json!({"allocation": {}, "reservedFor": [{"resource": "pods", "name": "trainer", "uid": uid}]}),
        );
        claims.push((device, "resourceclaim/gpu"));
    }
    for (path, target) in claims {
        plane.delete(&path);
        user.obey(
            &user
                .run(&format!("fix {target} -n reserved --yes"), 3)
                .mentions("kubectl delete pods/")
                .json["next"],
            0,
        );
        user.run(&format!("fix {target} -n reserved --yes --grace 1m"), 0);
    }
}
