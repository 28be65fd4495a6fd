//! Temporary changes: exempting a namespace from a dead webhook, and reviving a controller.
//! Any writing run takes back what others left, so each test has a control plane of its own.

use testbed::operator::Operator;
use testbed::server::Server;

use crate::harness::*;

fn hooks(plane: &Plane, path: &str) -> (Value, Value) {
    let configuration = plane.get(path);
    (
        configuration["webhooks"].clone(),
        configuration["metadata"]["annotations"].clone(),
    )
}

#[test]
fn core_dead_webhooks_are_stepped_around_and_end_as_they_began() {
    let plane = Plane::from_pool();
    let user = User::admin(&plane);
    let names = ["one", "killed", "left", "right", "undone", "last"];
    names
        .iter()
        .for_each(|name| drop(scenes::orphaned_widgets(&plane, name, "acme.test", 2)));
    let guarded = scenes::orphaned_widgets(&plane, "guarded", "acme.test", 1).remove(0);
    let (_server, client) = Server::webhook(&plane, |_| json!({"allowed": true}));
    let mut lenient = webhook(
        "Validating",
        "lenient",
        "acme.test",
        to_service("gone/hook"),
    );
    lenient["webhooks"][0]["failurePolicy"] = "Ignore".into();
    let untouched = plane.create_all([
        webhook("Validating", "healthy", "acme.test", client),
        lenient,
    ]);
    let mut by_url = webhook(
        "Mutating",
        "by-url",
        "acme.test",
        json!({"url": "https://127.0.0.1:1/hook"}),
    );
    by_url["webhooks"][0]["namespaceSelector"] =
        json!({"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]});
    let dead = plane.create_all([
        by_url,
        webhook(
            "Validating",
            "by-service",
            "acme.test",
            to_service("gone/hook"),
        ),
    ]);
    let is_guarded = || {
        plane
            .call(
                "PATCH",
                &format!("{guarded}?dryRun=All"),
                &json!({"spec": {"size": 2}}),
            )
            .0
            == 500
    };
    eventually("the webhooks bite", is_guarded);
    plane.wedge(&names);
    let state = || {
        (
            dead.iter()
                .map(|path| hooks(&plane, path))
                .collect::<Vec<_>>(),
            untouched
                .iter()
                .map(|path| plane.get(path))
                .collect::<Vec<_>>(),
        )
    };
    let before = state();

    let scan = user.run("scan", 3);
    assert_eq!(scan.blamed("webhook-down"), ["by-service", "by-url"]);
    assert_eq!(
        items(&scan.finding("webhook-down")["blocks"]).len(),
        names.len()
    );
    assert_eq!(
        User::with_roles(&plane, &["view"]).run("scan one", 3).json["complete"],
        false
    );
    user.text("fix --all --dry-run", 3)
        .mentions("exempt 6 namespaces from webhook");
    user.run("fix one --yes", 3).mentions("--allow exempt");
    user.assert_wrote_nothing();

    let mut fix = user.spawn("fix one --yes --allow exempt");
    fix.says("watching");
    assert!(is_guarded());
    assert_eq!(fix.ends(0).did("restore"), ["by-service", "by-url"]);
    assert_eq!(state(), before);

    for (name, then) in [
        ("killed", "fix killed --yes --allow exempt"),
        ("undone", "restore --yes"),
    ] {
        let mut fix = user.spawn(&format!("fix {name} --yes --allow exempt"));
        fix.says("watching");
        fix.signal("KILL");
        fix.wait();
        assert_ne!(state(), before);
        assert_eq!(
            user.run("audit", 3).blamed("leftover-change"),
            ["by-service", "by-url"]
        );
        User::admin(&plane).run(then, 0);
        assert_eq!(state(), before);
    }
    user.text("log verify", 1).mentions("cut short");

    let both =
        ["left", "right"].map(|name| user.spawn(&format!("fix {name} --yes --allow exempt")));
    both.into_iter().for_each(|fix| drop(fix.ends(0)));
    assert_eq!(state(), before);
    assert!(is_guarded());

    plane.delete(&dead[0]);
    assert_eq!(
        user.run("fix last --yes --allow delete-dead", 0)
            .did("delete-dead"),
        ["by-service"]
    );
    ["one", "killed", "left", "right", "last"]
        .iter()
        .for_each(|name| assert_gone(&plane, name));
    assert_eq!(
        untouched
            .iter()
            .map(|path| plane.get(path))
            .collect::<Vec<_>>(),
        before.1
    );
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_stopped_controller_is_revived_and_ends_at_zero_even_after_sigterm() {
    let plane = Plane::from_pool();
    let (user, _kubelet) = (User::admin(&plane), testbed::kubelet::start(&plane));
    scenes::orphaned_widgets(&plane, "shop", "acme.test", 2);
    let deployment = deploy(&plane, operator("default/acme-operator", "acme.test", 0));
    let is_as_before = || {
        let now = plane.get(&deployment);
        now["spec"]["replicas"] == 0
            && !now["metadata"]["annotations"]
                .to_string()
                .contains("unwedge")
    };
    plane.wedge(&["shop"]);
    assert_eq!(
        user.run("fix shop --yes", 3)
            .mentions("--allow revive")
            .state(),
        "stopped"
    );

    let mut fix = user.spawn("fix shop --yes --allow revive");
    fix.says("is running");
    assert_eq!(plane.get(&deployment)["spec"]["replicas"], 1);
    fix.signal("TERM");
    assert_eq!(fix.ends(143).did("restore"), ["acme-operator"]);
    assert!(is_as_before());
    eventually("its pod has gone", || {
        plane.list("/api/v1/pods").is_empty()
            && plane.get(&deployment)["status"]["readyReplicas"].is_null()
    });

    let operator =
        Operator::of_widgets("acme.test", Some("default/acme-operator"), 2).start(&plane);
    assert_eq!(
        user.run("fix shop --yes --allow revive", 0)
            .did("remove-finalizer"),
        NONE
    );
    assert_eq!(operator.cleaned(), ["w0", "w1"]);
    assert!(is_as_before());
    assert_gone(&plane, "shop");
    user.text("log verify", 0);
}

/// A Terminating namespace whose Widget a policy keeps.
struct HeldByPolicy {
    widget: String,
    /// The path of the policy's binding, or of the webhook that stands for it before Kubernetes 1.30.
    binding: String,
    _server: Option<testbed::server::Server>,
}

impl HeldByPolicy {
    fn rules(&self, plane: &Plane) -> Value {
        let binding = plane.get(&self.binding);
        json!([binding["spec"], binding["webhooks"]])
    }
}

fn held_by_policy(plane: &Plane, namespace: &str) -> HeldByPolicy {
    let group = format!("{namespace}.test");
    let widget = scenes::orphaned_widgets(plane, namespace, &group, 1).remove(0);
    let rule = json!({"apiGroups": [group], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE", "DELETE"]});
    let (_server, binding) = if testbed::programs::kubernetes_minor() < 30 {
        let (server, path) = policy_webhook(plane, "Validating", namespace, rule, |_| denial("no"));
        (Some(server), path)
    } else {
        let version = "admissionregistration.k8s.io/v1";
        let policy = json!({"spec": {"validations": [{"expression": "false"}], "matchConstraints": {"resourceRules": [rule]}}});
        let binding = json!({"spec": {"policyName": namespace, "validationActions": ["Deny"]}});
        plane.create(object(
            version,
            "ValidatingAdmissionPolicy",
            namespace,
            policy,
        ));
        (
            None,
            plane.create(object(
                version,
                "ValidatingAdmissionPolicyBinding",
                namespace,
                binding,
            )),
        )
    };
    eventually("the policy bites", || {
        plane
            .call("DELETE", &format!("{widget}?dryRun=All"), &Value::Null)
            .0
            >= 400
    });
    plane.wedge(&[namespace]);
    HeldByPolicy {
        widget,
        binding,
        _server,
    }
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_policy_is_left_off_by_no_kill_full_disk_or_hangup() {
    let plane = &*Plane::from_pool();
    let start = |user: &User, name: &str, trap: &str| {
        let mut fix = user.shell(&format!(
            "trap '' {trap}; exec unwedge fix {name} --yes --allow policy,unknown-leaks --grace 5s -o json"
        ));
        fix.says("wake any controller, Widget");
        fix
    };

    let (held, user) = (held_by_policy(plane, "full"), User::admin(plane));
    let before = held.rules(plane);
    let fix = start(&user, "full", "XFSZ");
    assert_ne!(held.rules(plane), before);
    // Its output goes to files too, and those are shorter than the log.
    let size = std::fs::metadata(user.log_path()).unwrap().len();
    testbed::programs::output(
        user.tool("prlimit")
            .args([format!("--pid={}", fix.id()), format!("--fsize={size}")]),
    );
    fix.ends(1).mentions("not recorded");
    assert_eq!(held.rules(plane), before);

    let (held, user) = (held_by_policy(plane, "nohup"), User::admin(plane));
    let before = held.rules(plane);
    let fix = start(&user, "nohup", "HUP");
    fix.signal("HUP");
    fix.ends(0);
    assert_eq!(held.rules(plane), before);

    let held = held_by_policy(plane, "killed");
    let old = &held.widget;
    let fix = start(&user, "killed", "USR1");
    fix.signal("KILL");
    fix.wait();
    plane.patch(old, json!({"metadata": {"finalizers": []}}));
    eventually("the namespace has gone", || !plane.exists(&ns("killed")));
    plane.namespace("killed");
    let binding = plane.get(&held.binding);
    let (exemption, refuser) = if testbed::programs::kubernetes_minor() < 30 {
        (
            &binding["webhooks"][0]["namespaceSelector"]["matchExpressions"][0],
            "killed-policy",
        )
    } else {
        (
            &binding["spec"]["matchResources"],
            "ValidatingAdmissionPolicy",
        )
    };
    assert!(exemption.is_object());
    let (code, reply) = plane.call(
        "POST",
        old.trim_end_matches("/w0"),
        &widget("killed.test", "killed/new"),
    );
    assert!(
        code >= 400 && reply.to_string().contains(refuser),
        "{reply}"
    );
}

#[test]
fn a_dead_webhook_that_guards_namespaces_too_is_stepped_around() {
    let plane = &*Plane::from_pool();
    scenes::orphaned_widgets(plane, "shop", "acme.test", 1);
    plane.wedge(&["shop"]);
    let mut everything = webhook("Validating", "dead", "*", to_service("gone/hook"));
    everything["webhooks"][0]["rules"][0]["resources"] =
        json!(["widgets", "namespaces", "namespaces/*"]);
    let path = plane.create(everything);
    let before = hooks(plane, &path);
    let touch = || {
        plane.call(
            "PATCH",
            &format!("{}?dryRun=All", ns("shop")),
            &json!({"metadata": {"labels": {"a": "b"}}}),
        )
    };
    eventually("the webhook bites", || touch().0 == 500);
    User::admin(plane).run("fix shop --yes --allow exempt", 0);
    assert_gone(plane, "shop");
    assert_eq!(hooks(plane, &path), before);
}

#[test]
fn an_exemption_by_name_that_an_earlier_release_left_is_taken_back() {
    let plane = &*Plane::from_pool();
    let sample = from_yaml(include_str!("../samples/changes-v1.yaml")).remove(0);
    let mut left = with(
        webhook("Validating", "policy", "acme.test", to_service("gone/hook")),
        sample,
    );
    let by_name =
        json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["shop"]});
    json_patch::merge(
        &mut left["webhooks"][0],
        &json!({"name": "policy.example.com", "namespaceSelector": {"matchExpressions": [by_name]}}),
    );
    let path = plane.create(left);
    // Not even a log that cannot be opened stands in the way.
    User::admin(plane)
        .run("restore --yes --audit-log kubeconfig/log", 0)
        .mentions("not recorded");
    let (hooks, annotations) = hooks(plane, &path);
    assert_eq!(
        (&hooks[0]["namespaceSelector"], annotations),
        (&json!({}), Value::Null)
    );
}
