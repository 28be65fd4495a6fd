//! What the engine asks for, and what it is told.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::consent::Consent;
use crate::diagnose::Diagnosis;
use crate::model::{
    ChoiceFlag, Failure, Finding, Gap, Inventory, Managed, Moment, Refresh, Target, Tick,
};
use crate::plan::Step;

/// One finished diagnosis.
pub struct Observation {
    pub diagnosis: Diagnosis,
    pub gaps: Vec<Gap>,
    /// What was read anew for it, none of it before it began.
    pub refresh: Refresh,
    pub began: Moment,
}

impl Observation {
    /// Whether a read failed for a reason that may pass.
    pub(super) fn is_shaky(&self) -> bool {
        self.gaps.iter().any(|gap| !gap.why.is_lasting())
    }
}

/// What the engine asks its caller to do now.
#[derive(Debug)]
pub enum Next {
    /// Learns the targets' uids, before anything that is in them is read.
    Identify,
    Observe(Refresh),
    Ask(Question),
    Write(Batch),
    /// Tries steps as server-side dry runs.
    Rehearse(Vec<Step>),
    Wait(Pause),
    /// The work is over. Temporary changes may still have to be taken back.
    Close(Ending),
    Done,
}

/// What the user is asked at the terminal.
#[derive(Debug)]
pub enum Question {
    /// What `--managed` or `--provisioned` is to be, for these findings.
    Managed(Vec<Finding>),
    Steps(Box<Proposal>),
}

/// All that a run can foresee and has no consent for.
#[derive(Debug)]
pub struct Proposal {
    /// These end what is in `inventory`, and are agreed to as one.
    pub teardown: Vec<Step>,
    pub inventory: Inventory,
    /// These are agreed to cause by cause.
    pub repairs: Vec<Step>,
    /// These are only shown: they cannot be agreed to here, or may never be needed.
    pub withheld: Vec<Step>,
    pub findings: Vec<Finding>,
}

/// The user's answer to a [`Question`].
#[derive(Debug)]
pub enum Answer {
    Quit,
    /// For the flags that were asked about.
    Managed(Managed, BTreeSet<ChoiceFlag>),
    Steps {
        torn_down: Vec<Step>,
        approved: Vec<Step>,
        declined: Vec<Step>,
    },
}

/// A step that is cleared to be sent.
#[derive(Debug)]
pub struct Dispatch {
    pub step: Step,
    pub consent: Consent,
    /// After this, what it rests on is too old.
    pub send_by: Option<Tick>,
}

/// The writes that are cleared together, on one observation.
#[derive(Debug)]
pub struct Batch {
    pub dispatches: Vec<Dispatch>,
    /// When other runs may take back the temporary changes in it.
    pub expires: Timestamp,
}

/// What a pause is for, so that the user can be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// Any sign of the controllers of this many objects.
    ControllerActivity(usize),
    /// The end of `--grace`, at this time, for this many objects.
    Grace(Tick, usize),
    Progress,
    Server,
}

/// A wait before the next observation.
#[derive(Clone, Copy, Debug)]
pub struct Pause {
    pub until: Tick,
    pub awaited: Awaited,
    /// How much to read afterwards.
    pub then: Refresh,
}

/// A target that the command must not be used on.
#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    Protected(Target),
    Active(Target),
    /// The first does not exist, and the second does.
    Misnamed(Target, Box<Target>),
}

/// Why a run stops.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// Nothing more can be done, whether or not the targets have gone.
    Finished,
    TimedOut,
    Quit,
    Objected(Objection),
    NobodyToAsk,
    Unreachable(Failure),
    /// By a signal, or by an error outside the engine.
    Interrupted,
}

/// Why a write was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    Gone,
    FinalizerGone,
    Changed,
    /// What it rests on had grown too old.
    Late,
    /// A controller showed itself earlier in the batch.
    Halted,
    /// It is no longer called for, for this reason.
    Moot(&'static str),
}

impl Skip {
    /// On an object that was thought abandoned, this is somebody's doing.
    pub fn shows_life(self) -> bool {
        matches!(self, Self::Gone | Self::FinalizerGone | Self::Changed)
    }

    /// The step was never tried, and will be planned again.
    pub fn is_postponement(self) -> bool {
        matches!(self, Self::Late | Self::Halted)
    }
}

/// What came of a write.
#[derive(Clone, Debug, PartialEq)]
pub enum WriteOutcome {
    Done,
    Skipped(Skip),
    Failed(Failure),
}

impl WriteOutcome {
    pub fn may_have_applied(&self) -> bool {
        match self {
            Self::Done => true,
            Self::Skipped(_) => false,
            Self::Failed(failure) => failure.may_have_applied(),
        }
    }
}

/// What came of a [`Next`].
pub enum Reply<'a> {
    /// The uid of each target that could be read; empty for one that does not exist.
    Identified(BTreeMap<Target, String>),
    Looked(&'a Observation),
    LookFailed(Failure),
    /// With how long the user took.
    Answered(Answer, Duration),
    Wrote(&'a Step, &'a WriteOutcome),
    /// With the steps that the server would refuse.
    Rehearsed(&'a [(Step, Failure)]),
    Waited(Pause),
    /// The user at the terminal will not wait for `--grace` for what this observation shows.
    Waived(&'a Observation),
    Closed(Ending),
}
