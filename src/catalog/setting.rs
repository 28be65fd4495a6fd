//! Tests of an object's fields, as catalogs and rules write them.

use serde::Deserialize;

use crate::model::{FieldPath, HIDDEN, Object};

/// A field and the value that it must have.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FieldIs {
    pub path: FieldPath,
    pub is: String,
}

/// A setting of an object that decides whether its cleanup deletes anything.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", remote = "Self")]
pub struct Setting {
    pub path: FieldPath,
    is: Option<String>,
    is_not: Option<Vec<String>>,
    contains: Option<String>,
    /// The annotation of the namespace that counts where the path has no value. `{group}` is the object's API group.
    pub(super) inherits: Option<String>,
}

impl<'de> Deserialize<'de> for Setting {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let setting = Self::deserialize(deserializer)?;
        let tests = [
            setting.is.is_some(),
            setting.is_not.is_some(),
            setting.contains.is_some(),
        ];
        if tests.into_iter().filter(|given| *given).count() != 1 {
            let path = setting.path.as_str();
            return Err(serde::de::Error::custom(format!(
                "{path} needs one of is, isNot and contains"
            )));
        }
        Ok(setting)
    }
}

impl Setting {
    /// `None` if the object was read without this path.
    fn holds(&self, object: &Object, namespace: Option<&Object>) -> Option<bool> {
        let mut values: Vec<&str> = object
            .fields
            .get(self.path.as_str())?
            .iter()
            .map(String::as_str)
            .collect();
        if values.is_empty()
            && let Some((key, namespace)) = self.inherits.as_ref().zip(namespace)
        {
            values.extend(namespace.annotation(&key.replace("{group}", &object.id.resource.group)));
        }
        Some(self.accepts(&values))
    }

    fn accepts(&self, values: &[&str]) -> bool {
        if let Some(excluded) = &self.is_not {
            let has_excluded = excluded
                .iter()
                .any(|value| values.contains(&value.as_str()));
            return !values.is_empty() && !has_excluded;
        }
        if let Some(part) = &self.contains {
            return values.iter().any(|value| value.contains(part));
        }
        self.is
            .as_deref()
            .is_some_and(|wanted| values.contains(&wanted))
    }

    /// The merge patch that turns off a setting of the form `…true`, and leaves the rest of its field as it is.
    pub fn turning_off(&self, object: &Object) -> Option<serde_json::Value> {
        let on = self.contains.as_ref()?;
        let off = format!("{}false", on.strip_suffix("true")?);
        let value = object.value(self.path.as_str())?;
        // Writing back a value whose credential was hidden would destroy that.
        let is_whole = self.path.is_single() && !value.contains(HIDDEN);
        is_whole.then(|| self.path.patch(value.replace(on, &off).into()))
    }

    /// A setting that was not read is neither known to be on nor known to be off.
    pub(super) fn is_on(&self, object: &Object, namespace: Option<&Object>) -> bool {
        self.holds(object, namespace) == Some(true)
    }

    pub(super) fn is_off(&self, object: &Object, namespace: Option<&Object>) -> bool {
        self.holds(object, namespace) == Some(false)
    }
}
