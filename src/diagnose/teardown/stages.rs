//! Sorts a namespace's objects into the stages of a teardown.

use std::collections::{BTreeMap, BTreeSet};

use super::{apis_served_by, is_inside, volumes};
use crate::catalog::{Role, Runs};
use crate::diagnose::contents::Contents;
use crate::diagnose::{Context, controller, gitops, webhooks};
use crate::model::resource::{
    CLAIMS, CONFIG_MAPS, CRDS, PODS, ROLE_BINDINGS, ROLES, SECRETS, SERVICE_ACCOUNTS, SERVICES,
};
use crate::model::{Object, ServiceRef, Stage, Target};

pub struct Member<'a> {
    pub object: &'a Object,
    /// No owner in the namespace goes before it. The others are only waited for.
    pub first: bool,
}

pub struct Stages<'a> {
    /// Only the stages that have anything left.
    pub stages: BTreeMap<Stage, Vec<Member<'a>>>,
    /// Deleted once already, and there again.
    pub put_back: Vec<&'a Object>,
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

fn runs_pods(object: &Object) -> bool {
    object.id.is(&PODS) || object.id.resource.is_workload()
}

pub fn foreign_finalizers<'o>(cx: &Context, object: &'o Object) -> Vec<&'o String> {
    let built_in =
        |name: &str| cx.settings.catalog.lookup(name, object).is_some_and(|k| k.controller.runs == Runs::ControlPlane);
    let in_spec = object.spec_finalizers().into_iter().flatten().filter(|entry| *entry != "kubernetes");
    object.finalizers.iter().chain(in_spec).filter(|name| !built_in(name)).collect()
}

/// The Services that convert the types found in a namespace.
pub fn conversion_backends<'a>(cx: &Context<'a>, contents: &Contents) -> Vec<&'a ServiceRef> {
    let types: BTreeSet<_> = contents.objects.iter().map(|object| &object.id.resource).collect();
    let versioned = types
        .into_iter()
        .filter(|resource| cx.view.discovery().find(resource).is_some_and(|of| of.api_versions.len() > 1));
    let custom = versioned.filter(|resource| !crate::model::resource::is_built_in(&resource.group));
    let crds = custom.filter_map(|resource| cx.view.get(&CRDS, None, &resource.to_string()).found());
    crds.filter_map(|crd| crd.crd()?.conversion.as_ref()?.service()).collect()
}

/// The workloads, anywhere, that may handle the finalizers of a namespace and its contents.
pub fn controllers<'a>(cx: &Context<'a>, namespace: &Object, contents: &Contents) -> Vec<&'a Object> {
    let of = |object: &Object| -> Vec<&'a Object> {
        foreign_finalizers(cx, object)
            .into_iter()
            .flat_map(|name| controller::judge(cx, object, name).workloads)
            .collect()
    };
    contents.objects.iter().copied().chain([namespace]).flat_map(of).collect()
}

/// The workloads that are needed to the end: provisioners, and servers that the API server calls.
fn servers<'a>(cx: &Context<'a>, namespace: &'a Object, contents: &Contents<'a>) -> BTreeSet<&'a str> {
    let name = &namespace.id.name;
    let mut needed: Vec<&Object> = volumes::provisioners(cx, name, contents);
    let hooks = webhooks::all(cx).iter().filter_map(|hook| hook.webhook.backend.service());
    let apis =
        apis_served_by(cx, name).into_iter().filter_map(|(registration, _)| registration.api_service()?.as_ref());
    for service in
        hooks.chain(apis).chain(conversion_backends(cx, contents)).filter(|service| service.namespace == *name)
    {
        let Some(selector) =
            cx.view.get(&SERVICES, Some(name), &service.name).found().and_then(Object::service).map(|s| &s.selector)
        else {
            continue;
        };
        let selected = |object: &&&Object| {
            let labels = object.workload().map_or(&object.labels, |workload| &workload.template.labels);
            runs_pods(object)
                && !selector.is_empty()
                && selector.iter().all(|(key, value)| labels.get(key) == Some(value))
        };
        needed.extend(contents.objects.iter().filter(selected));
    }
    needed.into_iter().filter(|object| is_inside(&object.id, namespace)).map(|object| object.id.uid.as_str()).collect()
}

pub fn assign<'a>(cx: &Context<'a>, namespace: &'a Object, contents: &Contents<'a>) -> Stages<'a> {
    let family = Family(contents.objects.iter().map(|object| (object.id.uid.as_str(), *object)).collect());
    let is_back = |object: &&Object| {
        cx.settings.memory.deleted.get(&Target::from(&object.id)).is_some_and(|uid| *uid != object.id.uid)
    };
    let put_back: Vec<&Object> = contents.objects.iter().copied().filter(is_back).collect();
    let mut lasting = servers(cx, namespace, contents);
    lasting.extend(put_back.iter().map(|object| object.id.uid.as_str()));
    let mut needed = lasting.clone();
    needed.extend(controllers(cx, namespace, contents).into_iter().map(|workload| workload.id.uid.as_str()));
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
    let staying = contents.objects.iter().filter(|object| stays(object)).filter_map(|object| object.template());
    let mounted: BTreeSet<&String> = staying.flat_map(|template| &template.claims).collect();

    let mut stages: BTreeMap<Stage, Vec<Member>> = BTreeMap::new();
    let mut placed = BTreeSet::new();
    let mut staged: Vec<(Stage, &Object)> = Vec::new();
    for &object in &contents.objects {
        let stage = stage_of(cx, object).filter(|stage| *stage == Stage::GitOps || !stays(object));
        let pinned = object.id.is(&CLAIMS) && mounted.contains(&object.id.name);
        let stage = stage.filter(|_| !pinned && !is_back(&object));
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
            contents.objects.iter().filter(|o| o.id.resource.is_workload() && needed.contains(o.id.uid.as_str()));
        let unplaced = controllers.filter(|o| !placed.contains(&o.id.uid) && !lasting.contains(o.id.uid.as_str()));
        unplaced.for_each(|object| stages.entry(Stage::Workloads).or_default().push(Member { object, first: true }));
    }
    Stages { stages, put_back }
}

fn stage_of(cx: &Context, object: &Object) -> Option<Stage> {
    let credential = [&SECRETS, &CONFIG_MAPS, &SERVICE_ACCOUNTS, &ROLES, &ROLE_BINDINGS].contains(&&object.id.resource);
    match gitops::role(cx, object) {
        Some(Role::Applier) => Some(Stage::GitOps),
        Some(Role::Source) => Some(Stage::Sources),
        None if object.id.is(&PODS) => Some(Stage::Pods),
        None if object.id.is(&CLAIMS) => Some(Stage::Claims),
        None if object.id.resource.is_workload() => Some(Stage::Workloads),
        None if foreign_finalizers(cx, object).is_empty() => None,
        // The other cleanups may need these.
        None if credential => Some(Stage::Credentials),
        None => Some(Stage::Finalized),
    }
}
