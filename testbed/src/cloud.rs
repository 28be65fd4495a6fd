//! A stand-in cloud that keeps a bill. Each of its controllers is at work only while its pod runs on a machine that
//! exists, and all but the node provisioner run on a machine of the pool.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use crate::objects::{RBAC, crd, held, object, operator, path, pod_spec, volume, workload};
use crate::operator::is_up;
use crate::{Api, Plane, Worker, eventually, items, kubelet};

pub const BALANCER: &str = "kube-system/cloud-controller-manager";
pub const PROVISIONER: &str = "kube-system/files-csi-controller";
pub const NODE_PROVISIONER: &str = "kube-system/karpenter";
/// It handles Buckets, and makes a LoadBalancer Service for each Proxy.
pub const OPERATOR: &str = "kube-system/nimbus-operator";
/// The pool's one machine, and its Node.
pub const MACHINE: &str = "i-0machine";

const BALANCED: &str = "service.kubernetes.io/load-balancer-cleanup";
const TERMINATION: &str = "karpenter.sh/termination";

type Bill = BTreeSet<String>;
type Controller = fn(&Api, &mut Bill);

pub struct Cloud {
    bill: Arc<Mutex<Bill>>,
    /// The bill, an item to a line.
    pub file: PathBuf,
    _workers: [Worker; 3],
}

pub fn balanced_service(name: &str) -> Value {
    object(
        "v1",
        "Service",
        name,
        json!({"spec": {"type": "LoadBalancer", "ports": [{"port": 80}]}}),
    )
}

/// The class is `delete` or `retain`.
pub fn disk(name: &str, class: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "5Gi"}}, "storageClassName": class});
    object("v1", "PersistentVolumeClaim", name, json!({"spec": spec}))
}

/// A StatefulSet of one pod with one disk.
pub fn database(name: &str) -> Value {
    let mut set = workload("StatefulSet", name, 1, pod_spec(kubelet::NODE, None));
    set["spec"]["volumeClaimTemplates"] = json!([disk("data", "delete")]);
    set
}

pub fn bucket(name: &str) -> Value {
    object("nimbus.test/v1", "Bucket", name, json!({"spec": {}}))
}

pub fn proxy(name: &str) -> Value {
    object("nimbus.test/v1", "Proxy", name, json!({"spec": {}}))
}

pub fn pool() -> Value {
    object(
        "karpenter.sh/v1",
        "NodePool",
        "general",
        json!({"spec": {}}),
    )
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

fn owner(object: &Value) -> Value {
    let metadata = &object["metadata"];
    json!([{"apiVersion": object["apiVersion"], "kind": object["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true}])
}

/// Creates an object unless it is there.
pub fn ensure(api: &Api, object: &Value) {
    if api.call("GET", &path(object), &Value::Null).0 == 404 {
        api.call("POST", path(object).rsplit_once('/').unwrap().0, object);
    }
}

/// Bills a new object and holds it with a finalizer; or takes a deleted one off the bill, and lets it go.
fn reconcile(
    api: &Api,
    bill: &mut Bill,
    object: &Value,
    finalizer: &str,
    id: String,
    status: (&str, Value),
) {
    let (at, version) = (path(object), &object["metadata"]["resourceVersion"]);
    let is_held = items(&object["metadata"]["finalizers"])
        .iter()
        .any(|name| name == finalizer);
    let set = |finalizers: Value| {
        api.call(
            "PATCH",
            &at,
            &json!({"metadata": {"finalizers": finalizers, "resourceVersion": version}}),
        )
        .0 == 200
    };
    if is_held && is_deleting(object) {
        bill.remove(&id);
        set(Value::Null);
    } else if !is_held && !is_deleting(object) && set(json!([finalizer])) {
        bill.insert(id);
        api.call(
            "PATCH",
            &format!("{at}{}", status.0),
            &json!({"status": status.1}),
        );
    }
}

fn balance(api: &Api, bill: &mut Bill) {
    for service in api
        .list("/api/v1/services")
        .iter()
        .filter(|service| service["spec"]["type"] == "LoadBalancer")
    {
        let id = format!("lb-{}.cloud.test", text(&service["metadata"]["name"]));
        let status = json!({"loadBalancer": {"ingress": [{"hostname": id}]}});
        reconcile(api, bill, service, BALANCED, id, ("/status", status));
    }
}

fn provision(api: &Api, bill: &mut Bill) {
    for claim in api.list("/api/v1/persistentvolumeclaims") {
        let (metadata, class) = (&claim["metadata"], &claim["spec"]["storageClassName"]);
        if claim["spec"]["volumeName"].is_null() && !is_deleting(&claim) {
            let mut disk = volume(
                &format!("pvc-{}", text(&metadata["uid"])),
                if class == "retain" {
                    "Retain"
                } else {
                    "Delete"
                },
            );
            let id = format!("disk-{}", text(&metadata["name"]));
            disk["spec"]["csi"]["volumeHandle"] = id.as_str().into();
            disk["spec"]["storageClassName"] = class.clone();
            disk["spec"]["claimRef"] = json!({"namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"]});
            bill.insert(id);
            ensure(api, &disk);
        }
    }
    for disk in api.list("/api/v1/persistentvolumes") {
        if disk["status"]["phase"] == "Released"
            && disk["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        {
            bill.remove(text(&disk["spec"]["csi"]["volumeHandle"]));
            api.call("DELETE", &path(&disk), &Value::Null);
        }
    }
}

fn provision_nodes(api: &Api, bill: &mut Bill) {
    let id = format!("cloud:///{MACHINE}");
    for pool in api.list("/apis/karpenter.sh/v1/nodepools") {
        ensure(
            api,
            &object(
                "karpenter.sh/v1",
                "NodeClaim",
                "general-1",
                json!({"metadata": {"ownerReferences": owner(&pool)}}),
            ),
        );
    }
    for claim in api.list("/apis/karpenter.sh/v1/nodeclaims") {
        let node = json!({"metadata": {"ownerReferences": owner(&claim)}, "spec": {"providerID": id},
                          "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        let node = held(object("v1", "Node", MACHINE, node), &[TERMINATION]);
        if is_deleting(&claim) {
            api.call("DELETE", &path(&node), &Value::Null);
            api.call(
                "PATCH",
                &path(&node),
                &json!({"metadata": {"finalizers": null}}),
            );
        } else {
            ensure(api, &node);
        }
        reconcile(
            api,
            bill,
            &claim,
            TERMINATION,
            id.clone(),
            ("", json!({"providerID": id})),
        );
    }
}

fn operate(api: &Api, bill: &mut Bill) {
    for bucket in api.list("/apis/nimbus.test/v1/buckets") {
        let id = format!("arn:cloud:store:::{}", text(&bucket["metadata"]["name"]));
        reconcile(
            api,
            bill,
            &bucket,
            "nimbus.test/bucket",
            id.clone(),
            ("", json!({"arn": id})),
        );
    }
    for proxy in api.list("/apis/nimbus.test/v1/proxies") {
        let mut service = balanced_service(
            &["namespace", "name"]
                .map(|part| text(&proxy["metadata"][part]))
                .join("/"),
        );
        service["metadata"]["ownerReferences"] = owner(&proxy);
        ensure(api, &service);
    }
}

impl Cloud {
    /// Installs the controllers and the pool, and waits until they run.
    pub fn start(plane: &Plane) -> Self {
        let kubelets = [kubelet::start(plane), kubelet::serve(plane, MACHINE)];
        for (group, kind, scope) in [
            ("karpenter.sh", "NodePool", "Cluster"),
            ("karpenter.sh", "NodeClaim", "Cluster"),
            ("nimbus.test", "Bucket", "Namespaced"),
            ("nimbus.test", "Proxy", "Namespaced"),
        ] {
            let mut definition = crd(group, kind);
            definition["spec"]["scope"] = scope.into();
            plane.create(definition);
        }
        let (api, bill, file) = (
            Api::clone(plane),
            Arc::new(Mutex::new(Bill::new())),
            plane.folder.join("bill"),
        );
        let (shared, written) = (bill.clone(), file.clone());
        let worker = Worker::every(Duration::from_millis(400), move || {
            let bill = &mut *shared.lock().unwrap();
            let controllers: [(&str, Controller); 4] = [
                (NODE_PROVISIONER, provision_nodes),
                (BALANCER, balance),
                (PROVISIONER, provision),
                (OPERATOR, operate),
            ];
            for (name, work) in controllers {
                let has_machine =
                    name == NODE_PROVISIONER || bill.iter().any(|id| id.ends_with(MACHINE));
                if has_machine && is_up(&api, name) {
                    work(&api.as_manager(name.rsplit('/').next().unwrap()), bill);
                }
            }
            std::fs::write(
                written.with_extension("new"),
                bill.iter().map(|id| format!("{id}\n")).collect::<String>(),
            )
            .unwrap();
            std::fs::rename(written.with_extension("new"), &written).unwrap();
        });
        plane.create_all(operator(NODE_PROVISIONER, "karpenter.sh", 1));
        plane.create(pool());
        eventually("the machine is up", || {
            plane.exists(&format!("/api/v1/nodes/{MACHINE}"))
        });
        for (name, resources) in [
            (BALANCER, json!(["services", "services/status"])),
            (PROVISIONER, json!(["persistentvolumes"])),
            (OPERATOR, json!(["*"])),
        ] {
            let group = if name == OPERATOR { "nimbus.test" } else { "" };
            let [account, role, binding, mut deployment] = operator(name, group, 1);
            let rules =
                json!({"rules": [{"apiGroups": [group], "resources": resources, "verbs": ["*"]}]});
            deployment["spec"]["template"]["spec"]["nodeName"] = MACHINE.into();
            plane.create_all([
                account,
                object(RBAC, "ClusterRole", text(&role["metadata"]["name"]), rules),
                binding,
                deployment,
            ]);
        }
        eventually("the controllers run", || {
            [BALANCER, PROVISIONER, OPERATOR]
                .iter()
                .all(|name| is_up(plane, name))
        });
        let [first, second] = kubelets;
        Self {
            bill,
            file,
            _workers: [worker, first, second],
        }
    }

    pub fn bill(&self) -> Vec<String> {
        self.bill.lock().unwrap().iter().cloned().collect()
    }

    /// Waits until the bill has this many items, and every claim is bound.
    #[track_caller]
    pub fn settle(&self, api: &Api, items: usize) {
        let is_bound = || {
            api.list("/api/v1/persistentvolumeclaims")
                .iter()
                .all(|claim| claim["status"]["phase"] == "Bound")
        };
        eventually(&format!("the bill has {items} items"), || {
            self.bill().len() == items && is_bound()
        });
    }
}
