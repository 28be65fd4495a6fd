//! The shape of a rules file: which namespaces exist only for the sake of some other object.

use serde::Deserialize;

use super::format::FormatOne;
use super::pattern::{Pattern, any_matches};
use super::setting::FieldIs;
use crate::model::{FieldPath, LabelQuery, Object, Resource};

/// One document of a rules file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    #[serde(rename = "format")]
    _format: FormatOne,
    pub rules: Vec<Rule>,
}

/// A type whose objects own namespaces, and how the two are linked.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OwnerRule {
    pub resource: Resource,
    /// Where an owner names its namespace. The first path with a value is used.
    #[serde(default)]
    pub claims: Vec<FieldPath>,
    /// Where a namespace names its owner.
    pub name_from: Option<FieldPath>,
    pub namespace_from: Option<FieldPath>,
}

impl OwnerRule {
    fn is_unlinked(&self) -> bool {
        self.claims.is_empty() && self.name_from.is_none()
    }
}

/// How to recognise a namespace that exists for an owner, and where to look for that owner.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", remote = "Self")]
pub struct Rule {
    pub name: String,
    selector: Option<LabelQuery>,
    #[serde(default)]
    markers: Vec<FieldIs>,
    /// Patterns for namespaces that are never reported.
    #[serde(default)]
    except: Vec<Pattern>,
    pub owners: Vec<OwnerRule>,
    /// An owner type that the cluster lacks has no objects. Otherwise it is a gap, since it may be misspelt.
    #[serde(default)]
    pub owners_may_be_uninstalled: bool,
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let rule = Self::deserialize(deserializer)?;
        let fault = if rule.selector.is_none() && rule.markers.is_empty() {
            "needs a selector or markers, since a name alone is no evidence"
        } else if rule.owners.is_empty() || rule.owners.iter().any(OwnerRule::is_unlinked) {
            "needs owners, each with claims or nameFrom"
        } else {
            return Ok(rule);
        };
        Err(serde::de::Error::custom(format!(
            "rule {} {fault}",
            rule.name
        )))
    }
}

impl Rule {
    fn links(&self) -> impl Iterator<Item = &FieldPath> {
        self.owners
            .iter()
            .flat_map(|owner| owner.name_from.iter().chain(&owner.namespace_from))
    }

    /// The paths that this rule reads on a namespace.
    pub(super) fn namespace_paths(&self) -> impl Iterator<Item = &FieldPath> {
        self.markers
            .iter()
            .map(|marker| &marker.path)
            .chain(self.links())
    }

    /// Whether the namespace was read with this rule in hand. One from a snapshot may not have been.
    pub fn can_judge(&self, namespace: &Object) -> bool {
        self.namespace_paths()
            .all(|path| namespace.fields.contains_key(path.as_str()))
    }

    /// Whether the namespace carries every mark of being owned in this way.
    pub fn applies_to(&self, namespace: &Object) -> bool {
        self.selector
            .as_ref()
            .is_none_or(|selector| selector.matches(&namespace.labels))
            && self
                .markers
                .iter()
                .all(|marker| namespace.value(marker.path.as_str()) == Some(&marker.is))
            && self
                .links()
                .all(|path| namespace.value(path.as_str()).is_some())
            && !any_matches(&self.except, &namespace.id.name)
    }
}
