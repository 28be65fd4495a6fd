//! Turns `kubectl get -o json` or `-o yaml` output into a snapshot in which every list may be incomplete.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::facts::text;
use super::{Depth, Listing, Origin, Scope, Snapshot, pick};
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::input::Source;
use crate::model::resource::group_of;
use crate::model::{ApiType, Discovery, Failure, FailureKind, Resource, text::plural};

const HINT: &str = "--from takes a snapshot, or the output of `kubectl get -o json` or `-o yaml`";

/// Whole objects with the files that they came from, by group and kind.
#[derive(Default)]
pub(super) struct Dump {
    objects: BTreeMap<(String, String), Vec<(String, Value)>>,
    lists: usize,
}

impl Dump {
    pub fn add(&mut self, source: &Source, mut document: Value) -> Result<()> {
        if let Value::Array(items) = document {
            return items.into_iter().try_for_each(|item| self.add(source, item));
        }
        let (Some(kind), Some(api_version)) = (text(&document["kind"]), text(&document["apiVersion"])) else {
            return Err(source.error("holds something without a kind and an apiVersion").hint(HINT));
        };
        let (Some(item_kind), Some(items)) = (kind.strip_suffix("List"), document.get_mut("items")) else {
            let key = (group_of(&api_version).to_owned(), kind);
            self.objects.entry(key).or_default().push((source.name.clone(), document));
            return Ok(());
        };
        self.lists += 1;
        for mut item in items.as_array_mut().map(std::mem::take).unwrap_or_default() {
            // The API server leaves these out of a typed list's items.
            if let Some(item) = item.as_object_mut() {
                item.entry("kind").or_insert(item_kind.into());
                item.entry("apiVersion").or_insert(api_version.as_str().into());
            }
            self.add(source, item)?;
        }
        Ok(())
    }

    /// The plural from the type's CRD if that was dumped too, or else the usual one.
    fn resource(&self, group: &str, kind: &str) -> Resource {
        let crds = self.objects.get(&("apiextensions.k8s.io".into(), "CustomResourceDefinition".into()));
        let mut specs = crds.into_iter().flatten().map(|(_, crd)| &crd["spec"]);
        let spec = specs.find(|spec| spec["group"] == group && spec["names"]["kind"] == kind);
        let declared = spec.and_then(|spec| text(&spec["names"]["plural"]));
        Resource::new(group, &declared.unwrap_or_else(|| plural(&kind.to_lowercase())))
    }

    pub fn into_snapshot(self, path: &Path, catalog: &Catalog) -> Result<Snapshot> {
        if self.objects.is_empty() && self.lists == 0 {
            return Err(Error::new(format!("{} holds no Kubernetes objects", path.display())).hint(HINT));
        }
        let mut snapshot = Snapshot { origin: Origin::Dump, now: Timestamp::now(), ..Snapshot::default() };
        let mut types = Vec::new();
        for ((group, kind), wholes) in &self.objects {
            let of = ApiType {
                resource: self.resource(group, kind),
                kind: kind.clone(),
                api_versions: wholes.first().and_then(|(_, whole)| text(&whole["apiVersion"])).into_iter().collect(),
                namespaced: wholes.iter().any(|(_, whole)| text(&whole["metadata"]["namespace"]).is_some()),
                deletable: true,
                aliases: Vec::new(),
            };
            let objects = wholes.iter().map(|(file, whole)| {
                let name = text(&whole["metadata"]["name"]).unwrap_or_else(|| "without a name".into());
                let mut object = pick(whole, &of, whole["apiVersion"].as_str().unwrap_or_default(), catalog)
                    .map_err(|error| Error::new(format!("{file}: {kind} {name}: {error}")).hint(HINT))?;
                if object.id.uid.is_empty() {
                    object.id.uid = format!("{}/{}", of.resource, object.id.path());
                }
                Ok(object)
            });
            let partial = Failure::new(FailureKind::NotInFile, "the dump may not hold them all");
            let listing = Listing::new(Scope::All, Depth::Whole, objects.collect::<Result<_>>()?, Some(partial));
            snapshot.add_listing(&of.resource, listing);
            types.push(of);
        }
        snapshot.discovery = Discovery::new(types, Vec::new());
        Ok(snapshot)
    }
}
