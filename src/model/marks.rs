//! The annotations and labels that unwedge writes or obeys, and the name that it writes under.

/// Lists the temporary changes made to the object that carries it, as a JSON array of `Change`.
pub const CHANGES_ANNOTATION: &str = "unwedge.io/changes";
/// Set to a new value to make an object's controllers look at it again.
pub const NUDGE_ANNOTATION: &str = "unwedge.io/nudged";
/// On a namespace that was created only to be deleted again; holds the run's id.
pub const RECREATED_ANNOTATION: &str = "unwedge.io/recreated";
/// On a GitOps object that `empty cluster` has suspended; holds the run's id.
pub const SUSPENDED_ANNOTATION: &str = "unwedge.io/suspended";
/// On a namespace that was exempted from a webhook or a policy; holds its uid, which no later namesake has.
pub const EXEMPT_LABEL: &str = "unwedge.io/exempt";
/// A namespace with this label set to `true` is never changed.
pub const PROTECT_LABEL: &str = "unwedge.io/protect";
/// On a GitOps object whose automatic sync `empty cluster` has turned off; holds the setting as it was, as JSON.
pub const AUTO_SYNC_ANNOTATION: &str = "unwedge.io/automated-sync";
/// On an object that a rescue has changed for the time being; holds what is to be put back, as JSON.
pub const HELD_ANNOTATION: &str = "unwedge.io/held";
/// On a namespace that a rescue has made again and not finished; holds the uid of the old one.
pub const RESCUING_ANNOTATION: &str = "unwedge.io/rescuing";
/// A gateway may replace the User-Agent, and our own writes must never look like a controller's.
pub const FIELD_MANAGER: &str = "unwedge";
