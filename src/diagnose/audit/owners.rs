//! Which team each finding and each disk belongs to, by a label that the user names.

use std::collections::BTreeMap;

use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::diagnosis::Diagnosis;
use crate::diagnose::volumes;
use crate::model::resource::{NAMESPACES, VOLUMES};
use crate::model::{Finding, Leak, Object, ObjectRef, TargetState};
use crate::snapshot::Depth;

/// The values of the label. `None` stands for what has no owner.
#[derive(Default)]
pub struct Ownership {
    /// By the finding's id.
    pub findings: BTreeMap<String, Option<String>>,
    /// The disks of the namespaces and claims that are stuck.
    pub disks: Vec<(Option<String>, Leak)>,
}

pub fn find(cx: &CachedContext, diagnosis: &Diagnosis, key: &str) -> Ownership {
    let mut ownership = Ownership::default();
    for finding in &diagnosis.findings {
        ownership
            .findings
            .insert(finding.id.clone(), of_finding(cx, finding, key));
    }
    for status in diagnosis
        .targets
        .iter()
        .filter(|status| status.state == TargetState::Terminating)
    {
        for object in volumes::of_target(cx, &status.target) {
            if let Some(volume) = object.volume().filter(|volume| volume.is_bound()) {
                ownership.disks.push((
                    of_object(cx, &object.id, key),
                    volumes::leak(object, volume),
                ));
            }
        }
    }
    ownership
}

/// A webhook or the like that nobody has labelled is the concern of a team if it holds only that team's namespaces.
fn of_finding(cx: &CachedContext, finding: &Finding, key: &str) -> Option<String> {
    of_object(cx, &finding.object, key).or_else(|| {
        let mut held = finding
            .blocks
            .iter()
            .map(|target| of_namespace(cx, target.namespace_or_self()?, key));
        let first = held.next()?;
        held.all(|other| other == first).then_some(first)?
    })
}

/// Its own label, or else its namespace's. A volume is of its claim's namespace.
fn of_object(cx: &CachedContext, id: &ObjectRef, key: &str) -> Option<String> {
    let depth = if id.is(&VOLUMES) {
        Depth::Full
    } else {
        Depth::Metadata
    };
    // The audit has reported what it could not read.
    let object = cx.view.ignoring_gaps(|| {
        cx.view
            .list(&id.resource, id.ns(), depth)
            .named(&id.name)
            .found()
    });
    let claim = object.and_then(|object| object.volume()?.claim.as_ref());
    let namespace = claim
        .map(|claim| claim.namespace.as_str())
        .or(id.namespace_or_self());
    label(object, key).or_else(|| of_namespace(cx, namespace?, key))
}

fn of_namespace(cx: &CachedContext, name: &str, key: &str) -> Option<String> {
    label(cx.view.get(&NAMESPACES, None, name).found(), key)
}

fn label(object: Option<&Object>, key: &str) -> Option<String> {
    object?
        .labels
        .get(key)
        .filter(|value| !value.is_empty())
        .map(Into::into)
}
