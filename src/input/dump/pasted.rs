//! Picks the documents out of text that was copied from a terminal or a ticket, with whatever stood around them.
//!
//! This has to guess where a document ends, so it is used only on a file that is not JSON or YAML as a whole.

use std::collections::BTreeSet;

use serde::de::IgnoredAny;

use crate::input::source::is_json;

/// A longer text was not pasted, and is not worth a second copy in memory.
const MAX_PASTED_BYTES: usize = 16 << 20;
/// `kubectl cluster-info dump` puts these around the pods' logs, which may hold anything.
const LOGS: [&str; 2] = ["==== START logs for ", "==== END logs for "];
/// What kubectl's own messages begin with, and a YAML key could.
const MESSAGES: [&str; 5] = ["Warning:", "warning:", "error:", "Error:", "Name:"];

/// Which parser a document is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Json,
    Yaml,
    /// The output of `kubectl describe`.
    Description,
}

/// A part of the text that looks like one document.
pub struct Document<'t> {
    pub lines_above: usize,
    pub text: &'t str,
    pub form: Form,
}

/// The documents of a text, in order.
pub struct Documents<'t> {
    rest: &'t str,
    lines_above: usize,
    /// The lines so far that belong to no document.
    pub stray_lines: usize,
}

/// A web page or a chat leaves no-break spaces in a text, and `cat` leaves the byte-order mark of each file.
pub fn clean_up(text: &mut String) {
    if text.len() < MAX_PASTED_BYTES {
        *text = text.replace('\u{a0}', " ").replace('\u{feff}', "");
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn key(line: &str) -> Option<&str> {
    let (key, rest) = line.split_once(':')?;
    let is_word = !key.is_empty()
        && key
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./\"'<".contains(c));
    (is_word
        && rest.chars().next().is_none_or(char::is_whitespace)
        && !MESSAGES.iter().any(|start| line.starts_with(start)))
    .then_some(key)
}

fn is_filler(line: &str) -> bool {
    line.is_empty() || line.starts_with(['#', '%']) || line.starts_with("---") || line == "..."
}

/// The length of a YAML document. Output that was appended in a loop has no `---`, so a key that comes again ends it.
fn yaml_length(text: &str) -> usize {
    let (base, mut keys) = (indent(text), BTreeSet::new());
    let is_flow = text.trim_start().starts_with(['{', '[']);
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        let content = line.trim();
        let is_inside = content.is_empty() || content.starts_with('#') || indent(line) > base;
        let is_item = content == "-" || content.starts_with("- ");
        let is_bracket = is_flow && (length == 0 || content.starts_with(['}', ']']));
        let belongs = is_inside
            || (indent(line) == base
                && (is_item || is_bracket || key(content).is_some_and(|key| keys.insert(key))));
        if !belongs {
            break;
        }
        length += line.len();
    }
    length
}

/// A description has blank lines and headings of its own, so it lasts until something else begins.
fn description_length(text: &str) -> usize {
    let base = indent(text);
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        let content = line.trim();
        let is_field = content.starts_with(char::is_uppercase) && !content.starts_with("Name:");
        if length > 0 && !content.is_empty() && indent(line) <= base && !is_field {
            break;
        }
        length += line.len();
    }
    length
}

/// The length of a JSON value. One that is damaged lasts until the line of its fault.
fn json_length(text: &str) -> usize {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Err(error)) => text
            .split_inclusive('\n')
            .take(error.line().max(1))
            .map(str::len)
            .sum(),
        Some(Ok(_)) | None => values.byte_offset(),
    }
}

/// The document that a text begins with, if it begins with one, and its length.
fn leading_document(text: &str) -> Option<(Form, usize)> {
    let head = text.trim_start_matches([' ', '\t']);
    if head.starts_with(['{', '[']) && is_json(head) {
        return Some((Form::Json, json_length(text)));
    }
    if head.starts_with("Name:") {
        return Some((Form::Description, description_length(text)));
    }
    let line = first_line(text);
    // Kubernetes' fields begin in lower case, and a sentence such as "See: ..." does not.
    let first_key = key(line.trim().trim_start_matches(['-', ' ', '{']));
    if line.trim() == "{" || first_key.is_some_and(|key| !key.starts_with(char::is_uppercase)) {
        return Some((Form::Yaml, yaml_length(text).max(line.len())));
    }
    None
}

fn first_line(text: &str) -> &str {
    text.split_inclusive('\n').next().unwrap_or(text)
}

impl<'t> Documents<'t> {
    pub fn of(text: &'t str) -> Self {
        Self {
            rest: text,
            lines_above: 0,
            stray_lines: 0,
        }
    }

    fn take_bytes(&mut self, length: usize) -> &'t str {
        let (taken, rest) = self
            .rest
            .split_at_checked(length.max(1))
            .unwrap_or((self.rest, ""));
        self.rest = rest;
        self.lines_above += taken.matches('\n').count();
        taken
    }
}

impl<'t> Iterator for Documents<'t> {
    type Item = Document<'t>;

    fn next(&mut self) -> Option<Document<'t>> {
        while !self.rest.is_empty() {
            if let Some((form, length)) = leading_document(self.rest) {
                return Some(Document {
                    lines_above: self.lines_above,
                    text: self.take_bytes(length),
                    form,
                });
            }
            let line = first_line(self.rest);
            self.stray_lines += usize::from(!is_filler(line.trim()));
            if line.trim_start().starts_with(LOGS[0]) {
                self.take_bytes(self.rest.find(LOGS[1]).unwrap_or(self.rest.len()));
            } else {
                self.take_bytes(line.len());
            }
        }
        None
    }
}
