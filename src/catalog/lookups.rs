//! How a leak is looked up in its cloud. lookups.yaml has the entries, and says what their fields mean.

use serde::{Deserialize, Serialize};

use super::pattern::{Pattern, is_of_types};
use crate::error::Result;
use crate::input::Source;
use crate::model::Leak;

/// A cloud whose CLI can be asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Cloud {
    #[strum(to_string = "AWS")]
    Aws,
    #[strum(to_string = "Google Cloud")]
    Google,
    #[strum(to_string = "Azure")]
    Azure,
}

/// One kind of thing in a cloud.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Lookup {
    pub cloud: Cloud,
    /// Regular expressions.
    pub ids: Vec<String>,
    #[serde(default)]
    groups: Vec<Pattern>,
    #[serde(default)]
    kinds: Vec<String>,
    driver: Option<Pattern>,
    #[serde(default)]
    pub only_on_its_nodes: bool,
    #[serde(default)]
    pub beside_nodes: bool,
    #[serde(default)]
    pub has_namesakes: bool,
    #[serde(default)]
    pub sight: Vec<Question>,
    pub questions: Vec<Question>,
}

/// One call of a cloud's CLI. Its words are quoted as in a shell, and have placeholders such as `{name}`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub ask: String,
    #[serde(default)]
    pub absent: Vec<String>,
    #[serde(default)]
    pub delete: String,
}

impl Lookup {
    /// Only `log leaks` needs them, so they are no part of a `Catalog`.
    pub fn built_in() -> Result<Vec<Self>> {
        let source = Source::built_in("built-in lookups", include_str!("lookups.yaml"));
        Ok(source.yaml::<Vec<Self>>()?.into_iter().flatten().collect())
    }

    /// Whether the leak comes from the right sort of object.
    pub fn is_for_origin_of(&self, leak: &Leak) -> bool {
        let driver = leak.site.driver.as_deref().unwrap_or_default();
        is_of_types(&leak.from, &self.groups, &self.kinds)
            && self
                .driver
                .as_ref()
                .is_none_or(|wanted| wanted.matches(driver))
    }
}
