//! Finds what a custom object names, by the shapes that references have in Kubernetes APIs.

use serde_json::{Map, Value};

use super::outside;
use crate::model::{Object, Reference};

/// These hold a pod's settings, a controller's prose, or a deployer's record of what it applied.
const PASSED_OVER: [&str; 8] = [
    "conditions",
    "containers",
    "env",
    "history",
    "inventory",
    "operationState",
    "appliedResources",
    "resources",
];
const REFERENCE_ENDINGS: [&str; 4] = ["references", "reference", "refs", "ref"];

fn is_name_char(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit() || "-./".contains(c)
}

/// A name, or the `domain/name` by which a class names its controller.
fn name(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty() && text.len() <= 253 && text.chars().all(is_name_char))
        .map(Into::into)
}

fn reference_stem(key: &str) -> Option<&str> {
    REFERENCE_ENDINGS
        .iter()
        .find_map(|ending| key.strip_suffix(ending))
}

/// `clusterRef: {name: a}`, or `{kind: Cluster, name: a}` under any key.
fn of_map(key: &str, map: &Map<String, Value>) -> Option<Reference> {
    let (stem, stated) = (reference_stem(key), map.get("kind").and_then(Value::as_str));
    Some(Reference::Named {
        name: name(map.get("name")?)?,
        namespace: map.get("namespace").and_then(name),
        kind: stated.or(stem).unwrap_or(key).to_lowercase(),
        loose: stem.is_some() && stated.is_none(),
    })
}

/// `clusterName: a`, or `clusterRef: a`.
fn of_text(key: &str, value: &Value) -> Option<Reference> {
    let stem = reference_stem(key);
    let kind = stem
        .or(key.strip_suffix("names"))
        .or(key.strip_suffix("name"))
        .filter(|kind| !kind.is_empty())?;
    Some(Reference::Named {
        kind: kind.into(),
        loose: stem.is_some(),
        namespace: None,
        name: name(value)?,
    })
}

fn gather(key: &str, value: &Value, found: &mut Vec<Reference>) {
    match value {
        Value::Array(list) => {
            for item in list {
                gather(key, item, found);
            }
        }
        Value::Object(map) => {
            found.extend(of_map(key, map));
            gather_fields(map, found);
        }
        _ => found.extend(of_text(key, value)),
    }
}

fn gather_fields(map: &Map<String, Value>, found: &mut Vec<Reference>) {
    for (key, value) in map {
        if !PASSED_OVER.contains(&key.as_str()) {
            // `instance_ref` and `instanceRef` say the same.
            gather(&key.replace('_', "").to_lowercase(), value, found);
        }
    }
}

/// The cloud's ids in a load balancer's annotations, and its own addresses.
fn gather_balancer_ids(json: &Value, found: &mut Vec<Reference>) {
    if let Some(annotations) = json["metadata"]["annotations"].as_object() {
        for list in annotations.values().filter_map(Value::as_str) {
            let ids = list
                .split(',')
                .map(str::trim)
                .filter(|entry| outside::is_cloud_id(entry));
            found.extend(ids.map(|id| Reference::Id(id.into())));
        }
    }
    for address in outside::load_balancers(json) {
        found.push(Reference::Id(address.id));
    }
}

/// `object` is what has been picked from `json` so far.
pub fn in_object(object: &Object, json: &Value) -> Vec<Reference> {
    let mut found = Vec::new();
    if object.is_custom() {
        for part in ["spec", "status"] {
            if let Some(fields) = json[part].as_object() {
                gather_fields(fields, &mut found);
            }
        }
    }
    if object.id.resource.may_be_balancer() {
        gather_balancer_ids(json, &mut found);
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{ObjectRef, Resource};

    fn named(spec: Value) -> Vec<String> {
        let object = Object {
            id: ObjectRef::unread(&Resource::new("a.test", "x"), "X", "x"),
            ..Object::default()
        };
        let spell = |reference| match reference {
            Reference::Named {
                kind,
                loose,
                namespace,
                name,
            } => {
                format!(
                    "{kind}{} {}/{name}",
                    if loose { "?" } else { "" },
                    namespace.unwrap_or_default()
                )
            }
            Reference::Id(id) => id,
        };
        in_object(&object, &json!({"spec": spec}))
            .into_iter()
            .map(spell)
            .collect()
    }

    #[test]
    fn each_shape_of_reference_is_found() {
        for (spec, expected) in [
            (
                json!({"resourceRef": {"kind": "XStore", "name": "a"}}),
                "xstore /a",
            ),
            (
                json!({"deep": {"clusterRefs": [{"name": "a", "namespace": "b"}]}}),
                "cluster? b/a",
            ),
            (json!({"cluster": {"name": "a"}}), "cluster /a"),
            (json!({"gatewayClassName": "a"}), "gatewayclass /a"),
            (json!({"instance_ref": "a"}), "instance? /a"),
        ] {
            assert_eq!(named(spec), [expected]);
        }
    }

    #[test]
    fn settings_and_environments_are_not() {
        let spec =
            json!({"name": "a", "password": "a", "env": [{"name": "a"}], "displayName": "A b"});
        assert_eq!(named(spec), [""; 0]);
    }
}
