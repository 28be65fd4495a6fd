//! What a search for a controller has to show for itself. The match that decided comes first.

use super::finalizer_info::FinalizerInfo;
use super::finder::{Found, ObservedMatch};
use crate::diagnose::search_cache::AccessScope;
use crate::model::resource::is_built_in;
use crate::model::{Evidence, Link, Object};

/// At most this many suspects, and as many look-alikes, are named.
const MAX_NAMED: usize = 2;

pub fn of_clues(clues: &FinalizerInfo) -> Vec<Evidence> {
    let catalog = clues.known.map(|known| Evidence::Catalogued {
        owner: known.controller.owner.clone(),
        cleans: known.entry.cleans.clone(),
    });
    catalog
        .into_iter()
        .chain(clues.program().map(|name| Evidence::AddedBy(name.into())))
        .collect()
}

fn of_suspect(
    object: &Object,
    clues: &FinalizerInfo,
    found: &Found,
    suspect: &ObservedMatch,
) -> Evidence {
    let domain = || {
        clues
            .domain
            .as_ref()
            .map(|brand| brand.text.clone())
            .unwrap_or_default()
    };
    let (link, via) = match suspect.link {
        _ if suspect.is_lease() && !found.suspects.iter().all(ObservedMatch::is_lease) => {
            (Link::Lease, String::new())
        }
        link @ (Link::Catalog | Link::Manager) => (link, String::new()),
        link @ (Link::Domain | Link::Vendor) => (link, domain()),
        link @ (Link::Lease | Link::Word) => (link, clues.finalizer.clone()),
        Link::Group => (Link::Group, object.id.resource.group.to_string()),
        Link::Kind => (Link::Kind, object.id.kind.clone()),
        Link::Rights => (Link::Rights, object.id.resource.to_string()),
    };
    let powerless =
        !suspect.is_lease() && found.has_all_rbac() && suspect.power != AccessScope::Here;
    Evidence::Match {
        object: suspect.object.id.clone(),
        vitals: suspect.vitals.clone(),
        link,
        via,
        powerless,
    }
}

pub fn of_search(object: &Object, clues: &FinalizerInfo, found: &Found) -> Vec<Evidence> {
    let search = &found.search;
    let mut evidence: Vec<Evidence> = found
        .suspects
        .iter()
        .take(MAX_NAMED)
        .map(|suspect| of_suspect(object, clues, found, suspect))
        .collect();
    evidence.extend(of_clues(clues));
    let is_decided = found.liveliest().is_some();
    let doubts = search
        .doubts
        .iter()
        .take(if is_decided { 0 } else { MAX_NAMED });
    if !is_decided {
        evidence.extend(of_absence(object, clues, found));
        evidence.extend(
            doubts
                .clone()
                .map(|(other, why)| Evidence::Doubt(other.clone(), why.clone())),
        );
    }
    let others = search
        .doubts
        .iter()
        .skip(doubts.len())
        .chain(&search.set_aside);
    if search.others > doubts.len() {
        evidence.push(Evidence::SetAside(
            others.take(MAX_NAMED).cloned().collect(),
            search.others - doubts.len(),
        ));
    }
    if !is_decided && !search.all_powerful.is_empty() {
        evidence.push(Evidence::WideRights(search.all_powerful.clone()));
    }
    evidence
}

fn of_absence(object: &Object, clues: &FinalizerInfo, found: &Found) -> Vec<Evidence> {
    let (search, resource) = (&found.search, &object.id.resource);
    let mut sought: Vec<String> = clues
        .known
        .iter()
        .flat_map(|known| &known.controller.workloads)
        .map(|pattern| pattern.text.clone())
        .collect();
    sought.extend(
        [&clues.manager, &clues.domain]
            .into_iter()
            .flatten()
            .map(|brand| brand.text.clone()),
    );
    let mut evidence = Vec::new();
    if search.others == 0 {
        evidence.push(Evidence::NothingNamed {
            sought,
            leases_too: found.suspects.is_empty(),
        });
    }
    if !search.idle_accounts.is_empty() {
        evidence.push(Evidence::IdleAccounts(
            search.idle_accounts.clone(),
            resource.clone(),
        ));
    } else if found.has_all_rbac() && search.others == 0 && !is_built_in(&resource.group) {
        evidence.push(Evidence::NobodyMayUpdate(resource.clone()));
    }
    evidence
}
