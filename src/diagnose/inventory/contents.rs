//! Everything in a namespace, found by listing every type. The namespace's conditions are not trusted for this.

use std::sync::Arc;

use super::conditions;
use crate::diagnose::context::Context;
use crate::model::resource::{CLAIMS, CONFIG_MAPS, CRDS, NAMESPACES, PODS, SECRETS, is_built_in};
use crate::model::{ApiType, Failure, FailureKind, Gap, Object, Resource};
use crate::snapshot::{Depth, List, Origin, Presence, Read};

/// A type that could not be listed at its preferred version.
pub enum Trouble<'a> {
    Unlisted(Gap),
    /// Another version gave these objects.
    Detour(&'a Failure, &'a [Object]),
}

impl<'a> Trouble<'a> {
    pub fn of(
        cx: &Context<'a>,
        resource: &Resource,
        namespace: Option<&str>,
        list: List<'a>,
    ) -> Option<Self> {
        match list {
            Read::Partial(_, gap, _) => Some(Self::Unlisted(gap)),
            Read::Complete(objects, _) => cx
                .view
                .detour(resource, namespace)
                .map(|failure| Self::Detour(failure, objects)),
            Read::Pending => None,
        }
    }

    /// The server's message, if it blames a conversion webhook.
    pub fn conversion_failure(&self) -> Option<&str> {
        let (kind, message) = match self {
            Self::Unlisted(gap) => (gap.why, &gap.detail),
            Self::Detour(failure, _) => (failure.kind, &failure.message),
        };
        (kind == FailureKind::ConversionDown).then_some(message)
    }
}

/// What the API server says of a type whose conversion settings it cannot use.
pub const UNUSABLE_CONVERSION: &str = "error resolving resource";

/// The objects of one namespace, and the types that could not be listed as usual.
pub struct Contents<'a> {
    /// What was found. Only `is_complete` says that there is no more.
    pub found: Vec<&'a Object>,
    pub troubled: Vec<(&'a ApiType, Trouble<'a>)>,
    listed: bool,
    /// A CRD serves no version, or may. Its objects cannot be listed, and hold nothing up.
    hidden: bool,
}

impl<'a> Contents<'a> {
    /// The types that we could not list, and that the namespace controller can.
    pub fn hidden_types(&self, cx: &Context) -> Vec<&'a ApiType> {
        let mut types = Vec::new();
        for (of, trouble) in &self.troubled {
            if matches!(trouble, Trouble::Unlisted(gap) if is_hidden(cx, &of.resource, gap)) {
                types.push(*of);
            }
        }
        types
    }

    pub fn is_complete(&self) -> bool {
        self.listed && !self.hidden
    }

    /// Whether all was seen that the namespace controller sees.
    pub fn shows_every_holder(&self) -> bool {
        self.listed
    }

    pub fn is_shown_empty(&self) -> bool {
        self.is_complete() && self.found.is_empty()
    }
}

/// Whether a list may have failed for us alone. The control plane cannot list, and so does not delete, a type that is
/// itself broken.
pub fn is_hidden(cx: &Context, resource: &Resource, gap: &Gap) -> bool {
    if gap.why.is_lasting() {
        return gap.why == FailureKind::Forbidden;
    }
    if is_built_in(&resource.group) {
        return true;
    }
    let is_silent = gap.why == FailureKind::NoAnswer;
    let is_broken = match cx
        .view
        .ignoring_gaps(|| cx.view.get(&CRDS, None, &resource.to_string()))
    {
        // A webhook behind a firewall does not refuse the API server, but lets it wait.
        Presence::Found(crd) => {
            let converts = crd.crd().is_some_and(|facts| facts.conversion.is_some());
            converts && (is_silent || gap.detail.contains(UNUSABLE_CONVERSION))
        }
        // With no CRD it is an aggregated API's.
        Presence::Absent => is_silent || gap.why == FailureKind::Unavailable,
        Presence::Unread => false,
    };
    !is_broken
}

pub fn is_never_read_whole(resource: &Resource) -> bool {
    [&SECRETS, &CONFIG_MAPS].contains(&resource)
}

/// The objects of one type: metadata alone, unless some are worth reading whole.
pub fn of_type<'a>(cx: &Context<'a>, resource: &Resource, namespace: Option<&str>) -> List<'a> {
    let list = cx.view.list(resource, namespace, Depth::Metadata);
    let metadata = list.clone().allow_partial();
    let always = [&PODS, &CLAIMS].contains(&resource) || resource.is_workload();
    if is_never_read_whole(resource)
        || !metadata
            .iter()
            .any(|object| always || !object.finalizers.is_empty())
    {
        return list;
    }
    // Without the whole object, a leak could not be named; so a failure here is a failure of the list.
    match cx.view.list(resource, namespace, Depth::Full) {
        Read::Partial([], gap, at) => Read::Partial(metadata, gap, at),
        full => full,
    }
}

/// `None` while some of it has only been asked for.
pub fn read<'a>(cx: &Context<'a>, namespace: &str) -> Option<Contents<'a>> {
    let expected = cx
        .view
        .ignoring_gaps(|| cx.view.get(&NAMESPACES, None, namespace))
        .found()
        .map(conditions::remaining)
        .unwrap_or_default();
    let hidden = note_unserved(cx);
    let (mut contents, listed) = match cx
        .view
        .attempt(|| list_every_type(cx, namespace, &expected))
    {
        Read::Complete(contents, _) => (contents, true),
        Read::Partial(contents, ..) => (contents, false),
        Read::Pending => return None,
    };
    contents.listed = listed;
    contents.hidden = hidden;
    Some(contents)
}

/// `expected` are the types that the conditions report. The caller says whether the result is complete.
fn list_every_type<'a>(
    cx: &Context<'a>,
    namespace: &str,
    expected: &[(Resource, usize)],
) -> Contents<'a> {
    let mut contents = Contents {
        found: Vec::new(),
        troubled: Vec::new(),
        listed: false,
        hidden: false,
    };
    for of in cx.view.discovery().stored().filter(|of| of.namespaced) {
        // Asking for an expected type in full at once saves listing it twice.
        let is_expected = expected
            .iter()
            .any(|(resource, _)| *resource == of.resource);
        if is_expected && !is_never_read_whole(&of.resource) {
            let full = cx
                .view
                .ignoring_gaps(|| cx.view.list(&of.resource, Some(namespace), Depth::Full));
            if full.is_pending() {
                continue;
            }
        }
        let list = of_type(cx, &of.resource, Some(namespace));
        contents.found.extend(list.clone().allow_partial());
        if let Some(trouble) = Trouble::of(cx, &of.resource, Some(namespace), list) {
            contents.troubled.push((of, trouble));
        }
    }
    note_undiscovered(cx);
    contents
}

/// Across the cluster: the objects with finalizers, Helm's records, and all that is cluster-scoped or in a namespace
/// that `in_full` picks. Metadata alone, by type.
pub fn sweep<'a>(
    cx: &Context<'a>,
    in_full: impl Fn(&Object) -> bool,
) -> Vec<(&'a ApiType, List<'a>)> {
    let namespaces = cx.view.all(&NAMESPACES);
    if namespaces.is_pending() {
        return Vec::new();
    }
    let others = namespaces
        .allow_partial()
        .iter()
        .filter(|namespace| !in_full(namespace));
    let others = Arc::new(others.map(|namespace| namespace.id.name.clone()).collect());
    let mut lists = Vec::new();
    for of in cx.view.discovery().stored() {
        let list = cx
            .view
            .ignoring_gaps(|| cx.view.sweep(&of.resource, &others));
        lists.push((of, list));
    }
    lists
}

/// Notes the gap in a list that was read with `ignoring_gaps`, and gives what it holds.
pub fn record_gap<'a>(cx: &Context<'a>, list: &List<'a>) -> &'a [Object] {
    if let Some(gap) = list.gap() {
        cx.view.gap(&gap.what, gap.why, &gap.detail);
    }
    list.clone().allow_partial()
}

/// Notes as gaps the types that could not even be named.
pub fn note_unlisted(cx: &Context) {
    note_undiscovered(cx);
    note_unserved(cx);
}

/// Returns whether a CRD hides its objects, or may.
fn note_unserved(cx: &Context) -> bool {
    let crds = search_unserved(cx);
    for crd in crds.clone().allow_partial() {
        cx.view.gap(
            &crd.id.name,
            FailureKind::Unserved,
            "its CRD serves no version, so its objects cannot be listed",
        );
    }
    // A saved snapshot may lack the list of CRDs, and no write rests on a file.
    let unread = crds.gap().filter(|gap| gap.why != FailureKind::NotInFile);
    if let Some(gap) = unread {
        cx.view.gap(&gap.what, gap.why, &gap.detail);
    }
    unread.is_some() || !crds.allow_partial().is_empty()
}

fn note_undiscovered(cx: &Context) {
    for broken in cx
        .view
        .discovery()
        .broken
        .iter()
        .filter(|broken| !broken.stores_nothing())
    {
        cx.view.gap(
            broken,
            FailureKind::Unavailable,
            "the API group does not answer discovery",
        );
    }
    if cx.view.origin() == Origin::Dump {
        cx.view.gap(&"dump", FailureKind::NotInFile, "");
    }
}

/// The CRDs of namespaced types that serve no version. Their objects stay in etcd, unseen by the namespace controller.
pub fn unserved<'a>(cx: &Context<'a>) -> &'a [Object] {
    search_unserved(cx).allow_partial()
}

fn search_unserved<'a>(cx: &Context<'a>) -> List<'a> {
    match cx.view.remember(&cx.view.unserved, || {
        cx.view
            .ignoring_gaps(|| cx.view.attempt(|| unserved_crds(cx)))
    }) {
        Read::Complete(crds, at) => Read::Complete(crds, *at),
        Read::Partial(crds, gap, at) => Read::Partial(crds, gap.clone(), *at),
        Read::Pending => Read::Pending,
    }
}

fn unserved_crds(cx: &Context) -> Vec<Object> {
    let mut found = Vec::new();
    for listed in cx.view.list(&CRDS, None, Depth::Metadata).allow_partial() {
        // A type that discovery knows is served, so its CRD need not be read in full.
        let resource = Resource::from(listed.id.name.clone());
        if cx.view.discovery().find(&resource).is_some() {
            continue;
        }
        if let Some(crd) = cx.view.get(&CRDS, None, &listed.id.name).found()
            && crd
                .crd()
                .is_some_and(|facts| !facts.served && !facts.cluster_scoped)
        {
            found.push(crd.clone());
        }
    }
    found
}
