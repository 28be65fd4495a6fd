//! Emptying an operator or a cluster: controllers finish their cleanups, and stay installed.
//!
//! As in a teardown, the current stage is worked out from the cluster in every diagnosis.
//!
//! `cluster_scan` reads, `cluster` or `operator` sorts what it found into a `DeletionPlan`, and `advance` turns that
//! into findings and remedies. What a deletion takes with it belongs in `impact`, and deleting a namespace in `teardown`.

mod advance;
mod cluster;
mod cluster_scan;
mod deletion_plan;
mod disks;
mod drains;
mod machines;
mod material;
mod misnamed;
mod operator;
mod ownership;
mod suspension;
#[cfg(test)]
mod tests;

use cluster_scan::ClusterScan;
use deletion_plan::DeletionPlan;
pub use ownership::FIELDS;

use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::diagnosis::Diagnosis;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::{CRDS, NAMESPACES};
use crate::model::{
    Finding, Gap, Object, ObjectRef, Obstacle, Problem, Resource, Speaker, Target, TargetState,
    TargetStatus,
};
use crate::snapshot::Read;

/// Diagnoses the targets of `empty`. It adds nothing while a read is pending.
pub fn examine(cx: &CachedContext, targets: &[Target], diagnosis: &mut Diagnosis) {
    let Some(first) = targets.first() else { return };
    let scan = ClusterScan::take(cx);
    if scan.is_pending {
        return;
    }
    let attempt = cx.view.attempt(|| {
        if first.is_cluster() {
            cluster::plan(cx, &scan)
        } else {
            operator::plan(cx, &scan, targets)
        }
    });
    let (plan, gap) = match attempt {
        Read::Complete(plan, _) => (plan, None),
        Read::Partial(plan, gap, _) => (plan, Some(gap)),
        Read::Pending => return,
    };
    diagnosis.targets = targets
        .iter()
        .map(|target| status(cx, target, &plan, gap.is_none()))
        .collect();
    diagnosis.misnamed = plan
        .absent
        .iter()
        .find_map(|target| Some((target.clone(), misnamed::meant(cx, &scan, target, targets)?)));
    let mut case = TargetDiagnosis::new(cx, diagnosis, Some(first.clone()));
    let mut later = plan.is_refused;
    if let Some(gap) = gap {
        case.add(unread(&gap));
        later = true;
    }
    if first.is_cluster() {
        let has_deletions = !plan.order.members().is_empty();
        let is_done = !has_deletions && !later && plan.left.is_empty();
        later |= suspension::suspend(&mut case, &scan, has_deletions, later);
        suspension::make_deletable(&mut case, &scan, is_done);
    }
    advance::advance(&mut case, plan, scan.gap.as_ref().map(unread), later);
    // Several CRDs are emptied as one.
    for finding in diagnosis
        .findings
        .iter_mut()
        .filter(|finding| !finding.blocks.is_empty())
    {
        finding.blocks = targets.to_vec();
    }
    for remedy in diagnosis
        .teardown
        .iter_mut()
        .chain(&mut diagnosis.safeguards)
    {
        remedy.serves = targets.to_vec();
    }
}

fn unread(gap: &Gap) -> Finding {
    let id = ObjectRef::unread(&Resource::from(gap.what.clone()), "Type", &gap.what);
    Finding::new(Problem::Emptying(Obstacle::Unread), &id, "").quoting(Speaker::Server, &gap.detail)
}

fn status(
    cx: &CachedContext,
    target: &Target,
    plan: &DeletionPlan,
    all_read: bool,
) -> TargetStatus {
    let objects = plan
        .doomed
        .values()
        .filter(|object| target.resource != CRDS || object.id.resource.to_string() == target.name)
        .count();
    let state = match objects {
        // Finding nothing proves nothing then.
        0 if !all_read || plan.is_refused => TargetState::Active,
        0 if plan.absent.contains(target) => TargetState::Gone,
        0 => TargetState::Emptied,
        _ => TargetState::Active,
    };
    let namespace = target.namespace_or_self().and_then(|name| {
        cx.view
            .ignoring_gaps(|| cx.view.get(&NAMESPACES, None, name))
            .found()
    });
    TargetStatus {
        objects: Some(objects).filter(|objects| *objects > 0 || state != TargetState::Active),
        partly_read: !all_read,
        protected: namespace.is_some_and(Object::is_protected),
        ..TargetStatus::new(target, state)
    }
}
