//! `policy-denied`: a working webhook or admission policy refuses the write, or undoes it. Nothing overrides that.

use crate::diagnose::Context;
use crate::diagnose::webhooks::{self, Hook};
use crate::model::text::some_of;
use crate::model::{Cause, Failure, Finding, Object};
use crate::snapshot::Operation;

pub fn find(cx: &Context, object: &Object, operation: &Operation, hooks: &[Hook], failure: &Failure) -> Finding {
    let describe = |hook: &Hook| format!("webhook {} of {}", hook.webhook.name, hook.configuration.id);
    let write = match operation {
        Operation::Delete | Operation::ForceDelete => "the deletion".into(),
        Operation::Release(finalizer) => format!("the removal of {finalizer}"),
        Operation::Finalize => "the namespace's finalize".into(),
    };
    let (culprit, verb) = match failure.denier() {
        Some(name) if failure.message.contains("ValidatingAdmissionPolicy '") => {
            (format!("ValidatingAdmissionPolicy {name}"), "refuses")
        }
        Some(name) => {
            let hook = hooks.iter().chain(webhooks::all(cx)).find(|hook| hook.webhook.name == name);
            (hook.map_or_else(|| format!("webhook {name}"), describe), "refuses")
        }
        None => {
            let mutators: Vec<String> = hooks.iter().filter(|hook| hook.is_mutating()).map(describe).collect();
            match &mutators[..] {
                [] => ("a mutating webhook or policy".into(), "undoes"),
                [only] => (only.clone(), "undoes"),
                several => (format!("one of {}", some_of(several, 4)), "undoes"),
            }
        }
    };
    Finding::new(Cause::PolicyDenied, &object.id, &write, format!("{culprit} {verb} {write}"))
        .evidence([format!("The server says: {failure}")])
        .advice("The policy is working, so unwedge will not override it. Meet its condition, or have its owner make an exception; then run fix again.")
}
