//! Verdicts that rest on what a controller does, and not on its name: its watches, its rights and its crashes.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use testbed::{Supervised, programs, proxy};

use crate::harness::*;

/// The real kubectl, watching a type through this server.
fn watch(user: &User, server: &str, arguments: &str) -> Supervised {
    let mut kubectl = user.tool(programs::find("kubectl"));
    kubectl
        .args(["get", "--watch", "--server", server])
        .args(arguments.split(' '));
    Supervised::start(&kubectl, &user.file("watch.log"))
}

/// A finalizer that `manager` adds to an object that exists already.
fn add_finalizer(plane: &Plane, path: &str, finalizer: &str, manager: &str) {
    plane
        .as_manager(manager)
        .patch(path, json!({"metadata": {"finalizers": [finalizer]}}));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_watch_on_either_of_two_api_servers_keeps_a_verdict_from_gone() {
    let plane = &*Plane::from_pool();
    let (second, _process) = plane.second_api_server();
    let user = User::admin(plane);
    let widget = scenes::orphaned_widgets(plane, "shop", "acme.test", 1).remove(0);
    plane.wedge(&["shop"]);
    // A load balancer, whose kubeconfig takes the place of the first server's.
    let (servers, turn) = (
        [plane.as_manager("proxy"), second.clone()],
        AtomicUsize::new(0),
    );
    let balancer = proxy::start(plane, move |_, request| {
        let is_metrics = request.path == "/metrics";
        let chosen = if is_metrics {
            turn.fetch_add(1, Ordering::Relaxed) % 2
        } else {
            0
        };
        proxy::forward(&servers[chosen], &request)
    });
    let explain = || user.run(&format!("explain shop --server {}", balancer.url), 3);
    // The garbage collector finds a new type within 30 s.
    eventually("the garbage collector watches the type", || {
        explain()
            .stdout
            .contains("widgets.acme.test: 1, where any type has 1.")
    });
    assert_eq!(explain().state(), "gone");

    let _person = watch(&user, &plane.url, "widgets.acme.test/w0 -n shop");
    let watcher = watch(&user, &second.url, "widgets.acme.test -A");
    eventually("the watch is counted", || explain().state() == "unknown");
    explain().mentions("widgets.acme.test: 2, where any type has 1.");
    if programs::kubernetes_minor() >= 26 {
        user.run("explain shop", 3)
            .mentions("API servers that were not reached: 1");
    }
    let fix = format!("fix shop --yes --server {}", balancer.url);
    user.run(&fix, 3).mentions("--allow unverified");
    assert!(plane.exists(&widget));

    // Whoever may not read the metrics gets the verdict of all else, and no gap.
    let reads =
        json!({"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]});
    plane.create(object(RBAC, "ClusterRole", "reads", reads));
    let blind = User::with_roles(plane, &["reads"]).run("explain shop", 3);
    assert!(
        blind.state() == "gone"
            && blind.json["complete"] == true
            && !blind.stdout.contains("Watches"),
        "{blind}"
    );

    // A read that fails is not the same as having no right to it.
    let overloaded = intercept(plane, |_, request| {
        (request.path == "/metrics").then(|| proxy::status(500, "overloaded"))
    });
    user.run(&format!("fix shop --yes --server {}", overloaded.url), 3)
        .mentions("could not be counted");
    // Nor does one server's answer speak for another whose read failed.
    let asked = AtomicUsize::new(0);
    let half = intercept(plane, move |_, request| {
        let fails = request.path == "/metrics" && asked.fetch_add(1, Ordering::Relaxed) > 0;
        fails.then(|| proxy::status(500, "overloaded"))
    });
    let partly = user.run(&format!("explain shop --server {}", half.url), 3);
    assert_eq!(partly.mentions("could not be counted").state(), "unknown");
    assert!(plane.exists(&widget));

    drop(watcher);
    eventually("the watch has ended", || explain().state() == "gone");
    user.run(&fix, 0);
    assert_gone(plane, "shop");
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_real_kopf_operator_with_a_finalizer_of_its_own_shows_by_its_watch() {
    let (plane, user) = (shared(), User::admin(shared()));
    let path = scenes::orphaned_widgets(plane, "lurking", "lurking.test", 1).remove(0);
    plane.wedge(&["lurking"]);
    eventually("the garbage collector watches the type", || {
        user.run("explain lurking", 3)
            .stdout
            .contains("widgets.lurking.test: 1,")
    });
    // It takes its time, and neither writes nor holds a Lease meanwhile.
    let handler = "import kopf, time\n\
        @kopf.on.startup()\n\
        def configure(settings, **_): settings.persistence.finalizer = 'lurking.test/cleanup'; settings.posting.enabled = False\n\
        @kopf.on.delete('lurking.test', 'v1', 'widgets')\n\
        def clean(**_): time.sleep(3600)\n";
    user.write("handler.py", handler);
    user.write("kopf.kubeconfig", &plane.kubeconfig("testbed").to_string());
    let mut kopf = Command::new(programs::kopf());
    kopf.args(["run", "--standalone", "--all-namespaces"])
        .arg(user.file("handler.py"))
        .env("KUBECONFIG", user.file("kopf.kubeconfig"));
    let _kopf = Supervised::start(&kopf, &user.file("kopf.log"));
    eventually("its watch is counted", || {
        user.run("explain lurking", 3).state() == "unknown"
    });
    user.run("fix lurking --yes", 3)
        .mentions("Something watches this type");
    assert!(plane.exists(&path));
    user.run("fix lurking --yes --allow unverified", 0);
    assert_gone(plane, "lurking");
}

/// Five operators of one company. All are kubebuilder's, take their images from its registry, hold a Lease under its
/// domain, and may update claims. The first two put their finalizers on claims, and the others on their own types.
#[test]
#[ignore = "scripts/test-slow runs it"]
fn five_operators_under_one_domain_are_told_apart_when_each_is_stopped_and_uninstalled() {
    const TEAMS: [&str; 5] = ["backup", "quota", "billing", "search", "mail"];
    let plane = &*Plane::from_pool();
    let (user, _kubelet) = (User::admin(plane), testbed::kubelet::start(plane));
    plane.namespace("ops");
    let mut installs = Vec::new();
    for (number, team) in TEAMS.into_iter().enumerate() {
        let group = format!("{team}.corp.test");
        scenes::orphaned_widgets(plane, team, &group, 0);
        let target = if number < 2 {
            claim(&format!("{team}/data"), "absent")
        } else {
            held(widget(&group, &format!("{team}/w")), &[])
        };
        let manager = if number == 0 {
            "backup-operator"
        } else {
            "manager"
        };
        let path = plane.create(target);
        add_finalizer(plane, &path, &format!("{group}/finalizer"), manager);

        let mut objects = operator(&format!("ops/{team}-operator"), &group, 1);
        let claims =
            json!({"apiGroups": [""], "resources": ["persistentvolumeclaims"], "verbs": ["*"]});
        objects[1]["rules"].as_array_mut().unwrap().push(claims);
        objects[3]["spec"]["template"]["spec"]["containers"][0]["image"] =
            format!("registry.corp.test/{team}-operator").into();
        installs.push(objects);
    }
    let install = |number: usize| {
        let path = deploy(plane, installs[number].clone());
        let holder = format!("{}-operator-5d8f7c9b6-x7k2p_0f8e", TEAMS[number]);
        let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": 3600, "renewTime": format!("{:.6}", jiff::Timestamp::now())});
        let lease = plane.create(object(
            "coordination.k8s.io/v1",
            "Lease",
            &format!("ops/9f2c41a{number}.corp.test"),
            json!({"spec": spec}),
        ));
        (path, lease)
    };
    let running: Vec<_> = (0..5).map(install).collect();
    // A write within the second of the deletion would be a sign of life.
    std::thread::sleep(std::time::Duration::from_secs(2));
    plane.wedge(&TEAMS);

    for (number, (deployment, lease)) in running.into_iter().enumerate() {
        let team = TEAMS[number];
        let verdict = || {
            let controller =
                user.run(&format!("scan {team}"), 3).finding("finalizer")["controller"].take();
            (text(&controller["state"]), controller["name"].clone())
        };
        let own = json!(format!("Deployment ops/{team}-operator"));
        assert_eq!(verdict(), ("running".into(), own.clone()));
        plane.patch(&deployment, json!({"spec": {"replicas": 0}}));
        plane.patch(
            &lease,
            json!({"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}),
        );
        eventually("its pod has gone", || {
            plane.list(&format!("{}/pods", ns("ops"))).len() == 4
        });
        assert_eq!(verdict(), ("stopped".into(), own));
        for object in &installs[number] {
            plane.delete(&path(object));
        }
        assert_eq!(verdict(), ("gone".into(), Value::Null), "{team}");
        plane.delete(&lease);
        install(number);
    }
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn two_workloads_that_fit_equally_and_differ_in_state_are_both_named_and_given_no_rights() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widget = scenes::orphaned_widgets(plane, "tied", "tied.test", 1).remove(0);
    deploy(plane, operator("default/left-controller", "tied.test", 1));
    let right = deploy(plane, operator("default/right-controller", "tied.test", 0));
    plane.wedge(&["tied"]);
    let fix = user.run("fix tied --yes --allow revive", 3);
    fix.mentions("Deployment default/left-controller or Deployment default/right-controller");
    assert!(
        fix.state() == "unknown"
            && plane.exists(&widget)
            && plane.get(&right)["spec"]["replicas"] == 0,
        "{fix}"
    );

    plane.delete(&right);
    plane.delete(&format!(
        "/apis/{RBAC}/clusterrolebindings/default-right-controller"
    ));
    let role = format!("/apis/{RBAC}/clusterroles/default-left-controller");
    plane.delete(&format!(
        "/apis/{RBAC}/clusterrolebindings/default-left-controller"
    ));
    let scan = user.run("scan tied", 3);
    assert!(
        plane.exists(&role)
            && scan.state() != "gone"
            && !scan.commands().concat().contains("clusterrole"),
        "{scan}"
    );
    assert!(
        text(&scan.finding("finalizer")["command"]).starts_with("kubectl logs"),
        "{scan}"
    );
    user.run("fix tied --yes --allow live,unverified", 0);
}
