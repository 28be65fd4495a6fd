//! Chooses and orders the copies of deleted objects, so that they work once `kubectl apply` has taken them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::manifest::built_in_kind;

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
