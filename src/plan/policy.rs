//! The limits that the user sets on a plan.

use std::collections::BTreeSet;

use super::coverage::Coverage;
use crate::model::Allowance;

/// What the user permits.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub allow: BTreeSet<Allowance>,
    /// If not empty, the only finalizers that may be removed.
    pub only: Vec<String>,
    /// A cleanup of unknown effect counts as one that leaks.
    pub strict: bool,
    /// The only writes that may be made, if a saved plan is being applied.
    pub saved: Option<Coverage>,
}
