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
use crate::model::resource::{API_SERVICES, CLAIMS, CRDS, PODS, SECRETS, is_built_in};
use crate::model::{
    Action, ApiType, Culprit, Failure, FailureKind, Finding, GroupVersion, Managed, Object,
    ObjectRef, Problem, Purpose, Remedy, Speaker, Turn,
};

/// By then the pass that a nudge asks for has been made, and has written its conditions.
const PASS: Duration = Duration::from_secs(7);

const CORRUPTION: [&str; 5] = [
    "unable to transform key",
    "illegal base64 data",
    "couldn't get version/kind",
    "corrupt object",
    "StorageError",
];

fn mentions(words: &str, of: &ApiType) -> bool {
    let is_part = |c: char| c.is_ascii_alphanumeric() || ".-".contains(c);
    let name = of.resource.to_string();
    words.split(|c| !is_part(c)).any(|word| word == name)
}

fn of_type(cx: &CachedContext, of: &ApiType, namespace: &Object) -> (Culprit, ObjectRef) {
    let version = of
        .api_version()
        .split_once('/')
        .filter(|(group, _)| !is_built_in(group));
    let version = version.map(|(group, version)| GroupVersion {
        group: group.into(),
        version: version.into(),
    });
    let get = |resource, name: &str| {
        cx.view
            .ignoring_gaps(|| cx.view.get(resource, None, name))
            .found()
    };
    let registration = version
        .as_ref()
        .and_then(|version| get(&API_SERVICES, &version.api_service()));
    match version.clone().zip(
        registration.filter(|registration| registration.api_service().is_some_and(Option::is_some)),
    ) {
        Some((version, registration)) => (Culprit::Api(version), registration.id.clone()),
        None => {
            let crd = version.and_then(|_| get(&CRDS, &of.resource.to_string()));
            (
                Culprit::Type(of.resource.clone()),
                crd.unwrap_or(namespace).id.clone(),
            )
        }
    }
}

fn culprits(
    cx: &CachedContext,
    namespace: &Object,
    contents: &Contents,
    words: &str,
) -> Vec<(Culprit, ObjectRef)> {
    if let Some(suspects) = Suspects::named(cx, &[], &Failure::new(FailureKind::Denied, words)) {
        let id = suspects.first().unwrap_or(namespace).id.clone();
        return vec![(Culprit::Denier(suspects.denier), id)];
    }
    // An error that names no type is often the very one that our own list met.
    let fails_alike = |of: &ApiType| {
        contents.troubled.iter().any(|(other, trouble)| {
            other.resource == of.resource
                && matches!(trouble, Trouble::Unlisted(gap) if gap.why.is_transient() || words.contains(&gap.detail))
        })
    };
    let is_corrupt = CORRUPTION.iter().any(|sign| words.contains(sign));
    let types = cx
        .view
        .discovery()
        .stored()
        .filter(|of| of.namespaced && (mentions(words, of) || fails_alike(of)));
    let found: Vec<_> = types
        .map(|of| {
            if is_corrupt {
                (Culprit::Storage(of.resource.clone()), namespace.id.clone())
            } else {
                of_type(cx, of, namespace)
            }
        })
        .collect();
    if found.is_empty() {
        vec![(Culprit::Unknown, namespace.id.clone())]
    } else {
        found
    }
}

/// In the controller's own order: nothing else goes while a pod remains.
fn deletions(cx: &CachedContext, undeleted: &[&Object], is_denied: bool) -> Vec<Remedy> {
    let has_pods = undeleted.iter().any(|object| object.id.is(&PODS));
    let would_prune = |object: &Object| {
        object.finalizers.iter().any(|name| {
            deployers::deployed(cx, object, name).is_some_and(|deployed| !deployed.leaks.is_empty())
        })
    };
    let delete = |object: &&Object| {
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
        Remedy {
            turn,
            ..Remedy::new(Action::Delete(purpose), object)
        }
    };
    undeleted
        .iter()
        .filter(|object| cx.managed() != Some(Managed::Keep) || !would_prune(object))
        .map(delete)
        .collect()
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
    let Some(words) = conditions::failure(namespace) else {
        return false;
    };
    // These have causes of their own, so if none was found, the error is an old one.
    let is_stale = |sign: &&str| words.contains(sign);
    if ["failed calling webhook", "conversion webhook for"]
        .iter()
        .any(is_stale)
    {
        return false;
    }
    let survived = cx
        .memory
        .prodded
        .get(&namespace.id.uid)
        .is_some_and(|nudged| *nudged + PASS <= cx.view.moment().tick);
    let culprits = culprits(cx, namespace, contents, words);
    let is_denied = culprits
        .iter()
        .any(|(culprit, _)| matches!(culprit, Culprit::Denier(_)));
    let deletes = deletions(cx, undeleted, is_denied).into_iter();
    let finalize =
        (contents.is_shown_empty() && may_finalize).then(|| api_unavailable::finalize(namespace));
    let foreseen = api_unavailable::once_empty(namespace, contents, finalize.is_none());
    let turn = if survived { Turn::Now } else { Turn::Later };
    let mut repair: Vec<Remedy> = deletes
        .chain(finalize)
        .map(|remedy| {
            if remedy.turn == Turn::Now {
                Remedy { turn, ..remedy }
            } else {
                remedy
            }
        })
        .collect();
    if !survived {
        repair.push(Remedy::nudge(namespace, not_progressing::PATIENT / 4));
    }
    for (culprit, id) in culprits {
        let dropped = if let Culprit::Type(resource) = &culprit {
            versions::dropped(cx, resource, words)
        } else {
            None
        };
        let detail = match &culprit {
            Culprit::Type(resource) | Culprit::Storage(resource) => format!("fails {resource}"),
            _ => "fails".into(),
        };
        let finding = Finding::new(
            Problem::ControllerFails {
                culprit,
                listed: contents.is_complete(),
            },
            &id,
            &detail,
        );
        let finding =
            dropped.unwrap_or_else(|| finding.quoting(Speaker::NamespaceController, words));
        case.add(Finding {
            second_hand: !survived,
            foreseen: foreseen.clone(),
            ..finding.repair(repair.clone())
        });
    }
    true
}
