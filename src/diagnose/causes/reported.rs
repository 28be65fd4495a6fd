//! Where the cluster cannot be read, a namespace's conditions still name finalizers, types, APIs and webhooks.

use super::api_unavailable;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::controller::Vendor;
use crate::diagnose::inventory::conditions;
use crate::diagnose::inventory::contents::Contents;
use crate::diagnose::leaks;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::{CRDS, VALIDATING_WEBHOOKS};
use crate::model::text::{count, plural};
use crate::model::{
    ControllerState, Evidence, Failure, FailureKind, Finding, Leak, Object, ObjectRef, Problem,
    Resource, Speaker, Standing, Unconverted,
};
use crate::snapshot::{Depth, Origin};

/// Stands for the objects of a type that could not be listed.
fn stand_in(
    cx: &CachedContext,
    namespace: &Object,
    resource: &Resource,
    finalizer: &str,
) -> Object {
    let catalogued = cx
        .settings
        .catalog
        .controllers
        .iter()
        .flat_map(|controller| &controller.finalizers)
        .flat_map(|entry| &entry.kinds);
    let mut kinds = cx
        .view
        .discovery()
        .find(resource)
        .map(|of| &of.kind)
        .into_iter()
        .chain(catalogued);
    let kind = kinds
        .find(|kind| plural(&kind.to_lowercase()) == resource.plural)
        .map_or("object", String::as_str);
    let id = ObjectRef {
        namespace: Some(namespace.id.name.clone()),
        ..ObjectRef::unread(resource, kind, "*")
    };
    Object {
        id,
        deletion: namespace.deletion,
        finalizers: vec![finalizer.into()],
        ..Object::default()
    }
}

/// The conditions do not say which type has which finalizer. One that the catalog knows it on is preferred, and then
/// one of the same vendor.
fn likeliest_holder(
    cx: &CachedContext,
    namespace: &Object,
    finalizer: &str,
    types: &[(Resource, usize)],
) -> Object {
    let vendor = Vendor::of_finalizer(finalizer);
    let candidates = types
        .iter()
        .map(|(resource, _)| stand_in(cx, namespace, resource, finalizer));
    let best = candidates.min_by_key(|object| {
        let is_catalogued = cx.settings.catalog.lookup(finalizer, object).is_some();
        let is_vendors = vendor
            .as_ref()
            .is_some_and(|vendor| vendor.covers_host(&object.id.resource.group));
        (!is_catalogued, !is_vendors)
    });
    best.unwrap_or_else(|| stand_in(cx, namespace, &Resource::default(), finalizer))
}

fn finalizer(
    cx: &CachedContext,
    namespace: &Object,
    name: &str,
    objects: usize,
    types: &[(Resource, usize)],
) -> Finding {
    let object = likeliest_holder(cx, namespace, name, types);
    let mut verdict = cx.controllers.judge(&object, name).verdict;
    // The objects themselves might show a controller at work.
    if verdict.state == ControllerState::Gone {
        (verdict.state, verdict.standing) = (ControllerState::Unknown, Standing::EvidenceUnread);
    }
    let id = format!("{} in {}", count(objects, "object"), namespace.id.name);
    let leaks = leaks::of_finalizer(cx, &object, name)
        .into_iter()
        .map(|leak| Leak {
            id: id.clone(),
            from: namespace.id.clone(),
            ..leak
        });
    let finding = Finding::new(
        Problem::FinalizerReported(objects),
        &namespace.id,
        &format!("reported {name}"),
    );
    Finding {
        finalizer: Some(name.into()),
        controller: Some(verdict),
        leaks: leaks.collect(),
        ..finding
    }
    .evidence((!types.is_empty()).then(|| Evidence::ReportedTypes(types.to_vec())))
}

/// The admission webhook that the message blames, if its configuration may be among those that could not be read.
fn unread_webhook(cx: &CachedContext, message: &str) -> Option<Finding> {
    let failure = Failure::new(FailureKind::WebhookDown, message);
    let name = failure.failing_webhook()?;
    let is_known = cx.hooks().iter().any(|hook| hook.webhook.name == name);
    if is_known || cx.view.all(&VALIDATING_WEBHOOKS).is_complete() {
        return None;
    }
    let id = ObjectRef::unread(&VALIDATING_WEBHOOKS, "WebhookConfiguration", name);
    Some(Finding::new(Problem::WebhookUnread(name.into()), &id, name))
}

/// The conversion webhook that the message blames, if its type cannot be listed for some other reason.
fn unread_conversion(cx: &CachedContext, message: &str) -> Option<Finding> {
    let (_, rest) = message.split_once("conversion webhook for ")?;
    let (group, rest) = rest.split_once('/')?;
    let (_, rest) = rest.split_once("Kind=")?;
    let kind = rest.split(' ').next()?;
    let resource = Resource::new(group, &plural(&kind.to_lowercase()));
    let list = cx.view.list(&resource, None, Depth::Metadata);
    if list.gap()?.why == FailureKind::ConversionDown {
        return None;
    }
    let id = ObjectRef::unread(&CRDS, "CustomResourceDefinition", &resource.to_string());
    let problem = Problem::ConversionDown {
        backend: None,
        objects: Unconverted::Mixed,
    };
    Some(Finding::new(problem, &id, "mixed"))
}

fn is_listed(cx: &CachedContext, resource: &Resource, namespace: &Object) -> bool {
    let name = &namespace.id.name;
    cx.view
        .ignoring_gaps(|| cx.view.list(resource, Some(name), Depth::Metadata))
        .is_complete()
}

/// The finalizers that the conditions count on more objects than were seen.
fn unseen_finalizers(cx: &CachedContext, namespace: &Object, contents: &Contents) -> Vec<Finding> {
    let mut types = conditions::remaining(namespace);
    let is_all_listed = !types.is_empty()
        && types
            .iter()
            .all(|(resource, _)| is_listed(cx, resource, namespace));
    types.retain(|(resource, _)| !is_listed(cx, resource, namespace));
    if is_all_listed {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for (name, reported) in conditions::finalizers(namespace) {
        let seen = contents
            .found
            .iter()
            .filter(|object| object.has_finalizer(name))
            .count();
        if reported > seen {
            findings.push(finalizer(cx, namespace, name, reported - seen, &types));
        }
    }
    findings
}

/// Returns whether the conditions name anything that could not be seen.
pub fn find(case: &mut TargetDiagnosis, namespace: &Object, contents: &Contents) -> bool {
    let cx = case.cx;
    if contents.shows_every_holder() {
        return false;
    }
    let mut findings = unseen_finalizers(cx, namespace, contents);
    // A cluster says for itself which of its APIs fail.
    if cx.view.origin() == Origin::Dump {
        findings.extend(
            conditions::failing_apis(namespace)
                .iter()
                .map(|version| api_unavailable::finding(cx, version)),
        );
    }
    if let Some(message) = conditions::failure(namespace) {
        let webhook = unread_webhook(cx, message);
        let conversion = cx.view.ignoring_gaps(|| unread_conversion(cx, message));
        for finding in webhook.into_iter().chain(conversion) {
            findings.push(finding.quoting(Speaker::NamespaceController, message));
        }
    }
    let any = !findings.is_empty();
    for finding in findings {
        case.add(Finding {
            repairs: Vec::new(),
            ..finding.second_hand()
        });
    }
    any
}
