//! What an assessment comes to, and how two matches compare.

use std::cmp::Reverse;

use super::rights::RuleSpecificity;
use crate::diagnose::search_cache::AccessScope;
use crate::model::{Dismissal, Link};

/// What shows a match, strongest first. The strongest decides, however lively a weaker one is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Catalog,
    /// It is the very program that added the finalizer.
    Manager,
    /// It is of the same project as that program.
    ManagersProject,
    Traits,
    /// A server or an agent, which counts where nothing else does.
    Companion,
}

/// The less, the better. Each field breaks the ties of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub tier: Tier,
    pub access: AccessScope,
    /// Nothing ties it by name to the finalizer or to the type's vendor.
    pub weakly_linked: bool,
    pub not_named_for_type: bool,
    /// How many of the finalizer's own words it is called by.
    pub affinity: Reverse<usize>,
    pub specificity: Reverse<Option<RuleSpecificity>>,
    pub not_named_as_controller: bool,
}

impl Rank {
    /// The rank of something that has a tier and no other trait.
    pub fn last_of(tier: Tier) -> Self {
        Self {
            tier,
            access: AccessScope::None,
            weakly_linked: true,
            not_named_for_type: true,
            affinity: Reverse(0),
            specificity: Reverse(None),
            not_named_as_controller: true,
        }
    }

    /// Whether its names and rights fit better, leaving aside what only a workload can show.
    pub fn fits_better_than(self, other: Self) -> bool {
        (self.tier, self.not_named_for_type) < (other.tier, other.not_named_for_type)
            && self.access <= other.access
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
