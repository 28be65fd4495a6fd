//! Describes a type whose conversion webhook is down. The repair is in `conversion_down`.

use crate::diagnose::admission::backend;
use crate::diagnose::cached_context::CachedContext;
use crate::model::resource::CRDS;
use crate::model::{
    Evidence, Failure, Finding, Object, ObjectRef, Problem, Resource, Speaker, Unconverted,
};

/// The `conversion-down` finding of a type, with no repair.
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

/// The object can be read at its stored version, but any write would have to be converted.
pub fn unwritable(cx: &CachedContext, object: &Object, failure: &Failure) -> Finding {
    finding(
        cx,
        &object.id.resource,
        Unconverted::Unwritable(object.id.api_version.clone()),
    )
    .quoting(Speaker::Server, failure)
}
