//! How a leak is looked up in its cloud. lookups.yaml has the entries, and says what their fields mean.

use serde::{Deserialize, Serialize};

use super::pattern::{Pattern, any_matches, is_of_types};
use crate::error::{Error, Result};
use crate::input::Source;
use crate::model::{Leak, ObjectRef};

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

/// All of lookups.yaml. Only `log leaks` needs it, so it is no part of a `Catalog`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lookups {
    pub origins: Origins,
    pub entries: Vec<Lookup>,
}

/// What a leak and the object that it comes from say about the thing.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Origins {
    any_thing: Vec<Pattern>,
    only_part: Vec<Pattern>,
    cluster_groups: Vec<Pattern>,
    pub full_names: Vec<String>,
    setting_kinds: Vec<Pattern>,
    cloud_groups: Vec<Pattern>,
    thing_kinds: Vec<Pattern>,
}

/// What an object stands for in a cloud.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StandsFor {
    Thing,
    /// Such as a bucket's policy, which has the bucket's name.
    Setting,
    Either,
}

/// How a leak relates to the thing that its identifier names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Portion {
    Whole,
    /// Such as rules on a shared load balancer, or a fault on a machine. It ends when the thing does.
    Part,
    /// Such as a cluster that is known by the address of its load balancer.
    Other,
}

/// One kind of thing in a cloud.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Lookup {
    pub cloud: Cloud,
    called: Vec<String>,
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
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Question {
    pub ask: String,
    #[serde(default)]
    pub by_host: bool,
    #[serde(default)]
    pub absent: Vec<String>,
    #[serde(default)]
    pub delete: String,
}

impl Lookups {
    pub fn built_in() -> Result<Self> {
        let source = Source::built_in("built-in lookups", include_str!("lookups.yaml"));
        let lookups = source.yaml()?.pop();
        lookups.ok_or_else(|| Error::new("the built-in lookups are empty"))
    }
}

impl Origins {
    /// Whether the object's thing was made with the cluster's own login.
    pub fn has_clusters_login(&self, object: &ObjectRef) -> bool {
        any_matches(&self.cluster_groups, &object.resource.group)
    }

    pub fn portion(&self, leak: &Leak, lookup: &Lookup) -> Portion {
        let what = leak.what.to_lowercase();
        let head = what.split_once(" of ").map_or(&*what, |(head, _)| head);
        if any_matches(&self.only_part, &what) {
            Portion::Part
        } else if any_matches(&self.any_thing, &leak.what)
            || lookup.called.iter().any(|word| head.ends_with(word))
        {
            Portion::Whole
        } else {
            Portion::Other
        }
    }

    pub fn stands_for(&self, object: &ObjectRef) -> StandsFor {
        if any_matches(&self.setting_kinds, &object.kind) {
            StandsFor::Setting
        } else if any_matches(&self.cloud_groups, &object.resource.group)
            && !any_matches(&self.thing_kinds, &object.kind)
        {
            StandsFor::Either
        } else {
            StandsFor::Thing
        }
    }
}

impl Lookup {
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
