//! Lists whole objects as they are, or as they were. A server keeps every revision until etcd is next compacted.

use kube::core::params::{ListParams, VersionMatch, WatchParams};
use serde_json::Value;

use super::body::unreadable;
use super::paging::{ListRequest, read_pages};
use super::request::{JSON, METADATA_LIST, Request, collection};
use super::{Api, Cluster};
use crate::model::resource::VOLUMES;
use crate::model::{ApiType, Failure, FailureKind};
use crate::snapshot::{Depth, leading};

/// Which objects of one type to read.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub of: &'a ApiType,
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
    /// `None` for the present.
    pub revision: Option<u64>,
    pub depth: Depth,
    pub keeps: &'a dyn Fn(&Value) -> bool,
}

impl<'a> Query<'a> {
    /// All that there is now, whole.
    pub fn of(of: &'a ApiType, namespace: Option<&'a str>) -> Self {
        Self {
            of,
            namespace: namespace.filter(|_| of.namespaced),
            name: None,
            revision: None,
            depth: Depth::Full,
            keeps: &|_| true,
        }
    }

    fn by_name(&self) -> Option<String> {
        self.name.map(|name| format!("metadata.name={name}"))
    }

    /// Makes an item of a list say what it is, if it is to be kept.
    fn tidy(&self, mut object: Value) -> Option<Value> {
        if !object["metadata"].is_object() || !(self.keeps)(&object) {
            return None;
        }
        object["apiVersion"] = self.of.api_version().into();
        object["kind"] = self.of.kind.as_str().into();
        Some(object)
    }
}

/// The answer to a [`Query`].
pub struct Listed {
    pub objects: Vec<Value>,
    /// `None` from a server whose versions are no numbers.
    pub revision: Option<u64>,
}

/// What a rescue needs of an API server besides [`Api`]. The simulation stands in for a real one here.
pub trait Archive: Api {
    /// It fails with `Expired` for a revision that the server does not have.
    async fn list(&self, query: Query<'_>) -> Result<Listed, Failure>;

    /// Each version that the objects have had since the query's revision, oldest first.
    async fn versions(&self, query: Query<'_>) -> Result<Vec<Value>, Failure>;
}

impl Archive for Cluster {
    async fn list(&self, query: Query<'_>) -> Result<Listed, Failure> {
        let of = query.of;
        let list = ListRequest {
            collection: collection(of.api_version(), &of.resource, query.namespace),
            params: ListParams {
                field_selector: query.by_name(),
                // Every page of volumes would be another round trip before the first is held.
                limit: (of.resource != VOLUMES).then_some(2000),
                resource_version: query.revision.map(|revision| revision.to_string()),
                version_match: query.revision.map(|_| VersionMatch::Exact),
                ..ListParams::default()
            },
            accept: if query.depth == Depth::Full {
                JSON
            } else {
                METADATA_LIST
            },
            max_remaining: usize::MAX,
        };
        let decode = |bytes: &[u8]| {
            let (object, length) = leading::<Value>(bytes)?;
            Ok((query.tidy(object), length))
        };
        let mut objects = Vec::new();
        let time = read_pages(&self.transport, &list, &decode, &mut objects).await?;
        let revision = time.and_then(|time| time.resource_version?.parse().ok());
        if query.revision.is_some() && revision != query.revision {
            return Err(Failure::new(
                FailureKind::Expired,
                "its server keeps no history, or one of its own",
            ));
        }
        Ok(Listed { objects, revision })
    }

    async fn versions(&self, query: Query<'_>) -> Result<Vec<Value>, Failure> {
        // The server sends what it has at once, and this is the shortest watch that it takes.
        let params = WatchParams {
            field_selector: query.by_name(),
            timeout: Some(1),
            bookmarks: false,
            ..WatchParams::default()
        };
        let since = query.revision.unwrap_or_default().to_string();
        let built = collection(query.of.api_version(), &query.of.resource, query.namespace)
            .watch(&params, &since);
        let (body, _) = self.transport.bytes(&Request::read(built, JSON)?).await?;
        let mut versions = Vec::new();
        for event in serde_json::Deserializer::from_slice(&body).into_iter::<Value>() {
            let event = event.map_err(|error| unreadable(&error))?;
            match event["type"].as_str() {
                Some("ADDED" | "MODIFIED") => versions.extend(query.tidy(event["object"].clone())),
                Some("ERROR") => {
                    return Err(Failure::new(
                        FailureKind::Expired,
                        "the server no longer has those events",
                    ));
                }
                _ => {}
            }
        }
        Ok(versions)
    }
}
