//! What a controller says of its cleanup, in the object's status and Events.

use crate::diagnose::context::Context;
use crate::model::resource::EVENTS;
use crate::model::{Evidence, Object, Speaker};
use crate::snapshot::Depth;

/// Errors that show that a controller cannot finish, however long it is given.
const HOPELESS: [&str; 8] = [
    "because it is being terminated",
    "namespaceterminating",
    "is forbidden",
    "unauthorized",
    "accessdenied",
    "access denied",
    "no credentials",
    "invalid credentials",
];

/// How a status says that a cleanup has begun.
const UNDER_WAY: [&str; 11] = [
    "deleting",
    "terminating",
    "deprovisioning",
    "destroying",
    "draining",
    "finalizing",
    "uninstalling",
    "decommissioning",
    "being deleted",
    "shutting down",
    "in progress",
];

/// How it says that a cleanup is getting nowhere.
const TROUBLE: [&str; 10] = [
    "error",
    "fail",
    "cannot",
    "could not",
    "unable",
    "denied",
    "refused",
    "timeout",
    "blocked",
    "stalled",
];

/// A condition with one of these in its name is bad when `True`. Any other is bad when `False`.
const BAD_WHEN_TRUE: [&str; 6] = [
    "Stalled", "Error", "Fail", "Degraded", "Terminal", "Blocked",
];

/// What the object's conditions and Events say is wrong. A Terminating namespace refuses Events, so none proves nothing.
pub fn complaints(cx: &Context, object: &Object) -> Vec<Evidence> {
    let mut complaints = bad_conditions(object);
    complaints.extend(latest_warning(cx, object));
    complaints
}

fn bad_conditions(object: &Object) -> Vec<Evidence> {
    let mut quotes = Vec::new();
    // The conditions of a namespace or a pod are Kubernetes' own, and not the controller's.
    if object.spec_finalizers().is_some() || object.pod().is_some() {
        return quotes;
    }
    for condition in &object.conditions {
        let is_bad_when_true = BAD_WHEN_TRUE
            .iter()
            .any(|word| condition.name.contains(word));
        let bad_status = if is_bad_when_true { "True" } else { "False" };
        if condition.status == bad_status && !condition.message.is_empty() {
            let speaker = Speaker::Condition(condition.name.clone());
            quotes.push(Evidence::Quote(speaker, condition.message.clone()));
        }
    }
    quotes
}

/// The latest warning about the object that is not from before its deletion.
pub fn latest_warning(cx: &Context, object: &Object) -> Option<Evidence> {
    // Events about a cluster-scoped object are kept in `default`.
    let namespace = object.id.ns().unwrap_or("default");
    let events = cx
        .view
        .ignoring_gaps(|| cx.view.list(&EVENTS, Some(namespace), Depth::Full));
    let latest = events
        .allow_partial()
        .iter()
        .filter_map(Object::event)
        .filter(|event| event.warning && event.about == object.id.uid)
        .filter(|event| event.time.is_none() || event.time >= object.deleting_since())
        .max_by_key(|event| event.time)?;
    let text = format!("{}: {}", latest.reason, latest.message);
    Some(Evidence::Quote(Speaker::Event, text))
}

/// What an object's status says of a cleanup that is under way, unless one of its complaints says that it fails.
pub fn progress(object: &Object, complaints: &[Evidence]) -> Option<Evidence> {
    if complaints.iter().any(is_trouble) {
        return None;
    }
    let mut texts: Vec<&String> = object.state.iter().collect();
    for condition in &object.conditions {
        texts.extend([&condition.reason, &condition.message]);
        if condition.status == "True" {
            texts.push(&condition.name);
        }
    }
    let text = texts
        .into_iter()
        .find(|text| mentions(text, &UNDER_WAY) && !mentions(text, &TROUBLE))?;
    Some(Evidence::ReportsProgress(text.clone()))
}

/// The same by its conditions alone.
pub fn reports_progress(object: &Object) -> bool {
    progress(object, &bad_conditions(object)).is_some()
}

fn is_trouble(complaint: &Evidence) -> bool {
    match complaint {
        // A condition such as `Ready` can be `False` only because the cleanup is under way.
        Evidence::Quote(Speaker::Condition(name), message) => {
            mentions(name, &TROUBLE) || mentions(message, &TROUBLE)
        }
        _ => true,
    }
}

/// Whether a condition holds an error. A controller that keeps writing that is retrying, and not getting on.
pub fn has_error(complaints: &[Evidence]) -> bool {
    complaints.iter().any(|complaint| {
        matches!(complaint, Evidence::Quote(Speaker::Condition(_), _)) && is_trouble(complaint)
    })
}

/// Whether it cannot detach a volume because that, or its machine, no longer exists.
pub fn detaches_what_has_gone(complaint: &Evidence) -> bool {
    matches!(complaint, Evidence::Quote(Speaker::Condition(name), text)
        if name == "DetachError" && mentions(text, &["not found", "notfound", "not be found", "not exist"]))
}

pub fn is_hopeless(complaint: &str) -> bool {
    let has_lost_credentials = mentions(complaint, &["not found"])
        && mentions(complaint, &["secret", "serviceaccount", "credential"]);
    has_lost_credentials || mentions(complaint, &HOPELESS)
}

/// The phrases are in lower case.
fn mentions(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::is_hopeless;

    #[test]
    fn lost_rights_and_credentials_are_hopeless_and_slowness_is_not() {
        assert!(is_hopeless(
            "unable to create new content in namespace a because it is being terminated"
        ));
        assert!(is_hopeless("Secret \"cloud\" not found"));
        assert!(!is_hopeless("waiting for the database to shut down"));
        assert!(!is_hopeless("dial tcp: i/o timeout"));
    }
}
