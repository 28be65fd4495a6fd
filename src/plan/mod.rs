//! Turns a diagnosis into steps. Every write that a run makes is one of them. Pure, like the diagnosis.
//!
//! Which of a finding's repairs is taken, which allowances it needs and when it may run is decided
//! here. What is wrong and what could repair it is for `diagnose`; asking for consent and batching
//! the writes is for `engine`.

mod companions;
mod coverage;
mod gates;
mod history;
#[cfg(test)]
mod impact_tests;
mod needs;
mod policy;
mod repairs;
mod stakes;
mod step;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use companions::last_restore;
pub use coverage::{Coverage, Doomed, Permit, Review, Subject, Witnessed, is_implied};
pub use gates::{Planner, SETTLE};
pub use history::{Custody, History};
pub use policy::Policy;
pub use step::{Checked, Gate, Reason, Refusal, Step, StepKey, destroyed_by};

use crate::diagnose::Diagnosis;
use crate::model::{
    Action, Allowance, Cause, ChoiceFlag, Finding, KeptBecause, Leak, Managed, Moment, Obstacle,
    Problem, Remedy, Target, Turn,
};

/// How long the garbage collector is given for a dependent that a saved plan does not cover.
const COLLECTION: Duration = Duration::from_secs(30);

/// The steps for one diagnosis, permitted or not, and what would get a run further.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The steps that hidden layers will call for. They are shown and agreed to, and never sent.
    pub foreseen: Vec<Step>,
    /// What the repair of each finding lacks and is best given, by the finding's id.
    pub wanted: BTreeMap<String, BTreeSet<Allowance>>,
    /// Something may get better without a write.
    pub worth_waiting: bool,
    /// No step may run until `--managed` or `--provisioned` is chosen.
    pub needs_choice: bool,
    /// The choices with which a run would get further.
    pub choices: BTreeMap<ChoiceFlag, Managed>,
    /// The allowances with which a run could end in spite of what no write repairs.
    pub accepting: BTreeSet<Allowance>,
}

impl Plan {
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().chain(&self.foreseen)
    }

    /// All that the steps would destroy, whether or not they may.
    pub fn destroys(&self) -> BTreeSet<&Leak> {
        destroyed_by(self.all_steps())
    }

    /// Each step that is permitted or worth permitting and waits for `--grace`, with how long that is from `now`.
    pub fn in_grace(&self, now: Moment) -> impl Iterator<Item = (&Step, Duration)> {
        let steps = self
            .all_steps()
            .filter(|step| !step.is_refused() || !step.wanted().is_empty());
        let waits = steps.filter_map(move |step| {
            Some((step, now.tick_of(step.remedy.grace_ends?).since(now.tick)))
        });
        waits.filter(|(_, wait)| !wait.is_zero())
    }

    /// What a run with no allowances would begin with.
    pub fn bare(diagnosis: &Diagnosis, strict: bool, now: Moment) -> Self {
        Planner {
            diagnosis,
            policy: &Policy {
                strict,
                ..Policy::default()
            },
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
        // The targets that may get further without a write.
        let mut busy: BTreeSet<&Target> = BTreeSet::new();
        let mut is_queued = false;
        for finding in &self.diagnosis.findings {
            let chosen = self.repair(finding);
            is_queued |= is_in_controllers_queue(finding, &chosen);
            plan.foreseen.extend(self.foresee(finding));
            self.suggest(&mut plan, finding, &chosen);
            let is_declined = chosen.iter().any(Step::is_declined);
            if finding.waits_on.is_empty() && self.is_hopeful(finding) && !is_declined {
                busy.extend(&finding.blocks);
            }
            steps.extend(chosen);
        }
        for remedy in &self.diagnosis.teardown {
            steps.push(self.teardown(remedy));
        }
        for remedy in &self.diagnosis.safeguards {
            steps.push(self.safeguard(remedy));
        }
        let mut steps = merge(steps);
        self.weigh(&mut steps);
        let mut last_resorts = self.last_resorts(&steps, &busy);
        self.weigh(&mut last_resorts);
        steps.extend(last_resorts);
        self.add_with_companions(&mut plan, steps);
        if plan.steps.iter().any(awaits_provisioned_choice) {
            plan.choices
                .insert(ChoiceFlag::Provisioned, Managed::Delete);
        }
        plan.worth_waiting = is_queued
            || !busy.is_empty()
            || plan
                .steps
                .iter()
                .any(|step| step.is_due() || self.may_be_collected(step));
        plan
    }

    fn is_hopeful(&self, finding: &Finding) -> bool {
        finding.outlook.is_hopeful(self.now.server)
    }

    /// Notes the allowances and choices with which a run would get further with a finding.
    fn suggest(&self, plan: &mut Plan, finding: &Finding, chosen: &[Step]) {
        let wanted: BTreeSet<Allowance> = chosen.iter().flat_map(Step::wanted).copied().collect();
        if !wanted.is_empty() {
            plan.wanted.insert(finding.id.clone(), wanted);
        }
        let offers_revival = finding.repairs.iter().flatten().any(is_revival);
        let revives = chosen
            .iter()
            .any(|step| is_revival(&step.remedy) && !step.is_refused());
        if revives || !offers_revival {
            plan.needs_choice |= finding.needs_choice.is_some();
            plan.choices.extend(suggested_choice(finding));
        }
        if !finding.blocks.is_empty() && !self.is_hopeful(finding) {
            plan.accepting.extend(finding.accepted_with);
        }
    }

    /// Puts the steps into the plan, with their nudges before them and their upkeep.
    fn add_with_companions(&self, plan: &mut Plan, mut steps: Vec<Step>) {
        let mut nudges = self.nudges(&steps);
        // An object gets one nudge: the one that tests its controller if that is due, or else the other.
        let sampled: BTreeSet<StepKey> = nudges
            .iter()
            .filter(|nudge| nudge.is_due())
            .map(Step::key)
            .collect();
        steps.retain(|step| !sampled.contains(&step.key()));
        let planned: BTreeSet<StepKey> = steps.iter().map(Step::key).collect();
        nudges.retain(|nudge| !planned.contains(&nudge.key()));
        plan.foreseen = merge(std::mem::take(&mut plan.foreseen));
        plan.foreseen.retain(|step| !planned.contains(&step.key()));
        self.add_upkeep(&mut steps);
        plan.steps = nudges.into_iter().chain(steps).collect();
    }

    /// Whether the garbage collector may yet delete a dependent that the saved plan does not cover.
    fn may_be_collected(&self, step: &Step) -> bool {
        let is_collecting = self
            .history
            .changed
            .is_some_and(|at| self.now.tick < at + COLLECTION);
        is_collecting
            && step.is_uncovered()
            && step.remedy.is_owned
            && matches!(step.reason, Reason::Stage(_))
    }

    fn teardown(&self, remedy: &Remedy) -> Step {
        let reason = remedy.action.stage().map_or(Reason::Keep, Reason::Stage);
        self.unprompted(remedy.clone(), reason)
    }

    fn safeguard(&self, remedy: &Remedy) -> Step {
        let reason = if matches!(remedy.action, Action::Retain(_)) {
            Reason::Safeguard
        } else {
            Reason::Keep
        };
        Step {
            is_safeguard: true,
            ..self.unprompted(remedy.clone(), reason)
        }
    }

    /// A step that no finding calls for.
    fn unprompted(&self, remedy: Remedy, reason: Reason) -> Step {
        let later = remedy.turn == Turn::Later;
        let mut step = self.decide(Step::new(remedy, reason), later);
        // Waiting does not change what a deletion takes with it.
        let is_by_impact = step
            .missing()
            .iter()
            .all(|need| needs::by_impact(&step.remedy).contains(need));
        step.unavoidable = step.needs.is_empty()
            || (is_by_impact && !step.missing().is_empty())
            || !(later || self.serves_hopeful_target(&step.remedy));
        step
    }

    /// Whether a finding that may clear up by itself blocks one of a remedy's targets.
    fn serves_hopeful_target(&self, remedy: &Remedy) -> bool {
        self.diagnosis.findings.iter().any(|finding| {
            self.is_hopeful(finding)
                && remedy
                    .serves
                    .iter()
                    .any(|target| finding.blocks.contains(target))
        })
    }

    /// Forces away the namespaces for which nothing else can be done or waited for.
    fn last_resorts(&self, steps: &[Step], busy: &BTreeSet<&Target>) -> Vec<Step> {
        if !self.policy.allow.contains(&Allowance::Strand) {
            return Vec::new();
        }
        let mut spared = busy.clone();
        for step in steps {
            if step.is_due() || step.is_declined() || self.is_only_off_limits(step) {
                spared.extend(&step.remedy.serves);
            }
        }
        let lacking = steps.iter().filter(|step| !step.missing().is_empty());
        let asking: BTreeSet<&Target> = lacking.flat_map(|step| &step.remedy.serves).collect();
        for finding in &self.diagnosis.findings {
            // Force-deleting one pod lets the namespace be emptied properly.
            let is_pod = matches!(
                finding.cause(),
                Cause::PodNotStopping | Cause::PodOnDeadNode
            );
            if finding.spares_strand()
                || (is_pod && finding.blocks.iter().any(|target| asking.contains(target)))
            {
                spared.extend(&finding.blocks);
            }
        }
        let not_before = self.history.changed.map(|at| self.now.time_of(at + SETTLE));
        let mut last_resorts = Vec::new();
        for remedy in &self.diagnosis.last_resorts {
            if remedy.serves.iter().any(|target| spared.contains(target)) {
                continue;
            }
            let remedy = Remedy {
                not_before,
                ..remedy.clone()
            };
            last_resorts.push(self.unprompted(remedy, Reason::LastResort));
        }
        last_resorts
    }
}

/// After a mass deletion the namespace controller's queue is minutes long, and no nudge jumps it. This does not make the
/// target busy, or `--allow strand` would never get its turn.
fn is_in_controllers_queue(finding: &Finding, nudges: &[Step]) -> bool {
    let is_up = matches!(
        finding.problem,
        Problem::NamespaceControllerBusy | Problem::NamespaceControllerBacksOff
    );
    is_up && nudges.iter().any(Step::is_exhausted)
}

fn is_revival(remedy: &Remedy) -> bool {
    matches!(remedy.action, Action::Revive { .. })
}

/// Whether a step is refused for harming something, and `--provisioned` has a say in its impact.
fn awaits_provisioned_choice(step: &Step) -> bool {
    matches!(step.gate, Gate::Refused(Refusal::Harms(_)))
        && step
            .remedy
            .impacts
            .iter()
            .any(|impact| impact.awaits_choice)
}

/// Keeping is suggested wherever the job gets done with it.
fn suggested_choice(finding: &Finding) -> Option<(ChoiceFlag, Managed)> {
    match finding.problem {
        Problem::Emptying(Obstacle::HoldsData | Obstacle::Unretainable(KeptBecause::Managed))
        | Problem::KeptUnread(_, KeptBecause::Managed) => {
            Some((ChoiceFlag::Provisioned, Managed::Delete))
        }
        _ => Some((finding.needs_choice?, Managed::Keep)),
    }
}

/// Several findings may call for one write. It then waits for the last of them, and sets off what each of them does.
fn merge(steps: Vec<Step>) -> Vec<Step> {
    let mut positions = BTreeMap::new();
    let mut merged: Vec<Step> = Vec::new();
    for mut step in steps {
        let position = *positions.entry(step.key()).or_insert(merged.len());
        let Some(known) = merged.get_mut(position) else {
            merged.push(step);
            continue;
        };
        let mut impacts = std::mem::take(&mut known.remedy.impacts);
        impacts.append(&mut step.remedy.impacts);
        if step.gate > known.gate {
            *known = step;
        }
        known.remedy.impacts = impacts;
    }
    merged
}
