//! Which allowances a write takes. This is the only place that decides it.

use super::policy::Policy;
use crate::diagnose::Diagnosis;
use crate::model::resource::NAMESPACES;
use crate::model::{
    Action, Allowance, ControllerState, Emptiness, LeakClass, Need, Remedy, Strands, TargetStatus,
    Turn, Verdict,
};

/// `untested` says that the controller could not be nudged, so that its silence shows nothing.
pub fn of(
    remedy: &Remedy,
    verdict: Option<&Verdict>,
    untested: bool,
    policy: &Policy,
    diagnosis: &Diagnosis,
) -> Vec<Allowance> {
    let profile = remedy.action.profile();
    let mut needs = by_impact(remedy);
    needs.extend(match profile.needs {
        Need::Nothing => None,
        Need::Only(allowance) | Need::Allowance(allowance) => Some(allowance),
        Need::ByVerdict => overruling(verdict, untested),
    });
    if !matches!(profile.needs, Need::Only(_)) {
        needs.extend(remedy.leaks.iter().filter_map(|leak| match leak.class {
            LeakClass::External => Some(Allowance::Leaks),
            LeakClass::Data => Some(Allowance::DataLoss),
            LeakClass::Unknown => for_unknown_cleanup(&remedy.action, policy),
            LeakClass::InCluster | LeakClass::None => None,
        }));
    }
    if needs.contains(&Allowance::Leaks) {
        needs.retain(|need| *need != Allowance::UnknownLeaks);
    }
    if remedy.object.is(&NAMESPACES)
        && remedy.turn != Turn::OnceEmpty
        && could_strand(remedy, profile.strands, &diagnosis.targets)
    {
        needs.push(Allowance::Strand);
    }
    needs.sort();
    needs.dedup();
    needs
}

/// What it takes to destroy, or to leave without a controller, what the write takes with it.
pub(super) fn by_impact(remedy: &Remedy) -> Vec<Allowance> {
    let mut needs = Vec::new();
    if remedy.impacts.iter().any(|impact| impact.leaks_outside) {
        needs.push(Allowance::Leaks);
    }
    if remedy.impacts.iter().any(|impact| impact.loses_data) {
        needs.push(Allowance::DataLoss);
    }
    needs
}

/// Whoever names a finalizer has looked at it, and `--managed keep` asks for a deployer's cleanup to be skipped.
fn for_unknown_cleanup(action: &Action, policy: &Policy) -> Option<Allowance> {
    let finalizer = action.finalizer()?;
    if policy.strict {
        return Some(Allowance::Leaks);
    }
    let is_asked_for =
        matches!(action, Action::Detach(_)) || policy.only.iter().any(|only| only == finalizer);
    if is_asked_for {
        return None;
    }
    Some(Allowance::UnknownLeaks)
}

fn overruling(verdict: Option<&Verdict>, untested: bool) -> Option<Allowance> {
    let Some(verdict) = verdict else {
        return Some(Allowance::Unverified);
    };
    match verdict.state {
        ControllerState::Running | ControllerState::Failing | ControllerState::Stopped => {
            Some(Allowance::Live)
        }
        // One of the two is running.
        ControllerState::Unknown if verdict.is_tied() => Some(Allowance::Live),
        ControllerState::Gone | ControllerState::Unknown if untested => Some(Allowance::Unverified),
        ControllerState::Gone => None,
        // The step waits until the grace period is over, and is planned anew then.
        ControllerState::Unknown if verdict.is_settling() => None,
        ControllerState::Unknown => Some(Allowance::Unverified),
    }
}

/// Whether the write could end a namespace that has not been shown empty.
fn could_strand(remedy: &Remedy, strands: Strands, targets: &[TargetStatus]) -> bool {
    let status = targets
        .iter()
        .find(|status| status.uid.as_ref() == Some(&remedy.object.uid));
    match status.map_or(Emptiness::Unguarded, |status| status.emptiness) {
        Emptiness::Shown => false,
        Emptiness::Guarded => strands == Strands::UnlessEmpty,
        Emptiness::Unguarded => strands != Strands::Never,
    }
}
