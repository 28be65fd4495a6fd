//! Reads what a diagnosis wants, in as few requests as will do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::{LocalBoxFuture, join_all};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use kube::core::params::ListParams;

use super::body::unreadable;
use super::discovery::discover;
use super::metrics;
use super::objects::{
    OBJECTS_PER_REQUEST, {self},
};
use super::paging::{ListRequest, read_pages};
use super::probe::probe;
use super::request::{JSON, METADATA, METADATA_LIST, collection};
use super::transport::Transport;
use crate::catalog::Catalog;
use crate::model::resource::{CRDS, PODS, SECRETS, is_built_in};
use crate::model::{ApiType, Discovery, Failure, FailureKind, Moment, Object, Resource, Watches};
use crate::snapshot::{
    Decoder, Depth, Key, ListScope, Listing, MADE_BY_WORKLOAD, PendingReads, PodFilter, Probe,
    Snapshot, pick,
};

/// Up to this many namespaces are listed one by one, which no number of objects elsewhere can slow.
const FEW_NAMESPACES: usize = 2;
/// Up to this many objects of one type and namespace are fetched by name.
const FEW_OBJECTS: usize = 8;
const UNFINISHED_PODS: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// What one read gave.
enum Fetched {
    Listing(Resource, Listing),
    Single(Key, Box<Result<Option<Object>, Failure>>, Moment),
    Probe(Probe, Option<Failure>),
    Watches(Watches),
}

/// Reads one type.
#[derive(Clone, Copy)]
struct TypeReader<'a> {
    transport: &'a Transport,
    catalog: &'a Catalog,
    of: &'a ApiType,
}

/// Adds everything wanted to the snapshot. It fails only if the server as a whole does.
pub async fn fetch(
    transport: &Transport,
    wants: PendingReads,
    snapshot: &mut Snapshot,
    catalog: &Catalog,
    progress: &dyn Fn(usize, usize),
) -> Result<(), Failure> {
    let discovery = snapshot.discovery.clone();
    let mut reads = start_reads(transport, wants, &discovery, catalog);
    let total = reads.len();
    let mut has_type_vanished = false;
    while let Some(results) = reads.next().await {
        for fetched in results {
            match fetched {
                Fetched::Listing(resource, listing) => {
                    has_type_vanished |= listing
                        .failure
                        .as_ref()
                        .is_some_and(|failure| failure.kind == FailureKind::NoSuchPath);
                    snapshot.add_listing(&resource, listing);
                }
                Fetched::Single(key, found, read) => {
                    has_type_vanished |= (*found)
                        .as_ref()
                        .is_err_and(|failure| failure.kind == FailureKind::NoSuchPath);
                    snapshot.add_single(&key, *found, read);
                }
                Fetched::Probe(probe, failure) => snapshot.add_probe(&probe, failure),
                Fetched::Watches(watches) => snapshot.add_watches(watches, transport.now().tick),
            }
        }
        progress(total - reads.len(), total);
    }
    transport.liveness.check()?;
    // A CRD that went since discovery is no gap, but only discovery can tell that from a proxy's 404.
    if has_type_vanished {
        snapshot.discovery = discover(transport).await?;
        snapshot.forget_unserved();
    }
    Ok(())
}

fn start_reads<'a>(
    transport: &'a Transport,
    wants: PendingReads,
    discovery: &'a Discovery,
    catalog: &'a Catalog,
) -> FuturesUnordered<LocalBoxFuture<'a, Vec<Fetched>>> {
    let reader = |resource: &Resource| {
        discovery.find(resource).map(|of| TypeReader {
            transport,
            catalog,
            of,
        })
    };
    let mut reads = FuturesUnordered::new();
    for (resource, (depth, scope)) in wants.wide {
        reads.extend(reader(&resource).map(|reader| reader.everywhere(depth, scope).boxed_local()));
    }
    for ((resource, depth), namespaces) in wants.narrow {
        reads.extend(
            reader(&resource).map(|reader| reader.in_namespaces(depth, namespaces).boxed_local()),
        );
    }
    for filter in wants.pods {
        reads.extend(reader(&PODS).map(|reader| reader.pods(filter).boxed_local()));
    }
    let mut singles: BTreeMap<_, Vec<Key>> = BTreeMap::new();
    for key in wants.singles {
        singles
            .entry((key.resource.clone(), key.namespace.clone()))
            .or_default()
            .push(key);
    }
    for ((resource, namespace), keys) in singles {
        reads.extend(reader(&resource).map(|reader| reader.by_name(namespace, keys).boxed_local()));
    }
    for (wanted, finalizers) in wants.probes {
        let run = async move {
            let failure = probe(transport, &wanted, &finalizers).await.err();
            vec![Fetched::Probe(wanted, failure)]
        };
        reads.push(run.boxed_local());
    }
    if let Some(servers) = wants.watches {
        let run = async move { vec![Fetched::Watches(metrics::watches(transport, servers).await)] };
        reads.push(run.boxed_local());
    }
    reads
}

/// A list from the server's cache comes in one piece, whatever its limit.
fn list_params(resource: &Resource, scope: &ListScope, page_size: u32) -> ListParams {
    let (cached, paged) = (
        ListParams::default().at("0"),
        ListParams::default().limit(page_size),
    );
    match scope {
        // Without the cache, the server reads every pod from etcd to answer with none of them.
        ListScope::Pods(PodFilter::Loose) => cached
            .fields(UNFINISHED_PODS)
            .labels(&MADE_BY_WORKLOAD.map(|label| format!("!{label}")).join(",")),
        ListScope::Pods(PodFilter::RunningAs(account)) => paged.fields(&format!(
            "{UNFINISHED_PODS},spec.serviceAccountName={}",
            account.name
        )),
        ListScope::Pods(PodFilter::OnNode(node)) => {
            cached.fields(&format!("{UNFINISHED_PODS},spec.nodeName={node}"))
        }
        // Their schemas make them slow to read from etcd.
        ListScope::All if *resource == CRDS => cached,
        ListScope::All | ListScope::Namespaces(_) | ListScope::Sweep(_) => paged,
    }
}

impl TypeReader<'_> {
    /// Lists at one version. `None` if more than `max_remaining` objects would have to be read.
    async fn list_at(
        self,
        version: &str,
        namespace: Option<&str>,
        depth: Depth,
        scope: &ListScope,
        max_remaining: usize,
    ) -> Option<Listing> {
        let (accept, page_size) = match (depth, scope) {
            (Depth::Full, _) => (JSON, 500),
            // The first page may be all that is read, if it shows the type to be crowded.
            (Depth::Metadata, ListScope::Namespaces(_)) if namespace.is_none() => {
                (METADATA_LIST, 250)
            }
            (Depth::Metadata, _) => (METADATA_LIST, 2000),
        };
        let mut list = ListRequest {
            collection: collection(version, &self.of.resource, namespace),
            params: list_params(&self.of.resource, scope, page_size),
            accept,
            max_remaining,
        };
        let sifts = namespace.is_none() && *scope != ListScope::All;
        let decoder = Decoder {
            of: self.of,
            api_version: version,
            catalog: self.catalog,
            depth,
            scope,
            sifts,
        };
        let mut objects = Vec::new();
        let asked = self.transport.now();
        let mut result = read_pages(
            self.transport,
            &list,
            &|bytes| decoder.item(bytes),
            &mut objects,
        )
        .await;
        // Some aggregated servers refuse a metadata-only list instead of taking the fallback that it offers. The API
        // server never does, so a built-in type, and with it any Secret, is never read whole for this reason.
        let is_refused = result.as_ref().is_err_and(|failure| {
            matches!(failure.kind, FailureKind::Other | FailureKind::ServerError)
        });
        if is_refused && accept != JSON && !is_built_in(&self.of.resource.group) {
            list.accept = JSON;
            result = read_pages(
                self.transport,
                &list,
                &|bytes| decoder.item(bytes),
                &mut objects,
            )
            .await;
        }
        let (read, failure) = match result {
            Ok(time) => (time?.read, None),
            Err(failure) => (asked, Some(failure)),
        };
        let mut listing = Listing::new(scope.clone(), depth, objects, failure);
        listing.read = Some(read);
        listing.took = self.transport.now().tick.since(read.tick);
        Some(listing)
    }

    /// Lists at the preferred version or, if conversion is down, at whichever the objects are stored in.
    async fn list(
        self,
        namespace: Option<&str>,
        depth: Depth,
        scope: ListScope,
    ) -> Option<Listing> {
        let first = self
            .list_at(self.of.api_version(), namespace, depth, &scope, usize::MAX)
            .await?;
        if first
            .failure
            .as_ref()
            .is_some_and(|failure| failure.kind == FailureKind::ConversionDown)
        {
            for version in self.of.api_versions.iter().skip(1) {
                let mut other = self
                    .list_at(version, namespace, depth, &scope, usize::MAX)
                    .await?;
                if other.failure.is_none() {
                    other.detour = first.failure;
                    return Some(other);
                }
            }
        }
        Some(first)
    }

    fn fetched(self, listings: impl IntoIterator<Item = Listing>) -> Vec<Fetched> {
        listings
            .into_iter()
            .map(|listing| Fetched::Listing(self.of.resource.clone(), listing))
            .collect()
    }

    async fn everywhere(self, depth: Depth, scope: ListScope) -> Vec<Fetched> {
        self.fetched(self.list(None, depth, scope).await)
    }

    async fn pods(self, filter: PodFilter) -> Vec<Fetched> {
        self.fetched(
            self.list(
                filter.namespace(),
                Depth::Full,
                ListScope::Pods(filter.clone()),
            )
            .await,
        )
    }

    /// One list of the whole cluster serves many namespaces, unless the type is crowded elsewhere.
    async fn in_namespaces(self, depth: Depth, namespaces: BTreeSet<String>) -> Vec<Fetched> {
        let namespaces = Arc::new(namespaces);
        if namespaces.len() > FEW_NAMESPACES {
            let (scope, max_remaining) = (
                ListScope::Namespaces(namespaces.clone()),
                namespaces.len() * OBJECTS_PER_REQUEST,
            );
            if let Some(together) = self
                .list_at(self.of.api_version(), None, depth, &scope, max_remaining)
                .await
            {
                let kind = together.failure.as_ref().map(|failure| failure.kind);
                // Rights may be for single namespaces, and an object that cannot be converted spoils only its own list.
                if !matches!(
                    kind,
                    Some(FailureKind::Forbidden | FailureKind::ConversionDown)
                ) {
                    return self.fetched([together]);
                }
            }
        }
        let apart = namespaces
            .iter()
            .map(|namespace| self.list(Some(namespace), depth, ListScope::of(namespace)));
        self.fetched(join_all(apart).await.into_iter().flatten())
    }

    async fn by_name(self, namespace: Option<String>, keys: Vec<Key>) -> Vec<Fetched> {
        if keys.len() > FEW_OBJECTS && self.of.resource != SECRETS {
            let scope = namespace.as_deref().map_or(ListScope::All, ListScope::of);
            let listing = self.list(namespace.as_deref(), Depth::Full, scope).await;
            if listing
                .as_ref()
                .is_some_and(|listing| listing.failure.is_none())
            {
                return self.fetched(listing);
            }
        }
        join_all(keys.into_iter().map(|key| self.single(key))).await
    }

    /// Gets one object at the preferred version or, if conversion is down, at another.
    async fn single(self, key: Key) -> Fetched {
        let asked = self.transport.now();
        let mut result = Err(Failure::new(
            FailureKind::NoSuchPath,
            "no version of the type is served",
        ));
        for version in &self.of.api_versions {
            result = self.single_at(version, &key).await;
            if !result
                .as_ref()
                .is_err_and(|failure| failure.kind == FailureKind::ConversionDown)
            {
                break;
            }
        }
        match result {
            Ok(Some((object, read))) => Fetched::Single(key, Box::new(Ok(Some(object))), read),
            other => Fetched::Single(key, Box::new(other.map(|_| None)), asked),
        }
    }

    async fn single_at(
        self,
        version: &str,
        key: &Key,
    ) -> Result<Option<(Object, Moment)>, Failure> {
        // No diagnosis needs a Secret's values.
        let accept = if key.resource == SECRETS {
            METADATA
        } else {
            JSON
        };
        let collection = collection(version, &key.resource, key.namespace.as_deref());
        let Some((json, read)) =
            objects::get(self.transport, &collection, &key.name, accept).await?
        else {
            return Ok(None);
        };
        Ok(Some((
            pick(&json, self.of, version, self.catalog).map_err(|error| unreadable(&error))?,
            read,
        )))
    }
}
