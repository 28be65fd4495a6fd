//! What the tables of problems give for each one.

/// A problem's summary, and the advice that goes with it.
pub(super) struct Words {
    pub summary: String,
    pub advice: Option<String>,
}

pub(super) fn say(summary: impl Into<String>) -> Words {
    Words {
        summary: summary.into(),
        advice: None,
    }
}

impl Words {
    pub(super) fn advise(self, advice: impl Into<String>) -> Self {
        Self {
            advice: Some(advice.into()),
            ..self
        }
    }
}
