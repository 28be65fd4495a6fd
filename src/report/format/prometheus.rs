//! Prometheus's text format. A cluster that could not be read has `unwedge_up` 0, and no count that
//! could pass for none.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::model::TargetState;
use crate::model::text::printable;
use crate::report::data::Report;
use crate::report::totals::Totals;

/// The values of one metric for one cluster, each with its labels other than `context`.
type Samples = Vec<(Vec<(&'static str, String)>, i64)>;

fn number(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn findings(report: &Report) -> Samples {
    let mut samples = Vec::new();
    for finding in &report.findings {
        let namespace = finding.object.namespace_or_self().unwrap_or_default();
        let mut labels = vec![
            ("namespace", namespace.to_owned()),
            ("cause", finding.cause.to_string()),
            ("severity", finding.severity.to_string()),
        ];
        if report.owners.is_some() {
            labels.push(("owner", finding.owner.clone().unwrap_or_default()));
        }
        samples.push((labels, 1));
    }
    samples
}

fn storage(report: &Report) -> Samples {
    let mut samples = Vec::new();
    for one in report.owners.iter().flatten() {
        for (state, bytes) in [
            ("leaked", one.leaked_bytes),
            ("at-stake", one.at_stake_bytes),
        ] {
            let labels = vec![
                ("owner", one.owner.clone().unwrap_or_default()),
                ("state", state.into()),
            ];
            samples.push((labels, bytes.try_into().unwrap_or(i64::MAX)));
        }
    }
    samples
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

fn label(name: &str, value: &str) -> String {
    let value = printable(value).replace('\\', "\\\\").replace('"', "\\\"");
    format!("{name}=\"{value}\"")
}

/// One gauge. Samples with the same labels are added up.
fn family(reports: &[Report], name: &str, help: &str, samples: fn(&Report) -> Samples) -> String {
    let mut series: BTreeMap<String, i64> = BTreeMap::new();
    for report in reports {
        for (labels, value) in samples(report) {
            let mut pairs = vec![label("context", report.label())];
            pairs.extend(labels.iter().map(|(name, text)| label(name, text)));
            *series.entry(pairs.join(",")).or_default() += value;
        }
    }
    let mut text = format!("# HELP unwedge_{name} {help}\n# TYPE unwedge_{name} gauge\n");
    for (labels, value) in series {
        text += &format!("unwedge_{name}{{{labels}}} {value}\n");
    }
    text
}

pub fn render(reports: &[Report]) -> String {
    [
        family(
            reports,
            "up",
            "1 if the cluster was read, and 0 if the run failed.",
            |report| single(Some(report.error.is_none().into())),
        ),
        family(
            reports,
            "findings",
            "Findings, by the namespace of their object.",
            findings,
        ),
        family(
            reports,
            "baseline_findings",
            "Findings, compared with the baseline.",
            trend,
        ),
        family(
            reports,
            "namespace_terminating_seconds",
            "How long a namespace has been Terminating.",
            terminating,
        ),
        family(
            reports,
            "storage_bytes",
            "Storage that has leaked or is at stake, with --owner-label.",
            storage,
        ),
        family(reports, "gaps", "Types that could not be read.", |report| {
            single(report.now.map(|_| number(report.gaps.len())))
        }),
        family(
            reports,
            "last_run_timestamp_seconds",
            "When the cluster was read or tried.",
            |report| single(Some(report.now.unwrap_or_else(Timestamp::now).as_second())),
        ),
    ]
    .concat()
}
