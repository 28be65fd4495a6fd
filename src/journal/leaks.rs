//! What the runs of some logs have left behind, less what has been cleaned up since.

use std::collections::{BTreeMap, BTreeSet};

use std::path::Path;
use std::rc::Rc;

use jiff::Timestamp;

use super::read::Log;
use super::record::{Entry, Record, WriteResult};
use crate::error::Result;
use crate::model::{ClusterId, Leak, Target};

/// A leak that nobody has cleaned up, with the run that left it.
#[derive(Debug)]
pub struct Outstanding {
    pub leak: Leak,
    pub run: String,
    pub time: Timestamp,
    pub cluster: ClusterId,
    /// The provider IDs of some of that cluster's nodes.
    pub witnesses: Vec<String>,
    /// The account in which a check has found it.
    pub seen_in: Option<String>,
    /// A rescue has made its object again, which may have taken it back.
    pub is_rescued: bool,
    pub log: Rc<Path>,
}

/// When a record was written.
#[derive(Clone, Copy)]
struct Stamp {
    log: usize,
    position: usize,
    time: Timestamp,
}

impl Stamp {
    /// Within one log the order of the lines decides, since its writers' clocks may differ.
    fn is_after(self, other: Self) -> bool {
        if self.log == other.log {
            self.position >= other.position
        } else {
            self.time >= other.time
        }
    }
}

/// What tells one cluster from another, whatever its context is called.
pub fn identity(cluster: &ClusterId) -> Option<&String> {
    cluster.uid.as_ref().or(cluster.server.as_ref())
}

/// The leaks in the records so far, and what cancels them.
#[derive(Default)]
struct Tally {
    /// By the run and the number of the record that has them. A write counts until it is known not to have happened.
    leaks: BTreeMap<(String, u64), Vec<(Stamp, Outstanding)>>,
    /// The uids that were deleted, likewise.
    deleted: BTreeMap<(String, u64), String>,
    /// Each time that one was said to be cleaned up.
    cleaned: BTreeMap<Leak, Vec<Stamp>>,
    seen_in: BTreeMap<Leak, String>,
    /// Each time that a rescue wrote to an object, with its cluster.
    rescued: BTreeMap<(Option<String>, Target), Vec<Stamp>>,
    position: usize,
}

impl Tally {
    fn add(&mut self, record: Record, log: usize, path: &Rc<Path>) {
        let Record {
            run,
            seq,
            time,
            entry,
            actor,
            ..
        } = record;
        self.position += 1;
        let stamp = Stamp {
            log,
            position: self.position,
            time,
        };
        let leaks = match entry {
            Entry::Intent(intent) => {
                if intent.action == "delete" {
                    self.deleted
                        .insert((run.clone(), seq), intent.object.uid.clone());
                }
                if actor.command == "rescue" {
                    let object = (
                        identity(&actor.cluster).cloned(),
                        Target::from(&intent.object),
                    );
                    self.rescued.entry(object).or_default().push(stamp);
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
                    self.cleaned.entry(leak).or_default().push(stamp);
                }
                self.seen_in.extend(
                    closing
                        .seen
                        .into_iter()
                        .map(|seen| (seen.leak, seen.account)),
                );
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
                witnesses: actor.witnesses.clone(),
                seen_in: None,
                is_rescued: actor.command == "rescue",
                log: path.clone(),
            };
            found.push((stamp, left));
        }
        self.leaks.insert((run, seq), found);
    }
}

/// Gravest first, and then newest.
pub fn outstanding(logs: &[Log]) -> Result<Vec<Outstanding>> {
    let mut tally = Tally::default();
    for (index, log) in logs.iter().enumerate() {
        let path = log.path.as_path().into();
        log.each(|record| tally.add(record, index, &path))?;
    }
    let deleted: BTreeSet<&String> = tally.deleted.values().collect();
    let mut open = Vec::new();
    for (stamp, mut left) in tally.leaks.into_values().flatten() {
        left.seen_in = tally.seen_in.get(&left.leak).cloned();
        let object = (
            identity(&left.cluster).cloned(),
            Target::from(&left.leak.from),
        );
        let mut rescues = tally.rescued.get(&object).into_iter().flatten();
        left.is_rescued |= rescues.any(|rescue| rescue.is_after(stamp));
        let leak = &left.leak;
        let is_cleared = leak.what.starts_with("stranded ") && deleted.contains(&leak.from.uid);
        // A cleanup counts only for what was left before it.
        let is_cleaned = tally
            .cleaned
            .get(leak)
            .into_iter()
            .flatten()
            .any(|cleanup| cleanup.is_after(stamp));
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
