//! Everything in the cluster that could be a controller or show one: workloads, loose pods, Leases and RBAC.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::rights::{Account, Rbac};
use super::workload_names::{WorkloadNames, outline};
use crate::model::resource::{
    CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, CRON_JOBS, DAEMON_SETS, DEPLOYMENTS, LEASES, PODS,
    ROLE_BINDINGS, ROLES, STATEFUL_SETS, SURVEYED,
};
use crate::model::{Moment, Object, Resource, Template};
use crate::snapshot::{List, PodFilter, Scope, View};

/// A pod's name is cut to this before its random part is added.
const MAX_STEM_LENGTH: usize = 58;

/// The lists that a survey is made from.
pub struct Sources<'a> {
    lists: Vec<(&'static Resource, List<'a>)>,
}

impl<'a> Sources<'a> {
    pub fn read(view: &View<'a>) -> Self {
        let whole = SURVEYED
            .iter()
            .map(|&resource| (resource, view.all(resource)));
        Self {
            lists: whole
                .chain([(&PODS, view.pods(&PodFilter::Loose))])
                .collect(),
        }
    }

    /// When each was read; `None` while any has only been asked for.
    pub fn moments(&self) -> Option<Vec<Moment>> {
        self.lists.iter().map(|(_, list)| list.moment()).collect()
    }

    /// Has them all read again, unless that was done in this look.
    pub fn renew(view: &View) {
        SURVEYED
            .iter()
            .for_each(|resource| view.renew(resource, Scope::All));
        view.renew(&PODS, Scope::Pods(PodFilter::Loose));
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
    pub outline: String,
    portrait: OnceCell<Box<WorkloadNames<'a>>>,
}

impl<'a> IndexedWorkload<'a> {
    fn new(object: &'a Object) -> Option<Self> {
        let template = object.template()?;
        Some(Self {
            object,
            template,
            leases: Vec::new(),
            outline: outline(object, template),
            portrait: OnceCell::new(),
        })
    }

    pub fn account(&self) -> Account<'a> {
        (
            self.object.id.ns().unwrap_or_default(),
            &self.template.service_account,
        )
    }

    pub fn portrait(&self) -> &WorkloadNames<'a> {
        self.portrait
            .get_or_init(|| Box::new(WorkloadNames::of(self.object, self.template)))
    }
}

pub struct WorkloadIndex<'a> {
    /// Sorted by name.
    pub runners: Vec<IndexedWorkload<'a>>,
    /// Those whose holder is no runner, without the control plane's and the nodes'.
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
        let mut survey = Self {
            runners: runners(sources, strays),
            free_leases: Vec::new(),
            rbac,
        };
        for lease in sources
            .of([&LEASES])
            .filter(|lease| !is_control_plane_lease(lease))
        {
            match survey
                .holder_of(lease)
                .and_then(|position| survey.runners.get_mut(position))
            {
                Some(runner) => runner.leases.push(lease),
                None => survey.free_leases.push(lease),
            }
        }
        survey
    }

    /// A holder's identity begins with its pod's name, and that with its workload's.
    fn holder_of(&self, lease: &Object) -> Option<usize> {
        let pod = lease.lease()?.holder.split('_').next()?;
        let from = |stem: &str| {
            let start = self
                .runners
                .partition_point(|runner| runner.object.id.name.as_str() < stem);
            self.runners.iter().enumerate().skip(start)
        };
        let made = |stem: &str, runner: &IndexedWorkload| {
            let added = pod
                .get(stem.len()..)
                .unwrap_or_default()
                .matches('-')
                .count();
            let id = &runner.object.id;
            added
                >= usize::from(!id.is(&PODS))
                    + usize::from(id.is(&DEPLOYMENTS) && pod.len() <= MAX_STEM_LENGTH)
        };
        let stems = [pod].into_iter().chain(
            pod.rmatch_indices('-')
                .filter_map(|(end, _)| pod.get(..end)),
        );
        let named = stems.map(|stem| {
            Vec::from_iter(
                from(stem)
                    .take_while(|(_, runner)| runner.object.id.name == stem)
                    .filter(|(_, runner)| made(stem, runner)),
            )
        });
        let cut = pod.get(..MAX_STEM_LENGTH).map(|stem| {
            Vec::from_iter(
                from(stem).take_while(|(_, runner)| runner.object.id.name.starts_with(stem)),
            )
        });
        let fitting = cut
            .into_iter()
            .chain(named)
            .find(|fitting| !fitting.is_empty())?;
        let beside = fitting
            .iter()
            .find(|(_, runner)| runner.object.id.ns() == lease.id.ns());
        beside
            .or(fitting.first().filter(|_| fitting.len() == 1))
            .map(|(position, _)| *position)
    }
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

fn runners<'a>(sources: &Sources<'a>, strays: &[&'a Object]) -> Vec<IndexedWorkload<'a>> {
    let suspended = |object: &Object| {
        object.id.is(&CRON_JOBS) && object.workload().is_some_and(|job| job.desired == 0)
    };
    let workloads = sources
        .of([&DEPLOYMENTS, &STATEFUL_SETS, &DAEMON_SETS, &CRON_JOBS])
        .filter(|object| !suspended(object));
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
    let mut runners: Vec<IndexedWorkload> = workloads
        .chain(pods.into_values())
        .filter_map(IndexedWorkload::new)
        .collect();
    runners
        .sort_by(|a, b| (&a.object.id.name, &a.object.id).cmp(&(&b.object.id.name, &b.object.id)));
    runners
}
