//! One line of the audit log. docs/formats.md specifies it; fields may be added, but never changed.

use std::io::Read;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};
use crate::model::{ClusterId, Leak, ObjectRef};

pub const FORMAT: u32 = 1;
const RECORD_START: &str = r#"{"format":"#;
const HASH_KEY: &str = ",\"hash\":\"";

/// Who did it, where and why. Every record repeats this, so that one line found by a search stands alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Actor {
    /// The unwedge command, such as `fix`.
    pub command: String,
    pub local_user: Option<String>,
    pub cluster_user: Option<String>,
    pub cluster: ClusterId,
    pub reason: Option<String>,
    /// The file of the saved plan that it applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    /// The provider IDs of a few of the cluster's nodes, which show its cloud and account.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub witnesses: Vec<String>,
}

/// A write that is about to be sent, with why and on whose consent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    pub action: String,
    pub summary: String,
    pub object: ObjectRef,
    pub consent: String,
    pub needs: Vec<String>,
    pub evidence: Vec<String>,
    pub request: Value,
    pub leaks: Vec<Leak>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub destroys: Vec<Leak>,
    /// The SHA-256 of each line that this write added to the run's backup file.
    pub backups: Vec<String>,
}

/// What came of a write, as the log has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum WriteResult {
    Done,
    /// The object had gone or changed, and was left alone.
    Skipped,
    Failed,
    /// No answer came; the write may have happened.
    #[serde(other)]
    Unknown,
}

/// What the last record of a run says besides the exit code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Closing {
    /// The targets that were seen gone or emptied, and the others.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finished: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unfinished: Vec<String>,
    /// What the run left behind that no single write accounts for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub leaks: Vec<Leak>,
    /// What its writes destroyed, as far as its last observation showed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub destroys: Vec<Leak>,
    /// What `empty` was to remove, and is still there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remaining: Vec<Leak>,
    /// The dead webhooks and APIs that the run only went around.
    #[serde(rename = "stillDown", skip_serializing_if = "Vec::is_empty")]
    pub still_down: Vec<String>,
    /// Earlier leaks that somebody has cleaned up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cleaned: Vec<Leak>,
    /// Earlier leaks that a check has found in their cloud.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<Sighting>,
}

/// A leak, with the account in which it was found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub leak: Leak,
    pub account: String,
}

/// What a record says: a write is intended, it has an outcome, or the run ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Entry {
    Intent(Box<Intent>),
    Outcome {
        intent: u64,
        result: WriteResult,
        message: Option<String>,
    },
    End {
        exit: u8,
        #[serde(flatten)]
        closing: Box<Closing>,
    },
}

/// One line of the log, without the hash that `seal` ends it with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub run: String,
    pub seq: u64,
    pub time: Timestamp,
    #[serde(flatten)]
    pub entry: Entry,
    #[serde(flatten)]
    pub actor: Actor,
    /// The hash of the record before it in the file, whichever run's. Only the first of those appended together has it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub after: String,
    /// The hash of the run's previous record; empty in its first.
    pub prev: String,
}

/// The start of a file, and whether a record or the start of a torn one is in it. That is `None` if nothing is.
fn peek(file: impl Read, path: &Path) -> Result<(Vec<u8>, Option<bool>)> {
    let mut head = Vec::new();
    file.take(1 << 20)
        .read_to_end(&mut head)
        .map_err(|error| unreadable(path, &error))?;
    let text = String::from_utf8_lossy(&head);
    let mut lines = text
        .lines()
        .map(|line| line.trim_matches(['\u{feff}', '\0', ' ']))
        .filter(|line| line.len() > 1)
        .peekable();
    let has_record = lines.peek().is_some().then(|| lines.any(looks_like_record));
    Ok((head, has_record))
}

/// Reads the start of a file, which must be a log or empty.
pub fn head(file: impl Read, path: &Path) -> Result<Vec<u8>> {
    match peek(file, path)? {
        (_, Some(false)) => Err(
            Error::new(format!("{} is not an audit log", path.display()))
                .hint("pass another file with --audit-log"),
        ),
        (head, _) => Ok(head),
    }
}

/// An empty file counts if it is called like a log: a run that writes nothing leaves one.
pub fn is_log(path: &Path) -> Result<bool> {
    let file = std::fs::File::open(path).map_err(|error| unreadable(path, &error))?;
    Ok(peek(file, path)?
        .1
        .unwrap_or(path.extension().is_some_and(|ending| ending == "jsonl")))
}

pub fn unreadable(path: &Path, error: &std::io::Error) -> Error {
    Error::new(format!(
        "cannot read the audit log {}: {error}",
        path.display()
    ))
}

/// A line of a backup file has a `format` too, but also says whether it is `redacted`.
fn looks_like_record(line: &str) -> bool {
    RECORD_START.starts_with(line)
        || (line.starts_with(RECORD_START) && !line.contains(r#""redacted":"#))
        || (line.contains(r#""seq""#) && line.contains(r#""run""#))
}

pub fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

impl Record {
    /// The line, and its hash. The hash covers the bytes before it, so checking needs no canonical JSON.
    pub fn seal(&self) -> serde_json::Result<(String, String)> {
        let mut head = serde_json::to_string(self)?;
        head.pop();
        let hash = digest(&head);
        Ok((format!("{head}{HASH_KEY}{hash}\"}}"), hash))
    }
}

/// The hash that a line states, and whether the line's content has it.
pub fn stated_hash(line: &str) -> Option<(&str, bool)> {
    let (head, tail) = line.rsplit_once(HASH_KEY)?;
    let stated = tail.strip_suffix("\"}")?;
    Some((stated, digest(head) == stated))
}
