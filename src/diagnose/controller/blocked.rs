//! What keeps a running controller from even trying, and the command that clears it.

use serde_json::json;

use super::{Judgement, Lockout};
use crate::diagnose::context::Context;
use crate::model::{Finding, Object, Outlook, PauseMark, Standing, Suggestion};
use crate::snapshot::Depth;

/// A machine's cluster is this many owners up.
const MAX_OWNERS: usize = 4;

fn owner<'a>(cx: &Context<'a>, object: &Object) -> Option<&'a Object> {
    object.owners.iter().find_map(|owner| {
        let mut types = cx
            .view
            .discovery()
            .stored()
            .filter(|of| of.kind == owner.kind && of.resource.group.contains('.'));
        types.find_map(|of| {
            let list = cx.view.ignoring_gaps(|| {
                cx.view.list(
                    &of.resource,
                    object.id.ns().filter(|_| of.namespaced),
                    Depth::Full,
                )
            });
            list.named(&owner.name)
                .found()
                .filter(|found| found.id.uid == owner.uid)
        })
    })
}

/// The object, or the owner of it, that is marked as paused.
fn paused<'a>(
    cx: &Context<'a>,
    object: &'a Object,
    finalizer: &str,
) -> Option<(&'a Object, &'a PauseMark)> {
    let ignores = |object: &Object, finalizer: &str| {
        cx.settings
            .catalog
            .lookup(finalizer, object)
            .is_some_and(|known| known.controller.ignores_pauses)
    };
    let line = std::iter::successors(Some(object), |object| owner(cx, object)).take(
        if ignores(object, finalizer) {
            0
        } else {
            MAX_OWNERS + 1
        },
    );
    let mut marked = line.filter_map(|member| Some((member, member.pause.as_deref()?)));
    // Only a mark in an owner's spec spreads to what it owns.
    let spreads = |member: &Object, mark: &PauseMark| {
        matches!(mark, PauseMark::Spec(_))
            && !member.finalizers.iter().any(|name| ignores(member, name))
    };
    marked.find(|(member, mark)| member.id == object.id || spreads(member, mark))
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
    let (name, resource) = (
        format!("unwedge-{}-{}", account.namespace, account.name),
        &object.id.resource,
    );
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
    let finding = match (paused(cx, object, finalizer), &judgement.lockout) {
        _ if judgement.is_at_work => return finding,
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
