//! `teardown` and the forecast, each beside a plain delete that hangs or leaks.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use testbed::kubelet::NODE;
use testbed::operator::{Operator, is_up};
use testbed::{Api, Worker};

use crate::harness::*;

/// A namespace whose operator runs inside it, on an API group of its own.
fn self_contained(name: &str) -> Operator {
    let (group, deployment) = (format!("{name}.test"), format!("{name}/inmate"));
    scenes::orphaned_widgets(shared(), name, &group, 2);
    deploy(shared(), operator(&deployment, &group, 1));
    Operator::of_widgets(&group, Some(&deployment), 3)
}

#[test]
fn core_an_operator_inside_the_namespace_finishes_and_the_forecast_is_true() {
    let (plane, user) = (shared(), User::admin(shared()));
    // However busy the namespace controller is, this cleanup outlasts its first pass.
    let cleanup = |api: &Api, _: &Value| {
        api.get(&ns("plainly"))["status"]["conditions"].is_array() && is_up(api, "plainly/inmate")
    };
    let plain = Operator {
        cleanup: Box::new(cleanup),
        ..self_contained("plainly")
    }
    .start(plane);
    let ordered = self_contained("orderly").start(plane);
    let forecast = user.run("explain plainly", 3);
    forecast
        .mentions("is deleted before it")
        .mentions("unwedge teardown plainly");
    assert_eq!(
        items(&user.run("teardown orderly --dry-run", 3).json["steps"]).len(),
        4
    );
    user.assert_wrote_nothing();

    plane.delete(&ns("plainly"));
    let mut interrupted = user.spawn("teardown orderly --yes");
    interrupted.says("done: delete Widget");
    interrupted.signal("INT");
    interrupted.ends(130);
    let teardown = user.run("teardown orderly --yes", 0);
    teardown.mentions("stage 3/5").mentions("stage 5/5");
    assert_eq!(
        (ordered.cleaned().len(), teardown.did("remove-finalizer")),
        (2, vec![])
    );
    assert_gone(plane, "orderly");

    eventually("the plain delete hangs", || {
        plane
            .list("/apis/apps/v1/namespaces/plainly/deployments")
            .is_empty()
    });
    assert_eq!(plain.cleaned(), NONE);
    assert_eq!(
        user.run("scan plainly", 3).finding("finalizer")["id"],
        forecast.finding("finalizer")["id"]
    );
    // Already Terminating, and already gone.
    user.run("teardown plainly orderly --yes", 0);
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_cleanup_that_needs_a_job_and_a_secret_gets_them() {
    let (plane, user) = (shared(), User::admin(shared()));
    for name in ["needy-plain", "needy"] {
        scenes::orphaned_widgets(plane, name, "needy.test", 1);
        plane.create(secret(&format!("{name}/cloud"), "x"));
    }
    deploy(plane, operator("default/needy-operator", "needy.test", 1));
    let cleanup = |api: &Api, widget: &Value| {
        let namespace = text(&widget["metadata"]["namespace"]);
        let template = json!({"spec": {"restartPolicy": "Never", "nodeName": NODE, "containers": [{"name": "c", "image": "c"}]}});
        let job = object(
            "batch/v1",
            "Job",
            "cleanup",
            json!({"spec": {"template": template}}),
        );
        let created = api
            .call(
                "POST",
                &format!("/apis/batch/v1/namespaces/{namespace}/jobs"),
                &job,
            )
            .0;
        [201, 409].contains(&created) && api.exists(&format!("{}/secrets/cloud", ns(&namespace)))
    };
    let operator = Operator {
        cleanup: Box::new(cleanup),
        ..Operator::of_widgets("needy.test", None, 3)
    }
    .start(plane);
    plane.wedge(&["needy-plain"]);
    assert_eq!(
        user.run("teardown needy --yes", 0).did("remove-finalizer"),
        NONE
    );
    assert_gone(plane, "needy");
    assert!(
        operator.cleaned() == ["w0"]
            && plane.exists("/apis/needy.test/v1/namespaces/needy-plain/widgets/w0")
    );
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_volume_whose_provisioner_needs_the_secret_is_really_deleted() {
    let (plane, user) = (shared(), User::admin(shared()));
    for name in ["files-plain", "files"] {
        plane.namespace(name);
        let mut share = volume(name, "Delete");
        share["metadata"]["annotations"]["volume.kubernetes.io/provisioner-deletion-secret-name"] =
            "account".into();
        share["metadata"]["annotations"]["volume.kubernetes.io/provisioner-deletion-secret-namespace"] =
            name.into();
        let pod = pod_spec(NODE, Some("data"));
        let mut once = pod.clone();
        once["restartPolicy"] = "Never".into();
        let schedule =
            json!({"schedule": "* * * * *", "jobTemplate": {"spec": {"template": {"spec": once}}}});
        let paths = plane.create_all([
            claim(&format!("{name}/data"), name),
            share,
            secret(&format!("{name}/account"), "x"),
            workload("Deployment", &format!("{name}/web"), 2, pod.clone()),
            workload("StatefulSet", &format!("{name}/db"), 1, pod),
            object(
                "batch/v1",
                "CronJob",
                &format!("{name}/report"),
                json!({"spec": schedule}),
            ),
        ]);
        eventually("the claim is in use", || {
            plane.get(&paths[0])["status"]["phase"] == "Bound"
                && is_up(plane, &format!("{name}/web"))
        });
    }
    let retained = plane.create_all([
        volume("files-kept", "Retain"),
        claim("files/archive", "files-kept"),
    ]);
    eventually("the archive is bound", || {
        plane.get(&retained[1])["status"]["phase"] == "Bound"
    });
    let (api, mut released) = (Api::clone(plane), HashMap::new());
    let _provisioner = Worker::every(Duration::from_millis(300), move || {
        for name in ["files-plain", "files"] {
            let path = format!("/api/v1/persistentvolumes/{name}");
            let free = api.call("GET", &path, &Value::Null).1["status"]["phase"] == "Released";
            // On a busy machine, one pass of the namespace controller can take longer than the provisioner. A report
            // that names pods may be of a pass that stopped at them.
            let namespace = api.call("GET", &ns(name), &Value::Null).1;
            let report = &namespace["status"]["conditions"];
            let is_first_pass = namespace["status"]["phase"] == "Terminating"
                && (report.is_null() || report.to_string().contains("pods. has"));
            if free
                && !is_first_pass
                && released
                    .entry(name)
                    .or_insert_with(Instant::now)
                    .elapsed()
                    .as_secs()
                    >= 8
                && api.exists(&format!("{}/secrets/account", ns(name)))
            {
                api.delete(&path);
            }
        }
    });
    user.run("explain files-plain", 3)
        .mentions("needs Secret files-plain/account");
    plane.delete(&ns("files-plain"));

    let teardown = user.run("teardown files --yes", 0);
    assert_eq!(
        (teardown.leaks(), teardown.did("remove-finalizer")),
        (vec![], vec![])
    );
    assert!(!plane.exists("/api/v1/persistentvolumes/files") && plane.exists(&retained[0]));
    teardown.mentions("share-files-kept");
    assert_gone(plane, "files");
    eventually("the plain delete ends", || {
        !plane.exists(&ns("files-plain"))
    });
    assert_eq!(
        plane.get("/api/v1/persistentvolumes/files-plain")["status"]["phase"],
        "Released"
    );
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn tenants_go_before_their_operator_and_are_warned_about_otherwise() {
    let (plane, user) = (shared(), User::admin(shared()));
    let start = |name: &str| {
        let (group, deployment) = (format!("{name}.test"), format!("{name}/landlord"));
        ["a", "b"].iter().for_each(|tenant| {
            drop(scenes::orphaned_widgets(
                plane,
                &format!("{name}-{tenant}"),
                &group,
                1,
            ))
        });
        plane.namespace(name);
        deploy(plane, operator(&deployment, &group, 1));
        Operator::of_widgets(&group, Some(&deployment), 3).start(plane)
    };
    let (together, alone) = (start("estate"), start("lonely"));
    let (all, one) = (
        user.spawn("teardown estate estate-a estate-b --yes"),
        user.spawn("teardown lonely --yes"),
    );
    let all = all.ends(0);
    assert_eq!(
        (
            together.cleaned().len(),
            all.did("remove-finalizer"),
            all.findings("orphaned-finalizer")
        ),
        (2, vec![], vec![])
    );
    let position = |run: &Run, words: &str| {
        run.stderr
            .find(words)
            .unwrap_or_else(|| panic!("no {words} in {run}"))
    };
    assert!(["estate-a", "estate-b"].iter().all(|name| position(
        &all,
        &format!("delete Namespace {name}")
    ) < position(
        &all,
        "delete Deployment estate/"
    )));

    let one = one.ends(0);
    assert!(position(&one, "would lose its controller") < position(&one, "done:"));
    assert_eq!(one.findings("orphaned-finalizer").len(), 2);
    plane.wedge(&["lonely-a"]);
    assert!(
        alone.cleaned().is_empty()
            && plane.exists("/apis/lonely.test/v1/namespaces/lonely-a/widgets/w0")
    );
}

#[test]
fn the_forecast_is_quiet_about_a_harmless_namespace() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("harmless");
    plane.create_all([
        config_map("harmless/c"),
        workload("Deployment", "harmless/site", 1, pod_spec(NODE, None)),
    ]);
    assert_eq!(user.run("explain harmless", 0).json["findings"], json!([]));
    user.run("teardown harmless --dry-run", 0);
    assert!(!plane.is_deleting(&ns("harmless")));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn the_terraform_examples_work_with_the_real_tofu() {
    let plane = shared();
    let [first, user] = [(); 2].map(|()| User::admin(plane));
    for job in [&first, &user] {
        job.copy_example(
            "teardown",
            json!({"namespace": "tofu", "previews": ["tofu-preview"]}),
        );
    }
    first.tofu("apply -auto-approve", 0);
    user.take_state_of(first);
    plane.create_all([crd("tofu.test", "Widget"), widget("tofu.test", "tofu/w0")]);
    deploy(plane, operator("tofu/inmate", "tofu.test", 1));
    let operator = Operator::of_widgets("tofu.test", Some("tofu/inmate"), 2).start(plane);
    user.tofu("apply -auto-approve -var=previews=[]", 0);
    assert!(!plane.exists(&ns("tofu-preview")) && is_live(plane, &ns("tofu")));
    assert_eq!(user.log().last().unwrap()["reason"], "the preview's end");
    let mut elsewhere = user.tofu_command("destroy -auto-approve");
    Started::of(elsewhere.env("UNWEDGE_DESTROY_FLAGS", "--no-such-flag"))
        .ends(1)
        .mentions("--no-such-flag");
    assert!(is_live(plane, &ns("tofu")));
    user.tofu("destroy -auto-approve", 0);
    assert_eq!(operator.cleaned(), ["w0"]);
    assert_gone(plane, "tofu");
    user.tofu("apply -auto-approve", 0);

    // The namespace is restored from a backup, and a routine apply follows.
    plane.delete(&ns("tofu"));
    eventually("the namespace has gone", || !plane.exists(&ns("tofu")));
    plane.namespace("tofu");
    let key = plane.create(secret("tofu/signing-key", "only copy"));
    user.tofu("apply -auto-approve", 0);
    assert!(plane.exists(&key) && !plane.is_deleting(&ns("tofu")));

    plane.create(widget("tofu.test", "tofu/w1"));
    plane.wedge(&["tofu"]);
    let script = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/examples/terraform/after-destroy.sh"
    );
    Started::of(user.tool(script).args(["tofu", "--grace", "0s"])).ends(3);
    Started::of(
        user.tool(script)
            .args(["tofu", "--grace", "0s", "--allow", "unknown-leaks"]),
    )
    .ends(0);
    assert_gone(plane, "tofu");
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_terraform_run_in_another_cluster_touches_neither() {
    let (staging, prod) = (shared(), &*Plane::from_pool());
    let user = User::admin(staging);
    user.copy_example("teardown", json!({"namespace": "tofu-twin"}));
    let mut both = prod.kubeconfig("admin-token");
    let other = staging.kubeconfig("admin-token");
    let cluster = json!({"name": "staging", "cluster": other["clusters"][0]["cluster"]});
    let context = with(
        other["contexts"][0].clone(),
        json!({"name": "staging", "context": {"cluster": "staging"}}),
    );
    both["clusters"].as_array_mut().unwrap().push(cluster);
    both["contexts"].as_array_mut().unwrap().push(context);
    user.write("plain", &both.to_string());
    user.tofu("apply -auto-approve -var=context=staging", 0);
    prod.namespace("tofu-twin");

    for forgetful in ["destroy -auto-approve", "apply -auto-approve"] {
        user.tofu(forgetful, 1)
            .mentions("not the cluster of the first apply");
        assert!(is_live(staging, &ns("tofu-twin")) && is_live(prod, &ns("tofu-twin")));
    }
    user.tofu("destroy -auto-approve -var=context=staging", 0);
    assert_gone(staging, "tofu-twin");
    assert!(is_live(prod, &ns("tofu-twin")));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn the_state_of_the_released_terraform_example_is_taken_over_and_nothing_is_torn_down() {
    let (plane, user) = (shared(), User::admin(shared()));
    let variables =
        json!({"namespace": "tofu-old", "kubeconfig": user.file("plain"), "context": "testbed"});
    user.copy_example("teardown", variables.clone());
    user.write(
        "example/main.tf",
        include_str!("../samples/release-0.2.0/teardown.tf"),
    );
    user.tofu("apply -auto-approve", 0);
    let key = plane.create(secret("tofu-old/key", "only copy"));
    user.copy_example("teardown", variables);
    user.tofu("apply -auto-approve", 0);
    assert!(is_live(plane, &key) && is_live(plane, &ns("tofu-old")));
    user.tofu("destroy -auto-approve", 0);
    assert_gone(plane, "tofu-old");
}

#[test]
fn nothing_is_emptied_unless_the_namespace_may_go_and_its_gitops_objects_can_be_seen() {
    let plane = shared();
    plane.create_all([
        crd("notes.fleet.cattle.io", "Note"),
        object("v1", "Namespace", "spared", json!({})),
    ]);
    plane.create(workload(
        "Deployment",
        "spared/site",
        0,
        pod_spec(NODE, None),
    ));
    let rule = |groups: &[&str], verbs: &[&str]| json!({"apiGroups": groups, "resources": ["*"], "verbs": verbs});
    for (role, rules, words) in [
        (
            "deletes-no-namespace",
            [rule(&["*"], &["get", "list"]), rule(&["apps"], &["delete"])],
            "you may not change it",
        ),
        (
            "sees-no-gitops",
            [
                rule(&["", "apps"], &["get", "list"]),
                rule(&["*"], &["delete"]),
            ],
            "no safe order is known",
        ),
    ] {
        plane.create(object(RBAC, "ClusterRole", role, json!({"rules": rules})));
        let user = User::with_roles(plane, &[role]);
        user.run("teardown spared --yes --managed keep", 3)
            .mentions(words);
        user.assert_wrote_nothing();
    }
}

#[test]
fn a_webhook_that_the_namespace_served_is_reported_dead_or_deleted() {
    let (plane, user) = (shared(), User::admin(shared()));
    let [reported, deleted] = ["hook-host", "hook-home"].map(|name| {
        plane.namespace(name);
        plane.create(service(&format!("{name}/hook")));
        plane.create(webhook(
            "Validating",
            name,
            "unheard.test",
            to_service(&format!("{name}/hook")),
        ))
    });
    let (plain, allowed) = (
        user.spawn("teardown hook-host --yes"),
        user.spawn("teardown hook-home --yes --allow delete-dead"),
    );
    assert_eq!(plain.ends(0).finding("webhook-down")["resolved"], false);
    assert_eq!(allowed.ends(0).did("delete-dead"), ["hook-home"]);
    assert!(plane.exists(&reported) && !plane.exists(&deleted));
}

#[test]
fn volumes_that_cannot_be_listed_never_pass_for_none() {
    let (plane, user) = (shared(), User::admin(shared()));
    let path = plane.namespace("blind");
    let teardown = |failure: u16, code| {
        let proxy = testbed::proxy::start(plane, move |api, request| {
            let refused = request.path.starts_with("/api/v1/persistentvolumes?");
            if refused {
                testbed::proxy::status(failure, "no")
            } else {
                testbed::proxy::forward(api, &request)
            }
        });
        user.run(
            &format!("teardown blind --yes --server {}", proxy.url),
            code,
        )
    };
    teardown(500, 3).mentions("--allow leaks");
    assert!(!plane.is_deleting(&path));
    assert_eq!(
        teardown(403, 4).json["gaps"][0]["what"],
        "persistentvolumes"
    );
}

#[test]
fn an_owner_is_not_orphaned_while_a_dead_webhook_would_leave_it_so() {
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    let _kubelet = testbed::kubelet::start(plane);
    plane.namespace("rush");
    let slow = with(
        pod_spec(testbed::kubelet::NODE, None),
        json!({"terminationGracePeriodSeconds": 3600}),
    );
    let set = plane.create(workload("ReplicaSet", "rush/web", 1, slow));
    eventually("its pod is ready", || {
        plane.get(&set)["status"]["readyReplicas"] == 1
    });
    let rule = json!({"resources": ["pods"], "operations": ["UPDATE"]});
    drop(policy_webhook(
        plane,
        "Validating",
        "rush",
        rule,
        |_| json!({"allowed": true}),
    ));

    let refused = user.run("teardown rush --yes --allow hurry", 3);
    assert!(
        refused.blamed("webhook-down") == ["rush-policy"] && is_live(plane, &set),
        "{refused}"
    );
    user.run("teardown rush --yes --allow hurry,exempt", 0);
    assert_gone(plane, "rush");
}
