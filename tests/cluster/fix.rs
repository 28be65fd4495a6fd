//! `scan`, `explain` and `fix` on the plain case, and the guards around a write.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

#[test]
fn core_an_uninstalled_operators_objects_are_cleared_and_nothing_else_is_touched() {
    let (plane, user) = (shared(), User::admin(shared()));
    scenes::orphaned_widgets(plane, "shop", "acme.test", 30);
    let bystanders = scenes::orphaned_widgets(plane, "shop-prod", "acme.test", 2);
    plane.wedge(&["shop", "shop-prod"]);
    let before: Vec<Value> = bystanders.iter().map(|path| plane.get(path)).collect();

    let scan = user.run("scan shop", 3);
    assert_eq!(
        (scan.blamed("finalizer").len(), scan.state().as_str()),
        (30, "gone")
    );
    assert_eq!(
        scan.json["cluster"],
        json!({"context": "testbed", "server": plane.url, "uid": plane.get(&ns("kube-system"))["metadata"]["uid"]})
    );
    for line in ["scan shop", "explain shop", "fix shop --dry-run"] {
        let screen = user.text(line, 3);
        screen
            .mentions("30 Widgets")
            .mentions(&plane.url)
            .mentions("unwedge fix shop");
        assert!(
            screen.stdout.lines().all(|line| line.chars().count() <= 80)
                && screen.stdout.lines().count() < 24,
            "{screen}"
        );
    }
    user.text("explain shop -o markdown", 3)
        .mentions("```mermaid\nflowchart LR");
    assert_eq!(
        from_yaml(&user.text("scan shop -o yaml", 3).stdout)[0]["findings"],
        scan.json["findings"]
    );
    user.assert_wrote_nothing();

    let fix = user.run("fix shop --yes --reason INC-1", 0);
    assert_eq!(
        (fix.did("remove-finalizer").len(), fix.did("finalize").len()),
        (30, 0)
    );
    assert_eq!(
        fix.finding("finalizer")["id"],
        scan.finding("finalizer")["id"]
    );
    assert_gone(plane, "shop");
    assert_eq!(
        bystanders
            .iter()
            .map(|path| plane.get(path))
            .collect::<Vec<_>>(),
        before
    );
    let writes = user.writes();
    assert!(
        writes
            .iter()
            .all(|write| format!("{}/", write.path).contains("/namespaces/shop/")),
        "{writes:?}"
    );
    assert_eq!(
        user.log()
            .iter()
            .filter(|record| record["type"] == "intent")
            .count(),
        writes.len()
    );

    user.run("fix shop --yes", 0);
    assert_eq!(user.writes().len(), writes.len());
    user.text("log list", 0).mentions("INC-1");
    user.text("log show last", 0)
        .mentions("remove finalizer acme.test/cleanup from Widget shop/w7");
    user.text("log verify", 0);
    assert_eq!(
        fs::metadata(user.log_path()).unwrap().permissions().mode() & 0o777,
        0o600
    );
    // The name can be used again, and the backup brings the objects back.
    apply(&user, &user.text("log backup last", 0).stdout);
    assert_eq!(
        plane.get("/apis/acme.test/v1/namespaces/shop/widgets/w7")["spec"]["size"],
        1
    );

    fs::write(
        user.log_path(),
        fs::read_to_string(user.log_path())
            .unwrap()
            .replacen("INC-1", "INC-2", 1),
    )
    .unwrap();
    user.text("log verify", 1).mentions("edited");
}

#[test]
fn core_a_namespaces_own_finalizers_go_one_at_a_time() {
    let (plane, user) = (shared(), User::admin(shared()));
    let rest =
        json!({"metadata": {"labels": {"team": "own"}}, "spec": {"finalizers": ["inspec.test/b"]}});
    plane.create(held(
        object("v1", "Namespace", "own", rest),
        &["inmeta.test/a"],
    ));
    plane.wedge(&["own"]);
    assert_eq!(user.run("scan own", 3).findings("finalizer").len(), 2);

    user.run("fix -l team=own --yes --finalizer inspec.test/b", 3)
        .mentions("not named with --finalizer");
    let left = plane.get(&ns("own"));
    assert_eq!(
        (
            &left["metadata"]["finalizers"],
            &left["metadata"]["labels"]["team"]
        ),
        (&json!(["inmeta.test/a"]), &json!("own"))
    );
    assert!(items(&left["spec"]["finalizers"]).is_empty());
    user.run("fix -l team=own --yes", 0);
    assert_gone(plane, "own");
    user.run("fix -l team=own --yes", 0)
        .mentions("No Terminating namespace matches");
}

#[test]
fn the_server_sees_no_write_when_a_guard_stops_the_run() {
    let (plane, user) = (shared(), User::admin(shared()));
    scenes::orphaned_widgets(plane, "guarded", "guard.test", 1);
    scenes::orphaned_widgets(plane, "guarded-live", "guard.test", 1);
    plane.wedge(&["guarded"]);
    user.run("fix guarded --yes --context tstbed", 1)
        .mentions("it has: testbed");
    user.run("fix guarded --yes --audit-log kubeconfig/log", 1)
        .mentions("cannot write the audit log");
    user.run("fix guarded --yes --audit-log /dev/full", 1);
    for empty in [
        "fix '' --yes",
        "fix -l '' --yes",
        "teardown -l '' --yes",
        "teardown '' --yes",
        "fix guarded --context ''",
    ] {
        assert!(user.run(empty, 2).json["error"].is_string());
    }
    assert!(user.requests().is_empty());
    user.run("fix guarded", 2).mentions("pass --yes");
    assert!(user.requests().iter().all(Request::is_read));
    user.run("fix guarded --yes --expect-cluster another", 1);
    user.run("fix guarded guarded-live --yes", 2)
        .mentions("unwedge teardown guarded-live")
        .mentions("unwedge fix -n guarded-live");
    user.run("fix widgets.guard.test/w0 -n guarded-live --yes", 2);
    user.run("teardown kube-system --yes", 2);
    assert_eq!(
        user.run("fix guarded --dry-run", 3).json["steps"][0]["outcome"],
        "planned"
    );
    for name in ["guarded", "guarded-live"] {
        plane.patch(
            &ns(name),
            json!({"metadata": {"labels": {"unwedge.io/protect": "true", "team": "guarded"}}}),
        );
        user.run(&format!("teardown {name} --yes --allow all"), 2)
            .mentions("protected");
    }
    user.run("fix guarded --yes --allow all", 2);
    user.run("teardown -l team=guarded --yes", 2);
    user.run("fix -l team=guarded --yes --allow all", 3)
        .mentions("is labelled unwedge.io/protect=true");
    user.assert_wrote_nothing();
    assert_eq!(
        plane.get("/apis/guard.test/v1/namespaces/guarded/widgets/w0")["metadata"]["finalizers"],
        json!(["guard.test/cleanup"])
    );
}

#[test]
fn an_object_recreated_just_before_the_write_is_left_alone() {
    let (plane, user) = (shared(), User::admin(shared()));
    let path = scenes::orphaned_widgets(plane, "reborn", "reborn.test", 1).remove(0);
    plane.delete(&path);
    let target = path.clone();
    let proxy = testbed::proxy::start(plane, move |api, request| {
        if request.path == format!("{target}?fieldManager=unwedge")
            && String::from_utf8_lossy(&request.body).contains("remove")
        {
            api.patch(&target, json!({"metadata": {"finalizers": null}}));
            api.create(widget("reborn.test", "reborn/w0"));
        }
        testbed::proxy::forward(api, &request)
    });
    let fix = user.run(
        &format!(
            "fix widget.reborn.test/w0 -n reborn --yes --server {}",
            proxy.url
        ),
        0,
    );
    assert_eq!(fix.did("remove-finalizer"), NONE);
    fix.mentions("skipped: remove finalizer");
    assert_eq!(
        plane.get(&path)["metadata"]["finalizers"],
        json!(["reborn.test/cleanup"])
    );
}

#[test]
fn core_a_user_without_list_rights_gets_gaps_and_no_clean_bill() {
    let plane = shared();
    scenes::orphaned_widgets(plane, "hidden", "hidden.test", 1);
    plane.wedge(&["hidden"]);
    let viewer = User::with_roles(plane, &["view"]);
    let scan = viewer.run("scan hidden", 3);
    assert_eq!(scan.json["complete"], false);
    assert!(
        items(&scan.json["gaps"])
            .iter()
            .any(|gap| gap["what"] == "widgets.hidden.test" && gap["why"] == "forbidden")
    );
    viewer.run("scan never-existed", 4);
    viewer.run("fix never-existed --yes", 4);
    assert_eq!(
        User::with_roles(plane, &[]).run("scan", 4).json["gaps"][0]["what"],
        "namespaces"
    );
}

#[test]
fn hostile_names_stay_text_in_every_output_url_and_command() {
    let (plane, user) = (shared(), User::admin(shared()));
    let name = "=cmd|x $(id) `a` ?#*[l](u) <b>\u{1b}[31m\u{9b}";
    let path = plane.create(held(
        object(RBAC, "ClusterRole", name, json!({})),
        &["odd.test/x"],
    ));
    plane.delete(&path);
    let target = format!("clusterrole/{name}");
    let explain =
        |format: &str| Started::of(user.command("explain").args([&target, "-o", format])).ends(3);
    for format in ["table", "wide", "json", "yaml", "markdown"] {
        assert!(
            !explain(format).stdout.contains(['\u{1b}', '\u{9b}']),
            "{format}"
        );
    }
    explain("markdown").mentions("`?#*[l](u`) `<b>");
    user.text("audit -o csv", 3).mentions(",'=cmd|x");
    // The suggested command, run by a real shell, reaches exactly this object.
    let next = text(&explain("json").json["next"]);
    Started::of(user.tool("bash").args(["-c", &format!("{next} --yes")])).ends(0);
    assert!(!plane.exists(&path));
}

#[test]
fn kubectl_runs_it_as_a_plugin_and_short_names_work() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("plugin");
    let path = plane.create(held(
        config_map("plugin/c"),
        &["plugin.test/x", "plugin.test/x"],
    ));
    plane.delete(&path);
    let kubectl = |line: &str| {
        Started::of(
            user.tool(testbed::programs::find("kubectl"))
                .args(line.split(' ')),
        )
    };
    kubectl("unwedge scan plugin --grace 1h")
        .ends(0)
        .mentions("Not being deleted: plugin");
    kubectl("unwedge explain cm/c -n plugin --grace 0s")
        .ends(3)
        .mentions("kubectl unwedge fix configmaps/c -n plugin");
    kubectl("unwedge fix cm/c -n plugin --grace 0s --yes --allow unknown-leaks").ends(0);
    assert!(!plane.exists(&path) && !plane.is_deleting(&ns("plugin")));
}
