//! The model's API server: slow, failing and wrong about the time as its schedule says.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use fastrand::Rng;
use http::Method;
use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, sleep};

use super::promises::{Witness, path_of};
use super::schedule::Seconds;
use super::world::{TARGET, World};
use crate::catalog::Catalog;
use crate::cluster::{Api, Write, check_removal};
use crate::error::Error;
use crate::journal::{Journaled, Receipt};
use crate::model::resource::PODS;
use crate::model::{
    Discovery, Failure, FailureKind, Moment, NUDGE_ANNOTATION, Object, ObjectRef, Operation,
    Resource, ServerClock, Tick,
};
use crate::snapshot::{Depth, ListScope, Listing, PendingReads, Snapshot};
use crate::testing::fixture::{NOW, Value, with};

const LATENCY: Seconds = 0.02;

/// Answers a run's requests from the model, and holds each write against the promises.
pub struct Server<'a> {
    pub world: RefCell<World<'a>>,
    pub witness: RefCell<Witness>,
    /// The first promise that a write broke.
    pub broken: RefCell<Option<String>>,
    started: Instant,
    clock: RefCell<ServerClock>,
    random: RefCell<Rng>,
    replies: Cell<u32>,
}

fn failure<T>(kind: FailureKind) -> Result<T, Failure> {
    Err(Failure::new(kind, kind.to_string()))
}

impl<'a> Server<'a> {
    pub fn new(world: World<'a>, seed: u64) -> Self {
        Self {
            world: RefCell::new(world),
            witness: RefCell::default(),
            broken: RefCell::default(),
            started: Instant::now(),
            // The local clock is hours off, and must play no part.
            clock: RefCell::new(ServerClock::new(NOW + SignedDuration::from_hours(3))),
            random: RefCell::new(Rng::with_seed(seed)),
            replies: Cell::new(0),
        }
    }

    fn tick(&self) -> Tick {
        Tick(self.started.elapsed())
    }

    pub async fn pass(&self, seconds: Seconds) {
        sleep(Duration::from_secs_f64(seconds)).await;
        self.catch_up();
    }

    pub fn catch_up(&self) {
        self.world.borrow_mut().advance(self.tick().0.as_secs_f64());
    }

    fn is_flaky(&self) -> bool {
        self.random.borrow_mut().f64() < self.world.borrow().schedule.faults.flakiness
    }

    /// A request arrives, unless the server is away.
    async fn arrive(&self) -> Result<(), Failure> {
        self.pass(LATENCY).await;
        let world = self.world.borrow();
        if world
            .schedule
            .faults
            .outage
            .as_ref()
            .is_some_and(|outage| outage.contains(&world.now))
        {
            failure(FailureKind::Unreachable)
        } else {
            Ok(())
        }
    }

    /// Dates a reply that takes this long.
    fn reply(&self, sent: Tick, takes: Seconds) -> Moment {
        let (world, number) = (
            self.world.borrow(),
            self.replies.replace(self.replies.get() + 1),
        );
        let error = world
            .schedule
            .faults
            .odd_date
            .filter(|(odd, _)| *odd == number)
            .map_or(0, |(_, by)| by);
        let date = Timestamp::from_second(
            (world.time() + SignedDuration::from_secs_f64(takes)).as_second() + error,
        )
        .ok();
        self.clock
            .borrow_mut()
            .hear(sent, self.tick() + Duration::from_secs_f64(takes), date)
    }

    fn show(&self, object: &Object) -> Object {
        let mut witness = self.witness.borrow_mut();
        if object.id.kind == "Widget" {
            witness.shown.insert(
                object.id.uid.clone(),
                object.resource_version.parse().unwrap(),
            );
        } else if object.id.kind == "Namespace" && object.id.name == "shop" {
            witness
                .first_target
                .get_or_insert_with(|| object.id.uid.clone());
        }
        object.clone()
    }

    fn list(&self, resource: &Resource, depth: Depth, scope: ListScope, sent: Tick) -> Listing {
        let world = self.world.borrow();
        let (faults, wide) = (
            &world.schedule.faults,
            !matches!(scope, ListScope::Namespaces(_)),
        );
        // Secrets are only ever listed inside a namespace; the other types are slow or forbidden across the cluster.
        let struck =
            |faulty: &Resource| faulty == resource && (wide || resource.plural == "secrets");
        let takes = faults
            .slow_list
            .as_ref()
            .filter(|(slow, _)| struck(slow))
            .map_or(0.0, |(_, seconds)| *seconds);
        let failing = faults
            .failing_list
            .as_ref()
            .filter(|(failing, _)| struck(failing))
            .map(|(_, kind)| *kind);
        // The client tries a read several times before it gives up.
        let failing = failing
            .or_else(|| (self.is_flaky() && self.is_flaky()).then_some(FailureKind::ServerError));
        let cut = |mut object: Object| {
            if depth == Depth::Metadata {
                (
                    object.facts,
                    object.fields,
                    object.references,
                    object.identifiers,
                    object.outside,
                ) = Default::default();
            }
            object
        };
        let objects = world
            .store
            .of(resource)
            .filter(|(_, object)| failing.is_none() && scope.keeps(object));
        let objects = objects.map(|(_, object)| cut(self.show(object))).collect();
        let mut listing = Listing::new(
            scope,
            depth,
            objects,
            failing.and_then(|kind| failure::<()>(kind).err()),
        );
        listing.read = Some(self.reply(sent, takes));
        listing.took = Duration::from_secs_f64(takes);
        listing
    }

    /// The object as a write would leave it; `None` for a deletion.
    fn admit(&self, write: &Write) -> Result<(Object, Option<Value>), Failure> {
        let (world, body) = (self.world.borrow(), &write.body());
        let Some(stored) = world.store.get(write.path().trim_end_matches("/finalize")) else {
            return failure(FailureKind::NotFound);
        };
        let mut after = stored.whole.clone();
        match (&write.method(), body.is_array()) {
            (&Method::DELETE, _) => {
                after["metadata"] = with(after["metadata"].take(), body["preconditions"].clone())
            }
            (&Method::PATCH, false) => after = with(after, body.clone()),
            (&Method::PATCH, true) => {
                let patch: json_patch::Patch = serde_json::from_value(body.clone()).unwrap();
                json_patch::patch(&mut after, &patch)
                    .or_else(|_| failure(FailureKind::Conflict))?;
            }
            _ => after = body.clone(),
        }
        if ["uid", "resourceVersion"]
            .iter()
            .any(|pin| after["metadata"][pin] != stored.whole["metadata"][pin])
        {
            return failure(FailureKind::Conflict);
        }
        if world.is_hooked(&stored.object) {
            return Err(Failure::new(
                FailureKind::WebhookDown,
                r#"failed calling webhook "dead.hooks.test": no such service"#,
            ));
        }
        let is_nudge = body["metadata"]["annotations"][NUDGE_ANNOTATION].is_string();
        if world.schedule.faults.refuses_nudges && is_nudge && stored.object.id.kind == "Widget" {
            return failure(FailureKind::Denied);
        }
        Ok((
            stored.object.clone(),
            (write.method() != Method::DELETE).then_some(after),
        ))
    }

    fn store(&self, write: &Write) -> Result<Value, Failure> {
        let (before, after) = self.admit(write)?;
        let whole_path = write.path();
        let (mut world, path) = (
            self.world.borrow_mut(),
            whole_path.trim_end_matches("/finalize"),
        );
        if let Err(promise) = self
            .witness
            .borrow_mut()
            .admit(&world, &before, path, after.as_ref())
        {
            self.broken.borrow_mut().get_or_insert(format!(
                "at {:.2}s, {promise}: {} {path}",
                world.now,
                write.method()
            ));
        }
        if path == TARGET {
            world.next_pass = if before.is_deleting() {
                world.next_pass.min(world.now + 5.0)
            } else {
                world.now + 5.0
            };
        }
        if write.body()["propagationPolicy"] == "Orphan" {
            world.orphan_dependents(&before.id.uid);
        }
        let now = world.time();
        let reply = match after {
            Some(after) => world.store.put(path, after),
            None => {
                world.store.delete(path, now);
                Value::Object(Default::default())
            }
        };
        Ok(reply)
    }

    async fn send(&self, write: &Write) -> Result<Value, Failure> {
        self.witness.borrow_mut().writes += 1;
        self.arrive().await?;
        if self.is_flaky() {
            return failure(FailureKind::NoAnswer);
        }
        let reply = self.store(write);
        let latency = self.world.borrow().schedule.faults.write_latency;
        self.pass(latency).await;
        if self.is_flaky() {
            failure(FailureKind::NoAnswer)
        } else {
            reply
        }
    }
}

impl Api for Server<'_> {
    fn now(&self) -> Moment {
        self.clock.borrow().at(self.tick())
    }

    async fn discover(&self) -> Result<Discovery, Failure> {
        let sent = self.tick();
        self.arrive().await?;
        // As many requests as a real connection begins with.
        (0..3).for_each(|_| _ = self.reply(sent, 0.0));
        Ok(self.world.borrow().discovery.clone())
    }

    async fn fetch(
        &self,
        wants: PendingReads,
        snapshot: &mut Snapshot,
        _: &Catalog,
        _: &dyn Fn(usize, usize),
    ) -> Result<(), Failure> {
        let sent = self.tick();
        self.arrive().await?;
        let wide = wants
            .wide
            .into_iter()
            .map(|(resource, (depth, scope))| (resource, depth, scope));
        let narrow = wants.narrow.into_iter().map(|((resource, depth), names)| {
            (resource, depth, ListScope::Namespaces(names.into()))
        });
        let pods = wants
            .pods
            .into_iter()
            .map(|filter| (PODS.clone(), Depth::Full, ListScope::Pods(filter)));
        let mut slowest = Duration::ZERO;
        for (resource, depth, scope) in wide.chain(narrow).chain(pods) {
            let listing = self.list(&resource, depth, scope, sent);
            slowest = slowest.max(listing.took);
            snapshot.add_listing(&resource, listing);
        }
        for key in wants.singles {
            let world = self.world.borrow();
            let found = world.store.of(&key.resource).find(|(_, object)| {
                object.id.namespace == key.namespace && object.id.name == key.name
            });
            snapshot.add_single(
                &key,
                Ok(found.map(|(_, object)| self.show(object))),
                self.reply(sent, 0.0),
            );
        }
        if wants.watches.is_some() {
            snapshot.add_watches(Default::default(), Default::default());
        }
        for (probe, finalizers) in wants.probes {
            let refusal = match &probe.operation {
                Operation::Release(name) => {
                    Write::remove_finalizer(&probe.object, &finalizers, name).and_then(|write| {
                        self.admit(&write)
                            .and_then(|(_, after)| {
                                check_removal(&finalizers, name, &after.unwrap())
                            })
                            .err()
                    })
                }
                _ => self.admit(&Write::delete(&probe.object)).err(),
            };
            snapshot.add_probe(&probe, refusal);
        }
        self.pass(slowest.as_secs_f64()).await;
        Ok(())
    }

    async fn current(&self, ids: &[&ObjectRef]) -> Vec<Result<Option<Value>, Failure>> {
        if ids.is_empty() {
            return Vec::new();
        }
        let arrived = self.arrive().await;
        let world = self.world.borrow();
        ids.iter()
            .map(|id| {
                arrived.clone().map(|()| {
                    world
                        .store
                        .get(&path_of(id))
                        .map(|stored| stored.whole.clone())
                })
            })
            .collect()
    }

    async fn commit(
        &self,
        write: Journaled<Write>,
        _: Option<Tick>,
    ) -> (Receipt, Result<Value, Failure>) {
        let (write, receipt) = write.spend();
        (receipt, self.send(&write).await)
    }

    async fn try_dry_run(&self, write: &Write) -> Result<Value, Failure> {
        self.arrive().await?;
        Ok(self.admit(write)?.1.unwrap_or_default())
    }

    async fn user(&self) -> Option<String> {
        None
    }

    fn try_again(&self) {}

    fn error(&self, failure: &Failure) -> Error {
        Error::new(format!("cannot reach the cluster: {failure}"))
    }
}
