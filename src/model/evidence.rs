//! What was seen that bears a finding out, as data. `report::words` has the sentences.

use jiff::Timestamp;

use super::change::Change;
use super::controller_state::{ControllerState, Readiness};
use super::object_ref::{NamespacedName, ObjectRef};
use super::resource::Resource;

/// Whose words are quoted.
#[derive(Clone, Debug, PartialEq)]
pub enum Speaker {
    Server,
    Status,
    Condition(String),
    Event,
    NamespaceController,
    /// With the name of the pod.
    Log(String),
}

/// What links a workload or a Lease to a finalizer, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    Catalog,
    /// It is named after the driver of the volume, and may delete volumes.
    Driver,
    Manager,
    Domain,
    /// It holds a Lease that is named after the finalizer or the type.
    Lease,
    /// The links from here on are to the object's type, so hold for every finalizer on it alike.
    Group,
    Kind,
    Rights,
    /// The type is built in, and it may also update types under the finalizer's domain.
    Vendor,
    /// It may update the type among many others, and shares a word with the finalizer.
    Word,
}

/// Why a look-alike is not the controller.
#[derive(Clone, Debug, PartialEq)]
pub enum Dismissal {
    NoRights,
    /// It handles this other finalizer.
    Rival(String),
    OtherProject(String),
    /// A webhook, a UI, a server or an agent.
    Auxiliary,
    /// It comes from the same vendor, and its rights are on other types.
    Relative,
    /// It is named as another product of the vendor whose program added the finalizer.
    Cousin,
    /// Only a domain ties it to the finalizer, and several controllers share that.
    SharedDomain,
    /// It is a controller whose name does not say whose.
    Anonymous,
    /// Something else matches better.
    Weaker,
}

/// One observation that bears a finding or a verdict out.
#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    Quote(Speaker, String),

    // The search for a controller.
    Catalogued {
        owner: String,
        cleans: Option<String>,
    },
    AddedBy(String),
    /// `via` is the domain, group, kind or type that the link runs through.
    Match {
        object: ObjectRef,
        vitals: Readiness,
        link: Link,
        via: String,
        powerless: bool,
    },
    NothingNamed {
        sought: Vec<String>,
        leases_too: bool,
    },
    IdleAccounts(Vec<NamespacedName>, Resource),
    NobodyMayUpdate(Resource),
    /// It is not shown to be the controller, nor to be anything else.
    Doubt(ObjectRef, Dismissal),
    /// The first few look-alikes, and how many there were.
    SetAside(Vec<(ObjectRef, Dismissal)>, usize),
    MayBeHosted,
    Awaits(ObjectRef),
    WideRights(Vec<ObjectRef>),
    ControlPlane(ControllerState),
    KeepsChanging,
    /// What the object's status says of a cleanup that is under way.
    ReportsProgress(String),
    CleanupMustCreate,
    SourcesUnread(Vec<Resource>),
    MayRunOutside,
    WroteLately {
        manager: String,
        at: Timestamp,
    },
    YoungDeletion,
    /// `on_any_type` are those of the garbage collector, and of whatever else watches everything.
    Watches {
        resource: Resource,
        count: u32,
        on_any_type: u32,
        uncounted_servers: usize,
    },
    /// How the read of the API server's metrics failed.
    WatchesUnread(String),
    GraceWaived,
    /// The Helm release that what is left of the controller came from.
    InstalledBy(NamespacedName),
    NoNodes,

    // Machinery.
    InSpecFinalizers,
    DiscoveryBlocksAll,
    MetricsStoreNothing,
    FailurePolicy {
        fails_closed: bool,
    },
    StoredVersions {
        current: String,
        all: Vec<String>,
    },
    ReachableAt(String),
    Undeleted(Vec<ObjectRef>),
    Objects(Vec<ObjectRef>),
    NoKubelet,
    /// Its Node is Ready, but its kubelet last renewed its Lease then.
    NodeLeaseLapsed(Timestamp),
    KubeletHasUntil {
        node: String,
        until: Timestamp,
    },
    JobStillWaits(String),

    ReportedTypes(Vec<(Resource, usize)>),
    // Deployers.
    /// The kind and the name of each thing.
    Manages(Vec<(String, String)>),
    WouldNotPrune {
        suspended: bool,
        objects: usize,
    },
    NoRelease,
    OnlyHelmUninstalls(NamespacedName),
    AccountGone,

    // What was left behind.
    /// A label and its value.
    Detail(&'static str, String),
    FormerVolume(String),
    MadeByRun(Change),
    RunMayGoOn,
    TypesUnserved(Vec<Resource>),
    Unclaimed(Vec<Resource>),
    Revision {
        version: Option<String>,
        status: String,
    },
    HelmsmanContext(String),
    GovernedNamespace(String),
}
