//! The order of deletions: an object goes before what it needs, and stages break the ties.

use std::collections::{BTreeMap, HashMap};

use super::{Graph, Link};
use crate::model::{Object, Stage};

/// A round of deletions. Each ends before the next begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub stage: Stage,
    /// How many rounds of this stage come first, because they need what goes in this one.
    depth: usize,
}

/// An object that is to go.
#[derive(Clone, Copy)]
pub struct OrderedObject<'a> {
    pub object: &'a Object,
    /// The stage that it belongs to, though it may have to wait for a later one.
    pub stage: Stage,
    /// We delete it. The others go with their leader, and are only waited for.
    pub leads: bool,
    /// The position of its leader, or its own.
    leader: usize,
}

/// Collects what is to go, and sorts it into rounds.
#[derive(Default)]
pub struct Order<'a> {
    members: Vec<OrderedObject<'a>>,
    positions: HashMap<&'a str, usize>,
}

impl<'a> Order<'a> {
    pub fn has(&self, object: &Object) -> bool {
        self.positions.contains_key(object.id.uid.as_str())
    }

    pub fn members(&self) -> &[OrderedObject<'a>] {
        &self.members
    }

    /// Has `leader` deleted, and `object` waited for. Each keeps the place that it was given first.
    pub fn place(&mut self, stage: Stage, leader: &'a Object, object: &'a Object) {
        let leader = self.enter(OrderedObject {
            object: leader,
            stage,
            leads: true,
            leader: self.members.len(),
        });
        self.enter(OrderedObject {
            object,
            stage,
            leads: false,
            leader: self.members[leader].leader,
        });
    }

    /// Has a stage wait for something that a provisioner or the garbage collector deletes.
    pub fn wait_for(&mut self, stage: Stage, object: &'a Object) {
        self.enter(OrderedObject {
            object,
            stage,
            leads: false,
            leader: self.members.len(),
        });
    }

    fn enter(&mut self, member: OrderedObject<'a>) -> usize {
        let position = *self
            .positions
            .entry(&member.object.id.uid)
            .or_insert(self.members.len());
        if position == self.members.len() {
            self.members.push(member);
        }
        position
    }

    /// For each leader, the leaders that must wait for it.
    fn followers(&self, graph: &Graph) -> Vec<Vec<usize>> {
        let mut followers = vec![Vec::new(); self.members.len()];
        for member in &self.members {
            for (link, needed) in graph.links_from(member.object) {
                if link == Link::Uses
                    && let Some(position) = self.positions.get(needed.id.uid.as_str())
                {
                    followers[member.leader].push(self.members[*position].leader);
                }
            }
        }
        followers
    }

    pub fn rounds(self, graph: &Graph) -> BTreeMap<Rank, Vec<OrderedObject<'a>>> {
        let followers = self.followers(graph);
        let mut ranks: Vec<Rank> = self
            .members
            .iter()
            .map(|member| Rank {
                stage: member.stage,
                depth: 0,
            })
            .collect();
        let mut is_ranked = vec![false; ranks.len()];
        for leader in topological(&followers) {
            is_ranked[leader] = true;
            let after = Rank {
                depth: ranks[leader].depth + 1,
                ..ranks[leader]
            };
            // One that is ranked already is in a circle with this one, and a circle has no order.
            for &follower in followers[leader]
                .iter()
                .filter(|follower| !is_ranked[**follower])
            {
                ranks[follower] = ranks[follower].max(after);
            }
        }
        let mut rounds: BTreeMap<Rank, Vec<OrderedObject>> = BTreeMap::new();
        for (position, member) in self.members.into_iter().enumerate() {
            rounds
                .entry(ranks[position].max(ranks[member.leader]))
                .or_default()
                .push(member);
        }
        rounds
    }
}

/// Each position before its followers, circles aside. It does not recurse, so no cluster can overflow the stack.
fn topological(followers: &[Vec<usize>]) -> Vec<usize> {
    let (mut is_seen, mut finished) = (vec![false; followers.len()], Vec::new());
    for start in 0..followers.len() {
        if std::mem::replace(&mut is_seen[start], true) {
            continue;
        }
        let mut path = vec![(start, followers[start].iter())];
        while let Some((position, rest)) = path.last_mut() {
            if let Some(&next) = rest.find(|next| !is_seen[**next]) {
                is_seen[next] = true;
                path.push((next, followers[next].iter()));
            } else {
                finished.push(*position);
                path.pop();
            }
        }
    }
    finished.reverse();
    finished
}
