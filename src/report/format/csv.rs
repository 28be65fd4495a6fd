//! One row for each finding and each gap, for a spreadsheet.

use jiff::Timestamp;

use crate::model::text::{printable, some_of};
use crate::report::comparison::Earlier;
use crate::report::data::Report;
use crate::report::finding::FindingReport;

const HEADER: [&str; 12] = [
    "severity",
    "cause",
    "kind",
    "namespace",
    "name",
    "summary",
    "evidence",
    "leaks",
    "command",
    "id",
    "context",
    "server",
];

/// A cell that a spreadsheet shows as text, and does not run as a formula.
fn cell(text: &str) -> String {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}

/// The first ten cells of a row, and those that only some audits have.
#[derive(Default)]
struct Row {
    cells: [String; 10],
    novelty: String,
    owner: String,
}

fn rows(report: &Report) -> Vec<Row> {
    let mut rows = Vec::new();
    if let Some(error) = &report.error {
        rows.push(gap_row("cluster", "failed", error));
    }
    rows.extend(report.findings.iter().map(finding_row));
    if let Some(comparison) = &report.comparison {
        for (state, findings) in [("fixed", &comparison.fixed), ("unseen", &comparison.unseen)] {
            rows.extend(findings.iter().map(|finding| earlier_row(finding, state)));
        }
    }
    for gap in &report.gaps {
        rows.push(gap_row(&gap.what, &gap.why.to_string(), &gap.detail));
    }
    rows
}

fn finding_row(finding: &FindingReport) -> Row {
    let evidence = finding
        .controller
        .iter()
        .flat_map(|verdict| &verdict.evidence)
        .chain(&finding.evidence);
    let leaks = finding
        .leaks
        .iter()
        .map(|leak| format!("{}: {}", leak.what, leak.id));
    let cells = [
        finding.severity.to_string(),
        finding.cause.to_string(),
        finding.object.kind.clone(),
        finding.object.namespace.clone().unwrap_or_default(),
        finding.object.name.clone(),
        finding.summary.clone(),
        evidence.cloned().collect::<Vec<_>>().join(" "),
        some_of(leaks, usize::MAX),
        finding.command.clone().unwrap_or_default(),
        finding.id.clone(),
    ];
    let novelty = finding.baseline.map(|novelty| novelty.to_string());
    Row {
        cells,
        novelty: novelty.unwrap_or_default(),
        owner: finding.owner.clone().unwrap_or_default(),
    }
}

fn earlier_row(finding: &Earlier, state: &str) -> Row {
    let object = &finding.object;
    let cells = [
        &finding.severity,
        &finding.cause,
        &object.kind,
        object.ns().unwrap_or_default(),
        &object.name,
        &finding.summary,
        "",
        "",
        "",
        &finding.id,
    ];
    Row {
        cells: cells.map(String::from),
        novelty: state.into(),
        ..Row::default()
    }
}

fn gap_row(what: &str, why: &str, detail: &str) -> Row {
    let cells = ["", "gap", "", "", what, why, detail, "", "", ""];
    Row {
        cells: cells.map(String::from),
        ..Row::default()
    }
}

pub fn render(reports: &[Report]) -> String {
    let has_baseline = reports.iter().any(|report| report.comparison.is_some());
    let has_owners = reports.iter().any(|report| report.owners.is_some());
    let header = HEADER
        .into_iter()
        .chain(has_baseline.then_some("baseline"))
        .chain(["time"])
        .chain(has_owners.then_some("owner"));
    let mut records = vec![header.map(String::from).collect()];
    for report in reports {
        let cluster = [&report.cluster.context, &report.cluster.server]
            .map(|part| part.clone().unwrap_or_default());
        let time = format!("{:.0}", report.now.unwrap_or_else(Timestamp::now));
        for Row {
            cells,
            novelty,
            owner,
        } in rows(report)
        {
            let mut record = [&cells[..], &cluster].concat();
            record.extend(has_baseline.then_some(novelty));
            record.push(time.clone());
            record.extend(has_owners.then_some(owner));
            records.push(record);
        }
    }
    table(records)
}

/// The first record is the header.
pub fn table(records: Vec<Vec<String>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for record in records {
        // Writing to memory cannot fail.
        let _ = writer.write_record(record.iter().map(|text| cell(text)));
    }
    String::from_utf8(writer.into_inner().unwrap_or_default()).unwrap_or_default()
}
