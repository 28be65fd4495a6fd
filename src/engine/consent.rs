//! Who agreed to what. Consent covers the uids that were shown, and no others.

use std::collections::BTreeSet;

use crate::model::{Class, Target};
use crate::plan::{History, Reason, Step};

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
}

pub fn is_part_of_teardown(step: &Step) -> bool {
    step.controller().is_none() && matches!(step.class(), Class::Teardown | Class::HoldBack)
}

impl Agreed {
    pub fn consent(&self, mode: Mode, history: &History, step: &Step) -> Option<Consent> {
        let serves = &step.remedy.serves;
        let all_in = |set: &BTreeSet<Target>| !serves.is_empty() && serves.iter().all(|target| set.contains(target));
        match mode {
            Mode::Nobody | Mode::DryRun => None,
            _ if matches!(step.reason, Reason::Temporary) => Some(Consent::WithChange),
            Mode::Flag => Some(Consent::Flag),
            Mode::Terminal => match history.granted(&step.key()) {
                Some([]) if step.needs.is_empty() => Some(Consent::Prompt),
                Some(shown) if step.needs.iter().all(|need| shown.contains(need)) => Some(Consent::PromptAllowing),
                _ if is_part_of_teardown(step) && step.needs.is_empty() && all_in(&self.teardowns) => {
                    Some(Consent::TeardownPrompt)
                }
                _ if step.class() == Class::Nudge && all_in(&self.repairs) => Some(Consent::ForTarget),
                _ => None,
            },
        }
    }
}
