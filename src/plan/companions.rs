//! The writes that come with a repair: the nudges before it, and what is done about temporary changes.

use std::collections::BTreeMap;

use super::gates::Planner;
use super::history::{Custody, Test};
use super::repairs::nudge_of;
use super::step::{Checked, Gate, Reason, Step};
use crate::model::resource::NAMESPACES;
use crate::model::{
    Action, ChangeId, ChangeKind, Class, FinalizerGroup, ObjectRef, Precondition, Remedy, Target,
    TargetState, Turn,
};

/// A controller that is there shows it on any of its objects, so a few nudges test it as well as thousands.
const NUDGED_PER_GROUP: usize = 20;

/// A webhook that guards the namespace itself refuses the label until every API server has seen the exemption.
const LABEL_ATTEMPTS: u32 = 30;

/// How far a temporary change has come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Planned,
    /// Nothing but consent stands in its way.
    Ready,
    Made,
    /// Its namespace has gone.
    Over,
}

/// The step that takes back a temporary change as a run ends, whatever else is known or not.
pub fn last_restore(object: &ObjectRef, change: &ChangeId) -> Step {
    let remedy = Remedy::unseen(Action::Restore(change.clone()), object.clone());
    Step {
        gate: Gate::Ready,
        checked: Checked::Timeless,
        ..Step::new(remedy, Reason::Temporary)
    }
}

impl Planner<'_> {
    /// The nudges that test the controllers which these steps would overrule.
    pub(super) fn nudges(&self, steps: &[Step]) -> Vec<Step> {
        let mut sampled: BTreeMap<&FinalizerGroup, usize> = BTreeMap::new();
        let mut nudges: BTreeMap<&ObjectRef, (Step, bool)> = BTreeMap::new();
        let mut removals: Vec<&Step> = steps
            .iter()
            .filter(|step| !step.is_refused() && step.remedy.action.finalizer().is_some())
            .collect();
        removals.sort_by_key(|step| &step.gate);
        for step in removals {
            let Some(group) = &step.watches else {
                continue;
            };
            if !matches!(self.history.test(group), Test::Trying { .. }) {
                continue;
            }
            let count = sampled.entry(group).or_default();
            *count += 1;
            if *count > NUDGED_PER_GROUP {
                continue;
            }
            // A removal that is only behind its own prunes is what those wait for.
            let free = matches!(&step.reason, Reason::Finding(finding) if !finding.is_obstructed());
            let behind = step.gate == Gate::Behind && !(step.remedy.turn == Turn::Last && free);
            let (nudge, _) = nudges
                .entry(&step.remedy.object)
                .or_insert_with(|| (nudge_of(step), behind));
            nudge.tests.push(group.clone());
        }
        nudges
            .into_values()
            .map(|(nudge, behind)| self.decide(nudge, behind))
            .collect()
    }

    /// Takes back what dead runs left, and adopts what they left for this run's targets.
    pub(super) fn leftovers(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        for ((object, change), custody) in &self.history.changes {
            let action = match custody {
                Custody::Ours => continue,
                Custody::Abandoned => Action::Restore(change.clone()),
                Custody::Adoptable => Action::Adopt(change.clone()),
            };
            let remedy = Remedy::unseen(action, object.clone());
            let step = Step::new(remedy, Reason::LeftBy(change.run.clone()));
            steps.push(self.decide(step, false));
        }
        steps
    }

    /// The changes that this run holds, and those that these steps would make.
    fn changes(&self, steps: &[Step]) -> BTreeMap<(ObjectRef, ChangeId), Phase> {
        let mut changes = BTreeMap::new();
        for ((object, change), custody) in &self.history.changes {
            if *custody != Custody::Ours {
                continue;
            }
            let phase = if self.is_over(change) {
                Phase::Over
            } else {
                Phase::Made
            };
            changes.insert((object.clone(), change.clone()), phase);
        }
        for step in steps.iter().filter(|step| !step.is_refused()) {
            let remedy = &step.remedy;
            if let Some(change) = remedy.action.change(self.run) {
                let phase = if step.gate == Gate::Ready {
                    Phase::Ready
                } else {
                    Phase::Planned
                };
                changes
                    .entry((remedy.object.clone(), change))
                    .or_insert(phase);
            }
        }
        changes
    }

    /// Adds the label of each exempted namespace, and at the end takes each change back.
    pub(super) fn add_upkeep(&self, steps: &mut Vec<Step>) {
        let changes = self.changes(steps);
        let last_change = steps
            .iter()
            .rposition(|step| matches!(step.class(), Class::Temporary(..)));
        let position = last_change.map_or(0, |last| last + 1);
        steps.splice(position..position, self.labels(&changes));
        for ((object, change), phase) in changes {
            steps.push(self.decide(last_restore(&object, &change), phase != Phase::Over));
        }
    }

    fn labels(&self, changes: &BTreeMap<(ObjectRef, ChangeId), Phase>) -> Vec<Step> {
        let mut unlabelled: BTreeMap<ObjectRef, Phase> = BTreeMap::new();
        for ((_, change), phase) in changes {
            let is_exemption = change.kind != ChangeKind::Revive;
            let is_labelled = self.history.labelled.contains(&change.namespace_uid);
            if is_exemption && *phase != Phase::Over && !is_labelled {
                let id = ObjectRef {
                    uid: change.namespace_uid.clone(),
                    ..ObjectRef::unread(&NAMESPACES, "Namespace", &change.namespace)
                };
                let furthest = unlabelled.entry(id).or_insert(*phase);
                *furthest = (*furthest).max(*phase);
            }
        }
        let mut steps = Vec::new();
        for (namespace, phase) in unlabelled {
            // The label goes first where it can, so that an exemption works from the moment at which it is made.
            let behind = match phase {
                Phase::Planned => true,
                Phase::Ready => self.diagnosis.unlabellable.contains(&namespace.uid),
                Phase::Made | Phase::Over => false,
            };
            let rests_on = vec![Precondition::Namespace(namespace.name.clone())];
            let remedy = Remedy {
                attempts: LABEL_ATTEMPTS,
                rests_on,
                ..Remedy::unseen(Action::Label, namespace)
            };
            steps.push(self.decide(Step::new(remedy, Reason::Temporary), behind));
        }
        steps
    }

    /// The changes for a namespace that has gone do not wait for the others.
    fn is_over(&self, change: &ChangeId) -> bool {
        let target = Target::of_namespace(&change.namespace);
        self.diagnosis
            .targets
            .iter()
            .any(|status| status.state == TargetState::Gone && status.target == target)
    }
}
