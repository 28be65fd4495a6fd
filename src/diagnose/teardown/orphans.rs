//! The findings for what a teardown would leave elsewhere without its controller.

use crate::diagnose::impact::{Abandoned, Impacts};
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::{SERVICES, VOLUMES};
use crate::model::{Finding, Object, Outlook, Problem, Scope, Suggestion};

fn finding(abandoned: &Abandoned) -> Finding {
    let Abandoned {
        object, workloads, ..
    } = abandoned;
    // A load balancer or a disk is of no operator's own types.
    let operator = workloads
        .first()
        .filter(|workload| workload.resource.is_workload());
    let is_balancer_or_disk = [&SERVICES, &VOLUMES].contains(&&object.id.resource);
    let empty = match operator {
        Some(workload) if !is_balancer_or_disk => Suggestion::unwedge("empty", Scope::of(workload)),
        _ => Suggestion::unwedge("empty", Scope::Cluster).with(["--dry-run"]),
    };
    let (finalizer, controller) = abandoned.finalizer.clone().unzip();
    let detail = finalizer.as_deref().unwrap_or("provisioner");
    let finding = Finding::new(
        Problem::WouldLoseController(workloads.clone()),
        &object.id,
        detail,
    )
    .suggest(empty);
    Finding {
        finalizer,
        controller,
        leaks: abandoned.leaks.clone(),
        ..finding
    }
}

pub fn foresee_abandoned(case: &mut TargetDiagnosis, impacts: &Impacts) {
    for abandoned in impacts.abandoned() {
        case.foresee(finding(abandoned));
    }
}

/// Gives the cleanups that are under way elsewhere their time, if their controller runs in this namespace. They are no
/// targets, so nothing is repaired for them. Returns whether there are any.
pub fn wait(case: &mut TargetDiagnosis, impacts: &Impacts, namespace: &Object) -> bool {
    let mut is_waiting = false;
    for Abandoned {
        object, workloads, ..
    } in impacts.abandoned()
    {
        let is_served_here = workloads
            .iter()
            .any(|workload| workload.ns() == Some(&namespace.id.name));
        if is_served_here && object.is_deleting() && case.cx.within_grace(object) {
            let finding = Finding::new(Problem::StillNeedsController, &object.id, "controller");
            case.add(finding.outlook(Outlook::Until(case.cx.grace_end(object))));
            is_waiting = true;
        }
    }
    is_waiting
}
