//! The search for one finalizer's controller: every workload is assessed, and the strongest matches decide.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use super::assessor::Assessor;
use super::candidate::Candidate;
use super::rank::{Assessment, Rank, Tier};
use super::rights::{Account, RuleSpecificity, WRITE, Writers};
use super::workload_names::WorkloadNames;
use crate::diagnose::search_cache::{AccessScope, Answers, Match, Search};
use crate::model::{Dismissal, Link, NamespacedName, Object, Readiness};

/// No list of a search is longer than this. The best and liveliest come first.
const MAX_KEPT: usize = 32;

/// A candidate with its assessment, and what a search keeps of it.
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
    /// The type is custom, and a rule of its own names the type or its API group.
    is_specific: bool,
    /// A ClusterRole of its own for the type.
    role: Option<String>,
}

/// The assessments for one finalizer on one type. Only a RoleBinding makes them differ between namespaces.
struct Assessments<'a> {
    /// Best first.
    everywhere: Vec<Assessed<'a>>,
    local: HashMap<&'a str, Vec<Assessed<'a>>>,
    free_leases: Vec<(&'a Object, Link)>,
    is_domain_shared: bool,
}

/// Assesses every candidate, and draws the result for each namespace in which it differs.
pub fn answers(assessor: &Assessor) -> Answers {
    let assessments = Assessments::of(assessor);
    let mut answers = Answers {
        elsewhere: Rc::new(assessments.search(None)),
        by_namespace: BTreeMap::new(),
    };
    for &namespace in assessments.local.keys() {
        let search = Rc::new(assessments.search(Some(namespace)));
        answers.by_namespace.insert(namespace.to_owned(), search);
    }
    answers
}

impl<'a> Assessed<'a> {
    /// `None` if the candidate is unrelated.
    fn of(
        assessor: &Assessor<'a, '_>,
        candidate: &Candidate<'a, '_>,
        namespace: Option<&str>,
    ) -> Option<Self> {
        let assessment = assessor.assess(candidate, namespace);
        if matches!(assessment, Assessment::Unrelated) {
            return None;
        }
        let leases = candidate
            .workload
            .iter()
            .flat_map(|workload| &workload.leases);
        let has_specific_rule = candidate
            .grants
            .iter()
            .any(|grant| grant.reach > RuleSpecificity::Broad);
        Some(Self {
            account: candidate.account,
            object: candidate.workload.map(|workload| workload.object),
            leases: leases
                .copied()
                .filter(|lease| assessor.is_lease_linked(lease))
                .collect(),
            assessment,
            is_local: namespace.is_some(),
            is_specific: assessor.is_custom_type() && has_specific_rule,
            role: assessor.own_role(candidate),
        })
    }

    fn rank(&self) -> Option<Rank> {
        match self.assessment {
            Assessment::Match(rank, _) => Some(rank),
            _ => None,
        }
    }

    /// Matches come first, by rank. Among equals, those that are ready do.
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
    fn of(assessor: &Assessor<'a, '_>) -> Self {
        let index = assessor.index;
        let writers = index.rbac.writers(assessor.resource, WRITE);
        let mut assessments = Self {
            everywhere: Vec::new(),
            local: HashMap::new(),
            free_leases: Vec::new(),
            is_domain_shared: assessor.shared_domain.is_some(),
        };
        for &lease in &index.free_leases {
            if let Some(link) = assessor.free_lease_link(lease) {
                assessments.free_leases.push((lease, link));
            }
        }
        let mut idle: HashSet<Account> = writers.accounts().collect();
        for workload in &index.workloads {
            let account = workload.account();
            let grants: Vec<_> = writers.grants(account).collect();
            if !grants.is_empty() {
                idle.remove(&account);
            }
            if assessor.may_be_related(workload, &grants) {
                let candidate = Candidate {
                    names: workload.names(),
                    workload: Some(workload),
                    account,
                    grants,
                };
                assessments.add(assessor, &candidate);
            }
        }
        // A set has no order, and the result must not vary from run to run.
        let mut idle = Vec::from_iter(idle);
        idle.sort_unstable();
        for account in idle {
            assessments.add_idle_account(assessor, &writers, account);
        }
        assessments.everywhere.sort_by_key(Assessed::order);
        assessments
    }

    fn add_idle_account(
        &mut self,
        assessor: &Assessor<'a, '_>,
        writers: &Writers<'a>,
        account: Account<'a>,
    ) {
        // kube-controller-manager acts as the accounts that `system:` bindings name.
        let grants: Vec<_> = writers
            .grants(account)
            .filter(|grant| !grant.binding.id.name.starts_with("system:"))
            .collect();
        if grants.is_empty() {
            return;
        }
        let candidate = Candidate {
            names: &WorkloadNames::of_account(account.1),
            workload: None,
            account,
            grants,
        };
        self.add(assessor, &candidate);
    }

    fn add(&mut self, assessor: &Assessor<'a, '_>, candidate: &Candidate<'a, '_>) {
        self.everywhere
            .extend(Assessed::of(assessor, candidate, None));
        let bound_in = candidate.grants.iter().map(|grant| grant.binding.id.ns());
        let Some(namespaces) = bound_in.collect::<Option<HashSet<&str>>>() else {
            // A ClusterRoleBinding gives it the right in every namespace alike.
            return;
        };
        for namespace in namespaces {
            if let Some(assessed) = Assessed::of(assessor, candidate, Some(namespace)) {
                self.local.entry(namespace).or_default().push(assessed);
            }
        }
    }

    /// The assessments that hold in a namespace, best first.
    fn sorted_for(&self, namespace: Option<&str>) -> Vec<&Assessed<'a>> {
        let local = namespace
            .and_then(|namespace| self.local.get(namespace))
            .map_or(&[][..], Vec::as_slice);
        // An account's assessment for this namespace replaces its general one.
        let shared = self
            .everywhere
            .iter()
            .filter(|one| !local.iter().any(|other| other.account == one.account));
        let mut all: Vec<&Assessed> = local.iter().chain(shared.take(MAX_KEPT * 8)).collect();
        all.sort_by_key(|one| one.order());
        all
    }

    fn search(&self, namespace: Option<&str>) -> Search {
        let all = self.sorted_for(namespace);
        let best = deciding_rank(&all);
        let mut search = Search::default();
        for one in all {
            match one.object {
                Some(object) => search.add(one, object, best),
                None => search.add_idle(one),
            }
        }
        // Beside a workload that the catalog or the manager names, a Lease counts only if they name it too. So it is
        // under a shared domain, where a Lease may be any controller's.
        let is_named = self.is_domain_shared || best.is_some_and(|best| best.tier <= Tier::Manager);
        for &(lease, link) in &self.free_leases {
            let matched = Match {
                object: Rc::new(lease.clone()),
                link,
                access: AccessScope::Here,
                is_bound_beside: false,
                role: None,
                is_certain: false,
            };
            if is_named && link > Link::Manager {
                search.weaker.push(matched);
            } else {
                search.matches.push(matched);
            }
        }
        search
    }
}

/// The rank of the workloads that are taken for the controller, if any are.
fn deciding_rank(best_first: &[&Assessed]) -> Option<Rank> {
    let ranks: Vec<Rank> = best_first
        .iter()
        .filter_map(|one| one.rank())
        .take(MAX_KEPT)
        .collect();
    let workloads = best_first.iter().filter(|one| one.object.is_some());
    let best = workloads.filter_map(|one| one.rank()).find(|rank| {
        rank.tier <= Tier::Manager || !ranks.iter().any(|other| other.is_child_of(*rank))
    })?;
    if best.tier == Tier::Catalog {
        return Some(best);
    }
    // If the account that fits best has nobody running as it, whatever else has the right is another program.
    let idle = best_first.iter().filter(|one| one.object.is_none());
    let is_vacated = idle
        .filter_map(|one| one.rank())
        .any(|rank| rank.fits_better_than(best));
    if is_vacated { None } else { Some(best) }
}

/// Adds an item unless the list is full, in which case the item is not even made.
fn keep<T>(list: &mut Vec<T>, item: impl FnOnce() -> T) {
    if list.len() < MAX_KEPT {
        list.push(item());
    }
}

impl Search {
    fn add(&mut self, one: &Assessed, object: &Object, best: Option<Rank>) {
        let id = &object.id;
        let (list, why) = match &one.assessment {
            Assessment::Match(rank, link) if Some(*rank) == best => {
                for object in [object].into_iter().chain(one.leases.iter().copied()) {
                    keep(&mut self.matches, || Match {
                        object: Rc::new(object.clone()),
                        link: *link,
                        access: rank.access,
                        is_bound_beside: one.is_local,
                        role: one.role.clone(),
                        is_certain: rank.tier <= Tier::Manager,
                    });
                }
                return;
            }
            Assessment::Match(..) => (&mut self.doubts, &Dismissal::Weaker),
            Assessment::Doubt(why) => (&mut self.doubts, why),
            Assessment::SetAside(why) => (&mut self.set_aside, why),
            Assessment::AllPowerful => return keep(&mut self.all_powerful, || id.clone()),
            Assessment::Unrelated => return,
        };
        keep(list, || (id.clone(), why.clone()));
        self.others += 1;
    }

    fn add_idle(&mut self, one: &Assessed) {
        let (namespace, name) = one.account;
        let account = NamespacedName {
            namespace: namespace.into(),
            name: name.into(),
        };
        if matches!(one.assessment, Assessment::Match(..)) && one.is_specific {
            keep(&mut self.idle_accounts, || account.clone());
        }
        if !matches!(one.assessment, Assessment::SetAside(_)) {
            keep(&mut self.vacant_accounts, || account);
        }
    }
}
