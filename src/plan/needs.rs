//! Which allowances a write takes. This is the only place that decides it.

use crate::diagnose::Diagnosis;
use crate::model::resource::NAMESPACES;
use crate::model::{
    Allowance, ControllerState, Emptiness, LeakClass, Need, Remedy, Strands, TargetStatus, Turn, Verdict,
};

/// `untested` says that the controller could not be nudged, so that its silence shows nothing.
pub fn of(
    remedy: &Remedy,
    verdict: Option<&Verdict>,
    untested: bool,
    strict: bool,
    diagnosis: &Diagnosis,
) -> Vec<Allowance> {
    let profile = remedy.action.profile();
    let mut needs = Vec::from_iter(match profile.needs {
        Need::Only(allowance) => return vec![allowance],
        Need::Nothing => None,
        Need::Allowance(allowance) => Some(allowance),
        Need::ByVerdict => overruling(verdict, untested),
    });
    needs.extend(remedy.leaks.iter().filter_map(|leak| match leak.class {
        LeakClass::External => Some(Allowance::Leaks),
        LeakClass::Data => Some(Allowance::DataLoss),
        LeakClass::Unknown if strict && profile.finalizer.is_some() => Some(Allowance::Leaks),
        LeakClass::InCluster | LeakClass::Unknown | LeakClass::None => None,
    }));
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

fn overruling(verdict: Option<&Verdict>, untested: bool) -> Option<Allowance> {
    let Some(verdict) = verdict else { return Some(Allowance::Unverified) };
    match verdict.state {
        ControllerState::Running | ControllerState::Failing | ControllerState::Stopped => Some(Allowance::Live),
        ControllerState::Gone | ControllerState::Unknown if untested => Some(Allowance::Unverified),
        ControllerState::Gone => None,
        // The step waits until the grace period is over, and is planned anew then.
        ControllerState::Unknown if verdict.is_settling() => None,
        ControllerState::Unknown => Some(Allowance::Unverified),
    }
}

/// Whether the write could end a namespace that has not been shown empty.
fn could_strand(remedy: &Remedy, strands: Strands, targets: &[TargetStatus]) -> bool {
    let status = targets.iter().find(|status| status.uid.as_ref() == Some(&remedy.object.uid));
    match status.map_or(Emptiness::Unguarded, |status| status.emptiness) {
        Emptiness::Shown => false,
        Emptiness::Guarded => strands == Strands::UnlessEmpty,
        Emptiness::Unguarded => strands != Strands::Never,
    }
}
