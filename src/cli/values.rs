//! Reads the values of flags and arguments.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::run::Selection;

pub fn spell(duration: Duration) -> String {
    humantime::format_duration(duration).to_string().replace(' ', "")
}

/// `90s`, `1h30m`, or a number of seconds as kubectl takes it.
pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);
    let parsed = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    parsed
        .ok()
        .filter(|duration| *duration <= LONGEST)
        .ok_or_else(|| "write a duration such as 30s, 5m or 1h30m".into())
}

pub fn not_empty(text: &str) -> Result<String, String> {
    if text.trim().is_empty() { Err("it is empty; is a variable unset?".into()) } else { Ok(text.into()) }
}

pub fn namespace_name(text: &str) -> Result<String, String> {
    let name = not_empty(text)?;
    let valid = name.len() <= 63
        && !name.starts_with('-')
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if valid { Ok(name) } else { Err("a namespace's name has only lower-case letters, digits and '-'".into()) }
}

/// Namespaces, or one `TYPE/NAME`.
pub fn selection(words: &[String], namespace: Option<&String>) -> Result<Selection> {
    let plain = |word: &str| {
        word.split_once('/')
            .filter(|(kind, _)| ["ns", "namespace", "namespaces"].contains(&kind.to_lowercase().as_str()))
            .map_or(word, |(_, name)| name)
            .to_owned()
    };
    let words: Vec<String> = words.iter().map(|word| plain(word)).collect();
    match (words.iter().find_map(|word| word.split_once('/')), words.len()) {
        (Some((spelling, name)), 1)
            if !spelling.is_empty() && !matches!(name, "" | "." | "..") && !name.contains('/') =>
        {
            Ok(Selection::Objects { named: vec![(spelling.into(), name.into())], namespace: namespace.cloned() })
        }
        (Some(_), _) => {
            Err(Error::usage("name namespaces, or one object as TYPE/NAME").hint("for example: widget/w0 -n shop"))
        }
        (None, _) if namespace.is_some() => {
            Err(Error::usage("-n goes with TYPE/NAME").hint("name a namespace without -n"))
        }
        (None, _) => {
            let name = |word: &String| {
                namespace_name(word).map_err(|why| Error::usage(format!("\"{word}\" cannot be a target: {why}")))
            };
            Ok(Selection::Namespaces(words.iter().map(name).collect::<Result<_>>()?))
        }
    }
}
