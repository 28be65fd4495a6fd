//! How the matches of a search are doing now. The search may be old, so they are read again by name.

use std::rc::Rc;
use std::time::Duration;

use super::workload_index::Sources;
use crate::diagnose::search_cache::{AccessScope, Match, Search};
use crate::model::resource::ROLES;
use crate::model::text::after;
use crate::model::{
    ControllerState, Link, NamespacedName, Object, ObjectRef, Pod, Readiness, Resource, Tick,
};
use crate::snapshot::{PodFilter, Presence, View};

/// This many matches are read again, while a run waits and before a removal.
pub const MAX_FOLLOWED: usize = 8;
/// The pods of a Deployment that has been available for this long need not be read to rule out a crash loop.
const STEADY: Duration = Duration::from_secs(20 * 60);

/// A kubelet's back-off makes three restarts take longer than this.
const FIRST_CRASHES: Duration = Duration::from_secs(30);
const FIRST_LOOKS: Duration = Duration::from_secs(10);

/// A `Match` as it was last read.
pub struct ObservedMatch {
    pub object: Rc<Object>,
    pub readiness: Readiness,
    pub link: Link,
    pub access: AccessScope,
    pub is_bound_beside: bool,
    pub role: Option<String>,
    pub is_certain: bool,
}

/// A search, with the present state of its matches.
#[derive(Default)]
pub struct Found {
    pub search: Rc<Search>,
    /// The most alive first.
    pub matches: Vec<ObservedMatch>,
    /// The sources that could not be read in full.
    pub unread: Vec<Resource>,
}

impl ObservedMatch {
    pub fn is_lease(&self) -> bool {
        self.object.lease().is_some()
    }
}

impl Found {
    /// An expired Lease shows no controller at all.
    pub fn liveliest(&self) -> Option<(ControllerState, &ObservedMatch)> {
        let first = self.matches.first()?;
        Some((first.readiness.state()?, first))
    }

    /// Two programs that fit equally well, of which one is up and the other is not. Copies of one program are no tie.
    pub fn tie(&self) -> Option<(&ObjectRef, &ObjectRef)> {
        let mut workloads = self.matches.iter().filter(|matched| !matched.is_lease());
        let up = workloads
            .next()
            .filter(|first| is_alive(&first.readiness) && !first.is_certain)?;
        let down = workloads
            .find(|other| !is_alive(&other.readiness) && !are_copies(&up.object, &other.object))?;
        Some((&up.object.id, &down.object.id))
    }

    pub fn has_all_rbac(&self) -> bool {
        !self
            .unread
            .iter()
            .any(|resource| resource.group == ROLES.group)
    }

    pub fn is_running(&self) -> bool {
        self.matches
            .first()
            .is_some_and(|first| is_alive(&first.readiness))
    }
}

/// Whether two workloads have one name, or run as one account.
fn are_copies(one: &Object, other: &Object) -> bool {
    one.id.name == other.id.name || account_of(one) == account_of(other)
}

pub fn account_of(workload: &Object) -> Option<NamespacedName> {
    Some(NamespacedName {
        namespace: workload.id.namespace.clone()?,
        name: workload.template()?.service_account.clone(),
    })
}

pub fn observe(view: &View, search: Rc<Search>) -> Found {
    let mut matches = observe_all(view, &search.matches);
    if matches.iter().all(ObservedMatch::is_lease) {
        matches.extend(observe_all(view, &search.weaker));
    }
    if !matches.iter().any(|matched| is_alive(&matched.readiness)) {
        for matched in matches.iter_mut().take(MAX_FOLLOWED) {
            correct_by_pods(view, matched);
        }
    }
    let mut is_crashing = false;
    for matched in matches.iter_mut().take(MAX_FOLLOWED) {
        if matched.readiness == Readiness::Ready && is_between_crashes(view, &matched.object) {
            matched.readiness = Readiness::Crashing;
            is_crashing = true;
        }
    }
    if is_crashing {
        // It renews its Lease between crashes too.
        matches.retain(|matched| !matched.is_lease());
    }
    matches.sort_by_key(|matched| {
        let state = matched.readiness.state();
        (state.is_none(), state, matched.is_lease(), matched.link)
    });
    Found {
        search,
        matches,
        unread: Vec::new(),
    }
}

fn observe_all(view: &View, matches: &[Match]) -> Vec<ObservedMatch> {
    let mut observed = Vec::new();
    for (position, matched) in matches.iter().enumerate() {
        observed.extend(observe_one(view, matched, position < MAX_FOLLOWED));
    }
    observed
}

/// `None` if it has gone since the search.
fn observe_one(view: &View, matched: &Match, is_followed: bool) -> Option<ObservedMatch> {
    let then = &matched.object;
    let now = if is_followed {
        view.ignoring_gaps(|| view.get(&then.id.resource, then.id.ns(), &then.id.name))
    } else {
        Presence::Unread
    };
    // If it has gone or died, its work may have passed to something that the search has not seen.
    let object = match now {
        Presence::Found(now)
            if now.facts != then.facts || now.resource_version != then.resource_version =>
        {
            Rc::new(now.clone())
        }
        Presence::Found(_) | Presence::Unread => then.clone(),
        Presence::Absent => {
            Sources::renew(view);
            return None;
        }
    };
    let readiness = readiness_of(view, &object);
    let was_alive = readiness_of(view, then).as_ref().is_some_and(is_alive);
    if was_alive && !readiness.as_ref().is_some_and(is_alive) {
        Sources::renew(view);
    }
    Some(ObservedMatch {
        object,
        readiness: readiness?,
        link: matched.link,
        access: matched.access,
        is_bound_beside: matched.is_bound_beside,
        role: matched.role.clone(),
        is_certain: matched.is_certain,
    })
}

fn readiness_of(view: &View, object: &Object) -> Option<Readiness> {
    if object.lease().is_none() {
        object.vitals()
    } else if view.is_renewed(object) {
        Some(Readiness::Renewed)
    } else {
        Some(Readiness::Expired)
    }
}

fn is_alive(readiness: &Readiness) -> bool {
    readiness.state() == Some(ControllerState::Running)
}

/// The pods of a workload, or the pod itself.
fn pods_of<'a>(view: &View<'a>, object: &'a Object) -> Vec<&'a Pod> {
    let Some(account) = object.workload().and(account_of(object)) else {
        return object.pod().into_iter().collect();
    };
    view.ignoring_gaps(|| pods_running_as(view, &account))
        .into_iter()
        .filter(|pod| object.makes(pod))
        .filter_map(Object::pod)
        .collect()
}

/// A container with no readiness probe is ready as soon as it has been started again.
fn is_between_crashes(view: &View, workload: &Object) -> bool {
    let available_since = workload
        .condition("Available")
        .filter(|condition| condition.status == "True")
        .and_then(|condition| condition.since);
    if available_since.is_some_and(|since| after(since, STEADY) < view.now()) {
        return false;
    }
    // Each crash makes a Deployment unavailable, so a run that waits need not keep reading the pods of one that has
    // been available from its start.
    let started = workload
        .created
        .map(|created| after(created, FIRST_CRASHES));
    if available_since.is_some_and(|since| Some(since) < started)
        && view.moment().tick > Tick(FIRST_LOOKS)
    {
        return false;
    }
    let mut ready = pods_of(view, workload);
    ready.retain(|pod| pod.ready);
    !ready.is_empty()
        && ready
            .iter()
            .all(|pod| pod.crashing_until > Some(view.now()))
}

/// A workload's status lags behind its pods, and does not say what ails them.
fn correct_by_pods(view: &View, matched: &mut ObservedMatch) {
    let pods = pods_of(view, &matched.object);
    if pods.iter().any(|pod| pod.ready) {
        matched.readiness = Readiness::Ready;
    } else if let Readiness::NotReady(trouble) = &mut matched.readiness {
        *trouble = pods
            .iter()
            .filter_map(|pod| pod.trouble.as_ref())
            .min()
            .cloned();
    }
}

pub fn pods_running_as<'a>(view: &View<'a>, account: &NamespacedName) -> Vec<&'a Object> {
    let filter = PodFilter::RunningAs(account.clone());
    let pods = view.pods(&filter).allow_partial();
    pods.iter().filter(|pod| filter.keeps(pod)).collect()
}
