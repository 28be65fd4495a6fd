//! Temporary changes: exempting a namespace from a dead webhook, and reviving a controller.
//! Any writing run takes back what others left, so each test has a control plane of its own.

use testbed::operator::Operator;
use testbed::server::Server;

use crate::harness::*;

fn hooks(plane: &Plane, path: &str) -> (Value, Value) {
    let configuration = plane.get(path);
    (configuration["webhooks"].clone(), configuration["metadata"]["annotations"].clone())
}

#[test]
fn core_dead_webhooks_are_stepped_around_and_end_as_they_began() {
    let plane = Plane::start();
    let user = User::admin(&plane);
    let names = ["one", "killed", "left", "right", "undone", "last"];
    names.iter().for_each(|name| drop(scenes::orphaned_widgets(&plane, name, "acme.test", 2)));
    let guarded = scenes::orphaned_widgets(&plane, "guarded", "acme.test", 1).remove(0);
    let (_server, client) = Server::webhook(&plane, |_| json!({"allowed": true}));
    let mut lenient = webhook("Validating", "lenient", "acme.test", to_service("gone/hook"));
    lenient["webhooks"][0]["failurePolicy"] = "Ignore".into();
    let untouched = plane.create_all([webhook("Validating", "healthy", "acme.test", client), lenient]);
    let mut by_url = webhook("Mutating", "by-url", "acme.test", json!({"url": "https://127.0.0.1:1/hook"}));
    by_url["webhooks"][0]["namespaceSelector"] =
        json!({"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]});
    let dead = plane.create_all([by_url, webhook("Validating", "by-service", "acme.test", to_service("gone/hook"))]);
    let is_guarded = || plane.call("PATCH", &format!("{guarded}?dryRun=All"), &json!({"spec": {"size": 2}})).0 == 500;
    eventually("the webhooks bite", is_guarded);
    plane.wedge(&names);
    let state = || {
        (
            dead.iter().map(|path| hooks(&plane, path)).collect::<Vec<_>>(),
            untouched.iter().map(|path| plane.get(path)).collect::<Vec<_>>(),
        )
    };
    let before = state();

    let scan = user.run("scan", 3);
    assert_eq!(scan.blamed("webhook-down"), ["by-service", "by-url"]);
    assert_eq!(items(&scan.finding("webhook-down")["blocks"]).len(), names.len());
    assert_eq!(User::with_roles(&plane, &["view"]).run("scan one", 3).json["complete"], false);
    user.text("fix --all --dry-run", 3).mentions("exempt 6 namespaces from webhook");
    user.run("fix one --yes", 3).mentions("--allow exempt");
    user.assert_wrote_nothing();

    let mut fix = user.spawn("fix one --yes --allow exempt");
    fix.says("watching");
    assert!(is_guarded());
    assert_eq!(fix.ends(0).did("restore"), ["by-service", "by-url"]);
    assert_eq!(state(), before);

    for (name, then) in [("killed", "fix killed --yes --allow exempt"), ("undone", "restore --yes")] {
        let mut fix = user.spawn(&format!("fix {name} --yes --allow exempt"));
        fix.says("watching");
        fix.signal("KILL");
        fix.wait();
        assert_ne!(state(), before);
        assert_eq!(user.run("audit", 3).blamed("leftover-change"), ["by-service", "by-url"]);
        User::admin(&plane).run(then, 0);
        assert_eq!(state(), before);
    }
    user.text("log verify", 1).mentions("cut short");

    let both = ["left", "right"].map(|name| user.spawn(&format!("fix {name} --yes --allow exempt")));
    both.into_iter().for_each(|fix| drop(fix.ends(0)));
    assert_eq!(state(), before);
    assert!(is_guarded());

    plane.delete(&dead[0]);
    assert_eq!(user.run("fix last --yes --allow delete-dead", 0).did("delete-dead"), ["by-service"]);
    ["one", "killed", "left", "right", "last"].iter().for_each(|name| assert_gone(&plane, name));
    assert_eq!(untouched.iter().map(|path| plane.get(path)).collect::<Vec<_>>(), before.1);
}

#[test]
fn a_stopped_controller_is_revived_and_ends_at_zero_even_after_sigterm() {
    let plane = Plane::start();
    let (user, _kubelet) = (User::admin(&plane), testbed::kubelet::start(&plane));
    scenes::orphaned_widgets(&plane, "shop", "acme.test", 2);
    let deployment = deploy(&plane, operator("default/acme-operator", "acme.test", 0));
    let is_as_before = || {
        let now = plane.get(&deployment);
        now["spec"]["replicas"] == 0 && !now["metadata"]["annotations"].to_string().contains("unwedge")
    };
    plane.wedge(&["shop"]);
    assert_eq!(user.run("fix shop --yes", 3).mentions("--allow revive").state(), "stopped");

    let mut fix = user.spawn("fix shop --yes --allow revive");
    fix.says("is running");
    assert_eq!(plane.get(&deployment)["spec"]["replicas"], 1);
    fix.signal("TERM");
    assert_eq!(fix.ends(143).did("restore"), ["acme-operator"]);
    assert!(is_as_before());
    eventually("its pod has gone", || {
        plane.list("/api/v1/pods").is_empty() && plane.get(&deployment)["status"]["readyReplicas"].is_null()
    });

    let operator = Operator::of_widgets("acme.test", Some("default/acme-operator"), 2).start(&plane);
    assert_eq!(user.run("fix shop --yes --allow revive", 0).did("remove-finalizer"), NONE);
    assert_eq!(operator.cleaned(), ["w0", "w1"]);
    assert!(is_as_before());
    assert_gone(&plane, "shop");
    user.text("log verify", 0);
}
