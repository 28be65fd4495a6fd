//! Cuts an object down to the fields that a diagnosis needs. What is not named here or in `facts` is never kept.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::facts::{facts, items, text};
use super::{identifiers, outside, pause, references};
use crate::catalog::Catalog;
use crate::model::resource::{NAMESPACES, is_built_in};
use crate::model::text::shorten;
use crate::model::{ApiType, Condition, Labels, Manager, Object, ObjectRef, Owner, redact};

/// Annotations can hold whole objects, Secrets included, so only these and those that a deployer names are kept.
const ANNOTATIONS: [&str; 3] = ["unwedge.io/", "meta.helm.sh/", "helm.sh/resource-policy"];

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

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ManagedFields {
    manager: String,
    time: Option<Timestamp>,
    subresource: Option<String>,
    fields_v1: OwnedFields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnedFields {
    #[serde(rename = "f:metadata")]
    metadata: OwnedMetadata,
    #[serde(rename = "f:spec")]
    spec: OwnedSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnedMetadata {
    #[serde(rename = "f:finalizers")]
    finalizers: BTreeMap<String, IgnoredAny>,
}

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
    let manager = |entry: ManagedFields| {
        let owned = entry.fields_v1.metadata.finalizers.keys();
        Manager {
            finalizers: owned
                .filter_map(|key| serde_json::from_str(key.strip_prefix("v:")?).ok())
                .collect(),
            creator: entry.subresource.is_none()
                && (writers == 1 || entry.fields_v1.spec.itself.is_some()),
            name: entry.manager,
            time: entry.time,
        }
    };
    entries.into_iter().map(manager).collect()
}

impl Metadata {
    pub fn into_object(self, of: &ApiType, api_version: &str, catalog: &Catalog) -> Object {
        let finalizers = self.finalizers.unwrap_or_default();
        let outside = outside::in_annotations(
            self.annotations
                .iter()
                .flatten()
                .filter(|_| !finalizers.is_empty()),
        );
        let labels = self.labels.unwrap_or_default();
        let pause = (!finalizers.is_empty())
            .then(|| pause::in_metadata(self.annotations.iter().flatten(), labels.iter()));
        let prefixes = || ANNOTATIONS.iter().chain(&catalog.interests.annotations);
        let is_kept = |key: &str| {
            prefixes().any(|prefix| key.starts_with(prefix))
                || (of.resource == NAMESPACES && catalog.is_inherited(key))
        };
        let annotations = self
            .annotations
            .into_iter()
            .flatten()
            .filter_map(|(key, value)| match value {
                Value::String(value) if is_kept(&key) => Some((key, redact(&value).into_owned())),
                _ => None,
            });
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
            pause: pause.flatten().map(Box::new),
            annotations: annotations.collect(),
            owners: self.owner_references.unwrap_or_default(),
            managers: managers(self.managed_fields.unwrap_or_default()),
            ..Object::default()
        }
    }
}

/// Picks from a whole object.
pub fn pick(
    whole: &Value,
    of: &ApiType,
    api_version: &str,
    catalog: &Catalog,
) -> serde_json::Result<Object> {
    let mut object =
        Metadata::deserialize(&whole["metadata"])?.into_object(of, api_version, catalog);
    if object.id.name.is_empty() {
        return Err(serde::de::Error::missing_field("metadata.name"));
    }
    object.facts = facts(&of.resource, whole)?.map(Box::new);
    // Of the many pods and workloads read as evidence, only the facts are of use.
    if object.template().is_none() || object.is_notable() {
        let condition = |condition: &Value| Condition {
            name: text(&condition["type"]).unwrap_or_default(),
            status: text(&condition["status"]).unwrap_or_default(),
            reason: text(&condition["reason"]).unwrap_or_default(),
            message: shorten(
                &text(&condition["message"]).unwrap_or_default(),
                if of.resource == NAMESPACES {
                    8000
                } else {
                    1000
                },
            ),
        };
        object.conditions = items(&whole["status"]["conditions"])
            .map(condition)
            .collect();
    }
    if object.finalizers.is_empty() {
        object.outside = outside::load_balancers(whole);
    } else {
        object.outside = outside::in_object(whole, std::mem::take(&mut object.outside));
        // A built-in type's own `suspend` or `paused` is about its pods.
        let in_spec = || {
            pause::in_spec(&whole["spec"])
                .filter(|_| !is_built_in(&of.resource.group))
                .map(Box::new)
        };
        object.pause = object.pause.take().or_else(in_spec);
    }
    if object.is_custom() && !object.finalizers.is_empty() {
        object.identifiers = identifiers::in_object(whole);
        let state = ["phase", "state", "status"]
            .into_iter()
            .find_map(|field| text(&whole["status"][field]));
        object.state = state
            .filter(|_| object.is_deleting())
            .map(|state| shorten(&state, 100));
    }
    object.references = references::in_object(&object, whole);
    let paths = catalog.paths(&object).into_iter();
    object.fields = paths
        .map(|path| (path.as_str().to_owned(), path.pick(whole)))
        .collect();
    Ok(object)
}
