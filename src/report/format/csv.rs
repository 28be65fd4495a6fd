//! One row for each finding and each gap, for a spreadsheet.

use jiff::Timestamp;

use crate::model::text::{printable, some_of};
use crate::report::Report;
use crate::report::baseline::Earlier;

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

/// The first ten cells of each row, and its word on the baseline.
fn rows(report: &Report) -> impl Iterator<Item = ([String; 10], String)> {
    let findings = report.findings.iter().map(|finding| {
        let evidence = finding
            .controller
            .iter()
            .flat_map(|verdict| &verdict.evidence)
            .chain(&finding.evidence);
        let cells = [
            finding.severity.to_string(),
            finding.cause.to_string(),
            finding.object.kind.clone(),
            finding.object.namespace.clone().unwrap_or_default(),
            finding.object.name.clone(),
            finding.summary.clone(),
            evidence.cloned().collect::<Vec<_>>().join(" "),
            some_of(
                finding
                    .leaks
                    .iter()
                    .map(|leak| format!("{}: {}", leak.what, leak.id)),
                usize::MAX,
            ),
            finding.command.clone().unwrap_or_default(),
            finding.id.clone(),
        ];
        (
            cells,
            finding
                .baseline
                .map(|novelty| novelty.to_string())
                .unwrap_or_default(),
        )
    });
    let lists = report
        .comparison
        .iter()
        .flat_map(|comparison| [("fixed", &comparison.fixed), ("unseen", &comparison.unseen)]);
    let earlier = lists
        .flat_map(|(state, list)| list.iter().map(move |finding| (state, finding)))
        .map(|(state, finding)| {
            let Earlier {
                severity,
                cause,
                object,
                summary,
                id,
                ..
            } = finding;
            let cells = [
                severity,
                cause,
                &object.kind,
                object.ns().unwrap_or_default(),
                &object.name,
                summary,
                "",
                "",
                "",
                id,
            ];
            (cells.map(String::from), state.into())
        });
    let gap = |what: &str, why: &str, detail: &str| {
        (
            ["", "gap", "", "", what, why, detail, "", "", ""].map(String::from),
            String::new(),
        )
    };
    let gaps = report
        .gaps
        .iter()
        .map(move |own| gap(&own.what, &own.why.to_string(), &own.detail));
    report
        .error
        .iter()
        .map(move |error| gap("cluster", "failed", error))
        .chain(findings)
        .chain(earlier)
        .chain(gaps)
}

pub fn render(reports: &[Report]) -> String {
    let has_baseline = reports.iter().any(|report| report.comparison.is_some());
    let mut writer = csv::Writer::from_writer(Vec::new());
    // Writing to memory cannot fail.
    let _ = writer.write_record(
        HEADER
            .into_iter()
            .chain(has_baseline.then_some("baseline"))
            .chain(["time"]),
    );
    for report in reports {
        let cluster = [&report.cluster.context, &report.cluster.server]
            .map(|part| part.clone().unwrap_or_default());
        let time = format!("{:.0}", report.now.unwrap_or_else(Timestamp::now));
        for (row, novelty) in rows(report) {
            let cells = row
                .iter()
                .chain(&cluster)
                .chain(has_baseline.then_some(&novelty))
                .chain([&time]);
            let _ = writer.write_record(cells.map(|text| cell(text)));
        }
    }
    String::from_utf8(writer.into_inner().unwrap_or_default()).unwrap_or_default()
}
