//! Many objects or targets in a few words.

use std::collections::BTreeSet;

use crate::model::text::{count, some_of};
use crate::model::{ObjectRef, Target};

/// `Widget shop/w0`, or `500 Widgets (shop/w0, shop/w1 and 498 more)` with at most `names` names.
pub fn objects_phrase<'a>(
    objects: impl IntoIterator<Item = &'a ObjectRef>,
    names: usize,
) -> String {
    let objects: Vec<&ObjectRef> = objects
        .into_iter()
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    let Some(first) = objects.first() else {
        return String::new();
    };
    let kind = if objects.iter().all(|object| object.kind == first.kind) {
        &first.kind
    } else {
        "object"
    };
    match (objects.len(), names) {
        (1, _) => first.to_string(),
        (number, 0) => count(number, kind),
        (number, _) => {
            format!(
                "{} ({})",
                count(number, kind),
                some_of(objects.iter().map(|object| object.path()), names)
            )
        }
    }
}

/// `shop, cart`, or `12 namespaces: shop, cart and 10 more` with at most `names` names.
pub fn targets_phrase<'a>(targets: impl IntoIterator<Item = &'a Target>, names: usize) -> String {
    let targets = BTreeSet::from_iter(targets);
    let (namespaces, objects): (Vec<&Target>, Vec<&Target>) =
        targets.iter().partition(|target| target.is_namespace());
    let mut counts = Vec::new();
    if !namespaces.is_empty() {
        counts.push(count(namespaces.len(), "namespace"));
    }
    if !objects.is_empty() {
        counts.push(count(objects.len(), "object"));
    }
    let counted = counts.join(" and ");
    if names == 0 {
        counted
    } else if targets.len() <= names {
        some_of(targets, names)
    } else {
        format!("{counted}: {}", some_of(targets, names))
    }
}
