//! What a run has tried, and what the person at the terminal has said.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::model::text::after;
use crate::model::{Action, Allowance, Remedy, Resource};

/// The namespace controller acts 5 s after a nudge, and then needs a moment.
const BETWEEN_NUDGES: Duration = Duration::from_secs(8);
/// Until then the pass that the last nudge asked for is still to come.
const PASS_PENDING: Duration = Duration::from_secs(5);
const BETWEEN_TRIES: Duration = Duration::from_millis(500);

/// One action on one object, by uid.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StepKey {
    object: String,
    action: String,
}

impl StepKey {
    pub fn of(remedy: &Remedy) -> Self {
        let id = &remedy.object;
        Self {
            object: if id.uid.is_empty() { id.path() } else { id.uid.clone() },
            action: format!("{:?}", remedy.action),
        }
    }
}

/// The objects of one type and namespace that one finalizer holds. Nudging some of them tests their controller.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WatchKey(Resource, Option<String>, String);

impl WatchKey {
    pub fn of(remedy: &Remedy) -> Option<Self> {
        Some(Self(remedy.object.resource.clone(), remedy.object.namespace.clone(), remedy.action.finalizer()?.into()))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Attempts {
    pub count: u32,
    last: Timestamp,
    /// When the next try may come, or the last has had its chance.
    pub again: Timestamp,
}

#[derive(Debug, Default)]
pub struct History {
    attempts: BTreeMap<StepKey, Attempts>,
    nudged: BTreeMap<WatchKey, Timestamp>,
    granted: BTreeMap<StepKey, Vec<Allowance>>,
    declined: BTreeSet<StepKey>,
    /// When this run last wrote something or saw the findings change.
    pub changed: Option<Timestamp>,
}

impl History {
    pub fn attempts(&self, key: &StepKey) -> Option<Attempts> {
        self.attempts.get(key).copied()
    }

    pub fn tried(&mut self, remedy: &Remedy, now: Timestamp) {
        let key = StepKey::of(remedy);
        let count = self.attempts(&key).map_or(0, |attempts| attempts.count) + 1;
        let pause = if remedy.action == Action::Nudge { BETWEEN_NUDGES } else { BETWEEN_TRIES };
        self.attempts.insert(key, Attempts { count, last: now, again: after(now, pause) });
    }

    /// Something has changed for the object with this uid, so nudging it is worthwhile again.
    pub fn progressed(&mut self, uid: &str) {
        let key = StepKey { object: uid.into(), action: format!("{:?}", Action::Nudge) };
        if let Some(attempts) = self.attempts.get_mut(&key) {
            (attempts.count, attempts.again) = (0, after(attempts.last, PASS_PENDING));
        }
    }

    pub fn nudged(&self, key: &WatchKey) -> Option<Timestamp> {
        self.nudged.get(key).copied()
    }

    pub fn watch(&mut self, key: WatchKey, now: Timestamp) {
        self.nudged.insert(key, now);
    }

    pub fn granted(&self, key: &StepKey) -> &[Allowance] {
        self.granted.get(key).map_or(&[], Vec::as_slice)
    }

    /// Allowances given at a prompt hold for the steps shown there, and no others.
    pub fn grant(&mut self, key: StepKey, needs: &[Allowance]) {
        self.granted.insert(key, needs.to_vec());
    }

    pub fn is_declined(&self, key: &StepKey) -> bool {
        self.declined.contains(key)
    }

    pub fn decline(&mut self, key: StepKey) {
        self.declined.insert(key);
    }
}
