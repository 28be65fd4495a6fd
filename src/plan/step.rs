//! A step: a remedy with what the planner has decided about it.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::model::resource::NAMESPACES;
use crate::model::{
    Action, Allowance, Bar, Class, ControllerState, FinalizerGroup, Finding, Impact, Leak, Refresh,
    Remedy, Stage, Tick, Turn, Verdict,
};

/// Why a step may not run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    Needs(Vec<Allowance>),
    /// `Policy::only` names other finalizers.
    NotListed,
    /// The saved plan does not cover it.
    Uncovered,
    /// It would end or break this, which is kept.
    Harms(String),
    /// Another step of the same teardown is refused, and half a teardown is worse than none.
    Incomplete,
    /// With the namespace.
    OffLimits(String, Bar),
    Declined,
    /// It has been tried as often as its remedy allows.
    Exhausted,
}

/// When a step may run, soonest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gate {
    Ready,
    /// On an observation that begins then or later.
    After(Tick),
    /// Its controller must first be nudged and stay silent.
    AfterNudge,
    /// Other steps or findings come first.
    Behind,
    Refused(Refusal),
}

/// Why a step is taken, for the prompt and the log.
#[derive(Clone, Debug)]
pub enum Reason {
    Finding(Rc<Finding>),
    Stage(Stage),
    LastResort,
    /// `--managed keep`.
    Keep,
    /// Something is to outlive the other writes.
    Safeguard,
    /// This other run left a temporary change.
    LeftBy(String),
    /// It comes with this run's own temporary change.
    Temporary,
    Rescue {
        /// The step ends a namespace whose controller may be in a pass that nothing will show afterwards.
        is_pass_overdue: bool,
    },
}

/// When what a step rests on was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Checked {
    /// Something in it has changed since the diagnosis.
    Outdated,
    /// The oldest read.
    At(Tick),
    /// It rests on nothing but its own object.
    Timeless,
}

/// One action on one object, by uid.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StepKey {
    object: String,
    action: Action,
}

impl StepKey {
    pub fn of(remedy: &Remedy) -> Self {
        let id = &remedy.object;
        Self {
            object: if id.uid.is_empty() {
                id.path()
            } else {
                id.uid.clone()
            },
            action: remedy.action.clone(),
        }
    }

    pub fn is_for(&self, action: &Action) -> bool {
        self.action == *action
    }

    pub fn of_nudge(uid: &str) -> Self {
        Self {
            object: uid.into(),
            action: Action::Nudge,
        }
    }
}

/// One write, with the allowances that it needs and a gate that says when it may run.
#[derive(Clone, Debug)]
pub struct Step {
    pub remedy: Remedy,
    pub needs: Vec<Allowance>,
    pub gate: Gate,
    pub checked: Checked,
    pub reason: Reason,
    /// The objects whose controller must stay silent for it to run.
    pub watches: Option<FinalizerGroup>,
    /// For a nudge: the objects whose controller it tests.
    pub tests: Vec<FinalizerGroup>,
    /// Waiting will not make this step unnecessary, so it is worth asking for what it needs.
    pub unavoidable: bool,
    /// Other writes wait for it, since it makes something outlive them.
    pub is_safeguard: bool,
}

impl Step {
    /// A step that nothing has been decided about, so that may not run.
    pub(super) fn new(remedy: Remedy, reason: Reason) -> Self {
        Self {
            remedy,
            needs: Vec::new(),
            gate: Gate::Behind,
            checked: Checked::Outdated,
            reason,
            watches: None,
            tests: Vec::new(),
            unavoidable: true,
            is_safeguard: false,
        }
    }

    /// A rescue's writes need no allowance, but for the force-deletion of a pod.
    pub fn of_rescue(remedy: Remedy, allowed: &BTreeSet<Allowance>, is_pass_overdue: bool) -> Self {
        let needs =
            Vec::from_iter((remedy.action == Action::ForceDelete).then_some(Allowance::Pods));
        let gate = if !needs.iter().all(|need| allowed.contains(need)) {
            Gate::Refused(Refusal::Needs(needs.clone()))
        } else if remedy.turn == Turn::Now {
            Gate::Ready
        } else {
            Gate::Behind
        };
        Self {
            needs,
            gate,
            checked: Checked::Timeless,
            ..Self::new(remedy, Reason::Rescue { is_pass_overdue })
        }
    }

    pub fn key(&self) -> StepKey {
        StepKey::of(&self.remedy)
    }

    pub fn class(&self) -> Class<'_> {
        self.remedy.action.profile().class
    }

    pub fn finding(&self) -> Option<&Finding> {
        if let Reason::Finding(finding) = &self.reason {
            Some(finding)
        } else {
            None
        }
    }

    /// The verdict on the controller whose finalizer it deals with.
    pub fn controller(&self) -> Option<ControllerState> {
        Some(self.finding()?.controller.as_ref()?.state)
    }

    /// The controller is not known to be there, so any sign of one makes the step wrong.
    pub fn rests_on_silence(&self) -> bool {
        self.watches.is_some()
            && matches!(
                self.controller(),
                Some(ControllerState::Gone | ControllerState::Unknown)
            )
    }

    /// Permitted, and not waiting for anything but time.
    pub fn is_due(&self) -> bool {
        self.gate < Gate::Behind
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.gate, Gate::Refused(_))
    }

    /// The allowances that this step lacks, if nothing else forbids it.
    pub fn missing(&self) -> &[Allowance] {
        match &self.gate {
            Gate::Refused(Refusal::Needs(missing)) => missing,
            _ => &[],
        }
    }

    /// Those of them that a suggested command gives. It overrules no controller that can be mended or waited for.
    pub fn wanted(&self) -> &[Allowance] {
        let is_mendable = self
            .finding()
            .and_then(|finding| finding.controller.as_ref())
            .is_some_and(Verdict::is_mendable);
        if self.unavoidable && !(is_mendable && self.missing().contains(&Allowance::Live)) {
            self.missing()
        } else {
            &[]
        }
    }

    pub fn is_uncovered(&self) -> bool {
        self.gate == Gate::Refused(Refusal::Uncovered)
    }

    /// It is refused only because another step of its teardown is.
    pub fn is_held_with_others(&self) -> bool {
        self.gate == Gate::Refused(Refusal::Incomplete)
    }

    pub fn is_exhausted(&self) -> bool {
        self.gate == Gate::Refused(Refusal::Exhausted)
    }

    pub fn is_declined(&self) -> bool {
        self.gate == Gate::Refused(Refusal::Declined)
    }

    /// How much must have been read just before it runs. Whatever can end a namespace takes a look at every type.
    pub fn reads(&self) -> Refresh {
        let reads = self.remedy.action.profile().reads;
        if reads > Refresh::Targets && self.remedy.object.is(&NAMESPACES) {
            Refresh::Everything
        } else {
            reads
        }
    }
}

/// All that these steps destroy, in order. An unknown cleanup whose controller has gone is skipped, and so left out.
pub fn destroyed_by<'a>(steps: impl IntoIterator<Item = &'a Step>) -> BTreeSet<&'a Leak> {
    let steps: Vec<&Step> = steps.into_iter().collect();
    let mut things = Impact::destroyed_by(steps.iter().flat_map(|step| &step.remedy.impacts));
    for step in steps {
        if step.controller() != Some(ControllerState::Gone) {
            continue;
        }
        for skipped in step.remedy.leaks.iter().filter(|leak| !leak.is_costly()) {
            things.remove(skipped);
        }
    }
    things
}
