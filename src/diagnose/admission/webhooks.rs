//! Which admission webhooks the API server would call for a request.

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;

use crate::model::resource::{MUTATING_WEBHOOKS, NAMESPACES, VALIDATING_WEBHOOKS};
use crate::model::{Object, ObjectRef, Operation, Webhook, selects};
use crate::snapshot::View;

#[derive(Clone, Copy)]
pub struct Hook<'a> {
    pub configuration: &'a Object,
    pub webhook: &'a Webhook,
}

/// Every webhook, the mutating ones first, as the server calls them.
pub fn all<'a>(view: &View<'a>) -> Vec<Hook<'a>> {
    let configurations = [&MUTATING_WEBHOOKS, &VALIDATING_WEBHOOKS]
        .map(|resource| view.all(resource).allow_partial());
    let hooks = |configuration: &'a Object| {
        configuration
            .webhooks()
            .into_iter()
            .flatten()
            .map(move |webhook| Hook {
                configuration,
                webhook,
            })
    };
    configurations
        .into_iter()
        .flatten()
        .flat_map(hooks)
        .collect()
}

/// The fail-closed webhooks that must answer before an object in this namespace, or the namespace itself, can go.
pub fn on_the_way_out<'a>(
    hooks: &[Hook<'a>],
    object: &Object,
    namespace: &Object,
) -> Vec<Hook<'a>> {
    let release = object
        .finalizers
        .first()
        .map(|finalizer| Operation::Release(finalizer.clone()));
    let finalize = object.id.is(&NAMESPACES).then_some(Operation::Finalize);
    let operations: Vec<Operation> = release
        .into_iter()
        .chain(finalize)
        .chain([Operation::Delete])
        .collect();
    let stands_in_the_way = |hook: &Hook| {
        operations
            .iter()
            .any(|operation| hook.sees(object, Some(namespace), operation))
    };
    hooks
        .iter()
        .copied()
        .filter(|hook| hook.webhook.fails_closed && stands_in_the_way(hook))
        .collect()
}

impl Hook<'_> {
    pub fn is_mutating(&self) -> bool {
        self.configuration.id.is(&MUTATING_WEBHOOKS)
    }

    /// Whether the request reaches this webhook, CEL match conditions aside. `home` is the object's Namespace.
    pub fn sees(&self, object: &Object, home: Option<&Object>, operation: &Operation) -> bool {
        // The server calls no webhook about webhook configurations, so that they can always be mended.
        !object.id.is(&MUTATING_WEBHOOKS)
            && !object.id.is(&VALIDATING_WEBHOOKS)
            && self
                .webhook
                .rules
                .iter()
                .any(|rule| covers(rule, &object.id, operation, self.webhook.exact_version))
            && home.is_none_or(|namespace| {
                selects(&self.webhook.namespace_selector, &namespace.labels)
            })
            && selects(&self.webhook.object_selector, &object.labels)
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
    let is = |pattern: &str, value: &str| pattern == "*" || pattern == value;
    let has = |list: &Option<Vec<String>>, value: &str| {
        list.iter().flatten().any(|pattern| is(pattern, value))
    };
    let scope = if id.namespace.is_some() {
        "Namespaced"
    } else {
        "Cluster"
    };
    has(&rule.operations, verb)
        && has(&rule.api_groups, &id.resource.group)
        && (!exact_version
            || has(
                &rule.api_versions,
                id.api_version.rsplit('/').next().unwrap_or_default(),
            ))
        && rule.scope.as_ref().is_none_or(|pattern| is(pattern, scope))
        && rule.resources.iter().flatten().any(|pattern| {
            let (resource, sub) = pattern.split_once('/').unwrap_or((pattern, ""));
            is(resource, &id.resource.plural) && is(sub, subresource)
        })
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
