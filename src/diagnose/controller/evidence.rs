//! What a search for a controller has to show for itself. The match that decided comes first.

use super::finalizer_info::FinalizerInfo;
use super::observe::{Found, ObservedMatch};
use crate::diagnose::search_cache::AccessScope;
use crate::model::resource::is_built_in;
use crate::model::{Evidence, Link, Object};

/// At most this many matches, and as many look-alikes, are named.
const MAX_NAMED: usize = 2;

pub fn of_finalizer(info: &FinalizerInfo) -> Vec<Evidence> {
    let mut evidence = Vec::new();
    if let Some(known) = info.known {
        evidence.push(Evidence::Catalogued {
            owner: known.controller.owner.clone(),
            cleans: known.entry.cleans.clone(),
        });
    }
    if let Some(program) = info.program() {
        evidence.push(Evidence::AddedBy(program.into()));
    }
    evidence
}

/// The domain, finalizer, group, kind or type that a link runs through.
fn linked_via(link: Link, object: &Object, info: &FinalizerInfo) -> String {
    match link {
        Link::Driver | Link::Catalog | Link::Manager => String::new(),
        Link::Domain | Link::Vendor => {
            let domain = info.domain.as_ref();
            domain.map(|vendor| vendor.text.clone()).unwrap_or_default()
        }
        Link::Lease | Link::Word => info.finalizer.clone(),
        Link::Group => object.id.resource.group.to_string(),
        Link::Kind => object.id.kind.clone(),
        Link::Rights => object.id.resource.to_string(),
    }
}

fn of_match(
    object: &Object,
    info: &FinalizerInfo,
    found: &Found,
    matched: &ObservedMatch,
) -> Evidence {
    let is_lease_beside_workload =
        matched.is_lease() && !found.matches.iter().all(ObservedMatch::is_lease);
    let (link, via) = if is_lease_beside_workload {
        (Link::Lease, String::new())
    } else {
        (matched.link, linked_via(matched.link, object, info))
    };
    let powerless =
        !matched.is_lease() && found.has_all_rbac() && matched.access != AccessScope::Here;
    Evidence::Match {
        object: matched.object.id.clone(),
        vitals: matched.readiness.clone(),
        link,
        via,
        powerless,
    }
}

pub fn of_search(object: &Object, info: &FinalizerInfo, found: &Found) -> Vec<Evidence> {
    let search = &found.search;
    let mut evidence = Vec::new();
    for matched in found.matches.iter().take(MAX_NAMED) {
        evidence.push(of_match(object, info, found, matched));
    }
    evidence.extend(of_finalizer(info));

    // A doubt bears on the verdict only where no match decides it. Elsewhere it is one more look-alike.
    let is_decided = found.liveliest().is_some();
    let mut doubts_named = 0;
    if !is_decided {
        evidence.extend(of_absence(object, info, found));
        for (other, why) in search.doubts.iter().take(MAX_NAMED) {
            evidence.push(Evidence::Doubt(other.clone(), why.clone()));
            doubts_named += 1;
        }
    }
    if search.others > doubts_named {
        let others = search
            .doubts
            .iter()
            .skip(doubts_named)
            .chain(&search.set_aside);
        let named = others.take(MAX_NAMED).cloned().collect();
        evidence.push(Evidence::SetAside(named, search.others - doubts_named));
    }
    if !is_decided && !search.all_powerful.is_empty() {
        evidence.push(Evidence::WideRights(search.all_powerful.clone()));
    }
    evidence
}

/// The names that the search looked for.
fn sought_names(info: &FinalizerInfo) -> Vec<String> {
    let mut sought = Vec::new();
    if let Some(known) = info.known {
        let patterns = &known.controller.workloads;
        sought.extend(patterns.iter().map(|pattern| pattern.text.clone()));
    }
    for vendor in info.manager.iter().chain(&info.domain) {
        sought.push(vendor.text.clone());
    }
    sought
}

fn of_absence(object: &Object, info: &FinalizerInfo, found: &Found) -> Vec<Evidence> {
    let (search, resource) = (&found.search, &object.id.resource);
    let mut evidence = Vec::new();
    if search.others == 0 {
        evidence.push(Evidence::NothingNamed {
            sought: sought_names(info),
            leases_too: found.matches.is_empty(),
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
