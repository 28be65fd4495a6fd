//! What may be a controller, and whether the catalog or a field manager names it.

use super::finalizer_info::FinalizerInfo;
use super::names::{Vendor, is_distinctive, squashed, words};
use super::rights::{Account, Grant};
use super::workload_index::IndexedWorkload;
use super::workload_names::WorkloadNames;
use crate::catalog::Controller;
use crate::model::{Link, Object};

/// One workload, or one service account that nothing runs as.
pub struct Candidate<'a, 'c> {
    pub portrait: &'c WorkloadNames<'a>,
    pub runner: Option<&'c IndexedWorkload<'a>>,
    pub account: Account<'a>,
    pub grants: Vec<Grant<'a>>,
}

/// How the catalog's description fits: by the workload's own name, by a label, or only by what it runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Name,
    Label,
    Program,
}

impl Candidate<'_, '_> {
    pub fn fit(&self, controller: &Controller) -> Option<Fit> {
        let any = |names: &[&str]| names.iter().any(|name| controller.is_named(name));
        let selected = |runner: &IndexedWorkload| runner.is_selected_by(controller);
        if any(self.portrait.labelled.get(..1).unwrap_or_default()) {
            Some(Fit::Name)
        } else if any(&self.portrait.labelled) || self.runner.is_some_and(selected) {
            Some(Fit::Label)
        } else {
            any(&self.portrait.programs).then_some(Fit::Program)
        }
    }

    /// A manager's name is a program's, often with a word before or after it.
    pub fn is_manager(&self, clues: &FinalizerInfo) -> bool {
        let Some(program) = clues.program() else {
            return false;
        };
        let (manager, portrait) = (words(program), self.portrait);
        let is_own = |name: &&str| squashed(name).eq(squashed(program));
        let subject = portrait
            .subject()
            .last()
            .filter(|word| manager.contains(word) && is_distinctive(word));
        let has_all = || {
            manager
                .iter()
                .rev()
                .skip_while(|word| !is_distinctive(word))
                .all(|word| portrait.words().any(|own| own == word))
        };
        let is_titled_alike = || {
            portrait
                .name
                .windows(2)
                .next_back()
                .is_some_and(|end| manager.windows(2).any(|pair| pair == end))
        };
        portrait.labelled.iter().any(is_own)
            || portrait.name.ends_with(&manager)
            || (subject.is_some() && (has_all() || is_titled_alike()))
    }

    pub fn leases(&self) -> impl Iterator<Item = &&Object> {
        self.runner.into_iter().flat_map(|runner| &runner.leases)
    }

    pub fn direct_link(&self, clues: &FinalizerInfo) -> Option<Link> {
        let resembles = |brand: &Option<Vendor>| {
            brand
                .as_ref()
                .is_some_and(|brand| self.portrait.resembles(brand))
        };
        if clues
            .known
            .is_some_and(|known| self.fit(known.controller).is_some())
        {
            Some(Link::Catalog)
        } else if self.is_manager(clues) || resembles(&clues.manager) {
            Some(Link::Manager)
        } else {
            resembles(&clues.domain).then_some(Link::Domain)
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
