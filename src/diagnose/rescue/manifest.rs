//! Turns a saved object into the one that takes its place.

use serde_json::{Value, json};

use super::hold::{self, Mark};
use super::{Case, Item};
use crate::graph::Link;
use crate::model::manifest::anew;
use crate::model::resource::{CLAIMS, NAMESPACES, SECRETS};
use crate::model::{FOREGROUND, Object, ObjectRef, RESCUING_ANNOTATION};

const SNAPSHOTS: &str = "snapshot.storage.k8s.io";

pub(super) fn is_snapshot(object: &Object) -> bool {
    object.id.resource.group == SNAPSHOTS && object.id.kind == "VolumeSnapshot"
}

pub(super) fn is_token(item: &Item) -> bool {
    item.object.id.is(&SECRETS) && item.whole["type"] == "kubernetes.io/service-account-token"
}

/// It has no owners yet, and is held if it has data, until the rescue is over.
pub(super) fn of(case: &Case, old: &Item) -> Value {
    let object = &old.object;
    let mut manifest = anew((*old.whole).clone());
    let finalizers = object
        .finalizers
        .iter()
        .filter(|name| ![FOREGROUND, "orphan"].contains(&name.as_str()));
    let mut patch = json!({"metadata": {"finalizers": Vec::from_iter(finalizers)}});
    if object.id.is(&NAMESPACES) {
        patch["metadata"]["annotations"][RESCUING_ANNOTATION] = object.id.uid.as_str().into();
    } else if object.id.is(&CLAIMS) {
        patch["spec"]["volumeName"] = old.volume_name().into();
    } else if is_token(old) {
        // It is signed for an account that has gone, and Kubernetes fills in a new one.
        patch = json!({"data": null, "metadata": {"annotations": {"kubernetes.io/service-account.uid": null}}});
    } else if let Some(content) = content_of(case, object) {
        // With its old source it would be a new snapshot of the claim.
        let source = json!({"persistentVolumeClaimName": null, "volumeSnapshotContentName": content_name(content)});
        patch = json!({"spec": {"source": source}});
    } else if object.is_custom() {
        // It says what its controller had made. The server drops it where the status is a subresource.
        patch["status"] = old.whole["status"].clone();
    }
    json_patch::merge(&mut manifest, &patch);

    let mut mark = Mark::of(case.subject, &old.whole);
    // A claim that was given to its pod on the way out would go with the next pod of that name.
    let owners = old
        .owner_references()
        .iter()
        .filter(|owner| !object.id.is(&CLAIMS) || owner["kind"] != "Pod");
    mark.owners.extend(owners.cloned());
    if let Some(retention) = hold::retention(case, object) {
        json_patch::merge(&mut manifest, &mark.hold(&old.whole, &retention));
    }
    mark.stamp(&mut manifest);
    manifest
}

/// The content that a snapshot was bound to.
pub(super) fn content_of<'a>(case: &Case<'a>, snapshot: &Object) -> Option<&'a Item> {
    let mut links = case
        .graph
        .links_from(snapshot)
        .filter(|_| is_snapshot(snapshot));
    let bound =
        case.saved.get(&(&snapshot.id).into())?.whole["status"]["boundVolumeSnapshotContentName"]
            .as_str()?;
    let (_, content) =
        links.find(|(link, content)| *link == Link::Cleans && content.id.name == bound)?;
    case.live(content)
}

fn content_name(old: &Item) -> String {
    format!("rescued-{}", old.object.id.uid)
}

/// A content cannot be bound to another snapshot, so this one imports the same storage snapshot. Both keep it.
pub(super) fn imported_content(old: &Item, snapshot: &Object) -> (ObjectRef, Value) {
    let (spec, name) = (&old.whole["spec"], content_name(old));
    let manifest = json!({
        "apiVersion": old.object.id.api_version,
        "kind": old.object.id.kind,
        "metadata": {"name": name},
        "spec": {
            "deletionPolicy": "Retain",
            "driver": spec["driver"],
            "source": {"snapshotHandle": old.whole["status"]["snapshotHandle"]},
            "sourceVolumeMode": spec["sourceVolumeMode"],
            "volumeSnapshotClassName": spec["volumeSnapshotClassName"],
            "volumeSnapshotRef": {"name": snapshot.id.name, "namespace": snapshot.id.namespace},
        },
    });
    (
        ObjectRef {
            name,
            ..old.object.id.clone()
        },
        manifest,
    )
}
