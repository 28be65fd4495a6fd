//! What `empty` destroys, what a run leaves on purpose, and how it stops GitOps.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::leak::Leak;
use super::marks::{AUTO_SYNC_ANNOTATION, SUSPENDED_ANNOTATION};
use super::object::Object;
use super::object_ref::ObjectRef;
use super::resource::{NAMESPACES, Resource};

/// One `--except`: a type, or objects of it by name. A namespace stands for all that is in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Exception {
    pub resource: Resource,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl Exception {
    pub fn covers(&self, id: &ObjectRef) -> bool {
        if self.resource == NAMESPACES {
            return id
                .namespace_or_self()
                .is_some_and(|namespace| self.covers_name(namespace));
        }
        let covers_namespace = self.namespace.is_none() || self.namespace == id.namespace;
        id.is(&self.resource) && self.covers_name(&id.name) && covers_namespace
    }

    fn covers_name(&self, name: &str) -> bool {
        self.name.as_deref().is_none_or(|own| own == name)
    }
}

// Why something stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum KeptBecause {
    /// `--except` names it, or something that takes or needs it.
    Excepted,
    /// `--managed keep`.
    Managed,
    /// `--provisioned keep`.
    Provisioned,
    /// `--keep-volumes`.
    KeepVolumes,
    /// Another controller than the one that is being emptied serves it.
    Foreign,
    /// Its reclaim or deletion policy says so.
    Policy,
    /// It is a volume that no claim is bound to.
    Unclaimed,
    /// The cluster itself, a namespace or a controller would go with it.
    Infrastructure,
}

/// Something that stays on purpose.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Kept {
    pub why: KeptBecause,
    #[serde(flatten)]
    pub thing: Leak,
}

/// What is left outside the cluster, by accident or on purpose.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// What is still there, and not meant to stay.
    pub billed: Vec<Leak>,
    pub kept: Vec<Kept>,
    /// The part of that whose cleanup has begun already, so that setting it to stay may come too late.
    pub late: Vec<Leak>,
}

/// The field that tells a GitOps controller to leave an object alone, as a path. An annotation ends it in brackets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Switch(pub &'static str);

impl Switch {
    pub fn is_on(self, object: &Object) -> bool {
        object.value(self.0) == Some("true")
    }

    /// The merge patch that turns it on and notes which run did, or with `None` takes both back.
    pub fn patch(self, run: Option<&str>) -> Value {
        let (fields, annotation) = match self.0.split_once('[') {
            Some((fields, key)) => (fields, key.strip_suffix(']')),
            None => (self.0, None),
        };
        let mut patch = json!({"metadata": {"annotations": {SUSPENDED_ANNOTATION: run}}});
        let mut field = &mut patch;
        for key in fields.split('.').chain(annotation) {
            field = &mut field[key];
        }
        *field = match (run, annotation) {
            (None, _) => Value::Null,
            // An annotation's value is always a string.
            (Some(_), Some(_)) => "true".into(),
            (Some(_), None) => true.into(),
        };
        patch
    }
}

/// The setting that makes a GitOps object sync by itself. Without it the object puts nothing back either, and unlike
/// one whose `switch` is on, it can still be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AutoSync {
    pub switch: Switch,
    pub path: &'static [&'static str],
}

impl AutoSync {
    /// The merge patch that turns the switch off and takes this setting out, keeping it in an annotation.
    pub fn removal(self, object: &Value) -> Value {
        let setting = self.path.iter().fold(object, |value, key| &value[key]);
        if setting.is_null() {
            return self.switch.patch(None);
        }
        self.patch(Value::Null, setting.to_string().into())
    }

    /// The merge patch that puts it back, if it was taken out.
    pub fn restoration(self, object: &Object) -> Option<Value> {
        let setting = serde_json::from_str(object.annotation(AUTO_SYNC_ANNOTATION)?).ok()?;
        Some(self.patch(setting, Value::Null))
    }

    fn patch(self, setting: Value, note: Value) -> Value {
        let mut patch = self.switch.patch(None);
        patch["metadata"]["annotations"][AUTO_SYNC_ANNOTATION] = note;
        *self
            .path
            .iter()
            .fold(&mut patch, |value, key| &mut value[key]) = setting;
        patch
    }
}
