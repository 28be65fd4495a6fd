//! What the garbage collector, the namespace controller and every operator do with the parts.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::layout::{Layout, Part, SHOP};
use crate::testing::fixture::json;
use crate::testing::simulation::schedule::Seconds;
use crate::testing::simulation::store::Store;

/// How long a controller takes over one object.
const CLEANUP: Seconds = 1.0;

/// What the controllers of a tangle have noticed and destroyed so far.
#[derive(Default)]
pub struct Controllers {
    /// When each part was first seen to need its controller.
    noticed: BTreeMap<usize, Seconds>,
    /// The positions of the parts whose thing has been destroyed.
    pub destroyed: BTreeSet<usize>,
}

fn is_retained(store: &Store, part: &Part) -> bool {
    let spec = store.get(&part.path).map(|stored| &stored.whole["spec"]);
    let policies = spec.into_iter().flat_map(|spec| {
        [
            &spec["deletionPolicy"],
            &spec["persistentVolumeReclaimPolicy"],
        ]
    });
    policies
        .into_iter()
        .any(|policy| policy == "Orphan" || policy == "Retain")
}

impl Controllers {
    /// Has each part name its owners by the uids that they were given.
    pub fn link(layout: &Layout, store: &mut Store) {
        for part in layout.parts.iter().filter(|part| !part.owners.is_empty()) {
            let ids = part
                .owners
                .iter()
                .map(|owner| &store.get(&layout.parts[*owner].path).unwrap().object.id);
            let references: Vec<_> = ids
                .map(|id| json!({"kind": id.kind, "name": id.name, "uid": id.uid}))
                .collect();
            store.patch(
                &part.path,
                json!({"metadata": {"ownerReferences": references}}),
            );
        }
    }

    pub fn step(&mut self, layout: &Layout, store: &mut Store, now: Seconds, time: Timestamp) {
        for (at, part) in layout.parts.iter().enumerate() {
            let Some(is_deleting) = store
                .get(&part.path)
                .map(|stored| stored.object.is_deleting())
            else {
                continue;
            };
            let has = |other: &usize| store.has(&layout.parts[*other].path);
            // kubernetes/pkg/controller/garbagecollector/garbagecollector.go: any owner that is left spares a dependent.
            let is_orphan = !part.owners.is_empty() && !part.owners.iter().any(has);
            let claim = layout
                .parts
                .iter()
                .position(|claim| claim.cleans == Some(at));
            if part.kind() == "PersistentVolume" && !claim.iter().any(has) {
                self.reclaim(store, at, part, now);
            } else if is_orphan && !is_deleting {
                store.delete(&part.path, time);
            } else if is_deleting && part.kind() != "Namespace" && self.is_due(at, now) {
                self.destroyed.extend(
                    part.thing
                        .iter()
                        .filter(|_| !is_retained(store, part))
                        .map(|_| at),
                );
                if let Some(other) = part
                    .cleans
                    .map(|other| &layout.parts[other])
                    .filter(|other| !is_retained(store, other))
                {
                    store.delete(&other.path, time);
                }
                store.patch(&part.path, json!({"metadata": {"finalizers": null}}));
            }
        }
        empty_namespace(store, &layout.parts[0].path, time);
    }

    fn is_due(&mut self, part: usize, now: Seconds) -> bool {
        now >= *self.noticed.entry(part).or_insert(now) + CLEANUP
    }

    fn reclaim(&mut self, store: &mut Store, at: usize, volume: &Part, now: Seconds) {
        if !self.noticed.contains_key(&at) {
            store.patch(&volume.path, json!({"status": {"phase": "Released"}}));
        }
        if self.is_due(at, now) && !is_retained(store, volume) {
            self.destroyed.insert(at);
            store.erase(&volume.path);
        }
    }
}

/// kubernetes/pkg/controller/namespace/deletion/namespaced_resources_deleter.go: nothing else goes while a pod remains.
fn empty_namespace(store: &mut Store, namespace: &str, time: Timestamp) {
    let inside = store.inside(SHOP);
    let is_deleting = store
        .get(namespace)
        .is_some_and(|stored| stored.object.is_deleting());
    if !is_deleting || inside.iter().any(|path| path.contains("/pods/")) {
        return;
    }
    for path in &inside {
        store.delete(path, time);
    }
    if inside.is_empty() {
        store.erase(namespace);
    }
}
