//! Sorts an operator's objects into stages, and puts to `--managed` those that merely carry its finalizer.

use std::collections::BTreeSet;

use super::cluster_scan::{ClusterScan, is_type_excepted, unless_excepted};
use super::deletion_plan::{DeletionPlan, Stay, or_itself};
use super::ownership::{self, Operator, Whose};
use super::{disks, material};
use crate::catalog::Role;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::impact::Why;
use crate::diagnose::{deployers, leaks};
use crate::model::resource::{CRDS, NAMESPACES, NODES, VOLUMES};
use crate::model::{
    ChoiceFlag, Finding, KeptBecause, Managed, NamespacedName, Object, ObjectRef, Obstacle,
    Problem, Resource, Scope, Stage, Suggestion, Target,
};
use crate::snapshot::Depth;

/// What the targets come to, before anything is decided.
#[derive(Default)]
struct Found<'a> {
    workloads: Vec<&'a Object>,
    own: Vec<&'a Object>,
    /// The objects of its types that another controller serves, each with whether uninstalling would delete its CRD.
    others: Vec<(&'a Object, bool)>,
    /// The objects of other types that have a finalizer which it handles.
    carriers: Vec<&'a Object>,
    /// For the types that may or may not be its own.
    doubts: Vec<Finding>,
    absent: Vec<Target>,
}

/// The plan for emptying an operator, a Helm release or some CRDs.
pub fn plan<'a>(
    cx: &CachedContext<'a>,
    scan: &ClusterScan<'a>,
    targets: &[Target],
) -> DeletionPlan<'a> {
    // Which namespaces are protected has to be known, and a failure that may pass is waited out.
    let _ = cx.view.all(&NAMESPACES);
    if let Some(gap) = &scan.passing_gap {
        cx.view.gap(&gap.what, gap.why, &gap.detail);
    }
    // What is deleted may own a database of a type that cannot be listed.
    if let Some(gap) = &scan.unread_data {
        cx.view.gap(&gap.what, gap.why, &gap.detail);
    }
    let found = match targets {
        [target] if target.resource != CRDS => of_workloads(cx, scan, target),
        crds => of_crds(cx, scan, crds),
    };
    let chosen: Vec<&Object> = found
        .own
        .iter()
        .copied()
        .chain(found.others.iter().map(|(object, _)| *object))
        .collect();
    let mut plan = DeletionPlan::new(material::impacts(cx, scan, &chosen));
    plan.is_refused = !found.doubts.is_empty();
    if !plan.is_refused {
        sort(cx, &mut plan, &found);
    }
    plan.left.extend(found.doubts);
    plan.absent = found.absent;
    plan
}

fn objects_of<'a>(
    cx: &CachedContext<'a>,
    scan: &ClusterScan<'a>,
    resource: &Resource,
) -> &'a [Object] {
    let is_telling = deployers::may_prune(resource)
        || ownership::names_its_controller(resource)
        || scan.held.iter().any(|object| object.id.is(resource));
    let depth = if is_telling {
        Depth::Full
    } else {
        Depth::Metadata
    };
    unless_excepted(cx, resource, || cx.view.list(resource, None, depth))
}

fn of_crds<'a>(cx: &CachedContext<'a>, scan: &ClusterScan<'a>, crds: &[Target]) -> Found<'a> {
    let mut found = Found::default();
    let only_in = cx.settings.only_in.as_deref();
    for crd in crds {
        if cx.view.get(&CRDS, None, &crd.name).is_absent() {
            found.absent.push(crd.clone());
        }
        let objects = objects_of(cx, scan, &crd.name.clone().into());
        found.own.extend(
            objects
                .iter()
                .filter(|object| only_in.is_none() || object.id.ns() == only_in),
        );
    }
    found
}

/// Whether the object is the target, or belongs to the `release` that the target names.
fn is_named(object: &Object, target: &Target, release: &Option<NamespacedName>) -> bool {
    if release.is_some() {
        object.release() == *release || object.recorded_release() == *release
    } else {
        Target::from(&object.id) == *target
    }
}

fn of_workloads<'a>(cx: &CachedContext<'a>, scan: &ClusterScan<'a>, target: &Target) -> Found<'a> {
    let release = target.release();
    let all = cx.controllers.workload_index().workloads.iter();
    let operator = Operator {
        workloads: all
            .filter(|workload| is_named(workload.object, target, &release))
            .collect(),
        release: release.clone(),
    };
    let mut found = Found::default();
    found
        .workloads
        .extend(operator.workloads.iter().map(|workload| workload.object));
    if found.workloads.is_empty()
        && !scan
            .swept
            .iter()
            .any(|object| is_named(object, target, &release))
    {
        found.absent.push(target.clone());
        return found;
    }
    let types = add_own_types(cx, scan, &operator, &mut found);
    for &object in &scan.held {
        if types.contains(&object.id.resource) {
            continue;
        }
        let mut finalizers = cx.foreign_finalizers(object).into_iter();
        if finalizers.any(|finalizer| operator.handles(cx, object, finalizer)) {
            found.carriers.push(object);
        }
    }
    found
}

/// Adds the objects of the operator's own types, and returns those types.
fn add_own_types<'a>(
    cx: &CachedContext<'a>,
    scan: &ClusterScan<'a>,
    operator: &Operator<'a, '_>,
    found: &mut Found<'a>,
) -> BTreeSet<&'a Resource> {
    let mut types = BTreeSet::new();
    for (ties, whose) in operator.types(cx, scan) {
        let resource = &ties.of.resource;
        // Nothing of an excepted type is deleted, so a doubt about it stops nothing.
        let is_excepted = is_type_excepted(cx, resource);
        match whose {
            Whose::Foreign => {}
            Whose::Unclear if !is_excepted => {
                found.doubts.push(doubt(resource, Obstacle::WhoseType))
            }
            Whose::Shared(others) if !is_excepted => found
                .doubts
                .push(doubt(resource, Obstacle::SharedType(others))),
            Whose::Ours | Whose::Unclear | Whose::Shared(_) => {
                types.insert(resource);
                for object in objects_of(cx, scan, resource) {
                    if operator.serves(cx, &ties, object) {
                        found.own.push(object);
                    } else {
                        found.others.push((object, ties.goes_with_release));
                    }
                }
            }
        }
    }
    types
}

fn doubt(resource: &Resource, obstacle: Obstacle) -> Finding {
    let crd = ObjectRef::unread(&CRDS, "CustomResourceDefinition", &resource.to_string());
    let finding = Finding::new(Problem::Emptying(obstacle), &crd, "whose");
    finding.suggest(Suggestion::unwedge("empty", Scope::Type(resource.clone())).with(["--dry-run"]))
}

fn stage_of(cx: &CachedContext, object: &Object) -> Stage {
    if deployers::role(cx, object) == Some(Role::Applier) {
        Stage::Appliers
    } else if object.id.resource.is_credential() || cx.foreign_finalizers(object).is_empty() {
        // The cleanups may need these.
        Stage::Settings
    } else {
        Stage::Operands
    }
}

/// An object of another type, with a finalizer that the operator handles.
struct Carrier<'a> {
    object: &'a Object,
    /// It and its owners, up to the last that is the operator's own.
    line: Vec<&'a Object>,
    /// It goes whatever `--managed` says.
    is_decided: bool,
}

impl<'a> Carrier<'a> {
    /// `own` holds the uids of the operator's own objects.
    fn new(
        cx: &CachedContext<'a>,
        plan: &DeletionPlan<'a>,
        object: &'a Object,
        own: &BTreeSet<&str>,
    ) -> Self {
        let mut line = plan.line(cx, object);
        let last_own = line
            .iter()
            .rposition(|owner| own.contains(owner.id.uid.as_str()));
        line.truncate(last_own.map_or(1, |last| last + 1));
        let is_decided = line.len() > 1 || object.is_deleting() || cx.memory.has_orphaned(object);
        Self {
            object,
            line,
            is_decided,
        }
    }
}

/// All that stays is settled first, since it keeps what it needs.
fn sort<'a>(cx: &CachedContext<'a>, plan: &mut DeletionPlan<'a>, found: &Found<'a>) {
    let own: BTreeSet<&str> = found
        .own
        .iter()
        .map(|object| object.id.uid.as_str())
        .collect();
    let carriers: Vec<Carrier> = found
        .carriers
        .iter()
        .map(|object| Carrier::new(cx, plan, object, &own))
        .collect();
    keep_what_stays(cx, plan, found, &carriers);
    leave_others(cx, plan, found);
    doom_own(cx, plan, found, &own);
    for carrier in &carriers {
        sort_carrier(cx, plan, carrier);
    }
    disks::await_reclaiming(cx, plan);
    plan.settle(cx);
    ask_about_data(cx, plan);
}

fn keep_what_stays<'a>(
    cx: &CachedContext<'a>,
    plan: &mut DeletionPlan<'a>,
    found: &Found<'a>,
    carriers: &[Carrier<'a>],
) {
    let others: Vec<&Object> = found.others.iter().map(|(object, _)| *object).collect();
    plan.impacts.keep(&others, Why::Kept(KeptBecause::Foreign));
    let mut undecided = Vec::new();
    for carrier in carriers {
        let object = carrier.object;
        let is_operator = found
            .workloads
            .iter()
            .any(|own| own.id.uid == object.id.uid);
        if !carrier.is_decided && !is_structure(object) && !is_operator {
            undecided.push(object);
        }
    }
    if cx.managed() == Some(Managed::Keep) {
        plan.impacts
            .keep(&undecided, Why::Kept(KeptBecause::Managed));
    }
    let ending = plan
        .impacts
        .ended_with(&[&found.own[..], &undecided].concat());
    plan.impacts.keep_unretainable(cx, &ending);
    plan.spare_namespaces_and_crds();
    for workload in &found.workloads {
        plan.spare(workload);
    }
}

fn leave_others<'a>(cx: &CachedContext<'a>, plan: &mut DeletionPlan<'a>, found: &Found<'a>) {
    for &(object, goes_with_release) in &found.others {
        let stay = if goes_with_release && !cx.is_excepted(object) {
            Stay::Against(Obstacle::AnothersObject)
        } else {
            Stay::OnPurpose(KeptBecause::Foreign)
        };
        plan.leave(cx, stay, object, plan.things(cx, object));
    }
}

fn doom_own<'a>(
    cx: &CachedContext<'a>,
    plan: &mut DeletionPlan<'a>,
    found: &Found<'a>,
    own: &BTreeSet<&str>,
) {
    let mut staged: Vec<(Stage, &Object)> = found
        .own
        .iter()
        .map(|object| (stage_of(cx, object), *object))
        .collect();
    staged.sort_by_key(|(stage, _)| *stage);
    for (stage, object) in staged {
        // An owner of another type is somebody else's, and stays.
        let line: Vec<&Object> = plan
            .line(cx, object)
            .into_iter()
            .take_while(|owner| own.contains(owner.id.uid.as_str()))
            .collect();
        plan.keep(KeptBecause::Policy, leaks::retained(cx, object));
        plan.doom(cx, stage, &line, or_itself(plan.things(cx, object), object));
    }
}

fn is_structure(object: &Object) -> bool {
    [&CRDS, &NAMESPACES, &NODES, &VOLUMES].contains(&&object.id.resource)
}

fn sort_carrier<'a>(cx: &CachedContext<'a>, plan: &mut DeletionPlan<'a>, carrier: &Carrier<'a>) {
    let (object, line) = (carrier.object, &carrier.line);
    let stage = stage_of(cx, object);
    let things = or_itself(plan.things(cx, object), object);
    let is_kept = plan
        .kept_whole(object)
        .is_some_and(|hold| hold.why != Why::Protected);
    if line.len() == 1 && !object.is_deleting() && cx.memory.has_orphaned(object) {
        plan.wait_for(stage, object, things);
    } else if carrier.is_decided || is_kept {
        plan.doom(cx, stage, line, things);
    } else if is_structure(object) || plan.is_structure(object) {
        plan.keep(KeptBecause::Infrastructure, things);
    } else {
        match cx.managed() {
            Some(Managed::Keep) => plan.keep(KeptBecause::Managed, things),
            Some(Managed::Delete) => plan.doom(cx, stage, line, things),
            None => plan.leave(cx, Stay::Against(Obstacle::Carrier), object, things),
        }
    }
}

/// Naming an operator is no consent to destroy the databases and disks that it looks after. The steps stay in the plan.
fn ask_about_data<'a>(cx: &CachedContext<'a>, plan: &mut DeletionPlan<'a>) {
    if cx.provisioned().is_some() {
        return;
    }
    for &object in plan.impacts.ending() {
        let is_retained = object.id.is(&VOLUMES) && cx.settings.keep_volumes;
        let data = plan.impacts.data_of(cx, object);
        if !data.is_empty() && !object.is_deleting() && !is_retained {
            let finding = Finding::new(Problem::Emptying(Obstacle::HoldsData), &object.id, "data");
            plan.left.push(Finding {
                leaks: data,
                needs_choice: Some(ChoiceFlag::Provisioned),
                ..finding
            });
        }
    }
}
