//! Holds the answers that have been read, and drops them when they are to be read anew.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::activity::Activity;
use super::listing::{Depth, ListScope, Listing};
use super::pending::{Key, Probe};
use crate::catalog::CatalogFile;
use crate::model::{
    ClusterId, Discovery, Facts, Failure, Moment, Object, Refresh, Resource, Tick, Watches,
};

/// The counts of watches are costly to read, and stand for this long.
const WATCHES_LAST: Duration = Duration::from_secs(10);

/// Where a snapshot comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// More can be read on request.
    #[default]
    #[serde(skip)]
    Cluster,
    Snapshot,
    /// `kubectl get` output, which cannot show that anything is absent.
    Dump,
}

impl Origin {
    /// Whether everything was read at one known time. A dump is of unknown age and extent.
    pub fn has_a_clock(self) -> bool {
        self != Self::Dump
    }
}

/// The answer to a request by name; `None` where there is no such object.
#[derive(Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Single {
    pub(super) answer: Result<Option<Object>, Failure>,
    #[serde(skip)]
    pub(super) read: Option<Moment>,
}

/// The answers to all the lists, gets and dry runs so far.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    #[serde(skip)]
    pub origin: Origin,
    /// The server's time.
    pub(super) now: Timestamp,
    #[serde(skip)]
    pub(super) tick: Tick,
    /// When the last read ended that was not made to confirm an earlier one.
    #[serde(skip)]
    pub(super) settled: Tick,
    pub cluster: ClusterId,
    pub discovery: Discovery,
    pub(super) lists: BTreeMap<Resource, Vec<Listing>>,
    pub(super) singles: BTreeMap<String, Single>,
    /// Dry runs; `None` where the server would accept the write.
    pub(super) probes: BTreeMap<String, Option<Failure>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) watches: Option<Watches>,
    #[serde(skip)]
    pub(super) watches_read: Tick,
    #[serde(skip)]
    pub(super) are_watches_stale: bool,
    /// The user's catalog files that were in use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub catalogs: Vec<CatalogFile>,

    /// Types whose metadata proved not to be enough, so are read whole at once next time.
    #[serde(skip)]
    pub(super) detailed: BTreeSet<Resource>,
    #[serde(skip)]
    pub activity: Activity,
}

impl Snapshot {
    pub fn new(cluster: ClusterId, discovery: Discovery) -> Self {
        Self {
            cluster,
            discovery,
            ..Self::default()
        }
    }

    pub fn moment(&self) -> Moment {
        Moment {
            tick: self.tick,
            server: self.now,
        }
    }

    pub fn set_time(&mut self, now: Moment) {
        self.now = now.server;
        self.tick = now.tick;
    }

    /// Marks the end of a round of reads. What is confirmed must be read after it.
    pub fn settle(&mut self, now: Tick) {
        self.settled = now;
    }

    pub fn add_listing(&mut self, resource: &Resource, mut listing: Listing) {
        if let Some(read) = listing.read {
            for object in &mut listing.objects {
                date_lease(object, read);
            }
            self.activity.observe_listing(resource, &listing, read.tick);
        }
        if listing.depth == Depth::Full && matches!(listing.scope, ListScope::Namespaces(_)) {
            self.detailed.insert(resource.clone());
        }
        let listings = self.lists.entry(resource.clone()).or_default();
        listings.retain(|old| old.scope != listing.scope || old.depth > listing.depth);
        listings.push(listing);
    }

    pub fn add_single(
        &mut self,
        key: &Key,
        mut answer: Result<Option<Object>, Failure>,
        read: Moment,
    ) {
        if let Ok(Some(object)) = &mut answer {
            date_lease(object, read);
            self.activity.observe(object, read.tick);
        }
        self.singles.insert(
            key.to_string(),
            Single {
                answer,
                read: Some(read),
            },
        );
    }

    pub fn add_probe(&mut self, probe: &Probe, failure: Option<Failure>) {
        self.probes.insert(probe.key(), failure);
    }

    pub fn add_watches(&mut self, watches: Watches, read: Tick) {
        self.watches_read = read;
        self.are_watches_stale = false;
        match &mut self.watches {
            // A read that failed, or missed a server, does not show that a watch has ended.
            Some(earlier) if watches.servers < earlier.servers => {}
            _ => self.watches = Some(watches),
        }
    }

    /// Drops what was read of types that discovery no longer has.
    pub fn forget_unserved(&mut self) {
        let discovery = &self.discovery;
        self.lists
            .retain(|resource, _| discovery.find(resource).is_some());
        self.singles.retain(|key, _| {
            // A key is `RESOURCE/NAMESPACE/NAME`.
            let resource = key.split('/').next().unwrap_or_default();
            discovery.find(&resource.to_owned().into()).is_some()
        });
    }

    /// Drops what is to be read anew. `targets` are the namespaces that are being emptied, and `enclosing` those
    /// that the other targets are in.
    pub fn forget(
        &mut self,
        refresh: Refresh,
        targets: &BTreeSet<String>,
        enclosing: &BTreeSet<String>,
    ) {
        self.singles.clear();
        self.are_watches_stale = self.tick > self.watches_read + WATCHES_LAST;
        if refresh > Refresh::Targets {
            self.probes.clear();
        }
        for (resource, listings) in &mut self.lists {
            listings.retain_mut(|listing| listing.outlasts(resource, refresh, targets, enclosing));
        }
    }
}

/// A Lease is judged by its age when it was read, not when it is diagnosed.
fn date_lease(object: &mut Object, read: Moment) {
    if let Some(Facts::Lease(lease)) = object.facts.as_deref_mut() {
        lease.read = Some(read.server);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_of_watches_outlasts_a_read_that_reached_fewer_servers() {
        let counted = |servers, count| Watches {
            by_type: [(Resource::new("a.test", "widgets"), count)].into(),
            servers,
            failure: None,
        };
        let mut snapshot = Snapshot::default();
        for (read, kept) in [
            ((2, 3), (2, 3)),
            ((0, 0), (2, 3)),
            ((1, 1), (2, 3)),
            ((2, 1), (2, 1)),
        ] {
            snapshot.add_watches(counted(read.0, read.1), Tick::default());
            assert_eq!(snapshot.watches, Some(counted(kept.0, kept.1)));
        }
    }
}
