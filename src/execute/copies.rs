//! Reads the objects that are backed up with a write, besides its own.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::cluster::Api;
use crate::model::{Failure, Noted, ObjectRef};
use crate::plan::Step;

/// The objects that a step strands or destroys without naming them, except those that can never be read.
pub async fn inventory(api: &impl Api, step: &Step) -> Result<Vec<Value>, Failure> {
    let ids = Vec::from_iter(
        step.remedy
            .also_save
            .iter()
            .filter(|id| **id != step.remedy.object),
    );
    let mut copies = Vec::new();
    for read in api.current(&ids).await {
        match read {
            Ok(Some(copy)) => copies.push(copy),
            Err(failure) if !failure.kind.is_lasting() => return Err(failure),
            Ok(None) | Err(_) => {}
        }
    }
    Ok(copies)
}

/// The objects that a run's writes let the control plane or a controller delete. Each is saved once.
#[derive(Default)]
pub struct Freed {
    /// The uids of those that have been read.
    known: BTreeSet<String>,
    /// They go into the backups with the next write.
    unsaved: Vec<Value>,
    /// They can never be read, as for lack of the right.
    pub unreadable: Vec<ObjectRef>,
}

impl Freed {
    /// Fails if one could not be read just now, since it may be the only copy.
    pub async fn read(&mut self, api: &impl Api, steps: &[&Step]) -> Result<(), Failure> {
        let ids = self.unknown(steps);
        if ids.is_empty() {
            return Ok(());
        }
        let mut result = Ok(());
        for (id, copy) in ids.iter().zip(api.current(&ids).await) {
            match copy {
                Err(failure) if !failure.kind.is_lasting() => {
                    result = Err(failure);
                    continue;
                }
                Err(_) => self.unreadable.push((*id).clone()),
                Ok(copy) => self
                    .unsaved
                    .extend(copy.filter(|copy| copy["metadata"]["uid"] == id.uid.as_str())),
            }
            self.known.insert(id.uid.clone());
        }
        result
    }

    /// What these steps let go and has not been read yet, in the order of the uids.
    fn unknown<'s>(&self, steps: &[&'s Step]) -> Vec<&'s ObjectRef> {
        let mut noted = Noted::default();
        let mut wanted: BTreeMap<&String, &ObjectRef> = BTreeMap::new();
        for step in steps {
            let remedy = &step.remedy;
            for id in noted
                .fresh(&remedy.impacts)
                .flat_map(|impact| &impact.frees)
            {
                let is_saved_with_step = *id == remedy.object && remedy.action.profile().restorable;
                if !self.known.contains(&id.uid) && !is_saved_with_step {
                    wanted.insert(&id.uid, id);
                }
            }
        }
        wanted.into_values().collect()
    }

    pub fn take(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.unsaved)
    }
}
