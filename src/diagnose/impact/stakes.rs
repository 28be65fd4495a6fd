//! What one object's own cleanups destroy when they run.

use crate::catalog::{Entry, Holds};
use crate::diagnose::context::Context;
use crate::diagnose::deployers::{self, HoldBack};
use crate::diagnose::{leaks, volumes};
use crate::model::{Leak, LeakClass, Managed, Object, OutsideKind, Retention, Stake};

/// With one of these, a volume that is deleted before its claim still has its storage deleted.
const RECLAIMERS: [&str; 2] = [
    "external-provisioner.volume.kubernetes.io/finalizer",
    "kubernetes.io/pv-controller",
];

/// One thing that goes with an object.
pub struct AtStake {
    pub thing: Leak,
    pub stake: Stake,
    /// The setting that would keep it, if one is known.
    pub retention: Option<Retention>,
}

/// `has_delegates` says that the objects which its cleanup deletes are known, so that they can speak for themselves.
pub fn of(cx: &Context, object: &Object, has_delegates: bool) -> Vec<AtStake> {
    if let Some(volume) = object.volume() {
        if !volume.reclaims || loses_its_disk(object) {
            return Vec::new();
        }
        let (thing, retention) = (volumes::leak(object, volume), Some(Retention::of_volume()));
        return vec![AtStake {
            thing,
            stake: Stake::Disk,
            retention,
        }];
    }
    let mut stakes = Vec::new();
    for finalizer in cx.foreign_finalizers(object) {
        let entry = cx
            .settings
            .catalog
            .lookup(finalizer, object)
            .map(|known| known.entry);
        // `--managed keep` takes a deployer's finalizers off before it goes.
        let is_held_back = cx.managed() == Some(Managed::Keep)
            && !object.is_deleting()
            && deployers::deployed(cx, object, finalizer)
                .is_some_and(|deployed| matches!(deployed.hold_back, HoldBack::Detach(_)));
        if is_held_back || (has_delegates && entry.is_some_and(|entry| entry.delegates)) {
            continue;
        }
        for thing in leaks::destroyed_by(cx, object, finalizer) {
            stakes.push(AtStake {
                stake: stake_of(&thing, object, entry),
                retention: entry.and_then(Entry::retention),
                thing,
            });
        }
    }
    if is_balancer(object)
        && !stakes.iter().any(|at_stake| at_stake.thing.is_costly())
        && leaks::retained(cx, object).is_empty()
    {
        stakes.extend(of_balancer(object));
    }
    stakes
}

/// A load balancer that no finalizer accounts for, by each of its addresses or else by its name.
fn of_balancer(object: &Object) -> Vec<AtStake> {
    let mut ids: Vec<String> = addresses(object).cloned().collect();
    if ids.is_empty() {
        ids.push(object.id.path());
    }
    ids.into_iter()
        .map(|id| AtStake {
            thing: Leak::new(LeakClass::External, "load balancer", id, object),
            stake: Stake::Replaceable,
            retention: None,
        })
        .collect()
}

fn stake_of(thing: &Leak, object: &Object, entry: Option<&Entry>) -> Stake {
    if !thing.is_costly() {
        Stake::Unknown
    } else if entry.is_some_and(|entry| entry.holds.is_some())
        || object.id.resource.may_be_balancer()
        || addresses(object).any(|id| *id == thing.id)
    {
        Stake::Replaceable
    } else {
        Stake::Provisioned
    }
}

fn addresses(object: &Object) -> impl Iterator<Item = &String> {
    object
        .outside
        .iter()
        .filter(|outside| outside.kind == OutsideKind::LoadBalancer)
        .map(|outside| &outside.id)
}

/// Whether it has a load balancer by its own account, with or without a finalizer for that.
pub fn is_balancer(object: &Object) -> bool {
    match object.service() {
        Some(service) => service.balanced,
        None => object.id.resource.may_be_balancer() && addresses(object).next().is_some(),
    }
}

/// What the catalog says that an object stands for.
pub fn holds(cx: &Context, object: &Object) -> Option<Holds> {
    cx.entries(object).find_map(|entry| entry.holds)
}

/// Whether this `Delete` volume was deleted before its claim, and will go with that while its storage stays. Without
/// its finalizer, a provisioner passes over a volume that is being deleted (kubernetes-csi/external-provisioner#546).
pub(super) fn loses_its_disk(object: &Object) -> bool {
    let reclaims = object.volume().is_some_and(|volume| volume.reclaims);
    reclaims
        && object.is_deleting()
        && !RECLAIMERS
            .iter()
            .any(|finalizer| object.has_finalizer(finalizer))
}

/// A claim whose volume could not be read may have a disk that goes with it.
pub(super) fn of_unread_volume(claim: &Object) -> Option<AtStake> {
    let id = match claim.claim() {
        Some(facts) => facts.volume.clone()?,
        None => claim.id.path(),
    };
    let thing = Leak::new(
        LeakClass::External,
        "volume that could not be read",
        id,
        claim,
    );
    Some(AtStake {
        thing,
        stake: Stake::Disk,
        retention: None,
    })
}

/// The field that makes the object's controller refuse to clean up, if one does.
pub(super) fn lock(cx: &Context, object: &Object) -> Option<String> {
    cx.entries(object)
        .find_map(|entry| entry.lock(object))
        .map(|setting| setting.path.as_str().into())
}
