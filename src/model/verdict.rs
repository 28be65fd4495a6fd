//! What the search for a finalizer's controller concludes.

use jiff::Timestamp;

use super::controller_state::{ControllerState, Readiness};
use super::evidence::Evidence;
use super::object::PauseMark;
use super::object_ref::ObjectRef;

/// What a verdict's state leaves unsaid, and that decides what to do about it.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// The state says it all.
    Plain,
    /// It runs, but has lost something that its cleanup needs. `sealed`: the namespace takes no new objects.
    CannotFinish {
        sealed: bool,
    },
    /// It runs, and this mark on this object tells it to do nothing.
    Paused(ObjectRef, PauseMark),
    /// It runs, and lacks a right. `sealed`: the object's namespace takes no new RoleBinding.
    LockedOut {
        sealed: bool,
        /// The catalog or the field manager names the workload, so it may be given that right.
        is_certain: bool,
    },
    /// It refuses to clean up while this field turns deletion protection on.
    Locked(String),
    /// It waits until a person confirms the deletion with this annotation.
    AwaitsApproval(&'static str),
    /// It runs, and waits for other objects.
    Held,
    /// It runs, and `--timeout` has passed with no sign of why it does not finish.
    Outwaited,
    /// This workload would do the cleanup if it ran.
    Idle(ObjectRef),
    /// The same, and its cleanup would delete what the object deployed.
    IdleDeployer(ObjectRef),
    /// The same, but it is in a Terminating namespace, which takes no new pods.
    Trapped(ObjectRef),
    EvidenceUnread,
    /// This project's controller can run where the cluster does not see it.
    MayRunOutside(String),
    /// This workload may be the controller, or may not.
    InDoubt(ObjectRef),
    /// These two fit equally well, and only the first is up.
    Tied(ObjectRef, ObjectRef),
    /// Something watches the object's type, and may be its controller.
    Watched,
    /// The watches could not be counted this time.
    Uncounted,
    /// Something has begun its cleanup, and may be waiting for this object.
    Awaiting(ObjectRef),
    /// Something wrote after the deletion began. Silence until then makes it `gone`.
    WroteLately(Timestamp),
    /// The deletion is younger than `--grace`, which ends then.
    Settling(Timestamp),
}

/// Whether a finalizer's controller is there.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub state: ControllerState,
    pub standing: Standing,
    /// The workload, or the project that the catalog names.
    pub name: Option<String>,
    /// The workload or pod that decided it.
    pub workload: Option<ObjectRef>,
    /// What was looked for and what was found.
    pub evidence: Vec<Evidence>,
}

impl Verdict {
    /// A person can bring the controller back to work, which is better than overruling it.
    pub fn is_mendable(&self) -> bool {
        matches!(
            self.standing,
            Standing::Idle(_) | Standing::CannotFinish { sealed: false }
        )
    }

    /// Nothing of the controller runs in the cluster.
    pub fn may_be_uninstalled(&self) -> bool {
        self.state == ControllerState::Gone || matches!(self.standing, Standing::MayRunOutside(_))
    }

    pub fn is_tied(&self) -> bool {
        matches!(self.standing, Standing::Tied(..))
    }

    /// It is `failing`, and yet does some of its work between crashes.
    pub fn is_crashing(&self) -> bool {
        matches!(
            self.evidence.first(),
            Some(Evidence::Match {
                vitals: Readiness::Crashing,
                ..
            })
        )
    }

    /// The state is `unknown` only because the deletion is younger than `--grace`.
    pub fn is_settling(&self) -> bool {
        matches!(self.standing, Standing::Settling(_))
    }
}
