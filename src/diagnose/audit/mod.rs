//! The whole cluster, read only: what is stuck, what will stick, and what was left behind.
//!
//! What is stuck goes through the same diagnosis as a named target. Only the checks for what blocks no deletion yet,
//! or no longer does, belong here.

mod machinery;
mod namespaces;
pub mod owners;
pub mod releases;

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::context::Context;
use crate::diagnose::diagnosis::Diagnosis;
use crate::diagnose::inventory::contents;
use crate::diagnose::target::{examine, weigh};
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::diagnose::{leaks, volumes};
use crate::input::helm::Desired;
use crate::model::resource::{CLAIMS, NAMESPACES, VOLUMES};
use crate::model::{
    ControllerState, Evidence, Finding, LabelQuery, Object, Phase, Problem, RECREATED_ANNOTATION,
    Scope, Severity, Suggestion, Target,
};
use crate::snapshot::{Depth, Origin, Read};

/// Audits the namespaces in `settings.targets`, or with none the whole cluster.
pub fn audit(cx: Context, desired: Option<&Desired>) -> Diagnosis {
    let cx = &CachedContext::new(cx);
    let mut diagnosis = Diagnosis::default();
    let only = &cx.settings.targets;
    let listed = if only.is_empty() {
        sweep(cx)
    } else {
        inside(cx, only)
    };
    let Some(Listed {
        namespaces,
        objects,
    }) = listed
    else {
        return diagnosis;
    };

    for object in namespaces.iter().chain(&objects) {
        if object.is_deleting() && cx.within_grace(object) {
            diagnosis.settling.insert(Target::from(&object.id));
        }
    }
    examine_namespaces(cx, &namespaces, &objects, &mut diagnosis);
    examine_objects(cx, &objects, &mut diagnosis);

    weigh(cx, &mut diagnosis);
    let mut case = TargetDiagnosis::new(cx, &mut diagnosis, None);
    storage(&mut case);
    namespaces::find(&mut case, &namespaces);
    if only.is_empty() {
        machinery::find(&mut case);
    }
    releases::stuck(&mut case);
    if let Some(desired) = desired {
        releases::find(&mut case, desired);
    }
    diagnosis
}

/// Whose the findings of that audit are.
pub fn ownership(cx: Context, diagnosis: &Diagnosis, key: &str) -> owners::Ownership {
    owners::find(&CachedContext::new(cx), diagnosis, key)
}

/// The names of the namespaces that a selector matches, and of the others.
pub fn select(cx: Context, selector: &LabelQuery) -> (Vec<String>, Vec<String>) {
    let (mut matching, mut others) = (Vec::new(), Vec::new());
    for namespace in cx.view.all(&NAMESPACES).allow_partial() {
        let names = if selector.matches(&namespace.labels) {
            &mut matching
        } else {
            &mut others
        };
        names.push(namespace.id.name.clone());
    }
    (matching, others)
}

/// What an audit goes through.
struct Listed<'a> {
    namespaces: Vec<&'a Object>,
    objects: Vec<&'a Object>,
}

fn is_overdue(cx: &Context, object: &Object) -> bool {
    object.is_deleting() && !cx.within_grace(object)
}

/// The namespaces that are overdue, that a repair has recreated, or that are gone and have left objects behind.
fn examine_namespaces(
    cx: &CachedContext,
    namespaces: &[&Object],
    objects: &[&Object],
    diagnosis: &mut Diagnosis,
) {
    for namespace in namespaces {
        if is_overdue(cx, namespace) || namespace.annotation(RECREATED_ANNOTATION).is_some() {
            examine(cx, &Target::from(&namespace.id), diagnosis);
        }
    }
    let inhabited: BTreeSet<&str> = objects.iter().filter_map(|object| object.id.ns()).collect();
    for name in inhabited {
        if cx.view.get(&NAMESPACES, None, name).is_absent() {
            examine(cx, &Target::of_namespace(name), diagnosis);
        }
    }
}

fn examine_objects(cx: &CachedContext, objects: &[&Object], diagnosis: &mut Diagnosis) {
    for object in objects {
        let may_hang = !object.finalizers.is_empty() || object.is_deleting();
        if !may_hang || is_left_to_namespace(cx, object) {
            continue;
        }
        if is_overdue(cx, object) {
            examine(cx, &Target::from(&object.id), diagnosis);
        } else if !object.is_deleting() {
            orphaned(&mut TargetDiagnosis::new(cx, diagnosis, None), object);
        }
    }
}

/// An object whose namespace is Terminating or gone is examined with that namespace.
fn is_left_to_namespace(cx: &Context, object: &Object) -> bool {
    let Some(name) = object.id.namespace_or_self() else {
        return false;
    };
    let namespace = cx.view.get(&NAMESPACES, None, name);
    namespace.is_absent() || namespace.found().is_some_and(Object::is_deleting)
}

/// Every namespace, and every object that could be of interest: one metadata-only list per type.
fn sweep<'a>(cx: &CachedContext<'a>) -> Option<Listed<'a>> {
    let namespaces = cx.view.all(&NAMESPACES);
    if namespaces.is_pending() {
        return None;
    }
    cx.hooks();
    // Asked for now, so that no type is listed twice.
    cx.controllers.prepare();
    let namespaces = namespaces.allow_partial();
    let healthy = namespaces
        .iter()
        .filter(|namespace| !namespace.is_deleting());
    let healthy = Arc::new(healthy.map(|namespace| namespace.id.name.clone()).collect());
    let lists: Vec<_> = cx
        .view
        .discovery()
        .stored()
        .map(|of| cx.view.sweep(&of.resource, &healthy))
        .collect();
    contents::note_unlisted(cx);
    if lists.iter().any(Read::is_pending) {
        return None;
    }
    Some(Listed {
        namespaces: namespaces.iter().collect(),
        objects: lists.into_iter().flat_map(Read::allow_partial).collect(),
    })
}

fn inside<'a>(cx: &CachedContext<'a>, only: &BTreeSet<String>) -> Option<Listed<'a>> {
    let namespaces: Vec<&Object> = only
        .iter()
        .filter_map(|name| cx.view.get(&NAMESPACES, None, name).found())
        .collect();
    // Every namespace is asked for before a pending one ends the work, so that they are read together.
    let reads: Vec<_> = only.iter().map(|name| contents::read(cx, name)).collect();
    let mut objects = Vec::new();
    for contents in reads {
        objects.extend(contents?.found);
    }
    objects.extend(&namespaces);
    Some(Listed {
        namespaces,
        objects,
    })
}

/// Not deleting yet, but it will hang when it is.
fn orphaned(case: &mut TargetDiagnosis, object: &Object) {
    let cx = case.cx;
    // What a dump lacks could be the controller.
    if cx.view.origin() == Origin::Dump {
        return;
    }
    for finalizer in cx.foreign_finalizers(object) {
        let judgement = cx.controllers.judge(object, finalizer);
        if judgement.verdict.state != ControllerState::Gone {
            continue;
        }
        let full = cx.view.ignoring_gaps(|| {
            contents::of_type(cx, &object.id.resource, object.id.ns()).named(&object.id.name)
        });
        let mut finding = Finding::new(Problem::OrphanedFinalizer, &object.id, finalizer)
            .severity(Severity::Medium)
            .suggest(Suggestion::unwedge("fix", Scope::of(&object.id)));
        finding.leaks = leaks::of_finalizer(cx, full.found().unwrap_or(object), finalizer);
        case.remark(Finding {
            finalizer: Some(finalizer.clone()),
            controller: Some(judgement.verdict),
            ..finding
        });
    }
}

/// Volumes that their claim has left, and claims that have lost their volume.
fn storage(case: &mut TargetDiagnosis) {
    let cx = case.cx;
    let only = &cx.settings.targets;
    for object in cx.view.all(&VOLUMES).allow_partial() {
        let Some(volume) = object
            .volume()
            .filter(|volume| matches!(volume.phase, Phase::Released | Phase::Failed))
        else {
            continue;
        };
        if only.is_empty()
            || volume
                .claim
                .as_ref()
                .is_some_and(|claim| only.contains(&claim.namespace))
        {
            case.remark(volumes::leftover(object, volume));
        }
    }
    let scopes: Vec<Option<&str>> = if only.is_empty() {
        vec![None]
    } else {
        only.iter().map(|name| Some(name.as_str())).collect()
    };
    for object in scopes
        .into_iter()
        .flat_map(|scope| cx.view.list(&CLAIMS, scope, Depth::Full).allow_partial())
    {
        if let Some(claim) = object.claim().filter(|claim| claim.phase == Phase::Lost) {
            let finding = Finding::new(Problem::LostClaim, &object.id, "")
                .evidence(claim.volume.clone().map(Evidence::FormerVolume))
                .suggest(Suggestion::kubectl("describe", &object.id));
            case.remark(finding);
        }
    }
}
