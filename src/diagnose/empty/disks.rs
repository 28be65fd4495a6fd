//! Volumes go once their claims have, and claims once nothing mounts them.

use super::census::{Census, is_excepted};
use super::lineage;
use super::roster::{Roster, Stay};
use crate::diagnose::inquiry::Inquiry;
use crate::diagnose::teardown::volumes;
use crate::model::resource::{CLAIMS, CRON_JOBS, DAEMON_SETS, DEPLOYMENTS, PODS, STATEFUL_SETS, VOLUMES};
use crate::model::{Finding, KeptBecause, Leak, Object, Outlook, Phase, Stage, Vitals, Volume};
use crate::snapshot::Depth;
use std::collections::BTreeMap;

/// Whether it mounts the claim, or would.
fn mounts(user: &Object, claim: &Object) -> bool {
    // A StatefulSet calls the claims that it makes TEMPLATE-NAME-ORDINAL.
    let is_made = || {
        let stem = claim.id.name.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok());
        let makes = user.id.is(&STATEFUL_SETS)
            && user.workload().is_some_and(|set| set.desired > 0 && set.template.labels.choose(&claim.labels));
        makes && stem.is_some_and(|(stem, _)| stem.ends_with(&format!("-{}", user.id.name)))
    };
    user.template().is_some_and(|template| template.claims.contains(&claim.id.name)) || is_made()
}

pub fn sort<'a>(cx: &Inquiry<'a>, census: &Census<'a>, roster: &mut Roster<'a>) {
    let claims = cx.view.all(&CLAIMS).at_least();
    let by_volume: BTreeMap<&String, &Object> =
        claims.iter().filter_map(|claim| Some((claim.claim()?.volume.as_ref()?, claim))).collect();
    for object in cx.view.all(&VOLUMES).at_least() {
        let Some(volume) = object.volume() else { continue };
        let leaks = vec![volumes::leak(object, volume)];
        let is_bound =
            |claim: &&&Object| volume.claim.as_ref().is_some_and(|bound| bound.to_string() == claim.id.path());
        match by_volume.get(&object.id.name).filter(is_bound) {
            _ if !volume.reclaims => roster.keep(KeptBecause::Policy, leaks),
            _ if is_excepted(cx, object) => roster.keep(KeptBecause::Excepted, leaks),
            Some(claim) => sort_claim(cx, census, roster, claim, leaks),
            None if volume.phase == Phase::Available && !object.is_deleting() => {
                roster.keep(KeptBecause::Unclaimed, leaks)
            }
            None => roster.wait_for(Stage::Disks, object, leaks),
        }
    }
    // These hold no data, and would be given a disk at any moment.
    let is_unbound = |claim: &&Object| claim.claim().is_some_and(|claim| claim.volume.is_none());
    for claim in claims.iter().filter(is_unbound).filter(|claim| !census.is_protected(claim)) {
        sort_claim(cx, census, roster, claim, Vec::new());
    }
}

fn sort_claim<'a>(cx: &Inquiry<'a>, census: &Census<'a>, roster: &mut Roster<'a>, claim: &'a Object, leaks: Vec<Leak>) {
    let lists = [&PODS, &DEPLOYMENTS, &STATEFUL_SETS, &DAEMON_SETS, &CRON_JOBS]
        .map(|of| cx.view.list(of, claim.id.ns(), Depth::Whole).at_least());
    let users = lists.into_iter().flatten().filter(|user| mounts(user, claim));
    let mut lines: Vec<Vec<&Object>> = users.map(|user| lineage::line(cx, user)).collect();
    let own = lineage::line(cx, claim);
    let stays = lines.iter().chain([&own]).filter_map(|line| roster.stay(cx, census, line));
    if let Some(stay) = stays.min_by_key(|stay| !matches!(stay, Stay::Excepted)) {
        return roster.leave(stay, claim, leaks);
    }
    lines.extend(own.get(1..).map(<[_]>::to_vec));
    lines.iter().for_each(|line| roster.place(Stage::Mounters, line));
    roster.place(Stage::Disks, &[claim]);
    roster.inventory.billed.extend(leaks);
}

/// The finding for a volume whose claim has gone.
pub fn awaited(cx: &Inquiry, object: &Object) -> Option<Finding> {
    let volume: &Volume = object.volume()?;
    let mut provisioners = volumes::drivers(cx, volume);
    if provisioners.is_empty() {
        provisioners = volumes::deleters(cx, &[volume], |_| false);
    }
    let is_at_work =
        volume.phase != Phase::Failed && provisioners.iter().any(|workload| workload.vitals() == Some(Vitals::Ready));
    let outlook = if is_at_work { Outlook::Progressing } else { Outlook::Until(volumes::patience(cx, object, volume)) };
    Some(volumes::leftover(object, volume).outlook(outlook))
}
