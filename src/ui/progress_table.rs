//! A run's progress cause by cause, for a person who watches it.

use std::collections::BTreeSet;

use crate::diagnose::Diagnosis;
use crate::model::{Cause, Target};
use crate::plan::Step;
use crate::report::{FindingReport, Root};

/// More causes than this would push the rest off a small screen.
const MAX_ROWS: usize = 10;

/// One cause, with the ids of its findings and the number of targets that it held at first.
struct Row {
    label: String,
    findings: BTreeSet<String>,
    targets: usize,
}

/// The lines above the spinner: one for each cause, with how far its repair has come.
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
    Root::of(&findings)
        .iter()
        .filter(|root| is_work(root, approved))
        .map(Row::new)
        .take(MAX_ROWS)
        .collect()
}

fn is_work(root: &Root, approved: &BTreeSet<String>) -> bool {
    root.findings().any(|finding| {
        let is_stuck = !finding.blocks.is_empty() && finding.cause != Cause::Waiting;
        approved.contains(&finding.id) || is_stuck
    })
}

fn finding_id(step: &Step) -> Option<String> {
    Some(step.finding()?.id.clone())
}

impl Row {
    fn new(root: &Root) -> Self {
        Self {
            label: format!("[{}] {}", root.group.first.cause, root.group.objects(0)),
            findings: root.findings().map(|finding| finding.id.clone()).collect(),
            targets: root.group.blocks().len(),
        }
    }

    fn state(&self, diagnosis: &Diagnosis, is_declined: bool) -> String {
        let left: Vec<_> = diagnosis
            .findings
            .iter()
            .filter(|finding| self.findings.contains(&finding.id))
            .collect();
        let held: BTreeSet<&Target> = left.iter().flat_map(|finding| &finding.blocks).collect();
        if left.is_empty() {
            "cleared".into()
        } else if is_declined {
            "declined".into()
        } else if self.targets > 1 && !held.is_empty() {
            format!("holds {} of {}", held.len(), self.targets)
        } else {
            format!("{} left", left.len())
        }
    }
}

impl ProgressTable {
    pub fn hear(&mut self, approved: &[Step], declined: &[Step]) {
        self.approved.extend(approved.iter().filter_map(finding_id));
        self.declined.extend(declined.iter().filter_map(finding_id));
    }

    pub fn lines(&mut self, diagnosis: &Diagnosis) -> Vec<String> {
        let rows = self
            .rows
            .get_or_insert_with(|| rows(diagnosis, &self.approved));
        let mut lines = Vec::new();
        for row in rows {
            let is_declined = row.findings.is_disjoint(&self.approved)
                && !row.findings.is_disjoint(&self.declined);
            let state = row.state(diagnosis, is_declined);
            lines.push(format!("{state:<15} {}", row.label));
        }
        lines
    }
}
