//! RBAC read backwards: who may write to a type, and which projects' types an account was given.

use std::collections::HashMap;

use k8s_openapi::api::rbac::v1::{PolicyRule, Subject};

use super::names::words;
use crate::model::resource::is_built_in;
use crate::model::{Object, Resource};

/// Operators add their types to these roles, which people and pipelines then hold.
const PUBLIC_ROLES: [&str; 3] = ["admin", "edit", "cluster-admin"];

/// The last word of a role that an operator ships for people.
const FOR_PEOPLE: [&str; 6] = ["admin", "edit", "editor", "user", "view", "viewer"];

/// The verbs, either of which can remove a finalizer.
pub const WRITE: &[&str] = &["update", "patch"];

/// A service account's namespace and name. `*` stands for any.
pub type Account<'a> = (&'a str, &'a str);

/// How a role covers a type, least telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RuleSpecificity {
    /// Among all types, or by a role that is meant for anybody.
    Broad,
    Specific,
    /// All of the type's API group.
    Group,
    /// Its status too, which is what the type's own controller asks for.
    Keeper,
    /// Its finalizers, by name.
    Releaser,
}

/// A right to a type, with the binding that gives it.
#[derive(Clone, Copy)]
pub struct Grant<'a> {
    pub reach: RuleSpecificity,
    pub binding: &'a Object,
    /// Its role only gathers what other roles give.
    pub is_aggregated: bool,
}

/// A Role or ClusterRole, with the bindings that refer to it.
struct Role<'a> {
    object: &'a Object,
    bindings: Vec<&'a Object>,
}

/// The cluster's roles and bindings, joined.
pub struct Rbac<'a> {
    roles: Vec<Role<'a>>,
    /// The roles that each account holds by name, each with its binding.
    held: HashMap<Account<'a>, Vec<(&'a Object, &'a Object)>>,
    /// All of them were read, so a right that is not here is held by nobody.
    pub complete: bool,
}

/// Every grant of one right, by account.
pub struct Writers<'a>(HashMap<Account<'a>, Vec<Grant<'a>>>);

fn rules(role: &Object) -> impl Iterator<Item = &PolicyRule> {
    role.rules().into_iter().flatten()
}

fn allows(rule: &PolicyRule, verbs: &[&str]) -> bool {
    rule.verbs
        .iter()
        .any(|verb| verb == "*" || verbs.contains(&verb.as_str()))
}

fn is_public(role: &Object) -> bool {
    role.id.ns().is_none() && PUBLIC_ROLES.contains(&role.id.name.as_str())
}

fn accounts(binding: &Object) -> impl Iterator<Item = Account<'_>> {
    let subjects = binding
        .binding()
        .into_iter()
        .flat_map(|facts| &facts.subjects);
    subjects.filter_map(|subject| account(subject, binding.id.ns()))
}

fn account<'a>(subject: &'a Subject, binding_namespace: Option<&'a str>) -> Option<Account<'a>> {
    match (subject.kind.as_str(), subject.name.as_str()) {
        ("ServiceAccount", name) => {
            Some((subject.namespace.as_deref().or(binding_namespace)?, name))
        }
        ("User", name) => name.strip_prefix("system:serviceaccount:")?.split_once(':'),
        ("Group", "system:serviceaccounts" | "system:authenticated") => Some(("*", "*")),
        ("Group", name) => Some((name.strip_prefix("system:serviceaccounts:")?, "*")),
        _ => None,
    }
}

fn names_group(rule: &PolicyRule, wanted: &str) -> bool {
    rule.api_groups
        .iter()
        .flatten()
        .any(|group| group == wanted)
}

/// A rule for single objects of a built-in type is for a program's own lock or certificate.
fn is_for_own_objects(rule: &PolicyRule, resource: &Resource) -> bool {
    let names_objects = rule
        .resource_names
        .as_ref()
        .is_some_and(|names| !names.is_empty());
    names_objects && is_built_in(&resource.group)
}

/// How specifically a role gives one of `verbs` on a type. `None` if it does not.
pub fn specificity(role: &Object, resource: &Resource, verbs: &[&str]) -> Option<RuleSpecificity> {
    let mut is_granted = false;
    let mut is_granted_by_group_name = false;
    let mut finest = RuleSpecificity::Specific;
    for rule in rules(role) {
        if !allows(rule, verbs) || is_for_own_objects(rule, resource) {
            continue;
        }
        let is_group_named = names_group(rule, &resource.group);
        if !is_group_named && !names_group(rule, "*") {
            continue;
        }
        for name in rule.resources.iter().flatten() {
            let (plural, subresource) = name.split_once('/').unwrap_or((name, ""));
            if plural != resource.plural && plural != "*" {
                continue;
            }
            // A right to the status makes a grant more telling, but is none by itself.
            if matches!(subresource, "" | "finalizers") {
                is_granted = true;
                is_granted_by_group_name |= is_group_named;
            }
            if is_group_named {
                finest = finest.max(entry_specificity(plural, subresource, resource));
            }
        }
    }
    if !is_granted {
        None
    } else if is_granted_by_group_name && !is_public(role) {
        Some(finest)
    } else {
        Some(RuleSpecificity::Broad)
    }
}

/// For one entry of `resources`, in a rule that names the type's API group.
fn entry_specificity(plural: &str, subresource: &str, resource: &Resource) -> RuleSpecificity {
    match (plural, subresource) {
        ("*", _) if is_built_in(&resource.group) => RuleSpecificity::Specific,
        ("*", _) => RuleSpecificity::Group,
        (_, "status") => RuleSpecificity::Keeper,
        (_, "finalizers") => RuleSpecificity::Releaser,
        _ => RuleSpecificity::Specific,
    }
}

/// Whether a role looks made for a program, and not for people or for Kubernetes itself.
fn is_for_program(role: &Object) -> bool {
    let name = &role.id.name;
    let last_word = words(name)
        .into_iter()
        .rfind(|word| !word.ends_with("role"));
    let is_for_people = last_word.is_some_and(|word| FOR_PEOPLE.contains(&word.as_str()));
    // A role that is aggregated into another needs no binding of its own.
    let is_aggregated = role.labels.keys().any(|key| key.contains("aggregate"));
    !name.starts_with("system:") && !is_aggregated && !is_for_people
}

/// The namespace and name of the role that a binding refers to.
fn role_ref(binding: &Object) -> Option<(Option<&str>, &str)> {
    let facts = binding.binding()?;
    let namespace = if facts.cluster_role {
        None
    } else {
        binding.id.ns()
    };
    Some((namespace, facts.role.as_str()))
}

/// The custom API groups in which a role lets its holder change something.
pub fn groups(role: &Object) -> impl Iterator<Item = &str> {
    let writing = rules(role).filter(|rule| allows(rule, WRITE) && !is_public(role));
    writing
        .flat_map(|rule| rule.api_groups.iter().flatten())
        .map(String::as_str)
        .filter(|group| !is_built_in(group))
}

impl<'a> Rbac<'a> {
    pub fn new(
        roles: impl Iterator<Item = &'a Object>,
        bindings: impl Iterator<Item = &'a Object>,
        complete: bool,
    ) -> Self {
        let mut roles: Vec<Role> = roles
            .map(|object| Role {
                object,
                bindings: Vec::new(),
            })
            .collect();
        let mut positions = HashMap::with_capacity(roles.len());
        for (position, role) in roles.iter().enumerate() {
            let id = &role.object.id;
            positions.insert((id.ns(), id.name.as_str()), position);
        }
        let mut held: HashMap<Account, Vec<_>> = HashMap::new();
        for binding in bindings {
            if let Some(key) = role_ref(binding)
                && let Some(&position) = positions.get(&key)
                && let Some(role) = roles.get_mut(position)
            {
                role.bindings.push(binding);
                for account in accounts(binding) {
                    held.entry(account)
                        .or_default()
                        .push((role.object, binding));
                }
            }
        }
        Self {
            roles,
            held,
            complete,
        }
    }

    pub fn writers(&self, resource: &Resource, verbs: &[&str]) -> Writers<'a> {
        let mut writers: HashMap<Account, Vec<Grant>> = HashMap::new();
        for role in &self.roles {
            let Some(of_role) = specificity(role.object, resource, verbs) else {
                continue;
            };
            for &binding in &role.bindings {
                for account in accounts(binding) {
                    // A right that every service account has identifies none of them.
                    let reach = if account.0 == "*" {
                        RuleSpecificity::Broad
                    } else {
                        of_role
                    };
                    writers.entry(account).or_default().push(Grant {
                        reach,
                        binding,
                        is_aggregated: role.object.is_aggregated_role(),
                    });
                }
            }
        }
        Writers(writers)
    }

    /// The roles that were bound to this very account, each with its binding.
    pub fn held_by(&self, account: Account<'a>) -> &[(&'a Object, &'a Object)] {
        self.held.get(&account).map_or(&[], Vec::as_slice)
    }

    /// The same roles, without their bindings.
    pub fn roles_of(&self, account: Account<'a>) -> impl Iterator<Item = &'a Object> {
        self.held_by(account).iter().map(|(role, _)| *role)
    }

    /// The roles for this very type that look made for a program, and that nobody holds.
    pub fn unbound(&self, resource: &Resource) -> Vec<&'a Object> {
        let mut unbound = Vec::new();
        for role in &self.roles {
            if role.bindings.is_empty()
                && specificity(role.object, resource, WRITE) > Some(RuleSpecificity::Broad)
                && is_for_program(role.object)
            {
                unbound.push(role.object);
            }
        }
        unbound
    }
}

impl<'a> Writers<'a> {
    pub fn grants(&self, (namespace, name): Account<'a>) -> impl Iterator<Item = Grant<'a>> {
        [(namespace, name), (namespace, "*"), ("*", "*")]
            .into_iter()
            .filter_map(|key| self.0.get(&key))
            .flatten()
            .copied()
    }

    /// The accounts that were given the right by name, in no order.
    pub fn accounts(&self) -> impl Iterator<Item = Account<'a>> {
        self.0.keys().copied().filter(|(_, name)| *name != "*")
    }
}
