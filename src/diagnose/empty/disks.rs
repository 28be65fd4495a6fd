//! Volumes go once their claims have, and claims once nothing mounts them.

use std::collections::BTreeMap;

use super::cluster_scan::ClusterScan;
use super::deletion_plan::{DeletionPlan, Stay};
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::impact::Why;
use crate::diagnose::volumes;
use crate::graph::{Hold, Link};
use crate::model::resource::{CLAIMS, VOLUMES};
use crate::model::{Finding, KeptBecause, Leak, Object, Outlook, Phase, Stage};

/// Decides for each volume whether it is kept, waited for, or goes by the deletion of its claim.
pub fn sort<'a>(cx: &CachedContext<'a>, scan: &ClusterScan<'a>, plan: &mut DeletionPlan<'a>) {
    let claims = cx.view.all(&CLAIMS).allow_partial();
    let by_volume: BTreeMap<&String, &Object> = claims
        .iter()
        .filter_map(|claim| Some((claim.claim()?.volume.as_ref()?, claim)))
        .collect();
    for object in cx.view.all(&VOLUMES).allow_partial() {
        let Some(volume) = object.volume() else {
            continue;
        };
        let things = vec![volumes::leak(object, volume)];
        let bound_claim = by_volume.get(&object.id.name).filter(|claim| {
            let named = volume.claim.as_ref();
            named.is_some_and(|named| named.to_string() == claim.id.path())
        });
        if !volume.reclaims {
            plan.keep(KeptBecause::Policy, things);
        } else if let Some(Hold {
            why: Why::Kept(why),
            ..
        }) = plan.kept_whole(object)
        {
            plan.keep(why, things);
        } else if cx.settings.keep_volumes {
            plan.keep(KeptBecause::KeepVolumes, things);
            plan.to_retain.push(object);
        } else if let Some(claim) = bound_claim {
            sort_claim(cx, plan, claim, things);
        } else if volume.phase == Phase::Available && !object.is_deleting() {
            plan.keep(KeptBecause::Unclaimed, things);
        } else {
            plan.wait_for(Stage::Disks, object, things);
        }
    }
    // These hold no data, and would be given a disk at any moment.
    for claim in claims {
        let is_unbound = claim.claim().is_some_and(|facts| facts.volume.is_none());
        if is_unbound && !scan.is_protected(claim) {
            sort_claim(cx, plan, claim, Vec::new());
        }
    }
}

fn sort_claim<'a>(
    cx: &CachedContext<'a>,
    plan: &mut DeletionPlan<'a>,
    claim: &'a Object,
    things: Vec<Leak>,
) {
    let users = plan
        .impacts
        .graph
        .links_to(claim)
        .filter(|(link, user)| *link == Link::Uses && user.template().is_some());
    let mut lines: Vec<Vec<&Object>> = users.map(|(_, user)| plan.line(cx, user)).collect();
    let own = plan.line(cx, claim);
    // A mounter that has to stay says more than the claim, which only stays for its sake.
    let mut stays: Vec<Stay> = lines
        .iter()
        .chain([&own])
        .filter_map(|line| plan.stay(cx, line))
        .collect();
    stays.sort_by_key(|stay| !matches!(stay, Stay::OnPurpose(_)));
    if let Some(stay) = stays.into_iter().next() {
        return plan.leave(cx, stay, claim, things);
    }
    // The claim's owners go with the mounters, or they would make it again.
    lines.extend(own.get(1..).map(<[_]>::to_vec));
    for line in &lines {
        plan.place(Stage::Mounters, line);
    }
    plan.place(Stage::Disks, &[claim]);
    plan.inventory.billed.extend(things);
}

/// Has an operator's run wait for the volumes whose reclaiming it has set off.
pub fn await_reclaiming<'a>(cx: &CachedContext<'a>, plan: &mut DeletionPlan<'a>) {
    if cx.memory.reclaiming.is_empty() {
        return;
    }
    for object in cx
        .view
        .all(&VOLUMES)
        .allow_partial()
        .iter()
        .filter(|object| cx.memory.reclaiming.contains(&object.id.uid))
    {
        let Some(volume) = object.volume().filter(|volume| volume.reclaims) else {
            continue;
        };
        let graph = &plan.impacts.graph;
        let is_going =
            |owner: &Object| owner.is_deleting() || cx.memory.deleted_uids.contains(&owner.id.uid);
        let claims = graph
            .links_to(object)
            .filter(|(link, claim)| *link == Link::Reclaims && !graph.is_spared(claim, is_going))
            .map(|(_, claim)| claim);
        let is_collected = graph
            .with_owners(claims)
            .iter()
            .any(|owner| cx.memory.has_orphaned(owner));
        if is_collected || volumes::is_claim_going(cx, volume) {
            plan.wait_for(Stage::Operands, object, vec![volumes::leak(object, volume)]);
        }
    }
}

/// The finding for a volume whose claim has gone.
pub fn awaited(cx: &CachedContext, object: &Object) -> Option<Finding> {
    let volume = object.volume()?;
    let outlook = if volumes::is_being_reclaimed(cx, volume) {
        Outlook::Progressing
    } else {
        Outlook::Until(volumes::patience(cx, object, volume))
    };
    Some(volumes::leftover(object, volume).outlook(outlook))
}
