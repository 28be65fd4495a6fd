//! Signs of life: what somebody else did to deleting objects between two looks.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;

use super::Listing;
use crate::model::{Manager, NUDGE_ANNOTATION, Object, Resource};

#[derive(Debug)]
struct Sighting {
    namespace: Option<String>,
    version: String,
    nudge: Option<String>,
    finalizers: Vec<String>,
    /// Finalizers that were there earlier in the run, with the managers that added them.
    former: Vec<(String, Option<Manager>)>,
    adders: Vec<Option<Manager>>,
    changed: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub struct Activity {
    /// Deleting objects with finalizers, by uid.
    sightings: BTreeMap<Resource, HashMap<String, Sighting>>,
    /// When somebody else last took a finalizer off an object of a type in a namespace.
    releases: BTreeMap<(Resource, Option<String>, String), Timestamp>,
    /// Uids and finalizers that this run has tried to remove.
    ours: BTreeSet<(String, String)>,
}

impl Activity {
    pub(super) fn observe_listing(&mut self, resource: &Resource, listing: &Listing, now: Timestamp) {
        let objects = listing.within(None);
        if let (None, Some(sightings)) = (&listing.failure, self.sightings.get_mut(resource)) {
            let present: BTreeSet<&str> = objects.iter().map(|object| object.id.uid.as_str()).collect();
            let vanished = sightings.extract_if(|uid, sighting| {
                listing.scope.has_all_of(sighting.namespace.as_deref()) && !present.contains(uid.as_str())
            });
            for (uid, sighting) in vanished.collect::<Vec<_>>() {
                for finalizer in sighting.finalizers {
                    self.note_release(resource, &sighting.namespace, &uid, finalizer, now);
                }
            }
        }
        objects.iter().for_each(|object| self.observe(object, now));
    }

    fn note_release(
        &mut self,
        resource: &Resource,
        namespace: &Option<String>,
        uid: &str,
        finalizer: String,
        now: Timestamp,
    ) {
        if !self.ours.contains(&(uid.into(), finalizer.clone())) {
            self.releases.insert((resource.clone(), namespace.clone(), finalizer), now);
        }
    }

    pub(super) fn observe(&mut self, object: &Object, now: Timestamp) {
        if !object.is_deleting() || object.finalizers.is_empty() {
            return;
        }
        let id = &object.id;
        let mut sighting = Sighting {
            namespace: id.namespace.clone(),
            version: object.resource_version.clone(),
            nudge: object.annotation(NUDGE_ANNOTATION).map(Into::into),
            finalizers: object.finalizers.clone(),
            former: Vec::new(),
            adders: object.finalizers.iter().map(|finalizer| object.adder_of(finalizer).cloned()).collect(),
            changed: None,
        };
        if let Some(before) = self.sightings.entry(id.resource.clone()).or_default().remove(&id.uid) {
            // A new nudge is another run's doing, and a shorter list is explained by the finalizer that left.
            let unexplained = before.nudge == sighting.nudge && before.finalizers == sighting.finalizers;
            sighting.changed =
                if unexplained && before.version != sighting.version { Some(now) } else { before.changed };
            sighting.former = before.former;
            for (finalizer, adder) in before.finalizers.into_iter().zip(before.adders) {
                if !object.has_finalizer(&finalizer) {
                    self.note_release(&id.resource, &id.namespace, &id.uid, finalizer.clone(), now);
                    sighting.former.push((finalizer, adder));
                }
            }
        }
        self.sightings.entry(id.resource.clone()).or_default().insert(id.uid.clone(), sighting);
    }

    /// Takes note of our own write, so that it is not mistaken for a controller's.
    pub fn wrote(&mut self, object: &Object) {
        if let Some(sighting) = self.sightings.get_mut(&object.id.resource).and_then(|all| all.get_mut(&object.id.uid))
        {
            sighting.version.clone_from(&object.resource_version);
            sighting.nudge = object.annotation(NUDGE_ANNOTATION).map(Into::into);
        }
    }

    pub fn removing(&mut self, uid: &str, finalizer: &str) {
        self.ours.insert((uid.into(), finalizer.into()));
    }

    fn sighting(&self, object: &Object) -> Option<&Sighting> {
        self.sightings.get(&object.id.resource)?.get(&object.id.uid)
    }

    /// When somebody else was last seen to change the object.
    pub fn changed(&self, object: &Object) -> Option<Timestamp> {
        self.sighting(object)?.changed
    }

    pub fn former_finalizers(&self, object: &Object) -> &[(String, Option<Manager>)] {
        self.sighting(object).map_or(&[], |sighting| &sighting.former)
    }

    /// When somebody else was last seen to take this finalizer off an object like this one.
    pub fn released(&self, object: &Object, finalizer: &str) -> Option<Timestamp> {
        self.releases.get(&(object.id.resource.clone(), object.id.namespace.clone(), finalizer.into())).copied()
    }
}
