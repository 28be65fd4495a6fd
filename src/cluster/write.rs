//! The requests that change a cluster. Each is pinned to the object's uid, and can be sent as a dry run.

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method};
use kube::core::params::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use serde_json::{Value, json};

use super::request::{Built, JSON, METADATA, Request, collection, collection_of};
use super::transport::Transport;
use crate::journal::Recordable;
use crate::model::resource::{NAMESPACES, SECRETS};
use crate::model::{FIELD_MANAGER, Failure, FailureKind, ObjectRef, Tick};

/// One request that changes an object.
pub struct Write {
    collection: kube::core::Request,
    name: String,
    verb: Verb,
    accept: &'static str,
}

/// What a write does, with its content.
enum Verb {
    JsonPatch(Vec<Value>),
    MergePatch(Value),
    Delete(DeleteParams),
    /// A PUT of a whole namespace to its `finalize` subresource.
    Finalize(Value),
    Create(Value),
}

/// Whether a write is to be stored.
#[derive(Clone, Copy)]
pub enum Sending {
    /// With the time after which it must not go out.
    Real(Option<Tick>),
    DryRun,
}

impl Write {
    fn to(id: &ObjectRef, verb: Verb) -> Self {
        // Only the metadata of a reply is looked at, and a Secret's values have no business here.
        let accept = if id.is(&SECRETS) { METADATA } else { JSON };
        Self {
            collection: collection_of(id),
            name: id.name.clone(),
            verb,
            accept,
        }
    }

    /// Removes one entry. The tests make it fail if the object was recreated or the list has shifted, while
    /// unrelated changes do not disturb it. `None` if the finalizer is not there.
    pub fn remove_finalizer(id: &ObjectRef, finalizers: &[String], name: &str) -> Option<Self> {
        let entry = format!(
            "/metadata/finalizers/{}",
            finalizers.iter().position(|finalizer| finalizer == name)?
        );
        let patch = vec![
            json!({"op": "test", "path": "/metadata/uid", "value": id.uid}),
            json!({"op": "test", "path": entry, "value": name}),
            json!({"op": "remove", "path": entry}),
        ];
        Some(Self::to(id, Verb::JsonPatch(patch)))
    }

    /// Makes a JSON Patch conflict unless the object is exactly as it was seen.
    pub fn pinned(mut self, version: &str) -> Self {
        if let Verb::JsonPatch(operations) = &mut self.verb {
            operations.push(
                json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}),
            );
        }
        self
    }

    /// A merge patch. The server refuses it if the object was recreated, since a uid cannot change.
    pub fn merge(id: &ObjectRef, mut patch: Value) -> Self {
        patch["metadata"]["uid"] = id.uid.as_str().into();
        Self::to(id, Verb::MergePatch(patch))
    }

    pub fn edit(id: &ObjectRef, version: &str, mut operations: Vec<Value>) -> Self {
        operations.insert(
            0,
            json!({"op": "test", "path": "/metadata/uid", "value": id.uid}),
        );
        Self::to(id, Verb::JsonPatch(operations)).pinned(version)
    }

    fn delete_with(id: &ObjectRef, params: DeleteParams, version: Option<&str>) -> Self {
        let preconditions = Preconditions {
            uid: Some(id.uid.clone()),
            resource_version: version.map(Into::into),
        };
        Self::to(id, Verb::Delete(params.preconditions(preconditions)))
    }

    pub fn delete(id: &ObjectRef) -> Self {
        Self::delete_with(id, DeleteParams::background(), None)
    }

    pub fn delete_unchanged(id: &ObjectRef, version: &str) -> Self {
        Self::delete_with(id, DeleteParams::background(), Some(version))
    }

    /// The same, but the object's dependents stay where they are.
    pub fn delete_orphaning(id: &ObjectRef, version: &str) -> Self {
        Self::delete_with(id, DeleteParams::orphan(), Some(version))
    }

    pub fn delete_within(id: &ObjectRef, seconds: u32) -> Self {
        Self::delete_with(id, DeleteParams::background().grace_period(seconds), None)
    }

    /// `finalize` replaces the metadata too, so it takes the whole namespace as just read. Its uid and
    /// `resourceVersion` pin the write.
    pub fn finalize(id: &ObjectRef, namespace: Value) -> Self {
        Self::to(id, Verb::Finalize(namespace))
    }

    pub fn create_namespace(metadata: Value) -> Self {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        Self::create(collection("v1", &NAMESPACES, None), namespace)
    }

    pub fn create_object(id: &ObjectRef, object: Value) -> Self {
        Self::to(id, Verb::Create(object))
    }

    pub(super) fn create(collection: kube::core::Request, object: Value) -> Self {
        Self {
            collection,
            name: String::new(),
            verb: Verb::Create(object),
            accept: JSON,
        }
    }

    pub fn method(&self) -> Method {
        match self.verb {
            Verb::JsonPatch(_) | Verb::MergePatch(_) => Method::PATCH,
            Verb::Delete(_) => Method::DELETE,
            Verb::Finalize(_) => Method::PUT,
            Verb::Create(_) => Method::POST,
        }
    }

    /// Empty for a name that no object can have. Such a write is never sent.
    pub fn path(&self) -> String {
        self.build(false)
            .map(|request| request.uri().path().into())
            .unwrap_or_default()
    }

    pub fn body(&self) -> Value {
        match &self.verb {
            Verb::JsonPatch(operations) => json!(operations),
            Verb::Delete(params) => json!(params),
            Verb::MergePatch(body) | Verb::Finalize(body) | Verb::Create(body) => body.clone(),
        }
    }

    fn build(&self, dry_run: bool) -> Built {
        let Self {
            collection, name, ..
        } = self;
        let field_manager = Some(FIELD_MANAGER.to_owned());
        let patch = PatchParams {
            dry_run,
            field_manager: field_manager.clone(),
            ..PatchParams::default()
        };
        let post = PostParams {
            dry_run,
            field_manager,
        };
        match &self.verb {
            Verb::JsonPatch(operations) => {
                // The body is the very JSON that the log records, so only its type needs setting.
                let mut request = collection.patch(name, &patch, &Patch::Merge(operations))?;
                request.headers_mut().insert(
                    CONTENT_TYPE,
                    HeaderValue::from_static("application/json-patch+json"),
                );
                Ok(request)
            }
            Verb::MergePatch(body) => collection.patch(name, &patch, &Patch::Merge(body)),
            Verb::Delete(params) => {
                // The server reads a DELETE's options from its body if it has one, and kube puts them only there. Behind
                // a gateway that drops the body, a dry run must still be one.
                let (mut head, body) = collection
                    .delete(
                        name,
                        &DeleteParams {
                            dry_run,
                            ..params.clone()
                        },
                    )?
                    .into_parts();
                head.uri = collection
                    .patch(name, &patch, &Patch::Merge(()))?
                    .uri()
                    .clone();
                Ok(http::Request::from_parts(head, body))
            }
            Verb::Finalize(body) => {
                collection.replace_subresource("finalize", name, &post, body.to_string().into())
            }
            Verb::Create(body) => collection.create(&post, body.to_string().into()),
        }
    }

    pub(super) async fn send(
        &self,
        transport: &Transport,
        sending: Sending,
    ) -> Result<Value, Failure> {
        let request = match sending {
            Sending::DryRun => Request::read(self.build(true), self.accept)?,
            Sending::Real(send_by) => Request {
                is_repeatable: false,
                send_by,
                ..Request::read(self.build(false), self.accept)?
            },
        };
        let (reply, _) = transport.bytes(&request).await?;
        let reply = serde_json::from_slice::<Value>(&reply)
            .ok()
            .filter(Value::is_object);
        reply.ok_or_else(|| {
            Failure::new(
                FailureKind::NoAnswer,
                "the reply to a write could not be read",
            )
        })
    }
}

impl Recordable for Write {
    fn record(&self) -> Value {
        let body = match &self.verb {
            // The rest is in the backups, where what is secret in it is sealed.
            Verb::Finalize(namespace) => {
                json!({"metadata": {"finalizers": namespace["metadata"]["finalizers"]}, "spec": namespace["spec"]})
            }
            Verb::Create(object)
                if object["metadata"]["namespace"].is_string() || object["spec"].is_object() =>
            {
                json!({"metadata": {"name": object["metadata"]["name"]}})
            }
            _ => self.body(),
        };
        json!({"method": self.method().as_str(), "path": self.path(), "body": body})
    }
}

/// A mutating webhook can put a finalizer back under a 200, so the reply is what counts.
pub fn check_removal(before: &[String], name: &str, reply: &Value) -> Result<(), Failure> {
    let after = reply["metadata"]["finalizers"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|entry| *entry == name);
    if after.count() < before.iter().filter(|entry| *entry == name).count() {
        return Ok(());
    }
    Err(Failure::new(
        FailureKind::Undone,
        format!("the server accepted the patch, but {name} was put back"),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::resource::ROLES;

    fn role(name: &str) -> ObjectRef {
        let role = ObjectRef::unread(&ROLES, "Role", name);
        ObjectRef {
            api_version: "rbac.authorization.k8s.io/v1".into(),
            namespace: Some("a".into()),
            ..role
        }
    }

    #[test]
    fn names_stay_inside_their_path_segment() {
        assert_eq!(
            Write::delete(&role("x y?z#")).path(),
            "/apis/rbac.authorization.k8s.io/v1/namespaces/a/roles/x%20y%3Fz%23"
        );
        for name in ["", "..", "x/../y"] {
            assert!(Write::delete(&role(name)).build(false).is_err(), "{name}");
        }
    }

    #[test]
    fn a_dry_run_of_a_deletion_says_so_in_its_body_and_its_query() {
        let request = Write::delete(&role("x")).build(true).unwrap();
        assert_eq!(
            serde_json::from_slice::<Value>(request.body()).unwrap()["dryRun"],
            json!(["All"])
        );
        assert!(request.uri().query().unwrap().contains("dryRun=All"));
    }

    #[test]
    fn removing_one_of_two_equal_finalizers_counts_as_removal() {
        let reply = json!({"metadata": {"finalizers": ["a"]}});
        assert!(check_removal(&["a".into(), "a".into()], "a", &reply).is_ok());
        assert!(check_removal(&["a".into()], "a", &reply).is_err());
    }
}
