//! Which custom types are an operator's own. Having the right to write to one is not enough: a client has that too.

use std::collections::BTreeSet;

use super::cluster_scan::{ClusterScan, unless_excepted};
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::controller::{
    IndexedWorkload, RuleSpecificity, Vendor, WRITE, Writers, {self},
};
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
    pub runners: Vec<&'s IndexedWorkload<'a>>,
    /// The Helm release, if that is what was named.
    pub release: Option<NamespacedName>,
}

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

fn repositories<'r>(runner: &IndexedWorkload<'r>) -> BTreeSet<&'r str> {
    let repository = |image: &'r String| {
        image
            .rsplit('/')
            .next()
            .and_then(|last| last.split([':', '@']).next())
    };
    runner
        .template
        .images
        .iter()
        .filter_map(repository)
        .collect()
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
fn scope<'a>(writers: &Writers<'a>, runners: &[&IndexedWorkload<'a>]) -> Option<BTreeSet<&'a str>> {
    let grants = runners
        .iter()
        .flat_map(|runner| writers.grants(runner.account()));
    grants
        .map(|grant| grant.binding.id.ns())
        .collect::<Option<BTreeSet<_>>>()
        .filter(|scope| !scope.is_empty())
}

fn is_within(scope: Option<&BTreeSet<&str>>, object: &Object) -> bool {
    scope
        .zip(object.id.ns())
        .is_none_or(|(scope, home)| scope.contains(home))
}

impl<'a> Operator<'a, '_> {
    pub fn handles(&self, cx: &CachedContext<'a>, object: &Object, finalizer: &str) -> bool {
        cx.controllers
            .judge(object, finalizer)
            .workloads()
            .iter()
            .any(|workload| self.includes(workload))
    }

    /// Whether a finalizer or a controller's name has the operator's brand, or is the catalog's for it.
    fn answers_to(&self, cx: &CachedContext, object: &Object, name: &str) -> bool {
        let known = cx
            .settings
            .catalog
            .lookup(name, object)
            .map(|known| known.controller);
        let brands = Vendor::of_finalizer(name).into_iter().chain(
            object
                .adder_of(name)
                .and_then(|adder| Vendor::of_manager(&adder.name)),
        );
        let brands: Vec<Vendor> = brands.collect();
        self.runners.iter().any(|runner| {
            known.is_some_and(|known| known.is_named(&runner.object.id.name))
                || brands
                    .iter()
                    .any(|brand| runner.portrait().resembles(brand))
        })
    }

    /// Whether this object of one of its types is the operator's to clean up. A chart may ship a type that others share.
    pub fn serves(&self, cx: &CachedContext<'a>, ties: &Ties, object: &'a Object) -> bool {
        if !is_within(ties.scope.as_ref(), object) {
            return false;
        }
        if self.runners.is_empty() || (ties.is_named && !names_its_controller(&ties.of.resource)) {
            return true;
        }
        // A finalizer of the type's own vendor does not say which controller added it.
        let is_telling = |finalizer: &&String| {
            Vendor::of_finalizer(finalizer)
                .is_some_and(|brand| !brand.covers_host(&ties.of.resource.group))
        };
        let mut signs = stated_controllers(cx, object);
        let finalizers = cx.foreign_finalizers(object);
        if signs.is_empty() && finalizers.iter().all(is_telling) {
            signs = finalizers;
        }
        signs.is_empty() || signs.iter().any(|name| self.answers_to(cx, object, name))
    }
    pub fn includes(&self, workload: &ObjectRef) -> bool {
        self.runners
            .iter()
            .any(|runner| runner.object.id.uid == workload.uid)
    }

    /// Whether all the custom types that it may write to are one vendor's.
    fn works_only_for(&self, cx: &CachedContext<'a>, vendor: &Vendor) -> bool {
        let rbac = &cx.controllers.survey().rbac;
        let roles = self
            .runners
            .iter()
            .flat_map(|runner| rbac.held_by(runner.account()));
        roles
            .flat_map(|(role, _)| controller::groups(role))
            .all(|group| vendor.covers_host(group))
    }

    /// `None` if nothing ties it to the type, or the type has no objects.
    fn ties(
        &self,
        cx: &CachedContext<'a>,
        census: &ClusterScan<'a>,
        of: &'a ApiType,
    ) -> Option<Ties<'a>> {
        let (survey, group) = (cx.controllers.survey(), &*of.resource.group);
        let writers = survey.rbac.writers(&of.resource, WRITE);
        let reach = |runner: &IndexedWorkload<'a>| {
            writers
                .grants(runner.account())
                .map(|grant| grant.reach)
                .max()
        };
        let own_reach = self.runners.iter().filter_map(|runner| reach(runner)).max();
        let crd = cx
            .view
            .list(&CRDS, None, Depth::Metadata)
            .named(&of.resource.to_string())
            .found();
        let shipped = self.release.is_some() && crd.and_then(Object::release) == self.release;
        let own_scope = scope(&writers, &self.runners);
        let vendor = Vendor::of_domain(group);
        let is_named = vendor.as_ref().is_some_and(|vendor| {
            self.runners
                .iter()
                .any(|runner| reach(runner).is_some() && runner.portrait().resembles(vendor))
        });
        let held: Vec<(&Object, &String)> = census
            .held
            .iter()
            .filter(|object| object.id.is(&of.resource) && is_within(own_scope.as_ref(), object))
            .flat_map(|object| {
                cx.foreign_finalizers(object)
                    .into_iter()
                    .map(|name| (*object, name))
            })
            .collect();
        if !shipped && !is_named && own_reach <= Some(RuleSpecificity::Broad) && held.is_empty() {
            return None;
        }
        // Another project's finalizer says nothing of whose the type is.
        let is_vendors = |finalizer: &str| {
            Vendor::of_finalizer(finalizer).is_some_and(|brand| brand.covers_host(group))
        };
        let has_own = held.iter().any(|(_, finalizer)| is_vendors(finalizer));
        let telling = held
            .iter()
            .filter(|(_, finalizer)| !has_own || is_vendors(finalizer));
        let mut handlers: BTreeSet<ObjectRef> = telling
            .flat_map(|(object, finalizer)| {
                cx.controllers.judge(object, finalizer).workloads().to_vec()
            })
            .collect();
        let unaccounted = !held.is_empty() && handlers.is_empty() && own_reach.is_some();
        let handles = handlers.iter().any(|workload| self.includes(workload));
        if !has_own {
            let objects = unless_excepted(cx, &of.resource, || {
                cx.view.list(&of.resource, None, Depth::Metadata)
            });
            let sample = objects
                .iter()
                .find(|object| is_within(own_scope.as_ref(), object))
                .or(objects.first());
            let by_group = cx.controllers.judge(
                &Object {
                    id: sample?.id.clone(),
                    ..Object::default()
                },
                group,
            );
            if !by_group.workloads().is_empty() {
                handlers = by_group.workloads().iter().cloned().collect();
            }
        }
        let keeps = own_reach >= Some(RuleSpecificity::Group)
            && vendor
                .as_ref()
                .is_some_and(|vendor| self.works_only_for(cx, vendor));
        let is_twin = |other: &&IndexedWorkload<'a>| {
            let resembles = |own: &&IndexedWorkload<'a>| {
                let is_sibling = own.object.id.ns() == other.object.id.ns()
                    && own.object.release() == other.object.release();
                !is_sibling
                    && repositories(own) == repositories(other)
                    && (own_reach > Some(RuleSpecificity::Broad)
                        || own.object.id.name == other.object.id.name)
            };
            let is_apart = own_scope
                .as_ref()
                .zip(scope(&writers, &[other]))
                .is_some_and(|(own, theirs)| own.is_disjoint(&theirs));
            !self.includes(&other.object.id)
                && !is_apart
                && own_reach.is_some()
                && reach(other) >= own_reach
                && self.runners.iter().any(resembles)
        };
        Some(Ties {
            of,
            shipped,
            claimed: shipped || is_named || keeps || (has_own && handles),
            leads_here: handlers.iter().any(|workload| self.includes(workload)),
            others: handlers
                .into_iter()
                .filter(|workload| !self.includes(workload))
                .collect(),
            twins: survey
                .runners
                .iter()
                .filter(is_twin)
                .map(|twin| twin.object.id.clone())
                .collect(),
            unaccounted,
            is_named,
            goes_with_release: shipped && !crd.is_some_and(Object::is_kept_by_helm),
            scope: own_scope,
        })
    }

    pub fn types(
        &self,
        cx: &CachedContext<'a>,
        census: &ClusterScan<'a>,
    ) -> Vec<(Ties<'a>, Whose)> {
        let custom = cx
            .view
            .discovery()
            .stored()
            .filter(|of| !is_built_in(&of.resource.group));
        let all: Vec<Ties> = custom.filter_map(|of| self.ties(cx, census, of)).collect();
        let has_types = all.iter().any(|ties| ties.claimed);
        let whose: Vec<Whose> = all
            .iter()
            .map(|ties| ties.whose(has_types, self.runners.is_empty()))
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
        match (self.leads_here, &self.others[..]) {
            _ if is_bare => Whose::Ours,
            _ if !self.twins.is_empty() => Whose::Shared(self.twins.clone()),
            (_, []) => Whose::Ours,
            // It is another program's, of the same project.
            (false, _) if !self.shipped => Whose::Foreign,
            _ => Whose::Shared(self.others.clone()),
        }
    }
}
