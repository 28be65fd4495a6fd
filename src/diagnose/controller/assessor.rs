//! The question that each candidate is held against, and the traits that a candidate shows in answer.

use super::candidate::Candidate;
use super::finalizer_info::FinalizerInfo;
use super::names::{Vendor, is_distinctive, squashed, words};
use super::rights::{self, Grant, RuleSpecificity, WRITE};
use super::shared_domain::writers_under;
use super::workload_index::{IndexedWorkload, WorkloadIndex};
use super::workload_names::{Part, WorkloadNames};
use crate::diagnose::context::Context;
use crate::diagnose::search_cache::AccessScope;
use crate::model::resource::is_built_in;
use crate::model::{Object, Resource};

/// The endings of host names that say nothing of a vendor.
const ENDINGS: [&str; 7] = ["com", "dev", "example", "net", "org", "run", "tech"];

/// One finalizer on one type, with what is worked out once for all candidates.
pub struct Assessor<'a, 's> {
    pub cx: &'s Context<'a>,
    pub index: &'s WorkloadIndex<'a>,
    pub resource: &'s Resource,
    /// In lower case.
    pub kind: String,
    pub info: &'s FinalizerInfo<'a>,
    /// The object's finalizers that other programs handle.
    pub rivals: &'s [FinalizerInfo<'a>],
    /// The vendor of the type's API group. `None` for a built-in type, which many programs may write to.
    pub group: Option<Vendor>,
    /// The words of the finalizer that could name a project.
    pub tokens: Vec<String>,
    /// A workload that is linked by a name has one of these in its outline.
    needles: Vec<String>,
    /// The roles for this type that nobody holds.
    pub unbound_roles: Vec<&'a Object>,
    /// Where several controllers live under the finalizer's domain, how many of them may write the type.
    pub shared_domain: Option<usize>,
}

/// What one candidate has to do with the question.
pub struct Traits<'a> {
    pub access: AccessScope,
    /// The most telling of its rules for the type, in the roles that it holds or has lost.
    pub specificity: Option<RuleSpecificity>,
    /// The custom API groups that it may write to.
    pub groups: Vec<&'a str>,
    /// It holds a Lease that is named after the finalizer or the type.
    pub holds_linked_lease: bool,
    /// How many of the finalizer's own words it is called by.
    pub affinity: usize,
    pub part: Part,
    /// An object of the type's own vendor owns it.
    pub is_operand: bool,
    /// It has the type from aggregated roles alone.
    pub is_aggregated: bool,
}

impl Traits<'_> {
    /// Whether it may write the type, if only in other namespaces or by a role that it has lost.
    pub fn has_rights(&self) -> bool {
        self.access != AccessScope::None
    }

    /// Whether a rule of its own names the type or the type's API group.
    pub fn has_specific_rule(&self) -> bool {
        self.specificity > Some(RuleSpecificity::Broad)
    }

    pub fn is_named_as_controller(&self) -> bool {
        self.part == Part::Controller
    }
}

/// The words of a text that could name a project.
fn tokens(text: &str) -> impl Iterator<Item = String> {
    words(text)
        .into_iter()
        .filter(|word| is_distinctive(word) && !ENDINGS.contains(&word.as_str()))
}

pub fn lease_resembles(lease: &Object, vendor: &Vendor) -> bool {
    vendor.is_in(&words(&lease.id.name)) || vendor.covers_host(&lease.id.name)
}

/// Whether the Lease's name is, or begins with, one that the catalog gives the controller.
pub fn is_catalogued_lease(lease: &Object, info: &FinalizerInfo) -> bool {
    let Some(known) = info.known else {
        return false;
    };
    let name = lease.id.name.as_str();
    let stems = name
        .match_indices('-')
        .filter_map(|(end, _)| name.get(..end));
    stems
        .chain([name])
        .any(|stem| known.controller.is_named(stem))
}

fn needles(
    info: &FinalizerInfo,
    group: &Option<Vendor>,
    finalizer_tokens: &[String],
) -> Vec<String> {
    let vendors = [&info.manager, &info.domain, group].into_iter().flatten();
    let mut needles: Vec<String> = vendors.map(Vendor::needle).collect();
    if let Some(program) = info.program() {
        needles.push(squashed(program).collect());
    }
    if let Some(known) = info.known {
        for pattern in &known.controller.workloads {
            // Whatever matches a pattern contains each piece between its wildcards.
            let pieces = pattern.text.split(['*', '?']);
            if let Some(longest) = pieces.max_by_key(|piece| piece.len()) {
                needles.push(squashed(longest).collect());
            }
        }
    }
    needles.extend_from_slice(finalizer_tokens);
    needles
}

fn is_role_named_after(role: &Object, names: &WorkloadNames) -> bool {
    let role_name = words(&role.id.name);
    if role_name == names.name {
        return true;
    }
    let mut own = names.subject().iter().filter(|word| is_distinctive(word));
    names.part == Part::Controller
        && !names.is_anonymous()
        && own.all(|word| role_name.contains(word))
}

fn access_scope(grants: &[Grant], lost_roles: &[&Object], namespace: Option<&str>) -> AccessScope {
    let mut bound_in = grants.iter().map(|grant| grant.binding.id.ns());
    if bound_in.any(|own| own.is_none() || own == namespace) {
        AccessScope::Here
    } else if grants.is_empty() && lost_roles.is_empty() {
        AccessScope::None
    } else {
        AccessScope::Elsewhere
    }
}

impl<'a, 's> Assessor<'a, 's> {
    pub fn new(
        cx: &'s Context<'a>,
        index: &'s WorkloadIndex<'a>,
        object: &'s Object,
        info: &'s FinalizerInfo<'a>,
        rivals: &'s [FinalizerInfo<'a>],
    ) -> Self {
        let resource = &object.id.resource;
        let kind = object.id.kind.to_lowercase();
        let group = if is_built_in(&resource.group) {
            None
        } else {
            Vendor::of_domain(&resource.group)
        };
        let tokens: Vec<String> = tokens(&info.finalizer)
            .filter(|word| word.trim_end_matches('s') != kind)
            .collect();
        Self {
            cx,
            index,
            resource,
            kind,
            info,
            rivals,
            needles: needles(info, &group, &tokens),
            group,
            tokens,
            unbound_roles: index.rbac.unbound(resource),
            shared_domain: info
                .domain
                .as_ref()
                .and_then(|domain| writers_under(domain, index, resource)),
        }
    }

    pub fn is_custom_type(&self) -> bool {
        !is_built_in(&self.resource.group)
    }

    /// Whether the finalizer is under another vendor's domain than the type.
    pub fn is_third_partys(&self) -> bool {
        let domain = self.info.domain.as_ref();
        domain.is_some_and(|domain| domain.is_domain() && Some(domain) != self.group.as_ref())
    }

    /// The vendors of the finalizer and of the type.
    pub fn vendors(&self) -> impl Iterator<Item = &Vendor> {
        self.info.domain.iter().chain(&self.group)
    }

    /// Those, and the program that added the finalizer.
    pub fn vendors_and_manager(&self) -> impl Iterator<Item = &Vendor> {
        self.vendors().chain(&self.info.manager)
    }

    /// The words of the finalizer that tell it from its vendor's others: `chains` in `chains.acme.test`.
    pub fn own_words(&self) -> impl Iterator<Item = &String> {
        let domain = self.info.domain.iter().find(|domain| domain.is_domain());
        let spelling = domain.map(Vendor::needle).unwrap_or_default();
        self.tokens
            .iter()
            .filter(move |word| !spelling.contains(*word))
    }

    /// Whether an API group is the type's own, or lies under the domain of the finalizer or the type.
    pub fn is_related_group(&self, group: &str) -> bool {
        group == self.resource.group || self.vendors().any(|vendor| vendor.covers_host(group))
    }

    pub fn writes_related_group(&self, traits: &Traits) -> bool {
        traits
            .groups
            .iter()
            .any(|group| self.is_related_group(group))
    }

    fn is_related_kind(&self, kind: &str) -> bool {
        let mut types = self.cx.view.discovery().types.iter();
        self.is_custom_type()
            && types.any(|of| of.kind == kind && self.is_related_group(&of.resource.group))
    }

    /// A quick test that most workloads fail. One that fails it is unrelated.
    pub fn may_be_related(&self, workload: &IndexedWorkload, grants: &[Grant]) -> bool {
        // On a built-in type, a broad right identifies nobody.
        let has_telling_right = grants
            .iter()
            .any(|grant| self.is_custom_type() || grant.reach > RuleSpecificity::Broad);
        has_telling_right
            || !workload.leases.is_empty()
            || self
                .needles
                .iter()
                .any(|needle| workload.outline.contains(needle))
            || self
                .info
                .known
                .is_some_and(|known| workload.is_selected_by(known.controller))
            || self.may_have_lost_a_role(workload)
    }

    fn may_have_lost_a_role(&self, workload: &IndexedWorkload) -> bool {
        if self.unbound_roles.is_empty() {
            return false;
        }
        // `provi` stands for both `provider` and `provisioner`.
        let titles = ["operator", "controller", "manager", "provi"];
        let name = &workload.object.id.name;
        titles.iter().any(|title| workload.outline.contains(title))
            || self.unbound_roles.iter().any(|role| role.id.name == *name)
    }

    /// The roles for this type that nobody holds, and that are named after the candidate.
    fn lost_roles(&self, candidate: &Candidate) -> Vec<&'a Object> {
        let unbound = self.unbound_roles.iter().copied();
        unbound
            .filter(|role| is_role_named_after(role, candidate.names))
            .collect()
    }

    /// A ClusterRole that gives the candidate the type elsewhere, or did until it lost its binding.
    pub fn own_role(&self, candidate: &Candidate<'a, '_>) -> Option<String> {
        let held = self.index.rbac.roles_of(candidate.account);
        for role in self.lost_roles(candidate).into_iter().chain(held) {
            let is_cluster_role = role.id.ns().is_none();
            if is_cluster_role && self.specificity_of(role) > Some(RuleSpecificity::Broad) {
                return Some(role.id.name.clone());
            }
        }
        None
    }

    /// How a role gives the right to write the type.
    pub fn specificity_of(&self, role: &Object) -> Option<RuleSpecificity> {
        rights::specificity(role, self.resource, WRITE)
    }

    pub fn is_lease_linked(&self, lease: &Object) -> bool {
        is_catalogued_lease(lease, self.info)
            || self
                .vendors_and_manager()
                .any(|vendor| lease_resembles(lease, vendor))
    }

    pub fn traits(&self, candidate: &Candidate<'a, '_>, namespace: Option<&str>) -> Traits<'a> {
        // A controller whose binding was deleted is still the controller, so lost roles count too.
        let lost_roles = self.lost_roles(candidate);
        let granted = candidate.grants.iter().map(|grant| grant.reach);
        let lost = lost_roles
            .iter()
            .filter_map(|role| self.specificity_of(role));

        let held_roles = self.index.rbac.roles_of(candidate.account);
        let roles = held_roles.chain(lost_roles.iter().copied());
        let mut groups: Vec<&str> = roles.flat_map(rights::groups).collect();
        groups.sort_unstable();
        groups.dedup();

        let shared_words = self
            .own_words()
            .filter(|word| candidate.names.has_word(word));
        let mut owners = candidate
            .workload
            .iter()
            .flat_map(|workload| &workload.object.owners);
        Traits {
            access: access_scope(&candidate.grants, &lost_roles, namespace),
            specificity: granted.chain(lost).max(),
            groups,
            holds_linked_lease: candidate.leases().any(|lease| self.is_lease_linked(lease)),
            affinity: shared_words.count(),
            part: candidate.names.part,
            is_aggregated: !candidate.grants.is_empty()
                && candidate.grants.iter().all(|grant| grant.is_aggregated),
            is_operand: owners.any(|owner| self.is_related_kind(&owner.kind)),
        }
    }
}
