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
    let parse = |item: &str| {
        let (name, rest) = item.split_once(" has ")?;
        Some((
            Resource::from(name.to_owned()),
            rest.split(' ').next()?.parse().ok()?,
        ))
    };
    items(namespace, "NamespaceContentRemaining")
        .filter_map(parse)
        .collect()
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
    let parse = |word: &str| {
        let (group, version) = word.strip_suffix(':')?.split_once('/')?;
        let is_version =
            version.starts_with('v') && version.chars().all(|c| c.is_ascii_alphanumeric());
        (is_version
            && group
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c)))
        .then(|| GroupVersion {
            group: group.into(),
            version: version.into(),
        })
    };
    text.split(' ').filter_map(parse).collect()
}

/// The errors that its last pass met. A pod that merely stays is none.
pub fn failure(namespace: &Object) -> Option<&str> {
    let is_error = |item: &str| {
        !item.starts_with("unexpected items still remain") && !item.starts_with("Resource=")
    };
    message(namespace, "NamespaceDeletionContentFailure").filter(|text| {
        text.split_once(": ")
            .is_none_or(|(_, list)| list.split(", ").any(is_error))
    })
}
