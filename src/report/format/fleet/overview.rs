//! The top of a fleet's report: a headline, and a row for each cluster.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::causes::shared;
use crate::model::TargetState;
use crate::model::text::{age, count, some_of};
use crate::report::data::{Layout, Report};
use crate::report::group_by::group_by;
use crate::report::totals::Totals;

/// The worst that a report says of its cluster. The order is worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
enum Health {
    Failed,
    Stuck,
    Findings,
    Gaps,
    Clear,
}

/// One cluster in the table of clusters.
struct Row<'a> {
    report: &'a Report,
    health: Health,
    totals: Totals,
    stuck: usize,
    /// The age of the oldest deletion.
    oldest: Option<String>,
}

impl Health {
    /// Follows a number of clusters.
    fn phrase(self) -> &'static str {
        match self {
            Self::Failed => "could not be read",
            Self::Stuck => "with stuck deletions",
            Self::Findings => "with other findings",
            Self::Gaps => "read only in part",
            Self::Clear => "clear",
        }
    }
}

impl<'a> Row<'a> {
    fn new(report: &'a Report) -> Self {
        let stuck: Vec<_> = report
            .statuses()
            .filter(|status| status.state == TargetState::Terminating)
            .collect();
        let health = if report.error.is_some() {
            Health::Failed
        } else if !stuck.is_empty() {
            Health::Stuck
        } else if !report.findings.is_empty() {
            Health::Findings
        } else if !report.complete {
            Health::Gaps
        } else {
            Health::Clear
        };
        let earliest = stuck.iter().filter_map(|status| status.since).min();
        Self {
            report,
            health,
            totals: Totals::of(std::slice::from_ref(report)),
            stuck: stuck.len(),
            oldest: report.now.zip(earliest).map(|(now, since)| age(now, since)),
        }
    }

    /// Each cell, with the title of its column.
    fn cells(&self, is_audit: bool, has_trend: bool) -> Vec<(&'static str, String)> {
        let mut cells = vec![
            ("Context", self.report.label().to_owned()),
            ("Result", self.health.to_string()),
        ];
        for (title, figure) in self.figures(is_audit, has_trend) {
            let is_known = self.health != Health::Failed;
            cells.push((title, if is_known { figure } else { "?".into() }));
        }
        cells
    }

    fn figures(&self, is_audit: bool, has_trend: bool) -> Vec<(&'static str, String)> {
        let totals = &self.totals;
        let mut figures = vec![
            ("Stuck", self.stuck.to_string()),
            ("Oldest", self.oldest.clone().unwrap_or("-".into())),
        ];
        if is_audit {
            figures.push(("High", totals.high.to_string()));
            figures.push(("Medium", totals.medium.to_string()));
            figures.push(("Low", totals.low.to_string()));
            figures.push(("Info", totals.info.to_string()));
        } else {
            let causes = shared(std::slice::from_ref(self.report));
            figures.push(("Causes", causes.len().to_string()));
        }
        figures.push(("Gaps", totals.gaps.to_string()));
        if has_trend {
            let (new, fixed) = totals
                .trend
                .map_or((0, 0), |trend| (trend.new, trend.fixed));
            figures.push(("New", new.to_string()));
            figures.push(("Fixed", fixed.to_string()));
        }
        figures
    }
}

/// Worst first.
fn rows(reports: &[Report]) -> Vec<Row<'_>> {
    let mut rows: Vec<Row> = reports.iter().map(Row::new).collect();
    rows.sort_by_key(|row| (row.health, Reverse(row.totals.by_severity())));
    rows
}

/// The header and the cells of the table of clusters.
pub fn grid(reports: &[Report]) -> (Vec<&'static str>, Vec<Vec<String>>) {
    let is_audit = reports.iter().any(|report| report.layout == Layout::Audit);
    let has_trend = reports.iter().any(|report| report.comparison.is_some());
    let (mut header, mut body) = (Vec::new(), Vec::new());
    for row in rows(reports) {
        let (titles, cells) = row.cells(is_audit, has_trend).into_iter().unzip();
        // Every row has the same columns.
        header = titles;
        body.push(cells);
    }
    (header, body)
}

pub fn headline(reports: &[Report]) -> Vec<String> {
    let mut uids = BTreeSet::new();
    let mut clusters = rows(reports);
    // Several contexts may lead to one cluster, which counts once.
    clusters.retain(|row| match &row.report.cluster.uid {
        Some(uid) => uids.insert(uid),
        None => true,
    });
    let mut subject = count(clusters.len(), "cluster");
    if clusters.len() < reports.len() {
        subject += &format!(" under {} contexts", reports.len());
    }
    let mut parts = Vec::new();
    for group in group_by(clusters, |row| row.health) {
        if let Some(first) = group.first() {
            parts.push(format!("{} {}", group.len(), first.health.phrase()));
        }
    }
    let mut lines = vec![format!("{subject}: {}.", some_of(parts, usize::MAX))];
    let is_audit = reports
        .iter()
        .any(|report| report.layout == Layout::Audit && report.now.is_some());
    if is_audit {
        lines.extend(Totals::of(reports).lines());
    }
    lines
}
