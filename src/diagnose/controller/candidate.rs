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
    pub names: &'c WorkloadNames<'a>,
    /// `None` for a service account.
    pub workload: Option<&'c IndexedWorkload<'a>>,
    pub account: Account<'a>,
    /// Its account's rights to write the type.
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
        let (labelled, programs) = (&self.names.labelled, &self.names.programs);
        if labelled
            .first()
            .is_some_and(|name| controller.is_named(name))
        {
            Some(Fit::Name)
        } else if labelled.iter().any(|name| controller.is_named(name))
            || self
                .workload
                .is_some_and(|workload| workload.is_selected_by(controller))
        {
            Some(Fit::Label)
        } else if programs.iter().any(|name| controller.is_named(name)) {
            Some(Fit::Program)
        } else {
            None
        }
    }

    /// Whether it bears the manager's whole name, if only after that of a release.
    pub fn has_managers_name(&self, info: &FinalizerInfo) -> bool {
        info.program().is_some_and(|program| {
            let mut labelled = self.names.labelled.iter();
            labelled.any(|name| squashed(name).eq(squashed(program)))
                || self.names.name.ends_with(&words(program))
        })
    }

    /// A manager's name is a program's, and its workload's often has a word more or less.
    pub fn has_managers_words(&self, info: &FinalizerInfo) -> bool {
        let (manager, names) = (info.program().map(words).unwrap_or_default(), self.names);
        let last_word = names.subject().last();
        if !last_word.is_some_and(|word| manager.contains(word) && is_distinctive(word)) {
            return false;
        }
        // One shared word is not enough: `external-secrets` is not `birch-secrets-operator`.
        let mut telling = manager
            .iter()
            .rev()
            .skip_while(|word| !is_distinctive(word));
        let last_pair = names.name.windows(2).next_back();
        telling.all(|word| names.has_word(word))
            || last_pair.is_some_and(|last| manager.windows(2).any(|pair| pair == last))
    }

    pub fn leases(&self) -> impl Iterator<Item = &&Object> {
        self.workload
            .into_iter()
            .flat_map(|workload| &workload.leases)
    }

    pub fn resembles(&self, vendor: Option<&Vendor>) -> bool {
        vendor.is_some_and(|vendor| self.names.resembles(vendor))
    }

    /// A link by name to the finalizer itself, whatever type it is on.
    pub fn direct_link(&self, info: &FinalizerInfo) -> Option<Link> {
        if info
            .known
            .is_some_and(|known| self.fit(known.controller).is_some())
        {
            Some(Link::Catalog)
        } else if self.has_managers_name(info)
            || self.has_managers_words(info)
            || self.resembles(info.manager.as_ref())
        {
            Some(Link::Manager)
        } else if self.resembles(info.domain.as_ref()) {
            Some(Link::Domain)
        } else {
            None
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
