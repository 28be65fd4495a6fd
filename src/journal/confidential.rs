//! Takes the values that may be secret out of an object, and puts them back.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::{HIDDEN, is_credential_name, redact};

/// Values by their JSON Pointer in the object.
pub type Values = BTreeMap<String, Value>;

pub fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

/// A field that is taken out is gone. An item of a list leaves `***`, so that the others keep their places.
pub fn take(object: &mut Value) -> Values {
    let mut pointers = Vec::new();
    if is_secret(object) {
        // Several tools keep a copy of the whole Secret in an annotation.
        pointers.extend(["/data", "/stringData", "/metadata/annotations"].map(String::from));
    } else {
        find(object, "", "", &mut pointers);
    }
    let mut values = Values::new();
    for pointer in pointers {
        let taken = match parent(object, &pointer) {
            Some((Value::Object(fields), key)) => fields.remove(&key),
            _ => object
                .pointer_mut(&pointer)
                .map(|item| std::mem::replace(item, HIDDEN.into())),
        };
        if let Some(value) = taken {
            values.insert(pointer, value);
        }
    }
    values
}

pub fn put_back(object: &mut Value, values: Values) {
    for (pointer, value) in values {
        if let Some((Value::Object(fields), key)) = parent(object, &pointer) {
            fields.insert(key, value);
        } else if let Some(item) = object.pointer_mut(&pointer) {
            *item = value;
        }
    }
}

/// Whether an object that is made again without this value is another than it was.
pub fn is_essential(pointer: &str) -> bool {
    let is_copy = pointer.starts_with("/metadata/annotations/") && is_copy_name(pointer);
    !is_copy && !pointer.starts_with("/status/")
}

fn parent<'a>(object: &'a mut Value, pointer: &str) -> Option<(&'a mut Value, String)> {
    let (parent, key) = pointer.rsplit_once('/')?;
    Some((
        object.pointer_mut(parent)?,
        key.replace("~1", "/").replace("~0", "~"),
    ))
}

/// kubectl, kapp, Rancher and kopf each keep the whole manifest in an annotation.
fn is_copy_name(key: &str) -> bool {
    ["last-applied", "last-handled"]
        .iter()
        .any(|word| key.contains(word))
        || ["original", "applied"]
            .iter()
            .any(|word| key.ends_with(word))
}

/// `env`, and what operators call theirs, such as `extraEnv` and `envVars`.
fn is_environment(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    [
        "env",
        "envs",
        "envvars",
        "environment",
        "environmentvariables",
    ]
    .iter()
    .any(|ending| key.ends_with(ending))
}

/// `name` is the field that holds `value`, or its list.
fn find(value: &Value, name: &str, pointer: &str, found: &mut Vec<String>) {
    match value {
        Value::Object(_) => find_in_fields(value, name, pointer, found),
        Value::Array(items) => find_in_items(items, name, pointer, found),
        _ => {}
    }
}

fn find_in_fields(value: &Value, name: &str, pointer: &str, found: &mut Vec<String>) {
    let variable = value["name"].as_str();
    for (key, field) in value.as_object().into_iter().flatten() {
        // The rest of the metadata says which object this is.
        if pointer == "/metadata" && key != "annotations" {
            continue;
        }
        let pointer = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
        // An object that applies others, such as Crossplane's, may have a whole Secret in it.
        if is_secret(value) && ["data", "stringData"].contains(&key.as_str()) {
            found.push(pointer);
            continue;
        }
        let Some(text) = field.as_str() else {
            find(field, key, &pointer, found);
            continue;
        };
        let is_variable = match variable {
            Some(variable) => {
                key == "value" && (is_environment(name) || is_credential_name(variable))
            }
            None => is_environment(name) || (key == "value" && is_credential_name(name)),
        };
        let is_copy = name == "annotations" && (is_copy_name(key) || text.contains("\"env\""));
        let may_be_secret =
            is_variable || is_copy || is_credential_name(key) || redact(text) != text;
        if may_be_secret && !text.is_empty() {
            found.push(pointer);
        }
    }
}

fn find_in_items(items: &[Value], name: &str, pointer: &str, found: &mut Vec<String>) {
    // In `["--password", "x"]`, only the item before shows that one is secret.
    let mut follows_flag = false;
    for (index, item) in items.iter().enumerate() {
        let pointer = format!("{pointer}/{index}");
        match item.as_str() {
            Some(text) if follows_flag || is_environment(name) || redact(text) != text => {
                found.push(pointer)
            }
            _ => find(item, name, &pointer, found),
        }
        follows_flag = item.as_str().is_some_and(|flag| {
            flag.starts_with('-') && !flag.contains('=') && is_credential_name(flag)
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_value_that_may_be_secret_is_taken_out_and_comes_back() {
        let container = json!({
            "image": "web:1",
            "args": ["--port", "80", "--db-password", "CANARY", "--token=CANARY"],
            "env": [{"name": "A", "value": "CANARY"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "db", "key": "url"}}}],
        });
        let original = json!({
            "apiVersion": "acme.test/v1", "kind": "Secret",
            "metadata": {"name": "w", "labels": {"token": "blue"}, "annotations": {
                "kubectl.kubernetes.io/last-applied-configuration": "{CANARY}", "a~b/password": "CANARY", "team": "shop"}},
            "spec": {
                "template": {"spec": {"initContainers": [container]}},
                "extraEnv": {"A": "CANARY"}, "url": "postgres://app:CANARY@db", "admin": {"password": "CANARY"},
                "metadata": [{"name": "redisPassword", "value": "CANARY"}], "password": {"value": "CANARY"},
                "manifest": {"apiVersion": "v1", "kind": "Secret", "data": {"tls.key": "CANARY"}},
                "parameters": [{"name": "auth.rootPassword", "value": "CANARY"}, {"name": "size", "value": "2"}],
            },
            "status": {"conditions": [{"message": "password=CANARY"}]},
        });
        let mut object = original.clone();
        let values = take(&mut object);
        assert!(!object.to_string().contains("CANARY"), "{object}");
        assert_eq!(
            values.len(),
            original.to_string().matches("CANARY").count(),
            "{values:?}"
        );
        assert_eq!(
            values
                .keys()
                .filter(|pointer| !is_essential(pointer))
                .count(),
            2
        );
        put_back(&mut object, values);
        assert_eq!(object, original);
    }
}
