//! Why a candidate that is linked to the finalizer is still not its controller.
//!
//! An objection sets the candidate aside, or leaves it in doubt. Only a doubt rules out `gone`.

use super::assessor::{Assessor, Traits, lease_resembles};
use super::candidate::{Candidate, Fit};
use super::names::{Vendor, is_distinctive, is_title, words};
use super::rank::{Assessment, Tier};
use super::rights::RuleSpecificity;
use super::workload_names::Part;
use crate::model::{Dismissal, Link};

impl Assessor<'_, '_> {
    /// Nothing is held against a workload that the catalog or the manager names.
    pub fn objection(
        &self,
        candidate: &Candidate,
        traits: &Traits,
        link: Link,
        tier: Tier,
    ) -> Option<Assessment> {
        if tier <= Tier::Manager {
            return None;
        }
        if let Some(rival) = self.rival_of(link, |rival| candidate.direct_link(rival)) {
            return Some(Assessment::SetAside(Dismissal::Rival(rival.into())));
        }
        if self.is_cousin(candidate, traits) {
            return Some(Assessment::SetAside(Dismissal::Cousin));
        }
        if let Some(owner) = self.catalogued_owner(candidate) {
            let part = format!("another controller of {owner}");
            return Some(Assessment::SetAside(Dismissal::OtherProject(part)));
        }
        self.objection_by_project(candidate, traits, link)
            .or_else(|| self.objection_by_rights(candidate, traits, link))
            .or_else(|| self.objection_to_shared_domain(candidate, traits, link))
    }

    /// Where the catalog knows the controller and this is not it, it may know what this is. Flux's share one role.
    fn catalogued_owner(&self, candidate: &Candidate) -> Option<&str> {
        let mut all = self.cx.settings.catalog.controllers.iter();
        let other = all.find(|other| candidate.fit(other) == Some(Fit::Name))?;
        self.info.is_findable().then_some(&other.owner)
    }

    /// Whether it is `acme-billing` where `acme-search` added the finalizer. One that keeps the type could still be
    /// that program under another name, unless the finalizer says `search` too.
    fn is_cousin(&self, candidate: &Candidate, traits: &Traits) -> bool {
        if !self.info.was_added_after_creation() {
            return false;
        }
        let manager = self.info.program().map(words).unwrap_or_default();
        let [family, member, ..] = manager.as_slice() else {
            return false;
        };
        let names = candidate.names;
        let is_in_family = names
            .name
            .windows(2)
            .any(|pair| matches!(pair, [first, second] if first == family && !is_title(second)));
        let is_other_member = is_in_family
            && is_distinctive(family)
            && is_distinctive(member)
            && !names.words().any(|word| word.contains(member.as_str()));
        let may_keep_type =
            traits.specificity > Some(RuleSpecificity::Specific) || traits.is_named_as_controller();
        is_other_member && (self.own_words().any(|word| word == member) || !may_keep_type)
    }

    /// Whether it is called after the finalizer's domain, the type's group or the field manager.
    fn is_called_after_vendor(&self, candidate: &Candidate) -> bool {
        self.vendors_and_manager()
            .any(|vendor| candidate.names.is_called(vendor))
    }

    fn objection_by_project(
        &self,
        candidate: &Candidate,
        traits: &Traits,
        link: Link,
    ) -> Option<Assessment> {
        let is_linked_by_name = link < Link::Kind || traits.affinity > 0;
        if is_linked_by_name && self.writes_related_group(traits) {
            return None;
        }
        let why = Dismissal::OtherProject(self.other_project(candidate, traits)?);
        // A project may implement another's type, and then keeps its status.
        let may_implement = if self.is_custom_type() {
            let is_another_named = self.info.manager.is_some() || self.info.is_findable();
            traits.specificity > Some(RuleSpecificity::Specific) && !is_another_named
        } else {
            self.is_called_after_vendor(candidate) && traits.has_specific_rule()
        };
        Some(if may_implement {
            Assessment::Doubt(why)
        } else {
            Assessment::SetAside(why)
        })
    }

    /// Another vendor whose types it may write to, and that it or its Lease is named after.
    fn other_project(&self, candidate: &Candidate, traits: &Traits) -> Option<String> {
        for group in &traits.groups {
            if !self.is_related_group(group)
                && let Some(vendor) = Vendor::of_domain(group)
                && (candidate.names.resembles(&vendor)
                    || candidate
                        .leases()
                        .any(|lease| lease_resembles(lease, &vendor)))
            {
                return Some(vendor.text);
            }
        }
        None
    }

    fn objection_by_rights(
        &self,
        candidate: &Candidate,
        traits: &Traits,
        link: Link,
    ) -> Option<Assessment> {
        // A relative was given custom types, but not this one.
        if !self.is_custom_type() || traits.has_specific_rule() || traits.groups.is_empty() {
            return self.objection_to_no_rights(candidate, traits);
        }
        let is_called = self.is_called_after_vendor(candidate);
        if !traits.has_rights() {
            let writes_same_group = traits.groups.contains(&&*self.resource.group);
            return Some(if is_called && writes_same_group {
                Assessment::Doubt(Dismissal::Relative)
            } else {
                Assessment::SetAside(Dismissal::Relative)
            });
        }
        if is_called {
            None
        } else if self.writes_related_group(traits) {
            Some(Assessment::SetAside(Dismissal::Relative))
        } else if link == Link::Kind {
            None
        } else {
            // Its wide rights cover the type, and its other roles do not show whose it is.
            Some(Assessment::Doubt(Dismissal::Relative))
        }
    }

    /// A controller whose bindings were deleted has no rights either, so one that looks like it is never ruled out.
    fn objection_to_no_rights(&self, candidate: &Candidate, traits: &Traits) -> Option<Assessment> {
        let is_controller = traits.is_named_as_controller() && !traits.is_operand;
        let subject = candidate.names.subject();
        let is_vendors = self.vendors().any(|vendor| vendor.ends(subject));
        let is_namesake = self.vendors_and_manager().any(|any| any.ends(subject));
        // Where the catalog knows the operator's names, `shop-redis` is only its product.
        let is_product = self.info.is_findable() && subject.len() > 1;
        let is_plain = traits.part == Part::Unstated && !traits.is_operand;
        let mut programs = candidate.names.programs.iter();
        let runs_manager = programs.any(|name| Some(*name) == self.info.program());
        // Its rights may be in the part of RBAC that was not read.
        let may_have_rights = !self.index.rbac.complete && (is_controller || is_namesake);
        let is_the_one = is_controller && is_namesake && !self.info.is_findable();
        if traits.has_rights() || may_have_rights || is_the_one || traits.holds_linked_lease {
            None
        } else if is_controller || (is_plain && ((is_vendors && !is_product) || runs_manager)) {
            Some(Assessment::Doubt(Dismissal::NoRights))
        } else {
            Some(Assessment::SetAside(Dismissal::NoRights))
        }
    }
}
