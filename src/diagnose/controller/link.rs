//! What ties a candidate or a Lease to the finalizer. Without a link, nothing is a match.

use super::assessor::{Assessor, Traits, is_catalogued_lease, lease_resembles, tokens};
use super::candidate::Candidate;
use super::finalizer_info::FinalizerInfo;
use super::names::{Vendor, words};
use super::rights::RuleSpecificity;
use crate::model::{Dismissal, Link, Object};

impl Assessor<'_, '_> {
    /// The strongest link that holds.
    pub fn link(&self, candidate: &Candidate, traits: &Traits) -> Option<Link> {
        if let Some(link) = candidate.direct_link(self.info) {
            return Some(link);
        }
        if traits.holds_linked_lease {
            return Some(Link::Lease);
        }
        if candidate.resembles(self.group.as_ref()) {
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
        let shares_a_word = candidate
            .names
            .words()
            .any(|word| self.tokens.contains(word))
            || traits.groups.iter().any(|group| self.shares_a_token(group));
        shares_a_word.then_some(Link::Word)
    }

    /// Whether an API group has a word of the finalizer in it.
    pub fn shares_a_token(&self, group: &str) -> bool {
        tokens(group).any(|word| self.tokens.contains(&word))
    }

    /// A link to the type alone does not count where something better shows the program to be somebody else's.
    pub fn claimed_by_another(
        &self,
        link: Link,
        is_linked_to: impl Fn(&FinalizerInfo) -> bool,
    ) -> Option<Dismissal> {
        let is_link_to_finalizer = link < Link::Group;
        if is_link_to_finalizer {
            return None;
        }
        if let Some(rival) = self.rivals.iter().find(|rival| is_linked_to(rival)) {
            return Some(Dismissal::Rival(rival.finalizer.clone()));
        }
        // The type's own operator does not handle a finalizer that a third party put on the type.
        let domain = self.info.domain.as_ref()?;
        if !self.is_third_partys() || link != Link::Group {
            return None;
        }
        let manager = self.info.manager.as_ref();
        let added_by_its_own = manager.is_some_and(|manager| domain.is_in(&words(&manager.text)));
        (added_by_its_own || self.info.is_findable()).then_some(Dismissal::TypesOwnOperator)
    }

    /// What links a Lease whose holder is no workload here.
    pub fn free_lease_link(&self, lease: &Object) -> Option<Link> {
        let lease = FreeLease {
            object: lease,
            holder: words(lease.lease().map_or("", |facts| facts.holder.as_str())),
        };
        let link = match lease.direct_link(self.info) {
            Some(link) => link,
            None if lease.resembles(self.group.as_ref()) => Link::Group,
            None => return None,
        };
        let claim = self.claimed_by_another(link, |rival| lease.direct_link(rival).is_some());
        claim.is_none().then_some(link)
    }
}

/// Whether it is a controller with only wide rights, which is called by a word of the finalizer.
fn is_broad_controller_sharing_a_word(traits: &Traits) -> bool {
    traits.is_named_as_controller()
        && traits.specificity == Some(RuleSpecificity::Broad)
        && traits.groups.is_empty()
        && traits.affinity > 0
}

/// A Lease that has only its own name and its holder's to go by.
struct FreeLease<'a> {
    object: &'a Object,
    /// The words of its holder's identity.
    holder: Vec<String>,
}

impl FreeLease<'_> {
    fn resembles(&self, vendor: Option<&Vendor>) -> bool {
        vendor.is_some_and(|vendor| {
            lease_resembles(self.object, vendor) || vendor.is_in(&self.holder)
        })
    }

    fn direct_link(&self, info: &FinalizerInfo) -> Option<Link> {
        if is_catalogued_lease(self.object, info) {
            Some(Link::Catalog)
        } else if self.resembles(info.manager.as_ref()) {
            Some(Link::Manager)
        } else if self.resembles(info.domain.as_ref()) {
            Some(Link::Domain)
        } else {
            None
        }
    }
}
