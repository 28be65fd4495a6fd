//! A step as the report has it.

use schemars::JsonSchema;
use serde::Serialize;

use super::words;
use crate::model::{Action, Allowance, ObjectRef};
use crate::plan::{Gate, Step};

// What came of a step, or that it is only planned.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Done,
    Planned,
    Skipped,
    Failed,
    Refused,
}

/// One write, made or not.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct StepReport {
    pub action: &'static str,
    pub object: ObjectRef,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalizer: Option<String>,
    pub needs: Vec<Allowance>,
    pub outcome: Outcome,
    /// Why it was skipped or refused, or how it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// It is for a layer that is still hidden, and is made only if that turns out as foreseen.
    pub foreseen: bool,
    #[serde(skip)]
    pub declined: bool,
    #[serde(skip)]
    pub source: Action,
}

impl StepReport {
    pub fn new(step: &Step, outcome: Outcome, message: Option<String>) -> Self {
        let action = &step.remedy.action;
        Self {
            action: action.name(),
            object: step.remedy.object.clone(),
            finalizer: action.finalizer().map(Into::into),
            needs: step.needs.clone(),
            outcome,
            message,
            foreseen: false,
            declined: step.is_declined(),
            source: action.clone(),
        }
    }

    pub fn label(&self) -> String {
        if self.declined {
            "declined".into()
        } else {
            self.outcome.to_string()
        }
    }

    /// A step that has not been carried out.
    pub fn unsent(step: &Step) -> Self {
        match &step.gate {
            Gate::Refused(refusal) => {
                Self::new(step, Outcome::Refused, Some(words::refusal(refusal)))
            }
            _ => Self::new(step, Outcome::Planned, None),
        }
    }
}
