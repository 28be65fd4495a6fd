//! Names that do not exist. That is no error, since a script may ask twice; but a person may have mistyped.

use super::driver::Driver;
use crate::cluster::Cluster;
use crate::error::Result;
use crate::model::Target;
use crate::model::text::some_of;
use crate::snapshot::{Depth, View};

/// More absent names than this are no slip of the hand.
const MAX_GUESSES: usize = 3;

fn nearest<'n>(name: &str, others: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    let distances = others.map(|other| (strsim::damerau_levenshtein(name, other), other));
    distances
        .filter(|(distance, other)| {
            *distance <= name.len().div_ceil(3) || (name.len() > 3 && other.contains(name))
        })
        .min()
        .map(|(_, other)| other)
}

fn guess(view: &View, target: &Target) -> Option<String> {
    let others = view
        .list(
            &target.resource,
            target.namespace.as_deref(),
            Depth::Metadata,
        )
        .allow_partial();
    let name = nearest(
        &target.name,
        others.iter().map(|other| other.id.name.as_str()),
    )
    .map(|name| format!("Did you mean {name}?"));
    let is_type = target.is_namespace()
        && view
            .discovery()
            .stored()
            .any(|of| of.answers_to(&target.name));
    if is_type {
        return Some(format!(
            "For an object of that type, write {}/NAME.",
            target.name
        ));
    }
    name
}

/// The notes about those of the targets that do not exist.
pub async fn not_found_notes(
    targets: &[Target],
    driver: &mut Driver<'_, Cluster>,
) -> Result<Vec<String>> {
    let (notes, _) = driver
        .read(|view| notes(view, targets))
        .await
        .map_err(|failure| driver.error(&failure))?;
    Ok(notes)
}

fn notes(view: &View, targets: &[Target]) -> Vec<String> {
    let absent: Vec<&Target> = targets
        .iter()
        .filter(|target| {
            view.get(&target.resource, target.namespace.as_deref(), &target.name)
                .is_absent()
        })
        .collect();
    if absent.len() > MAX_GUESSES {
        return vec![format!("These do not exist: {}.", some_of(absent, 10))];
    }
    absent
        .into_iter()
        .map(|target| note(view, target))
        .collect()
}

fn note(view: &View, target: &Target) -> String {
    let kind = if target.is_namespace() {
        "Namespace "
    } else {
        ""
    };
    let guess = guess(view, target).unwrap_or_default();
    format!("{kind}{target} does not exist. {guess}")
        .trim_end()
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_name_is_offered() {
        let guess = |name| nearest(name, ["shop", "shop-staging", "billing"].into_iter());
        assert_eq!(
            ["shpo", "biling", "staging", "payments", "db"].map(guess),
            [
                Some("shop"),
                Some("billing"),
                Some("shop-staging"),
                None,
                None
            ]
        );
    }
}
