//! What is to go and in which stage, what stays on purpose, and what stays although it should not.

use std::collections::BTreeMap;

use crate::catalog::Role;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::deployers;
use crate::diagnose::impact::{Impacts, Why};
use crate::graph::{Extent, Hold, Order};
use crate::model::resource::{CRDS, INGRESSES, NAMESPACES, PODS, SERVICES};
use crate::model::{
    ChoiceFlag, Finding, Inventory, Kept, KeptBecause, Leak, LeakClass, Object, Obstacle, Problem,
    Stage, Target,
};

/// Newcomers of one type and namespace are deleted this often before they count as put back. A GitOps controller may
/// have been half way through its work when it was suspended.
const MAX_WAVES: usize = 2;

/// Why an object is not deleted.
pub enum Stay {
    OnPurpose(KeptBecause),
    Against(Obstacle),
}

/// One diagnosis's decision about every object that `empty` is concerned with.
pub struct DeletionPlan<'a> {
    pub impacts: Impacts<'a>,
    pub order: Order<'a>,
    /// All that is meant to go, by uid, whether or not it can.
    pub doomed: BTreeMap<&'a str, &'a Object>,
    /// Those, and all their owners.
    pub known: Vec<&'a Object>,
    pub inventory: Inventory,
    /// For what is meant to go and cannot, or awaits a choice.
    pub left: Vec<Finding>,
    /// Something of that has a cleanup still to come.
    pub leaves_a_cleanup: bool,
    /// The volumes that are to outlive the run, though no write of it would end them.
    pub to_retain: Vec<&'a Object>,
    /// Nothing at all may be deleted.
    pub is_refused: bool,
    /// The targets that do not exist.
    pub absent: Vec<Target>,
}

fn is_back(cx: &CachedContext, object: &Object) -> bool {
    !object.is_deleting() && cx.memory.recreations.waves_before(&object.id) >= MAX_WAVES
}

/// A Node, a Namespace or a ConfigMap may own things, and makes none of them. A deployer's deletion would reach further.
fn may_lead(cx: &CachedContext, owner: &Object) -> bool {
    let resource = &owner.id.resource;
    let makes_things = owner.is_custom()
        || resource.is_workload()
        || [&PODS, &SERVICES, &INGRESSES].contains(&resource);
    makes_things && deployers::role(cx, owner) != Some(Role::Applier)
}

/// The object itself, where it is not known to hold anything else.
pub fn or_itself(leaks: Vec<Leak>, object: &Object) -> Vec<Leak> {
    if leaks.is_empty() {
        vec![Leak::new(
            LeakClass::InCluster,
            &object.id.kind,
            object.id.path(),
            object,
        )]
    } else {
        leaks
    }
}

impl<'a> DeletionPlan<'a> {
    pub fn new(impacts: Impacts<'a>) -> Self {
        Self {
            impacts,
            order: Order::default(),
            doomed: BTreeMap::new(),
            known: Vec::new(),
            inventory: Inventory::default(),
            left: Vec::new(),
            leaves_a_cleanup: false,
            to_retain: Vec::new(),
            is_refused: false,
            absent: Vec::new(),
        }
    }

    /// The object, what would make it again, what would make that, and so on. The last is the one to delete.
    pub fn line(&self, cx: &CachedContext, object: &'a Object) -> Vec<&'a Object> {
        self.impacts.graph.line(object, |owner| may_lead(cx, owner))
    }

    /// What an object's own cleanups destroy.
    pub fn things(&self, cx: &CachedContext<'a>, object: &Object) -> Vec<Leak> {
        self.impacts
            .stakes(cx, object)
            .into_iter()
            .map(|at_stake| at_stake.thing)
            .collect()
    }

    /// Forbids deleting this, and anything that would take it.
    pub fn spare(&mut self, object: &'a Object) {
        self.impacts.pin(object, object, Why::Structure);
    }

    pub fn spare_namespaces_and_crds(&mut self) {
        let objects = self.impacts.graph.objects();
        let structure: Vec<&Object> = objects
            .filter(|object| object.id.is(&NAMESPACES) || object.id.is(&CRDS))
            .collect();
        for object in structure {
            self.spare(object);
        }
    }

    /// Whether it stays for the sake of a namespace, a CRD, a controller or the control plane, and for no other.
    pub fn is_structure(&self, object: &Object) -> bool {
        self.impacts
            .keeping
            .of(object)
            .is_some_and(|hold| hold.why == Why::Structure)
    }

    /// Why an object stays with all that belongs to it, if it does.
    pub fn kept_whole(&self, object: &Object) -> Option<Hold<'a, Why>> {
        self.impacts
            .keeping
            .of(object)
            .filter(|hold| hold.extent == Extent::Whole)
    }

    /// What keeps the first of a line from going together with the rest, which are its owners.
    pub fn stay(&self, cx: &CachedContext, line: &[&Object]) -> Option<Stay> {
        let (object, leader) = (line.first()?, line.last()?);
        let obstacle = match self.kept_whole(object) {
            Some(Hold {
                why: Why::Kept(why),
                ..
            }) => return Some(Stay::OnPurpose(why)),
            Some(Hold { root, .. })
                if root.id.namespace_or_self() == object.id.namespace_or_self() =>
            {
                Obstacle::Protected
            }
            Some(Hold { root, .. }) => Obstacle::ProtectedWith(root.id.clone().into()),
            None => self.obstacle(cx, object, leader)?,
        };
        Some(Stay::Against(obstacle))
    }

    fn obstacle(&self, cx: &CachedContext, object: &Object, leader: &Object) -> Option<Obstacle> {
        if let Some(hold) = self.impacts.keeping.of(leader)
            && !leader.is_deleting()
        {
            let is_for_itself = hold.root.id.uid == object.id.uid;
            if let Some(own) = self.impacts.own_obstacle(cx, hold)
                && is_for_itself
            {
                return Some(own);
            }
            let spared = hold.root.id.clone().into();
            if leader.id.uid == object.id.uid && !is_for_itself {
                return Some(Obstacle::WouldHarm(spared));
            }
            return Some(Obstacle::Entangled {
                leader: leader.id.clone().into(),
                spared,
            });
        }
        if !is_back(cx, leader) {
            return None;
        }
        let owner = leader
            .owners
            .first()
            .map(|owner| format!("{} {}", owner.kind, owner.name));
        let maker = deployers::manager_outside(leader, "").or(owner);
        Some(Obstacle::ComesBack(maker))
    }

    /// Has the last of a line deleted in a stage, and the first waited for.
    pub fn place(&mut self, stage: Stage, line: &[&'a Object]) {
        let Some((&object, &leader)) = line.first().zip(line.last()) else {
            return;
        };
        self.known.extend(line);
        self.doomed
            .extend([object, leader].map(|object| (object.id.uid.as_str(), object)));
        self.order.place(stage, leader, object);
    }

    /// Has a stage wait for something that its provisioner or the garbage collector deletes.
    pub fn wait_for(&mut self, stage: Stage, object: &'a Object, things: Vec<Leak>) {
        self.doomed.insert(&object.id.uid, object);
        self.inventory.billed.extend(things);
        self.order.wait_for(stage, object);
    }

    pub fn keep(&mut self, why: KeptBecause, things: Vec<Leak>) {
        self.inventory
            .kept
            .extend(things.into_iter().map(|thing| Kept { why, thing }));
    }

    /// Notes an object that is not deleted: as kept if that is on purpose, and otherwise with a finding.
    pub fn leave(&mut self, cx: &CachedContext, stay: Stay, object: &'a Object, things: Vec<Leak>) {
        let obstacle = match stay {
            Stay::OnPurpose(why) => return self.keep(why, or_itself(things, object)),
            Stay::Against(obstacle) => obstacle,
        };
        let needs_choice = match obstacle {
            Obstacle::Carrier => Some(ChoiceFlag::Managed),
            Obstacle::MayOutlive => Some(ChoiceFlag::Provisioned),
            _ => None,
        };
        self.doomed.insert(&object.id.uid, object);
        self.known.push(object);
        self.leaves_a_cleanup |= !cx.foreign_finalizers(object).is_empty();
        self.inventory.billed.extend(things.clone());
        let finding = Finding::new(Problem::Emptying(obstacle), &object.id, "left");
        self.left.push(Finding {
            leaks: things,
            needs_choice,
            ..finding
        });
    }

    /// Sets the first of a line to go with the rest, if it may. `things` are what goes with it.
    pub fn doom(
        &mut self,
        cx: &CachedContext,
        stage: Stage,
        line: &[&'a Object],
        things: Vec<Leak>,
    ) {
        match (self.stay(cx, line), line.first()) {
            (Some(stay), Some(object)) => self.leave(cx, stay, object, things),
            _ => {
                self.place(stage, line);
                self.inventory.billed.extend(things);
            }
        }
    }

    /// Tells the graph what is to go, and adds to the bill all that goes with it.
    pub fn settle(&mut self, cx: &CachedContext<'a>) {
        let members: Vec<&Object> = self
            .order
            .members()
            .iter()
            .map(|member| member.object)
            .collect();
        self.impacts.settle(cx, &members);
        for object in self.impacts.ending() {
            self.inventory
                .billed
                .extend(self.things(cx, object).into_iter().filter(Leak::is_costly));
        }
    }
}
