//! Temporary changes that runs have noted in the cluster.

use super::context::{CommandKind, Context};
use crate::model::resource::{
    DEPLOYMENTS, MUTATING_POLICY_BINDINGS, MUTATING_WEBHOOKS, NAMESPACES, STATEFUL_SETS,
    VALIDATING_POLICY_BINDINGS, VALIDATING_WEBHOOKS,
};
use crate::model::{Change, FailureKind, ObjectRef, Resource};
use crate::snapshot::{Depth, Presence, Read};

/// A temporary change that is still noted on an object.
pub struct Leftover {
    pub object: ObjectRef,
    pub change: Change,
    /// It has expired, or its namespace is gone, so no live run can still need it.
    pub abandoned: bool,
}

/// The search that a writing run makes until it has been made in full, or never can be.
pub fn search(cx: Context) -> Option<Read<Vec<Leftover>>> {
    if cx.settings.command_kind == CommandKind::Restore {
        return Some(cx.view.attempt(|| leftovers(cx)));
    }
    if cx.memory.searched {
        return None;
    }
    // A repair does not depend on the right to look everywhere else.
    let found = cx.view.ignoring_gaps(|| cx.view.attempt(|| leftovers(cx)));
    if let Some(gap) = found.gap().filter(|gap| !gap.why.is_lasting()) {
        cx.view.gap(&gap.what, gap.why, &gap.detail);
    }
    Some(found)
}

pub fn leftovers(cx: Context) -> Vec<Leftover> {
    let mut found = Vec::new();
    for resource in [
        &MUTATING_WEBHOOKS,
        &VALIDATING_WEBHOOKS,
        &MUTATING_POLICY_BINDINGS,
        &VALIDATING_POLICY_BINDINGS,
        &DEPLOYMENTS,
        &STATEFUL_SETS,
    ] {
        // A saved snapshot may lack the lists of bindings, and that is no gap.
        let is_binding =
            [&MUTATING_POLICY_BINDINGS, &VALIDATING_POLICY_BINDINGS].contains(&resource);
        if is_binding && is_missing_from_file(cx, resource) {
            continue;
        }
        for object in cx
            .view
            .list(resource, None, Depth::Metadata)
            .allow_partial()
        {
            for change in Change::on(object) {
                let abandoned = is_namespace_gone(cx, &change) || change.expires <= cx.now();
                found.push(Leftover {
                    object: object.id.clone(),
                    change,
                    abandoned,
                });
            }
        }
    }
    found
}

fn is_missing_from_file(cx: Context, resource: &Resource) -> bool {
    let list = cx
        .view
        .ignoring_gaps(|| cx.view.list(resource, None, Depth::Metadata));
    list.gap()
        .is_some_and(|gap| gap.why == FailureKind::NotInFile)
}

/// Whether the namespace that a change was made for is gone, or has been replaced by a namesake.
fn is_namespace_gone(cx: Context, change: &Change) -> bool {
    if change.id.namespace.is_empty() {
        return false;
    }
    match cx.view.get(&NAMESPACES, None, &change.id.namespace) {
        Presence::Found(namespace) => namespace.id.uid != change.id.namespace_uid,
        Presence::Absent => true,
        Presence::Unread => false,
    }
}
