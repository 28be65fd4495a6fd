//! Reads what is outside the targets, and could go with them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Material;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::diagnosis::Diagnosis;
use crate::diagnose::inventory::contents;
use crate::model::resource::{CONFIG_MAPS, EVENTS, NAMESPACES, SECRETS};
use crate::model::{Action, ApiType, Managed, Object};
use crate::snapshot::Depth;

/// For more namespaces than this, one list of the whole cluster is cheaper than one of each.
const MAX_NAMESPACES: usize = 20;

/// Whether it is in none of these namespaces.
pub(super) fn is_outside(object: &Object, namespaces: &BTreeSet<String>) -> bool {
    object.id.ns().is_none_or(|name| !namespaces.contains(name))
}

/// Whether objects of this type can stand for a disk or for something in a cloud, or lead to one from outside a namespace.
/// The other built-in types are the crowded ones.
fn may_have_stakes(of: &ApiType) -> bool {
    !of.namespaced || of.resource.may_hold_data() || of.resource.may_be_balancer()
}

/// Adds the objects outside the targets that have a finalizer or are protected. `None` while they have only been asked for.
pub(super) fn add_elsewhere<'a>(
    cx: &CachedContext<'a>,
    material: &mut Material<'a>,
    emptied: &BTreeSet<String>,
    is_to_be_deleted: bool,
) -> Option<()> {
    let namespaces = cx.view.all(&NAMESPACES);
    if namespaces.is_pending() {
        return None;
    }
    material.gap = namespaces.gap().cloned();
    let namespaces = namespaces.allow_partial();
    material.objects.extend(namespaces);
    // The forecast names every object that would lose its controller, whatever its type.
    let forecasts = is_to_be_deleted
        && !cx.memory.warned
        && material
            .objects
            .iter()
            .any(|object| object.template().is_some());
    // Where the namespaces could not be listed, any may be protected.
    let every_type = forecasts || material.gap.is_some();
    let is_pending = sweep(cx, material, namespaces, emptied, every_type);
    if cx.managed() == Some(Managed::Delete) {
        // A GitOps object may have deployed somebody's controller.
        let workloads = &cx.controllers.workload_index().workloads;
        material
            .objects
            .extend(workloads.iter().map(|workload| workload.object));
    }
    if is_pending { None } else { Some(()) }
}

/// Goes through the cluster type by type. Returns whether any list has only been asked for.
fn sweep<'a>(
    cx: &CachedContext<'a>,
    material: &mut Material<'a>,
    namespaces: &'a [Object],
    emptied: &BTreeSet<String>,
    every_type: bool,
) -> bool {
    let mut protected: Vec<&str> = Vec::new();
    let mut others = BTreeSet::new();
    for namespace in namespaces {
        if namespace.is_protected() {
            protected.push(&namespace.id.name);
        } else {
            others.insert(namespace.id.name.clone());
        }
    }
    let others = Arc::new(others);
    let protected_set: BTreeSet<&str> = protected.iter().copied().collect();
    let mut is_pending = false;
    for of in cx.view.discovery().stored() {
        // All that is in a protected namespace is kept, whatever its type.
        let is_wanted = may_have_stakes(of) || every_type || !protected.is_empty();
        if !is_wanted || of.resource == EVENTS || of.resource == NAMESPACES {
            continue;
        }
        let list = cx.view.sweep_with(&of.resource, &others, &protected);
        is_pending |= list.is_pending();
        let may_hold_data = of.resource.may_hold_data();
        if let Some(gap) = list.gap()
            && (may_hold_data || !protected.is_empty())
        {
            material.gap.get_or_insert_with(|| gap.clone());
            if contents::is_hidden(cx, &of.resource, gap) {
                if may_hold_data && of.namespaced {
                    material.unswept.push(&of.resource);
                }
                if !gap.why.is_lasting() {
                    material.passing_gap.get_or_insert_with(|| gap.clone());
                }
            }
        }
        for object in list.allow_partial() {
            if !is_outside(object, emptied) {
                continue;
            }
            let is_protected = object
                .id
                .ns()
                .is_some_and(|name| protected_set.contains(name));
            if is_protected || object.id.ns().is_none() || object.is_notable() {
                material
                    .objects
                    .push(cx.view.whole(object).unwrap_or(object));
            }
        }
    }
    is_pending
}

/// Somebody who may not list a type across the cluster may still list it beside the target.
pub(super) fn add_unswept<'a>(
    cx: &CachedContext<'a>,
    material: &mut Material<'a>,
    namespaces: &[&str],
) {
    for namespace in namespaces {
        for resource in &material.unswept {
            let list = contents::of_type(cx, resource, Some(namespace));
            material.objects.extend(list.allow_partial());
        }
    }
}

/// The Secrets and ConfigMaps outside the targets that a repair may let go. No sweep reads them, since there are so many
/// and they stand for nothing outside the cluster; but each may be an only copy, and is to be backed up.
pub(super) fn worth_saving<'a>(
    cx: &CachedContext<'a>,
    diagnosis: &Diagnosis,
    ending: &[&Object],
    emptied: &BTreeSet<String>,
) -> Vec<&'a Object> {
    let owners = ending.iter().filter(|object| {
        is_outside(object, emptied) && (object.id.ns().is_some() || object.is_custom())
    });
    let mut namespaces: BTreeSet<Option<&str>> = owners.map(|owner| owner.id.ns()).collect();
    // Deleting a webhook's configuration releases every namespace that it holds, target or not.
    let mut remedies = diagnosis
        .findings
        .iter()
        .flat_map(|finding| finding.repairs.iter().flatten());
    let mut released = BTreeSet::new();
    if remedies.any(|remedy| remedy.action == Action::DeleteDead) {
        let terminating = cx
            .view
            .all(&NAMESPACES)
            .allow_partial()
            .iter()
            .filter(|namespace| namespace.is_deleting());
        released.extend(
            terminating
                .map(|namespace| namespace.id.name.as_str())
                .filter(|name| !emptied.contains(*name)),
        );
    }
    namespaces.extend(released.iter().copied().map(Some));
    // `None` stands for the whole cluster: a cluster-scoped owner may have dependents anywhere.
    if namespaces.contains(&None) || namespaces.len() > MAX_NAMESPACES {
        namespaces = BTreeSet::from([None]);
    }
    let mut found = Vec::new();
    for namespace in namespaces {
        for resource in [&SECRETS, &CONFIG_MAPS] {
            for object in cx
                .view
                .list(resource, namespace, Depth::Metadata)
                .allow_partial()
            {
                let is_released = object
                    .id
                    .ns()
                    .is_some_and(|namespace| released.contains(namespace));
                if is_outside(object, emptied) && (is_released || !object.owners.is_empty()) {
                    found.push(object);
                }
            }
        }
    }
    found
}
