//! Reads the values of flags and arguments.

use std::time::Duration;

use crate::error::Result;

pub fn spell(duration: Duration) -> String {
    humantime::format_duration(duration)
        .to_string()
        .replace(' ', "")
}

/// `90s`, `1h30m`, or a number of seconds as kubectl takes it.
pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);
    let parsed = text
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text));
    parsed
        .ok()
        .filter(|duration| *duration <= LONGEST)
        .ok_or_else(|| "write a duration such as 30s, 5m or 1h30m".into())
}

pub fn not_empty(text: &str) -> Result<String, String> {
    if text.trim().is_empty() {
        Err("it is empty; is a variable unset?".into())
    } else {
        Ok(text.into())
    }
}

pub fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text
        .split_once('=')
        .filter(|(key, _)| !key.is_empty())
        .ok_or("write KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

/// The name in `ns/NAME`, however that is spelt.
pub fn prefixed_namespace(text: &str) -> Option<&str> {
    let (kind, name) = text.split_once('/')?;
    ["ns", "namespace", "namespaces"]
        .contains(&kind.to_lowercase().as_str())
        .then_some(name)
}

pub fn namespace_name(text: &str) -> Result<String, String> {
    let name = not_empty(prefixed_namespace(text).unwrap_or(text))?;
    let valid = name.len() <= 63
        && !name.starts_with('-')
        && name
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if valid {
        Ok(name)
    } else {
        Err("a namespace's name has only lower-case letters, digits and '-'".into())
    }
}
