//! The audit log and the backups. A write is on disk here before it is sent.

mod appliable;
pub mod backup;
mod disk;
pub mod leaks;
pub mod read;
mod record;

use std::collections::BTreeSet;

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use jiff::Timestamp;
use serde_json::Value;

pub use disk::{Disk, open_private};
use disk::{Files, open_for_append};
pub use record::{Actor, Closing, Entry, Intent, Record, WriteResult};

use crate::error::{Error, Result};

/// A request that can say what it is, without any whole object.
pub trait Recordable {
    fn record(&self) -> Value;
}

/// A write whose intent record has been synced. Only the journal makes one, and sending it uses it up.
pub struct Journaled<W> {
    write: W,
    seq: u64,
}

/// What is left of a journaled write: the right to record what came of it.
pub struct Receipt {
    seq: u64,
}

impl<W> Journaled<W> {
    pub fn spend(self) -> (W, Receipt) {
        (self.write, Receipt { seq: self.seq })
    }
}

/// A write with what is to be said of it, and the objects to save first.
pub struct Draft<'a, W> {
    pub write: W,
    /// The journal fills in its request and its backups.
    pub intent: Intent,
    pub copies: &'a [Value],
    /// Whether `log backup` offers the copies.
    pub restorable: bool,
}

/// One run's part of the log. Nothing is appended until the first write.
pub struct Journal {
    path: PathBuf,
    disk: Box<dyn Disk>,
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

pub fn local_user() -> Option<String> {
    whoami::username().ok().or_else(|| std::env::var("USER").ok())
}

pub fn default_path() -> Result<PathBuf> {
    let base = etcetera::choose_base_strategy()
        .map_err(|_| Error::new("there is no home folder for the audit log").hint("pass --audit-log FILE"))?;
    Ok(base.state_dir().unwrap_or_else(|| base.data_dir()).join("unwedge").join("audit.jsonl"))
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
        record::head(&log, &path)?;
        let disk = Files { log, backups: None, backups_path: backup::path(&path, run) };
        Ok(Self::on(Box::new(disk), path, run, actor, keep_secrets))
    }

    pub fn on(disk: Box<dyn Disk>, path: PathBuf, run: &str, actor: Actor, keep_secrets: bool) -> Self {
        Self {
            path,
            disk,
            run: run.into(),
            actor,
            keep_secrets,
            seq: 0,
            last_hash: String::new(),
            open: BTreeSet::new(),
            broken: false,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_started(&self) -> bool {
        self.seq > 0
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
        self.disk.append_log(&text, sync).map_err(|error| unwritable(&self.path, &error))?;
        self.broken = false;
        Ok(())
    }

    /// Syncs the copies and then the intents of several writes, at the cost of one sync each.
    pub fn intend<W: Recordable>(&mut self, drafts: Vec<Draft<W>>) -> Result<Vec<Journaled<W>>> {
        let mut writes = Vec::new();
        let mut saved = String::new();
        let mut entries = Vec::new();
        for Draft { write, mut intent, copies, restorable } in drafts {
            intent.request = write.record();
            writes.push(write);
            for copy in copies {
                let line = backup::line(copy, &intent.action, restorable, self.keep_secrets);
                intent.backups.push(record::digest(&line));
                saved.extend([&line, "\n"]);
            }
            entries.push(Entry::Intent(Box::new(intent)));
        }
        if !saved.is_empty() {
            self.disk
                .append_backups(&saved)
                .map_err(|error| unwritable(&backup::path(&self.path, &self.run), &error))?;
        }
        let first = self.seq + 1;
        self.record(entries, true)?;
        self.open.extend(first..=self.seq);
        Ok(writes.into_iter().zip(first..).map(|(write, seq)| Journaled { write, seq }).collect())
    }

    /// Records what came of a write. The next intent, or the end of the run, syncs it.
    pub fn conclude(&mut self, receipt: Receipt, result: WriteResult, message: Option<String>) -> Result<()> {
        self.open.remove(&receipt.seq);
        self.record([Entry::Outcome { intent: receipt.seq, result, message }], false)
    }

    /// Ends the run's chain. Writes that were cut off are recorded as of unknown outcome.
    pub fn close(&mut self, exit: u8, closing: Closing) -> Result<()> {
        if !self.is_started() && closing.cleaned.is_empty() {
            return Ok(());
        }
        let cut_off = std::mem::take(&mut self.open).into_iter().map(|intent| Entry::Outcome {
            intent,
            result: WriteResult::Unknown,
            message: Some("the run ended before an answer came".into()),
        });
        self.record(cut_off.chain([Entry::End { exit, closing: closing.into() }]), true)
    }
}
