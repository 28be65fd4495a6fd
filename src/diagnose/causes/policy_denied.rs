//! `policy-denied`: a working webhook or admission policy refuses the write, or spoils it.

use super::exemption;
use crate::diagnose::admission::policies;
use crate::diagnose::admission::webhooks::Hook;
use crate::diagnose::cached_context::CachedContext;
use crate::model::{
    Action, ChangeKind, Denier, Failure, Finding, HookRef, Object, Operation, Problem, Remedy,
    Speaker,
};

/// A webhook, or the binding of a policy.
struct Guard<'a> {
    object: &'a Object,
    hook: Option<Hook<'a>>,
}

/// The webhooks or policy bindings that may have refused a write.
pub struct Suspects<'a> {
    pub denier: Denier,
    guards: Vec<Guard<'a>>,
}

impl Guard<'_> {
    fn webhook(&self) -> Option<String> {
        self.hook.map(|hook| hook.webhook.name.clone())
    }

    fn applies_in(&self, namespace: &Object) -> bool {
        let selector = match (self.hook, self.object.policy_binding()) {
            (Some(hook), _) => &hook.webhook.namespace_selector,
            (None, Some(binding)) => &binding.namespace_selector,
            (None, None) => return true,
        };
        exemption::applies(selector, namespace)
    }

    fn aftermath(&self, cx: &CachedContext, namespace: &Object) -> Option<Finding> {
        let kind = self
            .webhook()
            .map_or(ChangeKind::ExemptBinding, |webhook| ChangeKind::Exempt {
                webhook,
            });
        exemption::aftermath(
            cx,
            self.object,
            &kind,
            namespace,
            true,
            self.applies_in(namespace),
        )
    }
}

fn reference(hook: &Hook) -> HookRef {
    HookRef {
        name: hook.webhook.name.clone(),
        configuration: Some(hook.configuration.id.clone()),
    }
}

fn of_hook<'a>(hook: &Hook<'a>) -> Guard<'a> {
    Guard {
        object: hook.configuration,
        hook: Some(*hook),
    }
}

fn of_binding(object: &Object) -> Guard<'_> {
    Guard { object, hook: None }
}

impl<'a> Suspects<'a> {
    /// Whom the server's message names. `hooks` are those that see the request.
    pub fn named(cx: &CachedContext<'a>, hooks: &[Hook<'a>], failure: &Failure) -> Option<Self> {
        if let Some(name) = failure.denying_webhook() {
            let hook = hooks
                .iter()
                .chain(cx.hooks())
                .find(|hook| hook.webhook.name == name);
            let denier = Denier::Webhook(hook.map_or_else(
                || HookRef {
                    name: name.into(),
                    configuration: None,
                },
                reference,
            ));
            return Some(Self {
                denier,
                guards: Vec::from_iter(hook.map(of_hook)),
            });
        }
        let name = failure.denying_policy()?;
        let mutating = !failure.message.contains("ValidatingAdmissionPolicy");
        let guards = policies::bindings(cx, name, mutating, failure.denying_binding())
            .into_iter()
            .map(of_binding)
            .collect();
        Some(Self {
            denier: Denier::Policy {
                name: name.into(),
                mutating,
            },
            guards,
        })
    }

    /// A mutator leaves no name in the error, so all that see the request are suspect.
    pub fn mutators(
        cx: &CachedContext<'a>,
        object: &Object,
        namespace: Option<&Object>,
        operation: &Operation,
    ) -> Self {
        let hooks = cx
            .hooks()
            .iter()
            .filter(|hook| hook.is_mutating() && hook.sees(object, None, operation));
        let policies = policies::mutators(cx, object, operation);
        let bindings = policies
            .iter()
            .flat_map(|name| policies::bindings(cx, name, true, None));
        let mut guards: Vec<Guard> = hooks.map(of_hook).chain(bindings.map(of_binding)).collect();
        if let Some(namespace) = namespace {
            guards.retain(|guard| {
                guard.applies_in(namespace) || guard.aftermath(cx, namespace).is_some()
            });
        }
        let hooks = guards
            .iter()
            .filter_map(|guard| guard.hook.as_ref())
            .map(reference)
            .collect();
        let policies = guards
            .iter()
            .filter_map(|guard| Some(guard.object.policy_binding()?.policy.clone()))
            .collect();
        Self {
            denier: Denier::Mutators(hooks, policies),
            guards,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.guards.is_empty()
    }

    pub fn first(&self) -> Option<&'a Object> {
        self.guards.first().map(|guard| guard.object)
    }
}

pub fn find(
    cx: &CachedContext,
    object: &Object,
    namespace: Option<&Object>,
    operation: &Operation,
    suspects: Suspects,
    failure: &Failure,
) -> Finding {
    let Suspects { denier, guards } = suspects;
    let mut exemptions = Vec::new();
    if let Some(namespace) = namespace.filter(|namespace| namespace.is_deleting()) {
        if let Some(finding) = guards
            .iter()
            .find_map(|guard| guard.aftermath(cx, namespace))
        {
            return finding.quoting(Speaker::Server, failure);
        }
        for guard in guards.iter().filter(|guard| guard.applies_in(namespace)) {
            let action = Action::Override {
                webhook: guard.webhook(),
                namespace: namespace.id.clone(),
            };
            exemptions.push(Remedy::new(action, guard.object));
        }
    }
    let problem = Problem::PolicyDenied {
        denier,
        operation: operation.clone(),
        exemptable: !exemptions.is_empty(),
    };
    Finding::new(problem, &object.id, &operation.to_string())
        .quoting(Speaker::Server, failure)
        .repair(exemptions)
}
