//! Who agreed to what. Consent covers the uids that were shown, and no others.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::diagnose::Diagnosis;
use crate::model::{Class, Impact, Remedy, Target};
use crate::plan::{History, Reason, Step, StepKey};

/// Where a run gets its consent from.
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

/// The targets that the user at the terminal has agreed to as a whole.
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
        let impacts = Impact::distinct(diagnosis.remedies().flat_map(|remedy| &remedy.impacts));
        let grown: BTreeSet<_> = impacts
            .filter(|impact| self.destroys_unshown_data(impact))
            .map(Rc::as_ptr)
            .collect();
        for remedy in diagnosis.remedies() {
            if has_any_impact(remedy, &grown) {
                history.withdraw(&StepKey::of(remedy));
            }
        }
        for remedy in &diagnosis.teardown {
            if has_any_impact(remedy, &grown) {
                for target in &remedy.serves {
                    self.teardowns.remove(target);
                }
            }
        }
    }

    fn destroys_unshown_data(&self, impact: &Impact) -> bool {
        impact.destroys.iter().any(|destroyed| {
            destroyed.stake.holds_data() && !self.destroys.contains(&destroyed.thing.id)
        })
    }

    /// How a step was agreed to, if it was.
    pub fn consent(&self, mode: Mode, history: &History, step: &Step) -> Option<Consent> {
        let comes_with_change = matches!(step.reason, Reason::Temporary);
        match mode {
            Mode::Nobody | Mode::DryRun => None,
            Mode::Flag | Mode::Terminal if comes_with_change => Some(Consent::WithChange),
            Mode::Flag => Some(Consent::Flag),
            Mode::Terminal => self.consent_at_prompt(history, step),
        }
    }

    fn consent_at_prompt(&self, history: &History, step: &Step) -> Option<Consent> {
        if let Some(shown) = history.granted(&step.key()) {
            if shown.is_empty() && step.needs.is_empty() {
                return Some(Consent::Prompt);
            }
            if step.needs.iter().all(|need| need.is_among(shown)) {
                return Some(Consent::PromptAllowing);
            }
        }
        if is_part_of_teardown(step) && step.needs.is_empty() && serves_only(step, &self.teardowns)
        {
            return Some(Consent::TeardownPrompt);
        }
        if step.class() == Class::Nudge && serves_only(step, &self.repairs) {
            return Some(Consent::ForTarget);
        }
        None
    }
}

fn has_any_impact(remedy: &Remedy, impacts: &BTreeSet<*const Impact>) -> bool {
    remedy
        .impacts
        .iter()
        .any(|impact| impacts.contains(&Rc::as_ptr(impact)))
}

/// Whether a step serves some of these targets, and no others.
fn serves_only(step: &Step, targets: &BTreeSet<Target>) -> bool {
    let serves = &step.remedy.serves;
    !serves.is_empty() && serves.iter().all(|target| targets.contains(target))
}
