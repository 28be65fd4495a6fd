//! The API server's count of the watches on each type.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::resource::Resource;

/// Built-in types that kube-controller-manager watches once, and that hardly any other program asks for by name.
/// Whatever watches every type, as Argo CD does, shows on all of them.
const UNSOUGHT: [(&str, &str); 3] = [
    ("", "podtemplates"),
    ("apps", "controllerrevisions"),
    ("batch", "cronjobs"),
];

/// The watches that were open on the API servers that answered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Watches {
    pub by_type: BTreeMap<Resource, u32>,
    /// How many API servers were counted. 0 where the metrics could not be read.
    pub servers: usize,
    /// Why a server that we may ask was not counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

impl Watches {
    pub fn on(&self, resource: &Resource) -> u32 {
        self.by_type.get(resource).copied().unwrap_or(0)
    }

    /// How many watches any type has, whether or not it has a controller.
    pub fn on_any_type(&self) -> u32 {
        let counts = UNSOUGHT.map(|(group, plural)| self.on(&Resource::new(group, plural)));
        counts.into_iter().min().unwrap_or(0)
    }
}
