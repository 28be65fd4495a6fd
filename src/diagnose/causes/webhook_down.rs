//! `webhook-down`: a fail-closed admission webhook cannot be reached.

use super::exemption;
use crate::diagnose::admission::backend;
use crate::diagnose::admission::webhooks::Hook;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::VALIDATING_WEBHOOKS;
use crate::model::{
    Action, Backend, Cause, ChangeKind, Evidence, Failure, Finding, Health, Object, ObjectRef,
    Problem, Remedy, Severity, Speaker,
};

/// Without a dry run: the webhooks whose backend is plainly down, or that the namespace controller complained of.
pub fn suspected(
    case: &mut TargetDiagnosis,
    hooks: &[Hook],
    namespace: Option<&Object>,
) -> Vec<String> {
    let complaint =
        namespace.and_then(|namespace| namespace.condition("NamespaceDeletionContentFailure"));
    let mut ids = Vec::new();
    for hook in hooks.iter().filter(|hook| hook.webhook.fails_closed) {
        let named = complaint.filter(|c| {
            c.message
                .contains(&format!("failed calling webhook \"{}\"", hook.webhook.name))
        });
        if named.is_some()
            || (!hook.webhook.conditional
                && backend::health(case.cx, &hook.webhook.backend).is_down())
        {
            let quote = named.map(|condition| {
                Evidence::Quote(Speaker::NamespaceController, condition.message.clone())
            });
            ids.push(case.add(finding(case.cx, hook, namespace).evidence(quote)));
        }
    }
    ids
}

/// The webhook that the server named, and any behind it that are sure to fail next.
pub fn confirmed(
    case: &mut TargetDiagnosis,
    hooks: &[Hook],
    namespace: Option<&Object>,
    failure: &Failure,
) -> Vec<String> {
    let cx = case.cx;
    let name = failure.failing_webhook().unwrap_or_default();
    let culprit = hooks
        .iter()
        .find(|hook| is_blamed(hook, name, failure))
        .or_else(|| {
            cx.hooks()
                .iter()
                .find(|hook| is_blamed(hook, name, failure))
        });
    let first = match culprit {
        Some(hook) => finding(cx, hook, namespace),
        None => {
            let unread = ObjectRef::unread(&VALIDATING_WEBHOOKS, "WebhookConfiguration", name);
            Finding::new(Problem::WebhookUnread(name.into()), &unread, name)
        }
    };
    let mut ids = vec![case.add(first.quoting(Speaker::Server, failure))];
    for hook in hooks
        .iter()
        .filter(|hook| hook.webhook.fails_closed && !hook.webhook.conditional)
    {
        if backend::health(cx, &hook.webhook.backend) == Health::ServiceGone {
            ids.push(case.add(finding(cx, hook, namespace)));
        }
    }
    ids.sort();
    ids.dedup();
    ids
}

/// Names are unique only within a configuration, so the address has to agree as well.
fn is_blamed(hook: &Hook, name: &str, failure: &Failure) -> bool {
    let address = match &hook.webhook.backend {
        Backend::Service(service) => format!("//{}.{}.svc", service.name, service.namespace),
        Backend::Url(host) => format!("//{host}"),
    };
    let agrees = failure.message.contains(&address) || !failure.message.contains("https://");
    hook.webhook.name == name && hook.webhook.fails_closed && agrees
}

/// `namespace` is the one to exempt, if there is one.
pub fn finding(cx: &CachedContext, hook: &Hook, namespace: Option<&Object>) -> Finding {
    let Hook {
        configuration,
        webhook,
    } = *hook;
    let kind = ChangeKind::Exempt {
        webhook: webhook.name.clone(),
    };
    let aftermath = namespace.and_then(|namespace| {
        let applies = exemption::applies(&webhook.namespace_selector, namespace);
        exemption::aftermath(cx, configuration, &kind, namespace, false, applies)
    });
    if let Some(pending) = &aftermath
        && pending.cause() == Cause::Waiting
    {
        return pending.clone();
    }
    // Deleting a configuration removes all its webhooks, so every one of them must be dead.
    let mut backends = configuration
        .webhooks()
        .into_iter()
        .flatten()
        .map(|webhook| &webhook.backend);
    let removable = backends.all(|backend| backend::health(cx, backend) == Health::ServiceGone);
    let problem = Problem::WebhookDown {
        name: webhook.name.clone(),
        backend: webhook.backend.clone(),
        health: backend::health(cx, &webhook.backend),
        removable,
        fails_closed: webhook.fails_closed,
    };
    let exempt = namespace.map(|namespace| Action::Exempt {
        webhook: webhook.name.clone(),
        namespace: namespace.id.clone(),
    });
    let finding = aftermath.unwrap_or_else(|| {
        Finding::new(problem, &configuration.id, &webhook.name)
            .evidence([Evidence::FailurePolicy {
                fails_closed: webhook.fails_closed,
            }])
            .evidence(backend::lack_of_nodes(
                cx,
                backend::health(cx, &webhook.backend),
            ))
            .repair(exempt.map(|action| Remedy::new(action, configuration)))
    });
    if removable {
        finding.repair([Remedy::new(Action::DeleteDead, configuration)])
    } else {
        finding
    }
}

/// A webhook that is plainly down, whether or not anything waits on it.
pub fn standing(cx: &CachedContext, hook: &Hook) -> Option<Finding> {
    if !backend::health(cx, &hook.webhook.backend).is_down() {
        return None;
    }
    let finding = finding(cx, hook, None);
    Some(if hook.webhook.fails_closed {
        finding
    } else {
        finding.severity(Severity::Low)
    })
}

/// Adds the dead webhooks of a configuration that is a target itself.
pub fn named(case: &mut TargetDiagnosis, configuration: &Object) {
    let cx = case.cx;
    for webhook in configuration.webhooks().into_iter().flatten() {
        if let Some(finding) = standing(
            cx,
            &Hook {
                configuration,
                webhook,
            },
        ) {
            case.add(finding);
        }
    }
}
