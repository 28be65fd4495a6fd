//! Turns objects that somebody saved into a snapshot in which every list may be incomplete. Each is cut down as it is
//! read, so memory follows what is kept.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use super::facts::text;
use super::{Depth, Listing, Origin, Scope, Snapshot, pick};
use crate::catalog::Catalog;
use crate::model::resource::group_of;
use crate::model::text::plural;
use crate::model::{ApiType, Discovery, Failure, FailureKind, Object, Resource};

/// What a support bundle's objects are where they do not say, by the name of their file or folder.
const BUNDLED: [(&str, &str, &str); 11] = [
    ("namespaces", "v1", "Namespace"),
    ("nodes", "v1", "Node"),
    ("pods", "v1", "Pod"),
    ("services", "v1", "Service"),
    ("events", "v1", "Event"),
    ("pvcs", "v1", "PersistentVolumeClaim"),
    ("pvs", "v1", "PersistentVolume"),
    ("deployments", "apps/v1", "Deployment"),
    ("statefulsets", "apps/v1", "StatefulSet"),
    ("jobs", "batch/v1", "Job"),
    (
        "custom-resource-definitions",
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
    ),
];

/// An `apiVersion` and a kind.
type Kind = (String, String);
type Name = (Option<String>, String);

/// The objects that have been read from files so far.
pub(super) struct Dump<'c> {
    catalog: &'c Catalog,
    /// By group and kind.
    objects: BTreeMap<(String, String), (ApiType, BTreeMap<Name, Object>)>,
    /// The plurals that CRDs declare, likewise.
    plurals: BTreeMap<(String, String), String>,
    /// The items so far of a list that has not yet said what they are, as JSON.
    nameless: Vec<String>,
    /// What the items of the file in hand are, if nothing else says.
    by_default: Option<Kind>,
    /// How many objects and lists were met.
    pub met: usize,
    /// Documents and items that were neither.
    pub foreign: usize,
    pub repeated: usize,
    /// The first object that could not be understood, and why.
    pub fault: Option<String>,
}

fn is_newer(new: &Object, old: &Object) -> bool {
    let age = |object: &Object| {
        (
            object.created,
            object.resource_version.parse::<u64>().ok(),
            object.is_deleting(),
        )
    };
    // A description has neither time nor version, and says less than any other copy.
    age(new) >= age(old)
}

/// Returns whether there was a copy of the object already.
fn keep_newer(objects: &mut BTreeMap<Name, Object>, object: Object) -> bool {
    let name = (object.id.namespace.clone(), object.id.name.clone());
    let old = objects.get(&name);
    let is_repeated = old.is_some();
    if old.is_none_or(|old| is_newer(&object, old)) {
        objects.insert(name, object);
    }
    is_repeated
}

impl<'c> Dump<'c> {
    pub fn new(catalog: &'c Catalog) -> Self {
        Self {
            catalog,
            objects: BTreeMap::new(),
            plurals: BTreeMap::new(),
            nameless: Vec::new(),
            by_default: None,
            met: 0,
            foreign: 0,
            repeated: 0,
            fault: None,
        }
    }

    /// An empty one, for the objects of the file with this name.
    pub fn for_file(catalog: &'c Catalog, file: &str) -> Self {
        let folder = file
            .split_once("cluster-resources/")
            .and_then(|(_, rest)| rest.split(['/', '.']).next());
        let bundled = BUNDLED.iter().find(|(name, ..)| Some(*name) == folder);
        Self {
            by_default: bundled.map(|(_, version, kind)| ((*version).into(), (*kind).into())),
            ..Self::new(catalog)
        }
    }

    /// Adds what another file held.
    pub fn absorb(&mut self, other: Self) {
        self.met += other.met;
        self.foreign += other.foreign;
        self.repeated += other.repeated;
        self.plurals.extend(other.plurals);
        for (key, (of, objects)) in other.objects {
            let Some((known, kept)) = self.objects.get_mut(&key) else {
                self.objects.insert(key, (of, objects));
                continue;
            };
            known.namespaced |= of.namespaced;
            for object in objects.into_values() {
                self.repeated += usize::from(keep_newer(kept, object));
            }
        }
    }

    /// Takes one item of a list.
    pub fn item(&mut self, item: Value) {
        if item["kind"].is_null() && item["metadata"]["name"].is_string() {
            self.nameless.push(item.to_string());
        } else {
            self.add(item);
        }
    }

    /// The API server leaves the kind out of a typed list's items.
    fn end_list(&mut self, list: &Value) {
        let of_items = text(&list["kind"]).and_then(|kind| {
            Some(
                kind.strip_suffix("List")
                    .filter(|kind| !kind.is_empty())?
                    .to_owned(),
            )
        });
        let kind = text(&list["apiVersion"])
            .zip(of_items)
            .or(self.by_default.clone());
        for item in std::mem::take(&mut self.nameless) {
            let mut item: Value = serde_json::from_str(&item).unwrap_or_default();
            if let Some((version, kind)) = &kind {
                (item["apiVersion"], item["kind"]) =
                    (version.as_str().into(), kind.as_str().into());
            }
            self.add(item);
        }
    }

    /// Takes a whole document, or what is left of a list once its items have been taken.
    pub fn add(&mut self, mut document: Value) {
        // That is all that is left of a bare list.
        if document.is_null() {
            return self.end_list(&document);
        }
        let kind = text(&document["kind"]).unwrap_or_default();
        if document.get("items").is_some()
            && (kind.ends_with("List") || (kind.is_empty() && !self.nameless.is_empty()))
        {
            self.met += usize::from(!kind.is_empty());
            let items = document["items"]
                .as_array_mut()
                .map(std::mem::take)
                .unwrap_or_default();
            items.into_iter().for_each(|item| self.item(item));
            return self.end_list(&document);
        }
        match text(&document["apiVersion"])
            .filter(|_| !kind.is_empty() && document["metadata"]["name"].is_string())
        {
            // OpenShift shows its users each Namespace under this name.
            Some(version) if version.starts_with("project.openshift.io/") && kind == "Project" => {
                self.object(("v1".into(), "Namespace".into()), &document)
            }
            Some(version) => self.object((version, kind), &document),
            None => self.foreign += 1,
        }
    }

    fn object(&mut self, (version, kind): Kind, whole: &Value) {
        self.met += 1;
        let spec = &whole["spec"];
        if kind == "CustomResourceDefinition" {
            self.plurals.extend(
                text(&spec["group"])
                    .zip(text(&spec["names"]["kind"]))
                    .zip(text(&spec["names"]["plural"])),
            );
        }
        let group = group_of(&version);
        let (of, objects) = self
            .objects
            .entry((group.into(), kind.clone()))
            .or_insert_with(|| {
                let resource = Resource::new(group, &plural(&kind.to_lowercase()));
                let of = ApiType {
                    resource,
                    kind: kind.clone(),
                    api_versions: vec![version.clone()],
                    namespaced: false,
                    deletable: true,
                    aliases: Vec::new(),
                };
                (of, BTreeMap::new())
            });
        match pick(whole, of, &version, self.catalog) {
            Ok(object) => {
                of.namespaced |= object.id.namespace.is_some();
                self.repeated += usize::from(keep_newer(objects, object));
            }
            Err(error) => {
                _ = self.fault.get_or_insert_with(|| {
                    format!(
                        "{kind} {}: {error}",
                        text(&whole["metadata"]["name"]).unwrap_or_default()
                    )
                })
            }
        }
    }

    pub fn into_snapshot(self) -> Snapshot {
        let mut snapshot = Snapshot {
            origin: Origin::Dump,
            now: Timestamp::now(),
            ..Snapshot::default()
        };
        let mut types = Vec::new();
        for (key, (mut of, objects)) in self.objects {
            if let Some(declared) = self.plurals.get(&key) {
                of.resource = Resource::new(&key.0, declared);
            }
            let finish = |mut object: Object| {
                object.id.resource.clone_from(&of.resource);
                if object.id.uid.is_empty() {
                    object.id.uid = format!("{}/{}", of.resource, object.id.path());
                }
                object
            };
            let partial = Failure::new(FailureKind::NotInFile, "the dump may not hold them all");
            snapshot.add_listing(
                &of.resource,
                Listing::new(
                    Scope::All,
                    Depth::Full,
                    objects.into_values().map(finish).collect(),
                    Some(partial),
                ),
            );
            types.push(of);
        }
        snapshot.discovery = Discovery::new(types, Vec::new());
        snapshot
    }
}
