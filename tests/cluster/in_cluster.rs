//! The examples in deploy/, each run in an empty root that holds only what a kubelet would put there.

use std::fs;
use std::path::Path;
use std::process::Command;

use testbed::programs;
use testbed::server::{Reply, Server};

use crate::fleet::check_metrics;
use crate::harness::*;

/// Runs a pod's container of ours, with its service account. Only the libraries of a build that is not static are added.
fn run_pod(plane: &Plane, root: &Path, pod: &Value, container: &Value) -> Started {
    let place = |path: &str| {
        let path = root.join(path.trim_start_matches('/'));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    };
    fs::copy(program(), place("unwedge")).unwrap();
    let libraries =
        String::from_utf8(Command::new("ldd").arg(program()).output().unwrap().stdout).unwrap();
    for library in libraries
        .split_whitespace()
        .filter(|word| word.starts_with('/'))
    {
        fs::copy(library, place(library)).unwrap();
    }
    let account = format!(
        "{}/serviceaccounts/{}/token",
        ns("unwedge"),
        text(&pod["serviceAccountName"])
    );
    let token = text(&plane.must("POST", &account, &json!({"spec": {}}))["status"]["token"]);
    for (name, content) in [
        ("token", token.as_str()),
        ("ca.crt", &plane.certificate),
        ("namespace", "unwedge"),
    ] {
        fs::write(
            place(&format!(
                "var/run/secrets/kubernetes.io/serviceaccount/{name}"
            )),
            content,
        )
        .unwrap();
    }
    items(&container["volumeMounts"])
        .iter()
        .for_each(|mount| fs::create_dir_all(place(&text(&mount["mountPath"]))).unwrap());
    let mut command = Command::new("unshare");
    command
        .env_clear()
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env(
            "KUBERNETES_SERVICE_PORT",
            plane.url.rsplit(':').next().unwrap(),
        );
    command
        .args(["-r", "--root"])
        .arg(root)
        .arg("/unwedge")
        .args(items(&container["args"]).iter().map(text));
    Started::of(command.args(["--grace", "0s"]))
}

#[test]
fn the_cron_job_reports_and_the_job_tears_down() {
    let plane = &*Plane::from_pool();
    let (user, root) = (User::admin(plane), tempfile::tempdir().unwrap());
    let widgets = scenes::orphaned_widgets(plane, "shop", "acme.test", 2);
    plane.namespace("web");
    let bystander = scenes::load_balancer(plane, "web", "web-1.elb.test");
    plane.wedge(&["web"]);
    plane.create(object(
        "v1",
        "Namespace",
        "unwedge",
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}),
    ));
    let (sender, pushed) = std::sync::mpsc::channel();
    let gateway = Server::plain(move |request| {
        sender.send(request).unwrap();
        Reply::Send(200, String::new(), Vec::new())
    });
    apply(&user, include_str!("../../deploy/rbac-read.yaml"));
    apply(
        &user,
        &include_str!("../../deploy/cronjob.yaml")
            .replace("http://REPLACE_WITH_THE_PUSHGATEWAY", &gateway.url),
    );
    apply(&user, include_str!("../../deploy/rbac-repair.yaml"));
    apply(
        &user,
        &include_str!("../../deploy/job.yaml").replace("REPLACE_WITH_THE_NAMESPACE", "shop"),
    );
    eventually("the Job's pod is admitted", || {
        !plane.list(&format!("{}/pods", ns("unwedge"))).is_empty()
    });

    let jobs = "/apis/batch/v1/namespaces/unwedge";
    let pod = &plane.get(&format!("{jobs}/cronjobs/unwedge-audit"))["spec"]["jobTemplate"]["spec"]
        ["template"]["spec"];
    plane.create(object("v1", "Pod", "unwedge/audit", json!({"spec": pod})));
    run_pod(plane, root.path(), pod, &pod["initContainers"][0]).ends(0);
    let arguments = items(&pod["containers"][0]["args"])
        .into_iter()
        .map(|word| text(&word).replace("@/", "@"));
    programs::output(user.tool("curl").args(arguments).current_dir(root.path()));
    let request = pushed.recv().unwrap();
    let metrics = String::from_utf8(request.body).unwrap();
    assert!(
        request.method == "PUT"
            && metrics.contains(r#"namespace="web",cause="finalizer",severity="high"} 1"#),
        "{metrics}"
    );
    check_metrics(&user, &metrics);
    assert!(widgets.iter().all(|path| plane.exists(path)));

    let pod = &plane.get(&format!("{jobs}/jobs/unwedge-teardown"))["spec"]["template"]["spec"];
    let claim = text(&pod["volumes"][0]["persistentVolumeClaim"]["claimName"]);
    assert!(plane.exists(&format!("{}/persistentvolumeclaims/{claim}", ns("unwedge"))));
    let mut container = pod["containers"][0].clone();
    run_pod(plane, root.path(), pod, &container).ends(3);
    container["args"]
        .as_array_mut()
        .unwrap()
        .push("--allow=unknown-leaks".into());
    run_pod(plane, root.path(), pod, &container).ends(0);
    assert_gone(plane, "shop");
    assert!(plane.exists(&bystander));
    let log = fs::read_to_string(root.path().join("var/log/unwedge/audit.jsonl")).unwrap();
    assert!(log.contains("remove-finalizer"), "{log}");
}
