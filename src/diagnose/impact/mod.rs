//! What each write of a run takes with it, and what the run has to keep.
//!
//! `targets` reads what the deletion graph is built from, and `stakes` says what one object's cleanup destroys. Here
//! they are put together in three steps: `Impacts::new` works out what is kept, `settle` hears what the run is to end,
//! and `writes` then gives each remedy its impact. `fix`, `teardown`, `empty` and the forecast all go through these.
//!
//! Walking the graph belongs in `graph`, and deciding which allowances an impact needs in `plan`.

mod abandoned;
mod elsewhere;
mod ends;
mod mounters;
mod protected;
mod safeguards;
pub mod stakes;
mod targets;
pub mod trails;
mod writes;

use std::collections::{HashMap, HashSet};

pub use abandoned::Abandoned;
pub use mounters::mounters;
pub use safeguards::{kept_unread, reason_to_keep};
pub use targets::of_targets;

use self::stakes::AtStake;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::{CommandKind, deployers, leaks};
use crate::graph::{Builder, End, Extent, Graph, Hold, Keeping, Link};
use crate::model::resource::{CLAIMS, CRDS, NAMESPACES, VOLUMES};
use crate::model::{
    Finding, Gap, KeptBecause, Leak, LeakClass, Managed, Object, Obstacle, Place, Problem,
    Resource, Stake,
};
use crate::snapshot::Depth;

/// Why an object must not be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    /// It stays on purpose, and the run is complete without it.
    Kept(KeptBecause),
    Protected,
    /// Its data is to be kept, and deleting it would destroy that whatever is set.
    Unretainable,
    /// Its controller would refuse to clean up, and a deletion cannot be taken back.
    Locked,
    /// What mounts this claim could not be listed, and may be kept.
    UsersUnread,
    /// It is in a namespace whose labels could not be read, or would prune there.
    NamespaceUnread,
    /// `empty` deletes no namespace, CRD or controller, though a GitOps object may.
    Structure,
}

/// The objects that a graph is built from.
#[derive(Default, Clone)]
pub struct Material<'a> {
    /// Whole copies first.
    pub objects: Vec<&'a Object>,
    /// What could not be read, and may hold a dependent of value.
    pub gap: Option<Gap>,
    /// The same, where it may be read the next time.
    pub passing_gap: Option<Gap>,
    /// The namespaced types that may hold data, and that could not be listed across the cluster.
    pub unswept: Vec<&'a Resource>,
    /// More than the targets was read, so owners are worth reading too.
    pub is_wide: bool,
}

/// The deletion graph of one diagnosis, with what the run keeps and what it ends.
pub struct Impacts<'a> {
    pub graph: Graph<'a>,
    pub keeping: Keeping<'a, Why>,
    gap: Option<Gap>,
    passing_gap: Option<Gap>,
    unswept: Vec<&'a Resource>,
    is_wide: bool,
    /// The type of an owner that could not be read.
    pub unread_owners: Option<Gap>,
    /// The volumes could not be listed, so any claim may have a disk.
    are_volumes_unread: bool,
    /// GitOps objects are let delete what they deployed.
    prunes: bool,
    by_namespace: HashMap<&'a str, Vec<&'a Object>>,
    /// All that the run is to end.
    ending: Vec<&'a Object>,
    places: HashMap<&'a str, Place>,
    /// The uids of the objects that must not end until a safeguard has been written.
    awaiting: HashSet<&'a str>,
    /// What stays behind and loses its controller, by uid.
    abandoned: HashMap<&'a str, Vec<Abandoned<'a>>>,
}

impl<'a> Impacts<'a> {
    /// `is_target` picks what the user named for deletion.
    pub fn new(
        cx: &CachedContext<'a>,
        material: Material<'a>,
        is_target: impl Fn(&Object) -> bool,
    ) -> Self {
        let mut builder = Builder::new(cx.view, cx.settings.catalog);
        let mut are_volumes_unread = false;
        if material.is_wide || material.objects.iter().any(|object| object.id.is(&CLAIMS)) {
            let volumes = cx.view.ignoring_gaps(|| cx.view.all(&VOLUMES));
            are_volumes_unread = !volumes.is_complete();
            builder.add(volumes.allow_partial());
        }
        builder.add(material.objects);
        let mut unread_owners = None;
        if material.is_wide {
            unread_owners = cx
                .view
                .ignoring_gaps(|| cx.view.attempt(|| builder.add_owners()))
                .gap()
                .cloned();
        }
        let gap = material.gap.or(unread_owners.clone());
        deployers::link(cx, &mut builder, gap.is_some());
        let graph = builder.finish();
        let mut by_namespace: HashMap<&str, Vec<&Object>> = HashMap::new();
        for object in graph.objects() {
            if let Some(namespace) = object.id.ns() {
                by_namespace.entry(namespace).or_default().push(object);
            }
        }
        let mut impacts = Self {
            graph,
            keeping: Keeping::default(),
            gap,
            passing_gap: material.passing_gap,
            unswept: material.unswept,
            is_wide: material.is_wide,
            unread_owners,
            are_volumes_unread,
            // `teardown` and `empty` write nothing until the choice is made. `fix` leaves a controller to its work.
            prunes: cx
                .managed()
                .map_or(!cx.settings.command_kind.deletes(), |managed| {
                    managed == Managed::Delete
                }),
            by_namespace,
            ending: Vec::new(),
            places: HashMap::new(),
            awaiting: HashSet::new(),
            abandoned: HashMap::new(),
        };
        impacts.keep_what_was_asked(cx, is_target);
        impacts.keep_what_objects_say(cx);
        impacts
    }

    fn keep_what_was_asked(&mut self, cx: &CachedContext, is_target: impl Fn(&Object) -> bool) {
        let excepted = self.graph.objects().filter(|object| cx.is_excepted(object));
        let mut roots: Vec<_> = excepted
            .map(|object| (object, Why::Kept(KeptBecause::Excepted)))
            .collect();
        for namespace in self
            .graph
            .objects()
            .filter(|object| object.id.is(&NAMESPACES) && object.is_protected())
        {
            let objects = self
                .inside(&namespace.id.name)
                .iter()
                .copied()
                .chain([namespace]);
            roots.extend(objects.map(|object| (object, Why::Protected)));
        }
        let prunes = self.prunes;
        self.keeping.keep(&self.graph, &roots, is_target, |link| {
            prunes || link != Link::Deploys
        });
    }

    /// An object's own settings can forbid a deletion too.
    fn keep_what_objects_say(&mut self, cx: &CachedContext) {
        for object in Vec::from_iter(self.graph.objects().filter(|object| !object.is_deleting())) {
            if cx.settings.command_kind.deletes()
                && !self.is_in_terminating_namespace(object)
                && stakes::lock(cx, object).is_some()
            {
                self.pin(object, object, Why::Locked);
            }
            // With `--provisioned keep`, whatever encloses it is kept too.
            if cx.provisioned() == Some(Managed::Keep) || leaks::retained(cx, object).is_empty() {
                continue;
            }
            for owner in self.graph.with_owners([object]) {
                if cx
                    .entries(owner)
                    .any(|entry| entry.encloses && !cx.keeps_on_purpose(entry, owner))
                {
                    self.pin(owner, object, Why::Kept(KeptBecause::Policy));
                }
            }
        }
    }

    fn namespace_of(&self, object: &Object) -> Option<&'a Object> {
        let mut containers = self
            .graph
            .links_to(object)
            .filter(|(link, _)| *link == Link::Contains);
        containers
            .find(|(_, container)| container.id.is(&NAMESPACES))
            .map(|(_, namespace)| namespace)
    }

    fn is_in_terminating_namespace(&self, object: &Object) -> bool {
        self.namespace_of(object).is_some_and(Object::is_deleting)
    }

    /// Keeps these objects, with all that they take or need.
    pub fn keep(&mut self, objects: &[&'a Object], why: Why) {
        let roots: Vec<_> = objects.iter().map(|object| (*object, why)).collect();
        let prunes = self.prunes;
        self.keeping.keep(
            &self.graph,
            &roots,
            |_| false,
            |link| prunes || link != Link::Deploys,
        );
    }

    /// Forbids the deletion of an object for the sake of `root`.
    pub fn pin(&mut self, object: &'a Object, root: &'a Object, why: Why) {
        let prunes = self.prunes && why != Why::Structure;
        self.keeping.pin(&self.graph, object, root, why, |link| {
            prunes || link != Link::Deploys
        });
    }

    /// The objects of the graph that are in a namespace.
    fn inside(&self, namespace: &str) -> &[&'a Object] {
        self.by_namespace.get(namespace).map_or(&[], Vec::as_slice)
    }

    fn follows(&self, link: Link) -> bool {
        self.prunes || link != Link::Deploys
    }

    /// All that would end if these objects were deleted and their cleanups ran.
    pub fn ended_with(&self, objects: &[&Object]) -> Vec<&'a Object> {
        self.ended_where(objects, |link, _| self.follows(link))
    }

    fn ended_where(
        &self,
        objects: &[&Object],
        follows: impl Fn(Link, &Object) -> bool,
    ) -> Vec<&'a Object> {
        let roots: Vec<_> = objects
            .iter()
            .map(|object| (*object, End::Cleaned))
            .collect();
        self.graph
            .ended_by(&roots, follows)
            .into_iter()
            .map(|(object, _)| object)
            .collect()
    }

    /// What an object's own cleanups destroy.
    pub fn stakes(&self, cx: &CachedContext, object: &Object) -> Vec<AtStake> {
        let has_delegates = self.gap.is_none()
            && self
                .graph
                .links_from(object)
                .any(|(link, _)| link == Link::Cleans);
        let mut stakes = stakes::of(cx, object, has_delegates);
        if self.are_volumes_unread && object.id.is(&CLAIMS) {
            stakes.extend(stakes::of_unread_volume(object));
        }
        if let Some(trail) = trails::of(cx, object) {
            stakes.extend(trail.things.into_iter().map(|thing| AtStake {
                thing,
                stake: Stake::Replaceable,
                retention: None,
            }));
        }
        stakes
    }

    /// Hears which objects the run is to end, and works out what follows from that. A namespace among them goes with
    /// all that it holds, and what it only owns is outside the target.
    pub fn settle(&mut self, cx: &CachedContext<'a>, doomed: &[&'a Object]) {
        if self.is_wide {
            for object in self.graph.objects() {
                // What it names is kept with it.
                let hold = self.keeping.of(object);
                if hold.is_some_and(|hold| hold.extent == Extent::Whole) {
                    request_full_object(cx, object);
                }
            }
        }
        self.ending = self.ended_with(doomed);
        self.assign_places(cx, doomed);
        self.find_abandoned(cx);
    }

    /// Notes for each ending object whether it is inside the targets, outside them, or ends only by a GitOps prune.
    fn assign_places(&mut self, cx: &CachedContext, doomed: &[&Object]) {
        let contents: Vec<&Object> = doomed
            .iter()
            .copied()
            .filter(|object| !object.id.is(&NAMESPACES))
            .collect();
        let without_prunes = self.ended_where(doomed, |link, _| link != Link::Deploys);
        let inside = self.ended_where(&contents, |link, object| {
            link != Link::Deploys && may_be_inside_targets(cx, object)
        });
        // Each set is a part of the one before it, and overwrites its place.
        let sets = [
            (&self.ending, Place::Deployed),
            (&without_prunes, Place::Outside),
            (&inside, Place::Inside),
        ];
        for (objects, place) in sets {
            for &object in objects {
                self.places.insert(&object.id.uid, place);
            }
        }
    }

    /// All that the run is to end.
    pub fn ending(&self) -> &[&'a Object] {
        &self.ending
    }

    pub fn is_ending(&self, object: &Object) -> bool {
        self.places.contains_key(object.id.uid.as_str())
    }

    pub fn place(&self, object: &Object) -> Place {
        self.places
            .get(object.id.uid.as_str())
            .copied()
            .unwrap_or(Place::Outside)
    }

    /// Keeps those of these objects whose data is to stay, and that no setting would save.
    pub fn keep_unretainable(&mut self, cx: &CachedContext, objects: &[&'a Object]) {
        let loses_a_disk = self.lose_a_disk(cx, objects);
        for &object in objects {
            let stakes = self.stakes(cx, object);
            if stakes
                .iter()
                .any(|at_stake| is_unretainable(cx, at_stake, loses_a_disk))
            {
                self.pin(object, object, Why::Unretainable);
            }
        }
    }

    /// What is kept that would end or break if this object went, and why it is kept.
    fn harm(&self, object: &Object) -> Option<Hold<'a, Why>> {
        let users = self
            .graph
            .links_to(object)
            .filter(|(link, _)| *link == Link::HandledBy)
            .map(|(_, user)| user);
        let broken = users
            .filter_map(|user| self.keeping.of(user))
            .filter(|hold| hold.extent == Extent::Whole);
        self.keeping
            .of(object)
            .into_iter()
            .chain(broken)
            .find(|hold| hold.why != Why::Structure)
    }

    /// The findings for all that stands against deleting a namespace.
    pub fn objections(&self, cx: &CachedContext, namespace: &Object) -> Vec<Finding> {
        let mut seen = HashSet::new();
        let mut findings = Vec::new();
        for object in self.ended_with(&[namespace]) {
            let Some(hold) = self.harm(object) else {
                continue;
            };
            let root = &hold.root.id;
            if !seen.insert(&root.uid) {
                continue;
            }
            findings.push(match self.own_obstacle(cx, hold) {
                Some(obstacle) => Finding::new(Problem::Emptying(obstacle), root, "left"),
                None => Finding::new(
                    Problem::WouldHarm(root.clone().into()),
                    &namespace.id,
                    &root.uid,
                ),
            });
        }
        findings
    }

    /// What is to be said of an object that stays for a reason of its own.
    pub fn own_obstacle(&self, cx: &CachedContext, hold: Hold<Why>) -> Option<Obstacle> {
        match hold.why {
            Why::Unretainable => Some(Obstacle::Unretainable(cx.keeping_flag())),
            Why::Locked => stakes::lock(cx, hold.root).map(Obstacle::Locked),
            Why::UsersUnread => Some(Obstacle::UsersUnread),
            Why::NamespaceUnread => Some(Obstacle::NamespaceUnread),
            Why::Kept(_) | Why::Protected | Why::Structure => None,
        }
    }

    /// The disks, databases and the like that go with an object, and that no GitOps object applied.
    pub fn data_of(&self, cx: &CachedContext, object: &Object) -> Vec<Leak> {
        if self.place(object) == Place::Deployed {
            return Vec::new();
        }
        let stakes = self.stakes(cx, object).into_iter();
        stakes
            .filter(|at_stake| at_stake.stake.holds_data())
            .map(|at_stake| at_stake.thing)
            .collect()
    }
}

fn may_be_inside_targets(cx: &CachedContext, object: &Object) -> bool {
    let namespace = object.id.namespace_or_self();
    let is_elsewhere =
        object.id.is(&CRDS) || namespace.is_some_and(|name| !cx.settings.targets.contains(name));
    cx.settings.command_kind == CommandKind::Empty || !is_elsewhere
}

/// Whether a flag says to keep this thing, and no setting would.
fn is_unretainable(cx: &CachedContext, at_stake: &AtStake, loses_a_disk: bool) -> bool {
    // Data in the cluster may be on the disk that goes, whatever its own policy says.
    let may_be_on_lost_disk = loses_a_disk && at_stake.thing.class == LeakClass::Data;
    let can_stay = at_stake.retention.is_some() && !may_be_on_lost_disk;
    safeguards::reason_to_keep(cx, at_stake.stake).is_some() && !can_stay
}

/// The sweep has only metadata. What is asked for here takes its place when the diagnosis is repeated.
fn request_full_object(cx: &CachedContext, object: &Object) {
    if object.is_custom() || object.id.resource.may_be_balancer() {
        let _ = cx.view.ignoring_gaps(|| {
            cx.view
                .list(&object.id.resource, object.id.ns(), Depth::Full)
        });
    }
}
