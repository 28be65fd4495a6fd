//! The shape of a finalizer catalog.

use serde::Deserialize;
use wildmatch::WildMatch;

use super::FormatOne;
use crate::model::Object;
use crate::model::Resource;
use crate::model::{FieldPath, LabelQuery, LeakClass, ObjectRef};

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
    pub finalizers: Vec<Entry>,
}

impl Controller {
    pub fn is_findable(&self) -> bool {
        !self.workloads.is_empty() || !self.selectors.is_empty()
    }

    pub fn is_named(&self, name: &str) -> bool {
        any_matches(&self.workloads, name)
    }
}

/// A field and the value that it must have.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FieldIs {
    pub path: FieldPath,
    pub is: String,
}

/// A setting of an object that decides whether its cleanup deletes anything.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", remote = "Self")]
pub struct Setting {
    path: FieldPath,
    is: Option<String>,
    is_not: Option<Vec<String>>,
}

impl<'de> Deserialize<'de> for Setting {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let setting = Self::deserialize(deserializer)?;
        if setting.is.is_some() == setting.is_not.is_some() {
            return Err(serde::de::Error::custom(format!("{} needs either is or isNot", setting.path.as_str())));
        }
        Ok(setting)
    }
}

impl Setting {
    /// `None` if the object was read without this path.
    fn holds(&self, object: &Object) -> Option<bool> {
        let values = object.fields.get(self.path.as_str())?;
        Some(match &self.is_not {
            Some(excluded) => !values.is_empty() && !values.iter().any(|value| excluded.contains(value)),
            None => values.iter().any(|value| Some(value) == self.is.as_ref()),
        })
    }
}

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
        let settings = self.when.iter().chain(&self.unless).map(|setting| &setting.path);
        settings.chain([&self.names]).chain(&self.namespace)
    }

    pub fn links(&self, other: &Object, held: &ObjectRef) -> bool {
        let holds = |setting: &Setting| setting.holds(other) == Some(true);
        other.values(self.names.as_str()).contains(&held.name)
            && self.namespace.as_ref().is_none_or(|path| other.value(path.as_str()) == held.ns())
            && self.when.iter().all(holds)
            && !self.unless.iter().any(holds)
    }
}

/// Text in which `*` stands for any text and `?` for any one character.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    pub text: String,
    wild: Option<WildMatch>,
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self { wild: text.contains(['*', '?']).then(|| WildMatch::new(&text)), text }
    }
}

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        self.wild.as_ref().map_or_else(|| self.text == text, |wild| wild.matches(text))
    }
}

pub(super) fn any_matches(patterns: &[Pattern], text: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(text))
}

impl Entry {
    pub(super) fn is_for(&self, finalizer: &str) -> bool {
        self.name.matches(finalizer)
    }

    pub(super) fn covers(&self, object: &ObjectRef) -> bool {
        (self.groups.is_empty() || any_matches(&self.groups, &object.resource.group))
            && (self.kinds.is_empty() || self.kinds.iter().any(|kind| kind.eq_ignore_ascii_case(&object.kind)))
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &FieldPath> {
        let settings = self.unless.iter().chain(&self.despite).chain(&self.only_if);
        self.ids.iter().chain(settings.map(|setting| &setting.path))
    }

    /// Whether the object is set to keep what the cleanup would delete. A setting that was not read keeps nothing.
    pub fn keeps_on_purpose(&self, object: &Object) -> bool {
        let none_holds = |settings: &[Setting]| settings.iter().all(|setting| setting.holds(object) == Some(false));
        let excepted =
            self.unless.iter().any(|setting| setting.holds(object) == Some(true)) && none_holds(&self.despite);
        excepted || (!self.only_if.is_empty() && none_holds(&self.only_if))
    }
}

/// A catalog entry with its controller.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub controller: &'a Controller,
    pub entry: &'a Entry,
}
