//! What a namespace's emptying depends on: controllers, provisioners, and the servers that the API server calls.

use std::collections::BTreeSet;

use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::inventory::contents::Contents;
use crate::diagnose::{node_drivers, volumes};
use crate::model::resource::{API_SERVICES, CRDS, PODS, SERVICES};
use crate::model::{GroupVersion, Object, ObjectRef, ServiceRef};

pub fn runs_pods(object: &Object) -> bool {
    object.id.is(&PODS) || object.id.resource.is_workload()
}

/// The APIServices whose Service is in this namespace.
pub fn apis_served_by<'a>(
    cx: &CachedContext<'a>,
    namespace: &str,
) -> Vec<(&'a Object, GroupVersion)> {
    let mut served = Vec::new();
    for registration in cx.view.all(&API_SERVICES).allow_partial() {
        if let Some(Some(service)) = registration.api_service()
            && service.namespace == namespace
            && let Some(version) = GroupVersion::of_api_service(&registration.id.name)
        {
            served.push((registration, version));
        }
    }
    served
}

pub fn is_inside(id: &ObjectRef, namespace: &Object) -> bool {
    id.ns() == Some(&namespace.id.name)
}

/// The Services that convert the types found in a namespace.
pub fn conversion_backends<'a>(cx: &CachedContext<'a>, contents: &Contents) -> Vec<&'a ServiceRef> {
    let types: BTreeSet<_> = contents
        .found
        .iter()
        .map(|object| &object.id.resource)
        .collect();
    let versioned = types.into_iter().filter(|resource| {
        cx.view
            .discovery()
            .find(resource)
            .is_some_and(|of| of.api_versions.len() > 1)
    });
    let custom = versioned.filter(|resource| !crate::model::resource::is_built_in(&resource.group));
    let crds =
        custom.filter_map(|resource| cx.view.get(&CRDS, None, &resource.to_string()).found());
    crds.filter_map(|crd| crd.crd()?.conversion.as_ref()?.service())
        .collect()
}

/// The workloads, anywhere, that may handle the finalizers of a namespace and its contents.
pub fn controllers(cx: &CachedContext, namespace: &Object, contents: &Contents) -> Vec<ObjectRef> {
    let mut workloads = Vec::new();
    for object in contents.found.iter().copied().chain([namespace]) {
        for finalizer in cx.foreign_finalizers(object) {
            let judgement = cx.controllers.judge(object, finalizer);
            workloads.extend(judgement.needed(&namespace.id.name));
        }
    }
    workloads
}

/// The CSI node drivers, anywhere, that must unmount the volumes of these pods.
pub fn unmounters<'a>(cx: &CachedContext<'a>, objects: &[&'a Object]) -> Vec<&'a Object> {
    let drivers = objects
        .iter()
        .flat_map(|object| node_drivers::of_pod(cx, object));
    node_drivers::workloads(cx, &drivers.collect())
}

/// The workloads that are needed to the end: provisioners, node drivers, and servers that the API server calls.
pub fn needed_to_the_end<'a>(
    cx: &CachedContext<'a>,
    namespace: &'a Object,
    contents: &Contents<'a>,
) -> BTreeSet<&'a str> {
    let name = &namespace.id.name;
    let mut needed: Vec<&Object> = volumes::provisioners(cx, name);
    needed.extend(unmounters(cx, &contents.found));
    let hooks = cx
        .hooks()
        .iter()
        .filter_map(|hook| hook.webhook.backend.service());
    let apis = apis_served_by(cx, name)
        .into_iter()
        .filter_map(|(registration, _)| registration.api_service()?.as_ref());
    for service in hooks
        .chain(apis)
        .chain(conversion_backends(cx, contents))
        .filter(|service| service.namespace == *name)
    {
        let Some(selector) = cx
            .view
            .get(&SERVICES, Some(name), &service.name)
            .found()
            .and_then(Object::service)
            .map(|s| &s.selector)
        else {
            continue;
        };
        for &object in &contents.found {
            let labels = match object.workload() {
                Some(workload) => &workload.template.labels,
                None => &object.labels,
            };
            if runs_pods(object) && selector.choose(labels) {
                needed.push(object);
            }
        }
    }
    needed
        .into_iter()
        .filter(|object| is_inside(&object.id, namespace))
        .map(|object| object.id.uid.as_str())
        .collect()
}
