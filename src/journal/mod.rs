//! The audit log and the backups. A write is on disk here before it is sent.

pub mod backup;
pub mod read;
mod record;

use std::collections::BTreeSet;
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use jiff::Timestamp;
use serde_json::Value;

pub use record::{Actor, Entry, Intent, Record, WriteResult};

use crate::error::{Error, Result};

/// Proof that an intent record has been synced. Only the journal makes one, and no write is sent without one.
pub struct Receipt {
    seq: u64,
}

/// An intent, with the objects to save before it is acted on.
pub struct Pending<'a> {
    pub intent: Intent,
    pub copies: Vec<&'a Value>,
}

/// One run's part of the log. Nothing is appended until the first write.
pub struct Journal {
    path: PathBuf,
    log: File,
    backups: Option<File>,
    run: String,
    pub actor: Actor,
    keep_secrets: bool,
    seq: u64,
    last_hash: String,
    /// Intents that have no outcome yet.
    open: BTreeSet<u64>,
    /// After a failed append the chain on disk is unknown, so nothing more is recorded or written.
    broken: bool,
}

pub fn default_path() -> Result<PathBuf> {
    let base = etcetera::choose_base_strategy()
        .map_err(|_| Error::new("there is no home folder for the audit log").hint("pass --audit-log FILE"))?;
    Ok(base.state_dir().unwrap_or_else(|| base.data_dir()).join("unwedge").join("audit.jsonl"))
}

/// Opens a file that only its owner may read, creating its folders likewise.
pub fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let mut folders = DirBuilder::new();
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folders.recursive(true).create(folder)?;
    let file = options.create(true).open(path)?;
    // A new file survives a crash only once its folder is synced. Not every platform can open a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(file)
}

fn open_for_append(path: &Path) -> io::Result<File> {
    open_private(path, OpenOptions::new().read(true).append(true))
}

/// Appends whole lines under a lock, since runs may share a log. A torn last line is ended first.
fn append(mut file: &File, text: &str, sync: bool) -> io::Result<()> {
    file.lock()?;
    let mut write = || {
        let mut last = *b"\n";
        if file.metadata()?.len() > 0 {
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
        }
        if last != *b"\n" {
            file.write_all(b"\n")?;
        }
        file.write_all(text.as_bytes())
    };
    let written = write();
    file.unlock()?;
    written?;
    if sync { file.sync_data() } else { Ok(()) }
}

fn unwritable(path: &Path, error: &dyn std::fmt::Display) -> Error {
    Error::new(format!("cannot write the audit log {}: {error}", path.display()))
        .hint("nothing is changed without a record; free some space, or pass --audit-log FILE")
}

impl Journal {
    pub fn open(path: PathBuf, run: &str, actor: Actor, keep_secrets: bool) -> Result<Self> {
        let log = open_for_append(&path).map_err(|error| unwritable(&path, &error))?;
        if !log.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Err(unwritable(&path, &"it is not a regular file"));
        }
        let (run, last_hash, open) = (run.into(), String::new(), BTreeSet::new());
        Ok(Self { path, log, backups: None, run, actor, keep_secrets, seq: 0, last_hash, open, broken: false })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_started(&self) -> bool {
        self.seq > 0
    }

    pub fn has_writes_in_flight(&self) -> bool {
        !self.open.is_empty()
    }

    fn record(&mut self, entries: impl IntoIterator<Item = Entry>, sync: bool) -> Result<()> {
        if self.broken {
            return Err(unwritable(&self.path, &"an earlier record failed"));
        }
        self.broken = true;
        let mut text = String::new();
        for entry in entries {
            self.seq += 1;
            let record = Record {
                format: record::FORMAT,
                run: self.run.clone(),
                seq: self.seq,
                time: Timestamp::now(),
                actor: self.actor.clone(),
                entry,
                prev: std::mem::take(&mut self.last_hash),
            };
            let (line, hash) = record.seal().map_err(|error| unwritable(&self.path, &error))?;
            self.last_hash = hash;
            text.extend([&line, "\n"]);
        }
        append(&self.log, &text, sync).map_err(|error| unwritable(&self.path, &error))?;
        self.broken = false;
        Ok(())
    }

    fn save(&mut self, text: &str) -> Result<()> {
        let path = backup::path(&self.path, &self.run);
        let file = match self.backups.take() {
            Some(file) => file,
            None => open_for_append(&path).map_err(|error| unwritable(&path, &error))?,
        };
        append(self.backups.insert(file), text, true).map_err(|error| unwritable(&path, &error))
    }

    /// Syncs the copies and then the intents of several writes, at the cost of one sync each.
    pub fn intend(&mut self, writes: Vec<Pending>) -> Result<Vec<Receipt>> {
        let mut saved = String::new();
        let mut entries = Vec::new();
        for Pending { mut intent, copies } in writes {
            for copy in copies {
                let line = backup::line(copy, &intent.action, self.keep_secrets);
                intent.backups.push(record::digest(&line));
                saved.extend([&line, "\n"]);
            }
            entries.push(Entry::Intent(Box::new(intent)));
        }
        if !saved.is_empty() {
            self.save(&saved)?;
        }
        let first = self.seq + 1;
        self.record(entries, true)?;
        self.open.extend(first..=self.seq);
        Ok((first..=self.seq).map(|seq| Receipt { seq }).collect())
    }

    /// Records what came of a write. The next intent, or the end of the run, syncs it.
    pub fn conclude(&mut self, receipt: Receipt, result: WriteResult, message: Option<String>) -> Result<()> {
        self.open.remove(&receipt.seq);
        self.record([Entry::Outcome { intent: receipt.seq, result, message }], false)
    }

    /// Ends the run's chain. Writes that were cut off are recorded as of unknown outcome.
    pub fn close(&mut self, exit: u8) -> Result<()> {
        if !self.is_started() {
            return Ok(());
        }
        let cut_off = std::mem::take(&mut self.open).into_iter().map(|intent| Entry::Outcome {
            intent,
            result: WriteResult::Unknown,
            message: Some("the run ended before an answer came".into()),
        });
        self.record(cut_off.chain([Entry::End { exit }]), true)
    }
}
