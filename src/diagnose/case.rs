//! The diagnosis of one target: follows each deleting object to whatever holds it.

use std::collections::{BTreeMap, BTreeSet};

use super::causes::{self, admission::Samples};
use super::{Context, Diagnosis, Task};
use crate::model::resource::NAMESPACES;
use crate::model::{Finding, Object, Remedy, Target};

/// Longer chains of owners are cut here, so that no cluster can overflow the stack.
const LONGEST_CHAIN: usize = 64;

pub struct Case<'a, 'd> {
    pub cx: &'d Context<'a>,
    pub diagnosis: &'d mut Diagnosis,
    /// What the findings block; `None` for findings that block nothing.
    pub target: Option<Target>,
    pub samples: Samples<'a>,
    explained: BTreeMap<&'a str, Vec<String>>,
    /// The uids on the way from the target to the object being explained.
    chain: Vec<&'a str>,
}

impl<'a, 'd> Case<'a, 'd> {
    pub fn new(cx: &'d Context<'a>, diagnosis: &'d mut Diagnosis, target: Option<Target>) -> Self {
        Self { cx, diagnosis, target, samples: Samples::new(), explained: BTreeMap::new(), chain: Vec::new() }
    }

    /// Adds a finding that blocks the target, and returns its id.
    pub fn add(&mut self, mut finding: Finding) -> String {
        finding.blocks.extend(self.target.clone());
        self.diagnosis.add(finding)
    }

    /// Adds a finding that blocks nothing.
    pub fn remark(&mut self, finding: Finding) {
        self.diagnosis.add(finding);
    }

    pub fn task(&mut self, remedy: Remedy, later: bool) {
        self.diagnosis.tasks.push(Task { target: self.target.clone(), remedy, later });
    }

    /// The Namespace that an object is, or is in.
    pub fn home_of(&self, object: &Object) -> Option<&'a Object> {
        self.cx.view.get(&NAMESPACES, None, object.id.home()?).found()
    }

    /// Whether the object's whole namespace is on its way out.
    pub fn is_doomed(&self, object: &Object) -> bool {
        let is_target = |target: &Target| target.is_namespace() && target.home() == object.id.ns();
        self.target.as_ref().is_some_and(is_target) || self.home_of(object).is_some_and(Object::is_deleting)
    }

    /// Whether following this object would lead round in a circle.
    pub fn is_on_chain(&self, object: &Object) -> bool {
        self.chain.contains(&object.id.uid.as_str())
    }

    /// Adds the findings for a deleting object, and returns their ids.
    pub fn explain(&mut self, object: &'a Object) -> Vec<String> {
        if let Some(ids) = self.explained.get(object.id.uid.as_str()) {
            return ids.clone();
        }
        if self.is_on_chain(object) || self.chain.len() > LONGEST_CHAIN {
            return Vec::new();
        }
        self.chain.push(&object.id.uid);
        let mut ids = Vec::from_iter(causes::pod_on_dead_node::find(self, object));
        let mut seen = BTreeSet::new();
        for finalizer in object.finalizers.iter().filter(|finalizer| seen.insert(*finalizer)) {
            let finding = causes::crd_terminating::find(self, object, finalizer)
                .or_else(|| causes::waiting::on_control_plane(self, object, finalizer, &ids))
                .unwrap_or_else(|| causes::finalizer::find(self, object, finalizer));
            ids.push(self.add(Finding { finalizer: Some(finalizer.clone()), ..finding }));
        }
        if ids.is_empty() {
            ids.push(self.add(causes::other::lingering(self.cx, object)));
        }
        self.chain.pop();
        self.explained.insert(&object.id.uid, ids.clone());
        ids
    }
}
