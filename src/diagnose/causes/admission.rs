//! Would the server accept a write? Asks by dry run where that is safe and allowed, and from the rules otherwise.

use super::policy_denied::Suspects;
use super::{conversion_down, invalid_object, other, policy_denied, stranded, webhook_down};
use crate::diagnose::admission::policies;
use crate::diagnose::admission::webhooks::Hook;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::context::CommandKind;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::{NAMESPACES, is_built_in};
use crate::model::{Action, Failure, FailureKind, Finding, Object, Operation, Problem, Remedy};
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
    // An exemption works through a label on the namespace, so whatever would refuse that is in the way as well.
    if let Some(namespace) = case.home_of(object)
        && ids
            .iter()
            .filter_map(|id| case.diagnosis.finding(id))
            .any(calls_for_exemption)
    {
        let (cx, labelling) = (case.cx, &Operation::Update);
        let is_guarded = cx
            .hooks()
            .iter()
            .any(|hook| hook.sees(namespace, Some(namespace), labelling));
        if is_guarded || cx.refusal(namespace, labelling).is_some() || policies::may_apply(cx) {
            let more = refusals(case, namespace, labelling);
            ids.extend(Vec::from_iter(
                more.into_iter().filter(|id| !ids.contains(id)),
            ));
        }
    }
    ids
}

fn calls_for_exemption(finding: &Finding) -> bool {
    let exempts = |remedy: &Remedy| {
        matches!(
            remedy.action,
            Action::Exempt { .. } | Action::Override { .. }
        )
    };
    matches!(finding.problem, Problem::ExemptionPending(_))
        || finding.repairs.iter().flatten().any(exempts)
}

fn refusals<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    object: &'a Object,
    operation: &Operation,
) -> Vec<String> {
    let home = case.home_of(object);
    let hooks: Vec<Hook> = case
        .cx
        .hooks()
        .iter()
        .copied()
        .filter(|hook| hook.sees(object, home, operation))
        .collect();
    let outcome = match case.cx.refusal(object, operation) {
        Some(failure) => Acceptance::Refused(failure),
        None if worth_probing(case, object, home, operation, &hooks) => {
            sample(case, object, operation, &hooks)
        }
        None => Acceptance::Unknown,
    };
    let finding = match outcome {
        Acceptance::Accepted => return Vec::new(),
        Acceptance::Unknown => return webhook_down::suspected(case, &hooks, home),
        Acceptance::Refused(failure) => match failure.kind {
            FailureKind::WebhookDown => {
                return webhook_down::confirmed(case, &hooks, home, failure);
            }
            FailureKind::Denied | FailureKind::Undone => {
                let suspects = Suspects::named(case.cx, &hooks, failure)
                    .unwrap_or_else(|| Suspects::mutators(case.cx, object, home, operation));
                policy_denied::find(case.cx, object, home, operation, suspects, failure)
            }
            FailureKind::Invalid => return invalid(case, object, operation, failure),
            FailureKind::ConversionDown => conversion_down::unwritable(case.cx, object, failure),
            FailureKind::NamespaceGone => stranded::unwritable(object),
            _ => other::refused(object, operation, failure),
        },
    };
    vec![case.add(finding)]
}

/// A stored object of a built-in type is valid, so only a mutator can have spoilt it. A custom type's schema may also
/// have changed.
fn invalid(
    case: &mut TargetDiagnosis,
    object: &Object,
    operation: &Operation,
    failure: &Failure,
) -> Vec<String> {
    let home = case.home_of(object);
    let suspects = Suspects::mutators(case.cx, object, home, operation);
    let by_schema = (suspects.is_empty() || !is_built_in(&object.id.resource.group))
        .then(|| invalid_object::find(object, failure));
    let by_mutator = (!suspects.is_empty())
        .then(|| policy_denied::find(case.cx, object, home, operation, suspects, failure));
    by_schema
        .into_iter()
        .chain(by_mutator)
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
    home: Option<&Object>,
    operation: &Operation,
    hooks: &[Hook],
) -> bool {
    let cx = case.cx;
    let deletes_fail = || {
        let condition =
            home.and_then(|namespace| namespace.condition("NamespaceDeletionContentFailure"));
        condition.is_some_and(|condition| condition.status == "True")
    };
    let suspicious = match operation {
        Operation::Release(_) | Operation::Update => true,
        Operation::Delete | Operation::ForceDelete => {
            !hooks.is_empty() || deletes_fail() || object.id.is(&NAMESPACES)
        }
        Operation::Finalize => !hooks.is_empty() || policies::may_apply(cx),
    };
    cx.settings.dry_runs && suspicious && cx.honours_dry_run(&object.id)
}

fn first_in_namespace<'a>(
    cx: &CachedContext<'a>,
    object: &'a Object,
    operation: &Operation,
    hooks: &[Hook],
) -> Acceptance<'a> {
    if cx.settings.aim != CommandKind::Scan || !hooks.is_empty() {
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

    match earlier
        .iter()
        .all(|outcome| matches!(outcome, Acceptance::Accepted))
    {
        _ if policies::may_apply(cx)
            || earlier
                .iter()
                .any(|outcome| matches!(outcome, Acceptance::Refused(_))) =>
        {
            cx.view.probe(object, operation)
        }
        true => Acceptance::Accepted,
        false => Acceptance::Unknown,
    }
}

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
    let particular = |kind| {
        matches!(
            kind,
            FailureKind::Denied | FailureKind::Undone | FailureKind::Invalid
        )
    };
    match *first {
        Acceptance::Refused(failure) if particular(failure.kind) && *tried <= MAX_PROBES => {
            view.probe(object, operation)
        }
        Acceptance::Refused(failure) if particular(failure.kind) => Acceptance::Unknown,
        shared => shared,
    }
}
