//! Objects that are stuck in live namespaces, and command lines as kubectl's users type them.

use crate::harness::*;

#[test]
fn core_what_is_stuck_in_a_live_namespace_is_found_and_nothing_new_is_deleted() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widgets = scenes::orphaned_widgets(plane, "lively", "lively.test", 12);
    let elsewhere = scenes::orphaned_widgets(plane, "lively-too", "lively.test", 1).remove(0);
    let claim = plane.create(held(
        claim("lively/data", "absent"),
        &["lively.test/backup"],
    ));
    user.run("scan lively", 0);
    user.run("fix -n lively --yes", 0)
        .mentions("Nothing is being deleted");
    widgets[1..]
        .iter()
        .chain([&claim, &elsewhere])
        .for_each(|path| plane.delete(path));

    user.run("scan lively --grace 1h", 0);
    for line in ["scan lively", "scan -n ns/lively", "explain -n lively"] {
        let look = user.run(line, 3);
        assert_eq!(
            (
                items(&look.json["targets"]).len(),
                items(&look.json["inside"]).len()
            ),
            (1, 12),
            "{look}"
        );
        assert!(
            text(&look.json["next"]).starts_with("unwedge fix -n lively "),
            "{look}"
        );
    }
    user.text("scan -A -o name", 3)
        .mentions("widgets.lively.test/lively-too/w0")
        .mentions("persistentvolumeclaims/lively/data");
    user.run("fix lively --yes", 2)
        .mentions("unwedge fix -n lively");
    user.assert_wrote_nothing();

    assert_eq!(
        user.run("fix widgets.lively.test w1 w2 -n lively --yes", 0)
            .did("remove-finalizer"),
        ["w1", "w2"]
    );
    assert_eq!(
        user.run("-n lively fix --yes --grace 0s --allow unknown-leaks", 0)
            .did("remove-finalizer")
            .len(),
        10
    );
    assert!(
        !plane.exists(&claim)
            && !plane.is_deleting(&widgets[0])
            && !plane.is_deleting(&ns("lively"))
            && plane.exists(&elsewhere)
    );
    assert!(
        user.writes()
            .iter()
            .all(|write| write.path.contains("/lively/"))
    );
    user.obey(
        &"unwedge scan lively-too -o name --grace 0s | unwedge fix - --yes --grace 0s --allow unknown-leaks".into(),
        0,
    );
    assert!(!plane.exists(&elsewhere));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_slip_is_answered_with_what_was_probably_meant() {
    let (plane, user) = (shared(), User::admin(shared()));
    scenes::orphaned_widgets(plane, "habitual", "habit.test", 1);
    plane.wedge(&["habitual"]);

    for line in [
        "scan habitaul",
        "fix habitaul --yes",
        "teardown habitaul --yes",
        "audit habitaul",
    ] {
        assert!(
            !user
                .text(line, 0)
                .mentions("habitaul does not exist. Did you mean habitual?")
                .stdout
                .contains("Gone")
        );
    }
    user.text("fix widgets.habit.test/w9 -n habitual --yes", 0)
        .mentions("Did you mean w0?");
    user.text("habitual", 2)
        .mentions("unwedge explain habitual");
    let role = plane.create(held(
        object(RBAC, "ClusterRole", "habit", json!({})),
        &["habit.test/role"],
    ));
    plane.delete(&role);
    user.text("fix clusterrole habit --yes", 2)
        .mentions("name it as clusterroles.rbac.authorization.k8s.io/habit");
    plane.patch(&role, json!({"metadata": {"finalizers": null}}));
    user.text("fix habitual --force", 2)
        .mentions("--yes repairs without asking");
    user.text("teardown other -n habitual --yes", 2);
    user.text("teardown - --yes", 2).mentions("holds no names");
    for line in [
        "scan -o csv",
        "log list -o markdown",
        "restore -o name",
        "completions bash -o yaml",
    ] {
        user.text(line, 2).mentions("has no -o");
    }

    user.run("fix ns/habitual --dry-run=client", 3);
    assert!(user.requests().iter().all(Request::is_read));
    user.run("fix -n habitual --dry-run=server", 3);
    assert!(!user.requests().iter().all(Request::is_read));
    user.assert_wrote_nothing();

    let tenant = User::with_roles(plane, &[]);
    let mut config: Value =
        serde_json::from_slice(&std::fs::read(tenant.file("kubeconfig")).unwrap()).unwrap();
    config["contexts"][0]["context"]["namespace"] = "habitual".into();
    tenant.write("kubeconfig", &config.to_string());
    assert_eq!(
        tenant
            .run("scan", 4)
            .mentions("only your context's namespace, habitual")
            .json["targets"][0]["name"],
        "habitual"
    );

    assert_eq!(
        user.text("teardown -n habitual --yes -o name", 0).stdout,
        "namespace/habitual\n"
    );
    assert_gone(plane, "habitual");
}
