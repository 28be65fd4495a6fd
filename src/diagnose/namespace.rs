//! A Terminating namespace: its contents, the APIs that must answer for it, and its own finalizers.

use super::causes::{
    admission, api_unavailable, controller_fails, conversion_down, finalizer, not_progressing,
    reported, versions, waiting,
};
use super::context::CommandKind;
use super::explain::explain;
use super::target_diagnosis::TargetDiagnosis;
use super::{controller, leaks};
use crate::model::resource::PODS;
use crate::model::{Action, ControllerState, Emptiness, Object, Operation, Remedy, TargetStatus};

pub fn examine<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    namespace: &'a Object,
    status: &mut TargetStatus,
) {
    // Asked for now, so that they arrive together with the contents.
    case.cx.hooks();
    let Some(contents) = case.cx.contents(&namespace.id.name) else {
        return;
    };
    let empty = contents.is_shown_empty();
    status.partly_read = !contents.is_complete();
    status.objects = Some(contents.found.len()).filter(|seen| *seen > 0 || contents.is_complete());
    status.emptiness = match (empty, namespace.awaits_namespace_controller()) {
        (true, _) => Emptiness::Shown,
        (false, true) => Emptiness::Guarded,
        (false, false) => Emptiness::Unguarded,
    };

    let mut behind_pods = Vec::new();
    for object in contents.found.iter().filter(|object| object.is_deleting()) {
        let ids = explain(case, object);
        if object.id.is(&PODS) {
            behind_pods.extend(ids);
        }
    }
    let mut unconvertible = Vec::new();
    let mut explained = reported::find(case, namespace, &contents);
    for (of, trouble) in &contents.troubled {
        explained |= versions::find(case, &of.resource, trouble).is_some();
        if conversion_down::find(case, of, trouble, &behind_pods).is_some() {
            unconvertible.push(&of.resource);
            explained = true;
        }
    }
    let mut undeleted: Vec<&Object> = contents
        .found
        .iter()
        .copied()
        .filter(|object| !object.is_deleting())
        .collect();
    undeleted.retain(|object| {
        let is_reachable = !unconvertible.contains(&&object.id.resource);
        let obstacles = if is_reachable {
            admission::obstacles(case, object, &Operation::Delete)
        } else {
            Vec::new()
        };
        // The next layer: what will hold the object once it has been deleted.
        finalizer::forecast(
            case,
            object,
            Some(namespace),
            if obstacles.is_empty() {
                &behind_pods
            } else {
                &obstacles
            },
        );
        is_reachable && obstacles.is_empty()
    });

    let mut before_own_finalizers = Vec::new();
    let mut on_finalize = Vec::new();
    if !namespace.awaits_namespace_controller() {
        before_own_finalizers.extend(not_progressing::unwatched(case, namespace, &contents));
    } else {
        on_finalize = admission::obstacles(case, namespace, &Operation::Finalize);
        explained |= api_unavailable::find(case, namespace, &contents, &on_finalize)
            || !on_finalize.is_empty();
        if !behind_pods.is_empty() {
            waiting::behind_pods(case, namespace, &undeleted, &behind_pods);
        } else if !undeleted.is_empty() || (contents.found.is_empty() && !explained) {
            let is_up = controller::control_plane(case.cx) != ControllerState::Failing;
            if !(is_up
                && controller_fails::find(
                    case,
                    namespace,
                    &contents,
                    &undeleted,
                    on_finalize.is_empty(),
                ))
            {
                not_progressing::find(case, namespace, &contents, &undeleted);
            }
        }
    }
    finalizer::on_namespace(case, namespace, &before_own_finalizers);

    if matches!(
        case.cx.settings.aim,
        CommandKind::Fix | CommandKind::Teardown
    ) {
        if on_finalize.is_empty() && admission::may_finalize(case, namespace) {
            case.diagnosis.strandable.extend(case.target.clone());
        }
        let remedy = Remedy::new(Action::Strand, namespace)
            .leaking(leaks::of_stranding(case.cx, namespace, &contents));
        let also_save = contents
            .found
            .iter()
            .map(|object| object.id.clone())
            .collect();
        case.diagnosis.last_resorts.push(Remedy {
            also_save,
            serves: Vec::from_iter(case.target.clone()),
            ..remedy
        });
    }
}
