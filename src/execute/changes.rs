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
pub fn operations(action: &Action, whole: &Value, stamp: &Stamp) -> Result<Vec<Value>, Skip> {
    let annotations = &whole["metadata"]["annotations"];
    let mut entries: Vec<Value> = match annotations[CHANGES_ANNOTATION].as_str() {
        Some(text) => serde_json::from_str(text)
            .map_err(|_| Skip::Moot("its unwedge.io/changes annotation is not a JSON list"))?,
        None => Vec::new(),
    };
    let position = |entries: &[Value], wanted: &ChangeId| {
        entries
            .iter()
            .position(|e| Change::from_entry(e).is_some_and(|c| c.id == *wanted))
    };
    let is_revived = |entries: &[Value]| entries.iter().any(|entry| entry["type"] == "revive");
    let scale = |replicas: u8| json!({"op": "add", "path": "/spec/replicas", "value": replicas});
    let mut operations = Vec::new();
    match (action, entry(action, stamp)) {
        (Action::Restore(old) | Action::Adopt(old), new) => {
            let moot = Skip::Moot("it has been taken back or taken over already");
            let removed = Change::from_entry(&entries.remove(position(&entries, old).ok_or(moot)?))
                .ok_or(moot)?;
            match (&old.kind, new) {
                (_, Some(adopted)) => entries.push(json!(Change {
                    format: removed.format,
                    made: removed.made,
                    ..adopted
                })),
                (ChangeKind::Exempt { webhook }, None) => {
                    operations.extend(select(whole, webhook, &removed, false))
                }
                (ChangeKind::ExemptBinding, None) => {
                    operations.extend(select_binding(whole, &removed, false))
                }
                // Another run may still need it, or somebody may have scaled it since.
                (ChangeKind::Revive, None)
                    if is_revived(&entries) || whole["spec"]["replicas"] != 1 => {}
                (ChangeKind::Revive, None) => operations.push(scale(0)),
            }
        }
        (_, Some(new)) => {
            if position(&entries, &new.id).is_some() {
                return Err(Skip::Moot("it has been done already"));
            }
            match &new.id.kind {
                ChangeKind::Exempt { webhook } => {
                    operations.push(
                        select(whole, webhook, &new, true)
                            .ok_or(Skip::Moot("the webhook is gone, or exempts it already"))?,
                    );
                }
                ChangeKind::ExemptBinding => operations.push(
                    select_binding(whole, &new, true).ok_or(Skip::Moot("it exempts it already"))?,
                ),
                ChangeKind::Revive if whole["spec"]["replicas"] == 0 => operations.push(scale(1)),
                ChangeKind::Revive if is_revived(&entries) => {}
                ChangeKind::Revive => return Err(Skip::Moot("somebody else has scaled it up")),
            }
            entries.push(json!(new));
        }
        (_, None) => return Err(Skip::Moot("it is not a temporary change")),
    }
    let path = format!(
        "/metadata/annotations/{}",
        CHANGES_ANNOTATION.replace('/', "~1")
    );
    let note = Value::from(entries.clone()).to_string();
    operations.push(match (entries.is_empty(), annotations.is_object()) {
        (true, _) => json!({"op": "remove", "path": path}),
        (false, true) => json!({"op": "add", "path": path, "value": note}),
        (false, false) => json!({"op": "add", "path": "/metadata/annotations", "value": {CHANGES_ANNOTATION: note}}),
    });
    Ok(operations)
}

/// A selector with the one expression that exempts a namespace added or removed. `None` if there is nothing to do.
fn reselected(selector: &Value, change: &Change, exempt: bool) -> Option<Value> {
    let expression = expression(change);
    let mut selector = selector.as_object().cloned().unwrap_or_default();
    let mut expressions = selector
        .remove("matchExpressions")
        .and_then(|list| list.as_array().cloned())
        .unwrap_or_default();
    match (
        expressions.iter().position(|known| *known == expression),
        exempt,
    ) {
        (None, true) => expressions.push(expression),
        (Some(position), false) => drop(expressions.remove(position)),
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
