//! The deletion graph: for any write, what ends because of it and what stops working.
//!
//! A **takes** B if B ends once A's deletion has finished. A **needs** B if A, or its cleanup, fails without B.
//! `links` finds those edges, and the other files answer the three questions that every command asks: what a deletion
//! ends (here), what must stay so that something is kept (`keep`), and what goes first (`order`).
//!
//! It is pure, and no other code walks from owner to owner. Building it, and each answer, is linear in its size.
//! Which objects to read, and what a flag asks to keep, is not decided here but in `diagnose::impact`.

mod keep;
mod links;
mod order;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

pub use keep::{Extent, Hold, Keeping};
pub use links::Builder;
pub use order::{Order, OrderedObject, Rank};

use crate::model::Object;
use crate::model::resource::PODS;

/// No real chain of owners is longer.
const MAX_LINE_LENGTH: usize = 16;

/// An edge, named for what the object at its start does to the one at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// It is the other's controlling owner.
    Controls,
    /// Its cleanup deletes the other, which it would also make again.
    Cleans,
    /// It is another of the other's owners.
    Owns,
    /// A claim and its `Delete` volume.
    Reclaims,
    /// A namespace and what is in it, or a CRD and its objects.
    Contains,
    /// A GitOps object and something that it would prune.
    Deploys,
    /// It needs the other: a claim that it mounts, its class, its provider config, a load balancer's address.
    Uses,
    /// A pod or a workload, and a Secret, ConfigMap or account that it cannot start without. This keeps, and sets no
    /// order: an operator often reads a Secret that one of its own objects owns.
    Reads,
    /// It needs the other, which is its controller or provisioner.
    HandledBy,
    /// It names the other, and nothing says what that means.
    Names,
    /// Its labels say that it was made for the other.
    MadeFor,
    /// A GitOps object and another that it keeps as it made it.
    Restores,
}

impl Link {
    fn takes(self) -> bool {
        matches!(
            self,
            Self::Controls
                | Self::Cleans
                | Self::Owns
                | Self::Reclaims
                | Self::Contains
                | Self::Deploys
        )
    }

    pub fn is_ownership(self) -> bool {
        matches!(self, Self::Controls | Self::Owns)
    }
}

/// How an object comes to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// It is deleted, or its controller gets to work on it, so its cleanups run.
    Cleaned,
    /// It is being deleted already, and what held it is taken away.
    Released,
}

/// An object's position in the graph.
type Node = usize;

/// An object and its edges. Each edge is stored at both of its ends.
struct NodeData<'a> {
    object: &'a Object,
    outgoing: Vec<(Link, Node)>,
    incoming: Vec<(Link, Node)>,
}

/// The objects that matter to a run, and the links between them.
#[derive(Default)]
pub struct Graph<'a> {
    entries: Vec<NodeData<'a>>,
    by_uid: HashMap<&'a str, Node>,
}

impl<'a> Graph<'a> {
    fn node(&self, object: &Object) -> Option<Node> {
        self.by_uid.get(object.id.uid.as_str()).copied()
    }

    fn join(&mut self, from: Node, link: Link, to: Node) {
        if from != to {
            self.entries[from].outgoing.push((link, to));
            self.entries[to].incoming.push((link, from));
        }
    }

    /// Adds an edge that only a verdict could show.
    pub fn link(&mut self, from: &Object, link: Link, to: &Object) {
        if let Some((from, to)) = self.node(from).zip(self.node(to)) {
            self.join(from, link, to);
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &'a Object> {
        self.entries.iter().map(|entry| entry.object)
    }

    pub fn find(&self, uid: &str) -> Option<&'a Object> {
        self.by_uid.get(uid).map(|node| self.entries[*node].object)
    }

    /// The edges that start at an object, each with its other end.
    pub fn links_from(
        &self,
        object: &Object,
    ) -> impl Iterator<Item = (Link, &'a Object)> + use<'a, '_> {
        let edges = self
            .node(object)
            .into_iter()
            .flat_map(|node| &self.entries[node].outgoing);
        edges.map(|(link, other)| (*link, self.entries[*other].object))
    }

    /// The edges that end at an object, each with its other end.
    pub fn links_to(
        &self,
        object: &Object,
    ) -> impl Iterator<Item = (Link, &'a Object)> + use<'a, '_> {
        let edges = self
            .node(object)
            .into_iter()
            .flat_map(|node| &self.entries[node].incoming);
        edges.map(|(link, other)| (*link, self.entries[*other].object))
    }

    pub fn owners(&self, object: &Object) -> impl Iterator<Item = &'a Object> + use<'a, '_> {
        self.links_to(object)
            .filter(|(link, _)| link.is_ownership())
            .map(|(_, owner)| owner)
    }

    pub fn dependents(&self, owner: &Object) -> impl Iterator<Item = &'a Object> + use<'a, '_> {
        self.links_from(owner)
            .filter(|(link, _)| link.is_ownership())
            .map(|(_, dependent)| dependent)
    }

    /// All that ends with these objects, themselves first. An edge counts only if `follows` it to its end.
    ///
    /// The garbage collector spares an object while another of its owners lives. That one may go at any time, so any
    /// owner counts. What is being deleted already ends whatever the write does, unless it is the write that frees it.
    pub fn ended_by(
        &self,
        roots: &[(&Object, End)],
        follows: impl Fn(Link, &Object) -> bool,
    ) -> Vec<(&'a Object, End)> {
        let mut seen = HashSet::new();
        let roots = roots
            .iter()
            .filter_map(|(object, end)| Some((self.node(object)?, *end)));
        let mut ended: Vec<(Node, End)> = roots.filter(|(node, _)| seen.insert(*node)).collect();
        let mut next = 0;
        while let Some(&(node, end)) = ended.get(next) {
            next += 1;
            let entry = &self.entries[node];
            for &(link, other) in &entry.outgoing {
                let object = self.entries[other].object;
                let other_end = match (link, object.is_deleting()) {
                    // A released object's cleanups never run.
                    (Link::Cleans | Link::Deploys, _) if end == End::Released => continue,
                    // A claim that is being deleted waits for the pods that mount it.
                    (Link::Uses, true) if entry.object.id.is(&PODS) => End::Released,
                    (Link::Reclaims, _) => End::Cleaned,
                    (_, false) if link.takes() => End::Cleaned,
                    _ => continue,
                };
                if follows(link, object) && seen.insert(other) {
                    ended.push((other, other_end));
                }
            }
        }
        ended
            .into_iter()
            .map(|(node, end)| (self.entries[node].object, end))
            .collect()
    }

    /// The object, what would make it again, what would make that, and so on while `may_lead` says yes.
    pub fn line(&self, object: &'a Object, may_lead: impl Fn(&Object) -> bool) -> Vec<&'a Object> {
        let mut line = vec![object];
        let mut last = object;
        while line.len() < MAX_LINE_LENGTH {
            // `Link` is declared in order of preference: a controlling owner comes first.
            let best = self
                .links_to(last)
                .filter(|(link, _)| link.is_ownership() || *link == Link::Cleans)
                .filter(|(_, maker)| !line.iter().any(|known| known.id.uid == maker.id.uid))
                .filter(|(_, maker)| may_lead(maker))
                .min_by_key(|(link, _)| *link);
            let Some((_, maker)) = best else { break };
            line.push(maker);
            last = maker;
        }
        line
    }

    /// These objects, and all that owns them however indirectly.
    pub fn with_owners(&self, objects: impl IntoIterator<Item = &'a Object>) -> Vec<&'a Object> {
        closure(objects, |object| self.owners(object).collect())
    }

    /// Whether a line of owners that are not going leads from this object to one that has no owner, so that the garbage
    /// collector spares it.
    pub fn is_spared(&self, object: &'a Object, is_going: impl Fn(&Object) -> bool) -> bool {
        let staying = closure([object], |object| {
            self.owners(object)
                .filter(|owner| !is_going(owner))
                .collect()
        });
        staying.iter().any(|object| object.owners.is_empty())
    }

    /// These objects, and all that they own or clean up however indirectly, also what is being deleted already.
    pub fn with_all_they_take(
        &self,
        objects: impl IntoIterator<Item = &'a Object>,
    ) -> Vec<&'a Object> {
        closure(objects, |object| {
            let taken = self
                .links_from(object)
                .filter(|(link, _)| link.is_ownership() || *link == Link::Cleans);
            taken.map(|(_, other)| other).collect()
        })
    }
}

/// These objects, their `neighbours`, and so on, each once.
fn closure<'a>(
    objects: impl IntoIterator<Item = &'a Object>,
    neighbours: impl Fn(&Object) -> Vec<&'a Object>,
) -> Vec<&'a Object> {
    let mut seen = HashSet::new();
    let mut found: Vec<&Object> = objects
        .into_iter()
        .filter(|object| seen.insert(&object.id.uid))
        .collect();
    let mut next = 0;
    while let Some(&object) = found.get(next) {
        next += 1;
        found.extend(
            neighbours(object)
                .into_iter()
                .filter(|other| seen.insert(&other.id.uid)),
        );
    }
    found
}
