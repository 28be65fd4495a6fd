//! The temporary changes that unwedge makes in a cluster, and takes back.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::marks::CHANGES_ANNOTATION;
use super::object::Object;

/// What a temporary change does to the object that carries it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum ChangeKind {
    /// One webhook of the configuration skips the namespace.
    Exempt { webhook: String },
    /// The binding of an admission policy skips the namespace.
    ExemptBinding,
    /// The workload was scaled from zero to one.
    Revive,
}

/// What tells one temporary change to an object from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeId {
    #[serde(flatten)]
    pub kind: ChangeKind,
    pub run: String,
    /// The namespace that the change serves; empty when it serves a cluster-scoped object.
    pub namespace: String,
    pub namespace_uid: String,
}

/// One temporary change, noted on the changed object in the same write so that any later run can take it back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub format: u32,
    #[serde(flatten)]
    pub id: ChangeId,
    pub made: Timestamp,
    pub expires: Timestamp,
}

impl Change {
    /// An exemption of this format goes by the namespace's name.
    pub const FIRST_FORMAT: u32 = 1;
    /// An exemption of this one goes by `EXEMPT_LABEL`.
    pub const BY_LABEL: u32 = 2;

    /// Reads one entry of the annotation. An entry from a newer release is `None`, and must be left as it is.
    pub fn from_entry(entry: &serde_json::Value) -> Option<Self> {
        Self::deserialize(entry)
            .ok()
            .filter(|change| [Self::FIRST_FORMAT, Self::BY_LABEL].contains(&change.format))
    }

    pub fn on(object: &Object) -> Vec<Self> {
        let entries: Option<Vec<serde_json::Value>> = object
            .annotation(CHANGES_ANNOTATION)
            .and_then(|text| serde_json::from_str(text).ok());
        entries
            .iter()
            .flatten()
            .filter_map(Self::from_entry)
            .collect()
    }
}

impl fmt::Display for ChangeId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.kind {
            ChangeKind::Exempt { webhook } => {
                write!(f, "namespace {} is exempt from {webhook}", self.namespace)
            }
            ChangeKind::ExemptBinding => write!(f, "namespace {} is exempt", self.namespace),
            ChangeKind::Revive => f.write_str("scaled up from zero"),
        }
    }
}
