//! Fleets and baselines on sketched clusters, with their output pinned.

use proptest::prelude::*;

use super::{outputs, run};
use crate::error::Error;
use crate::input::Source;
use crate::model::resource::{LEASES, SECRETS, VOLUMES};
use crate::model::{FailureKind, Resource};
use crate::report::{AuditScope, Baseline, Format, Report, Screen};
use crate::testing::fixture::{Sketch, json, namespace, scenes, widget, with};

const SCREEN: Screen = Screen {
    width: 80,
    color: false,
};

/// Runs `work` with the flag that makes an audit of this cluster the baseline.
fn since<T>(cluster: &Sketch, flags: &str, work: impl FnOnce(&str) -> T) -> T {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        run(cluster, &format!("audit {flags}"))
            .0
            .render(Format::Json, SCREEN)
            .unwrap(),
    )
    .unwrap();
    work(&format!("--baseline {}", file.path().display()))
}

fn fleet(line: &str) -> Report {
    let member = |(name, cluster): (&str, Sketch)| {
        let mut report = run(&cluster, line).0;
        (report.cluster.context, report.cluster.uid) = (Some(name.into()), Some(name.into()));
        report.notes.clear();
        report
    };
    let partial =
        Sketch::new().unreadable(&Resource::new("", "namespaces"), FailureKind::Forbidden);
    let clusters = [
        ("east", scenes::plain()),
        ("lab", Sketch::new()),
        ("north", partial),
        ("west", scenes::plain()),
        ("works", scenes::machinery()),
    ];
    let mut reports = Vec::from(clusters.map(member));
    let mut failed = Report {
        layout: reports[0].layout,
        ..Report::new()
    };
    failed.cluster.context = Some("south".into());
    failed.conclude(&Err(Error::new("cannot reach the cluster")));
    reports.insert(3, failed);
    Report {
        run: "RUN".into(),
        fleet: Some(reports),
        ..Report::new()
    }
}

#[test]
fn a_fleet_in_every_format_for_people() {
    insta::assert_snapshot!(
        "fleet_scan",
        fleet("scan").render(Format::Table, SCREEN).unwrap()
    );
    for format in [Format::Table, Format::Wide, Format::Markdown, Format::Name] {
        insta::assert_snapshot!(
            format!("fleet_audit_{format}"),
            fleet("audit").render(format, SCREEN).unwrap()
        );
    }
}

#[test]
fn a_baseline_in_every_format() {
    let later = Sketch::new()
        .terminating("shop")
        .deleting(widget("acme.test", "shop/w0"))
        .deleting(widget("acme.test", "shop/w9"));
    let text = since(&scenes::plain(), "", |flag| {
        let lines = ["table", "markdown", "csv", "prometheus"]
            .map(|format| format!("audit {flag} -o {format}"));
        outputs(&later, &lines.each_ref().map(String::as_str)).replace(flag, "--baseline last.json")
    });
    insta::assert_snapshot!(text);
}

#[test]
fn only_what_was_looked_for_and_could_be_seen_is_fixed() {
    let barred =
        |cluster: Sketch, resource: &Resource| cluster.unreadable(resource, FailureKind::Forbidden);
    let calm = || {
        Sketch::new()
            .active("shop")
            .add(widget("acme.test", "shop/w0"))
    };
    let fixed = |before: &Sketch, after: &Sketch, flags: &str| {
        let comparison = since(before, "", |flag| {
            run(after, &format!("audit {flag} {flags}"))
                .0
                .comparison
                .unwrap()
        });
        assert_eq!(comparison.fixed.len() + comparison.unseen.len(), 1);
        comparison.fixed.len() == 1
    };
    let mended = || calm().operator("ops/acme-operator", "acme.test", 1, 1);
    assert!(fixed(&calm(), &mended(), ""));
    assert!(fixed(&calm(), &barred(mended(), &SECRETS), ""));
    assert!(fixed(
        &barred(calm(), &VOLUMES),
        &barred(mended(), &VOLUMES),
        ""
    ));
    assert!(!fixed(&calm(), &barred(calm(), &LEASES), ""));
    assert!(!fixed(
        &calm(),
        &barred(calm(), &Resource::new("acme.test", "widgets")),
        ""
    ));
    assert!(!fixed(&calm(), &mended().active("cart"), "-n cart"));
    let stuck = || {
        Sketch::new()
            .terminating("shop")
            .deleting(widget("acme.test", "shop/w0"))
    };
    assert!(
        fixed(&stuck(), &Sketch::new(), "--grace 10h") && !fixed(&stuck(), &stuck(), "--grace 10h")
    );
}

#[test]
fn what_was_mended_during_an_outage_is_fixed_by_the_next_audit_with_the_same_rights() {
    let tenants_view = |cluster: Sketch| cluster.unreadable(&VOLUMES, FailureKind::Forbidden);
    let calm = || {
        Sketch::new()
            .active("shop")
            .add(widget("acme.test", "shop/w0"))
    };
    let outage = || tenants_view(calm()).unreadable(&LEASES, FailureKind::Forbidden);
    let mended = tenants_view(calm().operator("ops/acme-operator", "acme.test", 1, 1));
    let states = |after: &Sketch| {
        let audit = |flag: &str| run(after, &format!("audit {flag}")).0.comparison.unwrap();
        let comparison = since(&tenants_view(calm()), "", |first| {
            since(&outage(), first, audit)
        });
        (comparison.fixed.len(), comparison.unseen.len())
    };
    assert_eq!([states(&outage()), states(&mended)], [(0, 1), (1, 0)]);
}

#[test]
fn a_leftover_is_not_fixed_by_leaving_its_rule_out() {
    let rules = tempfile::NamedTempFile::new().unwrap();
    let owners = "[{resource: previews.acme.test, claims: [status.namespace]}]";
    std::fs::write(
        &rules,
        format!(
            "{{format: 1, rules: [{{name: Previews, selector: a=b, ownersMayBeUninstalled: true, owners: {owners}}}]}}"
        ),
    )
    .unwrap();
    let rules = format!("--rules {}", rules.path().display());
    let left = Sketch::new().add(with(
        namespace("old"),
        json!({"metadata": {"labels": {"a": "b"}}}),
    ));
    since(&left, &rules, |flag| {
        let fixed = |cluster: &Sketch, more: &str| {
            run(cluster, &format!("audit {flag} {more}"))
                .0
                .comparison
                .unwrap()
                .fixed
                .len()
        };
        assert_eq!([fixed(&left, ""), fixed(&Sketch::new(), &rules)], [0, 1]);
    });
}

#[test]
fn a_contexts_name_alone_is_not_its_cluster() {
    let baseline =
        Baseline::parse(&Source::read("tests/samples/report-v1.json".as_ref()).unwrap()).unwrap();
    let covers = |cluster| baseline.covers(&serde_json::from_value(cluster).unwrap());
    assert!(covers(
        json!({"context": "testbed", "server": "https://127.0.0.1:25229"})
    ));
    assert!(!covers(
        json!({"context": "testbed", "server": "https://127.0.0.1:1"})
    ));
    assert!(!covers(
        json!({"context": "testbed", "server": "https://127.0.0.1:25229", "uid": "rebuilt"})
    ));
}

#[test]
fn a_stored_fleet_report_opens_whole() {
    let source = Source::read("tests/samples/fleet-v1.json".as_ref()).unwrap();
    let (baseline, stored) = (
        Baseline::parse(&source).unwrap(),
        source.documents::<serde_json::Value>().unwrap(),
    );
    let carried = stored[0]["reports"].as_array().unwrap().iter().map(|past| {
        let mut report = Report {
            cluster: serde_json::from_value(past["cluster"].clone()).unwrap(),
            ..Report::new()
        };
        baseline.compare(&mut report, &AuditScope::default());
        report.comparison.unwrap().unseen.len()
    });
    assert_eq!(Vec::from_iter(carried), [0, 4]);
}

#[test]
fn what_is_no_report_is_no_baseline() {
    for (text, words) in [
        ("", "empty"),
        ("[1]", "not a report"),
        (r#"{"schema": "unwedge/v2"}"#, "unwedge/v2"),
        (r#"{"schema": "unwedge/v1"}"#, "damaged"),
        (r#"{"schema": "unwedge-fleet/v1"}"#, "damaged"),
        (r#"{"schema": "unwedge/v1", "find"#, "line 1"),
    ] {
        let error = Baseline::parse(&Source::built_in("f", text)).err().unwrap();
        assert!(
            error.message.contains(words) && error.hint.is_some(),
            "{text}: {error}"
        );
    }
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 20, ..crate::seeded() })]
    #[test]
    fn no_text_adds_an_element_to_the_page_or_a_line_to_the_metrics(text in "(<b>|</pre>|[\"'&\\\\\n\u{202e}a]){1,8}") {
        let shape = |text: &str| {
            let mut report = run(&scenes::plain(), "audit").0;
            report.cluster.context = Some(text.into());
            report.notes = vec![text.into()];
            for finding in &mut report.findings {
                (finding.summary, finding.command, finding.evidence) = (text.into(), Some(text.into()), vec![text.into()]);
                finding.object.namespace = Some(text.into());
            }
            let page = report.render(Format::Html, SCREEN).unwrap();
            (page.matches(['<', '"', '\u{202e}']).count(), report.render(Format::Prometheus, SCREEN).unwrap().lines().count())
        };
        prop_assert_eq!(shape(&text), shape("plain"));
    }
}

/// Two teams with a leftover volume each way, and a stuck namespace with a disk.
fn teams() -> Sketch {
    let of_team =
        |object, team: &str| with(object, json!({"metadata": {"labels": {"team": team}}}));
    let mut cluster = scenes::plain()
        .deleting(of_team(namespace("shop"), "web"))
        .add_all(scenes::storage("shop/photos", "Delete"))
        .add(of_team(namespace("lake"), "data"))
        .add(scenes::left_revived("kube-system/billing"));
    for (name, size) in [
        ("lake/raw", "500Gi"),
        ("lake/clean", "20Gi"),
        ("gone/old", "1T"),
    ] {
        let [_, volume] = scenes::storage(name, "Retain");
        cluster = cluster.add(with(
            volume,
            json!({"spec": {"capacity": {"storage": size}}, "status": {"phase": "Released"}}),
        ));
    }
    cluster
}

#[test]
fn an_audit_by_owner_in_every_format() {
    let lines = ["table", "markdown", "csv", "prometheus"]
        .map(|format| format!("audit --owner-label team -o {format}"));
    insta::assert_snapshot!(outputs(&teams(), &lines.each_ref().map(String::as_str)));
    let (report, _) = run(&teams(), "audit --owner-label team");
    let owners = serde_json::to_value(&report).unwrap()["owners"].clone();
    assert_eq!(
        (&owners[0]["owner"], &owners[0]["atStakeBytes"]),
        (&json!("web"), &json!(5_u64 << 30))
    );
    assert_eq!(
        (&owners[1]["owner"], &owners[1]["leakedBytes"]),
        (&json!("data"), &json!(520_u64 << 30))
    );
    assert_eq!(owners[2]["leakedBytes"], 1_000_000_000_000_u64);
}

#[test]
fn a_selector_limits_an_audit_and_fixes_nothing_that_it_leaves_out() {
    let names = |line| {
        Vec::from_iter(
            run(&teams(), line)
                .0
                .findings
                .into_iter()
                .map(|finding| finding.object.name),
        )
    };
    assert_eq!(names("audit -l team=data"), ["clean", "raw"]);
    assert!(names("audit -l team=nobody").is_empty());
    for selector in ["team=data", "team=nobody"] {
        let comparison = since(&teams(), "-l team=web", |flag| {
            run(&teams(), &format!("audit -l {selector} {flag}"))
                .0
                .comparison
                .unwrap()
        });
        assert!(comparison.fixed.is_empty() && !comparison.unseen.is_empty());
    }
    let repaired = Sketch::new().active("lake");
    let comparison = since(&teams(), "-l team=web", |flag| {
        run(&repaired, &format!("audit -l team=web {flag}"))
            .0
            .comparison
            .unwrap()
    });
    assert!(!comparison.fixed.is_empty() && comparison.unseen.is_empty());
}
