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

/// Each sample is so many times as far back as the one before.
const STEP: u64 = 4;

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
        let routine = Routine::of(items);
        let mut whole = self.objects.iter().filter(|object| !object.is_deleting());
        whole.any(|object| !is_whole(items, &Target::from(&object.id)) && !routine.covers(object))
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

/// Tells what went in the ordinary course of things, by what was still whole at the namespace's deletion.
struct Routine<'a> {
    uids: BTreeSet<&'a str>,
    /// Each StatefulSet's name and replicas.
    sets: Vec<(&'a str, i64)>,
}

impl<'a> Routine<'a> {
    fn of(items: &'a Items) -> Self {
        let whole = items
            .values()
            .map(|item| &item.object)
            .filter(|object| !object.is_deleting());
        let sets = whole.clone().filter(|object| object.id.is(&STATEFUL_SETS));
        Self {
            uids: whole.map(|object| object.id.uid.as_str()).collect(),
            sets: sets
                .filter_map(|set| Some((set.id.name.as_str(), set.workload()?.desired)))
                .collect(),
        }
    }

    /// Whether its end was its owner's doing, or it is the claim of a replica that had been scaled away.
    fn covers(&self, object: &Object) -> bool {
        if object
            .owners
            .iter()
            .any(|owner| owner.kind == "Pod" || self.uids.contains(owner.uid.as_str()))
        {
            return true;
        }
        let Some((stem, ordinal)) = object
            .id
            .name
            .rsplit_once('-')
            .filter(|_| object.id.is(&CLAIMS))
        else {
            return false;
        };
        self.sets.iter().any(|(name, replicas)| {
            stem.ends_with(&format!("-{name}"))
                && ordinal
                    .parse()
                    .is_ok_and(|ordinal: i64| ordinal >= *replicas)
        })
    }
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
        let routine = Routine::of(items);
        earlier.retain(|key, item| !is_whole(items, key) && !routine.covers(&item.object));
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
        let is_within = async |revision| -> Result<bool, Failure> {
            Ok(self.has_same_namespace(revision, items).await?
                && is_recent(self.time_of(revision).await?))
        };
        for sample in samples {
            if is_within(sample.revision).await? {
                is_swept |= sample.has_more_than(items);
                recent.insert(0, sample.revision);
                continue;
            }
            // The window ends somewhere between this sample and the last.
            let last = (self.revision - sample.revision) / STEP;
            for revision in (2..STEP).map(|times| self.revision - times * last) {
                if is_within(revision).await? {
                    is_swept |= self.sample(revision).await?.has_more_than(items);
                    recent.insert(0, revision);
                }
            }
            break;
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
        let distances = std::iter::successors(Some(STEP), |distance| distance.checked_mul(STEP));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::fixture::*;

    #[test]
    fn the_claim_of_a_replica_that_was_scaled_away_is_no_part_of_the_mistake() {
        let item =
            |manifest: Value| Item::new(manifest.clone(), &type_of(&manifest), &catalog()).unwrap();
        let items =
            [item(workload("StatefulSet", "shop/db", 3, pod_spec("n1", None))).keyed()].into();
        let is_routine = |name| Routine::of(&items).covers(&item(claim(name, "disk")).object);
        assert_eq!(
            ["shop/data-db-3", "shop/data-db-2", "shop/logs-3"].map(is_routine),
            [true, false, false]
        );
    }
}
