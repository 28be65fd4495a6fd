//! The shape of a finalizer catalog.

use serde::Deserialize;

use super::format::FormatOne;
use super::links::{LinkRule, Trail};
use super::pattern::{Pattern, any_matches, is_of_types};
use super::setting::Setting;
use crate::model::{FieldPath, LabelQuery, LeakClass, Object, ObjectRef, Resource, Retention};

/// One document of a catalog.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    #[serde(rename = "format")]
    _format: FormatOne,
    pub controllers: Vec<Controller>,
}

/// Where a controller can run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Runs {
    #[default]
    InCluster,
    /// It may run where this cluster cannot see it, so finding no workload proves nothing.
    Unseen,
    ControlPlane,
}

/// The part that an object plays in GitOps, which decides its place in a teardown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Applier,
    Source,
}

/// What an object stands for, where that decides its place in emptying a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Holds {
    LoadBalancer,
    Machine,
    MachineClass,
    /// Something that holds no data, and that its controller makes again when it is needed.
    Transient,
}

/// One program, how to recognise it, and the finalizers that it handles.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Controller {
    pub owner: String,
    #[serde(default)]
    pub runs: Runs,
    /// Patterns for a ClusterRole that shows the cluster to be of a cloud which offers to run it unseen.
    #[serde(default)]
    pub hosted_with: Vec<Pattern>,
    /// It does its cleanup even on an object that is marked as paused.
    #[serde(default)]
    pub ignores_pauses: bool,
    /// Patterns for a workload's name, its `app` labels, its image's last part, or a Lease.
    #[serde(default)]
    pub workloads: Vec<Pattern>,
    /// Label selectors, any of which identifies the workload.
    #[serde(default)]
    pub selectors: Vec<LabelQuery>,
    /// The types whose objects make it provision this cluster's own machines.
    #[serde(default)]
    pub pools: Vec<Resource>,
    /// The annotations with which a pod keeps it from draining the pod's node.
    #[serde(default)]
    pub drain_held_by: Vec<String>,
    #[serde(default)]
    pub finalizers: Vec<Entry>,
    #[serde(default)]
    pub links: Vec<LinkRule>,
    pub trails: Option<Trail>,
}

impl Controller {
    pub fn is_findable(&self) -> bool {
        !self.workloads.is_empty() || !self.selectors.is_empty()
    }

    pub fn is_named(&self, name: &str) -> bool {
        any_matches(&self.workloads, name)
    }
}

/// The field, and its value, that make a cleanup leave its thing in place.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, remote = "Self")]
struct Retain {
    path: FieldPath,
    value: serde_json::Value,
}

impl<'de> Deserialize<'de> for Retain {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let retain = Self::deserialize(deserializer)?;
        if !retain.path.is_single() {
            return Err(serde::de::Error::custom(format!(
                "{} must name one field to set",
                retain.path.as_str()
            )));
        }
        Ok(retain)
    }
}

/// What is known of one finalizer.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Entry {
    /// The finalizer; `*` stands for any text.
    pub name: Pattern,
    #[serde(default)]
    pub groups: Vec<Pattern>,
    #[serde(default)]
    pub kinds: Vec<String>,
    /// What the controller does before it lets go.
    pub cleans: Option<String>,
    #[serde(default)]
    pub leak: LeakClass,
    /// What stays behind if it does not.
    pub leaves: Option<String>,
    /// Where the object names that thing. The first path with a value is used.
    #[serde(default)]
    pub ids: Vec<FieldPath>,
    /// Settings under which the controller would not have cleaned up either.
    #[serde(default)]
    unless: Vec<Setting>,
    /// Settings that overrule `unless`.
    #[serde(default)]
    despite: Vec<Setting>,
    /// If there are any, the controller cleans up only under one of these.
    #[serde(default)]
    only_if: Vec<Setting>,
    /// How to make one of those settings keep the thing.
    retain: Option<Retain>,
    /// Settings under which the controller refuses to clean up at all.
    #[serde(default)]
    locked_by: Vec<Setting>,
    /// The cleanup destroys nothing. It holds the object for the sake of another, or shuts something down in order.
    #[serde(default)]
    pub guards: bool,
    /// The cleanup only deletes the objects that this one takes by a link. What goes is theirs to say.
    #[serde(default)]
    pub delegates: bool,
    /// Destroying its thing destroys those of the objects that it owns, whatever their own settings say.
    #[serde(default)]
    pub encloses: bool,
    /// The cleanup deletes the claims that have the object's name in a label.
    #[serde(default)]
    pub deletes_claims: bool,
    /// The cleanup creates objects beside this one, which a Terminating namespace refuses.
    #[serde(default)]
    pub creates: bool,
    pub role: Option<Role>,
    pub holds: Option<Holds>,
    #[serde(default)]
    pub waits_for: Vec<Wait>,
}

/// Objects of one type that the controller waits for while they name the held one.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Wait {
    pub resource: Resource,
    names: FieldPath,
    /// Where a cluster-scoped one names the held object's namespace.
    namespace: Option<FieldPath>,
    /// Settings that must all hold.
    #[serde(default)]
    when: Vec<Setting>,
    #[serde(default)]
    unless: Vec<Setting>,
}

impl Wait {
    pub(super) fn paths(&self) -> impl Iterator<Item = &FieldPath> {
        let settings = self
            .when
            .iter()
            .chain(&self.unless)
            .map(|setting| &setting.path);
        settings.chain([&self.names]).chain(&self.namespace)
    }

    /// Whether the controller of `held` waits for `other`.
    pub fn links(&self, other: &Object, held: &ObjectRef) -> bool {
        let names_held = other.values(self.names.as_str()).contains(&held.name)
            && self
                .namespace
                .as_ref()
                .is_none_or(|path| other.value(path.as_str()) == held.ns());
        names_held
            && self.when.iter().all(|setting| setting.is_on(other, None))
            && !self.unless.iter().any(|setting| setting.is_on(other, None))
    }
}

impl Entry {
    pub(super) fn is_for(&self, finalizer: &str) -> bool {
        self.name.matches(finalizer)
    }

    pub(super) fn covers(&self, object: &ObjectRef) -> bool {
        is_of_types(object, &self.groups, &self.kinds)
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &FieldPath> {
        self.ids
            .iter()
            .chain(self.settings().map(|setting| &setting.path))
    }

    pub(super) fn settings(&self) -> impl Iterator<Item = &Setting> {
        self.unless
            .iter()
            .chain(&self.despite)
            .chain(&self.only_if)
            .chain(&self.locked_by)
    }

    /// Whether the object's namespace has a say in what the cleanup does.
    pub fn inherits(&self) -> bool {
        self.settings().any(|setting| setting.inherits.is_some())
    }

    pub fn retention(&self) -> Option<Retention> {
        self.retain
            .as_ref()
            .map(|retain| Retention::new(&retain.path, &retain.value))
    }

    /// The setting that makes the controller refuse to clean this object up.
    pub fn lock(&self, object: &Object) -> Option<&Setting> {
        self.locked_by
            .iter()
            .find(|setting| setting.is_on(object, None))
    }

    /// Whether the object is set to keep what the cleanup would delete. A setting that was not read keeps nothing.
    pub fn keeps_on_purpose(&self, object: &Object, namespace: Option<&Object>) -> bool {
        let opted_out = self
            .unless
            .iter()
            .any(|setting| setting.is_on(object, namespace))
            && all_off(&self.despite, object, namespace);
        let never_opted_in = !self.only_if.is_empty() && all_off(&self.only_if, object, namespace);
        opted_out || never_opted_in
    }
}

fn all_off(settings: &[Setting], object: &Object, namespace: Option<&Object>) -> bool {
    settings
        .iter()
        .all(|setting| setting.is_off(object, namespace))
}

/// A catalog entry with its controller.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub controller: &'a Controller,
    pub entry: &'a Entry,
}
