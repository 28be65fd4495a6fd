//! The names of objects.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::resource::{self, Resource};

/// Names one object.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub struct ObjectRef {
    pub api_version: String,
    pub kind: String,
    /// The type as kubectl takes it, such as `deployments.apps`.
    #[schemars(with = "String")]
    pub resource: Resource,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    /// Empty where the object could not be read or does not exist.
    pub uid: String,
}

impl ObjectRef {
    /// Names an object that was not read, so has no known uid.
    pub fn unread(resource: &Resource, kind: &str, name: &str) -> Self {
        let api_version = if resource.group.is_empty() {
            "v1".into()
        } else {
            format!("{}/v1", resource.group)
        };
        Self {
            api_version,
            kind: kind.into(),
            resource: resource.clone(),
            name: name.into(),
            ..Self::default()
        }
    }

    pub fn is(&self, resource: &Resource) -> bool {
        self.resource == *resource
    }

    pub fn ns(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The namespace that this object is, or is in.
    pub fn namespace_or_self(&self) -> Option<&str> {
        if self.is(&resource::NAMESPACES) {
            Some(&self.name)
        } else {
            self.ns()
        }
    }

    /// `namespace/name`, or the name of a cluster-scoped object.
    pub fn path(&self) -> String {
        self.ns()
            .map_or_else(|| self.name.clone(), |ns| format!("{ns}/{}", self.name))
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.path())
    }
}

/// The objects of one type and namespace that one finalizer holds. What its controller does to one speaks for all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FinalizerGroup {
    resource: Resource,
    namespace: Option<String>,
    finalizer: String,
}

impl FinalizerGroup {
    pub fn of(object: &ObjectRef, finalizer: &str) -> Self {
        Self {
            resource: object.resource.clone(),
            namespace: object.namespace.clone(),
            finalizer: finalizer.into(),
        }
    }
}

/// A namespaced name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NamespacedName {
    pub namespace: String,
    pub name: String,
}

pub type ServiceRef = NamespacedName;
pub type SecretRef = NamespacedName;

impl fmt::Display for NamespacedName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
