//! A run's progress cause by cause, for a person who watches it.

use std::collections::BTreeSet;

use crate::diagnose::Diagnosis;
use crate::model::{Cause, Target};
use crate::plan::Step;
use crate::report::{FindingReport, Root};

/// More causes than this would push the rest off a small screen.
const MAX_ROWS: usize = 10;

struct Row {
    label: String,
    findings: BTreeSet<String>,
    targets: usize,
}

#[derive(Default)]
pub struct ProgressTable {
    /// The causes as they were when the work began.
    rows: Option<Vec<Row>>,
    /// The ids of the findings whose repair was agreed to, and of those whose repair was declined.
    approved: BTreeSet<String>,
    declined: BTreeSet<String>,
}

fn rows(diagnosis: &Diagnosis, approved: &BTreeSet<String>) -> Vec<Row> {
    let findings: Vec<FindingReport> = diagnosis
        .findings
        .iter()
        .map(|finding| FindingReport::new(finding, None))
        .collect();
    let row = |root: &Root| Row {
        label: format!("[{}] {}", root.group.first.cause, root.group.objects(0)),
        findings: root.findings().map(|finding| finding.id.clone()).collect(),
        targets: root.group.blocks().len(),
    };
    let is_work = |root: &&Root| {
        root.findings().any(|finding| {
            approved.contains(&finding.id)
                || (!finding.blocks.is_empty() && finding.cause != Cause::Waiting)
        })
    };
    Root::of(&findings)
        .iter()
        .filter(is_work)
        .map(row)
        .take(MAX_ROWS)
        .collect()
}

impl ProgressTable {
    pub fn hear(&mut self, approved: &[Step], declined: &[Step]) {
        let id = |step: &Step| Some(step.finding()?.id.clone());
        self.approved.extend(approved.iter().filter_map(id));
        self.declined.extend(declined.iter().filter_map(id));
    }

    pub fn lines(&mut self, diagnosis: &Diagnosis) -> Vec<String> {
        let line = |row: &Row| {
            let left = diagnosis
                .findings
                .iter()
                .filter(|finding| row.findings.contains(&finding.id));
            let held: BTreeSet<&Target> =
                left.clone().flat_map(|finding| &finding.blocks).collect();
            let state = match left.count() {
                0 => "cleared".into(),
                _ if row.findings.is_disjoint(&self.approved)
                    && !row.findings.is_disjoint(&self.declined) =>
                {
                    "declined".into()
                }
                _ if row.targets > 1 && !held.is_empty() => {
                    format!("holds {} of {}", held.len(), row.targets)
                }
                left => format!("{left} left"),
            };
            format!("{state:<15} {}", row.label)
        };
        self.rows
            .get_or_insert_with(|| rows(diagnosis, &self.approved))
            .iter()
            .map(line)
            .collect()
    }
}
