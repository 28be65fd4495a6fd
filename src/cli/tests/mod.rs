//! Whole commands on sketched clusters, with their output pinned. `INSTA_UPDATE=always cargo test --lib` renews it.

pub mod screens;
pub mod trends;

use clap::Parser;

use crate::cli::root::Arguments;
use crate::report::{Report, Screen};
use crate::testing::fixture::{Sketch, json, scenes, widget, with};
use crate::ui::{Ui, Verbosity};

/// Runs a command line on a snapshot, and returns its report with its output.
pub(super) fn run(cluster: &Sketch, line: &str) -> (Report, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, cluster.snapshot().to_json().unwrap()).unwrap();
    let words = shlex::split(&format!("unwedge {line} --from {}", file.path().display())).unwrap();
    let arguments = Arguments::try_parse_from(words).unwrap();
    let mut report = Report {
        run: "RUN".into(),
        ..Report::new()
    };
    report.exit_code = crate::cli::run(&arguments, &Ui::new(None, Verbosity::Quiet), &mut report)
        .unwrap()
        .code();
    let output = report
        .render(
            arguments.output.format(),
            Screen {
                width: 80,
                color: false,
            },
        )
        .unwrap();
    let text = format!("$ unwedge {line}\n{output}exit {}\n", report.exit_code);
    (report, text)
}

pub(super) fn outputs(cluster: &Sketch, lines: &[&str]) -> String {
    lines
        .iter()
        .map(|line| run(cluster, line).1)
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn the_plain_case_in_every_format() {
    for format in ["table", "wide", "json", "yaml", "markdown"] {
        let lines = ["scan", "explain shop", "fix shop --dry-run"]
            .map(|line| format!("{line} -o {format}"));
        // The machine formats are the same for every command, and a dry run's holds the most.
        let lines = if ["json", "yaml"].contains(&format) {
            &lines[2..]
        } else {
            &lines[..]
        };
        let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
        insta::assert_snapshot!(format!("plain_{format}"), outputs(&scenes::plain(), &lines));
    }
}

#[test]
fn verdicts() {
    insta::assert_snapshot!(outputs(
        &scenes::controllers(),
        &[
            "scan",
            "scan -o wide",
            "fix --all --dry-run --allow revive --managed delete"
        ]
    ));
}

#[test]
fn broken_machinery() {
    let lines = [
        "scan",
        "scan -o wide",
        "explain db",
        "fix --all --dry-run --allow exempt",
    ];
    insta::assert_snapshot!(outputs(&scenes::machinery(), &lines));
}

#[test]
fn forecast() {
    insta::assert_snapshot!(outputs(
        &scenes::doomed(),
        &["explain shop", "explain apps"]
    ));
}

#[test]
fn an_audit_in_every_format() {
    for format in ["table", "markdown", "csv"] {
        let line = format!("audit -o {format}");
        insta::assert_snapshot!(
            format!("audit_{format}"),
            outputs(&scenes::leftovers(), &[&line])
        );
    }
}

#[test]
fn every_suggested_command_parses() {
    let catalog = "--catalog tests/samples/catalog-v1.yaml --grace 90s --as=-odd --as-group 'a b' --context 'it''s'";
    let writing = "--dry-run --yes --reason=-x --finalizer=-y --timeout 1h30m --audit-log=-log --managed keep --allow all";
    let mut commands = std::collections::BTreeSet::new();
    for cluster in [
        scenes::controllers(),
        scenes::machinery(),
        scenes::doomed(),
        scenes::leftovers(),
    ] {
        for line in [
            "scan",
            "scan forced",
            "explain shop",
            "audit",
            "fix --all --dry-run",
            &format!("fix --all {writing}"),
        ] {
            let (report, _) = run(&cluster, &format!("{line} {catalog}"));
            commands.extend(
                report
                    .findings
                    .into_iter()
                    .filter_map(|finding| finding.command)
                    .chain(report.next),
            );
        }
    }
    let mut verbs = std::collections::BTreeSet::new();
    for words in commands
        .iter()
        .map(|command| shlex::split(command).unwrap())
        .filter(|words| words[0] == "unwedge")
    {
        Arguments::try_parse_from(&words).unwrap_or_else(|error| panic!("{words:?}: {error}"));
        verbs.insert(words[1].clone());
    }
    assert_eq!(
        Vec::from_iter(verbs),
        ["empty", "fix", "restore", "teardown"]
    );
}

#[test]
fn credentials_in_urls_stay_out_of_snapshots_and_reports() {
    let condition = json!({"type": "Ready", "status": "False", "message": "cannot clone https://bot:CANARY@git.test/r"});
    let destination =
        json!({"spec": {"destination": {"server": "https://far.test/?token=CANARY"}}});
    let cluster = scenes::plain()
        .operator("ops/acme-operator", "acme.test", 0, 0)
        .deleting(with(
            widget("acme.test", "shop/w0"),
            json!({"status": {"conditions": [condition]}}),
        ))
        .deleting(with(scenes::application("shop/web"), destination));
    let text =
        outputs(&cluster, &["explain shop -o json"]) + &cluster.snapshot().to_json().unwrap();
    assert!(
        text.contains("https://***@git.test/r")
            && text.contains("far.test/?token=***")
            && !text.contains("CANARY")
    );
}
