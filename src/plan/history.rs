//! What a run has tried, and what the user at the terminal has said.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::step::StepKey;
use crate::model::{Action, Allowance, ChangeId, FinalizerGroup, ObjectRef, Remedy, Target, Tick};

/// The namespace controller acts 5 s after a nudge, and then needs a moment.
const BETWEEN_NUDGES: Duration = Duration::from_secs(8);
/// Until then the pass that the last nudge asked for is still to come.
const PASS_PENDING: Duration = Duration::from_secs(5);
const BETWEEN_TRIES: Duration = Duration::from_millis(500);
/// Nudges that have not arrived after this many rounds count as refused.
const NUDGE_ROUNDS: u32 = 5;

/// How often a step has been tried, and when.
#[derive(Clone, Copy, Debug)]
pub struct Attempts {
    pub count: u32,
    last: Tick,
    /// When the next try may come, or the last has had its chance.
    pub again: Tick,
}

/// How far the test of a controller by nudging its objects has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// No nudge has arrived yet.
    Trying {
        rounds: u32,
        again: Tick,
    },
    /// The server took a nudge then, so silence since means something.
    Taken(Tick),
    Refused(Tick),
}

/// What a run has to do with a temporary change in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Custody {
    /// It made the change, or may have.
    Ours,
    /// No live run can still need it, so this one takes it back.
    Abandoned,
    /// Another run made it for one of this run's targets.
    Adoptable,
}

/// What a run has done and been told so far, as far as planning depends on it.
#[derive(Debug, Default)]
pub struct History {
    attempts: BTreeMap<StepKey, Attempts>,
    tests: BTreeMap<FinalizerGroup, Test>,
    granted: BTreeMap<StepKey, Vec<Allowance>>,
    declined: BTreeSet<StepKey>,
    /// The targets for which everything that was asked has been declined.
    pub declined_targets: BTreeSet<Target>,
    /// The temporary changes that are still to be dealt with.
    pub changes: BTreeMap<(ObjectRef, ChangeId), Custody>,
    /// The uids of the namespaces that need no label for their exemptions any more.
    pub labelled: BTreeSet<String>,
    /// When this run last wrote something or saw the findings change.
    pub changed: Option<Tick>,
    /// When it last set an object to keep its data.
    pub retained: Option<Tick>,
}

impl History {
    pub fn attempts(&self, key: &StepKey) -> Option<Attempts> {
        self.attempts.get(key).copied()
    }

    pub fn tried(&mut self, remedy: &Remedy, now: Tick) {
        if matches!(remedy.action, Action::Retain(_)) {
            self.retained = Some(now);
        }
        let key = StepKey::of(remedy);
        let count = self.attempts(&key).map_or(0, |attempts| attempts.count) + 1;
        let pause = if remedy.action == Action::Nudge {
            BETWEEN_NUDGES
        } else {
            BETWEEN_TRIES
        };
        self.attempts.insert(
            key,
            Attempts {
                count,
                last: now,
                again: now + pause,
            },
        );
    }

    /// Something has changed for the object with this uid, so nudging it is worthwhile again.
    pub fn progressed(&mut self, uid: &str) {
        if let Some(attempts) = self.attempts.get_mut(&StepKey::of_nudge(uid)) {
            attempts.count = 0;
            attempts.again = attempts.last + PASS_PENDING;
        }
    }

    pub fn test(&self, group: &FinalizerGroup) -> Test {
        self.tests.get(group).copied().unwrap_or(Test::Trying {
            rounds: 0,
            again: Tick::default(),
        })
    }

    pub fn nudge_taken(&mut self, group: &FinalizerGroup, now: Tick) {
        self.tests.insert(group.clone(), Test::Taken(now));
    }

    /// `for_good` says that the server refused it, and would again.
    pub fn nudge_failed(&mut self, group: &FinalizerGroup, for_good: bool, now: Tick) {
        let Test::Trying { rounds, again } = self.test(group) else {
            return;
        };
        if for_good || (now >= again && rounds + 1 == NUDGE_ROUNDS) {
            self.tests.insert(group.clone(), Test::Refused(now));
        } else if now >= again {
            self.tests.insert(
                group.clone(),
                Test::Trying {
                    rounds: rounds + 1,
                    again: now + BETWEEN_TRIES,
                },
            );
        }
    }

    /// Whatever refused a namespace its label may be out of the way now.
    pub fn forget_refused_labels(&mut self) {
        self.attempts.retain(|key, _| !key.is_for(&Action::Label));
    }

    /// Whatever refused a nudge may be out of the way now.
    pub fn forget_refused_nudges(&mut self) {
        self.tests
            .retain(|_, test| !matches!(test, Test::Refused(_)));
    }

    pub fn granted(&self, key: &StepKey) -> Option<&[Allowance]> {
        self.granted.get(key).map(Vec::as_slice)
    }

    /// Allowances given at a prompt hold for the steps shown there, and no others.
    pub fn grant(&mut self, key: StepKey, needs: &[Allowance]) {
        self.granted.insert(key, needs.to_vec());
    }

    pub fn withdraw(&mut self, key: &StepKey) {
        self.granted.remove(key);
    }

    pub fn is_declined(&self, key: &StepKey) -> bool {
        self.declined.contains(key)
    }

    pub fn decline(&mut self, key: StepKey) {
        self.declined.insert(key);
    }
}
