//! `rescue` brings back what was deleted by mistake, with its data, and makes nothing worse.

mod guards;
mod history;
mod last_pass;
mod provisioned;

use testbed::kubelet::NODE;
use testbed::operator::Operator;
use testbed::storage::{Provisioner, disk};

use crate::harness::*;
use crate::terminal::Terminal;

const KEEP: &str = "example.test/keep";

fn uid(plane: &Plane, path: &str) -> Value {
    plane.get(path)["metadata"]["uid"].clone()
}

fn names(run: &Run, field: &str) -> Vec<String> {
    let name = |entry: &Value| text(&entry.get("object").unwrap_or(entry)["name"]);
    items(&run.json[field]).iter().map(name).collect()
}

/// A namespace with the Secret `login`, and the claim `data` that a finalizer will hold. Returns the paths of the Secret,
/// the claim and its volume.
fn shop(plane: &Plane, name: &str) -> [String; 3] {
    plane.namespace(name);
    let [claim, volume] = disk(
        plane,
        &format!("{name}/data"),
        json!({"finalizers": [KEEP]}),
    );
    [
        plane.create(secret(&format!("{name}/login"), "hunter2")),
        claim,
        volume,
    ]
}

/// Deletes a namespace, and waits until its controller has got as far as the Secret.
fn delete_by_mistake(plane: &Plane, name: &str, secret: &str) {
    plane.wedge(&[name]);
    eventually("the Secret has gone", || !plane.exists(secret));
}

/// The password is what it was, and the claim is bound to its old volume, whose policy is `Delete` again.
#[track_caller]
fn assert_back(plane: &Plane, [secret, claim, volume]: &[String; 3]) {
    assert_eq!(plane.get(secret)["data"]["password"], "aHVudGVyMg==");
    let (bound, volume) = (plane.get(claim), plane.get(volume));
    assert!(is_live(plane, claim) && bound["spec"]["volumeName"] == volume["metadata"]["name"]);
    assert_eq!(volume["spec"]["claimRef"]["uid"], bound["metadata"]["uid"]);
    assert_eq!(volume["spec"]["persistentVolumeReclaimPolicy"], "Delete");
    let namespace = plane.get(&ns(&text(&bound["metadata"]["namespace"])));
    for object in [volume, bound, namespace] {
        assert!(
            !object["metadata"]["annotations"]
                .to_string()
                .contains("unwedge.io"),
            "{object}"
        );
    }
}

#[test]
fn core_a_namespace_that_a_pod_holds_comes_back_and_its_disk_is_held_first() {
    let (plane, user) = (shared(), User::admin(shared()));
    let provisioner = Provisioner::start(plane, "larch");
    let paths = shop(plane, "larch");
    let bystander = shop(plane, "larch-other");
    let held = json!({"spec": {"template": {"metadata": {"finalizers": [KEEP]}}}});
    let web = plane.create(with(
        workload("Deployment", "larch/web", 1, pod_spec(NODE, Some("data"))),
        held,
    ));
    let is_ready = || plane.get(&web)["status"]["readyReplicas"] == 1;
    eventually("it runs", is_ready);
    let before = uid(plane, &web);
    plane.wedge(&["larch"]);
    let is_untouched = plane.exists(&web);

    user.run("fix larch --yes", 3)
        .mentions("If it was deleted by mistake, run: unwedge rescue larch");
    let rescuer = User::admin(plane);
    assert_eq!(
        names(&rescuer.run("rescue larch --dry-run", 0), "lost"),
        NONE
    );
    rescuer.text("rescue larch", 2).mentions("--yes");
    rescuer.assert_wrote_nothing();

    let rescuer = User::admin(plane);
    rescuer.run("rescue larch --yes", 0);
    let requests = rescuer.requests();
    let first = requests.iter().position(Request::is_write).unwrap();
    assert!(
        first < 10
            && requests[first]
                .path
                .ends_with("persistentvolumes/larch-data"),
        "{requests:#?}"
    );
    assert!(
        !requests[..first]
            .iter()
            .any(|request| request.path == "/apis")
    );
    assert_back(plane, &paths);
    eventually("it runs again", is_ready);
    assert_eq!(uid(plane, &web) == before, is_untouched);
    assert!(
        provisioner.erased().is_empty()
            && !rescuer
                .writes()
                .iter()
                .any(|write| write.path.contains("larch-other"))
    );
    assert_back(plane, &bystander);
    rescuer.text("log verify", 0);

    for name in ["larch", "larch-other"] {
        let again = User::admin(plane);
        again
            .run(&format!("rescue {name} --yes"), 2)
            .mentions("is not being deleted");
        again.assert_wrote_nothing();
    }
}

#[test]
fn core_a_namespace_with_only_a_claim_left_comes_back_at_two_questions_and_its_release_upgrades() {
    let (plane, user) = (shared(), User::admin(shared()));
    let provisioner = Provisioner::start(plane, "lime");
    let paths = shop(plane, "lime");
    user.write(
        "web/Chart.yaml",
        "{apiVersion: v2, name: web, version: 1.0.0}",
    );
    let mut settings = config_map("settings");
    settings["data"]["key"] = "{{ .Release.Revision }}".into();
    user.write("web/templates/settings.yaml", &settings.to_string());
    user.write(
        "web/templates/web.yaml",
        &workload("Deployment", "web", 1, pod_spec(NODE, None)).to_string(),
    );
    user.shell("helm install web ./web -n lime --wait").ends(0);
    let job = with(pod_spec(NODE, None), json!({"restartPolicy": "Never"}));
    let job = plane.create(object(
        "batch/v1",
        "Job",
        "lime/migrate",
        json!({"spec": {"suspend": true, "template": {"spec": job}}}),
    ));
    let front = plane.create(testbed::cloud::balanced_service("lime/front"));
    plane.set_status(
        &front,
        json!({"loadBalancer": {"ingress": [{"hostname": "front.lb.test"}]}}),
    );
    let account = format!("{}/serviceaccounts/default", ns("lime"));
    plane.patch(&account, json!({"imagePullSecrets": [{"name": "login"}]}));
    delete_by_mistake(plane, "lime", &paths[0]);
    eventually("all but the claim has gone", || {
        !plane.exists(&job) && !plane.exists(&account)
    });

    let mut declined = Terminal::start(&user, "rescue lime");
    declined
        .on("Keep the data on testbed? [y/N]", &["y\n"])
        .on("Can be brought back", &[]);
    declined
        .on("Bring it back on testbed? [y/N]", &["\n"])
        .ends(3);
    assert!(
        plane.is_deleting(&ns("lime"))
            && plane.get(&paths[2])["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    );
    let screen = Terminal::start(&user, "rescue lime")
        .on("Bring it back on testbed? [y/N]", &["y\n"])
        .on("Namespace lime is back", &[])
        .ends(0);
    assert!(
        screen.contains("front.lb.test") && screen.contains("Job lime/migrate"),
        "{screen}"
    );

    assert_back(plane, &paths);
    assert!(provisioner.erased().is_empty() && !plane.exists(&job) && plane.exists(&front));
    assert_eq!(plane.get(&account)["imagePullSecrets"][0]["name"], "login");
    user.shell("helm upgrade web ./web -n lime --wait").ends(0);
    assert_eq!(
        plane.get(&format!("{}/configmaps/settings", ns("lime")))["data"]["key"],
        "2"
    );
    let folder = user.log_path().with_file_name("");
    let found = user
        .shell(&format!(
            "grep -r -e aHVudGVyMg -e hunter2 {}",
            folder.display()
        ))
        .wait();
    assert_eq!(found.code, 1, "{found}");
}

#[test]
fn core_a_claim_that_was_deleted_in_a_live_namespace_is_bound_again() {
    let (plane, user) = (shared(), User::admin(shared()));
    let provisioner = Provisioner::start(plane, "maple");
    let paths = shop(plane, "maple");
    let [other, _] = disk(plane, "maple/other", json!({"finalizers": [KEEP]}));
    let pod = plane.create(object(
        "v1",
        "Pod",
        "maple/db",
        json!({"spec": pod_spec(NODE, Some("data"))}),
    ));
    user.run("rescue pvc/data -n maple --yes", 2)
        .mentions("is not being deleted");
    user.run("rescue secret/login -n maple --yes", 2);
    user.assert_wrote_nothing();

    let running = uid(plane, &pod);
    plane.delete(&paths[1]);
    plane.delete(&other);
    assert_eq!(
        names(&user.run("rescue pvc/data -n maple --yes", 0), "restored"),
        ["data"]
    );
    assert_back(plane, &paths);
    assert!(
        provisioner.erased().is_empty() && plane.is_deleting(&other) && uid(plane, &pod) == running
    );
    assert!(
        !user
            .writes()
            .iter()
            .any(|write| write.path.contains("other"))
    );
}

#[test]
fn core_an_operators_object_finds_its_secret_and_claim_and_its_bucket_stays() {
    let (plane, user) = (shared(), User::admin(shared()));
    let provisioner = Provisioner::start(plane, "oak");
    plane.namespace("oak");
    plane.create(crd("oak.test", "Widget"));
    let store = plane.create(database("oak.test", "oak/store"));
    let mut owner = owned_by(plane, &store);
    owner["ownerReferences"][0]["controller"] = true.into();
    let login = plane.create(with(
        secret("oak/login", "hunter2"),
        json!({"metadata": owner}),
    ));
    let set = plane.create(with(
        workload("StatefulSet", "oak/store", 0, pod_spec(NODE, None)),
        json!({"metadata": owner}),
    ));
    let [claim, volume] = disk(
        plane,
        "oak/data",
        with(owner, json!({"finalizers": [KEEP]})),
    );
    delete_by_mistake(plane, "oak", &login);
    eventually("the object is being deleted", || {
        plane.is_deleting(&store) && !plane.exists(&set)
    });

    // It needs its password to destroy the bucket, and would as soon as that is back.
    let needed = login.clone();
    let operator = Operator {
        cleanup: Box::new(move |api, _| api.exists(&needed)),
        ..Operator::of_widgets("oak.test", None, 0)
    }
    .start(plane);
    user.run("rescue oak --yes", 0)
        .mentions("arn:aws:rds:::oak/store");
    assert!(
        is_live(plane, &store) && operator.cleaned().is_empty() && provisioner.erased().is_empty()
    );
    let creations: Vec<String> = user
        .writes()
        .into_iter()
        .filter(|write| write.verb == "create")
        .map(|write| write.path)
        .collect();
    assert!(
        creations.last().unwrap().ends_with("widgets") && !plane.exists(&set),
        "{creations:?}"
    );
    for path in [&login, &claim] {
        assert_eq!(
            plane.get(path)["metadata"]["ownerReferences"][0]["uid"],
            uid(plane, &store)
        );
    }
    assert_back(plane, &[login, claim, volume]);
}
