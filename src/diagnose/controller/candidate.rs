//! What may be a controller, and whether the catalog or a field manager names it.

use super::finalizer_info::FinalizerInfo;
use super::names::{squashed, words};
use super::rights::{Account, Grant};
use super::workload_index::IndexedWorkload;
use super::workload_names::WorkloadNames;
use crate::catalog::Controller;
use crate::model::{Link, Object};

/// One workload, or one service account that nothing runs as.
pub struct Candidate<'a, 'c> {
    pub names: &'c WorkloadNames<'a>,
    /// `None` for a service account.
    pub workload: Option<&'c IndexedWorkload<'a>>,
    pub account: Account<'a>,
    /// Its account's rights to write the type.
    pub grants: Vec<Grant<'a>>,
}

/// How the catalog's description fits: by the workload's name or a label, or only by what it runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Name,
    Program,
}

impl Candidate<'_, '_> {
    pub fn fit(&self, controller: &Controller) -> Option<Fit> {
        let is_named = |names: &[&str]| names.iter().any(|name| controller.is_named(name));
        let mut workload = self.workload.iter();
        if is_named(&self.names.labelled) || workload.any(|own| own.is_selected_by(controller)) {
            return Some(Fit::Name);
        }
        is_named(&self.names.programs).then_some(Fit::Program)
    }

    /// Whether it bears the manager's whole name, if only after that of a release.
    pub fn has_managers_name(&self, info: &FinalizerInfo) -> bool {
        info.program().is_some_and(|program| {
            let mut labelled = self.names.labelled.iter();
            labelled.any(|name| squashed(name).eq(squashed(program)))
                || self.names.name.ends_with(&words(program))
        })
    }

    pub fn leases(&self) -> impl Iterator<Item = &&Object> {
        self.workload
            .into_iter()
            .flat_map(|workload| &workload.leases)
    }

    /// A link by name to the finalizer itself, whatever type it is on.
    pub fn direct_link(&self, info: &FinalizerInfo) -> Option<Link> {
        if info
            .known
            .is_some_and(|known| self.fit(known.controller).is_some())
        {
            Some(Link::Catalog)
        } else if self.has_managers_name(info) {
            Some(Link::Manager)
        } else {
            info.link(|vendor| self.names.resembles(vendor))
        }
    }
}

impl IndexedWorkload<'_> {
    pub fn is_selected_by(&self, controller: &Controller) -> bool {
        controller
            .selectors
            .iter()
            .any(|query| query.matches(&self.object.labels) || query.matches(&self.template.labels))
    }
}
