//! The findings of a baseline that a report no longer has.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::group_by::group_by;
use super::phrases::objects_phrase;
use crate::model::ObjectRef;

/// A finding of the baseline, as it was then.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Earlier {
    pub id: String,
    pub cause: String,
    pub severity: String,
    pub summary: String,
    pub object: ObjectRef,
    /// The gaps of the audit that saw it. They did not hide it then, so do not now.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) despite: BTreeSet<String>,
    #[serde(default, skip_serializing)]
    #[schemars(skip)]
    pub(super) resolved: bool,
}

/// The findings of `--baseline` that this report lacks.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Comparison {
    /// They have gone.
    pub fixed: Vec<Earlier>,
    /// A gap could hide them, or they were not looked for. They stay known to an audit that has this one as its baseline.
    pub unseen: Vec<Earlier>,
}

impl Comparison {
    pub const FIXED: &str = "Fixed since the baseline";
    pub const UNSEEN: &str = "In the baseline, and could not be checked";

    /// Each heading, with its lines.
    pub fn sections(&self, names: usize) -> [(&'static str, Vec<String>); 2] {
        [
            (Self::FIXED, by_cause(&self.fixed, names)),
            (Self::UNSEEN, by_cause(&self.unseen, names)),
        ]
    }
}

/// One line for each cause.
pub fn by_cause(findings: &[Earlier], names: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for group in group_by(findings, |finding| &finding.cause) {
        let Some(first) = group.first() else { continue };
        let objects = objects_phrase(group.iter().map(|finding| &finding.object), names);
        lines.push(format!("[{}] {objects}", first.cause));
    }
    lines
}
