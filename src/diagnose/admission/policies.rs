//! Admission policies and their bindings. What a policy's expressions decide, only the server can say.

use super::webhooks::covers;
use crate::diagnose::context::Context;
use crate::model::resource::{
    MUTATING_POLICIES, MUTATING_POLICY_BINDINGS, VALIDATING_POLICY_BINDINGS,
};
use crate::model::{Object, Operation};
use crate::snapshot::{Depth, List};

fn lists<'a>(cx: &Context<'a>, depth: Depth) -> [List<'a>; 2] {
    [&VALIDATING_POLICY_BINDINGS, &MUTATING_POLICY_BINDINGS]
        .map(|of| cx.view.ignoring_gaps(|| cx.view.list(of, None, depth)))
}

/// Whether any policy is bound, or that cannot be known. While it has only been asked, none is.
pub fn may_apply(cx: &Context) -> bool {
    lists(cx, Depth::Metadata)
        .into_iter()
        .any(|list| !list.is_pending() && list.complete().is_none_or(|all| !all.is_empty()))
}

/// The bindings of one policy, or the one of them that is named.
pub fn bindings<'a>(
    cx: &Context<'a>,
    policy: &str,
    mutating: bool,
    name: Option<&str>,
) -> Vec<&'a Object> {
    let [validating, mutators] = lists(cx, Depth::Full);
    let list = if mutating { mutators } else { validating };
    let mut found = Vec::new();
    for binding in list.allow_partial() {
        let binds_policy = binding
            .policy_binding()
            .is_some_and(|bound| bound.policy == policy);
        if binds_policy && name.is_none_or(|name| name == binding.id.name) {
            found.push(binding);
        }
    }
    found
}

/// The names of the bound mutating policies whose rules cover an operation.
pub fn mutators(cx: &Context, object: &Object, operation: &Operation) -> Vec<String> {
    let policies = cx.view.ignoring_gaps(|| cx.view.all(&MUTATING_POLICIES));
    let mut names = Vec::new();
    for policy in policies.allow_partial() {
        let mut rules = policy.policy_rules().into_iter().flatten();
        let sees = rules.any(|rule| covers(rule, &object.id, operation, false));
        if sees && !bindings(cx, &policy.id.name, true, None).is_empty() {
            names.push(policy.id.name.clone());
        }
    }
    names
}
