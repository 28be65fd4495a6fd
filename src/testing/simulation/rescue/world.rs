//! A namespace that has just been deleted by mistake, the controllers that go on destroying it, and the truth about its
//! data.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};

use crate::catalog::Catalog;
use crate::diagnose::rescue::is_held;
use crate::error::Exit;
use crate::model::resource::{PODS, VOLUMES};
use crate::model::{Discovery, Object, Phase};
use crate::report::Report;
use crate::testing::fixture::*;
use crate::testing::simulation::promises::path_of;
use crate::testing::simulation::store::Store;

pub const SHOP: &str = "/api/v1/namespaces/shop";
const KEEP: &str = "example.test/keep";
/// The catalog knows a policy that keeps this one's database. It knows nothing of the other.
const CLEANUPS: [&str; 2] = [
    "finalizer.managedresource.crossplane.io",
    "acme.test/cleanup",
];
const STEP: f64 = 0.25;

/// The cluster, and what is outside it.
pub struct World<'a> {
    pub store: Store<'a>,
    pub discovery: Discovery,
    /// The oldest revision that can be read.
    pub compacted: u64,
    now: f64,
    next_pass: f64,
    /// The kinds that the namespace controller's current pass has yet to delete.
    pass: Vec<String>,
    /// How long a webhook will keep the controller waiting, once it has deleted something.
    pub stall: f64,
    stalled_until: f64,
    /// A webhook that sees every deletion answers this many, and then takes nearly its timeout over one.
    quick_answers: Option<usize>,
    /// That held up the first pass at its pods. It then stops there, and looks like one that has frozen.
    was_held_at_pods: bool,
    /// From Kubernetes 1.33 on.
    are_pods_first: bool,
    /// When the databases' controller begins to work.
    operator_from: f64,
    originals: BTreeMap<String, Value>,
    /// The paths of the claims and databases whose data has been destroyed.
    destroyed: BTreeSet<String>,
    /// Those of them that a rescue had made safe by then.
    betrayed: Vec<String>,
    /// The paths of the claims and databases that a rescue has held or released.
    rescued: BTreeSet<String>,
    /// The paths that were made again without their data.
    empty: Vec<String>,
    /// The paths of the writes whose sender never heard what came of them.
    pub unanswered: BTreeSet<String>,
}

fn has_no_owner(manifest: &Value) -> bool {
    manifest["metadata"]["ownerReferences"].is_null()
}

fn claim_path(volume: &Value) -> String {
    format!(
        "{SHOP}/persistentvolumeclaims/{}",
        volume["spec"]["claimRef"]["name"].as_str().unwrap()
    )
}

impl<'a> World<'a> {
    pub fn new(random: &mut Rng, catalog: &'a Catalog) -> Self {
        let mut world = Self {
            store: Store::with_history(catalog),
            discovery: Discovery::default(),
            compacted: 0,
            now: 0.0,
            next_pass: 5.0,
            pass: Vec::new(),
            // Drawn aside, so that a seed's other choices stay what they are.
            stall: Rng::with_seed(!random.get_seed())
                .choice([0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 15.0, 50.0])
                .unwrap(),
            stalled_until: 0.0,
            was_held_at_pods: false,
            quick_answers: Some(Rng::with_seed(random.get_seed() ^ 1).usize(..160))
                .filter(|answers| *answers < 16),
            are_pods_first: random.bool(),
            operator_from: random.choice([0.0, 9.0, 15.0, 1e9]).unwrap(),
            originals: BTreeMap::new(),
            destroyed: BTreeSet::new(),
            betrayed: Vec::new(),
            rescued: BTreeSet::new(),
            empty: Vec::new(),
            unanswered: BTreeSet::new(),
        };
        world.furnish(random);
        if world.quick_answers.is_some() {
            let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["DELETE"]});
            let hook = json!({"name": "slow.hooks.test", "clientConfig": {"url": "https://127.0.0.1:1"}, "rules": [rule], "timeoutSeconds": 30});
            world.create(object(
                "admissionregistration.k8s.io/v1",
                "ValidatingWebhookConfiguration",
                "slow",
                json!({"webhooks": [hook]}),
            ));
        }
        let all = world.store.at(world.store.revision);
        world.originals = all.map(|whole| (path(whole), whole.clone())).collect();
        let types: BTreeMap<String, _> = world
            .originals
            .values()
            .map(type_of)
            .map(|of| (of.kind.clone(), of))
            .collect();
        world.discovery = Discovery::new(types.into_values().collect(), Vec::new());
        world.store.delete(SHOP, NOW);
        world
    }

    fn furnish(&mut self, random: &mut Rng) {
        let mut owners = vec![self.create(namespace("shop"))];
        let mut add = |world: &mut Self, manifest: Value, random: &mut Rng| {
            let owner = random.choice(&owners).filter(|_| random.bool()).map(|owner| {
                let metadata = &owner["metadata"];
                json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": random.bool()}])
            });
            let made = world.create(with(
                manifest,
                json!({"metadata": {"ownerReferences": owner}}),
            ));
            owners.extend((made["kind"] == "Widget").then_some(made));
        };
        for index in 0..random.usize(..4) {
            let database = with(
                widget("acme.test", &format!("shop/db{index}")),
                json!({"status": {"arn": format!("arn:aws:rds:::db{index}")}}),
            );
            add(
                self,
                held(database, &[random.choice(CLEANUPS).unwrap()]),
                random,
            );
        }
        add(self, secret("shop/login", "x"), random);
        for index in 0..random.usize(1..4) {
            let name = format!("data-db-{index}");
            let reference = json!({"spec": {"claimRef": {"namespace": "shop", "name": name}}});
            self.create(with(
                volume(
                    &name,
                    random.choice(["Delete", "Delete", "Retain"]).unwrap(),
                ),
                reference,
            ));
            let finalizers: &[&str] = if random.bool() { &[KEEP] } else { &[] };
            add(
                self,
                held(claim(&format!("shop/{name}"), &name), finalizers),
                random,
            );
        }
        let set = with(
            workload("StatefulSet", "shop/db", 0, pod_spec("n1", None)),
            json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}}),
        );
        let set = self.create(set);
        if random.bool() {
            let owner = json!([{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": set["metadata"]["uid"], "controller": true}]);
            let pod = object(
                "v1",
                "Pod",
                "shop/db-0",
                json!({"metadata": {"ownerReferences": owner}, "spec": pod_spec("n1", None)}),
            );
            self.create(held(pod, &[KEEP]));
        }
        self.bind();
    }

    pub fn time(&self) -> Timestamp {
        NOW + SignedDuration::from_secs_f64(self.now)
    }

    pub fn compact(&mut self) {
        self.compacted = self.store.revision;
    }

    pub fn create(&mut self, mut manifest: Value) -> Value {
        let at = path(&manifest);
        manifest["metadata"]["creationTimestamp"] = json!(self.time());
        if at == SHOP {
            manifest["spec"] = json!({"finalizers": ["kubernetes"]});
        }
        let makes_claims = manifest["kind"] == "StatefulSet"
            && self.destroyed.iter().any(|path| path.contains("claims"));
        let is_unbound =
            manifest["kind"] == "PersistentVolumeClaim" && manifest["spec"]["volumeName"].is_null();
        if self.destroyed.contains(&at) || makes_claims || is_unbound {
            self.empty.push(at.clone());
        }
        self.store.create(manifest);
        self.store.get(&at).unwrap().whole.clone()
    }

    pub fn put_by_rescue(&mut self, at: &str, whole: Value) -> Value {
        let was_held = self
            .store
            .get(at)
            .is_some_and(|before| !before.object.finalizers.is_empty());
        if whole["spec"]["persistentVolumeReclaimPolicy"] == "Retain" {
            self.rescued.insert(claim_path(&whole));
        } else if whole["spec"]["deletionPolicy"] == "Orphan"
            || (was_held && whole["metadata"]["finalizers"] == json!([]))
        {
            self.rescued.insert(at.into());
        }
        self.store.put(at, whole)
    }

    fn paths(&self, keeps: impl Fn(&Object) -> bool) -> Vec<String> {
        let all = self.store.all().filter(|(_, object)| keeps(object));
        all.map(|(path, _)| path.clone()).collect()
    }

    pub fn advance(&mut self, until: f64) {
        while self.now + STEP <= until {
            self.now += STEP;
            self.empty_namespace();
            self.collect_garbage();
            self.clean_up();
            self.erase();
            self.bind();
        }
    }

    /// `deleteAllContent` in pkg/controller/namespace/deletion goes on by the namespace's name, whatever has become of it.
    fn empty_namespace(&mut self) {
        let is_terminating = self
            .store
            .get(SHOP)
            .is_some_and(|shop| shop.object.is_deleting());
        if self.now < self.stalled_until || self.waits_for_webhook() {
            return;
        }
        if let Some(kind) = self.pass.pop() {
            for at in self.paths(|object| object.id.ns().is_some() && object.id.kind == kind) {
                if kind != "Pod" && self.originals.get(&at).is_some_and(has_no_owner) {
                    self.stalled_until = self.stalled_until.max(self.now + take(&mut self.stall));
                }
                self.store.delete(&at, self.time());
            }
            if self.are_pods_first && self.store.of(&PODS).next().is_some() {
                self.pass.clear();
            }
            if self.pass.is_empty() && is_terminating {
                self.report_first_pass();
            }
            if self.pass.is_empty() && is_terminating && self.store.inside("shop").is_empty() {
                self.store.patch(SHOP, json!({"spec": {"finalizers": []}}));
            }
        } else if is_terminating && self.now >= self.next_pass {
            self.next_pass = self.now + 8.0;
            self.pass = [
                "Secret",
                "Widget",
                "PersistentVolumeClaim",
                "StatefulSet",
                "Pod",
            ]
            .map(String::from)
            .into();
        }
    }

    /// The server asks the webhook before each deletion, also of what is being deleted already (`DeleteCollection` in
    /// staging/src/k8s.io/apiserver/pkg/registry/generic/registry/store.go).
    fn waits_for_webhook(&mut self) -> bool {
        let (Some(answers), Some(kind)) = (self.quick_answers, self.pass.last()) else {
            return false;
        };
        let asked = self.paths(|object| object.id.ns().is_some() && object.id.kind == *kind);
        self.quick_answers = answers.checked_sub(asked.len());
        if self.quick_answers.is_none() {
            self.stalled_until = self.now + 29.0;
            self.was_held_at_pods = self.are_pods_first && kind == "Pod" && self.now < 6.0;
        }
        self.quick_answers.is_none()
    }

    fn report_first_pass(&mut self) {
        if self.store.get(SHOP).unwrap().whole["status"]["conditions"].is_null() {
            let condition = json!({"type": "NamespaceDeletionDiscoveryFailure", "status": "False", "lastTransitionTime": self.time()});
            self.store
                .patch(SHOP, json!({"status": {"conditions": [condition]}}));
        }
    }

    fn collect_garbage(&mut self) {
        let uids: BTreeSet<String> = self
            .store
            .all()
            .map(|(_, object)| object.id.uid.clone())
            .collect();
        for at in self.paths(|object| {
            !object.owners.is_empty()
                && object.owners.iter().all(|owner| !uids.contains(&owner.uid))
        }) {
            self.store.delete(&at, self.time());
        }
    }

    fn destroy(&mut self, at: String) {
        if self.rescued.contains(&at) {
            self.betrayed.push(at.clone());
        }
        self.destroyed.insert(at);
    }

    /// A controller cannot write to an object whose namespace has gone.
    fn clean_up(&mut self) {
        if self.now < self.operator_from || !self.store.has(SHOP) {
            return;
        }
        for at in self.paths(|object| object.is_custom() && object.is_deleting()) {
            if self.store.get(&at).unwrap().whole["spec"]["deletionPolicy"] != "Orphan" {
                self.destroy(at.clone());
            }
            self.store
                .patch(&at, json!({"metadata": {"finalizers": []}}));
        }
    }

    fn erase(&mut self) {
        for at in self.paths(|object| {
            object
                .volume()
                .is_some_and(|volume| volume.reclaims && volume.phase == Phase::Released)
        }) {
            self.destroy(claim_path(&self.store.get(&at).unwrap().whole));
            self.store.delete(&at, self.time());
        }
    }

    /// `syncVolume` in pkg/controller/volume/persistentvolume.
    fn bind(&mut self) {
        for at in self.paths(|object| object.id.is(&VOLUMES)) {
            let volume = self.store.get(&at).unwrap().whole.clone();
            let claim = self
                .store
                .get(&claim_path(&volume))
                .map(|claim| json!(claim.object.id.uid));
            let (phase, uid) = match (&volume["spec"]["claimRef"]["uid"], claim) {
                (Value::Null, Some(claim)) => ("Bound", claim),
                (Value::Null, None) => ("Available", Value::Null),
                (uid, Some(claim)) if *uid == claim => ("Bound", claim),
                (uid, _) => ("Released", uid.clone()),
            };
            if volume["status"]["phase"] != phase {
                self.store.patch(
                    &at,
                    json!({"spec": {"claimRef": {"uid": uid}}, "status": {"phase": phase}}),
                );
            }
        }
    }

    /// Holds the end of a rescue against the truth.
    pub fn check(&self, exit: Exit, report: &Report) -> Result<(), String> {
        if let Some(at) = self.betrayed.first() {
            return Err(format!(
                "the data of {at} was destroyed after it had been made safe"
            ));
        }
        let rescue = report.rescue.as_ref();
        let todo = rescue
            .map(|rescue| rescue.todo.concat())
            .unwrap_or_default();
        // After a write that got no answer, nothing shows who took a finalizer off. The report must then say to check.
        let is_doubted = |at: &String| {
            exit == Exit::Usage
                || at.contains("widgets")
                    && self.unanswered.contains(at)
                    && todo.contains(at.rsplit('/').next().unwrap())
        };
        if let Some(at) = self.empty.iter().find(|at| !is_doubted(at)) {
            return Err(format!("{at} was made again without its data"));
        }
        let lost: Vec<String> = rescue
            .iter()
            .flat_map(|rescue| &rescue.lost)
            .map(|lost| path_of(&lost.object))
            .collect();
        let stays_held = |at: &String, now: &Value| {
            self.was_held_at_pods
                && is_held(now)
                && todo.contains("did not finish with the old namespace")
                && todo.contains(at.rsplit('/').next().unwrap())
        };
        let has_history = rescue.is_some_and(|rescue| rescue.has_history);
        for (at, original) in self
            .originals
            .iter()
            .filter(|(_, original)| original["kind"] != "Pod")
        {
            let now = self.store.get(at).filter(|now| !now.object.is_deleting());
            match now {
                Some(now) if exit == Exit::Clear && !stays_held(at, &now.whole) => {
                    self.check_as_it_was(at, original, &now.whole)?
                }
                Some(_) => {}
                None if original["kind"] == "PersistentVolume" => {}
                None if original["kind"] == "PersistentVolumeClaim"
                    && !self.destroyed.contains(at)
                    && exit != Exit::Usage =>
                {
                    return Err(format!("{at} is not back, though its disk is there"));
                }
                None if has_history && !lost.contains(at) => {
                    return Err(format!("{at} is neither back nor listed as lost"));
                }
                None if exit == Exit::Clear => return Err(format!("exit 0 without {at}")),
                None => {}
            }
        }
        Ok(())
    }

    fn check_as_it_was(&self, at: &str, original: &Value, now: &Value) -> Result<(), String> {
        let owner = |whole: &Value| whole["metadata"]["ownerReferences"][0]["name"].clone();
        let policies = ["persistentVolumeReclaimPolicy", "deletionPolicy"];
        let is_bound = !self.store.get(at).unwrap().object.id.is(&VOLUMES)
            || now["status"]["phase"] == "Bound";
        let is_unmarked = !now["metadata"]["annotations"]
            .to_string()
            .contains("unwedge.io");
        if owner(now) != owner(original)
            || policies
                .iter()
                .any(|key| now["spec"][key] != original["spec"][key])
            || !is_bound
            || !is_unmarked
        {
            return Err(format!("exit 0, and {at} is not as it was: {now}"));
        }
        Ok(())
    }
}
