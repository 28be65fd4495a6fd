//! A suggested command keeps to the run's cluster and targets. The harness checks in every report that each one parses.

use testbed::kubelet;
use testbed::operator::Operator;
use testbed::server::{Reply, Server};

use crate::harness::*;

#[test]
#[ignore = "scripts/test-slow runs it"]
fn suggestions_go_to_the_cluster_of_the_run_and_not_to_the_current_one() {
    let plane = &*Plane::from_pool();
    let (user, _kubelet) = (User::admin(plane), kubelet::start(plane));
    let (asked, requests) = std::sync::mpsc::channel();
    let production = Server::tls(plane, move |request| {
        asked.send(request.path).unwrap();
        Reply::Send(500, String::new(), Vec::new())
    });
    let mut config = plane.kubeconfig("admin-token");
    let cluster = with(
        config["clusters"][0].clone(),
        json!({"name": "prod", "cluster": {"server": production.url}}),
    );
    let context = with(
        config["contexts"][0].clone(),
        json!({"name": "prod", "context": {"cluster": "prod"}}),
    );
    config["clusters"].as_array_mut().unwrap().push(cluster);
    config["contexts"].as_array_mut().unwrap().push(context);
    user.write(
        "kubeconfig",
        &with(config, json!({"current-context": "prod"})).to_string(),
    );

    scenes::orphaned_widgets(plane, "shop", "acme.test", 1);
    plane.namespace("acme");
    deploy(plane, operator("acme/acme-operator", "acme.test", 1));
    let _operator = Operator::of_widgets("acme.test", Some("acme/acme-operator"), 0).start(plane);
    let labels = json!({"owner": "helm", "name": "acme", "version": "1", "status": "deployed"});
    plane.create(with(
        secret("acme/sh.helm.release.v1.acme.v1", ""),
        json!({"metadata": {"labels": labels}}),
    ));
    plane.create(webhook(
        "Validating",
        "dead",
        "other.test",
        to_service("gone/hook"),
    ));

    let released = plane.create(volume("left-over", "Retain"));
    plane.patch(
        &released,
        json!({"spec": {"claimRef": {"namespace": "gone", "name": "data", "uid": "1"}}}),
    );
    eventually("the volume is released", || {
        plane.get(&released)["status"]["phase"] == "Released"
    });

    for cluster in [
        "--context testbed",
        "--cluster testbed",
        "--context testbed --as-group system:masters --as admin --request-timeout 9s",
    ] {
        let mut commands = Vec::new();
        for line in ["teardown acme --dry-run", "audit", "fix shop"] {
            commands.extend(user.spawn(&format!("{line} {cluster}")).wait().commands());
        }
        for start in [
            "unwedge empty",
            "unwedge fix",
            "kubectl describe",
            "helm uninstall",
        ] {
            assert!(
                commands.iter().any(|command| command.starts_with(start)),
                "no {start} in {commands:#?}"
            );
        }
        for command in commands {
            let harmless = match command.split(' ').next() {
                Some("kubectl") => "",
                _ if command.contains("--dry-run") => "",
                _ => " --dry-run=client",
            };
            let run = user.shell(&format!("{command}{harmless}")).wait();
            assert_eq!(requests.try_recv().ok(), None, "{command}: {run}");
        }
    }
    // The variable is set for one command, and the usual kubeconfig has a namesake of its context.
    let namesake = std::fs::read_to_string(user.file("kubeconfig"))
        .unwrap()
        .replace(&plane.url, &production.url);
    user.write(".kube/config", &namesake);
    for command in user.run("audit --context testbed", 3).commands() {
        assert!(command.contains(" --kubeconfig /"), "{command}");
    }
    let warned = user
        .run("teardown acme --yes --allow leaks --context testbed", 0)
        .mentions("run: helm uninstall")
        .commands();
    assert!(
        warned
            .iter()
            .all(|command| command.contains("context testbed")),
        "{warned:#?}"
    );
    user.shell("kubectl get namespaces").wait();
    assert!(
        requests.try_recv().is_ok(),
        "the current context is not production"
    );
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_cause_that_holds_many_is_repaired_for_those_that_were_scanned_only() {
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    let previews = ["p1", "p2", "p3", "p4", "p5", "p6"];
    for name in previews.into_iter().chain(["prod"]) {
        scenes::orphaned_widgets(plane, name, "acme.test", 1);
        plane.patch(
            &ns(name),
            json!({"metadata": {"labels": {"preview": (name != "prod").to_string()}}}),
        );
    }
    plane.create(webhook(
        "Validating",
        "dead",
        "acme.test",
        to_service("gone/hook"),
    ));
    plane.wedge(&[&previews[..], &["prod"]].concat());
    for line in [
        "scan -l preview=true".into(),
        format!("scan {}", previews.join(" ")),
        format!("audit -n {}", previews.join(" -n ")),
    ] {
        let repairs = user
            .run(&line, 3)
            .commands()
            .into_iter()
            .filter(|command| command.starts_with("unwedge fix"));
        let mut reached = std::collections::BTreeSet::new();
        for command in repairs {
            let targets = user
                .shell(&format!("{command} --dry-run=client -o json"))
                .wait()
                .json["targets"]
                .take();
            reached.extend(items(&targets).iter().map(|target| text(&target["name"])));
        }
        assert_eq!(Vec::from_iter(reached), previews, "{line}");
    }
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn while_a_controller_reports_progress_the_next_step_is_to_wait() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("patient");
    plane.create(crd("patient.test", "Widget"));
    deploy(
        plane,
        operator("default/patient-operator", "patient.test", 1),
    );
    let database = plane.create(with(
        database("patient.test", "patient/orders"),
        json!({"status": {"phase": "Deleting"}}),
    ));
    plane.wedge(&["patient"]);
    let line = "fix patient --yes --timeout 15s";
    let waiting = user.run(line, 3);
    assert!(
        waiting
            .commands()
            .iter()
            .all(|command| !command.contains("live")),
        "{waiting}"
    );
    assert!(text(&waiting.mentions("Deleting").json["next"]).starts_with("unwedge fix patient"));

    plane.patch(&database, json!({"status": {"phase": "Ready"}}));
    assert!(text(&user.run(line, 3).json["next"]).contains("live"));
    user.run("fix patient --yes --allow live,leaks,data-loss", 0);
    assert_gone(plane, "patient");
}
