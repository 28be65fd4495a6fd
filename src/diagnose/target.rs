//! The way in: each target is found, and handed to whatever fits its state.

use std::collections::BTreeMap;

use super::cached_context::CachedContext;
use super::context::{CommandKind, Context};
use super::diagnosis::Diagnosis;
use super::target_diagnosis::TargetDiagnosis;
use super::{causes, changes, empty, explain, impact, namespace, preconditions, teardown, volumes};
use crate::model::resource::NAMESPACES;
use crate::model::{Action, Object, RECREATED_ANNOTATION, Target, TargetState, TargetStatus};
use crate::snapshot::{Presence, View};

/// The uid of each target that can be read; empty for one that does not exist.
pub fn identify(view: &View, targets: &[Target]) -> BTreeMap<Target, String> {
    let uid = |target: &Target| match view.get(
        &target.resource,
        target.namespace.as_deref(),
        &target.name,
    ) {
        Presence::Found(object) => Some(object.id.uid.clone()),
        Presence::Absent => Some(String::new()),
        Presence::Unread => None,
    };
    targets
        .iter()
        .filter_map(|target| Some((target.clone(), uid(target)?)))
        .collect()
}

pub fn diagnose(cx: Context, targets: &[Target]) -> Diagnosis {
    let cx = &CachedContext::new(cx);
    let mut diagnosis = Diagnosis::default();
    if cx.settings.aim == CommandKind::Empty {
        empty::examine(cx, targets, &mut diagnosis);
    } else {
        targets
            .iter()
            .for_each(|target| examine(cx, target, &mut diagnosis));
    }
    if targets.iter().any(Target::is_namespace) {
        causes::versions::unserved(&mut TargetDiagnosis::new(cx, &mut diagnosis, None));
    }
    if cx.settings.aim != CommandKind::Empty {
        weigh(cx, &mut diagnosis);
    }
    for repair in diagnosis
        .findings
        .iter_mut()
        .flat_map(|finding| &mut finding.repairs)
    {
        repair.retain(|remedy| {
            !(matches!(remedy.action, Action::Revive { .. })
                && diagnosis.must_sleep.contains(&remedy.object.uid))
        });
    }
    diagnosis.premises = preconditions::check(cx, &diagnosis);
    if cx.settings.aim.writes() {
        diagnosis.leftovers = changes::search(**cx);
    }
    diagnosis
}

/// Goes on from the targets' findings by the deletion graph: the forecast, a teardown's deletions, and what each write
/// takes with it.
pub(super) fn weigh(cx: &CachedContext, diagnosis: &mut Diagnosis) {
    let aim = cx.settings.aim;
    if aim.writes() {
        teardown::aftermath(cx, diagnosis);
    }
    let Some(mut impacts) = impact::of_targets(cx, diagnosis) else {
        return;
    };
    if matches!(aim, CommandKind::Forecast | CommandKind::Teardown) && !cx.memory.warned {
        teardown::foresee_abandoned(&mut TargetDiagnosis::new(cx, diagnosis, None), &impacts);
    }
    if aim.writes() {
        let released = volumes::released_by_targets(cx, diagnosis);
        impacts.retain(cx, diagnosis, &released);
        impacts.hold_back_deployers(cx, diagnosis);
    }
    if aim == CommandKind::Teardown {
        teardown::proceed(cx, &impacts, diagnosis);
    }
    if aim == CommandKind::Forecast {
        diagnosis.forecast = impacts.of_active_namespaces(cx);
    }
    impacts.annotate(cx, diagnosis);
}

pub fn examine(cx: &CachedContext, target: &Target, diagnosis: &mut Diagnosis) {
    let mut status = TargetStatus::new(target, TargetState::Gone);
    let memory = cx.memory;
    let is_namesake = |object: &Object| {
        memory
            .uids
            .get(target)
            .is_some_and(|uid| *uid != object.id.uid)
            && object.annotation(RECREATED_ANNOTATION).is_none()
    };
    let mut case = TargetDiagnosis::new(cx, diagnosis, Some(target.clone()));
    match cx
        .view
        .get(&target.resource, target.namespace.as_deref(), &target.name)
    {
        Presence::Unread => {
            status.state = TargetState::Unknown;
            unseen(&mut case, target);
        }
        Presence::Absent if target.is_namespace() && !memory.stranded.contains(target) => {
            causes::stranded::find(&mut case, &target.name)
        }
        Presence::Absent => {}
        Presence::Found(object) if is_namesake(object) => status.replaced = true,
        Presence::Found(object) => {
            status.state = if object.is_deleting() {
                TargetState::Terminating
            } else {
                TargetState::Active
            };
            status.since = object.deleting_since();
            status.uid = Some(object.id.uid.clone());
            match (target.is_namespace(), object.is_deleting()) {
                (true, true) => namespace::examine(&mut case, object, &mut status),
                (true, false) if causes::stranded::finish_recreation(&mut case, object) => {}
                (true, false)
                    if matches!(
                        cx.settings.aim,
                        CommandKind::Forecast | CommandKind::Teardown
                    ) && !memory.warned =>
                {
                    teardown::forecast(&mut case, object);
                }
                (false, true) => drop(explain::explain(&mut case, object)),
                (false, false) if cx.settings.aim == CommandKind::Forecast => {
                    causes::finalizer::forecast(&mut case, object, None, &[])
                }
                (_, false) => {}
            }
        }
    }
    status.absent = status.state == TargetState::Gone
        && !status.replaced
        && memory.uids.get(target).is_none_or(String::is_empty);
    if let Some(home) = target
        .namespace_or_self()
        .filter(|_| cx.settings.aim.writes() && !status.replaced)
    {
        status.protected = cx
            .view
            .ignoring_gaps(|| cx.view.get(&NAMESPACES, None, home))
            .found()
            .is_some_and(Object::is_protected);
    }
    diagnosis.targets.push(status);
}

/// A namespace that may not be read, or that a dump lacks, can still have objects that show why it is stuck.
fn unseen(case: &mut TargetDiagnosis, target: &Target) {
    let cx = case.cx;
    let read = || {
        cx.view
            .attempt(|| cx.view.get(&NAMESPACES, None, &target.name))
    };
    if target.is_namespace() && read().gap().is_some_and(|gap| gap.why.is_lasting()) {
        let found = cx
            .contents(&target.name)
            .map(|contents| contents.found.clone())
            .unwrap_or_default();
        found
            .into_iter()
            .filter(|object| object.is_deleting())
            .for_each(|object| drop(explain::explain(case, object)));
    }
}
