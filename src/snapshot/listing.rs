//! The answer to one list request, and what it can stand for.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::pods::PodFilter;
use crate::model::resource::{CRDS, INDEXED};
use crate::model::{Failure, FailureKind, Moment, Object, Refresh, Resource};

/// How much of each object a list asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Depth {
    Metadata,
    #[serde(rename = "whole")]
    Full,
}

/// Which objects of a type a listing holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ListScope {
    All,
    Namespaces(Arc<BTreeSet<String>>),
    /// All, except the unremarkable objects of these healthy namespaces.
    Sweep(Arc<BTreeSet<String>>),
    Pods(PodFilter),
}

impl ListScope {
    pub fn of(namespace: &str) -> Self {
        Self::Namespaces(Arc::new([namespace.to_owned()].into()))
    }

    pub fn keeps(&self, object: &Object) -> bool {
        if self.has_all_of(object.id.ns()) {
            return true;
        }
        match self {
            Self::Sweep(_) => object.id.ns().is_none() || object.is_notable(),
            Self::Pods(filter) => filter.keeps(object),
            Self::All | Self::Namespaces(_) => false,
        }
    }

    fn avoids(&self, namespaces: &BTreeSet<String>) -> bool {
        matches!(self, Self::Namespaces(inside) if inside.is_disjoint(namespaces))
    }

    /// Whether every object of this namespace, or with `None` of the cluster, is in scope.
    pub fn has_all_of(&self, namespace: Option<&str>) -> bool {
        match (self, namespace) {
            (Self::All, _) => true,
            (Self::Namespaces(inside), Some(namespace)) => inside.contains(namespace),
            (Self::Sweep(healthy), Some(namespace)) => !healthy.contains(namespace),
            (Self::Pods(_), _) | (_, None) => false,
        }
    }
}

/// The objects that one list request gave, and how it ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    pub scope: ListScope,
    pub depth: Depth,
    /// Sorted by namespace and name. With a failure, whatever was read before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) objects: Vec<Object>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// The preferred version failed like this, so the objects were read at another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detour: Option<Failure>,
    /// Kept from an earlier diagnosis as evidence. It no longer speaks for a target or its contents.
    #[serde(skip)]
    pub stale: bool,
    /// When its first page was asked for. Files do not say.
    #[serde(skip)]
    pub read: Option<Moment>,
    #[serde(skip)]
    pub took: Duration,
}

impl Listing {
    pub fn new(
        scope: ListScope,
        depth: Depth,
        mut objects: Vec<Object>,
        failure: Option<Failure>,
    ) -> Self {
        objects.sort_by(|a, b| (a.id.ns(), &a.id.name).cmp(&(b.id.ns(), &b.id.name)));
        objects.dedup_by(|a, b| a.id.namespace == b.id.namespace && a.id.name == b.id.name);
        objects.shrink_to_fit();
        Self {
            scope,
            depth,
            objects,
            failure,
            detour: None,
            stale: false,
            read: None,
            took: Duration::ZERO,
        }
    }

    pub(super) fn named(&self, namespace: Option<&str>, name: &str) -> Option<&Object> {
        let index = self
            .objects
            .binary_search_by(|object| (object.id.ns(), &*object.id.name).cmp(&(namespace, name)));
        self.objects.get(index.ok()?)
    }

    pub(super) fn within(&self, namespace: Option<&str>) -> &[Object] {
        if namespace.is_none() {
            return &self.objects;
        }
        let start = self
            .objects
            .partition_point(|object| object.id.ns() < namespace);
        let end = self
            .objects
            .partition_point(|object| object.id.ns() <= namespace);
        self.objects.get(start..end).unwrap_or_default()
    }

    /// Whether this is the answer to a list in that namespace, or with `None` across the cluster.
    pub fn answers(&self, namespace: Option<&str>) -> bool {
        // A list that fails across the cluster may still work inside one namespace.
        let troubled = self
            .failure
            .as_ref()
            .or(self.detour.as_ref())
            .is_some_and(|f| f.kind != FailureKind::NotInFile);
        let too_wide = !matches!(self.scope, ListScope::Namespaces(_)) && (self.stale || troubled);
        self.scope.has_all_of(namespace) && !(namespace.is_some() && too_wide)
    }

    fn has_deletion_outside(&self, namespaces: &BTreeSet<String>) -> bool {
        self.objects.iter().any(|object| {
            let namespace = object.id.namespace_or_self();
            object.is_deleting() && !namespace.is_some_and(|name| namespaces.contains(name))
        })
    }

    /// Whether the listing is kept through a refresh. A Terminating namespace takes no new objects, so a type
    /// that was empty there stays so.
    pub(super) fn outlasts(
        &mut self,
        resource: &Resource,
        refresh: Refresh,
        targets: &BTreeSet<String>,
        enclosing: &BTreeSet<String>,
    ) -> bool {
        let inside_targets =
            matches!(&self.scope, ListScope::Namespaces(inside) if inside.is_subset(targets));
        self.stale = !matches!(self.scope, ListScope::Namespaces(_));
        let empty = self.objects.is_empty();
        match refresh {
            Refresh::Targets => {
                let is_elsewhere = !targets.is_empty()
                    && self.scope.avoids(targets)
                    && self.scope.avoids(enclosing);
                self.stale || empty || is_elsewhere
            }
            // A sweep only says where to look, unless something in it is on its way out. The targets are listed by themselves.
            Refresh::Machinery | Refresh::Evidence if matches!(self.scope, ListScope::Sweep(_)) => {
                self.failure.is_none() && !self.has_deletion_outside(targets)
            }
            Refresh::Machinery if self.stale && self.failure.is_none() => {
                INDEXED.contains(&resource)
                    || *resource == CRDS
                    || self.scope == ListScope::Pods(PodFilter::Loose)
            }
            Refresh::Machinery | Refresh::Evidence => {
                inside_targets && empty && self.failure.is_none()
            }
            Refresh::Everything => false,
        }
    }
}
