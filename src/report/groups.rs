//! Like things become one row: 500 Widgets held by one finalizer are one problem.

use std::collections::BTreeSet;

use super::finding::FindingReport;
use super::group_by::group_by;
use super::lines::leak_lines;
use super::owners::{bytes, size_phrase};
use super::phrases::objects_phrase;
use super::words;
use crate::model::{Cause, Leak, Problem, Target};

/// Findings with one cause and one summary.
pub struct Group<'a> {
    pub first: &'a FindingReport,
    pub findings: Vec<&'a FindingReport>,
}

impl<'a> Group<'a> {
    /// `None` if there are no findings.
    pub fn new(findings: Vec<&'a FindingReport>) -> Option<Self> {
        Some(Self {
            first: findings.first()?,
            findings,
        })
    }

    pub fn of(findings: impl IntoIterator<Item = &'a FindingReport>) -> Vec<Self> {
        let groups = group_by(findings, |finding| {
            (
                finding.cause,
                finding.severity,
                &finding.summary,
                kind_key(finding),
                finding.forecast,
                finding.baseline,
                &finding.owner,
            )
        });
        groups.into_iter().filter_map(Self::new).collect()
    }

    pub fn objects(&self, names: usize) -> String {
        objects_phrase(self.findings.iter().map(|finding| &finding.object), names)
    }

    pub fn summary(&self) -> String {
        words::summary_of(&self.findings)
    }

    pub fn blocks(&self) -> BTreeSet<&'a Target> {
        self.findings
            .iter()
            .flat_map(|finding| &finding.blocks)
            .collect()
    }

    pub fn leaks(&self) -> impl Iterator<Item = &'a Leak> {
        self.findings.iter().flat_map(|finding| &finding.leaks)
    }

    /// A line for each kind of leak, which says whether it has happened.
    pub fn stake_lines(&self, ids: usize) -> Vec<String> {
        let label = if self.first.has_leaked() {
            "Leaked"
        } else {
            "At stake"
        };
        leak_lines(self.leaks(), ids)
            .iter()
            .map(|line| format!("{label}: {line}"))
            .collect()
    }

    /// That of the first finding. Each volume has a size, claim and handle of its own, so several have only their sum.
    pub fn evidence(&self) -> Vec<String> {
        let of_controller = self
            .first
            .controller
            .iter()
            .flat_map(|verdict| &verdict.evidence);
        let mut lines: Vec<String> = of_controller.chain(&self.first.evidence).cloned().collect();
        if self.findings.len() > 1 && matches!(self.first.problem, Problem::Volume { .. }) {
            lines.retain(|line| {
                !line.starts_with("Size")
                    && self
                        .findings
                        .iter()
                        .all(|other| other.evidence.contains(line))
            });
            let sum = self.leaks().filter_map(bytes).fold(0, u64::saturating_add);
            lines.extend((sum > 0).then(|| format!("Size: {} in all", size_phrase(sum))));
        }
        lines
    }

    /// The first finding's command, and how many different ones the others have.
    pub fn command(&self) -> Option<(&'a str, usize)> {
        let commands: BTreeSet<_> = self
            .findings
            .iter()
            .filter_map(|finding| finding.command.as_ref())
            .collect();
        Some((self.first.command.as_deref()?, commands.len() - 1))
    }
}

fn kind_key(finding: &FindingReport) -> &str {
    // An uninstalled operator is one problem, however many kinds it had.
    if matches!(finding.cause, Cause::OrphanedFinalizer | Cause::Stranded) {
        ""
    } else {
        &finding.object.kind
    }
}
