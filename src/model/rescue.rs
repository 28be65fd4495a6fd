//! What a rescue writes, what becomes of each object in it, and what it leaves for a person to do.

use schemars::JsonSchema;
use serde::Serialize;

use super::leak::Leak;
use super::object_ref::ObjectRef;

/// A write that only a rescue makes. Its manifest or its patch is the remedy's `body`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum RescueWrite {
    /// Sets an object's policy to keep its data, and notes what that was.
    #[strum(serialize = "retain")]
    Hold,
    /// Takes away an owner that is about to go, so that the garbage collector spares the object.
    Disown,
    /// Ends a Terminating namespace at once. What is still in it is there again in its namesake.
    #[strum(serialize = "finalize")]
    End,
    /// Makes a Released volume available to a claim of the old name, and to no other.
    Rebind,
    Create,
    /// Gives the `default` service account that Kubernetes has made the settings of the old one.
    Furnish,
    /// Has a workload make the pods that a Terminating namespace refused it.
    Restart,
    /// Puts back what `Hold` and `Disown` changed, and takes the rescue's annotations off.
    Reinstate,
    /// Gives an object's fields back to their old managers, or the next server-side apply would conflict with ours.
    Reattribute,
}

impl RescueWrite {
    /// What it does, to be followed by the objects that it does it to.
    pub fn says(self) -> &'static str {
        match self {
            Self::Hold => "set to keep its data",
            Self::Disown => "free from an owner that is going",
            Self::End => "end the old",
            Self::Rebind => "reserve for its claim",
            Self::Create => "create",
            Self::Furnish => "put the old settings on",
            Self::Restart => "restart",
            Self::Reinstate => "put the policy and owners back on",
            Self::Reattribute => "put the field managers back on",
        }
    }
}

// Why an object is not made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// Its disk has been erased.
    Erased,
    /// Its cleanup has run, and destroyed what it stood for, or may have.
    CleanedUp,
    /// Its cleanup was under way.
    Interrupted,
    /// The objects that it stood for have gone, though a policy may have kept their data.
    Unlinked,
    /// Its disk is there, but it or the claim's name now belongs to another.
    Displaced,
    /// It would make an empty disk or database in the place of a lost one.
    WouldStartEmpty,
    /// Its secret values were not saved, or cannot be opened.
    NoValues,
}

/// What becomes of a saved object.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    /// It was never deleted.
    Safe,
    /// A rescue has made it again.
    Back,
    /// Somebody else has made one of its name, which is left alone.
    Replaced,
    /// It can be made again, and is not yet.
    Returns,
    /// Its owner, or Kubernetes, makes it again by itself.
    Remade,
    /// Making it again would run it again.
    NotRun,
    /// It was deleted before the mistake.
    Dropped,
    /// With the disks, databases and the like that it stood for.
    Lost(Loss, Vec<Leak>),
    /// Its type, or its volume, cannot be read now.
    Unread,
}

/// Something that a person must do or check after a rescue.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Chore {
    /// This GitOps object applied what was deleted.
    DeployerMayDelete(String),
    /// A pass of the namespace controller was never seen to end.
    PassMayResume,
    /// The erasure of this disk may have begun before it was held.
    CheckDisk(Leak),
    /// The controller of this thing's object has to find it again.
    CheckFound(Leak),
    /// A cleanup that nothing is known of has run for this object.
    CleanupRan(ObjectRef),
    /// With the addresses of the old load balancer.
    NewAddress(ObjectRef, Vec<String>),
    /// This Secret is somebody else's now, and has other values.
    OtherValues(ObjectRef),
    NewToken(ObjectRef),
    /// This Job or the like had not finished.
    Unfinished(ObjectRef),
    StillStopping(ObjectRef),
    /// This workload waits five minutes for the pods that it was refused.
    SlowPods(ObjectRef),
    /// This object keeps the policy that the rescue gave it.
    StaysHeld(ObjectRef),
}
