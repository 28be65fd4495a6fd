//! `not-progressing`: nothing holds the namespace, but its controller is down, backing off, or was dismissed.

use super::admission;
use crate::diagnose::controller;
use crate::diagnose::inventory::contents::Contents;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::{
    Action, ControllerState, Evidence, Finding, Object, Operation, Problem, Purpose, Remedy,
    Speaker,
};

/// Enough nudges to outlast the controller's longest back-off, should the nudges themselves be refused.
pub const PATIENT: u32 = 8;

pub fn find(
    case: &mut TargetDiagnosis,
    namespace: &Object,
    contents: &Contents,
    undeleted: &[&Object],
) {
    let state = controller::control_plane(case.cx);
    let (problem, attempts) = if state == ControllerState::Failing {
        (Problem::NamespaceControllerDown, 1)
    } else if case.cx.within_grace(namespace) && contents.shows_every_holder() {
        (Problem::NamespaceControllerBusy, PATIENT)
    } else if !contents.shows_every_holder() && undeleted.is_empty() {
        (Problem::HeldByUnread, 1)
    } else {
        (Problem::NamespaceControllerBacksOff, PATIENT)
    };
    let mut finding = Finding::new(problem, &namespace.id, "controller");
    if !undeleted.is_empty() {
        finding.evidence.push(Evidence::Undeleted(
            undeleted.iter().map(|object| object.id.clone()).collect(),
        ));
    }
    finding.evidence.push(Evidence::ControlPlane(state));
    for complaint in namespace
        .conditions
        .iter()
        .filter(|condition| condition.status == "True")
    {
        finding = finding.quoting(Speaker::NamespaceController, &complaint.message);
    }
    case.add(finding.repair([Remedy::nudge(namespace, attempts)]));
}

/// A namespace whose `spec` lacks `kubernetes`. Returns the finding that must be repaired before its other
/// finalizers may go.
pub fn unwatched<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    namespace: &'a Object,
    contents: &Contents,
) -> Option<String> {
    let held = !namespace.finalizers.is_empty()
        || namespace
            .spec_finalizers()
            .is_some_and(|list| !list.is_empty());
    let finding = if !contents.found.is_empty() {
        Finding::new(
            Problem::NamespaceControllerDismissed,
            &namespace.id,
            "unwatched",
        )
        .waiting_on(admission::obstacles(case, namespace, &Operation::Finalize))
        .repair([Remedy::new(Action::ResumeCleanup, namespace)])
    } else if held {
        return None;
    } else {
        Finding::new(
            Problem::NamespaceNeedsSecondDelete,
            &namespace.id,
            "unwatched",
        )
        .waiting_on(admission::obstacles(case, namespace, &Operation::Delete))
        .repair([Remedy::new(Action::Delete(Purpose::Doomed), namespace)])
    };
    Some(case.add(finding))
}
