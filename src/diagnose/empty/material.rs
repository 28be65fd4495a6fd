//! Reads what the deletion graph of a whole cluster is built from.

use super::cluster_scan::{ClusterScan, unless_excepted};
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::impact::{Impacts, Material, Why, mounters};
use crate::graph::Extent;
use crate::model::resource::{CLAIMS, PODS, SECRETS};
use crate::model::{KeptBecause, Object};
use crate::snapshot::Depth;

/// `chosen` are the objects that may have to go.
pub fn impacts<'a>(
    cx: &CachedContext<'a>,
    scan: &ClusterScan<'a>,
    chosen: &[&'a Object],
) -> Impacts<'a> {
    let claims = unless_excepted(cx, &CLAIMS, || cx.view.all(&CLAIMS));
    let mut objects = scan.held.clone();
    objects.extend(claims);
    // An operator's mounters are never deleted for their claims' sake, so they matter only if one may be excepted.
    if !cx.settings.is_for_operator || !cx.settings.except.is_empty() {
        objects.extend(mounters(cx, claims));
    }
    objects.extend(
        cx.controllers
            .workload_index()
            .workloads
            .iter()
            .map(|workload| workload.object),
    );
    for &object in chosen.iter().chain(&scan.swept) {
        objects.push(cx.view.whole(object).unwrap_or(object));
    }
    if cx.settings.is_reviewed {
        objects.extend(
            cx.view
                .ignoring_gaps(|| cx.view.list(&SECRETS, None, Depth::Metadata))
                .allow_partial(),
        );
    }
    let mut material = Material {
        objects,
        gap: scan.grave_gap.clone(),
        is_wide: true,
        ..Material::default()
    };
    let mut impacts = Impacts::new(cx, material.clone(), |_| false);
    let mut more = settings_of_excepted(cx, &impacts);
    if !more.is_empty() {
        material.objects.append(&mut more);
        impacts = Impacts::new(cx, material, |_| false);
    }
    if let Some(gap) = &impacts.unread_owners {
        let is_excepted = cx
            .settings
            .except
            .iter()
            .any(|exception| exception.resource.to_string() == gap.what);
        if !is_excepted {
            cx.view.gap(&gap.what, gap.why, &gap.detail);
        }
    }
    impacts
}

/// What the excepted pods and workloads read, and the graph lacks. The sweep has only the Secrets and ConfigMaps that
/// have an owner, but a GitOps object may prune any.
fn settings_of_excepted<'a>(cx: &CachedContext<'a>, impacts: &Impacts<'a>) -> Vec<&'a Object> {
    let mut found = Vec::new();
    for object in impacts.graph.objects() {
        let (resource, namespace) = (&object.id.resource, object.id.ns());
        let is_excepted = impacts.keeping.of(object).is_some_and(|hold| {
            hold.extent == Extent::Whole && hold.why == Why::Kept(KeptBecause::Excepted)
        });
        if !is_excepted || !(*resource == PODS || resource.is_workload()) {
            continue;
        }
        let Some(template) = object.template() else {
            // It takes the place of its metadata when the diagnosis is repeated.
            let _ = cx.view.list(resource, namespace, Depth::Full);
            continue;
        };
        for (resource, name) in template.settings() {
            let beside = cx
                .view
                .ignoring_gaps(|| cx.view.list(resource, namespace, Depth::Metadata));
            let setting = beside.named(name).found();
            found.extend(setting.filter(|setting| impacts.graph.find(&setting.id.uid).is_none()));
        }
    }
    found
}
