//! The shape of a finalizer catalog.

use serde::Deserialize;
use wildmatch::WildMatch;

use super::FormatOne;
use super::links::{LinkRule, Trail};
use crate::model::{FieldPath, LabelQuery, LeakClass, Object, ObjectRef, Resource, Retention};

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
    pub path: FieldPath,
    is: Option<String>,
    is_not: Option<Vec<String>>,
    contains: Option<String>,
    /// The annotation of the namespace that counts where the path has no value. `{group}` is the object's API group.
    pub(super) inherits: Option<String>,
}

impl<'de> Deserialize<'de> for Setting {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let setting = Self::deserialize(deserializer)?;
        let tests = [
            setting.is.is_some(),
            setting.is_not.is_some(),
            setting.contains.is_some(),
        ];
        if tests.into_iter().filter(|given| *given).count() != 1 {
            let path = setting.path.as_str();
            return Err(serde::de::Error::custom(format!(
                "{path} needs one of is, isNot and contains"
            )));
        }
        Ok(setting)
    }
}

impl Setting {
    /// `None` if the object was read without this path.
    fn holds(&self, object: &Object, namespace: Option<&Object>) -> Option<bool> {
        let mut values: Vec<&str> = object
            .fields
            .get(self.path.as_str())?
            .iter()
            .map(String::as_str)
            .collect();
        if values.is_empty()
            && let Some((key, namespace)) = self.inherits.as_ref().zip(namespace)
        {
            values.extend(namespace.annotation(&key.replace("{group}", &object.id.resource.group)));
        }
        Some(if let Some(excluded) = &self.is_not {
            !values.is_empty()
                && !values
                    .iter()
                    .any(|value| excluded.iter().any(|other| other == value))
        } else if let Some(part) = &self.contains {
            values.iter().any(|value| value.contains(part))
        } else {
            values
                .iter()
                .any(|value| Some(*value) == self.is.as_deref())
        })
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

    pub fn links(&self, other: &Object, held: &ObjectRef) -> bool {
        let holds = |setting: &Setting| setting.holds(other, None) == Some(true);
        other.values(self.names.as_str()).contains(&held.name)
            && self
                .namespace
                .as_ref()
                .is_none_or(|path| other.value(path.as_str()) == held.ns())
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
        Self {
            wild: text.contains(['*', '?']).then(|| WildMatch::new(&text)),
            text,
        }
    }
}

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        self.wild
            .as_ref()
            .map_or_else(|| self.text == text, |wild| wild.matches(text))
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
            && (self.kinds.is_empty()
                || self
                    .kinds
                    .iter()
                    .any(|kind| kind.eq_ignore_ascii_case(&object.kind)))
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
            .find(|setting| setting.holds(object, None) == Some(true))
    }

    /// Whether the object is set to keep what the cleanup would delete. A setting that was not read keeps nothing.
    pub fn keeps_on_purpose(&self, object: &Object, namespace: Option<&Object>) -> bool {
        let none_holds = |settings: &[Setting]| {
            settings
                .iter()
                .all(|setting| setting.holds(object, namespace) == Some(false))
        };
        let excepted = self
            .unless
            .iter()
            .any(|setting| setting.holds(object, namespace) == Some(true))
            && none_holds(&self.despite);
        excepted || (!self.only_if.is_empty() && none_holds(&self.only_if))
    }
}

/// A catalog entry with its controller.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub controller: &'a Controller,
    pub entry: &'a Entry,
}
