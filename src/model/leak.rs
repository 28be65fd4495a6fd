//! What a cleanup destroys, or leaves behind if it is skipped.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::object::Object;
use super::object_ref::ObjectRef;
use super::site::Site;

// What sort of thing is left behind. `Leak::is_costly` relies on the order.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum LeakClass {
    Data,
    External,
    InCluster,
    #[default]
    Unknown,
    None,
}

/// Something that a skipped cleanup leaves behind, or that a cleanup destroys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Leak {
    pub class: LeakClass,
    pub what: String,
    /// How to find it: a hostname, a handle, an ARN, or else the object's own name.
    pub id: String,
    pub from: ObjectRef,
    /// The fields of that object which look like identifiers, by path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub identifiers: BTreeMap<String, String>,
    #[serde(flatten)]
    pub site: Box<Site>,
}

impl Leak {
    /// The `what` of a cleanup that nothing is known of.
    pub fn unknown_cleanup(finalizer: &str) -> String {
        format!("anything that {finalizer} guards")
    }

    /// The finalizer in that, also as release 0.1.0 put it into logs.
    pub fn unknown_finalizer(&self) -> Option<&str> {
        if self.class != LeakClass::Unknown || self.id != self.from.path() {
            return None;
        }
        [("anything that ", " guards"), ("whatever ", " cleans up")]
            .into_iter()
            .find_map(|(head, tail)| self.what.strip_prefix(head)?.strip_suffix(tail))
    }

    pub fn new(class: LeakClass, what: &str, id: impl Into<String>, from: &Object) -> Self {
        Self {
            class,
            what: what.into(),
            id: id.into(),
            from: from.id.clone(),
            identifiers: from.identifiers.clone(),
            site: from.site.clone().unwrap_or_default(),
        }
    }

    /// Whether it is known to be outside the cluster, or to be data.
    pub fn is_costly(&self) -> bool {
        self.class < LeakClass::InCluster
    }
}
