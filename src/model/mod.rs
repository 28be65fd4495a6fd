//! Plain data that every stage of the pipeline shares, and the tables of problems and actions.
//!
//! Nothing here does I/O, reads a clock or decides what to do; that is for the stages above. Sentences belong in
//! `report::words`. A type that derives `Serialize` or `Deserialize` is part of users' snapshots, logs or reports, so
//! the names of its fields and variants must stay.

mod action;
mod allowance;
mod change;
mod controller_state;
mod emptying;
mod evidence;
mod facts;
mod failure;
mod field_path;
mod finding;
mod impact;
mod labels;
mod leak;
pub mod manifest;
mod marks;
mod object;
mod object_facts;
mod object_ref;
mod operation;
mod problem;
mod profile;
mod redact;
mod remedy;
mod rescue;
pub mod resource;
mod selector;
mod site;
mod stage;
mod suggestion;
mod target;
pub mod text;
mod time;
mod verdict;
mod watches;

pub use action::{Action, FOREGROUND, HURRIED, Purpose, Retention};
pub use allowance::{Allowance, BackupSecrets, ChoiceFlag, Managed};
pub use change::{Change, ChangeId, ChangeKind};
pub use controller_state::{ControllerState, Readiness};
pub use emptying::{AutoSync, Exception, Inventory, Kept, KeptBecause, Switch};
pub use evidence::{Dismissal, Evidence, Link, Speaker};
pub use facts::*;
pub use failure::{Failure, FailureKind};
pub use field_path::FieldPath;
pub use finding::{Finding, Gap, Outlook, Severity};
pub use impact::{Destroyed, Ended, Impact, Noted, Place, Stake};
pub use labels::Labels;
pub use leak::{Leak, LeakClass};
pub use marks::{
    CHANGES_ANNOTATION, EXEMPT_LABEL, FIELD_MANAGER, HELD_ANNOTATION, NUDGE_ANNOTATION,
    PROTECT_LABEL, RECREATED_ANNOTATION, RESCUING_ANNOTATION, SUSPENDED_ANNOTATION,
};
pub use object::{Condition, Manager, Object, Outside, OutsideKind, Owner, PauseMark, Reference};
pub use object_ref::{FinalizerGroup, NamespacedName, ObjectRef, SecretRef, ServiceRef};
pub use operation::Operation;
pub use problem::{
    Cause, Culprit, Denier, Hang, Health, HookRef, Kubelet, Obstacle, Problem, Relation, Risk,
    Unconverted, VolumeFate,
};
pub use profile::{Class, Need, Refresh, Strands};
pub use redact::{HIDDEN, is_credential_name, redact};
pub use remedy::{Bar, Precondition, PreconditionState, Remedy, Turn};
pub use rescue::{Chore, Fate, Loss, RescueWrite};
pub use resource::{ApiType, Discovery, GroupVersion, Resource};
pub use selector::{LabelQuery, selects};
pub use site::Site;
pub use stage::Stage;
pub use suggestion::{HelmDriver, Program, Scope, Suggestion};
pub use target::{ClusterId, Emptiness, Target, TargetState, TargetStatus, is_system_namespace};
pub use time::{Moment, ServerClock, Tick};
pub use verdict::{Standing, Verdict};
pub use watches::Watches;
