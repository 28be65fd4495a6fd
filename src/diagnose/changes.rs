//! Temporary changes that runs have noted in the cluster.

use super::context::{CommandKind, Context};
use crate::model::resource::{
    DEPLOYMENTS, MUTATING_POLICY_BINDINGS, MUTATING_WEBHOOKS, NAMESPACES, STATEFUL_SETS,
    VALIDATING_POLICY_BINDINGS, VALIDATING_WEBHOOKS,
};
use crate::model::{Change, FailureKind, ObjectRef};
use crate::snapshot::{Depth, Presence, Read};

pub struct Leftover {
    pub object: ObjectRef,
    pub change: Change,
    /// It has expired, or its namespace is gone, so no live run can still need it.
    pub abandoned: bool,
}

/// The search that a writing run makes until it has been made in full, or never can be.
pub fn search(cx: Context) -> Option<Read<Vec<Leftover>>> {
    let search = || cx.view.attempt(|| leftovers(cx));
    if cx.settings.aim == CommandKind::Restore {
        return Some(search());
    }
    if cx.memory.searched {
        return None;
    }
    // A repair does not depend on the right to look everywhere else.
    let found = cx.view.ignoring_gaps(search);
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
        let list = || cx.view.list(resource, None, Depth::Metadata);
        // The snapshots of release 0.1.0 hold no bindings, and it changed none.
        let is_binding =
            [&MUTATING_POLICY_BINDINGS, &VALIDATING_POLICY_BINDINGS].contains(&resource);
        if is_binding
            && cx
                .view
                .ignoring_gaps(list)
                .gap()
                .is_some_and(|gap| gap.why == FailureKind::NotInFile)
        {
            continue;
        }
        for object in list().allow_partial() {
            for change in Change::on(object) {
                let namespace_gone = !change.id.namespace.is_empty()
                    && match cx.view.get(&NAMESPACES, None, &change.id.namespace) {
                        Presence::Found(namespace) => namespace.id.uid != change.id.namespace_uid,
                        Presence::Absent => true,
                        Presence::Unread => false,
                    };
                let abandoned = namespace_gone || change.expires <= cx.now();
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
