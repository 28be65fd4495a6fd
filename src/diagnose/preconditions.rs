//! Reads what the remedies rest on once more, after everything else. However long a look takes, these are fresh, and
//! a namespace is known to have been the same one all the while that its contents were being listed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::context::{Choice, Context};
use super::diagnosis::Diagnosis;
use super::nodes::LEASE_NAMESPACE;
use crate::model::resource::{
    DAEMON_SETS, DEPLOYMENTS, LEASES, NAMESPACES, NODES, PODS, STATEFUL_SETS,
};
use crate::model::{Bar, ObjectRef, Precondition, PreconditionState};
use crate::snapshot::{ListScope, PodFilter, Presence, View};

/// What was read at most this long before the end of a look is not read again.
const RECENT: Duration = Duration::from_secs(2);
/// A list of workloads that takes longer than this would leave no time for the write.
const QUICK: Duration = Duration::from_secs(2);

pub fn check(cx: &Context, diagnosis: &Diagnosis) -> BTreeMap<Precondition, PreconditionState> {
    let mut preconditions = BTreeSet::new();
    for remedy in diagnosis.remedies() {
        preconditions.extend(remedy.rests_on.iter().cloned());
        preconditions.extend(remedy.serves.iter().filter_map(Precondition::of_target));
    }
    preconditions
        .into_iter()
        .map(|precondition| (precondition.clone(), state_of(cx, &precondition)))
        .collect()
}

/// Where a precondition no longer holds, the diagnosis that follows its new read no longer proposes the remedy.
fn state_of(cx: &Context, precondition: &Precondition) -> PreconditionState {
    // A command that writes nothing has no use for a second read.
    let (just_now, recent) = if cx.settings.command_kind.writes() {
        (Duration::ZERO, RECENT)
    } else {
        (Duration::MAX, Duration::MAX)
    };
    let view = cx.view;
    let read = view.attempt(|| match precondition {
        Precondition::Namespace(name) => {
            let namespace = view.confirm(&NAMESPACES, None, name, just_now);
            bar(cx, namespace).map(PreconditionState::Barred)
        }
        Precondition::NoController => {
            for resource in [&DEPLOYMENTS, &STATEFUL_SETS, &DAEMON_SETS] {
                view.confirm_all(resource, ListScope::All, recent, QUICK);
            }
            view.confirm_all(&PODS, ListScope::Pods(PodFilter::Loose), recent, QUICK);
            view.confirm_all(&LEASES, ListScope::All, recent, Duration::MAX);
            view.all(&LEASES)
                .is_pending()
                .then_some(PreconditionState::Outdated)
        }
        Precondition::Match(id) => {
            confirm_match(view, id, recent);
            None
        }
        Precondition::Node(name) => {
            view.confirm(&NODES, None, name, recent);
            view.ignoring_gaps(|| view.confirm(&LEASES, Some(LEASE_NAMESPACE), name, recent));
            None
        }
    });
    let holds = read.moment().map_or(PreconditionState::Outdated, |at| {
        PreconditionState::Holds(at.tick)
    });
    read.allow_partial().unwrap_or(holds)
}

fn bar(cx: &Context, namespace: Presence) -> Option<Bar> {
    let namespace = match namespace {
        Presence::Found(namespace) => namespace,
        Presence::Absent => return None,
        Presence::Unread => return Some(Bar::Unreadable),
    };
    if namespace.is_protected() {
        return Some(Bar::Protected);
    }
    let chosen = cx.settings.targets.contains(&namespace.id.name);
    match &cx.settings.choice {
        Choice::Matching(query) if chosen && !query.matches(&namespace.labels) => {
            Some(Bar::Unselected)
        }
        Choice::Matching(_) | Choice::Named | Choice::All => None,
    }
}

/// A verdict goes by the latest read of each workload that may be the controller.
fn confirm_match(view: &View, id: &ObjectRef, slack: Duration) {
    match view.ignoring_gaps(|| view.confirm(&id.resource, id.ns(), &id.name, slack)) {
        Presence::Found(_) | Presence::Absent => _ = view.get(&id.resource, id.ns(), &id.name),
        // Someone who may list it and not get it has the list to go by, and that is as old as it is.
        Presence::Unread if id.is(&PODS) => drop(view.pods(&PodFilter::Loose)),
        Presence::Unread => drop(view.all(&id.resource)),
    }
}
