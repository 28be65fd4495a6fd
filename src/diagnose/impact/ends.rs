//! Adds up the impact of ending some objects: what goes with them, and what their cleanups destroy or abandon.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Impacts, request_full_object, safeguards, stakes};
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::context::CommandKind;
use crate::diagnose::volumes;
use crate::graph::End;
use crate::model::resource::{CLAIMS, EVENTS, NAMESPACES, SECRETS, VOLUMES};
use crate::model::text::some_of;
use crate::model::{
    Destroyed, Ended, Gap, Impact, KeptBecause, Leak, LeakClass, Managed, Object, ObjectRef,
    Obstacle, Place, Resource, Stake,
};
use crate::snapshot::Depth;

/// Whether a write forces an end, or only lets a controller finish what it was asked to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Manner {
    Forced,
    Unhindered,
}

impl<'a> Impacts<'a> {
    /// What a plain delete of each Active target would take with it.
    pub fn of_active_namespaces(&self, cx: &CachedContext) -> Vec<Rc<Impact>> {
        let mut impacts = Vec::new();
        for &object in &self.ending {
            let is_target =
                object.id.is(&NAMESPACES) && cx.settings.targets.contains(&object.id.name);
            if is_target && !object.is_deleting() {
                let (impact, _) =
                    self.impact(cx, &[(object, End::Cleaned)], Manner::Forced, |_| true);
                impacts.push(Rc::new(impact));
            }
        }
        impacts
    }

    /// The impact of these ends, and all the objects that end. `follows` can leave objects out.
    pub(super) fn impact(
        &self,
        cx: &CachedContext,
        roots: &[(&Object, End)],
        manner: Manner,
        follows: impl Fn(&Object) -> bool,
    ) -> (Impact, Vec<&'a Object>) {
        let mut impact = Impact::default();
        let ended = self
            .graph
            .ended_by(roots, |link, object| self.follows(link) && follows(object));
        for &(object, end) in &ended {
            // A copy of a volume would name a disk that has gone.
            let is_worth_a_copy = !object.id.is(&EVENTS) && !object.id.is(&VOLUMES);
            if cx.settings.command_kind == CommandKind::Fix && is_worth_a_copy {
                impact.frees.push(object.id.clone());
            }
            if object.id.is(&SECRETS) || object.id.is(&CLAIMS) {
                impact.ends.push(Ended {
                    object: object.id.clone(),
                    created: object.created,
                });
            }
            // What is released was on its way already, and its own cleanups are not this write's doing.
            // A claim stands in for a volume that could not be read, and that goes either way.
            if end == End::Cleaned || (self.are_volumes_unread && object.id.is(&CLAIMS)) {
                self.add_cleanups(cx, object, &mut impact);
            }
            if let Some(gap) = self.gap_below(object) {
                impact.destroys.push(unread_dependents(object, gap));
            }
        }
        impact.loses_data = manner == Manner::Forced
            && impact
                .destroys
                .iter()
                .any(|destroyed| is_unasked_loss(cx, destroyed));
        let objects = ended.into_iter().map(|(object, _)| object).collect();
        (impact, objects)
    }

    /// What could not be read, and may have dependents of this object in any namespace.
    fn gap_below(&self, object: &Object) -> Option<&Gap> {
        if object.id.is(&NAMESPACES) {
            // Somebody with rights in one namespace can never list the others, and must be able to delete their own.
            self.passing_gap.as_ref()
        } else if object.is_custom() && object.id.ns().is_none() {
            self.gap.as_ref()
        } else {
            None
        }
    }

    fn add_cleanups(&self, cx: &CachedContext, object: &Object, impact: &mut Impact) {
        if self.is_wide && !object.finalizers.is_empty() {
            request_full_object(cx, object);
        }
        if impact.harms.is_none()
            && let Some(hold) = self.harm(object)
        {
            impact.harms = Some(hold.root.id.clone());
            impact.awaits_choice =
                self.own_obstacle(cx, hold) == Some(Obstacle::Unretainable(KeptBecause::Managed));
        }
        if !self.is_ending(object) && self.is_to_be_kept(cx, object) {
            // A write that reaches beyond the targets finds no safeguard there.
            impact.harms.get_or_insert_with(|| object.id.clone());
        }
        for abandoned in self.abandoned_by(object) {
            impact.abandons.extend(abandoned.leaks.iter().cloned());
            impact.leaks_outside |= abandoned.is_outside;
        }
        if let Some(volume) = object.volume()
            && stakes::loses_its_disk(object)
        {
            impact.abandons.push(volumes::leak(object, volume));
            impact.leaks_outside = true;
        }
        let is_awaiting = self.awaiting.contains(object.id.uid.as_str());
        impact.awaits_safeguard |= is_awaiting;
        let place = self.place(object);
        for at_stake in self.stakes(cx, object) {
            let will_be_retained = is_awaiting && at_stake.retention.is_some();
            if !will_be_retained {
                impact.destroys.push(Destroyed {
                    thing: at_stake.thing,
                    stake: at_stake.stake,
                    place,
                    created: object.created,
                });
            }
        }
    }
}

/// A cluster-scoped object may own something in any namespace, so what could not be read may go with it.
fn unread_dependents(owner: &Object, gap: &Gap) -> Destroyed {
    let what = format!(
        "anything that it owns among {}, which could not be read",
        gap.what
    );
    Destroyed {
        thing: Leak::new(LeakClass::Data, &what, owner.id.path(), owner),
        stake: Stake::Provisioned,
        place: Place::Outside,
        created: owner.created,
    }
}

/// Whether destroying this loses data that neither the command nor a choice has agreed to.
fn is_unasked_loss(cx: &CachedContext, destroyed: &Destroyed) -> bool {
    let is_agreed = match destroyed.place {
        // `empty` asks for `--provisioned` by itself. A deletion that `fix` meets may have been a mistake.
        Place::Inside => cx.settings.command_kind.deletes(),
        Place::Deployed => cx.managed() == Some(Managed::Delete),
        Place::Outside => false,
    };
    destroyed.stake.holds_data() && !is_agreed
}

/// Claims that could not be listed may each have a disk.
pub(super) fn add_unread_claims(
    cx: &CachedContext,
    namespace: &str,
    manner: Manner,
    impact: &mut Impact,
) {
    let is_unread = cx
        .view
        .ignoring_gaps(|| cx.view.list(&CLAIMS, Some(namespace), Depth::Metadata))
        .gap()
        .is_some();
    if is_unread {
        let what = "disks of claims that could not be listed".into();
        add_unread(cx, namespace, what, Stake::Disk, manner, impact);
    }
}

/// Objects of these custom types could not be listed, and may each stand for a database or a bucket.
pub(super) fn add_unread_types(
    cx: &CachedContext,
    namespace: &str,
    types: Vec<&Resource>,
    manner: Manner,
    impact: &mut Impact,
) {
    if !types.is_empty() {
        let what = format!(
            "anything among {}, which could not be listed",
            some_of(types, 3)
        );
        add_unread(cx, namespace, what, Stake::Provisioned, manner, impact);
    }
}

/// Where the namespaces cannot be listed, any may be Terminating and waiting for this write.
pub(super) fn add_unread_namespaces(cx: &CachedContext, impact: &mut Impact) {
    if cx
        .view
        .ignoring_gaps(|| cx.view.all(&NAMESPACES))
        .gap()
        .is_some()
    {
        let what = "disks in Terminating namespaces, which could not be listed".into();
        add_unread(cx, "any", what, Stake::Disk, Manner::Forced, impact);
    }
}

/// Adds data that may go with a namespace's contents, and that could not be looked at.
fn add_unread(
    cx: &CachedContext,
    namespace: &str,
    what: String,
    stake: Stake,
    manner: Manner,
    impact: &mut Impact,
) {
    if cx.settings.command_kind == CommandKind::Empty {
        return;
    }
    let thing = Leak {
        class: LeakClass::Data,
        what,
        id: namespace.into(),
        from: ObjectRef::unread(&NAMESPACES, "Namespace", namespace),
        identifiers: BTreeMap::new(),
        site: Default::default(),
    };
    let is_target = cx.settings.targets.contains(namespace);
    let destroyed = Destroyed {
        thing,
        stake,
        place: if is_target {
            Place::Inside
        } else {
            Place::Outside
        },
        created: None,
    };
    impact.loses_data |= manner == Manner::Forced && is_unasked_loss(cx, &destroyed);
    if safeguards::reason_to_keep(cx, stake).is_some() {
        impact
            .harms
            .get_or_insert_with(|| destroyed.thing.from.clone());
    }
    impact.destroys.push(destroyed);
}
