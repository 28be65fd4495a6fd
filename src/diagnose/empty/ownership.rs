//! Which custom types are an operator's own. Having the right to write to one is not enough: a client has that too.

use std::collections::BTreeSet;

use super::cluster_scan::{ClusterScan, unless_excepted};
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::controller::{self, IndexedWorkload, RuleSpecificity, Vendor, WRITE, Writers};
use crate::model::resource::{CRDS, is_built_in};
use crate::model::{ApiType, NamespacedName, Object, ObjectRef, Resource};
use crate::snapshot::Depth;

/// Many controllers share the Gateway API's types, and each object says which of them serves it.
const GATEWAY_API: &str = "gateway.networking.k8s.io";
const CLASS: &str = "spec.gatewayClassName";
const CONTROLLERS: [&str; 2] = ["spec.controllerName", "status.parents[].controllerName"];
/// The fields to keep for that, by API group.
pub const FIELDS: (&str, &[&str]) = (GATEWAY_API, &[CLASS, CONTROLLERS[0], CONTROLLERS[1]]);

/// The workloads that the user named.
pub struct Operator<'a, 's> {
    pub workloads: Vec<&'s IndexedWorkload<'a>>,
    /// The Helm release, if that is what was named.
    pub release: Option<NamespacedName>,
}

/// Whether a type is the operator's own.
#[derive(Debug, PartialEq)]
pub enum Whose {
    Ours,
    Foreign,
    Unclear,
    /// With the other installation's workloads.
    Shared(Vec<ObjectRef>),
}

/// What the cluster shows about one type.
pub struct Ties<'a> {
    pub of: &'a ApiType,
    /// The only namespaces in which the operator has a right to it.
    scope: Option<BTreeSet<&'a str>>,
    /// The operator is named after the type's vendor.
    is_named: bool,
    /// Uninstalling the release deletes its CRD.
    pub goes_with_release: bool,
    /// The release installed its CRD.
    shipped: bool,
    /// That, or the operator's names or rights are those of the type's own controller.
    claimed: bool,
    /// Whether the search for its controller leads to the operator, and what else it leads to.
    leads_here: bool,
    others: Vec<ObjectRef>,
    /// Workloads that are the same program, with the same rights.
    twins: Vec<ObjectRef>,
    /// An object of it has a finalizer that nothing else is found to handle.
    unaccounted: bool,
}

fn repositories<'r>(workload: &IndexedWorkload<'r>) -> BTreeSet<&'r str> {
    let images = workload.template.images.iter();
    images.filter_map(|image| repository(image)).collect()
}

/// An image's name without its registry, path, tag or digest.
fn repository(image: &str) -> Option<&str> {
    image.rsplit('/').next()?.split([':', '@']).next()
}

/// The most specific rule by which a workload may write to the type.
fn specificity<'a>(
    writers: &Writers<'a>,
    workload: &IndexedWorkload<'a>,
) -> Option<RuleSpecificity> {
    writers
        .grants(workload.account())
        .map(|grant| grant.reach)
        .max()
}

/// Whether a finalizer is of the vendor of this API group. `None` if it shows no vendor.
fn is_of_group(finalizer: &str, group: &str) -> Option<bool> {
    Vendor::of_finalizer(finalizer).map(|vendor| vendor.covers_host(group))
}

/// The operator's rights to write to one type.
struct Rights<'a, 'w> {
    /// Everybody's rights.
    writers: &'w Writers<'a>,
    specificity: Option<RuleSpecificity>,
    scope: Option<BTreeSet<&'a str>>,
}

/// The finalizers on the objects of a type, within the operator's scope.
fn held_finalizers<'a>(
    cx: &CachedContext<'a>,
    scan: &ClusterScan<'a>,
    resource: &Resource,
    rights: &Rights,
) -> Vec<(&'a Object, &'a String)> {
    let mut held = Vec::new();
    for &object in &scan.held {
        if object.id.is(resource) && is_within(rights.scope.as_ref(), object) {
            for finalizer in cx.foreign_finalizers(object) {
                held.push((object, finalizer));
            }
        }
    }
    held
}

/// The workloads that handle these finalizers, and whether any of the finalizers is of the group's own vendor.
fn handlers_by_finalizer(
    cx: &CachedContext,
    held: &[(&Object, &String)],
    group: &str,
) -> (BTreeSet<ObjectRef>, bool) {
    let has_own = held
        .iter()
        .any(|(_, finalizer)| is_of_group(finalizer, group) == Some(true));
    let mut handlers = BTreeSet::new();
    for (object, finalizer) in held {
        // Another project's finalizer says nothing of whose the type is.
        if !has_own || is_of_group(finalizer, group) == Some(true) {
            let judgement = cx.controllers.judge(object, finalizer);
            handlers.extend(judgement.workloads().iter().cloned());
        }
    }
    (handlers, has_own)
}

/// The workloads that the search finds for a type's API group. `None` if the type has no objects.
fn handlers_by_group(
    cx: &CachedContext,
    resource: &Resource,
    rights: &Rights,
) -> Option<BTreeSet<ObjectRef>> {
    let objects = unless_excepted(cx, resource, || {
        cx.view.list(resource, None, Depth::Metadata)
    });
    let in_scope = objects
        .iter()
        .find(|object| is_within(rights.scope.as_ref(), object));
    let sample = Object {
        id: in_scope.or(objects.first())?.id.clone(),
        ..Object::default()
    };
    let judgement = cx.controllers.judge(&sample, &resource.group);
    Some(judgement.workloads().iter().cloned().collect())
}

pub fn names_its_controller(resource: &Resource) -> bool {
    resource.group == GATEWAY_API
}

/// The controllers that an object, or its class, says serve it.
fn stated_controllers<'a>(cx: &CachedContext<'a>, object: &'a Object) -> Vec<&'a String> {
    let class = object.value(CLASS).and_then(|name| {
        cx.view
            .all(&Resource::new(GATEWAY_API, "gatewayclasses"))
            .named(name)
            .found()
    });
    [object]
        .into_iter()
        .chain(class)
        .flat_map(|object| CONTROLLERS.iter().flat_map(|path| object.values(path)))
        .collect()
}

/// The only namespaces in which these workloads hold a right. `None` if they hold it everywhere, or nowhere.
fn scope<'a>(
    writers: &Writers<'a>,
    workloads: &[&IndexedWorkload<'a>],
) -> Option<BTreeSet<&'a str>> {
    let grants = workloads
        .iter()
        .flat_map(|workload| writers.grants(workload.account()));
    grants
        .map(|grant| grant.binding.id.ns())
        .collect::<Option<BTreeSet<_>>>()
        .filter(|scope| !scope.is_empty())
}

fn is_within(scope: Option<&BTreeSet<&str>>, object: &Object) -> bool {
    scope
        .zip(object.id.ns())
        .is_none_or(|(scope, namespace)| scope.contains(namespace))
}

impl<'a> Operator<'a, '_> {
    pub fn handles(&self, cx: &CachedContext<'a>, object: &Object, finalizer: &str) -> bool {
        cx.controllers
            .judge(object, finalizer)
            .workloads()
            .iter()
            .any(|workload| self.includes(workload))
    }

    /// Whether a finalizer or a controller's name has the operator's vendor, or is the catalog's for it.
    fn answers_to(&self, cx: &CachedContext, object: &Object, name: &str) -> bool {
        let known = cx
            .settings
            .catalog
            .lookup(name, object)
            .map(|known| known.controller);
        let vendors = Vendor::of_finalizer(name).into_iter().chain(
            object
                .adder_of(name)
                .and_then(|adder| Vendor::of_manager(&adder.name)),
        );
        let vendors: Vec<Vendor> = vendors.collect();
        self.workloads.iter().any(|workload| {
            known.is_some_and(|known| known.is_named(&workload.object.id.name))
                || vendors
                    .iter()
                    .any(|vendor| workload.names().resembles(vendor))
        })
    }

    /// Whether this object of one of its types is the operator's to clean up. A chart may ship a type that others share.
    pub fn serves(&self, cx: &CachedContext<'a>, ties: &Ties, object: &'a Object) -> bool {
        if !is_within(ties.scope.as_ref(), object) {
            return false;
        }
        if self.workloads.is_empty() || (ties.is_named && !names_its_controller(&ties.of.resource))
        {
            return true;
        }
        // A finalizer of the type's own vendor does not say which controller added it.
        let group = &*ties.of.resource.group;
        let mut signs = stated_controllers(cx, object);
        let finalizers = cx.foreign_finalizers(object);
        if signs.is_empty()
            && finalizers
                .iter()
                .all(|name| is_of_group(name, group) == Some(false))
        {
            signs = finalizers;
        }
        signs.is_empty() || signs.iter().any(|name| self.answers_to(cx, object, name))
    }

    pub fn includes(&self, id: &ObjectRef) -> bool {
        self.workloads
            .iter()
            .any(|workload| workload.object.id.uid == id.uid)
    }

    /// Whether all the custom types that it may write to are one vendor's.
    fn works_only_for(&self, cx: &CachedContext<'a>, vendor: &Vendor) -> bool {
        let rbac = &cx.controllers.workload_index().rbac;
        let roles = self
            .workloads
            .iter()
            .flat_map(|workload| rbac.held_by(workload.account()));
        roles
            .flat_map(|(role, _)| controller::groups(role))
            .all(|group| vendor.covers_host(group))
    }

    /// `None` if nothing ties it to the type, or the type has no objects.
    fn ties(
        &self,
        cx: &CachedContext<'a>,
        scan: &ClusterScan<'a>,
        of: &'a ApiType,
    ) -> Option<Ties<'a>> {
        let index = cx.controllers.workload_index();
        let writers = index.rbac.writers(&of.resource, WRITE);
        let rights = self.rights(&writers);
        let crds = cx.view.list(&CRDS, None, Depth::Metadata);
        let crd = crds.named(&of.resource.to_string()).found();
        let shipped = self.release.is_some() && crd.and_then(Object::release) == self.release;
        let vendor = Vendor::of_domain(&of.resource.group);
        let is_named = vendor
            .as_ref()
            .is_some_and(|vendor| self.is_named_after(vendor, &writers));
        let held = held_finalizers(cx, scan, &of.resource, &rights);
        let has_specific_rule = rights.specificity > Some(RuleSpecificity::Broad);
        if !shipped && !is_named && !has_specific_rule && held.is_empty() {
            return None;
        }

        let (mut handlers, has_own_finalizer) =
            handlers_by_finalizer(cx, &held, &of.resource.group);
        let unaccounted = !held.is_empty() && handlers.is_empty() && rights.specificity.is_some();
        let handles_own_finalizer =
            has_own_finalizer && handlers.iter().any(|id| self.includes(id));
        if !has_own_finalizer {
            let by_group = handlers_by_group(cx, &of.resource, &rights)?;
            if !by_group.is_empty() {
                handlers = by_group;
            }
        }
        let is_dedicated = rights.specificity >= Some(RuleSpecificity::Group)
            && vendor
                .as_ref()
                .is_some_and(|vendor| self.works_only_for(cx, vendor));
        let twins = index
            .workloads
            .iter()
            .filter(|other| self.is_twin(other, &rights));
        Some(Ties {
            of,
            shipped,
            claimed: shipped || is_named || is_dedicated || handles_own_finalizer,
            leads_here: handlers.iter().any(|id| self.includes(id)),
            others: handlers
                .into_iter()
                .filter(|id| !self.includes(id))
                .collect(),
            twins: twins.map(|twin| twin.object.id.clone()).collect(),
            unaccounted,
            is_named,
            goes_with_release: shipped && !crd.is_some_and(Object::is_kept_by_helm),
            scope: rights.scope,
        })
    }

    fn rights<'w>(&self, writers: &'w Writers<'a>) -> Rights<'a, 'w> {
        let each = self
            .workloads
            .iter()
            .filter_map(|workload| specificity(writers, workload));
        Rights {
            writers,
            specificity: each.max(),
            scope: scope(writers, &self.workloads),
        }
    }

    /// Whether one of its workloads may write to the type, and has the vendor's name.
    fn is_named_after(&self, vendor: &Vendor, writers: &Writers<'a>) -> bool {
        self.workloads.iter().any(|workload| {
            specificity(writers, workload).is_some() && workload.names().resembles(vendor)
        })
    }

    /// Whether `other` is a second installation of the same program, that may serve the same objects.
    fn is_twin(&self, other: &IndexedWorkload<'a>, rights: &Rights<'a, '_>) -> bool {
        let other_scope = scope(rights.writers, &[other]);
        let is_apart = match (&rights.scope, &other_scope) {
            (Some(own), Some(theirs)) => own.is_disjoint(theirs),
            _ => false,
        };
        if self.includes(&other.object.id) || is_apart {
            return false;
        }
        if rights.specificity.is_none() || specificity(rights.writers, other) < rights.specificity {
            return false;
        }
        let has_specific_rule = rights.specificity > Some(RuleSpecificity::Broad);
        self.workloads.iter().any(|own| {
            let is_sibling = own.object.id.ns() == other.object.id.ns()
                && own.object.release() == other.object.release();
            !is_sibling
                && repositories(own) == repositories(other)
                && (has_specific_rule || own.object.id.name == other.object.id.name)
        })
    }

    /// The custom types that anything ties to the operator, and whose each is.
    pub fn types(&self, cx: &CachedContext<'a>, scan: &ClusterScan<'a>) -> Vec<(Ties<'a>, Whose)> {
        let custom = cx
            .view
            .discovery()
            .stored()
            .filter(|of| !is_built_in(&of.resource.group));
        let all: Vec<Ties> = custom.filter_map(|of| self.ties(cx, scan, of)).collect();
        let has_types = all.iter().any(|ties| ties.claimed);
        let whose: Vec<Whose> = all
            .iter()
            .map(|ties| ties.whose(has_types, self.workloads.is_empty()))
            .collect();
        all.into_iter().zip(whose).collect()
    }
}

impl Ties<'_> {
    /// `has_types` says that the operator's own types are known, and `is_bare` that it is a release of CRDs alone.
    fn whose(&self, has_types: bool, is_bare: bool) -> Whose {
        if !self.claimed {
            let may_be = !has_types && (self.leads_here || self.unaccounted);
            return if may_be {
                Whose::Unclear
            } else {
                Whose::Foreign
            };
        }
        if is_bare {
            Whose::Ours
        } else if !self.twins.is_empty() {
            Whose::Shared(self.twins.clone())
        } else if self.others.is_empty() {
            Whose::Ours
        } else if !self.leads_here && !self.shipped {
            // It is another program's, of the same project.
            Whose::Foreign
        } else {
            Whose::Shared(self.others.clone())
        }
    }
}
