//! Lists the objects that a rescue looks at. It begins with the subject and the volumes, and is then widened.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;
use tokio::time::sleep;

use crate::catalog::Catalog;
use crate::cluster::{Archive, Query};
use crate::diagnose::rescue::{Item, Present, Saved, Subject};
use crate::error::Result;
use crate::model::resource::{CLAIMS, EVENTS, NAMESPACES, PODS, SECRETS, VOLUMES, is_built_in};
use crate::model::{ApiType, Discovery, Failure, FailureKind, HELD_ANNOTATION, Resource};
use crate::snapshot::Depth;

/// How often a look is repeated that meets a failure which may pass.
const RETRIES: usize = 3;

/// What a look lists.
pub struct Reader {
    subject: Subject,
    /// Whether a Secret comes with its values.
    reads_secrets: bool,
    /// Listed in the namespace.
    inside: Vec<ApiType>,
    /// Listed across the cluster, for what the subject owns or is owned by, and what its objects stand for.
    outside: Vec<ApiType>,
    /// The uid of the old namespace, and those of the owners of its objects.
    related: BTreeSet<String>,
    /// The server's revision at the last look.
    pub revision: Option<u64>,
}

/// What one type's list gave.
pub type Listing<'a> = (&'a ApiType, Result<Vec<Item>, Failure>);

pub fn namespaces() -> ApiType {
    ApiType::core(&NAMESPACES, "Namespace", false)
}

pub fn claims() -> ApiType {
    ApiType::core(&CLAIMS, "PersistentVolumeClaim", true)
}

pub fn volumes() -> ApiType {
    ApiType::core(&VOLUMES, "PersistentVolume", false)
}

/// The types that a namespace is saved by.
pub fn contents(discovery: &Discovery) -> impl Iterator<Item = &ApiType> {
    discovery
        .stored()
        .filter(|of| of.namespaced && of.resource != EVENTS)
}

pub fn is_custom(of: &ApiType) -> bool {
    !is_built_in(&of.resource.group)
}

impl Reader {
    pub fn new(subject: &Subject, reads_secrets: bool) -> Self {
        Self {
            subject: subject.clone(),
            reads_secrets,
            inside: Vec::from_iter(subject.claim.is_some().then(claims)),
            outside: Vec::new(),
            related: BTreeSet::new(),
            revision: None,
        }
    }

    /// Adds the types whose objects may have a policy that keeps their data. Returns whether there are any.
    pub fn add_custom_contents(&mut self, discovery: &Discovery) -> bool {
        self.inside = contents(discovery)
            .filter(|of| is_custom(of))
            .cloned()
            .collect();
        !self.inside.is_empty()
    }

    /// Adds the types that such objects may stand for, such as a snapshot's content.
    pub fn add_custom_elsewhere(&mut self, discovery: &Discovery) {
        self.outside = discovery
            .stored()
            .filter(|of| is_custom(of) && !of.namespaced)
            .cloned()
            .collect();
    }

    pub fn add_everything(&mut self, discovery: &Discovery, saved: &Saved, present: &Present) {
        self.inside = contents(discovery).cloned().collect();
        let own = [&VOLUMES, &EVENTS, &PODS];
        self.outside = discovery
            .stored()
            .filter(|of| !own.contains(&&of.resource))
            .cloned()
            .collect();
        for item in saved.items.values().chain(present.items.values()) {
            let object = &item.object;
            self.related
                .extend(object.id.is(&NAMESPACES).then(|| object.id.uid.clone()));
            self.related
                .extend(object.owners.iter().map(|owner| owner.uid.clone()));
        }
    }

    /// Leaves out the types that have shown nothing, and that nothing is to be made of.
    pub fn narrow(&mut self, saved: &Saved, present: &Present) {
        let (mut inside, mut outside) = (BTreeSet::new(), BTreeSet::new());
        for key in saved.items.keys().chain(present.items.keys()) {
            if key.namespace.as_ref() == Some(&self.subject.namespace) {
                inside.insert(&key.resource);
            } else {
                outside.insert(&key.resource);
            }
        }
        let is_unread = |resource: &Resource| present.unread.contains_key(resource);
        self.inside
            .retain(|of| inside.contains(&of.resource) || is_unread(&of.resource));
        self.outside
            .retain(|of| outside.contains(&of.resource) || is_unread(&of.resource));
    }

    /// It fails only if the server as a whole does.
    pub async fn look(&mut self, api: &impl Archive, catalog: &Catalog) -> Result<Present> {
        let mut retries = 0;
        loop {
            api.try_again();
            let present = self.look_once(api, catalog).await;
            let mut failures = present.unread.values();
            if retries < RETRIES
                && failures.clone().any(|failure| {
                    failure.is_transient() || failure.kind == FailureKind::Unreachable
                })
            {
                retries += 1;
                sleep(Duration::from_millis(500)).await;
                continue;
            }
            return match failures.find(|failure| {
                matches!(
                    failure.kind,
                    FailureKind::Unreachable | FailureKind::Unauthorized
                )
            }) {
                Some(failure) => Err(api.error(failure)),
                None => Ok(present),
            };
        }
    }

    async fn look_once(&mut self, api: &impl Archive, catalog: &Catalog) -> Present {
        let (of_namespace, of_volumes) = (namespaces(), volumes());
        let home = api.list(Query {
            name: Some(&self.subject.namespace),
            ..Query::of(&of_namespace, None)
        });
        let inside = self
            .inside
            .iter()
            .map(|of| self.list_inside(api, of, None, catalog));
        let outside = self
            .outside
            .iter()
            .map(|of| self.list_outside(api, of, catalog));
        let (home, volumes, inside, outside) = tokio::join!(
            home,
            self.list_volumes(api, &of_volumes, None, catalog),
            join_all(inside),
            join_all(outside)
        );
        let revision = home.as_ref().ok().and_then(|listed| listed.revision);
        let home = (
            &of_namespace,
            home.map(|listed| items(listed.objects, &of_namespace, catalog)),
        );

        let mut present = Present {
            items: BTreeMap::new(),
            unread: BTreeMap::new(),
            at: api.now(),
        };
        for (of, listing) in [home, volumes].into_iter().chain(inside).chain(outside) {
            match listing {
                Ok(found) => present.items.extend(found.into_iter().map(Item::keyed)),
                Err(failure) => _ = present.unread.insert(of.resource.clone(), failure),
            }
        }
        self.revision = revision.or(self.revision);
        present
    }

    /// The subject's objects of one type, now or at a revision.
    pub async fn list_inside<'t>(
        &self,
        api: &impl Archive,
        of: &'t ApiType,
        revision: Option<u64>,
        catalog: &Catalog,
    ) -> Listing<'t> {
        let lacks_values = of.resource == SECRETS && !self.reads_secrets;
        let query = Query {
            name: if of.namespaced {
                self.subject.claim.as_deref()
            } else {
                Some(&self.subject.namespace)
            },
            revision,
            depth: if lacks_values {
                Depth::Metadata
            } else {
                Depth::Full
            },
            ..Query::of(of, Some(&self.subject.namespace))
        };
        let listed = api
            .list(query)
            .await
            .map(|listed| items(listed.objects, of, catalog));
        (
            of,
            listed.map(|found| {
                found
                    .into_iter()
                    .map(|item| Item {
                        lacks_values,
                        ..item
                    })
                    .collect()
            }),
        )
    }

    /// The volumes that name a claim in the namespace, or that it owns.
    pub async fn list_volumes<'t>(
        &self,
        api: &impl Archive,
        of: &'t ApiType,
        revision: Option<u64>,
        catalog: &Catalog,
    ) -> Listing<'t> {
        let keeps = |volume: &Value| {
            volume["spec"]["claimRef"]["namespace"] == self.subject.namespace.as_str()
                || self.is_related(volume)
        };
        let query = Query {
            revision,
            keeps: &keeps,
            ..Query::of(of, None)
        };
        (
            of,
            api.list(query)
                .await
                .map(|listed| items(listed.objects, of, catalog)),
        )
    }

    async fn list_outside<'t>(
        &self,
        api: &impl Archive,
        of: &'t ApiType,
        catalog: &Catalog,
    ) -> Listing<'t> {
        // A cluster-scoped custom object may be a link in a chain from a claim to its database.
        let may_be_link = is_custom(of) && !of.namespaced;
        let keeps = |object: &Value| {
            let metadata = &object["metadata"];
            let is_tied =
                metadata["finalizers"].is_array() || metadata["ownerReferences"].is_array();
            let home = if of.resource == NAMESPACES {
                "name"
            } else {
                "namespace"
            };
            metadata[home] != self.subject.namespace.as_str()
                && ((may_be_link && is_tied) || self.is_related(object))
        };
        let query = Query {
            depth: if may_be_link {
                Depth::Full
            } else {
                Depth::Metadata
            },
            keeps: &keeps,
            ..Query::of(of, None)
        };
        (
            of,
            api.list(query)
                .await
                .map(|listed| items(listed.objects, of, catalog)),
        )
    }

    /// Whether it owns something of the subject's, shares an owner with it or is the namespace's, or has our mark.
    fn is_related(&self, object: &Value) -> bool {
        let metadata = &object["metadata"];
        let owners = metadata["ownerReferences"].as_array().into_iter().flatten();
        let mut uids = owners
            .chain([metadata])
            .filter_map(|entry| entry["uid"].as_str());
        uids.any(|uid| self.related.contains(uid))
            || metadata["annotations"][HELD_ANNOTATION].is_string()
    }
}

pub fn items(objects: Vec<Value>, of: &ApiType, catalog: &Catalog) -> Vec<Item> {
    objects
        .into_iter()
        .filter_map(|whole| Item::new(whole, of, catalog))
        .collect()
}
