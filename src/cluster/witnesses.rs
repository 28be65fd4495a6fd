//! Reads what shows, long after a leak, which cloud and account its cluster was in.

use std::time::Duration;

use k8s_openapi::List;
use k8s_openapi::api::core::v1::Node;
use kube::core::params::ListParams;

use super::request::{JSON, Request, collection};
use super::transport::Transport;
use crate::model::resource::NODES;

/// Those of a few nodes. No write waits long for them.
pub async fn provider_ids(transport: &Transport) -> Option<Vec<String>> {
    let built = collection("v1", &NODES, None).list(&ListParams::default().limit(5));
    let request = Request::read(built, JSON).ok()?;
    let reading = transport.json::<List<Node>>(&request);
    let nodes = tokio::time::timeout(Duration::from_secs(2), reading)
        .await
        .ok()?
        .ok()?;
    Some(
        nodes
            .items
            .into_iter()
            .filter_map(|node| node.spec?.provider_id)
            .collect(),
    )
}
