//! Finds what an object of any type names outside the cluster, by the shapes that such names have.

use serde_json::{Map, Value};

use super::facts::{items, text};
use crate::model::{Outside, OutsideKind, redact};

/// An object that lists hundreds is no clearer for it.
const MAX_IDS: usize = 20;

/// These hold a pod's settings or a controller's prose.
const PASSED_OVER: [&str; 3] = ["conditions", "containers", "env"];

/// How the ids of what AWS bills begin, and of the networks that those things use.
const AWS_PREFIXES: [&str; 11] = [
    "i", "vol", "snap", "fs", "fsap", "nat", "eipalloc", "eni", "vpc", "sg", "subnet",
];

/// Such as `i-0123456789abcdef0`.
fn is_aws_id(value: &str) -> bool {
    value.split_once('-').is_some_and(|(prefix, number)| {
        AWS_PREFIXES.contains(&prefix)
            && matches!(number.len(), 8 | 17)
            && number.bytes().all(|c| c.is_ascii_hexdigit())
    })
}

/// Whether it has the shape of a cloud's name for something.
pub fn is_cloud_id(value: &str) -> bool {
    kind_of_value(value).is_some()
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

fn is_arn(value: &str) -> bool {
    value.starts_with("arn:") && value.split(':').count() >= 6
}

/// Such as `/subscriptions/1/resourceGroups/g`.
fn is_azure_id(value: &str) -> bool {
    value.starts_with('/')
        && segments(value)
            .next()
            .is_some_and(|root| root.eq_ignore_ascii_case("subscriptions"))
        && segments(value).count() >= 4
}

/// Such as `projects/p/topics/t`, alone or in the URL of one of Google's APIs.
fn is_google_id(value: &str) -> bool {
    let path = value.strip_prefix("https:").unwrap_or(value);
    let starts_right = path.starts_with("projects/")
        || segments(path)
            .next()
            .is_some_and(|host| host.ends_with(".googleapis.com"));
    let mut from_project = segments(path).skip_while(|segment| *segment != "projects");
    starts_right && from_project.nth(3).is_some()
}

fn kind_of_value(value: &str) -> Option<OutsideKind> {
    if value.contains(char::is_whitespace) {
        None
    } else if is_arn(value) || is_aws_id(value) {
        Some(OutsideKind::Aws)
    } else if is_azure_id(value) {
        Some(OutsideKind::Azure)
    } else if is_google_id(value) {
        Some(OutsideKind::Google)
    } else if value.starts_with("ocid1.") {
        Some(OutsideKind::Other)
    } else {
        None
    }
}

/// As a setting, an external id is the shared secret of an AWS trust policy.
fn kind_of_key(key: &str, is_status: bool) -> Option<OutsideKind> {
    let name = key
        .rsplit('/')
        .next()
        .unwrap_or(key)
        .replace(['-', '_'], "")
        .to_lowercase();
    match name.as_str() {
        "providerid" | "provideridlist" => Some(OutsideKind::Machine),
        "externalname" | "externalref" | "volumehandle" | "snapshothandle" => {
            Some(OutsideKind::Other)
        }
        "externalid" if is_status => Some(OutsideKind::Other),
        _ => None,
    }
}

/// A status may repeat the external id of a trust policy, which then stands beside its role.
fn is_trust_secret(key: &str, map: &Map<String, Value>) -> bool {
    key.eq_ignore_ascii_case("externalid")
        && map
            .keys()
            .any(|other| other.to_lowercase().contains("role"))
}

fn gather(key: &str, value: &Value, is_status: bool, found: &mut Vec<Outside>) {
    match value {
        Value::String(id) if !id.is_empty() && found.len() < MAX_IDS => {
            let Some(kind) = kind_of_value(id).or_else(|| kind_of_key(key, is_status)) else {
                return;
            };
            let new = Outside {
                kind,
                id: redact(id).into_owned(),
            };
            if !found.contains(&new) {
                found.push(new);
            }
        }
        Value::Array(list) => {
            for item in list {
                gather(key, item, is_status, found);
            }
        }
        Value::Object(map) => {
            for (key, value) in map {
                if !PASSED_OVER.contains(&key.as_str()) && !is_trust_secret(key, map) {
                    gather(key, value, is_status, found);
                }
            }
        }
        _ => {}
    }
}

pub fn in_annotations<'a>(
    annotations: impl Iterator<Item = (&'a String, &'a Value)>,
) -> Vec<Outside> {
    let mut found = Vec::new();
    for (key, value) in annotations {
        gather(key, value, false, &mut found);
    }
    found
}

/// The addresses in the status of a Service, an Ingress or a Gateway.
pub fn load_balancers(json: &Value) -> Vec<Outside> {
    let status = &json["status"];
    let mut found = Vec::new();
    for entry in items(&status["loadBalancer"]["ingress"]) {
        found.extend(
            text(&entry["hostname"])
                .or(text(&entry["ip"]))
                .map(load_balancer),
        );
    }
    // Other types have `addresses` too, such as a Node.
    if json["spec"]["gatewayClassName"].is_string() {
        for entry in items(&status["addresses"]) {
            found.extend(text(&entry["value"]).map(load_balancer));
        }
    }
    found
}

fn load_balancer(address: String) -> Outside {
    Outside {
        kind: OutsideKind::LoadBalancer,
        id: address,
    }
}

/// The status says what was made, so the annotations and the spec count only where it names nothing.
pub fn in_object(json: &Value, annotated: Vec<Outside>) -> Vec<Outside> {
    let mut found = load_balancers(json);
    gather("status", &json["status"], true, &mut found);
    if found.is_empty() {
        found = annotated;
    }
    if found.is_empty() {
        gather("spec", &json["spec"], false, &mut found);
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn named(json: Value) -> Vec<String> {
        let annotated = in_annotations(json["annotations"].as_object().into_iter().flatten());
        in_object(&json, annotated)
            .into_iter()
            .map(|outside| format!("{}: {}", outside.kind, outside.id))
            .collect()
    }

    #[test]
    fn each_shape_of_name_is_found_wherever_it_is() {
        let (azure, google) = (
            "/subscriptions/1/resourceGroups/g",
            "https://sqladmin.googleapis.com/v1/projects/p/instances/i",
        );
        for (json, name) in [
            (
                json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}}),
                "load balancer: 192.0.2.1",
            ),
            (
                json!({"spec": {"gatewayClassName": "g"}, "status": {"addresses": [{"value": "g.test"}]}}),
                "load balancer: g.test",
            ),
            (
                json!({"status": {"made": [{"id": "arn:aws:s3:::b"}]}, "spec": {"key": "arn:aws:kms:r:1:k"}}),
                "AWS resource: arn:aws:s3:::b",
            ),
            (
                json!({"status": {"id": azure}}),
                &format!("Azure resource: {azure}"),
            ),
            (
                json!({"status": {"link": google}}),
                &format!("Google Cloud resource: {google}"),
            ),
            (
                json!({"spec": {"topic": "projects/p/topics/t"}}),
                "Google Cloud resource: projects/p/topics/t",
            ),
            (
                json!({"spec": {"providerID": "metal://7"}}),
                "machine: metal://7",
            ),
            (
                json!({"status": {"server": "i-0123456789abcdef0"}}),
                "AWS resource: i-0123456789abcdef0",
            ),
            (
                json!({"spec": {"csi": {"volumeHandle": "disk-7"}}}),
                "external resource: disk-7",
            ),
            (
                json!({"annotations": {"acme.test/external-name": "db-7"}}),
                "external resource: db-7",
            ),
        ] {
            assert_eq!(named(json), [name]);
        }
    }

    #[test]
    fn prose_environments_and_credentials_are_not() {
        let arn = "arn:aws:iam::1:role/r";
        let json = json!({

            "spec": {"env": [{"value": arn}], "path": "projects/web", "trust": {"roleName": "r", "externalId": "hush"}},
            "status": {"conditions": [{"message": arn}], "note": format!("see {arn}"), "addresses": [{"value": "10.0.0.1"}]},
        });
        assert_eq!(named(json), [""; 0]);
    }
}
