//! Sorts an operator's objects into stages, and puts to `--managed` those that merely carry its finalizer.

use std::collections::BTreeSet;

use super::cluster_scan::{ClusterScan, unless_excepted};
use super::deletion_plan::{DeletionPlan, Stay, or_itself};
use super::ownership::{
    Operator, Whose, {self},
};
use super::{disks, material};
use crate::catalog::Role;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::impact::Why;
use crate::diagnose::{deployers, leaks};
use crate::model::resource::{CRDS, NAMESPACES, NODES, VOLUMES};
use crate::model::{
    ChoiceFlag, Finding, KeptBecause, Managed, Object, ObjectRef, Obstacle, Problem, Resource,
    Scope, Stage, Suggestion, Target,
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

pub fn roster<'a>(
    cx: &CachedContext<'a>,
    census: &ClusterScan<'a>,
    targets: &[Target],
) -> DeletionPlan<'a> {
    // Which namespaces are protected has to be known, and a failure that may pass is waited out.
    let _ = cx.view.all(&NAMESPACES);
    if let Some(gap) = census
        .grave_gap
        .as_ref()
        .filter(|gap| gap.why.is_transient())
    {
        cx.view.gap(&gap.what, gap.why, &gap.detail);
    }
    let found = match targets {
        [target] if target.resource != CRDS => of_workloads(cx, census, target),
        crds => of_crds(cx, census, crds),
    };
    let chosen: Vec<&Object> = found
        .own
        .iter()
        .copied()
        .chain(found.others.iter().map(|(object, _)| *object))
        .collect();
    let mut roster = DeletionPlan::new(material::impacts(cx, census, &chosen));
    roster.is_refused = !found.doubts.is_empty();
    if !roster.is_refused {
        sort(cx, &mut roster, &found);
    }
    roster.left.extend(found.doubts);
    roster.absent = found.absent;
    roster
}

fn objects_of<'a>(
    cx: &CachedContext<'a>,
    census: &ClusterScan<'a>,
    resource: &Resource,
) -> &'a [Object] {
    let is_telling = deployers::may_prune(resource)
        || ownership::names_its_controller(resource)
        || census.held.iter().any(|object| object.id.is(resource));
    unless_excepted(cx, resource, || {
        cx.view.list(
            resource,
            None,
            if is_telling {
                Depth::Full
            } else {
                Depth::Metadata
            },
        )
    })
}

fn of_crds<'a>(cx: &CachedContext<'a>, census: &ClusterScan<'a>, crds: &[Target]) -> Found<'a> {
    let mut found = Found::default();
    let only_in = cx.settings.only_in.as_deref();
    for crd in crds {
        if cx.view.get(&CRDS, None, &crd.name).is_absent() {
            found.absent.push(crd.clone());
        }
        let objects = objects_of(cx, census, &crd.name.clone().into());
        found.own.extend(
            objects
                .iter()
                .filter(|object| only_in.is_none() || object.id.ns() == only_in),
        );
    }
    found
}

fn of_workloads<'a>(
    cx: &CachedContext<'a>,
    census: &ClusterScan<'a>,
    target: &Target,
) -> Found<'a> {
    let release = target.release();
    let is_named = |object: &Object| match release {
        Some(_) => object.release() == release || object.recorded_release() == release,
        None => Target::from(&object.id) == *target,
    };
    let runners = cx
        .controllers
        .survey()
        .runners
        .iter()
        .filter(|runner| is_named(runner.object))
        .collect();
    let operator = Operator {
        runners,
        release: release.clone(),
    };
    let mut found = Found {
        workloads: operator
            .runners
            .iter()
            .map(|runner| runner.object)
            .collect(),
        ..Found::default()
    };
    if operator.runners.is_empty() && !census.swept.iter().any(|object| is_named(object)) {
        found.absent.push(target.clone());
        return found;
    }
    let mut types = BTreeSet::new();
    for (ties, whose) in operator.types(cx, census) {
        let resource = &ties.of.resource;
        let is_excepted = cx
            .settings
            .except
            .iter()
            .any(|exception| exception.resource == *resource && exception.name.is_none());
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
                for object in objects_of(cx, census, resource) {
                    if operator.serves(cx, &ties, object) {
                        found.own.push(object);
                    } else {
                        found.others.push((object, ties.goes_with_release));
                    }
                }
            }
        }
    }
    for &object in census
        .held
        .iter()
        .filter(|object| !types.contains(&object.id.resource))
    {
        if cx
            .foreign_finalizers(object)
            .into_iter()
            .any(|finalizer| operator.handles(cx, object, finalizer))
        {
            found.carriers.push(object);
        }
    }
    found
}

fn doubt(resource: &Resource, impasse: Obstacle) -> Finding {
    let crd = ObjectRef::unread(&CRDS, "CustomResourceDefinition", &resource.to_string());
    let finding = Finding::new(Problem::Emptying(impasse), &crd, "whose");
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

/// All that stays is settled first, since it keeps what it needs.
fn sort<'a>(cx: &CachedContext<'a>, roster: &mut DeletionPlan<'a>, found: &Found<'a>) {
    let own: BTreeSet<&str> = found
        .own
        .iter()
        .map(|object| object.id.uid.as_str())
        .collect();
    let is_own = |object: &&Object| own.contains(object.id.uid.as_str());
    let mut carriers = Vec::new();
    for &carrier in &found.carriers {
        let mut line = roster.line(cx, carrier);
        line.truncate(line.iter().rposition(is_own).map_or(1, |last| last + 1));
        let is_decided = line.len() > 1 || carrier.is_deleting() || cx.memory.has_orphaned(carrier);
        carriers.push((carrier, line, is_decided));
    }
    roster.impacts.keep(
        &Vec::from_iter(found.others.iter().map(|(object, _)| *object)),
        Why::Kept(KeptBecause::Foreign),
    );
    let undecided = carriers
        .iter()
        .filter(|(carrier, _, is_decided)| !is_decided && !is_structure(carrier))
        .map(|(carrier, ..)| *carrier);
    let undecided: Vec<&Object> = undecided
        .filter(|carrier| {
            !found
                .workloads
                .iter()
                .any(|own| own.id.uid == carrier.id.uid)
        })
        .collect();
    if cx.managed() == Some(Managed::Keep) {
        roster
            .impacts
            .keep(&undecided, Why::Kept(KeptBecause::Managed));
    }
    let ending = roster
        .impacts
        .ended_with(&[&found.own[..], &undecided].concat());
    roster.impacts.keep_unretainable(cx, &ending);
    roster.spare_namespaces_and_crds();
    for workload in &found.workloads {
        roster.spare(workload);
    }

    for &(object, goes_with_release) in &found.others {
        let stay = if goes_with_release && !cx.is_excepted(object) {
            Stay::Against(Obstacle::AnothersObject)
        } else {
            Stay::OnPurpose(KeptBecause::Foreign)
        };
        roster.leave(cx, stay, object, roster.things(cx, object));
    }
    let mut staged: Vec<(Stage, &Object)> = found
        .own
        .iter()
        .map(|object| (stage_of(cx, object), *object))
        .collect();
    staged.sort_by_key(|(stage, _)| *stage);
    for (stage, object) in staged {
        // An owner of another type is somebody else's, and stays.
        let line: Vec<&Object> = roster
            .line(cx, object)
            .into_iter()
            .take_while(is_own)
            .collect();
        roster.keep(KeptBecause::Policy, leaks::retained(cx, object));
        roster.doom(
            cx,
            stage,
            &line,
            or_itself(roster.things(cx, object), object),
        );
    }
    for (carrier, line, is_decided) in carriers {
        sort_carrier(cx, roster, carrier, &line, is_decided);
    }
    disks::await_reclaiming(cx, roster);
    roster.settle(cx);
    ask_about_data(cx, roster);
}

fn is_structure(object: &Object) -> bool {
    [&CRDS, &NAMESPACES, &NODES, &VOLUMES].contains(&&object.id.resource)
}

fn sort_carrier<'a>(
    cx: &CachedContext<'a>,
    roster: &mut DeletionPlan<'a>,
    carrier: &'a Object,
    line: &[&'a Object],
    is_decided: bool,
) {
    let (stage, things) = (
        stage_of(cx, carrier),
        or_itself(roster.things(cx, carrier), carrier),
    );
    let is_kept = roster
        .kept_whole(carrier)
        .is_some_and(|hold| hold.why != Why::Protected);
    if line.len() == 1 && !carrier.is_deleting() && cx.memory.has_orphaned(carrier) {
        roster.wait_for(stage, carrier, things);
    } else if is_decided || is_kept {
        roster.doom(cx, stage, line, things);
    } else if is_structure(carrier) || roster.is_structure(carrier) {
        roster.keep(KeptBecause::Infrastructure, things);
    } else {
        match cx.managed() {
            Some(Managed::Keep) => roster.keep(KeptBecause::Managed, things),
            Some(Managed::Delete) => roster.doom(cx, stage, line, things),
            None => roster.leave(cx, Stay::Against(Obstacle::Carrier), carrier, things),
        }
    }
}

/// Naming an operator is no consent to destroy the databases and disks that it looks after. The steps stay in the plan.
fn ask_about_data<'a>(cx: &CachedContext<'a>, roster: &mut DeletionPlan<'a>) {
    if cx.provisioned().is_some() {
        return;
    }
    for &object in roster.impacts.ending() {
        let is_retained = object.id.is(&VOLUMES) && cx.settings.keep_volumes;
        let data = roster.impacts.data_of(cx, object);
        if !data.is_empty() && !object.is_deleting() && !is_retained {
            let finding = Finding::new(Problem::Emptying(Obstacle::HoldsData), &object.id, "data");
            roster.left.push(Finding {
                leaks: data,
                needs_choice: Some(ChoiceFlag::Provisioned),
                ..finding
            });
        }
    }
}
