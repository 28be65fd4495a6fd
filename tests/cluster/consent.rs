//! What a bare `--yes` may not destroy or skip. Each job then gets done with the consent that the refusal names.

use testbed::kubelet::NODE;
use testbed::operator::Operator;
use testbed::storage::{Provisioner, disk};

use crate::harness::*;

#[track_caller]
fn allowed_next(run: &Run) -> String {
    text(&run.json["next"])
        .split_once("--allow ")
        .map_or("", |(_, rest)| rest.split(' ').next().unwrap())
        .into()
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn an_unknown_cleanup_is_skipped_only_with_its_allowance_or_its_name() {
    let (plane, user) = (shared(), User::bare(shared()));
    for name in ["ash", "aspen", "balsa"] {
        let paths = scenes::orphaned_widgets(plane, name, "ash.test", 1);
        plane.patch(
            &paths[0],
            json!({"status": {"bucketName": format!("{name}-photos")}}),
        );
    }
    plane.create(with(
        widget("ash.test", "balsa/server"),
        json!({"status": {"instance": "i-0123456789abcdef0"}}),
    ));
    plane.wedge(&["ash", "aspen", "balsa"]);
    let refused = user.run("fix ash --yes", 3);
    assert_eq!(allowed_next(&refused), "unknown-leaks");
    user.assert_wrote_nothing();
    assert_eq!(
        user.obey(&json!(text(&refused.json["next"]) + " -o json"), 0)
            .json["leaks"][0]["identifiers"]["status.bucketName"],
        "ash-photos"
    );
    user.run("fix aspen --yes --finalizer ash.test/cleanup", 0);
    let billed = user.run("fix balsa --yes --allow unknown-leaks", 3);
    assert!(
        allowed_next(&billed) == "leaks"
            && plane.exists(&path(&widget("ash.test", "balsa/server")))
    );
    assert!(
        user.run("fix balsa --yes --allow leaks", 0)
            .leaks()
            .contains(&"i-0123456789abcdef0".into())
    );
    ["ash", "aspen", "balsa"]
        .iter()
        .for_each(|name| assert_gone(plane, name));
}

#[test]
fn fix_erases_no_disk_unasked_and_can_keep_it() {
    let (plane, user) = (shared(), User::admin(shared()));
    let provisioner = Provisioner::start(plane, "bay");
    let disks = ["bay", "bay-kept"].map(|name| {
        plane.namespace(name);
        // Pods go first, so while this one stays, the claim is not even deleted.
        plane.create(held(
            object(
                "v1",
                "Pod",
                &format!("{name}/db"),
                json!({"spec": pod_spec(NODE, None)}),
            ),
            &["bay.test/cleanup"],
        ));
        // Before 1.33 all goes at once, and it takes a finalizer to hold the claim.
        let is_ordered = testbed::programs::kubernetes_minor() >= 33;
        let finalizers = Vec::from_iter((!is_ordered).then_some("bay.test/cleanup"));
        disk(
            plane,
            &format!("{name}/data"),
            json!({"finalizers": finalizers}),
        )
    });
    plane.wedge(&["bay", "bay-kept"]);
    let refused = user.run("fix bay --yes --allow unverified", 3);
    assert_eq!(
        (refused.destroys(), provisioner.erased()),
        (vec!["share-bay-data".into()], vec![])
    );
    assert!(allowed_next(&refused).contains("data-loss") && plane.exists(&disks[0][0]));
    user.obey(&refused.json["next"], 0).mentions("Destroyed");
    assert_eq!(provisioner.erased(), ["bay-data"]);
    user.text("log show last -o markdown", 0)
        .mentions("## Destroyed")
        .mentions("share-bay-data");

    let keeping = user.run("fix bay-kept --yes --allow unverified --keep-volumes", 0);
    assert_eq!(
        (keeping.kept(), keeping.destroys()),
        (vec!["share-bay-kept-data".into()], vec![])
    );
    assert_eq!(
        plane.get(&disks[1][1])["spec"]["persistentVolumeReclaimPolicy"],
        "Retain"
    );
    assert_gone(plane, "bay-kept");
}

#[test]
fn a_safety_catch_on_a_claim_or_a_secret_takes_data_loss() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("quince");
    let provisioner = Provisioner::start(plane, "quince");
    let [claim, _] = disk(
        plane,
        "quince/data",
        json!({"finalizers": ["quince.test/do-not-delete"]}),
    );
    let key = plane.create(held(
        secret("quince/key", "only copy"),
        &["quince.test/do-not-delete"],
    ));
    [&claim, &key].iter().for_each(|path| plane.delete(path));
    let refused = user.run("fix -n quince --yes --allow unverified", 3);
    assert!(plane.exists(&claim) && plane.exists(&key) && provisioner.erased().is_empty());
    user.obey(&refused.json["next"], 0);
    assert!(!plane.exists(&key) && provisioner.erased() == ["quince-data"]);
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_teardown_destroys_what_it_holds_unless_that_is_to_be_kept() {
    let (plane, user) = (shared(), User::bare(shared()));
    scenes::orphaned_widgets(plane, "cork", "cork.test", 0);
    plane.create(database("cork.test", "cork/orders"));
    disk(plane, "cork/data", json!({}));
    deploy(plane, operator("default/cork-operator", "cork.test", 1));
    let (operator, provisioner) = (
        Operator::of_widgets("cork.test", None, 0).start(plane),
        Provisioner::start(plane, "cork"),
    );
    assert_eq!(
        user.spawn("teardown cork --dry-run").wait().destroys(),
        ["arn:aws:rds:::cork/orders", "share-cork-data"]
    );
    let refused = user.run("teardown cork --yes --managed keep", 3);
    user.assert_wrote_nothing();
    assert!(
        text(&refused.json["next"]).contains("--managed keep")
            && text(&refused.json["next"]).contains("--provisioned delete")
    );
    user.obey(&refused.json["next"], 0);
    assert!(operator.cleaned() == ["orders"] && provisioner.erased() == ["cork-data"]);
}

#[test]
fn what_a_namespace_owns_elsewhere_takes_data_loss_and_what_is_protected_is_never_ended() {
    let (plane, user) = (shared(), User::bare(shared()));
    let (home, other) = (plane.namespace("elder"), plane.namespace("elder-other"));
    let site = plane.create(workload(
        "Deployment",
        "elder/site",
        0,
        pod_spec(NODE, None),
    ));
    let [claim, _] = disk(plane, "elder-other/data", owned_by(plane, &home));
    let provisioner = Provisioner::start(plane, "elder");
    let protect = |value: Value| {
        plane.patch(
            &other,
            json!({"metadata": {"labels": {"unwedge.io/protect": value}}}),
        )
    };
    protect("true".into());
    user.run("teardown elder --yes --allow all", 3)
        .mentions("would end or break PersistentVolumeClaim elder-other/data");
    protect(Value::Null);
    let refused = user.run("teardown elder --yes", 3);
    user.assert_wrote_nothing();
    assert!(
        allowed_next(&refused) == "data-loss" && is_live(plane, &site) && is_live(plane, &claim)
    );
    user.obey(&refused.json["next"], 0);
    assert_eq!(provisioner.erased(), ["elder-other-data"]);
}

#[test]
fn a_controller_that_a_database_elsewhere_needs_goes_only_with_leaks() {
    let (plane, user) = (shared(), User::bare(shared()));
    scenes::orphaned_widgets(plane, "maple", "maple.test", 0);
    plane.namespace("maple-system");
    plane.create(database("maple.test", "maple/orders"));
    let controller = deploy(
        plane,
        operator("maple-system/maple-operator", "maple.test", 1),
    );
    let refused = user.run("teardown maple-system --yes", 3);
    assert!(allowed_next(&refused) == "leaks" && is_live(plane, &controller));
    user.obey(&refused.json["next"], 0)
        .mentions("arn:aws:rds:::maple/orders");
    user.text("log leaks", 0)
        .mentions("arn:aws:rds:::maple/orders");
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn no_run_succeeds_in_silence_while_its_disk_is_still_there() {
    let (plane, user) = (shared(), User::admin(shared()));
    // Nothing reclaims this one.
    plane.namespace("oak");
    let [_, volume] = disk(plane, "oak/data", json!({}));
    plane.delete(&ns("oak"));
    eventually("the namespace has gone", || !plane.exists(&ns("oak")));
    let refused = user.run("teardown oak --yes --timeout 20s", 3);
    assert_eq!(refused.leaks(), ["share-oak-data"]);
    assert_eq!(
        user.run("teardown oak --yes --allow leaks", 0).leaks(),
        ["share-oak-data"]
    );
    plane.delete(&volume);

    // This one was deleted before its claim, so its provisioner will pass it over.
    plane.namespace("olive");
    let [claim, volume] = disk(plane, "olive/data", json!({}));
    plane.delete(&volume);
    let refused = user.run("teardown olive --yes", 3);
    assert!(allowed_next(&refused) == "leaks" && is_live(plane, &claim));
    assert_eq!(
        user.run("teardown olive --yes --allow leaks", 0).leaks(),
        ["share-olive-data"]
    );
}

#[test]
fn a_namespace_with_another_uid_than_expected_is_left_alone() {
    let (plane, user) = (shared(), User::bare(shared()));
    let home = plane.namespace("ironwood");
    user.run("teardown ironwood --yes --expect-uid 1234", 0)
        .mentions("left alone");
    user.text("teardown ironwood pine --yes --expect-uid 1234", 2);
    user.assert_wrote_nothing();
    user.run(
        &format!(
            "teardown ironwood --yes --expect-uid {}",
            text(&plane.get(&home)["metadata"]["uid"])
        ),
        0,
    );
    assert_gone(plane, "ironwood");
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_saved_teardown_ends_nothing_that_came_after_its_review() {
    let (plane, user) = (shared(), User::bare(shared()));
    let parent = &scenes::orphaned_widgets(plane, "vine", "vine.test", 1)[0];
    plane.create(secret("vine/old", "x"));
    deploy(plane, operator("default/vine-operator", "vine.test", 1));
    let operator = Operator::of_widgets("vine.test", None, 0).start(plane);
    user.spawn("teardown vine --dry-run --plan-out listed.yaml --grace 1m")
        .wait();
    // As 0.2.0 wrote it.
    let mut dated =
        from_yaml(&std::fs::read_to_string(user.file("listed.yaml")).unwrap()).remove(0);
    ["destroys", "ends"]
        .iter()
        .for_each(|field| drop(dated.as_object_mut().unwrap().remove(*field).unwrap()));
    user.write("dated.yaml", &dated.to_string());
    std::thread::sleep(std::time::Duration::from_secs(2));

    let child = with(
        database("vine.test", "vine/orders"),
        json!({"metadata": owned_by(plane, parent)}),
    );
    for newcomer in [secret("vine/signing-key", "only copy"), child] {
        let newcomer = plane.create(newcomer);
        for plan in ["listed.yaml", "dated.yaml"] {
            user.run(&format!("apply {plan} --yes"), 3)
                .mentions("more than the saved plan covers");
        }
        user.assert_wrote_nothing();
        plane.delete(&newcomer);
        eventually("the newcomer has gone", || !plane.exists(&newcomer));
    }
    user.run("apply dated.yaml --yes", 0);
    assert_eq!(operator.cleaned(), ["orders", "w0"]);
}

#[test]
fn deleting_a_dead_webhook_by_name_erases_no_disk_unasked() {
    let plane = &*Plane::from_pool();
    let (user, _kubelet) = (User::admin(plane), testbed::kubelet::start(plane));
    let provisioner = Provisioner::start(plane, "bay");
    plane.namespace("bay");
    let pod = plane.create(object(
        "v1",
        "Pod",
        "bay/db",
        json!({"spec": pod_spec(NODE, Some("data"))}),
    ));
    let [claim, _] = disk(plane, "bay/data", json!({}));
    let mut hook = webhook("Validating", "dead", "", to_service("gone/hook"));
    hook["webhooks"][0]["rules"][0]["resources"] = json!(["pods"]);
    let hook = plane.create(hook);
    eventually("the webhook bites", || {
        plane
            .call("DELETE", &format!("{pod}?dryRun=All"), &Value::Null)
            .0
            == 500
    });
    plane.wedge(&["bay"]);

    let refused = user.run(
        "fix validatingwebhookconfiguration/dead --yes --allow delete-dead",
        3,
    );
    assert_eq!(refused.destroys(), ["share-bay-data"]);
    assert!(
        plane.exists(&hook) && plane.exists(&claim) && allowed_next(&refused).contains("data-loss")
    );
    user.obey(&refused.json["next"], 0);
    user.run("fix bay --yes", 0);
    assert_eq!(provisioner.erased(), ["bay-data"]);
}

#[test]
fn a_pod_that_may_still_be_writing_is_not_force_deleted_on_an_old_review_or_a_bare_allowance() {
    let (plane, user) = (shared(), User::admin(shared()));
    let start = |name: &str, seconds: u32, claim: Option<&str>| {
        plane.namespace(name);
        let spec = with(
            pod_spec("returning", claim),
            json!({"terminationGracePeriodSeconds": seconds}),
        );
        let pod = plane.create(object(
            "v1",
            "Pod",
            &format!("{name}/db"),
            json!({"spec": spec}),
        ));
        plane.delete(&pod);
        pod
    };
    testbed::kubelet::node(plane, "returning", "Unknown");
    let (overdue, writing) = (
        start("overdue", 1, None),
        start("writing", 604_800, Some("data")),
    );
    user.run(
        "fix pod/db -n overdue --dry-run --allow pods --plan-out plan.yaml",
        3,
    );
    let ready = json!({"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"}]});
    plane.set_status("/api/v1/nodes/returning", ready);

    user.run("apply plan.yaml --yes", 3)
        .mentions("pod-not-stopping");
    let refused = user.run("fix pod/db -n writing --yes --allow pods", 3);
    assert!(
        plane.exists(&overdue)
            && plane.exists(&writing)
            && allowed_next(&refused).contains("data-loss")
    );
    user.obey(&refused.json["next"], 0);
    user.run("fix pod/db -n overdue --yes --allow pods", 0);
    assert!(!plane.exists(&overdue) && !plane.exists(&writing));
}

#[test]
fn a_namespace_that_cannot_be_listed_may_lose_a_disk_to_a_dead_webhooks_deletion() {
    let plane = &*Plane::from_pool();
    let (user, provisioner) = (User::bare(plane), Provisioner::start(plane, ""));
    plane.namespace("hidden");
    disk(plane, "hidden/data", json!({}));
    let mut dead = webhook("Validating", "dead", "", to_service("gone/hook"));
    dead["webhooks"][0]["rules"][0]["resources"] = json!(["persistentvolumeclaims"]);
    let dead = plane.create(dead);
    let claim = format!("{}/persistentvolumeclaims/data?dryRun=All", ns("hidden"));
    eventually("the webhook bites", || {
        plane.call("DELETE", &claim, &Value::Null).0 == 500
    });
    plane.wedge(&["hidden"]);
    let proxy = intercept(plane, |_, request| {
        request
            .path
            .contains("/persistentvolumeclaims")
            .then(|| testbed::proxy::status(403, "forbidden"))
    });
    let fix = format!(
        "fix validatingwebhookconfiguration/dead --yes --server {}",
        proxy.url
    );
    user.run(&format!("{fix} --allow delete-dead"), 3)
        .mentions("could not be listed");
    assert!(plane.exists(&dead) && provisioner.erased().is_empty());
    user.spawn(&format!("{fix} --allow delete-dead,data-loss"))
        .wait();
    assert!(!plane.exists(&dead));
}
