//! Which workloads may be what deletes a volume. A volume names only its driver, so this goes by rights and by names.

use std::collections::BTreeSet;

use super::cached_context::CachedContext;
use super::controller::{IndexedWorkload, RuleSpecificity, Vendor, is_distinctive, words};
use crate::model::resource::{DAEMON_SETS, VOLUMES};
use crate::model::{Object, Phase, Readiness, Volume};

/// The workloads, anywhere, that may be what deletes these volumes.
/// One that `is_beside` their claims and mounts any counts only by its rights.
pub fn deleters<'a>(
    cx: &CachedContext<'a>,
    volumes: &[&Volume],
    is_beside: impl Fn(&Object) -> bool,
) -> Vec<&'a Object> {
    if volumes.is_empty() {
        return Vec::new();
    }
    let index = cx.controllers.workload_index();
    let deleters = index.rbac.writers(&VOLUMES, &["delete"]);
    let names: BTreeSet<&String> = volumes
        .iter()
        .filter_map(|volume| volume.driver.as_ref())
        .collect();
    let drivers: Vec<Vendor> = names
        .into_iter()
        .filter_map(|name| Vendor::of_finalizer(name))
        .collect();
    let mut found = Vec::new();
    for workload in &index.workloads {
        // Volumes are cluster-scoped, so a RoleBinding gives no right to them.
        let grants = deleters
            .grants(workload.account())
            .filter(|grant| grant.binding.id.ns().is_none());
        let specificity = grants.map(|grant| grant.reach).max();
        let has_specific_right = specificity > Some(RuleSpecificity::Broad);
        // One that mounts the namespace's claims would keep them from going.
        let is_user = !workload.template.claims.is_empty() && is_beside(workload.object);
        if has_specific_right
            || (!is_user && (specificity.is_some() || is_named_like(workload, &drivers)))
        {
            found.push(workload.object);
        }
    }
    found
}

/// Whether a workload is named like a provisioner, or after the vendor of one of these drivers.
fn is_named_like(workload: &IndexedWorkload, drivers: &[Vendor]) -> bool {
    sounds_like_provisioner(workload)
        || drivers.iter().any(|driver| {
            workload.outline.contains(&driver.needle()) && workload.names().resembles(driver)
        })
}

fn sounds_like_provisioner(workload: &IndexedWorkload) -> bool {
    has_word(workload, "csi") || has_word(workload, "provisioner")
}

fn has_word(workload: &IndexedWorkload, wanted: &str) -> bool {
    workload.outline.contains(wanted) && workload.names().words().any(|word| word == wanted)
}

/// The word that tells a driver from its vendor's others: `ebs` in `ebs.csi.aws.com`.
fn driver_word(driver: &str) -> Option<String> {
    let own = words(driver.rsplit('/').next()?);
    own.into_iter().find(|word| {
        !["csi", "driver", "provisioner", "com", "io"].contains(&word.as_str())
            && (word.len() == 2 || is_distinctive(word))
    })
}

/// Whether something is ready that is named after the volume's driver, and that could delete it. A driver's agents on
/// the nodes only mount.
pub fn driver_runs(cx: &CachedContext, volume: &Volume) -> bool {
    drivers(cx, volume)
        .iter()
        .any(|driver| driver.vitals() == Some(Readiness::Ready))
}

/// The same, ready or not.
pub fn drivers<'a>(cx: &CachedContext<'a>, volume: &Volume) -> Vec<&'a Object> {
    let Some(word) = volume.driver.as_deref().and_then(driver_word) else {
        return Vec::new();
    };
    let index = cx.controllers.workload_index();
    if let Some(known) = cx.drivers.borrow().get(&word) {
        return known.clone();
    }
    let deleters = index.rbac.writers(&VOLUMES, &["delete"]);
    let mut found = Vec::new();
    for workload in &index.workloads {
        // A short word turns up inside others, so it has to stand alone.
        let is_named = if word.len() > 3 {
            workload.outline.contains(&word)
        } else {
            has_word(workload, &word)
        };
        if !is_named {
            continue;
        }
        let has_specific_right = deleters
            .grants(workload.account())
            .any(|grant| grant.reach > RuleSpecificity::Broad);
        let is_node_agent = workload.object.id.is(&DAEMON_SETS);
        if has_specific_right || (!is_node_agent && sounds_like_provisioner(workload)) {
            found.push(workload.object);
        }
    }
    cx.drivers.borrow_mut().insert(word, found.clone());
    found
}

/// Whether anything that may be the volume's provisioner is ready, and has not given up on it.
pub fn is_being_reclaimed(cx: &CachedContext, volume: &Volume) -> bool {
    let mut provisioners = drivers(cx, volume);
    if provisioners.is_empty() {
        provisioners = deleters(cx, &[volume], |_| false);
    }
    volume.phase != Phase::Failed
        && provisioners
            .iter()
            .any(|workload| workload.vitals() == Some(Readiness::Ready))
}
