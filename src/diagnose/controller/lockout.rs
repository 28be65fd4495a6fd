//! A running controller that lacks a right, and the command that gives it that.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::finder::Finder;
use super::judgement::{Judgement, Lockout};
use super::observe::{Found, ObservedMatch, account_of};
use super::rights::RuleSpecificity;
use crate::diagnose::context::Context;
use crate::diagnose::search_cache::AccessScope;
use crate::model::{Evidence, NamespacedName, Object, Resource, Suggestion};

/// The API server's words for what RBAC does not allow. Only what a name can hold is taken from them.
static DENIAL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(concat!(
        r#"User "system:serviceaccount:([a-z0-9-]+):([a-z0-9.-]+)" "#,
        r#"cannot (get|list|watch|create|update|patch|delete|deletecollection) "#,
        r#"resource "([a-z0-9]+)(/[a-z]+)?" in API group "([a-z0-9.-]*)"(?: in the namespace "([a-z0-9-]+)")?"#,
    ))
    .ok()
});

pub fn find(
    cx: &Context,
    finder: &Finder,
    object: &Object,
    found: &Found,
    judgement: &Judgement,
) -> Option<Lockout> {
    let (_, best) = found.liveliest()?;
    let account = account_of(&best.object)?;
    let sealed = object.id.ns().is_some_and(|name| cx.is_terminating(name));
    let mut quotes = judgement.verdict.evidence.iter();
    let grant = if lacks_the_object(finder, object, found, best, &account, sealed) {
        let namespace = object.id.ns().filter(|_| !sealed);
        grant_the_type(&object.id.resource, &account, best.role.as_ref(), namespace)
    } else {
        quotes.find_map(|quote| grant_what_was_denied(cx, quote, &account))?
    };
    // Rights for the wrong account would be a hole in the cluster, so a mere likeness of names is not enough.
    let workloads = found.matches.iter().filter(|matched| !matched.is_lease());
    let is_certain = best.is_certain && workloads.count() == 1;
    Some(Lockout {
        grant: is_certain.then_some(grant),
        sealed,
    })
}

/// Whether RBAC shows that it may not change the object, and that RBAC is where it gets its rights from.
fn lacks_the_object(
    finder: &Finder,
    object: &Object,
    found: &Found,
    best: &ObservedMatch,
    account: &NamespacedName,
    sealed: bool,
) -> bool {
    if best.access == AccessScope::Here || !found.has_all_rbac() {
        return false;
    }
    // A namespace's RoleBindings go with it. A workload on the default account, with no role anywhere, never had one.
    if sealed {
        return best.access == AccessScope::Elsewhere || account.name != "default";
    }
    // Otherwise it was given the type, and only lacks the verb.
    let readers = finder
        .index()
        .rbac
        .writers(&object.id.resource, &["list", "watch"]);
    readers
        .grants((&account.namespace, &account.name))
        .any(|grant| {
            grant.reach > RuleSpecificity::Broad
                && grant
                    .binding
                    .id
                    .ns()
                    .is_none_or(|own| Some(own) == object.id.ns())
        })
}

/// With no `namespace` it holds everywhere: a Terminating one takes no new RoleBinding.
fn grant_the_type(
    resource: &Resource,
    account: &NamespacedName,
    role: Option<&String>,
    namespace: Option<&str>,
) -> Suggestion {
    let name = format!("unwedge-{}-{}", account.namespace, account.name);
    match role {
        Some(role) => bind(&name, role, account, namespace),
        None => {
            let resources = format!("{resource},{resource}/status,{resource}/finalizers");
            grant(
                &name,
                "get,list,watch,update,patch",
                &resources,
                account,
                namespace,
            )
        }
    }
}

/// The one right that the controller's own error names, if that is about its account.
fn grant_what_was_denied(
    cx: &Context,
    quote: &Evidence,
    account: &NamespacedName,
) -> Option<Suggestion> {
    let Evidence::Quote(_, text) = quote else {
        return None;
    };
    let parts = DENIAL.as_ref()?.captures(text)?;
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    if (part(1), part(2)) != (&account.namespace, &account.name) {
        return None;
    }
    let (verb, resource) = (part(3), Resource::new(part(6), part(4)));
    let namespace = Some(part(7)).filter(|name| !name.is_empty());
    let is_sealed = namespace.is_some_and(|name| cx.is_terminating(name));
    // No right makes a Terminating namespace take a new object.
    if is_sealed && verb == "create" {
        return None;
    }
    let name = format!("unwedge-{}-{verb}-{}", account.name, resource.plural);
    let resources = format!("{resource}{}", part(5));
    Some(grant(
        &name,
        verb,
        &resources,
        account,
        namespace.filter(|_| !is_sealed),
    ))
}

fn grant(
    name: &str,
    verbs: &str,
    resources: &str,
    account: &NamespacedName,
    namespace: Option<&str>,
) -> Suggestion {
    Suggestion::kubectl_create("clusterrole", name)
        .with([format!("--verb={verbs}"), format!("--resource={resources}")])
        .followed_by(bind(name, name, account, namespace))
}

fn bind(name: &str, role: &str, account: &NamespacedName, namespace: Option<&str>) -> Suggestion {
    let binding = match namespace {
        Some(namespace) => Suggestion::kubectl_create("rolebinding", name).with(["-n", namespace]),
        None => Suggestion::kubectl_create("clusterrolebinding", name),
    };
    binding.with([
        format!("--clusterrole={role}"),
        format!("--serviceaccount={}:{}", account.namespace, account.name),
    ])
}
