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
    let mut targets = Vec::new();
    for (_, list) in &lists {
        for object in contents::record_gap(cx, list) {
            let is_overdue = object.is_deleting() && !cx.within_grace(object);
            if is_overdue && !goes_with_namespace(cx, object) {
                targets.push(Target::from(&object.id));
            }
        }
    }
    targets
}

/// Whether the object is a Terminating namespace, or is in one.
fn goes_with_namespace(cx: &Context, object: &Object) -> bool {
    let Some(name) = object.id.namespace_or_self() else {
        return false;
    };
    cx.view
        .get(&NAMESPACES, None, name)
        .found()
        .is_some_and(Object::is_deleting)
}
