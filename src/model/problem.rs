//! What a finding says is wrong, as data. `report::words` has the sentences.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::change::Change;
use super::emptying::KeptBecause;
use super::facts::Backend;
use super::object_ref::{NamespacedName, ObjectRef, SecretRef, ServiceRef};
use super::operation::Operation;
use super::resource::{GroupVersion, Resource};

/// Whether the Service behind a webhook or an API can answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    ServiceGone,
    NoEndpoints,
    /// It has endpoints, or is a URL, or could not be read: only a call would tell.
    Unknown,
}

impl Health {
    pub fn is_down(self) -> bool {
        self != Self::Unknown
    }
}

/// Whether a node's kubelet is heard from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kubelet {
    Alive,
    Unreachable,
    NodeGone,
    Unknown,
}

/// Where the end of a pod on a live node has stalled.
#[derive(Clone, Debug, PartialEq)]
pub enum Hang {
    /// Its containers still run. With the time until which its kubelet lets them, if that is yet to come.
    Running(Option<Timestamp>),
    Sandbox,
    Unmount,
    /// The node lacks this CSI driver, so cannot unmount.
    DriverMissing(String),
    /// Admission refuses the DELETE with which its kubelet confirms the end.
    DeleteRefused,
    /// It has ended and has nothing to unmount.
    Unremoved,
}

/// What a dead conversion webhook does to a type's objects.
#[derive(Clone, Debug, PartialEq)]
pub enum Unconverted {
    /// They can still be listed and deleted at their stored version.
    Reachable,
    /// They are stored at several versions, so none lists them.
    Mixed,
    /// They can be read at this `apiVersion`, but a write would have to be converted.
    Unwritable(String),
    /// Nothing waits on them yet.
    Unaffected,
}

/// A webhook, with its configuration where that was read.
#[derive(Clone, Debug, PartialEq)]
pub struct HookRef {
    pub name: String,
    pub configuration: Option<ObjectRef>,
}

/// What stands against a write.
#[derive(Clone, Debug, PartialEq)]
pub enum Denier {
    Policy {
        name: String,
        mutating: bool,
    },
    Webhook(HookRef),
    /// One of these webhooks and policies spoils the write; with none, a mutator that could not be identified.
    Mutators(Vec<HookRef>, Vec<String>),
}

/// What the namespace controller's error points at.
#[derive(Clone, Debug, PartialEq)]
pub enum Culprit {
    Api(GroupVersion),
    Denier(Denier),
    Type(Resource),
    /// What etcd holds of this type cannot be decrypted or decoded.
    Storage(Resource),
    Unknown,
}

/// How an object is held by others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    UsedBy,
    ReservedFor,
    BoundTo,
    OwnerOf,
}

/// Why a finalizer would hold, or do harm, once its object is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Risk {
    ControllerGoesFirst,
    ControllerLosesRights,
    CleanupCreates,
    DeletesDeployed,
    ControllerNotRunning,
}

/// What became, or would become, of a volume after its claim.
#[derive(Clone, Debug, PartialEq)]
pub enum VolumeFate {
    /// Its reclaim policy kept it, and nobody has cleared it away since.
    Kept,
    /// Its reclaim policy keeps it, under this identifier.
    KeptAs(String),
    Failed,
    Undeleted,
    SecretGoesFirst(SecretRef),
    ProvisionerGoesFirst,
    /// Nothing that runs in the cluster is known to be its driver.
    DriverUnseen(String),
}

/// What `empty` has to say of an object that it does not simply delete.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    /// The finding's object stands for a type.
    Unread,
    Protected,
    /// Deleting it would end or break this, which is to stay.
    WouldHarm(Box<ObjectRef>),
    /// It can go only if `leader` does, and that would end `spared`.
    Entangled {
        leader: Box<ObjectRef>,
        spared: Box<ObjectRef>,
    },
    /// With whatever is known to make it.
    ComesBack(Option<String>),
    MayOutlive,
    /// It belongs to this object of a protected namespace, or that needs it.
    ProtectedWith(Box<ObjectRef>),
    /// Deleting it destroys data, and nobody has chosen whether that is to go.
    HoldsData,
    /// What it stands for is to be kept by this flag, and no setting is known that would make its cleanup leave that.
    Unretainable(KeptBecause),
    /// Its controller refuses to clean up while this field says so.
    Locked(String),
    /// It is a claim, and a workload that could not be listed may need it for a protected namespace.
    UsersUnread,
    /// Its deletion reaches into a namespace that could not be read.
    NamespaceUnread,
    /// Another controller serves it, and uninstalling the release would delete its CRD.
    AnothersObject,
    /// It removes what it made for deleted objects only when it next looks.
    Lagging,
    /// Its controller deletes it some minutes after the last load balancer that uses it.
    Collected,
    /// It is not of the operator's types, and has its finalizer.
    Carrier,
    /// The finding's object is a CRD.
    WhoseType,
    /// These workloads serve the CRD's type too.
    SharedType(Vec<ObjectRef>),
    Suspended,
    /// It was suspended, and now only does not sync by itself.
    SyncsByHand,
    SuspensionUndone,
    Unsuspendable,
}

/// Exactly what is wrong, with all that its sentence needs.
#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    ApiDown {
        version: GroupVersion,
        service: Option<(ServiceRef, Health)>,
    },
    /// It is down, and its APIService could not be read.
    ApiUnread(GroupVersion),
    ApiServedFromTarget(GroupVersion),
    /// `removable`: every webhook of its configuration has lost its Service.
    WebhookDown {
        name: String,
        backend: Backend,
        health: Health,
        removable: bool,
        fails_closed: bool,
    },
    WebhookUnread(String),
    WebhookMustApprove(String),
    WebhookWouldDie(String),
    ExemptionPending(String),
    ConversionDown {
        backend: Option<(Backend, Health)>,
        objects: Unconverted,
    },
    /// Its objects are stored at this version, which the CRD no longer has.
    VersionDropped(String),
    ServesNoVersion,
    /// The API server cannot use its conversion settings, so serves no request for the type.
    ConversionUnusable,
    TooLarge,
    DependentsRecreated,
    DependentsUnchangeable,
    /// `exemptable`: its namespace is Terminating, and what refuses was found.
    PolicyDenied {
        denier: Denier,
        operation: Operation,
        exemptable: bool,
    },
    /// With the field manager that last wrote to it.
    ExemptionReverted {
        by: Option<String>,
        working: bool,
    },
    /// `listed`: everything in the namespace could be listed.
    ControllerFails {
        culprit: Culprit,
        listed: bool,
    },
    /// The namespace controller counts this many objects with the finding's finalizer, which could not be listed.
    FinalizerReported(usize),
    OwnerCycle(Vec<ObjectRef>),
    /// Its grace period, of this many seconds, would end after the run.
    LongGrace(i64),
    InvalidObject {
        rule: String,
    },
    /// `job` waits for the pod to end, and is not being deleted itself.
    PodOnDeadNode {
        node: String,
        kubelet: Kubelet,
        job: Option<ObjectRef>,
    },
    PodWithinGrace,
    PodNotStopping {
        node: String,
        hang: Hang,
    },
    /// It is overdue on this node, which could not be read.
    PodUnconfirmed(String),
    /// The finding's budget lets no pod be evicted from this node.
    BudgetHoldsDrain(String),
    /// The finding's pod has an annotation that keeps it from being evicted.
    PodHoldsDrain {
        node: String,
        annotation: String,
    },
    /// The finding's finalizer holds the object; its verdict says why.
    Finalizer,
    FinalizerRisk(Risk),
    OrphanedFinalizer,
    /// With the workloads that may be that controller.
    WouldLoseController(Vec<ObjectRef>),
    CrdWaits,
    InstancesUnread(String),
    Stranded,
    RecreationUnfinished,
    NamespaceControllerDown,
    NamespaceControllerBusy,
    NamespaceControllerBacksOff,
    NamespaceControllerDismissed,
    NamespaceNeedsSecondDelete,
    HeldByUnread,
    Forbidden(Operation),
    Refused,
    BeingDeleted,
    Lingering,
    BehindPods,
    RestBehindPods(usize),
    HeldBy {
        relation: Relation,
        holders: Vec<ObjectRef>,
    },
    HoldsOther(ObjectRef),
    /// The finding's pod cannot work, and owns this lock of a controller.
    HoldsLeaderLock(ObjectRef),
    ControlPlaneToRelease(String),
    ControlPlaneOverdue(String),
    JobToRelease,
    GoesAfter(Vec<String>),
    /// What its workloads do could not be read, and these namespaces still have cleanups to come.
    MayServe(Vec<String>),
    OrderUnknown(Resource),
    /// These types could not be listed, and this flag says to keep what they may stand for.
    KeptUnread(Vec<Resource>, KeptBecause),
    PutBack,
    /// Names the GitOps object, with its project.
    WouldBePutBack(String),
    /// Deleting the finding's namespace would end or break this, which is kept.
    WouldHarm(Box<ObjectRef>),
    /// It is being deleted, and its controller runs in a namespace that is to go.
    StillNeedsController,
    ManagedUnchosen,
    CannotHoldBack,
    HoldBackUndone,
    /// `awaited`: a teardown waits for it.
    Volume {
        fate: VolumeFate,
        awaited: bool,
    },
    LostClaim,
    LeftoverChange(Change),
    LeftoverNamespace {
        rule: String,
        uninstalled: bool,
    },
    UntrackedRelease(NamespacedName),
    /// It has the context of the Helmsman files, outside their namespaces.
    UngovernedRelease(NamespacedName),
    /// With the status that it has had for longer than `--grace`.
    StuckRelease(NamespacedName, String),
    /// Its uninstall stops at this Job.
    HookFailed(NamespacedName, Box<ObjectRef>),
    /// It goes with its namespace, and these cluster-scoped objects of it do not.
    ReleaseInTarget(NamespacedName, Vec<ObjectRef>),
    Emptying(Obstacle),
}

// The family of a problem, as reports name it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    ApiUnavailable,
    WebhookDown,
    ConversionDown,
    PolicyDenied,
    InvalidObject,
    PodOnDeadNode,
    PodNotStopping,
    Finalizer,
    CrdTerminating,
    Stranded,
    NotProgressing,
    Other,
    OrphanedFinalizer,
    LeftoverChange,
    LeftoverNamespace,
    LeftoverVolume,
    LostClaim,
    UntrackedRelease,
    StuckRelease,
    Waiting,
}

impl Problem {
    pub fn cause(&self) -> Cause {
        use Problem::*;
        match self {
            ApiDown { .. } | ApiUnread(_) | ApiServedFromTarget(_) => Cause::ApiUnavailable,
            WebhookDown { .. } | WebhookUnread(_) | WebhookMustApprove(_) | WebhookWouldDie(_) => {
                Cause::WebhookDown
            }
            ConversionDown { .. } | VersionDropped(_) | ConversionUnusable => Cause::ConversionDown,
            PolicyDenied { .. } | ExemptionReverted { working: true, .. } => Cause::PolicyDenied,
            ExemptionReverted { working: false, .. } => Cause::WebhookDown,
            ControllerFails {
                culprit: Culprit::Api(_),
                ..
            } => Cause::ApiUnavailable,
            ControllerFails {
                culprit: Culprit::Denier(_),
                ..
            } => Cause::PolicyDenied,
            ControllerFails {
                culprit: Culprit::Type(_) | Culprit::Storage(_) | Culprit::Unknown,
                ..
            }
            | ServesNoVersion
            | TooLarge => Cause::Other,
            InvalidObject { .. } => Cause::InvalidObject,
            PodOnDeadNode { .. } => Cause::PodOnDeadNode,
            PodNotStopping { .. } => Cause::PodNotStopping,
            Finalizer | FinalizerRisk(_) | FinalizerReported(_) | OwnerCycle(_)
            | DependentsRecreated => Cause::Finalizer,
            OrphanedFinalizer | WouldLoseController(_) => Cause::OrphanedFinalizer,
            CrdWaits | InstancesUnread(_) => Cause::CrdTerminating,
            Stranded => Cause::Stranded,
            NamespaceControllerDown
            | NamespaceControllerBacksOff
            | NamespaceControllerDismissed
            | NamespaceNeedsSecondDelete
            | ControlPlaneOverdue(_) => Cause::NotProgressing,
            PodUnconfirmed(_)
            | BudgetHoldsDrain(_)
            | PodHoldsDrain { .. }
            | HeldByUnread
            | Forbidden(_)
            | Refused
            | Lingering
            | HoldsOther(_)
            | HoldsLeaderLock(_)
            | OrderUnknown(_)
            | KeptUnread(..)
            | PutBack
            | WouldBePutBack(_)
            | WouldHarm(_)
            | ManagedUnchosen
            | CannotHoldBack
            | HoldBackUndone
            | ReleaseInTarget(..) => Cause::Other,
            Emptying(Obstacle::Lagging | Obstacle::Collected) => Cause::Waiting,
            Emptying(_) => Cause::Other,
            ExemptionPending(_)
            | PodWithinGrace
            | LongGrace(_)
            | DependentsUnchangeable
            | NamespaceControllerBusy
            | BeingDeleted
            | BehindPods
            | RestBehindPods(_)
            | HeldBy { .. }
            | ControlPlaneToRelease(_)
            | JobToRelease
            | StillNeedsController
            | GoesAfter(_)
            | MayServe(_) => Cause::Waiting,
            RecreationUnfinished | LeftoverChange(_) => Cause::LeftoverChange,
            LeftoverNamespace { .. } => Cause::LeftoverNamespace,
            Volume { .. } => Cause::LeftoverVolume,
            LostClaim => Cause::LostClaim,
            StuckRelease(..) | HookFailed(..) => Cause::StuckRelease,
            UntrackedRelease(_) | UngovernedRelease(_) => Cause::UntrackedRelease,
        }
    }
}
