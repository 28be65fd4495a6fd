//! The evidence in plain words. It holds no ages, so that it reads the same from a snapshot as it did live.

use super::evidence::Evidence;
use super::rights::Reach;
use super::suspects::{Clues, Search, Suspect, Tie};
use crate::diagnose::Context;
use crate::model::Object;
use crate::model::text::some_of;

/// At most this many suspects, and as many look-alikes, are described.
const MOST_NAMED: usize = 4;

pub fn clues(clues: &Clues) -> Vec<String> {
    let catalog = clues.known.map(|known| match &known.entry.cleans {
        Some(cleans) => format!("It belongs to {}, and {cleans}.", known.controller.owner),
        None => format!("It belongs to {}.", known.controller.owner),
    });
    let adder = clues.adder.as_ref().filter(|_| clues.manager.is_some());
    catalog.into_iter().chain(adder.map(|adder| format!("It was added by {}.", adder.name))).collect()
}

fn suspect(cx: &Context, object: &Object, clues: &Clues, suspect: &Suspect) -> String {
    let state = match suspect.runner.and_then(|index| Evidence::of(cx).runners.get(index)) {
        Some(runner) => runner.state(cx.now()).1,
        None if suspect.object.lease().is_some_and(|lease| lease.is_fresh(cx.now())) => "is being renewed".into(),
        None => "has expired".into(),
    };
    let resource = &object.id.resource;
    let tie = match suspect.tie {
        Tie::Catalog => "the catalog names it".into(),
        Tie::Manager => "it is named like the manager that added the finalizer".into(),
        Tie::Domain => {
            format!("it is named after {}", clues.domain.as_ref().map_or("the finalizer", |mark| &mark.text))
        }
        Tie::Group => format!("it is named after the API group {}", resource.group),
        Tie::Kind => format!("it is named after the kind {}", object.id.kind),
        Tie::Rights => format!("its service account may update {resource}"),
    };
    let powerless = suspect.runner.is_some()
        && Evidence::of(cx).rbac.complete
        && suspect.grant.is_none_or(|g| g.reach < Reach::Broad);
    let caveat = if powerless { ", though RBAC gives it no right to this object" } else { "" };
    format!("{} {state}; {tie}{caveat}.", suspect.object.id)
}

pub fn search(cx: &Context, object: &Object, clues: &Clues, search: &Search) -> Vec<String> {
    let mut lines: Vec<String> =
        search.suspects.iter().take(MOST_NAMED).map(|s| suspect(cx, object, clues, s)).collect();
    if search.suspects.iter().any(|suspect| suspect.runner.is_some()) {
        return lines;
    }
    let mut sought: Vec<&str> =
        clues.known.iter().flat_map(|known| &known.controller.workloads).map(String::as_str).collect();
    sought.extend([&clues.manager, &clues.domain].into_iter().flatten().map(|mark| mark.text.as_str()));
    let names = if sought.is_empty() { "it".into() } else { sought.join(" or ") };
    let what = if search.suspects.is_empty() { "workload, pod or Lease" } else { "workload or pod" };
    lines.push(format!("No {what} was found that is named after {names}."));
    let resource = &object.id.resource;
    if !search.idle_accounts.is_empty() {
        let accounts = some_of(search.idle_accounts.iter().map(|(namespace, name)| format!("{namespace}/{name}")), 3);
        lines.push(format!("Service account {accounts} may update {resource}, but nothing runs as it."));
    } else if Evidence::of(cx).rbac.complete
        && search.dismissed.is_empty()
        && !crate::model::resource::is_built_in(&resource.group)
    {
        lines.push(format!("No workload has been given the right to update {resource}."));
    }
    lines.extend(
        search.dismissed.iter().take(MOST_NAMED).map(|(other, why)| format!("{} does not count: {why}.", other.id)),
    );
    if !search.all_powerful.is_empty() {
        let holders = some_of(search.all_powerful.iter().map(|holder| &holder.id), 3);
        lines.push(format!("Wide rights identify nobody, but these hold them: {holders}."));
    }
    lines
}
