//! A diagnosis's window on a snapshot. It notes what is missing, and makes a gap of whatever could not be read.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::activity::Activity;
use super::listing::{Depth, ListScope, Listing};
use super::pending::{Key, PendingReads, Probe};
use super::pods::PodFilter;
use super::read::{Acceptance, List, Presence, Read};
use super::store::{Origin, Snapshot};
use super::trail::{Memo, Trail};
use crate::model::resource::{NAMESPACES, PODS};
use crate::model::text::after;
use crate::model::{
    Discovery, Failure, FailureKind, Gap, Moment, Object, Operation, Resource, Watches,
};

/// `None` where there is no such object.
type Lookup<'a> = Result<Option<&'a Object>, &'a Failure>;

/// Reads from a snapshot. A call that finds no answer is recorded, as a pending read or as a gap.
pub struct View<'a> {
    snapshot: &'a Snapshot,
    wants: RefCell<PendingReads>,
    /// What is to be read once more, after everything else.
    confirmations: RefCell<PendingReads>,
    trail: Trail,
    /// The CRDs that serve no version, which every namespace's contents depend on.
    pub unserved: Memo<Read<Vec<Object>>>,
}

impl<'a> View<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let confirmations = RefCell::new(PendingReads {
            confirming: true,
            ..PendingReads::default()
        });
        Self {
            snapshot,
            wants: RefCell::default(),
            confirmations,
            trail: Trail::default(),
            unserved: Memo::default(),
        }
    }

    /// What was asked for and is missing, and the gaps. While anything is wanted, conclusions are provisional.
    pub fn finish(self) -> (PendingReads, Vec<Gap>) {
        let mut reads = self.wants.into_inner();
        if reads.is_empty() {
            reads = self.confirmations.into_inner();
        }
        (reads, self.trail.into_gaps())
    }

    pub fn now(&self) -> Timestamp {
        self.snapshot.now
    }

    pub fn moment(&self) -> Moment {
        self.snapshot.moment()
    }

    pub fn origin(&self) -> Origin {
        self.snapshot.origin
    }

    pub fn discovery(&self) -> &'a Discovery {
        &self.snapshot.discovery
    }

    pub fn activity(&self) -> &'a Activity {
        &self.snapshot.activity
    }

    /// Works something out, and says whether all that it read was there.
    pub fn attempt<T>(&self, work: impl FnOnce() -> T) -> Read<T> {
        self.trail.attempt(self.moment(), work)
    }

    /// Runs reads whose failure hides nothing that a conclusion rests on.
    pub fn ignoring_gaps<T>(&self, work: impl FnOnce() -> T) -> T {
        self.trail.ignoring_gaps(work)
    }

    pub fn remember<'m, T>(&self, memo: &'m Memo<T>, work: impl FnOnce() -> T) -> &'m T {
        self.trail.remember(memo, work)
    }

    pub fn gap(&self, what: &dyn Display, why: FailureKind, detail: &str) -> Gap {
        let gap = match self.origin() {
            Origin::Dump => Gap {
                what: "dump".into(),
                why,
                detail: "a dump cannot show that anything is absent".into(),
            },
            Origin::Cluster | Origin::Snapshot => Gap {
                what: what.to_string(),
                why,
                detail: detail.into(),
            },
        };
        self.trail.gap(gap.clone());
        gap
    }

    fn listings(&self, resource: &Resource) -> impl Iterator<Item = &'a Listing> + use<'a> {
        self.snapshot.lists.get(resource).into_iter().flatten()
    }

    fn answer(
        &self,
        resource: &Resource,
        listing: &'a Listing,
        namespace: Option<&str>,
    ) -> List<'a> {
        let objects = listing.within(namespace);
        let at = listing.read.unwrap_or(self.moment());
        self.trail.read(at);
        match &listing.failure {
            Some(failure) => Read::Partial(
                objects,
                self.gap(resource, failure.kind, &failure.message),
                at,
            ),
            None => Read::Complete(objects, at),
        }
    }

    /// The answer for a type that cannot be read now: one that is not served, or that a file lacks.
    fn unreadable(&self, resource: &Resource) -> Option<List<'a>> {
        let discovery = self.discovery();
        let served = discovery.find(resource).is_some();
        if served && self.origin() == Origin::Cluster {
            return None;
        }
        let (why, detail) = if served || self.origin() == Origin::Dump {
            (FailureKind::NotInFile, "the file does not hold this")
        } else if discovery
            .broken
            .iter()
            .any(|api| api.group == resource.group)
        {
            (
                FailureKind::Unavailable,
                "its API group does not answer discovery",
            )
        } else {
            // Discovery answered and has no such type, so there are no such objects.
            return Some(Read::Complete(&[], self.moment()));
        };
        let gap = self.gap(resource, why, detail);
        Some(Read::Partial(&[], gap, self.moment()))
    }

    /// Asks for a list across the cluster, if the type can be read.
    fn request_wide(&self, resource: &Resource, depth: Depth, scope: ListScope) -> List<'a> {
        if let Some(list) = self.unreadable(resource) {
            return list;
        }
        self.wants.borrow_mut().add_wide(resource, depth, scope);
        self.trail.pending();
        Read::Pending
    }

    /// The same for a list inside one namespace.
    fn request_narrow(&self, resource: &Resource, namespace: &str, depth: Depth) -> List<'a> {
        if let Some(list) = self.unreadable(resource) {
            return list;
        }
        let needed_in_full = self.snapshot.detailed.contains(resource);
        let depth = if needed_in_full { Depth::Full } else { depth };
        let mut wants = self.wants.borrow_mut();
        let namespaces = wants.narrow.entry((resource.clone(), depth)).or_default();
        namespaces.insert(namespace.into());
        self.trail.pending();
        Read::Pending
    }

    fn best_listing(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        depth: Depth,
    ) -> Option<&'a Listing> {
        let fitting = self
            .listings(resource)
            .filter(|listing| listing.depth >= depth && listing.answers(namespace));
        fitting.max_by_key(|listing| (listing.failure.is_none(), listing.depth))
    }

    /// The objects of a type in one namespace, or with `None` in the whole cluster.
    pub fn list(&self, resource: &Resource, namespace: Option<&str>, depth: Depth) -> List<'a> {
        if let Some(listing) = self.best_listing(resource, namespace, depth) {
            return self.answer(resource, listing, namespace);
        }
        match namespace {
            Some(namespace) => self.request_narrow(resource, namespace, depth),
            None => self.request_wide(resource, depth, ListScope::All),
        }
    }

    /// How a list failed at its type's preferred version, if it was then read at another.
    pub fn detour(&self, resource: &Resource, namespace: Option<&str>) -> Option<&'a Failure> {
        self.best_listing(resource, namespace, Depth::Metadata)?
            .detour
            .as_ref()
    }

    /// The objects beside this one that happen to have been read. Nothing is asked for.
    pub fn neighbours(&self, object: &Object) -> impl Iterator<Item = &'a Object> + use<'a> {
        let listing = self.best_listing(&object.id.resource, object.id.ns(), Depth::Metadata);
        listing
            .map(|listing| listing.within(object.id.ns()))
            .into_iter()
            .flatten()
    }

    /// The whole of an object, if that happens to have been read. Nothing is asked for.
    pub fn whole(&self, object: &Object) -> Option<&'a Object> {
        let id = &object.id;
        let listings = self
            .listings(&id.resource)
            .filter(|listing| listing.depth == Depth::Full);
        let copies =
            listings.filter_map(|listing| Some((listing.read, listing.named(id.ns(), &id.name)?)));
        copies
            .filter(|(_, copy)| copy.id.uid == id.uid)
            .max_by_key(|(read, _)| *read)
            .map(|(_, copy)| copy)
    }

    /// Every object of a type, whole.
    pub fn all(&self, resource: &Resource) -> List<'a> {
        self.list(resource, None, Depth::Full)
    }

    fn wide_listing(&self, resource: &Resource, scope: &ListScope) -> Option<&'a Listing> {
        let own = self
            .listings(resource)
            .find(|listing| listing.scope == *scope && listing.depth == Depth::Full);
        own.or_else(|| self.best_listing(resource, None, Depth::Full))
    }

    /// At least the pods that a filter keeps.
    pub fn pods(&self, filter: &PodFilter) -> List<'a> {
        let scope = ListScope::Pods(filter.clone());
        if let Some(listing) = self.wide_listing(&PODS, &scope) {
            return self.answer(&PODS, listing, filter.namespace());
        }
        self.request_wide(&PODS, Depth::Full, scope)
    }

    /// Has a list read again if it was kept from an earlier diagnosis.
    pub fn renew(&self, resource: &Resource, scope: ListScope) {
        if self
            .wide_listing(resource, &scope)
            .is_some_and(|listing| listing.stale)
        {
            self.wants
                .borrow_mut()
                .add_wide(resource, Depth::Full, scope);
            self.trail.pending();
        }
    }

    /// At least the notable objects of a type, and all of those outside the `healthy` namespaces.
    pub fn sweep(&self, resource: &Resource, healthy: &Arc<BTreeSet<String>>) -> List<'a> {
        self.sweep_with(resource, healthy, &[])
    }

    /// The same, where a sweep that was made for another purpose will do only if it has all of these namespaces.
    pub fn sweep_with(
        &self,
        resource: &Resource,
        healthy: &Arc<BTreeSet<String>>,
        in_full: &[&str],
    ) -> List<'a> {
        let fitting = self.listings(resource).filter(|listing| {
            matches!(listing.scope, ListScope::All | ListScope::Sweep(_))
                && in_full
                    .iter()
                    .all(|namespace| listing.scope.has_all_of(Some(namespace)))
        });
        if let Some(listing) =
            fitting.max_by_key(|listing| (listing.failure.is_none(), listing.depth))
        {
            return self.answer(resource, listing, None);
        }
        self.request_wide(resource, Depth::Metadata, ListScope::Sweep(healthy.clone()))
    }

    /// The latest answer about one object, whether it came by name or in a list, and when it was read.
    fn latest(&self, key: &Key) -> Option<(Lookup<'a>, Option<Moment>)> {
        let namespace = key.namespace.as_deref();
        let listings = self.listings(&key.resource).filter(|listing| {
            !listing.stale
                && (listing.answers(namespace) || matches!(listing.scope, ListScope::Pods(_)))
        });
        let listed = listings.filter_map(|listing| match listing.named(namespace, &key.name) {
            Some(object) if listing.depth == Depth::Full => Some((Ok(Some(object)), listing.read)),
            None if listing.failure.is_none() && listing.answers(namespace) => {
                Some((Ok(None), listing.read))
            }
            _ => None,
        });
        let single = self.snapshot.singles.get(&key.to_string());
        let single = single.map(|single| (single.answer.as_ref().map(Option::as_ref), single.read));
        listed.chain(single).max_by_key(|(_, read)| *read)
    }

    /// One object, whole.
    pub fn get(&self, resource: &Resource, namespace: Option<&str>, name: &str) -> Presence<'a> {
        let key = Key::new(resource, namespace, name);
        let Some((answer, read)) = self.latest(&key) else {
            if let Some(list) = self.unreadable(resource) {
                return list.named(name);
            }
            self.wants.borrow_mut().singles.insert(key);
            self.trail.pending();
            return Presence::Unread;
        };
        self.trail.read(read.unwrap_or(self.moment()));
        match answer {
            Ok(Some(object)) => Presence::Found(object),
            Ok(None) => Presence::Absent,
            Err(failure) => {
                self.gap(resource, failure.kind, &failure.message);
                Presence::Unread
            }
        }
    }

    fn is_outdated(&self, read: Option<Moment>, slack: Duration) -> bool {
        self.origin() == Origin::Cluster
            && read.is_some_and(|read| read.tick + slack < self.snapshot.settled)
    }

    /// Like `get`, but read again unless that was done after everything else, or at most `slack` before its end.
    pub fn confirm(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        name: &str,
        slack: Duration,
    ) -> Presence<'a> {
        let key = Key::new(resource, namespace, name);
        if self
            .latest(&key)
            .is_some_and(|(_, read)| self.is_outdated(read, slack))
        {
            self.confirmations.borrow_mut().singles.insert(key);
        }
        self.get(resource, namespace, name)
    }

    /// Has a whole type read again in the same way. A list that took longer than `longest` is left as it is.
    pub fn confirm_all(
        &self,
        resource: &Resource,
        scope: ListScope,
        slack: Duration,
        longest: Duration,
    ) {
        let listing = self.wide_listing(resource, &scope);
        if listing
            .is_some_and(|listing| listing.took <= longest && self.is_outdated(listing.read, slack))
        {
            self.confirmations
                .borrow_mut()
                .add_wide(resource, Depth::Full, scope);
        }
    }

    /// Whether a Lease is held and had been renewed within two terms when it was read: one missed term is a change
    /// of leader, not an end. A holder's clock may be wrong, so a change between two reads counts as well.
    pub fn is_renewed(&self, object: &Object) -> bool {
        let Some(lease) = object.lease().filter(|lease| !lease.holder.is_empty()) else {
            return false;
        };
        let terms = lease.term().saturating_mul(2);
        let read = lease.read.unwrap_or(self.now());
        lease
            .renewed
            .is_some_and(|renewed| read <= after(renewed, terms))
            || self.activity().was_renewed(object, terms)
    }

    /// Whether a dry run shows that the user has no right to an operation.
    pub fn forbids(&self, object: &Object, operation: &Operation) -> bool {
        // This asks for the dry run if it has not been made.
        self.probe(object, operation);
        let probe = Probe {
            object: object.id.clone(),
            operation: operation.clone(),
        };
        let outcome = self.snapshot.probes.get(&probe.key());
        outcome
            .and_then(Option::as_ref)
            .is_some_and(|failure| failure.kind == FailureKind::Forbidden)
    }

    /// The counts of watches, if they can be read. That they cannot is no gap. There are so many API `servers`.
    pub fn watches(&self, servers: usize) -> Option<&'a Watches> {
        let watches = self.snapshot.watches.as_ref();
        if (watches.is_none() || self.snapshot.are_watches_stale)
            && self.origin() == Origin::Cluster
        {
            self.wants.borrow_mut().watches = Some(servers);
        }
        watches.filter(|watches| watches.servers > 0 || watches.failure.is_some())
    }

    /// The outcome of a dry run. One that the user has no right to make says nothing about the cluster.
    pub fn probe(&self, object: &Object, operation: &Operation) -> Acceptance<'a> {
        use FailureKind::{ConversionDown, Denied, Invalid, NamespaceGone, Undone, WebhookDown};
        let probe = Probe {
            object: object.id.clone(),
            operation: operation.clone(),
        };
        let deletes_namespace =
            *operation == Operation::Delete && object.id.is(&NAMESPACES) && !object.is_deleting();
        match self.snapshot.probes.get(&probe.key()) {
            Some(None) => Acceptance::Accepted,
            Some(Some(failure)) => match failure.kind {
                WebhookDown | Denied | Undone | Invalid | ConversionDown | NamespaceGone => {
                    Acceptance::Refused(failure)
                }
                // A teardown must not empty a namespace that it then may not delete.
                FailureKind::Forbidden if deletes_namespace => Acceptance::Refused(failure),
                _ => Acceptance::Unknown,
            },
            None => {
                if self.origin() == Origin::Cluster {
                    self.wants
                        .borrow_mut()
                        .probes
                        .insert(probe, object.finalizers.clone());
                }
                Acceptance::Unknown
            }
        }
    }
}
