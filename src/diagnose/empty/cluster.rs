//! Sorts all that a cluster holds outside itself into stages.

use std::collections::{BTreeMap, BTreeSet};

use super::cluster_scan::{ClusterScan, unless_excepted};
use super::deletion_plan::{DeletionPlan, Stay};
use super::machines::{self, Machines};
use super::{disks, material, suspension};
use crate::catalog::Holds;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::controller::{self, RuleSpecificity, WRITE};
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

/// The plan of `empty cluster`.
pub fn plan<'a>(cx: &CachedContext<'a>, scan: &ClusterScan<'a>) -> DeletionPlan<'a> {
    if let Some(gap) = &scan.grave_gap {
        cx.view.gap(&gap.what, gap.why, &gap.detail);
    }
    // No order is known without these either.
    suspension::appliers(cx, scan);
    let balancers = balancers(cx, scan);
    let backends = unless_excepted(cx, &SERVICES, || cx.view.all(&SERVICES));
    let chosen: Vec<&Object> = balancers
        .values()
        .copied()
        .chain(backends)
        .chain(machines::nodes_and_pools(cx))
        .collect();
    let mut plan = DeletionPlan::new(material::impacts(cx, scan, &chosen));
    plan.spare_namespaces_and_crds();
    for workload in controllers(cx, scan) {
        plan.spare(workload);
    }
    let machines = machines::find(cx, scan, &mut plan);
    let (provisioned, unknown) = candidates(cx, scan, &mut plan, &balancers, &machines);
    sort_provisioned(cx, &mut plan, provisioned);
    for object in balancers.values() {
        let mut things = plan.things(cx, object);
        things.retain(Leak::is_costly);
        if things.is_empty() {
            things.push(Leak::new(
                LeakClass::External,
                "load balancer",
                object.id.path(),
                object,
            ));
        }
        let line = plan.line(cx, object);
        let serves_others = line
            .last()
            .is_some_and(|leader| !balancers.contains_key(leader.id.uid.as_str()));
        if is_collected(object) && serves_others && plan.stay(cx, &[object]).is_none() {
            plan.wait_for(Stage::Balancers, object, things);
        } else {
            plan.doom(cx, Stage::Balancers, &line, things);
        }
    }
    disks::sort(cx, scan, &mut plan);
    machines.sort(cx, &mut plan);
    sort_unknown(cx, &mut plan, unknown);
    plan
}

/// Whether it is a part of a load balancer that belongs to one of the cluster's own Services, such as the default backend
/// of its Ingresses. Such a part goes with its last user, and a managed cluster may refuse the Service's deletion.
pub fn is_collected(object: &Object) -> bool {
    object.is_custom()
        && object.id.ns() == Some("kube-system")
        && object.owners.iter().any(|owner| owner.kind == "Service")
}

/// The objects that stand for something outside the cluster, and those whose cleanup is unknown. What a load balancer,
/// a machine or a Node owns is a part of that, unless it holds data.
fn candidates<'a>(
    cx: &CachedContext<'a>,
    scan: &ClusterScan<'a>,
    plan: &mut DeletionPlan<'a>,
    balancers: &BTreeMap<&str, &Object>,
    machines: &Machines,
) -> (Vec<Candidate<'a>>, Vec<Candidate<'a>>) {
    let (mut provisioned, mut unknown) = (Vec::new(), Vec::new());
    for &object in &scan.held {
        if !may_be_provisioned(object) || balancers.contains_key(object.id.uid.as_str()) {
            continue;
        }
        let line = plan.line(cx, object);
        let stakes = plan.impacts.stakes(cx, object);
        let graph = &plan.impacts.graph;
        let is_part = line
            .iter()
            .any(|owner| balancers.contains_key(owner.id.uid.as_str()))
            || graph.owners(object).any(|owner| owner.id.is(&NODES));
        let holds_data = stakes
            .iter()
            .any(|at_stake| at_stake.stake == Stake::Provisioned);
        if (is_part && !holds_data) || line.iter().any(|owner| machines.has(owner)) {
            continue;
        }
        plan.keep(KeptBecause::Policy, leaks::retained(cx, object));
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
fn is_decided(cx: &CachedContext, plan: &DeletionPlan, candidate: &Candidate) -> bool {
    let is_excepted = plan
        .kept_whole(candidate.object)
        .is_some_and(|hold| hold.why != Why::Protected);
    is_excepted
        || candidate.line.iter().any(|object| object.is_deleting())
        || cx.memory.has_orphaned(candidate.object)
}

fn doom<'a>(
    cx: &CachedContext<'a>,
    plan: &mut DeletionPlan<'a>,
    stage: Stage,
    candidate: Candidate<'a>,
) {
    let Candidate {
        object,
        line,
        things,
    } = candidate;
    // Its owner has been deleted, so the garbage collector deletes it.
    if cx.memory.has_orphaned(object) && !object.is_deleting() {
        plan.wait_for(stage, object, things);
    } else {
        plan.doom(cx, stage, &line, things);
    }
}

/// What stays by `--provisioned` stays with all that it needs, so that is settled before anything is doomed.
fn sort_provisioned<'a>(
    cx: &CachedContext<'a>,
    plan: &mut DeletionPlan<'a>,
    candidates: Vec<Candidate<'a>>,
) {
    let choice = cx.provisioned();
    let (going, staying): (Vec<_>, Vec<_>) = candidates
        .into_iter()
        .partition(|candidate| choice == Some(Managed::Delete) || is_decided(cx, plan, candidate));
    if choice == Some(Managed::Keep) {
        let objects: Vec<&Object> = staying.iter().map(|candidate| candidate.object).collect();
        plan.impacts.keep(&objects, Why::Kept(cx.keeping_flag()));
    }
    for candidate in staying {
        plan.spare(candidate.object);
        keep_or_ask(cx, plan, candidate);
    }
    for candidate in going {
        doom(cx, plan, Stage::Provisioned, candidate);
    }
}

fn keep_or_ask<'a>(cx: &CachedContext<'a>, plan: &mut DeletionPlan<'a>, candidate: Candidate<'a>) {
    let Candidate { object, things, .. } = candidate;
    match cx.provisioned() {
        Some(_) => plan.keep(cx.keeping_flag(), things),
        None => plan.leave(cx, Stay::Against(Obstacle::MayOutlive), object, things),
    }
}

/// An unknown cleanup holds nothing else back. One that goes with a load balancer or a claim is neither kept nor asked about.
fn sort_unknown<'a>(
    cx: &CachedContext<'a>,
    plan: &mut DeletionPlan<'a>,
    candidates: Vec<Candidate<'a>>,
) {
    let members: Vec<&Object> = plan
        .order
        .members()
        .iter()
        .map(|member| member.object)
        .collect();
    let ending: BTreeSet<&str> = plan
        .impacts
        .ended_with(&members)
        .iter()
        .map(|object| object.id.uid.as_str())
        .collect();
    let mut staying = Vec::new();
    for candidate in candidates {
        if ending.contains(candidate.object.id.uid.as_str())
            || candidate.line.iter().any(|object| plan.order.has(object))
        {
            continue;
        }
        if plan.kept_whole(candidate.object).is_none()
            && candidate
                .line
                .last()
                .is_some_and(|leader| plan.is_structure(leader))
        {
            plan.keep(KeptBecause::Infrastructure, candidate.things);
        } else if cx.provisioned() == Some(Managed::Delete) || is_decided(cx, plan, &candidate) {
            doom(cx, plan, Stage::Unknown, candidate);
        } else {
            staying.push(candidate);
        }
    }
    plan.settle(cx);
    for candidate in staying {
        if !plan.impacts.is_ending(candidate.object) {
            keep_or_ask(cx, plan, candidate);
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

/// Whether a finalizer of a Service, an Ingress or a Gateway may stand for a load balancer.
fn has_balancer_cleanup(cx: &CachedContext, object: &Object) -> bool {
    if object.service().is_none() {
        return !cx.foreign_finalizers(object).is_empty();
    }
    let leaks = leaks::of_object(cx, object);
    leaks.iter().any(|leak| leak.class == LeakClass::External)
}

/// All that stands for a load balancer or a part of one, by uid.
fn balancers<'a>(cx: &CachedContext<'a>, scan: &ClusterScan<'a>) -> BTreeMap<&'a str, &'a Object> {
    let listed = [&SERVICES, &INGRESSES, &GATEWAYS]
        .into_iter()
        .flat_map(|of| unless_excepted(cx, of, || cx.view.all(of)));
    let listed =
        listed.filter(|object| stakes::is_balancer(object) || has_balancer_cleanup(cx, object));
    let parts = scan
        .held
        .iter()
        .copied()
        .filter(|object| stakes::holds(cx, object) == Some(Holds::LoadBalancer));
    listed
        .chain(parts)
        .map(|object| (&*object.id.uid, object))
        .collect()
}

/// The workloads that handle a finalizer, or that have a controller's rights across the cluster.
fn controllers<'a>(cx: &CachedContext<'a>, scan: &ClusterScan<'a>) -> Vec<&'a Object> {
    let mut judged = BTreeSet::new();
    for object in &scan.held {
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
    let index = cx.controllers.workload_index();
    let rights = [
        (&SERVICES, WRITE, RuleSpecificity::Keeper),
        (&INGRESSES, WRITE, RuleSpecificity::Keeper),
        (&VOLUMES, &["delete"][..], RuleSpecificity::Specific),
    ];
    let writers =
        rights.map(|(resource, verbs, least)| (index.rbac.writers(resource, verbs), least));
    let controls = index.workloads.iter().filter(|workload| {
        let mut roles = index
            .rbac
            .held_by(workload.account())
            .iter()
            .filter(|(_, binding)| binding.id.ns().is_none());
        judged.contains(&workload.object.id.uid)
            || roles.any(|(role, _)| controller::groups(role).next().is_some())
            || writers.iter().any(|(writers, least)| {
                writers
                    .grants(workload.account())
                    .any(|grant| grant.reach >= *least && grant.binding.id.ns().is_none())
            })
    });
    controls.map(|workload| workload.object).collect()
}
