//! What the model's cluster holds outside itself, for `empty cluster`: load balancers, a disk, a bucket and a machine.

use jiff::Timestamp;

use super::schedule::Seconds;
use super::store::Store;
use crate::testing::fixture::*;

pub const BALANCERS: [&str; 3] = ["/api/v1/namespaces/shop/services/front", REMADE, FLUXED];
pub const FLUXED: &str = "/api/v1/namespaces/apps/services/fluxed";
pub const PROXY: &str = "/apis/nimbus.test/v1/namespaces/ops/proxies/remade";
pub const KUSTOMIZATION: &str =
    "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/ops/kustomizations/apps";
pub const DATABASE: &str = "/apis/apps/v1/namespaces/shop/deployments/db";
pub const CLAIM: &str = "/api/v1/namespaces/shop/persistentvolumeclaims/data";
pub const POOL: &str = "/apis/karpenter.sh/v1/nodepools/general";
pub const MACHINE: &str = "/apis/karpenter.sh/v1/nodeclaims/general-1";
const REMADE: &str = "/api/v1/namespaces/ops/services/remade";
const VOLUME: &str = "/api/v1/persistentvolumes/data";
const CONTROLLER: &str = "/apis/apps/v1/namespaces/ops/deployments/cloud-controller-manager";

/// How long an operator or Flux takes to notice that its Service has gone.
const REACTION: Seconds = 2.0;

/// All that is billed and meant to go, the machine aside.
pub fn billed(store: &Store) -> impl Iterator<Item = &'static str> {
    BALANCERS
        .into_iter()
        .chain([VOLUME])
        .filter(|path| store.has(path))
}

pub fn is_suspended(store: &Store) -> bool {
    store
        .get(KUSTOMIZATION)
        .is_some_and(|flux| flux.whole["spec"]["suspend"] == true)
}

/// The controllers of what lies outside the cluster.
#[derive(Default)]
pub struct Cloud {
    /// When each thing was first seen to need doing.
    noticed: std::collections::BTreeMap<&'static str, Seconds>,
}

impl Cloud {
    fn is_due(&mut self, what: &'static str, needed: bool, now: Seconds, delay: Seconds) -> bool {
        if !needed {
            self.noticed.remove(what);
        }
        needed && now >= *self.noticed.entry(what).or_insert(now) + delay
    }

    /// Has the owners' dependents name them by the uids that they were given.
    pub fn link(store: &mut Store) {
        for (dependent, owner) in [(REMADE, PROXY), (MACHINE, POOL)] {
            if let Some(id) = store.get(owner).map(|owner| owner.object.id.clone()) {
                let reference = json!({"kind": id.kind, "name": id.name, "uid": id.uid});
                store.patch(
                    dependent,
                    json!({"metadata": {"ownerReferences": [reference]}}),
                );
            }
        }
    }

    /// The controllers run on the machine. `cleanup` is how long the load balancers' takes, if it is up.
    pub fn step(
        &mut self,
        store: &mut Store,
        now: Seconds,
        time: Timestamp,
        cleanup: Option<Seconds>,
    ) {
        let is_deleting = |store: &Store, path| {
            store
                .get(path)
                .is_some_and(|stored| stored.object.is_deleting())
        };
        let replicas = u8::from(cleanup.is_some());
        if store
            .get(CONTROLLER)
            .is_some_and(|controller| controller.whole["spec"]["replicas"] != replicas)
        {
            store.patch(
                CONTROLLER,
                json!({"spec": {"replicas": replicas}, "status": {"readyReplicas": replicas}}),
            );
        }
        for (dependent, owner) in [(REMADE, PROXY), (MACHINE, POOL)] {
            if !store.has(owner) {
                store.delete(dependent, time);
            }
        }
        if self.is_due(MACHINE, is_deleting(store, MACHINE), now, 3.0) {
            store.erase(MACHINE);
        }
        if self.is_due(
            "flux",
            !store.has(FLUXED) && !is_suspended(store),
            now,
            REACTION,
        ) {
            store.create(scenes::balancer("apps/fluxed"));
        }
        if self.is_due(
            "operator",
            !store.has(REMADE) && store.has(PROXY),
            now,
            REACTION,
        ) {
            store.create(scenes::balancer("ops/remade"));
            Self::link(store);
        }
        if !store.has(MACHINE) {
            return;
        }
        for path in BALANCERS {
            if self.is_due(
                path,
                is_deleting(store, path),
                now,
                cleanup.unwrap_or(Seconds::INFINITY),
            ) {
                store.erase(path);
            }
        }
        if self.is_due(VOLUME, !store.has(CLAIM), now, 4.0) {
            store.erase(VOLUME);
        }
    }
}
