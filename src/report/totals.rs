//! The figures that an audit opens with.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::Severity;
use crate::model::text::count;

pub const SEVERITIES: [Severity; 4] = [
    Severity::High,
    Severity::Medium,
    Severity::Low,
    Severity::Info,
];

/// How many findings there are.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Totals {
    pub findings: usize,
    pub high: usize,
    pub medium: usize,
    pub low: usize,
    pub info: usize,
    pub gaps: usize,
    #[serde(flatten)]
    pub trend: Option<Trend>,
}

/// How they compare with `--baseline`.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Trend {
    pub new: usize,
    pub known: usize,
    pub fixed: usize,
    pub unseen: usize,
}

impl Totals {
    pub fn by_severity(&self) -> [usize; 4] {
        [self.high, self.medium, self.low, self.info]
    }

    pub fn lines(&self) -> Vec<String> {
        let Self {
            high,
            medium,
            low,
            info,
            ..
        } = *self;
        let mut found = if self.findings == 0 {
            "No findings in what was read.".into()
        } else {
            format!(
                "{}: {high} high, {medium} medium, {low} low, {info} info.",
                count(self.findings, "finding")
            )
        };
        if self.gaps > 0 {
            found += &format!(" {} could not be read.", count(self.gaps, "type"));
        }
        let mut lines = vec![found];
        lines.extend(self.trend.map(Trend::line));
        lines
    }
}

impl Trend {
    fn line(self) -> String {
        let Self {
            new,
            known,
            fixed,
            unseen,
        } = self;
        let unseen = if unseen == 0 {
            String::new()
        } else {
            format!(", {unseen} that could not be checked")
        };
        format!("Since the baseline: {new} new, {known} known, {fixed} fixed{unseen}.")
    }
}
