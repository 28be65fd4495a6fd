//! The requests that change a cluster. Each is pinned to the object's uid, and can be sent as a dry run.

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::read::METADATA;
use super::transport::{JSON, Request};
use super::{Api, Cluster};
use crate::journal::Recordable;
use crate::model::resource::{NAMESPACES, SECRETS};
use crate::model::{Failure, FailureKind, NUDGE_ANNOTATION, ObjectRef, Operation, Resource, Tick};
use crate::snapshot::Probe;

const JSON_PATCH: &str = "application/json-patch+json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(super) fn encode(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

pub(super) fn path_of(api_version: &str, resource: &Resource, namespace: Option<&str>, name: Option<&str>) -> String {
    let mut segments = vec![if resource.group.is_empty() { "api" } else { "apis" }];
    segments.extend(api_version.splitn(2, '/'));
    segments.extend(namespace.into_iter().flat_map(|namespace| ["namespaces", namespace]));
    segments.push(&resource.plural);
    segments.extend(name);
    segments.into_iter().map(|segment| format!("/{}", encode(segment))).collect()
}

/// A gateway may replace the User-Agent, and our own writes must never look like a controller's.
const FIELD_MANAGER: &str = "fieldManager=unwedge";

pub struct Write {
    pub method: Method,
    pub path: String,
    content_type: &'static str,
    accept: &'static str,
    pub body: Value,
}

#[derive(Clone, Copy)]
pub(super) enum Sending {
    /// With the time after which it must not go out.
    Real(Option<Tick>),
    DryRun,
}

impl Write {
    fn to(id: &ObjectRef, method: Method, content_type: &'static str, body: Value) -> Self {
        // Only the metadata of a reply is looked at, and a Secret's values have no business here.
        let accept = if id.is(&SECRETS) { METADATA } else { JSON };
        Self {
            method,
            path: path_of(&id.api_version, &id.resource, id.ns(), Some(&id.name)),
            content_type,
            accept,
            body,
        }
    }

    /// Removes one entry. The tests make it fail if the object was recreated or the list has shifted, while
    /// unrelated changes do not disturb it. `None` if the finalizer is not there.
    pub fn remove_finalizer(id: &ObjectRef, finalizers: &[String], name: &str) -> Option<Self> {
        let entry = format!("/metadata/finalizers/{}", finalizers.iter().position(|finalizer| finalizer == name)?);
        let patch = json!([
            {"op": "test", "path": "/metadata/uid", "value": id.uid},
            {"op": "test", "path": entry, "value": name},
            {"op": "remove", "path": entry},
        ]);
        Some(Self::to(id, Method::PATCH, JSON_PATCH, patch))
    }

    /// Makes a JSON Patch conflict unless the object is exactly as it was seen.
    pub fn pinned(mut self, version: &str) -> Self {
        if let Some(operations) = self.body.as_array_mut() {
            operations.push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}));
        }
        self
    }

    /// A merge patch. The server refuses it if the object was recreated, since a uid cannot change.
    pub fn merge(id: &ObjectRef, mut patch: Value) -> Self {
        patch["metadata"]["uid"] = id.uid.as_str().into();
        Self::to(id, Method::PATCH, MERGE_PATCH, patch)
    }

    pub fn edit(id: &ObjectRef, version: &str, operations: Vec<Value>) -> Self {
        let same = json!({"op": "test", "path": "/metadata/uid", "value": id.uid});
        Self::to(id, Method::PATCH, JSON_PATCH, [same].into_iter().chain(operations).collect()).pinned(version)
    }

    pub fn delete(id: &ObjectRef) -> Self {
        let options = json!({"preconditions": {"uid": id.uid}, "propagationPolicy": "Background"});
        Self::to(id, Method::DELETE, JSON, options)
    }

    pub fn delete_unchanged(id: &ObjectRef, version: &str) -> Self {
        let mut write = Self::delete(id);
        write.body["preconditions"]["resourceVersion"] = version.into();
        write
    }

    /// Makes a deletion leave the object's dependents where they are.
    pub fn orphaning(mut self) -> Self {
        self.body["propagationPolicy"] = "Orphan".into();
        self
    }

    pub fn delete_within(id: &ObjectRef, seconds: i64) -> Self {
        let mut write = Self::delete(id);
        write.body["gracePeriodSeconds"] = seconds.into();
        write
    }

    /// `finalize` replaces the metadata too, so it takes the whole namespace as just read. Its uid and
    /// `resourceVersion` pin the write.
    pub fn finalize(id: &ObjectRef, namespace: Value) -> Self {
        let mut write = Self::to(id, Method::PUT, JSON, namespace);
        write.path.push_str("/finalize");
        write
    }

    pub fn create_namespace(metadata: Value) -> Self {
        let body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        Self {
            method: Method::POST,
            path: path_of("v1", &NAMESPACES, None, None),
            content_type: JSON,
            accept: JSON,
            body,
        }
    }
}

impl Recordable for Write {
    fn record(&self) -> Value {
        let body = if self.method == Method::PUT {
            json!({"metadata": {"finalizers": self.body["metadata"]["finalizers"]}, "spec": self.body["spec"]})
        } else {
            self.body.clone()
        };
        json!({"method": self.method.as_str(), "path": self.path, "body": body})
    }
}

/// A mutating webhook can put a finalizer back under a 200, so the reply is what counts.
pub fn check_removal(before: &[String], name: &str, reply: &Value) -> Result<(), Failure> {
    let after = reply["metadata"]["finalizers"].as_array().into_iter().flatten().filter(|entry| *entry == name);
    if after.count() < before.iter().filter(|entry| *entry == name).count() {
        return Ok(());
    }
    Err(Failure::new(FailureKind::Undone, format!("the server accepted the patch, but {name} was put back")))
}

impl Cluster {
    pub(super) async fn send(&self, write: &Write, sending: Sending) -> Result<Value, Failure> {
        let mut body = write.body.clone();
        let (query, send_by) = match sending {
            Sending::Real(send_by) => (FIELD_MANAGER.into(), send_by),
            Sending::DryRun => (format!("dryRun=All&{FIELD_MANAGER}"), None),
        };
        let repeatable = matches!(sending, Sending::DryRun);
        // A DELETE with a body ignores the query, and would really delete.
        if repeatable && write.method == Method::DELETE {
            body["dryRun"] = json!(["All"]);
        }
        let (path, body) =
            (&format!("{}?{query}", write.path), Some((write.content_type, body.to_string().into_bytes())));
        let request = Request { method: write.method.clone(), path, accept: write.accept, body, repeatable, send_by };
        let (reply, _) = self.transport.call(&request).await?;
        let reply = serde_json::from_slice::<Value>(&reply).ok().filter(Value::is_object);
        reply.ok_or_else(|| Failure::new(FailureKind::NoAnswer, "the reply to a write could not be read"))
    }

    pub(super) async fn probe(&self, probe: &Probe, finalizers: &[String]) -> Result<(), Failure> {
        let id = &probe.object;
        let changed = || Failure::new(FailureKind::Conflict, "the object has changed");
        let write = match &probe.operation {
            Operation::Delete => Write::delete(id),
            Operation::ForceDelete => Write::delete_within(id, 0),
            Operation::Release(name) => Write::remove_finalizer(id, finalizers, name).ok_or_else(changed)?,
            Operation::Update => Write::merge(id, json!({"metadata": {"annotations": {NUDGE_ANNOTATION: "dry run"}}})),
            Operation::Finalize => Write::finalize(id, self.read_uncut(id).await?.ok_or_else(changed)?),
        };
        let reply = self.rehearse(&write).await?;
        match &probe.operation {
            Operation::Release(name) => check_removal(finalizers, name, &reply),
            _ => Ok(()),
        }
    }

    /// The name that the server knows us by. Servers before 1.28 do not say.
    pub(super) async fn who_am_i(&self) -> Option<String> {
        let review = Write {
            method: Method::POST,
            path: "/apis/authentication.k8s.io/v1/selfsubjectreviews".into(),
            content_type: JSON,
            accept: JSON,
            body: json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}),
        };
        // A dead catch-all webhook would stall this, and the name is not worth a wait.
        let reply = tokio::time::timeout(std::time::Duration::from_secs(2), self.rehearse(&review)).await.ok()?.ok()?;
        reply["status"]["userInfo"]["username"].as_str().map(Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::resource::ROLES;

    #[test]
    fn names_stay_inside_their_path_segment() {
        let path = path_of("rbac.authorization.k8s.io/v1", &ROLES, Some("a"), Some("x y?z#/.."));
        assert_eq!(path, "/apis/rbac.authorization.k8s.io/v1/namespaces/a/roles/x%20y%3Fz%23%2F..");
    }

    #[test]
    fn removing_one_of_two_equal_finalizers_counts_as_removal() {
        let reply = json!({"metadata": {"finalizers": ["a"]}});
        assert!(check_removal(&["a".into(), "a".into()], "a", &reply).is_ok());
        assert!(check_removal(&["a".into()], "a", &reply).is_err());
    }
}
