//! Why a request failed, read from the server's words.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::redact::redact;
use super::text::shorten;

/// The ways to fail that a caller treats differently.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FailureKind {
    Unauthorized,
    Forbidden,
    /// The API server says that the object does not exist.
    NotFound,
    /// The object may exist, but its namespace does not.
    NamespaceGone,
    /// A 404 or 405 for the path, which is also what a misrouted proxy sends.
    NoSuchPath,
    /// The object changed since it was read.
    Conflict,
    WebhookDown,
    /// A working webhook or admission policy said no.
    Denied,
    /// The write was accepted, but a mutating webhook took it back.
    Undone,
    Invalid,
    ConversionDown,
    /// Objects are stored at a version that their CRD no longer has.
    VersionDropped,
    /// The type's CRD serves no version.
    Unserved,
    Unavailable,
    Throttled,
    ServerError,
    /// The object would be larger than etcd takes.
    TooLarge,
    /// A list's continue token is too old.
    Expired,
    /// No answer came, so a write may or may not have happened.
    NoAnswer,
    /// A write was not sent, because the read just before it failed for now.
    Unsent,
    /// Nothing at all is heard from the server.
    Unreachable,
    NotInFile,
    #[serde(other)]
    Other,
}

impl FailureKind {
    /// Whether the server heard a write, and will say no to it again.
    pub fn is_refusal(self) -> bool {
        !self.is_transient()
            && !matches!(
                self,
                Self::Unreachable | Self::Unauthorized | Self::NoSuchPath
            )
    }

    /// Whether a read that failed like this is sure to fail again.
    pub fn is_lasting(self) -> bool {
        matches!(
            self,
            Self::Forbidden
                | Self::ConversionDown
                | Self::VersionDropped
                | Self::Unserved
                | Self::NotInFile
        )
    }

    /// Whether the same request may succeed a moment later.
    pub fn is_transient(self) -> bool {
        matches!(
            self,
            Self::Unavailable | Self::Throttled | Self::ServerError | Self::NoAnswer | Self::Unsent
        )
    }
}

/// A failed request, with the server's message less any credentials.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

const MAX_MESSAGE_LENGTH: usize = 1000;

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: redact(&message.into()).into_owned(),
        }
    }

    /// Classifies an error reply. `about_namespace` says that the request was for a Namespace itself.
    pub fn from_reply(code: u16, body: &[u8], about_namespace: bool) -> Self {
        // Any JSON object would pass for a `Status`, whose fields are all optional.
        let json = serde_json::from_slice::<Value>(body)
            .ok()
            .filter(|json| json["kind"] == "Status");
        let status = json.and_then(|json| Status::deserialize(json).ok());
        let message = match &status {
            Some(status) => status.message.clone().unwrap_or_default(),
            None => format!("HTTP {code}: {}", String::from_utf8_lossy(body).trim()),
        };
        let kind = kind_by_message(&message)
            .unwrap_or_else(|| kind_by_code(code, status.as_ref(), &message, about_namespace));
        Self::new(kind, shorten(&redact(&message), MAX_MESSAGE_LENGTH))
    }

    pub fn is_transient(&self) -> bool {
        self.kind.is_transient()
    }

    /// Whether a write that failed like this may have been applied all the same.
    pub fn may_have_applied(&self) -> bool {
        use FailureKind::{NoAnswer, ServerError, Unavailable, Unreachable};
        matches!(
            self.kind,
            NoAnswer | Unreachable | ServerError | Unavailable
        )
    }

    /// The webhook that could not be called, if the message names one.
    pub fn failing_webhook(&self) -> Option<&str> {
        failing_webhook(&self.message)
    }

    /// The working webhook that refused.
    pub fn denying_webhook(&self) -> Option<&str> {
        denying_webhook(&self.message)
    }

    /// The admission policy that refused.
    pub fn denying_policy(&self) -> Option<&str> {
        denying_policy(&self.message)
    }

    pub fn denying_binding(&self) -> Option<&str> {
        between(&self.message, "' with binding '", "'")
    }

    /// The `apiVersion` of stored objects that their CRD has dropped.
    pub fn dropped_version(&self) -> Option<&str> {
        dropped_version(&self.message)
    }
}

/// The failures that only the message tells apart, whatever the status code.
fn kind_by_message(message: &str) -> Option<FailureKind> {
    // A denial quotes free text, so it is recognised before anything that text could imitate.
    if denying_webhook(message).is_some() || denying_policy(message).is_some() {
        return Some(FailureKind::Denied);
    }
    if failing_webhook(message).is_some() {
        return Some(FailureKind::WebhookDown);
    }
    if message.contains("conversion webhook for") {
        return Some(FailureKind::ConversionDown);
    }
    if dropped_version(message).is_some() {
        return Some(FailureKind::VersionDropped);
    }
    if message.contains("etcdserver: request is too large")
        || message.contains("trying to send message larger than max")
    {
        return Some(FailureKind::TooLarge);
    }
    None
}

fn kind_by_code(
    code: u16,
    status: Option<&Status>,
    message: &str,
    about_namespace: bool,
) -> FailureKind {
    // Only a reply that names an object shows that the object is gone. A misrouted proxy sends 404 too.
    let named = status
        .and_then(|status| status.details.as_ref())
        .filter(|details| details.name.as_ref().is_some_and(|name| !name.is_empty()));
    let names_namespace =
        named.is_some_and(|details| details.kind.as_deref() == Some("namespaces"));
    match code {
        401 => FailureKind::Unauthorized,
        403 => FailureKind::Forbidden,
        404 if names_namespace && !about_namespace => FailureKind::NamespaceGone,
        404 if named.is_some() => FailureKind::NotFound,
        404 | 405 => FailureKind::NoSuchPath,
        409 => FailureKind::Conflict,
        410 => FailureKind::Expired,
        // A JSON Patch whose `test` fails is a 422 that names nothing.
        422 if status.is_some() && named.is_none() => FailureKind::Conflict,
        422 if message.contains("metadata.uid: Invalid value") => FailureKind::Conflict,
        422 => FailureKind::Invalid,
        429 => FailureKind::Throttled,
        503 => FailureKind::Unavailable,
        500.. => FailureKind::ServerError,
        _ => FailureKind::Other,
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    text.split_once(start)?
        .1
        .split_once(end)
        .map(|(inner, _)| inner)
}

fn failing_webhook(message: &str) -> Option<&str> {
    between(message, "failed calling webhook \"", "\"")
}

fn denying_webhook(message: &str) -> Option<&str> {
    between(message, "admission webhook \"", "\" denied the request")
}

fn denying_policy(message: &str) -> Option<&str> {
    if let Some(validating) = between(message, "ValidatingAdmissionPolicy '", "'") {
        return Some(validating);
    }
    // A mutating policy's denial does not name its kind.
    if message.contains("' denied request") {
        return between(message, "policy '", "'");
    }
    // One that fails with no binding is in other quotes.
    between(message, "policy \"", "\" denied request")
}

fn dropped_version(message: &str) -> Option<&str> {
    let (_, rest) = message.split_once("convert CR from an invalid group/version: ")?;
    rest.split(|c: char| !c.is_ascii_alphanumeric() && !"./-".contains(c))
        .next()
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn kind(
        code: u16,
        message: &str,
        details: serde_json::Value,
        about_namespace: bool,
    ) -> FailureKind {
        let body = json!({"kind": "Status", "message": message, "details": details}).to_string();
        Failure::from_reply(code, body.as_bytes(), about_namespace).kind
    }

    #[test]
    fn only_the_api_server_naming_an_object_means_that_it_is_gone() {
        let namespace = json!({"name": "shop", "kind": "namespaces"});
        assert_eq!(
            kind(404, "", json!({"name": "w", "kind": "widgets"}), false),
            FailureKind::NotFound
        );
        assert_eq!(
            kind(404, "", namespace.clone(), true),
            FailureKind::NotFound
        );
        assert_eq!(kind(404, "", namespace, false), FailureKind::NamespaceGone);
        assert_eq!(kind(404, "", json!({}), true), FailureKind::NoSuchPath);
        assert_eq!(
            Failure::from_reply(404, b"404 page not found", true).kind,
            FailureKind::NoSuchPath
        );
    }

    #[test]
    fn a_denial_that_quotes_a_webhook_error_is_still_a_denial() {
        let message =
            r#"admission webhook "a.test" denied the request: failed calling webhook "b.test": no"#;
        assert_eq!(kind(400, message, json!({}), false), FailureKind::Denied);
    }

    #[test]
    fn a_failed_patch_test_is_a_conflict_and_a_schema_error_is_not() {
        assert_eq!(
            kind(422, "the server rejected our request", json!({}), false),
            FailureKind::Conflict
        );
        assert_eq!(
            kind(
                422,
                "is invalid",
                json!({"name": "w", "kind": "Widget"}),
                false
            ),
            FailureKind::Invalid
        );
    }
}
