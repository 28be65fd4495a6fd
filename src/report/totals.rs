//! The figures that an audit opens with.

use schemars::JsonSchema;
use serde::Serialize;

use super::Report;
use super::baseline::Novelty;
use crate::model::Severity;
use crate::model::text::count;

pub const SEVERITIES: [Severity; 4] = [Severity::High, Severity::Medium, Severity::Low, Severity::Info];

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
    pub fn of(reports: &[Report]) -> Self {
        let findings = || reports.iter().flat_map(|report| &report.findings);
        let [high, medium, low, info] =
            SEVERITIES.map(|severity| findings().filter(|finding| finding.severity == severity).count());
        let [new, known] = [Novelty::New, Novelty::Known]
            .map(|novelty| findings().filter(|finding| finding.baseline == Some(novelty)).count());
        let comparisons = || reports.iter().filter_map(|report| report.comparison.as_ref());
        let trend = comparisons().next().map(|_| Trend {
            new,
            known,
            fixed: comparisons().map(|comparison| comparison.fixed.len()).sum(),
            unseen: comparisons().map(|comparison| comparison.unseen.len()).sum(),
        });
        Self {
            findings: findings().count(),
            high,
            medium,
            low,
            info,
            gaps: reports.iter().map(|report| report.gaps.len()).sum(),
            trend,
        }
    }

    pub fn by_severity(&self) -> [usize; 4] {
        [self.high, self.medium, self.low, self.info]
    }

    pub fn lines(&self) -> Vec<String> {
        let Self { findings, high, medium, low, info, gaps, trend } = *self;
        let found = match findings {
            0 => "No findings in what was read.".into(),
            _ => format!("{}: {high} high, {medium} medium, {low} low, {info} info.", count(findings, "finding")),
        };
        let unread = if gaps == 0 { String::new() } else { format!(" {} could not be read.", count(gaps, "type")) };
        let change = trend.map(|Trend { new, known, fixed, unseen }| {
            let unseen = if unseen == 0 { String::new() } else { format!(", {unseen} that could not be checked") };
            format!("Since the baseline: {new} new, {known} known, {fixed} fixed{unseen}.")
        });
        [found + &unread].into_iter().chain(change).collect()
    }
}
