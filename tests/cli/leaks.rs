//! `log leaks` on several logs, and with a CLI that is missing, slow or in another account.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use super::{root, run, unwedge};

/// A folder with our log, and a pipeline's below it among other files.
fn logs() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("ci/1/backups")).unwrap();
    for (sample, copy) in [
        ("log-v1/audit.jsonl", "ours.jsonl"),
        ("log-v1-witnesses/audit.jsonl", "ci/1/audit.jsonl"),
        (
            "log-v1/backups/20261225-073536-0cb1d2.jsonl",
            "ci/1/backups/run.jsonl",
        ),
        ("report-v1.json", "ci/1/report.json"),
    ] {
        fs::copy(
            root().join("tests/samples").join(sample),
            folder.path().join(copy),
        )
        .unwrap();
    }
    folder
}

fn listed(line: &str, code: i32) -> Vec<Value> {
    let printed: Value =
        serde_json::from_str(&run(&format!("log leaks -o json {line}"), code)).unwrap();
    printed["leaks"].as_array().unwrap().clone()
}

#[test]
fn logs_are_read_together_and_a_cleanup_goes_into_the_one_that_has_the_leak() {
    let folder = logs();
    let (ours, ci) = (folder.path().join("ours.jsonl"), folder.path().join("ci"));
    let both = format!(
        "--audit-log {} --audit-log {}",
        ours.display(),
        ci.display()
    );
    let all = listed(&format!("{both} --fail-on leaks"), 3);
    assert_eq!(all.len(), 9);
    assert_eq!(
        listed(
            &format!("{both} --audit-log {}", folder.path().display()),
            0
        )
        .len(),
        9
    );
    let csv = run(&format!("log leaks -o csv {both}"), 0);
    assert!(
        csv.lines().count() == 10
            && csv.contains(",5Gi,")
            && csv.contains(",AWS,123456789012,us-east-1,"),
        "{csv}"
    );
    let markdown = run(&format!("log leaks -o markdown {both}"), 0);
    assert!(
        markdown.contains("aws ec2 delete-volume") && !markdown.contains('\\'),
        "{markdown}"
    );

    let (pipeline, id) = (
        all[0]["run"].as_str().unwrap(),
        all[8]["run"].as_str().unwrap(),
    );
    let before = fs::read(&ours).unwrap();
    assert_eq!(
        listed(&format!("{both} --cleaned {pipeline} --reason OPS-7"), 0).len(),
        2
    );
    assert!(
        fs::read_to_string(ci.join("1/audit.jsonl"))
            .unwrap()
            .contains(r#""reason":"OPS-7""#)
            && fs::read(&ours).unwrap() == before
    );
    assert!(listed(&format!("{both} --cleaned {id} --fail-on leaks"), 0).is_empty());

    fs::write(&ours, fs::read_to_string(&ours).unwrap() + "damaged\n").unwrap();
    listed(&format!("{both} --fail-on leaks"), 4);

    run(&format!("log list {both}"), 2);
    run(
        &format!(
            "log --audit-log {} leaks --audit-log {}",
            ours.display(),
            ci.display()
        ),
        2,
    );
    run(&format!("log leaks {both} --audit-log absent"), 1);
    run(
        &format!("log leaks --audit-log {}", ci.join("1/backups").display()),
        1,
    );
}

#[test]
fn a_name_that_two_things_have_closes_neither() {
    let folder = logs();
    let log = folder.path().join("ci/1/audit.jsonl");
    let line = format!("--audit-log {}", log.display());
    let all = listed(&line, 0);
    let mut text = fs::read_to_string(&log).unwrap();
    let mut uids = Vec::new();
    for leak in &all {
        if leak["from"]["name"] == "orders" || leak["from"]["name"] == "photos" {
            text = text.replace(leak["id"].as_str().unwrap(), "orders.example");
            uids.push(leak["from"]["uid"].as_str().unwrap());
        }
    }
    fs::write(&log, text).unwrap();

    run(&format!("log leaks {line} --cleaned orders.example"), 2);
    assert_eq!(listed(&line, 0).len(), all.len());
    let rest = listed(&format!("{line} --cleaned orders.example@{}", uids[0]), 0);
    assert!(rest.len() == all.len() - 1 && rest.iter().any(|leak| leak["from"]["uid"] == uids[1]));
    assert_eq!(
        listed(&format!("{line} --cleaned orders.example"), 0).len(),
        all.len() - 2
    );
}

/// What a check says of the disk, where `aws` is this script.
fn check_disk(folder: &Path, script: Option<&str>) -> Value {
    if let Some(script) = script {
        fs::write(folder.join("aws"), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(folder.join("aws"), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = unwedge(&["log", "leaks", "--check", "-o", "json", "--request-timeout"]);
    command.arg(if script.is_some_and(|script| script.contains("sleep")) {
        "100ms"
    } else {
        "1m"
    });
    let output = command
        .arg("--audit-log")
        .arg(folder.join("ci"))
        .env("PATH", folder)
        .output()
        .unwrap();
    let printed: Value = serde_json::from_slice(&output.stdout).unwrap();
    let disk = printed["leaks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|leak| leak["from"]["name"] == "data");
    disk.map_or(Value::Null, |disk| {
        json!([disk["check"], disk["checkDetail"]])
    })
}

/// It replays what the real `aws` printed against moto, in tests/cluster/clouds/aws.rs.
fn aws(account: &str, node: &str, volumes: &str) -> String {
    format!(
        r#"case "$*" in *get-caller-identity*) echo '"{account}"';; *OwnerId*) echo '{node}';; *describe-volumes*) echo '{volumes}';; *) exit 255;; esac"#
    )
}

#[test]
fn a_leak_that_is_more_than_its_disk_has_not_gone_with_it() {
    let folder = logs();
    let log = folder.path().join("ci/1/audit.jsonl");
    let text = fs::read_to_string(&log)
        .unwrap()
        .replace(r#""what":"disk""#, r#""what":"cluster infrastructure""#);
    fs::write(&log, text).unwrap();
    let script = aws("123456789012", "\"123456789012\"", "[]");
    let check = check_disk(folder.path(), Some(&script));
    assert!(
        check[0] == "unknown" && check[1].as_str().unwrap().contains("all that was left"),
        "{check}"
    );
}

#[test]
fn a_disk_is_gone_only_where_its_account_was_asked() {
    let folder = logs();
    for (script, why) in [
        (None, "aws is not installed"),
        (Some("exec /bin/sleep 60".into()), "gave no answer"),
        (
            Some("echo 'Unable to locate credentials.' >&2; exit 253".into()),
            "Unable to locate",
        ),
        (
            Some(aws("999999999999", "null", "[]")),
            "nothing shows that it was in that account",
        ),
        (Some(aws("123456789012", "null", "")), "not understood"),
    ] {
        let check = check_disk(folder.path(), script.as_deref());
        assert!(
            check[0] == "unknown" && check[1].as_str().unwrap().contains(why),
            "{check}"
        );
    }
    assert_eq!(
        check_disk(
            logs().path(),
            Some(&aws("123456789012", "\"123456789012\"", "[]"))
        )[0],
        "gone"
    );

    // Its nodes have gone by now, so the witness is the check that found it.
    let check = |account, volumes| check_disk(folder.path(), Some(&aws(account, "null", volumes)));
    assert_eq!(check("123456789012", "[\"vol\"]")[0], "exists");
    assert_eq!(check("999999999999", "[]")[0], "unknown");
    assert_eq!(check("123456789012", "[]")[0], "gone");
    assert_eq!(check("123456789012", "[]"), Value::Null);
}
