//! Sorts a namespace's objects into the stages of a teardown.

use std::collections::{BTreeMap, BTreeSet};

use super::servers::{self, runs_pods};
use crate::catalog::Role;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::inventory::contents::Contents;
use crate::diagnose::{deployers, node_drivers, volumes};
use crate::graph::{Graph, Link, Order, OrderedObject, Rank};
use crate::model::resource::{CLAIMS, PODS};
use crate::model::{Object, Stage, Target};

/// What is left to delete in one namespace, and in which order.
pub struct Stages<'a> {
    /// Only the rounds that have anything left.
    pub stages: BTreeMap<Rank, Vec<OrderedObject<'a>>>,
    /// Deleted once already, and there again under the same name or a new one.
    pub put_back: Vec<&'a Object>,
    /// The uids of the workloads that are needed to the end. They stay even once their work is done.
    pub servers: Vec<String>,
    /// Something that shows what a workload is for could not be read, so some stay that might have gone.
    pub keeps_unknown_workloads: bool,
}

impl Stages<'_> {
    /// Whether a cleanup is still to come that a workload in another namespace may have to do.
    pub fn needs_controllers(&self, cx: &CachedContext, namespace: &Object) -> bool {
        !self.stages.is_empty()
            || volumes::of(cx, &namespace.id.name)
                .iter()
                .any(|(_, volume)| volume.reclaims)
    }
}

/// Newcomers of one type are deleted this often before they count as put back.
const MAX_WAVES: usize = 3;

fn is_back(cx: &CachedContext, object: &Object) -> bool {
    let (id, memory) = (&object.id, cx.memory);
    let namesake = memory
        .deleted
        .get(&Target::from(id))
        .is_some_and(|uid| *uid != id.uid);
    namesake || memory.recreations.waves_before(id) >= MAX_WAVES
}

fn uids<'a>(objects: impl IntoIterator<Item = &'a Object>) -> BTreeSet<&'a str> {
    objects
        .into_iter()
        .map(|object| object.id.uid.as_str())
        .collect()
}

/// The workloads of a namespace that cannot go with the others.
struct Needed<'a, 'g> {
    graph: &'g Graph<'a>,
    /// Those that stay until the namespace goes.
    lasting: BTreeSet<&'a str>,
    /// Those, and the controllers of the finalizers that remain.
    for_now: BTreeSet<&'a str>,
    /// The same, with all that owns them.
    with_owners: BTreeSet<&'a str>,
    /// Servers that would be needed to the end, were it not that their disks can only be reclaimed before then.
    last: BTreeSet<&'a str>,
    /// Where it cannot be told what workloads are for: those that keep a claim from going, with their owners.
    mounters_in_doubt: Option<BTreeSet<&'a str>>,
}

impl<'a> Needed<'a, '_> {
    /// The object, what would make it again, and so on within its namespace.
    fn line(&self, object: &'a Object) -> Vec<&'a Object> {
        self.graph
            .line(object, |maker| maker.id.ns() == object.id.ns())
    }

    /// Deleting an owner would take a needed workload with it, and deleting its pods would stop it.
    fn stays(&self, object: &'a Object) -> bool {
        self.with_owners.contains(object.id.uid.as_str()) || self.is_run_by(object, &self.for_now)
    }

    fn is_run_by(&self, object: &'a Object, workloads: &BTreeSet<&str>) -> bool {
        runs_pods(object)
            && self
                .line(object)
                .iter()
                .any(|owner| workloads.contains(owner.id.uid.as_str()))
    }

    /// Any workload may be a provisioner or a controller, so only those go early that keep a claim from going.
    fn is_unknown(&self, object: &'a Object) -> bool {
        self.mounters_in_doubt.as_ref().is_some_and(|mounters| {
            runs_pods(object)
                && !self
                    .line(object)
                    .iter()
                    .any(|own| runs_pods(own) && mounters.contains(own.id.uid.as_str()))
        })
    }

    fn is_mounted_for_now(&self, claim: &Object) -> bool {
        self.graph.links_to(claim).any(|(link, user)| {
            let mounts = user
                .template()
                .is_some_and(|template| template.claims.contains(&claim.id.name));
            link == Link::Uses && mounts && self.stays(user)
        })
    }
}

/// The workloads that mount a claim whose disk is at risk, provisioners aside.
fn mounting_risky_claims<'a>(
    cx: &CachedContext<'a>,
    graph: &Graph<'a>,
    namespace: &str,
    contents: &Contents<'a>,
) -> BTreeSet<&'a str> {
    let (at_risk, provisioners) = (
        volumes::at_risk(cx, namespace),
        uids(volumes::provisioners(cx, namespace)),
    );
    let mut mounters = BTreeSet::new();
    for claim in contents
        .found
        .iter()
        .filter(|object| object.id.is(&CLAIMS) && at_risk.contains(&object.id.name))
    {
        for (_, user) in graph
            .links_to(claim)
            .filter(|(link, _)| *link == Link::Uses)
        {
            let line = uids(graph.line(user, runs_pods));
            if line.is_disjoint(&provisioners) {
                mounters.extend(line);
            }
        }
    }
    mounters
}

/// The workloads whose pods could not unmount if they went with the namespace, since their node driver goes then too.
fn needing_driver_beside<'a>(
    cx: &CachedContext<'a>,
    graph: &Graph<'a>,
    namespace: &Object,
    contents: &Contents<'a>,
) -> BTreeSet<&'a str> {
    let drivers = servers::unmounters(cx, &contents.found);
    if !drivers
        .iter()
        .any(|driver| servers::is_inside(&driver.id, namespace))
    {
        return BTreeSet::new();
    }
    let mut needed = uids(drivers);
    needed.extend(uids(volumes::provisioners(cx, &namespace.id.name)));
    let mut mounters = BTreeSet::new();
    for &pod in &contents.found {
        if !node_drivers::of_pod(cx, pod).is_empty() {
            let line = uids(graph.line(pod, runs_pods));
            if line.is_disjoint(&needed) {
                mounters.extend(line);
            }
        }
    }
    mounters
}

/// Works out which workloads have to stay for now, and sorts all else into rounds.
pub fn assign<'a>(
    cx: &CachedContext<'a>,
    graph: &Graph<'a>,
    namespace: &'a Object,
    contents: &Contents<'a>,
) -> Stages<'a> {
    let objects = &contents.found;
    let put_back: Vec<&Object> = objects
        .iter()
        .copied()
        .filter(|object| is_back(cx, object))
        .collect();
    let known = cx.view.attempt(|| {
        (
            servers::needed_to_the_end(cx, namespace, contents),
            servers::controllers(cx, namespace, contents),
        )
    });
    let in_doubt = !known.is_complete() || !contents.is_complete();
    let (mut lasting, controllers) = known.allow_partial();
    let servers = lasting.iter().map(|uid| (*uid).to_owned()).collect();
    lasting.extend(
        uids(objects.iter().copied())
            .into_iter()
            .filter(|uid| cx.memory.lasting.contains(*uid)),
    );
    let mut last = BTreeSet::new();
    if !in_doubt && !cx.settings.keep_volumes {
        last = &lasting & &mounting_risky_claims(cx, graph, &namespace.id.name, contents);
    }
    if !in_doubt {
        last.extend(&lasting & &needing_driver_beside(cx, graph, namespace, contents));
        lasting = &lasting - &last;
    }
    lasting.extend(uids(put_back.iter().copied()));
    let mut for_now = lasting.clone();
    for_now.extend(uids(
        controllers
            .iter()
            .filter_map(|workload| graph.find(&workload.uid)),
    ));
    let mounters = objects.iter().copied().filter(|object| {
        object
            .template()
            .is_some_and(|template| !template.claims.is_empty())
    });
    let needed = Needed {
        graph,
        with_owners: uids(graph.with_owners(for_now.iter().filter_map(|uid| graph.find(uid)))),
        mounters_in_doubt: in_doubt.then(|| uids(graph.with_owners(mounters))),
        lasting,
        for_now,
        last,
    };
    Stages {
        stages: order(cx, &needed, contents).rounds(graph),
        keeps_unknown_workloads: objects.iter().any(|object| needed.is_unknown(object)),
        put_back,
        servers,
    }
}

fn order<'a>(
    cx: &CachedContext<'a>,
    needed: &Needed<'a, '_>,
    contents: &Contents<'a>,
) -> Order<'a> {
    let mut staged: Vec<(Stage, &Object)> = Vec::new();
    for &object in &contents.found {
        let Some(stage) = stage_of(cx, object) else {
            continue;
        };
        let stays = (stage != Stage::GitOps && needed.stays(object))
            || (stage == Stage::Claims && needed.is_mounted_for_now(object));
        if !stays && !is_back(cx, object) && !needed.is_unknown(object) {
            let is_server = needed.is_run_by(object, &needed.last);
            staged.push((if is_server { Stage::Servers } else { stage }, object));
        }
    }
    staged.sort_by_key(|(stage, _)| *stage);
    let last_owners = uids(
        needed
            .graph
            .with_owners(needed.last.iter().filter_map(|uid| needed.graph.find(uid))),
    );
    let mut order = Order::default();
    for (stage, object) in staged {
        let leader = leader_of(needed, object, stage, &last_owners);
        order.place(stage, leader, object);
    }
    if order
        .members()
        .iter()
        .any(|member| member.stage < Stage::Workloads)
    {
        place_controllers(needed, contents, &mut order);
    }
    order
}

/// What to delete so that this object goes. Owners go first, or they would put the object back.
/// `last_owners` are the servers that go last, with all that owns them.
fn leader_of<'a>(
    needed: &Needed<'a, '_>,
    object: &'a Object,
    stage: Stage,
    last_owners: &BTreeSet<&str>,
) -> &'a Object {
    if stage <= Stage::Sources {
        return object;
    }
    let mut leader = object;
    for owner in needed.line(object).into_iter().skip(1) {
        // Before the workloads' own stage, no workload counts as an owner.
        let is_early_workload = stage < Stage::Workloads && runs_pods(owner);
        let takes_a_server = stage != Stage::Servers && last_owners.contains(owner.id.uid.as_str());
        if needed.stays(owner) || is_early_workload || takes_a_server {
            break;
        }
        leader = owner;
    }
    leader
}

/// A controller that the early stages need still belongs in the plan: it goes with the other workloads.
fn place_controllers<'a>(needed: &Needed<'a, '_>, contents: &Contents<'a>, order: &mut Order<'a>) {
    for &object in &contents.found {
        let uid = object.id.uid.as_str();
        let is_needed_only_for_now = needed.for_now.contains(uid) && !needed.lasting.contains(uid);
        if object.id.resource.is_workload() && is_needed_only_for_now && !needed.is_unknown(object)
        {
            let stage = if needed.last.contains(uid) {
                Stage::Servers
            } else {
                Stage::Workloads
            };
            order.place(stage, object, object);
        }
    }
}

fn stage_of(cx: &CachedContext, object: &Object) -> Option<Stage> {
    match deployers::role(cx, object) {
        Some(Role::Applier) => Some(Stage::GitOps),
        Some(Role::Source) => Some(Stage::Sources),
        None if object.id.is(&PODS) => Some(Stage::Pods),
        None if object.id.is(&CLAIMS) => Some(Stage::Claims),
        None if object.id.resource.is_workload() => Some(Stage::Workloads),
        None if cx.foreign_finalizers(object).is_empty() => None,
        // The other cleanups may need these.
        None if object.id.resource.is_credential() => Some(Stage::Credentials),
        None => Some(Stage::Finalized),
    }
}
