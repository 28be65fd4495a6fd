//! What was not read or not done is no fact, and no write is graver than it need be or than was shown.

use std::collections::BTreeSet;
use std::sync::Once;
use std::time::Duration;

use testbed::operator::{Operator, is_up};
use testbed::server::Server;
use testbed::{Api, Worker, kubelet, proxy};

use crate::harness::*;

#[test]
fn an_owner_who_cannot_list_workloads_keeps_the_provisioner_until_its_volume_has_gone() {
    let plane = shared();
    plane.namespace("owned");
    let provisioner = workload(
        "Deployment",
        "owned/zebra",
        1,
        pod_spec(kubelet::NODE, None),
    );
    let paths = plane.create_all([
        volume("owned", "Delete"),
        claim("owned/data", "owned"),
        provisioner,
    ]);
    eventually("it is all in use", || {
        plane.get(&paths[1])["status"]["phase"] == "Bound" && is_up(plane, "owned/zebra")
    });
    let (api, disk) = (Api::clone(plane), paths[0].clone());
    let _provisioner = Worker::every(Duration::from_millis(500), move || {
        if api.call("GET", &disk, &Value::Null).1["status"]["phase"] == "Released"
            && is_up(&api, "owned/zebra")
        {
            // Its last deletion may have finished since the look.
            api.call("DELETE", &disk, &Value::Null);
        }
    });
    let rule = json!({"apiGroups": [""], "resources": ["namespaces", "persistentvolumes", "nodes"], "verbs": ["get", "list"]});
    plane.create(object(
        RBAC,
        "ClusterRole",
        "sees-volumes",
        json!({"rules": [rule]}),
    ));
    let user = User::with_roles(plane, &["sees-volumes"]);
    let mut owner = binding(
        "owned/owner",
        "cluster-admin",
        json!({"kind": "User", "name": user.name}),
    );
    owner["kind"] = "RoleBinding".into();
    plane.create(owner);
    let teardown = user.spawn("teardown owned --yes --timeout 60s").wait();
    assert!(
        !plane.exists(&paths[0]) && teardown.did("delete") == ["data", "owned"],
        "{teardown}"
    );
}

#[test]
fn a_nudge_that_is_refused_shows_no_silence() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widget = scenes::orphaned_widgets(plane, "muffled", "muffled.test", 1).remove(0);
    let (_server, client) = Server::webhook(
        plane,
        |request| json!({"allowed": request["object"]["metadata"]["annotations"].is_null()}),
    );
    plane.create(webhook("Validating", "muffled", "muffled.test", client));
    plane.wedge(&["muffled"]);
    user.run("fix muffled --yes --grace 2s", 3)
        .mentions("--allow unverified");
    assert!(plane.exists(&widget));
    user.run("fix muffled --yes --grace 2s --allow unverified", 0);
    assert_gone(plane, "muffled");
}

#[test]
fn a_strand_that_is_refused_strands_nothing() {
    let plane = shared();
    scenes::orphaned_widgets(plane, "unforced", "unforced.test", 1);
    plane.wedge(&["unforced"]);
    let rule = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]});
    plane.create(object(
        RBAC,
        "ClusterRole",
        "only-looks",
        json!({"rules": [rule]}),
    ));
    let fix = User::with_roles(plane, &["only-looks"]).run("fix unforced --yes --allow strand", 3);
    assert!(
        plane.exists(&ns("unforced"))
            && !fix.stdout.contains("were stranded")
            && fix.leaks().is_empty(),
        "{fix}"
    );
}

#[test]
fn a_gateway_that_replaces_the_user_agent_does_not_make_our_nudge_a_sign_of_life() {
    let (plane, user) = (shared(), User::admin(shared()));
    scenes::orphaned_widgets(plane, "gated", "gated.test", 1);
    plane.wedge(&["gated"]);
    let proxy = intercept(plane, |_, request| {
        request.headers.retain(|(name, _)| name != "user-agent");
        request
            .headers
            .push(("user-agent".into(), "gateway".into()));
        None
    });
    user.run(
        &format!("fix gated --yes --grace 2s --server {}", proxy.url),
        0,
    );
    assert_gone(plane, "gated");
}

#[test]
fn secrets_are_not_read_whole_when_their_metadata_fails() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("discreet");
    let proxy = intercept(plane, |_, request| {
        let outline = request.path.contains("/secrets")
            && request.header("accept").contains("PartialObjectMetadata");
        outline.then(|| proxy::status(500, "etcdserver: leader changed"))
    });
    let audit = user.run(&format!("audit -n discreet --server {}", proxy.url), 4);
    assert_eq!(audit.json["gaps"][0]["what"], "secrets");
    assert!(
        !user
            .requests()
            .iter()
            .any(|request| request.path.contains("/secrets"))
    );
}

#[test]
fn credentials_in_urls_reach_no_report_log_or_snapshot() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widget = scenes::orphaned_widgets(plane, "candid", "candid.test", 1).remove(0);
    deploy(plane, operator("default/candid-operator", "candid.test", 0));
    let condition = json!({"type": "Ready", "status": "False", "message": "cannot clone https://bot:CANARY@git.test/r"});
    plane.patch(&widget, json!({"status": {"conditions": [condition]}}));
    plane.wedge(&["candid"]);
    let (snapshot, fix) = (
        user.text("snapshot candid -f -", 0),
        user.run("fix candid --yes --allow live", 0),
    );
    for said in [
        snapshot.stdout,
        fix.to_string(),
        json!(user.log()).to_string(),
    ] {
        assert!(
            said.contains("cannot clone") && !said.contains("CANARY"),
            "{said}"
        );
    }
}

/// These three need a cluster in which nothing else is stuck or left over.
#[test]
fn a_run_on_the_whole_cluster_writes_only_what_it_showed_and_blames_nothing_new() {
    let plane = Plane::from_pool();
    let user = User::admin(&plane);
    let made = Once::new();
    let proxy = intercept(&plane, move |api, request| {
        if request.path.starts_with("/api/v1/configmaps") {
            made.call_once(|| drop(api.namespace("fresh")));
        }
        None
    });
    assert_eq!(
        user.run(&format!("audit --server {}", proxy.url), 0)
            .blamed("stranded"),
        NONE
    );

    let widget = scenes::orphaned_widgets(&plane, "guarded", "guarded.test", 1).remove(0);
    plane.patch(
        &ns("guarded"),
        json!({"metadata": {"labels": {"unwedge.io/protect": "true"}}}),
    );
    let hook = plane.create(webhook(
        "Validating",
        "dead",
        "guarded.test",
        to_service("gone/hook"),
    ));
    eventually("the webhook bites", || {
        plane
            .call(
                "PATCH",
                &format!("{widget}?dryRun=All"),
                &json!({"spec": {"size": 2}}),
            )
            .0
            == 500
    });
    scenes::orphaned_widgets(&plane, "shop", "acme.test", 1);
    plane.wedge(&["guarded", "shop"]);
    let change = json!([{"format": 1, "type": "revive", "run": "old", "namespace": "old", "namespaceUid": "x",
        "made": "2020-01-01T00:00:00Z", "expires": "2020-01-01T00:10:00Z"}]);
    let mut billing = workload("Deployment", "fresh/billing", 1, pod_spec("", None));
    billing["metadata"]["annotations"] = json!({"unwedge.io/changes": change.to_string()});
    let billing = plane.create(billing);

    let steps = |run: Run, outcome: &str| -> BTreeSet<String> {
        let steps = items(&run.json["steps"])
            .into_iter()
            .filter(|step| step["outcome"] == outcome);
        steps
            .filter(|step| step["object"]["name"] != "shop")
            .map(|step| format!("{} {}", step["action"], step["object"]))
            .collect()
    };
    let line = "fix --all --yes --allow exempt,delete-dead";
    let shown = steps(user.run(&format!("{line} --dry-run"), 3), "planned");
    assert_eq!(steps(user.run(line, 3), "done"), shown);
    assert!(
        plane.get(&billing)["spec"]["replicas"] == 0
            && !user.writes().iter().any(|write| write.path == hook)
    );
    assert_gone(&plane, "shop");
}

#[test]
fn what_an_application_set_deployed_is_kept() {
    const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
    let plane = Plane::from_pool();
    let user = User::admin(&plane);
    ["team", "prod"]
        .iter()
        .for_each(|name| drop(plane.namespace(name)));
    plane.create_all([
        crd("argoproj.io", "Application"),
        crd("argoproj.io", "ApplicationSet"),
    ]);
    let [set, deployed] = [
        object("argoproj.io/v1", "ApplicationSet", "team/set", json!({})),
        config_map("prod/web"),
    ]
    .map(|new| plane.create(new));
    let owner = json!({"apiVersion": "argoproj.io/v1", "kind": "ApplicationSet", "name": "set", "uid": plane.get(&set)["metadata"]["uid"]});
    let rest = json!({"metadata": {"ownerReferences": [owner]}, "status": {"resources": [{"kind": "ConfigMap", "namespace": "prod", "name": "web"}]}});
    let application = held(
        object("argoproj.io/v1", "Application", "team/web", rest),
        &[FINALIZER],
    );
    let (api, made) = (
        plane.as_manager("argocd-applicationset-controller"),
        plane.create(application.clone()),
    );
    let _generator = Worker::every(Duration::from_millis(20), move || {
        let (code, found) = api.call("GET", &set, &Value::Null);
        if code == 200
            && found["metadata"]["deletionTimestamp"].is_null()
            && api.call("PATCH", &made, &application).0 == 404
        {
            api.call("POST", made.rsplit_once('/').unwrap().0, &application);
        }
    });
    let target = deployed.clone();
    let _argo = Operator {
        collection: "/apis/argoproj.io/v1/applications".into(),
        finalizer: FINALIZER.into(),
        cleanup: Box::new(move |api, _| api.call("DELETE", &target, &Value::Null).0 > 0),
        ..Operator::of_widgets("", None, 0)
    }
    .start(&plane);
    assert_eq!(
        user.run("teardown team --yes --managed keep --grace 60s", 0)
            .leaks(),
        ["prod/web"]
    );
    assert!(plane.exists(&deployed));
    assert_gone(&plane, "team");
}
