//! What a rescue does next: which writes go out, how long it waits, and when it gives up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::last_pass::LastPass;
use super::messages::WriteOutcome;
use crate::diagnose::rescue::{Assessment, Phase};
use crate::model::{Action, Allowance, FailureKind, RescueWrite, Target, Tick};
use crate::plan::{Gate, Step};

const END: Action = Action::Rescue(RescueWrite::End);
const POLL: Duration = Duration::from_millis(300);
/// The volume binder looks at every claim within 15 s, and a pod has 30 s to stop.
const PATIENCE: Duration = Duration::from_secs(65);
/// A webhook may be served from the namespace that is being rebuilt, and takes about a minute's tries to come up.
const WEBHOOK_TRIES: u32 = 12;
/// A disk goes within seconds, so a hold that has failed is sent again this often with no pause.
const QUICK_HOLDS: u32 = 2;

/// What the engine asks of a rescue's runner.
pub enum Move {
    Write(Vec<Step>),
    Wait(Tick, Awaited),
    Stop,
}

/// What a wait is for.
#[derive(Clone, Copy)]
pub enum Awaited {
    NamespaceController,
    Retry,
    Kubernetes,
}

/// How a write has fared so far.
struct Tries {
    count: u32,
    last: Tick,
    outcome: WriteOutcome,
}

/// What a rescue remembers from one decision to the next.
pub struct Progress {
    allowed: BTreeSet<Allowance>,
    pub pass: LastPass,
    tries: BTreeMap<(Target, Action), Tries>,
    last_write: Tick,
}

impl Progress {
    pub fn new(allowed: BTreeSet<Allowance>) -> Self {
        Self {
            allowed,
            pass: LastPass::default(),
            tries: BTreeMap::new(),
            last_write: Tick::default(),
        }
    }

    pub fn record(&mut self, step: &Step, outcome: &WriteOutcome, now: Tick) {
        let count = self.tries(step).map_or(1, |tries| tries.count + 1);
        self.tries.insert(
            key(step),
            Tries {
                count,
                last: now,
                outcome: outcome.clone(),
            },
        );
        self.last_write = now;
        if step.remedy.action == END && outcome.may_have_applied() {
            self.pass.note_forced_end(now);
        }
    }

    /// All that is still to be written, in order.
    pub fn steps(&self, assessment: &Assessment) -> Vec<(Phase, Step)> {
        let mut steps = Vec::new();
        for (phase, remedy) in &assessment.writes {
            let is_pass_overdue = remedy.action == END && self.pass.is_overdue();
            steps.push((
                *phase,
                Step::of_rescue(remedy.clone(), &self.allowed, is_pass_overdue),
            ));
        }
        steps
    }

    /// What came of the last try of this write.
    pub fn outcome(&self, step: &Step) -> Option<&WriteOutcome> {
        self.tries(step).map(|tries| &tries.outcome)
    }

    fn tries(&self, step: &Step) -> Option<&Tries> {
        self.tries.get(&key(step))
    }

    /// When a write may be tried again. `None` once it is given up.
    fn due(&self, phase: Phase, step: &Step) -> Option<Tick> {
        let Some(tries) = self.tries(step) else {
            return Some(Tick::default());
        };
        let (most, pause) = match &tries.outcome {
            WriteOutcome::Failed(failure) => {
                let most = match failure.kind {
                    FailureKind::WebhookDown if phase > Phase::Namespace => WEBHOOK_TRIES,
                    FailureKind::Invalid | FailureKind::TooLarge => 1,
                    _ => step.remedy.attempts,
                };
                let quick = if phase == Phase::Hold && most > 1 {
                    QUICK_HOLDS
                } else {
                    0
                };
                let pause = tries.count.saturating_sub(quick);
                (most + quick, Duration::from_secs(pause.into()))
            }
            // A pinned patch loses to every change of its object, and is worked out anew.
            WriteOutcome::Skipped(_) => (4 * step.remedy.attempts, POLL),
            WriteOutcome::Done => (step.remedy.attempts, POLL),
        };
        (tries.count < most).then(|| tries.last + pause)
    }

    /// Decides on the writes up to the phase `last`.
    pub fn next(&self, assessment: &Assessment, last: Phase, now: Tick) -> Move {
        let mut batch: Vec<Step> = Vec::new();
        let mut touched = BTreeSet::new();
        let (mut batch_phase, mut wait) = (None, None);
        let mut is_anything_left = false;
        let is_settling =
            assessment.is_settling && last > Phase::Hold && now < self.last_write + PATIENCE;
        let has_cleanups = assessment
            .writes
            .iter()
            .any(|(_, remedy)| remedy.action.finalizer().is_some());
        for (phase, step) in self.steps(assessment) {
            let is_too_soon = match phase {
                // A cleanup that is still there might delete a claim.
                Phase::Reinstate => wait.is_some() || has_cleanups,
                Phase::Finish => is_anything_left || assessment.is_settling,
                _ => false,
            };
            is_anything_left = true;
            if phase > last || is_too_soon || batch_phase.is_some_and(|first| first < phase) {
                break;
            }
            let Some(due) = self.due(phase, &step).filter(|_| step.gate == Gate::Ready) else {
                continue;
            };
            if phase >= Phase::Namespace && !self.pass.is_over(now) {
                wait = Some(Awaited::NamespaceController);
            } else if now < due {
                wait = wait.or(Some(Awaited::Retry));
            } else if touched.insert(step.remedy.object.clone()) {
                batch_phase = Some(phase);
                batch.push(step);
            }
        }
        if !batch.is_empty() {
            return Move::Write(batch);
        }
        match wait.or(is_settling.then_some(Awaited::Kubernetes)) {
            Some(awaited) => Move::Wait(now + POLL, awaited),
            None => Move::Stop,
        }
    }
}

fn key(step: &Step) -> (Target, Action) {
    (
        Target::from(&step.remedy.object),
        step.remedy.action.clone(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Failure, Remedy};
    use crate::snapshot::pick;
    use crate::testing::fixture::*;

    #[test]
    fn a_hold_that_got_no_answer_is_sent_again_at_once_but_not_for_ever() {
        let manifest = with(volume("data", "Delete"), json!({"metadata": {"uid": "1"}}));
        let volume = pick(&manifest, &type_of(&manifest), "v1", &catalog()).unwrap();
        let assessment = Assessment {
            writes: vec![(
                Phase::Hold,
                Remedy::new(Action::Rescue(RescueWrite::Hold), &volume),
            )],
            ..Assessment::default()
        };
        let (mut progress, now) = (Progress::new(BTreeSet::new()), Tick::default());
        let lost = WriteOutcome::Failed(Failure::new(FailureKind::NoAnswer, "lost"));
        for _ in 0..3 {
            let Move::Write(steps) = progress.next(&assessment, Phase::Hold, now) else {
                panic!("the hold had to wait");
            };
            progress.record(&steps[0], &lost, now);
        }
        assert!(matches!(
            progress.next(&assessment, Phase::Hold, now),
            Move::Wait(_, Awaited::Retry)
        ));
    }
}
