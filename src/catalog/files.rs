//! The user's own catalog and rules files, and the order in which they are searched.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::input::Source;

/// A file with its text, so that a snapshot or a saved plan can carry it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CatalogFile {
    /// Its path, or its ConfigMap and key.
    pub name: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_cluster: bool,
    pub text: String,
}

impl CatalogFile {
    pub fn read(path: &Path) -> Result<Self> {
        Source::read(path).map(Self::from)
    }
}

impl From<Source> for CatalogFile {
    fn from(source: Source) -> Self {
        Self {
            name: source.name,
            in_cluster: false,
            text: source.text,
        }
    }
}

/// The documents of the user's files, the last file first, and then the built-in ones.
pub fn layered<T: DeserializeOwned>(files: &[CatalogFile], built_in: &[&str]) -> Result<Vec<T>> {
    let mut documents = Vec::new();
    for file in files.iter().rev() {
        let source = Source::built_in(&file.name, &file.text);
        let own: Vec<T> = source.yaml()?;
        if own.is_empty() {
            return Err(source.error("is empty").hint("it starts with `format: 1`"));
        }
        documents.extend(own);
    }
    for text in built_in {
        documents.extend(Source::built_in("built-in data", text).yaml()?);
    }
    Ok(documents)
}

/// Puts the files that came with a cluster or a snapshot beneath the user's `own`. They take the place of a saved plan's
/// copies of what the cluster had then.
pub fn merged(own: &[CatalogFile], found: &[CatalogFile]) -> Vec<CatalogFile> {
    let mut files = found.to_vec();
    for file in own.iter().filter(|file| !file.in_cluster) {
        files.retain(|earlier| earlier.name != file.name);
        files.push(file.clone());
    }
    files
}
