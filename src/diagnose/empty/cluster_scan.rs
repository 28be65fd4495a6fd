//! Everything in the cluster that has a finalizer, and all that must be left alone.

use std::collections::BTreeSet;

use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::impact::reason_to_keep;
use crate::diagnose::inventory::contents;
use crate::model::resource::{CLAIMS, NAMESPACES, is_built_in};
use crate::model::{FailureKind, Gap, Managed, Object, Resource, Stake};
use crate::snapshot::{Depth, List, Read};

/// One pass over every type of the cluster, with what it failed to read.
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
    /// The first type that could not be listed, and may hold data which is not to be destroyed.
    pub unread_data: Option<Gap>,
    /// The first gap that may pass.
    pub passing_gap: Option<Gap>,
    pub is_pending: bool,
}

/// Reads a list. Where its whole type is excepted, a failure hides nothing that is to go.
pub fn unless_excepted<'a>(
    cx: &CachedContext<'a>,
    resource: &Resource,
    read: impl FnOnce() -> List<'a>,
) -> &'a [Object] {
    let list = cx.view.ignoring_gaps(read);
    if is_type_excepted(cx, resource) {
        list.allow_partial()
    } else {
        contents::record_gap(cx, &list)
    }
}

/// Whether `--except` names the whole type, and not just one object of it.
pub fn is_type_excepted(cx: &CachedContext, resource: &Resource) -> bool {
    let mut exceptions = cx.settings.except.iter();
    exceptions.any(|exception| exception.resource == *resource && exception.name.is_none())
}

fn is_held(cx: &CachedContext, object: &Object) -> bool {
    !cx.foreign_finalizers(object).is_empty()
}

/// Whether deleting an owner may destroy, without consent, data of a type that could not be listed. The objects of a type
/// that is broken for everybody go only once it is mended, which is too late only for what is to be kept.
fn is_at_risk(cx: &CachedContext, resource: &Resource, gap: &Gap) -> bool {
    let stake = if *resource == CLAIMS {
        Stake::Disk
    } else {
        Stake::Provisioned
    };
    if reason_to_keep(cx, stake).is_some() {
        return gap.why != FailureKind::NotInFile;
    }
    cx.provisioned() != Some(Managed::Delete) && contents::is_hidden(cx, resource, gap)
}

impl<'a> ClusterScan<'a> {
    pub fn take(cx: &CachedContext<'a>) -> Self {
        // Asked for now, so that no type is listed twice.
        cx.controllers.prepare();
        let mut scan = Self {
            swept: Vec::new(),
            held: Vec::new(),
            protected: BTreeSet::new(),
            gap: None,
            grave_gap: None,
            unread_data: None,
            passing_gap: None,
            is_pending: false,
        };
        let namespaces = scan.note(
            cx.view.attempt(|| {
                contents::note_unlisted(cx);
                cx.view.all(&NAMESPACES).allow_partial()
            }),
            true,
        );
        scan.protected = namespaces
            .iter()
            .filter(|namespace| namespace.is_protected())
            .map(|namespace| &*namespace.id.name)
            .collect();
        for (of, list) in contents::sweep(cx, |namespace| {
            namespace.is_protected() || cx.is_excepted(namespace)
        }) {
            scan.add_type(cx, &of.resource, &list);
        }
        for exception in &cx.settings.except {
            let resource = &exception.resource;
            let read = cx.view.attempt(|| {
                unless_excepted(cx, resource, || {
                    cx.view.list(resource, None, Depth::Metadata)
                })
            });
            let objects = scan.note(read, true);
            scan.swept
                .extend(objects.iter().filter(|object| exception.covers(&object.id)));
        }
        scan
    }

    fn add_type(&mut self, cx: &CachedContext<'a>, resource: &Resource, list: &List<'a>) {
        let is_custom = !is_built_in(&resource.group);
        let read = cx
            .view
            .attempt(|| unless_excepted(cx, resource, || list.clone()));
        if let Some(gap) = read.gap()
            && resource.may_hold_data()
            && is_at_risk(cx, resource, gap)
        {
            self.unread_data.get_or_insert_with(|| gap.clone());
        }
        let mut objects = self.note(read, is_custom);
        self.is_pending |= list.is_pending();
        self.swept.extend(objects);
        // The sweep has only metadata, which does not say what a cleanup would destroy.
        if objects.iter().any(|object| is_held(cx, object))
            && !contents::is_never_read_whole(resource)
        {
            let read = cx
                .view
                .attempt(|| unless_excepted(cx, resource, || cx.view.all(resource)));
            objects = self.note(read, true);
        }
        self.held
            .extend(objects.iter().filter(|object| is_held(cx, object)));
    }

    /// Remembers what a read lacks, and returns what it has.
    fn note(&mut self, read: Read<&'a [Object]>, is_grave: bool) -> &'a [Object] {
        self.is_pending |= read.is_pending();
        if let Some(gap) = read.gap() {
            self.gap.get_or_insert_with(|| gap.clone());
            if is_grave || gap.why != FailureKind::Forbidden {
                self.grave_gap.get_or_insert_with(|| gap.clone());
            }
            if gap.why.is_transient() {
                self.passing_gap.get_or_insert_with(|| gap.clone());
            }
        }
        read.allow_partial()
    }

    pub fn is_protected(&self, object: &Object) -> bool {
        object
            .id
            .namespace_or_self()
            .is_some_and(|namespace| self.protected.contains(namespace))
    }
}
