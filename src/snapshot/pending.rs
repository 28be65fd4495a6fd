//! What a diagnosis can ask to have read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::listing::{Depth, ListScope};
use super::pods::PodFilter;
use crate::model::resource::PODS;
use crate::model::text::some_of;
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
    pub wide: BTreeMap<Resource, (Depth, ListScope)>,
    /// Lists inside namespaces.
    pub narrow: BTreeMap<(Resource, Depth), BTreeSet<String>>,
    pub pods: BTreeSet<PodFilter>,
    pub singles: BTreeSet<Key>,
    /// With each object's finalizers.
    pub probes: BTreeMap<Probe, Vec<String>>,
    /// The counts of watches, with how many API servers there are.
    pub watches: Option<usize>,
    /// These have been read before, and are read again now that all else has been.
    pub confirming: bool,
}

impl PendingReads {
    pub(super) fn add_wide(&mut self, resource: &Resource, depth: Depth, scope: ListScope) {
        if let ListScope::Pods(filter) = scope {
            self.pods.insert(filter);
            return;
        }
        // One list serves both requests: the deeper, and the wider, which sorts first.
        let (wanted_depth, wanted_scope) = self
            .wide
            .entry(resource.clone())
            .or_insert((depth, scope.clone()));
        *wanted_depth = depth.max(*wanted_depth);
        *wanted_scope = scope.min(wanted_scope.clone());
    }

    pub fn is_empty(&self) -> bool {
        self.wide.is_empty()
            && self.narrow.is_empty()
            && self.pods.is_empty()
            && self.singles.is_empty()
            && self.probes.is_empty()
            && self.watches.is_none()
    }
}

impl fmt::Display for PendingReads {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut reads: Vec<String> = self.wide.keys().map(Resource::to_string).collect();
        reads.extend(self.narrow.keys().map(|(resource, _)| resource.to_string()));
        if !self.pods.is_empty() {
            reads.push(PODS.to_string());
        }
        reads.extend(self.singles.iter().map(Key::to_string));
        for probe in self.probes.keys() {
            reads.push(format!("a dry run on {}", probe.object));
        }
        reads.extend(self.watches.map(|_| "/metrics".into()));
        f.write_str(&some_of(reads, 12))
    }
}
