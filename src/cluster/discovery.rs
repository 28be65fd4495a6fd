//! Asks which types the server has. The replies are read into kube's types, but the loop is ours: `Discovery::run` stops
//! at a group that is down, and `run_aggregated` shows it as empty.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use kube::core::discovery::v2::{
    ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscoveryList, APIResourceDiscovery,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::body::unreadable;
use super::request::{JSON, Request};
use super::transport::Transport;
use crate::model::resource::NAMESPACES;
use crate::model::{ApiType, Discovery, Failure, FailureKind, GroupVersion, Resource};

/// Each group version with its types, or `None` if it would not say. A group's preferred version comes first.
type GroupVersions = Vec<(GroupVersion, Option<Vec<APIResource>>)>;

pub async fn discover(transport: &Transport) -> Result<Discovery, Failure> {
    let (core, others) = tokio::join!(
        group_versions(transport, "/api"),
        group_versions(transport, "/apis")
    );
    let mut types = BTreeMap::new();
    let mut broken = Vec::new();
    for (version, resources) in core?.into_iter().chain(others?) {
        match resources {
            Some(resources) => resources
                .into_iter()
                .for_each(|served| add_type(&mut types, &version, served)),
            None => broken.push(version),
        }
    }
    transport.liveness.check()?;
    // Without this, a server that lists nothing would make every namespace look gone.
    if !types.contains_key(&NAMESPACES) {
        return Err(Failure::new(
            FailureKind::Unavailable,
            "its core API does not answer discovery",
        ));
    }
    Ok(Discovery::new(types.into_values().collect(), broken))
}

fn add_type(types: &mut BTreeMap<Resource, ApiType>, version: &GroupVersion, served: APIResource) {
    // A name with a slash is a subresource. One with the others would leave its place in a URL.
    if served.name.contains(['/', '?', '#']) || !served.verbs.iter().any(|verb| verb == "list") {
        return;
    }
    let resource = Resource::new(&version.group, &served.name);
    let known = types.entry(resource.clone()).or_insert_with(|| ApiType {
        resource,
        kind: served.kind,
        api_versions: Vec::new(),
        namespaced: served.namespaced,
        deletable: served.verbs.iter().any(|verb| verb == "delete"),
        aliases: served
            .short_names
            .into_iter()
            .flatten()
            .chain([served.singular_name])
            .collect(),
    });
    known.api_versions.push(version.to_string());
}

async fn group_versions(transport: &Transport, root: &str) -> Result<GroupVersions, Failure> {
    let reply: Value = transport
        .json(&Request::get(root, ACCEPT_AGGREGATED_DISCOVERY_V2)?)
        .await?;
    // A server from before aggregated discovery names its versions, and each has to be asked for its types.
    let versions = match reply["kind"].as_str() {
        Some("APIGroupDiscoveryList") => return Ok(aggregated(decode(reply)?)),
        Some("APIVersions") => vec![GroupVersion {
            group: String::new(),
            version: "v1".into(),
        }],
        Some("APIGroupList") => preferred_first(decode(reply)?),
        _ => {
            return Err(Failure::new(
                FailureKind::Other,
                "the reply is not what Kubernetes sends",
            ));
        }
    };
    let types = join_all(
        versions
            .iter()
            .map(|version| types_of(transport, root, version)),
    )
    .await;
    Ok(versions
        .into_iter()
        .zip(types.into_iter().map(Result::ok))
        .collect())
}

async fn types_of(
    transport: &Transport,
    root: &str,
    version: &GroupVersion,
) -> Result<Vec<APIResource>, Failure> {
    let list: APIResourceList = transport
        .json(&Request::get(&format!("{root}/{version}"), JSON)?)
        .await?;
    Ok(list.resources)
}

/// kube's types refuse the `null` that a Go server sends for an empty list.
fn decode<T: DeserializeOwned>(mut reply: Value) -> Result<T, Failure> {
    remove_nulls(&mut reply);
    T::deserialize(reply).map_err(|error| unreadable(&error))
}

fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}

fn aggregated(list: APIGroupDiscoveryList) -> GroupVersions {
    let mut found = Vec::new();
    for group in list.items {
        let name = group
            .metadata
            .and_then(|metadata| metadata.name)
            .unwrap_or_default();
        for version in group.versions {
            let is_fresh = version.freshness.as_deref() != Some("Stale");
            found.push((
                GroupVersion {
                    group: name.clone(),
                    version: version.version.unwrap_or_default(),
                },
                is_fresh.then(|| version.resources.into_iter().map(in_plain_form).collect()),
            ));
        }
    }
    found
}

fn in_plain_form(served: APIResourceDiscovery) -> APIResource {
    APIResource {
        name: served.resource.unwrap_or_default(),
        kind: served
            .response_kind
            .and_then(|response| response.kind)
            .unwrap_or_default(),
        namespaced: served.scope.as_deref() == Some("Namespaced"),
        singular_name: served.singular_resource.unwrap_or_default(),
        short_names: Some(served.short_names),
        verbs: served.verbs,
        ..APIResource::default()
    }
}

fn preferred_first(list: APIGroupList) -> Vec<GroupVersion> {
    let mut found = Vec::new();
    for mut group in list.groups {
        group
            .versions
            .sort_by_key(|version| Some(version) != group.preferred_version.as_ref());
        found.extend(group.versions.into_iter().map(|named| GroupVersion {
            group: group.name.clone(),
            version: named.version,
        }));
    }
    found
}
