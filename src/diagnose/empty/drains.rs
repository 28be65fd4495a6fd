//! Clears what would hold the drains of a cluster's last machines. With the pools gone no replacement pod starts, so a
//! budget that allows an eviction now will refuse a later one for ever.

use std::collections::BTreeMap;

use crate::diagnose::causes::drain;
use crate::diagnose::impact::Impacts;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::diagnose::teardown;
use crate::model::resource::{NODES, PODS};
use crate::model::{Action, Object, Purpose, Remedy, Stage, Target};

/// Schedules the deletion of each such budget, and of each pod that forbids its eviction, for when its drain has begun.
pub fn clear<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    impacts: &Impacts<'a>,
    machines: &[&'a Object],
    later: bool,
) {
    let cx = case.cx;
    let mut holders: BTreeMap<&str, (&Object, bool)> = BTreeMap::new();
    let workloads = cx.controllers.workload_index().workloads.iter();
    // An excepted pod on a node that stays may share its budget with those that are drained.
    let pods = impacts.graph.objects().filter(|object| object.id.is(&PODS));
    let spared: Vec<&Object> = workloads
        .map(|workload| workload.object)
        .chain(pods)
        .filter(|workload| cx.is_excepted(workload) || impacts.keeping.of(workload).is_some())
        .collect();
    let is_spared = |pod: &Object| {
        cx.is_excepted(pod)
            || impacts.keeping.of(pod).is_some()
            || spared.iter().any(|workload| workload.makes(pod))
    };
    let mut spared_pods = Vec::new();
    for node in machines.iter().filter(|machine| machine.id.is(&NODES)) {
        // Some controllers delete the Node first, and others only after its drain.
        let is_draining = node.is_deleting()
            || machines
                .iter()
                .any(|machine| machine.is_deleting() && drain::stands_for(machine, node));
        let pods = drain::to_evict(cx, &node.id.name);
        spared_pods.extend(pods.iter().copied().filter(|pod| is_spared(pod)));
        let budgets = drain::budgets(cx, &pods)
            .into_iter()
            .map(|covering| covering.budget);
        let marked = pods
            .iter()
            .copied()
            .filter(|pod| drain::mark(cx, pod).is_some() && !is_spared(pod));
        for holder in budgets.chain(marked) {
            holders.entry(&holder.id.uid).or_insert((holder, false)).1 |= is_draining;
        }
    }
    for (holder, is_due) in holders.into_values() {
        let is_kept = cx.is_excepted(holder)
            || spared
                .iter()
                .chain(&spared_pods)
                .any(|other| is_budget_of(holder, other))
            || impacts.keeping.of(holder).is_some()
            || case.namespace_of(holder).is_none_or(Object::is_protected);
        // One that is put back is named as what holds the drain.
        let was_deleted = cx.memory.deleted.contains_key(&Target::from(&holder.id));
        if !is_kept && !was_deleted && !holder.is_deleting() {
            let remedy = Remedy::new(Action::Delete(Purpose::Teardown(Stage::Drains)), holder);
            teardown::delete(case, remedy, holder, later || !is_due);
        }
    }
}

/// Whether it covers this pod, or the pods of this workload.
fn is_budget_of(budget: &Object, other: &Object) -> bool {
    let labels = other
        .workload()
        .map_or(&other.labels, |workload| &workload.template.labels);
    budget.id.ns() == other.id.ns() && drain::covers(budget, labels)
}
