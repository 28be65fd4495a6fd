//! The machines that a controller in the cluster provisions for it, and the pools that would make more.

use std::collections::{BTreeMap, BTreeSet};

use super::cluster_scan::{ClusterScan, unless_excepted};
use super::deletion_plan::DeletionPlan;
use crate::catalog::Holds;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::impact::stakes::holds;
use crate::diagnose::leaks;
use crate::model::resource::{NODES, is_built_in};
use crate::model::{KeptBecause, Leak, LeakClass, Object, OutsideKind, Resource, Stage};

const CONTROL_PLANE: [&str; 2] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
];

/// The machines, pools and machine classes of a cluster, which go last.
#[derive(Default)]
pub struct Machines<'a> {
    /// Each machine with its owners, and each pool.
    lines: Vec<Vec<&'a Object>>,
    classes: Vec<&'a Object>,
    /// Those, and the machines that stay with their owners.
    uids: BTreeSet<&'a str>,
}

/// The types whose objects make a controller provision machines.
fn pool_types<'a>(cx: &CachedContext<'a>) -> BTreeSet<&'a Resource> {
    cx.settings
        .catalog
        .controllers
        .iter()
        .flat_map(|controller| &controller.pools)
        .collect()
}

pub fn nodes_and_pools<'a>(cx: &CachedContext<'a>) -> Vec<&'a Object> {
    let types = [&NODES].into_iter().chain(pool_types(cx));
    types
        .flat_map(|of| unless_excepted(cx, of, || cx.view.all(of)))
        .collect()
}

fn provider_ids(object: &Object) -> impl Iterator<Item = &String> {
    let named = object
        .outside
        .iter()
        .filter(|outside| outside.kind == OutsideKind::Machine)
        .map(|outside| &outside.id);
    object.provider_id().into_iter().flatten().chain(named)
}

fn leaks_of(cx: &CachedContext, object: &Object) -> Vec<Leak> {
    let mut leaks = leaks::of_object(cx, object);
    leaks.retain(|leak| leak.class < LeakClass::InCluster);
    if leaks.is_empty() {
        leaks.extend(
            provider_ids(object).map(|id| Leak::new(LeakClass::External, "machine", id, object)),
        );
    }
    leaks
}

/// Nodes by their provider id.
type NodesById<'a> = BTreeMap<&'a String, &'a Object>;

/// Whether it stands for a machine, by the catalog or by having a Node's provider id.
fn is_machine(cx: &CachedContext, nodes: &NodesById, object: &Object) -> bool {
    holds(cx, object) == Some(Holds::Machine)
        || provider_ids(object).any(|id| nodes.contains_key(id))
}

fn is_control_plane(node: &Object) -> bool {
    CONTROL_PLANE
        .iter()
        .any(|label| node.label(label).is_some())
}

/// Whether the cluster cannot do without it.
fn is_vital(cx: &CachedContext, nodes: &NodesById, object: &Object) -> bool {
    let mut own_nodes = provider_ids(object).filter_map(|id| nodes.get(id));
    if is_control_plane(object) || own_nodes.any(|node| is_control_plane(node)) {
        return true;
    }
    // Above a pool there may be an object for the whole cluster, which is for whatever destroys that.
    !is_machine(cx, nodes, object)
        && leaks::of_object(cx, object)
            .iter()
            .any(|leak| leak.class < LeakClass::InCluster)
}

/// A Node that nothing makes counts only if the catalog says that it stands for a machine.
fn is_provisioned(cx: &CachedContext, line: &[&Object]) -> bool {
    match line {
        [node] if node.id.is(&NODES) => holds(cx, node) == Some(Holds::Machine),
        _ => true,
    }
}

fn leader_uid<'a>(line: &[&'a Object]) -> Option<&'a str> {
    line.last().map(|leader| leader.id.uid.as_str())
}

/// The machines that the cluster cannot do without are entered in the plan as kept.
pub fn find<'a>(
    cx: &CachedContext<'a>,
    scan: &ClusterScan<'a>,
    plan: &mut DeletionPlan<'a>,
) -> Machines<'a> {
    let nodes = unless_excepted(cx, &NODES, || cx.view.all(&NODES));
    let by_id: NodesById = nodes
        .iter()
        .filter_map(|node| Some((node.provider_id()?.as_ref()?, node)))
        .collect();
    let custom =
        scan.held.iter().copied().filter(|object| {
            !is_built_in(&object.id.resource.group) && is_machine(cx, &by_id, object)
        });
    let lines = custom.chain(nodes).map(|object| plan.line(cx, object));
    let lines: Vec<Vec<&Object>> = lines.filter(|line| is_provisioned(cx, line)).collect();
    // Deleting a leader takes all of its machines, so one vital machine keeps the others.
    let vital: BTreeSet<_> = lines
        .iter()
        .filter(|line| line.iter().any(|object| is_vital(cx, &by_id, object)))
        .map(|line| leader_uid(line))
        .collect();
    let mut machines = Machines::default();
    for line in lines {
        machines
            .uids
            .extend(line.iter().map(|object| &*object.id.uid));
        if !vital.contains(&leader_uid(&line)) {
            machines.lines.push(line);
            continue;
        }
        for object in line {
            plan.keep(KeptBecause::Infrastructure, leaks_of(cx, object));
            plan.spare(object);
        }
    }
    machines.add_pools(cx);
    machines.classes = scan
        .held
        .iter()
        .copied()
        .filter(|object| holds(cx, object) == Some(Holds::MachineClass))
        .collect();
    machines
        .uids
        .extend(machines.classes.iter().map(|class| &*class.id.uid));
    machines
}

impl<'a> Machines<'a> {
    /// A pool with no machine would make one for the first pod that loses its own.
    fn add_pools(&mut self, cx: &CachedContext<'a>) {
        for pool in pool_types(cx)
            .into_iter()
            .flat_map(|of| unless_excepted(cx, of, || cx.view.all(of)))
        {
            if self.uids.insert(&pool.id.uid) {
                self.lines.push(vec![pool]);
            }
        }
    }

    pub fn has(&self, object: &Object) -> bool {
        self.uids.contains(&*object.id.uid)
    }

    pub fn sort(&self, cx: &CachedContext<'a>, plan: &mut DeletionPlan<'a>) {
        for line in &self.lines {
            let leaks = line
                .first()
                .map(|machine| leaks_of(cx, machine))
                .unwrap_or_default();
            plan.doom(cx, Stage::Machines, line, leaks);
        }
        // A class waits for the machines that use it.
        let is_any_kept = self
            .lines
            .iter()
            .flat_map(|line| line.first())
            .any(|object| !plan.doomed.contains_key(&*object.id.uid));
        for &class in &self.classes {
            if is_any_kept {
                plan.keep(KeptBecause::Excepted, leaks_of(cx, class));
            } else {
                plan.doom(cx, Stage::MachineClasses, &[class], leaks_of(cx, class));
            }
        }
    }
}
