//! Plain data that every stage of the pipeline shares. Nothing here does I/O.

mod action;
mod allowance;
mod change;
mod emptying;
mod evidence;
mod facts;
mod failure;
mod field_path;
mod finding;
mod impact;
mod labels;
mod object;
mod problem;
mod redact;
mod remedy;
pub mod resource;
mod selector;
mod suggestion;
mod target;
pub mod text;
mod time;

pub use action::{
    Action, Class, FOREGROUND, HURRIED, Need, Operation, Purpose, Refresh, Retention, Stage,
    Strands,
};
pub use allowance::{Allowance, BackupSecrets, ChoiceFlag, Managed};
pub use change::{
    CHANGES_ANNOTATION, Change, ChangeId, ChangeKind, EXEMPT_LABEL, NUDGE_ANNOTATION,
    PROTECT_LABEL, RECREATED_ANNOTATION, SUSPENDED_ANNOTATION,
};
pub use emptying::{Exception, Inventory, Kept, KeptBecause, Switch};
pub use evidence::{Dismissal, Evidence, Link, Readiness, Speaker};
pub use facts::*;
pub use failure::{Failure, FailureKind};
pub use field_path::FieldPath;
pub use finding::{
    Cause, ControllerState, Finding, Gap, Leak, LeakClass, Outlook, Severity, Standing, Verdict,
};
pub use impact::{Destroyed, Ended, Impact, Noted, Place, Stake};
pub use labels::Labels;
pub use object::{
    Condition, FinalizerGroup, Manager, Object, ObjectRef, Outside, OutsideKind, Owner, PauseMark,
    Reference,
};
pub use problem::{
    Culprit, Denier, Health, HookRef, Kubelet, Obstacle, Problem, Relation, Risk, Unconverted,
    VolumeFate,
};
pub use redact::{HIDDEN, is_credential_name, redact};
pub use remedy::{Bar, Precondition, PreconditionState, Remedy, Turn};
pub use resource::{ApiType, Discovery, GroupVersion, Resource};
pub use selector::{LabelQuery, selects};
pub use suggestion::{HelmDriver, Program, Scope, Suggestion};
pub use target::{ClusterId, Emptiness, Target, TargetState, TargetStatus, is_system_namespace};
pub use time::{Moment, ServerClock, Tick};
