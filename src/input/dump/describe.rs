//! Makes a Namespace of the output of `kubectl describe namespace`. That shows no finalizers and no time of deletion.

use jiff::Timestamp;
use jiff::fmt::rfc2822;
use serde_json::{Map, Value, json};

/// A row of the table of conditions: type, status, time, reason and message.
fn condition(line: &str) -> Option<(Value, Option<Timestamp>)> {
    let mut words = line.split_whitespace();
    let (name, status) = (
        words.next().filter(|name| name.starts_with("Namespace"))?,
        words.next()?,
    );
    let time = rfc2822::parse(&words.by_ref().take(6).collect::<Vec<_>>().join(" "))
        .ok()
        .map(|time| time.timestamp());
    let (reason, message) = (words.next()?, words.collect::<Vec<_>>().join(" "));
    Some((
        json!({"type": name, "status": status, "reason": reason, "message": message}),
        time,
    ))
}

/// `None` for the description of anything else.
pub fn namespace(text: &str) -> Option<Value> {
    let lines = || text.lines().map(str::trim);
    let field = |name: &str| {
        lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
            .map(str::trim)
    };
    let phase = field("Status").filter(|phase| {
        matches!(*phase, "Active" | "Terminating") && field("Namespace").is_none()
    })?;
    let labels = lines()
        .skip_while(|line| !line.starts_with("Labels:"))
        .map(|line| line.trim_start_matches("Labels:").trim());
    let labels =
        labels.map_while(|line| line.split_once('=').filter(|(key, _)| !key.contains(':')));
    let labels: Map<String, Value> = labels
        .map(|(key, value)| (key.into(), value.into()))
        .collect();
    let (conditions, times): (Vec<Value>, Vec<Option<Timestamp>>) =
        lines().filter_map(condition).unzip();
    // The first conditions are written seconds after the deletion.
    let deletion = (phase == "Terminating").then(|| {
        times
            .into_iter()
            .flatten()
            .min()
            .unwrap_or_else(Timestamp::now)
    });
    Some(json!({"apiVersion": "v1", "kind": "Namespace",
        "metadata": {"name": field("Name")?, "labels": labels, "deletionTimestamp": deletion},
        "spec": {"finalizers": ["kubernetes"]}, "status": {"phase": phase, "conditions": conditions}}))
}
