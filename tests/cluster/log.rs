//! After a run: its leaks, and backups that bring a namespace back to work.

use testbed::kubelet::NODE;

use crate::harness::*;

#[test]
fn core_a_teardowns_backup_applies_and_what_comes_back_runs() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("revenant");
    testbed::kubelet::node(plane, "revenant-dead", "Unknown");
    let mut lone = pod_spec("revenant-dead", None);
    lone["serviceAccountName"] = "lone".into();
    let mut once = pod_spec(NODE, None);
    once["restartPolicy"] = "Never".into();
    let mut data = claim("revenant/data", "");
    data["spec"]["storageClassName"] = "revenant".into();
    let disk = |name: &str| {
        let mut disk = volume(name, "Retain");
        disk["spec"]["storageClassName"] = "revenant".into();
        plane.create(disk)
    };
    disk("revenant-old");
    let [set, data, _, pod, job] = plane
        .create_all([
            workload(
                "StatefulSet",
                "revenant/db",
                1,
                pod_spec(NODE, Some("data")),
            ),
            data,
            object("v1", "ServiceAccount", "revenant/lone", json!({})),
            object("v1", "Pod", "revenant/lone", json!({"spec": lone})),
            object(
                "batch/v1",
                "Job",
                "revenant/once",
                json!({"spec": {"template": {"spec": once}}}),
            ),
        ])
        .try_into()
        .unwrap();
    let front = scenes::load_balancer(plane, "revenant", "revenant.elb.example");
    let works = || {
        plane.get(&data)["status"]["phase"] == "Bound"
            && plane.get(&set)["status"]["readyReplicas"] == 1
    };
    eventually("it works", works);
    let address = plane.get(&front)["spec"]["clusterIP"].clone();

    user.run("teardown revenant --yes --allow pods,unverified,leaks", 0);
    assert_gone(plane, "revenant");
    let backup = user.text("log backup last", 0);
    let kinds = |run: &Run| {
        Vec::from_iter(
            from_yaml(&run.stdout)
                .iter()
                .map(|object| text(&object["kind"])),
        )
    };
    assert_eq!(
        kinds(backup.mentions("revenant/data (was revenant-old)"))[..4],
        [
            "Namespace",
            "ServiceAccount",
            "PersistentVolumeClaim",
            "Service"
        ]
    );
    assert_eq!(
        kinds(&user.text("log backup last pvc/data -n revenant", 0)),
        ["PersistentVolumeClaim"]
    );
    user.text("log backup last -n elsewhere", 1)
        .mentions("no such object");

    // Something else has the Service's address by now, and a provisioner has a new volume.
    plane.create(object(
        "v1",
        "Service",
        "default/revenant-squatter",
        json!({"spec": {"clusterIP": address, "ports": [{"port": 80}]}}),
    ));
    disk("revenant-new");
    apply(&user, &backup.stdout);
    eventually("it works again", works);
    assert_eq!(
        (
            &plane.get(&data)["spec"]["volumeName"],
            &plane.get(&pod)["spec"]["nodeName"]
        ),
        (&json!("revenant-new"), &Value::Null)
    );
    assert!(plane.exists(&job) && plane.exists(&front));

    let open = |line: &str| user.run(line, 0).leaks();
    let on_node = "revenant/lone on node revenant-dead";
    assert_eq!(
        [open("log leaks --since 1h"), open("log leaks --since 0s")],
        [vec!["revenant.elb.example", on_node], vec![]]
    );
    user.text("log leaks --cleaned revenant.elb", 1)
        .mentions("nothing was recorded");
    user.text("log leaks --cleaned revenant.elb.example", 0);
    assert_eq!(open("log leaks"), [on_node]);
    user.text("log verify", 0);
    user.text("log show last", 0).mentions("teardown, exit 0");
}

#[test]
fn a_log_that_an_earlier_release_began_is_added_to_and_a_removed_run_is_missed() {
    let (plane, user) = (shared(), User::admin(shared()));
    let old = include_str!("../samples/log-v1/audit.jsonl");
    let backups = include_str!("../samples/log-v1/backups/20261225-073536-0cb1d2.jsonl");
    user.write(".local/state/unwedge/audit.jsonl", old);
    user.write(
        ".local/state/unwedge/backups/20261225-073536-0cb1d2.jsonl",
        backups,
    );
    let mut runs = vec!["20261225-073536-0cb1d2".to_owned()];
    for name in ["ledger-1", "ledger-2"] {
        plane.namespace(name);
        runs.push(text(
            &user.run(&format!("teardown {name} --yes"), 0).json["run"],
        ));
    }
    user.text("log verify", 0).mentions("3 runs");
    user.text("log backup 20261225", 0).mentions("kind: Widget");
    let whole = std::fs::read_to_string(user.log_path()).unwrap();
    for run in &runs[..2] {
        let rest: String = whole
            .split_inclusive('\n')
            .filter(|line| !line.contains(run))
            .collect();
        std::fs::write(user.log_path(), rest).unwrap();
        user.text("log verify", 1).mentions("removed");
    }
    std::fs::write(user.log_path(), "").unwrap();
    user.text("log verify", 1).mentions("is empty");
}

#[test]
fn a_plan_or_snapshot_that_cannot_be_saved_leaves_the_old_file_whole() {
    use std::os::unix::ffi::OsStrExt;
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("precious");
    user.write("old", "reviewed");
    let catalog = std::ffi::OsStr::from_bytes(b"caf\xe9.yaml");
    std::fs::write(
        user.home.path().join(catalog),
        "format: 1\ncontrollers: []\n",
    )
    .unwrap();
    let line = "teardown precious --dry-run --plan-out old";
    let unserialisable = Started::of(user.command(line).arg("--catalog").arg(catalog)).ends(1);
    assert!(!unserialisable.stdout.contains("Saved"), "{unserialisable}");
    for line in [line, "snapshot precious -f old"] {
        let limited = format!("(trap '' XFSZ; ulimit -f 0; unwedge {line}) 2>&1 | cat");
        user.shell(&limited).wait().mentions("cannot write old");
        assert_eq!(
            std::fs::read_to_string(user.file("old")).unwrap(),
            "reviewed"
        );
    }
    user.run(line, 0);
    user.run("apply old --yes", 0);
    assert_gone(plane, "precious");
}
