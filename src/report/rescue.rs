//! What only the report of a rescue has.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{Leak, Loss, ObjectRef};

/// The fields that only a rescue's report has.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RescueReport {
    /// How many objects it has copies of.
    pub saved: usize,
    /// Whether those show all of it as it was just before the deletion.
    pub has_history: bool,
    /// The objects that were never deleted.
    pub safe: Vec<ObjectRef>,
    /// Those that were made again, each with its old uid.
    pub restored: Vec<ObjectRef>,
    /// Those that somebody else has made again, and that were left alone.
    pub replaced: Vec<ObjectRef>,
    /// Those that can be made again, and are not yet.
    pub pending: Vec<ObjectRef>,
    /// The Jobs and the like, which would run again.
    pub not_run: Vec<ObjectRef>,
    pub lost: Vec<LostReport>,
    /// What a person must still do or check.
    pub todo: Vec<String>,
    /// The rebuild was agreed to.
    #[serde(skip)]
    pub has_begun: bool,
}

/// An object that is not made again.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Lost")]
pub struct LostReport {
    pub object: ObjectRef,
    pub why: Loss,
    /// The disks, databases and the like that it stood for.
    pub data: Vec<Leak>,
    /// The command that makes it anew, without those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}
