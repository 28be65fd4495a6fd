//! Emptying an operator or a cluster: controllers finish their cleanups, and stay installed.
//!
//! As in a teardown, the current stage is worked out from the cluster in every look.

mod advance;
mod cluster;
mod disks;

mod cluster_scan;
mod deletion_plan;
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

pub fn examine(cx: &CachedContext, targets: &[Target], diagnosis: &mut Diagnosis) {
    let Some(first) = targets.first() else { return };
    let census = ClusterScan::take(cx);
    if census.is_pending {
        return;
    }
    let draw_up = || {
        if first.is_cluster() {
            cluster::roster(cx, &census)
        } else {
            operator::roster(cx, &census, targets)
        }
    };
    let (roster, gap) = match cx.view.attempt(draw_up) {
        Read::Complete(roster, _) => (roster, None),
        Read::Partial(roster, gap, _) => (roster, Some(gap)),
        Read::Pending => return,
    };
    diagnosis.targets = targets
        .iter()
        .map(|target| status(cx, target, &roster, gap.is_none()))
        .collect();
    diagnosis.misnamed = roster.absent.iter().find_map(|target| {
        Some((
            target.clone(),
            misnamed::meant(cx, &census, target, targets)?,
        ))
    });
    let mut case = TargetDiagnosis::new(cx, diagnosis, Some(first.clone()));
    let mut later = roster.is_refused;
    if let Some(gap) = gap {
        case.add(unread(&gap));
        later = true;
    }
    if first.is_cluster() {
        later |= suspension::suspend(
            &mut case,
            &census,
            !roster.order.members().is_empty(),
            later,
        );
    }
    advance::advance(&mut case, roster, census.gap.as_ref().map(unread), later);
    // Several CRDs are emptied as one.
    for finding in diagnosis
        .findings
        .iter_mut()
        .filter(|finding| !finding.blocks.is_empty())
    {
        finding.blocks = targets.to_vec();
    }
    diagnosis
        .teardown
        .iter_mut()
        .chain(&mut diagnosis.safeguards)
        .for_each(|remedy| remedy.serves = targets.to_vec());
}

fn unread(gap: &Gap) -> Finding {
    let id = ObjectRef::unread(&Resource::from(gap.what.clone()), "Type", &gap.what);
    Finding::new(Problem::Emptying(Obstacle::Unread), &id, "").quoting(Speaker::Server, &gap.detail)
}

fn status(
    cx: &CachedContext,
    target: &Target,
    roster: &DeletionPlan,
    all_read: bool,
) -> TargetStatus {
    let is_its = |object: &&&Object| {
        target.resource != CRDS || object.id.resource.to_string() == target.name
    };
    let objects = roster.doomed.values().filter(is_its).count();
    let state = match objects {
        0 if !all_read || roster.is_refused => TargetState::Active,
        0 if roster.absent.contains(target) => TargetState::Gone,
        0 => TargetState::Emptied,
        _ => TargetState::Active,
    };
    let home = target.namespace_or_self().and_then(|name| {
        cx.view
            .ignoring_gaps(|| cx.view.get(&NAMESPACES, None, name))
            .found()
    });
    TargetStatus {
        objects: Some(objects).filter(|objects| *objects > 0 || state != TargetState::Active),
        partly_read: !all_read,
        protected: home.is_some_and(Object::is_protected),
        ..TargetStatus::new(target, state)
    }
}
