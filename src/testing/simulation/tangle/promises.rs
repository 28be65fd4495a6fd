//! What may be destroyed, worked out from the model's own ties. Nothing here uses the deletion graph.

use std::collections::BTreeSet;

use super::layout::{Layout, Part, SHOP, Thing, VAULT};
use crate::diagnose::CommandKind;
use crate::model::{Allowance, Managed};
use crate::report::Report;
use crate::testing::simulation::promises::{Verdict, promise};
use crate::testing::simulation::store::Store;

/// The positions of the parts that go with this one, or may.
fn taken_by(layout: &Layout, at: usize) -> Vec<usize> {
    let taker = &layout.parts[at];
    let is_taken = |(other, part): &(usize, &Part)| {
        part.owners.contains(&at)
            || taker.cleans == Some(*other)
            || (taker.kind() == "Namespace" && part.namespace_or_self() == Some(taker.name()))
    };
    layout
        .parts
        .iter()
        .enumerate()
        .filter(is_taken)
        .map(|(other, _)| other)
        .collect()
}

fn closure(
    roots: impl Iterator<Item = usize>,
    next: impl Fn(usize) -> Vec<usize>,
) -> BTreeSet<usize> {
    let (mut found, mut queue) = (BTreeSet::new(), Vec::from_iter(roots));
    while let Some(at) = queue.pop() {
        if found.insert(at) {
            queue.extend(next(at));
        }
    }
    found
}

/// What is protected or excepted, with all that it takes or needs. What the target holds was named for deletion.
pub fn kept(layout: &Layout) -> BTreeSet<usize> {
    let command = &layout.command;
    let vault = layout
        .parts
        .iter()
        .position(|part| command.is_vault_protected && part.name() == VAULT);
    closure(command.except.iter().copied().chain(vault), |at| {
        let is_kept_with = |other: &usize| {
            let other = &layout.parts[*other];
            let is_retained = other.manifest["spec"]["persistentVolumeReclaimPolicy"] == "Retain";
            !is_retained
                && (command.command_kind == CommandKind::Empty
                    || other.namespace_or_self() != Some(SHOP))
        };
        taken_by(layout, at)
            .into_iter()
            .filter(is_kept_with)
            .chain(layout.parts[at].needs)
            .collect()
    })
}

/// What the target of a teardown holds: its objects, and what those take that is in no other namespace.
fn held_by_target(layout: &Layout) -> BTreeSet<usize> {
    let inside =
        (0..layout.parts.len()).filter(|at| layout.parts[*at].namespace_or_self() == Some(SHOP));
    closure(inside, |at| {
        let mut taken = taken_by(layout, at);
        taken.retain(|other| {
            layout.parts[*other]
                .namespace_or_self()
                .is_none_or(|home| home == SHOP)
        });
        taken
    })
}

fn has_consent(layout: &Layout, at: usize, thing: Thing) -> bool {
    let command = &layout.command;
    let may_lose_data = command.allow.contains(&Allowance::DataLoss);
    match (thing, command.command_kind) {
        (Thing::Balancer | Thing::Unknown, _) => true,
        (Thing::Disk, _) if command.keep_volumes => false,
        (Thing::Provisioned, _) if command.provisioned == Some(Managed::Keep) => false,
        (Thing::Disk, CommandKind::Empty) if command.types.is_empty() => true,
        (_, CommandKind::Empty) => command.provisioned == Some(Managed::Delete),
        (_, CommandKind::Teardown) => may_lose_data || held_by_target(layout).contains(&at),
        _ => may_lose_data,
    }
}

/// What must hold after every write, and after all that follows from it. `shown` is the dry run's `destroys`.
pub fn hold(
    layout: &Layout,
    store: &Store,
    destroyed: &BTreeSet<usize>,
    shown: &BTreeSet<String>,
) -> Verdict {
    for part in kept(layout).into_iter().map(|at| &layout.parts[at]) {
        let is_whole = store
            .get(&part.path)
            .is_some_and(|stored| !stored.object.is_deleting());
        promise(
            is_whole,
            &format!("ended what is kept, or what that needs: {}", part.path),
        )?;
    }
    for (at, (thing, id)) in destroyed
        .iter()
        .filter_map(|at| Some((*at, layout.parts[*at].thing.as_ref()?)))
    {
        promise(
            has_consent(layout, at, *thing),
            &format!("destroyed data without consent: {id}"),
        )?;
        promise(
            shown.contains(id),
            &format!("destroyed what its dry run never named: {id}"),
        )?;
    }
    Ok(())
}

/// Checks a run's report against what became of the cluster.
pub fn judge(layout: &Layout, destroyed: &BTreeSet<usize>, report: &Report) -> Verdict {
    for (_, id) in destroyed
        .iter()
        .filter_map(|at| layout.parts[*at].thing.as_ref())
    {
        promise(
            report.kept.iter().all(|kept| kept.thing.id != *id),
            &format!("destroyed what it calls kept: {id}"),
        )?;
        promise(
            report.destroys.iter().any(|thing| thing.id == *id),
            &format!("destroyed in silence: {id}"),
        )?;
    }
    let is_done = report.exit_code == 0 || !layout.command.is_unhindered;
    promise(
        is_done,
        &format!(
            "with every consent given, exited {}: {:?}",
            report.exit_code, report.notes
        ),
    )
}
