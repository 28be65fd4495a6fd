//! `conversion-down`: a CRD's conversion webhook cannot be reached.
//!
//! The CRD is never edited. `strategy: None` would unblock it, and erase fields of objects in every namespace.

use super::admission;
use crate::diagnose::admission::backend;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::inventory::contents::Trouble;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::CRDS;
use crate::model::{
    Action, ApiType, Evidence, Failure, Finding, Object, ObjectRef, Operation, Problem, Purpose,
    Remedy, Resource, Speaker, Unconverted,
};

pub fn finding(cx: &CachedContext, resource: &Resource, objects: Unconverted) -> Finding {
    let name = resource.to_string();
    let crd = cx.view.get(&CRDS, None, &name).found();
    let id = crd.map_or_else(
        || ObjectRef::unread(&CRDS, "CustomResourceDefinition", &name),
        |crd| crd.id.clone(),
    );
    let facts = crd.and_then(Object::crd);
    let backend = facts.and_then(|facts| facts.conversion.as_ref());
    let backend = backend.map(|backend| (backend.clone(), backend::health(cx, backend)));
    let versions = facts.map(|facts| Evidence::StoredVersions {
        current: facts.storage_version.clone(),
        all: facts.stored_versions.clone(),
    });
    let detail = match objects {
        Unconverted::Reachable | Unconverted::Unaffected => "",
        Unconverted::Mixed => "mixed",
        Unconverted::Unwritable(_) => "unwritable",
    };
    Finding::new(Problem::ConversionDown { backend, objects }, &id, detail).evidence(versions)
}

/// Looks at a type's list. The objects are deleted at their stored version, once nothing in `behind` remains.
pub fn find<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    of: &ApiType,
    trouble: &Trouble<'a>,
    behind: &[String],
) -> Option<String> {
    let failure = trouble.conversion_failure()?;
    let Trouble::Detour(_, objects) = *trouble else {
        return Some(case.add(
            finding(case.cx, &of.resource, Unconverted::Mixed).quoting(Speaker::Server, failure),
        ));
    };
    let mut deletes = Vec::new();
    for object in objects
        .iter()
        .filter(|object| !object.is_deleting() && behind.is_empty())
    {
        if admission::obstacles(case, object, &Operation::Delete).is_empty() {
            deletes.push(Remedy::new(Action::Delete(Purpose::Doomed), object));
        }
    }
    let version = objects
        .first()
        .map(|object| Evidence::ReachableAt(object.id.api_version.clone()));
    let finding =
        finding(case.cx, &of.resource, Unconverted::Reachable).quoting(Speaker::Server, failure);
    Some(case.add(finding.evidence(version).repair(deletes)))
}

/// The object can be read at its stored version, but any write would have to be converted.
pub fn unwritable(cx: &CachedContext, object: &Object, failure: &Failure) -> Finding {
    finding(
        cx,
        &object.id.resource,
        Unconverted::Unwritable(object.id.api_version.clone()),
    )
    .quoting(Speaker::Server, failure)
}
