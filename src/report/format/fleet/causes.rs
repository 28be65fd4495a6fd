//! What the clusters of a fleet have in common: each cause and each remark once, with where it is.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::model::text::{count, some_of};
use crate::report::comparison::{Comparison, by_cause};
use crate::report::data::Report;
use crate::report::finding::{FindingReport, Novelty};
use crate::report::group_by::group_by;
use crate::report::groups::Group;
use crate::report::lines::gap_lines;
use crate::report::tally::{distinct, owners};

/// One cause, with each cluster that has it.
pub struct Shared<'a> {
    pub all: Group<'a>,
    pub places: Vec<(&'a Report, Group<'a>)>,
}

/// All the causes but what only waits for another finding.
pub fn shared(reports: &[Report]) -> Vec<Shared<'_>> {
    let mut causes = all_shared(reports);
    causes.retain(|cause| !cause.all.first.only_waits());
    causes
}

/// Owner by owner, the gravest first, and then those that most clusters share.
pub fn all_shared(reports: &[Report]) -> Vec<Shared<'_>> {
    let causes = distinct(reports, |report| &report.findings, |finding| &finding.id);
    let mut shared = Vec::new();
    for members in group_by(causes, |(_, finding)| {
        (
            finding.cause,
            finding.severity,
            &finding.topic,
            &finding.owner,
            finding.only_waits(),
        )
    }) {
        let places = members
            .chunk_by(|a, b| std::ptr::eq(a.0, b.0))
            .filter_map(|own| Some((own.first()?.0, group(own)?)))
            .collect();
        shared.extend(group(&members).map(|all| Shared { all, places }));
    }
    let owners = owners(reports).unwrap_or_default();
    shared.sort_by_cached_key(|cause| {
        let first = cause.all.first;
        let owner = owners.iter().position(|one| one.owner == first.owner);
        (
            owner,
            first.only_waits(),
            Reverse((first.severity, cause.places.len())),
        )
    });
    shared
}

fn group<'a>(members: &[(&Report, &'a FindingReport)]) -> Option<Group<'a>> {
    Group::new(members.iter().map(|(_, finding)| *finding).collect())
}

impl Shared<'_> {
    pub fn objects(&self) -> String {
        // Namesakes in two clusters are two objects, so each cluster is counted by itself.
        let mut number = 0;
        for (_, group) in &self.places {
            let objects: BTreeSet<_> = group
                .findings
                .iter()
                .map(|finding| &finding.object)
                .collect();
            number += objects.len();
        }
        if number == 1 {
            return self.all.objects(1);
        }
        let kind = &self.all.first.object.kind;
        let is_one_kind = self
            .all
            .findings
            .iter()
            .all(|finding| finding.object.kind == *kind);
        count(number, if is_one_kind { kind } else { "object" })
    }

    pub fn owner_line(&self) -> Option<String> {
        Some(format!("Owner: {}", self.all.first.owner.as_ref()?))
    }

    pub fn clusters(&self, names: usize) -> String {
        clusters(
            self.places.iter().map(|(report, _)| *report).collect(),
            names,
        )
    }

    /// `new`, `3 new` or `known`; `None` without a baseline.
    pub fn novelty(&self) -> Option<String> {
        let findings = &self.all.findings;
        let new = findings
            .iter()
            .filter(|finding| finding.baseline == Some(Novelty::New))
            .count();
        if new == 0 || new == findings.len() {
            self.all.first.baseline.map(|novelty| novelty.to_string())
        } else {
            Some(format!("{new} new"))
        }
    }

    pub fn commands(&self) -> Vec<&str> {
        let commands = self
            .all
            .findings
            .iter()
            .filter_map(|finding| finding.command.as_deref());
        group_by(commands, |command| *command)
            .into_iter()
            .filter_map(|same| same.first().copied())
            .collect()
    }
}

fn clusters(reports: Vec<&Report>, names: usize) -> String {
    let named = some_of(reports.iter().map(|report| report.label()), names);
    if reports.len() <= names {
        named
    } else {
        format!("{} ({named})", count(reports.len(), "cluster"))
    }
}

/// All else that the reports say, under headings. A line that many clusters have is there once.
pub fn remarks(reports: &[Report], names: usize) -> [(&'static str, Vec<String>); 5] {
    let fixed = merged(reports, names, |report| match &report.comparison {
        Some(comparison) => by_cause(&comparison.fixed, names),
        None => Vec::new(),
    });
    let unseen = merged(reports, names, |report| match &report.comparison {
        Some(comparison) => by_cause(&comparison.unseen, names),
        None => Vec::new(),
    });
    let errors = merged(reports, names, |report| {
        Vec::from_iter(report.error.clone())
    });
    let gaps = merged(reports, names, |report| gap_lines(&report.gaps, names));
    let notes = merged(reports, names, |report| report.notes.clone());
    [
        (Comparison::FIXED, fixed),
        (Comparison::UNSEEN, unseen),
        ("Failed", errors),
        ("Not read, so it could hide more", gaps),
        ("Notes", notes),
    ]
}

/// Each distinct line of the reports, after the clusters that have it.
fn merged(
    reports: &[Report],
    names: usize,
    lines_of: impl Fn(&Report) -> Vec<String>,
) -> Vec<String> {
    let mut all = Vec::new();
    for report in reports {
        all.extend(lines_of(report).into_iter().map(|line| (report, line)));
    }
    let mut lines = Vec::new();
    for same in group_by(all, |(_, line)| line.clone()) {
        let Some((_, line)) = same.first() else {
            continue;
        };
        let clusters = clusters(same.iter().map(|(report, _)| *report).collect(), names);
        lines.push(format!("{clusters}: {line}"));
    }
    lines
}
