//! The model's etcd: objects by path, with uids, versions, finalizers and deletion as Kubernetes has them.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::catalog::Catalog;
use crate::model::{Object, Resource};
use crate::snapshot::pick;
use crate::testing::fixture::{Value, json, path, type_of, with};

/// One object, both as JSON and decoded.
pub struct Stored {
    pub whole: Value,
    pub object: Object,
}

/// Every object of the model, by its path.
pub struct Store<'a> {
    catalog: &'a Catalog,
    objects: BTreeMap<String, Stored>,
    pub revision: u64,
    /// Each revision's path, and what it put there.
    history: Vec<(String, Option<Value>)>,
    keeps_history: bool,
}

impl<'a> Store<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self {
            catalog,
            objects: BTreeMap::new(),
            revision: 0,
            history: Vec::new(),
            keeps_history: false,
        }
    }

    pub fn with_history(catalog: &'a Catalog) -> Self {
        Self {
            keeps_history: true,
            ..Self::new(catalog)
        }
    }

    /// Every object as it was at a revision.
    pub fn at(&self, revision: u64) -> impl Iterator<Item = &Value> {
        let changes = self.history.iter().take(revision as usize);
        let latest: BTreeMap<&String, &Option<Value>> =
            changes.map(|(path, whole)| (path, whole)).collect();
        latest.into_values().flatten()
    }

    /// Every version that was stored after a revision.
    pub fn since(&self, revision: u64) -> impl Iterator<Item = &Value> {
        self.history
            .iter()
            .skip(revision as usize)
            .filter_map(|(_, whole)| whole.as_ref())
    }

    pub fn get(&self, path: &str) -> Option<&Stored> {
        self.objects.get(path)
    }

    pub fn has(&self, path: &str) -> bool {
        self.objects.contains_key(path)
    }

    pub fn all(&self) -> impl Iterator<Item = (&String, &Object)> {
        self.objects
            .iter()
            .map(|(path, stored)| (path, &stored.object))
    }

    pub fn of<'s>(
        &'s self,
        resource: &'s Resource,
    ) -> impl Iterator<Item = (&'s String, &'s Object)> {
        self.all().filter(move |(_, object)| object.id.is(resource))
    }

    pub fn inside(&self, namespace: &str) -> Vec<String> {
        self.all()
            .filter(|(_, object)| object.id.ns() == Some(namespace))
            .map(|(path, _)| path.clone())
            .collect()
    }

    pub fn create(&mut self, manifest: Value) {
        let uid = format!("uid-{}", self.revision);
        self.put(
            &path(&manifest),
            with(manifest, json!({"metadata": {"uid": uid}})),
        );
    }

    /// Stores a new version, or ends an object that is deleted and that nothing holds.
    pub fn put(&mut self, path: &str, mut whole: Value) -> Value {
        self.revision += 1;
        whole["metadata"]["resourceVersion"] = self.revision.to_string().into();
        let of = type_of(&whole);
        let object = pick(&whole, &of, of.api_version(), self.catalog).unwrap();
        if object.is_deleting()
            && object.finalizers.is_empty()
            && object.spec_finalizers().is_none_or(Vec::is_empty)
        {
            self.objects.remove(path);
        } else {
            self.objects.insert(
                path.into(),
                Stored {
                    whole: whole.clone(),
                    object,
                },
            );
        }
        if self.keeps_history {
            self.history
                .push((path.into(), self.has(path).then(|| whole.clone())));
        }
        whole
    }

    pub fn patch(&mut self, path: &str, patch: Value) {
        if let Some(stored) = self.objects.get(path) {
            self.put(path, with(stored.whole.clone(), patch));
        }
    }

    pub fn delete(&mut self, path: &str, now: Timestamp) {
        if self
            .objects
            .get(path)
            .is_some_and(|stored| !stored.object.is_deleting())
        {
            self.patch(
                path,
                json!({"metadata": {"deletionTimestamp": Timestamp::from_second(now.as_second()).unwrap()}}),
            );
        }
    }

    pub fn erase(&mut self, path: &str) {
        self.objects.remove(path);
    }
}
