//! A cluster that is slow, wrong about the time, or changed by others while a run goes on.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::thread::sleep;
use std::time::Duration;

use testbed::server::{Incoming, Reply};
use testbed::{Api, proxy};

use crate::harness::*;

/// Widgets of the group `NAME.test` in the Terminating namespace `NAME`.
fn stuck(name: &str, count: usize) -> Vec<String> {
    let widgets = scenes::orphaned_widgets(shared(), name, &format!("{name}.test"), count);
    shared().wedge(&[name]);
    widgets
}

fn is_removal(request: &Incoming) -> bool {
    !request.path.contains("dryRun")
        && String::from_utf8_lossy(&request.body).contains(r#""remove""#)
}

/// Nothing but a Lease shows the controller. The run must wait for it until its timeout.
#[track_caller]
fn assert_spared(name: &str, lag: i64, flags: &str) {
    let widgets = stuck(name, 1);
    let _leader = leader(shared(), &format!("default/1a2b.{name}.test"), lag);
    let fix = User::admin(shared()).run(&format!("fix {name} --yes --grace 2s {flags}"), 3);
    assert!(
        shared().exists(&widgets[0]) && fix.state() == "running",
        "{fix}"
    );
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_slow_list_expires_no_lease() {
    let proxy = intercept(shared(), |_, request| {
        sleep(Duration::from_secs(
            if request.path.starts_with("/api/v1/pods?") {
                8
            } else {
                0
            },
        ));
        None
    });
    assert_spared(
        "sluggish",
        0,
        &format!("--timeout 45s --server {}", proxy.url),
    );
}

#[test]
fn a_lease_that_changes_is_alive_whatever_time_it_holds() {
    assert_spared("laggard", 45, "--timeout 20s");
}

#[test]
fn one_reply_from_the_future_expires_no_lease() {
    let first = AtomicBool::new(true);
    let proxy = intercept(shared(), move |api, request| {
        let Reply::Send(code, _, body) = proxy::forward(api, request) else {
            return None;
        };
        let ahead = jiff::SignedDuration::from_secs(if first.swap(false, Ordering::Relaxed) {
            60
        } else {
            0
        });
        let date = (jiff::Timestamp::now() + ahead).strftime("%a, %d %b %Y %H:%M:%S GMT");
        Some(Reply::Send(code, format!("Date: {date}\r\n"), body))
    });
    assert_spared("hasty", 0, &format!("--timeout 20s --server {}", proxy.url));
}

#[test]
fn a_controller_that_returns_stops_the_removals() {
    let (plane, user) = (shared(), User::admin(shared()));
    let (widgets, returned) = (stuck("returning", 60), Arc::new(Once::new()));
    let (marked, comes_back) = (widgets.clone(), returned.clone());
    let proxy = intercept(plane, move |api, request| {
        if is_removal(request) {
            let mark = |path: &String| {
                drop(
                    api.as_manager("manager")
                        .patch(path, json!({"status": {"phase": "Cleaning"}})),
                )
            };
            comes_back.call_once(|| marked.iter().for_each(mark));
        }
        None
    });
    let fix = user.spawn(&format!(
        "fix returning --yes --grace 2s --timeout 40s --server {}",
        proxy.url
    ));
    eventually("the removals begin", || returned.is_completed());
    let _leader = leader(plane, "default/1a2b.returning.test", 0);
    fix.ends(3);
    assert!(widgets.iter().all(|path| plane.exists(path)));
    let removals = user
        .log()
        .into_iter()
        .filter(|record| record["action"] == "remove-finalizer");
    assert!(removals.count() <= 16, "the batch went on after a conflict");
}

#[test]
fn a_namespace_that_is_replaced_within_one_look_is_left_alone() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("phoenix");
    let (site, replaced) = (
        workload("Deployment", "phoenix/site", 0, pod_spec("", None)),
        Once::new(),
    );
    let deployment = path(&site);
    let proxy = intercept(plane, move |api, request| {
        if request.path.contains("/namespaces/phoenix/") {
            replaced.call_once(|| {
                api.delete(&ns("phoenix"));
                eventually("the old one has gone", || !api.exists(&ns("phoenix")));
                api.namespace("phoenix");
                api.create(site.clone());
            });
        }
        None
    });
    let line = format!(
        "teardown phoenix --yes --request-timeout 2m --server {}",
        proxy.url
    );
    user.run(&line, 0).mentions("its name is in use again");
    user.assert_wrote_nothing();
    assert!(plane.exists(&deployment) && !plane.is_deleting(&ns("phoenix")));
}

#[test]
fn a_teardown_stops_when_its_target_is_protected_or_no_longer_selected() {
    let plane = shared();
    let trial = |name: &str, labels: Value, refusal: &str| {
        let widget = scenes::orphaned_widgets(plane, name, &format!("{name}.test"), 1).remove(0);
        plane.patch(
            &ns(name),
            json!({"metadata": {"labels": {name: "preview"}}}),
        );
        let site = plane.create(workload(
            "Deployment",
            &format!("{name}/site"),
            0,
            pod_spec("", None),
        ));
        let (user, _leader) = (
            User::admin(plane),
            leader(plane, &format!("default/1a2b.{name}.test"), 0),
        );
        let mut teardown = user.spawn(&format!("teardown -l {name}=preview --yes --grace 2s"));
        teardown.says("done: delete Widget");
        plane.patch(&ns(name), json!({"metadata": {"labels": labels}}));
        plane.patch(&widget, json!({"metadata": {"finalizers": null}}));
        teardown.ends(3).mentions(refusal);
        assert!(plane.exists(&site) && !plane.is_deleting(&ns(name)));
    };
    trial(
        "promoted",
        json!({"promoted": "production"}),
        "no longer matches the selector",
    );
    trial(
        "shielded",
        json!({"unwedge.io/protect": "true"}),
        "unwedge.io/protect=true",
    );
}

#[test]
fn what_keeps_coming_back_under_new_names_does_not_stall_a_teardown() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("hydra");
    let proxy = intercept(plane, |api: &Api, request| {
        let jobs = "/apis/batch/v1/namespaces/hydra/jobs";
        if request.path.starts_with(&format!("{jobs}?")) && api.list(jobs).is_empty() {
            let pod =
                json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "c"}]});
            let job = json!({"metadata": {"generateName": "runner-"}, "spec": {"suspend": true, "template": {"spec": pod}}});
            api.call("POST", jobs, &job);
        }
        None
    });
    let teardown = user.run(
        &format!("teardown hydra --yes --timeout 90s --server {}", proxy.url),
        0,
    );
    assert!(teardown.mentions("was put back").did("delete").len() < 10);
    assert_gone(plane, "hydra");
}

#[test]
fn a_claim_that_the_first_list_missed_and_that_will_not_go_keeps_its_namespace() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("missed");
    let claim = plane.create(claim("missed/data", "missed"));
    let lists = AtomicUsize::new(0);
    let proxy = intercept(plane, move |_, request| {
        let is_struck = match request.method.as_str() {
            "DELETE" => {
                !request.path.contains("dryRun")
                    && !String::from_utf8_lossy(&request.body).contains("dryRun")
            }
            // A read is tried four times.
            _ => {
                request.path.contains("/missed/persistentvolumeclaims?")
                    && lists.fetch_add(1, Ordering::SeqCst) < 4
            }
        };
        (is_struck && request.path.contains("/persistentvolumeclaims"))
            .then(|| proxy::status(500, "etcd is busy"))
    });
    let teardown = user.run(
        &format!("teardown missed --yes --timeout 60s --server {}", proxy.url),
        3,
    );
    assert!(
        teardown.mentions("etcd is busy").did("delete").is_empty() && plane.exists(&claim),
        "{teardown}"
    );
    assert_eq!(
        plane.get("/api/v1/namespaces/missed")["status"]["phase"],
        "Active"
    );
}

#[test]
fn an_outage_is_ridden_out_and_leaves_no_exemption() {
    let plane = Plane::from_pool();
    let user = User::admin(&plane);
    let widget = scenes::orphaned_widgets(&plane, "shop", "acme.test", 1).remove(0);
    let hook = plane.create(webhook(
        "Validating",
        "dead",
        "acme.test",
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
    plane.wedge(&["shop"]);
    let (before, away) = (
        plane.get(&hook)["webhooks"].clone(),
        Arc::new(AtomicBool::new(false)),
    );
    let is_away = away.clone();
    let proxy = intercept(&plane, move |_, _| {
        is_away.load(Ordering::Relaxed).then_some(Reply::Reset)
    });

    // The restore itself is cut short here, so the run has to say how to finish it.
    let line = format!(
        "fix shop --yes --allow exempt --grace 2s --server {}",
        proxy.url
    );
    let mut abandoned = user.spawn(&line);
    abandoned.says("done: exempt");
    away.store(true, Ordering::Relaxed);
    abandoned.says("waiting for the API server");
    abandoned.signal("TERM");
    abandoned.says("waiting to take back");
    abandoned.signal("TERM");
    let error = text(&abandoned.ends(1).json["error"]);
    away.store(false, Ordering::Relaxed);
    user.run(
        &format!("{} --yes", error.split_once("run: unwedge ").unwrap().1),
        0,
    );
    assert_eq!(plane.get(&hook)["webhooks"], before);

    let mut fix = user.spawn(&line);
    fix.says("done: exempt");
    away.store(true, Ordering::Relaxed);
    sleep(Duration::from_secs(5));
    away.store(false, Ordering::Relaxed);
    fix.ends(0);
    assert_eq!(plane.get(&hook)["webhooks"], before);
    assert_gone(&plane, "shop");
}
