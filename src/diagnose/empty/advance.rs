//! Waits for the current stage, and lists the deletions of this stage and the later ones.

use std::collections::BTreeSet;
use std::time::Duration;

use super::cluster::is_collected;
use super::deletion_plan::DeletionPlan;
use super::{disks, drains};
use crate::diagnose::causes::finalizer;
use crate::diagnose::explain::explain;
use crate::diagnose::hold_back::hold_back;
use crate::diagnose::impact::trails;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::diagnose::teardown;
use crate::graph::{Graph, OrderedObject};
use crate::model::resource::VOLUMES;
use crate::model::{
    Action, Finding, Inventory, Object, Obstacle, Outlook, Problem, Purpose, Remedy, Stage,
};

/// Whatever is going to be put back has been by then, while its controller still has a machine.
const QUIET: Duration = Duration::from_secs(4);

/// How long an object is waited for that something else is to delete. GKE looks for unused endpoint groups every 2 minutes.
const COLLECTION: Duration = Duration::from_secs(300);

fn is_final(stage: Stage) -> bool {
    matches!(stage, Stage::Machines | Stage::MachineClasses)
}

/// `unread` is the finding for a type that could not be read, and that only the machines have to wait for.
pub fn advance<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    plan: DeletionPlan<'a>,
    unread: Option<Finding>,
    mut later: bool,
) {
    let cx = case.cx;
    let DeletionPlan {
        mut impacts,
        order,
        left,
        leaves_a_cleanup,
        to_retain,
        known,
        inventory,
        ..
    } = plan;
    let rounds = order.rounds(&impacts.graph);
    let has_machines = rounds.keys().any(|rank| is_final(rank.stage));
    let unread = if has_machines { unread } else { None };
    let lagging = lagging(case, impacts.ending());
    let is_anything_left = !left.is_empty() || unread.is_some() || lagging.is_some();
    later |= left.iter().any(|finding| finding.needs_choice.is_some());
    for finding in left.into_iter().chain(unread).chain(lagging) {
        case.add(finding);
    }
    case.diagnosis.inventory = inventory;
    impacts.retain(cx, case.diagnosis, &to_retain);
    later |= !case.diagnosis.safeguards.is_empty();
    later |= !hold_back(case, &impacts.graph, impacts.ending(), &[], later).is_empty();
    let (mut machines, mut machines_wait) = (Vec::new(), true);
    for (rank, members) in &rounds {
        // What is left still needs its machines, and its cleanup the operator's settings.
        later |= (is_final(rank.stage) && is_anything_left)
            || (rank.stage == Stage::Settings && leaves_a_cleanup);
        if let Some(target) = &case.target
            && !later
        {
            case.diagnosis
                .stages
                .insert(target.name.clone(), rank.stage);
        }
        for member in members {
            proceed(case, &impacts.graph, member, later);
        }
        // The first look makes the plan. After it, each node's pods are not read again until their turn.
        if rank.stage == Stage::Machines && (!later || !machines_wait || !cx.memory.warned) {
            machines.extend(members.iter().map(|member| member.object));
            machines_wait &= later;
        }
        later = true;
    }
    drains::clear(case, &impacts, &machines, machines_wait);
    case.diagnosis.is_busy = rounds.keys().any(|rank| !is_final(rank.stage));
    case.diagnosis.note_inhabitants(cx, &known);
    tidy(&mut case.diagnosis.inventory);
    impacts.annotate(cx, case.diagnosis);
}

/// Notes a program that has yet to hear of these deletions. Once they are done, returns the finding that waits for it.
fn lagging<'a>(case: &mut TargetDiagnosis<'a, '_>, ending: &[&'a Object]) -> Option<Finding> {
    let cx = case.cx;
    if let Some(trail) = ending.iter().find_map(|object| trails::of(cx, object)) {
        case.diagnosis.trailing = Some((trail.remover.id.clone(), trail.delay));
        return None;
    }
    let (remover, until) = cx
        .memory
        .trailing
        .as_ref()
        .filter(|(_, until)| cx.view.moment().tick < *until)?;
    let finding = Finding::new(Problem::Emptying(Obstacle::Lagging), remover, "trail");
    Some(finding.outlook(Outlook::Until(cx.view.moment().time_of(*until))))
}

/// Lists each thing once: a Node and its claim name the same machine. What is to be retained is not to go.
fn tidy(inventory: &mut Inventory) {
    let mut seen = BTreeSet::new();
    inventory
        .kept
        .retain(|kept| seen.insert((kept.thing.what.clone(), kept.thing.id.clone())));
    inventory
        .billed
        .retain(|thing| seen.insert((thing.what.clone(), thing.id.clone())));
    inventory.billed.sort();
    inventory.kept.sort();
}

/// Explains a member that is being deleted, schedules a leader's deletion, and waits for any other.
fn proceed<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    graph: &Graph<'a>,
    member: &OrderedObject<'a>,
    later: bool,
) {
    let OrderedObject {
        object,
        stage,
        leads,
        ..
    } = *member;
    let cx = case.cx;
    if object.is_deleting() {
        if !later {
            explain(case, object);
        }
        return;
    }
    if !cx.memory.warned && !object.id.is(&VOLUMES) {
        finalizer::forecast(case, object, None, &[]);
    }
    if leads {
        let mut remedy = Remedy::new(Action::Delete(Purpose::Teardown(stage)), object);
        if stage == Stage::Machines {
            remedy.not_before = Some(cx.view.moment().time_of(cx.memory.busy + QUIET));
        }
        teardown::delete(case, remedy, object, later);
    } else if let Some(finding) = disks::awaited(cx, object)
        && !later
    {
        case.add(finding);
    } else if !later {
        let until = cx
            .view
            .moment()
            .time_of(cx.memory.last_deletion + COLLECTION);
        // The garbage collector does nothing while an owner is still there, and that one has a finding of its own.
        if cx.memory.has_orphaned(object) && graph.owners(object).next().is_none() {
            case.add(
                Finding::new(Problem::BeingDeleted, &object.id, "").outlook(Outlook::Until(until)),
            );
        } else if stage == Stage::Balancers && is_collected(object) {
            let finding = Finding::new(Problem::Emptying(Obstacle::Collected), &object.id, "");
            case.add(finding.outlook(Outlook::Until(until)));
        }
    }
}
