//! The figures that an audit opens with.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::Report;
use super::baseline::{Comparison, Earlier, Novelty};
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

/// The items of all reports. Where several contexts lead to one cluster, each item is from the first that has it.
pub fn distinct<'a, T>(
    reports: &'a [Report],
    items: impl Fn(&'a Report) -> &'a [T],
    id: impl Fn(&'a T) -> &'a String,
) -> Vec<(&'a Report, &'a T)> {
    let mut first = BTreeMap::new();
    let mut found = Vec::new();
    for (index, report) in reports.iter().enumerate() {
        for item in items(report) {
            if report
                .cluster
                .uid
                .as_ref()
                .is_none_or(|uid| *first.entry((uid, id(item))).or_insert(index) == index)
            {
                found.push((report, item));
            }
        }
    }
    found
}

impl Totals {
    pub fn of(reports: &[Report]) -> Self {
        let all = distinct(reports, |report| &report.findings, |finding| &finding.id);
        let findings = || all.iter().map(|(_, finding)| finding);
        let [high, medium, low, info] = SEVERITIES.map(|severity| {
            findings()
                .filter(|finding| finding.severity == severity)
                .count()
        });
        let [new, known] = [Novelty::New, Novelty::Known].map(|novelty| {
            findings()
                .filter(|finding| finding.baseline == Some(novelty))
                .count()
        });
        let earlier = |part: fn(&Comparison) -> &[Earlier]| {
            distinct(
                reports,
                |report| report.comparison.as_ref().map_or(&[], part),
                |finding| &finding.id,
            )
            .len()
        };
        let trend = reports
            .iter()
            .any(|report| report.comparison.is_some())
            .then(|| Trend {
                new,
                known,
                fixed: earlier(|comparison| &comparison.fixed),
                unseen: earlier(|comparison| &comparison.unseen),
            });
        Self {
            findings: findings().count(),
            high,
            medium,
            low,
            info,
            gaps: distinct(reports, |report| &report.gaps, |gap| &gap.what).len(),
            trend,
        }
    }

    pub fn by_severity(&self) -> [usize; 4] {
        [self.high, self.medium, self.low, self.info]
    }

    pub fn lines(&self) -> Vec<String> {
        let Self {
            findings,
            high,
            medium,
            low,
            info,
            gaps,
            trend,
        } = *self;
        let found = match findings {
            0 => "No findings in what was read.".into(),
            _ => format!(
                "{}: {high} high, {medium} medium, {low} low, {info} info.",
                count(findings, "finding")
            ),
        };
        let unread = if gaps == 0 {
            String::new()
        } else {
            format!(" {} could not be read.", count(gaps, "type"))
        };
        let change = trend.map(
            |Trend {
                 new,
                 known,
                 fixed,
                 unseen,
             }| {
                let unseen = if unseen == 0 {
                    String::new()
                } else {
                    format!(", {unseen} that could not be checked")
                };
                format!("Since the baseline: {new} new, {known} known, {fixed} fixed{unseen}.")
            },
        );
        [found + &unread].into_iter().chain(change).collect()
    }
}
