//! Turns the copy of a deleted object into a manifest that the server takes.

use serde_json::Value;

use super::marks::{CHANGES_ANNOTATION, EXEMPT_LABEL, NUDGE_ANNOTATION, RECREATED_ANNOTATION};
use super::resource::{group_of, is_built_in};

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
pub fn built_in_kind(object: &Value) -> &str {
    let group = group_of(object["apiVersion"].as_str().unwrap_or_default());
    if !is_built_in(group) {
        return "";
    }
    object["kind"].as_str().unwrap_or_default()
}

/// Drops what the server set, the finalizers that would hold it again, and its ties to what has gone.
pub fn anew(mut object: Value) -> Value {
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
