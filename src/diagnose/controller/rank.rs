//! What an assessment comes to, and how two matches compare.

use std::cmp::Reverse;

use super::rights::RuleSpecificity;
use crate::diagnose::search_cache::AccessScope;
use crate::model::{Dismissal, Link};

/// What shows a match, strongest first. The strongest decides, however lively a weaker one is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Catalog,
    /// It bears the whole name of the program that added the finalizer.
    Manager,
    /// It has the rights, and is of the same project as that program.
    ManagersProject,
    Traits,
    /// A server or an agent, which counts where nothing else does.
    Companion,
}

/// What a match is tied to, closest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    /// By name, to the finalizer or its vendor.
    Finalizer,
    /// By name, to the vendor of the type, where the finalizer is a third party's.
    Type,
    Rights,
}

/// The less, the better. Each field breaks the ties of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub tier: Tier,
    pub access: AccessScope,
    pub closeness: Closeness,
    pub not_named_for_type: bool,
    /// How many of the finalizer's own words it is called by.
    pub affinity: Reverse<usize>,
    pub specificity: Reverse<Option<RuleSpecificity>>,
    /// It has the type only from an aggregated role, as a parent has the types of its plugins.
    pub is_aggregated: bool,
}

impl Rank {
    /// Whether `other` is a parent that has only gathered the rights that were given to this one.
    pub fn is_child_of(self, other: Self) -> bool {
        other.is_aggregated
            && !self.is_aggregated
            && self.is_level_with(other)
            && self.specificity <= other.specificity
    }

    /// Whether an account of this rank fits better than a workload of the other, leaving aside what only a workload can show.
    pub fn fits_better_than(self, other: Self) -> bool {
        let alone_keeps_type = self.specificity.0 >= Some(RuleSpecificity::Keeper)
            && other.specificity.0 == Some(RuleSpecificity::Specific)
            && self.affinity <= other.affinity;
        let is_third_party =
            self.closeness == Closeness::Finalizer && other.closeness == Closeness::Type;
        let is_better_named =
            (self.tier, self.not_named_for_type) < (other.tier, other.not_named_for_type);
        self.is_level_with(other) && (alone_keeps_type || is_third_party || is_better_named)
    }

    fn is_level_with(self, other: Self) -> bool {
        self.tier <= other.tier && self.access <= other.access
    }
}

/// What one candidate is to one finalizer.
#[derive(Clone)]
pub enum Assessment {
    Match(Rank, Link),
    /// It is not shown to be the controller, nor to be anything else.
    Doubt(Dismissal),
    SetAside(Dismissal),
    /// It may write to anything, and nothing else links it.
    AllPowerful,
    Unrelated,
}
