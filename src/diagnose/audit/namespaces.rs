//! `leftover-namespace`: an Active namespace that was made for an object that no longer exists.

use std::collections::BTreeSet;

use crate::catalog::Rule;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::text::after;
use crate::model::{
    Evidence, FailureKind, Finding, Object, Problem, Resource, Scope, Severity, Suggestion,
    is_system_namespace,
};

pub fn find(case: &mut TargetDiagnosis, namespaces: &[&Object]) {
    let cx = case.cx;
    let settled = |namespace: &&Object| {
        let old_enough = namespace
            .created
            .is_some_and(|created| after(created, cx.settings.grace) <= cx.now());
        old_enough && !namespace.is_deleting() && !is_system_namespace(&namespace.id.name)
    };
    for rule in &cx.settings.catalog.rules {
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
            .filter(settled)
            .filter(|n| rule.applies_to(n))
            .collect();
        if !marked.is_empty() {
            judge(case, rule, &marked);
        }
    }
}

fn judge(case: &mut TargetDiagnosis, rule: &Rule, marked: &[&Object]) {
    let view = case.cx.view;
    let lists: Vec<_> = rule
        .owners
        .iter()
        .map(|owner| Some((owner, view.all(&owner.resource).complete()?)))
        .collect();
    // The owner could be among what was not read.
    let Some(lists) = lists.into_iter().collect::<Option<Vec<_>>>() else {
        return;
    };
    let unserved = rule
        .owners
        .iter()
        .find(|owner| view.discovery().find(&owner.resource).is_none());
    if let Some(owner) = unserved.filter(|_| !rule.owners_may_be_uninstalled) {
        let message = format!(
            "rule {} names a type that the cluster lacks; correct it, or set ownersMayBeUninstalled",
            rule.name
        );
        view.gap(&owner.resource, FailureKind::NotFound, &message);
        return;
    }
    let mut claimed = BTreeSet::new();
    for (owner, listed) in &lists {
        for object in *listed {
            claimed.extend(
                owner
                    .claims
                    .iter()
                    .map(|path| object.values(path.as_str()))
                    .find(|names| !names.is_empty())
                    .into_iter()
                    .flatten(),
            );
        }
    }
    let types: Vec<Resource> = rule
        .owners
        .iter()
        .map(|owner| owner.resource.clone())
        .collect();
    let uninstalled = rule
        .owners
        .iter()
        .all(|owner| view.discovery().find(&owner.resource).is_none());
    for namespace in marked
        .iter()
        .filter(|namespace| !claimed.contains(&namespace.id.name))
    {
        let at = |path: &Option<crate::model::FieldPath>| {
            path.as_ref()
                .and_then(|path| namespace.value(path.as_str()))
        };
        let names_a_live_owner = lists.iter().any(|(owner, listed)| {
            let (name, home) = (at(&owner.name_from), at(&owner.namespace_from));
            listed.iter().any(|object| {
                Some(&*object.id.name) == name && (home.is_none() || object.id.ns() == home)
            })
        });
        if names_a_live_owner {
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
