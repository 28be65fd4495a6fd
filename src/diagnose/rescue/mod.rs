//! Works out how to bring back what was deleted by mistake, from what it was and what is there now.
//!
//! `assess` is the way in. It is asked again after every batch of writes, and remembers nothing, so a rescue that was
//! killed simply goes on. `fate` says what becomes of each saved object, and `hold`, `release` and `rebuild` give the
//! writes. Unlike a diagnosis, it is handed whole objects, since it has to make them again.
//!
//! The old namespace is ended by force, and not left to its controller. What that has not reached stays as it is, and
//! no further cleanup is set off.

mod chores;
mod delays;
mod fate;
mod hold;
mod item;
mod manifest;
mod past;
mod rebuild;
mod release;
mod saved;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use delays::deletion_delays;
pub use hold::is_held;
pub use item::{Item, Items};
pub use past::{Deed, Past};
pub use saved::{Saved, Source};

use super::context::{CommandKind, Context, Memory, Settings};
use super::impact::stakes::{self, AtStake};
use crate::catalog::Catalog;
use crate::graph::{Builder, Graph};
use crate::model::resource::{CLAIMS, NAMESPACES, VOLUMES};
use crate::model::{
    Chore, ClusterId, Discovery, Failure, Fate, Leak, Moment, Object, ObjectRef, Remedy, Resource,
    Target, TargetState,
};
use crate::snapshot::{Key, Snapshot, View};

/// What is to be rescued: a namespace, or one claim in it.
#[derive(Clone)]
pub struct Subject {
    pub namespace: String,
    pub claim: Option<String>,
}

impl Subject {
    pub fn target(&self) -> Target {
        match &self.claim {
            Some(claim) => self.claim_named(claim),
            None => Target::of_namespace(&self.namespace),
        }
    }

    fn claim_named(&self, name: &str) -> Target {
        Target {
            namespace: Some(self.namespace.clone()),
            ..Target::from(&ObjectRef::unread(&CLAIMS, "PersistentVolumeClaim", name))
        }
    }

    /// Whether the object is in the namespace, or is the claim.
    pub fn has(&self, id: &ObjectRef) -> bool {
        id.ns() == Some(&self.namespace)
            && self
                .claim
                .as_ref()
                .is_none_or(|claim| id.is(&CLAIMS) && id.name == *claim)
    }

    /// The claim of this subject that a volume is, or was, bound to.
    pub fn claim_of(&self, volume: &Object) -> Option<Target> {
        let bound = volume.volume()?.claim.as_ref()?;
        let is_ours = bound.namespace == self.namespace
            && self.claim.as_ref().is_none_or(|claim| *claim == bound.name);
        is_ours.then(|| self.claim_named(&bound.name))
    }
}

/// What is there now: the namespace, its contents and volumes, and what goes with those elsewhere.
#[derive(Default)]
pub struct Present {
    pub items: Items,
    /// The types that could not be listed.
    pub unread: BTreeMap<Resource, Failure>,
    pub at: Moment,
}

/// The order of a rescue's writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Hold,
    Disown,
    Release,
    End,
    Volumes,
    Namespace,
    /// Accounts, roles and policies, which must be in force before anything runs.
    Basics,
    /// Secrets and ConfigMaps.
    Settings,
    Claims,
    /// Services and the like, and dependents that stand for something, which their owners must find.
    Others,
    /// Workloads and custom objects.
    Owners,
    /// GitOps objects, which would make things of their own, and quotas, which would refuse some.
    Last,
    Restart,
    Reinstate,
    Reattribute,
    Finish,
}

/// Where a rescue stands.
#[derive(Default)]
pub struct Assessment {
    pub fates: Vec<(ObjectRef, Fate)>,
    /// Every write that is still needed. One whose `turn` is `Later` cannot be made yet.
    pub writes: Vec<(Phase, Remedy)>,
    /// The disks, databases and the like that nothing is about to destroy.
    pub safe: Vec<Leak>,
    pub chores: BTreeSet<Chore>,
    /// Kubernetes is about to do something that a later write waits for.
    pub is_settling: bool,
}

/// All that an assessment is made from.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub subject: &'a Subject,
    pub saved: &'a Saved,
    pub present: &'a Present,
    pub past: &'a Past,
    /// The namespace controller has begun a pass over the old namespace, and nothing shows that it has ended.
    pub is_pass_unfinished: bool,
    pub catalog: &'a Catalog,
}

/// The evidence, with what every part of an assessment works out from it.
struct Case<'a> {
    cx: Context<'a>,
    subject: &'a Subject,
    saved: &'a Items,
    present: &'a Present,
    past: &'a Past,
    is_pass_unfinished: bool,
    /// Of what is there, and of the saved objects that have gone.
    graph: Graph<'a>,
    by_name: BTreeMap<&'a str, Vec<&'a Object>>,
    /// The state of the namespace that now has the name.
    home: TargetState,
    fates: BTreeMap<&'a Target, Fate>,
}

pub fn assess(evidence: Evidence) -> Assessment {
    let Evidence {
        subject,
        saved,
        present,
        past,
        is_pass_unfinished,
        catalog,
    } = evidence;
    let home = Target::of_namespace(&subject.namespace);
    // The catalog asks a namespace for the settings that its objects inherit, and for nothing else.
    let mut snapshot = Snapshot::new(ClusterId::default(), Discovery::default());
    let namespace = saved.items.get(&home).or(present.items.get(&home));
    let key = Key::new(&NAMESPACES, None, &subject.namespace);
    snapshot.add_single(
        &key,
        Ok(namespace.map(|item| item.object.clone())),
        present.at,
    );
    let view = View::new(&snapshot);
    let settings = Settings::new(CommandKind::Scan, catalog, Duration::ZERO, present.at.tick);

    let mut builder = Builder::new(&view, catalog);
    builder.add(
        present
            .items
            .values()
            .chain(saved.items.values())
            .map(|item| &item.object),
    );
    let mut by_name: BTreeMap<&str, Vec<&Object>> = BTreeMap::new();
    for object in builder.objects() {
        by_name.entry(&object.id.name).or_default().push(object);
    }
    let mut case = Case {
        by_name,
        cx: Context {
            view: &view,
            settings: &settings,
            memory: &Memory::default(),
        },
        subject,
        saved: &saved.items,
        present,
        past,
        is_pass_unfinished,
        graph: builder.finish(),
        home: present.state_of(&home),
        fates: BTreeMap::new(),
    };
    case.fates = fate::of_all(&case);

    let mut assessment = Assessment::default();
    hold::add(&case, &mut assessment);
    let is_released = release::add(&case, &mut assessment);
    rebuild::add(&case, is_released, &mut assessment);
    hold::add_reinstatements(&case, &mut assessment);
    rebuild::add_reattributions(&case, &mut assessment);
    chores::add(&case, &mut assessment);
    assessment.writes.sort_by_key(|(phase, _)| *phase);
    assessment.fates = case
        .fated()
        .map(|(old, fate)| (old.object.id.clone(), fate.clone()))
        .collect();
    assessment
}

impl Present {
    pub fn state_of(&self, target: &Target) -> TargetState {
        match self.items.get(target) {
            Some(item) if item.object.is_deleting() => TargetState::Terminating,
            Some(_) => TargetState::Active,
            None if self.unread.contains_key(&target.resource) => TargetState::Unknown,
            None => TargetState::Gone,
        }
    }

    fn volumes(&self) -> impl Iterator<Item = &Item> {
        self.items
            .values()
            .filter(|item| item.object.id.is(&VOLUMES))
    }
}

impl<'a> Case<'a> {
    /// Each saved object of the subject, with what becomes of it.
    fn fated(&self) -> impl Iterator<Item = (&'a Item, &Fate)> {
        self.fates
            .iter()
            .filter_map(|(key, fate)| Some((self.saved.get(*key)?, fate)))
    }

    fn fate(&self, object: &Object) -> Option<&Fate> {
        self.fates.get(&Target::from(&object.id))
    }

    /// What has this object's name now.
    fn now(&self, object: &Object) -> Option<&'a Item> {
        self.present.items.get(&Target::from(&object.id))
    }

    /// The same, unless it is being deleted.
    fn live(&self, object: &Object) -> Option<&'a Item> {
        self.now(object).filter(|item| !item.object.is_deleting())
    }

    /// The volume that a claim names, among these items.
    fn volume_in(&self, items: &'a Items, claim: &Item) -> Option<&'a Item> {
        items.get(&Target::from(&ObjectRef::unread(
            &VOLUMES,
            "PersistentVolume",
            claim.volume_name()?,
        )))
    }

    /// What the object's own cleanups would destroy.
    fn stakes(&self, object: &Object) -> Vec<AtStake> {
        stakes::of(&self.cx, object, false)
    }
}
