//! Everything in the cluster that could be a controller or show one: workloads, loose pods, Leases and RBAC.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::rights::{Account, Rbac};
use super::workload_names::{WorkloadNames, outline};
use crate::model::resource::{
    CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, CRON_JOBS, DAEMON_SETS, DEPLOYMENTS, INDEXED, LEASES,
    PODS, ROLE_BINDINGS, ROLES, STATEFUL_SETS,
};
use crate::model::{Moment, Object, ObjectRef, Resource, Template};
use crate::snapshot::{List, ListScope, PodFilter, View};

/// A pod's name is cut to this before its random part is added.
const MAX_STEM_LENGTH: usize = 58;

/// The lists that a `WorkloadIndex` is made from.
pub struct Sources<'a> {
    lists: Vec<(&'static Resource, List<'a>)>,
}

impl<'a> Sources<'a> {
    pub fn read(view: &View<'a>) -> Self {
        let mut lists = Vec::new();
        for &resource in INDEXED.iter() {
            lists.push((resource, view.all(resource)));
        }
        lists.push((&PODS, view.pods(&PodFilter::Loose)));
        Self { lists }
    }

    /// When each was read; `None` while any has only been asked for.
    pub fn moments(&self) -> Option<Vec<Moment>> {
        self.lists.iter().map(|(_, list)| list.moment()).collect()
    }

    /// Has them all read again, unless that was done for this diagnosis.
    pub fn renew(view: &View) {
        for resource in INDEXED.iter() {
            view.renew(resource, ListScope::All);
        }
        view.renew(&PODS, ListScope::Pods(PodFilter::Loose));
    }

    pub fn unread(&self) -> impl Iterator<Item = &'static Resource> {
        self.lists
            .iter()
            .filter(|(_, list)| !list.is_complete())
            .map(|(resource, _)| *resource)
    }

    pub fn of<const N: usize>(&self, types: [&Resource; N]) -> impl Iterator<Item = &'a Object> {
        self.lists
            .iter()
            .filter(move |(resource, _)| types.contains(resource))
            .flat_map(|(_, list)| list.clone().allow_partial())
    }
}

/// A workload, or a pod that none of the listed workloads accounts for.
pub struct IndexedWorkload<'a> {
    pub object: &'a Object,
    pub template: &'a Template,
    /// The Leases that name one of its pods as their holder.
    pub leases: Vec<&'a Object>,
    /// Its names as one text, for a quick test before they are split up.
    pub outline: String,
    names: OnceCell<Box<WorkloadNames<'a>>>,
}

impl<'a> IndexedWorkload<'a> {
    fn new(object: &'a Object) -> Option<Self> {
        let template = object.template()?;
        Some(Self {
            object,
            template,
            leases: Vec::new(),
            outline: outline(object, template),
            names: OnceCell::new(),
        })
    }

    pub fn account(&self) -> Account<'a> {
        (
            self.object.id.ns().unwrap_or_default(),
            &self.template.service_account,
        )
    }

    pub fn names(&self) -> &WorkloadNames<'a> {
        self.names
            .get_or_init(|| Box::new(WorkloadNames::of(self.object, self.template)))
    }
}

/// The cluster's workloads, each with its Leases, and the rights of their accounts.
pub struct WorkloadIndex<'a> {
    /// Sorted by name.
    pub workloads: Vec<IndexedWorkload<'a>>,
    /// Those whose holder is none of those workloads, without the control plane's and the nodes'.
    pub free_leases: Vec<&'a Object>,
    pub rbac: Rbac<'a>,
}

impl<'a> WorkloadIndex<'a> {
    /// `strays` are pods of a maker that was not listed.
    pub fn of(sources: &Sources<'a>, strays: &[&'a Object]) -> Self {
        let rbac_complete = !sources
            .unread()
            .any(|resource| resource.group == ROLES.group);
        let rbac = Rbac::new(
            sources.of([&ROLES, &CLUSTER_ROLES]),
            sources.of([&ROLE_BINDINGS, &CLUSTER_ROLE_BINDINGS]),
            rbac_complete,
        );
        let mut index = Self {
            workloads: workloads(sources, strays),
            free_leases: Vec::new(),
            rbac,
        };
        for lease in sources.of([&LEASES]) {
            if is_control_plane_lease(lease) {
                continue;
            }
            let holder = index.holder_of(lease);
            match holder.and_then(|position| index.workloads.get_mut(position)) {
                Some(workload) => workload.leases.push(lease),
                None => index.free_leases.push(lease),
            }
        }
        index
    }

    /// The position of the workload that holds a Lease. A holder's identity begins with its pod's name.
    fn holder_of(&self, lease: &Object) -> Option<usize> {
        let pod = lease.lease()?.holder.split('_').next()?;
        let makers = self.possible_makers(pod);
        // The holder names no namespace, so of several namesakes only one beside the Lease counts.
        let beside = makers.iter().find(|(_, id)| id.ns() == lease.id.ns());
        match (beside, makers.as_slice()) {
            (Some((position, _)), _) | (None, [(position, _)]) => Some(*position),
            (None, _) => None,
        }
    }

    /// The workloads that could have made a pod of this name, which begins with its maker's. The longest name wins.
    fn possible_makers(&self, pod: &str) -> Vec<(usize, &'a ObjectRef)> {
        if let Some(stem) = pod.get(..MAX_STEM_LENGTH) {
            let makers: Vec<_> = self
                .ids_from(stem)
                .take_while(|(_, id)| id.name.starts_with(stem))
                .collect();
            if !makers.is_empty() {
                return makers;
            }
        }
        let shorter = pod
            .rmatch_indices('-')
            .filter_map(|(end, _)| pod.get(..end));
        for stem in [pod].into_iter().chain(shorter) {
            let named = self.ids_from(stem).take_while(|(_, id)| id.name == stem);
            let makers: Vec<_> = named.filter(|(_, id)| has_suffixes_of(pod, id)).collect();
            if !makers.is_empty() {
                return makers;
            }
        }
        Vec::new()
    }

    /// The workloads with their positions, from the first whose name does not sort before `name`.
    fn ids_from(&self, name: &str) -> impl Iterator<Item = (usize, &'a ObjectRef)> {
        let start = self
            .workloads
            .partition_point(|workload| workload.object.id.name.as_str() < name);
        let rest = self.workloads.iter().enumerate().skip(start);
        rest.map(|(position, workload)| (position, &workload.object.id))
    }
}

/// Whether a pod's name has as many parts after its maker's name as a maker of that kind adds.
fn has_suffixes_of(pod: &str, maker: &ObjectRef) -> bool {
    let suffixes = pod.get(maker.name.len()..).unwrap_or_default();
    let expected = if maker.is(&PODS) {
        0
    } else if maker.is(&DEPLOYMENTS) && pod.len() <= MAX_STEM_LENGTH {
        // The ReplicaSet's hash, and the pod's random part. A name that was cut may have lost one.
        2
    } else {
        1
    };
    suffixes.matches('-').count() >= expected
}

fn is_control_plane_lease(lease: &Object) -> bool {
    let name = lease.id.name.as_str();
    match lease.id.ns() {
        Some("kube-node-lease") => true,
        Some("kube-system") => {
            matches!(name, "kube-controller-manager" | "kube-scheduler")
                || name.contains("apiserver-")
        }
        _ => false,
    }
}

fn is_suspended_cron_job(object: &Object) -> bool {
    object.id.is(&CRON_JOBS) && object.workload().is_some_and(|job| job.desired == 0)
}

fn workloads<'a>(sources: &Sources<'a>, strays: &[&'a Object]) -> Vec<IndexedWorkload<'a>> {
    let listed = sources
        .of([&DEPLOYMENTS, &STATEFUL_SETS, &DAEMON_SETS, &CRON_JOBS])
        .filter(|object| !is_suspended_cron_job(object));
    // One pod speaks for all that have its owner.
    let mut pods = BTreeMap::new();
    for pod in sources
        .of([&PODS])
        .filter(|pod| PodFilter::Loose.keeps(pod))
        .chain(strays.iter().copied())
    {
        let known = pods
            .entry(pod.owners.first().map_or(&pod.id.uid, |owner| &owner.uid))
            .or_insert(pod);
        if pod.pod().is_some_and(|facts| facts.ready) {
            *known = pod;
        }
    }
    let mut all: Vec<IndexedWorkload> = listed
        .chain(pods.into_values())
        .filter_map(IndexedWorkload::new)
        .collect();
    all.sort_by(|a, b| (&a.object.id.name, &a.object.id).cmp(&(&b.object.id.name, &b.object.id)));
    all
}
