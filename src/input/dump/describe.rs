//! Makes a Namespace of the output of `kubectl describe namespace`. That shows no finalizers and no time of deletion.

use jiff::Timestamp;
use jiff::fmt::rfc2822;
use serde_json::{Map, Value, json};

/// A row of the table of conditions: type, status, time, reason and message.
fn condition(line: &str) -> Option<(Value, Option<Timestamp>)> {
    let mut words = line.split_whitespace();
    let name = words.next().filter(|name| name.starts_with("Namespace"))?;
    let status = words.next()?;
    // Such as `Mon, 02 Jan 2006 15:04:05 +0000`.
    let date = words.by_ref().take(6).collect::<Vec<_>>().join(" ");
    let time = rfc2822::parse(&date).ok().map(|time| time.timestamp());
    let reason = words.next()?;
    let message = words.collect::<Vec<_>>().join(" ");
    Some((
        json!({"type": name, "status": status, "reason": reason, "message": message}),
        time,
    ))
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim)
}

/// The value of the first line that reads `NAME: VALUE`.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    lines(text)
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
        .map(str::trim)
}

/// The first label is on the line of its heading, and each other on a line of its own.
fn labels(text: &str) -> Map<String, Value> {
    let mut labels = Map::new();
    for line in lines(text).skip_while(|line| !line.starts_with("Labels:")) {
        match line.trim_start_matches("Labels:").trim().split_once('=') {
            // A colon before the sign belongs to the next heading.
            Some((key, value)) if !key.contains(':') => labels.insert(key.into(), value.into()),
            _ => break,
        };
    }
    labels
}

/// `None` for the description of anything else.
pub fn namespace(text: &str) -> Option<Value> {
    let phase = field(text, "Status")?;
    // A pod can be Terminating too, but its description names its namespace.
    if !matches!(phase, "Active" | "Terminating") || field(text, "Namespace").is_some() {
        return None;
    }
    let (conditions, times): (Vec<Value>, Vec<Option<Timestamp>>) =
        lines(text).filter_map(condition).unzip();
    let deletion = if phase == "Terminating" {
        // The first conditions are written seconds after the deletion.
        let earliest = times.into_iter().flatten().min();
        Some(earliest.unwrap_or_else(Timestamp::now))
    } else {
        None
    };
    Some(json!({"apiVersion": "v1", "kind": "Namespace",
        "metadata": {"name": field(text, "Name")?, "labels": labels(text), "deletionTimestamp": deletion},
        "spec": {"finalizers": ["kubernetes"]}, "status": {"phase": phase, "conditions": conditions}}))
}
