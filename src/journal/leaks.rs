//! What all the runs of a log have left behind, less what has been cleaned up since.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::read::Log;
use super::record::{Entry, Record, WriteResult};
use crate::error::Result;
use crate::model::{ClusterId, Leak};

/// A leak that nobody has cleaned up, with the run that left it.
#[derive(Debug, Serialize)]
pub struct Outstanding {
    #[serde(flatten)]
    pub leak: Leak,
    pub run: String,
    pub time: Timestamp,
    pub cluster: ClusterId,
}

/// What tells one cluster from another, whatever its context is called.
pub fn identity(cluster: &ClusterId) -> Option<&String> {
    cluster.uid.as_ref().or(cluster.server.as_ref())
}

/// The leaks in the records so far, and what cancels them.
#[derive(Default)]
struct Tally {
    /// By the run and the number of the record that has them. A write counts until it is known not to have happened.
    leaks: BTreeMap<(String, u64), Vec<(usize, Outstanding)>>,
    /// The uids that were deleted, likewise.
    deleted: BTreeMap<(String, u64), String>,
    /// The position at which each was last said to be cleaned up.
    cleaned: BTreeMap<Leak, usize>,
    position: usize,
}

impl Tally {
    fn add(&mut self, record: Record) {
        let Record {
            run,
            seq,
            time,
            entry,
            actor,
            ..
        } = record;
        self.position += 1;
        let leaks = match entry {
            Entry::Intent(intent) => {
                if intent.action == "delete" {
                    self.deleted
                        .insert((run.clone(), seq), intent.object.uid.clone());
                }
                intent.leaks
            }
            Entry::Outcome {
                intent,
                result: WriteResult::Skipped | WriteResult::Failed,
                ..
            } => {
                self.deleted.remove(&(run.clone(), intent));
                self.leaks.remove(&(run, intent));
                return;
            }
            Entry::Outcome { .. } => return,
            Entry::End { closing, .. } => {
                for leak in closing.cleaned {
                    self.cleaned.insert(leak, self.position);
                }
                closing.leaks
            }
        };
        if leaks.is_empty() {
            return;
        }
        let mut found = Vec::new();
        for leak in leaks {
            let left = Outstanding {
                leak,
                run: run.clone(),
                time,
                cluster: actor.cluster.clone(),
            };
            found.push((self.position, left));
        }
        self.leaks.insert((run, seq), found);
    }
}

/// Gravest first, and then newest.
pub fn outstanding(log: &Log) -> Result<Vec<Outstanding>> {
    let mut tally = Tally::default();
    log.each(|record| tally.add(record))?;
    let deleted: BTreeSet<&String> = tally.deleted.values().collect();
    let mut open = Vec::new();
    for (position, left) in tally.leaks.into_values().flatten() {
        let leak = &left.leak;
        let is_cleared = leak.what.starts_with("stranded ") && deleted.contains(&leak.from.uid);
        // A cleanup counts only for what was left before it.
        let is_cleaned = tally.cleaned.get(leak).is_some_and(|at| *at >= position);
        if !is_cleared && !is_cleaned {
            open.push(left);
        }
    }
    open.sort_by(|a, b| (a.leak.class, &b.run, &a.leak).cmp(&(b.leak.class, &a.run, &b.leak)));
    // A write that got no answer may have been made again.
    let mut seen = BTreeSet::new();
    open.retain(|left| seen.insert(left.leak.clone()));
    Ok(open)
}
