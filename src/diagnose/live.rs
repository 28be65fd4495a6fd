//! What is being deleted outside the Terminating namespaces. Each such object becomes a target of its own.

use super::context::Context;
use super::inventory::contents;
use crate::model::resource::NAMESPACES;
use crate::model::{Object, Target};
use crate::snapshot::Depth;

/// The deleting objects of one namespace: all of them, or only those that are past `--grace`.
pub fn deleting_in(cx: &Context, namespace: &str, only_overdue: bool) -> Vec<Target> {
    contents::note_unlisted(cx);
    let types = cx.view.discovery().stored().filter(|of| of.namespaced);
    let objects = types.flat_map(|of| {
        cx.view
            .list(&of.resource, Some(namespace), Depth::Metadata)
            .allow_partial()
    });
    objects
        .filter(|object| object.is_deleting() && !(only_overdue && cx.within_grace(object)))
        .map(|object| Target::from(&object.id))
        .collect()
}

/// Whatever is past `--grace`, and neither is a Terminating namespace nor is in one.
pub fn overdue(cx: &Context) -> Vec<Target> {
    contents::note_unlisted(cx);
    let lists = contents::sweep(cx, Object::is_deleting);
    let is_doomed = |home: &str| {
        cx.view
            .get(&NAMESPACES, None, home)
            .found()
            .is_some_and(Object::is_deleting)
    };
    let is_stuck = |object: &&Object| {
        object.is_deleting()
            && !cx.within_grace(object)
            && !object.id.namespace_or_self().is_some_and(is_doomed)
    };
    lists
        .iter()
        .flat_map(|(_, list)| contents::record_gap(cx, list))
        .filter(is_stuck)
        .map(|object| Target::from(&object.id))
        .collect()
}
