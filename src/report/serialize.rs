//! JSON and YAML that are safe to print on a terminal.

use serde::Serialize;

use crate::error::{Error, Result};
use crate::model::text::is_unprintable;

/// JSON leaves some characters raw that a terminal would act on. They occur only inside strings.
pub fn json(value: &impl Serialize) -> Result<String> {
    let text = serde_json::to_string_pretty(value)
        .map_err(|error| Error::new(format!("cannot write JSON: {error}")))?;
    let mut safe = String::with_capacity(text.len() + 1);
    for c in text.chars().chain(['\n']) {
        if c != '\n' && is_unprintable(c) {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)))
        } else {
            safe.push(c)
        }
    }
    Ok(safe)
}

pub fn yaml(value: &impl Serialize) -> Result<String> {
    let text = serde_saphyr::to_string(value)
        .map_err(|error| Error::new(format!("cannot write YAML: {error}")))?;
    // JSON is YAML too, and can escape anything.
    if text.contains(|c| c != '\n' && is_unprintable(c)) {
        json(value)
    } else {
        Ok(text)
    }
}
