//! What a target that has gone leaves behind: volumes that are still to be reclaimed, and machinery that it served.

use super::servers;
use crate::diagnose::admission::backend;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::causes::{api_unavailable, webhook_down};
use crate::diagnose::context::CommandKind;
use crate::diagnose::diagnosis::Diagnosis;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::diagnose::volumes;
use crate::model::resource::VOLUMES;
use crate::model::{
    Action, FailureKind, Kept, KeptBecause, Object, Outlook, Remedy, Retention, Target, TargetState,
};

/// Adds what is left to wait for or to say about each target that has gone.
pub fn aftermath(cx: &CachedContext, diagnosis: &mut Diagnosis) {
    let gone = diagnosis
        .targets
        .iter()
        .filter(|status| status.state == TargetState::Gone && !status.replaced);
    let gone: Vec<Target> = gone.map(|status| status.target.clone()).collect();
    if gone.is_empty() {
        return;
    }
    let is_teardown = cx.settings.command_kind == CommandKind::Teardown;
    // Someone who may never list volumes can still repair what has none.
    if let Some(gap) = cx.view.ignoring_gaps(|| cx.view.all(&VOLUMES)).gap()
        && (is_teardown || gap.why != FailureKind::Forbidden || !cx.memory.reclaiming.is_empty())
    {
        cx.view.gap(&gap.what, gap.why, &gap.detail);
    }
    for target in &gone {
        let mut case = TargetDiagnosis::new(cx, diagnosis, Some(target.clone()));
        for object in cx.view.ignoring_gaps(|| volumes::of_target(cx, target)) {
            volume(&mut case, object);
        }
        if is_teardown {
            machinery(&mut case, &target.name);
        }
    }
    // A write can also set off the reclaiming of a volume that is no target's.
    if gone.len() == diagnosis.targets.len() {
        let mut case = TargetDiagnosis::new(cx, diagnosis, gone.first().cloned());
        for object in cx
            .view
            .ignoring_gaps(|| cx.view.all(&VOLUMES))
            .allow_partial()
        {
            let namespace = object
                .volume()
                .and_then(|volume| volume.claim.as_ref())
                .map(|claim| &claim.namespace);
            if cx.memory.reclaiming.contains(&object.id.uid)
                && namespace.is_some_and(|namespace| !cx.settings.targets.contains(namespace))
            {
                volume(&mut case, object);
            }
        }
    }
}

fn volume(case: &mut TargetDiagnosis, object: &Object) {
    let cx = case.cx;
    let Some(volume) = object.volume() else {
        return;
    };
    let thing = volumes::leak(object, volume);
    if !volume.reclaims {
        case.diagnosis.inventory.kept.push(Kept {
            why: KeptBecause::Policy,
            thing,
        });
        if cx.settings.command_kind == CommandKind::Teardown {
            case.remark(volumes::retained(object, volume));
        }
    } else if cx.settings.keep_volumes {
        let remedy = Remedy::new(Action::Retain(Retention::of_volume()), object);
        case.diagnosis.safeguards.push(Remedy {
            serves: Vec::from_iter(case.target.clone()),
            ..remedy
        });
        case.diagnosis.inventory.late.push(thing.clone());
        case.diagnosis.inventory.kept.push(Kept {
            why: KeptBecause::KeepVolumes,
            thing,
        });
    } else if volumes::is_claim_going(cx, volume) {
        volumes::await_reclaim(case, object, volume);
    }
}

/// The webhooks and APIs that a vanished namespace served. None of them blocks the teardown.
fn machinery(case: &mut TargetDiagnosis, name: &str) {
    let cx = case.cx;
    let mut findings = Vec::new();
    cx.view.ignoring_gaps(|| {
        for hook in cx.hooks() {
            let served_here = hook
                .webhook
                .backend
                .service()
                .is_some_and(|service| service.namespace == name);
            if served_here {
                findings.extend(webhook_down::standing(cx, hook));
            }
        }
        for (registration, version) in servers::apis_served_by(cx, name) {
            let dead = registration
                .api_service()
                .into_iter()
                .flatten()
                .any(|s| backend::service_health(cx, s).is_down());
            if dead {
                findings.push(api_unavailable::finding(cx, &version));
            }
        }
    });
    for mut finding in findings {
        finding.outlook = Outlook::Stuck;
        for remedy in finding.repairs.iter_mut().flatten() {
            remedy.optional = true;
        }
        case.remark(finding);
    }
}
