//! `finalizer`: a finalizer that its controller has not removed.

use super::{admission, awaited, drain, leader_lock, reinstall};
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::controller::{Judgement, blocked};
use crate::diagnose::deployers::HoldBack;
use crate::diagnose::target_diagnosis::{Follow, TargetDiagnosis};
use crate::diagnose::{deployers, leaks, volumes};

use crate::model::{
    Action, ChoiceFlag, ControllerState, Evidence, Finding, Leak, LeakClass, Managed, Object,
    Operation, Outlook, Problem, Remedy, Risk, Scope, Severity, Standing, Suggestion, Turn,
    Verdict,
};

/// A finalizer in `metadata`.
pub fn find<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    object: &'a Object,
    finalizer: &str,
) -> Finding {
    let obstacles = admission::obstacles(case, object, &Operation::Release(finalizer.into()));
    judged(
        case,
        object,
        Action::RemoveFinalizer(finalizer.into()),
        finalizer,
    )
    .waiting_on(obstacles)
}

/// The same, behind whatever its controller waits for. One that is known not to run waits for nothing.
pub fn find_behind<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    object: &'a Object,
    finalizer: &str,
    follow: Follow,
) -> Finding {
    let mut finding = find(case, object, finalizer);
    let Some(verdict) = &mut finding.controller else {
        return finding;
    };
    if !matches!(
        verdict.state,
        ControllerState::Running | ControllerState::Unknown
    ) && !verdict.is_crashing()
    {
        return finding;
    }
    let mut holders = awaited::find(case, object, finalizer, follow);
    if verdict.state == ControllerState::Running
        || verdict.is_tied()
        || !case.cx.settings.command_kind.deletes()
    {
        holders.extend(drain::find(case, object, finalizer));
    }
    if let Some(workload) = &verdict.workload
        && verdict.state == ControllerState::Running
        && !case.cx.within_grace(object)
        && let Some(lock) = case
            .cx
            .view
            .ignoring_gaps(|| leader_lock::find(case.cx, workload))
    {
        holders.push(case.add(lock));
    }
    if !holders.is_empty() {
        if verdict.state == ControllerState::Running {
            verdict.standing = Standing::Held;
        }
        finding.outlook = Outlook::Mendable(case.cx.grace_end(object));
    }
    finding.only_awaited = holders.len();
    finding.waits_on.extend(holders);
    finding
}

/// A namespace's own finalizers, in `metadata` and in `spec`.
pub fn on_namespace<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    namespace: &'a Object,
    behind: &[String],
) {
    for finalizer in &namespace.finalizers {
        let finding = find(case, namespace, finalizer);
        case.add(finding.waiting_on(behind.to_vec()));
    }
    for finalizer in namespace
        .spec_finalizers()
        .into_iter()
        .flatten()
        .filter(|entry| *entry != "kubernetes")
    {
        let obstacles = admission::obstacles(case, namespace, &Operation::Finalize);
        let finding = judged(
            case,
            namespace,
            Action::Finalize(finalizer.clone()),
            finalizer,
        )
        .evidence([Evidence::InSpecFinalizers]);
        case.add(finding.waiting_on(obstacles).waiting_on(behind.to_vec()));
    }
}

/// The finding for a finalizer, with the verdict on its controller and the repairs that follow from it.
fn judged<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    object: &'a Object,
    removal: Action,
    finalizer: &str,
) -> Finding {
    let cx = case.cx;
    let mut judgement = cx.controllers.judge(object, finalizer);
    // All CSI provisioners have one finalizer, so only the volume's driver tells them apart.
    if let Some(volume) = object.volume()
        && matches!(judgement.verdict.standing, Standing::MayRunOutside(_))
    {
        judgement = cx
            .controllers
            .judge_among(object, finalizer, &volumes::drivers(cx, volume));
    }
    let state = judgement.verdict.state;
    let detail = if matches!(removal, Action::Finalize(_)) {
        format!("spec {finalizer}")
    } else {
        finalizer.into()
    };
    let mut finding = Finding::new(Problem::Finalizer, &object.id, &detail);
    finding.finalizer = Some(finalizer.into());
    finding.leaks = leaks::of_finalizer(cx, object, finalizer);

    finding.outlook = match judgement.outlook {
        // A teardown has only just asked for this deletion, so even a controller out of sight gets its time.
        Outlook::Stuck
            if cx.settings.command_kind.deletes() && state != ControllerState::Stopped =>
        {
            Outlook::Until(cx.grace_end(object))
        }
        outlook => outlook,
    };
    let is_settling = judgement.verdict.is_settling();
    if state == ControllerState::Running || (state == ControllerState::Unknown && !is_settling) {
        finding = blocked::name(cx, object, finalizer, &mut judgement, finding);
    }
    if finding.outlook == Outlook::Progressing || judgement.verdict.is_settling() {
        finding.severity = Severity::Medium;
    }
    let mut removal = Remedy::new(removal, object)
        .leaking(finding.leaks.clone())
        .resting_on(judgement.preconditions());
    removal.not_before = Some(cx.grace_end(object).max(judgement.not_before));
    removal.grace_ends = Some(cx.grace_end(object));
    if cx.memory.waived.contains(&object.id.uid) {
        finding.evidence.push(Evidence::GraceWaived);
    }
    let revive = revival(case, object, &judgement);
    let deployed = deployers::deployed(cx, object, finalizer);
    if judgement.verdict.may_be_uninstalled() && !finding.leaks.is_empty() {
        let reinstall = cx
            .view
            .ignoring_gaps(|| reinstall::find(cx, object, &mut judgement.verdict));
        // A GitOps controller that came back would prune, which is for `--managed` to decide.
        finding.suggestion = finding
            .suggestion
            .or(reinstall.filter(|_| deployed.is_none()));
    }
    finding = explain_idle(cx, &mut judgement.verdict, deployed.as_ref(), finding);
    finding = match deployed {
        Some(deployed) => with_deployed(case, finding, &judgement, deployed, revive, removal),
        None => finding.repair(revive).repair([removal]),
    };
    if let Standing::Awaiting(child) = &judgement.verdict.standing {
        finding = finding.suggest(Suggestion::unwedge("explain", Scope::of(child)));
    }
    Finding {
        controller: Some(judgement.verdict),
        ..finding
    }
}

/// Says more of a controller whose workload is idle: in the verdict, or by pointing to its logs.
fn explain_idle(
    cx: &CachedContext,
    verdict: &mut Verdict,
    deployed: Option<&deployers::Deployed>,
    finding: Finding,
) -> Finding {
    let Standing::Idle(workload) = verdict.standing.clone() else {
        return finding;
    };
    let would_prune = deployed.is_some_and(|deployed| !deployed.things.is_empty());
    if workload.ns().is_some_and(|name| cx.is_terminating(name)) {
        verdict.standing = Standing::Trapped(workload);
    } else if would_prune && cx.managed() != Some(Managed::Delete) {
        verdict.standing = Standing::IdleDeployer(workload);
    } else if verdict.state == ControllerState::Failing
        && !verdict.evidence.contains(&Evidence::NoNodes)
    {
        return finding.suggest_kubectl("logs", &workload, &["--all-containers", "--tail=200"]);
    }
    finding
}

fn revival(case: &TargetDiagnosis, object: &Object, judgement: &Judgement) -> Option<Remedy> {
    // A Terminating namespace takes no new pods.
    let workload = judgement.revivable.as_ref().filter(|workload| {
        case.namespace_of(workload)
            .is_some_and(|namespace| !namespace.is_deleting())
    })?;
    let namespace = case
        .namespace_of(object)
        .map(|namespace| namespace.id.clone());
    Some(Remedy {
        attempts: 2,
        ..Remedy::new(Action::Revive { namespace }, workload)
    })
}

/// A GitOps object's cleanup deletes what it deployed, so `--managed` decides which repairs there are.
fn with_deployed(
    case: &mut TargetDiagnosis,
    mut finding: Finding,
    judgement: &Judgement,
    deployed: deployers::Deployed,
    revive: Option<Remedy>,
    removal: Remedy,
) -> Finding {
    let managed = case.cx.managed();
    let gone = judgement.verdict.state == ControllerState::Gone || judgement.verdict.is_settling();
    let destructive = !deployed.things.is_empty();
    finding.evidence.extend(deployed.evidence);
    if destructive
        && managed.is_none()
        && (case.cx.settings.command_kind.deletes() || revive.is_some())
    {
        finding.needs_choice = Some(ChoiceFlag::Managed);
    }
    match (managed, deployed.hold_back) {
        (Some(Managed::Delete), _) if gone => finding.repair(prune_then_remove(
            deployed.prunes,
            deployed.beyond_reach,
            removal,
        )),
        (Some(Managed::Keep), HoldBack::Pause(pause)) if !gone && destructive => {
            let revive = revive.map(|revive| Remedy {
                turn: Turn::Last,
                ..revive
            });
            finding
                .repair([pause].into_iter().chain(revive))
                .repair([removal])
        }
        // Once awake, this controller cannot be told to keep anything.
        (Some(Managed::Keep), HoldBack::Detach(_) | HoldBack::Impossible | HoldBack::Needless)
            if destructive =>
        {
            case.diagnosis
                .must_sleep
                .extend(revive.map(|revive| revive.object.uid));
            finding.repair([removal])
        }
        // Until the choice is made, the way out that deletes nothing is the one to ask for.
        (None, HoldBack::Detach(_) | HoldBack::Impossible) if destructive && revive.is_some() => {
            let revive = revive.map(|revive| Remedy {
                optional: true,
                ..revive
            });
            finding.repair(revive).repair([removal])
        }
        _ => finding.repair(revive).repair([removal]),
    }
}

/// Makes the deletions that a controller which is gone would have made, and removes its finalizer last.
fn prune_then_remove(
    prunes: Vec<Remedy>,
    unprunable: Vec<Leak>,
    mut removal: Remedy,
) -> Vec<Remedy> {
    removal
        .leaks
        .retain(|leak| leak.class != LeakClass::InCluster);
    removal.leaks.extend(unprunable);
    removal.turn = Turn::Last;
    let mut repair = Vec::new();
    for prune in prunes {
        repair.push(Remedy {
            not_before: removal.not_before,
            ..prune.resting_on(removal.rests_on.clone())
        });
    }
    repair.push(removal);
    repair
}

/// The repairs that a finalizer will call for once its object is being deleted, if its controller does not run by then.
fn foreseen(
    case: &mut TargetDiagnosis,
    object: &Object,
    finalizer: &str,
    judgement: &Judgement,
    finding: &Finding,
) -> Vec<Vec<Remedy>> {
    let cx = case.cx;
    let action = if object.has_finalizer(finalizer) {
        Action::RemoveFinalizer
    } else {
        Action::Finalize
    };
    let removal = Remedy {
        grace_ends: Some(cx.grace_end(object)),
        ..Remedy::new(action(finalizer.into()), object).leaking(finding.leaks.clone())
    };
    let revive = revival(case, object, judgement);
    let mut repairs = match deployers::deployed(cx, object, finalizer) {
        Some(deployed) => {
            with_deployed(case, finding.clone(), judgement, deployed, revive, removal).repairs
        }
        None => vec![Vec::from_iter(revive), vec![removal]],
    };
    // Most such controllers simply do their work, as a cloud's does out of sight.
    if cx.settings.command_kind.deletes()
        && matches!(
            judgement.verdict.state,
            ControllerState::Unknown | ControllerState::Failing
        )
    {
        for remedy in repairs.iter_mut().flatten() {
            remedy.optional = true;
        }
    }
    repairs
}

/// What would hold an object that is not being deleted yet. `dying` is the namespace that would be deleted, with every
/// controller in it, and `behind` are the findings that keep the object from being deleted.
pub fn forecast(
    case: &mut TargetDiagnosis,
    object: &Object,
    dying: Option<&Object>,
    behind: &[String],
) {
    let cx = case.cx;
    for finalizer in cx.foreign_finalizers(object) {
        let judgement = cx.controllers.judge(object, finalizer);

        let creates = cx
            .settings
            .catalog
            .lookup(finalizer, object)
            .is_some_and(|known| known.entry.creates);
        let dies = dying.is_some_and(|namespace| judgement.runs_only_in(&namespace.id.name));
        let deployed = deployers::deployed(cx, object, finalizer)
            .as_ref()
            .and_then(deployers::Deployed::describe);
        let (severity, risk) = match judgement.verdict.state {
            ControllerState::Running if dies => (Severity::High, Risk::ControllerGoesFirst),
            ControllerState::Running if dying.is_some() && judgement.is_bound_beside => {
                (Severity::High, Risk::ControllerLosesRights)
            }
            ControllerState::Running if dying.is_some() && creates => {
                (Severity::High, Risk::CleanupCreates)
            }
            ControllerState::Running if deployed.is_some() => {
                (Severity::Medium, Risk::DeletesDeployed)
            }
            ControllerState::Running => continue,
            ControllerState::Unknown => (Severity::Low, Risk::ControllerNotRunning),
            ControllerState::Failing | ControllerState::Stopped | ControllerState::Gone => {
                (Severity::High, Risk::ControllerNotRunning)
            }
        };
        let mut finding = Finding::new(Problem::FinalizerRisk(risk), &object.id, finalizer)
            .severity(severity)
            .evidence(deployed);
        finding.leaks = leaks::of_finalizer(cx, object, finalizer);
        finding.waits_on = behind.to_vec();
        if risk == Risk::ControllerNotRunning {
            finding.foreseen = foreseen(case, object, finalizer, &judgement, &finding);
        }
        case.foresee(Finding {
            finalizer: Some(finalizer.clone()),
            controller: Some(judgement.verdict),
            ..finding
        });
    }
}
