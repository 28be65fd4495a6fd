//! What one look at the targets yields.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use super::changes::Leftover;
use super::context::Context;
use crate::model::{
    Finding, Impact, Inventory, Object, ObjectRef, Precondition, PreconditionState, Remedy, Stage,
    Target, TargetStatus,
};
use crate::snapshot::Read;

/// The state of each target, the findings, and every write that is proposed.
#[derive(Default)]
pub struct Diagnosis {
    pub targets: Vec<TargetStatus>,
    pub findings: Vec<Finding>,
    /// The deletions that an audit passed over, since they are younger than `--grace`.
    pub settling: BTreeSet<Target>,
    /// The writes of a teardown, which no finding calls for.
    pub teardown: Vec<Remedy>,
    /// The writes that make sure that something outlives the others.
    pub safeguards: Vec<Remedy>,
    /// What deleting the Active namespaces of a forecast would take with it.
    pub forecast: Vec<Rc<Impact>>,
    /// A program that will have something to remove once the deletions are done, and how long it may take to notice.
    pub trailing: Option<(ObjectRef, Duration)>,
    /// A target of `empty` that is absent as named, and one like it that is there.
    pub misnamed: Option<(Target, Target)>,
    /// How each stuck namespace could be forced away.
    pub last_resorts: Vec<Remedy>,
    /// It rests on a dump, or on what a namespace's conditions say of objects that could not be listed.
    pub is_hearsay: bool,
    /// The namespaces for which the server is not known to refuse being forced away.
    pub strandable: BTreeSet<Target>,
    pub stages: BTreeMap<String, Stage>,
    pub serves: BTreeSet<(String, String)>,
    /// The uids of what is to be deleted and is no newcomer, as far as the run has yet to hear of them.
    pub inhabitants: Vec<String>,
    /// The uids of the workloads that a teardown needs to the end.
    pub lasting: BTreeSet<String>,
    /// What `empty` has yet to remove, and what the run keeps.
    pub inventory: Inventory,
    /// It has more than machines to remove.
    pub is_busy: bool,
    /// The uids of the namespaces whose label for an exemption would be refused.
    pub unlabellable: BTreeSet<String>,
    /// Every precondition of every remedy.
    pub preconditions: BTreeMap<Precondition, PreconditionState>,
    /// The temporary changes in the cluster, if they were looked for.
    pub leftovers: Option<Read<Vec<Leftover>>>,
    /// The uids of workloads that, once awake, would delete what is to be kept.
    pub(super) must_sleep: BTreeSet<String>,
    positions: BTreeMap<String, usize>,
    blocked: BTreeSet<Target>,
}

impl Diagnosis {
    pub fn finding(&self, id: &str) -> Option<&Finding> {
        self.findings.get(*self.positions.get(id)?)
    }

    pub(super) fn note_inhabitants(&mut self, cx: &Context, objects: &[&Object]) {
        let unsettled = objects
            .iter()
            .filter(|object| cx.memory.recreations.is_unsettled(&object.id));
        self.inhabitants
            .extend(unsettled.map(|object| object.id.uid.clone()));
    }

    /// Adds a finding, or merges it into the same one found for another target. Returns its id.
    pub(super) fn add(&mut self, mut finding: Finding) -> String {
        let id = finding.id.clone();
        self.blocked.extend(finding.blocks.iter().cloned());
        let Some(known) = self
            .positions
            .get(&id)
            .and_then(|position| self.findings.get_mut(*position))
        else {
            self.positions.insert(id.clone(), self.findings.len());
            self.findings.push(finding);
            return id;
        };
        merge(&mut known.foreseen, std::mem::take(&mut finding.foreseen));
        // What has already happened outranks the forecast of it.
        if known.forecast != finding.forecast {
            if known.forecast {
                *known = Finding {
                    foreseen: std::mem::take(&mut known.foreseen),
                    ..finding
                };
            }
            return id;
        }
        extend_unique(&mut known.blocks, finding.blocks);
        extend_unique(&mut known.waits_on, finding.waits_on);
        extend_unique(&mut known.evidence, finding.evidence);
        known.severity = known.severity.max(finding.severity);
        merge(&mut known.repairs, finding.repairs);

        id
    }

    pub fn is_blocked(&self, target: &Target) -> bool {
        self.blocked.contains(target)
    }

    pub fn remedies(&self) -> impl Iterator<Item = &Remedy> {
        self.findings
            .iter()
            .flat_map(|finding| finding.repairs.iter().flatten())
            .chain(&self.teardown)
            .chain(&self.safeguards)
            .chain(&self.last_resorts)
    }
}

fn merge(repairs: &mut Vec<Vec<Remedy>>, others: Vec<Vec<Remedy>>) {
    repairs.resize_with(repairs.len().max(others.len()), Vec::new);
    for (repair, more) in repairs.iter_mut().zip(others) {
        for remedy in more {
            let same = repair.iter_mut().rfind(|known| {
                known.object.uid == remedy.object.uid && known.action == remedy.action
            });
            match same {
                Some(known) => extend_unique(&mut known.serves, remedy.serves),
                None => repair.push(remedy),
            }
        }
    }
}

fn extend_unique<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !list.iter().rev().any(|known| *known == item) {
            list.push(item);
        }
    }
}
