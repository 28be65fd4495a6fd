//! A cluster object, cut down to the fields that a diagnosis needs.

use std::collections::BTreeMap;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::facts::Facts;
use super::field_path::FieldPath;
use super::labels::Labels;
use super::marks::PROTECT_LABEL;
use super::object_ref::{NamespacedName, ObjectRef};
use super::resource::{self, CLAIMS};
use super::site::Site;

/// An entry of `metadata.ownerReferences`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub block_owner_deletion: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
}

/// An entry of `metadata.managedFields`: a program that wrote to the object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manager {
    /// Self-declared, so a hint and no more.
    pub name: String,
    pub time: Option<Timestamp>,
    /// The finalizers that it added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    /// Whether it seems to have created the object, in which case its finalizers may be anybody's.
    pub creator: bool,
}

/// An entry of `status.conditions`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Condition {
    #[serde(rename = "type")]
    pub name: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    /// `lastTransitionTime`, of a Node's conditions only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
}

/// What sort of thing an identifier outside the cluster names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum OutsideKind {
    #[strum(to_string = "load balancer")]
    LoadBalancer,
    #[strum(to_string = "AWS resource")]
    Aws,
    #[strum(to_string = "Azure resource")]
    Azure,
    #[strum(to_string = "Google Cloud resource")]
    Google,
    #[strum(to_string = "machine")]
    Machine,
    #[serde(other)]
    #[strum(to_string = "external resource")]
    Other,
}

/// Something outside the cluster that an object names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outside {
    pub kind: OutsideKind,
    pub id: String,
}

/// Another object that an object names in its spec, status or annotations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reference {
    Named {
        /// In lower case: the kind beside the name or, failing that, what the field is called.
        kind: String,
        /// The field is called a reference and does not state a kind, so it may name an object of any.
        loose: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        namespace: Option<String>,
        name: String,
    },
    /// The address, certificate or security group that a load balancer uses, as its cloud names it.
    Id(String),
}

/// What tells an object's controller to leave it alone, by its key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PauseMark {
    Annotation(String),
    Label(String),
    Spec(String),
}

impl fmt::Display for PauseMark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Annotation(key) => write!(f, "the annotation {key}"),
            Self::Label(key) => write!(f, "the label {key}"),
            Self::Spec(key) => write!(f, "spec.{key}"),
        }
    }
}

/// The picked fields of one object. It never holds Secret values, pod environments or last-applied annotations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Object {
    pub id: ObjectRef,
    pub resource_version: String,
    pub created: Option<Timestamp>,
    /// `deletionTimestamp`. For a pod this is the end of its grace period, and may be in the future.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_seconds: Option<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    #[serde(skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<Owner>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub managers: Vec<Manager>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The `status.phase` or the like of a custom object that is being deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// Values at the paths that the catalog or a rule asked for. A path that was looked at is present even if empty.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<String, Vec<String>>,
    /// Looked for only on an object with a finalizer or a load balancer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<Outside>,
    /// The fields that look like identifiers, by path. Looked for only on a custom object with a finalizer.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub identifiers: BTreeMap<String, String>,
    /// Looked for only on a volume, or a custom object with a finalizer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<Box<Site>>,
    /// Looked for only on a custom object or a load balancer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Reference>,
    /// Looked for only on an object with a finalizer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<Box<PauseMark>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facts: Option<Box<Facts>>,
}

impl Object {
    pub fn is_deleting(&self) -> bool {
        self.deletion.is_some()
    }

    /// When the deletion was asked for.
    pub fn deleting_since(&self) -> Option<Timestamp> {
        let grace = SignedDuration::from_secs(self.grace_seconds.unwrap_or(0));
        self.deletion
            .map(|end| end.checked_sub(grace).unwrap_or(end))
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }

    /// The manager that added a finalizer, where the server recorded one.
    pub fn adder_of(&self, finalizer: &str) -> Option<&Manager> {
        // The creator's finalizers may be anybody's, so any other manager says more.
        self.managers
            .iter()
            .filter(|manager| manager.finalizers.iter().any(|added| added == finalizer))
            .min_by_key(|manager| manager.creator)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.name == name)
    }

    pub fn values(&self, path: &str) -> &[String] {
        self.fields.get(path).map_or(&[], Vec::as_slice)
    }

    pub fn value(&self, path: &str) -> Option<&str> {
        self.values(path).first().map(String::as_str)
    }

    /// The values at a path that the catalog asked for.
    pub fn at(&self, path: &FieldPath) -> Vec<&str> {
        match path.label() {
            Some(key) => Vec::from_iter(self.label(key)),
            None => self
                .values(path.as_str())
                .iter()
                .map(String::as_str)
                .collect(),
        }
    }

    pub fn is_custom(&self) -> bool {
        !resource::is_built_in(&self.id.resource.group)
    }

    pub fn is_protected(&self) -> bool {
        self.label(PROTECT_LABEL) == Some("true")
    }

    /// Whether this Secret or ConfigMap is one revision of a Helm release.
    pub fn is_helm_record(&self) -> bool {
        (self.id.is(&resource::SECRETS) || self.id.is(&resource::CONFIG_MAPS))
            && self.label("owner") == Some("helm")
    }

    /// The Helm release that installed it.
    pub fn release(&self) -> Option<NamespacedName> {
        Some(NamespacedName {
            namespace: self.annotation("meta.helm.sh/release-namespace")?.into(),
            name: self.annotation("meta.helm.sh/release-name")?.into(),
        })
    }

    /// Whether it stays when its release is uninstalled.
    pub fn is_kept_by_helm(&self) -> bool {
        self.annotation("helm.sh/resource-policy") == Some("keep")
    }

    /// The Helm release that this Secret or ConfigMap records a revision of.
    pub fn recorded_release(&self) -> Option<NamespacedName> {
        if !self.is_helm_record() {
            return None;
        }
        Some(NamespacedName {
            name: self.label("name")?.into(),
            namespace: self.id.namespace.clone()?,
        })
    }

    /// Whether an audit or the deletion graph has any use for this object outside a namespace that is in question.
    pub fn is_notable(&self) -> bool {
        self.is_deleting()
            || !self.finalizers.is_empty()
            || self.is_helm_record()
            || self.id.is(&CLAIMS)
            || self
                .owners
                .iter()
                .any(|owner| self.id.resource.matters_when_owned_by(&owner.kind))
    }
}
