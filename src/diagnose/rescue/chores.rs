//! What a rescue cannot do, or cannot see, and leaves to a person.

use super::fate::{data_of, has_end_time, has_run};
use super::hold::is_held;
use super::manifest::{is_snapshot, is_token};
use super::rebuild::{lacks_pods, new_namespace};
use super::{Assessment, Case, Item};
use crate::diagnose::impact::stakes::is_balancer;
use crate::diagnose::{deployers, leaks, volumes};
use crate::model::resource::{CRON_JOBS, DEPLOYMENTS, PODS, SECRETS, STATEFUL_SETS};
use crate::model::{Chore, Fate, Object, OutsideKind, TargetState};

/// The GitOps object elsewhere that applied the subject or something in it, and so may be what deleted it.
pub(super) fn deployer(case: &Case) -> Option<String> {
    let mut saved = case.saved.values();
    saved.find_map(|old| deployers::manager_outside(&old.object, &case.subject.namespace))
}

pub(super) fn add(case: &Case, assessment: &mut Assessment) {
    let chores = &mut assessment.chores;
    chores.extend(deployer(case).map(Chore::DeployerMayDelete));
    if case.is_pass_unfinished && case.home == TargetState::Active {
        chores.insert(Chore::PassMayResume);
    }
    for (old, fate) in case.fated() {
        let (object, id) = (&old.object, old.object.id.clone());
        match fate {
            Fate::Returns | Fate::Back => chores.extend(after_return(case, old)),
            Fate::Replaced if id.is(&SECRETS) && !old.lacks_values => {
                let is_other = case
                    .live(object)
                    .is_some_and(|live| live.whole["data"] != old.whole["data"]);
                chores.extend(is_other.then_some(Chore::OtherValues(id)));
            }
            Fate::NotRun if !has_finished(old) => _ = chores.insert(Chore::Unfinished(id)),
            Fate::Remade if holds_up_its_successor(case, object) => {
                _ = chores.insert(Chore::StillStopping(id))
            }
            Fate::Safe if waits_for_refused_pods(case, object) => {
                _ = chores.insert(Chore::SlowPods(id))
            }
            _ => {}
        }
    }
}

fn after_return(case: &Case, old: &Item) -> Vec<Chore> {
    let object = &old.object;
    let mut data = data_of(case, object);
    data.extend(leaks::retained(&case.cx, object));
    let mut chores = Vec::new();
    if is_snapshot(object) {
        return chores;
    }
    let is_unknown =
        |finalizer: &&String| !leaks::destroyed_by(&case.cx, object, finalizer).is_empty();
    let mut cleanups = case
        .cx
        .foreign_finalizers(object)
        .into_iter()
        .filter(is_unknown);
    if is_balancer(object) {
        let addresses = object
            .outside
            .iter()
            .filter(|outside| outside.kind == OutsideKind::LoadBalancer);
        chores.push(Chore::NewAddress(
            object.id.clone(),
            addresses.map(|address| address.id.clone()).collect(),
        ));
    } else if data.is_empty() && cleanups.any(|finalizer| has_run(case, object, finalizer)) {
        chores.push(Chore::CleanupRan(object.id.clone()));
    }
    chores.extend(data.into_iter().map(Chore::CheckFound));
    if is_token(old) {
        chores.push(Chore::NewToken(object.id.clone()));
    }
    if let Some(volume) = case.volume_in(case.saved, old)
        && let Some(facts) = volume.object.volume()
        && is_held(&volume.whole)
        && !facts.is_bound()
    {
        chores.push(Chore::CheckDisk(volumes::leak(&volume.object, facts)));
    }
    chores
}

fn has_finished(run: &Item) -> bool {
    let object = &run.object;
    has_end_time(run)
        || object.pod().is_some_and(|pod| pod.finished)
        || object.workload().is_some_and(|job| job.failed)
}

/// A StatefulSet's new pod has the name of the old one.
fn holds_up_its_successor(case: &Case, pod: &Object) -> bool {
    let is_stopping = case.now(pod).is_some_and(|now| now.object.is_deleting());
    pod.id.is(&PODS) && is_stopping && pod.owners.iter().any(|owner| owner.kind == "StatefulSet")
}

/// The others are restarted, have an owner that is, or make no pods themselves.
fn waits_for_refused_pods(case: &Case, workload: &Object) -> bool {
    new_namespace(case).is_some()
        && lacks_pods(case, workload)
        && workload.owners.is_empty()
        && ![&DEPLOYMENTS, &STATEFUL_SETS, &CRON_JOBS].contains(&&workload.id.resource)
        && !case
            .saved
            .get(&(&workload.id).into())
            .is_some_and(has_finished)
}
