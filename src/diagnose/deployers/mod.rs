//! GitOps objects, whose cleanup deletes what they deployed, in other namespaces too. Each product is one file.
//!
//! All that is known about a product's fields and habits belongs here, behind `Deployer`. The functions below ask each
//! product in turn. Whether to hold an object back is decided in `diagnose::hold_back`.

mod argo;
mod deployer;
mod fleet;
mod flux;
mod inventory;

use std::collections::BTreeMap;

use deployer::{Applied, Deployer};
pub use deployer::{Deployed, HoldBack};

use crate::catalog::Role;
use crate::diagnose::context::Context;
use crate::graph::{Builder, Link};
use crate::model::resource::NAMESPACES;
use crate::model::{AutoSync, NamespacedName, Object, Resource, Switch};

/// The first that knows an object speaks for it.
static DEPLOYERS: [&dyn Deployer; 4] = [
    &flux::Flux,
    &argo::ArgoCd,
    &fleet::Fleet,
    &inventory::Inventory,
];

/// The paths that the deployers read, by API group.
pub fn fields() -> impl Iterator<Item = &'static (&'static str, &'static [&'static str])> {
    DEPLOYERS.iter().flat_map(|deployer| deployer.fields())
}

/// The prefixes of the annotations that they read.
pub fn annotations() -> Vec<&'static str> {
    DEPLOYERS
        .iter()
        .flat_map(|deployer| deployer.annotations())
        .copied()
        .collect()
}

/// What this finalizer would delete, if it is a deployer's.
pub fn deployed(cx: &Context, object: &Object, finalizer: &str) -> Option<Deployed> {
    DEPLOYERS
        .iter()
        .find_map(|deployer| deployer.deployed(cx, object, finalizer))
}

/// Its part in GitOps: by the catalog, or else by whether it applies anything.
pub fn role(cx: &Context, object: &Object) -> Option<Role> {
    let catalogued = object
        .finalizers
        .iter()
        .find_map(|finalizer| cx.settings.catalog.lookup(finalizer, object)?.entry.role);
    if catalogued.is_some() {
        return catalogued;
    }
    let applies = DEPLOYERS.iter().any(|deployer| deployer.applies(object));
    applies.then_some(Role::Applier)
}

/// Something that the object's controller has set about deleting, and so waits for.
pub fn awaited<'a>(cx: &Context<'a>, object: &Object) -> Option<&'a Object> {
    DEPLOYERS
        .iter()
        .find_map(|deployer| deployer.awaited(cx, object))
}

/// The field that stops it from applying anything.
pub fn switch(object: &Object) -> Option<Switch> {
    DEPLOYERS
        .iter()
        .find_map(|deployer| deployer.switch(object))
}

/// How else to stop it, where that field would hold a deletion.
pub fn auto_sync(object: &Object) -> Option<AutoSync> {
    DEPLOYERS
        .iter()
        .find_map(|deployer| deployer.auto_sync(object))
}

/// Whether it could give another such object its automatic sync back. `goes_on` says that it is not to be stopped.
pub fn may_enable_sync(object: &Object, goes_on: bool) -> bool {
    DEPLOYERS
        .iter()
        .any(|deployer| deployer.may_enable_sync(object, goes_on))
}

/// The annotation that a person must set before this finalizer's cleanup goes on.
pub fn awaits_approval(object: &Object, finalizer: &str) -> Option<&'static str> {
    DEPLOYERS
        .iter()
        .find_map(|deployer| deployer.awaits_approval(object, finalizer))
}

/// Whether it would undo holding back another such object that it made.
pub fn restores(object: &Object) -> bool {
    DEPLOYERS.iter().any(|deployer| deployer.restores(object))
}

/// Links each deployer to its inventory. Where `is_partial`, an entry that is not in the graph may yet exist, so a
/// protected namespace stands in for what it holds.
pub fn link(cx: &Context, builder: &mut Builder, is_partial: bool) {
    let objects: Vec<&Object> = builder.objects().collect();
    let mut releases: BTreeMap<NamespacedName, Vec<&Object>> = BTreeMap::new();
    for &object in &objects {
        if let Some(release) = object.release() {
            releases.entry(release).or_default().push(object);
        }
    }
    for object in objects.into_iter().filter(|object| object.is_custom()) {
        let Some(deployer) = DEPLOYERS.iter().find(|deployer| deployer.applies(object)) else {
            continue;
        };
        let prunes = deployer.prunes(cx, object);
        for applied in deployer.inventory(object) {
            match &applied {
                Applied::Object {
                    kind,
                    namespace,
                    name,
                } => {
                    let namespace = namespace.as_deref();
                    if deployer.restores(object) {
                        builder.link_named(object, Link::Restores, namespace, name, |child| {
                            child.id.kind == *kind && deployer.restores(child)
                        });
                    }
                    if prunes {
                        builder.link_named(object, Link::Deploys, namespace, name, |found| {
                            found.id.kind == *kind && !deployer.spares(object, found)
                        });
                    }
                }
                Applied::Release(release) => {
                    for found in releases.get(release).into_iter().flatten() {
                        if prunes && !deployer.spares(object, found) {
                            builder.link(object, Link::Deploys, found);
                        }
                    }
                }
            }
            if let Some(namespace) = applied.namespace()
                && prunes
                && is_partial
            {
                builder.link_named(object, Link::Deploys, None, namespace, |found| {
                    found.id.is(&NAMESPACES) && found.is_protected()
                });
            }
        }
    }
}

/// The namespaces in which deleting this object would delete something.
pub fn pruned_namespaces(cx: &Context, object: &Object) -> Vec<String> {
    let deployer = DEPLOYERS
        .iter()
        .find(|deployer| object.is_custom() && deployer.applies(object));
    let Some(deployer) = deployer.filter(|deployer| deployer.prunes(cx, object)) else {
        return Vec::new();
    };
    let inventory = deployer.inventory(object);
    inventory
        .iter()
        .filter_map(Applied::namespace)
        .map(String::from)
        .collect()
}

/// Names the GitOps object outside `namespace` that would put this one back.
pub fn manager_outside(object: &Object, namespace: &str) -> Option<String> {
    DEPLOYERS
        .iter()
        .find_map(|deployer| deployer.manager(object, namespace))
}

/// Whether deleting an object of this type may delete things in other namespaces.
pub fn may_prune(resource: &Resource) -> bool {
    DEPLOYERS
        .iter()
        .any(|deployer| deployer.may_prune(resource))
}

/// The Helm releases that GitOps objects say they installed.
pub fn releases(cx: &Context) -> Vec<NamespacedName> {
    DEPLOYERS
        .iter()
        .flat_map(|deployer| deployer.releases(cx))
        .collect()
}

/// Whether a Helm record, or something that a release holds, bears a deployer's mark.
pub fn have_marked(object: &Object) -> bool {
    DEPLOYERS.iter().any(|deployer| deployer.has_marked(object))
}
