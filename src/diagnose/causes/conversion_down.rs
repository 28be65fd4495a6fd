//! `conversion-down`: a CRD's conversion webhook cannot be reached.
//!
//! The CRD is never edited. `strategy: None` would unblock it, and erase fields of objects in every namespace.

use super::admission;
use crate::diagnose::Context;
use crate::diagnose::backend::Health;
use crate::diagnose::case::Case;
use crate::model::resource::CRDS;
use crate::model::{
    Action, ApiType, Cause, Failure, FailureKind, Finding, Object, ObjectRef, Purpose, Remedy, Resource,
};
use crate::snapshot::{Listed, Operation};

const NEVER_NONE: &str = "Do not set the conversion strategy to None: that erases fields in other namespaces too.";

pub fn finding(cx: &Context, resource: &Resource, detail: &str, consequence: &str) -> Finding {
    let name = resource.to_string();
    let crd = cx.view.get(&CRDS, None, &name).found();
    let id = crd.map_or_else(|| ObjectRef::unread(&CRDS, "CustomResourceDefinition", &name), |crd| crd.id.clone());
    let facts = crd.and_then(Object::crd);
    let backend = facts.and_then(|facts| facts.conversion.as_ref());
    let culprit =
        backend.map(|backend| format!(" ({backend} {})", Health::of(cx, backend).phrase())).unwrap_or_default();
    let versions = facts.map(|facts| {
        format!("It stores at {}, and has stored at: {}.", facts.storage_version, facts.stored_versions.join(", "))
    });
    Finding::new(Cause::ConversionDown, &id, detail, format!("its conversion webhook is down{culprit}{consequence}"))
        .evidence(versions)
}

/// Looks at a type's list. The objects are deleted at their stored version, once nothing in `behind` remains.
pub fn find<'a>(case: &mut Case<'a, '_>, of: &ApiType, listed: Listed<'a>, behind: &[String]) -> Option<String> {
    let failure = listed.failure.or(listed.detour).filter(|failure| failure.kind == FailureKind::ConversionDown)?;
    let quote = [format!("The server says: {failure}")];
    if listed.failure.is_some() {
        let finding = finding(case.cx, &of.resource, "mixed", ", and no one version lists the objects").evidence(quote);
        return Some(case.add(finding.advice(format!(
            "The objects are stored at several versions. Bring the webhook back, if only for a minute. {NEVER_NONE}"
        ))));
    }
    let mut deletes = Vec::new();
    for object in listed.objects.iter().filter(|object| !object.is_deleting() && behind.is_empty()) {
        if admission::obstacles(case, object, &Operation::Delete).is_empty() {
            deletes.push(Remedy::new(Action::Delete(Purpose::Doomed), object));
        }
    }
    let version =
        listed.objects.first().map(|object| format!("The objects can be reached at {}.", object.id.api_version));
    Some(case.add(finding(case.cx, &of.resource, "", "").evidence(quote).evidence(version).repair(deletes)))
}

/// The object can be read at its stored version, but any write would have to be converted.
pub fn unwritable(cx: &Context, object: &Object, failure: &Failure) -> Finding {
    finding(cx, &object.id.resource, "unwritable", ", and the objects are not at the storage version")
        .evidence([format!("The server says: {failure}")])
        .advice(format!(
            "Bring the webhook back, or make {} the CRD's storage version again, which affects every namespace. {NEVER_NONE}",
            object.id.api_version
        ))
}
