//! Reads what a protected namespace may have a stake in, where the sweep of the cluster does not tell.

use std::collections::{BTreeMap, BTreeSet};

use super::elsewhere::is_outside;
use super::{Impacts, Why, mounters};
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::deployers;
use crate::model::Object;
use crate::model::resource::{CLAIMS, NAMESPACES};
use crate::snapshot::Presence;

/// What more there is to know of the objects that end outside the targets.
#[derive(Default)]
pub(super) struct Protections<'a> {
    /// What the graph lacks.
    pub found: Vec<&'a Object>,
    /// What must stay, since nobody can tell whether it is protected.
    pub unread: Vec<(&'a Object, Why)>,
}

impl<'a> Protections<'a> {
    pub fn read(cx: &CachedContext<'a>, impacts: &Impacts<'a>, emptied: &BTreeSet<String>) -> Self {
        let mut protections = Self::default();
        if !impacts.is_wide {
            return protections;
        }
        let namespaces = cx.view.ignoring_gaps(|| cx.view.all(&NAMESPACES));
        if namespaces.gap().is_some() {
            protections.add_namespaces(cx, impacts, emptied);
        }
        let mut known = impacts
            .graph
            .objects()
            .chain(protections.found.iter().copied());
        if known.any(|object| object.id.is(&NAMESPACES) && object.is_protected()) {
            protections.add_mounters(cx, impacts, emptied);
        }
        protections
    }

    /// Reads by name the namespaces that the run reaches into.
    fn add_namespaces(
        &mut self,
        cx: &CachedContext<'a>,
        impacts: &Impacts<'a>,
        emptied: &BTreeSet<String>,
    ) {
        let mut reaching: BTreeMap<String, Vec<&Object>> = BTreeMap::new();
        for &object in &impacts.ending {
            let mut names = BTreeSet::from_iter(object.id.ns().map(String::from));
            if impacts.prunes {
                names.extend(deployers::pruned_namespaces(cx, object));
            }
            for name in names.into_iter().filter(|name| !emptied.contains(name)) {
                reaching.entry(name).or_default().push(object);
            }
        }
        for (name, objects) in reaching {
            match cx
                .view
                .ignoring_gaps(|| cx.view.get(&NAMESPACES, None, &name))
            {
                Presence::Found(namespace) => self.found.push(namespace),
                Presence::Absent => {}
                Presence::Unread => {
                    for object in objects {
                        self.unread.push((object, Why::NamespaceUnread));
                    }
                }
            }
        }
    }

    /// Reads what may mount the claims. Such a workload is kept if its owner is protected, and its claim with it.
    fn add_mounters(
        &mut self,
        cx: &CachedContext<'a>,
        impacts: &Impacts<'a>,
        emptied: &BTreeSet<String>,
    ) {
        let mut by_namespace: BTreeMap<Option<&str>, Vec<&Object>> = BTreeMap::new();
        for &object in &impacts.ending {
            if object.id.is(&CLAIMS) && is_outside(object, emptied) {
                by_namespace.entry(object.id.ns()).or_default().push(object);
            }
        }
        for claims in by_namespace.into_values() {
            let read = cx
                .view
                .attempt(|| self.found.extend(mounters(cx, claims.iter().copied())));
            if read.gap().is_some() {
                self.unread
                    .extend(claims.into_iter().map(|claim| (claim, Why::UsersUnread)));
            }
        }
    }
}
