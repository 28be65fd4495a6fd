//! The whole cluster, read only: what is stuck, what will stick, and what was left behind.

mod machinery;
mod namespaces;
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
    ControllerState, Evidence, Finding, Object, Phase, Problem, RECREATED_ANNOTATION, Scope,
    Severity, Suggestion, Target,
};
use crate::snapshot::{Depth, Origin, Read};

/// Audits the namespaces in `settings.targets`, or with none the whole cluster.
pub fn audit(cx: Context, desired: Option<&Desired>) -> Diagnosis {
    let cx = &CachedContext::new(cx);
    let mut diagnosis = Diagnosis::default();
    let only = &cx.settings.targets;
    let Some((namespaces, objects)) = (if only.is_empty() {
        sweep(cx)
    } else {
        inside(cx, only)
    }) else {
        return diagnosis;
    };

    let overdue = |object: &Object| object.is_deleting() && !cx.within_grace(object);
    let settling = namespaces
        .iter()
        .chain(&objects)
        .filter(|object| object.is_deleting() && !overdue(object));
    diagnosis.settling = settling.map(|object| Target::from(&object.id)).collect();
    for namespace in namespaces
        .iter()
        .filter(|n| overdue(n) || n.annotation(RECREATED_ANNOTATION).is_some())
    {
        examine(cx, &Target::from(&namespace.id), &mut diagnosis);
    }
    let exists = |name: &str| cx.view.get(&NAMESPACES, None, name);
    let homes: BTreeSet<&str> = objects.iter().filter_map(|object| object.id.ns()).collect();
    for name in homes.iter().filter(|name| exists(name).is_absent()) {
        examine(cx, &Target::of_namespace(name), &mut diagnosis);
    }
    let dealt_with = |object: &Object| {
        object
            .id
            .namespace_or_self()
            .map(exists)
            .is_some_and(|home| home.is_absent() || home.found().is_some_and(Object::is_deleting))
    };
    for object in objects
        .iter()
        .filter(|object| !object.finalizers.is_empty() || object.is_deleting())
        .filter(|object| !dealt_with(object))
    {
        if overdue(object) {
            examine(cx, &Target::from(&object.id), &mut diagnosis);
        } else if !object.is_deleting() {
            orphaned(&mut TargetDiagnosis::new(cx, &mut diagnosis, None), object);
        }
    }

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

type Seen<'a> = (Vec<&'a Object>, Vec<&'a Object>);

/// Every namespace, and every object that could be of interest: one metadata-only list per type.
fn sweep<'a>(cx: &CachedContext<'a>) -> Option<Seen<'a>> {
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
    Some((
        namespaces.iter().collect(),
        lists.into_iter().flat_map(Read::allow_partial).collect(),
    ))
}

fn inside<'a>(cx: &CachedContext<'a>, only: &BTreeSet<String>) -> Option<Seen<'a>> {
    let namespaces: Vec<&Object> = only
        .iter()
        .filter_map(|name| cx.view.get(&NAMESPACES, None, name).found())
        .collect();
    let contents: Vec<_> = only.iter().map(|name| contents::read(cx, name)).collect();
    let objects = contents
        .into_iter()
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .flat_map(|contents| contents.found);
    Some((namespaces.clone(), objects.chain(namespaces).collect()))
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
        let whole = cx.view.ignoring_gaps(|| {
            contents::of_type(cx, &object.id.resource, object.id.ns()).named(&object.id.name)
        });
        let mut finding = Finding::new(Problem::OrphanedFinalizer, &object.id, finalizer)
            .severity(Severity::Medium)
            .suggest(Suggestion::unwedge("fix", Scope::of(&object.id)));
        finding.leaks = leaks::of_finalizer(cx, whole.found().unwrap_or(object), finalizer);
        case.remark(Finding {
            finalizer: Some(finalizer.clone()),
            controller: Some(judgement.verdict),
            ..finding
        });
    }
}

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
