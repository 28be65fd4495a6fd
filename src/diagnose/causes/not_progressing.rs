//! `not-progressing`: nothing holds the namespace, but its controller is down, backing off, or was dismissed.

use super::admission;
use crate::diagnose::case::Case;
use crate::diagnose::contents::Contents;
use crate::diagnose::controller;
use crate::model::text::{count, some_of};
use crate::model::{Action, Cause, ControllerState, Finding, Object, Purpose, Remedy};
use crate::snapshot::Operation;

/// Enough nudges to outlast the controller's longest back-off, should the nudges themselves be refused.
pub const PATIENT: u32 = 8;

pub fn find(case: &mut Case, namespace: &Object, contents: &Contents, undeleted: &[&Object]) {
    let (state, evidence) = controller::control_plane(case.cx);
    let complaints = namespace.conditions.iter().filter(|condition| condition.status == "True");
    let complaints: Vec<_> = complaints.map(|c| format!("The namespace controller last said: {}", c.message)).collect();
    let remaining = (!undeleted.is_empty()).then(|| {
        let names = some_of(undeleted.iter().map(|object| format!("{} {}", object.id.kind, object.id.name)), 5);
        format!("{} not deleted yet: {names}.", count(undeleted.len(), "object"))
    });
    let (cause, summary, attempts, advice) = match state {
        ControllerState::Failing => (
            Cause::NotProgressing,
            "the namespace controller is not running",
            1,
            Some("Bring kube-controller-manager back, or ask whoever runs the control plane."),
        ),
        _ if case.cx.within_grace(namespace) && contents.complete => {
            (Cause::Waiting, "the namespace controller is not done yet", PATIENT, None)
        }
        _ if !contents.complete && undeleted.is_empty() => (
            Cause::Other,
            "nothing that could be read holds it",
            1,
            Some("What holds it may be in one of the gaps. Run again with the right to list every type."),
        ),
        _ => (Cause::NotProgressing, "the namespace controller is backing off", PATIENT, None),
    };
    let mut finding = Finding::new(cause, &namespace.id, "controller", summary)
        .evidence(remaining.into_iter().chain([evidence]).chain(complaints))
        .repair([Remedy::nudge(namespace, attempts)]);
    finding.advice = advice.map(Into::into);
    case.add(finding);
}

/// A namespace whose `spec` lacks `kubernetes`. Returns the finding that must be repaired before its other
/// finalizers may go.
pub fn unwatched<'a>(case: &mut Case<'a, '_>, namespace: &'a Object, contents: &Contents) -> Option<String> {
    let held = !namespace.finalizers.is_empty() || namespace.spec_finalizers().is_some_and(|list| !list.is_empty());
    let finding = |summary| Finding::new(Cause::NotProgressing, &namespace.id, "unwatched", summary);
    let finding = if !contents.objects.is_empty() {
        finding("nothing empties it, since kubernetes was taken out of spec.finalizers")
            .waiting_on(admission::obstacles(case, namespace, &Operation::Finalize))
            .repair([Remedy::new(Action::ResumeCleanup, namespace)])
    } else if held {
        return None;
    } else {
        finding("it has no finalizer left, and only needs deleting once more")
            .waiting_on(admission::obstacles(case, namespace, &Operation::Delete))
            .repair([Remedy::new(Action::Delete(Purpose::Doomed), namespace)])
    };
    Some(case.add(finding))
}
