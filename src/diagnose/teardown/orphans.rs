//! What a teardown leaves elsewhere without its controller. None of it can be cleaned up afterwards, so it is a leak.

use super::volumes;
use crate::diagnose::case::Case;
use crate::diagnose::contents::{self, Contents};
use crate::diagnose::controller::{Reach, WRITE};
use crate::diagnose::inquiry::Inquiry;
use crate::diagnose::leaks;
use crate::model::resource::{SERVICES, VOLUMES};
use crate::model::{Finding, Object, ObjectRef, Phase, Problem, Resource, Target};

/// The workloads that hold a right in every namespace, by a role that was written for the type.
fn entitled(cx: &Inquiry, resource: &Resource, verbs: &[&str], least: Reach) -> Vec<ObjectRef> {
    let survey = cx.controllers.survey();
    let writers = survey.rbac.writers(resource, verbs);
    let holders = survey.runners.iter().filter(|runner| {
        writers.grants(runner.account()).any(|grant| grant.reach >= least && grant.binding.id.ns().is_none())
    });
    holders.map(|runner| runner.object.id.clone()).collect()
}

/// Whether these workloads all go, and one of them with this namespace.
fn all_go(cx: &Inquiry, workloads: &[ObjectRef], namespace: &Object) -> bool {
    let goes = |workload: &ObjectRef| workload.ns().is_some_and(|home| cx.settings.targets.contains(home));
    workloads.iter().all(goes) && workloads.iter().any(|workload| workload.ns() == Some(&namespace.id.name))
}

fn finding(object: &Object, detail: &str, workloads: Vec<ObjectRef>) -> Finding {
    // A load balancer or a disk is of no operator's own types.
    let operator = workloads.first().filter(|workload| workload.resource.is_workload());
    let target = match operator.filter(|_| ![&SERVICES, &VOLUMES].contains(&&object.id.resource)) {
        Some(workload) => Target::from(workload).arguments(),
        None => vec!["cluster".into(), "--dry-run".into()],
    };
    Finding::new(Problem::WouldLoseController(workloads), &object.id, detail)
        .suggest(["unwedge".to_owned(), "empty".into()].into_iter().chain(target))
}

pub fn find(case: &mut Case, namespace: &Object, contents: &Contents) {
    let cx = case.cx;
    if !contents.found.iter().any(|object| object.template().is_some()) {
        return;
    }
    let stays = |object: &&Object| !object.id.home().is_some_and(|home| cx.settings.targets.contains(home));
    for (of, list) in contents::sweep(cx, |_| false) {
        for object in contents::faced(cx, &list).iter().filter(stays).filter(|_| of.resource != VOLUMES) {
            for finalizer in cx.foreign_finalizers(object) {
                held(case, namespace, object, finalizer);
            }
        }
    }
    disks(case, namespace);
}

fn held(case: &mut Case, namespace: &Object, object: &Object, finalizer: &str) {
    let cx = case.cx;
    let judgement = cx.controllers.judge(object, finalizer);
    let workloads = match judgement.workloads() {
        // Whatever it is called, what provides a load balancer writes the address into the Service's status.
        [] if object.id.is(&SERVICES) => entitled(cx, &SERVICES, WRITE, Reach::Keeper),
        workloads => workloads.to_vec(),
    };
    if !all_go(cx, &workloads, namespace) {
        return;
    }
    let whole = cx.view.aside(|| contents::of_type(cx, &object.id.resource, object.id.ns()).named(&object.id.name));
    case.foresee(Finding {
        finalizer: Some(finalizer.into()),
        controller: Some(judgement.verdict),
        leaks: leaks::of_finalizer(cx, whole.found().unwrap_or(object), finalizer),
        ..finding(object, finalizer, workloads)
    });
}

fn disks(case: &mut Case, namespace: &Object) {
    let cx = case.cx;
    let by_rights = entitled(cx, &VOLUMES, &["delete"], Reach::Specific);
    for object in cx.view.all(&VOLUMES).at_least() {
        let Some(volume) = object.volume().filter(|volume| volume.reclaims && volume.phase != Phase::Available) else {
            continue;
        };
        if volume.claim.as_ref().is_some_and(|claim| cx.settings.targets.contains(&claim.namespace)) {
            continue;
        }
        let mut workloads: Vec<ObjectRef> =
            volumes::drivers(cx, volume).iter().map(|driver| driver.id.clone()).collect();
        if workloads.is_empty() {
            workloads.clone_from(&by_rights);
        }
        if all_go(cx, &workloads, namespace) {
            case.foresee(Finding {
                leaks: vec![volumes::leak(object, volume)],
                ..finding(object, "provisioner", workloads)
            });
        }
    }
}
