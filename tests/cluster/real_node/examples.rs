//! The Job, the CronJob and the Helm hook that we ship, in real containers.

use std::fs;
use std::path::Path;

use testbed::node::csi::{self, Driver};
use testbed::node::{self, Node, shell};
use testbed::operator::Operator;
use testbed::server::{Reply, Server};

use super::on_a_node;
use crate::harness::*;

const DRIVER: &str = "logs.csi.test";
const IMAGE: &str = "localhost/unwedge:1";

#[test]
#[ignore = "takes root: scripts/test-node"]
fn the_cron_job_reports_the_job_tears_down_and_the_hook_empties_its_release() {
    on_a_node(&[], |node| {
        let user = User::admin(node);
        let _driver = Driver::start(node, DRIVER);
        assert_eq!(node::import_program(&program()), IMAGE);
        let restricted =
            json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
        node.create(object("v1", "Namespace", "unwedge", restricted));
        apply(&user, include_str!("../../../deploy/rbac-read.yaml"));
        apply(&user, include_str!("../../../deploy/rbac-repair.yaml"));
        node.namespace("web");
        let bystander = scenes::load_balancer(node, "web", "web-1.elb.test");
        node.wedge(&["web"]);
        std::thread::scope(|scope| {
            scope.spawn(|| cron_job(node));
            scope.spawn(|| job(node));
            scope.spawn(|| hook(node));
        });
        assert!(node.exists(&bystander));
    });
}

/// Waits for a Job's end. Returns its last container's exit code.
fn exit_code(node: &Node, job: &str) -> Value {
    let pods = || {
        node.list(&format!(
            "{}/pods?labelSelector=job-name%3D{job}",
            ns("unwedge")
        ))
    };
    let ended =
        |pod: &Value| pod["status"]["phase"] == "Succeeded" || pod["status"]["phase"] == "Failed";
    eventually("the Job has ended", || pods().iter().any(ended));
    pods()[0]["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"].take()
}

fn cron_job(node: &Node) {
    let user = User::admin(node);
    let (sender, pushed) = std::sync::mpsc::channel();
    let gateway = Server::plain(move |request| {
        sender.send(request).unwrap();
        Reply::Send(200, String::new(), Vec::new())
    });
    node.expose(gateway.url.trim_start_matches("http://"));
    let manifest = include_str!("../../../deploy/cronjob.yaml")
        .replace("REPLACE_WITH_YOUR_IMAGE", IMAGE)
        .replace(
            "curlimages/curl:8.11.1",
            &node::import_program(Path::new("/usr/bin/curl")),
        )
        .replace(
            "- --in-cluster",
            "- --in-cluster\n                - --grace=0s",
        )
        .replace("http://REPLACE_WITH_THE_PUSHGATEWAY", &gateway.url);
    apply(&user, &manifest);
    user.shell("kubectl create job now --from=cronjob/unwedge-audit -n unwedge")
        .ends(0);
    assert_eq!(exit_code(node, "now"), 0);
    let request = pushed.recv().unwrap();
    let metrics = String::from_utf8(request.body).unwrap();
    let finding = r#"namespace="web",cause="finalizer",severity="high"} 1"#;
    assert!(
        request.method == "PUT" && metrics.contains(finding),
        "{metrics}"
    );
}

fn job(node: &Node) {
    let user = User::admin(node);
    let widgets = scenes::orphaned_widgets(node, "shop", "acme.test", 2);
    let disk = csi::provision(node, DRIVER, "unwedge/unwedge-log", "Retain");
    let manifest = include_str!("../../../deploy/job.yaml")
        .replace("REPLACE_WITH_YOUR_IMAGE", IMAGE)
        .replace(
            "REPLACE_WITH_THE_NAMESPACE",
            "shop\n            - --grace=0s",
        );
    apply(&user, &manifest);
    assert_eq!(exit_code(node, "unwedge-teardown"), 3);
    user.shell("kubectl logs -n unwedge job/unwedge-teardown")
        .ends(0)
        .mentions("--allow unknown-leaks");
    assert!(widgets.iter().all(|path| node.exists(path)));

    let allowed = manifest.replace("- --yes", "- --yes\n            - --allow=unknown-leaks");
    apply(
        &user,
        &allowed.replace("name: unwedge-teardown", "name: allowed"),
    );
    assert_eq!(exit_code(node, "allowed"), 0);
    assert_gone(node, "shop");
    assert!(
        fs::read_to_string(disk.join("audit.jsonl"))
            .unwrap()
            .contains("remove-finalizer")
    );
}

fn hook(node: &Node) {
    let user = User::admin(node);
    let mut objects = operator("cedar/cedar-operator", "cedar.test", 1).to_vec();
    let mut pod = shell("trap exit TERM; sleep 9999 & wait", None);
    pod["serviceAccountName"] = "cedar-operator".into();
    objects[3]["spec"]["template"]["spec"] = pod;
    objects.push(crd("cedar.test", "Widget"));
    for (index, object) in objects.iter().enumerate() {
        user.write(
            &format!("cedar/templates/{index}.yaml"),
            &object.to_string(),
        );
    }
    user.write(
        "cedar/Chart.yaml",
        "{apiVersion: v2, name: cedar, version: 1.0.0}",
    );
    user.write(
        "cedar/templates/hook.yaml",
        include_str!("../../../examples/helm/pre-delete.yaml"),
    );
    node.namespace("cedar");
    let disk = csi::disk(node, DRIVER, "cedar/records");
    let values = format!("unwedge.image={IMAGE},unwedge.provisioned=keep,unwedge.logClaim=records");
    user.shell(&format!(
        "helm install cedar ./cedar -n cedar --wait --set {values}"
    ))
    .ends(0);
    node.create(widget("cedar.test", "default/w"));
    let running = Operator::of_widgets("cedar.test", Some("cedar/cedar-operator"), 2).start(node);

    user.shell("helm uninstall cedar -n cedar --wait --timeout 2m")
        .ends(0);
    assert!(running.cleaned() == ["w"] && !node.exists(&path(&crd("cedar.test", "Widget"))));
    assert!(!node.exists(&format!(
        "/apis/{RBAC}/clusterrolebindings/cedar-cedar-empty"
    )));
    assert!(disk.join("audit.jsonl").exists());
}
