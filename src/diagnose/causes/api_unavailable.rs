//! `api-unavailable`: an aggregated API fails, so the namespace controller cannot know that a namespace is empty.

use std::time::Duration;

use crate::diagnose::admission::backend;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::inventory::contents::{Contents, Trouble};
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::{API_SERVICES, is_built_in};
use crate::model::text::after;
use crate::model::{
    Action, ApiType, Evidence, FailureKind, Finding, GroupVersion, Health, Leak, LeakClass, Object,
    ObjectRef, Outlook, Problem, Remedy, Speaker, Turn,
};

/// Until then, an API server that has not yet heard of the deletion may still accept new objects.
const SEALING: Duration = Duration::from_secs(5);

/// The group versions that fail discovery, or whose lists have begun to fail while discovery is still cached.
pub fn failing(cx: &CachedContext, contents: &Contents) -> Vec<GroupVersion> {
    let mut failing = cx.view.discovery().broken.clone();
    for (of, trouble) in &contents.troubled {
        let Trouble::Unlisted(gap) = trouble else {
            continue;
        };
        if !matches!(gap.why, FailureKind::Unavailable | FailureKind::NoAnswer) {
            continue;
        }
        let Some(version) = extension_version(of) else {
            continue;
        };
        let registration = cx
            .view
            .get(&API_SERVICES, None, &version.api_service())
            .found();
        if registration.is_some_and(is_aggregated) {
            failing.push(version);
        }
    }
    failing.sort();
    failing.dedup();
    failing
}

/// The group version of a type that is not built in.
pub fn extension_version(of: &ApiType) -> Option<GroupVersion> {
    let (group, version) = of.api_version().split_once('/')?;
    if is_built_in(group) {
        return None;
    }
    Some(GroupVersion {
        group: group.into(),
        version: version.into(),
    })
}

/// Whether an APIService names a Service. One that names none is served by the API server itself.
pub fn is_aggregated(registration: &Object) -> bool {
    registration.api_service().is_some_and(Option::is_some)
}

/// Returns whether any API is down. `on_finalize` are the findings that stand in the way of `finalize`.
pub fn find(
    case: &mut TargetDiagnosis,
    namespace: &Object,
    contents: &Contents,
    on_finalize: &[String],
) -> bool {
    let failing = failing(case.cx, contents);
    for version in &failing {
        let empty = contents.is_shown_empty();
        let finalize = (empty && on_finalize.is_empty()).then(|| finalize(namespace));
        let foreseen = once_empty(namespace, contents, finalize.is_none());
        case.add(Finding {
            foreseen,
            ..finding(case.cx, version).repair(finalize)
        });
    }
    !failing.is_empty()
}

/// For a namespace that has been shown empty.
pub fn finalize(namespace: &Object) -> Remedy {
    Remedy {
        not_before: namespace.deletion.map(|since| after(since, SEALING)),
        ..Remedy::new(Action::Finalize("kubernetes".into()), namespace)
    }
}

/// The same as a layer to come, if `is_later` and the namespace could ever be shown empty.
pub fn once_empty(namespace: &Object, contents: &Contents, is_later: bool) -> Vec<Vec<Remedy>> {
    if !is_later || !contents.is_complete() {
        return Vec::new();
    }
    vec![vec![Remedy {
        turn: Turn::OnceEmpty,
        ..finalize(namespace)
    }]]
}

pub fn finding(cx: &CachedContext, version: &GroupVersion) -> Finding {
    let name = version.api_service();
    let Some(registration) = cx.view.get(&API_SERVICES, None, &name).found() else {
        let unread = ObjectRef::unread(&API_SERVICES, "APIService", &name);
        return Finding::new(Problem::ApiUnread(version.clone()), &unread, "").repair([]);
    };
    let service = registration.api_service().and_then(Option::as_ref);
    let health = service.map_or(Health::Unknown, |service| {
        backend::service_health(cx, service)
    });
    let problem = Problem::ApiDown {
        version: version.clone(),
        service: service.map(|service| (service.clone(), health)),
    };
    let status = registration
        .condition("Available")
        .filter(|condition| condition.status != "True");
    let mut finding = Finding::new(problem, &registration.id, "")
        .evidence(status.map(|status| {
            Evidence::Quote(
                Speaker::Status,
                format!("{}: {}", status.reason, status.message),
            )
        }))
        .evidence(backend::lack_of_nodes(cx, health))
        .evidence([Evidence::DiscoveryBlocksAll]);
    let mut delete = Remedy::new(Action::DeleteDead, registration);
    if version.stores_nothing() {
        delete.optional = true;
        finding.evidence.push(Evidence::MetricsStoreNothing);
    } else {
        let what = "whatever the API's own server stored";
        delete.leaks.push(Leak::new(
            LeakClass::Unknown,
            what,
            version.to_string(),
            registration,
        ));
        finding.leaks.clone_from(&delete.leaks);
    }
    if status.is_none() {
        // Discovery lags behind an API that has come back.
        finding.outlook = Outlook::Progressing;
    }
    finding.repair((health == Health::ServiceGone).then_some(delete))
}

/// Adds the finding for an APIService that is a target itself, if it is down.
pub fn named(case: &mut TargetDiagnosis, registration: &Object) {
    let available = registration.condition("Available");
    if is_aggregated(registration)
        && available.is_some_and(|condition| condition.status == "False")
        && let Some(version) = GroupVersion::of_api_service(&registration.id.name)
    {
        let mut finding = finding(case.cx, &version);
        // No namespace can go without it here: deleting it is the job.
        for remedy in finding.repairs.iter_mut().flatten() {
            remedy.optional = false;
        }
        case.add(finding);
    }
}
