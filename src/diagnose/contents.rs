//! Everything in a namespace, found by listing every type. The namespace's conditions are not trusted for this.

use super::Context;
use crate::model::resource::{CLAIMS, CONFIG_MAPS, PODS, SECRETS};
use crate::model::{ApiType, Failure, FailureKind, Object, Resource};
use crate::snapshot::{Depth, Listed, Origin};

#[derive(Default)]
pub struct Contents<'a> {
    pub objects: Vec<&'a Object>,
    /// Types that could not be listed, or only at another version than the preferred one.
    pub troubled: Vec<(&'a ApiType, Listed<'a>)>,
    /// Nothing can be there but `objects`.
    pub complete: bool,
}

/// The objects of one type: metadata alone, unless some are worth reading whole.
pub fn of_type<'a>(cx: &Context<'a>, resource: &Resource, namespace: Option<&str>) -> Listed<'a> {
    let listed = cx.view.list(resource, namespace, Depth::Metadata);
    let always = [&PODS, &CLAIMS].contains(&resource) || resource.is_workload();
    let never = [&SECRETS, &CONFIG_MAPS].contains(&resource);
    if never || !listed.objects.iter().any(|object| always || !object.finalizers.is_empty()) {
        return listed;
    }
    // Without the whole object, a leak could not be named; so a failure here is a failure of the list.
    let whole = cx.view.list(resource, namespace, Depth::Whole);
    if whole.failure.is_some() && whole.objects.is_empty() {
        Listed { objects: listed.objects, ..whole }
    } else {
        whole
    }
}

/// `None` while some of it has only been asked for.
pub fn read<'a>(cx: &Context<'a>, namespace: &str) -> Option<Contents<'a>> {
    let mut contents = Contents { complete: true, ..Contents::default() };
    let mut pending = false;
    let discovery = cx.view.discovery();
    for of in discovery.stored().filter(|of| of.namespaced) {
        let listed = of_type(cx, &of.resource, Some(namespace));
        pending |= listed.is_pending();
        contents.complete &= listed.complete;
        contents.objects.extend(listed.objects);
        if listed.failure.or(listed.detour).is_some() {
            contents.troubled.push((of, listed));
        }
    }
    contents.complete &= note_unlisted(cx);
    (!pending).then_some(contents)
}

/// Notes as gaps the types that could not even be named. Returns whether there are none.
pub fn note_unlisted(cx: &Context) -> bool {
    let mut complete = true;
    for broken in cx.view.discovery().broken.iter().filter(|broken| !broken.stores_nothing()) {
        cx.view.gap(broken, &Failure::new(FailureKind::Unavailable, "the API group does not answer discovery"));
        complete = false;
    }
    if cx.view.origin() == Origin::Dump {
        cx.view.gap(&"dump", &Failure::new(FailureKind::NotInFile, ""));
        complete = false;
    }
    complete
}
