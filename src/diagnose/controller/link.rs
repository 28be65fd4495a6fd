//! What ties a candidate or a Lease to the finalizer. Without a link, nothing is a match.

use super::assessor::{Assessor, Traits, is_catalogued_lease, lease_resembles};
use super::candidate::Candidate;
use super::finalizer_info::FinalizerInfo;
use super::names::{Vendor, words};
use super::rights::RuleSpecificity;
use crate::model::{Link, Object};

impl Assessor<'_, '_> {
    /// The strongest link that holds.
    pub fn link(&self, candidate: &Candidate, traits: &Traits) -> Option<Link> {
        if let Some(link) = candidate.direct_link(self.info) {
            return Some(link);
        }
        if traits.holds_linked_lease {
            return Some(Link::Lease);
        }
        let mut group = self.group.iter();
        if group.any(|group| candidate.names.resembles(group)) {
            return Some(Link::Group);
        }
        if self.is_custom_type() {
            self.link_on_custom_type(candidate, traits)
        } else {
            self.link_on_built_in_type(candidate, traits)
        }
    }

    fn link_on_custom_type(&self, candidate: &Candidate, traits: &Traits) -> Option<Link> {
        if traits.has_specific_rule() {
            return Some(Link::Rights);
        }
        let is_able_controller = traits.is_named_as_controller() && traits.specificity.is_some();
        let mut own_words = candidate.names.words();
        if is_able_controller && own_words.any(|word| word.trim_end_matches('s') == self.kind) {
            return Some(Link::Kind);
        }
        is_broad_controller_sharing_a_word(traits).then_some(Link::Word)
    }

    /// A right to update a built-in type identifies nobody, so something more must come with it.
    fn link_on_built_in_type(&self, candidate: &Candidate, traits: &Traits) -> Option<Link> {
        if is_broad_controller_sharing_a_word(traits) {
            return Some(Link::Word);
        }
        if traits.specificity.is_some() && self.writes_related_group(traits) {
            return Some(Link::Vendor);
        }
        if !traits.is_named_as_controller() || !traits.has_specific_rule() {
            return None;
        }
        let mut own = candidate.names.words();
        own.any(|word| self.tokens.contains(word))
            .then_some(Link::Word)
    }

    /// The finalizer whose controller this is instead, where it is linked to the type alone and to a rival by name.
    pub fn rival_of(
        &self,
        link: Link,
        direct_link: impl Fn(&FinalizerInfo) -> Option<Link>,
    ) -> Option<&str> {
        let mut rivals = self.rivals.iter().filter(|_| link >= Link::Group);
        Some(&rivals.find(|rival| direct_link(rival).is_some())?.finalizer)
    }

    /// What links a Lease whose holder is no workload here. It has only its own name and its holder's to go by.
    pub fn free_lease_link(&self, lease: &Object) -> Option<Link> {
        let holder = words(&lease.lease()?.holder);
        let resembles = |vendor: &Vendor| lease_resembles(lease, vendor) || vendor.is_in(&holder);
        let direct_link = |info: &FinalizerInfo| {
            if is_catalogued_lease(lease, info) {
                Some(Link::Catalog)
            } else {
                info.link(resembles)
            }
        };
        let by_group = self.group.iter().any(resembles).then_some(Link::Group);
        direct_link(self.info)
            .or(by_group)
            .filter(|link| self.rival_of(*link, direct_link).is_none())
    }
}

/// Whether it is a controller with only wide rights, which is called by a word of the finalizer.
fn is_broad_controller_sharing_a_word(traits: &Traits) -> bool {
    traits.is_named_as_controller()
        && traits.specificity == Some(RuleSpecificity::Broad)
        && traits.groups.is_empty()
        && traits.affinity > 0
}
