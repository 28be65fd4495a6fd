//! Whether one candidate is a finalizer's controller, and how strong a match it is.

use std::cmp::Reverse;

use super::assessor::{Assessor, Traits};
use super::candidate::{Candidate, Fit};
use super::names::words;
use super::rank::{Assessment, Closeness, Rank, Tier};
use super::rights::{self, RuleSpecificity};
use super::workload_names::{Part, WorkloadNames};
use crate::diagnose::search_cache::AccessScope;
use crate::model::{Dismissal, Link, Object};

impl<'a> Assessor<'a, '_> {
    /// `namespace` is where the object is, or `None` to go by the rights that hold everywhere.
    pub fn assess(&self, candidate: &Candidate<'a, '_>, namespace: Option<&str>) -> Assessment {
        let traits = self.traits(candidate, namespace);
        let Some(link) = self.link(candidate, &traits) else {
            return self.assess_unlinked(candidate, &traits);
        };
        let known = self.info.known;
        let fit = known.and_then(|known| candidate.fit(known.controller));
        let mut tier = self.tier(candidate, &traits, link, fit);
        if let Some(objection) = self.objection(candidate, &traits, link, tier) {
            return objection;
        }
        // A project's webhook, UI or product is not its controller, even if it has the same account.
        let is_product = traits.is_operand && tier != Tier::Catalog && !traits.holds_linked_lease;
        if traits.part > Part::Unstated || (traits.part == Part::Unstated && is_product) {
            // The catalog's word outweighs a name that sounds like a helper's.
            let mut name = candidate.names.labelled.first().zip(known).into_iter();
            let is_named = name.any(|(name, known)| known.controller.is_named(name));
            let is_vouched_for = is_named && self.may_have_rights(&traits);
            match self.objection_to_auxiliary(candidate, &traits, tier) {
                None => tier = Tier::Companion,
                Some(_) if is_vouched_for => {}
                Some(objection) => return objection,
            }
        }
        let rank = Rank {
            tier,
            access: traits.access,
            closeness: self.closeness(&traits, link),
            not_named_for_type: !self.is_named_for_type(candidate.names),
            affinity: Reverse(traits.affinity),
            specificity: Reverse(traits.specificity),
            is_aggregated: traits.is_aggregated,
        };
        Assessment::Match(rank, link)
    }

    fn closeness(&self, traits: &Traits, link: Link) -> Closeness {
        if link < Link::Group {
            return Closeness::Finalizer;
        }
        match (link == Link::Group, self.is_third_partys()) {
            (true, true) => Closeness::Type,
            (true, false) => Closeness::Finalizer,
            (false, true) if traits.affinity > 0 && traits.has_specific_rule() => {
                Closeness::Finalizer
            }
            (false, _) => Closeness::Rights,
        }
    }

    /// Only a complete read of RBAC shows that it has none.
    fn may_have_rights(&self, traits: &Traits) -> bool {
        traits.has_rights() || !self.index.rbac.complete
    }

    fn tier(&self, candidate: &Candidate, traits: &Traits, link: Link, fit: Option<Fit>) -> Tier {
        if fit == Some(Fit::Name) || (fit == Some(Fit::Program) && self.may_have_rights(traits)) {
            return Tier::Catalog;
        }
        if self.info.was_added_after_creation() {
            if candidate.has_managers_name(self.info) {
                return Tier::Manager;
            }
            if link == Link::Manager && self.may_have_rights(traits) {
                return Tier::ManagersProject;
            }
        }
        Tier::Traits
    }

    /// `None` for a server or an agent that may be all that its project runs, and so is a match of the last tier.
    fn objection_to_auxiliary(
        &self,
        candidate: &Candidate,
        traits: &Traits,
        tier: Tier,
    ) -> Option<Assessment> {
        let (_, account) = candidate.account;
        let last_word = candidate.names.subject().last();
        let has_own_account = last_word.is_some_and(|word| words(account).contains(word));
        let may_be_alone = !self.info.is_findable()
            && (tier == Tier::Manager || (has_own_account && traits.part != Part::Helper));
        if may_be_alone && !self.may_have_rights(traits) {
            return Some(Assessment::Doubt(Dismissal::NoRights));
        }
        if may_be_alone && !traits.is_operand {
            return None;
        }
        // What could do the controller's work is not ruled out by its name alone.
        let may_be_only_workload = traits.part == Part::Companion || !self.info.is_findable();
        if traits.has_specific_rule() || (traits.has_rights() && may_be_only_workload) {
            Some(Assessment::Doubt(Dismissal::Auxiliary))
        } else {
            Some(Assessment::SetAside(Dismissal::Auxiliary))
        }
    }

    /// Whether its name ends in the kind, or in the first label of the API group unless that is the vendor's name.
    pub fn is_named_for_type(&self, names: &WorkloadNames) -> bool {
        let Some(word) = names.subject().last() else {
            return false;
        };
        if word.trim_end_matches('s') == self.kind.trim_end_matches('s') {
            return true;
        }
        let is_first_label = self.resource.group.split('.').next() == Some(word.as_str());
        let vendor = self.group.as_ref();
        is_first_label && vendor.is_some_and(|vendor| !vendor.text.starts_with(word.as_str()))
    }

    /// Nothing links it to the finalizer. It may still be a controller that says nothing of whose it is.
    fn assess_unlinked(&self, candidate: &Candidate<'a, '_>, traits: &Traits) -> Assessment {
        let is_unattached = traits.is_named_as_controller() && traits.groups.is_empty();
        let Some(specificity) = traits.specificity else {
            if is_unattached && self.may_have_lost_its_binding(candidate, traits) {
                return Assessment::Doubt(Dismissal::NoRights);
            }
            return Assessment::Unrelated;
        };
        if is_unattached && !self.info.is_findable() {
            let keeps_type = specificity >= RuleSpecificity::Keeper;
            if (keeps_type && self.info.manager.is_none()) || candidate.names.is_anonymous() {
                return Assessment::Doubt(Dismissal::Anonymous);
            }
        }
        let may_write_anything =
            specificity == RuleSpecificity::Broad && traits.access == AccessScope::Here;
        if may_write_anything && self.is_custom_type() {
            Assessment::AllPowerful
        } else {
            Assessment::Unrelated
        }
    }

    /// Whether it has no ClusterRoleBinding, while its name or a role that nobody holds points at the finalizer.
    fn may_have_lost_its_binding(&self, candidate: &Candidate<'a, '_>, traits: &Traits) -> bool {
        let held = self.index.rbac.held_by(candidate.account);
        let is_confined = held.iter().all(|(_, binding)| binding.id.ns().is_some());
        is_confined
            && (traits.affinity > 0
                || self
                    .unbound_roles
                    .iter()
                    .any(|role| self.is_controllers_role(role)))
    }

    fn is_controllers_role(&self, role: &Object) -> bool {
        let keeps_type =
            !self.is_custom_type() || self.specificity_of(role) > Some(RuleSpecificity::Specific);
        keeps_type && rights::groups(role).any(|group| self.is_related_group(group))
    }
}
