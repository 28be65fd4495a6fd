//! A claim's volume is deleted after the claim, by a provisioner that may need the namespace's Secret.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::cached_context::CachedContext;
use super::controller::{IndexedWorkload, RuleSpecificity, Vendor, is_distinctive, words};
use super::diagnosis::Diagnosis;
use super::inventory::contents::Contents;
use super::target_diagnosis::TargetDiagnosis;
use crate::model::resource::{CLAIMS, DAEMON_SETS, NAMESPACES, STORAGE_CLASSES, VOLUMES};
use crate::model::text::after;
use crate::model::{
    Allowance, DeletionSecret, Evidence, FailureKind, Finding, Leak, LeakClass, Object, Outlook,
    Phase, Problem, Readiness, Remedy, SecretRef, Severity, Speaker, Suggestion, Target, Volume,
    VolumeFate,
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

/// The volumes of a target that is a namespace or a claim.
pub fn of_target<'a>(cx: &CachedContext<'a>, target: &Target) -> Vec<&'a Object> {
    let Some(home) = target
        .namespace_or_self()
        .filter(|_| target.is_namespace() || target.resource == CLAIMS)
    else {
        return Vec::new();
    };
    let is_its = |volume: &Volume| {
        target.is_namespace()
            || volume
                .claim
                .as_ref()
                .is_some_and(|claim| claim.name == target.name)
    };
    of(cx, home)
        .into_iter()
        .filter(|(_, volume)| is_its(volume))
        .map(|(object, _)| object)
        .collect()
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

pub fn deletion_secret(cx: &CachedContext, object: &Object, volume: &Volume) -> Option<SecretRef> {
    match &volume.deletion_secret {
        DeletionSecret::Named(secret) => Some(secret.clone()),
        DeletionSecret::NotNeeded => None,
        DeletionSecret::Unstated => {
            let class = cx
                .view
                .get(&STORAGE_CLASSES, None, volume.class.as_ref()?)
                .found()?;
            let (secret, claim) = (
                class.provisioner_secret()?.as_ref()?,
                volume.claim.as_ref()?,
            );
            let fill = |text: &str| {
                text.replace("${pvc.namespace}", &claim.namespace)
                    .replace("${pvc.name}", &claim.name)
                    .replace("${pv.name}", &object.id.name)
            };
            Some(SecretRef {
                namespace: fill(&secret.namespace),
                name: fill(&secret.name),
            })
        }
    }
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

/// The same for any volumes. One that `is_beside` their claims and mounts any counts only by its rights.
pub fn deleters<'a>(
    cx: &CachedContext<'a>,
    volumes: &[&Volume],
    is_beside: impl Fn(&Object) -> bool,
) -> Vec<&'a Object> {
    if volumes.is_empty() {
        return Vec::new();
    }
    let survey = cx.controllers.survey();
    let deleters = survey.rbac.writers(&VOLUMES, &["delete"]);
    let names: BTreeSet<&String> = volumes
        .iter()
        .filter_map(|volume| volume.driver.as_ref())
        .collect();
    let drivers: Vec<Vendor> = names
        .into_iter()
        .filter_map(|name| Vendor::of_finalizer(name))
        .collect();
    let provisions = |runner: &&IndexedWorkload| {
        let grants = deleters
            .grants(runner.account())
            .filter(|grant| grant.binding.id.ns().is_none());
        let reach = grants.map(|grant| grant.reach).max();
        // One that mounts the namespace's claims would keep them from going.
        let is_user = !runner.template.claims.is_empty() && is_beside(runner.object);
        let resembles = || {
            drivers.iter().any(|driver| {
                runner.outline.contains(&driver.needle()) && runner.portrait().resembles(driver)
            })
        };
        reach > Some(RuleSpecificity::Broad)
            || (!is_user && (reach.is_some() || sounds_like_provisioner(runner) || resembles()))
    };
    survey
        .runners
        .iter()
        .filter(provisions)
        .map(|runner| runner.object)
        .collect()
}

fn sounds_like_provisioner(runner: &IndexedWorkload) -> bool {
    let is_called = |wanted: &&str| {
        runner.outline.contains(wanted) && runner.portrait().words().any(|word| word == wanted)
    };
    ["csi", "provisioner"].iter().any(is_called)
}

/// The word that tells a driver from its vendor's others: `ebs` in `ebs.csi.aws.com`.
fn driver_word(driver: &str) -> Option<String> {
    let own = words(driver.rsplit('/').next()?);
    own.into_iter().find(|word| {
        !["csi", "driver", "provisioner", "com", "io"].contains(&word.as_str())
            && (word.len() == 2 || is_distinctive(word))
    })
}

/// Whether something is ready that is named after the volume's driver, and that could delete it. A driver's agents on
/// the nodes only mount.
pub fn driver_runs(cx: &CachedContext, volume: &Volume) -> bool {
    drivers(cx, volume)
        .iter()
        .any(|driver| driver.vitals() == Some(Readiness::Ready))
}

/// The same, ready or not.
pub fn drivers<'a>(cx: &CachedContext<'a>, volume: &Volume) -> Vec<&'a Object> {
    let Some(word) = volume.driver.as_deref().and_then(driver_word) else {
        return Vec::new();
    };
    let survey = cx.controllers.survey();
    if let Some(known) = cx.drivers.borrow().get(&word) {
        return known.clone();
    }
    let deleters = survey.rbac.writers(&VOLUMES, &["delete"]);
    let is_driver = |runner: &&IndexedWorkload| {
        let is_named = runner.outline.contains(&word)
            && (word.len() > 3 || runner.portrait().words().any(|own| *own == word));
        let provisions = || {
            deleters
                .grants(runner.account())
                .any(|grant| grant.reach > RuleSpecificity::Broad)
                || (!runner.object.id.is(&DAEMON_SETS) && sounds_like_provisioner(runner))
        };
        is_named && provisions()
    };
    let found: Vec<&Object> = survey
        .runners
        .iter()
        .filter(is_driver)
        .map(|runner| runner.object)
        .collect();
    cx.drivers.borrow_mut().insert(word, found.clone());
    found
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
    let Some(claim) = volume.claim.as_ref().filter(|_| volume.is_bound()) else {
        return true;
    };
    let claims = cx
        .view
        .list(&CLAIMS, Some(&claim.namespace), Depth::Metadata);
    let has_home = || !cx.view.get(&NAMESPACES, None, &claim.namespace).is_absent();
    claims
        .named(&claim.name)
        .found()
        .is_none_or(|claim| (claim.is_deleting() || cx.memory.has_orphaned(claim)) && has_home())
}

/// Whether anything that may be the volume's provisioner is ready, and has not given up on it.
pub fn is_being_reclaimed(cx: &CachedContext, volume: &Volume) -> bool {
    let mut provisioners = drivers(cx, volume);
    if provisioners.is_empty() {
        provisioners = deleters(cx, &[volume], |_| false);
    }
    volume.phase != Phase::Failed
        && provisioners
            .iter()
            .any(|workload| workload.vitals() == Some(Readiness::Ready))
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
    let released = object
        .managers
        .iter()
        .filter_map(|manager| manager.time)
        .max()
        .filter(|_| volume.phase != Phase::Bound);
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
    let had_claims = || {
        cx.memory
            .deleted
            .keys()
            .any(|gone| gone.resource == CLAIMS && gone.namespace_or_self() == Some(name))
    };
    // An earlier run may have deleted the claims. Only someone who can never list volumes goes on, with a gap.
    if cx
        .view
        .all(&VOLUMES)
        .gap()
        .is_some_and(|gap| had_claims() || gap.why != FailureKind::Forbidden)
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
    // With no stage left, a claim is mounted by something that stays, and goes with the namespace.
    let target = Target::from(&namespace.id);
    let is_left_to_namespace = !case.diagnosis.is_blocked(&target)
        && !case
            .diagnosis
            .teardown
            .last()
            .is_some_and(|remedy| remedy.serves.contains(&target));
    let at_risk = at_risk(cx, name);
    let mut waiting = false;
    for (object, volume) in of(cx, name)
        .into_iter()
        .filter(|(_, volume)| volume.reclaims && !cx.settings.keep_volumes)
    {
        if bound.contains(&object.id.name) {
            if is_left_to_namespace
                && volume
                    .claim
                    .as_ref()
                    .is_some_and(|claim| at_risk.contains(&claim.name))
            {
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
