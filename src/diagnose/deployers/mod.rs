//! GitOps objects, whose cleanup deletes what they deployed, in other namespaces too. Each product is one file.

mod argo;
mod deployer;
mod fleet;
mod flux;
mod inventory;

use deployer::Deployer;
pub use deployer::{Deployed, HoldBack};

use super::context::Context;
use crate::catalog::{Interests, Role};
use crate::model::Switch;
use crate::model::{NamespacedName, Object, Resource};

/// The first that knows an object speaks for it.
static DEPLOYERS: [&dyn Deployer; 4] = [&flux::Flux, &argo::ArgoCd, &fleet::Fleet, &inventory::Inventory];

fn field_names() -> impl Iterator<Item = (&'static str, &'static str)> {
    let groups = DEPLOYERS.iter().flat_map(|deployer| deployer.fields());
    groups.flat_map(|(group, paths)| paths.iter().map(move |path| (*group, *path)))
}

pub fn interests() -> Interests {
    Interests {
        fields: field_names().filter_map(|(group, path)| Some((group, path.to_owned().try_into().ok()?))).collect(),
        annotations: DEPLOYERS.iter().flat_map(|deployer| deployer.annotations()).copied().collect(),
    }
}

pub fn deployed(cx: &Context, object: &Object, finalizer: &str) -> Option<Deployed> {
    DEPLOYERS.iter().find_map(|deployer| deployer.deployed(cx, object, finalizer))
}

pub fn role(cx: &Context, object: &Object) -> Option<Role> {
    let catalogued =
        object.finalizers.iter().find_map(|finalizer| cx.settings.catalog.lookup(finalizer, object)?.entry.role);
    catalogued.or(DEPLOYERS.iter().any(|deployer| deployer.applies(object)).then_some(Role::Applier))
}

/// Something that the object's controller has set about deleting, and so waits for.
pub fn awaited<'a>(cx: &Context<'a>, object: &Object) -> Option<&'a Object> {
    DEPLOYERS.iter().find_map(|deployer| deployer.awaited(cx, object))
}

pub fn switch(object: &Object) -> Option<Switch> {
    DEPLOYERS.iter().find_map(|deployer| deployer.switch(object))
}

pub fn restores(parent: &Object, child: &Object) -> bool {
    parent.id.uid != child.id.uid && DEPLOYERS.iter().any(|deployer| deployer.restores(parent, child))
}

pub fn manager_outside(object: &Object, namespace: &str) -> Option<String> {
    DEPLOYERS.iter().find_map(|deployer| deployer.manager(object, namespace))
}

pub fn may_prune(resource: &Resource) -> bool {
    DEPLOYERS.iter().any(|deployer| deployer.may_prune(resource))
}

pub fn releases(cx: &Context) -> Vec<NamespacedName> {
    DEPLOYERS.iter().flat_map(|deployer| deployer.releases(cx)).collect()
}

pub fn have_marked(object: &Object) -> bool {
    DEPLOYERS.iter().any(|deployer| deployer.has_marked(object))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_parses() {
        assert_eq!(interests().fields.len(), field_names().count());
    }
}
