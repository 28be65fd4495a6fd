//! Counts the findings of one report or many, each cluster once.

use std::collections::BTreeMap;

use super::comparison::{Comparison, Earlier};
use super::data::Report;
use super::finding::Novelty;
use super::owners::{OwnerTally, OwnerTotals};
use super::totals::{SEVERITIES, Totals, Trend};
use crate::diagnose::audit::owners::Ownership;

/// The items of all reports. Where several contexts lead to one cluster, each item is from the
/// first that has it.
pub fn distinct<'a, T>(
    reports: &'a [Report],
    items: impl Fn(&'a Report) -> &'a [T],
    id: impl Fn(&'a T) -> &'a String,
) -> Vec<(&'a Report, &'a T)> {
    let mut first_report = BTreeMap::new();
    let mut found = Vec::new();
    for (index, report) in reports.iter().enumerate() {
        for item in items(report) {
            let is_first = match &report.cluster.uid {
                Some(uid) => *first_report.entry((uid, id(item))).or_insert(index) == index,
                None => true,
            };
            if is_first {
                found.push((report, item));
            }
        }
    }
    found
}

impl Totals {
    pub fn of(reports: &[Report]) -> Self {
        let all = distinct(reports, |report| &report.findings, |finding| &finding.id);
        let [high, medium, low, info] = SEVERITIES.map(|severity| {
            all.iter()
                .filter(|(_, finding)| finding.severity == severity)
                .count()
        });
        let [new, known] = [Novelty::New, Novelty::Known].map(|novelty| {
            all.iter()
                .filter(|(_, finding)| finding.baseline == Some(novelty))
                .count()
        });
        let has_baseline = reports.iter().any(|report| report.comparison.is_some());
        let trend = has_baseline.then(|| Trend {
            new,
            known,
            fixed: count_earlier(reports, |comparison| &comparison.fixed),
            unseen: count_earlier(reports, |comparison| &comparison.unseen),
        });
        Self {
            findings: all.len(),
            high,
            medium,
            low,
            info,
            gaps: distinct(reports, |report| &report.gaps, |gap| &gap.what).len(),
            trend,
        }
    }
}

fn count_earlier(reports: &[Report], part: fn(&Comparison) -> &[Earlier]) -> usize {
    let earlier = distinct(
        reports,
        |report| report.comparison.as_ref().map_or(&[], part),
        |finding| &finding.id,
    );
    earlier.len()
}

/// `None` without `--owner-label`.
pub fn owners(reports: &[Report]) -> Option<Vec<OwnerTotals>> {
    reports
        .iter()
        .any(|report| report.owners.is_some())
        .then(|| tally_owners(reports))
}

fn tally_owners(reports: &[Report]) -> Vec<OwnerTotals> {
    let mut tally = OwnerTally::default();
    for (report, finding) in distinct(reports, |report| &report.findings, |finding| &finding.id) {
        tally.add_finding(report.identity(), finding);
    }
    for report in reports {
        for (owner, disk) in &report.disks {
            tally.add_storage(report.identity(), owner.as_ref(), disk, false);
        }
    }
    tally.finish()
}

impl Report {
    fn identity(&self) -> &str {
        self.cluster.uid.as_deref().unwrap_or(self.label())
    }

    pub fn set_owners(&mut self, mut ownership: Ownership) {
        for finding in &mut self.findings {
            finding.owner = ownership.findings.remove(&finding.id).flatten();
        }
        self.disks = ownership.disks;
        self.owners = Some(tally_owners(std::slice::from_ref(self)));
    }
}
