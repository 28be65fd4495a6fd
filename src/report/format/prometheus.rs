//! Prometheus's text format. A cluster that could not be read has `unwedge_up` 0, and no count that could pass for none.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::model::TargetState;
use crate::model::text::printable;
use crate::report::{Report, Totals};

type Samples = Vec<(Vec<(&'static str, String)>, i64)>;

fn number(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn findings(report: &Report) -> Samples {
    let labels = report.findings.iter().map(|finding| {
        let namespace = finding
            .object
            .namespace_or_self()
            .unwrap_or_default()
            .to_owned();
        (
            vec![
                ("namespace", namespace),
                ("cause", finding.cause.to_string()),
                ("severity", finding.severity.to_string()),
            ],
            1,
        )
    });
    labels.collect()
}

fn terminating(report: &Report) -> Samples {
    let namespaces = report
        .targets
        .iter()
        .filter(|status| status.target.is_namespace() && status.state == TargetState::Terminating);
    let ages = namespaces.filter_map(|status| {
        Some((
            &status.target.name,
            report.now?.duration_since(status.since?).as_secs().max(0),
        ))
    });
    BTreeMap::from_iter(ages)
        .into_iter()
        .map(|(name, seconds)| (vec![("namespace", name.clone())], seconds))
        .collect()
}

fn trend(report: &Report) -> Samples {
    let trend = report
        .now
        .and(Totals::of(std::slice::from_ref(report)).trend);
    let states = trend.into_iter().flat_map(|trend| {
        [
            ("new", trend.new),
            ("known", trend.known),
            ("fixed", trend.fixed),
            ("unseen", trend.unseen),
        ]
    });
    states
        .map(|(state, count)| (vec![("state", state.into())], number(count)))
        .collect()
}

fn single(value: Option<i64>) -> Samples {
    Vec::from_iter(value.map(|value| (Vec::new(), value)))
}

pub fn render(reports: &[Report]) -> String {
    let family = |name: &str, help: &str, samples: fn(&Report) -> Samples| {
        let mut series: BTreeMap<String, i64> = BTreeMap::new();
        for (report, (labels, value)) in reports.iter().flat_map(|report| {
            samples(report)
                .into_iter()
                .map(move |sample| (report, sample))
        }) {
            let pairs = [("context", report.label().to_owned())]
                .into_iter()
                .chain(labels);
            let pairs = pairs.map(|(name, text)| {
                format!(
                    "{name}=\"{}\"",
                    printable(&text).replace('\\', "\\\\").replace('"', "\\\"")
                )
            });
            *series.entry(Vec::from_iter(pairs).join(",")).or_default() += value;
        }
        let lines: String = series
            .iter()
            .map(|(labels, value)| format!("unwedge_{name}{{{labels}}} {value}\n"))
            .collect();
        format!("# HELP unwedge_{name} {help}\n# TYPE unwedge_{name} gauge\n{lines}")
    };
    [
        family(
            "up",
            "1 if the cluster was read, and 0 if the run failed.",
            |report| single(Some(report.error.is_none().into())),
        ),
        family(
            "findings",
            "Findings, by the namespace of their object.",
            findings,
        ),
        family(
            "baseline_findings",
            "Findings, compared with the baseline.",
            trend,
        ),
        family(
            "namespace_terminating_seconds",
            "How long a namespace has been Terminating.",
            terminating,
        ),
        family("gaps", "Types that could not be read.", |report| {
            single(report.now.map(|_| number(report.gaps.len())))
        }),
        family(
            "last_run_timestamp_seconds",
            "When the cluster was read or tried.",
            |report| single(Some(report.now.unwrap_or_else(Timestamp::now).as_second())),
        ),
    ]
    .concat()
}
