//! Picks the fields by which a person could find what a custom object stands for.

use std::collections::BTreeMap;

use serde_json::Value;

use super::facts::text;
use super::outside::is_cloud_id;

const MAX_FIELDS: usize = 6;
const MAX_DEPTH: usize = 3;
const MAX_LENGTH: usize = 200;
/// How the name of such a field ends.
const ENDINGS: [&str; 16] = [
    "id", "arn", "name", "url", "uri", "host", "endpoint", "address", "ip", "bucket", "database",
    "domain", "fqdn", "zone", "handle", "topic",
];
/// Nothing is taken from under a field with one of these in its name. They hold logins, or name objects in the cluster.
const AVOIDED: [&str; 17] = [
    "destination",
    "secret",
    "password",
    "token",
    "key",
    "credential",
    "auth",
    "user",
    "externalid",
    "env",
    "ref",
    "class",
    "account",
    "template",
    "config",
    "selector",
    "label",
];

fn gather(path: &str, value: &Value, depth: usize, found: &mut BTreeMap<String, String>) {
    for (key, value) in value.as_object().into_iter().flatten() {
        let name = key.replace(['-', '_'], "").to_lowercase();
        if found.len() == MAX_FIELDS || AVOIDED.iter().any(|word| name.contains(word)) {
            continue;
        }
        if value.is_object() && depth < MAX_DEPTH {
            gather(&format!("{path}.{key}"), value, depth + 1, found);
        } else if ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            let id = text(value).or_else(|| value.as_u64().map(|number| number.to_string()));
            if let Some(id) = id
                && id.len() <= MAX_LENGTH
                && !id.contains(char::is_whitespace)
            {
                found.insert(format!("{path}.{key}"), id);
            }
        }
    }
}

/// By path. The status comes first, since it says what was made.
pub fn in_object(json: &Value) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    // Crossplane's status has dozens of fields, of which these name the thing itself.
    for field in ["arn", "selfLink", "id"] {
        let id = text(&json["status"]["atProvider"][field]).filter(|id| is_cloud_id(id));
        found.extend(id.map(|id| (format!("status.atProvider.{field}"), id)));
    }
    for part in ["status", "spec"] {
        gather(part, &json[part], 1, &mut found);
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_finds_a_thing_is_picked_and_logins_are_not() {
        let json = json!({
            "spec": {"bucketName": "photos", "size": "5Gi", "secretRef": {"name": "a"}, "accessKeyId": "a", "userName": "a"},
            "status": {"record": {"id": 7, "url": "https://bot:pw@dns.test/7"}},
        });
        let found = Vec::from_iter(
            in_object(&json)
                .into_iter()
                .map(|(path, id)| format!("{path}={id}")),
        );
        assert_eq!(
            found,
            [
                "spec.bucketName=photos",
                "status.record.id=7",
                "status.record.url=https://***@dns.test/7"
            ]
        );
    }
}
