//! Hands a report, or the reports of a fleet, to the format that `-o` names.

use serde::Serialize;

use super::data::{FLEET_SCHEMA, Report};
use super::format::{csv, fleet, html, markdown, names, prometheus, table};
use super::lines::{gap_lines, totals_lines};
use super::owners::OwnerTotals;
use super::screen::Screen;
use super::serialize::{json, yaml};
use super::tally::owners;
use super::totals::Totals;
use crate::error::{Exit, Result};

/// A value of `-o`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Table,
    Wide,
    Json,
    Yaml,
    Markdown,
    Csv,
    Name,
    Html,
    Prometheus,
}

impl Report {
    pub fn render(&self, format: Format, screen: Screen) -> Result<String> {
        if let Some(reports) = &self.fleet
            && (!reports.is_empty() || format != Format::Prometheus)
        {
            return Fleet::new(self, reports).render(format, screen);
        }
        // An error before the first look is on stderr, and there is nothing to add to it.
        let carries_errors = matches!(format, Format::Json | Format::Yaml | Format::Prometheus);
        if self.now.is_none() && !carries_errors {
            return Ok(String::new());
        }
        let alone = std::slice::from_ref(self);
        Ok(match format {
            Format::Json => json(self)?,
            Format::Yaml => yaml(self)?,
            Format::Prometheus if self.exit_code == Exit::Usage.code() => String::new(),
            Format::Prometheus => prometheus::render(alone),
            Format::Table => table::render(self, screen, false),
            Format::Wide => table::render(self, screen, true),
            Format::Markdown => markdown::render(self),
            Format::Csv => csv::render(alone),
            Format::Name => names::render(self, None),
            Format::Html => html::render(alone),
        })
    }

    /// What a format has no place for.
    pub fn asides(&self, format: Format) -> Vec<String> {
        match format {
            Format::Name => [self.headline(), self.remarks()].concat(),
            Format::Csv => self.headline(),
            Format::Prometheus if self.fleet.is_some() => self.remarks(),
            _ => Vec::new(),
        }
    }

    /// The report of each cluster of a fleet, if there is at least one.
    fn fleet_reports(&self) -> Option<&[Report]> {
        self.fleet.as_deref().filter(|reports| !reports.is_empty())
    }

    fn headline(&self) -> Vec<String> {
        let (mut lines, owners) = match self.fleet_reports() {
            Some(reports) => (fleet::headline(reports), owners(reports)),
            None => (totals_lines(self), self.owners.clone()),
        };
        lines.extend(owners.iter().flatten().map(OwnerTotals::line));
        lines
    }

    fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if let Some(reports) = self.fleet_reports() {
            for (heading, lines) in fleet::remarks(reports, 3) {
                remarks.extend(lines.iter().map(|line| format!("{heading}: {line}")));
            }
        } else {
            for line in gap_lines(&self.gaps, 6) {
                remarks.push(format!("Not read: {line}"));
            }
            remarks.extend(self.notes.clone());
        }
        remarks
    }
}

/// The reports of several clusters, as `-o json` and `-o yaml` print them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Fleet<'a> {
    schema: &'static str,
    run: &'a str,
    totals: Totals,
    #[serde(skip_serializing_if = "Option::is_none")]
    owners: Option<Vec<OwnerTotals>>,
    error: Option<&'a str>,
    exit_code: u8,
    reports: &'a [Report],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unaudited: &'a [serde_json::Value],
}

impl<'a> Fleet<'a> {
    /// `run` says how the command as a whole ended.
    fn new(run: &'a Report, reports: &'a [Report]) -> Self {
        Self {
            schema: FLEET_SCHEMA,
            run: &run.run,
            totals: Totals::of(reports),
            owners: owners(reports),
            error: run.error.as_deref(),
            exit_code: run.exit_code,
            reports,
            unaudited: &run.unaudited,
        }
    }

    fn render(&self, format: Format, screen: Screen) -> Result<String> {
        if self.reports.is_empty() && !matches!(format, Format::Json | Format::Yaml) {
            return Ok(String::new());
        }
        Ok(match format {
            Format::Json => json(self)?,
            Format::Yaml => yaml(self)?,
            Format::Table => fleet::table::render(self.reports, screen, false),
            Format::Wide => fleet::table::render(self.reports, screen, true),
            Format::Markdown => fleet::markdown::render(self.reports, self.run),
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
