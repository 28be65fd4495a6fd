//! What a command is pointed at.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::object_ref::{NamespacedName, ObjectRef};
use super::resource::{NAMESPACES, Resource};

/// The namespaces that are never deleted.
pub fn is_system_namespace(name: &str) -> bool {
    matches!(
        name,
        "default" | "kube-system" | "kube-public" | "kube-node-lease"
    )
}

/// The cluster that a report or a record is about.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterId {
    pub context: Option<String>,
    pub server: Option<String>,
    /// The uid of `kube-system`, if it may be read.
    pub uid: Option<String>,
}

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.context, &self.server) {
            (Some(context), Some(server)) => write!(f, "context {context}, server {server}"),
            (None, Some(server)) => write!(f, "no context, server {server}"),
            (_, None) => f.write_str("no cluster"),
        }
    }
}

/// What stands for a Helm release in a target. No cluster serves it.
const RELEASE: &str = "release";

/// A namespace or another object whose deletion is in question, or something that is to be emptied.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
pub struct Target {
    pub kind: String,
    #[serde(skip)]
    pub resource: Resource,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

impl Target {
    pub fn of_namespace(name: &str) -> Self {
        Self {
            kind: "Namespace".into(),
            resource: NAMESPACES.clone(),
            namespace: None,
            name: name.into(),
        }
    }

    pub fn of_cluster(cluster: &ClusterId) -> Self {
        let name = cluster
            .context
            .clone()
            .or(cluster.server.clone())
            .unwrap_or_default();
        Self {
            kind: "Cluster".into(),
            resource: Resource::default(),
            namespace: None,
            name,
        }
    }

    pub fn of_release(release: NamespacedName) -> Self {
        Self {
            kind: "Release".into(),
            resource: Resource::new("", RELEASE),
            namespace: Some(release.namespace),
            name: release.name,
        }
    }

    pub fn is_cluster(&self) -> bool {
        self.resource == Resource::default()
    }

    pub fn release(&self) -> Option<NamespacedName> {
        if self.resource != Resource::new("", RELEASE) {
            return None;
        }
        Some(NamespacedName {
            namespace: self.namespace.clone()?,
            name: self.name.clone(),
        })
    }

    pub fn is_namespace(&self) -> bool {
        self.resource == NAMESPACES
    }

    /// The namespace that this target is, or is in.
    pub fn namespace_or_self(&self) -> Option<&str> {
        if self.is_namespace() {
            Some(&self.name)
        } else {
            self.namespace.as_deref()
        }
    }

    /// `TYPE/NAME`.
    fn typed_name(&self) -> String {
        if self.is_namespace() {
            format!("namespace/{}", self.name)
        } else {
            format!("{}/{}", self.resource, self.name)
        }
    }

    /// `TYPE/NAMESPACE/NAME`, or `TYPE/NAME` for what is in no namespace.
    pub fn full_name(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{}/{namespace}/{}", self.resource, self.name),
            None => self.typed_name(),
        }
    }

    /// The arguments that name all of these on one command line.
    pub fn arguments_of(targets: &[Self]) -> Vec<String> {
        if targets.len() == 1 || targets.iter().all(Self::is_namespace) {
            targets.iter().flat_map(Self::arguments).collect()
        } else {
            targets.iter().map(Self::full_name).collect()
        }
    }

    /// The arguments that name it on a command line.
    pub fn arguments(&self) -> Vec<String> {
        if self.is_namespace() {
            return vec![self.name.clone()];
        }
        if self.is_cluster() {
            return vec!["cluster".into()];
        }
        let mut args = vec![self.typed_name()];
        if let Some(namespace) = &self.namespace {
            args.extend(["-n".into(), namespace.clone()]);
        }
        args
    }
}

impl From<&ObjectRef> for Target {
    fn from(id: &ObjectRef) -> Self {
        let ObjectRef {
            kind,
            resource,
            namespace,
            name,
            ..
        } = id.clone();
        Self {
            kind,
            resource,
            namespace,
            name,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_namespace() {
            return f.write_str(&self.name);
        }
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

// How far a target's deletion has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TargetState {
    Active,
    Terminating,
    Gone,
    /// All that `empty` set out to remove from it has gone.
    Emptied,
    /// It could not be read.
    Unknown,
}

/// A target as it was last seen.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TargetStatus {
    #[serde(flatten)]
    pub target: Target,
    pub state: TargetState,
    /// When its deletion began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// How many objects were seen in a namespace, or are still to be removed by `empty`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objects: Option<usize>,
    /// There may be more objects than were seen.
    #[serde(skip)]
    pub partly_read: bool,
    #[serde(skip)]
    pub emptiness: Emptiness,
    /// It did not exist when the command began.
    #[serde(skip)]
    pub absent: bool,
    /// It has gone, and something new has its name.
    #[serde(skip)]
    pub replaced: bool,
    /// It, or its namespace, has the protect label. Only a writing command looks.
    #[serde(skip)]
    pub protected: bool,
}

impl TargetStatus {
    pub fn new(target: &Target, state: TargetState) -> Self {
        Self {
            target: target.clone(),
            state,
            since: None,
            uid: None,
            objects: None,
            partly_read: false,
            emptiness: Emptiness::Unguarded,
            replaced: false,
            absent: false,
            protected: false,
        }
    }
}

/// What would become of a namespace's contents if its own finalizers went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emptiness {
    /// Every type was listed, and nothing is there.
    Shown,
    /// Not shown empty, but `kubernetes` in its `spec` keeps it until it is.
    Guarded,
    Unguarded,
}
