//! Refuses steps for what they take with them, where that needs a view of the whole plan.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::gates::Planner;
use super::needs;
use super::step::{Gate, Reason, Refusal, Step};
use crate::model::{Impact, Target};

impl Planner<'_> {
    /// Refuses what reaches further than the saved plan shows, and the rest of a teardown that cannot finish.
    pub(super) fn weigh(&self, steps: &mut [Step]) {
        let mut halted: BTreeSet<Target> = BTreeSet::new();
        let overgrown = self.overgrown(steps);
        for step in steps.iter_mut() {
            let impacts = &step.remedy.impacts;
            let is_overgrown = !step.is_refused()
                && impacts
                    .iter()
                    .any(|impact| overgrown.contains(&Rc::as_ptr(impact)));
            if is_overgrown {
                step.gate = Gate::Refused(Refusal::Uncovered);
            }
            let is_stage = matches!(step.reason, Reason::Stage(_));
            if is_stage && (is_overgrown || is_refused_for_its_impact(step)) {
                let serves = step.remedy.serves.iter();
                halted.extend(serves.filter(|target| target.is_namespace()).cloned());
            }
        }
        // A namespace that cannot go in the end is not emptied either.
        for step in steps.iter_mut().filter(|step| !step.is_refused()) {
            let serves = &step.remedy.serves;
            let is_part = matches!(
                step.reason,
                Reason::Stage(_) | Reason::Keep | Reason::Safeguard
            );
            let serves_only_halted =
                !serves.is_empty() && serves.iter().all(|target| halted.contains(target));
            if is_part && serves_only_halted {
                step.gate = Gate::Refused(Refusal::Incomplete);
            }
        }
    }

    /// The impacts that reach further than the saved plan shows.
    fn overgrown(&self, steps: &[Step]) -> BTreeSet<*const Impact> {
        let Some(saved) = &self.policy.saved else {
            return BTreeSet::new();
        };
        let impacts = Impact::distinct(steps.iter().flat_map(|step| &step.remedy.impacts));
        impacts
            .filter(|impact| !saved.shows(impact))
            .map(Rc::as_ptr)
            .collect()
    }
}

fn is_refused_for_its_impact(step: &Step) -> bool {
    let needs = needs::by_impact(&step.remedy);
    match &step.gate {
        Gate::Refused(Refusal::Harms(_)) => true,
        Gate::Refused(Refusal::Needs(missing)) => missing.iter().any(|need| needs.contains(need)),
        Gate::Refused(Refusal::Declined) => !needs.is_empty(),
        _ => false,
    }
}
