//! Would the server accept a write? Asks by dry run where that is safe and allowed, and from the rules otherwise.

use super::policy_denied::Suspects;
use super::{invalid_object, other, policy_denied, unconverted, webhook_down};
use crate::diagnose::admission::policies;
use crate::diagnose::admission::webhooks::Hook;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::context::CommandKind;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::{NAMESPACES, is_built_in};
use crate::model::{
    Action, Failure, FailureKind, Finding, Object, Operation, Problem, Scope, Suggestion,
};
use crate::snapshot::Acceptance;

/// Where refusals differ from object to object, this many of a group get a dry run of their own.
const MAX_PROBES: usize = 100;

/// Where nothing treats namespaces differently, dry runs in this many speak for the rest in a scan.
const SAMPLED_NAMESPACES: usize = 3;

/// Adds a finding for whatever would refuse this operation, and returns their ids.
pub fn obstacles<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    object: &'a Object,
    operation: &Operation,
) -> Vec<String> {
    let mut ids = refusals(case, object, operation);
    let Some(namespace) = case.namespace_of(object) else {
        return ids;
    };
    let needs_exemption = ids
        .iter()
        .filter_map(|id| case.diagnosis.finding(id))
        .any(calls_for_exemption);
    // An exemption works through a label on the namespace, so whatever would refuse that is in the way as well.
    if needs_exemption && may_refuse_label(case.cx, namespace) {
        let mut more = refusals(case, namespace, &Operation::Update);
        if !more.is_empty() {
            case.diagnosis.unlabellable.insert(namespace.id.uid.clone());
        }
        more.retain(|id| !ids.contains(id));
        ids.extend(more);
    }
    ids
}

fn may_refuse_label(cx: &CachedContext, namespace: &Object) -> bool {
    let update = &Operation::Update;
    let is_hooked = cx
        .hooks()
        .iter()
        .any(|hook| hook.sees(namespace, Some(namespace), update));
    is_hooked || cx.refusal(namespace, update).is_some() || policies::may_apply(cx)
}

fn calls_for_exemption(finding: &Finding) -> bool {
    let mut remedies = finding.repairs.iter().flatten();
    matches!(finding.problem, Problem::ExemptionPending(_))
        || remedies.any(|remedy| {
            matches!(
                remedy.action,
                Action::Exempt { .. } | Action::Override { .. }
            )
        })
}

fn refusals<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    object: &'a Object,
    operation: &Operation,
) -> Vec<String> {
    let namespace = case.namespace_of(object);
    let hooks: Vec<Hook> = case
        .cx
        .hooks()
        .iter()
        .copied()
        .filter(|hook| hook.sees(object, namespace, operation))
        .collect();
    // The answer to a real write counts for more than a dry run.
    let outcome = match case.cx.refusal(object, operation) {
        Some(failure) => Acceptance::Refused(failure),
        None if worth_probing(case, object, namespace, operation, &hooks) => {
            sample(case, object, operation, &hooks)
        }
        None => Acceptance::Unknown,
    };
    let finding = match outcome {
        Acceptance::Accepted => return Vec::new(),
        Acceptance::Unknown => return webhook_down::suspected(case, &hooks, namespace),
        Acceptance::Refused(failure) => match failure.kind {
            FailureKind::WebhookDown => {
                return webhook_down::confirmed(case, &hooks, namespace, failure);
            }
            FailureKind::Denied | FailureKind::Undone => {
                let suspects = Suspects::named(case.cx, &hooks, failure)
                    .unwrap_or_else(|| Suspects::mutators(case.cx, object, namespace, operation));
                policy_denied::find(case.cx, object, namespace, operation, suspects, failure)
            }
            FailureKind::Invalid => return invalid(case, object, operation, failure),
            FailureKind::ConversionDown => unconverted::unwritable(case.cx, object, failure),
            FailureKind::NamespaceGone => namespace_gone(object),
            _ => other::refused(object, operation, failure),
        },
    };
    vec![case.add(finding)]
}

/// A write failed because the object's namespace is gone.
fn namespace_gone(object: &Object) -> Finding {
    let scope = Scope::namespace(object.id.ns().unwrap_or_default());
    Finding::new(Problem::Stranded, &object.id, "").suggest(Suggestion::unwedge("fix", scope))
}

/// A stored object of a built-in type is valid, so only a mutator can have spoilt it. A custom type's schema may also
/// have changed.
fn invalid(
    case: &mut TargetDiagnosis,
    object: &Object,
    operation: &Operation,
    failure: &Failure,
) -> Vec<String> {
    let namespace = case.namespace_of(object);
    let suspects = Suspects::mutators(case.cx, object, namespace, operation);
    let mut findings = Vec::new();
    if suspects.is_empty() || !is_built_in(&object.id.resource.group) {
        findings.push(invalid_object::find(object, failure));
    }
    if !suspects.is_empty() {
        findings.push(policy_denied::find(
            case.cx, object, namespace, operation, suspects, failure,
        ));
    }
    findings
        .into_iter()
        .map(|finding| case.add(finding))
        .collect()
}

/// Whether nothing is known to refuse us a namespace's `finalize`. The right to it is the same for every namespace.
pub fn may_finalize<'a>(case: &TargetDiagnosis<'a, '_>, namespace: &'a Object) -> bool {
    let (cx, operation) = (case.cx, &Operation::Finalize);
    if !cx.settings.dry_runs {
        return false;
    }
    let is_guarded = !namespace.awaits_namespace_controller()
        && matches!(cx.view.probe(namespace, operation), Acceptance::Refused(_));
    !is_guarded
        && !*cx
            .finalize_forbidden
            .get_or_init(|| cx.view.forbids(namespace, operation))
}

fn worth_probing(
    case: &TargetDiagnosis,
    object: &Object,
    namespace: Option<&Object>,
    operation: &Operation,
    hooks: &[Hook],
) -> bool {
    let cx = case.cx;
    let suspicious = match operation {
        Operation::Release(_) | Operation::Update => true,
        Operation::Delete | Operation::ForceDelete => {
            !hooks.is_empty()
                || namespace.is_some_and(reports_failed_deletes)
                || object.id.is(&NAMESPACES)
        }
        Operation::Finalize => !hooks.is_empty() || policies::may_apply(cx),
    };
    cx.settings.dry_runs && suspicious && cx.honours_dry_run(&object.id)
}

fn reports_failed_deletes(namespace: &Object) -> bool {
    namespace
        .condition("NamespaceDeletionContentFailure")
        .is_some_and(|condition| condition.status == "True")
}

/// The dry run for the first object of a group. A scan may take its answer from other namespaces.
fn first_in_namespace<'a>(
    cx: &CachedContext<'a>,
    object: &'a Object,
    operation: &Operation,
    hooks: &[Hook],
) -> Acceptance<'a> {
    if cx.settings.command_kind != CommandKind::Scan || !hooks.is_empty() {
        return cx.view.probe(object, operation);
    }
    let mut unhooked = cx.unhooked.borrow_mut();
    let earlier = unhooked
        .entry((&object.id.resource, operation.clone()))
        .or_default();
    if earlier.len() < SAMPLED_NAMESPACES {
        earlier.push(cx.view.probe(object, operation));
        return cx.view.probe(object, operation);
    }

    let any_refused = earlier
        .iter()
        .any(|outcome| matches!(outcome, Acceptance::Refused(_)));
    let all_accepted = earlier
        .iter()
        .all(|outcome| matches!(outcome, Acceptance::Accepted));
    if policies::may_apply(cx) || any_refused {
        cx.view.probe(object, operation)
    } else if all_accepted {
        Acceptance::Accepted
    } else {
        Acceptance::Unknown
    }
}

/// One dry run speaks for the objects of the same type, namespace and webhooks.
fn sample<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    object: &'a Object,
    operation: &Operation,
    hooks: &[Hook<'a>],
) -> Acceptance<'a> {
    let names = hooks
        .iter()
        .map(|hook| hook.webhook.name.as_str())
        .collect();
    let key = (
        &object.id.resource,
        object.id.namespace_or_self(),
        operation.clone(),
        names,
    );
    let (cx, view) = (case.cx, case.cx.view);
    let mut samples = cx.samples.borrow_mut();
    let (first, tried) = samples
        .entry(key)
        .or_insert_with(|| (first_in_namespace(cx, object, operation, hooks), 0));
    *tried += 1;
    match *first {
        Acceptance::Refused(failure) if depends_on_object(failure.kind) => {
            if *tried <= MAX_PROBES {
                view.probe(object, operation)
            } else {
                Acceptance::Unknown
            }
        }
        shared => shared,
    }
}

/// Whether such a refusal of one object says nothing about the next.
fn depends_on_object(kind: FailureKind) -> bool {
    matches!(
        kind,
        FailureKind::Denied | FailureKind::Undone | FailureKind::Invalid
    )
}
