//! Waits for the current stage, and lists the deletions of this stage and the later ones.

use super::disks;
use super::lineage;
use super::roster::{Member, Roster};
use crate::diagnose::case::Case;
use crate::diagnose::causes::finalizer;
use crate::diagnose::explain::explain;
use crate::diagnose::teardown;
use crate::model::Outlook;
use crate::model::Problem;
use crate::model::resource::VOLUMES;
use crate::model::{Action, Finding, Object, Purpose, Remedy, Stage};
use std::collections::BTreeSet;
use std::time::Duration;

/// Whatever is going to be put back has been by then, while its controller still has a machine.
const QUIET: Duration = Duration::from_secs(4);

/// `unread` is the finding for a type that could not be read, and that only the machines have to wait for.
pub fn advance<'a>(case: &mut Case<'a, '_>, roster: Roster<'a>, unread: Option<Finding>, mut later: bool) {
    let cx = case.cx;
    let is_final = |stage: &Stage| matches!(stage, Stage::Machines | Stage::MachineClasses);
    let unread = unread.filter(|_| roster.stages.keys().any(is_final));
    let is_anything_left = !roster.left.is_empty() || unread.is_some();
    later |= roster.left.iter().any(|finding| finding.needs_managed_choice);
    for finding in roster.left.into_iter().chain(unread) {
        case.add(finding);
    }
    let appliers: Vec<&Object> =
        roster.stages.get(&Stage::Appliers).into_iter().flatten().map(|member| member.object).collect();
    later |= teardown::hold_back(case, &appliers, &[], later);
    for (stage, members) in &roster.stages {
        later |= is_final(stage) && is_anything_left;
        if let Some(target) = case.target.as_ref().filter(|_| !later) {
            case.diagnosis.stages.insert(target.name.clone(), *stage);
        }
        for member in members {
            proceed(case, *stage, member, later);
        }
        later = true;
    }
    case.diagnosis.is_busy = roster.stages.keys().any(|stage| !is_final(stage));
    case.diagnosis.note_inhabitants(cx, &roster.known);
    let mut inventory = roster.inventory;
    // A Node and its claim name the same machine.
    let mut seen = BTreeSet::new();
    inventory.billed.retain(|leak| seen.insert((leak.what.clone(), leak.id.clone())));
    inventory.kept.retain(|kept| seen.insert((kept.thing.what.clone(), kept.thing.id.clone())));
    inventory.billed.sort();
    inventory.kept.sort();
    case.diagnosis.inventory = inventory;
}

fn proceed<'a>(case: &mut Case<'a, '_>, stage: Stage, &Member { object, first }: &Member<'a>, later: bool) {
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
    if first {
        let mut remedy = Remedy::new(Action::Delete(Purpose::Teardown(stage)), object);
        if stage == Stage::Machines {
            remedy.not_before = Some(cx.view.moment().time_of(cx.memory.busy + QUIET));
        }
        teardown::delete(case, remedy, object, later);
    } else if let Some(finding) = disks::awaited(cx, object).filter(|_| !later) {
        case.add(finding);
    } else if !later && lineage::is_forsaken(cx, object) {
        case.add(Finding::new(Problem::BeingDeleted, &object.id, "").outlook(Outlook::Progressing));
    }
}
