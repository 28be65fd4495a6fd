//! What a verdict costs among 10,000 pods, beside one list of them all.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::objects::{RBAC, crd, object, widget, workload};
use testbed::{Plane, Worker, eventually};

use crate::measure::{Bench, CURL, in_parallel, unwedge};

const TEAMS: usize = 100;

/// One object as the server stores it, to be copied under other names.
pub struct Model {
    pub folder: &'static str,
    text: String,
    /// How many there are to ten pods, and to one application.
    pub share: usize,
    each: usize,
}

impl Model {
    pub fn copy(&self, index: usize, teams: usize) -> Value {
        let (application, digest) = (index / self.each, format!("{:032x}", fastrand::u128(..)));
        let text = self
            .text
            .replace("xapp", &format!("shop{application}x"))
            .replace("xteam", &format!("team-{}", application % teams));
        let mut copy: Value =
            serde_json::from_str(&text.replace("xdigest", &digest.repeat(2))).unwrap();
        let name = copy["metadata"]["name"]
            .as_str()
            .unwrap()
            .replace("xserial", &index.to_string());
        (
            copy["metadata"]["name"],
            copy["metadata"]["uid"],
            copy["metadata"]["resourceVersion"],
        ) = (name.into(), digest.into(), "".into());
        copy
    }
}

/// A pod of about 7 KiB, its Deployment, and a RoleBinding. The controller manager must be paused.
pub fn models(plane: &Plane) -> [Model; 3] {
    let labels = json!({"app.kubernetes.io/name": "xapp", "app.kubernetes.io/part-of": "xteam", "app.kubernetes.io/version": "3.1.4"});
    let (probe, size) = (
        json!({"httpGet": {"path": "/ready", "port": 9000}}),
        json!({"cpu": "100m", "memory": "128Mi"}),
    );
    let env: Vec<Value> = (0..18)
        .map(|n| json!({"name": format!("UPSTREAM_{n}"), "value": format!("https://xapp-{n}.xteam.svc:9443/api")}))
        .collect();
    let container = json!({"name": "web", "image": "images.test/xteam/xapp:3.1.4", "env": env, "ports": [{"containerPort": 9000}],
        "livenessProbe": probe, "readinessProbe": probe, "resources": {"limits": size, "requests": size},
        "volumeMounts": [{"name": "settings", "mountPath": "/settings"}]});
    let spec = json!({"nodeName": "n1", "containers": [container], "volumes": [{"name": "settings", "configMap": {"name": "xapp"}}]});
    let mut pod = object(
        "v1",
        "Pod",
        "xteam/xapp-6c9d5b7f4-xserial",
        json!({"metadata": {"labels": labels}, "spec": spec}),
    );
    pod["metadata"]["labels"]["pod-template-hash"] = "6c9d5b7f4".into();
    let mut deployment = workload("Deployment", "xteam/xapp", 5, spec);
    (
        deployment["metadata"]["labels"],
        deployment["spec"]["template"]["metadata"]["labels"],
    ) = (labels.clone(), labels.clone());
    deployment["spec"]["selector"]["matchLabels"] = labels.clone();
    let role =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"});
    let rest = json!({"metadata": {"labels": labels}, "roleRef": role, "subjects": [{"kind": "ServiceAccount", "name": "xapp"}]});
    let paths = plane.create_all([
        pod,
        deployment,
        object(RBAC, "RoleBinding", "xteam/xapp", rest),
    ]);
    let conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(|name| json!({"type": name, "status": "True"}));
    let state = json!({"name": "web", "ready": true, "restartCount": 0, "image": "xapp", "imageID": "sha256:xdigest", "state": {"running": {}}});
    plane.as_manager("kubelet").set_status(
        &paths[0],
        json!({"phase": "Running", "conditions": conditions, "containerStatuses": [state]}),
    );
    plane
        .as_manager("kube-controller-manager")
        .set_status(&paths[1], json!({"replicas": 5, "readyReplicas": 5}));
    let model = |index: usize, folder, share, each| Model {
        folder,
        text: plane.get(&paths[index]).to_string(),
        share,
        each,
    };
    [
        model(0, "pods", 10, 5),
        model(1, "deployments", 2, 1),
        model(2, "rolebindings", 3, 1),
    ]
}

pub fn run() {
    let bench = Bench::start();
    let plane = &bench.0;
    plane.namespace("xteam");
    in_parallel(0..TEAMS, |team| bench.namespace(&format!("team-{team}")));
    in_parallel(0..20, |n| {
        drop(plane.create(crd(&format!("group{n}.test"), "Widget")))
    });
    bench.stick("abandoned", 10, 10);
    bench.namespace("slow");
    plane.create(widget("group19.test", "slow/w"));
    plane.wedge(&["abandoned", "slow"]);
    plane.signal_controllers("STOP");
    let renewal = || json!({"spec": {"holderIdentity": "far-away", "leaseDurationSeconds": 15, "renewTime": format!("{:.6}", jiff::Timestamp::now())}});
    let (api, lease) = (
        plane.as_manager("manager"),
        plane.create(object(
            "coordination.k8s.io/v1",
            "Lease",
            "default/1a2b.group19.test",
            renewal(),
        )),
    );
    let _leader = Worker::every(Duration::from_secs(2), move || {
        drop(api.patch(&lease, renewal()))
    });
    for model in models(plane) {
        plane.store(&Vec::from_iter(
            (0..model.share * 1000).map(|index| (model.folder, model.copy(index, TEAMS))),
        ));
    }
    eventually("the server's cache has them", || {
        plane
            .list("/api/v1/namespaces/team-99/pods?resourceVersion=0")
            .len()
            == 100
    });

    let all_pods = format!("{CURL} --compressed {}/api/v1/pods", plane.url);
    let [curl, explain] = bench.medians(
        &[("", all_pods, 0), ("", unwedge("explain abandoned"), 3)],
        5,
    );
    println!("curl, all pods: {curl}");
    println!(
        "explain: {explain}, {:.2} x curl, {:.1} MB",
        explain.seconds / curl.seconds,
        bench.metered("explain abandoned", 3).1
    );
    let (waiting, megabytes) = bench.metered("fix slow --yes --timeout 60s", 3);
    println!("fix, waiting 60 s: {waiting}, {megabytes:.1} MB");
}
