//! Cuts an object down to the fields that a diagnosis needs. What is not named here or in `facts` is never kept.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::facts::{facts, items, text};
use super::{identifiers, outside, pause, references};
use crate::catalog::Catalog;
use crate::model::resource::{NAMESPACES, NODES};
use crate::model::text::shorten;
use crate::model::{ApiType, Condition, Labels, Manager, Object, ObjectRef, Owner, redact};

/// Annotations can hold whole objects, Secrets included, so only these and those that a deployer names are kept.
const ANNOTATIONS: [&str; 4] = [
    "unwedge.io/",
    "meta.helm.sh/",
    "helm.sh/resource-policy",
    "helm.sh/hook",
];

/// An object's `metadata`, as the server sends it.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Metadata {
    name: String,
    namespace: Option<String>,
    uid: String,
    resource_version: String,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    deletion_grace_period_seconds: Option<i64>,
    finalizers: Option<Vec<String>>,
    labels: Option<Labels>,
    annotations: Option<BTreeMap<String, Value>>,
    owner_references: Option<Vec<Owner>>,
    managed_fields: Option<Vec<ManagedFields>>,
}

/// An entry of `metadata.managedFields`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ManagedFields {
    manager: String,
    time: Option<Timestamp>,
    subresource: Option<String>,
    fields_v1: OwnedFields,
}

/// The parts of `fieldsV1` that show who added a finalizer and who created the object.
#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnedFields {
    #[serde(rename = "f:metadata")]
    metadata: OwnedMetadata,
    #[serde(rename = "f:spec")]
    spec: OwnedSpec,
}

/// The finalizers that a manager owns, each under the key `v:"NAME"`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnedMetadata {
    #[serde(rename = "f:finalizers")]
    finalizers: BTreeMap<String, IgnoredAny>,
}

/// Whether a manager owns `spec` itself, and not only fields in it.
#[derive(Default, Deserialize)]
struct OwnedSpec {
    #[serde(rename = ".")]
    itself: Option<IgnoredAny>,
}

fn managers(entries: Vec<ManagedFields>) -> Vec<Manager> {
    let writers = entries
        .iter()
        .filter(|entry| entry.subresource.is_none() && entry.manager != "unwedge")
        .count();
    entries
        .into_iter()
        .map(|entry| entry.into_manager(writers == 1))
        .collect()
}

impl ManagedFields {
    /// `has_one_writer`: unwedge aside, only one entry is for the object itself and not for a subresource.
    fn into_manager(self, has_one_writer: bool) -> Manager {
        let owned = self.fields_v1.metadata.finalizers.keys();
        let owns_spec = self.fields_v1.spec.itself.is_some();
        Manager {
            finalizers: owned
                .filter_map(|key| serde_json::from_str(key.strip_prefix("v:")?).ok())
                .collect(),
            creator: self.subresource.is_none() && (has_one_writer || owns_spec),
            name: self.manager,
            time: self.time,
        }
    }
}

fn is_kept_annotation(key: &str, of: &ApiType, catalog: &Catalog) -> bool {
    let mut prefixes = ANNOTATIONS.iter().chain(&catalog.interests.annotations);
    prefixes.any(|prefix| key.starts_with(prefix))
        || (of.resource == NAMESPACES && catalog.is_inherited(key))
        || catalog.drain_marks.iter().any(|mark| mark == key)
}

fn kept_annotations(
    all: BTreeMap<String, Value>,
    of: &ApiType,
    catalog: &Catalog,
) -> BTreeMap<String, String> {
    let mut kept = BTreeMap::new();
    for (key, value) in all {
        if let Value::String(value) = value
            && is_kept_annotation(&key, of, catalog)
        {
            kept.insert(key, redact(&value).into_owned());
        }
    }
    kept
}

impl Metadata {
    pub fn into_object(self, of: &ApiType, api_version: &str, catalog: &Catalog) -> Object {
        let finalizers = self.finalizers.unwrap_or_default();
        let labels = self.labels.unwrap_or_default();
        let annotations = self.annotations.unwrap_or_default();
        // These are found among all the annotations, most of which are dropped below.
        let (mut outside, mut pause) = (Vec::new(), None);
        if !finalizers.is_empty() {
            outside = outside::in_annotations(annotations.iter());
            pause = pause::in_metadata(annotations.iter(), labels.iter());
        }
        Object {
            id: ObjectRef {
                api_version: api_version.into(),
                kind: of.kind.clone(),
                resource: of.resource.clone(),
                namespace: self.namespace.filter(|namespace| !namespace.is_empty()),
                name: self.name,
                uid: self.uid,
            },
            resource_version: self.resource_version,
            created: self.creation_timestamp,
            deletion: self.deletion_timestamp,
            grace_seconds: self.deletion_grace_period_seconds,
            finalizers,
            outside,
            labels,
            pause: pause.map(Box::new),
            annotations: kept_annotations(annotations, of, catalog),
            owners: self.owner_references.unwrap_or_default(),
            managers: managers(self.managed_fields.unwrap_or_default()),
            ..Object::default()
        }
    }
}

/// Picks from a whole object.
pub fn pick(
    json: &Value,
    of: &ApiType,
    api_version: &str,
    catalog: &Catalog,
) -> serde_json::Result<Object> {
    let mut object =
        Metadata::deserialize(&json["metadata"])?.into_object(of, api_version, catalog);
    if object.id.name.is_empty() {
        return Err(serde::de::Error::missing_field("metadata.name"));
    }
    object.facts = facts(&of.resource, json)?.map(Box::new);
    // Of the many pods and workloads read as evidence, only the facts are of use.
    if object.template().is_none() || object.is_notable() {
        object.conditions = conditions(json, of);
    }
    if object.finalizers.is_empty() {
        object.outside = outside::load_balancers(json);
    } else {
        pick_for_finalizers(&mut object, json);
    }
    if object.volume().is_some() || (object.is_custom() && !object.finalizers.is_empty()) {
        object.site = super::site::in_object(json);
    }
    object.references = references::in_object(&object, json);
    let paths = catalog.paths(&object).into_iter();
    object.fields = paths
        .map(|path| (path.as_str().to_owned(), path.pick(json)))
        .collect();
    Ok(object)
}

fn conditions(json: &Value, of: &ApiType) -> Vec<Condition> {
    // A namespace's messages list every type and finalizer that remains, and a diagnosis parses them.
    let max_message = if of.resource == NAMESPACES {
        8000
    } else {
        1000
    };
    // A VolumeAttachment has this in place of a condition.
    let detach_error = text(&json["status"]["detachError"]["message"]).map(|message| Condition {
        name: "DetachError".into(),
        status: "True".into(),
        message: shorten(&message, max_message),
        ..Condition::default()
    });
    items(&json["status"]["conditions"])
        .map(|condition| Condition {
            name: text(&condition["type"]).unwrap_or_default(),
            status: text(&condition["status"]).unwrap_or_default(),
            reason: text(&condition["reason"]).unwrap_or_default(),
            message: shorten(
                &text(&condition["message"]).unwrap_or_default(),
                max_message,
            ),
            since: text(&condition["lastTransitionTime"])
                .filter(|_| of.resource == NODES)
                .and_then(|time| time.parse().ok()),
        })
        .chain(detach_error)
        .collect()
}

/// Adds what shows why a cleanup does not end, and what skipping it would leave behind.
fn pick_for_finalizers(object: &mut Object, json: &Value) {
    object.outside = outside::in_object(json, std::mem::take(&mut object.outside));
    if !object.is_custom() {
        return;
    }
    // Only for a custom type: a built-in type's own `suspend` or `paused` is about its pods.
    if object.pause.is_none() {
        object.pause = pause::in_spec(&json["spec"]).map(Box::new);
    }
    object.identifiers = identifiers::in_object(json);
    if object.is_deleting() {
        let state = ["phase", "state", "status"]
            .into_iter()
            .find_map(|field| text(&json["status"][field]));
        object.state = state.map(|state| shorten(&state, 100));
    }
}
