//! Everything in the cluster that has a finalizer, and all that must be left alone.

use std::collections::BTreeSet;

use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::inventory::contents;
use crate::model::resource::{NAMESPACES, is_built_in};
use crate::model::{Exception, FailureKind, Gap, Object, Resource};
use crate::snapshot::{Depth, List, Read};

pub struct ClusterScan<'a> {
    /// Metadata of the objects with finalizers, Helm's records, and all that is cluster-scoped, protected or excepted.
    pub swept: Vec<&'a Object>,
    /// The objects with a finalizer that is not the control plane's, whole where that may be read.
    pub held: Vec<&'a Object>,
    pub protected: BTreeSet<&'a str>,
    /// The first thing that could not be read.
    pub gap: Option<Gap>,
    /// The first that could hide a custom object, or that may pass.
    pub grave_gap: Option<Gap>,
    pub is_pending: bool,
}

/// Reads a list. Where its whole type is excepted, a failure hides nothing that is to go.
pub fn unless_excepted<'a>(
    cx: &CachedContext<'a>,
    resource: &Resource,
    read: impl FnOnce() -> List<'a>,
) -> &'a [Object] {
    let is_whole =
        |exception: &Exception| exception.resource == *resource && exception.name.is_none();
    let list = cx.view.ignoring_gaps(read);
    if cx.settings.except.iter().any(is_whole) {
        list.allow_partial()
    } else {
        contents::record_gap(cx, &list)
    }
}

impl<'a> ClusterScan<'a> {
    pub fn take(cx: &CachedContext<'a>) -> Self {
        // Asked for now, so that no type is listed twice.
        cx.controllers.prepare();
        let mut census = Self {
            swept: Vec::new(),
            held: Vec::new(),
            protected: BTreeSet::new(),
            gap: None,
            grave_gap: None,
            is_pending: false,
        };
        let namespaces = census.note(
            cx.view.attempt(|| {
                contents::note_unlisted(cx);
                cx.view.all(&NAMESPACES).allow_partial()
            }),
            true,
        );
        census.protected = namespaces
            .iter()
            .filter(|namespace| namespace.is_protected())
            .map(|namespace| &*namespace.id.name)
            .collect();
        for (of, list) in contents::sweep(cx, |namespace| {
            namespace.is_protected() || cx.is_excepted(namespace)
        }) {
            let (resource, is_custom) = (&of.resource, !is_built_in(&of.resource.group));
            let swept = census.note(
                cx.view
                    .attempt(|| unless_excepted(cx, resource, || list.clone())),
                is_custom,
            );
            census.is_pending |= list.is_pending();
            census.swept.extend(swept);
            let is_held = |object: &&Object| !cx.foreign_finalizers(object).is_empty();
            let objects = if swept.iter().any(|object| is_held(&object))
                && !contents::is_never_read_whole(resource)
            {
                census.note(
                    cx.view
                        .attempt(|| unless_excepted(cx, resource, || cx.view.all(resource))),
                    true,
                )
            } else {
                swept
            };
            census.held.extend(objects.iter().filter(is_held));
        }
        for exception in &cx.settings.except {
            let list = || cx.view.list(&exception.resource, None, Depth::Metadata);
            let objects = census.note(
                cx.view
                    .attempt(|| unless_excepted(cx, &exception.resource, list)),
                true,
            );
            census
                .swept
                .extend(objects.iter().filter(|object| exception.covers(&object.id)));
        }
        census
    }

    fn note(&mut self, read: Read<&'a [Object]>, is_grave: bool) -> &'a [Object] {
        self.is_pending |= read.is_pending();
        if let Some(gap) = read.gap() {
            self.gap.get_or_insert_with(|| gap.clone());
            if is_grave || gap.why != FailureKind::Forbidden {
                self.grave_gap.get_or_insert_with(|| gap.clone());
            }
        }
        read.allow_partial()
    }

    pub fn is_protected(&self, object: &Object) -> bool {
        object
            .id
            .namespace_or_self()
            .is_some_and(|home| self.protected.contains(home))
    }
}
