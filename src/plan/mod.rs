//! Turns a diagnosis into steps. Every write that a run makes is one of them. Pure, like the diagnosis.

mod companions;
mod coverage;
mod gates;
mod history;
mod needs;
mod repairs;
mod step;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::diagnose::Diagnosis;
use crate::model::resource::CLAIMS;
use crate::model::{Action, Allowance, Finding, Moment, Purpose, Remedy, Stage, Target, Turn};

pub use companions::last_restore;
pub use coverage::{Coverage, Doomed, Permit, Subject, is_implied};
pub use gates::{Planner, Policy};
pub use history::{Custody, History};
pub use step::{Checked, Gate, Reason, Refusal, Step, StepKey};

/// How long nothing must have changed before a run gives up or resorts to force.
pub const SETTLE: Duration = Duration::from_secs(3);
/// How long the garbage collector is given for a dependent that a saved plan does not cover.
const COLLECTION: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The steps that hidden layers will call for. They are shown and agreed to, and never sent.
    pub foreseen: Vec<Step>,
    /// What the repair of each finding lacks and is best given, by the finding's id.
    pub wanted: BTreeMap<String, BTreeSet<Allowance>>,
    /// Something may get better without a write.
    pub worth_waiting: bool,
    /// No step may run until `--managed` is chosen.
    pub needs_managed_choice: bool,
}

impl Plan {
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().chain(&self.foreseen)
    }

    /// Each step that is permitted or worth permitting and waits for `--grace`, with how long that is from `now`.
    pub fn in_grace(&self, now: Moment) -> impl Iterator<Item = (&Step, Duration)> {
        let steps = self.all_steps().filter(|step| !step.is_refused() || !step.wanted().is_empty());
        let waits = steps.filter_map(move |step| Some((step, now.tick_of(step.remedy.grace_ends?).since(now.tick))));
        waits.filter(|(_, wait)| !wait.is_zero())
    }

    /// What a run with no allowances would begin with.
    pub fn bare(diagnosis: &Diagnosis, strict: bool, now: Moment) -> Self {
        Planner {
            diagnosis,
            policy: &Policy { strict, ..Policy::default() },
            history: &History::default(),
            now,
            run: "",
        }
        .plan()
    }
}

impl Planner<'_> {
    pub fn plan(&self) -> Plan {
        let mut plan = Plan::default();
        let mut steps = self.leftovers();
        let mut busy: BTreeSet<&Target> = BTreeSet::new();
        for finding in &self.diagnosis.findings {
            let chosen = self.repair(finding);
            plan.foreseen.extend(self.foresee(finding));
            let wanted: BTreeSet<Allowance> = chosen.iter().flat_map(Step::wanted).copied().collect();
            plan.wanted.extend((!wanted.is_empty()).then(|| (finding.id.clone(), wanted)));
            let is_revival = |remedy: &Remedy| matches!(remedy.action, Action::Revive { .. });
            let revives = chosen.iter().any(|step| is_revival(&step.remedy) && !step.is_refused());
            plan.needs_managed_choice |=
                finding.needs_managed_choice && (revives || !finding.repairs.iter().flatten().any(is_revival));
            let declined = chosen.iter().any(Step::is_declined);
            if finding.waits_on.is_empty() && finding.outlook.is_hopeful(self.now.server) && !declined {
                busy.extend(&finding.blocks);
            }
            steps.extend(chosen);
        }
        for remedy in &self.diagnosis.teardown {
            let reason = match remedy.action {
                Action::Delete(Purpose::Teardown(stage)) => Reason::Stage(stage),
                Action::Pause(_) => Reason::Stage(Stage::Suspension),
                _ => Reason::Keep,
            };
            steps.push(self.unprompted(remedy.clone(), reason));
        }
        self.hold_if_overgrown(&mut steps);
        let mut steps = merge(steps);
        steps.extend(self.last_resorts(&steps, &busy));
        let nudges = self.nudges(&steps);
        let sampled: BTreeSet<StepKey> = nudges.iter().filter(|nudge| nudge.is_due()).map(Step::key).collect();
        steps.retain(|step| !sampled.contains(&step.key()));
        let planned: BTreeSet<StepKey> = steps.iter().map(Step::key).collect();
        plan.foreseen = merge(plan.foreseen);
        plan.foreseen.retain(|step| !planned.contains(&step.key()));
        let restores = self.restores(&steps);
        plan.steps =
            nudges.into_iter().filter(|nudge| !planned.contains(&nudge.key())).chain(steps).chain(restores).collect();
        let is_collecting = self.history.changed.is_some_and(|at| self.now.tick < at + COLLECTION);
        let is_collected = |step: &Step| {
            is_collecting && step.is_uncovered() && step.remedy.is_owned && matches!(step.reason, Reason::Stage(_))
        };
        plan.worth_waiting = !busy.is_empty() || plan.steps.iter().any(|step| step.is_due() || is_collected(step));
        plan
    }

    /// Deleting an owner ends what it owns, so no stage of a saved plan runs while that could be more than was reviewed.
    fn hold_if_overgrown(&self, steps: &mut [Step]) {
        let Some(saved) = &self.policy.saved else { return };
        let is_at_risk = |step: &Step| step.is_uncovered() && step.remedy.is_owned && step.remedy.object.is(&CLAIMS);
        if steps.iter().any(is_at_risk) || !self.diagnosis.inventory.billed.iter().all(|thing| saved.may_destroy(thing))
        {
            steps
                .iter_mut()
                .filter(|step| matches!(step.reason, Reason::Stage(_)))
                .for_each(|step| step.gate = Gate::Refused(Refusal::Uncovered));
        }
    }

    /// A step that no finding calls for.
    fn unprompted(&self, remedy: Remedy, reason: Reason) -> Step {
        let later = remedy.turn == Turn::Later;
        let mut step = self.decide(Step::new(remedy, reason), later);
        let hopeful = |finding: &Finding| {
            finding.outlook.is_hopeful(self.now.server)
                && step.remedy.serves.iter().any(|target| finding.blocks.contains(target))
        };
        step.unavoidable = step.needs.is_empty() || !(later || self.diagnosis.findings.iter().any(hopeful));
        step
    }

    /// Forces away the namespaces for which nothing else can be done or waited for.
    fn last_resorts(&self, steps: &[Step], busy: &BTreeSet<&Target>) -> Vec<Step> {
        if !self.policy.allow.contains(&Allowance::Strand) {
            return Vec::new();
        }
        let gentler = steps.iter().filter(|step| step.is_due() || step.is_declined() || self.is_only_off_limits(step));
        let mendable = self.diagnosis.findings.iter().filter(|finding| finding.spares_strand());
        let spared: BTreeSet<&Target> = gentler
            .flat_map(|step| &step.remedy.serves)
            .chain(busy.iter().copied())
            .chain(mendable.flat_map(|finding| &finding.blocks))
            .collect();
        let not_before = self.history.changed.map(|at| self.now.time_of(at + SETTLE));
        let stuck = self
            .diagnosis
            .last_resorts
            .iter()
            .filter(|remedy| !remedy.serves.iter().any(|target| spared.contains(target)));
        stuck.map(|remedy| self.unprompted(Remedy { not_before, ..remedy.clone() }, Reason::LastResort)).collect()
    }
}

/// Several findings may call for one write. It then waits for the last of them.
fn merge(steps: Vec<Step>) -> Vec<Step> {
    let mut positions = BTreeMap::new();
    let mut merged: Vec<Step> = Vec::new();
    for step in steps {
        let position = *positions.entry(step.key()).or_insert(merged.len());
        match merged.get_mut(position) {
            Some(known) if step.gate > known.gate => *known = step,
            Some(_) => {}
            None => merged.push(step),
        }
    }
    merged
}
