//! What is to go and in which stage, what stays on purpose, and what stays although it should not.

use super::census::{Census, is_excepted};
use super::lineage;
use crate::diagnose::deployers;
use crate::diagnose::inquiry::Inquiry;
use crate::model::resource::{CRDS, NAMESPACES};
use crate::model::{Finding, Impasse, Inventory, Kept, KeptBecause, Leak, LeakClass, Object, Problem, Stage, Target};
use std::collections::BTreeMap;

/// Newcomers of one type and namespace are deleted this often before they count as put back. A GitOps controller may
/// have been half way through its work when it was suspended.
const MOST_WAVES: usize = 2;

pub struct Member<'a> {
    pub object: &'a Object,
    /// We delete it. The others are only waited for.
    pub first: bool,
}

/// Why an object is not deleted.
pub enum Stay {
    Excepted,
    Against(Impasse),
}

#[derive(Default)]
pub struct Roster<'a> {
    pub stages: BTreeMap<Stage, Vec<Member<'a>>>,
    /// All that is meant to go, by uid, whether or not it can.
    pub doomed: BTreeMap<&'a str, &'a Object>,
    /// Those, and all their owners.
    pub known: Vec<&'a Object>,
    pub inventory: Inventory,
    /// For what is meant to go and cannot, or awaits a choice.
    pub left: Vec<Finding>,
    /// Nothing at all may be deleted.
    pub is_refused: bool,
    /// The targets that do not exist.
    pub absent: Vec<Target>,
    placed: BTreeMap<&'a str, Stage>,
    /// The uids that must not be deleted, each with what that would end.
    pinned: BTreeMap<&'a str, &'a Object>,
}

fn is_back(cx: &Inquiry, object: &Object) -> bool {
    !object.is_deleting() && cx.memory.turnover.waves_before(&object.id) >= MOST_WAVES
}

/// The object itself, where it is not known to hold anything else.
pub fn or_itself(leaks: Vec<Leak>, object: &Object) -> Vec<Leak> {
    if leaks.is_empty() {
        vec![Leak::new(LeakClass::InCluster, &object.id.kind, object.id.path(), object)]
    } else {
        leaks
    }
}

impl<'a> Roster<'a> {
    /// One that spares every namespace and CRD, and all that is protected or excepted.
    pub fn new(cx: &Inquiry<'a>, census: &Census<'a>) -> Self {
        let mut roster = Self::default();
        for &object in &census.swept {
            let is_structure = object.id.is(&NAMESPACES) || object.id.is(&CRDS);
            if is_structure || census.is_protected(object) || is_excepted(cx, object) {
                roster.spare(cx, object);
            }
        }
        roster
    }

    pub fn spare(&mut self, cx: &Inquiry<'a>, object: &'a Object) {
        for ancestor in lineage::ancestors(cx, object) {
            self.pinned.entry(&ancestor.id.uid).or_insert(object);
        }
    }

    pub fn is_spared(&self, object: &Object) -> bool {
        self.pinned.contains_key(&*object.id.uid)
    }

    pub fn is_placed(&self, object: &Object) -> bool {
        self.placed.contains_key(&*object.id.uid)
    }

    /// What keeps the first of a line from going together with the rest, which are its owners.
    pub fn stay(&self, cx: &Inquiry, census: &Census, line: &[&Object]) -> Option<Stay> {
        let leader = line.last()?;
        if line.iter().any(|object| is_excepted(cx, object)) {
            return Some(Stay::Excepted);
        }
        let impasse = if line.iter().any(|object| census.is_protected(object)) {
            Impasse::Protected
        } else if let Some(spared) = self.pinned.get(&*leader.id.uid).filter(|_| !leader.is_deleting()) {
            Impasse::Entangled { leader: leader.id.clone().into(), spared: spared.id.clone().into() }
        } else if is_back(cx, leader) {
            let owner = leader.owners.first().map(|owner| format!("{} {}", owner.kind, owner.name));
            Impasse::ComesBack(deployers::manager_outside(leader, "").or(owner))
        } else {
            return None;
        };
        Some(Stay::Against(impasse))
    }

    /// Has the last of a line deleted in a stage, and the first waited for.
    pub fn place(&mut self, mut stage: Stage, line: &[&'a Object]) {
        self.known.extend(line);
        for (object, first) in [(line.last(), true), (line.first(), false)] {
            let Some(&object) = object else { return };
            self.doomed.insert(&object.id.uid, object);
            match self.placed.get(&*object.id.uid) {
                Some(own) => stage = stage.max(*own),
                None => self.enter(stage, Member { object, first }),
            }
        }
    }

    fn enter(&mut self, stage: Stage, member: Member<'a>) {
        self.placed.insert(&member.object.id.uid, stage);
        self.stages.entry(stage).or_default().push(member);
    }

    /// Has a stage wait for something that its provisioner or the garbage collector deletes.
    pub fn wait_for(&mut self, stage: Stage, object: &'a Object, leaks: Vec<Leak>) {
        self.doomed.insert(&object.id.uid, object);
        self.inventory.billed.extend(leaks);
        self.enter(stage, Member { object, first: false });
    }

    pub fn keep(&mut self, why: KeptBecause, things: Vec<Leak>) {
        self.inventory.kept.extend(things.into_iter().map(|thing| Kept { why, thing }));
    }

    pub fn leave(&mut self, stay: Stay, object: &'a Object, leaks: Vec<Leak>) {
        let impasse = match stay {
            Stay::Excepted => return self.keep(KeptBecause::Excepted, or_itself(leaks, object)),
            Stay::Against(impasse) => impasse,
        };
        let needs_managed_choice = matches!(impasse, Impasse::MayOutlive | Impasse::Carrier);
        self.doomed.insert(&object.id.uid, object);
        self.known.push(object);
        self.inventory.billed.extend(leaks.clone());
        self.left.push(Finding {
            leaks,
            needs_managed_choice,
            ..Finding::new(Problem::Emptying(impasse), &object.id, "left")
        });
    }

    /// Sets the first of a line to go with the rest, if it may. `leaks` are what goes with it.
    pub fn doom(&mut self, cx: &Inquiry, census: &Census, stage: Stage, line: &[&'a Object], leaks: Vec<Leak>) {
        match (self.stay(cx, census, line), line.first()) {
            (Some(stay), Some(object)) => self.leave(stay, object, leaks),
            _ => {
                self.place(stage, line);
                self.inventory.billed.extend(leaks);
            }
        }
    }
}
