//! A team says once what its own finalizers do.

use crate::harness::*;

fn catalog(finalizer: &str, leak: &str) -> String {
    json!({"format": 1, "controllers": [{"owner": "Ours", "finalizers": [{"name": finalizer, "leak": leak}]}]}).to_string()
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn the_clusters_catalog_is_used_named_carried_and_overridden_and_a_broken_one_is_an_error() {
    let plane = &*Plane::from_pool();
    let user = User::bare(plane);
    for name in ["fig", "plum"] {
        scenes::orphaned_widgets(plane, name, &format!("{name}.test"), 1);
    }
    plane.wedge(&["fig", "plum"]);
    user.run("fix fig --yes --grace 0s", 3)
        .mentions("unknown-leaks");

    // The entry that `explain` prints is a catalog, once it is filled in.
    let notes = items_of(&user.run("explain fig --grace 0s", 3).json["notes"]);
    let (_, entry) = notes
        .iter()
        .find_map(|note| note.split_once("data: "))
        .unwrap();
    let labels = json!({"labels": {"unwedge.io/catalog": "true"}});
    let ours = plane.create(with(
        config_map("kube-system/ours"),
        json!({"metadata": labels}),
    ));
    let publish = |text: &str| plane.patch(&ours, json!({"data": {"fig.yaml": text}}));
    plane.patch(&ours, json!({"data": null}));
    user.run("scan fig", 1)
        .mentions("kube-system/ours holds no catalog file");
    publish(entry);
    user.run("fix fig --yes --allow all", 1)
        .mentions("kube-system/ours, key fig.yaml");
    user.assert_wrote_nothing();
    user.run("restore --yes", 0);

    publish(&format!("\u{feff}{}\r\n", entry.replace("LEAK", "data")));
    let class = |run: Run| {
        text(
            &run.json["leaks"]
                .get(0)
                .map_or("none".into(), |leak| leak["class"].clone()),
        )
    };
    let scan = user.run("scan fig --grace 0s", 3);
    assert_eq!(
        scan.json["catalogs"],
        json!(["ConfigMap kube-system/ours, key fig.yaml"])
    );
    assert_eq!(class(scan), "data");
    apply(&user, include_str!("../../deploy/rbac-read.yaml"));
    let auditor = User::with_roles(plane, &["unwedge-read"]);
    assert_eq!(
        auditor.spawn("scan fig").wait().json["catalogs"]
            .as_array()
            .map(Vec::len),
        Some(1)
    );

    user.write("env.yaml", &catalog("fig.test/cleanup", "external"));
    user.write("flag.yaml", &catalog("fig.test/cleanup", "in-cluster"));
    let with_variable = |paths: &str, line: &str, code| {
        user.shell(&format!(
            "UNWEDGE_CATALOG={paths} unwedge {line} --grace 0s -o json"
        ))
        .ends(code)
    };
    assert_eq!(class(with_variable("env.yaml", "scan fig", 3)), "external");
    assert_eq!(
        class(with_variable("env.yaml", "scan fig --catalog flag.yaml", 3)),
        "in-cluster"
    );
    with_variable("env.yaml:absent.yaml", "scan fig", 1)
        .mentions("absent.yaml")
        .mentions("UNWEDGE_CATALOG");

    user.text("snapshot fig --file saved.json", 0);
    publish(&entry.replace("LEAK", "none"));
    assert_eq!(
        class(user.run("scan fig --grace 0s --from saved.json", 3)),
        "data"
    );

    // A plan is applied where the file is not, and is not applied once the cluster's catalog says worse.
    user.write("plum.yaml", &catalog("plum.test/cleanup", "none"));
    with_variable(
        "plum.yaml",
        "fix fig plum --dry-run --plan-out plan.yaml",
        3,
    );
    std::fs::remove_file(user.file("plum.yaml")).unwrap();
    publish(&entry.replace("LEAK", "data"));
    user.run("apply plan.yaml --yes", 3);
    plane.patch(&ours, json!({"metadata": {"labels": null}}));
    let withdrawn = user.run("apply plan.yaml --dry-run", 3);
    assert_eq!(withdrawn.json["catalogs"], json!(["plum.yaml"]));
    plane.patch(&ours, json!({"metadata": labels}));
    assert!(plane.exists(&ns("fig")));
    assert_gone(plane, "plum");
    publish(&entry.replace("LEAK", "none"));
    assert_eq!(user.run("fix fig --yes --grace 0s", 0).leaks(), NONE);
    assert_gone(plane, "fig");
}

fn items_of(list: &Value) -> Vec<String> {
    list.as_array().unwrap().iter().map(text).collect()
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn no_write_is_made_in_silence_without_the_teams_catalog() {
    let (plane, user) = (shared(), User::bare(shared()));
    scenes::orphaned_widgets(plane, "sloe", "sloe.test", 1);
    plane.wedge(&["sloe"]);
    user.write("own.yaml", &catalog("sloe.test/cleanup", "none"));
    let fix = |status: u16, code| {
        let proxy = intercept(plane, move |_, request| {
            request
                .path
                .contains("kube-system/configmaps")
                .then(|| testbed::proxy::status(status, "not now"))
        });
        user.run(
            &format!("fix sloe --yes --catalog own.yaml --server {}", proxy.url),
            code,
        )
    };
    fix(500, 1).mentions("ConfigMaps in kube-system could not be listed");
    user.assert_wrote_nothing();
    assert!(
        fix(403, 0)
            .stderr
            .starts_with("warning: the catalog's ConfigMaps")
    );
    assert_gone(plane, "sloe");
}
