//! The audit log and the backups. A write is on disk here before it is sent.
//!
//! The formats of both are here, with all that writes them, reads them back and keeps the secret
//! values in them sealed. Nothing here talks to a cluster or knows what a write means: `execute`
//! says what to record.

mod appliable;
pub mod backup;
mod confidential;
mod disk;
pub mod keys;
pub mod leaks;
pub mod read;
mod record;
mod seal;
pub mod traces;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use backup::{Original, Packer};
#[cfg(test)]
pub use disk::Lines;
pub use disk::{Disk, open_private};
use disk::{Files, NoDisk, open_for_append};
use etcetera::BaseStrategy;
use jiff::Timestamp;
pub use keys::Secrecy;
pub use record::{Actor, Closing, Entry, Intent, Record, Sighting, WriteResult, is_log};
pub use seal::PrivateKey;
use serde_json::Value;

use crate::error::{Error, Result};

/// A request that can say what it is, without any whole object.
pub trait Recordable {
    fn record(&self) -> Value;
}

/// A write whose intent record has been synced, or an urgent one whose could not be. Only the journal makes one, and
/// sending it uses it up.
pub struct Journaled<W> {
    write: W,
    receipt: Receipt,
}

/// What is left of a journaled write: the right to record what came of it.
pub struct Receipt {
    /// `None` if there is no intent record.
    seq: Option<u64>,
    is_urgent: bool,
}

impl<W> Journaled<W> {
    pub fn spend(self) -> (W, Receipt) {
        (self.write, self.receipt)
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
    /// What the write lets others delete. `log backup` offers these.
    pub freed: Vec<Value>,
    /// It takes a temporary change back, which is worse left undone than unrecorded.
    pub is_urgent: bool,
}

/// One run's part of the log. Nothing is appended until the first write.
pub struct Journal {
    path: PathBuf,
    disk: Box<dyn Disk>,
    run: String,
    pub actor: Actor,
    pub packer: Packer,
    /// The log lacks an urgent write, in whole or in part.
    pub has_unrecorded: bool,
    seq: u64,
    last_hash: String,
    /// Intents that have no outcome yet.
    open: BTreeSet<u64>,
    /// After a failed append the chain on disk is unknown, so nothing more is recorded or written.
    broken: bool,
}

pub fn local_user() -> Option<String> {
    whoami::username()
        .ok()
        .or_else(|| std::env::var("USER").ok())
}

pub fn default_path() -> Result<PathBuf> {
    let base = etcetera::choose_base_strategy().map_err(|_| {
        Error::new("there is no home folder for the audit log").hint("pass --audit-log FILE")
    })?;
    Ok(base
        .state_dir()
        .unwrap_or_else(|| base.data_dir())
        .join("unwedge")
        .join("audit.jsonl"))
}

fn unwritable(path: &Path, error: &dyn std::fmt::Display) -> Error {
    Error::new(format!(
        "cannot write the audit log {}: {error}",
        path.display()
    ))
    .hint("nothing is changed without a record; free some space, or pass --audit-log FILE")
}

impl Journal {
    pub fn open(path: PathBuf, run: &str, actor: Actor, secrecy: Secrecy) -> Result<Self> {
        let log = open_for_append(&path).map_err(|error| unwritable(&path, &error))?;
        if !log.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Err(unwritable(&path, &"it is not a regular file"));
        }
        record::head(&log, &path)?;
        let disk = Files {
            log,
            backups: None,
            backups_path: backup::path(&path, run),
        };
        Ok(Self::on(Box::new(disk), path, run, actor, secrecy))
    }

    /// One that records nothing, and so permits only urgent writes.
    pub fn unavailable(run: &str) -> Self {
        Self::on(
            Box::new(NoDisk),
            PathBuf::new(),
            run,
            Actor::default(),
            Secrecy::Omitted,
        )
    }

    pub fn on(
        disk: Box<dyn Disk>,
        path: PathBuf,
        run: &str,
        actor: Actor,
        secrecy: Secrecy,
    ) -> Self {
        Self {
            path,
            disk,
            run: run.into(),
            actor,
            packer: Packer::new(secrecy),
            has_unrecorded: false,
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
        // It stays set if the append fails.
        self.broken = true;
        let mut entries = entries.into_iter();
        let Self {
            disk,
            run,
            actor,
            seq,
            last_hash,
            ..
        } = self;
        // The disk calls this under its lock, when the last line of a shared log is known.
        let mut lines = |last_in_file: &str| {
            let (mut text, mut after) = (String::new(), last_in_file.to_owned());
            for entry in entries.by_ref() {
                *seq += 1;
                let record = Record {
                    format: record::FORMAT,
                    run: run.clone(),
                    seq: *seq,
                    time: Timestamp::now(),
                    actor: actor.clone(),
                    entry,
                    after: std::mem::take(&mut after),
                    prev: std::mem::take(last_hash),
                };
                let (line, hash) = record.seal()?;
                *last_hash = hash;
                text.extend([&line, "\n"]);
            }
            Ok(text)
        };
        disk.append_log(&mut lines, sync)
            .map_err(|error| unwritable(&self.path, &error))?;
        self.broken = false;
        Ok(())
    }

    /// Syncs the copies and then the intents of several writes, at the cost of one sync each.
    pub fn intend<W: Recordable>(&mut self, drafts: Vec<Draft<W>>) -> Result<Vec<Journaled<W>>> {
        let first = match self.record_intents(&drafts) {
            Ok(first) => Some(first),
            Err(_) if drafts.iter().all(|draft| draft.is_urgent) => None,
            Err(error) => return Err(error),
        };
        let mut journaled = Vec::new();
        for (draft, index) in drafts.into_iter().zip(0..) {
            let receipt = Receipt {
                seq: first.map(|first| first + index),
                is_urgent: draft.is_urgent,
            };
            journaled.push(Journaled {
                write: draft.write,
                receipt,
            });
        }
        Ok(journaled)
    }

    /// Returns the number of the first record.
    fn record_intents<W: Recordable>(&mut self, drafts: &[Draft<W>]) -> Result<u64> {
        let mut originals = Vec::new();
        for draft in drafts {
            let action = &draft.intent.action;
            originals.extend(draft.copies.iter().map(|object| Original {
                object,
                action,
                restorable: draft.restorable,
            }));
            originals.extend(draft.freed.iter().map(|object| Original {
                object,
                action,
                restorable: true,
            }));
        }
        let mut digests = self.back_up(&originals)?.into_iter();
        let mut entries = Vec::new();
        for draft in drafts {
            let backups = digests
                .by_ref()
                .take(draft.copies.len() + draft.freed.len())
                .collect();
            entries.push(Entry::Intent(Box::new(Intent {
                request: draft.write.record(),
                backups,
                ..draft.intent.clone()
            })));
        }
        let first = self.seq + 1;
        self.record(entries, true)?;
        self.open.extend(first..=self.seq);
        Ok(first)
    }

    /// Backs objects up with no write. `log backup` offers the `restorable` ones, and not the `others`.
    pub fn save(&mut self, intent: Intent, restorable: &[&Value], others: &[&Value]) -> Result<()> {
        let mut originals = Vec::new();
        for (objects, restorable) in [(restorable, true), (others, false)] {
            originals.extend(objects.iter().map(|object| Original {
                object,
                action: &intent.action,
                restorable,
            }));
        }
        let backups = self.back_up(&originals)?;
        let done = Entry::Outcome {
            intent: self.seq + 1,
            result: WriteResult::Done,
            message: None,
        };
        self.record(
            [Entry::Intent(Box::new(Intent { backups, ..intent })), done],
            true,
        )
    }

    /// Syncs the copies, and returns the hash of each.
    fn back_up(&mut self, originals: &[Original]) -> Result<Vec<String>> {
        let lines = self.packer.lines(originals)?;
        if !lines.is_empty() {
            self.disk
                .append_backups(&(lines.join("\n") + "\n"))
                .map_err(|error| unwritable(&backup::path(&self.path, &self.run), &error))?;
        }
        Ok(lines.iter().map(|line| record::digest(line)).collect())
    }

    /// Records what came of a write. The next intent, or the end of the run, syncs it.
    pub fn conclude(
        &mut self,
        receipt: Receipt,
        result: WriteResult,
        message: Option<String>,
    ) -> Result<()> {
        if let Some(intent) = receipt.seq {
            self.open.remove(&intent);
            let entry = Entry::Outcome {
                intent,
                result,
                message,
            };
            let recorded = self.record([entry], false);
            if recorded.is_ok() || !receipt.is_urgent {
                return recorded;
            }
        }
        self.has_unrecorded = true;
        Ok(())
    }

    /// Ends the run's chain. Writes that were cut off are recorded as of unknown outcome.
    pub fn close(&mut self, exit: u8, closing: Closing) -> Result<()> {
        if !self.is_started() && closing.cleaned.is_empty() && closing.seen.is_empty() {
            return Ok(());
        }
        let cut_off = std::mem::take(&mut self.open)
            .into_iter()
            .map(|intent| Entry::Outcome {
                intent,
                result: WriteResult::Unknown,
                message: Some("the run ended before an answer came".into()),
            });
        let end = Entry::End {
            exit,
            closing: closing.into(),
        };
        self.record(cut_off.chain([end]), true)
    }
}
