//! Like things become one row: 500 Widgets held by one finalizer are one problem.

use std::collections::BTreeSet;

use super::finding::FindingReport;
use super::group_by::group_by;
use super::phrases::objects_phrase;
use super::words;
use crate::model::{Cause, Leak, Target};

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

    pub fn evidence(&self) -> impl Iterator<Item = &'a String> {
        self.first
            .controller
            .iter()
            .flat_map(|verdict| &verdict.evidence)
            .chain(&self.first.evidence)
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
