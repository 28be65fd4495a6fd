//! What keeps a running controller from even trying, and the command that clears it.

use serde_json::json;

use super::judgement::{Judgement, Lockout};
use crate::diagnose::context::Context;
use crate::model::{Finding, Object, Outlook, PauseMark, Standing, Suggestion};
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

/// A Terminating namespace takes no new RoleBinding, but nothing refuses a ClusterRoleBinding.
fn readmit(object: &Object, Lockout { account, role }: &Lockout) -> Suggestion {
    let name = format!("unwedge-{}-{}", account.namespace, account.name);
    let resource = &object.id.resource;
    let resources = format!("--resource={resource},{resource}/status,{resource}/finalizers");
    let role_flag = format!("--clusterrole={}", role.as_ref().unwrap_or(&name));
    let account_flag = format!("--serviceaccount={}:{}", account.namespace, account.name);
    let bind =
        Suggestion::kubectl_create("clusterrolebinding", &name).with([role_flag, account_flag]);
    if role.is_some() {
        return bind;
    }
    let create = Suggestion::kubectl_create("clusterrole", &name);
    create
        .with(["--verb=get,list,watch,update,patch", &resources])
        .followed_by(bind)
}

/// Marks the finding for a running controller that is not at work on the object.
pub fn name<'a>(
    cx: &Context<'a>,
    object: &'a Object,
    finalizer: &str,
    judgement: &mut Judgement,
    finding: Finding,
) -> Finding {
    let pause = paused(cx, object, finalizer);
    if judgement.is_at_work {
        return finding;
    }
    let finding = match (pause, &judgement.lockout) {
        (Some((marked, mark)), _) => {
            judgement.verdict.standing = Standing::Paused(marked.id.clone(), mark.clone());
            unpause(finding, marked, mark)
        }
        (None, Some(lockout)) => {
            judgement.verdict.standing = Standing::LockedOut;
            finding.suggest(readmit(object, lockout))
        }
        (None, None) => return finding,
    };
    finding.outlook(Outlook::Mendable(cx.grace_end(object)))
}
