//! Recognises objects that keep coming back under new names.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{ObjectRef, Resource, Tick};

/// A newcomer is an object that was first seen after the run had begun to delete its type from its namespace. No
/// earlier look will do as the mark, since its list may have failed.
#[derive(Default)]
pub struct RecreationTracker {
    /// The uids that are no newcomers, or that the run has set out to delete.
    known: BTreeSet<String>,
    /// For each place where deletions have begun: the looks, by their start, after which newcomers were deleted.
    waves: BTreeMap<Place, BTreeSet<Tick>>,
}

/// A namespace, or none, and a type.
type Place = (Option<String>, Resource);

fn place(id: &ObjectRef) -> Place {
    (id.namespace.clone(), id.resource.clone())
}

impl RecreationTracker {
    /// Whether the object is no newcomer, and `settle` has yet to hear of it.
    pub fn is_unsettled(&self, id: &ObjectRef) -> bool {
        !self.known.contains(&id.uid) && !self.waves.contains_key(&place(id))
    }

    pub fn settle(&mut self, uids: impl IntoIterator<Item = String>) {
        self.known.extend(uids);
    }

    /// Another try at the same object is no new wave.
    pub fn deleted(&mut self, id: &ObjectRef, observed_at: Tick) {
        let waves = self.waves.entry(place(id)).or_default();
        if self.known.insert(id.uid.clone()) {
            waves.insert(observed_at);
        }
    }

    /// How many waves of newcomers were deleted before this one came; 0 if it is none.
    pub fn waves_before(&self, id: &ObjectRef) -> usize {
        if self.known.contains(&id.uid) {
            0
        } else {
            self.waves.get(&place(id)).map_or(0, BTreeSet::len)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn id(plural: &str, uid: &str) -> ObjectRef {
        ObjectRef {
            api_version: "v1".into(),
            kind: "Thing".into(),
            resource: Resource::new("", plural),
            namespace: Some("shop".into()),
            name: uid.into(),
            uid: uid.into(),
        }
    }

    fn look(
        recreations: &mut RecreationTracker,
        seen: &[&ObjectRef],
        deleted: &[&ObjectRef],
        second: u64,
    ) {
        let unsettled = seen
            .iter()
            .filter(|id| recreations.is_unsettled(id))
            .map(|id| id.uid.clone());
        recreations.settle(Vec::from_iter(unsettled));
        deleted
            .iter()
            .for_each(|id| recreations.deleted(id, Tick(Duration::from_secs(second))));
    }

    #[test]
    fn what_the_first_list_missed_is_no_newcomer() {
        let (pod, claims) = (
            id("pods", "p"),
            ["a", "b", "c"].map(|uid| id("claims", uid)),
        );
        let mut recreations = RecreationTracker::default();
        look(&mut recreations, &[&pod], &[&pod], 0);
        look(&mut recreations, &claims.each_ref(), &[&claims[0]], 1);
        look(&mut recreations, &claims.each_ref(), &[&claims[1]], 2);
        assert_eq!(
            [&claims[2], &id("claims", "later")].map(|id| recreations.waves_before(id)),
            [0, 0]
        );
    }

    #[test]
    fn only_new_objects_make_a_wave_and_those_that_were_tried_are_seen_through() {
        let [first, second, third] = ["a", "b", "c"].map(|uid| id("jobs", uid));
        let mut recreations = RecreationTracker::default();
        look(&mut recreations, &[&first], &[&first], 0);
        (1..4).for_each(|at| look(&mut recreations, &[&second], &[&second], at));
        look(&mut recreations, &[&second, &third], &[], 4);
        assert_eq!(
            [&second, &third].map(|id| recreations.waves_before(id)),
            [0, 1]
        );
    }
}
