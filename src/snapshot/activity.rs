//! Signs of life: what somebody else did to deleting objects and Leases between two reads.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use super::listing::Listing;
use crate::model::{FinalizerGroup, Manager, NUDGE_ANNOTATION, Object, ObjectRef, Resource, Tick};

/// A deleting object with finalizers, as it was last read.
#[derive(Debug)]
struct Sighting {
    id: ObjectRef,
    read: Tick,
    version: String,
    nudge: Option<String>,
    finalizers: Vec<String>,
    /// Finalizers that were there earlier in the run, with the managers that added them.
    former: Vec<(String, Option<Manager>)>,
    /// The manager that added each of `finalizers`.
    adders: Vec<Option<Manager>>,
    changed: Option<Tick>,
}

impl Sighting {
    fn new(object: &Object, now: Tick) -> Self {
        Self {
            id: object.id.clone(),
            read: now,
            version: object.resource_version.clone(),
            nudge: object.annotation(NUDGE_ANNOTATION).map(Into::into),
            finalizers: object.finalizers.clone(),
            former: Vec::new(),
            adders: object
                .finalizers
                .iter()
                .map(|finalizer| object.adder_of(finalizer).cloned())
                .collect(),
            changed: None,
        }
    }
}

/// The latest version of a Lease that was read.
#[derive(Debug)]
struct LeaseSighting {
    version: String,
    /// When this version was first read, and last.
    first: Tick,
    last: Tick,
    /// An earlier read had found another version.
    changed: bool,
}

impl LeaseSighting {
    fn new(lease: &Object, now: Tick) -> Self {
        Self {
            version: lease.resource_version.clone(),
            first: now,
            last: now,
            changed: false,
        }
    }
}

/// What has changed between the reads of one run. It is not saved with a snapshot.
#[derive(Debug, Default)]
pub struct Activity {
    /// By uid.
    leases: HashMap<String, LeaseSighting>,
    /// Deleting objects with finalizers, by uid.
    sightings: BTreeMap<Resource, HashMap<String, Sighting>>,
    /// When somebody else last took a finalizer off an object of a type in a namespace.
    releases: BTreeMap<FinalizerGroup, Tick>,
    /// Uids and finalizers that this run has removed, or may have.
    ours: BTreeSet<(String, String)>,
}

impl Activity {
    pub(super) fn observe_listing(&mut self, resource: &Resource, listing: &Listing, now: Tick) {
        // Only a list that was read to its end shows that an object has gone.
        if listing.failure.is_none() {
            self.note_vanished(resource, listing, now);
        }
        for object in listing.within(None) {
            self.observe(object, now);
        }
    }

    /// An object that has gone has lost all its finalizers.
    fn note_vanished(&mut self, resource: &Resource, listing: &Listing, now: Tick) {
        let Some(sightings) = self.sightings.get_mut(resource) else {
            return;
        };
        let present: BTreeSet<&str> = listing
            .within(None)
            .iter()
            .map(|object| object.id.uid.as_str())
            .collect();
        let vanished = sightings.extract_if(|uid, sighting| {
            listing.scope.has_all_of(sighting.id.ns()) && !present.contains(uid.as_str())
        });
        for (_, sighting) in vanished.collect::<Vec<_>>() {
            for finalizer in sighting.finalizers {
                self.note_release(&sighting.id, &finalizer, now);
            }
        }
    }

    fn note_release(&mut self, id: &ObjectRef, finalizer: &str, now: Tick) {
        if !self.ours.contains(&(id.uid.clone(), finalizer.into())) {
            self.releases.insert(FinalizerGroup::of(id, finalizer), now);
        }
    }

    fn observe_lease(&mut self, lease: &Object, now: Tick) {
        let known = self
            .leases
            .entry(lease.id.uid.clone())
            .or_insert_with(|| LeaseSighting::new(lease, now));
        if known.version == lease.resource_version {
            known.last = known.last.max(now);
        } else {
            *known = LeaseSighting {
                changed: true,
                ..LeaseSighting::new(lease, now)
            };
        }
    }

    pub(super) fn observe(&mut self, object: &Object, now: Tick) {
        if object.lease().is_some() {
            self.observe_lease(object, now);
        }
        if !object.is_deleting() || object.finalizers.is_empty() {
            return;
        }
        let id = &object.id;
        let mut sighting = Sighting::new(object, now);
        let of_type = self.sightings.entry(id.resource.clone()).or_default();
        if let Some(before) = of_type.remove(&id.uid) {
            // A new nudge is another run's doing, and a shorter list is explained by the finalizer that left.
            let unexplained =
                before.nudge == sighting.nudge && before.finalizers == sighting.finalizers;
            sighting.changed = if unexplained && before.version != sighting.version {
                Some(now)
            } else {
                before.changed
            };
            sighting.former = before.former;
            for (finalizer, adder) in before.finalizers.into_iter().zip(before.adders) {
                if !object.has_finalizer(&finalizer) {
                    self.note_release(id, &finalizer, now);
                    sighting.former.push((finalizer, adder));
                }
            }
        }
        self.sightings
            .entry(id.resource.clone())
            .or_default()
            .insert(id.uid.clone(), sighting);
    }

    /// Takes note of our own write, so that it is not mistaken for a controller's.
    pub fn wrote(&mut self, object: &Object) {
        if let Some(sighting) = self
            .sightings
            .get_mut(&object.id.resource)
            .and_then(|all| all.get_mut(&object.id.uid))
        {
            sighting.version.clone_from(&object.resource_version);
            sighting.nudge = object.annotation(NUDGE_ANNOTATION).map(Into::into);
        }
    }

    pub fn removed(&mut self, uid: &str, finalizer: &str) {
        self.ours.insert((uid.into(), finalizer.into()));
    }

    fn sighting(&self, object: &Object) -> Option<&Sighting> {
        self.sightings.get(&object.id.resource)?.get(&object.id.uid)
    }

    /// Whether a Lease had been seen to change within this long when it was last read.
    pub fn was_renewed(&self, lease: &Object, within: Duration) -> bool {
        self.leases
            .get(&lease.id.uid)
            .is_some_and(|known| known.changed && known.last.since(known.first) <= within)
    }

    /// Since when a Lease is known not to have changed.
    pub fn unchanged_since(&self, lease: &Object) -> Option<Tick> {
        Some(self.leases.get(&lease.id.uid)?.first)
    }

    /// When a deleting object was last read. Nothing is known of what became of it since.
    pub fn last_read(&self, object: &Object) -> Option<Tick> {
        Some(self.sighting(object)?.read)
    }

    /// When somebody else was last seen to change the object.
    pub fn changed(&self, object: &Object) -> Option<Tick> {
        self.sighting(object)?.changed
    }

    pub fn former_finalizers(&self, object: &Object) -> &[(String, Option<Manager>)] {
        self.sighting(object)
            .map_or(&[], |sighting| &sighting.former)
    }

    /// When somebody else was last seen to take this finalizer off an object like this one.
    pub fn released(&self, object: &Object, finalizer: &str) -> Option<Tick> {
        self.releases
            .get(&FinalizerGroup::of(&object.id, finalizer))
            .copied()
    }
}
