//! The writes that make something outlive a run: a retention policy, or holding a GitOps object back.

use super::Impacts;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::context::{CommandKind, Context};
use crate::diagnose::diagnosis::Diagnosis;
use crate::diagnose::hold_back::hold_back;
use crate::diagnose::inventory::contents::{Contents, Trouble};
use crate::diagnose::leaks;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::graph::Link;
use crate::model::resource::{CLAIMS, NAMESPACES};
use crate::model::{
    Action, FailureKind, Finding, Kept, KeptBecause, LeakClass, Managed, Object, Problem, Remedy,
    Stake, Target,
};

/// The flag by which a thing of this kind is to be kept, if one says so.
pub fn reason_to_keep(cx: &Context, stake: Stake) -> Option<KeptBecause> {
    let keeps_provisioned = cx.provisioned() == Some(Managed::Keep);
    match stake {
        Stake::Disk if cx.settings.keep_volumes => Some(KeptBecause::KeepVolumes),
        Stake::Disk if keeps_provisioned && cx.settings.is_for_operator => Some(cx.keeping_flag()),
        Stake::Provisioned if keeps_provisioned => Some(cx.keeping_flag()),
        Stake::Disk | Stake::Provisioned | Stake::Replaceable | Stake::Unknown => None,
    }
}

/// The findings for what a namespace may hold that is to be kept, and that could not be listed.
pub fn kept_unread(cx: &Context, namespace: &Object, contents: &Contents) -> Vec<Finding> {
    let (mut claims, mut custom) = (Vec::new(), Vec::new());
    // Also a type that is broken for everybody: the namespace's deletion waits until it is mended, and then goes on.
    for (of, trouble) in &contents.troubled {
        if !matches!(trouble, Trouble::Unlisted(gap) if gap.why != FailureKind::NotInFile) {
            continue;
        }
        if of.resource == CLAIMS {
            claims.push(of.resource.clone());
        } else if of.resource.may_hold_data() {
            custom.push(of.resource.clone());
        }
    }
    let mut findings = Vec::new();
    for (resources, stake, key) in [
        (claims, Stake::Disk, "claims"),
        (custom, Stake::Provisioned, "custom"),
    ] {
        if let Some(why) = reason_to_keep(cx, stake)
            && !resources.is_empty()
        {
            findings.push(Finding::new(
                Problem::KeptUnread(resources, why),
                &namespace.id,
                key,
            ));
        }
    }
    findings
}

impl<'a> Impacts<'a> {
    /// Schedules the retention of all that is to end and whose data is to be kept. `also` may go without any write.
    pub fn retain(
        &mut self,
        cx: &CachedContext<'a>,
        diagnosis: &mut Diagnosis,
        also: &[&'a Object],
    ) {
        let targets: Vec<Target> = diagnosis
            .targets
            .iter()
            .map(|status| status.target.clone())
            .collect();
        let loses_a_disk = self.lose_a_disk(cx, &self.ending);
        for &object in self.ending.iter().chain(also) {
            if self.keeping.of(object).is_some() || self.awaiting.contains(object.id.uid.as_str()) {
                continue;
            }
            let by_policy = leaks::retained(cx, object)
                .into_iter()
                .filter(|thing| !loses_a_disk || thing.class != LeakClass::Data);
            diagnosis.inventory.kept.extend(by_policy.map(|thing| Kept {
                why: KeptBecause::Policy,
                thing,
            }));
            for at_stake in self.stakes(cx, object) {
                let Some((why, retention)) =
                    reason_to_keep(cx, at_stake.stake).zip(at_stake.retention)
                else {
                    continue;
                };
                let remedy = Remedy::new(Action::Retain(retention), object);
                diagnosis.safeguards.push(Remedy {
                    serves: served(cx, object, &targets),
                    ..remedy
                });
                let may_be_too_late = match object.volume() {
                    Some(volume) => !volume.is_bound(),
                    None => object.is_deleting(),
                };
                if may_be_too_late {
                    diagnosis.inventory.late.push(at_stake.thing.clone());
                }
                diagnosis.inventory.kept.push(Kept {
                    why,
                    thing: at_stake.thing,
                });
                self.awaiting.insert(&object.id.uid);
            }
        }
    }

    /// Whether a flag says that what this object stands for, or has deployed, is to stay.
    pub(super) fn is_to_be_kept(&self, cx: &CachedContext, object: &Object) -> bool {
        let mut links = self.graph.links_from(object);
        if cx.managed() == Some(Managed::Keep) && links.any(|(link, _)| link == Link::Deploys) {
            return true;
        }
        let stakes = self.stakes(cx, object);
        stakes
            .iter()
            .any(|at_stake| reason_to_keep(cx, at_stake.stake).is_some())
    }

    /// Whether any of these objects has a disk that is not to be kept. A database, a topic or a stream in the cluster
    /// may be on that, so no policy of its own would save it.
    pub(super) fn lose_a_disk(&self, cx: &CachedContext, objects: &[&Object]) -> bool {
        reason_to_keep(cx, Stake::Disk).is_none()
            && objects.iter().any(|object| self.has_disk(cx, object))
    }

    fn has_disk(&self, cx: &CachedContext, object: &Object) -> bool {
        let stakes = self.stakes(cx, object);
        stakes.iter().any(|at_stake| at_stake.stake == Stake::Disk)
    }

    /// Whether anything that goes with this object has yet to be made to keep its data.
    pub fn awaits_safeguard(&self, object: &Object) -> bool {
        !self.awaiting.is_empty()
            && self
                .ended_with(&[object])
                .iter()
                .any(|ended| self.awaiting.contains(ended.id.uid.as_str()))
    }

    /// With `--managed keep`, holds back the GitOps objects that a Terminating namespace has yet to delete.
    pub fn hold_back_deployers(&mut self, cx: &CachedContext<'a>, diagnosis: &mut Diagnosis) {
        if cx.managed() != Some(Managed::Keep)
            || !matches!(
                cx.settings.command_kind,
                CommandKind::Fix | CommandKind::Teardown
            )
        {
            return;
        }
        for &namespace in self
            .ending
            .iter()
            .filter(|object| object.id.is(&NAMESPACES) && object.is_deleting())
        {
            let objects = self.inside(&namespace.id.name).to_vec();
            let scheduled = diagnosis.teardown.len();
            let mut case = TargetDiagnosis::new(cx, diagnosis, Some(Target::from(&namespace.id)));
            let unready = hold_back(&mut case, &self.graph, &objects, &[], false);
            self.awaiting
                .extend(unready.iter().map(|object| object.id.uid.as_str()));
            // They are no part of a teardown that anybody has agreed to.
            let writes = diagnosis.teardown.split_off(scheduled);
            diagnosis.safeguards.extend(writes);
        }
    }
}

/// The target that an object is in, or is the volume of; failing that, all of them.
fn served(cx: &CachedContext, object: &Object, targets: &[Target]) -> Vec<Target> {
    let claimed = object
        .volume()
        .and_then(|volume| volume.claim.as_ref())
        .map(|claim| claim.namespace.as_str());
    match object
        .id
        .ns()
        .or(claimed)
        .filter(|namespace| cx.settings.targets.contains(*namespace))
    {
        Some(namespace) => vec![Target::of_namespace(namespace)],
        None => targets.to_vec(),
    }
}
