//! Where the copies come from: the server's history, an earlier run's backups, or only what is left.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use testbed::proxy;
use testbed::server::Reply;

use super::*;

/// Compacts etcd, as an API server does every five minutes, and waits until it has noticed.
fn compact(plane: &Plane) {
    let revision = || text(&plane.get("/api/v1/namespaces?limit=1")["metadata"]["resourceVersion"]);
    let before = revision();
    plane.namespace(&format!("after-{before}"));
    let now = revision();
    // `compact` in staging/src/k8s.io/apiserver/pkg/storage/etcd3/compact.go. From 1.34 on, its cache watches this key.
    plane.etcdctl(&["put", "compact_rev_key", &now]);
    plane.etcdctl(&["compact", &now]);
    let old = format!("/api/v1/namespaces?resourceVersion={before}&resourceVersionMatch=Exact");
    eventually("the history has gone", || {
        plane.call("GET", &old, &Value::Null).0 == 410
    });
}

#[test]
fn core_a_namespace_that_has_gone_comes_back_and_an_erased_disk_gets_no_empty_one() {
    let (plane, user) = (shared(), User::admin(shared()));
    let provisioner = Provisioner::start(plane, "pine-data-db");
    plane.namespace("pine");
    let login = plane.create(secret("pine/login", "hunter2"));
    let [claim, volume] = disk(plane, "pine/data", json!({}));
    let [erased, _] = disk(plane, "pine/data-db-0", json!({}));
    let template = json!({"metadata": {"name": "data"}, "spec": plane.get(&erased)["spec"]});
    let set = plane.create(with(
        workload("StatefulSet", "pine/db", 0, pod_spec(NODE, None)),
        json!({"spec": {"volumeClaimTemplates": [template]}}),
    ));
    let earlier = plane.create(config_map("pine/earlier"));
    plane.delete(&earlier);
    plane.delete(&ns("pine"));
    eventually("it has gone, with one disk", || {
        !plane.exists(&ns("pine")) && !provisioner.erased().is_empty()
    });

    let rescue = user.run("rescue pine --yes", 3);
    assert_eq!(names(&rescue, "lost"), ["data-db-0", "db"]);
    assert_eq!(
        rescue.json["lost"][0]["data"][0]["id"],
        "share-pine-data-db-0"
    );
    assert!(
        ![&erased, &set, &earlier]
            .iter()
            .any(|path| plane.exists(path))
    );
    assert_back(plane, &[login, claim, volume]);
    user.obey(&rescue.json["lost"][0]["command"], 0);
    assert!(plane.get(&erased)["spec"]["volumeName"].is_null());

    let typo = User::admin(plane);
    typo.run("rescue pien --yes", 4)
        .mentions("Nothing of it was found");
    typo.assert_wrote_nothing();
}

#[test]
fn a_short_lived_namespace_is_found_though_a_busy_server_ends_the_watch_with_nothing() {
    let (plane, user) = (shared(), User::admin(shared()));
    let revision = |path: &str| {
        text(&plane.get(path)["metadata"]["resourceVersion"])
            .parse::<u64>()
            .unwrap()
    };
    plane.namespace("mayfly");
    let login = plane.create(secret("mayfly/login", "hunter2"));
    plane.delete(&ns("mayfly"));
    eventually("it has gone", || !plane.exists(&ns("mayfly")));
    // Its whole life then lies between two of the first samples, whose ages are powers of four.
    let ended = revision("/api/v1/namespaces?limit=1");
    let clock = plane.create(config_map("default/mayfly-clock"));
    while revision(&clock) < ended + 64 {
        plane.patch(
            &clock,
            json!({"data": {"at": revision(&clock).to_string()}}),
        );
    }
    let busy = intercept(plane, |_, request| {
        request
            .path
            .contains("watch=true")
            .then(|| Reply::Send(200, String::new(), Vec::new()))
    });

    user.run(&format!("rescue mayfly --yes --server {}", busy.url), 0);
    assert_eq!(
        plane.get(&login)["data"],
        json!({"password": "aHVudGVyMg=="})
    );
}

#[test]
fn core_a_namespace_that_a_teardown_ended_comes_back_from_before_its_first_write() {
    let (plane, user) = (shared(), User::admin(shared()));
    let provisioner = Provisioner::start(plane, "poplar");
    let widget = scenes::orphaned_widgets(plane, "poplar", "poplar.test", 1).remove(0);
    let login = plane.create(with(
        secret("poplar/login", "hunter2"),
        json!({"metadata": owned_by(plane, &widget)}),
    ));
    let [claim, volume] = disk(plane, "poplar/data", json!({}));
    let web = plane.create(workload(
        "Deployment",
        "poplar/web",
        1,
        pod_spec(NODE, None),
    ));
    user.run("teardown poplar --yes --keep-volumes", 0);

    let rescue = user.run("rescue poplar --yes", 0);
    assert!(
        is_live(plane, &widget) && is_live(plane, &web) && provisioner.erased().is_empty(),
        "{rescue}"
    );
    // `--keep-volumes` is not taken back.
    plane.patch(
        &volume,
        json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}}),
    );
    assert_back(plane, &[login, claim, volume]);
}

#[test]
fn core_without_its_history_a_namespace_comes_back_from_what_is_left_and_from_backups() {
    let plane = &Plane::start();
    let (user, provisioner) = (User::admin(plane), Provisioner::start(plane, ""));
    let [left, saved, fixed] = ["left", "saved", "fixed"].map(|name| shop(plane, name));
    plane.patch(&fixed[0], json!({"metadata": {"finalizers": [KEEP]}}));
    plane.wedge(&["left", "saved", "fixed"]);
    eventually("the Secrets have gone", || {
        !plane.exists(&left[0]) && !plane.exists(&saved[0]) && plane.is_deleting(&fixed[1])
    });
    user.run("rescue saved --yes --save-only", 0);
    assert!(plane.is_deleting(&ns("saved")));
    let fix = user.run("fix fixed --yes --keep-volumes --allow data-loss", 0);
    compact(plane);

    let rescue = user.run("rescue left --yes", 4);
    assert!(rescue.json["hasHistory"] == false && !plane.exists(&left[0]));
    plane.create(secret("left/login", "hunter2"));
    assert_back(plane, &left);

    user.run("rescue saved --yes", 0);
    assert_back(plane, &saved);

    let unsure = user.run("rescue fixed --yes", 4);
    assert!(
        text(&unsure.json["next"]).contains(&text(&fix.json["run"])) && !plane.exists(&ns("fixed")),
        "{unsure}"
    );
    user.run("rescue fixed --yes --run 1999", 1);
    user.obey(&unsure.json["next"], 4);
    plane.patch(
        &fixed[2],
        json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}}),
    );
    assert_back(plane, &fixed);
    assert!(provisioner.erased().is_empty());
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_rescue_that_is_killed_after_every_write_resumes_though_the_history_has_gone() {
    let plane = &Plane::start();
    let (user, provisioner) = (User::admin(plane), Provisioner::start(plane, ""));
    let paths = shop(plane, "shop");
    plane.create(crd("acme.test", "Widget"));
    let store = plane.create(database("acme.test", "shop/store"));
    plane.patch(&paths[0], json!({"metadata": owned_by(plane, &store)}));
    delete_by_mistake(plane, "shop", &paths[0]);

    let (process, kills) = (Arc::new(AtomicU32::new(0)), Arc::new(AtomicUsize::new(0)));
    let (victim, count) = (process.clone(), kills.clone());
    let killer = intercept(plane, move |api, request| {
        if request.method == "GET" || request.path.contains("reviews") {
            return None;
        }
        proxy::forward(api, request);
        let kill = format!("kill -9 {}", victim.load(Ordering::SeqCst));
        std::process::Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap();
        count.fetch_add(1, Ordering::SeqCst);
        Some(Reply::Reset)
    });
    while !plane.exists(&ns("shop"))
        || plane.is_deleting(&ns("shop"))
        || plane.get(&ns("shop"))["metadata"]["annotations"].is_object()
    {
        let run = user.spawn(&format!("rescue shop --yes --server {}", killer.url));
        process.store(run.id(), Ordering::SeqCst);
        run.ends(-1);
        if kills.load(Ordering::SeqCst) == 2 {
            compact(plane);
        }
        assert!(kills.load(Ordering::SeqCst) < 30);
    }
    assert!(
        kills.load(Ordering::SeqCst) > 8
            && is_live(plane, &store)
            && provisioner.erased().is_empty()
    );
    assert_eq!(
        plane.get(&paths[0])["metadata"]["ownerReferences"][0]["uid"],
        uid(plane, &store)
    );
    assert_back(plane, &paths);
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn what_was_deleted_just_ahead_of_the_namespace_comes_back_with_it() {
    let (plane, user) = (shared(), User::admin(shared()));
    let paths = shop(plane, "willow");
    let web = plane.create(workload(
        "Deployment",
        "willow/web",
        0,
        pod_spec(NODE, None),
    ));
    // A real namespace is far older than its deletion takes.
    for round in 0..100 {
        plane.patch(
            &ns("willow"),
            json!({"metadata": {"labels": {"age": round.to_string()}}}),
        );
    }
    // The order of a prune: the namespace goes last.
    for path in [&paths[0], &web, &paths[1], &ns("willow")] {
        plane.delete(path);
    }
    user.run("rescue willow --yes", 0);
    assert!(is_live(plane, &web));
    assert_back(plane, &paths);
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_second_deletion_comes_back_as_it_was_and_not_as_the_first_did() {
    let (plane, user) = (shared(), User::admin(shared()));
    let paths = shop(plane, "yew");
    plane.patch(&paths[0], json!({"stringData": {"password": "first"}}));
    let settings = plane.create(config_map("yew/settings"));
    delete_by_mistake(plane, "yew", &paths[0]);
    let refusing = intercept(plane, |_, request| {
        (request.method == "POST" && request.path.contains("configmaps"))
            .then(|| proxy::status(422, "invalid"))
    });
    user.run(&format!("rescue yew --yes --server {}", refusing.url), 3);

    plane.patch(&paths[0], json!({"stringData": {"password": "hunter2"}}));
    plane.wedge(&["yew"]);
    user.run("rescue yew --yes", 0);
    assert!(plane.exists(&settings));
    assert_back(plane, &paths);
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn on_a_slow_server_the_namespace_controllers_pass_is_given_longer() {
    let (plane, user) = (shared(), User::admin(shared()));
    let paths = shop(plane, "tamarack");
    delete_by_mistake(plane, "tamarack", &paths[0]);
    let (ended, remade) = (Arc::new(OnceLock::new()), Arc::new(OnceLock::new()));
    let (end, start) = (ended.clone(), remade.clone());
    let slow = intercept(plane, move |_, request| {
        let path = request.path.split('?').next().unwrap();
        if request.method != "GET" && path.contains("/namespaces/tamarack") {
            end.get_or_init(Instant::now);
        } else if request.method == "POST" && path.ends_with("/namespaces") {
            start.get_or_init(Instant::now);
        } else if end.get().is_none() && path.ends_with("/configmaps") {
            std::thread::sleep(Duration::from_secs(3));
        }
        None
    });
    user.run(&format!("rescue tamarack --yes --server {}", slow.url), 0);
    assert_back(plane, &paths);
    assert!(*remade.get().unwrap() >= *ended.get().unwrap() + Duration::from_secs(18));
}
