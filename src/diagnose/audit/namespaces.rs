//! `leftover-namespace`: an Active namespace that was made for an object that no longer exists.

use std::collections::BTreeSet;

use crate::catalog::Rule;
use crate::diagnose::context::Context;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::text::after;
use crate::model::{
    Evidence, FailureKind, FieldPath, Finding, Object, Problem, Resource, Scope, Severity,
    Suggestion, is_system_namespace,
};

pub fn find(case: &mut TargetDiagnosis, namespaces: &[&Object]) {
    let cx = case.cx;
    for rule in &cx.settings.catalog.rules {
        // A snapshot keeps only the fields that the rules named when it was taken.
        if namespaces
            .iter()
            .any(|namespace| !rule.can_judge(namespace))
        {
            cx.view.gap(
                &format!("rule {}", rule.name),
                FailureKind::NotInFile,
                "the snapshot was taken without this rule",
            );
            continue;
        }
        let marked: Vec<&Object> = namespaces
            .iter()
            .copied()
            .filter(|namespace| is_settled(cx, namespace))
            .filter(|namespace| rule.applies_to(namespace))
            .collect();
        if !marked.is_empty() {
            judge(case, rule, &marked);
        }
    }
}

fn is_settled(cx: &Context, namespace: &Object) -> bool {
    let old_enough = namespace
        .created
        .is_some_and(|created| after(created, cx.settings.grace) <= cx.now());
    old_enough && !namespace.is_deleting() && !is_system_namespace(&namespace.id.name)
}

/// Reports those of the namespaces that a rule marks which no owner accounts for.
fn judge(case: &mut TargetDiagnosis, rule: &Rule, marked: &[&Object]) {
    let view = case.cx.view;
    let lists: Vec<_> = rule
        .owners
        .iter()
        .map(|owner| view.all(&owner.resource).complete())
        .collect();
    // The owner could be among what was not read.
    let Some(lists) = lists.into_iter().collect::<Option<Vec<_>>>() else {
        return;
    };
    let unserved = rule
        .owners
        .iter()
        .find(|owner| view.discovery().find(&owner.resource).is_none());
    if let Some(owner) = unserved
        && !rule.owners_may_be_uninstalled
    {
        let message = format!(
            "rule {} names a type that the cluster lacks; correct it, or set ownersMayBeUninstalled",
            rule.name
        );
        view.gap(&owner.resource, FailureKind::NotFound, &message);
        return;
    }
    let claimed = claimed_namespaces(rule, &lists);
    let types: Vec<Resource> = rule
        .owners
        .iter()
        .map(|owner| owner.resource.clone())
        .collect();
    let uninstalled = rule
        .owners
        .iter()
        .all(|owner| view.discovery().find(&owner.resource).is_none());
    for namespace in marked {
        if claimed.contains(&namespace.id.name) || names_live_owner(rule, &lists, namespace) {
            continue;
        }
        let evidence = if uninstalled {
            Evidence::TypesUnserved(types.clone())
        } else {
            Evidence::Unclaimed(types.clone())
        };
        let problem = Problem::LeftoverNamespace {
            rule: rule.name.clone(),
            uninstalled,
        };
        let finding = Finding::new(problem, &namespace.id, "").severity(Severity::Medium);
        case.remark(
            finding
                .evidence([evidence])
                .suggest(Suggestion::unwedge("teardown", Scope::of(&namespace.id))),
        );
    }
}

/// The names of the namespaces that owners name. `lists` has the objects of each of the rule's owner types.
fn claimed_namespaces<'a>(rule: &Rule, lists: &[&'a [Object]]) -> BTreeSet<&'a String> {
    let mut claimed = BTreeSet::new();
    for (owner, listed) in rule.owners.iter().zip(lists) {
        for object in *listed {
            let mut values = owner.claims.iter().map(|path| object.values(path.as_str()));
            if let Some(names) = values.find(|names| !names.is_empty()) {
                claimed.extend(names);
            }
        }
    }
    claimed
}

/// Whether the namespace itself names an owner that is among `lists`.
fn names_live_owner(rule: &Rule, lists: &[&[Object]], namespace: &Object) -> bool {
    rule.owners.iter().zip(lists).any(|(owner, listed)| {
        let name = value_at(namespace, owner.name_from.as_ref());
        let owner_namespace = value_at(namespace, owner.namespace_from.as_ref());
        listed.iter().any(|object| {
            Some(&*object.id.name) == name
                && (owner_namespace.is_none() || object.id.ns() == owner_namespace)
        })
    })
}

fn value_at<'a>(object: &'a Object, path: Option<&FieldPath>) -> Option<&'a str> {
    object.value(path?.as_str())
}
