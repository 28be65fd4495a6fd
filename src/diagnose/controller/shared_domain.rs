//! A domain that several controllers share, as a company's do. It points at none of them by itself.

use std::collections::BTreeSet;

use super::assessor::{Assessor, Traits};
use super::candidate::Candidate;
use super::names::Vendor;
use super::rank::Assessment;
use super::rights::{self, WRITE};
use super::workload_index::WorkloadIndex;
use super::workload_names::Part;
use crate::model::{Dismissal, Link, Resource};

/// How many of the controllers under a domain may write the type. `None` unless the Leases or the types under it belong
/// to more than one.
pub fn writers_under(domain: &Vendor, index: &WorkloadIndex, resource: &Resource) -> Option<usize> {
    let mut accounts = BTreeSet::new();
    for workload in &index.workloads {
        let mut groups = index
            .rbac
            .roles_of(workload.account())
            .flat_map(rights::groups);
        let mut leases = workload.leases.iter();
        let holds_lease = leases.any(|lease| domain.covers_host(&lease.id.name));
        let controls_types = groups.any(|group| domain.covers_host(group))
            && workload.names().part == Part::Controller;
        if holds_lease || controls_types {
            accounts.insert(workload.account());
        }
    }
    let writers = index.rbac.writers(resource, WRITE);
    let may_write = |account: &&_| writers.grants(**account).next().is_some();
    (accounts.len() > 1).then(|| accounts.iter().filter(may_write).count())
}

impl Assessor<'_, '_> {
    /// Something more than the domain must point at the candidate.
    pub fn objection_to_shared_domain(
        &self,
        candidate: &Candidate,
        traits: &Traits,
        link: Link,
    ) -> Option<Assessment> {
        let writers = self.shared_domain?;
        if !matches!(
            link,
            Link::Domain | Link::Lease | Link::Group | Link::Vendor
        ) {
            return None;
        }
        let host = self.info.finalizer.split('/').next().unwrap_or_default();
        let writes_host = traits.groups.contains(&host);
        let mut types = self.cx.view.discovery().types.iter();
        let is_anothers = !writes_host && types.any(|of| &*of.resource.group == host);
        let is_singled_out = if self.is_custom_type() {
            traits.has_specific_rule() || self.is_named_for_type(candidate.names)
        } else {
            self.info.manager.is_none() && (writes_host || (writers == 1 && !is_anothers))
        };
        if traits.has_rights() && (is_singled_out || traits.affinity > 0) {
            return None;
        }
        // One that may change the object is ruled out only by an API group that is the finalizer's and not its own.
        if !traits.groups.is_empty()
            && (is_anothers || !traits.has_rights())
            && traits.affinity == 0
        {
            Some(Assessment::SetAside(Dismissal::SharedDomain))
        } else {
            Some(Assessment::Doubt(Dismissal::SharedDomain))
        }
    }
}
