//! Sorts all that a cluster holds outside itself into stages.

use std::collections::{BTreeMap, BTreeSet};

use super::cluster_scan::{ClusterScan, unless_excepted};
use super::deletion_plan::{DeletionPlan, Stay};
use super::machines::{
    Machines, {self},
};
use super::{disks, material, suspension};
use crate::catalog::Holds;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::controller::{
    RuleSpecificity, WRITE, {self},
};
use crate::diagnose::impact::{Why, stakes};
use crate::diagnose::{deployers, leaks};
use crate::model::resource::{
    CLAIMS, GATEWAYS, INGRESSES, NAMESPACES, NODES, PODS, SERVICES, VOLUMES,
};
use crate::model::{KeptBecause, Leak, LeakClass, Managed, Object, Obstacle, Stage, Stake};

/// An object whose cleanup destroys something, or may.
struct Candidate<'a> {
    object: &'a Object,
    /// It, and what would make it again.
    line: Vec<&'a Object>,
    things: Vec<Leak>,
}

pub fn roster<'a>(cx: &CachedContext<'a>, census: &ClusterScan<'a>) -> DeletionPlan<'a> {
    if let Some(gap) = &census.grave_gap {
        cx.view.gap(&gap.what, gap.why, &gap.detail);
    }
    // No order is known without these either.
    suspension::appliers(cx, census);
    let balancers = balancers(cx, census);
    let backends = unless_excepted(cx, &SERVICES, || cx.view.all(&SERVICES));
    let chosen: Vec<&Object> = balancers
        .values()
        .copied()
        .chain(backends)
        .chain(machines::nodes_and_pools(cx))
        .collect();
    let mut roster = DeletionPlan::new(material::impacts(cx, census, &chosen));
    roster.spare_namespaces_and_crds();
    for workload in controllers(cx, census) {
        roster.spare(workload);
    }
    let machines = machines::find(cx, census, &mut roster);
    let (provisioned, unknown) = candidates(cx, census, &mut roster, &balancers, &machines);
    sort_provisioned(cx, &mut roster, provisioned);
    for object in balancers.values() {
        let mut things = roster.things(cx, object);
        things.retain(Leak::is_costly);
        if things.is_empty() {
            things.push(Leak::new(
                LeakClass::External,
                "load balancer",
                object.id.path(),
                object,
            ));
        }
        roster.doom(cx, Stage::Balancers, &roster.line(cx, object), things);
    }
    disks::sort(cx, census, &mut roster);
    machines.sort(cx, &mut roster);
    sort_unknown(cx, &mut roster, unknown);
    roster
}

/// The objects that stand for something outside the cluster, and those whose cleanup is unknown. What a load balancer,
/// a machine or a Node owns is a part of that, unless it holds data.
fn candidates<'a>(
    cx: &CachedContext<'a>,
    census: &ClusterScan<'a>,
    roster: &mut DeletionPlan<'a>,
    balancers: &BTreeMap<&str, &Object>,
    machines: &Machines,
) -> (Vec<Candidate<'a>>, Vec<Candidate<'a>>) {
    let is_balancer = |object: &&Object| balancers.contains_key(object.id.uid.as_str());
    let (mut provisioned, mut unknown) = (Vec::new(), Vec::new());
    for &object in census
        .held
        .iter()
        .filter(|object| may_be_provisioned(object) && !is_balancer(object))
    {
        let (line, stakes) = (roster.line(cx, object), roster.impacts.stakes(cx, object));
        let is_part = line.iter().any(is_balancer)
            || roster
                .impacts
                .graph
                .owners(object)
                .any(|owner| owner.id.is(&NODES));
        let holds_data = stakes
            .iter()
            .any(|at_stake| at_stake.stake == Stake::Provisioned);
        if (is_part && !holds_data) || line.iter().any(|owner| machines.has(owner)) {
            continue;
        }
        roster.keep(KeptBecause::Policy, leaks::retained(cx, object));
        let (costly, rest): (Vec<Leak>, Vec<Leak>) = stakes
            .into_iter()
            .map(|at_stake| at_stake.thing)
            .partition(Leak::is_costly);
        if costly
            .iter()
            .any(|thing| object.is_custom() || thing.class == LeakClass::External)
        {
            provisioned.push(Candidate {
                object,
                line,
                things: costly,
            });
        } else if object.is_custom() && !rest.is_empty() && deployers::role(cx, object).is_none() {
            unknown.push(Candidate {
                object,
                line,
                things: rest,
            });
        }
    }
    (provisioned, unknown)
}

/// Whether it is too late to choose, or has been chosen by `--except` or by protection.
fn is_decided(cx: &CachedContext, roster: &DeletionPlan, candidate: &Candidate) -> bool {
    let is_excepted = roster
        .kept_whole(candidate.object)
        .is_some_and(|hold| hold.why != Why::Protected);
    is_excepted
        || candidate.line.iter().any(|object| object.is_deleting())
        || cx.memory.has_orphaned(candidate.object)
}

fn doom<'a>(
    cx: &CachedContext<'a>,
    roster: &mut DeletionPlan<'a>,
    stage: Stage,
    Candidate {
        object,
        line,
        things,
    }: Candidate<'a>,
) {
    if cx.memory.has_orphaned(object) && !object.is_deleting() {
        roster.wait_for(stage, object, things);
    } else {
        roster.doom(cx, stage, &line, things);
    }
}

/// What stays by `--provisioned` stays with all that it needs, so that is settled before anything is doomed.
fn sort_provisioned<'a>(
    cx: &CachedContext<'a>,
    roster: &mut DeletionPlan<'a>,
    candidates: Vec<Candidate<'a>>,
) {
    let choice = cx.provisioned();
    let (going, staying): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|candidate| {
        choice == Some(Managed::Delete) || is_decided(cx, roster, candidate)
    });
    if choice == Some(Managed::Keep) {
        let objects: Vec<&Object> = staying.iter().map(|candidate| candidate.object).collect();
        roster.impacts.keep(&objects, Why::Kept(cx.keeping_flag()));
    }
    for candidate in staying {
        roster.spare(candidate.object);
        keep_or_ask(cx, roster, candidate);
    }
    for candidate in going {
        doom(cx, roster, Stage::Provisioned, candidate);
    }
}

fn keep_or_ask<'a>(
    cx: &CachedContext<'a>,
    roster: &mut DeletionPlan<'a>,
    Candidate { object, things, .. }: Candidate<'a>,
) {
    match cx.provisioned() {
        Some(_) => roster.keep(cx.keeping_flag(), things),
        None => roster.leave(cx, Stay::Against(Obstacle::MayOutlive), object, things),
    }
}

/// An unknown cleanup holds nothing else back. One that goes with a load balancer or a claim is neither kept nor asked about.
fn sort_unknown<'a>(
    cx: &CachedContext<'a>,
    roster: &mut DeletionPlan<'a>,
    candidates: Vec<Candidate<'a>>,
) {
    let members: Vec<&Object> = roster
        .order
        .members()
        .iter()
        .map(|member| member.object)
        .collect();
    let ending: BTreeSet<&str> = roster
        .impacts
        .ended_with(&members)
        .iter()
        .map(|object| object.id.uid.as_str())
        .collect();
    let mut staying = Vec::new();
    for candidate in candidates {
        if ending.contains(candidate.object.id.uid.as_str())
            || candidate.line.iter().any(|object| roster.order.has(object))
        {
            continue;
        }
        if roster.kept_whole(candidate.object).is_none()
            && candidate
                .line
                .last()
                .is_some_and(|leader| roster.is_structure(leader))
        {
            roster.keep(KeptBecause::Infrastructure, candidate.things);
        } else if cx.provisioned() == Some(Managed::Delete) || is_decided(cx, roster, &candidate) {
            doom(cx, roster, Stage::Unknown, candidate);
        } else {
            staying.push(candidate);
        }
    }
    roster.settle(cx);
    for candidate in staying {
        if !roster.impacts.is_ending(candidate.object) {
            keep_or_ask(cx, roster, candidate);
        }
    }
}

/// Other stages deal with these types, or nothing does.
fn may_be_provisioned(object: &Object) -> bool {
    let resource = &object.id.resource;
    ![&CLAIMS, &NAMESPACES, &NODES, &PODS, &VOLUMES].contains(&resource)
        && !resource.is_workload()
        && resource.group != "storage.k8s.io"
}

fn balancers<'a>(
    cx: &CachedContext<'a>,
    census: &ClusterScan<'a>,
) -> BTreeMap<&'a str, &'a Object> {
    let is_cleaned = |object: &Object| match object.service() {
        Some(_) => leaks::of_object(cx, object)
            .iter()
            .any(|leak| leak.class == LeakClass::External),
        None => !cx.foreign_finalizers(object).is_empty(),
    };
    let listed = [&SERVICES, &INGRESSES, &GATEWAYS]
        .into_iter()
        .flat_map(|of| unless_excepted(cx, of, || cx.view.all(of)));
    let listed = listed.filter(|object| stakes::is_balancer(object) || is_cleaned(object));
    let is_part = |object: &&Object| stakes::holds(cx, object) == Some(Holds::LoadBalancer);
    listed
        .chain(census.held.iter().copied().filter(is_part))
        .map(|object| (&*object.id.uid, object))
        .collect()
}

/// The workloads that handle a finalizer, or that have a controller's rights across the cluster.
fn controllers<'a>(cx: &CachedContext<'a>, census: &ClusterScan<'a>) -> Vec<&'a Object> {
    let mut judged = BTreeSet::new();
    for object in &census.held {
        for finalizer in cx.foreign_finalizers(object) {
            judged.extend(
                cx.controllers
                    .judge(object, finalizer)
                    .workloads()
                    .iter()
                    .map(|workload| workload.uid.clone()),
            );
        }
    }
    let survey = cx.controllers.survey();
    let rights = [
        (&SERVICES, WRITE, RuleSpecificity::Keeper),
        (&INGRESSES, WRITE, RuleSpecificity::Keeper),
        (&VOLUMES, &["delete"][..], RuleSpecificity::Specific),
    ];
    let writers =
        rights.map(|(resource, verbs, least)| (survey.rbac.writers(resource, verbs), least));
    let controls = survey.runners.iter().filter(|runner| {
        let mut roles = survey
            .rbac
            .held_by(runner.account())
            .iter()
            .filter(|(_, binding)| binding.id.ns().is_none());
        judged.contains(&runner.object.id.uid)
            || roles.any(|(role, _)| controller::groups(role).next().is_some())
            || writers.iter().any(|(writers, least)| {
                writers
                    .grants(runner.account())
                    .any(|grant| grant.reach >= *least && grant.binding.id.ns().is_none())
            })
    });
    controls.map(|runner| runner.object).collect()
}
