//! What stays behind when a run takes its controller or provisioner away. It can never be cleaned up afterwards.

use super::Impacts;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::controller::{RuleSpecificity, WRITE};
use crate::diagnose::inventory::contents;
use crate::diagnose::{leaks, volumes};
use crate::graph::Link;
use crate::model::resource::{SERVICES, VOLUMES};
use crate::model::{Leak, Object, ObjectRef, Phase, Resource, Verdict};

/// One cleanup that loses every workload which could do it.
pub struct Abandoned<'a> {
    pub object: &'a Object,
    /// `None` for the reclaiming of a volume.
    pub finalizer: Option<(String, Verdict)>,
    pub workloads: Vec<ObjectRef>,
    pub leaks: Vec<Leak>,
    /// It would have destroyed something outside the cluster.
    pub is_outside: bool,
}

/// The workloads that hold a right in every namespace, by a role that was written for the type.
fn cluster_wide_writers(
    cx: &CachedContext,
    resource: &Resource,
    verbs: &[&str],
    least: RuleSpecificity,
) -> Vec<ObjectRef> {
    let index = cx.controllers.workload_index();
    let writers = index.rbac.writers(resource, verbs);
    let holders = index.workloads.iter().filter(|workload| {
        writers
            .grants(workload.account())
            .any(|grant| grant.reach >= least && grant.binding.id.ns().is_none())
    });
    holders.map(|workload| workload.object.id.clone()).collect()
}

impl<'a> Impacts<'a> {
    /// All that the run would leave without a controller, in no particular order.
    pub fn abandoned(&self) -> impl Iterator<Item = &Abandoned<'a>> {
        self.graph
            .objects()
            .filter_map(|object| self.abandoned.get(object.id.uid.as_str()))
            .flatten()
    }

    /// What loses its controller when this workload goes.
    pub(super) fn abandoned_by(&self, workload: &Object) -> impl Iterator<Item = &Abandoned<'a>> {
        let users = self
            .graph
            .links_to(workload)
            .filter(|(link, _)| *link == Link::HandledBy);
        let all = users
            .filter_map(|(_, user)| self.abandoned.get(user.id.uid.as_str()))
            .flatten();
        all.filter(|abandoned| {
            abandoned
                .workloads
                .iter()
                .any(|id| id.uid == workload.id.uid)
        })
    }

    pub(super) fn find_abandoned(&mut self, cx: &CachedContext<'a>) {
        if !self
            .ending
            .iter()
            .any(|object| self.is_live_workload(object))
        {
            return;
        }
        // Whatever it is called, what provides a load balancer writes the address into the Service's status.
        let balancers = cluster_wide_writers(cx, &SERVICES, WRITE, RuleSpecificity::Keeper);
        let provisioners =
            cluster_wide_writers(cx, &VOLUMES, &["delete"], RuleSpecificity::Specific);
        let mut found = Vec::new();
        for object in self
            .graph
            .objects()
            .filter(|object| !self.is_ending(object))
        {
            if object.id.is(&VOLUMES) {
                found.extend(self.of_volume(cx, object, &provisioners));
                continue;
            }
            for finalizer in cx.foreign_finalizers(object) {
                found.extend(self.of_finalizer(cx, object, finalizer, &balancers));
            }
        }
        for abandoned in found {
            for id in &abandoned.workloads {
                if let Some(workload) = self.graph.find(&id.uid) {
                    self.graph.link(abandoned.object, Link::HandledBy, workload);
                }
            }
            self.abandoned
                .entry(&abandoned.object.id.uid)
                .or_default()
                .push(abandoned);
        }
    }

    /// The pods of a Terminating namespace go whatever is written, so those do not count.
    fn is_live_workload(&self, object: &Object) -> bool {
        object.template().is_some()
            && !object.is_deleting()
            && !self.is_in_terminating_namespace(object)
    }

    fn all_go(&self, workloads: &[ObjectRef]) -> bool {
        !workloads.is_empty()
            && workloads
                .iter()
                .all(|id| self.places.contains_key(id.uid.as_str()))
    }

    fn of_finalizer(
        &self,
        cx: &CachedContext<'a>,
        object: &'a Object,
        finalizer: &str,
        balancers: &[ObjectRef],
    ) -> Option<Abandoned<'a>> {
        let judgement = cx.controllers.judge(object, finalizer);
        let workloads = match judgement.likeliest() {
            [] if object.id.is(&SERVICES) => balancers.to_vec(),
            workloads => workloads.to_vec(),
        };
        if !self.all_go(&workloads) {
            return None;
        }
        let full = cx.view.ignoring_gaps(|| {
            contents::of_type(cx, &object.id.resource, object.id.ns()).named(&object.id.name)
        });
        let full = full.found().unwrap_or(object);
        Some(Abandoned {
            object,
            finalizer: Some((finalizer.into(), judgement.verdict)),
            workloads,
            leaks: leaks::of_finalizer(cx, full, finalizer),
            is_outside: leaks::destroyed_by(cx, full, finalizer)
                .iter()
                .any(Leak::is_costly),
        })
    }

    fn of_volume(
        &self,
        cx: &CachedContext<'a>,
        object: &'a Object,
        provisioners: &[ObjectRef],
    ) -> Option<Abandoned<'a>> {
        let volume = object
            .volume()
            .filter(|volume| volume.reclaims && volume.phase != Phase::Available)?;
        // The targets' own volumes are waited for.
        if volume
            .claim
            .as_ref()
            .is_some_and(|claim| cx.settings.targets.contains(&claim.namespace))
        {
            return None;
        }
        let mut workloads: Vec<ObjectRef> = volumes::drivers(cx, volume)
            .iter()
            .map(|driver| driver.id.clone())
            .collect();
        if workloads.is_empty() {
            workloads = provisioners.to_vec();
        }
        let leaks = vec![volumes::leak(object, volume)];
        self.all_go(&workloads).then_some(Abandoned {
            object,
            finalizer: None,
            workloads,
            leaks,
            is_outside: true,
        })
    }
}
