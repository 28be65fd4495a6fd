//! Reads whole objects by name, for backups and for the check before a write.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use kube::core::params::{GetParams, ListParams};
use serde_json::Value;

use super::body::unreadable;
use super::paging::{ListRequest, read_pages};
use super::request::{JSON, METADATA, METADATA_LIST, Request, collection_of};
use super::transport::Transport;
use crate::model::resource::SECRETS;
use crate::model::{Failure, FailureKind, Moment, ObjectRef};
use crate::snapshot::leading;

/// One more request costs the server about as much as sending this many objects.
pub const OBJECTS_PER_REQUEST: usize = 25;

/// An object, with the moment at which it was so.
pub async fn get(
    transport: &Transport,
    collection: &kube::core::Request,
    name: &str,
    accept: &'static str,
) -> Result<Option<(Value, Moment)>, Failure> {
    let (body, read) = match transport
        .bytes(&Request::read(
            collection.get(name, &GetParams::default()),
            accept,
        )?)
        .await
    {
        Err(failure) if failure.kind == FailureKind::NotFound => return Ok(None),
        reply => reply?,
    };
    let object: Value = serde_json::from_slice(&body).map_err(|error| unreadable(&error))?;
    if !object["metadata"]["name"].is_string() {
        return Err(Failure::new(
            FailureKind::Other,
            "the reply is not a Kubernetes object",
        ));
    }
    Ok(Some((object, read)))
}

/// Reads objects with all their fields.
#[derive(Clone, Copy)]
pub struct ObjectReader<'a> {
    pub transport: &'a Transport,
    /// Whether a Secret comes with its values.
    pub reads_secrets: bool,
}

impl ObjectReader<'_> {
    /// The object that now has this name.
    pub async fn one(self, id: &ObjectRef) -> Result<Option<Value>, Failure> {
        let accept = if self.is_metadata_only(id) {
            METADATA
        } else {
            JSON
        };
        let found = get(self.transport, &collection_of(id), &id.name, accept).await?;
        Ok(found.map(|(object, _)| with_type(object, id)))
    }

    /// The same for many, in their order. Where many are of one collection, that is listed instead.
    pub async fn many(self, ids: &[&ObjectRef]) -> Vec<Result<Option<Value>, Failure>> {
        let mut by_collection: BTreeMap<String, Vec<&ObjectRef>> = BTreeMap::new();
        for id in ids {
            by_collection
                .entry(collection_of(id).url_path)
                .or_default()
                .push(id);
        }
        by_collection.retain(|_, ids| ids.len() > OBJECTS_PER_REQUEST);
        let lists = join_all(by_collection.values().map(|ids| self.by_listing(ids))).await;
        let lists: BTreeMap<&String, _> = by_collection.keys().zip(lists).collect();
        join_all(ids.iter().map(async |id| {
            match lists.get(&collection_of(id).url_path) {
                Some(Some(found)) => Ok(found
                    .get(&id.name)
                    .map(|object| with_type(object.clone(), id))),
                Some(None) | None => self.one(id).await,
            }
        }))
        .await
    }

    /// These objects of one collection, by name. `None` if listing fails, or would cost more than asking for each.
    async fn by_listing(self, ids: &[&ObjectRef]) -> Option<BTreeMap<String, Value>> {
        let first = ids.first()?;
        let names: BTreeSet<&str> = ids.iter().map(|id| id.name.as_str()).collect();
        let list = ListRequest {
            collection: collection_of(first),
            params: ListParams::default().limit(500),
            accept: if self.is_metadata_only(first) {
                METADATA_LIST
            } else {
                JSON
            },
            max_remaining: names.len() * OBJECTS_PER_REQUEST,
        };
        let mut found = Vec::new();
        read_pages(
            self.transport,
            &list,
            &|bytes| if_named(bytes, &names),
            &mut found,
        )
        .await
        .ok()??;
        Some(BTreeMap::from_iter(found))
    }

    fn is_metadata_only(self, id: &ObjectRef) -> bool {
        id.is(&SECRETS) && !self.reads_secrets
    }
}

/// Decodes an item of a list, and keeps it if it has one of these names.
fn if_named(
    bytes: &[u8],
    names: &BTreeSet<&str>,
) -> serde_json::Result<(Option<(String, Value)>, usize)> {
    let (object, length) = leading::<Value>(bytes)?;
    let name = object["metadata"]["name"]
        .as_str()
        .filter(|name| names.contains(name))
        .map(String::from);
    Ok((name.map(|name| (name, object)), length))
}

/// Neither an item of a built-in type's list nor an object's bare metadata says what type it is of.
fn with_type(mut object: Value, id: &ObjectRef) -> Value {
    object["apiVersion"] = id.api_version.as_str().into();
    object["kind"] = id.kind.as_str().into();
    object
}
