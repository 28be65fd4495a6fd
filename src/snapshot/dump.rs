//! Turns objects that somebody saved into a snapshot in which every list may be incomplete. Each is cut down as it is
//! read, so memory follows what is kept.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::facts::{items, text};
use super::listing::{Depth, ListScope, Listing};
use super::pick::pick;
use super::store::{Origin, Snapshot};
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

/// Stands for the name of a namespace of which only the status was pasted. No real one has capitals.
pub const UNNAMED: &str = "NAMESPACE";

/// An `apiVersion` and a kind.
type Kind = (String, String);
/// A namespace and a name.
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
    pub objects_seen: usize,
    /// Documents and items that were neither.
    pub skipped_documents: usize,
    pub repeated: usize,
    /// The first object that could not be understood, and why.
    pub fault: Option<String>,
}

/// Orders the copies of one object. A description has neither time nor version, and says less than any other copy.
fn recency(object: &Object) -> (Option<Timestamp>, Option<u64>, bool) {
    (
        object.created,
        object.resource_version.parse().ok(),
        object.is_deleting(),
    )
}

/// Returns whether there was a copy of the object already.
fn keep_newer(objects: &mut BTreeMap<Name, Object>, object: Object) -> bool {
    let name = (object.id.namespace.clone(), object.id.name.clone());
    let old = objects.get(&name);
    let is_repeated = old.is_some();
    if old.is_none_or(|old| recency(&object) >= recency(old)) {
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
            objects_seen: 0,
            skipped_documents: 0,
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
        self.objects_seen += other.objects_seen;
        self.skipped_documents += other.skipped_documents;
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
        let of_items = text(&list["kind"]).and_then(|kind| item_kind(&kind));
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
        let is_list = kind.ends_with("List") || (kind.is_empty() && !self.nameless.is_empty());
        if is_list && document.get("items").is_some() {
            self.objects_seen += usize::from(!kind.is_empty());
            let items = document["items"]
                .as_array_mut()
                .map(std::mem::take)
                .unwrap_or_default();
            for item in items {
                self.item(item);
            }
            return self.end_list(&document);
        }
        if let Some(namespace) = namespace_of_status(&document) {
            return self.add(namespace);
        }
        let is_named = !kind.is_empty() && document["metadata"]["name"].is_string();
        match text(&document["apiVersion"]) {
            Some(version) if is_named => self.add_object(true_kind(version, kind), &document),
            _ => self.skipped_documents += 1,
        }
    }

    fn add_object(&mut self, (version, kind): Kind, json: &Value) {
        self.objects_seen += 1;
        if kind == "CustomResourceDefinition" {
            self.note_plural(&json["spec"]);
        }
        let (of, objects) = self
            .objects
            .entry((group_of(&version).into(), kind.clone()))
            .or_insert_with(|| (guess_type(&version, &kind), BTreeMap::new()));
        match pick(json, of, &version, self.catalog) {
            Ok(object) => {
                of.namespaced |= object.id.namespace.is_some();
                self.repeated += usize::from(keep_newer(objects, object));
            }
            Err(error) => {
                if self.fault.is_none() {
                    let name = text(&json["metadata"]["name"]).unwrap_or_default();
                    self.fault = Some(format!("{kind} {name}: {error}"));
                }
            }
        }
    }

    fn note_plural(&mut self, crd_spec: &Value) {
        if let Some(group) = text(&crd_spec["group"])
            && let Some(kind) = text(&crd_spec["names"]["kind"])
            && let Some(plural) = text(&crd_spec["names"]["plural"])
        {
            self.plurals.insert((group, kind), plural);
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
            let objects = objects
                .into_values()
                .map(|object| complete_id(object, &of.resource))
                .collect();
            let partial = Failure::new(FailureKind::NotInFile, "the dump may not hold them all");
            let listing = Listing::new(ListScope::All, Depth::Full, objects, Some(partial));
            snapshot.add_listing(&of.resource, listing);
            types.push(of);
        }
        snapshot.discovery = Discovery::new(types, Vec::new());
        snapshot
    }
}

/// Makes a Namespace of a pasted `status:` block, or of what is inside one. Its conditions show what it is.
fn namespace_of_status(document: &Value) -> Option<Value> {
    let status = document.get("status").unwrap_or(document);
    let is_own = |condition: &&Value| {
        condition["type"]
            .as_str()
            .is_some_and(|name| name.starts_with("Namespace"))
    };
    let conditions: Vec<&Value> = items(&status["conditions"]).filter(is_own).collect();
    if conditions.is_empty()
        || (document["apiVersion"].is_string() && document["metadata"]["name"].is_string())
    {
        return None;
    }
    // The first conditions are written seconds after the deletion.
    let times = conditions
        .iter()
        .filter_map(|condition| condition["lastTransitionTime"].as_str()?.parse().ok());
    let deletion = times.min().unwrap_or_else(Timestamp::now);
    let name = text(&document["metadata"]["name"]).unwrap_or(UNNAMED.into());
    Some(
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "deletionTimestamp": deletion},
        "spec": {"finalizers": ["kubernetes"]}, "status": status}),
    )
}

/// `Pod` for `PodList`. A plain `List` does not say.
fn item_kind(list_kind: &str) -> Option<String> {
    list_kind
        .strip_suffix("List")
        .filter(|kind| !kind.is_empty())
        .map(String::from)
}

/// OpenShift shows its users each Namespace as a Project.
fn true_kind(version: String, kind: String) -> Kind {
    if version.starts_with("project.openshift.io/") && kind == "Project" {
        ("v1".into(), "Namespace".into())
    } else {
        (version, kind)
    }
}

/// A dump has no discovery. The plural stands unless a CRD declares another, and the objects show the scope.
fn guess_type(api_version: &str, kind: &str) -> ApiType {
    ApiType {
        resource: Resource::new(group_of(api_version), &plural(&kind.to_lowercase())),
        kind: kind.into(),
        api_versions: vec![api_version.into()],
        namespaced: false,
        deletable: true,
        aliases: Vec::new(),
    }
}

/// Objects are told apart by their uid, so one that was saved without it is given one.
fn complete_id(mut object: Object, resource: &Resource) -> Object {
    object.id.resource.clone_from(resource);
    if object.id.uid.is_empty() {
        object.id.uid = format!("{resource}/{}", object.id.path());
    }
    object
}
