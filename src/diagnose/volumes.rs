//! A claim's volume is deleted after the claim, by a provisioner that may need the namespace's Secret.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::cached_context::CachedContext;
use super::diagnosis::Diagnosis;
use super::inventory::contents::Contents;
pub use super::provisioners::{deleters, driver_runs, drivers, is_being_reclaimed};
use super::target_diagnosis::TargetDiagnosis;
use crate::model::resource::{CLAIMS, NAMESPACES, STORAGE_CLASSES, VOLUMES};
use crate::model::text::after;
use crate::model::{
    Allowance, DeletionSecret, Evidence, FailureKind, Finding, Leak, LeakClass, Object, Outlook,
    Phase, Problem, Remedy, SecretRef, Severity, Speaker, Suggestion, Target, Volume, VolumeFate,
};
use crate::snapshot::Depth;

/// A provisioner that runs is given this much longer. A cloud may take minutes to detach and delete a disk.
const SLOWEST_RECLAIM: Duration = Duration::from_secs(300);

/// The volumes that are or were bound to claims in a namespace.
pub fn of<'a>(cx: &CachedContext<'a>, namespace: &str) -> Vec<(&'a Object, &'a Volume)> {
    let by_namespace = cx.view.remember(&cx.volumes, || {
        let mut by_namespace: BTreeMap<&str, Vec<&Object>> = BTreeMap::new();
        for object in cx.view.all(&VOLUMES).allow_partial() {
            if let Some(Volume {
                claim: Some(claim),
                phase,
                ..
            }) = object.volume()
                && *phase != Phase::Available
            {
                by_namespace
                    .entry(&claim.namespace)
                    .or_default()
                    .push(object);
            }
        }
        by_namespace
    });
    by_namespace
        .get(namespace)
        .into_iter()
        .flatten()
        .filter_map(|object| Some((*object, object.volume()?)))
        .collect()
}

/// The volume that a claim is bound to.
pub fn of_claim<'a>(cx: &CachedContext<'a>, namespace: &str, name: &str) -> Option<&'a Volume> {
    let claims = cx.view.list(&CLAIMS, Some(namespace), Depth::Full);
    let volume = claims.named(name).found()?.claim()?.volume.as_ref()?;
    cx.view.all(&VOLUMES).named(volume).found()?.volume()
}

/// The volumes of a target that is a namespace or a claim.
pub fn of_target<'a>(cx: &CachedContext<'a>, target: &Target) -> Vec<&'a Object> {
    let Some(namespace) = target.namespace_or_self() else {
        return Vec::new();
    };
    if !target.is_namespace() && target.resource != CLAIMS {
        return Vec::new();
    }
    let mut found = Vec::new();
    for (object, volume) in of(cx, namespace) {
        let names_target = volume
            .claim
            .as_ref()
            .is_some_and(|claim| claim.name == target.name);
        if target.is_namespace() || names_target {
            found.push(object);
        }
    }
    found
}

/// The volumes that claims of the remaining targets have left already.
pub fn released_by_targets<'a>(cx: &CachedContext<'a>, diagnosis: &Diagnosis) -> Vec<&'a Object> {
    let remaining = diagnosis
        .targets
        .iter()
        .filter(|status| status.uid.is_some());
    let mut volumes: Vec<&Object> = remaining
        .flat_map(|status| cx.view.ignoring_gaps(|| of_target(cx, &status.target)))
        .collect();
    volumes.retain(|object| object.volume().is_some_and(|volume| !volume.is_bound()));
    volumes
}

/// The Secret that the provisioner needs to delete a volume: the one that the volume names, or else its class's.
pub fn deletion_secret(cx: &CachedContext, object: &Object, volume: &Volume) -> Option<SecretRef> {
    match &volume.deletion_secret {
        DeletionSecret::Named(secret) => Some(secret.clone()),
        DeletionSecret::NotNeeded => None,
        DeletionSecret::Unstated => {
            let class = cx
                .view
                .get(&STORAGE_CLASSES, None, volume.class.as_ref()?)
                .found()?;
            let secret = class.provisioner_secret()?.as_ref()?;
            Some(SecretRef {
                namespace: fill_template(&secret.namespace, object, volume)?,
                name: fill_template(&secret.name, object, volume)?,
            })
        }
    }
}

/// Fills in a StorageClass's parameter. `None` for a volume with no claim.
fn fill_template(template: &str, object: &Object, volume: &Volume) -> Option<String> {
    let claim = volume.claim.as_ref()?;
    let filled = template
        .replace("${pvc.namespace}", &claim.namespace)
        .replace("${pvc.name}", &claim.name)
        .replace("${pv.name}", &object.id.name);
    Some(filled)
}

/// The workloads, anywhere, that may be what deletes this namespace's volumes.
pub fn provisioners<'a>(cx: &CachedContext<'a>, namespace: &str) -> Vec<&'a Object> {
    let volumes = of(cx, namespace)
        .into_iter()
        .map(|(_, volume)| volume)
        .filter(|volume| volume.reclaims);
    deleters(cx, &Vec::from_iter(volumes), |workload| {
        workload.id.ns() == Some(namespace)
    })
}

pub fn leak(object: &Object, volume: &Volume) -> Leak {
    let what = format!(
        "volume of {}",
        volume.size.as_deref().unwrap_or("unknown size")
    );
    Leak::new(
        LeakClass::External,
        &what,
        volume.handle.as_ref().unwrap_or(&object.id.name),
        object,
    )
}

/// `awaited` says that a teardown waits for the volume.
pub fn finding(object: &Object, volume: &Volume, fate: VolumeFate, awaited: bool) -> Finding {
    let severity = if fate == VolumeFate::Failed {
        Severity::High
    } else {
        Severity::Medium
    };
    let claim = volume.claim.as_ref().map(ToString::to_string);
    let details = [
        ("Claim", &claim),
        ("Size", &volume.size),
        ("Handle", &volume.handle),
        ("Driver", &volume.driver),
    ];
    let mut finding = Finding::new(Problem::Volume { fate, awaited }, &object.id, "")
        .severity(severity)
        .evidence(
            details
                .into_iter()
                .filter_map(|(label, value)| Some(Evidence::Detail(label, value.clone()?))),
        )
        .evidence(
            volume
                .message
                .clone()
                .map(|message| Evidence::Quote(Speaker::Status, message)),
        );
    finding.leaks.push(leak(object, volume));
    finding
}

fn fate(volume: &Volume) -> VolumeFate {
    match (volume.reclaims, volume.phase) {
        (false, _) => VolumeFate::Kept,
        (true, Phase::Failed) => VolumeFate::Failed,
        (true, _) => VolumeFate::Undeleted,
    }
}

fn described(finding: Finding) -> Finding {
    let describe = Suggestion::kubectl("describe", &finding.object);
    finding.suggest(describe)
}

/// A volume that its claim has left.
pub fn leftover(object: &Object, volume: &Volume) -> Finding {
    described(finding(object, volume, fate(volume), false))
}

/// Whether the volume's claim has gone or is being deleted. One that was stranded, or that has another owner, stays.
pub fn is_claim_going(cx: &CachedContext, volume: &Volume) -> bool {
    let Some(named) = &volume.claim else {
        return true;
    };
    if !volume.is_bound() {
        return true;
    }
    let claims = cx
        .view
        .list(&CLAIMS, Some(&named.namespace), Depth::Metadata);
    let Some(claim) = claims.named(&named.name).found() else {
        return true;
    };
    let is_going = claim.is_deleting() || cx.memory.has_orphaned(claim);
    is_going && !cx.view.get(&NAMESPACES, None, &named.namespace).is_absent()
}

/// Holds the run until a volume whose claim has gone is reclaimed, or until it may be left behind as a leak.
pub fn await_reclaim(case: &mut TargetDiagnosis, object: &Object, volume: &Volume) {
    let cx = case.cx;
    let is_accepted = cx.settings.accepts_leaks || cx.memory.given_up.contains(&object.id.uid);
    let mut until = patience(cx, object, volume);
    if !is_accepted && cx.view.ignoring_gaps(|| is_being_reclaimed(cx, volume)) {
        until = after(until, SLOWEST_RECLAIM);
    }
    let finding = Finding {
        accepted_with: Some(Allowance::Leaks),
        ..described(finding(object, volume, fate(volume), true))
    };
    if is_accepted && cx.now() >= until {
        case.remark(finding);
    } else {
        case.add(finding.outlook(Outlook::Until(until)));
    }
}

/// Keeping it is what its owner asked for, so it is reported and is no leak.
pub fn retained(object: &Object, volume: &Volume) -> Finding {
    let finding = finding(
        object,
        volume,
        VolumeFate::KeptAs(leak(object, volume).id),
        false,
    );
    described(Finding {
        leaks: Vec::new(),
        ..finding
    })
    .severity(Severity::Info)
}

/// Until when a provisioner that cannot be seen at work is given to delete a volume whose claim has gone.
pub fn patience(cx: &CachedContext, object: &Object, volume: &Volume) -> Timestamp {
    let last_write = object
        .managers
        .iter()
        .filter_map(|manager| manager.time)
        .max();
    let released = if volume.phase == Phase::Bound {
        None
    } else {
        last_write
    };
    after(
        released.unwrap_or(cx.now()),
        cx.settings.grace.max(Duration::from_secs(10)),
    )
}

/// The names of the claims whose disks could not be reclaimed once their namespace has gone: the provisioner, or its
/// Secret, is in there too.
pub fn at_risk<'a>(cx: &CachedContext<'a>, namespace: &str) -> BTreeSet<&'a String> {
    let has_provisioner = provisioners(cx, namespace)
        .iter()
        .any(|workload| workload.id.ns() == Some(namespace));
    let mut names = BTreeSet::new();
    for (object, volume) in of(cx, namespace)
        .into_iter()
        .filter(|(_, volume)| volume.reclaims)
    {
        if has_provisioner
            || deletion_secret(cx, object, volume)
                .is_some_and(|secret| secret.namespace == namespace)
        {
            names.extend(volume.claim.as_ref().map(|claim| &claim.name));
        }
    }
    names
}

/// Waits for the volumes whose claims have gone. The namespace's deletion would leak them, and is marked so.
/// Returns whether there are any.
pub fn wait(
    case: &mut TargetDiagnosis,
    namespace: &Object,
    contents: &Contents,
    deletion: &mut Remedy,
) -> bool {
    let (cx, name) = (case.cx, &namespace.id.name);
    // An earlier run may have deleted the claims. Only someone who can never list volumes goes on, with a gap.
    if let Some(gap) = cx.view.all(&VOLUMES).gap()
        && (has_deleted_claims(cx, name) || gap.why != FailureKind::Forbidden)
    {
        deletion.leaks.push(Leak::new(
            LeakClass::External,
            "volumes that could not be watched",
            name,
            namespace,
        ));
    }
    let bound: BTreeSet<&String> = contents
        .found
        .iter()
        .filter_map(|claim| claim.claim()?.volume.as_ref())
        .collect();
    let is_left_to_namespace = has_no_stage_left(case.diagnosis, namespace);
    let at_risk = at_risk(cx, name);
    let mut waiting = false;
    for (object, volume) in of(cx, name) {
        if !volume.reclaims || cx.settings.keep_volumes {
            continue;
        }
        if bound.contains(&object.id.name) {
            let is_at_risk = volume
                .claim
                .as_ref()
                .is_some_and(|claim| at_risk.contains(&claim.name));
            if is_left_to_namespace && is_at_risk {
                deletion.leaks.push(leak(object, volume));
            }
            continue;
        }
        waiting = true;
        let patience = patience(cx, object, volume);
        deletion.not_before = deletion.not_before.max(Some(patience));
        deletion.leaks.push(leak(object, volume));
        let finding = finding(object, volume, fate(volume), true);
        case.add(match volume.phase {
            Phase::Failed => described(finding).outlook(Outlook::Until(patience)),
            _ => finding.outlook(Outlook::Progressing),
        });
    }
    waiting
}

fn has_deleted_claims(cx: &CachedContext, namespace: &str) -> bool {
    cx.memory
        .deleted
        .keys()
        .any(|gone| gone.resource == CLAIMS && gone.namespace_or_self() == Some(namespace))
}

/// With no stage left, a claim is mounted by something that stays, and goes with the namespace.
fn has_no_stage_left(diagnosis: &Diagnosis, namespace: &Object) -> bool {
    let target = Target::from(&namespace.id);
    let has_write = diagnosis
        .teardown
        .last()
        .is_some_and(|remedy| remedy.serves.contains(&target));
    !diagnosis.is_blocked(&target) && !has_write
}
