//! What every part of a diagnosis is given: the cluster, what was asked for, and what the run has learnt so far.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::searches::Searches;
use super::turnover::Turnover;
use crate::catalog::{Catalog, Runs};
use crate::model::ChangeKind;
use crate::model::Exception;
use crate::model::resource::{API_SERVICES, is_built_in};
use crate::model::text::after;
use crate::model::{Failure, LabelQuery, Like, Managed, Object, ObjectRef, Operation, Target, Tick};
use crate::snapshot::View;

/// What the diagnosis is for, which decides what is done with an Active namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aim {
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

impl Aim {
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
    pub aim: Aim,
    pub catalog: &'a Catalog,
    pub grace: Duration,
    pub managed: Option<Managed>,
    pub except: Vec<Exception>,
    pub choice: Choice,
    /// The namespaces that the command is about.
    pub targets: BTreeSet<String>,
    pub dry_runs: bool,
    /// When `--timeout` ends, or would for a repair that began with this command.
    pub deadline: Tick,
}

impl Settings<'_> {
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
    pub turnover: Turnover,
    /// The uids of the workloads that a teardown has left to their namespace's deletion.
    pub lasting: BTreeSet<String>,
    /// The uids of what a teardown has deleted, to recognise what is put back.
    pub deleted: BTreeMap<Target, String>,
    /// When the last look began that found something for `empty` to remove, machines aside.
    pub busy: Tick,
    /// How often each deployer has been held back.
    pub held_back: BTreeMap<Target, u32>,
    /// Namespaces that this run has forced away, or may have, knowing what that strands.
    pub stranded: BTreeSet<Target>,
    /// Real writes that the server refused, by uid. They count for more than a dry run.
    pub refusals: BTreeMap<(String, Operation), Failure>,
    /// When a removal last found its object changed.
    pub conflicts: BTreeMap<Like, Tick>,
    /// When each namespace was first nudged, and each pod hurried, by uid.
    pub prodded: BTreeMap<String, Tick>,
    /// The exemptions that this run has made, with when.
    pub exempted: BTreeMap<Exemption, Tick>,
    /// What the person at the terminal chose in place of `--managed`.
    pub managed: Option<Managed>,
    /// The uids of the objects for which that person has cut `--grace` short.
    pub waived: BTreeSet<String>,
    /// The forecast has been made, so need not be again.
    pub warned: bool,
    /// The temporary changes of other runs have been looked for.
    pub searched: bool,
    pub searches: Searches,
}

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

    /// An aggregated server may not know dry runs, and would then really write.
    pub fn honours_dry_run(&self, id: &ObjectRef) -> bool {
        let (group, version) = id.api_version.split_once('/').unwrap_or_default();
        is_built_in(group) || {
            let service = self.view.aside(|| self.view.get(&API_SERVICES, None, &format!("{version}.{group}")));
            service.found().and_then(Object::api_service) == Some(&None)
        }
    }

    /// When `--grace` ends for a deleting object.
    pub(super) fn grace_end(&self, object: &Object) -> Timestamp {
        let grace = if self.memory.waived.contains(&object.id.uid) { Duration::ZERO } else { self.settings.grace };
        after(object.deleting_since().unwrap_or(self.now()), grace)
    }

    pub(super) fn within_grace(&self, object: &Object) -> bool {
        self.now() < self.grace_end(object)
    }

    /// How the server answered a real attempt at this operation.
    pub(super) fn refusal(&self, object: &Object, operation: &Operation) -> Option<&'a Failure> {
        self.memory.refusals.get(&(object.id.uid.clone(), operation.clone()))
    }

    /// The finalizers that are not the control plane's own.
    pub(super) fn foreign_finalizers<'o>(&self, object: &'o Object) -> Vec<&'o String> {
        let known = |name: &str| self.settings.catalog.lookup(name, object);
        let built_in = |name: &str| known(name).is_some_and(|known| known.controller.runs == Runs::ControlPlane);
        let in_spec = object.spec_finalizers().into_iter().flatten().filter(|entry| *entry != "kubernetes");
        object.finalizers.iter().chain(in_spec).filter(|name| !built_in(name)).collect()
    }
}
