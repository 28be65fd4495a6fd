//! Sorts a namespace's objects into the stages of a teardown.

use std::collections::{BTreeMap, BTreeSet};

use super::servers::{self, runs_pods};
use super::volumes;
use crate::catalog::Role;
use crate::diagnose::contents::Contents;
use crate::diagnose::deployers;
use crate::diagnose::inquiry::Inquiry;
use crate::model::resource::{CLAIMS, PODS};
use crate::model::{Object, Stage, Target};

pub struct Member<'a> {
    pub object: &'a Object,
    /// No owner in the namespace goes before it. The others are only waited for.
    pub first: bool,
}

pub struct Stages<'a> {
    /// Only the stages that have anything left.
    pub stages: BTreeMap<Stage, Vec<Member<'a>>>,
    /// Deleted once already, and there again under the same name or a new one.
    pub put_back: Vec<&'a Object>,
    /// The uids of the workloads that are needed to the end. They stay even once their work is done.
    pub servers: Vec<String>,
    /// Something that shows what a workload is for could not be read, so some stay that might have gone.
    pub keeps_unknown_workloads: bool,
}

impl Stages<'_> {
    /// Whether a cleanup is still to come that a workload in another namespace may have to do.
    pub fn needs_controllers(&self, cx: &Inquiry, namespace: &Object) -> bool {
        !self.stages.is_empty() || volumes::of(cx, &namespace.id.name).iter().any(|(_, volume)| volume.reclaims)
    }
}

/// Newcomers of one type are deleted this often before they count as put back.
const MOST_WAVES: usize = 3;

fn is_back(cx: &Inquiry, object: &Object) -> bool {
    let (id, memory) = (&object.id, cx.memory);
    let namesake = memory.deleted.get(&Target::from(id)).is_some_and(|uid| *uid != id.uid);
    namesake || memory.turnover.waves_before(id) >= MOST_WAVES
}

/// The objects of a namespace by uid.
struct Family<'a>(BTreeMap<&'a str, &'a Object>);

impl<'a> Family<'a> {
    /// The object, its owner, that one's owner and so on, as far as they are in the namespace.
    fn line(&self, object: &'a Object) -> Vec<&'a Object> {
        let mut line = vec![object];
        let is_new = |line: &[&Object], owner: &Object| !line.iter().any(|known| known.id.uid == owner.id.uid);
        while let Some(owner) = line.last().and_then(|last| {
            last.owners.iter().filter_map(|owner| self.0.get(owner.uid.as_str())).find(|owner| is_new(&line, owner))
        }) {
            line.push(owner);
        }
        line
    }
}

pub fn assign<'a>(cx: &Inquiry<'a>, namespace: &'a Object, contents: &Contents<'a>) -> Stages<'a> {
    let family = Family(contents.found.iter().map(|object| (object.id.uid.as_str(), *object)).collect());
    let put_back: Vec<&Object> = contents.found.iter().copied().filter(|object| is_back(cx, object)).collect();
    let known = cx.view.attempt(|| {
        (servers::needed_to_the_end(cx, namespace, contents), servers::controllers(cx, namespace, contents))
    });
    let in_doubt = !known.is_complete() || !contents.is_complete();
    let (mut lasting, controllers) = known.at_least();
    let servers = lasting.iter().map(|uid| (*uid).to_owned()).collect();
    lasting.extend(
        contents.found.iter().map(|object| object.id.uid.as_str()).filter(|uid| cx.memory.lasting.contains(*uid)),
    );
    lasting.extend(put_back.iter().map(|object| object.id.uid.as_str()));
    let mut needed = lasting.clone();
    needed.extend(controllers.iter().map(|workload| workload.uid.as_str()));
    // Any workload may be a provisioner or a controller, so only those go early that keep a claim from going.
    let mounts = |object: &&&Object| object.template().is_some_and(|template| !template.claims.is_empty());
    let users: BTreeSet<&str> = contents
        .found
        .iter()
        .filter(mounts)
        .flat_map(|user| family.line(user))
        .map(|user| user.id.uid.as_str())
        .collect();
    let is_unknown = |object: &'a Object| {
        in_doubt
            && runs_pods(object)
            && !family.line(object).iter().any(|own| runs_pods(own) && users.contains(own.id.uid.as_str()))
    };
    // Deleting an owner would take the needed workload with it, and deleting its pods would stop it.
    let owners: BTreeSet<&str> = needed
        .iter()
        .filter_map(|uid| family.0.get(uid))
        .flat_map(|o| family.line(o))
        .map(|o| o.id.uid.as_str())
        .collect();
    let stays = |object: &'a Object| {
        owners.contains(object.id.uid.as_str())
            || (runs_pods(object) && family.line(object).iter().any(|owner| needed.contains(owner.id.uid.as_str())))
    };
    let staying = contents.found.iter().filter(|object| stays(object)).filter_map(|object| object.template());
    let mounted: BTreeSet<&String> = staying.flat_map(|template| &template.claims).collect();

    let mut stages: BTreeMap<Stage, Vec<Member>> = BTreeMap::new();
    let mut placed = BTreeSet::new();
    let mut staged: Vec<(Stage, &Object)> = Vec::new();
    for &object in &contents.found {
        let stage = stage_of(cx, object).filter(|stage| *stage == Stage::GitOps || !stays(object));
        let pinned = object.id.is(&CLAIMS) && mounted.contains(&object.id.name);
        let stage = stage.filter(|_| !pinned && !is_back(cx, object) && !is_unknown(object));
        staged.extend(stage.map(|stage| (stage, object)));
    }
    staged.sort_by_key(|(stage, _)| *stage);
    for (stage, object) in staged {
        // Owners go first, or they would put the object back. Before the third stage, no workload counts as one.
        let may_lead = |owner: &&'a Object| {
            !stays(owner) && (stage >= Stage::Workloads || !runs_pods(owner)) && stage > Stage::Sources
        };
        let leader = family.line(object).into_iter().skip(1).take_while(may_lead).last().unwrap_or(object);
        for (member, first) in [(leader, true), (object, false)] {
            if placed.insert(&member.id.uid) {
                stages.entry(stage).or_default().push(Member { object: member, first });
            }
        }
    }
    // A controller that the early stages need still belongs in the plan: it goes with the other workloads.
    if stages.keys().any(|stage| *stage < Stage::Workloads) {
        let controllers =
            contents.found.iter().filter(|o| o.id.resource.is_workload() && needed.contains(o.id.uid.as_str()));
        let unplaced = controllers
            .filter(|o| !placed.contains(&o.id.uid) && !lasting.contains(o.id.uid.as_str()) && !is_unknown(o));
        unplaced.for_each(|object| stages.entry(Stage::Workloads).or_default().push(Member { object, first: true }));
    }
    Stages {
        stages,
        put_back,
        servers,
        keeps_unknown_workloads: contents.found.iter().any(|object| is_unknown(object)),
    }
}

fn stage_of(cx: &Inquiry, object: &Object) -> Option<Stage> {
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
