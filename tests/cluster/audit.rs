//! `audit`, live and from files. It sees the whole cluster, so each test has a control plane of its own.

use testbed::browser::Browser;
use testbed::programs;

use crate::harness::*;

fn namespace(plane: &Plane, name: &str, metadata: Value) {
    plane.create(object(
        "v1",
        "Namespace",
        name,
        json!({"metadata": metadata}),
    ));
}

fn cluster_scoped(plane: &Plane, group: &str, kind: &str, name: &str) {
    let mut definition = crd(group, kind);
    definition["spec"]["scope"] = "Cluster".into();
    plane.create_all([
        definition,
        object(&format!("{group}/v1"), kind, name, json!({})),
    ]);
}

fn plant_rancher(plane: &Plane) {
    cluster_scoped(plane, "management.cattle.io", "Cluster", "c-live1");
    cluster_scoped(plane, "management.cattle.io", "User", "u-live");
    for name in [
        "c-live1",
        "c-dead1",
        "c-live1-p-live",
        "c-live1-p-dead",
        "p-older",
        "u-live",
        "u-dead",
        "local",
    ] {
        namespace(
            plane,
            name,
            json!({"annotations": {"management.cattle.io/system-namespace": "true"}}),
        );
    }
    namespace(plane, "c-sharp", json!({}));
    let project = |name, rest| object("management.cattle.io/v3", "Project", name, rest);
    let mut definition = crd("management.cattle.io", "Project");
    definition["spec"]["versions"][0]["name"] = "v3".into();
    plane.create_all([
        definition,
        project(
            "c-live1/p-live",
            json!({"status": {"backingNamespace": "c-live1-p-live"}}),
        ),
        project("c-live1/p-older", json!({})),
    ]);
    plane.create_all([
        crd("fleet.cattle.io", "Cluster"),
        object("fleet.cattle.io/v1", "Cluster", "default/live", json!({})),
    ]);
    cluster_scoped(plane, "team.test", "Preview", "live");
    for name in ["live", "dead"] {
        let annotations = json!({"fleet.cattle.io/cluster-namespace": "default", "fleet.cattle.io/cluster": name});
        namespace(
            plane,
            &format!("cluster-default-{name}"),
            json!({"labels": {"fleet.cattle.io/managed": "true"}, "annotations": annotations}),
        );
        namespace(
            plane,
            &format!("preview-{name}"),
            json!({"labels": {"team.test/preview": name}}),
        );
    }
    namespace(
        plane,
        "fleet-other",
        json!({"labels": {"fleet.cattle.io/managed": "true"}}),
    );
}

#[test]
fn core_each_leftover_is_found_and_no_look_alike_live_or_from_files() {
    let plane = Plane::from_pool();
    let user = User::admin(&plane);
    assert_eq!(user.run("audit", 0).json["findings"], json!([]));
    for role in [
        include_str!("../../deploy/rbac-read.yaml"),
        include_str!("../../deploy/rbac-secrets.yaml"),
        include_str!("../../deploy/rbac-repair.yaml"),
    ] {
        plane.create_all(from_yaml(role));
    }
    let reader = User::with_roles(&plane, &["unwedge-read"]);
    assert_eq!(
        items(&reader.run("audit", 4).json["gaps"])
            .iter()
            .map(|gap| text(&gap["what"]))
            .collect::<Vec<_>>(),
        ["secrets"]
    );
    reader.run("audit --ignore-gap secrets", 0);

    plant_rancher(&plane);
    scenes::orphaned_widgets(&plane, "stuck", "acme.test", 2);
    scenes::orphaned_widgets(&plane, "idle", "acme.test", 1);
    scenes::orphaned_widgets(&plane, "served", "alive.test", 1);
    plane.create_all(operator("default/alive-operator", "alive.test", 0));
    plane.create(webhook(
        "Validating",
        "dead",
        "unused.test",
        to_service("gone/hook"),
    ));
    let role = plane.create(held(
        object(RBAC, "ClusterRole", "held", json!({})),
        &["acme.test/cleanup"],
    ));
    plane.delete(&role);
    let [released, lost, _] = [
        ("released", "Retain"),
        ("lost", "Retain"),
        ("bound", "Delete"),
    ]
    .map(|(name, policy)| {
        let paths = plane.create_all([volume(name, policy), claim(&format!("idle/{name}"), name)]);
        eventually("the claim is bound", || {
            plane.get(&paths[1])["status"]["phase"] == "Bound"
        });
        paths
    });
    plane.delete(&released[1]);
    plane.delete(&lost[0]);
    plane.patch(&lost[0], json!({"metadata": {"finalizers": null}}));
    plane.wedge(&["stuck"]);
    eventually("the storage has settled", || {
        plane.get(&lost[1])["status"]["phase"] == "Lost"
            && plane.get(&released[0])["status"]["phase"] == "Released"
    });

    let auditor = User::with_roles(&plane, &["unwedge-read-secrets"]);
    auditor.write("rules.yaml", include_str!("../samples/rules-v1.yaml"));
    let live = auditor.run("audit --rules rules.yaml", 3);
    assert_eq!(
        live.blamed("leftover-namespace"),
        [
            "c-dead1",
            "c-live1-p-dead",
            "cluster-default-dead",
            "preview-dead",
            "u-dead"
        ]
    );
    assert_eq!(live.blamed("finalizer"), ["held", "w0", "w1"]);
    assert_eq!(
        live.findings("orphaned-finalizer")
            .iter()
            .map(|finding| text(&finding["object"]["namespace"]))
            .collect::<Vec<_>>(),
        ["idle"]
    );
    assert_eq!(
        [
            live.blamed("leftover-volume"),
            live.blamed("lost-claim"),
            live.blamed("webhook-down")
        ],
        [["released"], ["lost"], ["dead"]]
    );
    live.mentions("share-released")
        .mentions("5Gi")
        .mentions("unwedge teardown c-dead1");
    assert_eq!(
        auditor
            .text("audit --rules rules.yaml -o csv", 3)
            .stdout
            .lines()
            .count(),
        items(&live.json["findings"]).len() + 1
    );
    assert_eq!(
        auditor
            .run("audit --grace 1h", 3)
            .blamed("leftover-namespace"),
        NONE
    );
    assert_eq!(
        reader
            .run("audit --fail-on never", 4)
            .blamed("leftover-namespace"),
        NONE
    );
    assert!(auditor.requests().iter().all(Request::is_read));

    auditor.text("snapshot -f saved.json --rules rules.yaml", 0);
    let offline = |line: &str| {
        Started::of(
            auditor
                .command(&format!("{line} -o json"))
                .env("KUBECONFIG", "absent"),
        )
        .ends(3)
    };
    for line in [
        "audit --rules rules.yaml",
        "scan",
        "explain stuck",
        "fix stuck --dry-run",
    ] {
        let replay = offline(&format!("{line} --from saved.json"));
        assert_eq!(
            (&replay.json["findings"], &replay.json["complete"]),
            (&auditor.run(line, 3).json["findings"], &json!(true)),
            "{line}"
        );
    }
    for (format, types) in [("yaml", "ns"), ("json", "widgets.acme.test")] {
        let dump = programs::output(
            user.tool(programs::find("kubectl"))
                .args(["get", types, "-A", "-o", format]),
        );
        auditor.write(&format!("dump/all.{format}"), &dump);
    }
    let dumped = offline("scan --from dump");
    assert_eq!(
        (
            dumped.blamed("finalizer").len(),
            dumped.state(),
            &dumped.json["complete"]
        ),
        (2, "unknown".into(), &json!(false))
    );

    // A rollback takes Fleet's CRDs away, and its namespaces stay.
    plane.delete(&path(&crd("fleet.cattle.io", "Cluster")));
    eventually("both are leftovers", || {
        auditor
            .run("audit", 3)
            .blamed("leftover-namespace")
            .contains(&"cluster-default-live".into())
    });
    // No provisioner runs here, so the bound volume can only be given up.
    let repairer = User::with_roles(&plane, &["unwedge-repair"]);
    assert!(
        repairer
            .run("teardown stuck idle --yes --allow leaks", 0)
            .leaks()
            .contains(&"share-bound".into())
    );
    assert_gone(&plane, "stuck");
}

#[test]
fn untracked_helm_releases_are_found_and_other_teams_are_left_out() {
    let plane = Plane::from_pool();
    let user = User::admin(&plane);
    user.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: empty\nversion: 1.0.0\n",
    );
    let helm = |driver: &str, line: &str| {
        programs::output(
            user.tool(programs::find("helm"))
                .env("HELM_DRIVER", driver)
                .args(line.split(' ')),
        )
    };
    let install = |driver: &str, release: &str, context: Option<&str>| {
        let (namespace, name) = release.split_once('/').unwrap();
        let labels = context
            .map(|context| format!(" --labels MANAGED-BY=HELMSMAN,HELMSMAN_CONTEXT={context}"))
            .unwrap_or_default();
        helm(
            driver,
            &format!("upgrade --install {name} ./chart -n {namespace} --create-namespace{labels}"),
        );
    };
    for release in [
        "shop/web",
        "shop/old",
        "shop/old",
        "shop/by-flux",
        "shop/removed",
        "theirs/app",
    ] {
        install("secret", release, None);
    }
    helm("secret", "uninstall removed -n shop --keep-history");
    install("configmap", "shop/in-configmap", None);
    for (release, context) in [
        ("men/a-stale", "ours"),
        ("men/listed", "ours"),
        ("dropped/forgotten", "ours"),
        ("men/other-team", "theirs"),
    ] {
        install("secret", release, Some(context));
    }
    let spec = json!({"spec": {"releaseName": "by-flux", "storageNamespace": "shop"}});
    plane.create_all([
        crd("helm.toolkit.fluxcd.io", "HelmRelease"),
        object(
            "helm.toolkit.fluxcd.io/v1",
            "HelmRelease",
            "default/x",
            spec,
        ),
    ]);

    user.write(
        "helmfile.yaml",
        "releases:\n- {name: web, namespace: shop, chart: ./chart}\n",
    );
    let mut helmfile = user.tool(programs::find("helmfile"));
    user.write(
        "helmfile.json",
        &programs::output(helmfile.arg("-b").arg(programs::find("helm")).args([
            "list",
            "--output",
            "json",
            "--skip-charts",
        ])),
    );
    user.write("list.txt", "shop/web\n");
    user.write(
        "helmsman.toml",
        "context = 'ours'\n[settings]\nkubeContext = 'testbed'\n[apps.listed]\nnamespace = 'men'\n",
    );
    user.write(
        "helmsman.yaml",
        "context: ours\napps:\n  key: {name: listed, namespace: men}\n",
    );
    let untracked = |flags: &str| {
        let records = user
            .run(&format!("audit {flags}"), 3)
            .blamed("untracked-release");
        records
            .iter()
            .map(|name| name.replace("sh.helm.release.v1.", ""))
            .collect::<Vec<_>>()
    };
    user.text("snapshot -f saved.json", 0);
    for flags in [
        "--desired helmfile.json",
        "--desired list.txt",
        "--desired list.txt --from saved.json",
    ] {
        assert_eq!(untracked(flags), ["in-configmap.v1", "old.v2"]);
    }
    for flags in ["--desired helmsman.toml", "--desired helmsman.yaml"] {
        assert_eq!(untracked(flags), ["a-stale.v1", "forgotten.v1"]);
    }
    let audit = user.run("audit --desired helmsman.yaml", 3);
    let severities: Vec<String> = audit
        .findings("untracked-release")
        .iter()
        .map(|finding| text(&finding["severity"]))
        .collect();
    assert_eq!(severities, ["medium", "low"]);
    assert!(
        !audit
            .mentions("helm uninstall a-stale")
            .stdout
            .contains("uninstall forgotten"),
        "{audit}"
    );
    assert_eq!(
        untracked("--desired list.txt -n theirs"),
        ["app.v1", "in-configmap.v1", "old.v2"]
    );
    user.run("audit --desired list.txt", 3)
        .mentions("helm uninstall old -n shop --kube-context testbed");
    user.write(
        "wrong.yaml",
        "settings: {kubeContext: prod}\napps:\n  a: {namespace: men}\n",
    );
    user.run("audit --desired wrong.yaml", 1)
        .mentions("kube context prod");
}

#[test]
fn a_reader_gets_each_teams_findings_and_storage_in_the_report_and_on_the_page() {
    let plane = Plane::from_pool();
    plane.create_all(from_yaml(include_str!("../../deploy/rbac-secrets.yaml")));
    for (name, team) in [("shop", "web"), ("lake", "data")] {
        namespace(&plane, name, json!({"labels": {"team": team}}));
    }
    let large = with(
        volume("raw", "Retain"),
        json!({"spec": {"capacity": {"storage": "500Gi"}}}),
    );
    let leaked = plane.create_all([large, claim("lake/raw", "raw")]);
    let stuck = plane.create_all([volume("photos", "Delete"), claim("shop/photos", "photos")]);
    eventually("the claims are bound", || {
        [&leaked, &stuck].map(|paths| plane.get(&paths[1])["status"]["phase"] == "Bound")
            == [true; 2]
    });
    plane.patch(
        &stuck[1],
        json!({"metadata": {"finalizers": ["acme.test/cleanup"]}}),
    );
    plane.delete(&leaked[1]);
    plane.wedge(&["shop"]);
    eventually("the volume is released", || {
        plane.get(&leaked[0])["status"]["phase"] == "Released"
    });

    let auditor = User::with_roles(&plane, &["unwedge-read-secrets"]);
    let totals = |line: &str| {
        let mut totals = Vec::new();
        for owner in items(&auditor.run(line, 3).json["owners"]) {
            totals.push(
                ["owner", "findings", "leakedBytes", "atStakeBytes"]
                    .map(|field| owner[field].clone()),
            );
        }
        json!(totals)
    };
    let (web, data) = (
        json!(["web", 1, 0, 5_u64 << 30]),
        json!(["data", 1, 500_u64 << 30, 0]),
    );
    assert_eq!(totals("audit --owner-label team"), json!([web, data]));
    assert_eq!(
        totals("audit --owner-label team -l team=data"),
        json!([data])
    );

    auditor.text(
        "audit --owner-label team -o html --output-file audit.html",
        3,
    );
    let page = &mut Browser::open(&auditor.file("audit.html"));
    assert_eq!(page.visible("#shown"), ["2 of 2 shown"]);
    page.evaluate("owner.value = 'data'; filters.dispatchEvent(new Event('input'))");
    assert_eq!(page.visible(".cause summary b"), ["PersistentVolume raw"]);
    assert_eq!(page.visible("#shown"), ["1 of 2 shown"]);
    auditor.assert_wrote_nothing();
}
