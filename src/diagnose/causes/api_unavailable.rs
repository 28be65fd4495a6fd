//! `api-unavailable`: an aggregated API fails, so the namespace controller cannot know that a namespace is empty.

use std::time::Duration;

use crate::diagnose::backend::Health;
use crate::diagnose::case::Case;
use crate::diagnose::contents::Contents;
use crate::diagnose::{Context, leaks};
use crate::model::resource::{API_SERVICES, is_built_in};
use crate::model::text::after;
use crate::model::{Action, Cause, FailureKind, Finding, GroupVersion, LeakClass, Object, ObjectRef, Outlook, Remedy};

/// Until then, an API server that has not yet heard of the deletion may still accept new objects.
const SEALING: Duration = Duration::from_secs(5);

/// The group versions that fail discovery, or whose lists have begun to fail while discovery is still cached.
pub fn failing(cx: &Context, contents: &Contents) -> Vec<GroupVersion> {
    let mut failing = cx.view.discovery().broken.clone();
    for (of, listed) in &contents.troubled {
        let down = listed.failure.is_some_and(|f| matches!(f.kind, FailureKind::Unavailable | FailureKind::NoAnswer));
        if let Some((group, version)) =
            of.api_version().split_once('/').filter(|(group, _)| down && !is_built_in(group))
        {
            let version = GroupVersion { group: group.into(), version: version.into() };
            let registration = cx.view.get(&API_SERVICES, None, &version.api_service()).found();
            failing.extend(registration.and_then(Object::api_service).is_some_and(Option::is_some).then_some(version));
        }
    }
    failing.sort();
    failing.dedup();
    failing
}

/// Returns whether any API is down. `on_finalize` are the findings that stand in the way of `finalize`.
pub fn find(case: &mut Case, namespace: &Object, contents: &Contents, on_finalize: &[String]) -> bool {
    let failing = failing(case.cx, contents);
    for version in &failing {
        let empty = contents.complete && contents.objects.is_empty();
        let finalize = (empty && on_finalize.is_empty()).then(|| Remedy {
            not_before: namespace.deletion.map(|since| after(since, SEALING)),
            ..Remedy::new(Action::Finalize("kubernetes".into()), namespace)
        });
        case.add(finding(case.cx, version).repair(finalize));
    }
    !failing.is_empty()
}

pub fn finding(cx: &Context, version: &GroupVersion) -> Finding {
    let name = version.api_service();
    let Some(registration) = cx.view.get(&API_SERVICES, None, &name).found() else {
        let unread = ObjectRef::unread(&API_SERVICES, "APIService", &name);
        return Finding::new(Cause::ApiUnavailable, &unread, "", format!("API {version} is down"))
            .advice(format!("Look at `kubectl get apiservice {name}`, and bring its server back."))
            .repair([]);
    };
    let service = registration.api_service().and_then(Option::as_ref);
    let health = service.map_or(Health::Unknown, |service| Health::of_service(cx, service));
    let summary = match service {
        Some(service) => format!("API {version} is down: Service {service} {}", health.phrase()),
        None => format!("API {version} does not answer discovery"),
    };
    let status = registration.condition("Available").filter(|condition| condition.status != "True");
    let mut finding = Finding::new(Cause::ApiUnavailable, &registration.id, "", summary)
        .evidence(status.map(|condition| format!("Its status says: {}: {}", condition.reason, condition.message)))
        .evidence(["No namespace can finish deleting while an API fails discovery.".into()]);
    let mut delete = Remedy::new(Action::DeleteDead, registration);
    if version.stores_nothing() {
        delete.optional = true;
        finding = finding.evidence(["A metrics API stores nothing, so an empty namespace can be finalized.".into()]);
    } else {
        let what = "whatever the API's own server stored";
        delete.leaks.push(leaks::leak(LeakClass::Unknown, what, version.to_string(), registration));
        finding.leaks.clone_from(&delete.leaks);
    }
    if status.is_none() {
        // Discovery lags behind an API that has come back.
        finding.outlook = Outlook::Progressing;
    }
    match (health, service) {
        (Health::ServiceGone, _) => {
            finding.advice("Reinstall its server, or delete the APIService (--allow delete-dead).").repair([delete])
        }
        (_, Some(service)) => finding.advice(format!("Bring back the pods behind Service {service}.")).repair([]),
        (_, None) => finding.repair([]),
    }
}
