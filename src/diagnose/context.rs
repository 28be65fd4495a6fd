//! What every part of a diagnosis is given: the cluster, what was asked for, and what the run has learnt so far.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::recreation::RecreationTracker;
use super::search_cache::SearchCache;
use crate::catalog::{Catalog, Entry, Runs};
use crate::model::resource::{API_SERVICES, NAMESPACES, is_built_in};
use crate::model::text::after;
use crate::model::{
    Action, ChangeKind, Exception, Failure, FinalizerGroup, KeptBecause, LabelQuery, Managed,
    Object, ObjectRef, Operation, Remedy, Target, Tick,
};
use crate::snapshot::View;

/// What the diagnosis is for, which decides what is done with an Active namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandKind {
    /// Like `Scan`, but with no dry runs.
    Audit,
    Scan,
    /// Also says what deleting an Active namespace would hang on or leak.
    Forecast,
    Fix,
    Teardown,
    Empty,
    /// Has no targets, and looks only for temporary changes.
    Restore,
}

impl CommandKind {
    pub fn writes(self) -> bool {
        matches!(self, Self::Fix | Self::Restore) || self.deletes()
    }

    /// Whether it starts deletions of its own.
    pub fn deletes(self) -> bool {
        matches!(self, Self::Teardown | Self::Empty)
    }
}

/// How the targets were chosen.
#[derive(Clone, Debug)]
pub enum Choice {
    /// Only then are stranded objects touched.
    Named,
    /// A namespace that stops matching is left alone.
    Matching(LabelQuery),
    All,
}

/// The command line, as far as a diagnosis depends on it. It does not change during a run.
pub struct Settings<'a> {
    pub command_kind: CommandKind,
    pub catalog: &'a Catalog,
    pub grace: Duration,
    pub managed: Option<Managed>,
    pub provisioned: Option<Managed>,
    pub keep_volumes: bool,
    /// `--allow leaks` was given, so a run may end with a volume that is not reclaimed.
    pub accepts_leaks: bool,
    /// `--allow hurry` was given.
    pub hurries: bool,
    /// A plan is being saved or applied, so every Secret that a write ends has to be known.
    pub is_reviewed: bool,
    pub except: Vec<Exception>,
    /// `empty` was given an operator or its types, and not the cluster.
    pub is_for_operator: bool,
    /// The only namespace that `empty crd/NAME` is to empty.
    pub only_in: Option<String>,
    pub choice: Choice,
    /// The namespaces that the command is about.
    pub targets: BTreeSet<String>,
    pub dry_runs: bool,
    /// When `--timeout` ends, or would for a repair that began with this command.
    pub deadline: Tick,
}

impl<'a> Settings<'a> {
    /// The settings of a command with no flags but these.
    pub fn new(
        command_kind: CommandKind,
        catalog: &'a Catalog,
        grace: Duration,
        deadline: Tick,
    ) -> Self {
        Self {
            command_kind,
            catalog,
            grace,
            managed: None,
            provisioned: None,
            keep_volumes: false,
            accepts_leaks: false,
            hurries: false,
            is_reviewed: false,
            except: Vec::new(),
            is_for_operator: false,
            only_in: None,
            choice: Choice::Named,
            targets: BTreeSet::new(),
            dry_runs: command_kind != CommandKind::Audit,
            deadline,
        }
    }

    pub fn is_named(&self) -> bool {
        matches!(self.choice, Choice::Named)
    }
}

/// A webhook configuration or a policy binding, the change to it, and the uid of the namespace.
pub type Exemption = (Target, ChangeKind, String);

/// What a repair has learnt from its earlier looks and from the replies to its writes.
#[derive(Default)]
pub struct Memory {
    /// The uid that each target had. One that now has another is gone, and its namesake is not ours to touch.
    pub uids: BTreeMap<Target, String>,
    /// The first of each pair of namespaces serves the second.
    pub serves: BTreeSet<(String, String)>,
    pub recreations: RecreationTracker,
    /// The uids of the workloads that a teardown has left to their namespace's deletion.
    pub lasting: BTreeSet<String>,
    /// The uids of what a teardown has deleted, to recognise what is put back.
    pub deleted: BTreeMap<Target, String>,
    /// The same, and the namesakes that it has deleted since.
    pub deleted_uids: BTreeSet<String>,
    /// The uids of the volumes whose reclaiming the run has set off, or of claims whose volume could not be read.
    pub reclaiming: BTreeSet<String>,
    /// The uids of the volumes that the run has been allowed to leave behind.
    pub given_up: BTreeSet<String>,
    /// A program that has yet to remove what it made for deleted objects, and until when.
    pub trailing: Option<(ObjectRef, Tick)>,
    /// When the last look began that found something for `empty` to remove, machines aside.
    pub busy: Tick,
    /// How often each deployer has been held back in each way.
    pub held_back: BTreeMap<(Target, Action), u32>,
    /// Namespaces that this run has forced away, or may have, knowing what that strands.
    pub stranded: BTreeSet<Target>,
    /// Real writes that the server refused, by uid. They count for more than a dry run.
    pub refusals: BTreeMap<(String, Operation), Failure>,
    /// When a removal last found its object changed.
    pub conflicts: BTreeMap<FinalizerGroup, Tick>,
    /// When the run last began a deletion.
    pub last_deletion: Tick,
    /// When it last made a write that may end a refusal.
    pub cured: Option<Tick>,
    /// When each node was last seen to be unreachable, by name.
    pub silent_nodes: BTreeMap<String, Tick>,
    /// When each namespace was first nudged, by uid.
    pub prodded: BTreeMap<String, Tick>,
    /// The exemptions that this run has made, with when.
    pub exempted: BTreeMap<Exemption, Tick>,
    /// What the person at the terminal chose in place of `--managed`, and of `--provisioned`.
    pub managed: Option<Managed>,
    pub provisioned: Option<Managed>,
    /// The uids of the objects for which that person has cut `--grace` short.
    pub waived: BTreeSet<String>,
    /// The forecast has been made, so need not be again.
    pub warned: bool,
    /// The temporary changes of other runs have been looked for.
    pub searched: bool,
    pub searches: SearchCache,
}

impl Memory {
    /// Whether this run has deleted all its owners, so that the garbage collector is about to delete it.
    pub fn has_orphaned(&self, object: &Object) -> bool {
        !object.owners.is_empty()
            && object
                .owners
                .iter()
                .all(|owner| self.deleted_uids.contains(&owner.uid))
    }

    pub fn times_held_back(&self, remedy: &Remedy) -> u32 {
        self.held_back
            .get(&(Target::from(&remedy.object), remedy.action.clone()))
            .copied()
            .unwrap_or(0)
    }
}

/// What a diagnosis reads: the cluster, the command line and the run's memory.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub view: &'a View<'a>,
    pub settings: &'a Settings<'a>,
    pub memory: &'a Memory,
}

impl<'a> Context<'a> {
    pub(super) fn now(&self) -> Timestamp {
        self.view.now()
    }

    pub(super) fn managed(&self) -> Option<Managed> {
        self.settings.managed.or(self.memory.managed)
    }

    /// `fix` has no such choice: there, destroying anything takes `data-loss`.
    pub(super) fn provisioned(&self) -> Option<Managed> {
        let chosen = self
            .settings
            .provisioned
            .or(self.settings.managed)
            .or(self.memory.provisioned);
        if self.settings.command_kind.deletes() {
            chosen
        } else {
            None
        }
    }

    /// The flag that made `provisioned` say keep.
    pub(super) fn keeping_flag(&self) -> KeptBecause {
        let is_inherited = self.settings.provisioned.is_none() && self.settings.managed.is_some();
        if is_inherited {
            KeptBecause::Managed
        } else {
            KeptBecause::Provisioned
        }
    }

    pub(super) fn is_excepted(&self, object: &Object) -> bool {
        self.settings
            .except
            .iter()
            .any(|exception| exception.covers(&object.id))
    }

    /// The catalog's entries for an object's finalizers.
    pub(super) fn entries(&self, object: &Object) -> impl Iterator<Item = &'a Entry> {
        let catalog = self.settings.catalog;
        object
            .finalizers
            .iter()
            .filter_map(move |finalizer| Some(catalog.lookup(finalizer, object)?.entry))
    }

    /// Whether an object, or its namespace, tells this cleanup to leave its thing in place.
    pub(super) fn keeps_on_purpose(&self, entry: &Entry, object: &Object) -> bool {
        let mut namespace = None;
        if let Some(name) = object.id.ns()
            && entry.inherits()
        {
            namespace = self
                .view
                .ignoring_gaps(|| self.view.get(&NAMESPACES, None, name))
                .found();
        }
        entry.keeps_on_purpose(object, namespace)
    }

    /// An aggregated server may not know dry runs, and would then really write.
    pub fn honours_dry_run(&self, id: &ObjectRef) -> bool {
        let (group, version) = id.api_version.split_once('/').unwrap_or_default();
        if is_built_in(group) {
            return true;
        }
        let name = format!("{version}.{group}");
        let registration = self
            .view
            .ignoring_gaps(|| self.view.get(&API_SERVICES, None, &name));
        // An APIService that names no Service is served by the API server itself.
        registration.found().and_then(Object::api_service) == Some(&None)
    }

    /// Whether this namespace is being deleted, and so takes no new objects.
    pub(super) fn is_terminating(&self, namespace: &str) -> bool {
        let namespace = self
            .view
            .ignoring_gaps(|| self.view.get(&NAMESPACES, None, namespace));
        namespace.found().is_some_and(Object::is_deleting)
    }

    /// When `--grace` ends for a deleting object.
    pub(super) fn grace_end(&self, object: &Object) -> Timestamp {
        let grace = if self.memory.waived.contains(&object.id.uid) {
            Duration::ZERO
        } else {
            self.settings.grace
        };
        after(object.deleting_since().unwrap_or(self.now()), grace)
    }

    pub(super) fn within_grace(&self, object: &Object) -> bool {
        self.now() < self.grace_end(object)
    }

    /// How the server answered a real attempt at this operation.
    pub(super) fn refusal(&self, object: &Object, operation: &Operation) -> Option<&'a Failure> {
        self.memory
            .refusals
            .get(&(object.id.uid.clone(), operation.clone()))
    }

    /// The finalizers that are not the control plane's own.
    pub(super) fn foreign_finalizers<'o>(&self, object: &'o Object) -> Vec<&'o String> {
        let in_spec = object
            .spec_finalizers()
            .into_iter()
            .flatten()
            .filter(|entry| *entry != "kubernetes");
        object
            .finalizers
            .iter()
            .chain(in_spec)
            .filter(|name| !self.is_control_plane_finalizer(name, object))
            .collect()
    }

    fn is_control_plane_finalizer(&self, finalizer: &str, object: &Object) -> bool {
        let known = self.settings.catalog.lookup(finalizer, object);
        known.is_some_and(|known| known.controller.runs == Runs::ControlPlane)
    }
}
