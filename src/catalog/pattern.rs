//! Names with wildcards.

use serde::Deserialize;
use wildmatch::WildMatch;

use crate::model::ObjectRef;

/// Text in which `*` stands for any text and `?` for any one character.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    pub text: String,
    wild: Option<WildMatch>,
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self {
            wild: text.contains(['*', '?']).then(|| WildMatch::new(&text)),
            text,
        }
    }
}

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        self.wild
            .as_ref()
            .map_or_else(|| self.text == text, |wild| wild.matches(text))
    }
}

pub(super) fn any_matches(patterns: &[Pattern], text: &str) -> bool {
    patterns.iter().any(|pattern| pattern.matches(text))
}

/// Whether an object is of one of these groups and kinds. An empty list stands for all.
pub(super) fn is_of_types(object: &ObjectRef, groups: &[Pattern], kinds: &[String]) -> bool {
    let fits_kind = kinds.is_empty()
        || kinds
            .iter()
            .any(|kind| kind.eq_ignore_ascii_case(&object.kind));
    fits_kind && (groups.is_empty() || any_matches(groups, &object.resource.group))
}
