//! Temporary changes. Each is made together with its note in one patch, and taken back together with it.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::requests::Skip;
use crate::model::{Action, CHANGES_ANNOTATION, Change, ChangeKind, ObjectRef};

/// What this run writes into its notes.
pub struct Stamp<'a> {
    pub run: &'a str,
    pub now: Timestamp,
    pub expires: Timestamp,
}

/// The note that an action leaves, if it leaves one.
pub fn entry(action: &Action, stamp: &Stamp) -> Option<Change> {
    let new = |kind, namespace: Option<&ObjectRef>| {
        let (namespace, namespace_uid) = namespace.map(|id| (id.name.clone(), id.uid.clone())).unwrap_or_default();
        Change {
            format: Change::FORMAT,
            kind,
            run: stamp.run.into(),
            namespace,
            namespace_uid,
            made: stamp.now,
            expires: stamp.expires,
        }
    };
    match action {
        Action::Exempt { webhook, namespace } => {
            Some(new(ChangeKind::Exempt { webhook: webhook.clone() }, Some(namespace)))
        }
        Action::Revive { namespace } => Some(new(ChangeKind::Revive, namespace.as_ref())),
        Action::Adopt(old) => Some(Change { run: stamp.run.into(), expires: stamp.expires, ..old.clone() }),
        _ => None,
    }
}

/// The same change by the same run, whatever its times.
pub fn is_same(a: &Change, b: &Change) -> bool {
    (&a.kind, &a.run, &a.namespace_uid) == (&b.kind, &b.run, &b.namespace_uid)
}

/// The JSON Patch operations for one of the four actions on temporary changes.
pub fn operations(action: &Action, whole: &Value, stamp: &Stamp) -> Result<Vec<Value>, Skip> {
    let annotations = &whole["metadata"]["annotations"];
    let mut entries: Vec<Value> = match annotations[CHANGES_ANNOTATION].as_str() {
        Some(text) => {
            serde_json::from_str(text).map_err(|_| Skip("its unwedge.io/changes annotation is not a JSON list"))?
        }
        None => Vec::new(),
    };
    let position = |entries: &[Value], wanted: &Change| {
        entries.iter().position(|e| Change::from_entry(e).is_some_and(|c| is_same(&c, wanted)))
    };
    let is_revived = |entries: &[Value]| entries.iter().any(|entry| entry["type"] == "revive");
    let scale = |replicas: u8| json!({"op": "add", "path": "/spec/replicas", "value": replicas});
    let mut operations = Vec::new();
    match (action, entry(action, stamp)) {
        (Action::Restore(old) | Action::Adopt(old), new) => {
            entries.remove(position(&entries, old).ok_or(Skip("it has been taken back or taken over already"))?);
            match (&old.kind, new) {
                (_, Some(adopted)) => entries.push(json!(adopted)),
                (ChangeKind::Exempt { webhook }, None) => {
                    operations.extend(select(whole, webhook, &old.namespace, false))
                }
                // Another run may still need it, or somebody may have scaled it since.
                (ChangeKind::Revive, None) => {
                    operations.extend((!is_revived(&entries) && whole["spec"]["replicas"] == 1).then(|| scale(0)))
                }
            }
        }
        (_, Some(new)) => {
            if position(&entries, &new).is_some() {
                return Err(Skip("it has been done already"));
            }
            match &new.kind {
                ChangeKind::Exempt { webhook } => {
                    operations.push(
                        select(whole, webhook, &new.namespace, true)
                            .ok_or(Skip("the webhook is gone, or exempts it already"))?,
                    );
                }
                ChangeKind::Revive if whole["spec"]["replicas"] == 0 => operations.push(scale(1)),
                ChangeKind::Revive if is_revived(&entries) => {}
                ChangeKind::Revive => return Err(Skip("somebody else has scaled it up")),
            }
            entries.push(json!(new));
        }
        (_, None) => return Err(Skip("it is not a temporary change")),
    }
    let path = format!("/metadata/annotations/{}", CHANGES_ANNOTATION.replace('/', "~1"));
    let note = Value::from(entries.clone()).to_string();
    operations.push(match (entries.is_empty(), annotations.is_object()) {
        (true, _) => json!({"op": "remove", "path": path}),
        (false, true) => json!({"op": "add", "path": path, "value": note}),
        (false, false) => json!({"op": "add", "path": "/metadata/annotations", "value": {CHANGES_ANNOTATION: note}}),
    });
    Ok(operations)
}

/// Adds or removes the one selector expression that exempts a namespace. `None` if there is nothing to do.
fn select(configuration: &Value, webhook: &str, namespace: &str, exempt: bool) -> Option<Value> {
    let (index, hook) =
        configuration["webhooks"].as_array()?.iter().enumerate().find(|(_, hook)| hook["name"] == webhook)?;
    let expression = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [namespace]});
    let mut selector = hook["namespaceSelector"].as_object().cloned().unwrap_or_default();
    let mut expressions =
        selector.remove("matchExpressions").and_then(|list| list.as_array().cloned()).unwrap_or_default();
    match (expressions.iter().position(|known| *known == expression), exempt) {
        (None, true) => expressions.push(expression),
        (Some(position), false) => drop(expressions.remove(position)),
        _ => return None,
    }
    if !expressions.is_empty() {
        selector.insert("matchExpressions".into(), expressions.into());
    }
    Some(json!({"op": "add", "path": format!("/webhooks/{index}/namespaceSelector"), "value": selector}))
}
