//! Holds the current build against what each release offered. The samples are that release's own output.

use std::fs;

use serde_json::{Value, json};

use super::{root, run};

/// The file of this name from each release.
fn samples(name: &str) -> [String; 2] {
    ["0.1.0", "0.2.0"].map(|release| {
        fs::read_to_string(root().join(format!("tests/samples/release-{release}/{name}"))).unwrap()
    })
}

#[test]
fn every_command_flag_value_and_default_is_still_there() {
    let mut top = unwedge::cli::definition();
    top.build();
    let mut flags = 0;
    let references = samples("reference.txt");
    for section in references
        .iter()
        .flat_map(|text| text.split("\n## unwedge").skip(1))
    {
        let names = section.lines().next().unwrap().split_whitespace();
        let command = names.fold(&top, |command, name| {
            command
                .find_subcommand(name)
                .unwrap_or_else(|| panic!("no {name}"))
        });
        for (spelling, meaning) in section
            .lines()
            .filter_map(|line| line.strip_prefix("| `")?.split_once("` | "))
        {
            let long = spelling
                .split_once("--")
                .and_then(|(_, rest)| rest.split([' ', '[']).next());
            let now = command
                .get_arguments()
                .filter(|argument| argument.get_long() == long)
                // Of several positional arguments, it is the one that is spelled the same.
                .min_by_key(|argument| argument.to_string() != spelling)
                .unwrap_or_else(|| panic!("no {spelling}"));
            let short = spelling
                .split_once("`, ")
                .and_then(|(short, _)| short.chars().last());
            assert!(short.is_none() || short == now.get_short(), "{spelling}");
            let takes_the_next_word =
                now.get_action().takes_values() && !now.is_require_equals_set();
            assert_eq!(
                takes_the_next_word,
                long.is_none() || spelling.contains(" <"),
                "{spelling}"
            );
            assert!(
                !now.is_required_set() || spelling.starts_with('<') || long == Some("file"),
                "{spelling}"
            );
            assert!(
                !meaning.contains("repeatable")
                    || matches!(now.get_action(), clap::ArgAction::Append),
                "{spelling}"
            );
            let choices = meaning
                .rsplit_once(": `")
                .into_iter()
                .flat_map(|(_, list)| list.split('`').step_by(2))
                .filter(|word| !word.is_empty() && !word.contains(' '));
            for choice in choices.filter(|_| !meaning.contains("helmfile")) {
                assert!(
                    now.get_possible_values()
                        .iter()
                        .any(|value| value.matches(choice, false)),
                    "{spelling} {choice}"
                );
            }
            if let Some((_, default)) = meaning.trim_end_matches("] |").split_once("[default: ") {
                let is_stated = now
                    .get_help()
                    .unwrap()
                    .to_string()
                    .contains(&format!("[default: {default}]"));
                assert!(
                    is_stated || now.get_default_values() == [default],
                    "{spelling}"
                );
            }
            flags += 1;
        }
    }
    assert!(flags > 200, "{flags}");
}

/// Whether all that `old` has is in `new` too, but for the fields that `is_free` names.
fn is_within(old: &Value, new: &Value, is_free: &impl Fn(&str) -> bool) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().all(|(key, old)| {
            new.get(key).is_some_and(|new| {
                if is_free(key) {
                    std::mem::discriminant(old) == std::mem::discriminant(new)
                } else {
                    is_within(old, new, is_free)
                }
            })
        }),
        (Value::Array(old), Value::Array(new)) => old
            .iter()
            .all(|old| new.iter().any(|new| is_within(old, new, is_free))),
        _ => old == new,
    }
}

#[test]
fn the_schema_has_only_grown() {
    /// An enumeration is written in two ways, depending on which values have a description.
    fn outline(schema: &Value) -> Value {
        let cases = schema["oneOf"]
            .as_array()
            .cloned()
            .unwrap_or(vec![schema.clone()]);
        let values = cases.iter().flat_map(|case| {
            case["enum"]
                .as_array()
                .cloned()
                .unwrap_or_default()
                .into_iter()
                .chain(case.get("const").cloned())
        });
        let parts = |key: &str| {
            Value::from_iter(
                schema[key]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(name, part)| (name.clone(), outline(part))),
            )
        };
        let shape = ["type", "$ref", "items", "anyOf"]
            .map(|key| schema[key].to_string().replace("null", ""));
        let values = Vec::from_iter(values);
        json!({"shape": values.is_empty().then(|| shape.concat()), "values": values, "required": schema["required"], "fields": parts("properties"), "types": parts("$defs")})
    }
    let outline = |text: String| outline(&serde_json::from_str(&text).unwrap());
    let new = outline(unwedge::cli::report_schema().unwrap());
    for old in samples("report.schema.json").map(outline) {
        assert!(is_within(&old, &new, &|_| false) && !is_within(&new, &old, &|_| false));
    }
}

#[test]
fn the_same_commands_give_the_same_exit_codes_and_fields() {
    let is_for_people = |key: &str| {
        [
            "run", "summary", "evidence", "notes", "advice", "what", "error",
        ]
        .contains(&key)
    };
    for line in samples("runs.jsonl").concat().lines() {
        let old: Value = serde_json::from_str(line).unwrap();
        // The upgrade step for 0.3.0: the sample's finalizer is in no catalog, and skipping it takes an allowance.
        let (line, upgrade) = (old["line"].as_str().unwrap(), " --allow unknown-leaks");
        let line = if line.starts_with("fix") {
            format!("{line}{upgrade}")
        } else {
            line.into()
        };
        // The other: a command suggested for a dump has a place for the context, which the dump does not tell.
        let printed = run(&line, old["exit"].as_i64().unwrap() as i32);
        let new: Value = serde_json::from_str(
            &printed
                .replace(upgrade, "")
                .replace(" --context CONTEXT", ""),
        )
        .unwrap();
        assert!(
            is_within(&old["json"], &new, &is_for_people),
            "{old}\n{new}"
        );
    }
    let csv = run(
        "audit --from tests/samples/snapshot-v1.json --grace 0s -o csv",
        3,
    );
    for header in samples("header.csv") {
        assert!(csv.starts_with(header.trim_end()), "{csv}");
    }
}

#[test]
fn stored_reports_serve_as_baselines() {
    let audit = run(
        "audit --from tests/samples/snapshot-v1.json --grace 0s --baseline tests/samples/report-v1.json",
        0,
    );
    assert!(audit.contains("0 new, 2 known, 0 fixed"), "{audit}");
}

#[test]
fn what_users_stored_still_opens() {
    let log = "--audit-log tests/samples/log-v1/audit.jsonl";
    assert_eq!(run(&format!("log verify {log}"), 0), "Intact: 1 run.\n");
    assert!(
        run(&format!("log show last {log}"), 0)
            .contains("remove finalizer acme.test/cleanup from Widget shop/w0")
    );
    assert!(run(&format!("log backup last {log}"), 0).contains("kind: Widget"));
    assert!(run(&format!("log leaks {log}"), 0).contains("anything that acme.test/cleanup guards"));
    assert!(
        run(&format!("log show last -o markdown {log}"), 0)
            .contains("remove finalizer acme.test/cleanup from 2 Widgets")
    );
    let files =
        "--from tests/samples/snapshot-v1.json --catalog tests/samples/catalog-v1.yaml --grace 0s";
    let scan: Value = serde_json::from_str(&run(&format!("scan -o json {files}"), 3)).unwrap();
    assert_eq!(
        (
            &scan["findings"][0]["controller"]["state"],
            &scan["complete"]
        ),
        (&"gone".into(), &true.into())
    );
    run(
        &format!("audit {files} --rules tests/samples/rules-v1.yaml"),
        3,
    );
    for version in [1, 2] {
        let audit = run(
            &format!("audit -o csv --from tests/samples/changes-v{version}.yaml"),
            3,
        );
        assert!(audit.contains("namespace shop is exempt from policy.example.com"));
    }
}

#[test]
fn the_files_of_a_repair_by_the_second_release_still_open() {
    let folder = "tests/samples/release-0.2.0/stored";
    let log = format!("--audit-log {folder}/audit.jsonl");
    assert_eq!(run(&format!("log verify {log}"), 0), "Intact: 2 runs.\n");
    let backup = run(&format!("log backup 20261230-093624-8f25db {log}"), 0);
    assert!(
        backup.contains("kind: Widget") && backup.contains("kind: Service"),
        "{backup}"
    );
    // One of its three leaks was recorded as cleaned up.
    let leaks: Value = serde_json::from_str(&run(&format!("log leaks -o json {log}"), 0)).unwrap();
    let leaks = leaks["leaks"].as_array().unwrap();
    assert!(
        leaks.len() == 2
            && leaks[0]["delete"]
                .to_string()
                .contains("delete-load-balancer --region eu-west-1"),
        "{leaks:?}"
    );
    let audit = run(
        &format!(
            "audit shop --from {folder}/snapshot.json --grace 0s --baseline {folder}/report.json"
        ),
        0,
    );
    assert!(audit.contains("0 new, 3 known, 0 fixed"), "{audit}");
}

#[test]
fn a_sealed_backup_opens_with_its_key_only() {
    let log = "--audit-log tests/samples/backup-v2/audit.jsonl";
    assert_eq!(run(&format!("log verify {log}"), 0), "Intact: 1 run.\n");
    assert_eq!(run(&format!("log backup last {log}"), 0), "");
    let opened = run(
        &format!("log backup last {log} --key tests/samples/backup-v2/sample-key.txt"),
        0,
    );
    assert!(opened.contains("key: c2FtcGxlIHZhbHVl"), "{opened}");
}

#[test]
fn a_snapshot_is_read_with_the_catalogs_that_it_carries() {
    let scan = run(
        "scan shop --from tests/samples/snapshot-v1-catalogs.json --grace 0s",
        3,
    );
    assert!(
        scan.contains("DNS zone") && scan.contains("ConfigMap kube-system/ours"),
        "{scan}"
    );
}
