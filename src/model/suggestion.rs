//! A command that a person may run next.
//!
//! It cannot be made without a program and a scope, and has no text of its own: only `Invocation::command`, which knows
//! the run's cluster, spells it out.

use super::object_ref::{NamespacedName, ObjectRef};
use super::resource::{CONFIG_MAPS, Resource};
use super::target::Target;

/// What runs a suggested command. Each spells the connection flags in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Unwedge,
    Kubectl,
    Helm(HelmDriver),
}

/// Where Helm keeps a release's records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HelmDriver {
    Secret,
    ConfigMap,
}

/// What a suggested command acts on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// These, as unwedge's commands name them.
    Named(Vec<Target>),
    /// The namespaces that this selector chooses.
    Labelled(String),
    /// What is being deleted in this namespace.
    Inside(String),
    /// Every Terminating namespace.
    Terminating,
    /// Those, and every object that is stuck outside them.
    Everywhere,
    /// The objects of one custom type.
    Type(Resource),
    /// All that `empty cluster` takes.
    Cluster,
    /// The writes of the plan in this file.
    Plan(String),
    /// unwedge's own temporary changes.
    Changes,
    /// One object, as `TYPE/NAME`.
    Object {
        typed_name: String,
        namespace: Option<String>,
    },
    /// An object that the command makes.
    New {
        kind: &'static str,
        name: String,
    },
    Release(NamespacedName),
}

impl Scope {
    pub fn of(object: &ObjectRef) -> Self {
        Self::Named(vec![object.into()])
    }

    pub fn namespace(name: &str) -> Self {
        Self::Named(vec![Target::of_namespace(name)])
    }

    pub fn arguments(&self) -> Vec<String> {
        match self {
            Self::Named(targets) => Target::arguments_of(targets),
            Self::Labelled(selector) => vec!["-l".into(), selector.clone()],
            Self::Inside(namespace) => vec!["-n".into(), namespace.clone()],
            Self::Terminating => vec!["--all".into()],
            Self::Everywhere => vec!["-A".into()],
            Self::Type(resource) => vec![format!("crd/{resource}")],
            Self::Cluster => vec!["cluster".into()],
            // Such a name would be read as a flag.
            Self::Plan(file) if file.len() > 1 && file.starts_with('-') => {
                vec![format!("./{file}")]
            }
            Self::Plan(file) => vec![file.clone()],
            Self::Changes => Vec::new(),
            Self::Object {
                typed_name,
                namespace: None,
            } => vec![typed_name.clone()],
            Self::Object {
                typed_name,
                namespace: Some(namespace),
            } => vec![typed_name.clone(), "-n".into(), namespace.clone()],
            Self::New { kind, name } => vec![(*kind).into(), name.clone()],
            Self::Release(release) => {
                vec![release.name.clone(), "-n".into(), release.namespace.clone()]
            }
        }
    }
}

/// `PROGRAM VERB SCOPE FLAGS...`, for a cluster that is still to be named.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suggestion {
    pub program: Program,
    pub verb: &'static str,
    pub scope: Scope,
    pub flags: Vec<String>,
    /// The command that follows if this one succeeds.
    pub then: Option<Box<Suggestion>>,
}

impl Suggestion {
    fn new(program: Program, verb: &'static str, scope: Scope) -> Self {
        Self {
            program,
            verb,
            scope,
            flags: Vec::new(),
            then: None,
        }
    }

    pub fn unwedge(verb: &'static str, scope: Scope) -> Self {
        Self::new(Program::Unwedge, verb, scope)
    }

    pub fn kubectl(verb: &'static str, object: &ObjectRef) -> Self {
        let typed_name = format!("{}/{}", object.resource, object.name);
        Self::new(
            Program::Kubectl,
            verb,
            Scope::Object {
                typed_name,
                namespace: object.namespace.clone(),
            },
        )
    }

    pub fn kubectl_create(kind: &'static str, name: &str) -> Self {
        Self::new(
            Program::Kubectl,
            "create",
            Scope::New {
                kind,
                name: name.into(),
            },
        )
    }

    /// `record` is one of the release's revisions.
    pub fn helm(verb: &'static str, release: &NamespacedName, record: &ObjectRef) -> Self {
        let driver = if record.is(&CONFIG_MAPS) {
            HelmDriver::ConfigMap
        } else {
            HelmDriver::Secret
        };
        Self::new(Program::Helm(driver), verb, Scope::Release(release.clone()))
    }

    pub fn with<T: Into<String>>(mut self, flags: impl IntoIterator<Item = T>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    pub fn followed_by(self, next: Self) -> Self {
        Self {
            then: Some(Box::new(next)),
            ..self
        }
    }
}
