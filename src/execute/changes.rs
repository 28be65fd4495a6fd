//! Temporary changes. Each is made together with its note in one patch, and taken back together with it.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::engine::Skip;
use crate::model::{Action, CHANGES_ANNOTATION, Change, ChangeId, ChangeKind, EXEMPT_LABEL};

/// What this run writes into its notes.
pub struct Stamp<'a> {
    pub run: &'a str,
    pub now: Timestamp,
    pub expires: Timestamp,
}

/// The note that an action leaves, if it leaves one.
fn entry(action: &Action, stamp: &Stamp) -> Option<Change> {
    let id = action.change(stamp.run)?;
    let format = if id.kind == ChangeKind::Revive {
        Change::FIRST_FORMAT
    } else {
        Change::BY_LABEL
    };
    Some(Change {
        format,
        id,
        made: stamp.now,
        expires: stamp.expires,
    })
}

/// What an exemption adds to a namespace selector. A selector sees no uid, so the namespace gets that as a label.
fn expression(change: &Change) -> Value {
    let (key, value) = match change.format {
        Change::FIRST_FORMAT => ("kubernetes.io/metadata.name", &change.id.namespace),
        _ => (EXEMPT_LABEL, &change.id.namespace_uid),
    };
    json!({"key": key, "operator": "NotIn", "values": [value]})
}

/// The JSON Patch operations for an action on temporary changes.
pub fn operations(action: &Action, object: &Value, stamp: &Stamp) -> Result<Vec<Value>, Skip> {
    let annotations = &object["metadata"]["annotations"];
    let mut entries: Vec<Value> = match annotations[CHANGES_ANNOTATION].as_str() {
        Some(text) => serde_json::from_str(text)
            .map_err(|_| Skip::Moot("its unwedge.io/changes annotation is not a JSON list"))?,
        None => Vec::new(),
    };
    let mut operations = Vec::new();
    match (action, entry(action, stamp)) {
        (Action::Restore(old) | Action::Adopt(old), new) => {
            let removed = remove_entry(&mut entries, old)
                .ok_or(Skip::Moot("it has been taken back or taken over already"))?;
            match new {
                // The change itself stays, and its format says which selector expression it added.
                Some(adopted) => entries.push(json!(Change {
                    format: removed.format,
                    made: removed.made,
                    ..adopted
                })),
                None => operations.extend(take_back(object, &removed, &entries)),
            }
        }
        (_, Some(new)) => {
            operations.extend(make(object, &new, &entries)?);
            entries.push(json!(new));
        }
        (_, None) => return Err(Skip::Moot("it is not a temporary change")),
    }
    operations.push(write_entries(annotations, entries));
    Ok(operations)
}

fn position(entries: &[Value], wanted: &ChangeId) -> Option<usize> {
    entries
        .iter()
        .position(|entry| Change::from_entry(entry).is_some_and(|change| change.id == *wanted))
}

fn remove_entry(entries: &mut Vec<Value>, id: &ChangeId) -> Option<Change> {
    let position = position(entries, id)?;
    Change::from_entry(&entries.remove(position))
}

fn is_revived(entries: &[Value]) -> bool {
    entries.iter().any(|entry| entry["type"] == "revive")
}

fn scale(replicas: u8) -> Value {
    json!({"op": "add", "path": "/spec/replicas", "value": replicas})
}

/// The operation that makes a change. `None` if another run has made it, so that the note is enough.
fn make(object: &Value, change: &Change, entries: &[Value]) -> Result<Option<Value>, Skip> {
    if position(entries, &change.id).is_some() {
        return Err(Skip::Moot("it has been done already"));
    }
    let operation = match &change.id.kind {
        ChangeKind::Exempt { webhook } => select(object, webhook, change, true)
            .ok_or(Skip::Moot("the webhook is gone, or exempts it already"))?,
        ChangeKind::ExemptBinding => {
            select_binding(object, change, true).ok_or(Skip::Moot("it exempts it already"))?
        }
        ChangeKind::Revive if object["spec"]["replicas"] == 0 => scale(1),
        ChangeKind::Revive if is_revived(entries) => return Ok(None),
        ChangeKind::Revive => return Err(Skip::Moot("somebody else has scaled it up")),
    };
    Ok(Some(operation))
}

/// The operation that takes a change back, if any is called for. `others` are the notes that stay.
fn take_back(object: &Value, change: &Change, others: &[Value]) -> Option<Value> {
    match &change.id.kind {
        ChangeKind::Exempt { webhook } => select(object, webhook, change, false),
        ChangeKind::ExemptBinding => select_binding(object, change, false),
        // Another run may still need it, or somebody may have scaled it since.
        ChangeKind::Revive if is_revived(others) || object["spec"]["replicas"] != 1 => None,
        ChangeKind::Revive => Some(scale(0)),
    }
}

/// The operation that leaves these notes in the annotation.
fn write_entries(annotations: &Value, entries: Vec<Value>) -> Value {
    let path = format!(
        "/metadata/annotations/{}",
        CHANGES_ANNOTATION.replace('/', "~1")
    );
    if entries.is_empty() {
        return json!({"op": "remove", "path": path});
    }
    let note = Value::from(entries).to_string();
    if annotations.is_object() {
        json!({"op": "add", "path": path, "value": note})
    } else {
        // JSON Patch cannot add a key to a map that does not exist.
        json!({"op": "add", "path": "/metadata/annotations", "value": {CHANGES_ANNOTATION: note}})
    }
}

/// A selector with the one expression that exempts a namespace added or removed. `None` if there is nothing to do.
fn reselected(selector: &Value, change: &Change, exempt: bool) -> Option<Value> {
    let expression = expression(change);
    let mut selector = selector.as_object().cloned().unwrap_or_default();
    let mut expressions = selector
        .remove("matchExpressions")
        .and_then(|list| list.as_array().cloned())
        .unwrap_or_default();
    let position = expressions.iter().position(|known| *known == expression);
    match (position, exempt) {
        (None, true) => expressions.push(expression),
        (Some(position), false) => {
            expressions.remove(position);
        }
        _ => return None,
    }
    if !expressions.is_empty() {
        selector.insert("matchExpressions".into(), expressions.into());
    }
    Some(selector.into())
}

fn select(configuration: &Value, webhook: &str, change: &Change, exempt: bool) -> Option<Value> {
    let (index, hook) = configuration["webhooks"]
        .as_array()?
        .iter()
        .enumerate()
        .find(|(_, hook)| hook["name"] == webhook)?;
    let selector = reselected(&hook["namespaceSelector"], change, exempt)?;
    Some(
        json!({"op": "add", "path": format!("/webhooks/{index}/namespaceSelector"), "value": selector}),
    )
}

fn select_binding(binding: &Value, change: &Change, exempt: bool) -> Option<Value> {
    let (path, before) = ("/spec/matchResources", &binding["spec"]["matchResources"]);
    let mut matching = before.as_object().cloned().unwrap_or_default();
    matching.insert(
        "namespaceSelector".into(),
        reselected(&before["namespaceSelector"], change, exempt)?,
    );
    // The server filled these in when the exemption gave the binding its first selector.
    let is_default = matching
        .iter()
        .all(|(key, value)| *value == json!({}) || (key == "matchPolicy" && value == "Equivalent"));
    Some(if is_default {
        json!({"op": "remove", "path": path})
    } else {
        json!({"op": "add", "path": path, "value": matching})
    })
}
