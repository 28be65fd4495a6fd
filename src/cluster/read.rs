//! Reads what a diagnosis wants, in as few requests as will do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::{LocalBoxFuture, join_all};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::Value;

use super::page::{Decode, Page};
use super::transport::{JSON, unreadable};
use super::write::{encode, path_of};
use super::{Api, Cluster};
use crate::catalog::Catalog;
use crate::error::Result;
use crate::model::resource::{CRDS, PODS, SECRETS, is_built_in};
use crate::model::{ApiType, Failure, FailureKind, Moment, Object, ObjectRef, Resource};
use crate::snapshot::{
    Decoder, Depth, Key, Listing, MADE_BY_WORKLOAD, PodFilter, Probe, Scope, Snapshot, Wants, leading, pick,
};

pub(super) const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
/// Up to this many namespaces are listed one by one, which no number of objects elsewhere can slow.
const FEW_NAMESPACES: usize = 2;
/// Up to this many objects of one type and namespace are fetched by name.
const FEW_OBJECTS: usize = 8;
/// One more request costs the server about as much as sending this many objects.
const OBJECTS_PER_REQUEST: usize = 25;

struct ListRequest<'a> {
    path: String,
    /// More of the query, each part after an `&`.
    query: String,
    accept: &'a str,
    page_size: usize,
    /// Stop if the first page says that more than this many objects follow.
    most_remaining: usize,
}

enum Answer {
    Listing(Resource, Listing),
    Single(Key, Box<Result<Option<Object>, Failure>>, Moment),
    Probe(Probe, Option<Failure>),
}

/// Reads one type.
#[derive(Clone, Copy)]
struct Reader<'a> {
    cluster: &'a Cluster,
    catalog: &'a Catalog,
    of: &'a ApiType,
}

impl Cluster {
    pub(super) async fn read(
        &self,
        wants: Wants,
        snapshot: &mut Snapshot,
        catalog: &Catalog,
        progress: &dyn Fn(usize, usize),
    ) -> Result<(), Failure> {
        let discovery = snapshot.discovery.clone();
        let reader = |resource: &Resource| discovery.find(resource).map(|of| Reader { cluster: self, catalog, of });
        let mut reads = FuturesUnordered::<LocalBoxFuture<Vec<Answer>>>::new();
        for (resource, (depth, scope)) in wants.wide {
            reads.extend(reader(&resource).map(|reader| reader.wide(depth, scope).boxed_local()));
        }
        for ((resource, depth), namespaces) in wants.narrow {
            reads.extend(reader(&resource).map(|reader| reader.narrow(depth, namespaces).boxed_local()));
        }
        for filter in wants.pods {
            reads.extend(reader(&PODS).map(|reader| reader.pods(filter).boxed_local()));
        }
        let mut singles: BTreeMap<_, Vec<Key>> = BTreeMap::new();
        for key in wants.singles {
            singles.entry((key.resource.clone(), key.namespace.clone())).or_default().push(key);
        }
        for ((resource, namespace), keys) in singles {
            reads.extend(reader(&resource).map(|reader| reader.singles(namespace, keys).boxed_local()));
        }
        for (probe, finalizers) in wants.probes {
            let run = async move {
                let failure = self.probe(&probe, &finalizers).await.err();
                vec![Answer::Probe(probe, failure)]
            };
            reads.push(run.boxed_local());
        }
        let total = reads.len();
        let mut type_vanished = false;
        while let Some(answers) = reads.next().await {
            for answer in answers {
                match answer {
                    Answer::Listing(resource, listing) => {
                        type_vanished |= listing.failure.as_ref().is_some_and(|f| f.kind == FailureKind::NoSuchPath);
                        snapshot.add_listing(&resource, listing);
                    }
                    Answer::Single(key, answer, read) => {
                        let answer = *answer;
                        type_vanished |= answer.as_ref().is_err_and(|failure| failure.kind == FailureKind::NoSuchPath);
                        snapshot.add_single(&key, answer, read);
                    }
                    Answer::Probe(probe, failure) => snapshot.add_probe(&probe, failure),
                }
            }
            progress(total - reads.len(), total);
        }
        self.transport.fatal().map_or(Ok(()), Err)?;
        // A CRD that went since discovery is no gap, but only discovery can tell that from a proxy's 404.
        if type_vanished {
            snapshot.discovery = self.discover().await?;
            snapshot.forget_unserved();
        }
        Ok(())
    }

    /// Adds what `decode` keeps of a list to `items`. Every page shows the cluster as it was at the first, whose moment
    /// is returned; `None` if it stopped early.
    async fn pages<T>(
        &self,
        call: &ListRequest<'_>,
        decode: Decode<'_, T>,
        items: &mut Vec<T>,
    ) -> Result<Option<Moment>, Failure> {
        let mut next = String::new();
        let mut restarts = 0;
        let mut first = None;
        loop {
            let (query, token) = match call.query.strip_suffix(FROM_CACHE) {
                _ if next.is_empty() => (call.query.as_str(), String::new()),
                // A token says which version the rest is read at.
                query => (query.unwrap_or(&call.query), format!("&continue={}", encode(&next))),
            };
            let path = format!("{}?limit={}{query}{token}", call.path, call.page_size);
            let mut page = Page::new(decode);
            let read = match self.transport.get_into(&path, call.accept, &mut page).await {
                Err(failure) if failure.kind == FailureKind::Expired && restarts < 3 => {
                    next.clear();
                    items.clear();
                    restarts += 1;
                    continue;
                }
                read => read?,
            };
            first = first.or(Some(read));
            let (metadata, more) = page.finish()?;
            if metadata.remaining_item_count > call.most_remaining {
                return Ok(None);
            }
            items.extend(more);
            if metadata.next.is_empty() {
                return Ok(first);
            }
            if metadata.next == next {
                return Err(Failure::new(FailureKind::Other, "the server sends the same page again and again"));
            }
            next = metadata.next;
        }
    }

    /// An object, with the moment at which it was so.
    async fn whole(&self, path: &str, accept: &'static str) -> Result<Option<(Value, Moment)>, Failure> {
        let (body, read) = match self.transport.get_bytes(path, accept).await {
            Err(failure) if failure.kind == FailureKind::NotFound => return Ok(None),
            reply => reply?,
        };
        let whole: Value = serde_json::from_slice(&body).map_err(|error| unreadable(&error))?;
        if !whole["metadata"]["name"].is_string() {
            return Err(Failure::new(FailureKind::Other, "the reply is not a Kubernetes object"));
        }
        Ok(Some((whole, read)))
    }

    /// The object that now has this name, uncut.
    pub(super) async fn read_uncut(&self, id: &ObjectRef) -> Result<Option<Value>, Failure> {
        let path = path_of(&id.api_version, &id.resource, id.ns(), Some(&id.name));
        let found = self.whole(&path, if self.shuns(id) { METADATA } else { JSON }).await?;
        Ok(found.map(|(whole, _)| typed(whole, id)))
    }

    fn shuns(&self, id: &ObjectRef) -> bool {
        id.is(&SECRETS) && !self.reads_secrets
    }

    pub(super) async fn read_all_uncut(&self, ids: &[&ObjectRef]) -> Vec<Result<Option<Value>, Failure>> {
        let collection = |id: &ObjectRef| path_of(&id.api_version, &id.resource, id.ns(), None);
        let mut groups: BTreeMap<(String, &'static str), BTreeSet<&str>> = BTreeMap::new();
        for id in ids {
            let accept = if self.shuns(id) { METADATA_LIST } else { JSON };
            groups.entry((collection(id), accept)).or_default().insert(&id.name);
        }
        let list = async |((path, accept), names): ((String, &'static str), BTreeSet<&str>)| {
            let most_remaining = names.len() * OBJECTS_PER_REQUEST;
            let call = ListRequest { path, query: String::new(), accept, page_size: 500, most_remaining };
            let keep = |bytes: &[u8]| {
                let (whole, length) = leading::<Value>(bytes)?;
                let name = whole["metadata"]["name"].as_str().filter(|name| names.contains(name)).map(String::from);
                Ok((name.map(|name| (name, whole)), length))
            };
            let mut found = Vec::new();
            let complete = self.pages(&call, &keep, &mut found).await.is_ok_and(|read| read.is_some());
            complete.then(|| (call.path, BTreeMap::from_iter(found)))
        };
        let crowded = groups.into_iter().filter(|(_, names)| names.len() > OBJECTS_PER_REQUEST);
        let listed: BTreeMap<_, _> = join_all(crowded.map(list)).await.into_iter().flatten().collect();
        let one = async |id: &&ObjectRef| match listed.get(&collection(id)) {
            Some(found) => Ok(found.get(&id.name).cloned().map(|whole| typed(whole, id))),
            None => self.read_uncut(id).await,
        };
        join_all(ids.iter().map(one)).await
    }
}

/// Neither an item of a built-in type's list nor an object's bare metadata says what type it is of.
fn typed(mut whole: Value, id: &ObjectRef) -> Value {
    whole["apiVersion"] = id.api_version.as_str().into();
    whole["kind"] = id.kind.as_str().into();
    whole
}

/// Without the cache, the server reads every pod from etcd to answer with none of them.
const FROM_CACHE: &str = "&resourceVersion=0";

fn query(resource: &Resource, scope: &Scope) -> String {
    let fields = |more: &str| {
        format!("&fieldSelector={}", encode(&format!("status.phase!=Succeeded,status.phase!=Failed{more}")))
    };
    match scope {
        Scope::Pods(PodFilter::Loose) => {
            let labels = MADE_BY_WORKLOAD.map(|label| format!("!{label}")).join(",");
            format!("{}&labelSelector={}{FROM_CACHE}", fields(""), encode(&labels))
        }
        Scope::Pods(PodFilter::RunningAs(account)) => fields(&format!(",spec.serviceAccountName={}", account.name)),
        // Their schemas make them slow to read from etcd.
        Scope::All if *resource == CRDS => FROM_CACHE.into(),
        Scope::All | Scope::Namespaces(_) | Scope::Sweep(_) => String::new(),
    }
}

impl Reader<'_> {
    /// Lists at one version. `None` if more than `most_remaining` objects would have to be read.
    async fn list_at(
        self,
        version: &str,
        namespace: Option<&str>,
        depth: Depth,
        scope: &Scope,
        most_remaining: usize,
    ) -> Option<Listing> {
        let (accept, page_size) = match (depth, scope) {
            (Depth::Whole, _) => (JSON, 500),
            (Depth::Metadata, Scope::Namespaces(_)) if namespace.is_none() => (METADATA_LIST, 250),
            (Depth::Metadata, _) => (METADATA_LIST, 2000),
        };
        let mut call = ListRequest {
            path: path_of(version, &self.of.resource, namespace, None),
            query: query(&self.of.resource, scope),
            accept,
            page_size,
            most_remaining,
        };
        let sifts = namespace.is_none() && *scope != Scope::All;
        let decoder = Decoder { of: self.of, api_version: version, catalog: self.catalog, depth, scope, sifts };
        let (keep, mut objects) = (|bytes: &[u8]| decoder.item(bytes), Vec::new());
        let asked = self.cluster.now();
        let mut result = self.cluster.pages(&call, &keep, &mut objects).await;
        // Some aggregated servers refuse a metadata-only list instead of taking the fallback that it offers. The API
        // server never does, so a built-in type, and with it any Secret, is never read whole for this reason.
        let refused = |failure: &Failure| matches!(failure.kind, FailureKind::Other | FailureKind::ServerError);
        if accept != JSON && !is_built_in(&self.of.resource.group) && result.as_ref().is_err_and(refused) {
            call.accept = JSON;
            result = self.cluster.pages(&call, &keep, &mut objects).await;
        }
        let read = result.clone().unwrap_or(Some(asked))?;
        let mut listing = Listing::new(scope.clone(), depth, objects, result.err());
        listing.read = Some(read);
        listing.took = self.cluster.now().tick.since(read.tick);
        Some(listing)
    }

    /// Lists at the preferred version or, if conversion is down, at whichever the objects are stored in.
    async fn list(self, namespace: Option<&str>, depth: Depth, scope: Scope) -> Option<Listing> {
        let first = self.list_at(self.of.api_version(), namespace, depth, &scope, usize::MAX).await?;
        if first.failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::ConversionDown) {
            for version in self.of.api_versions.iter().skip(1) {
                let mut other = self.list_at(version, namespace, depth, &scope, usize::MAX).await?;
                if other.failure.is_none() {
                    other.detour = first.failure;
                    return Some(other);
                }
            }
        }
        Some(first)
    }

    fn answers(self, listings: impl IntoIterator<Item = Listing>) -> Vec<Answer> {
        listings.into_iter().map(|listing| Answer::Listing(self.of.resource.clone(), listing)).collect()
    }

    async fn wide(self, depth: Depth, scope: Scope) -> Vec<Answer> {
        self.answers(self.list(None, depth, scope).await)
    }

    async fn pods(self, filter: PodFilter) -> Vec<Answer> {
        self.answers(self.list(filter.namespace(), Depth::Whole, Scope::Pods(filter.clone())).await)
    }

    async fn narrow(self, depth: Depth, namespaces: BTreeSet<String>) -> Vec<Answer> {
        let namespaces = Arc::new(namespaces);
        if namespaces.len() > FEW_NAMESPACES {
            let (scope, most) = (Scope::Namespaces(namespaces.clone()), namespaces.len() * OBJECTS_PER_REQUEST);
            let together = self.list_at(self.of.api_version(), None, depth, &scope, most).await;
            let may_work_apart =
                |failure: &Failure| matches!(failure.kind, FailureKind::Forbidden | FailureKind::ConversionDown);
            if let Some(listing) = together.filter(|listing| !listing.failure.as_ref().is_some_and(may_work_apart)) {
                return self.answers([listing]);
            }
        }
        let apart = namespaces.iter().map(|namespace| self.list(Some(namespace), depth, Scope::of(namespace)));
        self.answers(join_all(apart).await.into_iter().flatten())
    }

    async fn singles(self, namespace: Option<String>, keys: Vec<Key>) -> Vec<Answer> {
        if keys.len() > FEW_OBJECTS && self.of.resource != SECRETS {
            let scope = namespace.as_deref().map_or(Scope::All, Scope::of);
            let listing = self.list(namespace.as_deref(), Depth::Whole, scope).await;
            if listing.as_ref().is_some_and(|listing| listing.failure.is_none()) {
                return self.answers(listing);
            }
        }
        let one = async |key: Key| {
            let asked = self.cluster.now();
            let (answer, read) = match self.single(&key).await {
                Ok((object, read)) => (Ok(object), read.unwrap_or(asked)),
                Err(failure) => (Err(failure), asked),
            };
            Answer::Single(key, Box::new(answer), read)
        };
        join_all(keys.into_iter().map(one)).await
    }

    async fn single(self, key: &Key) -> Result<(Option<Object>, Option<Moment>), Failure> {
        let mut answer = Err(Failure::new(FailureKind::NoSuchPath, "no version of the type is served"));
        for version in &self.of.api_versions {
            let path = path_of(version, &key.resource, key.namespace.as_deref(), Some(&key.name));
            // No diagnosis needs a Secret's values.
            let whole = self.cluster.whole(&path, if key.resource == SECRETS { METADATA } else { JSON }).await;
            answer = whole.and_then(|found| {
                let (whole, read) = found.unzip();
                let object = whole.map(|whole| pick(&whole, self.of, version, self.catalog)).transpose();
                Ok((object.map_err(|error| unreadable(&error))?, read))
            });
            if !answer.as_ref().is_err_and(|failure| failure.kind == FailureKind::ConversionDown) {
                break;
            }
        }
        answer
    }
}
