//! Turns copies of deleted objects into ones that `kubectl apply` takes, and that then work.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::resource::{group_of, is_built_in};
use crate::model::{CHANGES_ANNOTATION, EXEMPT_LABEL, NUDGE_ANNOTATION, RECREATED_ANNOTATION};

/// What others need comes first. Custom objects follow these, and what can break other writes comes last.
const ORDER: [&str; 14] = [
    "Namespace",
    "CustomResourceDefinition",
    "PriorityClass",
    "StorageClass",
    "ServiceAccount",
    "ClusterRole",
    "Role",
    "ClusterRoleBinding",
    "RoleBinding",
    "Secret",
    "ConfigMap",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Service",
];
const LAST: [&str; 3] = [
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
];
const SERVER_METADATA: [&str; 6] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "managedFields",
    "selfLink",
];
const DELETION_METADATA: [&str; 4] = [
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "finalizers",
    "ownerReferences",
];
const BINDING_ANNOTATIONS: [&str; 5] = [
    "pv.kubernetes.io/bind-completed",
    "pv.kubernetes.io/bound-by-controller",
    "volume.kubernetes.io/selected-node",
    "volume.kubernetes.io/storage-provisioner",
    "volume.beta.kubernetes.io/storage-provisioner",
];
const JOB_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];

fn remove(value: &mut Value, keys: &[&str]) {
    if let Some(map) = value.as_object_mut() {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

fn remove_at(object: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(value) = object.pointer_mut(pointer) {
        remove(value, keys);
    }
}

/// Its kind, unless that is a custom one which may share a built-in one's name.
fn built_in_kind(object: &Value) -> &str {
    let group = group_of(object["apiVersion"].as_str().unwrap_or_default());
    if !is_built_in(group) {
        return "";
    }
    object["kind"].as_str().unwrap_or_default()
}

/// Whether it is a pod or the like that one of these workloads makes by itself.
pub(super) fn is_made_by(object: &Value, uids: &BTreeSet<String>) -> bool {
    let mut owners = object["metadata"]["ownerReferences"]
        .as_array()
        .into_iter()
        .flatten();
    ["Pod", "ReplicaSet", "Job"].contains(&built_in_kind(object))
        && owners.any(|owner| {
            owner["controller"] == true
                && owner["uid"].as_str().is_some_and(|uid| uids.contains(uid))
        })
}

/// Drops what the server set, the finalizers that would hold it again, and its ties to what has gone.
pub(super) fn anew(mut object: Value) -> Value {
    remove(&mut object, &["status"]);
    remove_at(&mut object, "/metadata", &SERVER_METADATA);
    remove_at(&mut object, "/metadata", &DELETION_METADATA);
    remove_at(
        &mut object,
        "/metadata/annotations",
        &[NUDGE_ANNOTATION, CHANGES_ANNOTATION, RECREATED_ANNOTATION],
    );
    match built_in_kind(&object) {
        "Namespace" => {
            remove(&mut object, &["spec"]);
            remove_at(&mut object, "/metadata/labels", &[EXEMPT_LABEL]);
        }
        "Pod" => {
            remove_at(
                &mut object,
                "/spec",
                &["nodeName", "ephemeralContainers", "priority", "overhead"],
            );
            remove_at(&mut object, "/metadata/labels", &JOB_LABELS);
        }
        "PersistentVolumeClaim" => {
            remove_at(&mut object, "/spec", &["volumeName"]);
            remove_at(&mut object, "/metadata/annotations", &BINDING_ANNOTATIONS);
        }
        "PersistentVolume" => remove_at(&mut object, "/spec/claimRef", &["uid", "resourceVersion"]),
        "Service" => drop_allocations(&mut object),
        "Job" if object["spec"]["manualSelector"] != true => {
            remove_at(&mut object, "/spec", &["selector"]);
            remove_at(&mut object, "/metadata/labels", &JOB_LABELS);
            remove_at(&mut object, "/spec/template/metadata/labels", &JOB_LABELS);
        }
        _ => {}
    }
    object
}

/// Drops the addresses and ports that the server gave a Service.
fn drop_allocations(service: &mut Value) {
    if service["spec"]["clusterIP"] != "None" {
        remove_at(service, "/spec", &["clusterIP", "clusterIPs"]);
    }
    remove_at(service, "/spec", &["healthCheckNodePort"]);
    // Only on a NodePort Service does anything outside count on the port.
    if service["spec"]["type"] != "NodePort"
        && let Some(Value::Array(ports)) = service.pointer_mut("/spec/ports")
    {
        for port in ports {
            remove(port, &["nodePort"]);
        }
    }
}

/// Sorts the objects, and adds the service accounts that went with a namespace and without which its pods are refused.
pub(super) fn arrange(objects: &mut Vec<Value>) {
    let accounts = missing_service_accounts(objects);
    objects.extend(accounts);
    objects.sort_by_key(|object| {
        let kind = built_in_kind(object);
        let position = ORDER.iter().position(|early| *early == kind);
        let is_custom = kind.is_empty();
        (
            LAST.contains(&kind),
            position.unwrap_or(ORDER.len()),
            is_custom,
        )
    });
}

fn missing_service_accounts(objects: &[Value]) -> Vec<Value> {
    let mut namespaces = BTreeSet::new();
    let mut accounts = BTreeSet::new();
    let mut used = BTreeSet::new();
    for object in objects {
        let namespace = object["metadata"]["namespace"].as_str();
        let name = object["metadata"]["name"].as_str();
        match built_in_kind(object) {
            "Namespace" => {
                namespaces.insert((namespace, name));
            }
            "ServiceAccount" => {
                accounts.insert((namespace, name));
            }
            "Pod" => {
                used.insert((namespace, object["spec"]["serviceAccountName"].as_str()));
            }
            _ => {}
        }
    }
    let mut stubs = Vec::new();
    for &(namespace, name) in used.difference(&accounts) {
        // Kubernetes makes `default` in every namespace.
        if namespaces.contains(&(None, namespace)) && name.is_some_and(|name| name != "default") {
            let metadata = json!({"namespace": namespace, "name": name});
            stubs.push(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
        }
    }
    stubs
}
