//! Whether one workload is a finalizer's controller, judged by what it is: its names, its rights, its Leases, and whom
//! else it belongs to.

use std::cmp::Reverse;

use super::candidate::{Candidate, Fit};
use super::finalizer_info::FinalizerInfo;
use super::names::{Vendor, is_distinctive, is_title, squashed, words};
use super::rank::{Assessment, Rank, Tier};
use super::rights::{
    Grant, RuleSpecificity, WRITE, {self},
};
use super::workload_index::{IndexedWorkload, WorkloadIndex};
use super::workload_names::{Part, WorkloadNames};
use crate::diagnose::context::Context;
use crate::diagnose::search_cache::AccessScope;
use crate::model::resource::is_built_in;
use crate::model::{Dismissal, Link, Object, Resource};

/// The endings of host names that say nothing of a vendor.
const ENDINGS: [&str; 7] = ["com", "dev", "example", "net", "org", "run", "tech"];

/// The question that candidates are held against.
pub struct Assessor<'a, 's> {
    cx: &'s Context<'a>,
    survey: &'s WorkloadIndex<'a>,
    resource: &'s Resource,
    kind: String,
    clues: &'s FinalizerInfo<'a>,
    rivals: &'s [FinalizerInfo<'a>],
    /// `None` for a built-in type, which many programs may write to.
    group: Option<Vendor>,
    /// The words of the finalizer that could name a project.
    tokens: Vec<String>,
    needles: Vec<String>,
    unbound: Vec<&'a Object>,
}

/// What one candidate has to do with the question.
struct Traits<'a> {
    power: AccessScope,
    reach: Option<RuleSpecificity>,
    /// The custom API groups that it may write to.
    groups: Vec<&'a str>,
    /// It holds a Lease that is named after the finalizer or the type.
    leads: bool,
    affinity: usize,
    part: Part,
    /// An object of the type's own vendor owns it.
    is_operand: bool,
}

fn tokens(text: &str) -> impl Iterator<Item = String> {
    words(text)
        .into_iter()
        .filter(|word| is_distinctive(word) && !ENDINGS.contains(&word.as_str()))
}

fn lease_resembles(lease: &Object, brand: &Vendor) -> bool {
    brand.is_in(&words(&lease.id.name)) || brand.covers_host(&lease.id.name)
}

fn is_catalogued(lease: &Object, clues: &FinalizerInfo) -> bool {
    let name = lease.id.name.as_str();
    let mut stems = name
        .match_indices('-')
        .filter_map(|(end, _)| name.get(..end))
        .chain([name]);
    clues
        .known
        .is_some_and(|known| stems.any(|stem| known.controller.is_named(stem)))
}

impl<'a, 's> Assessor<'a, 's> {
    pub fn new(
        cx: &'s Context<'a>,
        survey: &'s WorkloadIndex<'a>,
        object: &'s Object,
        clues: &'s FinalizerInfo<'a>,
        rivals: &'s [FinalizerInfo<'a>],
    ) -> Self {
        let (resource, kind) = (&object.id.resource, object.id.kind.to_lowercase());
        let group = Vendor::of_domain(&resource.group).filter(|_| !is_built_in(&resource.group));
        let mut needles: Vec<String> = [&clues.manager, &clues.domain, &group]
            .into_iter()
            .flatten()
            .map(Vendor::needle)
            .collect();
        needles.extend(
            clues
                .program()
                .into_iter()
                .flat_map(|name| tokens(name).chain([squashed(name).collect()])),
        );
        for pattern in clues
            .known
            .iter()
            .flat_map(|known| &known.controller.workloads)
        {
            needles.extend(
                pattern
                    .text
                    .split(['*', '?'])
                    .max_by_key(|piece| piece.len())
                    .map(|piece| squashed(piece).collect()),
            );
        }
        let tokens: Vec<String> = tokens(&clues.finalizer)
            .filter(|word| word.trim_end_matches('s') != kind)
            .collect();
        needles.extend(tokens.iter().cloned());
        Self {
            cx,
            survey,
            resource,
            kind,
            clues,
            rivals,
            group,
            tokens,
            needles,
            unbound: survey.rbac.unbound(resource),
        }
    }

    fn is_custom(&self) -> bool {
        !is_built_in(&self.resource.group)
    }

    fn vendors(&self) -> impl Iterator<Item = &Vendor> {
        self.clues.domain.iter().chain(&self.group)
    }

    /// The words of the finalizer that tell it from its vendor's others: `chains` in `chains.acme.test`.
    fn own_words(&self) -> impl Iterator<Item = &String> {
        let is_vendors = |word: &str| {
            self.clues
                .domain
                .as_ref()
                .is_some_and(|domain| domain.is_domain() && domain.needle().contains(word))
        };
        self.tokens.iter().filter(move |word| !is_vendors(word))
    }

    fn is_ours(&self, group: &str) -> bool {
        group == self.resource.group || self.vendors().any(|vendor| vendor.covers_host(group))
    }

    /// A quick test that most workloads fail. One that fails it is unrelated.
    pub fn is_worth_a_look(&self, runner: &IndexedWorkload, grants: &[Grant]) -> bool {
        grants
            .iter()
            .any(|grant| self.is_custom() || grant.reach > RuleSpecificity::Broad)
            || !runner.leases.is_empty()
            || self
                .needles
                .iter()
                .any(|needle| runner.outline.contains(needle))
            || self
                .clues
                .known
                .is_some_and(|known| runner.is_selected_by(known.controller))
            || (!self.unbound.is_empty() && self.may_have_lost_a_role(runner))
    }

    fn may_have_lost_a_role(&self, runner: &IndexedWorkload) -> bool {
        ["operator", "controller", "manager", "provi"]
            .iter()
            .any(|title| runner.outline.contains(title))
            || self
                .unbound
                .iter()
                .any(|role| role.id.name == runner.object.id.name)
    }

    /// The roles for this type that nobody holds, and that are named after the candidate.
    fn lost_roles(&self, candidate: &Candidate) -> Vec<&'a Object> {
        let portrait = candidate.portrait;
        let own: Vec<&String> = portrait
            .subject()
            .iter()
            .filter(|word| is_distinctive(word))
            .collect();
        let is_its = |role: &&Object| {
            let name = words(&role.id.name);
            name == portrait.name
                || (portrait.part == Part::Controller
                    && !own.is_empty()
                    && own.iter().all(|word| name.contains(word)))
        };
        self.unbound.iter().copied().filter(is_its).collect()
    }

    /// A ClusterRole that gives the candidate the type elsewhere, or did until it lost its binding.
    pub fn own_role(&self, candidate: &Candidate<'a, '_>) -> Option<String> {
        let held = self
            .survey
            .rbac
            .held_by(candidate.account)
            .iter()
            .map(|(role, _)| *role);
        let fits = |role: &&Object| {
            role.id.ns().is_none()
                && rights::reach(role, self.resource, WRITE) > Some(RuleSpecificity::Broad)
        };
        self.lost_roles(candidate)
            .into_iter()
            .chain(held)
            .find(fits)
            .map(|role| role.id.name.clone())
    }

    pub fn is_lease_linked(&self, lease: &Object) -> bool {
        is_catalogued(lease, self.clues)
            || self
                .vendors()
                .chain(&self.clues.manager)
                .any(|brand| lease_resembles(lease, brand))
    }

    fn traits(&self, candidate: &Candidate<'a, '_>, namespace: Option<&str>) -> Traits<'a> {
        let lost = self.lost_roles(candidate);
        let is_here = |grant: &Grant| {
            grant
                .binding
                .id
                .ns()
                .is_none_or(|own| Some(own) == namespace)
        };
        let power = match (
            candidate.grants.iter().any(is_here),
            candidate.grants.is_empty() && lost.is_empty(),
        ) {
            (true, _) => AccessScope::Here,
            (false, false) => AccessScope::Elsewhere,
            (false, true) => AccessScope::None,
        };
        let reaches = lost
            .iter()
            .filter_map(|role| rights::reach(role, self.resource, WRITE));
        let roles = self
            .survey
            .rbac
            .held_by(candidate.account)
            .iter()
            .map(|(role, _)| *role);
        let mut groups: Vec<&str> = roles
            .chain(lost.iter().copied())
            .flat_map(rights::groups)
            .collect();
        groups.sort_unstable();
        groups.dedup();
        let is_ours =
            |kind: &str| {
                self.cx.view.discovery().types.iter().any(|of| {
                    of.kind == kind && self.is_custom() && self.is_ours(&of.resource.group)
                })
            };
        Traits {
            power,
            reach: candidate
                .grants
                .iter()
                .map(|grant| grant.reach)
                .chain(reaches)
                .max(),
            groups,
            leads: candidate.leases().any(|lease| self.is_lease_linked(lease)),
            affinity: self
                .own_words()
                .filter(|word| candidate.portrait.words().any(|own| own == *word))
                .count(),
            part: candidate.portrait.part,
            is_operand: candidate.runner.is_some_and(|runner| {
                runner
                    .object
                    .owners
                    .iter()
                    .any(|owner| is_ours(&owner.kind))
            }),
        }
    }

    fn is_named_for_type(&self, portrait: &WorkloadNames) -> bool {
        let label = self.resource.group.split('.').next().filter(|label| {
            self.group
                .as_ref()
                .is_some_and(|group| !group.text.starts_with(label))
        });
        let fits = |word: &String| {
            word.trim_end_matches('s') == self.kind.trim_end_matches('s')
                || Some(word.as_str()) == label
        };
        portrait.subject().last().is_some_and(fits)
    }

    fn link(&self, candidate: &Candidate, traits: &Traits) -> Option<Link> {
        let (portrait, is_specific) = (
            candidate.portrait,
            traits.reach > Some(RuleSpecificity::Broad),
        );
        let has_token = |word: &String| self.tokens.contains(word);
        let shares_a_word = || {
            portrait.words().any(has_token)
                || traits
                    .groups
                    .iter()
                    .any(|group| tokens(group).any(|word| has_token(&word)))
        };
        let names_kind = || {
            portrait
                .words()
                .any(|word| word.trim_end_matches('s') == self.kind)
        };
        let controls = traits.part == Part::Controller;
        match candidate.direct_link(self.clues) {
            Some(link) => Some(link),
            None if traits.leads => Some(Link::Lease),
            None if self
                .group
                .as_ref()
                .is_some_and(|group| portrait.resembles(group)) =>
            {
                Some(Link::Group)
            }
            None if self.is_custom() && is_specific => Some(Link::Rights),
            None if self.is_custom() && controls && traits.reach.is_some() && names_kind() => {
                Some(Link::Kind)
            }
            None if controls
                && traits.reach == Some(RuleSpecificity::Broad)
                && traits.groups.is_empty()
                && traits.affinity > 0 =>
            {
                Some(Link::Word)
            }
            None if self.is_custom() => None,
            None if traits.reach.is_some()
                && traits.groups.iter().any(|group| self.is_ours(group)) =>
            {
                Some(Link::Vendor)
            }
            None => (controls && is_specific && shares_a_word()).then_some(Link::Word),
        }
    }

    /// Another vendor whose types it may write to, and that it or its Lease is named after.
    fn other_project(&self, candidate: &Candidate, traits: &Traits) -> Option<String> {
        let is_foreign = |group: &&&str| {
            !self.is_ours(group)
                && (self.is_custom() || !tokens(group).any(|word| self.tokens.contains(&word)))
        };
        let vendors = traits
            .groups
            .iter()
            .filter(is_foreign)
            .filter_map(|group| Vendor::of_domain(group));
        let is_its = |vendor: &Vendor| {
            candidate.portrait.resembles(vendor)
                || candidate
                    .leases()
                    .any(|lease| lease_resembles(lease, vendor))
        };
        vendors.into_iter().find(is_its).map(|vendor| vendor.text)
    }

    /// Where the catalog knows the controller and this is not it, the catalog may know what it is instead.
    fn catalogued_otherwise(&self, candidate: &Candidate) -> Option<Dismissal> {
        let own = self
            .clues
            .known
            .filter(|_| self.clues.is_findable())?
            .controller;
        let other = self
            .cx
            .settings
            .catalog
            .controllers
            .iter()
            .find(|other| candidate.fit(other).is_some_and(|fit| fit < Fit::Program))?;
        Some(if other.owner == own.owner {
            Dismissal::Sibling(own.owner.clone())
        } else {
            Dismissal::OtherProject(other.owner.clone())
        })
    }

    /// A link to the type alone does not count where something better shows the program to be somebody else's.
    pub fn claimed(
        &self,
        link: Link,
        is_rivals: impl Fn(&FinalizerInfo) -> bool,
    ) -> Option<Dismissal> {
        if link < Link::Group {
            return None;
        }
        if let Some(rival) = self.rivals.iter().find(|rival| is_rivals(rival)) {
            return Some(Dismissal::Rival(rival.finalizer.clone()));
        }
        let domain = self
            .clues
            .domain
            .as_ref()
            .filter(|domain| domain.is_domain() && Some(*domain) != self.group.as_ref())?;
        let added_by_its_own = self
            .clues
            .manager
            .as_ref()
            .is_some_and(|manager| domain.is_in(&words(&manager.text)));
        (link == Link::Group && (added_by_its_own || self.clues.is_findable()))
            .then_some(Dismissal::TypesOwnOperator)
    }

    /// `namespace` is where the object is, or `None` to go by the rights that hold everywhere.
    pub fn assess(&self, candidate: &Candidate<'a, '_>, namespace: Option<&str>) -> Assessment {
        let traits = self.traits(candidate, namespace);
        let Some(link) = self.link(candidate, &traits) else {
            return self.unlinked(candidate, &traits);
        };
        let fit = self
            .clues
            .known
            .and_then(|known| candidate.fit(known.controller));
        let put_it_there = self
            .clues
            .adder
            .as_ref()
            .is_some_and(|adder| !adder.creator);
        let is_able = traits.power < AccessScope::None || !self.survey.rbac.complete;
        let tier = match (fit, link) {
            (Some(Fit::Name | Fit::Label), _) => Tier::Catalog,
            (Some(Fit::Program), _) if is_able => Tier::Catalog,
            _ if put_it_there && candidate.is_manager(self.clues) => Tier::Manager,
            (_, Link::Manager) if put_it_there && is_able => Tier::ManagersProject,
            _ => Tier::Traits,
        };
        let objection = match tier {
            Tier::Catalog => None,
            Tier::Manager => self
                .catalogued_otherwise(candidate)
                .filter(|why| matches!(why, Dismissal::Sibling(_)))
                .map(Assessment::SetAside),
            Tier::ManagersProject | Tier::Traits | Tier::Companion => {
                self.objection(candidate, &traits, link)
            }
        };
        if let Some(objection) = objection {
            return objection;
        }
        let tier = match self.demotion(candidate, &traits, tier) {
            Err(objection) if fit != Some(Fit::Name) || !is_able => return objection,
            demoted => demoted.unwrap_or(tier),
        };
        let rank = Rank {
            tier,
            power: traits.power,
            unlike: link >= Link::Kind,
            not_named_for_type: !self.is_named_for_type(candidate.portrait),
            affinity: Reverse(traits.affinity),
            reach: Reverse(traits.reach),
            untitled: traits.part != Part::Controller,
        };
        Assessment::Match(rank, link)
    }

    /// A project's webhook, UI, server or agent is not its controller, even if it has the same account.
    fn demotion(
        &self,
        candidate: &Candidate,
        traits: &Traits,
        tier: Tier,
    ) -> Result<Tier, Assessment> {
        let head = candidate.portrait.name.iter().rfind(|word| !is_title(word));
        let has_own_account = head.is_some_and(|head| words(candidate.account.1).contains(head));
        let is_alone = !self.clues.is_findable()
            && (tier == Tier::Manager || (has_own_account && traits.part != Part::Helper));
        let is_vendors = self
            .vendors()
            .any(|vendor| candidate.portrait.resembles(vendor));
        match traits.part {
            Part::Controller => Ok(tier),
            Part::Unstated if tier == Tier::Catalog || (traits.leads && !is_vendors) => Ok(tier),
            // Of the vendor's own workloads, the catalog would have named the controller. Another's may have it built in.
            Part::Unstated
                if !traits.is_operand
                    && (tier < Tier::Traits || !self.clues.is_findable() || !is_vendors) =>
            {
                Ok(tier)
            }
            _ if is_alone && traits.power == AccessScope::None && self.survey.rbac.complete => {
                Err(Assessment::Doubt(Dismissal::NoRights))
            }
            _ if is_alone && !traits.is_operand => Ok(Tier::Companion),
            _ if traits.reach > Some(RuleSpecificity::Broad)
                || (traits.power < AccessScope::None
                    && (traits.part == Part::Companion || !self.clues.is_findable())) =>
            {
                Err(Assessment::Doubt(Dismissal::Auxiliary))
            }
            _ => Err(Assessment::SetAside(Dismissal::Auxiliary)),
        }
    }

    /// Why a workload that neither the catalog nor the manager names is not the controller.
    fn objection(&self, candidate: &Candidate, traits: &Traits, link: Link) -> Option<Assessment> {
        let claimed = || self.claimed(link, |rival| candidate.direct_link(rival).is_some());
        let cousin = || {
            self.is_cousin(candidate, traits)
                .then_some(Dismissal::Cousin)
        };
        if let Some(why) = self
            .catalogued_otherwise(candidate)
            .or_else(claimed)
            .or_else(cousin)
        {
            return Some(Assessment::SetAside(why));
        }
        let is_called = self
            .vendors()
            .chain(&self.clues.manager)
            .any(|brand| candidate.portrait.is_called(brand));
        let has_our_types = traits.groups.iter().any(|group| self.is_ours(group));
        let is_specific = traits.reach > Some(RuleSpecificity::Broad);
        if let Some(project) = self
            .other_project(candidate, traits)
            .filter(|_| !(has_our_types && (link < Link::Kind || traits.affinity > 0)))
        {
            // A project may implement another's type, and then keeps its status.
            let named_elsewhere = self.clues.manager.is_some() || self.clues.is_findable();
            let may_implement = if self.is_custom() {
                traits.reach > Some(RuleSpecificity::Specific) && !named_elsewhere
            } else {
                is_called && is_specific
            };
            let why = Dismissal::OtherProject(project);
            return Some(if may_implement {
                Assessment::Doubt(why)
            } else {
                Assessment::SetAside(why)
            });
        }
        let is_relative = self.is_custom() && !is_specific && !traits.groups.is_empty();
        match traits.power {
            AccessScope::None
                if is_relative && is_called && traits.groups.contains(&&*self.resource.group) =>
            {
                Some(Assessment::Doubt(Dismissal::Relative))
            }
            AccessScope::None if is_relative => Some(Assessment::SetAside(Dismissal::Relative)),
            AccessScope::None => self.rightless(candidate, traits),
            _ if is_relative && !is_called && has_our_types => {
                Some(Assessment::SetAside(Dismissal::Relative))
            }
            // Its wide rights cover the type, and its other roles do not show whose it is.
            _ if is_relative && !is_called && link != Link::Kind => {
                Some(Assessment::Doubt(Dismissal::Relative))
            }
            AccessScope::Here | AccessScope::Elsewhere => None,
        }
    }

    /// Whether it is `acme-billing` where `acme-search` added the finalizer. One that keeps the type could still be
    /// that program under another name, unless the finalizer says `search` too.
    fn is_cousin(&self, candidate: &Candidate, traits: &Traits) -> bool {
        let put_it_there = self
            .clues
            .adder
            .as_ref()
            .is_some_and(|adder| !adder.creator);
        let manager = self
            .clues
            .program()
            .filter(|_| put_it_there)
            .map(words)
            .unwrap_or_default();
        let [family, member, ..] = &manager[..] else {
            return false;
        };
        let portrait = candidate.portrait;
        let is_other = portrait
            .name
            .windows(2)
            .any(|pair| matches!(pair, [first, second] if first == family && !is_title(second)));
        is_other
            && is_distinctive(family)
            && is_distinctive(member)
            && !portrait.words().any(|word| word.contains(member.as_str()))
            && (self.own_words().any(|word| word == member)
                || traits.reach <= Some(RuleSpecificity::Specific)
                    && traits.part != Part::Controller)
    }

    /// A controller whose bindings were deleted has no rights either, so one that looks like it is never ruled out.
    fn rightless(&self, candidate: &Candidate, traits: &Traits) -> Option<Assessment> {
        let controls = traits.part == Part::Controller && !traits.is_operand;
        let is_namesake = self
            .vendors()
            .chain(&self.clues.manager)
            .any(|brand| brand.ends(candidate.portrait.subject()));
        let stands_out = if self.survey.rbac.complete {
            controls && is_namesake && !self.clues.is_findable()
        } else {
            controls || is_namesake
        };
        match (stands_out || traits.leads, controls) {
            (true, _) => None,
            (false, true) => Some(Assessment::Doubt(Dismissal::NoRights)),
            (false, false) => Some(Assessment::SetAside(Dismissal::NoRights)),
        }
    }

    /// Nothing links it to the finalizer. It may still be a controller that says nothing of whose it is.
    fn unlinked(&self, candidate: &Candidate<'a, '_>, traits: &Traits) -> Assessment {
        let is_unattached = traits.part == Part::Controller
            && traits.groups.is_empty()
            && !self.clues.is_findable();
        let is_confined = || {
            self.survey
                .rbac
                .held_by(candidate.account)
                .iter()
                .all(|(_, binding)| binding.id.ns().is_some())
        };
        let is_keepers = |role: &Object| {
            !self.is_custom()
                || rights::reach(role, self.resource, WRITE) > Some(RuleSpecificity::Specific)
        };
        let names_us = |role: &&Object| {
            is_keepers(role) && rights::groups(role).any(|group| self.is_ours(group))
        };
        match traits.reach {
            Some(RuleSpecificity::Keeper | RuleSpecificity::Releaser)
                if is_unattached && self.clues.manager.is_none() =>
            {
                Assessment::Doubt(Dismissal::Anonymous)
            }
            Some(_) if is_unattached && candidate.portrait.is_anonymous() => {
                Assessment::Doubt(Dismissal::Anonymous)
            }
            None if traits.part == Part::Controller
                && traits.groups.is_empty()
                && is_confined()
                && (traits.affinity > 0 || self.unbound.iter().any(names_us)) =>
            {
                Assessment::Doubt(Dismissal::NoRights)
            }
            Some(RuleSpecificity::Broad)
                if self.is_custom() && traits.power == AccessScope::Here =>
            {
                Assessment::AllPowerful
            }
            _ => Assessment::Unrelated,
        }
    }

    /// What links a Lease whose holder is no workload here.
    pub fn free_lease(&self, lease: &Object) -> Option<Link> {
        let holder = words(lease.lease().map_or("", |facts| facts.holder.as_str()));
        let resembles = |brand: &Option<Vendor>| {
            brand
                .as_ref()
                .is_some_and(|brand| lease_resembles(lease, brand) || brand.is_in(&holder))
        };
        let direct = |clues: &FinalizerInfo| {
            let catalogued = is_catalogued(lease, clues);
            let links = [
                (Link::Catalog, catalogued),
                (Link::Manager, resembles(&clues.manager)),
                (Link::Domain, resembles(&clues.domain)),
            ];
            links
                .into_iter()
                .find_map(|(link, holds)| holds.then_some(link))
        };
        let link = direct(self.clues).or_else(|| resembles(&self.group).then_some(Link::Group))?;
        self.claimed(link, |rival| direct(rival).is_some())
            .is_none()
            .then_some(link)
    }
}
