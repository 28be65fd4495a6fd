//! Stops the GitOps objects that would put back what is deleted, and says how to resume them.

use std::collections::{BTreeMap, BTreeSet};

use super::cluster_scan::{ClusterScan, unless_excepted};
use crate::catalog::Role;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::causes::admission;
use crate::diagnose::deployers;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::{
    Action, Finding, Object, Obstacle, Operation, Problem, Remedy, SUSPENDED_ANNOTATION, Severity,
    Stage, Switch,
};

/// A parent may undo its child's suspension before its own takes effect. More than this, and something else does.
const MAX_TRIES: u32 = 3;

/// The GitOps objects that are not being deleted, each once.
pub fn appliers<'a>(cx: &CachedContext<'a>, scan: &ClusterScan<'a>) -> Vec<&'a Object> {
    let types = cx
        .view
        .discovery()
        .stored()
        .filter(|of| deployers::may_prune(&of.resource));
    let listed =
        types.flat_map(|of| unless_excepted(cx, &of.resource, || cx.view.all(&of.resource)));
    let all = listed.chain(scan.held.iter().copied());
    let applying = all.filter(|object| {
        !object.is_deleting() && deployers::role(cx, object) == Some(Role::Applier)
    });
    BTreeMap::from_iter(applying.map(|object| (&object.id, object)))
        .into_values()
        .collect()
}

/// Returns whether any must be suspended before the next stage. None is suspended unless `has_deletions`.
pub fn suspend<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    scan: &ClusterScan<'a>,
    has_deletions: bool,
    is_stage_pending: bool,
) -> bool {
    let cx = case.cx;
    let mut needs_suspension = false;
    for object in appliers(cx, scan) {
        let switch = deployers::switch(object);
        if let Some(finding) = switch.and_then(|switch| how_to_resume(object, switch)) {
            case.remark(finding);
        }
        if switch.is_some_and(|switch| switch.is_on(object)) {
            continue;
        }
        if !has_deletions || cx.is_excepted(object) {
            continue;
        }
        let switch = match switch {
            Some(switch) if !scan.is_protected(object) => switch,
            _ => {
                case.foresee(finding(object, Obstacle::Unsuspendable).severity(Severity::Low));
                continue;
            }
        };
        needs_suspension = true;
        let pause = Remedy::new(Action::Pause(switch), object);
        // Something keeps resuming it.
        if cx.memory.times_held_back(&pause) >= MAX_TRIES {
            case.add(finding(object, Obstacle::SuspensionUndone));
        } else {
            let is_refused = !is_stage_pending
                && !admission::obstacles(case, object, &Operation::Update).is_empty();
            case.schedule(pause, is_stage_pending || is_refused);
        }
    }
    if let Some(target) = &case.target
        && needs_suspension
        && !is_stage_pending
    {
        case.diagnosis
            .stages
            .insert(target.name.clone(), Stage::Suspension);
    }
    needs_suspension
}

/// The remark on an object that this run or an earlier one has stopped.
fn how_to_resume(object: &Object, switch: Switch) -> Option<Finding> {
    let restoration =
        deployers::auto_sync(object).and_then(|auto_sync| auto_sync.restoration(object));
    let (obstacle, patch) = if is_suspended_by_us(object, switch) {
        (
            Obstacle::Suspended,
            restoration.unwrap_or(switch.patch(None)),
        )
    } else {
        (Obstacle::SyncsByHand, restoration?)
    };
    let flags = ["--type=merge", "-p", &patch.to_string()];
    Some(
        finding(object, obstacle)
            .severity(Severity::Info)
            .suggest_kubectl("patch", &object.id, &flags),
    )
}

fn is_suspended_by_us(object: &Object, switch: Switch) -> bool {
    switch.is_on(object) && object.annotation(SUSPENDED_ANNOTATION).is_some()
}

/// Some controllers ignore the deletion of a suspended object too, and the destroy that follows would hang on it. Once all
/// else `is_done`, such an object is resumed with its automatic sync off.
pub fn make_deletable<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    scan: &ClusterScan<'a>,
    is_done: bool,
) {
    let cx = case.cx;
    let planned = case
        .diagnosis
        .teardown
        .iter()
        .map(|remedy| remedy.object.uid.clone());
    let planned: BTreeSet<String> = planned.collect();
    // Such a parent would turn its children's automatic sync on again, so they stay suspended.
    let has_live_parent = appliers(cx, scan).into_iter().any(|parent| {
        deployers::may_enable_sync(parent, scan.is_protected(parent) || cx.is_excepted(parent))
    });
    if has_live_parent {
        return;
    }
    for object in appliers(cx, scan) {
        let Some(auto_sync) = deployers::auto_sync(object) else {
            continue;
        };
        let is_ours =
            is_suspended_by_us(object, auto_sync.switch) || planned.contains(&object.id.uid);
        if is_ours && !scan.is_protected(object) && !cx.is_excepted(object) {
            case.schedule(
                Remedy::new(Action::StopSyncing(auto_sync), object),
                !is_done,
            );
        }
    }
}

fn finding(object: &Object, obstacle: Obstacle) -> Finding {
    Finding::new(Problem::Emptying(obstacle), &object.id, "suspension")
}
