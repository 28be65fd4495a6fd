//! Reads a file as text, however it was saved, and parses it within fixed limits.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::string::FromUtf8Error;

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

const MOST_BYTES: usize = 512 << 20;
const MOST_DEPTH: usize = 100;
const MOST_ALIAS_EVENTS: usize = 1_000_000;

/// The text of a file, with `\n` line ends and no byte-order mark.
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
    let size = file.metadata().map_err(|error| unreadable(&name, &error))?.len();
    Ok((name, Box::new(file), size))
}

pub(super) fn yaml_options() -> serde_saphyr::Options {
    // The file's size bounds everything but nesting and aliases.
    let mut options = serde_saphyr::options! {
        // A snippet could show a Secret's value or a token.
        with_snippet: false,
        strict_booleans: true,
        budget: serde_saphyr::budget! {
            max_depth: MOST_DEPTH,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_documents: usize::MAX,
            max_total_scalar_bytes: MOST_BYTES,
            max_total_comment_bytes: MOST_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    options.alias_limits.max_total_replayed_events = MOST_ALIAS_EVENTS;
    options
}

impl Source {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let (name, reader, size) = open(path)?;
        Self::drain(&name, reader, size)
    }

    /// `size` is how long the content says it is, or 0.
    pub(super) fn drain(name: &str, reader: impl Read, size: u64) -> Result<Self> {
        let too_large = || {
            Error::new(format!("{name} is larger than {} MiB", MOST_BYTES >> 20))
                .hint("split it, or leave out what is not needed")
        };
        let mut bytes =
            Vec::with_capacity(usize::try_from(size).ok().filter(|size| *size <= MOST_BYTES).ok_or_else(too_large)?);
        reader.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| unreadable(name, &error))?;
        if bytes.len() > MOST_BYTES {
            return Err(too_large());
        }
        Self::decode(name, bytes)
    }

    pub fn decode(name: &str, bytes: Vec<u8>) -> Result<Self> {
        let (encoding, _) = Encoding::for_bom(&bytes).unwrap_or(match bytes[..] {
            [1..=255, 0, ..] => (UTF_16LE, 0),
            [0, 1..=255, ..] => (UTF_16BE, 0),
            _ => (UTF_8, 0),
        });
        let transcode = |bytes: Vec<u8>| {
            let mut decoder = encoding.new_decoder_without_bom_handling();
            let mut text =
                String::with_capacity(decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(0));
            let (result, _) = decoder.decode_to_string_without_replacement(&bytes, &mut text, true);
            (text, result)
        };
        // A large file is never in memory twice.
        let utf8 =
            if encoding == UTF_8 { String::from_utf8(bytes).map_err(FromUtf8Error::into_bytes) } else { Err(bytes) };
        let (mut text, result) = utf8.map_or_else(transcode, |text| (text, DecoderResult::InputEmpty));
        if text.contains('\r') && !text.contains('\n') {
            text = text.replace('\r', "\n");
        }
        if text.contains('\r') || text.contains('\u{feff}') {
            // Files joined with `cat` have a mark at the start of each part.
            let mut at_start = true;
            text.retain(|c| {
                let kept = c != '\r' && !(at_start && c == '\u{feff}');
                at_start = c == '\n' || (at_start && !kept);
                kept
            });
        }
        // JSON has no comments, but editors let people write them. No JSON string spans lines, so none is cut.
        let is_comment = |line: &str| line.trim_start().starts_with("//");
        let first = text.lines().find(|line| !is_comment(line) && !line.trim().is_empty());
        if first.is_some_and(|line| line.trim_start().starts_with(['{', '['])) && text.lines().any(is_comment) {
            text = text.lines().flat_map(|line| [if is_comment(line) { "" } else { line }, "\n"]).collect();
        }
        let source = Self { name: name.into(), text };
        match result {
            DecoderResult::InputEmpty => Ok(source),
            _ => Err(source
                .error_at(source.line_of(source.text.len()), format!("this is not {} text", encoding.name()))
                .hint("save the file as UTF-8")),
        }
    }

    pub fn built_in(name: &str, text: &str) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    fn line_of(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
    }

    pub fn error(&self, message: impl Display) -> Error {
        Error::new(format!("{}: {message}", self.name))
    }

    pub fn error_at(&self, line: usize, message: impl Display) -> Error {
        Error::new(format!("{}, line {line}: {message}", self.name))
    }

    /// Every document that is not empty. JSON values may follow each other without `---`, as `cat` leaves them.
    pub fn documents<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        if !self.looks_like_json() {
            return self.yaml();
        }
        let json = serde_json::Deserializer::from_str(&self.text).into_iter().collect::<Result<_, _>>();
        json.or_else(|error| {
            let json_error = self.error_at(error.line(), &error);
            if error.is_syntax() { self.yaml().map_err(|_| json_error) } else { Err(json_error) }
        })
    }

    /// As kubectl reads a kubeconfig: `yes` and `on` are booleans too, and of a key that is there twice the last counts.
    pub fn lax_documents<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let mut options = yaml_options();
        (options.strict_booleans, options.duplicate_keys) = (false, serde_saphyr::DuplicateKeyPolicy::LastWins);
        serde_saphyr::from_str_multiple_with_options(&self.text, options)
            .or_else(|error| if self.looks_like_json() { self.documents() } else { Err(self.yaml_error(0, &error)) })
    }

    fn looks_like_json(&self) -> bool {
        self.text.trim_start().starts_with(['{', '['])
    }

    fn yaml<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        serde_saphyr::from_str_multiple_with_options(&self.text, yaml_options())
            .map_err(|error| self.yaml_error(0, &error))
    }

    /// For an error in the part of the text that has this many lines above it.
    pub(super) fn yaml_error(&self, above: usize, error: &serde_saphyr::Error) -> Error {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        match error.location() {
            Some(location) => {
                let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(what, _)| what);
                self.error_at(above + location.line() as usize, message)
            }
            None => self.error(message),
        }
    }

    pub fn toml<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| match error.span() {
            Some(span) => self.error_at(self.line_of(span.start), error.message()),
            None => self.error(error.message()),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn parse(bytes: &[u8]) -> Result<Vec<Value>, String> {
        Source::decode("f", bytes.into()).and_then(|source| source.documents()).map_err(|error| error.message)
    }

    #[test]
    fn every_way_of_saving_gives_the_same_documents() {
        let text = "---\n# note\n---\nbase: &b {x: é}\ncopy:\n  <<: *b\n---\n";
        let expected = Ok(vec![json!({"base": {"x": "é"}, "copy": {"x": "é"}})]);
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), windows.as_bytes(), &little, &big, &little[2..]] {
            assert_eq!(parse(bytes), expected);
        }
    }

    #[test]
    fn comment_lines_in_json_are_passed_over() {
        assert_eq!(parse(b"// a\n{\n  // b\n  \"url\": \"https://c\"\n}"), Ok(vec![json!({"url": "https://c"})]));
    }

    #[test]
    fn a_lax_reading_does_not_blame_what_it_allows() {
        for allowed in ["a: yes\nb: no", "a: true\na: false"] {
            let source = Source::built_in("f", &format!("{allowed}\nc: [1]\n"));
            let error = source.lax_documents::<std::collections::BTreeMap<String, bool>>().unwrap_err();
            assert!(error.message.starts_with("f, line 3:"), "{error}");
        }
    }

    #[test]
    fn faults_name_their_line() {
        assert!(parse(b"a: 1\nb: \xff\n").unwrap_err().starts_with("f, line 2:"));
        assert!(parse(b"a: 1\nb: 2\na: 3\n").unwrap_err().starts_with("f, line 3:"));
        assert!(parse(b"{\n\"a\": [1\n}").unwrap_err().starts_with("f, line 3:"));
    }

    #[test]
    fn alias_bombs_and_deep_nesting_are_refused() {
        let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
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
