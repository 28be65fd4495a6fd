//! Reads a file as text, and parses it within fixed limits.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

const MAX_BYTES: usize = 512 << 20;
const MAX_DEPTH: usize = 100;
const MAX_ALIAS_EVENTS: usize = 1_000_000;

/// The text of a file, without its byte-order mark.
pub struct Source {
    pub name: String,
    pub text: String,
}

pub(super) fn unreadable(name: &str, error: &std::io::Error) -> Error {
    Error::new(format!("cannot read {name}: {error}"))
}

/// A file, or standard input for `-`, with its name and its size if that is known.
pub(super) fn open(path: &Path) -> Result<(String, Box<dyn Read>, u64)> {
    if path == Path::new("-") {
        return Ok(("standard input".into(), Box::new(std::io::stdin()), 0));
    }
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
    let size = file
        .metadata()
        .map_err(|error| unreadable(&name, &error))?
        .len();
    Ok((name, Box::new(file), size))
}

fn too_large(name: &str) -> Error {
    Error::new(format!("{name} is larger than {} MiB", MAX_BYTES >> 20))
        .hint("split it, or leave out what is not needed")
}

fn yaml_options() -> serde_saphyr::Options {
    // The file's size bounds everything but nesting and aliases.
    let mut options = serde_saphyr::options! {
        // A snippet could show a Secret's value or a token.
        with_snippet: false,
        strict_booleans: true,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_documents: usize::MAX,
            max_total_scalar_bytes: MAX_BYTES,
            max_total_comment_bytes: MAX_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    options.alias_limits.max_total_replayed_events = MAX_ALIAS_EVENTS;
    options
}

/// Whether a text begins as JSON does. YAML's flow style, which kubectl prints as `kyaml`, has no quotes on its keys.
pub(super) fn is_json(text: &str) -> bool {
    let mut marks = text.chars().filter(|c| !c.is_whitespace() && *c != '[');
    text.trim_start().starts_with(['{', '['])
        && matches!(
            (marks.next(), marks.next()),
            (Some('{'), Some('"' | '}')) | (Some(']' | '"'), _)
        )
}

impl Source {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let (name, reader, size) = open(path)?;
        Self::decode(&name, reader, size)
    }

    /// UTF-8, or UTF-16 after a byte-order mark. `size` is how long the content says it is, or 0.
    pub fn decode(name: &str, reader: impl Read, size: u64) -> Result<Self> {
        if size > MAX_BYTES as u64 {
            return Err(too_large(name));
        }
        let mut bytes = Vec::with_capacity(size as usize);
        let decoder = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(reader);
        decoder
            .take(MAX_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| unreadable(name, &error))?;
        if bytes.len() > MAX_BYTES {
            return Err(too_large(name));
        }
        let text = String::from_utf8(bytes).map_err(|error| {
            let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
            Error::new(format!("{name}, line {line}: this is not UTF-8 text"))
                .hint("save the file as UTF-8")
        })?;
        if text.contains('\0') {
            return Err(Error::new(format!(
                "{name} has NUL bytes, as UTF-16 without a byte-order mark has"
            ))
            .hint("save the file as UTF-8"));
        }
        Ok(Self {
            name: name.into(),
            text,
        })
    }

    pub fn built_in(name: &str, text: &str) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
        }
    }

    pub fn is_json(&self) -> bool {
        is_json(&self.text)
    }

    pub fn error(&self, message: impl Display) -> Error {
        Error::new(format!("{}: {message}", self.name))
    }

    pub fn error_at(&self, line: usize, message: impl Display) -> Error {
        Error::new(format!("{}, line {line}: {message}", self.name))
    }

    /// Every document that is not empty, of a file that unwedge may have written as JSON or as YAML.
    pub fn documents<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        if self.is_json() {
            self.json()
        } else {
            self.yaml()
        }
    }

    /// Values may follow each other, as `cat` leaves them.
    pub fn json<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let values = serde_json::Deserializer::from_str(&self.text)
            .into_iter()
            .collect::<Result<_, _>>();
        values.map_err(|error| self.json_error(0, &error))
    }

    /// Every document that is not empty. JSON is YAML too.
    pub fn yaml<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.yaml_part(&self.text, 0)
    }

    /// The same for a part of the text that has this many lines above it.
    pub fn yaml_part<T: DeserializeOwned>(&self, part: &str, above: usize) -> Result<Vec<T>> {
        serde_saphyr::from_str_multiple_with_options(part, yaml_options())
            .map_err(|error| self.yaml_error(above, &error))
    }

    /// As kubectl reads a kubeconfig: `yes` and `on` are booleans too, and of a key that is there twice the last counts.
    pub fn lax_yaml<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let mut options = yaml_options();
        options.strict_booleans = false;
        options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
        serde_saphyr::from_str_multiple_with_options(&self.text, options)
            .map_err(|error| self.yaml_error(0, &error))
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| match error.span() {
            Some(span) => {
                self.syntax_error(line_at(self.text.as_bytes(), span.start), error.message())
            }
            None => self.error(error.message()),
        })
    }

    /// For an error in a part of the text that has this many lines above it.
    pub fn json_error(&self, above: usize, error: &serde_json::Error) -> Error {
        self.syntax_error(above + error.line().max(1), &error.to_string())
    }

    fn yaml_error(&self, above: usize, error: &serde_saphyr::Error) -> Error {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        match error.location() {
            Some(location) => self.syntax_error(above + location.line() as usize, &message),
            None => self.error(message),
        }
    }

    /// A parser's own words seldom point to the usual slips, some of which cannot be seen in an editor.
    fn syntax_error(&self, line: usize, message: &str) -> Error {
        let message = message
            .rsplit_once(" at line ")
            .map_or(message, |(what, _)| what);
        for (number, text) in (1..).zip(self.text.lines().take(line)) {
            if let Some(slip) = usual_slip(text) {
                return self.error_at(line, format!("{message}; line {number} {slip}"));
            }
        }
        self.error_at(line, message)
    }
}

fn usual_slip(line: &str) -> Option<&'static str> {
    if line.trim_start().starts_with("//") {
        Some("is a // comment, which neither JSON nor YAML has")
    } else if line.starts_with("```") {
        Some("is a Markdown fence")
    } else if line.contains('\u{a0}') {
        Some("has a no-break space")
    } else if line.contains('\u{feff}') {
        Some("has a byte-order mark, as where two files were joined")
    } else {
        None
    }
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    bytes
        .iter()
        .take(offset)
        .filter(|byte| **byte == b'\n')
        .count()
        + 1
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn parse(bytes: &[u8]) -> Result<Vec<Value>, String> {
        Source::decode("f", bytes, 0)
            .and_then(|source| source.documents())
            .map_err(|error| error.message)
    }

    #[test]
    fn every_way_of_saving_gives_the_same_documents() {
        let text = "---\n# note\n---\nbase: &b {x: é}\ncopy:\n  <<: *b\n---\n";
        let expected = Ok(vec![json!({"base": {"x": "é"}, "copy": {"x": "é"}})]);
        let (windows, old_mac) = (
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
            text.replace('\n', "\r"),
        );
        let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [
            text.as_bytes(),
            windows.as_bytes(),
            old_mac.as_bytes(),
            &little,
            &big,
        ] {
            assert_eq!(parse(bytes), expected);
        }
        assert_eq!(
            parse(b"{a: [1], b: 'c'}"),
            parse(br#"{"a": [1], "b": "c"}"#)
        );
    }

    #[test]
    fn what_is_not_guessed_is_named() {
        for (text, cause) in [
            ("a\0:\0 \x001\0", "UTF-16 without a byte-order mark"),
            ("// a\n{\n\"b\": 1\n}", "line 1 is a // comment"),
            ("{\n\"a\": 1,\n  // b\n\"c\": 1}", "line 3 is a // comment"),
            ("```yaml\na: 1\n```", "line 1 is a Markdown fence"),
            (
                "{\"a\": 1}\n\u{feff}{\"a\": 1}",
                "line 2 has a byte-order mark",
            ),
        ] {
            let error = parse(text.as_bytes()).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_lax_reading_does_not_blame_what_it_allows() {
        for allowed in ["a: yes\nb: no", "a: true\na: false"] {
            let source = Source::built_in("f", &format!("{allowed}\nc: [1]\n"));
            let error = source
                .lax_yaml::<std::collections::BTreeMap<String, bool>>()
                .unwrap_err();
            assert!(error.message.starts_with("f, line 3:"), "{error}");
        }
    }

    #[test]
    fn faults_name_their_line() {
        assert!(
            parse(b"a: 1\nb: \xff\n")
                .unwrap_err()
                .starts_with("f, line 2:")
        );
        assert!(
            parse(b"a: 1\nb: 2\na: 3\n")
                .unwrap_err()
                .starts_with("f, line 3:")
        );
        assert!(
            parse(b"{\n\"a\": [1\n}")
                .unwrap_err()
                .starts_with("f, line 3:")
        );
    }

    #[test]
    fn alias_bombs_and_deep_nesting_are_refused() {
        let levels =
            (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
        assert!(parse(format!("a0: &a0 [x]\n{}", levels.collect::<String>()).as_bytes()).is_err());
        assert!(parse(format!("a: {}{}", "[".repeat(5000), "]".repeat(5000)).as_bytes()).is_err());
        assert!(parse(format!("{}{}", "[".repeat(5000), "]".repeat(5000)).as_bytes()).is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_bytes_parse_or_name_the_file(bytes in prop::collection::vec(any::<u8>(), 0..40)) {
            prop_assert!(parse(&bytes).err().is_none_or(|message| message.starts_with('f')));
        }
    }
}
