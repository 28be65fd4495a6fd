//! What becomes of each saved object. An empty disk or database passes for a success, so doubt about the data is a loss.

use std::collections::BTreeMap;

use serde_json::Value;

use super::hold::is_held;
use super::manifest::is_snapshot;
use super::{Case, Item};
use crate::catalog::{Relation, Role};
use crate::diagnose::controller::reports_progress;
use crate::diagnose::{deployers, leaks, volumes};
use crate::graph::Link;
use crate::model::resource::{
    CLAIMS, CONFIG_MAPS, JOBS, LEASES, PODS, SECRETS, SERVICE_ACCOUNTS, SERVICES, STATEFUL_SETS,
    VOLUMES,
};
use crate::model::{Fate, Leak, LeakClass, Loss, Object, ObjectRef, Stake, Target};

/// How the kinds end whose objects are each one run of something.
const RUNS: [&str; 5] = ["Job", "Run", "Workflow", "Backup", "Restore"];
/// A kind with one of these in it says when to run something, and is no run itself.
const SCHEDULES: [&str; 3] = ["Cron", "Schedule", "Recurring"];
/// The fields of a status that say when a run ended.
const END_TIMES: [&str; 4] = [
    "completionTime",
    "completionTimestamp",
    "finishedAt",
    "terminationTime",
];

pub(super) fn of_all<'a>(case: &Case<'a>) -> BTreeMap<&'a Target, Fate> {
    let mut fates = BTreeMap::new();
    for (key, old) in case.saved.iter().filter(|(key, _)| key.resource != VOLUMES) {
        fates.insert(key, of(case, old));
    }
    let lost: Vec<&Object> = fates
        .iter()
        .filter(|(_, fate)| matches!(fate, Fate::Lost(..) | Fate::Unread))
        .filter_map(|(key, _)| case.saved.get(*key))
        // A lost snapshot or backup is an old copy, and nothing would take its place.
        .filter(|item| !is_snapshot(&item.object) && !runs_once(item))
        .map(|item| &item.object)
        .collect();
    for maker in makers(case, &lost) {
        if let Some(fate @ Fate::Returns) = fates.get_mut(&Target::from(&maker.id)) {
            *fate = Fate::Lost(Loss::WouldStartEmpty, Vec::new());
        }
    }
    fates
}

fn of(case: &Case, old: &Item) -> Fate {
    let object = &old.object;
    if object.is_deleting() {
        return Fate::Dropped;
    }
    if case.present.unread.contains_key(&object.id.resource) {
        return Fate::Unread;
    }
    let live = case.live(object);
    if live.is_some_and(|live| live.object.id.uid == object.id.uid) {
        return Fate::Safe;
    }
    if is_remade(case, old) {
        return Fate::Remade;
    }
    if let Some(fate) = of_disk(case, old) {
        return fate;
    }
    if live.is_some() && case.past.may_have_created(&object.id) {
        return Fate::Back;
    }
    if let Some(loss) = loss_by_cleanup(case, old) {
        return Fate::Lost(loss, data_of(case, object));
    }
    if live.is_some() {
        Fate::Replaced
    } else if runs_once(old) {
        Fate::NotRun
    } else if old.lacks_values {
        Fate::Lost(Loss::NoValues, Vec::new())
    } else {
        Fate::Returns
    }
}

/// Whether its owner or Kubernetes makes it again, and nothing is lost by that.
pub(super) fn is_remade(case: &Case, item: &Item) -> bool {
    let (object, id) = (&item.object, &item.object.id);
    let is_furnished = (id.is(&SERVICE_ACCOUNTS) && id.name == "default")
        || (id.is(&CONFIG_MAPS) && id.name == "kube-root-ca.crt");
    if is_furnished || id.is(&LEASES) || is_endpoints_of_selector(case, id) {
        return true;
    }
    let Some(owner) = object
        .owners
        .iter()
        .find(|owner| owner.controller == Some(true))
    else {
        return false;
    };
    if id.is(&CLAIMS) {
        // An ephemeral volume is called POD-VOLUME, and lives and dies with its pod. A StatefulSet that is scaled
        // down gives its claims to their pods too.
        return owner.kind == "Pod"
            && id.name.starts_with(&format!("{}-", owner.name))
            && case.subject.claim.is_none();
    }
    let is_beside = case
        .graph
        .find(&owner.uid)
        .is_some_and(|owner| owner.id.ns().is_some());
    // An owner would make up a new password, or a new bucket.
    let is_unique =
        id.is(&SECRETS) || id.is(&CONFIG_MAPS) || !case.cx.foreign_finalizers(object).is_empty();
    id.is(&PODS) || (is_beside && !is_unique)
}

fn is_endpoints_of_selector(case: &Case, id: &ObjectRef) -> bool {
    if id.kind != "Endpoints" || !id.resource.group.is_empty() {
        return false;
    }
    let service = Target {
        kind: "Service".into(),
        resource: SERVICES.clone(),
        ..id.into()
    };
    let facts = case
        .saved
        .get(&service)
        .and_then(|service| service.object.service());
    facts.is_some_and(|facts| !facts.selector.is_empty())
}

/// Whether creating it starts something that has a beginning and an end.
fn runs_once(item: &Item) -> bool {
    let (id, kind) = (&item.object.id, &item.object.id.kind);
    if id.is(&PODS) {
        return item.whole["spec"]["restartPolicy"] != "Always";
    }
    let is_run = RUNS.iter().any(|ending| kind.ends_with(ending))
        && !SCHEDULES.iter().any(|word| kind.contains(word));
    id.is(&JOBS) || (item.object.is_custom() && (is_run || has_end_time(item)))
}

pub(super) fn has_end_time(item: &Item) -> bool {
    END_TIMES
        .iter()
        .any(|field| item.whole["status"][field].is_string())
}

/// The fate of a claim that its disk decides. `None` where the disk is there for it, or it never had one.
fn of_disk(case: &Case, claim: &Item) -> Option<Fate> {
    let name = claim.volume_name()?;
    if case.present.unread.contains_key(&VOLUMES) {
        return Some(Fate::Unread);
    }
    let (then, now) = (
        case.volume_in(case.saved, claim),
        case.volume_in(&case.present.items, claim),
    );
    let disk = match then
        .or(now)
        .and_then(|item| Some((&item.object, item.object.volume()?)))
    {
        Some((object, volume)) => volumes::leak(object, volume),
        None => Leak::new(LeakClass::External, "volume", name, &claim.object),
    };
    let Some(now) = now.filter(|volume| !volume.object.is_deleting()) else {
        let is_erased = !then.is_some_and(outlasts_its_volume);
        return is_erased.then(|| Fate::Lost(Loss::Erased, vec![disk]));
    };
    let is_taken = now.object.volume()?.claim.is_some()
        && case.subject.claim_of(&now.object) != Some(Target::from(&claim.object.id));
    let namesake = case.live(&claim.object).and_then(Item::volume_name);
    let is_displaced = is_taken || namesake.is_some_and(|other| other != name);
    is_displaced.then(|| Fate::Lost(Loss::Displaced, vec![disk]))
}

/// Whether the disk is still there once this volume's object has gone. A provisioner that had begun before the volume
/// was held erases the disk all the same, and deletes the object afterwards.
fn outlasts_its_volume(saved: &Item) -> bool {
    let Some(volume) = saved.object.volume() else {
        return false;
    };
    !volume.reclaims
        && (!is_held(&saved.whole) || (saved.object.is_deleting() && volume.is_bound()))
}

/// The databases, buckets and the like that an object's cleanups destroy. An unknown cleanup counts if the object names
/// anything that it could be about.
pub(super) fn data_of(case: &Case, object: &Object) -> Vec<Leak> {
    let mut data = Vec::new();
    for at_stake in case.stakes(object) {
        let may_be_data = at_stake.stake == Stake::Unknown
            && object.is_custom()
            && !object.identifiers.is_empty();
        if at_stake.stake.holds_data() || may_be_data {
            data.push(at_stake.thing);
        }
    }
    data
}

/// Whether the cleanup of this finalizer has come to its end on the old object.
pub(super) fn has_run(case: &Case, old: &Object, finalizer: &str) -> bool {
    let now = case.now(old).filter(|now| now.object.id.uid == old.id.uid);
    !now.is_some_and(|now| now.object.has_finalizer(finalizer))
        && !case
            .past
            .skipped
            .contains(&(old.id.uid.clone(), finalizer.into()))
        && !case.past.interrupted.contains(&old.id.uid)
}

/// Whether its controller says that it is destroying the object's data, and has not failed.
pub(super) fn is_being_destroyed(case: &Case, object: &Object) -> bool {
    object.is_deleting() && reports_progress(object) && !data_of(case, object).is_empty()
}

fn loss_by_cleanup(case: &Case, old: &Item) -> Option<Loss> {
    let object = &old.object;
    if let Some(are_there) = are_delegates_there(case, object) {
        // A snapshot is made again from its content. Any other would make new objects for those that have gone.
        return (!are_there).then_some(Loss::Unlinked);
    }
    let data = data_of(case, object);
    let now = case
        .now(object)
        .filter(|now| now.object.id.uid == object.id.uid);
    if data.is_empty()
        || case.past.held.contains(&object.id.uid)
        || now.is_some_and(|now| is_held(&now.whole))
    {
        return None;
    }
    if case.past.interrupted.contains(&object.id.uid)
        || now.is_some_and(|now| is_being_destroyed(case, &now.object))
    {
        return Some(Loss::Interrupted);
    }
    let mut destroying = object.finalizers.iter().filter(|finalizer| {
        leaks::destroyed_by(&case.cx, object, finalizer)
            .iter()
            .any(|thing| data.contains(thing))
    });
    // It was made again, and has gone again.
    let has_gone_twice = case.past.has_created(&object.id) && case.now(object).is_none();
    (has_gone_twice || destroying.any(|finalizer| has_run(case, object, finalizer)))
        .then_some(Loss::CleanedUp)
}

/// Whether the objects that this one's cleanup would delete are all there. `None` if it stands for no others.
fn are_delegates_there(case: &Case, object: &Object) -> Option<bool> {
    let rules = case.cx.settings.catalog.links(object);
    let is_named = rules
        .into_iter()
        .any(|rule| rule.relation == Relation::Takes && !object.at(&rule.name_from).is_empty());
    let is_delegating = is_snapshot(object) || case.cx.entries(object).any(|entry| entry.delegates);
    if !is_named || !is_delegating {
        return None;
    }
    let mut delegates = case
        .graph
        .links_from(object)
        .filter(|(link, _)| *link == Link::Cleans)
        .peekable();
    Some(delegates.peek().is_some() && delegates.all(|(_, delegate)| case.live(delegate).is_some()))
}

/// All that would make new, empty things in the place of these.
fn makers<'a>(case: &Case<'a>, lost: &[&'a Object]) -> Vec<&'a Object> {
    let mut makers = Vec::new();
    let mut is_data_lost = false;
    for &object in lost {
        if !object.id.is(&CLAIMS) && !object.id.is(&SECRETS) && data_of(case, object).is_empty() {
            continue;
        }
        is_data_lost = true;
        makers.push(object);
        let users = case
            .graph
            .links_to(object)
            .filter(|(link, _)| *link == Link::Cleans);
        makers.extend(users.map(|(_, user)| user));
        if object.id.is(&CLAIMS) {
            // An operator makes the claims that its pods lack, whether or not it owns them.
            let mounters = case
                .graph
                .links_to(object)
                .filter(|(link, _)| *link == Link::Uses);
            let owners = case.graph.with_owners(mounters.map(|(_, pod)| pod));
            makers.extend(owners.into_iter().filter(|owner| owner.is_custom()));
        }
    }
    for old in case.saved.values() {
        let makes_lost_claim = old.object.id.is(&STATEFUL_SETS)
            && lost.iter().any(|claim| makes_claim(&old.whole, claim));
        if makes_lost_claim
            || (is_data_lost && deployers::role(&case.cx, &old.object) == Some(Role::Applier))
        {
            makers.push(&old.object);
        }
    }
    let mut all = case.graph.with_owners(makers);
    all.retain(|object| object.id.ns().is_some());
    all
}

/// A StatefulSet calls its claims TEMPLATE-NAME-ORDINAL. It makes them whatever their labels, and once it is scaled up.
fn makes_claim(set: &Value, claim: &Object) -> bool {
    let Some((stem, _)) = claim
        .id
        .name
        .rsplit_once('-')
        .filter(|_| claim.id.is(&CLAIMS))
    else {
        return false;
    };
    let name = |object: &Value| {
        object["metadata"]["name"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    let mut templates = set["spec"]["volumeClaimTemplates"]
        .as_array()
        .into_iter()
        .flatten();
    templates.any(|template| stem == format!("{}-{}", name(template), name(set)))
}
