//! How the matches of a search are doing now. The search may be old, so they are read again by name.

use std::rc::Rc;

use super::workload_index::Sources;
use crate::diagnose::search_cache::{AccessScope, Match, Search};
use crate::model::resource::ROLES;
use crate::model::{ControllerState, Link, NamespacedName, Object, Readiness, Resource};
use crate::snapshot::{PodFilter, Presence, View};

/// This many matches are read again, while a run waits and before a removal.
pub const MAX_FOLLOWED: usize = 8;

/// A `Match` as it was last read.
pub struct ObservedMatch {
    pub object: Rc<Object>,
    pub readiness: Readiness,
    pub link: Link,
    pub access: AccessScope,
    pub is_bound_beside: bool,
    pub role: Option<String>,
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

/// A workload's status lags behind its pods, and does not say what ails them.
fn correct_by_pods(view: &View, matched: &mut ObservedMatch) {
    let Some(workload) = matched.object.workload() else {
        return;
    };
    let account = NamespacedName {
        namespace: matched.object.id.namespace.clone().unwrap_or_default(),
        name: workload.template.service_account.clone(),
    };
    let pods: Vec<_> = view
        .ignoring_gaps(|| pods_running_as(view, &account))
        .into_iter()
        .filter(|pod| workload.template.labels.choose(&pod.labels))
        .filter_map(Object::pod)
        .collect();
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
