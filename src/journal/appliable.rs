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
const JOB_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];

fn remove(value: &mut Value, keys: &[&str]) {
    if let Some(map) = value.as_object_mut() {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

fn remove_at(object: &mut Value, pointer: &str, keys: &[&str]) {
    object
        .pointer_mut(pointer)
        .into_iter()
        .for_each(|value| remove(value, keys));
}

/// Its kind, unless that is a custom one which may share a built-in one's name.
fn built_in_kind(object: &Value) -> &str {
    object["kind"]
        .as_str()
        .filter(|_| is_built_in(group_of(object["apiVersion"].as_str().unwrap_or_default())))
        .unwrap_or_default()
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
    remove_at(
        &mut object,
        "/metadata",
        &[
            "uid",
            "resourceVersion",
            "generation",
            "creationTimestamp",
            "managedFields",
            "selfLink",
        ],
    );
    remove_at(
        &mut object,
        "/metadata",
        &[
            "deletionTimestamp",
            "deletionGracePeriodSeconds",
            "finalizers",
            "ownerReferences",
        ],
    );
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
            let binding = [
                "pv.kubernetes.io/bind-completed",
                "pv.kubernetes.io/bound-by-controller",
                "volume.kubernetes.io/selected-node",
                "volume.kubernetes.io/storage-provisioner",
                "volume.beta.kubernetes.io/storage-provisioner",
            ];
            remove_at(&mut object, "/metadata/annotations", &binding);
        }
        "PersistentVolume" => remove_at(&mut object, "/spec/claimRef", &["uid", "resourceVersion"]),
        "Service" => {
            if object["spec"]["clusterIP"] != "None" {
                remove_at(&mut object, "/spec", &["clusterIP", "clusterIPs"]);
            }
            remove_at(&mut object, "/spec", &["healthCheckNodePort"]);
            // Only on a NodePort Service does anything outside count on the port.
            let is_allocated = object["spec"]["type"] != "NodePort";
            let ports = object
                .pointer_mut("/spec/ports")
                .and_then(Value::as_array_mut)
                .filter(|_| is_allocated);
            ports
                .into_iter()
                .flatten()
                .for_each(|port| remove(port, &["nodePort"]));
        }
        "Job" if object["spec"]["manualSelector"] != true => {
            remove_at(&mut object, "/spec", &["selector"]);
            remove_at(&mut object, "/metadata/labels", &JOB_LABELS);
            remove_at(&mut object, "/spec/template/metadata/labels", &JOB_LABELS);
        }
        _ => {}
    }
    object
}

/// Sorts the objects, and adds the service accounts that went with a namespace and without which its pods are refused.
pub(super) fn arrange(objects: &mut Vec<Value>) {
    let named = |kind: &str| -> BTreeSet<_> {
        let alike = objects
            .iter()
            .filter(|object| built_in_kind(object) == kind);
        alike
            .map(|object| {
                (
                    object["metadata"]["namespace"].as_str(),
                    object["metadata"]["name"].as_str(),
                )
            })
            .collect()
    };
    let (namespaces, accounts) = (named("Namespace"), named("ServiceAccount"));
    let pods = objects
        .iter()
        .filter(|object| built_in_kind(object) == "Pod");
    let used: BTreeSet<_> = pods
        .map(|pod| {
            (
                pod["metadata"]["namespace"].as_str(),
                pod["spec"]["serviceAccountName"].as_str(),
            )
        })
        .collect();
    let lacking = used.difference(&accounts).filter(|(home, name)| {
        namespaces.contains(&(None, *home)) && name.is_some_and(|name| name != "default")
    });
    let stubs = lacking.map(|(home, name)| json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": home, "name": name}}));
    objects.extend(stubs.collect::<Vec<_>>());
    objects.sort_by_key(|object| {
        let kind = built_in_kind(object);
        (
            LAST.contains(&kind),
            ORDER
                .iter()
                .position(|early| *early == kind)
                .unwrap_or(ORDER.len()),
            kind.is_empty(),
        )
    });
}
