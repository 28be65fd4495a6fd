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

fn finalizer(
    cx: &CachedContext,
    namespace: &Object,
    name: &str,
    objects: usize,
    types: &[(Resource, usize)],
) -> Finding {
    let mut candidates: Vec<Object> = types
        .iter()
        .map(|(resource, _)| stand_in(cx, namespace, resource, name))
        .collect();
    let brand = Vendor::of_finalizer(name);
    let is_vendors = |object: &Object| {
        brand
            .as_ref()
            .is_some_and(|brand| brand.covers_host(&object.id.resource.group))
    };
    candidates.sort_by_key(|object| {
        (
            cx.settings.catalog.lookup(name, object).is_none(),
            !is_vendors(object),
        )
    });
    let object = candidates
        .into_iter()
        .next()
        .unwrap_or_else(|| stand_in(cx, namespace, &Resource::default(), name));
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

fn machinery(cx: &CachedContext, words: &str) -> Vec<Finding> {
    let failure = Failure::new(FailureKind::WebhookDown, words);
    let is_unread = |name: &&str| {
        !cx.hooks().iter().any(|hook| hook.webhook.name == *name)
            && !cx.view.all(&VALIDATING_WEBHOOKS).is_complete()
    };
    let webhook = failure.failing_webhook().filter(is_unread).map(|name| {
        Finding::new(
            Problem::WebhookUnread(name.into()),
            &ObjectRef::unread(&VALIDATING_WEBHOOKS, "WebhookConfiguration", name),
            name,
        )
    });
    let converted = || {
        let (group, rest) = words
            .split_once("conversion webhook for ")?
            .1
            .split_once('/')?;
        let resource = Resource::new(
            group,
            &plural(
                &rest
                    .split_once("Kind=")?
                    .1
                    .split(' ')
                    .next()?
                    .to_lowercase(),
            ),
        );
        let id = ObjectRef::unread(&CRDS, "CustomResourceDefinition", &resource.to_string());
        let problem = Problem::ConversionDown {
            backend: None,
            objects: Unconverted::Mixed,
        };
        cx.view
            .list(&resource, None, Depth::Metadata)
            .gap()
            .filter(|gap| gap.why != FailureKind::ConversionDown)
            .map(|_| Finding::new(problem, &id, "mixed"))
    };
    webhook
        .into_iter()
        .chain(cx.view.ignoring_gaps(converted))
        .map(|finding| finding.quoting(Speaker::NamespaceController, words))
        .collect()
}

/// Returns whether the conditions name anything that could not be seen.
pub fn find(case: &mut TargetDiagnosis, namespace: &Object, contents: &Contents) -> bool {
    let cx = case.cx;
    if contents.shows_every_holder() {
        return false;
    }
    let is_unlisted = |resource: &Resource| {
        !cx.view
            .ignoring_gaps(|| {
                cx.view
                    .list(resource, Some(&namespace.id.name), Depth::Metadata)
            })
            .is_complete()
    };
    let mut types = conditions::remaining(namespace);
    let is_all_listed =
        !types.is_empty() && !types.iter().any(|(resource, _)| is_unlisted(resource));
    types.retain(|(resource, _)| is_unlisted(resource));
    let mut findings = Vec::new();
    for (name, objects) in conditions::finalizers(namespace)
        .into_iter()
        .filter(|_| !is_all_listed)
    {
        let unseen = objects.saturating_sub(
            contents
                .found
                .iter()
                .filter(|object| object.has_finalizer(name))
                .count(),
        );
        findings.extend((unseen > 0).then(|| finalizer(cx, namespace, name, unseen, &types)));
    }
    // A cluster says for itself which of its APIs fail.
    if cx.view.origin() == Origin::Dump {
        findings.extend(
            conditions::failing_apis(namespace)
                .iter()
                .map(|version| api_unavailable::finding(cx, version)),
        );
    }
    findings.extend(
        conditions::failure(namespace)
            .into_iter()
            .flat_map(|words| machinery(cx, words)),
    );
    let any = !findings.is_empty();
    for finding in findings {
        case.add(Finding {
            repairs: Vec::new(),
            ..finding.second_hand()
        });
    }
    any
}
