//! `crd-terminating`: a CRD waits for its instances.
//!
//! Its own finalizer is never removed: the instances would stay in etcd, and return with the CRD.

use super::{admission, conversion_down, not_progressing};
use crate::diagnose::inventory::contents::{self, Trouble};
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
    let mut ids = Vec::new();
    if let (Some(of), Some(trouble)) = (of, trouble) {
        ids.extend(conversion_down::find(case, of, &trouble, &[]));
    }
    for instance in instances.clone().allow_partial() {
        if instance.is_deleting() {
            ids.extend(follow(case, instance));
        } else {
            ids.extend(admission::obstacles(case, instance, &Operation::Delete));
        }
    }
    ids.sort();
    ids.dedup();
    let status = crd
        .condition("Terminating")
        .map(|condition| Evidence::Quote(Speaker::Status, condition.message.clone()));
    let finding = Finding::new(Problem::CrdWaits, &crd.id, "").evidence(status);
    if !ids.is_empty() {
        return Some(finding.waiting_on(ids));
    }
    Some(match instances.gap() {
        Some(gap) => Finding {
            problem: Problem::InstancesUnread(gap.detail.clone()),
            ..finding
        },
        // The API server backs off between tries, and a change makes it try at once.
        None => finding.repair([Remedy::nudge(crd, not_progressing::PATIENT)]),
    })
}
