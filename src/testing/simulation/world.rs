//! A model of a cluster, and of everybody else who acts in it. It is the truth that a run's writes are held against.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::cloud::Cloud;
use super::schedule::{Home, Meddling, Schedule, Seconds};
use super::store::Store;
use super::tangle::Tangle;
use crate::catalog::Catalog;
use crate::diagnose::CommandKind;
use crate::model::resource::VOLUMES;
use crate::model::{Discovery, Object, Resource, selects};
use crate::testing::fixture::*;

pub const TARGET: &str = "/api/v1/namespaces/shop";
pub const HOOK: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/dead";
pub const REVIVED: &str = "/apis/apps/v1/namespaces/ops/deployments/billing";
pub const PROVISIONER: &str = "/apis/apps/v1/namespaces/shop/deployments/disk-provisioner";
pub const INMATE: &str = "/apis/apps/v1/namespaces/shop/deployments/acme-operator";
pub const VOLUME: &str = "/api/v1/persistentvolumes/data";
pub const DEPLOYED: &str = "/apis/apps/v1/namespaces/apps/deployments/front";
const CLAIM: &str = "/api/v1/namespaces/shop/persistentvolumeclaims/data";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/ops/leases/1a2b.acme.test";
const MANAGER_LEASE: &str =
    "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager";
const OPERATOR: &str = "/apis/apps/v1/namespaces/ops/deployments/acme-operator";
const SET: &str = "/apis/argoproj.io/v1alpha1/namespaces/shop/applicationsets/set";
const APPLICATION: &str = "/apis/argoproj.io/v1alpha1/namespaces/shop/applications/web";

/// Everybody acts this often.
const STEP: Seconds = 0.25;

/// The state of the modelled cluster at one moment of virtual time.
pub struct World<'a> {
    pub schedule: Schedule,
    pub store: Store<'a>,
    pub discovery: Discovery,
    pub now: Seconds,
    steps: u32,

    /// When the controller began on each Widget, and the version that its last write made.
    begun: BTreeMap<String, Seconds>,
    pub marked: BTreeMap<String, u64>,
    /// When the namespace controller makes its next pass.
    pub next_pass: Seconds,
    pub meddled: Option<Seconds>,
    released: Option<Seconds>,
    cloud: Cloud,
    pub tangle: Option<Tangle>,
}

fn labelled(name: &str) -> Value {
    with(
        namespace(name),
        json!({"metadata": {"labels": {"env": "preview"}}}),
    )
}

fn deployment(name: &str) -> Value {
    with(
        workload("Deployment", name, 1, pod_spec("n1", None)),
        json!({"status": {"readyReplicas": 1}}),
    )
}

fn sketch(schedule: &Schedule) -> Sketch {
    if let Some(layout) = &schedule.layout {
        return layout.sketch();
    }
    if schedule.command_kind == CommandKind::Empty {
        return scenes::billed();
    }
    let mut sketch = Sketch::new()
        .active("ops")
        .active("apps")
        .terminating("other")
        .deleting(widget("acme.test", "other/w"));
    let widgets = (0..schedule.widgets).map(|index| widget("acme.test", &format!("shop/w{index}")));
    sketch = match schedule.command_kind {
        CommandKind::Fix => widgets.fold(sketch.deleting(labelled("shop")), Sketch::deleting),
        _ => sketch
            .add(labelled("shop"))
            .add_all(widgets)
            .add(deployment("shop/web")),
    };
    sketch = sketch.add(object(
        "apiregistration.k8s.io/v1",
        "APIService",
        "v1.acme.test",
        json!({"spec": {}}),
    ));
    if schedule.controller.home == Home::Inside {
        sketch = sketch.add(deployment("shop/acme-operator"));
    }
    if schedule.dead_webhook {
        sketch = sketch.add(webhook(
            "Validating",
            "dead",
            "acme.test",
            to_service("gone/hook"),
        ));
    }
    if schedule.volume {
        sketch = sketch
            .add_all(scenes::storage("shop/data", "Delete"))
            .add(deployment("shop/disk-provisioner"));
    }
    if schedule.generator {
        let set = object(
            "argoproj.io/v1alpha1",
            "ApplicationSet",
            "shop/set",
            json!({}),
        );
        sketch = sketch.add_all([
            set,
            scenes::application("shop/web"),
            deployment("apps/front"),
            deployment("ops/argocd-application-controller"),
        ]);
    }
    if schedule.leftover {
        sketch = sketch.add(scenes::left_revived("ops/billing"));
    }
    sketch
}

impl<'a> World<'a> {
    pub fn new(schedule: Schedule, catalog: &'a Catalog) -> Self {
        let (sketch, mut store) = (sketch(&schedule), Store::new(catalog));
        sketch
            .manifests()
            .for_each(|manifest| store.create(manifest.clone()));
        let mut world = Self {
            tangle: schedule
                .layout
                .clone()
                .map(|layout| Tangle::new(layout, &mut store)),
            schedule,
            store,
            discovery: sketch.discovery(),
            now: 0.0,
            steps: 0,

            begun: BTreeMap::new(),
            marked: BTreeMap::new(),
            next_pass: 5.0,
            meddled: None,
            released: None,
            cloud: Cloud::default(),
        };
        Cloud::link(&mut world.store);

        world.step();
        world
    }

    /// The API server's clock.
    pub fn time(&self) -> Timestamp {
        let jump = self
            .schedule
            .faults
            .clock_jump
            .filter(|(at, _)| self.now >= *at)
            .map_or(0, |(_, by)| by);
        self.true_time() + SignedDuration::from_secs(jump)
    }

    fn true_time(&self) -> Timestamp {
        NOW + SignedDuration::from_secs_f64(self.now)
    }

    pub fn advance(&mut self, now: Seconds) {
        while f64::from(self.steps) * STEP <= now {
            self.now = f64::from(self.steps) * STEP;
            self.step();
        }
        self.now = now;
    }

    fn step(&mut self) {
        let time = self.time();
        match &mut self.tangle {
            Some(tangle) => tangle.step(&mut self.store, self.now, time),
            None => self.run_everybody(),
        }
        if self.steps.is_multiple_of(40) {
            self.store
                .patch(MANAGER_LEASE, json!({"spec": {"renewTime": time}}));
        }
        self.steps += 1;
    }

    fn run_everybody(&mut self) {
        self.meddle();
        if self.schedule.command_kind == CommandKind::Empty {
            let (time, controller) = (self.time(), &self.schedule.controller);
            self.cloud.step(
                &mut self.store,
                self.now,
                time,
                controller.up_since(self.now).map(|_| controller.cleanup),
            );
        } else {
            self.run_controller();
        }
        self.run_provisioner();
        self.run_argo();
        self.run_namespace_controller();
    }

    pub fn is_exempt(&self) -> bool {
        self.store.get(HOOK).is_some_and(|hook| {
            hook.whole["webhooks"][0]["namespaceSelector"]["matchExpressions"].is_array()
        })
    }

    /// As `GetNamespaceLabels` and `MatchNamespaceSelector` in k8s.io/apiserver's
    /// pkg/admission/plugin/webhook/predicates/namespace/matcher.go.
    fn applies_in(&self, namespace: &str) -> bool {
        let hook = self
            .store
            .get(HOOK)
            .and_then(|hook| hook.object.webhooks()?.first());
        let namespace = self.store.get(&format!("/api/v1/namespaces/{namespace}"));
        hook.zip(namespace).is_none_or(|(hook, namespace)| {
            selects(&hook.namespace_selector, &namespace.object.labels)
        })
    }

    /// Whether the dead webhook refuses writes to this object.
    pub fn is_hooked(&self, object: &Object) -> bool {
        object.id.kind == "Widget"
            && self.store.has(HOOK)
            && self.applies_in(object.id.ns().unwrap_or_default())
    }

    /// Since when the Widgets' controller has been at work without a break.
    pub fn controller_up_since(&self) -> Option<Seconds> {
        let controller = &self.schedule.controller;
        controller
            .up_since(self.now)
            .filter(|_| controller.home != Home::Inside || self.store.has(INMATE))
    }

    pub fn widgets(&self) -> Vec<(String, Object)> {
        let resource = Resource::new("acme.test", "widgets");
        let own = self
            .store
            .of(&resource)
            .filter(|(_, widget)| widget.id.ns() == Some("shop"));
        own.map(|(path, widget)| (path.clone(), widget.clone()))
            .collect()
    }

    fn meddle(&mut self) {
        let Some((_, meddling)) = self
            .schedule
            .faults
            .meddling
            .filter(|(at, _)| self.now >= *at && self.meddled.is_none())
        else {
            return;
        };
        self.meddled = Some(self.now);
        match meddling {
            Meddling::Protects => self.store.patch(
                TARGET,
                json!({"metadata": {"labels": {"unwedge.io/protect": "true"}}}),
            ),
            Meddling::Unlabels => self.store.patch(
                TARGET,
                json!({"metadata": {"labels": {"env": "production"}}}),
            ),
            Meddling::Replaces => {
                self.store
                    .inside("shop")
                    .iter()
                    .map(String::as_str)
                    .chain([VOLUME])
                    .for_each(|path| self.store.erase(path));
                [
                    labelled("shop"),
                    deployment("shop/web"),
                    widget("acme.test", "shop/w0"),
                ]
                .into_iter()
                .for_each(|new| self.store.create(new));
            }
        }
    }

    fn run_controller(&mut self) {
        let (up, home) = (self.controller_up_since(), self.schedule.controller.home);
        match home {
            Home::Outside { lag }
                if up.is_some_and(|since| {
                    self.steps.is_multiple_of(8) || self.now - since < STEP
                }) =>
            {
                let renewal = json!({"spec": {"renewTime": self.true_time() - SignedDuration::from_secs(lag)}});
                if self.store.has(LEASE) {
                    self.store.patch(LEASE, renewal);
                } else {
                    self.store
                        .create(with(lease("ops/1a2b.acme.test", 0), renewal));
                }
            }
            Home::Elsewhere if up.is_none() => self.store.erase(OPERATOR),
            Home::Elsewhere if !self.store.has(OPERATOR) => {
                self.store.create(deployment("ops/acme-operator"))
            }
            _ => {}
        }
        if up.is_none() || !self.steps.is_multiple_of(2) {
            return;
        }
        for (path, widget) in self.widgets() {
            if !widget.is_deleting() || self.is_hooked(&widget) {
                continue;
            }
            let is_new = !self.begun.contains_key(&widget.id.uid);
            if self.now
                >= *self.begun.entry(widget.id.uid.clone()).or_insert(self.now)
                    + self.schedule.controller.cleanup
            {
                self.store
                    .patch(&path, json!({"metadata": {"finalizers": null}}));
            } else if is_new && self.schedule.controller.marks {
                self.store
                    .patch(&path, json!({"status": {"phase": "Cleaning"}}));
                self.marked.insert(
                    widget.id.uid,
                    self.store
                        .get(&path)
                        .unwrap()
                        .object
                        .resource_version
                        .parse()
                        .unwrap(),
                );
            }
        }
    }

    fn run_provisioner(&mut self) {
        if !self.schedule.volume
            || self.store.has(CLAIM)
            || self.store.of(&VOLUMES).next().is_none()
        {
            return;
        }
        match self.released {
            None => {
                self.released = Some(self.now);
                self.store
                    .patch(VOLUME, json!({"status": {"phase": "Released"}}));
            }
            Some(since) if self.now >= since + 4.0 && self.store.has(PROVISIONER) => {
                self.store.erase(VOLUME)
            }
            Some(_) => {}
        }
    }

    /// The set keeps its Application as it made it, the garbage collector ends one whose set has gone, and Argo CD
    /// deletes what a deleted Application with its finalizer had deployed.
    pub fn run_argo(&mut self) {
        if !self.schedule.generator {
            return;
        }
        let set = self.store.get(SET).map(|set| set.object.clone());
        let application = self
            .store
            .get(APPLICATION)
            .map(|application| application.object.clone());
        let made = |set: &Object| {
            with(
                scenes::application("shop/web"),
                json!({"metadata": {"ownerReferences": [{"kind": "ApplicationSet", "uid": set.id.uid}]}}),
            )
        };
        match (set, application) {
            (_, Some(application)) if application.is_deleting() => [DEPLOYED, APPLICATION]
                .iter()
                .for_each(|path| self.store.erase(path)),
            (Some(set), Some(application))
                if application.finalizers.is_empty() || application.owners.is_empty() =>
            {
                self.store.patch(APPLICATION, made(&set))
            }
            (Some(set), None) => self.store.create(made(&set)),
            (None, Some(application)) if !application.owners.is_empty() => {
                self.store.delete(APPLICATION, self.time())
            }
            _ => {}
        }
    }

    pub fn orphan_dependents(&mut self, owner: &str) {
        let owned = self
            .store
            .all()
            .filter(|(_, object)| object.owners.iter().any(|known| known.uid == owner));
        for path in owned.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            self.store
                .patch(&path, json!({"metadata": {"ownerReferences": null}}));
        }
    }

    fn run_namespace_controller(&mut self) {
        if self.now < self.next_pass
            || !self
                .store
                .get(TARGET)
                .is_some_and(|namespace| namespace.object.is_deleting())
        {
            return;
        }
        self.next_pass = self.now + 8.0;
        for path in self.store.inside("shop") {
            if !self.is_hooked(&self.store.get(&path).unwrap().object) {
                self.store.delete(&path, self.time());
            }
        }
        if self.store.inside("shop").is_empty() {
            self.store.erase(TARGET);
        }
    }
}
