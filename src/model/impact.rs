//! What a write takes with it, as the deletion graph works it out.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::Timestamp;

use super::leak::Leak;
use super::object_ref::ObjectRef;

/// What kind of thing a deletion destroys, which decides what consent that takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stake {
    /// The storage behind a `Delete` volume.
    Disk,
    /// A database, a bucket, a snapshot or the like.
    Provisioned,
    /// A load balancer, a machine, or anything else that can be made again without loss.
    Replaceable,
    /// Whatever a cleanup does that nothing is known of.
    Unknown,
}

impl Stake {
    pub fn holds_data(self) -> bool {
        matches!(self, Self::Disk | Self::Provisioned)
    }
}

/// Whose a destroyed thing is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The target holds it.
    Inside,
    /// A GitOps object applied it.
    Deployed,
    Outside,
}

/// One thing that a write destroys.
#[derive(Clone, Debug)]
pub struct Destroyed {
    pub thing: Leak,
    pub stake: Stake,
    pub place: Place,
    /// When the object that stands for it was made.
    pub created: Option<Timestamp>,
}

/// A Secret or a claim that a write ends.
#[derive(Clone, Debug)]
pub struct Ended {
    pub object: ObjectRef,
    pub created: Option<Timestamp>,
}

/// What ends, and what stops working, when some objects go. Writes that set off the same share one.
#[derive(Debug, Default)]
pub struct Impact {
    pub destroys: Vec<Destroyed>,
    pub ends: Vec<Ended>,
    /// All that ends and is to be backed up first. Only `fix` does that: the other commands were asked to delete it.
    pub frees: Vec<ObjectRef>,
    /// What stays behind because its cleanup can no longer run.
    pub abandons: Vec<Leak>,
    /// It destroys data that neither the command nor a choice has agreed to.
    pub loses_data: bool,
    /// Some of what it abandons is outside the cluster.
    pub leaks_outside: bool,
    /// Something that is kept, excepted or protected, and that it would end or break.
    pub harms: Option<ObjectRef>,
    /// That is kept only because `--provisioned` follows `--managed keep`.
    pub awaits_choice: bool,
    /// Another write must first make sure that something outlives it.
    pub awaits_safeguard: bool,
}

impl Impact {
    pub fn is_empty(&self) -> bool {
        self.destroys.is_empty()
            && self.ends.is_empty()
            && self.frees.is_empty()
            && self.abandons.is_empty()
            && self.harms.is_none()
            && !self.awaits_safeguard
    }

    /// Each impact once, however many writes share it. Thousands of pods may each hold up the same thousands of claims.
    pub fn distinct<'a>(
        impacts: impl IntoIterator<Item = &'a Rc<Self>>,
    ) -> impl Iterator<Item = &'a Rc<Self>> {
        let mut seen = BTreeSet::new();
        impacts
            .into_iter()
            .filter(move |impact| seen.insert(Rc::as_ptr(impact)))
    }

    /// All that these destroy, in order.
    pub fn destroyed_by<'a>(impacts: impl IntoIterator<Item = &'a Rc<Self>>) -> BTreeSet<&'a Leak> {
        Self::distinct(impacts)
            .flat_map(|impact| &impact.destroys)
            .map(|destroyed| &destroyed.thing)
            .collect()
    }
}

/// The impacts that have been dealt with, so that one which thousands of writes share is gone through once.
#[derive(Default)]
pub struct Noted(BTreeMap<*const Impact, Rc<Impact>>);

impl Noted {
    /// Those of these that are new. Holding on to each keeps its address from being used again.
    pub fn fresh<'a>(&mut self, impacts: &'a [Rc<Impact>]) -> impl Iterator<Item = &'a Rc<Impact>> {
        impacts.iter().filter(|impact| {
            self.0
                .insert(Rc::as_ptr(impact), Rc::clone(impact))
                .is_none()
        })
    }
}
