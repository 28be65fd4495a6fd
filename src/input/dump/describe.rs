//! Makes objects of the output of `kubectl describe`, as far as it shows them.

use jiff::Timestamp;
use jiff::fmt::rfc2822;
use serde_json::{Map, Value, json};

/// Deeper fields are left out, so that no text can overflow the stack.
const MAX_DEPTH: usize = 16;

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

/// `None` for a description that says nothing of finalizers or of a deletion.
pub fn object(text: &str) -> Option<Value> {
    generic(text)
        .or_else(|| claim_or_volume(text))
        .or_else(|| namespace(text))
}

/// kubectl prints a type that it has no describer for field by field, with `deletionTimestamp` as `Deletion Timestamp`.
fn generic(text: &str) -> Option<Value> {
    let rows: Vec<(usize, &str)> = text
        .lines()
        .skip_while(|line| !line.trim_start().starts_with("API Version:"))
        .take_while(|line| !line.trim_start().starts_with("Events:"))
        .filter(|line| !line.trim().is_empty())
        .map(|line| (line.len() - line.trim_start().len(), line.trim()))
        .collect();
    let mut object = tree(&rows, 0);
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    // These lists have lost their structure, and are not needed to name what holds the object.
    metadata.retain(|key, _| !matches!(key.as_str(), "managedFields" | "ownerReferences"));
    metadata.insert("name".into(), field(text, "Name")?.into());
    metadata.insert("labels".into(), labels(text).into());
    let head = text.split("API Version:").next()?;
    metadata.insert("namespace".into(), field(head, "Namespace").into());
    if let Some(seconds) = metadata.get_mut("deletionGracePeriodSeconds") {
        *seconds = seconds.as_str()?.parse::<i64>().ok().into();
    }
    // A list of one looks like a map.
    if let Some(conditions) = object
        .pointer_mut("/status/conditions")
        .filter(|value| value.is_object())
    {
        *conditions = json!([conditions.take()]);
    }
    Some(object)
}

/// The value of some rows, each with its indentation. A key that comes again begins the next item of a list.
fn tree(rows: &[(usize, &str)], depth: usize) -> Value {
    let Some(&(indent, _)) = rows.first().filter(|_| depth < MAX_DEPTH) else {
        return Value::Null;
    };
    let (mut items, mut map) = (Vec::new(), Map::new());
    for entry in rows.chunk_by(|_, next| next.0 > indent) {
        let [(_, line), inner @ ..] = entry else {
            continue;
        };
        let Some((key, value)) = line
            .strip_suffix(':')
            .map(|key| (key, ""))
            .or(line.split_once(":  "))
        else {
            items.push(Value::from(*line));
            continue;
        };
        let key = camel_case(key);
        if map.contains_key(&key) {
            items.push(std::mem::take(&mut map).into());
        }
        let value = if value.is_empty() {
            tree(inner, depth + 1)
        } else {
            value.trim().into()
        };
        map.insert(key, value);
    }
    if items.is_empty() {
        return map.into();
    }
    if !map.is_empty() {
        items.push(map.into());
    }
    items.into()
}

fn camel_case(label: &str) -> String {
    let mut words = label.split(' ');
    let first = words.next().unwrap_or_default().to_lowercase();
    words.fold(first, |name, word| name + word)
}

/// These have `Finalizers: [a b]`, and `Status: Terminating (lasts 5m)` in place of a time.
fn claim_or_volume(text: &str) -> Option<Value> {
    let finalizers = field(text, "Finalizers")?
        .strip_prefix('[')?
        .strip_suffix(']')?;
    let (kind, spec) = match field(text, "Reclaim Policy") {
        Some(policy) => (
            "PersistentVolume",
            json!({"persistentVolumeReclaimPolicy": policy, "capacity": {"storage": field(text, "Capacity")},
                "csi": {"driver": field(text, "Driver"), "volumeHandle": field(text, "VolumeHandle")}}),
        ),
        None => (
            "PersistentVolumeClaim",
            json!({"volumeName": field(text, "Volume")?}),
        ),
    };
    let deletion = field(text, "Status")?
        .strip_prefix("Terminating")
        .map(|rest| {
            let lasts = humantime::parse_duration(
                rest.trim_start_matches(" (lasts ").trim_end_matches(')'),
            );
            Timestamp::now()
                .checked_sub(lasts.unwrap_or_default())
                .unwrap_or_default()
        });
    Some(
        json!({"apiVersion": "v1", "kind": kind, "spec": spec, "metadata": {
        "name": field(text, "Name")?, "namespace": field(text, "Namespace"), "labels": labels(text),
        "finalizers": Vec::from_iter(finalizers.split_whitespace()), "deletionTimestamp": deletion}}),
    )
}

/// It shows no finalizers and no time of deletion.
fn namespace(text: &str) -> Option<Value> {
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
