//! The model's API server for a rescue: lists at any revision, creations, and replies that get lost.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use http::Method;
use tokio::time::{Instant, sleep};

use super::world::{SHOP, World};
use crate::catalog::Catalog;
use crate::cluster::{Api, Archive, Listed, Query, Write};
use crate::error::Error;
use crate::journal::{Journaled, Receipt};
use crate::model::{Discovery, Failure, FailureKind, Moment, ObjectRef, Tick};
use crate::snapshot::{PendingReads, Snapshot};
use crate::testing::fixture::{Value, path, with};
use crate::testing::simulation::promises::path_of;

const LATENCY: f64 = 0.05;

/// Answers a rescue's requests from the model.
pub struct Server<'a> {
    pub world: RefCell<World<'a>>,
    pub catalog: Rc<Catalog>,
    started: Instant,
    random: RefCell<Rng>,
    /// The share of writes that are lost on the way, and of replies that are.
    flakiness: f64,
}

fn failure<T>(kind: FailureKind) -> Result<T, Failure> {
    Err(Failure::new(kind, kind.to_string()))
}

fn is_asked_for(query: &Query, object: &Value) -> bool {
    let metadata = &object["metadata"];
    object["kind"] == query.of.kind.as_str()
        && query
            .namespace
            .is_none_or(|namespace| metadata["namespace"] == namespace)
        && query.name.is_none_or(|name| metadata["name"] == name)
        && (query.keeps)(object)
}

impl<'a> Server<'a> {
    pub fn new(world: World<'a>, catalog: Rc<Catalog>, seed: u64) -> Self {
        Self {
            world: world.into(),
            catalog,
            started: Instant::now(),
            random: Rng::with_seed(seed).into(),
            flakiness: if seed.is_multiple_of(3) { 0.1 } else { 0.0 },
        }
    }

    pub async fn pass(&self, seconds: f64) {
        sleep(Duration::from_secs_f64(seconds)).await;
        self.world
            .borrow_mut()
            .advance(self.started.elapsed().as_secs_f64());
    }

    fn is_flaky(&self) -> bool {
        self.random.borrow_mut().f64() < self.flakiness
    }

    fn store(&self, write: &Write) -> Result<Value, Failure> {
        let (mut world, body) = (self.world.borrow_mut(), write.body());
        let at = if write.method() == Method::POST {
            path(&body)
        } else {
            write.path().replace("/finalize", "")
        };
        if at.contains("/namespaces/shop/") {
            match world.store.get(SHOP) {
                None if write.method() != Method::DELETE => {
                    return failure(FailureKind::NamespaceGone);
                }
                Some(shop) if shop.object.is_deleting() && write.method() == Method::POST => {
                    return failure(FailureKind::Forbidden);
                }
                _ => {}
            }
        }
        let before = world.store.get(&at).map(|stored| stored.whole.clone());
        let (before, mut after) = match (before, write.method()) {
            (None, Method::POST) => return Ok(world.create(body)),
            (Some(_), Method::POST) => return failure(FailureKind::Conflict),
            (None, _) => return failure(FailureKind::NotFound),
            (Some(before), Method::PUT) => (before, body.clone()),
            (Some(before), Method::PATCH) if body.is_array() => (before.clone(), before),
            (Some(before), Method::PATCH) => (before.clone(), with(before, body.clone())),
            (Some(_), method) => panic!("a rescue sent a {method}"),
        };
        if body.is_array() {
            let patch: json_patch::Patch = serde_json::from_value(body).unwrap();
            json_patch::patch(&mut after, &patch).or_else(|_| failure(FailureKind::Conflict))?;
        }
        if ["uid", "resourceVersion"]
            .iter()
            .any(|pin| after["metadata"][pin] != before["metadata"][pin])
        {
            return failure(FailureKind::Conflict);
        }
        Ok(world.put_by_rescue(&at, after))
    }
}

impl Archive for Server<'_> {
    async fn list(&self, query: Query<'_>) -> Result<Listed, Failure> {
        self.pass(LATENCY).await;
        let world = self.world.borrow();
        let revision = query.revision.unwrap_or(world.store.revision);
        if revision < world.compacted {
            return failure(FailureKind::Expired);
        }
        let objects = world
            .store
            .at(revision)
            .filter(|object| is_asked_for(&query, object));
        Ok(Listed {
            objects: objects.cloned().collect(),
            revision: Some(revision),
        })
    }

    async fn versions(&self, query: Query<'_>) -> Result<Vec<Value>, Failure> {
        self.pass(1.0).await;
        let world = self.world.borrow();
        let versions = world.store.since(query.revision.unwrap());
        Ok(versions
            .filter(|object| is_asked_for(&query, object))
            .cloned()
            .collect())
    }
}

impl Api for Server<'_> {
    fn now(&self) -> Moment {
        Moment {
            tick: Tick(self.started.elapsed()),
            server: self.world.borrow().time(),
        }
    }

    async fn discover(&self) -> Result<Discovery, Failure> {
        self.pass(LATENCY).await;
        Ok(self.world.borrow().discovery.clone())
    }

    async fn fetch(
        &self,
        _: PendingReads,
        _: &mut Snapshot,
        _: &Catalog,
        _: &dyn Fn(usize, usize),
    ) -> Result<(), Failure> {
        unreachable!("a rescue reads whole objects")
    }

    async fn current(&self, ids: &[&ObjectRef]) -> Vec<Result<Option<Value>, Failure>> {
        self.pass(LATENCY).await;
        let world = self.world.borrow();
        ids.iter()
            .map(|id| {
                Ok(world
                    .store
                    .get(&path_of(id))
                    .map(|stored| stored.whole.clone()))
            })
            .collect()
    }

    async fn commit(
        &self,
        write: Journaled<Write>,
        _: Option<Tick>,
    ) -> (Receipt, Result<Value, Failure>) {
        let (write, receipt) = write.spend();
        // It stays so if the run is killed.
        let is_first = self.world.borrow_mut().unanswered.insert(write.path());
        self.pass(LATENCY).await;
        if self.is_flaky() {
            return (receipt, failure(FailureKind::NoAnswer));
        }
        let reply = self.store(&write);
        self.pass(LATENCY).await;
        if self.is_flaky() {
            return (receipt, failure(FailureKind::NoAnswer));
        }
        if is_first {
            self.world.borrow_mut().unanswered.remove(&write.path());
        }
        (receipt, reply)
    }

    async fn try_dry_run(&self, _: &Write) -> Result<Value, Failure> {
        unreachable!("a rescue makes no dry runs")
    }

    async fn user(&self) -> Option<String> {
        None
    }

    fn try_again(&self) {}

    fn error(&self, failure: &Failure) -> Error {
        Error::new(failure.to_string())
    }
}
