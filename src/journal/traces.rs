//! What earlier runs did on one cluster that bears on a rescue.

use std::collections::BTreeMap;

use super::leaks::identity;
use super::read::Log;
use super::record::{Entry, Intent, Record, WriteResult};
use crate::error::Result;
use crate::model::ClusterId;

/// The `action` of the record that a rescue's backups belong to.
pub const SAVE: &str = "save";

/// One run, with those of its writes that were made or may have been.
pub struct Trace {
    pub run: String,
    /// Of its first record, by the local clock.
    pub time: jiff::Timestamp,
    pub is_rescue: bool,
    /// It saw a target through.
    pub is_finished: bool,
    /// By their numbers, each with whether it is known to have been made.
    pub writes: BTreeMap<u64, (Intent, bool)>,
}

impl Trace {
    pub fn intents(&self) -> impl Iterator<Item = &Intent> {
        self.writes.values().map(|(intent, _)| intent)
    }
}

/// Gathers the traces of a cluster's runs in one namespace, record by record.
pub struct Traces<'a> {
    cluster: &'a ClusterId,
    namespace: &'a str,
    /// Oldest first.
    pub runs: Vec<Trace>,
}

impl<'a> Traces<'a> {
    pub fn new(cluster: &'a ClusterId, namespace: &'a str) -> Self {
        Self {
            cluster,
            namespace,
            runs: Vec::new(),
        }
    }

    pub fn read(mut self, log: &Log) -> Result<Vec<Trace>> {
        log.each(|record| self.add(record))?;
        Ok(self.runs)
    }

    pub fn add(&mut self, record: Record) {
        if identity(&record.actor.cluster) != identity(self.cluster) {
            return;
        }
        let known = self.runs.iter_mut().rfind(|trace| trace.run == record.run);
        match (record.entry, known) {
            (Entry::Intent(intent), _)
                if intent.object.namespace_or_self() != Some(self.namespace) => {}
            (Entry::Intent(intent), Some(trace)) => {
                _ = trace.writes.insert(record.seq, (*intent, false))
            }
            (Entry::Intent(intent), None) => self.runs.push(Trace {
                run: record.run,
                time: record.time,
                is_rescue: record.actor.command == "rescue",
                is_finished: false,
                writes: [(record.seq, (*intent, false))].into(),
            }),
            (Entry::Outcome { intent, result, .. }, Some(trace)) => match result {
                WriteResult::Done => {
                    _ = trace
                        .writes
                        .entry(intent)
                        .and_modify(|(_, is_done)| *is_done = true)
                }
                WriteResult::Skipped | WriteResult::Failed => _ = trace.writes.remove(&intent),
                WriteResult::Unknown => {}
            },
            (Entry::End { closing, .. }, Some(trace)) => {
                trace.is_finished = !closing.finished.is_empty()
            }
            (Entry::Outcome { .. } | Entry::End { .. }, None) => {}
        }
    }
}
