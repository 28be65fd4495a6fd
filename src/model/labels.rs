//! An object's labels. A map of three would take more memory than all the rest of the object.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde::{Deserialize, Serialize, Serializer};

/// Sorted by key.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "BTreeMap<CompactString, CompactString>")]
pub struct Labels(Box<[(CompactString, CompactString)]>);

impl From<BTreeMap<CompactString, CompactString>> for Labels {
    fn from(map: BTreeMap<CompactString, CompactString>) -> Self {
        let mut pairs = Vec::with_capacity(map.len());
        pairs.extend(map);
        Self(pairs.into())
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl Labels {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(key, _)| key)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter()
            .find(|(own, _)| *own == key)
            .map(|(_, value)| value)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether these, taken as a Service's selector, choose an object with the other labels.
    pub fn choose(&self, other: &Self) -> bool {
        !self.is_empty()
            && self
                .iter()
                .all(|(key, value)| other.get(key) == Some(value))
    }
}
