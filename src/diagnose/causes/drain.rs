//! What holds the drain of a machine that is being deleted. A drain evicts, and waits for as long as that is refused.

use std::collections::BTreeMap;

use crate::catalog::Holds;
use crate::diagnose::context::Context;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::{BUDGETS, NODES};
use crate::model::{Evidence, Finding, Labels, Object, Outlook, OutsideKind, Problem, selects};
use crate::snapshot::{Depth, PodFilter};

/// A budget with the pods of one node that it covers.
pub struct Covering<'a> {
    pub budget: &'a Object,
    pub pods: Vec<&'a Object>,
    /// It lets none of them go now.
    pub is_blocking: bool,
}

/// The name of the Node that an object is, or stands for.
pub fn node_of<'a>(cx: &Context<'a>, machine: &'a Object) -> Option<&'a str> {
    if machine.id.is(&NODES) {
        return Some(&machine.id.name);
    }
    if !machine
        .outside
        .iter()
        .any(|outside| outside.kind == OutsideKind::Machine)
    {
        return None;
    }
    let nodes = cx
        .view
        .ignoring_gaps(|| cx.view.all(&NODES))
        .allow_partial();
    let node = nodes.iter().find(|node| stands_for(machine, node))?;
    Some(&node.id.name)
}

/// Whether an object names the machine that a Node runs on.
pub fn stands_for(machine: &Object, node: &Object) -> bool {
    let id = node.provider_id().and_then(Option::as_ref);
    machine
        .outside
        .iter()
        .any(|outside| Some(&outside.id) == id)
}

/// The pods that a drain has yet to evict. It leaves those of DaemonSets and static pods alone.
pub fn to_evict<'a>(cx: &Context<'a>, node: &str) -> Vec<&'a Object> {
    let filter = PodFilter::OnNode(node.into());
    let mut found = Vec::new();
    for pod in cx
        .view
        .ignoring_gaps(|| cx.view.pods(&filter))
        .allow_partial()
    {
        let stays = pod
            .owners
            .iter()
            .any(|owner| owner.kind == "DaemonSet" || owner.kind == "Node");
        if filter.keeps(pod) && !pod.is_deleting() && !stays {
            found.push(pod);
        }
    }
    found
}

/// The budgets that cover any of these pods.
pub fn budgets<'a>(cx: &Context<'a>, pods: &[&'a Object]) -> Vec<Covering<'a>> {
    let mut found: BTreeMap<&str, Covering> = BTreeMap::new();
    for &pod in pods {
        let beside = cx
            .view
            .ignoring_gaps(|| cx.view.list(&BUDGETS, pod.id.ns(), Depth::Full));
        let own: Vec<&Object> = beside
            .allow_partial()
            .iter()
            .filter(|budget| covers(budget, &pod.labels))
            .collect();
        for &budget in &own {
            let covering = found.entry(&budget.id.uid).or_insert(Covering {
                budget,
                pods: Vec::new(),
                is_blocking: budget.budget().is_some_and(|facts| facts.allows <= 0),
            });
            covering.pods.push(pod);
            // The server refuses to evict a pod that has two budgets, whatever they allow.
            covering.is_blocking |= own.len() > 1;
        }
    }
    found.into_values().collect()
}

/// Whether it is a budget for the pods with these labels.
pub fn covers(budget: &Object, labels: &Labels) -> bool {
    let selector = budget.budget().and_then(|facts| facts.selector.as_ref());
    selector.is_some_and(|selector| selects(selector, labels))
}

/// The annotation with which a pod forbids its eviction.
pub fn mark<'a>(cx: &Context<'a>, pod: &Object) -> Option<&'a String> {
    let mut marks = cx.settings.catalog.drain_marks.iter();
    marks.find(|mark| pod.annotation(mark).is_some_and(|value| value != "false"))
}

/// Adds the findings for what holds a machine's drain, and returns their ids.
pub fn find<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    machine: &'a Object,
    finalizer: &str,
) -> Vec<String> {
    let cx = case.cx;
    let known = cx.settings.catalog.lookup(finalizer, machine);
    let drains = known.is_none_or(|known| known.entry.holds == Some(Holds::Machine));
    let Some(node) = node_of(cx, machine).filter(|_| drains) else {
        return Vec::new();
    };
    let pods = to_evict(cx, node);
    let mut findings = Vec::new();
    for Covering {
        budget,
        pods,
        is_blocking,
    } in budgets(cx, &pods)
    {
        if is_blocking {
            let names = Evidence::Objects(pods.iter().map(|pod| pod.id.clone()).collect());
            let finding = Finding::new(Problem::BudgetHoldsDrain(node.into()), &budget.id, node);
            findings.push(
                finding
                    .evidence([names])
                    .suggest_kubectl("delete", &budget.id, &[]),
            );
        }
    }
    for pod in pods {
        if let Some(annotation) = mark(cx, pod) {
            let problem = Problem::PodHoldsDrain {
                node: node.into(),
                annotation: annotation.clone(),
            };
            let finding = Finding::new(problem, &pod.id, node);
            findings.push(finding.suggest_kubectl(
                "annotate",
                &pod.id,
                &[&format!("{annotation}-")],
            ));
        }
    }
    // A budget lets the next pod go once the last one's replacement is ready.
    let outlook = Outlook::Mendable(cx.grace_end(machine));
    findings
        .into_iter()
        .map(|finding| case.add(finding.outlook(outlook)))
        .collect()
}
