//! The way in: each target is found, and handed to whatever fits its state.

use std::collections::BTreeMap;

use super::cached_context::CachedContext;
use super::context::{CommandKind, Context};
use super::diagnosis::Diagnosis;
use super::target_diagnosis::TargetDiagnosis;
use super::{causes, changes, empty, explain, impact, namespace, preconditions, teardown, volumes};
use crate::model::resource::NAMESPACES;
use crate::model::{Action, Object, RECREATED_ANNOTATION, Target, TargetState, TargetStatus};
use crate::snapshot::{Origin, Presence, View};

/// The uid of each target that can be read; empty for one that does not exist.
pub fn identify(view: &View, targets: &[Target]) -> BTreeMap<Target, String> {
    let mut uids = BTreeMap::new();
    for target in targets {
        let uid = match view.get(&target.resource, target.namespace.as_deref(), &target.name) {
            Presence::Found(object) => object.id.uid.clone(),
            Presence::Absent => String::new(),
            Presence::Unread => continue,
        };
        uids.insert(target.clone(), uid);
    }
    uids
}

/// Diagnoses the targets from what has been read so far. The view notes what else should be read.
pub fn diagnose(cx: Context, targets: &[Target]) -> Diagnosis {
    let cx = &CachedContext::new(cx);
    let mut diagnosis = Diagnosis::default();
    if cx.settings.command_kind == CommandKind::Empty {
        empty::examine(cx, targets, &mut diagnosis);
    } else {
        for target in targets {
            examine(cx, target, &mut diagnosis);
        }
    }
    if targets.iter().any(Target::is_namespace) {
        causes::versions::unserved(&mut TargetDiagnosis::new(cx, &mut diagnosis, None));
    }
    if cx.settings.command_kind != CommandKind::Empty {
        weigh(cx, &mut diagnosis);
    }
    drop_harmful_revivals(&mut diagnosis);
    diagnosis.is_hearsay = cx.view.origin() == Origin::Dump
        || diagnosis.findings.iter().any(|finding| finding.second_hand);
    diagnosis.preconditions = preconditions::check(cx, &diagnosis);
    if cx.settings.command_kind.writes() {
        diagnosis.leftovers = changes::search(**cx);
    }
    diagnosis
}

/// A workload that would delete what is to be kept is not revived, whichever finding asks for it.
fn drop_harmful_revivals(diagnosis: &mut Diagnosis) {
    for finding in &mut diagnosis.findings {
        for repair in &mut finding.repairs {
            repair.retain(|remedy| {
                let revives = matches!(remedy.action, Action::Revive { .. });
                !(revives && diagnosis.must_sleep.contains(&remedy.object.uid))
            });
        }
    }
}

/// Goes on from the targets' findings by the deletion graph: the forecast, a teardown's deletions, and what each write
/// takes with it.
pub(super) fn weigh(cx: &CachedContext, diagnosis: &mut Diagnosis) {
    let command = cx.settings.command_kind;
    if command.writes() {
        teardown::aftermath(cx, diagnosis);
    }
    let Some(mut impacts) = impact::of_targets(cx, diagnosis) else {
        return;
    };
    if matches!(command, CommandKind::Forecast | CommandKind::Teardown) && !cx.memory.warned {
        teardown::foresee_abandoned(&mut TargetDiagnosis::new(cx, diagnosis, None), &impacts);
    }
    if command.writes() {
        let released = volumes::released_by_targets(cx, diagnosis);
        impacts.retain(cx, diagnosis, &released);
        impacts.hold_back_deployers(cx, diagnosis);
    }
    if command == CommandKind::Teardown {
        teardown::proceed(cx, &impacts, diagnosis);
    }
    if command == CommandKind::Forecast {
        diagnosis.forecast = impacts.of_active_namespaces(cx);
    }
    impacts.annotate(cx, diagnosis);
}

/// Adds the status of one target, and its findings.
pub fn examine(cx: &CachedContext, target: &Target, diagnosis: &mut Diagnosis) {
    let mut status = TargetStatus::new(target, TargetState::Gone);
    let memory = cx.memory;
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
        Presence::Found(object) if is_namesake(cx, target, object) => status.replaced = true,
        Presence::Found(object) => {
            status.state = if object.is_deleting() {
                TargetState::Terminating
            } else {
                TargetState::Active
            };
            status.since = object.deleting_since();
            status.uid = Some(object.id.uid.clone());
            if target.is_namespace() {
                examine_namespace(&mut case, object, &mut status);
            } else {
                examine_object(&mut case, object);
            }
        }
    }
    status.absent = status.state == TargetState::Gone
        && !status.replaced
        && memory.uids.get(target).is_none_or(String::is_empty);
    if cx.settings.command_kind.writes()
        && !status.replaced
        && let Some(name) = target.namespace_or_self()
    {
        let namespace = cx
            .view
            .ignoring_gaps(|| cx.view.get(&NAMESPACES, None, name));
        status.protected = namespace.found().is_some_and(Object::is_protected);
    }
    diagnosis.targets.push(status);
}

/// Whether another object has taken the target's name. A namespace that a repair has recreated is still the target.
fn is_namesake(cx: &CachedContext, target: &Target, object: &Object) -> bool {
    let has_other_uid = cx
        .memory
        .uids
        .get(target)
        .is_some_and(|uid| *uid != object.id.uid);
    has_other_uid && object.annotation(RECREATED_ANNOTATION).is_none()
}

fn examine_namespace<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    object: &'a Object,
    status: &mut TargetStatus,
) {
    if object.is_deleting() {
        namespace::examine(case, object, status);
        return;
    }
    if causes::stranded::finish_recreation(case, object) {
        return;
    }
    let forecasts = matches!(
        case.cx.settings.command_kind,
        CommandKind::Forecast | CommandKind::Teardown
    );
    if forecasts && !case.cx.memory.warned {
        teardown::forecast(case, object);
    }
}

fn examine_object<'a>(case: &mut TargetDiagnosis<'a, '_>, object: &'a Object) {
    if object.is_deleting() {
        explain::explain(case, object);
        return;
    }
    causes::webhook_down::named(case, object);
    causes::api_unavailable::named(case, object);
    if case.cx.settings.command_kind == CommandKind::Forecast {
        causes::finalizer::forecast(case, object, None, &[]);
    }
}

/// A namespace that may not be read, or that a dump lacks, can still have objects that show why it is stuck.
fn unseen(case: &mut TargetDiagnosis, target: &Target) {
    let cx = case.cx;
    if !target.is_namespace() {
        return;
    }
    let read = cx
        .view
        .attempt(|| cx.view.get(&NAMESPACES, None, &target.name));
    let stays_unread = read.gap().is_some_and(|gap| gap.why.is_lasting());
    if stays_unread && let Some(contents) = cx.contents(&target.name) {
        for object in contents.found.iter().filter(|object| object.is_deleting()) {
            explain::explain(case, object);
        }
    }
}
