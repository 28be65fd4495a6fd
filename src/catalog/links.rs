//! The ties between objects that are no owner reference, as a catalog states them.

use serde::Deserialize;

use super::pattern::{Pattern, is_of_types};
use crate::model::{FieldPath, Object};

/// What an object is to the one that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Relation {
    /// Its cleanup deletes the other.
    Takes,
    /// The other's cleanup deletes it.
    TakenBy,
    /// It, or its cleanup, fails without the other.
    Needs,
    /// It names the other, and neither depends on that.
    None,
}

/// Where the objects of some types name another object.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", remote = "Self")]
pub struct LinkRule {
    #[serde(default)]
    groups: Vec<Pattern>,
    #[serde(default)]
    kinds: Vec<String>,
    /// Only for the objects that have this finalizer.
    finalizer: Option<Pattern>,
    pub relation: Relation,
    /// The other's kind, where the object does not state it.
    kind: Option<String>,
    kind_from: Option<FieldPath>,
    pub name_from: FieldPath,
    /// By default the other is in the same namespace, or in none.
    pub namespace_from: Option<FieldPath>,
}

impl<'de> Deserialize<'de> for LinkRule {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let rule = Self::deserialize(deserializer)?;
        if rule.kind.is_none() && rule.kind_from.is_none() {
            return Err(serde::de::Error::custom("a link needs kind or kindFrom"));
        }
        if rule.groups.is_empty() && rule.finalizer.is_none() {
            return Err(serde::de::Error::custom("a link needs groups or finalizer"));
        }
        Ok(rule)
    }
}

impl LinkRule {
    pub fn applies_to(&self, object: &Object) -> bool {
        is_of_types(&object.id, &self.groups, &self.kinds)
            && self
                .finalizer
                .as_ref()
                .is_none_or(|wanted| object.finalizers.iter().any(|name| wanted.matches(name)))
    }

    /// The kind of the object that this one names.
    pub fn kind<'a>(&'a self, object: &'a Object) -> Option<&'a str> {
        let stated = self
            .kind_from
            .as_ref()
            .and_then(|path| object.at(path).first().copied());
        stated.or(self.kind.as_deref())
    }

    /// The paths that must be kept. Labels always are.
    pub(super) fn paths(&self) -> impl Iterator<Item = &FieldPath> {
        let paths = [&self.name_from]
            .into_iter()
            .chain(&self.kind_from)
            .chain(&self.namespace_from);
        paths.filter(|path| path.label().is_none())
    }
}

/// What a program with no finalizer makes for load balancers, and removes only when it next looks.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trail {
    /// The thing, as a noun.
    pub leaves: String,
    /// Where a Service, an Ingress or a Gateway names it.
    pub ids: Vec<FieldPath>,
    /// How long the program may take to notice.
    pub seconds: u64,
}
