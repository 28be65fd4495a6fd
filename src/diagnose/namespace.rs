//! A Terminating namespace: its contents, the APIs that must answer for it, and its own finalizers.

use super::causes::{
    admission, api_unavailable, controller_fails, conversion_down, finalizer, not_progressing,
    reported, versions, waiting,
};
use super::context::CommandKind;
use super::explain::explain;
use super::inventory::contents::Contents;
use super::target_diagnosis::TargetDiagnosis;
use super::{controller, leaks};
use crate::model::resource::PODS;
use crate::model::{
    Action, ControllerState, Emptiness, Object, Operation, Remedy, Resource, TargetStatus,
};

/// Adds the findings for a Terminating namespace, and notes in `status` how much is left in it.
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
    note_contents(status, namespace, &contents);

    let behind_pods = explain_deleting(case, &contents);
    let mut unconvertible = Vec::new();
    let mut explained = reported::find(case, namespace, &contents);
    for (of, trouble) in &contents.troubled {
        explained |= versions::find(case, &of.resource, trouble).is_some();
        if conversion_down::find(case, of, trouble, &behind_pods).is_some() {
            unconvertible.push(&of.resource);
            explained = true;
        }
    }
    let undeleted = examine_undeleted(case, namespace, &contents, &unconvertible, &behind_pods);

    let mut before_own_finalizers = Vec::new();
    let mut on_finalize = Vec::new();
    if namespace.awaits_namespace_controller() {
        on_finalize = admission::obstacles(case, namespace, &Operation::Finalize);
        explained |= api_unavailable::find(case, namespace, &contents, &on_finalize);
        explained |= !on_finalize.is_empty();
        if !behind_pods.is_empty() {
            waiting::behind_pods(case, namespace, &undeleted, &behind_pods);
        } else if !undeleted.is_empty() || (contents.found.is_empty() && !explained) {
            blame_namespace_controller(case, namespace, &contents, &undeleted, &on_finalize);
        }
    } else {
        before_own_finalizers.extend(not_progressing::unwatched(case, namespace, &contents));
    }
    finalizer::on_namespace(case, namespace, &before_own_finalizers);

    if matches!(
        case.cx.settings.command_kind,
        CommandKind::Fix | CommandKind::Teardown
    ) {
        add_last_resort(case, namespace, &contents, &on_finalize);
    }
}

fn note_contents(status: &mut TargetStatus, namespace: &Object, contents: &Contents) {
    let seen = contents.found.len();
    status.partly_read = !contents.is_complete();
    // Only a complete read shows that there are none.
    status.objects = (seen > 0 || contents.is_complete()).then_some(seen);
    status.emptiness = if contents.is_shown_empty() {
        Emptiness::Shown
    } else if namespace.awaits_namespace_controller() {
        Emptiness::Guarded
    } else {
        Emptiness::Unguarded
    };
}

/// Explains each deleting object. Returns the findings of the pods, since nothing else is deleted while a pod remains.
fn explain_deleting<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    contents: &Contents<'a>,
) -> Vec<String> {
    let mut of_pods = Vec::new();
    for object in contents.found.iter().filter(|object| object.is_deleting()) {
        let ids = explain(case, object);
        if object.id.is(&PODS) {
            of_pods.extend(ids);
        }
    }
    of_pods
}

/// Adds the findings for the objects that are not being deleted yet. Returns those whose deletion nothing refuses.
fn examine_undeleted<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    namespace: &Object,
    contents: &Contents<'a>,
    unconvertible: &[&Resource],
    behind_pods: &[String],
) -> Vec<&'a Object> {
    let mut deletable = Vec::new();
    for &object in contents.found.iter().filter(|object| !object.is_deleting()) {
        let mut obstacles = Vec::new();
        if !unconvertible.contains(&&object.id.resource) {
            obstacles = admission::obstacles(case, object, &Operation::Delete);
            if obstacles.is_empty() {
                deletable.push(object);
            }
        }
        // The next layer: what will hold the object once it has been deleted.
        let behind = if obstacles.is_empty() {
            behind_pods
        } else {
            &obstacles
        };
        finalizer::forecast(case, object, Some(namespace), behind);
    }
    deletable
}

/// Nothing is in the way of the controller's next step, so it either meets an error or is not getting on.
fn blame_namespace_controller(
    case: &mut TargetDiagnosis,
    namespace: &Object,
    contents: &Contents,
    undeleted: &[&Object],
    on_finalize: &[String],
) {
    let is_up = controller::control_plane(case.cx) != ControllerState::Failing;
    let may_finalize = on_finalize.is_empty();
    let meets_error =
        is_up && controller_fails::find(case, namespace, contents, undeleted, may_finalize);
    if !meets_error {
        not_progressing::find(case, namespace, contents, undeleted);
    }
}

/// Notes how the namespace could be forced away, and what that would strand.
fn add_last_resort<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    namespace: &'a Object,
    contents: &Contents,
    on_finalize: &[String],
) {
    if on_finalize.is_empty() && admission::may_finalize(case, namespace) {
        case.diagnosis.strandable.extend(case.target.clone());
    }
    let remedy = Remedy::new(Action::Strand, namespace)
        .leaking(leaks::of_stranding(case.cx, namespace, contents));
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
