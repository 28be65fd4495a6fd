//! What must stay so that something is kept: all that it takes or needs, and all that would take any of those.

use std::collections::HashMap;

use super::{Graph, Link, Node};
use crate::model::Object;
use crate::model::resource::SERVICES;

/// How much of an object stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// It stays on purpose, with all that belongs to it.
    Whole,
    /// It stays only because its deletion would end or break something else.
    Pinned,
}

/// Why one object stays.
#[derive(Clone, Copy)]
pub struct Hold<'a, Why> {
    /// The object that was asked to be kept.
    pub root: &'a Object,
    pub why: Why,
    pub extent: Extent,
}

/// The objects that stay. The first reason that reaches an object is the one that counts.
pub struct Keeping<'a, Why> {
    holds: HashMap<&'a str, Hold<'a, Why>>,
}

impl<Why> Default for Keeping<'_, Why> {
    fn default() -> Self {
        Self {
            holds: HashMap::new(),
        }
    }
}

impl<'a, Why: Copy> Keeping<'a, Why> {
    pub fn of(&self, object: &Object) -> Option<Hold<'a, Why>> {
        self.holds.get(object.id.uid.as_str()).copied()
    }

    /// Keeps these objects whole. `is_target` picks what the user named for deletion: that is not kept for merely
    /// belonging to a kept object, as a namespace does to the GitOps object that made it, but only for being needed.
    /// `follows` picks the edges by which something could take them.
    pub fn keep(
        &mut self,
        graph: &Graph<'a>,
        roots: &[(&'a Object, Why)],
        is_target: impl Fn(&Object) -> bool,
        follows: impl Fn(Link) -> bool,
    ) {
        let mut kept: Vec<(Node, Hold<Why>)> = Vec::new();
        for &(root, why) in roots {
            let Some(node) = graph.node(root) else {
                continue;
            };
            let hold = Hold {
                root,
                why,
                extent: Extent::Whole,
            };
            let mut queue = vec![node];
            queue.extend(
                naming(graph, node).filter(|other| !is_target(graph.entries[*other].object)),
            );
            while let Some(node) = queue.pop() {
                let entry = &graph.entries[node];
                if self
                    .of(entry.object)
                    .is_some_and(|known| known.extent == Extent::Whole)
                {
                    continue;
                }
                self.holds.insert(&entry.object.id.uid, hold);
                kept.push((node, hold));
                queue.extend(kept_with(graph, node, &is_target));
            }
        }
        self.spread(graph, kept, follows);
    }

    /// Forbids the deletion of an object for the sake of `root`, and of all that would take it.
    pub fn pin(
        &mut self,
        graph: &Graph<'a>,
        object: &'a Object,
        root: &'a Object,
        why: Why,
        follows: impl Fn(Link) -> bool,
    ) {
        if let Some(node) = graph.node(object)
            && self.of(object).is_none()
        {
            let hold = Hold {
                root,
                why,
                extent: Extent::Pinned,
            };
            self.holds.insert(&object.id.uid, hold);
            self.spread(graph, vec![(node, hold)], follows);
        }
    }

    /// Pins all that would take, or is used by, what is in the queue.
    fn spread(
        &mut self,
        graph: &Graph<'a>,
        mut queue: Vec<(Node, Hold<'a, Why>)>,
        follows: impl Fn(Link) -> bool,
    ) {
        queue.reverse();
        while let Some((node, hold)) = queue.pop() {
            let entry = &graph.entries[node];
            let takers = entry
                .incoming
                .iter()
                .filter(|(link, _)| link.takes() && follows(*link));
            let needed = entry
                .outgoing
                .iter()
                .filter(|(link, other)| *link == Link::Uses && !is_lost(graph, *other));
            for &(_, other) in takers.chain(needed) {
                let object = graph.entries[other].object;
                if self.of(object).is_none() {
                    let hold = Hold {
                        extent: Extent::Pinned,
                        ..hold
                    };
                    self.holds.insert(&object.id.uid, hold);
                    queue.push((other, hold));
                }
            }
        }
    }
}

/// The neighbours that stay whole when this object does.
fn kept_with(graph: &Graph, node: Node, is_target: &impl Fn(&Object) -> bool) -> Vec<Node> {
    let entry = &graph.entries[node];
    let mut kept = Vec::new();
    for &(link, other) in &entry.outgoing {
        let object = graph.entries[other].object;
        let is_needed =
            matches!(link, Link::Uses | Link::Reads | Link::Names) && !is_lost(graph, other);
        if is_needed || (link.takes() && !is_target(object)) {
            kept.push(other);
        }
    }
    // Traffic reaches a Service only through what names it, such as a route or a target group binding.
    if entry.object.id.is(&SERVICES) {
        kept.extend(naming(graph, node).filter(|other| !is_target(graph.entries[*other].object)));
    }
    for &(link, other) in &entry.incoming {
        if link == Link::MadeFor && !is_target(graph.entries[other].object) {
            kept.push(other);
        }
    }
    kept
}

/// Whether it, or its namespace, is being deleted. Nothing can keep it then.
fn is_lost(graph: &Graph, node: Node) -> bool {
    let entry = &graph.entries[node];
    let mut containers = entry
        .incoming
        .iter()
        .filter(|(link, _)| *link == Link::Contains);
    entry.object.is_deleting()
        || containers.any(|(_, container)| graph.entries[*container].object.is_deleting())
}

/// The objects that name this one and may be a part of it: those beside it, and those that are in no namespace and so
/// cannot have it for an owner. One in another namespace is only a user. This goes one step and no further, or a kept
/// database would keep its provider config, and that every other database.
fn naming(graph: &Graph, node: Node) -> impl Iterator<Item = Node> {
    let namespace = graph.entries[node].object.id.ns();
    let names = graph.entries[node]
        .incoming
        .iter()
        .filter(|(link, _)| *link == Link::Names)
        .map(|(_, other)| *other);
    names.filter(move |other| {
        graph.entries[*other]
            .object
            .id
            .ns()
            .is_none_or(|own| Some(own) == namespace)
    })
}
