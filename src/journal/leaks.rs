//! What all the runs of a log have left behind, less what has been cleaned up since.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::read::Log;
use super::record::{Entry, Record, WriteResult};
use crate::error::Result;
use crate::model::{ClusterId, Leak};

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
    fn add(
        &mut self,
        Record {
            run,
            seq,
            time,
            entry,
            actor,
            ..
        }: Record,
    ) {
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
                return drop(self.leaks.remove(&(run, intent)));
            }
            Entry::Outcome { .. } => return,
            Entry::End { closing, .. } => {
                self.cleaned.extend(
                    closing
                        .cleaned
                        .into_iter()
                        .map(|leak| (leak, self.position)),
                );
                closing.leaks
            }
        };
        let found = |leak| {
            (
                self.position,
                Outstanding {
                    leak,
                    run: run.clone(),
                    time,
                    cluster: actor.cluster.clone(),
                },
            )
        };
        if !leaks.is_empty() {
            self.leaks
                .insert((run.clone(), seq), leaks.into_iter().map(found).collect());
        }
    }
}

/// Gravest first, and then newest.
pub fn outstanding(log: &Log) -> Result<Vec<Outstanding>> {
    let mut tally = Tally::default();
    log.each(|record| tally.add(record))?;
    let deleted: BTreeSet<&String> = tally.deleted.values().collect();
    let is_open = |(position, Outstanding { leak, .. }): &(usize, Outstanding)| {
        let is_cleared = leak.what.starts_with("stranded ") && deleted.contains(&leak.from.uid);
        !is_cleared && tally.cleaned.get(leak) < Some(position)
    };
    let mut open: Vec<Outstanding> = tally
        .leaks
        .into_values()
        .flatten()
        .filter(is_open)
        .map(|(_, left)| left)
        .collect();
    open.sort_by(|a, b| (a.leak.class, &b.run, &a.leak).cmp(&(b.leak.class, &a.run, &b.leak)));
    // A write that got no answer may have been made again.
    let mut seen = BTreeSet::new();
    open.retain(|left| seen.insert(left.leak.clone()));
    Ok(open)
}
