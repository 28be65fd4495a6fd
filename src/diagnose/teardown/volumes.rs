//! A claim's volume is deleted after the claim, by a provisioner that may need the namespace's Secret.

use crate::diagnose::case::Case;
use crate::diagnose::contents::Contents;
use crate::diagnose::controller::{Brand, Reach, Runner};
use crate::diagnose::controller::{is_distinctive, words};
use crate::diagnose::inquiry::Inquiry;
use crate::model::Vitals;
use crate::model::resource::DAEMON_SETS;
use crate::model::resource::{CLAIMS, STORAGE_CLASSES, VOLUMES};
use crate::model::text::after;
use crate::model::{
    DeletionSecret, Evidence, FailureKind, Finding, Leak, LeakClass, Object, Outlook, Phase, Problem, Remedy,
    SecretRef, Severity, Speaker, Target, Volume, VolumeFate,
};
use jiff::Timestamp;
use std::time::Duration;

/// The volumes that are or were bound to claims in a namespace.
pub fn of<'a>(cx: &Inquiry<'a>, namespace: &str) -> Vec<(&'a Object, &'a Volume)> {
    let volumes = cx.view.all(&VOLUMES).at_least().iter().filter_map(|object| Some((object, object.volume()?)));
    let claimed_here = |volume: &Volume| volume.claim.as_ref().is_some_and(|claim| claim.namespace == namespace);
    volumes.filter(|(_, volume)| claimed_here(volume) && volume.phase != Phase::Available).collect()
}

pub fn deletion_secret(cx: &Inquiry, object: &Object, volume: &Volume) -> Option<SecretRef> {
    match &volume.deletion_secret {
        DeletionSecret::Named(secret) => Some(secret.clone()),
        DeletionSecret::NotNeeded => None,
        DeletionSecret::Unstated => {
            let class = cx.view.get(&STORAGE_CLASSES, None, volume.class.as_ref()?).found()?;
            let (secret, claim) = (class.provisioner_secret()?.as_ref()?, volume.claim.as_ref()?);
            let fill = |text: &str| {
                text.replace("${pvc.namespace}", &claim.namespace)
                    .replace("${pvc.name}", &claim.name)
                    .replace("${pv.name}", &object.id.name)
            };
            Some(SecretRef { namespace: fill(&secret.namespace), name: fill(&secret.name) })
        }
    }
}

/// The workloads, anywhere, that may be what deletes this namespace's volumes.
pub fn provisioners<'a>(cx: &Inquiry<'a>, namespace: &str, contents: &Contents) -> Vec<&'a Object> {
    let volumes = of(cx, namespace).into_iter().map(|(_, volume)| volume).filter(|volume| volume.reclaims);
    let is_inside = |workload: &Object| contents.found.iter().any(|object| object.id.uid == workload.id.uid);
    deleters(cx, &Vec::from_iter(volumes), is_inside)
}

/// The same for any volumes. One that `is_beside` their claims and mounts any counts only by its rights.
pub fn deleters<'a>(cx: &Inquiry<'a>, volumes: &[&Volume], is_beside: impl Fn(&Object) -> bool) -> Vec<&'a Object> {
    if volumes.is_empty() {
        return Vec::new();
    }
    let survey = cx.controllers.survey();
    let deleters = survey.rbac.writers(&VOLUMES, &["delete"]);
    let drivers: Vec<Brand> =
        volumes.iter().filter_map(|volume| Brand::of_finalizer(volume.driver.as_ref()?)).collect();
    let provisions = |runner: &&Runner| {
        let grants = deleters.grants(runner.account()).filter(|grant| grant.binding.id.ns().is_none());
        let reach = grants.map(|grant| grant.reach).max();
        // One that mounts the namespace's claims would keep them from going.
        let is_user = !runner.template.claims.is_empty() && is_beside(runner.object);
        let resembles = || {
            drivers
                .iter()
                .any(|driver| runner.outline.contains(&driver.needle()) && runner.portrait().resembles(driver))
        };
        reach > Some(Reach::Broad) || (!is_user && (reach.is_some() || sounds_like_provisioner(runner) || resembles()))
    };
    survey.runners.iter().filter(provisions).map(|runner| runner.object).collect()
}

fn sounds_like_provisioner(runner: &Runner) -> bool {
    let is_called =
        |wanted: &&str| runner.outline.contains(wanted) && runner.portrait().words().any(|word| word == wanted);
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
pub fn driver_runs(cx: &Inquiry, volume: &Volume) -> bool {
    drivers(cx, volume).iter().any(|driver| driver.vitals() == Some(Vitals::Ready))
}

/// The same, ready or not.
pub fn drivers<'a>(cx: &Inquiry<'a>, volume: &Volume) -> Vec<&'a Object> {
    let Some(word) = volume.driver.as_deref().and_then(driver_word) else { return Vec::new() };
    let survey = cx.controllers.survey();
    let deleters = survey.rbac.writers(&VOLUMES, &["delete"]);
    let is_driver = |runner: &&Runner| {
        let is_named =
            runner.outline.contains(&word) && (word.len() > 3 || runner.portrait().words().any(|own| *own == word));
        let provisions = || {
            deleters.grants(runner.account()).any(|grant| grant.reach > Reach::Broad)
                || (!runner.object.id.is(&DAEMON_SETS) && sounds_like_provisioner(runner))
        };
        is_named && provisions()
    };
    survey.runners.iter().filter(is_driver).map(|runner| runner.object).collect()
}

pub fn leak(object: &Object, volume: &Volume) -> Leak {
    let what = format!("volume of {}", volume.size.as_deref().unwrap_or("unknown size"));
    Leak::new(LeakClass::External, &what, volume.handle.as_ref().unwrap_or(&object.id.name), object)
}

/// `awaited` says that a teardown waits for the volume.
pub fn finding(object: &Object, volume: &Volume, fate: VolumeFate, awaited: bool) -> Finding {
    let severity = if fate == VolumeFate::Failed { Severity::High } else { Severity::Medium };
    let claim = volume.claim.as_ref().map(ToString::to_string);
    let details = [("Claim", &claim), ("Size", &volume.size), ("Handle", &volume.handle), ("Driver", &volume.driver)];
    let mut finding = Finding::new(Problem::Volume { fate, awaited }, &object.id, "")
        .severity(severity)
        .evidence(details.into_iter().filter_map(|(label, value)| Some(Evidence::Detail(label, value.clone()?))))
        .evidence(volume.message.clone().map(|message| Evidence::Quote(Speaker::Status, message)));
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
    let name = finding.object.name.clone();
    finding.suggest(["kubectl", "describe", "pv", &name])
}

/// A volume that its claim has left.
pub fn leftover(object: &Object, volume: &Volume) -> Finding {
    described(finding(object, volume, fate(volume), false))
}

pub fn left_by(cx: &Inquiry, namespace: &str) -> Vec<Finding> {
    of(cx, namespace)
        .into_iter()
        .map(|(object, volume)| if volume.reclaims { leftover(object, volume) } else { retained(object, volume) })
        .collect()
}

/// Keeping it is what its owner asked for, so it is reported and is no leak.
pub fn retained(object: &Object, volume: &Volume) -> Finding {
    let finding = finding(object, volume, VolumeFate::KeptAs(leak(object, volume).id), false);
    described(Finding { leaks: Vec::new(), ..finding }).severity(Severity::Info)
}

/// Until when a provisioner that cannot be seen at work is given to delete a volume whose claim has gone.
pub fn patience(cx: &Inquiry, object: &Object, volume: &Volume) -> Timestamp {
    let released =
        object.managers.iter().filter_map(|manager| manager.time).max().filter(|_| volume.phase != Phase::Bound);
    after(released.unwrap_or(cx.now()), cx.settings.grace.max(Duration::from_secs(10)))
}

/// Waits for the volumes whose claims have gone. The namespace's deletion would leak them, and is marked so.
/// Returns whether there are any.
pub fn wait(case: &mut Case, namespace: &Object, contents: &Contents, deletion: &mut Remedy) -> bool {
    let (cx, name) = (case.cx, &namespace.id.name);
    let had_claims = cx.memory.deleted.keys().any(|gone| gone.resource == CLAIMS && gone.home() == Some(name));
    // An earlier run may have deleted the claims. Only someone who can never list volumes goes on, with a gap.
    if cx.view.all(&VOLUMES).gap().is_some_and(|gap| had_claims || gap.why != FailureKind::Forbidden) {
        deletion.leaks.push(Leak::new(LeakClass::External, "volumes that could not be watched", name, namespace));
    }
    let mut waiting = false;
    for (object, volume) in of(cx, name).into_iter().filter(|(_, volume)| volume.reclaims) {
        let bound =
            |claim: &&&Object| claim.claim().is_some_and(|claim| claim.volume.as_ref() == Some(&object.id.name));
        if contents.found.iter().any(|claim| bound(&claim)) {
            // With no stage left, the claim is mounted by something that stays, and goes with the namespace.
            let target = Target::from(&namespace.id);
            let left_to_namespace = !case.diagnosis.teardown.iter().any(|remedy| remedy.serves.contains(&target))
                && !case.diagnosis.is_blocked(&target);
            let at_risk = deletion_secret(cx, object, volume).is_some_and(|secret| secret.namespace == *name);
            if left_to_namespace && at_risk {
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
