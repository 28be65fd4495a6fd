//! Which admission webhooks the API server would call for a request.

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;

use crate::model::resource::{MUTATING_WEBHOOKS, NAMESPACES, VALIDATING_WEBHOOKS};
use crate::model::{ApiType, Object, ObjectRef, Operation, Webhook, selects};
use crate::snapshot::View;

/// A webhook, with the configuration that holds it.
#[derive(Clone, Copy)]
pub struct Hook<'a> {
    pub configuration: &'a Object,
    pub webhook: &'a Webhook,
}

/// Every webhook, the mutating ones first, as the server calls them.
pub fn all<'a>(view: &View<'a>) -> Vec<Hook<'a>> {
    let mut hooks = Vec::new();
    for resource in [&MUTATING_WEBHOOKS, &VALIDATING_WEBHOOKS] {
        for configuration in view.all(resource).allow_partial() {
            for webhook in configuration.webhooks().into_iter().flatten() {
                hooks.push(Hook {
                    configuration,
                    webhook,
                });
            }
        }
    }
    hooks
}

/// The fail-closed webhooks that must answer before an object in this namespace, or the namespace itself, can go.
pub fn on_the_way_out<'a>(
    hooks: &[Hook<'a>],
    object: &Object,
    namespace: &Object,
) -> Vec<Hook<'a>> {
    let mut operations = Vec::new();
    if let Some(finalizer) = object.finalizers.first() {
        operations.push(Operation::Release(finalizer.clone()));
    }
    if object.id.is(&NAMESPACES) {
        operations.push(Operation::Finalize);
    }
    operations.push(Operation::Delete);

    let mut found = Vec::new();
    for hook in hooks.iter().filter(|hook| hook.webhook.fails_closed) {
        if operations
            .iter()
            .any(|operation| hook.sees(object, Some(namespace), operation))
        {
            found.push(*hook);
        }
    }
    found
}

impl Hook<'_> {
    pub fn is_mutating(&self) -> bool {
        self.configuration.id.is(&MUTATING_WEBHOOKS)
    }

    /// Whether the request reaches this webhook, CEL match conditions aside. `namespace` is the object's Namespace.
    pub fn sees(&self, object: &Object, namespace: Option<&Object>, operation: &Operation) -> bool {
        // The server calls no webhook about webhook configurations, so that they can always be mended.
        !object.id.is(&MUTATING_WEBHOOKS)
            && !object.id.is(&VALIDATING_WEBHOOKS)
            && self
                .webhook
                .rules
                .iter()
                .any(|rule| covers(rule, &object.id, operation, self.webhook.exact_version))
            && namespace.is_none_or(|namespace| {
                selects(&self.webhook.namespace_selector, &namespace.labels)
            })
            && selects(&self.webhook.object_selector, &object.labels)
    }

    /// Whether it may be called on the way out of an object of this type, in this Namespace.
    pub fn may_see(&self, of: &ApiType, namespace: &Object) -> bool {
        let id = ObjectRef {
            namespace: Some(namespace.id.name.clone()),
            ..ObjectRef::unread(&of.resource, &of.kind, "")
        };
        let mut rules = self.webhook.rules.iter();
        selects(&self.webhook.namespace_selector, &namespace.labels)
            && rules.any(|rule| {
                covers(rule, &id, &Operation::Delete, false)
                    || covers(rule, &id, &Operation::Update, false)
            })
    }
}

pub fn covers(
    rule: &RuleWithOperations,
    id: &ObjectRef,
    operation: &Operation,
    exact_version: bool,
) -> bool {
    let (verb, subresource) = match operation {
        Operation::Delete | Operation::ForceDelete => ("DELETE", ""),
        Operation::Release(_) | Operation::Update => ("UPDATE", ""),
        Operation::Finalize => ("UPDATE", "finalize"),
    };
    let scope = if id.namespace.is_some() {
        "Namespaced"
    } else {
        "Cluster"
    };
    let version = id.api_version.rsplit('/').next().unwrap_or_default();
    any_matches(rule.operations.as_deref(), verb)
        && any_matches(rule.api_groups.as_deref(), &id.resource.group)
        && (!exact_version || any_matches(rule.api_versions.as_deref(), version))
        && rule
            .scope
            .as_ref()
            .is_none_or(|pattern| is_match(pattern, scope))
        && rule.resources.iter().flatten().any(|pattern| {
            let (resource, sub) = pattern.split_once('/').unwrap_or((pattern, ""));
            is_match(resource, &id.resource.plural) && is_match(sub, subresource)
        })
}

fn is_match(pattern: &str, value: &str) -> bool {
    pattern == "*" || pattern == value
}

fn any_matches(patterns: Option<&[String]>, value: &str) -> bool {
    patterns
        .unwrap_or_default()
        .iter()
        .any(|pattern| is_match(pattern, value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn covered(changes: serde_json::Value, operation: Operation, exact: bool) -> bool {
        let mut rule = json!({"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"]});
        rule.as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        covers(
            &serde_json::from_value(rule).unwrap(),
            &ObjectRef::unread(&NAMESPACES, "Namespace", "a"),
            &operation,
            exact,
        )
    }

    #[test]
    fn a_star_misses_subresources_and_star_slash_star_covers_everything() {
        assert!(covered(json!({}), Operation::Delete, false));
        assert!(!covered(json!({}), Operation::Finalize, false));
        assert!(covered(
            json!({"resources": ["*/*"]}),
            Operation::Finalize,
            false
        ));
        assert!(covered(
            json!({"resources": ["*/*"]}),
            Operation::Delete,
            false
        ));
        assert!(!covered(
            json!({"resources": ["namespaces/status"]}),
            Operation::Finalize,
            false
        ));
    }

    #[test]
    fn operation_scope_and_version_narrow_a_rule() {
        assert!(!covered(
            json!({"operations": ["DELETE"]}),
            Operation::Release("a".into()),
            false
        ));
        assert!(!covered(
            json!({"scope": "Namespaced"}),
            Operation::Delete,
            false
        ));
        assert!(!covered(
            json!({"apiVersions": ["v2"]}),
            Operation::Delete,
            true
        ));
        assert!(covered(
            json!({"apiVersions": ["v2"]}),
            Operation::Delete,
            false
        ));
    }
}
