//! What unwedge knows about other projects, kept as data: their finalizers, and the namespaces that they own.
//!
//! Here are the formats of catalog and rules files, the built-in files, and the lookups in them. What follows from an
//! entry is for `graph` and `diagnose` to decide.

mod files;
mod finalizers;
mod format;
mod links;
mod lookups;
mod pattern;
mod rules;
mod setting;

use std::cell::RefCell;
use std::collections::BTreeMap;

pub use files::CatalogFile;
use files::layered;
pub use finalizers::{Controller, Entry, Holds, Known, Role, Runs};
pub use links::{LinkRule, Relation};
pub use lookups::{Cloud, Lookup, Lookups, Origins, Portion, Question, StandsFor};
pub use rules::Rule;

use crate::error::Result;
use crate::model::{FieldPath, Object, Resource, resource};

/// In the order in which they are searched.
const BUILT_IN: [&str; 5] = [
    include_str!("finalizers/kubernetes.yaml"),
    include_str!("finalizers/cloud.yaml"),
    include_str!("finalizers/data.yaml"),
    include_str!("finalizers/platform.yaml"),
    include_str!("finalizers/patterns.yaml"),
];

/// What the code for particular products needs kept of the objects that are read.
#[derive(Clone, Default)]
pub struct Interests {
    /// Each with the API group whose objects have it, or `*` for any custom object with a finalizer.
    pub fields: Vec<(&'static str, FieldPath)>,
    /// The prefixes of annotations.
    pub annotations: Vec<&'static str>,
}

/// The built-in catalog and rules, with the user's own in front of them.
pub struct Catalog {
    /// The user's own, the weakest first.
    pub files: Vec<CatalogFile>,
    rule_files: Vec<CatalogFile>,
    pub controllers: Vec<Controller>,
    pub rules: Vec<Rule>,
    pub interests: Interests,
    /// The annotations with which a pod holds a drain.
    pub drain_marks: Vec<String>,
    /// The paths that show what an object of each type holds up.
    awaited: BTreeMap<Resource, Vec<FieldPath>>,
    /// The positions of the controllers that have links or leave a trail.
    linking: Vec<usize>,
    /// The annotations of a namespace that its objects inherit settings from.
    inherited: Vec<pattern::Pattern>,
    /// The entries whose pattern fits a finalizer, as positions of controller and entry. Matching them all is slow.
    fitting: RefCell<BTreeMap<String, Vec<(usize, usize)>>>,
}

fn entries(controllers: &[Controller]) -> impl Iterator<Item = &Entry> {
    controllers
        .iter()
        .flat_map(|controller| &controller.finalizers)
}

fn awaited_paths(controllers: &[Controller]) -> BTreeMap<Resource, Vec<FieldPath>> {
    let mut awaited: BTreeMap<Resource, Vec<FieldPath>> = BTreeMap::new();
    for wait in entries(controllers).flat_map(|entry| &entry.waits_for) {
        let paths = awaited.entry(wait.resource.clone()).or_default();
        paths.extend(wait.paths().cloned());
    }
    awaited
}

fn linking_positions(controllers: &[Controller]) -> Vec<usize> {
    let mut positions = Vec::new();
    for (position, controller) in controllers.iter().enumerate() {
        if !controller.links.is_empty() || controller.trails.is_some() {
            positions.push(position);
        }
    }
    positions
}

fn inherited_annotations(controllers: &[Controller]) -> Vec<pattern::Pattern> {
    // A namespace is read before the groups of its objects are known, so any group must match.
    entries(controllers)
        .flat_map(Entry::settings)
        .filter_map(|setting| setting.inherits.as_ref())
        .map(|key| key.replace("{group}", "*").into())
        .collect()
}

impl Catalog {
    pub fn load(
        files: &[CatalogFile],
        rule_files: &[CatalogFile],
        interests: Interests,
    ) -> Result<Self> {
        let catalogs: Vec<finalizers::File> = layered(files, &BUILT_IN)?;
        let rules: Vec<rules::File> = layered(rule_files, &[include_str!("rules.yaml")])?;
        let controllers: Vec<Controller> = catalogs
            .into_iter()
            .flat_map(|file| file.controllers)
            .collect();
        Ok(Self {
            files: files.to_vec(),
            rule_files: rule_files.to_vec(),
            awaited: awaited_paths(&controllers),
            linking: linking_positions(&controllers),
            inherited: inherited_annotations(&controllers),
            drain_marks: controllers
                .iter()
                .flat_map(|controller| controller.drain_held_by.clone())
                .collect(),
            controllers,
            rules: rules.into_iter().flat_map(|file| file.rules).collect(),
            interests,
            fitting: RefCell::default(),
        })
    }

    /// The same with the files that came with a cluster or a snapshot. `None` if they add nothing.
    pub fn with(&self, found: &[CatalogFile]) -> Result<Option<Self>> {
        let files = files::merged(&self.files, found);
        if files == self.files {
            return Ok(None);
        }
        Self::load(&files, &self.rule_files, self.interests.clone()).map(Some)
    }

    /// The first entry for this finalizer on this kind of object.
    pub fn lookup(&self, finalizer: &str, object: &Object) -> Option<Known<'_>> {
        let mut fitting = self.fitting.borrow_mut();
        if !fitting.contains_key(finalizer) {
            fitting.insert(finalizer.into(), self.positions_for(finalizer));
        }
        fitting.get(finalizer)?.iter().find_map(|(outer, inner)| {
            let controller = self.controllers.get(*outer)?;
            let entry = controller
                .finalizers
                .get(*inner)
                .filter(|entry| entry.covers(&object.id))?;
            Some(Known { controller, entry })
        })
    }

    /// The positions of controller and entry, for each entry whose pattern fits the finalizer.
    fn positions_for(&self, finalizer: &str) -> Vec<(usize, usize)> {
        let mut positions = Vec::new();
        for (outer, controller) in self.controllers.iter().enumerate() {
            for (inner, entry) in controller.finalizers.iter().enumerate() {
                if entry.is_for(finalizer) {
                    positions.push((outer, inner));
                }
            }
        }
        positions
    }

    /// The controllers that have links or leave a trail.
    pub fn linking(&self) -> impl Iterator<Item = &Controller> {
        self.linking
            .iter()
            .filter_map(|position| self.controllers.get(*position))
    }

    /// The links that this object may have.
    pub fn links(&self, object: &Object) -> impl Iterator<Item = &LinkRule> {
        self.linking()
            .flat_map(|controller| &controller.links)
            .filter(|rule| rule.applies_to(object))
    }

    /// Whether objects take a setting from this annotation of their namespace.
    pub fn is_inherited(&self, annotation: &str) -> bool {
        pattern::any_matches(&self.inherited, annotation)
    }

    /// The paths whose values must be kept when this object is read whole.
    pub fn paths(&self, object: &Object) -> Vec<&FieldPath> {
        let entries = object
            .finalizers
            .iter()
            .filter_map(|finalizer| self.lookup(finalizer, object));
        let mut paths: Vec<_> = entries.flat_map(|known| known.entry.paths()).collect();
        let own = &*object.id.resource.group;
        let is_held = !object.finalizers.is_empty() && !resource::is_built_in(own);
        let fields = self
            .interests
            .fields
            .iter()
            .filter(|(group, _)| *group == own || (*group == "*" && is_held));
        paths.extend(fields.map(|(_, path)| path));
        paths.extend(self.links(object).flat_map(LinkRule::paths));
        if object.id.resource.may_be_balancer() {
            paths.extend(
                self.linking()
                    .flat_map(|controller| &controller.trails)
                    .flat_map(|trail| &trail.ids),
            );
        }
        paths.extend(self.awaited.get(&object.id.resource).into_iter().flatten());
        for owner in self.rules.iter().flat_map(|rule| &rule.owners) {
            if owner.resource == object.id.resource {
                paths.extend(&owner.claims);
            }
        }
        if object.id.is(&resource::NAMESPACES) {
            paths.extend(self.rules.iter().flat_map(Rule::namespace_paths));
        }
        paths
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Source;
    use crate::model::{LeakClass, ObjectRef, Resource};

    fn class(finalizer: &str, group: &str, kind: &str) -> Option<(String, LeakClass)> {
        let object = Object {
            id: ObjectRef::unread(&Resource::new(group, "x"), kind, "x"),
            ..Object::default()
        };
        let catalog = Catalog::load(&[], &[], Interests::default()).unwrap();
        catalog
            .lookup(finalizer, &object)
            .map(|known| (known.controller.owner.clone(), known.entry.leak))
    }

    #[test]
    fn entries_are_keyed_by_finalizer_and_kind() {
        let flux = |group: &str, kind| {
            class(
                "finalizers.fluxcd.io",
                &format!("{group}.toolkit.fluxcd.io"),
                kind,
            )
        };
        assert_eq!(
            flux("kustomize", "Kustomization"),
            Some(("Flux".into(), LeakClass::InCluster))
        );
        assert_eq!(
            flux("source", "GitRepository"),
            Some(("Flux".into(), LeakClass::None))
        );
        assert_eq!(class("acme.test/cleanup", "acme.test", "Widget"), None);
    }

    #[test]
    fn patterns_match_and_storage_defaults_to_data() {
        let leak = |finalizer, group, kind| class(finalizer, group, kind).map(|(_, leak)| leak);
        assert_eq!(
            leak(
                "finalizers.s3.services.k8s.aws/Bucket",
                "s3.services.k8s.aws",
                "Bucket"
            ),
            Some(LeakClass::External)
        );
        assert_eq!(
            leak("cephnfs.ceph.rook.io", "ceph.rook.io", "CephNFS"),
            Some(LeakClass::Data)
        );
        assert_eq!(
            leak("longhorn.io", "longhorn.io", "Volume"),
            Some(LeakClass::Data)
        );
        assert_eq!(leak("orphan", "", "ConfigMap"), Some(LeakClass::Data));
    }

    #[test]
    fn no_built_in_entry_hides_behind_an_earlier_one() {
        let catalog = Catalog::load(&[], &[], Interests::default()).unwrap();
        let owners: std::collections::BTreeSet<_> = catalog
            .controllers
            .iter()
            .map(|controller| &controller.owner)
            .collect();
        assert!(owners.len() >= 120, "{}", owners.len());
        for entry in catalog
            .controllers
            .iter()
            .flat_map(|controller| &controller.finalizers)
        {
            let example = |pattern: &pattern::Pattern| pattern.text.replace(['*', '?'], "x");
            let group = entry.groups.first().map_or("other.test".into(), example);
            let kind = entry.kinds.first().map_or("Other", String::as_str);
            let object = Object {
                id: ObjectRef::unread(&Resource::new(&group, "x"), kind, "x"),
                ..Object::default()
            };
            let first = catalog.lookup(&example(&entry.name), &object).unwrap();
            assert!(
                std::ptr::eq(first.entry, entry),
                "{entry:?} is hidden by {}",
                first.controller.owner
            );
        }
    }

    #[test]
    fn a_malformed_file_is_refused_with_its_line() {
        let head = "format: 1\ncontrollers:\n- owner: A\n  finalizers:\n  - name: a.test/x\n";
        for tail in [
            "    leak: huge\n",
            "    leeks: data\n",
            "    ids: [data.password]\n",
            "    unless: [{path: spec.a}]\n",
            "    retain: {path: 'spec.a[]', value: b}\n",
        ] {
            let source = Source::built_in("f", &format!("{head}{tail}"));
            let error = source.yaml::<finalizers::File>().err().unwrap();
            assert!(error.message.starts_with("f, line 6:"), "{}", error.message);
        }
    }
}
