//! What the audit log and its backups know of a rescue's subject.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::Rescue;
use crate::cluster::Archive;
use crate::diagnose::rescue::{Deed, Past, is_held};
use crate::error::{Error, Result};
use crate::journal::Intent;
use crate::journal::backup::{self, Copy};
use crate::journal::read::Log;
use crate::journal::traces::{SAVE, Trace, Traces};
use crate::model::{RESCUING_ANNOTATION, Target, TargetState};
use crate::report::words;

/// Where nothing shows which deletion is meant, an unfinished rescue is gone on with only if it is this young.
const FRESH: SignedDuration = SignedDuration::from_hours(24);
/// Only so many of the latest other runs are opened, to see whether they are about this deletion.
const RECENT_RUNS: usize = 5;

/// What the audit log knows of the subject.
#[derive(Default)]
pub(super) struct Recalled {
    /// The copies of the rescue that `--run` names, which come before all others.
    pub named: Vec<Copy>,
    /// Those of the unfinished rescues of this deletion, and the revision of their history if one had it whole.
    pub rescued: Vec<Copy>,
    pub revision: Option<u64>,
    /// Those of a rescue that was still rebuilding the subject when this deletion began.
    pub interrupted: Vec<Copy>,
    /// Those of each other run that had a hand in the deletion, oldest first.
    pub others: Vec<Vec<Copy>>,
}

fn save_of<'t>(trace: &'t Trace, target: &Target) -> Option<&'t Intent> {
    trace
        .intents()
        .find(|intent| intent.action == SAVE && Target::from(&intent.object) == *target)
}

fn note_deeds(past: &mut Past, trace: &Trace, is_ours: bool) {
    for (intent, is_done) in trace.writes.values() {
        past.note(&Deed {
            action: &intent.action,
            object: &intent.object,
            // A removal is a JSON Patch that tests the uid, and then the entry.
            finalizer: intent.request["body"][1]["value"].as_str(),
            has_leaks: !intent.leaks.is_empty(),
            is_certain: *is_done,
            is_ours,
        });
    }
}

impl<A: Archive> Rescue<'_, A> {
    pub(super) fn traces(&self) -> Result<Vec<Trace>> {
        let log = self
            .order
            .log
            .as_deref()
            .map(Log::read)
            .transpose()?
            .flatten();
        let traces = Traces::new(&self.order.cluster, &self.order.subject.namespace);
        log.map_or(Ok(Vec::new()), |log| traces.read(&log))
    }

    fn copies(&self, trace: &Trace) -> Result<Vec<Copy>> {
        match &self.order.log {
            Some(log) if trace.intents().any(|intent| !intent.backups.is_empty()) => {
                backup::copies(log, &trace.run, &self.order.keys)
            }
            _ => Ok(Vec::new()),
        }
    }

    pub(super) fn recall(&mut self, traces: &[Trace], old_uid: Option<&str>) -> Result<Recalled> {
        let target = self.order.subject.target();
        let is_finished = |trace: &Trace| trace.is_finished && save_of(trace, &target).is_some();
        let since = traces
            .iter()
            .rposition(is_finished)
            .map_or(0, |last| last + 1);
        let mut recalled = Recalled::default();
        let mut ours = BTreeSet::from([self.order.run.as_str()]);
        let saves = traces
            .iter()
            .skip(since)
            .filter_map(|trace| Some((trace, save_of(trace, &target)?)));
        let mut uid = old_uid;
        if let Some((trace, save)) = saves.clone().next_back().filter(|_| uid.is_none()) {
            // If what it made has gone too, that was another deletion. A creation with no answer may never have arrived.
            let has_rebuilt = trace.writes.values().any(|(intent, is_done)| {
                intent.action == "create" && (*is_done || Target::from(&intent.object) != target)
            });
            let is_superseded = has_rebuilt && self.subject_now().is_none();
            if Timestamp::now().duration_since(trace.time) < FRESH && !is_superseded {
                uid = Some(&save.object.uid);
            } else if self.order.named_run.is_none() {
                self.suggested_run = Some(trace.run.clone());
            }
        }
        let rebuilt = self
            .subject_now()
            .and_then(|now| now.annotation(RESCUING_ANNOTATION));
        for (trace, save) in saves {
            let saved = Some(save.object.uid.as_str());
            if saved == uid {
                recalled.revision = recalled.revision.or(save.request["revision"].as_u64());
                recalled.rescued.extend(self.saved_by(trace)?);
            } else if saved == rebuilt {
                recalled.interrupted.extend(self.saved_by(trace)?);
            } else {
                continue;
            }
            ours.insert(&trace.run);
        }
        let named = self.named_run(traces)?;
        if let Some(named) = named.filter(|named| named.is_rescue) {
            let same =
                save_of(named, &target).filter(|save| uid.is_none_or(|uid| uid == save.object.uid));
            recalled.revision = recalled
                .revision
                .or(same.and_then(|save| save.request["revision"].as_u64()));
            recalled.named = self.saved_by(named)?;
            ours.insert(&named.run);
        }
        for trace in traces {
            let is_ours = ours.contains(trace.run.as_str());
            note_deeds(&mut self.past, trace, is_ours);
            let mut reasons = trace.intents().flat_map(|intent| &intent.evidence);
            if is_ours && reasons.any(|reason| reason == words::PASS_OVERDUE) {
                self.progress.pass.note_overdue();
            }
        }

        let others: Vec<&Trace> = traces.iter().filter(|trace| !trace.is_rescue).collect();
        for (position, &trace) in others.iter().enumerate() {
            let is_named = named.is_some_and(|named| named.run == trace.run);
            if !is_named && position + RECENT_RUNS < others.len() {
                continue;
            }
            // Another run's backups may have been cleared away, which matters only if it was asked for.
            let copies = if is_named {
                self.copies(trace)?
            } else {
                self.copies(trace).unwrap_or_default()
            };
            let subject = copies.iter().filter(|copy| {
                copy.object["kind"] == target.kind.as_str()
                    && copy.object["metadata"]["name"] == target.name.as_str()
            });
            let has_deleted = trace
                .intents()
                .any(|intent| intent.action == "delete" && Target::from(&intent.object) == target);
            let mut deleted = subject.filter(|copy| {
                has_deleted || copy.object["metadata"]["deletionTimestamp"].is_string()
            });
            if is_named
                || deleted
                    .clone()
                    .any(|copy| copy.object["metadata"]["uid"].as_str() == uid)
            {
                recalled.others.push(copies);
            } else if uid.is_none() && named.is_none() && deleted.next().is_some() {
                self.suggested_run = Some(trace.run.clone());
            }
        }
        Ok(recalled)
    }

    fn saved_by(&self, rescue: &Trace) -> Result<Vec<Copy>> {
        let mut copies = self.copies(rescue)?;
        copies.retain(|copy| copy.action == SAVE);
        Ok(copies)
    }

    /// An earlier rescue that has saved one of these claims with another volume, which is still held. The latest claim
    /// is then likely an empty one that took its place, and was deleted to make room.
    pub(super) fn run_with_older_disk(&self, traces: &[Trace]) -> Option<String> {
        let mut older = BTreeSet::new();
        for volume in self
            .present
            .items
            .values()
            .filter(|item| is_held(&item.whole))
        {
            let claim = self
                .order
                .subject
                .claim_of(&volume.object)
                .filter(|claim| self.present.state_of(claim) != TargetState::Active);
            let name = volume.object.id.name.as_str();
            if claim
                .and_then(|claim| self.saved.items.get(&claim))
                .is_some_and(|claim| claim.whole["spec"]["volumeName"] != name)
            {
                older.insert(name);
            }
        }
        let is_older = |copy: &Copy| {
            copy.object["spec"]["volumeName"]
                .as_str()
                .is_some_and(|name| older.contains(name))
        };
        let mut rescues = traces
            .iter()
            .filter(|trace| trace.is_rescue && !older.is_empty());
        let found = rescues.rfind(|trace| {
            self.saved_by(trace)
                .is_ok_and(|copies| copies.iter().any(is_older))
        });
        found.map(|trace| trace.run.clone())
    }

    fn named_run<'t>(&self, traces: &'t [Trace]) -> Result<Option<&'t Trace>> {
        let Some(name) = &self.order.named_run else {
            return Ok(None);
        };
        let mut earlier = traces.iter().filter(|trace| trace.run != self.order.run);
        let found = earlier.rfind(|trace| name == "last" || trace.run.starts_with(name));
        found.map(Some).ok_or_else(|| {
            Error::new(format!(
                "the audit log has no run \"{name}\" that wrote in namespace {} of this cluster",
                self.order.subject.namespace
            ))
            .hint("`unwedge log list` shows its runs, and --audit-log names another log")
        })
    }

    pub(super) fn not_deleted(&self) -> Error {
        let target = self.order.subject.target();
        let name = if target.is_namespace() {
            format!("namespace {target}")
        } else {
            target.to_string()
        };
        Error::usage(format!(
            "{name} is not being deleted, and nothing of an earlier one is left to bring back"
        ))
        .hint("check the name and --context; for one claim in it, name pvc/NAME with -n")
    }

    /// What is there and is not being deleted is rescued only where it has taken the place of another.
    pub(super) fn check_deleted(
        &self,
        traces: &[Trace],
        old_uid: Option<&str>,
        recalled: &Recalled,
    ) -> Result<()> {
        let Some(live) = self.subject_now().filter(|now| !now.is_deleting()) else {
            return Ok(());
        };
        if live.annotation(RESCUING_ANNOTATION).is_some() || !recalled.named.is_empty() {
            return Ok(());
        }
        let target = self.order.subject.target();
        let mut finished = traces
            .iter()
            .filter(|trace| trace.is_finished)
            .filter_map(|trace| save_of(trace, &target));
        let was_rescued = finished.any(|save| Some(save.object.uid.as_str()) == old_uid);
        let was_never_deleted = recalled
            .others
            .iter()
            .flatten()
            .any(|copy| copy.object["metadata"]["uid"] == live.id.uid.as_str());
        let mut volumes = self
            .present
            .items
            .values()
            .filter(|item| self.order.subject.claim_of(&item.object).is_some());
        let has_held =
            volumes.any(|volume| is_held(&volume.whole)) || !self.assessment.writes.is_empty();
        let has_predecessor = old_uid.is_some()
            || has_held
            || !recalled.rescued.is_empty()
            || !recalled.others.is_empty();
        if was_rescued || was_never_deleted || !has_predecessor {
            return Err(self.not_deleted());
        }
        Ok(())
    }
}
