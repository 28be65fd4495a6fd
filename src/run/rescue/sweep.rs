//! Finds what was deleted together with a namespace, but ahead of it.
//!
//! Flux, Argo CD and `helm uninstall` delete the contents first, so the revision just before the namespace's own
//! deletion shows it nearly empty. If a claim, a workload or a database went in the minutes before, all that went in them
//! counts as part of the mistake. A ConfigMap that was deleted by itself does not.

use std::collections::BTreeSet;

use futures_util::future::{join_all, try_join_all};
use jiff::{SignedDuration, Timestamp};

use super::reader::{self, Reader};
use crate::catalog::Catalog;
use crate::cluster::{Archive, Query};
use crate::diagnose::rescue::{Item, Items};
use crate::model::resource::{CLAIMS, DEPLOYMENTS, JOBS, LEASES, STATEFUL_SETS};
use crate::model::{ApiType, Discovery, Failure, FailureKind, Object, Target};
use crate::snapshot::Depth;

/// A deletion that is older than this, when the namespace's begins, was meant.
const WINDOW: SignedDuration = SignedDuration::from_mins(3);

/// Looks back from the revision just before a namespace's deletion.
pub struct Sweep<'a, A> {
    pub api: &'a A,
    pub reader: &'a Reader,
    pub catalog: &'a Catalog,
    pub discovery: &'a Discovery,
    pub namespace: &'a str,
    pub revision: u64,
}

/// The claims and workloads at one earlier revision.
pub struct Sample {
    revision: u64,
    objects: Vec<Object>,
}

impl Sample {
    fn has_more_than(&self, items: &Items) -> bool {
        let mut whole = self.objects.iter().filter(|object| !object.is_deleting());
        whole
            .any(|object| !is_whole(items, &Target::from(&object.id)) && !is_routine(object, items))
    }
}

/// A revision that has been compacted shows nothing.
fn unless_expired<T: Default>(listed: Result<T, Failure>) -> Result<T, Failure> {
    match listed {
        Err(failure) if failure.kind == FailureKind::Expired => Ok(T::default()),
        other => other,
    }
}

fn is_whole(items: &Items, key: &Target) -> bool {
    items
        .get(key)
        .is_some_and(|item| !item.object.is_deleting())
}

/// Whether its end was its owner's doing, as with an ephemeral volume, or a runner that an operator makes.
fn is_routine(object: &Object, items: &Items) -> bool {
    let stays = |uid: &str| {
        items
            .values()
            .any(|item| item.object.id.uid == uid && !item.object.is_deleting())
    };
    object
        .owners
        .iter()
        .any(|owner| owner.kind == "Pod" || stays(&owner.uid))
}

impl<A: Archive> Sweep<'_, A> {
    /// Adds those objects to `items`, which are what the revision shows.
    pub async fn add_to(&self, samples: &[Sample], items: &mut Items) -> Result<(), Failure> {
        let mut types: Vec<&ApiType> = reader::contents(self.discovery)
            .filter(|of| of.resource != JOBS)
            .collect();
        let volumes = reader::volumes();
        let mut earlier = Items::new();
        // Oldest first, so that the latest copy of each object is the one that stays.
        for revision in self.revisions(samples, items).await? {
            let lists = types.iter().map(|of| {
                self.reader
                    .list_inside(self.api, of, Some(revision), self.catalog)
            });
            let (lists, volumes) = tokio::join!(
                join_all(lists),
                self.reader
                    .list_volumes(self.api, &volumes, Some(revision), self.catalog)
            );
            for (_, listing) in lists.into_iter().chain([volumes]) {
                let whole = unless_expired(listing)?
                    .into_iter()
                    .filter(|item| !item.object.is_deleting());
                earlier.extend(whole.map(Item::keyed));
            }
            let seen: BTreeSet<_> = items
                .keys()
                .chain(earlier.keys())
                .map(|key| key.resource.clone())
                .collect();
            types.retain(|of| !reader::is_custom(of) || seen.contains(&of.resource));
        }
        earlier.retain(|key, _| !is_whole(items, key));
        items.extend(earlier);
        Ok(())
    }

    /// The revisions within the window, oldest first, if any of them shows such a deletion.
    async fn revisions(&self, samples: &[Sample], items: &Items) -> Result<Vec<u64>, Failure> {
        let stuck = items
            .values()
            .map(|item| &item.object)
            .filter(|object| self.stands_for_data(object));
        let latest_stuck = stuck.filter_map(Object::deleting_since).max();
        if !samples.iter().any(|sample| sample.has_more_than(items)) && latest_stuck.is_none() {
            return Ok(Vec::new());
        }

        let end = self.time_of(self.revision).await?;
        // With no clock, the history itself is the limit.
        let is_recent = |time: Option<Timestamp>| {
            end.zip(time)
                .is_none_or(|(end, time)| end.duration_since(time) <= WINDOW)
        };
        let mut recent = Vec::new();
        let mut is_swept = latest_stuck.is_some() && is_recent(latest_stuck);
        for sample in samples {
            if !self.has_same_namespace(sample.revision, items).await?
                || !is_recent(self.time_of(sample.revision).await?)
            {
                break;
            }
            is_swept |= sample.has_more_than(items);
            recent.insert(0, sample.revision);
        }
        Ok(if is_swept { recent } else { Vec::new() })
    }

    /// What an earlier namespace of the name held is no part of this one.
    async fn has_same_namespace(&self, revision: u64, items: &Items) -> Result<bool, Failure> {
        let of = reader::namespaces();
        let then = self
            .list(Query {
                revision: Some(revision),
                name: Some(self.namespace),
                ..Query::of(&of, None)
            })
            .await?;
        let last = items.get(&Target::of_namespace(self.namespace));
        Ok(then
            .first()
            .zip(last)
            .is_some_and(|(then, last)| then.object.id.uid == last.object.id.uid))
    }

    fn stands_for_data(&self, object: &Object) -> bool {
        let mut known = object
            .finalizers
            .iter()
            .filter_map(|finalizer| self.catalog.lookup(finalizer, object));
        object.is_custom()
            && (!object.outside.is_empty() || known.any(|known| known.entry.deletes_claims))
    }

    /// The claims and workloads at ever more distant revisions, the latest first.
    pub async fn samples(&self) -> Result<Vec<Sample>, Failure> {
        let distances = std::iter::successors(Some(4_u64), |distance| distance.checked_mul(4));
        let revisions = distances.map_while(|distance| self.revision.checked_sub(distance));
        try_join_all(
            revisions
                .filter(|revision| *revision > 0)
                .map(|revision| self.sample(revision)),
        )
        .await
    }

    async fn sample(&self, revision: u64) -> Result<Sample, Failure> {
        let types =
            [&CLAIMS, &DEPLOYMENTS, &STATEFUL_SETS].map(|resource| self.discovery.find(resource));
        let lists = types.into_iter().flatten().map(|of| {
            self.list(Query {
                revision: Some(revision),
                depth: Depth::Metadata,
                ..Query::of(of, Some(self.namespace))
            })
        });
        let items = try_join_all(lists).await?.into_iter().flatten();
        Ok(Sample {
            revision,
            objects: items.map(|item| item.object).collect(),
        })
    }

    /// No list says when a revision was. The control plane renews its Leases every few seconds, and they do.
    async fn time_of(&self, revision: u64) -> Result<Option<Timestamp>, Failure> {
        let Some(of) = self.discovery.find(&LEASES) else {
            return Ok(None);
        };
        let leases = self
            .list(Query {
                revision: Some(revision),
                ..Query::of(of, Some("kube-system"))
            })
            .await?;
        Ok(leases
            .iter()
            .filter_map(|item| item.object.lease()?.renewed)
            .max())
    }

    async fn list(&self, query: Query<'_>) -> Result<Vec<Item>, Failure> {
        let listed = self.api.list(query).await;
        unless_expired(listed.map(|listed| reader::items(listed.objects, query.of, self.catalog)))
    }
}
