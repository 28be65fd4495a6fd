//! What a diagnosis can ask to have read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::pods::PodFilter;
use super::{Depth, Scope};
use crate::model::resource::PODS;
use crate::model::{ObjectRef, Operation, Resource};

/// Names an object that is to be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub resource: Resource,
    pub namespace: Option<String>,
    pub name: String,
}

impl Key {
    pub fn new(resource: &Resource, namespace: Option<&str>, name: &str) -> Self {
        Self {
            resource: resource.clone(),
            namespace: namespace.map(Into::into),
            name: name.into(),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}/{}/{}",
            self.resource,
            self.namespace.as_deref().unwrap_or_default(),
            self.name
        )
    }
}

/// A dry run, to learn whether the server would accept an operation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Probe {
    pub object: ObjectRef,
    pub operation: Operation,
}

impl Probe {
    pub(super) fn key(&self) -> String {
        let uid = &self.object.uid;
        match &self.operation {
            Operation::Delete => format!("{uid} delete"),
            Operation::ForceDelete => format!("{uid} force-delete"),
            Operation::Release(finalizer) => format!("{uid} release {finalizer}"),
            Operation::Update => format!("{uid} update"),
            Operation::Finalize => format!("{uid} finalize"),
        }
    }
}

/// Everything that a diagnosis asked for and the snapshot lacks.
#[derive(Debug, Default)]
pub struct PendingReads {
    /// Lists across the cluster.
    pub wide: BTreeMap<Resource, (Depth, Scope)>,
    /// Lists inside namespaces.
    pub narrow: BTreeMap<(Resource, Depth), BTreeSet<String>>,
    pub pods: BTreeSet<PodFilter>,
    pub singles: BTreeSet<Key>,
    /// With each object's finalizers.
    pub probes: BTreeMap<Probe, Vec<String>>,
    /// These have been read before, and are read again now that all else has been.
    pub confirming: bool,
}

impl PendingReads {
    pub(super) fn add_wide(&mut self, resource: &Resource, depth: Depth, scope: Scope) {
        if let Scope::Pods(filter) = scope {
            self.pods.insert(filter);
            return;
        }
        let wanted = self
            .wide
            .entry(resource.clone())
            .or_insert((depth, scope.clone()));
        *wanted = (wanted.0.max(depth), scope.min(wanted.1.clone()));
    }

    pub fn is_empty(&self) -> bool {
        self.wide.is_empty()
            && self.narrow.is_empty()
            && self.pods.is_empty()
            && self.singles.is_empty()
            && self.probes.is_empty()
    }
}

impl fmt::Display for PendingReads {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lists = self
            .wide
            .keys()
            .chain(self.narrow.keys().map(|(resource, _)| resource))
            .chain(self.pods.first().map(|_| &PODS))
            .map(ToString::to_string);
        let probes = self
            .probes
            .keys()
            .map(|probe| format!("a dry run on {}", probe.object));
        f.write_str(&crate::model::text::some_of(
            lists
                .chain(self.singles.iter().map(Key::to_string))
                .chain(probes),
            12,
        ))
    }
}
