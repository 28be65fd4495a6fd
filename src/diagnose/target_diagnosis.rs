//! The diagnosis of one target, while it is being made.

use std::collections::BTreeMap;

use super::cached_context::CachedContext;
use super::diagnosis::Diagnosis;
use crate::model::resource::NAMESPACES;
use crate::model::{Finding, Object, Outlook, Remedy, Target, Turn};

/// Adds the findings for another deleting object that holds the one in hand, and returns their ids.
pub type Follow = for<'a> fn(&mut TargetDiagnosis<'a, '_>, &'a Object) -> Vec<String>;

/// Adds findings and writes to a `Diagnosis` on behalf of one target.
pub struct TargetDiagnosis<'a, 'd> {
    pub cx: &'d CachedContext<'a>,
    pub diagnosis: &'d mut Diagnosis,
    /// What the findings block; `None` for findings that block nothing.
    pub target: Option<Target>,

    /// The findings of each object, by uid.
    pub explained: BTreeMap<&'a str, Vec<String>>,
    /// The uids on the way from the target to the object being explained.
    pub chain: Vec<&'a str>,
}

impl<'a, 'd> TargetDiagnosis<'a, 'd> {
    pub fn new(
        cx: &'d CachedContext<'a>,
        diagnosis: &'d mut Diagnosis,
        target: Option<Target>,
    ) -> Self {
        Self {
            cx,
            diagnosis,
            target,
            explained: BTreeMap::new(),
            chain: Vec::new(),
        }
    }

    /// Adds a finding that blocks the target, and returns its id.
    pub fn add(&mut self, mut finding: Finding) -> String {
        finding.blocks.extend(self.target.clone());
        let repairs = finding.repairs.iter_mut().chain(&mut finding.foreseen);
        for remedy in repairs.flatten() {
            remedy.serves.extend(self.target.clone());
        }
        self.diagnosis.add(finding)
    }

    /// Adds a finding that blocks nothing.
    pub fn remark(&mut self, finding: Finding) {
        self.diagnosis.add(finding);
    }

    /// Adds a write of the target's teardown. `later` says that something else has to happen first.
    pub fn schedule(&mut self, remedy: Remedy, later: bool) {
        let turn = if later { Turn::Later } else { Turn::Now };
        self.diagnosis.teardown.push(Remedy {
            serves: Vec::from_iter(self.target.clone()),
            turn,
            ..remedy
        });
    }

    /// The Namespace that an object is, or is in.
    pub fn namespace_of(&self, object: &Object) -> Option<&'a Object> {
        self.cx
            .view
            .get(&NAMESPACES, None, object.id.namespace_or_self()?)
            .found()
    }

    /// Whether the object's whole namespace is on its way out.
    pub fn is_doomed(&self, object: &Object) -> bool {
        let is_in_target = self.target.as_ref().is_some_and(|target| {
            target.is_namespace() && target.namespace_or_self() == object.id.ns()
        });
        is_in_target || self.namespace_of(object).is_some_and(Object::is_deleting)
    }

    /// Whether following this object would lead round in a circle.
    pub fn is_on_chain(&self, object: &Object) -> bool {
        self.chain.contains(&object.id.uid.as_str())
    }

    /// Adds a finding that has not happened yet, but would if the target were deleted.
    pub fn foresee(&mut self, mut finding: Finding) {
        for remedy in finding.foreseen.iter_mut().flatten() {
            remedy.serves.extend(self.target.clone());
        }
        self.remark(Finding {
            repairs: Vec::new(),
            forecast: true,
            outlook: Outlook::Stuck,
            ..finding
        });
    }
}
