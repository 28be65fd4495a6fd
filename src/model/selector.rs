//! Label selectors, matched here so that they work on files as on a cluster.

use std::collections::BTreeSet;
use std::str::FromStr;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector, SelectorExt};
use serde::Deserialize;

use super::labels::Labels;

fn matches(selector: &Selector, labels: &Labels) -> bool {
    selector.matches(
        &labels
            .iter()
            .map(|(key, value)| (key.into(), value.into()))
            .collect(),
    )
}

/// Whether a selector from an object's spec matches. One that cannot be understood is taken to match.
pub fn selects(selector: &LabelSelector, labels: &Labels) -> bool {
    Selector::try_from(selector.clone()).map_or(true, |selector| matches(&selector, labels))
}

/// A selector as kubectl's `-l` takes it. It is never empty, so never matches everything by accident.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct LabelQuery {
    text: String,
    selector: Selector,
    /// Its `key=value` terms, which rule most objects out at little cost.
    required: Vec<(String, String)>,
}

impl LabelQuery {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.required
            .iter()
            .all(|(key, value)| labels.get(key) == Some(value))
            && matches(&self.selector, labels)
    }
}

impl TryFrom<String> for LabelQuery {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl FromStr for LabelQuery {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err(
                "the selector is empty and would match everything; is a variable unset?".into(),
            );
        }
        let mut expressions = Vec::new();
        let mut required = Vec::new();
        for term in split_terms(text) {
            let Some(expression) = expression(term.trim()) else {
                return Err(format!(
                    "cannot read `{term}`; write key=value, key!=value, key, !key or key in (a,b)"
                ));
            };
            if let Expression::Equal(key, value) = &expression {
                required.push((key.clone(), value.clone()));
            }
            expressions.push(expression);
        }
        Ok(Self {
            text: text.into(),
            required,
            selector: expressions.into_iter().collect(),
        })
    }
}

/// Splits at each comma that is not inside a set, as that of `key in (a,b)` is.
fn split_terms(text: &str) -> impl Iterator<Item = &str> {
    let mut in_set = false;
    text.split(move |c| {
        in_set = c == '(' || (in_set && c != ')');
        c == ',' && !in_set
    })
}

fn word(text: &str) -> Option<String> {
    let text = text.trim();
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        .then(|| text.to_owned())
}

fn key(text: &str) -> Option<String> {
    word(text).filter(|key| !key.is_empty())
}

fn expression(term: &str) -> Option<Expression> {
    if let Some((head, list)) = term.split_once('(') {
        let values: BTreeSet<_> = list
            .strip_suffix(')')?
            .split(',')
            .map(key)
            .collect::<Option<_>>()?;
        return match head.trim().rsplit_once(' ')? {
            (name, "in") => Some(Expression::In(key(name)?, values)),
            (name, "notin") => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    if let Some((name, value)) = term.split_once("!=") {
        // `env!=$UNSET` would match nearly every namespace.
        return Some(Expression::NotEqual(key(name)?, key(value)?));
    }
    if let Some((name, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
        return Some(Expression::Equal(key(name)?, word(value)?));
    }
    match term.strip_prefix('!') {
        Some(name) => Some(Expression::DoesNotExist(key(name)?)),
        None => Some(Expression::Exists(key(term)?)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn matches(query: &str) -> Result<bool, String> {
        let labels: Labels = serde_json::from_str(r#"{"env": "dev", "a.io/team": "x"}"#).unwrap();
        query
            .parse::<LabelQuery>()
            .map(|query| query.matches(&labels))
    }

    #[test]
    fn reads_every_kubectl_form() {
        for yes in [
            "env=dev",
            "env == dev",
            "env!=prod",
            "a.io/team",
            "!tier",
            "env in (qa, dev),a.io/team=x",
        ] {
            assert_eq!(matches(yes), Ok(true), "{yes}");
        }
        for no in [
            "env=",
            "env=prod",
            "env notin (dev)",
            "!env",
            "env=dev,tier",
        ] {
            assert_eq!(matches(no), Ok(false), "{no}");
        }
    }

    #[test]
    fn refuses_what_an_unset_variable_leaves() {
        for bad in [
            "",
            " ",
            ",",
            "=dev",
            "env=dev,",
            "env!=",
            "env in ()",
            "!",
            "env in (a",
        ] {
            assert!(matches(bad).is_err(), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn an_accepted_selector_always_has_a_condition(text in "[a-z=!,() é]{0,12}") {
            prop_assert!(text.parse::<LabelQuery>().map_or(true, |query| !query.selector.selects_all()));
        }
    }
}
