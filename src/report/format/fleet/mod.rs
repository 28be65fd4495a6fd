//! The reports of many clusters as one: a row for each cluster, and each cause once.

mod markdown;
mod table;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;

use crate::error::Result;
use crate::model::TargetState;
use crate::model::text::{age, count, some_of};
use crate::report::baseline::{Comparison, Novelty, by_cause};
use crate::report::format::{csv, html, names, prometheus};
use crate::report::groups::{Group, gap_lines, group_by};
use crate::report::totals::distinct;
use crate::report::{
    FLEET_SCHEMA, FindingReport, Format, Layout, Report, Screen, Totals, json, yaml,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fleet<'a> {
    schema: &'static str,
    run: &'a str,
    totals: Totals,
    error: Option<&'a str>,
    exit_code: u8,
    reports: &'a [Report],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unaudited: &'a [serde_json::Value],
}

impl<'a> Fleet<'a> {
    /// `run` says how the command as a whole ended.
    pub fn new(run: &'a Report, reports: &'a [Report]) -> Self {
        Self {
            schema: FLEET_SCHEMA,
            run: &run.run,
            totals: Totals::of(reports),
            error: run.error.as_deref(),
            exit_code: run.exit_code,
            reports,
            unaudited: &run.unaudited,
        }
    }

    pub fn render(&self, format: Format, screen: Screen) -> Result<String> {
        Ok(match format {
            Format::Json => json(self)?,
            Format::Yaml => yaml(self)?,
            _ if self.reports.is_empty() => String::new(),
            Format::Table => table::render(self.reports, screen, false),
            Format::Wide => table::render(self.reports, screen, true),
            Format::Markdown => markdown::render(self.reports, self.run),
            Format::Csv => csv::render(self.reports),
            Format::Name => self
                .reports
                .iter()
                .map(|report| names::render(report, report.cluster.context.as_deref()))
                .collect(),
            Format::Html => html::render(self.reports),
            Format::Prometheus => prometheus::render(self.reports),
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Health {
    Failed,
    Stuck,
    Findings,
    Gaps,
    Clear,
}

pub struct Row<'a> {
    pub report: &'a Report,
    pub health: Health,
    pub totals: Totals,
    pub stuck: usize,
    /// The age of the oldest deletion.
    pub oldest: Option<String>,
}

/// Worst first.
pub fn rows(reports: &[Report]) -> Vec<Row<'_>> {
    let row = |report| {
        let stuck: Vec<_> = Report::statuses(report)
            .filter(|status| status.state == TargetState::Terminating)
            .collect();
        let health = match () {
            () if report.error.is_some() => Health::Failed,
            () if !stuck.is_empty() => Health::Stuck,
            () if !report.findings.is_empty() => Health::Findings,
            () if !report.complete => Health::Gaps,
            () => Health::Clear,
        };
        let oldest = report
            .now
            .zip(stuck.iter().filter_map(|status| status.since).min())
            .map(|(now, since)| age(now, since));
        Row {
            report,
            health,
            totals: Totals::of(std::slice::from_ref(report)),
            stuck: stuck.len(),
            oldest,
        }
    };
    let mut rows: Vec<Row> = reports.iter().map(row).collect();
    rows.sort_by_key(|row| (row.health, Reverse(row.totals.by_severity())));
    rows
}

/// The header and the cells of the table of clusters.
pub fn grid(reports: &[Report]) -> (Vec<&'static str>, Vec<Vec<String>>) {
    let is_audit = reports.iter().any(|report| report.layout == Layout::Audit);
    let has_trend = reports.iter().any(|report| report.comparison.is_some());
    let cells = |row: &Row| {
        let Row { totals, .. } = row;
        let figures = [
            ("High", is_audit.then_some(totals.high)),
            ("Medium", is_audit.then_some(totals.medium)),
            ("Low", is_audit.then_some(totals.low)),
            ("Info", is_audit.then_some(totals.info)),
            (
                "Causes",
                (!is_audit).then(|| shared(std::slice::from_ref(row.report)).len()),
            ),
            ("Gaps", Some(totals.gaps)),
            (
                "New",
                has_trend.then(|| totals.trend.map_or(0, |trend| trend.new)),
            ),
            (
                "Fixed",
                has_trend.then(|| totals.trend.map_or(0, |trend| trend.fixed)),
            ),
        ];
        let measured = [
            ("Stuck", row.stuck.to_string()),
            ("Oldest", row.oldest.clone().unwrap_or("-".into())),
        ]
        .into_iter()
        .chain(
            figures
                .into_iter()
                .filter_map(|(title, number)| Some((title, number?.to_string()))),
        )
        .map(|(title, cell)| {
            (
                title,
                if row.health == Health::Failed {
                    "?".into()
                } else {
                    cell
                },
            )
        });
        [
            ("Context", row.report.label().to_owned()),
            ("Result", row.health.to_string()),
        ]
        .into_iter()
        .chain(measured)
        .unzip()
    };
    let (headers, cells): (Vec<Vec<&str>>, _) = rows(reports).iter().map(cells).unzip();
    (headers.into_iter().next().unwrap_or_default(), cells)
}

pub fn headline(reports: &[Report]) -> Vec<String> {
    let part = |group: &Vec<Row>| {
        let words = match group.first()?.health {
            Health::Failed => "could not be read",
            Health::Stuck => "with stuck deletions",
            Health::Findings => "with other findings",
            Health::Gaps => "read only in part",
            Health::Clear => "clear",
        };
        Some(format!("{} {words}", group.len()))
    };
    let mut uids = BTreeSet::new();
    let mut clusters = rows(reports);
    clusters.retain(|row| {
        row.report
            .cluster
            .uid
            .as_ref()
            .is_none_or(|uid| uids.insert(uid))
    });
    let mut subject = count(clusters.len(), "cluster");
    if clusters.len() < reports.len() {
        subject += &format!(" under {} contexts", reports.len());
    }
    let parts = some_of(
        group_by(clusters, |row| row.health).iter().filter_map(part),
        usize::MAX,
    );
    let is_audit = reports
        .iter()
        .any(|report| report.layout == Layout::Audit && report.now.is_some());
    let totals = is_audit.then(|| Totals::of(reports).lines());
    [format!("{subject}: {parts}.")]
        .into_iter()
        .chain(totals.into_iter().flatten())
        .collect()
}

/// One cause, with each cluster that has it.
pub struct Shared<'a> {
    pub all: Group<'a>,
    pub places: Vec<(&'a Report, Group<'a>)>,
}

/// Gravest first, and then those that most clusters share. What only waits for another finding is left out.
pub fn shared(reports: &[Report]) -> Vec<Shared<'_>> {
    fn group<'a>(members: &[(&Report, &'a FindingReport)]) -> Option<Group<'a>> {
        Some(Group {
            first: members.first()?.1,
            findings: members.iter().map(|(_, finding)| *finding).collect(),
        })
    }
    let findings = distinct(reports, |report| &report.findings, |finding| &finding.id);
    let causes = findings
        .into_iter()
        .filter(|(_, finding)| !finding.only_waits());
    let mut shared = Vec::new();
    for members in group_by(causes, |(_, finding)| {
        (finding.cause, finding.severity, &finding.topic)
    }) {
        let places = members
            .chunk_by(|a, b| std::ptr::eq(a.0, b.0))
            .filter_map(|own| Some((own.first()?.0, group(own)?)))
            .collect();
        shared.extend(group(&members).map(|all| Shared { all, places }));
    }
    shared.sort_by_key(|cause| Reverse((cause.all.first.severity, cause.places.len())));
    shared
}

impl Shared<'_> {
    pub fn objects(&self) -> String {
        let kind = &self.all.first.object.kind;
        let own = |group: &Group| {
            BTreeSet::from_iter(group.findings.iter().map(|finding| &finding.object)).len()
        };
        match self.places.iter().map(|(_, group)| own(group)).sum() {
            1 => self.all.objects(1),
            number
                if self
                    .all
                    .findings
                    .iter()
                    .all(|finding| finding.object.kind == *kind) =>
            {
                count(number, kind)
            }
            number => count(number, "object"),
        }
    }

    pub fn clusters(&self, names: usize) -> String {
        clusters(
            self.places.iter().map(|(report, _)| *report).collect(),
            names,
        )
    }

    /// `new`, `3 new` or `known`; `None` without a baseline.
    pub fn novelty(&self) -> Option<String> {
        Some(
            match self
                .all
                .findings
                .iter()
                .filter(|finding| finding.baseline == Some(Novelty::New))
                .count()
            {
                new if new == 0 || new == self.all.findings.len() => {
                    self.all.first.baseline?.to_string()
                }
                new => format!("{new} new"),
            },
        )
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
    let section = |heading, lines: &dyn Fn(&Report) -> Vec<String>| {
        let all = reports
            .iter()
            .flat_map(|report| lines(report).into_iter().map(move |line| (report, line)));
        let line = |same: Vec<(&Report, String)>| {
            Some(format!(
                "{}: {}",
                clusters(same.iter().map(|(report, _)| *report).collect(), names),
                same.first()?.1
            ))
        };
        (
            heading,
            group_by(all, |(_, line)| line.clone())
                .into_iter()
                .filter_map(line)
                .collect(),
        )
    };
    [
        section(Comparison::FIXED, &|report| {
            report
                .comparison
                .iter()
                .flat_map(|past| by_cause(&past.fixed, names))
                .collect()
        }),
        section(Comparison::UNSEEN, &|report| {
            report
                .comparison
                .iter()
                .flat_map(|past| by_cause(&past.unseen, names))
                .collect()
        }),
        section("Failed", &|report| Vec::from_iter(report.error.clone())),
        section("Not read, so it could hide more", &|report| {
            gap_lines(&report.gaps, names)
        }),
        section("Notes", &|report| report.notes.clone()),
    ]
}
