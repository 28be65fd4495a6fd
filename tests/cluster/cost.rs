//! What a verdict reads.

use testbed::kubelet::NODE;

use crate::harness::*;

#[test]
fn core_a_bare_or_orphaned_pod_is_found_without_a_list_of_all_pods() {
    let (plane, user) = (shared(), User::admin(shared()));
    scenes::orphaned_widgets(plane, "podded", "podded.test", 1);
    plane.namespace("kennel");
    let [account, role, binding, deployment] = operator("kennel/okapi", "podded.test", 1);
    plane.create_all([account, role, binding]);
    plane.wedge(&["podded"]);
    let bare = (pod_spec(NODE, None), "podded-operator", json!({}));
    let orphaned = (
        deployment["spec"]["template"]["spec"].clone(),
        "okapi-1-a",
        json!({"pod-template-hash": "1"}),
    );
    for (spec, name, labels) in [bare, orphaned] {
        assert_eq!(user.run("scan podded", 3).state(), "gone");
        let pod = plane.create(object(
            "v1",
            "Pod",
            &format!("kennel/{name}"),
            json!({"metadata": {"labels": labels}, "spec": spec}),
        ));
        eventually("the pod runs", || {
            plane.get(&pod)["status"]["phase"] == "Running"
        });
        assert_eq!(
            user.run("scan podded", 3)
                .mentions(&format!("Pod kennel/{name} is ready"))
                .state(),
            "running"
        );
        plane.delete(&pod);
        eventually("the pod has gone", || !plane.exists(&pod));
    }
    let wide: Vec<Request> = user
        .requests()
        .into_iter()
        .filter(|request| request.path == "/api/v1/pods")
        .collect();
    assert!(
        !wide.is_empty()
            && wide
                .iter()
                .all(|request| request.query.contains("labelSelector")),
        "{wide:#?}"
    );
    user.run("fix podded --yes", 0);
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_running_controller_is_followed_by_name_until_it_goes() {
    let (plane, user) = (shared(), User::admin(shared()));
    scenes::orphaned_widgets(plane, "followed", "followed.test", 1);
    let deployment = deploy(
        plane,
        operator("default/followed-operator", "followed.test", 1),
    );
    plane.wedge(&["followed"]);
    let mut fix = user.spawn("fix followed --yes --timeout 10m");
    fix.says("waiting for");
    let reads = |path: &str| {
        user.requests()
            .iter()
            .filter(|request| request.path == path)
            .count()
    };
    let surveys = || reads("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings");
    let before = surveys();
    eventually("it has looked many times", || {
        std::thread::sleep(std::time::Duration::from_secs(2));
        reads(&deployment) > 25
    });
    assert_eq!(surveys(), before);
    plane.delete(&deployment);
    assert_eq!(fix.ends(0).did("remove-finalizer"), ["w0"]);
    assert_gone(plane, "followed");
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_long_list_comes_gzipped_and_whole() {
    let (plane, user) = (shared(), User::admin(shared()));
    let paths = scenes::orphaned_widgets(plane, "bulky", "bulky.test", 12);
    paths
        .iter()
        .for_each(|path| drop(plane.patch(path, json!({"spec": {"padding": "x".repeat(90_000)}}))));
    plane.wedge(&["bulky"]);
    let proxy = testbed::proxy::start(plane, |api, request| {
        let reply = testbed::proxy::forward(api, &request);
        let is_long =
            matches!(&reply, testbed::server::Reply::Send(_, _, body) if body.len() > 500_000);
        if is_long {
            testbed::proxy::status(400, "not gzipped")
        } else {
            reply
        }
    });
    let scan = user.run(&format!("scan bulky --server {}", proxy.url), 3);
    assert_eq!(
        (scan.findings("finalizer").len(), &scan.json["complete"]),
        (12, &json!(true))
    );
    user.run("fix bulky --yes", 0);
}
