//! Asks which types the server has. kube's own discovery either stops at a dead group or shows it as empty.
//! Its types also reject the `null` that a Go server sends for an empty list.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use kube::core::discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2;
use serde::Deserialize;

use super::transport::{JSON, Transport};
use crate::model::{ApiType, Discovery, Failure, FailureKind, GroupVersion, Resource};

#[derive(Deserialize)]
#[serde(tag = "kind")]
enum Root {
    #[serde(rename = "APIGroupDiscoveryList")]
    Aggregated { items: Option<Vec<Group>> },
    #[serde(rename = "APIGroupList")]
    Groups { groups: Vec<PlainGroup> },
    #[serde(rename = "APIVersions")]
    Core {},
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
    kind: String,
    version: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: Named,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    freshness: String,
    resources: Option<Vec<Served>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PlainGroup {
    name: String,
    versions: Vec<Named>,
    preferred_version: Named,
}

/// One type, in either form of discovery.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Served {
    #[serde(alias = "name")]
    resource: String,
    kind: String,
    response_kind: Option<Named>,
    namespaced: bool,
    scope: String,
    #[serde(alias = "singularName")]
    singular_resource: String,
    short_names: Option<Vec<String>>,
    verbs: Option<Vec<String>>,
}

/// Each group version with its types, or `None` if it would not say.
type Answers = Vec<(GroupVersion, Option<Vec<Served>>)>;

pub async fn discover(transport: &Transport) -> Result<Discovery, Failure> {
    let (core, others) = tokio::join!(root(transport, "/api"), root(transport, "/apis"));
    let mut types: BTreeMap<Resource, ApiType> = BTreeMap::new();
    let mut broken = Vec::new();
    for (version, served) in core?.into_iter().chain(others?) {
        let Some(served) = served else {
            broken.push(version);
            continue;
        };
        for served in served {
            let can = |verb: &str| served.verbs.iter().flatten().any(|known| known == verb);
            if served.resource.contains('/') || !can("list") {
                continue;
            }
            let resource = Resource::new(&version.group, &served.resource);
            let deletable = can("delete");
            let known = types.entry(resource.clone()).or_insert_with(|| ApiType {
                resource,
                kind: served.response_kind.map_or(served.kind, |response| response.kind),
                api_versions: Vec::new(),
                namespaced: served.namespaced || served.scope == "Namespaced",
                deletable,
                aliases: served.short_names.into_iter().flatten().chain([served.singular_resource]).collect(),
            });
            known.api_versions.push(version.to_string());
        }
    }
    if let Some(failure) = transport.fatal() {
        return Err(failure);
    }
    // Without this, a server that lists nothing would make every namespace look gone.
    if !types.contains_key(&crate::model::resource::NAMESPACES) {
        return Err(Failure::new(FailureKind::Unavailable, "its core API does not answer discovery"));
    }
    Ok(Discovery::new(types.into_values().collect(), broken))
}

async fn root(transport: &Transport, path: &str) -> Result<Answers, Failure> {
    let versions: Vec<GroupVersion> = match transport.get(path, ACCEPT_AGGREGATED_DISCOVERY_V2).await? {
        Root::Aggregated { items } => return Ok(items.into_iter().flatten().flat_map(aggregated).collect()),
        Root::Core {} => vec![GroupVersion { group: String::new(), version: "v1".into() }],
        Root::Groups { groups } => groups.into_iter().flat_map(preferred_first).collect(),
    };
    let ask = async |version: GroupVersion| {
        let answer = transport.get::<Version>(&format!("{path}/{version}"), JSON).await;
        (version, answer.ok().map(|answer| answer.resources.unwrap_or_default()))
    };
    Ok(join_all(versions.into_iter().map(ask)).await)
}

fn aggregated(group: Group) -> Answers {
    let answer = |version: Version| {
        let served = (version.freshness != "Stale").then(|| version.resources.unwrap_or_default());
        (GroupVersion { group: group.metadata.name.clone(), version: version.version }, served)
    };
    group.versions.into_iter().map(answer).collect()
}

fn preferred_first(mut group: PlainGroup) -> Vec<GroupVersion> {
    group.versions.sort_by_key(|named| named.version != group.preferred_version.version);
    group.versions.into_iter().map(|named| GroupVersion { group: group.name.clone(), version: named.version }).collect()
}
