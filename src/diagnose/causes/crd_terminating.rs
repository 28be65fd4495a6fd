//! `crd-terminating`: a CRD waits for its instances.
//!
//! Its own finalizer is never removed: the instances would stay in etcd, and return with the CRD.

use super::{admission, conversion_down, not_progressing};
use crate::diagnose::inventory::contents::{
    Trouble, {self},
};
use crate::diagnose::target_diagnosis::{Follow, TargetDiagnosis};
use crate::model::resource::CRDS;
use crate::model::{Evidence, Finding, Object, Operation, Problem, Remedy, Resource, Speaker};

const FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";

pub fn find<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    crd: &'a Object,
    finalizer: &str,
    follow: Follow,
) -> Option<Finding> {
    if finalizer != FINALIZER || !crd.id.is(&CRDS) {
        return None;
    }
    let resource = Resource::from(crd.id.name.clone());
    let instances = contents::of_type(case.cx, &resource, None);
    let of = case.cx.view.discovery().find(&resource);
    let trouble = Trouble::of(case.cx, &resource, None, instances.clone());
    let mut ids = Vec::from_iter(
        of.zip(trouble)
            .and_then(|(of, trouble)| conversion_down::find(case, of, &trouble, &[])),
    );
    for instance in instances.clone().allow_partial() {
        ids.extend(match instance.is_deleting() {
            true => follow(case, instance),
            false => admission::obstacles(case, instance, &Operation::Delete),
        });
    }
    ids.sort();
    ids.dedup();
    let status = crd
        .condition("Terminating")
        .map(|condition| Evidence::Quote(Speaker::Status, condition.message.clone()));
    let finding = Finding::new(Problem::CrdWaits, &crd.id, "").evidence(status);
    Some(match instances.gap() {
        _ if !ids.is_empty() => finding.waiting_on(ids),
        Some(gap) => Finding {
            problem: Problem::InstancesUnread(gap.detail.clone()),
            ..finding
        },
        // The API server backs off between tries, and a change makes it try at once.
        None => finding.repair([Remedy::nudge(crd, not_progressing::PATIENT)]),
    })
}
