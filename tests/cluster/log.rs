//! After a run: its leaks, and backups that bring a namespace back to work.

use crate::harness::*;
use testbed::kubelet::NODE;

#[test]
fn core_a_teardowns_backup_applies_and_what_comes_back_runs() {
    let (plane, user) = (shared(), User::admin(shared()));
    plane.namespace("undone");
    testbed::kubelet::node(plane, "undone-dead", "Unknown");
    let mut lone = pod_spec("undone-dead", None);
    lone["serviceAccountName"] = "lone".into();
    let mut once = pod_spec(NODE, None);
    once["restartPolicy"] = "Never".into();
    let mut data = claim("undone/data", "");
    data["spec"]["storageClassName"] = "undone".into();
    let disk = |name: &str| {
        let mut disk = volume(name, "Retain");
        disk["spec"]["storageClassName"] = "undone".into();
        plane.create(disk)
    };
    disk("undone-old");
    let [set, data, _, pod, job] = plane
        .create_all([
            workload("StatefulSet", "undone/db", 1, pod_spec(NODE, Some("data"))),
            data,
            object("v1", "ServiceAccount", "undone/lone", json!({})),
            object("v1", "Pod", "undone/lone", json!({"spec": lone})),
            object("batch/v1", "Job", "undone/once", json!({"spec": {"template": {"spec": once}}})),
        ])
        .try_into()
        .unwrap();
    let front = scenes::load_balancer(plane, "undone", "undone.elb.example");
    let works = || plane.get(&data)["status"]["phase"] == "Bound" && plane.get(&set)["status"]["readyReplicas"] == 1;
    eventually("it works", works);
    let address = plane.get(&front)["spec"]["clusterIP"].clone();

    user.run("teardown undone --yes --allow pods,unverified,leaks", 0);
    assert_gone(plane, "undone");
    let backup = user.text("log backup last", 0);
    let kinds = |run: &Run| Vec::from_iter(from_yaml(&run.stdout).iter().map(|object| text(&object["kind"])));
    assert_eq!(
        kinds(backup.mentions("undone/data (was undone-old)"))[..4],
        ["Namespace", "ServiceAccount", "PersistentVolumeClaim", "Service"]
    );
    assert_eq!(kinds(&user.text("log backup last pvc/data -n undone", 0)), ["PersistentVolumeClaim"]);
    user.text("log backup last -n elsewhere", 1).mentions("no such object");

    // Something else has the Service's address by now, and a provisioner has a new volume.
    plane.create(object(
        "v1",
        "Service",
        "default/undone-squatter",
        json!({"spec": {"clusterIP": address, "ports": [{"port": 80}]}}),
    ));
    disk("undone-new");
    apply(&user, &backup.stdout);
    eventually("it works again", works);
    assert_eq!(
        (&plane.get(&data)["spec"]["volumeName"], &plane.get(&pod)["spec"]["nodeName"]),
        (&json!("undone-new"), &Value::Null)
    );
    assert!(plane.exists(&job) && plane.exists(&front));

    let open = |line: &str| user.run(line, 0).leaks();
    assert_eq!([open("log leaks --since 1h"), open("log leaks --since 0s")], [vec!["undone.elb.example"], vec![]]);
    user.text("log leaks --cleaned undone.elb", 1).mentions("nothing was recorded");
    user.text("log leaks --cleaned undone.elb.example", 0);
    assert_eq!(open("log leaks"), NONE);
    user.text("log verify", 0);
    user.text("log show last", 0).mentions("teardown, exit 0");
}
