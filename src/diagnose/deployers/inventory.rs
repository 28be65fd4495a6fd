//! Any other object that keeps an inventory of what it applied. Nothing is known of how to hold it back.

use super::deployer::{Applied, Deployed, Deployer, HoldBack};
use crate::catalog::Role;
use crate::diagnose::context::Context;
use crate::model::{LeakClass, Object, Resource};

/// Entries of the form `namespace_name_group_kind`.
const IDS: &str = "status.inventory.entries[].id";
const FIELDS: &[&str] = &[
    IDS,
    "status.inventory[].{kind,namespace,name}",
    "status.inventory.items[].{kind,namespace,name}",
    "status.appliedResources[].{kind,namespace,name}",
];

/// The deployer for any product that is known only by an inventory in its status.
pub struct Inventory;

/// Turns `namespace_name_group_kind` into `kind/namespace/name`, the form of the other fields.
fn entry_of_id(id: &str) -> Option<String> {
    let (namespace, rest) = id.split_once('_')?;
    let kind = id.rsplit('_').next()?;
    let name = rest.rsplitn(3, '_').nth(2)?;
    Some(format!("{kind}/{namespace}/{name}"))
}

/// The kind and the path of each thing.
fn things(object: &Object) -> impl Iterator<Item = (String, String)> {
    let listed = FIELDS
        .iter()
        .filter(|path| **path != IDS)
        .flat_map(|path| object.values(path))
        .cloned();
    let entries = object
        .values(IDS)
        .iter()
        .map(|id| entry_of_id(id).unwrap_or_else(|| format!("object//{id}")))
        .chain(listed);
    entries.filter_map(|entry| {
        let (kind, path) = entry
            .split_once('/')
            .filter(|(kind, path)| !kind.is_empty() && !path.ends_with('/'))?;
        Some((kind.into(), path.trim_start_matches('/').into()))
    })
}

impl Deployer for Inventory {
    fn fields(&self) -> &'static [(&'static str, &'static [&'static str])] {
        &[("*", FIELDS)]
    }

    fn may_prune(&self, _: &Resource) -> bool {
        false
    }

    fn applies(&self, object: &Object) -> bool {
        things(object).next().is_some()
    }

    fn inventory(&self, object: &Object) -> Vec<Applied> {
        things(object)
            .map(|(kind, path)| Applied::at(&kind, &path))
            .collect()
    }

    fn prunes(&self, cx: &Context, object: &Object) -> bool {
        let mut deployed = object
            .finalizers
            .iter()
            .filter_map(|finalizer| self.deployed(cx, object, finalizer));
        deployed.any(|deployed| !deployed.things.is_empty())
    }

    fn deployed(&self, cx: &Context, object: &Object, finalizer: &str) -> Option<Deployed> {
        let entry = cx
            .settings
            .catalog
            .lookup(finalizer, object)
            .map(|known| known.entry);
        let does_other_work = entry.is_some_and(|entry| {
            entry.role != Some(Role::Applier) && entry.leak != LeakClass::Unknown
        });
        if does_other_work
            || !self.applies(object)
            || !cx
                .foreign_finalizers(object)
                .iter()
                .any(|name| *name == finalizer)
        {
            return None;
        }
        if entry.is_some_and(|entry| cx.keeps_on_purpose(entry, object)) {
            return Some(Deployed::default());
        }
        let mut deployed = Deployed {
            hold_back: HoldBack::Impossible,
            may_do_more: true,
            ..Deployed::default()
        };
        for (kind, path) in things(object) {
            deployed.note(
                &kind,
                &path,
                &format!("deployed by a {}", object.id.kind),
                object,
            );
        }
        deployed.beyond_reach.clone_from(&deployed.leaks);
        Some(deployed)
    }
}
