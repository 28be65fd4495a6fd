//! The search for one finalizer's controller: every workload is assessed, and the strongest matches decide.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::assess::Assessor;
use super::candidate::Candidate;
use super::rank::{Assessment, Rank, Tier};
use super::rights::{Account, RuleSpecificity, WRITE};
use super::workload_index::WorkloadIndex;
use super::workload_names::WorkloadNames;
use crate::diagnose::search_cache::{AccessScope, Match, Search};
use crate::model::resource::is_built_in;
use crate::model::{Dismissal, Link, NamespacedName, Object, Readiness, Resource};

/// No list of a search is longer than this. The best and liveliest come first.
const MAX_KEPT: usize = 32;

#[derive(Clone)]
struct Assessed<'a> {
    account: Account<'a>,
    /// `None` for an account that nothing runs as.
    object: Option<&'a Object>,
    /// Its Leases that are named after the finalizer or the type.
    leases: Vec<&'a Object>,
    assessment: Assessment,
    /// It was assessed by rights that it has in this namespace alone.
    is_local: bool,
    is_specific: bool,
    role: Option<String>,
}

/// The assessments for one finalizer on one type. Only a RoleBinding makes them differ between namespaces.
pub struct Assessments<'a> {
    /// Best first.
    everywhere: Vec<Assessed<'a>>,
    local: HashMap<&'a str, Vec<Assessed<'a>>>,
    free_leases: Vec<(&'a Object, Link)>,
}

impl Assessed<'_> {
    fn order(&self) -> (u8, Option<Rank>, bool) {
        let is_down = self
            .object
            .is_none_or(|object| object.vitals() != Some(Readiness::Ready));
        match self.assessment {
            Assessment::Match(rank, _) => (0, Some(rank), is_down),
            Assessment::Doubt(_) => (1, None, is_down),
            Assessment::AllPowerful => (2, None, is_down),
            Assessment::SetAside(_) | Assessment::Unrelated => (3, None, is_down),
        }
    }
}

impl<'a> Assessments<'a> {
    pub fn of(
        assessor: &Assessor<'a, '_>,
        survey: &WorkloadIndex<'a>,
        resource: &Resource,
    ) -> Self {
        let writers = survey.rbac.writers(resource, WRITE);
        let free_leases = survey
            .free_leases
            .iter()
            .filter_map(|&lease| Some((lease, assessor.free_lease(lease)?)))
            .collect();
        let mut canvass = Self {
            everywhere: Vec::new(),
            local: HashMap::new(),
            free_leases,
        };
        let mut idle: HashSet<Account> = writers.accounts().collect();
        for runner in &survey.runners {
            let (account, grants) = (
                runner.account(),
                Vec::from_iter(writers.grants(runner.account())),
            );
            if !grants.is_empty() {
                idle.remove(&account);
            }
            if assessor.is_worth_a_look(runner, &grants) {
                canvass.add(
                    assessor,
                    &Candidate {
                        portrait: runner.portrait(),
                        runner: Some(runner),
                        account,
                        grants,
                    },
                    resource,
                );
            }
        }
        let mut idle = Vec::from_iter(idle);
        idle.sort_unstable();
        for account in idle {
            // kube-controller-manager acts as these.
            let grants = Vec::from_iter(
                writers
                    .grants(account)
                    .filter(|grant| !grant.binding.id.name.starts_with("system:")),
            );
            if !grants.is_empty() {
                canvass.add(
                    assessor,
                    &Candidate {
                        portrait: &WorkloadNames::of_account(account.1),
                        runner: None,
                        account,
                        grants,
                    },
                    resource,
                );
            }
        }
        canvass.everywhere.sort_by_key(Assessed::order);
        canvass
    }

    fn add(
        &mut self,
        assessor: &Assessor<'a, '_>,
        candidate: &Candidate<'a, '_>,
        resource: &Resource,
    ) {
        let leases = candidate
            .runner
            .iter()
            .flat_map(|runner| &runner.leases)
            .copied();
        let assessed = |namespace: Option<&str>| {
            let assessment = assessor.assess(candidate, namespace);
            let is_specific = !is_built_in(&resource.group)
                && candidate
                    .grants
                    .iter()
                    .any(|grant| grant.reach > RuleSpecificity::Broad);
            (!matches!(assessment, Assessment::Unrelated)).then(|| Assessed {
                account: candidate.account,
                object: candidate.runner.map(|runner| runner.object),
                leases: leases
                    .clone()
                    .filter(|lease| assessor.is_lease_linked(lease))
                    .collect(),
                assessment,
                is_local: namespace.is_some(),
                role: assessor.own_role(candidate),
                is_specific,
            })
        };
        self.everywhere.extend(assessed(None));
        let namespaces: Option<HashSet<&str>> = candidate
            .grants
            .iter()
            .map(|grant| grant.binding.id.ns())
            .collect();
        for namespace in namespaces.into_iter().flatten() {
            if let Some(assessed) = assessed(Some(namespace)) {
                self.local.entry(namespace).or_default().push(assessed);
            }
        }
    }

    /// The namespaces in which the answer is not the one for everywhere else.
    pub fn exceptions(&self) -> impl Iterator<Item = &'a str> {
        self.local.keys().copied()
    }

    pub fn search(&self, namespace: Option<&str>) -> Search {
        let local = namespace
            .and_then(|namespace| self.local.get(namespace))
            .map_or(&[][..], Vec::as_slice);
        let is_reassessed =
            |one: &&Assessed| local.iter().any(|other| other.account == one.account);
        let shared = self.everywhere.iter().filter(|one| !is_reassessed(one));
        let mut all: Vec<&Assessed> = local.iter().chain(shared.take(MAX_KEPT * 8)).collect();
        all.sort_by_key(|one| one.order());

        let rank = |one: &Assessed| {
            if let Assessment::Match(rank, _) = one.assessment {
                Some(rank)
            } else {
                None
            }
        };
        let best = all
            .iter()
            .filter(|one| one.object.is_some())
            .find_map(|one| rank(one));
        // The account that fits best has nobody running as it, so whatever else has the right is another program.
        let vacated = all
            .iter()
            .filter(|one| one.object.is_none())
            .filter_map(|one| rank(one));
        let is_vacated = best.is_some_and(|best| {
            best.tier > Tier::Catalog && vacated.into_iter().any(|idle| idle.fits_better_than(best))
        });

        let mut search = Search::default();
        for one in all {
            match one.object {
                Some(object) => search.add(one, object, best.filter(|_| !is_vacated)),
                None => search.add_idle(one),
            }
        }
        let is_named = best.is_some_and(|best| best < Rank::last_of(Tier::Manager)) && !is_vacated;
        for &(lease, link) in &self.free_leases {
            let suspect = Match {
                object: Rc::new(lease.clone()),
                link,
                power: AccessScope::Here,
                is_bound_beside: false,
                role: None,
            };
            if is_named && link > Link::Manager {
                search.weaker.push(suspect)
            } else {
                search.suspects.push(suspect)
            }
        }
        search
    }
}

fn keep<T>(list: &mut Vec<T>, item: impl FnOnce() -> T) {
    if list.len() < MAX_KEPT {
        list.push(item());
    }
}

impl Search {
    fn add(&mut self, one: &Assessed, object: &Object, best: Option<Rank>) {
        let id = || object.id.clone();
        match &one.assessment {
            Assessment::Match(rank, link) if Some(*rank) == best => {
                for object in [object].into_iter().chain(one.leases.iter().copied()) {
                    let (link, power) = (*link, rank.power);
                    keep(&mut self.suspects, || Match {
                        object: Rc::new(object.clone()),
                        link,
                        power,
                        is_bound_beside: one.is_local,
                        role: one.role.clone(),
                    });
                }
                return;
            }
            Assessment::Match(..) => keep(&mut self.doubts, || (id(), Dismissal::Weaker)),
            Assessment::Doubt(why) => keep(&mut self.doubts, || (id(), why.clone())),
            Assessment::SetAside(why) => keep(&mut self.set_aside, || (id(), why.clone())),
            Assessment::AllPowerful => return keep(&mut self.all_powerful, id),
            Assessment::Unrelated => return,
        }
        self.others += 1;
    }

    fn add_idle(&mut self, one: &Assessed) {
        let account = || NamespacedName {
            namespace: one.account.0.into(),
            name: one.account.1.into(),
        };
        let is_match = matches!(one.assessment, Assessment::Match(..));
        if is_match && one.is_specific {
            keep(&mut self.idle_accounts, account);
        }
        if !matches!(one.assessment, Assessment::SetAside(_)) {
            keep(&mut self.vacant_accounts, account);
        }
    }
}
