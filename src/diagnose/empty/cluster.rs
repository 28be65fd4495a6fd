//! Sorts all that a cluster holds outside itself into stages.

use super::census::{Census, is_excepted, unless_excepted};
use super::roster::{Roster, Stay};
use super::{disks, lineage, machines, suspension};
use crate::catalog::Holds;
use crate::diagnose::controller::{self, Reach, WRITE};
use crate::diagnose::inquiry::Inquiry;
use crate::diagnose::{deployers, leaks};
use crate::model::resource::{CLAIMS, GATEWAYS, INGRESSES, NAMESPACES, NODES, PODS, SERVICES, VOLUMES, is_built_in};
use crate::model::{Impasse, KeptBecause, Leak, LeakClass, Managed, Object, OutsideKind, Stage};
use std::collections::{BTreeMap, BTreeSet};

pub fn roster<'a>(cx: &Inquiry<'a>, census: &Census<'a>) -> Roster<'a> {
    if let Some(gap) = &census.grave_gap {
        cx.view.gap(&gap.what, gap.why, &gap.detail);
    }
    // No order is known without these either.
    suspension::appliers(cx, census);
    let mut roster = Roster::new(cx, census);
    controllers(cx, census).into_iter().for_each(|workload| roster.spare(cx, workload));
    let machines = machines::find(cx, census, &mut roster);
    let balancers = balancers(cx, census);
    let is_staged = |object: &&Object| balancers.contains_key(&*object.id.uid) || machines.has(object);
    // What a load balancer or a machine owns is part of it.
    let candidates =
        census.held.iter().filter(|object| may_be_provisioned(object)).map(|object| lineage::line(cx, object));
    let (mut provisioned, mut unknown) = (Vec::new(), Vec::new());
    for line in candidates.filter(|line| !line.iter().any(is_staged)) {
        let Some(&object) = line.first() else { continue };
        roster.keep(KeptBecause::Policy, leaks::retained(cx, object));
        let (outside, rest): (Vec<Leak>, Vec<Leak>) =
            leaks::of_object(cx, object).into_iter().partition(|leak| leak.class < LeakClass::InCluster);
        let is_custom = !is_built_in(&object.id.resource.group);
        if outside.iter().any(|leak| is_custom || leak.class == LeakClass::External) {
            provisioned.push((line, outside));
        } else if is_custom
            && deployers::role(cx, object).is_none()
            && rest.iter().any(|leak| leak.class == LeakClass::Unknown)
        {
            unknown.push((line, rest));
        }
    }
    for (line, leaks) in provisioned {
        if let Some(object) = decide(cx, census, &mut roster, Stage::Provisioned, &line, leaks) {
            roster.spare(cx, object);
        }
    }
    for object in balancers.values() {
        roster.doom(cx, census, Stage::Balancers, &lineage::line(cx, object), of_balancer(cx, object));
    }
    disks::sort(cx, census, &mut roster);
    machines.sort(cx, census, &mut roster);
    for (line, leaks) in unknown {
        if line.iter().any(|object| roster.is_placed(object)) {
            continue;
        }
        if line.last().is_some_and(|leader| roster.is_spared(leader))
            && !line.iter().any(|object| is_excepted(cx, object) || census.is_protected(object))
        {
            roster.keep(KeptBecause::Infrastructure, leaks);
        } else {
            decide(cx, census, &mut roster, Stage::Unknown, &line, leaks);
        }
    }
    roster
}

/// Other stages deal with these types, or nothing does.
fn may_be_provisioned(object: &Object) -> bool {
    let resource = &object.id.resource;
    ![&CLAIMS, &NAMESPACES, &NODES, &PODS, &VOLUMES].contains(&resource)
        && !resource.is_workload()
        && resource.group != "storage.k8s.io"
}

/// Puts something that may be meant to outlive the cluster to `--managed`. Returns it if it stays by that.
fn decide<'a>(
    cx: &Inquiry<'a>,
    census: &Census,
    roster: &mut Roster<'a>,
    stage: Stage,
    line: &[&'a Object],
    leaks: Vec<Leak>,
) -> Option<&'a Object> {
    let object = *line.first()?;
    let is_decided = line.iter().any(|object| object.is_deleting() || is_excepted(cx, object));
    if !is_decided && lineage::is_forsaken(cx, object) {
        roster.wait_for(stage, object, leaks);
        return None;
    }
    match cx.managed() {
        Some(Managed::Keep) if !is_decided => roster.keep(KeptBecause::Managed, leaks),
        None if !is_decided => roster.leave(Stay::Against(Impasse::MayOutlive), object, leaks),
        _ => {
            roster.doom(cx, census, stage, line, leaks);
            return None;
        }
    }
    Some(object)
}

fn balancers<'a>(cx: &Inquiry<'a>, census: &Census<'a>) -> BTreeMap<&'a str, &'a Object> {
    let has_address = |object: &Object| object.outside.iter().any(|outside| outside.kind == OutsideKind::LoadBalancer);
    let is_cleaned =
        |object: &Object| leaks::of_object(cx, object).iter().any(|leak| leak.class == LeakClass::External);
    let listed =
        [&SERVICES, &INGRESSES, &GATEWAYS].into_iter().flat_map(|of| unless_excepted(cx, of, || cx.view.all(of)));
    let listed = listed.filter(|object| match object.service() {
        Some(service) => service.balanced || is_cleaned(object),
        None => has_address(object) || !cx.foreign_finalizers(object).is_empty(),
    });
    let is_part = |object: &&Object| machines::holds(cx, object) == Some(Holds::LoadBalancer);
    listed.chain(census.held.iter().copied().filter(is_part)).map(|object| (&*object.id.uid, object)).collect()
}

fn of_balancer(cx: &Inquiry, object: &Object) -> Vec<Leak> {
    let mut leaks = leaks::of_object(cx, object);
    leaks.retain(|leak| leak.class < LeakClass::InCluster);
    if !leaks.is_empty() {
        return leaks;
    }
    let addresses = object.outside.iter().map(|outside| outside.id.clone());
    let ids = addresses.chain(object.outside.is_empty().then(|| object.id.path()));
    ids.map(|id| Leak::new(LeakClass::External, "load balancer", id, object)).collect()
}

/// The workloads that handle a finalizer, or that have a controller's rights across the cluster.
fn controllers<'a>(cx: &Inquiry<'a>, census: &Census<'a>) -> Vec<&'a Object> {
    let mut judged = BTreeSet::new();
    for object in &census.held {
        for finalizer in cx.foreign_finalizers(object) {
            judged.extend(
                cx.controllers.judge(object, finalizer).workloads().iter().map(|workload| workload.uid.clone()),
            );
        }
    }
    let survey = cx.controllers.survey();
    let rights = [
        (&SERVICES, WRITE, Reach::Keeper),
        (&INGRESSES, WRITE, Reach::Keeper),
        (&VOLUMES, &["delete"][..], Reach::Specific),
    ];
    let writers = rights.map(|(resource, verbs, least)| (survey.rbac.writers(resource, verbs), least));
    let controls = survey.runners.iter().filter(|runner| {
        let mut roles = survey.rbac.held_by(runner.account()).iter().filter(|(_, binding)| binding.id.ns().is_none());
        judged.contains(&runner.object.id.uid)
            || roles.any(|(role, _)| controller::groups(role).next().is_some())
            || writers.iter().any(|(writers, least)| {
                writers.grants(runner.account()).any(|grant| grant.reach >= *least && grant.binding.id.ns().is_none())
            })
    });
    controls.map(|runner| runner.object).collect()
}
