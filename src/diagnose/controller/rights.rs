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

#[derive(Clone, Copy)]
pub struct Grant<'a> {
    pub reach: RuleSpecificity,
    pub binding: &'a Object,
}

struct Role<'a> {
    object: &'a Object,
    bindings: Vec<&'a Object>,
}

pub struct Rbac<'a> {
    roles: Vec<Role<'a>>,
    /// The roles that each account holds by name, each with its binding.
    held: HashMap<Account<'a>, Vec<(&'a Object, &'a Object)>>,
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

/// How far a role gives one of `verbs` on a type.
pub fn reach(role: &Object, resource: &Resource, verbs: &[&str]) -> Option<RuleSpecificity> {
    let (mut whole, mut finest) = (None, RuleSpecificity::Specific);
    // A rule for single objects of a built-in type is for a program's own lock or certificate.
    let is_narrow = |rule: &PolicyRule| {
        rule.resource_names
            .as_ref()
            .is_some_and(|names| !names.is_empty())
            && is_built_in(&resource.group)
    };
    for rule in rules(role).filter(|rule| allows(rule, verbs) && !is_narrow(rule)) {
        let has_group = |wanted: &str| {
            rule.api_groups
                .iter()
                .flatten()
                .any(|group| group == wanted)
        };
        let reach = if has_group(&resource.group) {
            RuleSpecificity::Specific
        } else {
            RuleSpecificity::Broad
        };
        for name in rule
            .resources
            .iter()
            .flatten()
            .filter(|_| reach == RuleSpecificity::Specific || has_group("*"))
        {
            let (plural, part) = name.split_once('/').unwrap_or((name, ""));
            if plural == resource.plural || plural == "*" {
                finest = finest.max(match (plural, part) {
                    _ if reach == RuleSpecificity::Broad => reach,
                    ("*", _) if is_built_in(&resource.group) => reach,
                    ("*", _) => RuleSpecificity::Group,
                    (_, "status") => RuleSpecificity::Keeper,
                    (_, "finalizers") => RuleSpecificity::Releaser,
                    _ => reach,
                });
                whole = whole.max(matches!(part, "" | "finalizers").then_some(reach));
            }
        }
    }
    whole.map(|reach| match reach {
        _ if is_public(role) => RuleSpecificity::Broad,
        RuleSpecificity::Specific => finest,
        reach => reach,
    })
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
        let name = |role: &'a Object| (role.id.ns(), role.id.name.as_str());
        let positions: HashMap<_, usize> = roles
            .iter()
            .enumerate()
            .map(|(index, role)| (name(role.object), index))
            .collect();
        let mut held: HashMap<Account, Vec<_>> = HashMap::new();
        for object in bindings {
            let wanted = object.binding().map(|binding| {
                (
                    object.id.ns().filter(|_| !binding.cluster_role),
                    binding.role.as_str(),
                )
            });
            if let Some(role) = wanted.and_then(|wanted| roles.get_mut(*positions.get(&wanted)?)) {
                role.bindings.push(object);
                accounts(object).for_each(|account| {
                    held.entry(account).or_default().push((role.object, object))
                });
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
            let Some(reach) = reach(role.object, resource, verbs) else {
                continue;
            };
            for &binding in &role.bindings {
                for account in accounts(binding) {
                    let reach = if account.0 == "*" {
                        RuleSpecificity::Broad
                    } else {
                        reach
                    };
                    writers
                        .entry(account)
                        .or_default()
                        .push(Grant { reach, binding });
                }
            }
        }
        Writers(writers)
    }

    /// The roles that were bound to this very account, each with its binding.
    pub fn held_by(&self, account: Account<'a>) -> &[(&'a Object, &'a Object)] {
        self.held.get(&account).map_or(&[], Vec::as_slice)
    }

    /// The roles for this very type that look made for a program, and that nobody holds.
    pub fn unbound(&self, resource: &Resource) -> Vec<&'a Object> {
        let is_for_program = |role: &Object| {
            let last = words(&role.id.name)
                .into_iter()
                .rfind(|word| !word.ends_with("role"));
            !role.id.name.starts_with("system:")
                && !role.labels.keys().any(|key| key.contains("aggregate"))
                && !last.is_some_and(|word| FOR_PEOPLE.contains(&word.as_str()))
        };
        let unbound = self
            .roles
            .iter()
            .filter(|role| role.bindings.is_empty())
            .map(|role| role.object);
        unbound
            .filter(|role| {
                reach(role, resource, WRITE) > Some(RuleSpecificity::Broad) && is_for_program(role)
            })
            .collect()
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
