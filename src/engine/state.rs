//! Everything that a run knows, besides its latest observation.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::consent::{Agreed, Consent, Mode};
use super::messages::{Ending, Observation};
use crate::diagnose::{CommandKind, Memory};
use crate::model::{ChangeId, Failure, Gap, Noted, ObjectRef, Refresh, Target, TargetState, Tick};
use crate::plan::{Custody, History, Plan, Planner, Policy, Step, last_restore};

/// A write goes out within this long of reading what it rests on.
pub(super) const SHELF_LIFE: Duration = Duration::from_secs(10);
/// How long the final restore goes on trying.
const LAST_EFFORT: Duration = Duration::from_secs(60);

/// What was asked for. It does not change during a run.
pub struct RunOptions {
    pub run: String,
    pub command_kind: CommandKind,
    /// The user named the targets.
    pub named: bool,
    pub policy: Policy,
    pub mode: Mode,
}

/// What must happen before the latest observation may be acted on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Due {
    Identify,
    Observe(Refresh),
    /// The last observation failed then, so the server gets a moment.
    Pause(Tick),
    Decision,
}

/// A run whose work is over, and that only takes its temporary changes back.
pub(super) struct Closing {
    pub ending: Ending,
    pub since: Tick,
    /// How often the server has refused to take back each change for good.
    pub refusals: BTreeMap<(ObjectRef, ChangeId), u32>,
}

/// Enough of a target to notice that it has made progress: its state, its objects, and the ids of its findings.
pub(super) type Progress = (TargetState, Option<usize>, Vec<String>);

/// What a writing run remembers from one decision to the next.
pub struct State {
    pub(super) options: RunOptions,
    pub(super) targets: Vec<Target>,
    pub(super) memory: Memory,
    pub(super) history: History,
    pub(super) agreed: Agreed,
    pub(super) due: Due,
    pub(super) closing: Option<Closing>,
    pub(super) started: Tick,
    pub(super) deadline: Tick,
    pub(super) observations: u32,
    /// When the latest observation began.
    pub(super) observed: Tick,
    /// The observations since the last write that met failures which may pass.
    pub(super) shaky_observations: u32,
    /// When a run that is waiting reads the machinery again, and when it looks for controllers again.
    pub(super) machinery_due: Tick,
    pub(super) evidence_due: Tick,
    pub(super) progress: BTreeMap<Target, Progress>,
    /// Other runs' temporary changes that have been dealt with, or are being.
    pub(super) known_changes: BTreeSet<(ObjectRef, ChangeId)>,
    /// When the last write went unanswered.
    pub(super) lost_reply: Option<Tick>,
    /// The most writes in one batch.
    pub(super) batch_limit: usize,
    /// The writes of the latest batch that were sent, and that came too late.
    pub(super) sent: usize,
    pub(super) late: usize,
    /// The impacts of the writes so far.
    pub(super) noted: Noted,
    pub(super) rehearsed: bool,
    pub(super) outage: Option<Failure>,
    pub(super) too_slow: bool,
    pub(super) unsearched: Option<Gap>,
}

impl State {
    pub fn new(options: RunOptions, targets: Vec<Target>, now: Tick, timeout: Duration) -> Self {
        Self {
            options,
            targets,
            memory: Memory::default(),
            history: History::default(),
            agreed: Agreed::default(),
            due: Due::Identify,
            closing: None,
            started: now,
            deadline: now + timeout,
            observations: 0,
            observed: now,
            shaky_observations: 0,
            machinery_due: now,
            evidence_due: now,
            progress: BTreeMap::new(),
            known_changes: BTreeSet::new(),
            lost_reply: None,
            batch_limit: usize::MAX,
            sent: 0,
            late: 0,
            noted: Noted::default(),
            rehearsed: false,
            outage: None,
            too_slow: false,
            unsearched: None,
        }
    }

    /// Takes these for the targets' uids, so that whatever else has their names is left alone.
    pub fn expecting(mut self, uids: BTreeMap<Target, String>) -> Self {
        self.memory.uids = uids;
        self
    }

    pub fn order(&self) -> &RunOptions {
        &self.options
    }

    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    pub fn plan(&self, observation: &Observation) -> Plan {
        let RunOptions { policy, run, .. } = &self.options;
        Planner {
            diagnosis: &observation.diagnosis,
            policy,
            history: &self.history,
            now: observation.began,
            run,
        }
        .plan()
    }

    /// Whatever is under way then is abandoned.
    pub fn deadline(&self) -> Tick {
        self.closing
            .as_ref()
            .map_or(self.deadline, |closing| closing.since + LAST_EFFORT)
    }

    pub fn ending(&self) -> Option<&Ending> {
        Some(&self.closing.as_ref()?.ending)
    }

    /// The temporary changes that this run must take back: its own, and those that it has set out to.
    pub fn owed(&self) -> impl Iterator<Item = &(ObjectRef, ChangeId)> {
        let changes = self.history.changes.iter();
        changes
            .filter(|((object, change), custody)| self.owes(object, change, **custody))
            .map(|(key, _)| key)
    }

    fn owes(&self, object: &ObjectRef, change: &ChangeId, custody: Custody) -> bool {
        match custody {
            Custody::Ours => true,
            Custody::Abandoned => {
                let restore = last_restore(object, change);
                self.history.attempts(&restore.key()).is_some()
            }
            Custody::Adoptable => false,
        }
    }

    /// The cluster answered too slowly for a write to go out in time.
    pub fn was_too_slow(&self) -> bool {
        self.too_slow
    }

    /// What kept the search for other runs' temporary changes from being complete.
    pub fn unsearched(&self) -> Option<&Gap> {
        self.unsearched.as_ref()
    }

    pub(super) fn consent(&self, step: &Step) -> Option<Consent> {
        let consent = self
            .agreed
            .consent(self.options.mode, &self.history, step)?;
        if consent == Consent::Flag && self.options.policy.saved.is_some() {
            return Some(Consent::Saved);
        }
        Some(consent)
    }
}
