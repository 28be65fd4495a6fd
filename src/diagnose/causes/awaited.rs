//! The objects that a controller waits for before it lets go of another, as the catalog describes them.

use crate::diagnose::context::Context;
use crate::diagnose::target_diagnosis::{Follow, TargetDiagnosis};
use crate::model::{Finding, Object, Outlook, Problem};
use crate::snapshot::Depth;

/// The finding for an object that holds another and is not being deleted.
pub fn holds(holder: &Object, held: &Object) -> Finding {
    Finding::new(
        Problem::HoldsOther(held.id.clone()),
        &holder.id,
        &held.id.uid,
    )
    .suggest_kubectl("delete", &holder.id, &["--wait=false"])
}

fn holders<'a>(cx: &Context<'a>, object: &Object, finalizer: &str) -> Vec<&'a Object> {
    let Some(known) = cx.settings.catalog.lookup(finalizer, object) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for wait in &known.entry.waits_for {
        let Some(of) = cx.view.discovery().find(&wait.resource) else {
            continue;
        };
        let namespace = if of.namespaced { object.id.ns() } else { None };
        let others = cx
            .view
            .list(&wait.resource, namespace, Depth::Full)
            .allow_partial();
        found.extend(others.iter().filter(|other| wait.links(other, &object.id)));
    }
    found
}

/// Adds the findings for what the finalizer's controller waits for, and returns their ids.
pub fn find<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    object: &'a Object,
    finalizer: &str,
    follow: Follow,
) -> Vec<String> {
    let mut ids = Vec::new();
    for holder in holders(case.cx, object, finalizer) {
        if holder.is_deleting() {
            ids.extend(follow(case, holder));
        } else if !case.is_doomed(holder) {
            // A snapshot or a clone that is under way may yet finish.
            let outlook = Outlook::Mendable(case.cx.grace_end(object));
            ids.push(case.add(holds(holder, object).outlook(outlook)));
        }
    }
    ids
}
