//! Owners across the cluster: who would make an object again, and whose deletion would take it along.

use crate::catalog::Role;
use crate::diagnose::deployers;
use crate::diagnose::inquiry::Inquiry;
use crate::model::resource::{INGRESSES, PODS, SERVICES, is_built_in};
use crate::model::{Object, Owner, Resource};
use crate::snapshot::Depth;

/// No real chain of owners is longer.
const LONGEST: usize = 16;

/// A Node, a Namespace or a ConfigMap may own things, and makes none of them.
fn makes_things(resource: &Resource) -> bool {
    !is_built_in(&resource.group) || resource.is_workload() || [&PODS, &SERVICES, &INGRESSES].contains(&resource)
}

fn resolve<'a>(cx: &Inquiry<'a>, object: &Object, owner: &Owner) -> Option<&'a Object> {
    let types = cx.view.discovery().stored().filter(|of| of.kind == owner.kind && makes_things(&of.resource));
    let mut lists = types.filter(|of| !of.namespaced || object.id.ns().is_some()).map(|of| {
        let depth = if is_built_in(&of.resource.group) { Depth::Metadata } else { Depth::Whole };
        cx.view.list(&of.resource, object.id.ns().filter(|_| of.namespaced), depth)
    });
    lists.find_map(|list| list.named(&owner.name).found().filter(|found| found.id.uid == owner.uid))
}

/// The object, its owner, that one's owner and so on. It stops below a deployer, whose deletion would reach further.
pub fn line<'a>(cx: &Inquiry<'a>, object: &'a Object) -> Vec<&'a Object> {
    let mut line = vec![object];
    while let Some(last) = line.last().filter(|_| line.len() < LONGEST) {
        let (controlling, others): (Vec<&Owner>, Vec<&Owner>) =
            last.owners.iter().partition(|owner| owner.controller == Some(true));
        let owner = controlling.into_iter().chain(others).find_map(|owner| resolve(cx, last, owner));
        let is_new = |owner: &&Object| !line.iter().any(|known| known.id.uid == owner.id.uid);
        match owner.filter(is_new).filter(|owner| deployers::role(cx, owner) != Some(Role::Applier)) {
            Some(owner) => line.push(owner),
            None => break,
        }
    }
    line
}

/// The object, and all whose deletion could end it.
pub fn ancestors<'a>(cx: &Inquiry<'a>, object: &'a Object) -> Vec<&'a Object> {
    let mut found = vec![object];
    let mut next = 0;
    while let Some(&object) = found.get(next) {
        for owner in object.owners.iter().filter_map(|owner| resolve(cx, object, owner)) {
            if !found.iter().any(|known| known.id.uid == owner.id.uid) {
                found.push(owner);
            }
        }
        next += 1;
    }
    found
}

/// Whether this run has deleted its owner, so that the garbage collector is about to delete it.
pub fn is_forsaken(cx: &Inquiry, object: &Object) -> bool {
    !object.owners.is_empty()
        && object.owners.iter().all(|owner| cx.memory.deleted.values().any(|uid| *uid == owner.uid))
}
