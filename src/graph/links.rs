//! Builds the graph from the objects that matter to a run. Only their owners are read on top of those:
//! an object that nothing of value hangs on changes no answer.

use std::collections::{BTreeMap, HashMap};

use super::{Graph, Link, Node, NodeData};
use crate::catalog::{Catalog, Relation};
use crate::model::resource::{CLAIMS, CRDS, NAMESPACES, NODES, STATEFUL_SETS};
use crate::model::{ApiType, Object, Owner, Reference, Template};
use crate::snapshot::{Depth, View};

/// A label with one of these in its key, and that ends in `name`, says what its object was made for.
const MADE_FOR: [&str; 5] = ["claim", "owner", "owning", "parent", "stack"];
/// Shorter words are the end of too many kinds.
const SHORTEST_KIND: usize = 5;

/// A graph under construction.
pub struct Builder<'a> {
    view: &'a View<'a>,
    catalog: &'a Catalog,
    graph: Graph<'a>,
    by_name: HashMap<(Option<&'a str>, &'a str), Vec<Node>>,
}

impl<'a> Builder<'a> {
    pub fn new(view: &'a View<'a>, catalog: &'a Catalog) -> Self {
        Self {
            view,
            catalog,
            graph: Graph::default(),
            by_name: HashMap::new(),
        }
    }

    /// Adds objects. Of two copies of one object, the first counts.
    pub fn add(&mut self, objects: impl IntoIterator<Item = &'a Object>) {
        for object in objects {
            let node = self.graph.entries.len();
            if *self.graph.by_uid.entry(&object.id.uid).or_insert(node) == node {
                self.graph.entries.push(NodeData {
                    object,
                    outgoing: Vec::new(),
                    incoming: Vec::new(),
                });
                self.by_name
                    .entry((object.id.ns(), &object.id.name))
                    .or_default()
                    .push(node);
            }
        }
    }

    pub fn objects(&self) -> impl Iterator<Item = &'a Object> {
        self.graph.objects()
    }

    /// Reads and adds the owners of what has been added, and theirs.
    pub fn add_owners(&mut self) {
        let mut types: BTreeMap<&str, Vec<&ApiType>> = BTreeMap::new();
        for of in self.view.discovery().stored() {
            types.entry(&of.kind).or_default().push(of);
        }
        let mut next = 0;
        while let Some(object) = self.graph.entries.get(next).map(|entry| entry.object) {
            next += 1;
            for owner in &object.owners {
                if !self.graph.by_uid.contains_key(owner.uid.as_str()) {
                    let mut candidates = types.get(owner.kind.as_str()).into_iter().flatten();
                    self.add(candidates.find_map(|of| self.read_owner(object, owner, of)));
                }
            }
        }
    }

    fn read_owner(&self, object: &Object, owner: &Owner, of: &ApiType) -> Option<&'a Object> {
        // The garbage collector ignores an owner in another namespace than its dependent's.
        let namespace = if of.namespaced {
            Some(object.id.ns()?)
        } else {
            None
        };
        let found = self
            .view
            .list(&of.resource, namespace, Depth::Metadata)
            .named(&owner.name)
            .found();
        found.filter(|found| found.id.uid == owner.uid)
    }

    /// Adds an edge to each object of this name that `fits`. One that was never added does not matter.
    pub fn link_named(
        &mut self,
        from: &Object,
        link: Link,
        namespace: Option<&str>,
        name: &str,
        fits: impl Fn(&Object) -> bool,
    ) {
        let Some(from) = self.graph.node(from) else {
            return;
        };
        for to in self.named(namespace, name, fits) {
            self.graph.join(from, link, to);
        }
    }

    pub fn link(&mut self, from: &Object, link: Link, to: &Object) {
        self.graph.link(from, link, to);
    }

    /// The objects of this name that are in this namespace or in none, and that `fits`.
    fn named(
        &self,
        namespace: Option<&str>,
        name: &str,
        fits: impl Fn(&Object) -> bool,
    ) -> Vec<Node> {
        let places = [None].into_iter().chain(namespace.map(Some));
        let nodes = places
            .filter_map(|place| self.by_name.get(&(place, name)))
            .flatten()
            .copied();
        nodes
            .filter(|node| fits(self.graph.entries[*node].object))
            .collect()
    }

    pub fn finish(mut self) -> Graph<'a> {
        for node in 0..self.graph.entries.len() {
            let object = self.graph.entries[node].object;
            self.link_owners(node, object);
            self.link_containers(node, object);
            self.link_storage(node, object);
            self.link_settings(node, object);
            self.link_stateful_set(node, object);
            let catalogued = self.link_by_catalog(node, object);
            self.link_references(node, object, &catalogued);
            self.link_labels(node, object);
        }
        self.link_ids();
        self.link_deleted_claims();
        self.graph
    }

    fn link_owners(&mut self, node: Node, object: &Object) {
        for owner in &object.owners {
            if is_part_of_node(object, owner) {
                continue;
            }
            let Some(&from) = self.graph.by_uid.get(owner.uid.as_str()) else {
                continue;
            };
            let link = if owner.controller == Some(true) {
                Link::Controls
            } else {
                Link::Owns
            };
            self.graph.join(from, link, node);
        }
    }

    fn link_containers(&mut self, node: Node, object: &Object) {
        let mut containers = Vec::new();
        if let Some(namespace) = object.id.ns() {
            containers.extend(self.named(None, namespace, |other| other.id.is(&NAMESPACES)));
        }
        if object.is_custom() {
            containers.extend(self.named(None, &object.id.resource.to_string(), |other| {
                other.id.is(&CRDS)
            }));
        }
        for container in containers {
            self.graph.join(container, Link::Contains, node);
        }
    }

    fn link_storage(&mut self, node: Node, object: &Object) {
        for name in object
            .template()
            .iter()
            .flat_map(|template| &template.claims)
        {
            for claim in self.named(object.id.ns(), name, |other| other.id.is(&CLAIMS)) {
                self.graph.join(node, Link::Uses, claim);
            }
        }
        // A Released volume may name a claim that has since been made again for another.
        if let Some(volume) = object
            .volume()
            .filter(|volume| volume.reclaims && volume.is_bound())
            && let Some(bound) = &volume.claim
        {
            for claim in self.named(Some(&bound.namespace), &bound.name, |other| {
                other.id.is(&CLAIMS)
            }) {
                self.graph.join(claim, Link::Reclaims, node);
            }
        }
    }

    fn link_settings(&mut self, node: Node, object: &Object) {
        for (resource, name) in object.template().into_iter().flat_map(Template::settings) {
            for setting in self.named(object.id.ns(), name, |other| other.id.is(resource)) {
                self.graph.join(node, Link::Reads, setting);
            }
        }
    }

    /// A StatefulSet calls the claims that it makes TEMPLATE-NAME-ORDINAL, and its pod template does not list them.
    fn link_stateful_set(&mut self, node: Node, claim: &Object) {
        if !claim.id.is(&CLAIMS) {
            return;
        }
        let Some((stem, ordinal)) = claim.id.name.rsplit_once('-') else {
            return;
        };
        if ordinal.parse::<u32>().is_err() {
            return;
        }
        // The template's name may have dashes too, so the set's name may begin after any of them.
        for (dash, _) in stem.match_indices('-') {
            let name = &stem[dash + 1..];
            for set in self.named(claim.id.ns(), name, |set| may_have_made(set, claim)) {
                self.graph.join(set, Link::Uses, node);
            }
        }
    }

    /// Returns the kinds that the catalog has spoken for.
    fn link_by_catalog(&mut self, node: Node, object: &'a Object) -> Vec<&'a str> {
        let mut kinds = Vec::new();
        for rule in self.catalog.links(object) {
            let Some(kind) = rule.kind(object) else {
                continue;
            };
            kinds.push(kind);
            let stated = rule
                .namespace_from
                .as_ref()
                .and_then(|path| object.at(path).first().copied());
            for name in object.at(&rule.name_from) {
                for other in self.named(stated.or(object.id.ns()), name, |other| {
                    other.id.kind == kind
                }) {
                    match rule.relation {
                        Relation::Takes => self.graph.join(node, Link::Cleans, other),
                        Relation::TakenBy => self.graph.join(other, Link::Cleans, node),
                        Relation::Needs => self.graph.join(node, Link::Uses, other),
                        Relation::None => {}
                    }
                }
            }
        }
        kinds
    }

    fn link_references(&mut self, node: Node, object: &Object, catalogued: &[&str]) {
        for reference in &object.references {
            let Reference::Named {
                kind,
                loose,
                namespace,
                name,
            } = reference
            else {
                continue;
            };
            let namespace = namespace.as_deref().or(object.id.ns());
            let mut others = self.named(namespace, name, |other| {
                is_called(other, kind) && !holds_everything(other)
            });
            if others.is_empty() && *loose && !names_a_setting(kind) {
                others = self.named(namespace, name, |other| {
                    other.is_custom() || other.id.is(&CLAIMS)
                });
            }
            for other in others {
                if !catalogued.contains(&self.graph.entries[other].object.id.kind.as_str()) {
                    self.graph.join(node, Link::Names, other);
                }
            }
        }
    }

    /// Labels such as `crossplane.io/claim-name` and `crossplane.io/claim-namespace`.
    fn link_labels(&mut self, node: Node, object: &Object) {
        for (key, name) in object.labels.iter() {
            let Some(stem) = key
                .strip_suffix("name")
                .filter(|stem| MADE_FOR.iter().any(|word| stem.contains(word)))
            else {
                continue;
            };
            let namespace = object.label(&format!("{stem}namespace")).or(object.id.ns());
            for other in self.named(namespace, name, |other| {
                other.is_custom() || other.id.resource.may_be_balancer()
            }) {
                self.graph.join(node, Link::MadeFor, other);
            }
        }
    }

    /// A cloud refuses to delete an address, a certificate or a security group that a load balancer uses.
    fn link_ids(&mut self) {
        let mut by_id: HashMap<&str, Vec<Node>> = HashMap::new();
        for (node, NodeData { object, .. }) in self.graph.entries.iter().enumerate() {
            if object.is_custom() && !object.id.resource.may_be_balancer() {
                for id in object
                    .outside
                    .iter()
                    .map(|outside| &outside.id)
                    .chain(object.identifiers.values())
                {
                    by_id.entry(id).or_default().push(node);
                }
            }
        }
        for node in 0..self.graph.entries.len() {
            for reference in &self.graph.entries[node].object.references {
                let Reference::Id(id) = reference else {
                    continue;
                };
                for &used in by_id.get(id.as_str()).into_iter().flatten() {
                    self.graph.join(node, Link::Uses, used);
                }
            }
        }
    }

    /// Some operators delete their claims by a label that is the object's name, or begins with it.
    fn link_deleted_claims(&mut self) {
        let catalog = self.catalog;
        for node in 0..self.graph.entries.len() {
            let claim = self.graph.entries[node].object;
            if !claim.id.is(&CLAIMS) {
                continue;
            }
            for (_, value) in claim.labels.iter() {
                let dashes = value.match_indices('-').map(|(dash, _)| dash);
                for end in dashes.chain([value.len()]) {
                    let name = &value[..end];
                    let takers =
                        self.named(claim.id.ns(), name, |other| deletes_claims(catalog, other));
                    for taker in takers {
                        self.graph.join(taker, Link::Cleans, node);
                    }
                }
            }
        }
    }
}

/// Whether this is a StatefulSet that wants pods, and whose pods' labels are on the claim.
fn may_have_made(set: &Object, claim: &Object) -> bool {
    set.id.is(&STATEFUL_SETS)
        && set
            .workload()
            .is_some_and(|facts| facts.desired > 0 && facts.template.labels.choose(&claim.labels))
}

fn deletes_claims(catalog: &Catalog, object: &Object) -> bool {
    object
        .finalizers
        .iter()
        .filter_map(|name| Some(catalog.lookup(name, object)?.entry))
        .any(|entry| entry.deletes_claims && !entry.keeps_on_purpose(object, None))
}

/// Whether a field of this name may hold the name of this object: `sourceclaim` and `claim` fit a claim.
fn is_called(object: &Object, word: &str) -> bool {
    let kind = object.id.kind.to_lowercase();
    let word = match word.strip_suffix('s') {
        Some(singular) if !kind.ends_with('s') => singular,
        _ => word,
    };
    word.ends_with(&kind) || (word.len() >= SHORTEST_KIND && kind.ends_with(word))
}

/// Naming a namespace, a CRD or a node says where something is, and ties it to nothing there.
fn holds_everything(object: &Object) -> bool {
    [&NAMESPACES, &CRDS, &NODES].contains(&&object.id.resource)
}

/// Whether a field of this name refers to credentials or settings, which are often not in the graph.
fn names_a_setting(word: &str) -> bool {
    ["secret", "config", "account", "key"]
        .iter()
        .any(|setting| word.contains(setting))
}

/// A mirror pod, a heartbeat Lease or a CSINode only describes its Node. Keeping their namespace keeps no machine.
fn is_part_of_node(object: &Object, owner: &Owner) -> bool {
    owner.kind == "Node"
        && !object.is_custom()
        && ["Pod", "Lease", "CSINode"].contains(&object.id.kind.as_str())
}
