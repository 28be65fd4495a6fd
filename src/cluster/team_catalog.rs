//! Reads the catalog files that a team keeps in the cluster.

use k8s_openapi::List;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::params::ListParams;

use super::request::{JSON, Request, collection};
use super::transport::Transport;
use crate::catalog::CatalogFile;
use crate::error::{Error, Result};
use crate::input::Source;
use crate::model::Failure;
use crate::model::resource::CONFIG_MAPS;

const SELECTOR: &str = "unwedge.io/catalog=true";

pub async fn list(transport: &Transport) -> Result<Vec<ConfigMap>, Failure> {
    let built = collection("v1", &CONFIG_MAPS, Some("kube-system"))
        .list(&ListParams::default().labels(SELECTOR));
    let list: List<ConfigMap> = transport.json(&Request::read(built, JSON)?).await?;
    Ok(list.items)
}

/// Each key of each ConfigMap is one file.
pub fn files(config_maps: Vec<ConfigMap>) -> Result<Vec<CatalogFile>> {
    let mut files = Vec::new();
    for config_map in config_maps {
        let name = format!(
            "ConfigMap kube-system/{}",
            config_map.metadata.name.unwrap_or_default()
        );
        let mut contents = Vec::new();
        for (key, text) in config_map.data.into_iter().flatten() {
            contents.push((key, text.into_bytes()));
        }
        // kubectl puts a file here if it is not UTF-8.
        for (key, bytes) in config_map.binary_data.into_iter().flatten() {
            contents.push((key, bytes.0));
        }
        if contents.is_empty() {
            return Err(
                Error::new(format!("{name} holds no catalog file")).hint(format!(
                    "put one in its data, or take the label {SELECTOR} off"
                )),
            );
        }
        for (key, bytes) in contents {
            let source = Source::decode(&format!("{name}, key {key}"), bytes.as_slice(), 0)?;
            files.push(CatalogFile {
                in_cluster: true,
                ..source.into()
            });
        }
    }
    Ok(files)
}
