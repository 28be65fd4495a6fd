//! What keeps a running controller from even trying, and the command that clears it.

use jiff::Timestamp;
use serde_json::json;

use super::judgement::{Judgement, Lockout};
use crate::diagnose::context::Context;
use crate::diagnose::deployers;
use crate::model::{ControllerState, Finding, Object, Outlook, PauseMark, Standing, Suggestion};
use crate::snapshot::Depth;

/// A machine's cluster is this many owners up.
const MAX_OWNERS: usize = 4;

fn owner<'a>(cx: &Context<'a>, object: &Object) -> Option<&'a Object> {
    for owner in &object.owners {
        for of in cx.view.discovery().stored() {
            if of.kind != owner.kind || !of.resource.group.contains('.') {
                continue;
            }
            let namespace = if of.namespaced { object.id.ns() } else { None };
            let list = cx
                .view
                .ignoring_gaps(|| cx.view.list(&of.resource, namespace, Depth::Full));
            if let Some(found) = list.named(&owner.name).found()
                && found.id.uid == owner.uid
            {
                return Some(found);
            }
        }
    }
    None
}

fn ignores_pauses(cx: &Context, object: &Object, finalizer: &str) -> bool {
    let known = cx.settings.catalog.lookup(finalizer, object);
    known.is_some_and(|known| known.controller.ignores_pauses)
}

/// The object, or the owner of it, that is marked as paused.
fn paused<'a>(
    cx: &Context<'a>,
    object: &'a Object,
    finalizer: &str,
) -> Option<(&'a Object, &'a PauseMark)> {
    if ignores_pauses(cx, object, finalizer) {
        return None;
    }
    let lineage = std::iter::successors(Some(object), |object| owner(cx, object));
    for member in lineage.take(MAX_OWNERS + 1) {
        if let Some(mark) = member.pause.as_deref()
            && (member.id == object.id || spreads(cx, member, mark))
        {
            return Some((member, mark));
        }
    }
    None
}

/// Only a mark in an owner's spec spreads to what it owns.
fn spreads(cx: &Context, owner: &Object, mark: &PauseMark) -> bool {
    matches!(mark, PauseMark::Spec(_))
        && !owner
            .finalizers
            .iter()
            .any(|finalizer| ignores_pauses(cx, owner, finalizer))
}

fn unpause(finding: Finding, marked: &Object, mark: &PauseMark) -> Finding {
    match mark {
        PauseMark::Annotation(key) => {
            finding.suggest_kubectl("annotate", &marked.id, &[&format!("{key}-")])
        }
        PauseMark::Label(key) => {
            finding.suggest_kubectl("label", &marked.id, &[&format!("{key}-")])
        }
        PauseMark::Spec(key) => finding.suggest_kubectl(
            "patch",
            &marked.id,
            &[
                "--type=merge",
                "-p",
                &json!({"spec": {key: false}}).to_string(),
            ],
        ),
    }
}

/// What the object itself tells its controller to wait for, if anything, and the finding with the command that ends that.
fn held_by_setting(
    cx: &Context,
    object: &Object,
    finalizer: &str,
    finding: Finding,
) -> (Option<Standing>, Finding) {
    if let Some(annotation) = deployers::awaits_approval(object, finalizer) {
        let approval = format!("{annotation}={}", cx.now().strftime("%Y-%m-%dT%H:%M:%SZ"));
        let finding = finding.suggest_kubectl("annotate", &object.id, &["--overwrite", &approval]);
        return (Some(Standing::AwaitsApproval(annotation)), finding);
    }
    let known = cx.settings.catalog.lookup(finalizer, object);
    let Some(lock) = known.and_then(|known| known.entry.lock(object)) else {
        return (None, finding);
    };
    let finding = match lock.turning_off(object) {
        Some(patch) => finding.suggest_kubectl(
            "patch",
            &object.id,
            &["--type=merge", "-p", &patch.to_string()],
        ),
        None => finding.suggest_kubectl("edit", &object.id, &[]),
    };
    (Some(Standing::Locked(lock.path.as_str().into())), finding)
}

/// Marks the finding for a controller that runs, or may, and that something keeps from its cleanup.
pub fn name<'a>(
    cx: &Context<'a>,
    object: &'a Object,
    finalizer: &str,
    judgement: &mut Judgement,
    finding: Finding,
) -> Finding {
    let mendable = Outlook::Mendable(cx.grace_end(object));
    let (standing, mut finding) = held_by_setting(cx, object, finalizer, finding);
    if let Some(standing) = standing {
        judgement.verdict.standing = standing;
        // No wait ends this one.
        return finding.outlook(Outlook::Mendable(Timestamp::MIN));
    }
    if judgement.verdict.state != ControllerState::Running {
        return finding;
    }
    let pause = paused(cx, object, finalizer);
    // A controller that fails for lack of a right may well keep writing its error to the object.
    let cannot_finish = matches!(judgement.verdict.standing, Standing::CannotFinish { .. });
    if let Some((marked, mark)) = pause
        && !judgement.is_at_work
    {
        judgement.verdict.standing = Standing::Paused(marked.id.clone(), mark.clone());
        return unpause(finding, marked, mark).outlook(mendable);
    }
    if let Some(Lockout { grant, sealed }) = judgement.lockout.take()
        && (cannot_finish || !judgement.is_at_work)
    {
        judgement.verdict.standing = Standing::LockedOut {
            sealed,
            is_certain: grant.is_some(),
        };
        // Its log shows whether it is the one that is being refused.
        let workload = judgement.verdict.workload.as_ref();
        finding.suggestion = grant.or(workload.map(|id| Suggestion::kubectl("logs", id)));
        return finding.outlook(mendable);
    }
    finding
}
