//! Sorts an operator's objects into stages, and puts to `--managed` those that merely carry its finalizer.

use super::census::{Census, is_excepted, unless_excepted};
use super::lineage;
use super::ownership::{Operator, Whose};
use super::roster::{Roster, Stay, or_itself};
use crate::catalog::Role;
use crate::diagnose::inquiry::Inquiry;
use crate::diagnose::{deployers, leaks};
use crate::model::resource::{CRDS, NAMESPACES, NODES, VOLUMES};
use crate::model::{Finding, Impasse, KeptBecause, Leak, Managed, Object, ObjectRef, Problem, Resource, Stage, Target};
use crate::snapshot::Depth;
use std::collections::BTreeSet;

pub fn roster<'a>(cx: &Inquiry<'a>, census: &Census<'a>, targets: &[Target]) -> Roster<'a> {
    let mut roster = Roster::new(cx, census);
    // Which namespaces are protected has to be known, and a failure that may pass is waited out.
    let _ = cx.view.all(&NAMESPACES);
    if let Some(gap) = census.grave_gap.as_ref().filter(|gap| gap.why.is_transient()) {
        cx.view.gap(&gap.what, gap.why, &gap.detail);
    }
    match targets {
        [target] if target.resource != CRDS => of_workloads(cx, census, target, &mut roster),
        crds => {
            roster.absent.extend(crds.iter().filter(|crd| cx.view.get(&CRDS, None, &crd.name).is_absent()).cloned());
            own_objects(cx, census, &crds.iter().map(|crd| crd.name.clone().into()).collect(), &mut roster);
        }
    }
    roster
}

fn of_workloads<'a>(cx: &Inquiry<'a>, census: &Census<'a>, target: &Target, roster: &mut Roster<'a>) {
    let release = target.release();
    let is_named = |object: &Object| match release {
        Some(_) => object.release() == release || object.recorded_release() == release,
        None => Target::from(&object.id) == *target,
    };
    let runners = cx.controllers.survey().runners.iter().filter(|runner| is_named(runner.object)).collect();
    let operator = Operator { runners, release: release.clone() };
    if operator.runners.is_empty() && !census.swept.iter().any(|object| is_named(object)) {
        return roster.absent.push(target.clone());
    }
    operator.runners.iter().for_each(|runner| roster.spare(cx, runner.object));
    let mut types = BTreeSet::new();
    for (of, whose) in operator.types(cx, census) {
        let is_excepted =
            cx.settings.except.iter().any(|exception| exception.resource == of.resource && exception.name.is_none());
        let impasse = match whose {
            Whose::Foreign => continue,
            Whose::Unclear if !is_excepted => Impasse::WhoseType,
            Whose::Shared(others) if !is_excepted => Impasse::SharedType(others),
            Whose::Ours | Whose::Unclear | Whose::Shared(_) => {
                types.insert(of.resource.clone());
                continue;
            }
        };
        let crd = ObjectRef::unread(&CRDS, "CustomResourceDefinition", &of.resource.to_string());
        let finding = Finding::new(Problem::Emptying(impasse), &crd, "whose");
        roster.left.push(finding.suggest(["unwedge", "empty", &format!("crd/{}", crd.name), "--dry-run"]));
        roster.is_refused = true;
    }
    if roster.is_refused {
        return;
    }
    own_objects(cx, census, &types, roster);
    for &object in census.held.iter().filter(|object| !types.contains(&object.id.resource)) {
        let is_handled = |finalizer: &&String| {
            cx.controllers.judge(object, finalizer).workloads().iter().any(|workload| operator.includes(workload))
        };
        let finalizers: Vec<&String> = cx.foreign_finalizers(object).into_iter().filter(is_handled).collect();
        if !finalizers.is_empty() {
            let leaks = finalizers.into_iter().flat_map(|finalizer| leaks::of_finalizer(cx, object, finalizer));
            carrier(cx, census, object, or_itself(leaks.collect(), object), roster);
        }
    }
}

fn stage_of(cx: &Inquiry, object: &Object) -> Stage {
    if deployers::role(cx, object) == Some(Role::Applier) {
        Stage::Appliers
    } else if object.id.resource.is_credential() || cx.foreign_finalizers(object).is_empty() {
        // The cleanups may need these.
        Stage::Settings
    } else {
        Stage::Operands
    }
}

fn own_objects<'a>(cx: &Inquiry<'a>, census: &Census<'a>, types: &BTreeSet<Resource>, roster: &mut Roster<'a>) {
    let read = |resource| {
        let is_telling = deployers::may_prune(resource) || census.held.iter().any(|object| object.id.is(resource));
        unless_excepted(cx, resource, || {
            cx.view.list(resource, None, if is_telling { Depth::Whole } else { Depth::Metadata })
        })
    };
    let mut objects: Vec<(Stage, &Object)> =
        types.iter().flat_map(read).map(|object| (stage_of(cx, object), object)).collect();
    objects.sort_by_key(|(stage, _)| *stage);
    for (stage, object) in objects {
        // An owner of another type is somebody else's, and stays.
        let mut line = lineage::line(cx, object);
        line.truncate(line.iter().take_while(|owner| types.contains(&owner.id.resource)).count());
        roster.keep(KeptBecause::Policy, leaks::retained(cx, object));
        let things = or_itself(leaks::of_object(cx, object), object);
        roster.doom(cx, census, stage, &line, things);
    }
}

fn carrier<'a>(cx: &Inquiry<'a>, census: &Census<'a>, object: &'a Object, leaks: Vec<Leak>, roster: &mut Roster<'a>) {
    let is_structure = [&CRDS, &NAMESPACES, &NODES, &VOLUMES].contains(&&object.id.resource);
    let mut line = lineage::line(cx, object);
    line.truncate(
        line.iter().rposition(|owner| roster.is_placed(owner) || is_excepted(cx, owner)).map_or(1, |last| last + 1),
    );
    match cx.managed() {
        _ if line.len() > 1 || object.is_deleting() || is_excepted(cx, object) => {
            roster.doom(cx, census, stage_of(cx, object), &line, leaks)
        }
        _ if lineage::is_forsaken(cx, object) => roster.wait_for(stage_of(cx, object), object, leaks),
        _ if is_structure || (roster.is_spared(object) && !census.is_protected(object)) => {
            roster.keep(KeptBecause::Infrastructure, leaks)
        }
        Some(Managed::Keep) => roster.keep(KeptBecause::Managed, leaks),
        Some(Managed::Delete) => roster.doom(cx, census, stage_of(cx, object), &[object], leaks),
        None => roster.leave(Stay::Against(Impasse::Carrier), object, leaks),
    }
}
