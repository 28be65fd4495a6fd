//! The namespace controller meets an error that no other finding explains. It deletes whole collections, as a user of
//! its own, and either can be refused where a deletion by name is not.

use std::time::Duration;

use super::policy_denied::Suspects;
use super::{api_unavailable, not_progressing, versions};
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::deployers;
use crate::diagnose::inventory::conditions;
use crate::diagnose::inventory::contents::{Contents, Trouble};
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::{API_SERVICES, CLAIMS, CRDS, PODS, SECRETS};
use crate::model::{
    Action, ApiType, Culprit, Failure, FailureKind, Finding, Managed, Object, ObjectRef, Problem,
    Purpose, Remedy, Speaker, Turn,
};

/// By then the pass that a nudge asks for has been made, and has written its conditions.
const PASS: Duration = Duration::from_secs(7);

/// What an error says when a stored object cannot be decrypted or decoded.
const CORRUPTION: [&str; 5] = [
    "unable to transform key",
    "illegal base64 data",
    "couldn't get version/kind",
    "corrupt object",
    "StorageError",
];

fn mentions(message: &str, of: &ApiType) -> bool {
    let name = of.resource.to_string();
    message.split(|c| !is_name_char(c)).any(|word| word == name)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || ".-".contains(c)
}

/// What to blame for a type: its aggregated API, its CRD, or for lack of either the namespace.
fn culprit_for_type(cx: &CachedContext, of: &ApiType, namespace: &Object) -> (Culprit, ObjectRef) {
    let culprit = Culprit::Type(of.resource.clone());
    let Some(version) = api_unavailable::extension_version(of) else {
        return (culprit, namespace.id.clone());
    };
    let registration = cx
        .view
        .ignoring_gaps(|| cx.view.get(&API_SERVICES, None, &version.api_service()));
    if let Some(registration) = registration.found()
        && api_unavailable::is_aggregated(registration)
    {
        return (Culprit::Api(version), registration.id.clone());
    }
    let crd = cx
        .view
        .ignoring_gaps(|| cx.view.get(&CRDS, None, &of.resource.to_string()));
    (culprit, crd.found().unwrap_or(namespace).id.clone())
}

/// An error that names no type is often the very one that our own list met.
fn list_fails_alike(contents: &Contents, of: &ApiType, message: &str) -> bool {
    contents
        .troubled
        .iter()
        .any(|(other, trouble)| match trouble {
            Trouble::Unlisted(gap) if other.resource == of.resource => {
                gap.why.is_transient() || message.contains(&gap.detail)
            }
            Trouble::Unlisted(_) | Trouble::Detour(..) => false,
        })
}

fn culprits(
    cx: &CachedContext,
    namespace: &Object,
    contents: &Contents,
    message: &str,
) -> Vec<(Culprit, ObjectRef)> {
    if let Some(suspects) = Suspects::named(cx, &[], &Failure::new(FailureKind::Denied, message)) {
        let id = suspects.first().unwrap_or(namespace).id.clone();
        return vec![(Culprit::Denier(suspects.denier), id)];
    }
    let is_corrupt = CORRUPTION.iter().any(|sign| message.contains(sign));
    let mut found = Vec::new();
    for of in cx.view.discovery().stored().filter(|of| of.namespaced) {
        if !mentions(message, of) && !list_fails_alike(contents, of, message) {
            continue;
        }
        if is_corrupt {
            found.push((Culprit::Storage(of.resource.clone()), namespace.id.clone()));
        } else {
            found.push(culprit_for_type(cx, of, namespace));
        }
    }
    if found.is_empty() {
        found.push((Culprit::Unknown, namespace.id.clone()));
    }
    found
}

/// In the controller's own order: nothing else goes while a pod remains.
fn deletions(cx: &CachedContext, undeleted: &[&Object], is_denied: bool) -> Vec<Remedy> {
    let has_pods = undeleted.iter().any(|object| object.id.is(&PODS));
    let mut deletes = Vec::new();
    for object in undeleted {
        if cx.managed() == Some(Managed::Keep) && would_prune(cx, object) {
            continue;
        }
        let is_precious =
            object.id.is(&CLAIMS) || object.id.is(&SECRETS) || !object.finalizers.is_empty();
        let purpose = if is_denied && is_precious {
            Purpose::Guarded
        } else {
            Purpose::Doomed
        };
        let turn = if has_pods && !object.id.is(&PODS) {
            Turn::Later
        } else {
            Turn::Now
        };
        deletes.push(Remedy {
            turn,
            ..Remedy::new(Action::Delete(purpose), object)
        });
    }
    deletes
}

/// Whether deleting the object makes a deployer delete what it deployed.
fn would_prune(cx: &CachedContext, object: &Object) -> bool {
    object.finalizers.iter().any(|name| {
        deployers::deployed(cx, object, name).is_some_and(|deployed| !deployed.leaks.is_empty())
    })
}

/// `undeleted` are the objects that nothing keeps us from deleting, and `may_finalize` says the same of `finalize`.
/// Returns whether there is such an error.
pub fn find(
    case: &mut TargetDiagnosis,
    namespace: &Object,
    contents: &Contents,
    undeleted: &[&Object],
    may_finalize: bool,
) -> bool {
    let cx = case.cx;
    let Some(message) = conditions::failure(namespace) else {
        return false;
    };
    // These have causes of their own, so if none was found, the error is an old one.
    if message.contains("failed calling webhook") || message.contains("conversion webhook for") {
        return false;
    }
    let survived = cx
        .memory
        .prodded
        .get(&namespace.id.uid)
        .is_some_and(|nudged| *nudged + PASS <= cx.view.moment().tick);
    let culprits = culprits(cx, namespace, contents, message);
    let is_denied = culprits
        .iter()
        .any(|(culprit, _)| matches!(culprit, Culprit::Denier(_)));
    let mut repair = deletions(cx, undeleted, is_denied);
    let can_finalize = contents.is_shown_empty() && may_finalize;
    if can_finalize {
        repair.push(api_unavailable::finalize(namespace));
    }
    let foreseen = api_unavailable::once_empty(namespace, contents, !can_finalize);
    // The condition may be old, so nothing else is written until the error has survived a nudge.
    if !survived {
        for remedy in &mut repair {
            if remedy.turn == Turn::Now {
                remedy.turn = Turn::Later;
            }
        }
        repair.push(Remedy::nudge(namespace, not_progressing::PATIENT / 4));
    }
    for (culprit, id) in culprits {
        let finding = finding(cx, culprit, &id, contents, message);
        case.add(Finding {
            second_hand: !survived,
            foreseen: foreseen.clone(),
            ..finding.repair(repair.clone())
        });
    }
    true
}

fn finding(
    cx: &CachedContext,
    culprit: Culprit,
    id: &ObjectRef,
    contents: &Contents,
    message: &str,
) -> Finding {
    if let Culprit::Type(resource) = &culprit
        && let Some(dropped) = versions::dropped(cx, resource, message)
    {
        return dropped;
    }
    let detail = match &culprit {
        Culprit::Type(resource) | Culprit::Storage(resource) => format!("fails {resource}"),
        _ => "fails".into(),
    };
    let problem = Problem::ControllerFails {
        culprit,
        listed: contents.is_complete(),
    };
    Finding::new(problem, id, &detail).quoting(Speaker::NamespaceController, message)
}
