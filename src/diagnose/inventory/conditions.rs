//! What the namespace controller last wrote into a namespace's conditions. It is second-hand, and may be old.

use std::collections::BTreeSet;

use crate::model::{GroupVersion, Object, Resource};

fn message<'o>(namespace: &'o Object, condition: &str) -> Option<&'o str> {
    namespace
        .condition(condition)
        .filter(|condition| condition.status == "True")
        .map(|condition| condition.message.as_str())
}

/// The items of a message of the form `Heading: a, b`.
fn items<'o>(namespace: &'o Object, condition: &str) -> impl Iterator<Item = &'o str> {
    message(namespace, condition)
        .and_then(|text| text.split_once(": "))
        .into_iter()
        .flat_map(|(_, list)| list.split(", "))
}

/// The types that still had objects, with how many.
pub fn remaining(namespace: &Object) -> Vec<(Resource, usize)> {
    items(namespace, "NamespaceContentRemaining")
        .filter_map(parse_remaining)
        .collect()
}

/// Parses `pods. has 2 resource instances`.
fn parse_remaining(item: &str) -> Option<(Resource, usize)> {
    let (name, rest) = item.split_once(" has ")?;
    let count = rest.split(' ').next()?.parse().ok()?;
    Some((Resource::from(name.to_owned()), count))
}

/// The finalizers that objects still had, with how many.
pub fn finalizers(namespace: &Object) -> Vec<(&str, usize)> {
    let counted =
        items(namespace, "NamespaceFinalizersRemaining").filter_map(|item| item.split_once(" in "));
    counted
        .filter_map(|(name, rest)| Some((name, rest.split(' ').next()?.parse().ok()?)))
        .collect()
}

/// The API group versions that failed discovery.
pub fn failing_apis(namespace: &Object) -> BTreeSet<GroupVersion> {
    let text = message(namespace, "NamespaceDeletionDiscoveryFailure").unwrap_or_default();
    text.split(' ').filter_map(parse_group_version).collect()
}

/// Parses `metrics.k8s.io/v1beta1:`.
fn parse_group_version(word: &str) -> Option<GroupVersion> {
    let (group, version) = word.strip_suffix(':')?.split_once('/')?;
    let is_version = version.starts_with('v') && version.chars().all(|c| c.is_ascii_alphanumeric());
    let is_group = group
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    if !is_version || !is_group {
        return None;
    }
    Some(GroupVersion {
        group: group.into(),
        version: version.into(),
    })
}

/// The errors that its last pass met. A pod that merely stays is none.
pub fn failure(namespace: &Object) -> Option<&str> {
    message(namespace, "NamespaceDeletionContentFailure").filter(|text| {
        text.split_once(": ")
            .is_none_or(|(_, list)| list.split(", ").any(is_error))
    })
}

fn is_error(item: &str) -> bool {
    !item.starts_with("unexpected items still remain") && !item.starts_with("Resource=")
}
