//! Who agreed to what. Consent covers the uids that were shown, and no others.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::diagnose::Diagnosis;
use crate::model::{Class, Destroyed, Impact, Remedy, Target};
use crate::plan::{History, Reason, Step, StepKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// `--yes`: whatever the planner permits.
    Flag,
    Terminal,
    /// No terminal and no `--yes`.
    Nobody,
    /// `--dry-run`, which needs nobody's consent and gets none.
    DryRun,
}

/// How a step was agreed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    Flag,
    Saved,
    Prompt,
    /// At a prompt that showed allowances.
    PromptAllowing,
    TeardownPrompt,
    /// A nudge, for a target whose repair was agreed to.
    ForTarget,
    /// Taking a temporary change back was agreed to with the change.
    WithChange,
}

/// The targets that the person at the terminal has agreed to as a whole.
#[derive(Default)]
pub(super) struct Agreed {
    pub repairs: BTreeSet<Target>,
    pub teardowns: BTreeSet<Target>,
    /// The identifiers of the things that were shown to go with what they agreed to.
    pub destroys: BTreeSet<String>,
}

pub fn is_part_of_teardown(step: &Step) -> bool {
    !step.is_safeguard
        && step.controller().is_none()
        && matches!(step.class(), Class::Teardown | Class::HoldBack)
}

impl Agreed {
    /// A disk or a database that has appeared since a question was answered is asked about in another.
    pub fn withdraw_outgrown(&mut self, history: &mut History, diagnosis: &Diagnosis) {
        let is_new = |destroyed: &Destroyed| {
            destroyed.stake.holds_data() && !self.destroys.contains(&destroyed.thing.id)
        };
        let impacts = Impact::distinct(diagnosis.remedies().flat_map(|remedy| &remedy.impacts));
        let grown: BTreeSet<_> = impacts
            .filter(|impact| impact.destroys.iter().any(is_new))
            .map(Rc::as_ptr)
            .collect();
        let has_grown = |remedy: &&Remedy| {
            remedy
                .impacts
                .iter()
                .any(|impact| grown.contains(&Rc::as_ptr(impact)))
        };
        for remedy in diagnosis.remedies().filter(has_grown) {
            history.withdraw(&StepKey::of(remedy));
        }
        for target in diagnosis
            .teardown
            .iter()
            .filter(has_grown)
            .flat_map(|remedy| &remedy.serves)
        {
            self.teardowns.remove(target);
        }
    }
    pub fn consent(&self, mode: Mode, history: &History, step: &Step) -> Option<Consent> {
        let serves = &step.remedy.serves;
        let all_in = |set: &BTreeSet<Target>| {
            !serves.is_empty() && serves.iter().all(|target| set.contains(target))
        };
        match mode {
            Mode::Nobody | Mode::DryRun => None,
            _ if matches!(step.reason, Reason::Temporary) => Some(Consent::WithChange),
            Mode::Flag => Some(Consent::Flag),
            Mode::Terminal => match history.granted(&step.key()) {
                Some([]) if step.needs.is_empty() => Some(Consent::Prompt),
                Some(shown) if step.needs.iter().all(|need| need.is_among(shown)) => {
                    Some(Consent::PromptAllowing)
                }
                _ if is_part_of_teardown(step)
                    && step.needs.is_empty()
                    && all_in(&self.teardowns) =>
                {
                    Some(Consent::TeardownPrompt)
                }
                _ if step.class() == Class::Nudge && all_in(&self.repairs) => {
                    Some(Consent::ForTarget)
                }
                _ => None,
            },
        }
    }
}
