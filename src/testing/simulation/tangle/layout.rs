//! One seed's objects, the ties between them, and the command that is run on them.

use fastrand::Rng;
use testbed::objects::path;

use crate::diagnose::CommandKind;
use crate::model::{Allowance, Managed};
use crate::testing::fixture::*;

pub const SHOP: &str = "shop";
/// This namespace is protected in some seeds.
pub const VAULT: &str = "vault";
const HOMES: [&str; 4] = [SHOP, SHOP, "other", VAULT];
/// The types that `empty crd/…` may be given.
pub const OPERATORS_TYPES: [(&str, &str); 4] = [
    ("acme.test", "Stack"),
    ("acme.test", "Database"),
    ("platform.test", "Store"),
    ("rds.cloud.test", "Instance"),
];

/// What goes outside the cluster with an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Thing {
    Disk,
    /// A database or a snapshot.
    Provisioned,
    Balancer,
    Unknown,
}

/// An object, with what is true of it whatever the program makes of its manifest.
#[derive(Clone, Debug)]
pub struct Part {
    pub manifest: Value,
    pub path: String,
    /// With its identifier.
    pub thing: Option<(Thing, String)>,
    /// The positions of its owners.
    pub owners: Vec<usize>,
    /// The position of what its controller deletes with it: a claim's composite or volume, a snapshot's content.
    pub cleans: Option<usize>,
    pub needs: Option<usize>,
}

impl Part {
    pub fn namespace_or_self(&self) -> Option<&str> {
        self.manifest["metadata"]["namespace"].as_str()
    }

    pub fn kind(&self) -> &str {
        self.manifest["kind"].as_str().unwrap()
    }

    pub fn name(&self) -> &str {
        self.manifest["metadata"]["name"].as_str().unwrap()
    }
}

/// The command that is run on a tangle, with its flags.
#[derive(Clone, Debug)]
pub struct Command {
    pub command_kind: CommandKind,
    /// For `empty`, positions in `OPERATORS_TYPES`. With none, it is the cluster that is emptied.
    pub types: Vec<usize>,
    pub allow: Vec<Allowance>,
    pub provisioned: Option<Managed>,
    pub keep_volumes: bool,
    /// The positions of the excepted parts.
    pub except: Vec<usize>,
    pub is_vault_protected: bool,
    /// Every consent is given and nothing is kept, so the run has to succeed.
    pub is_unhindered: bool,
}

/// A tangle's objects, and the command that is run on them.
#[derive(Clone, Debug)]
pub struct Layout {
    pub parts: Vec<Part>,
    pub command: Command,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Makes the parts. An owner always comes before its dependents, so there are no circles.
struct Maker<'r> {
    random: &'r mut Rng,
    parts: Vec<Part>,
}

impl Maker<'_> {
    fn add(&mut self, manifest: Value, thing: Option<(Thing, String)>) -> usize {
        self.parts.push(Part {
            path: path(&manifest),
            manifest,
            thing,
            owners: Vec::new(),
            cleans: None,
            needs: None,
        });
        self.parts.len() - 1
    }

    /// The same, with up to two owners of any kind that Kubernetes permits.
    fn add_owned(&mut self, manifest: Value, thing: Option<(Thing, String)>) -> usize {
        let new = self.add(manifest, thing);
        let may_own = |owner: &usize| {
            self.parts[*owner]
                .namespace_or_self()
                .is_none_or(|home| self.parts[new].namespace_or_self() == Some(home))
        };
        let mut owners: Vec<usize> = (0..new).filter(may_own).collect();
        self.random.shuffle(&mut owners);
        owners.truncate(pick(self.random, &[0, 0, 1, 1, 1, 2]));
        self.parts[new].owners = owners;
        new
    }

    fn add_any(&mut self) {
        let (home, short) = (pick(self.random, &HOMES), format!("p{}", self.parts.len()));
        let name = format!("{home}/{short}");
        match self.random.u32(..11) {
            0 => _ = self.add_owned(object("acme.test/v1", "Stack", &name, json!({})), None),
            1 => _ = self.add_owned(object("acme.test/v1", "Tenant", &short, json!({})), None),
            2 => _ = self.add_owned(config_map(&name), None),
            3 => _ = self.add_owned(widget("acme.test", &name), Some((Thing::Unknown, name))),
            4 => {
                let arn = format!("arn:aws:rds:eu-west-1:1:db:{short}");
                let database = object(
                    "acme.test/v1",
                    "Database",
                    &name,
                    json!({"status": {"arn": arn}}),
                );
                self.add_owned(
                    held(database, &["acme.test/cleanup"]),
                    Some((Thing::Provisioned, arn)),
                );
            }
            5 => {
                _ = self.add_owned(
                    scenes::balancer(&name),
                    Some((Thing::Balancer, format!("{home}.{short}.lb.test"))),
                )
            }
            6 => self.add_claimed_database(home, &short),
            7 => self.add_snapshot(home, &short),
            _ => self.add_storage(&name, &short),
        }
    }

    fn add_storage(&mut self, name: &str, short: &str) {
        let [claim, volume] =
            scenes::storage(name, pick(self.random, &["Delete", "Delete", "Retain"]));
        let user = self.random.bool().then(|| {
            self.add_owned(
                workload(
                    "Deployment",
                    &format!("{name}-user"),
                    1,
                    pod_spec("n1", Some(short)),
                ),
                None,
            )
        });
        let claim = self.add_owned(claim, None);
        self.parts[claim].cleans =
            Some(self.add(volume, Some((Thing::Disk, format!("share-{short}")))));
        if let Some(user) = user {
            self.parts[user].needs = Some(claim);
        }
    }

    fn add_claimed_database(&mut self, home: &str, short: &str) {
        let spec = json!({"spec": {"resourceRef": {"kind": "XStore", "name": short}}});
        let claim = object(
            "platform.test/v1",
            "Store",
            &format!("{home}/{short}"),
            spec,
        );
        let claim = self.add_owned(
            held(claim, &["finalizer.apiextensions.crossplane.io"]),
            None,
        );
        let spec =
            json!({"spec": {"claimRef": {"kind": "Store", "namespace": home, "name": short}}});
        let composite = object("platform.test/v1", "XStore", short, spec);
        let composite = self.add(
            held(composite, &["composite.apiextensions.crossplane.io"]),
            None,
        );
        self.parts[claim].cleans = Some(composite);
        let config = object("cloud.test/v1", "ProviderConfig", short, json!({}));
        let config = self.add_owned(held(config, &["in-use.crossplane.io"]), None);
        let rest = json!({
            "metadata": {"annotations": {"crossplane.io/external-name": format!("db-{short}")}},
            "spec": {"deletionPolicy": pick(self.random, &["Delete", "Delete", "Orphan"]), "providerConfigRef": {"name": short}},
        });
        let instance = held(
            object("rds.cloud.test/v1", "Instance", short, rest),
            &["finalizer.managedresource.crossplane.io"],
        );
        let instance = self.add(instance, Some((Thing::Provisioned, format!("db-{short}"))));
        (self.parts[instance].owners, self.parts[instance].needs) = (vec![composite], Some(config));
    }

    fn add_snapshot(&mut self, home: &str, short: &str) {
        let (version, bound) = (
            "snapshot.storage.k8s.io/v1",
            json!({"status": {"boundVolumeSnapshotContentName": short}}),
        );
        let snapshot = object(version, "VolumeSnapshot", &format!("{home}/{short}"), bound);
        let snapshot = self.add_owned(
            held(
                snapshot,
                &["snapshot.storage.kubernetes.io/volumesnapshot-bound-protection"],
            ),
            None,
        );
        let rest = json!({
            "spec": {"deletionPolicy": "Delete", "volumeSnapshotRef": {"namespace": home, "name": short}},
            "status": {"snapshotHandle": format!("snap-{short}")},
        });
        let content = object(version, "VolumeSnapshotContent", short, rest);
        let content = held(
            content,
            &["snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection"],
        );
        self.parts[snapshot].cleans =
            Some(self.add(content, Some((Thing::Provisioned, format!("snap-{short}")))));
    }
}

impl Command {
    fn of(random: &mut Rng, parts: usize) -> Self {
        let command_kind = pick(
            random,
            &[
                CommandKind::Fix,
                CommandKind::Teardown,
                CommandKind::Teardown,
                CommandKind::Empty,
                CommandKind::Empty,
                CommandKind::Empty,
            ],
        );
        let is_unhindered = random.u32(..4) == 0;
        let mut allow = vec![Allowance::Unverified, Allowance::UnknownLeaks];
        allow.extend((is_unhindered || random.bool()).then_some(Allowance::DataLoss));
        let is_for_operator = command_kind == CommandKind::Empty && random.bool();
        let types = (0..OPERATORS_TYPES.len())
            .filter(|at| is_for_operator && (*at == 0 || random.bool()))
            .collect();
        let choices = [
            None,
            Some(Managed::Keep),
            Some(Managed::Delete),
            Some(Managed::Delete),
        ];
        let exceptions = if command_kind == CommandKind::Empty && !is_unhindered {
            random.usize(..3)
        } else {
            0
        };
        Self {
            command_kind,
            types,
            allow,
            provisioned: if is_unhindered {
                Some(Managed::Delete)
            } else {
                pick(random, &choices)
            }
            .filter(|_| command_kind != CommandKind::Fix),
            keep_volumes: random.u32(..5) == 0,
            except: (0..exceptions).map(|_| random.usize(..parts)).collect(),
            is_vault_protected: !is_unhindered && random.bool(),
            is_unhindered,
        }
    }
}

impl Layout {
    pub fn of(seed: u64) -> Self {
        let mut maker = Maker {
            random: &mut Rng::with_seed(seed),
            parts: Vec::new(),
        };
        for name in [SHOP, "other", VAULT] {
            maker.add(namespace(name), None);
        }
        for _ in 0..maker.random.usize(2..12) {
            maker.add_any();
        }
        let Maker { random, mut parts } = maker;
        let command = Command::of(random, parts.len());
        if command.is_vault_protected {
            parts[2].manifest["metadata"]["labels"] = json!({"unwedge.io/protect": "true"});
        }
        Self { parts, command }
    }

    /// The parts, and controllers for them all. For `fix`, a pod holds up the deletion of all else in the target.
    pub fn sketch(&self) -> Sketch {
        let mut sketch = Sketch::new()
            .active("ops")
            .add_all(self.parts.iter().map(|part| part.manifest.clone()));
        sketch = sketch.add_all(OPERATORS_TYPES.map(|(group, kind)| crd(group, kind)));
        sketch = sketch
            .operator("ops/acme-operator", "acme.test", 1, 1)
            .operator("ops/provider-rds", "rds.cloud.test", 1, 1);
        for name in [
            "crossplane",
            "snapshot-controller",
            "files-csi-controller",
            "cloud-controller-manager",
        ] {
            let deployment = workload(
                "Deployment",
                &format!("ops/{name}"),
                1,
                pod_spec("n1", None),
            );
            sketch = sketch.add(with(deployment, json!({"status": {"readyReplicas": 1}})));
        }
        if self.command.command_kind != CommandKind::Fix {
            return sketch;
        }
        let pod = object(
            "v1",
            "Pod",
            "shop/held",
            json!({"metadata": {"deletionGracePeriodSeconds": 0}, "spec": pod_spec("", None)}),
        );
        sketch
            .terminating(SHOP)
            .deleting(held(pod, &["gone.test/cleanup"]))
    }
}
