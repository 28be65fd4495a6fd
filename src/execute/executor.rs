//! Carries out a batch: reads each object again, has the write recorded, and sends it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::OptionFuture;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;

use super::changes::Stamp;
use super::copies::{self, Freed};
use super::{records, requests};
use crate::cluster::{Api, CONCURRENCY, Write};
use crate::engine::{Batch, Dispatch, Skip, WriteOutcome};
use crate::error::Result;
use crate::journal::{Journal, Journaled, Receipt};
use crate::model::resource::NAMESPACES;
use crate::model::{Action, Class, Failure, FailureKind, Noted, ObjectRef, RescueWrite, Target};
use crate::plan::{Step, StepKey};

/// How many writes share one sync of the log at most. The first few go alone, in case a controller shows itself.
const LARGEST_CHUNK: usize = 256;
/// Other runs may be editing the same configuration.
const CONFLICT_TRIES: usize = 10;

/// Hears what came of each step, with the object as the server returned it.
pub type Listener<'l> = dyn FnMut(&Step, WriteOutcome, Option<&Value>) + 'l;

/// Makes a run's writes, and owns its journal.
pub struct Executor<'a, A> {
    api: &'a A,
    pub journal: Journal,
    run: String,
    /// The server has been asked who we are, for the log.
    introduced: bool,
    has_read_nodes: bool,
    /// The steps whose requests have gone out and are not answered yet.
    in_flight: RefCell<BTreeMap<StepKey, Step>>,
    /// Inventories that took too long to read for their step to go out in time. The next try uses them.
    inventories: BTreeMap<StepKey, Vec<Value>>,
    /// The Terminating namespaces that have been backed up, since their objects cannot come back without them.
    saved_namespaces: BTreeSet<String>,
    pub freed: Freed,
}

/// A dispatch with its request.
struct Request<'b> {
    dispatch: &'b Dispatch,
    write: Write,
    /// The objects to back up: its own first, if it has one.
    copies: Vec<Value>,
}

/// A dispatch that is about to be sent, with the copies of its [`Request`].
type Outgoing<'b> = (&'b Dispatch, Vec<Value>);

/// The Terminating namespace that a repair ends an object of.
fn doomed_namespace(step: &Step) -> Option<&str> {
    let is_repair = step.class() == Class::Repair && step.remedy.action.profile().restorable;
    step.remedy.object.ns().filter(|namespace| {
        is_repair
            && step
                .remedy
                .serves
                .contains(&Target::of_namespace(namespace))
    })
}

fn outcome_of(failure: Failure) -> WriteOutcome {
    match failure.kind {
        FailureKind::NotFound => WriteOutcome::Skipped(Skip::Gone),
        FailureKind::Conflict => WriteOutcome::Skipped(Skip::Changed),
        _ => WriteOutcome::Failed(failure),
    }
}

/// Nothing was sent, whatever a read's failure would mean for a write.
fn read_failed(failure: Failure) -> WriteOutcome {
    WriteOutcome::Failed(if failure.may_have_applied() {
        Failure::new(FailureKind::Unsent, failure.message)
    } else {
        failure
    })
}

/// Whether a finalizer removal met a sign of the controller that was thought gone.
fn shows_life(step: &Step, outcome: &WriteOutcome) -> bool {
    let is_removal = step.rests_on_silence() && step.remedy.action.finalizer().is_some();
    is_removal && matches!(outcome, WriteOutcome::Skipped(skip) if skip.shows_life())
}

/// Why a dispatch must not go out after all. `halted` says that a controller has shown itself.
fn reason_to_skip(api: &impl Api, dispatch: &Dispatch, halted: &Cell<bool>) -> Option<Skip> {
    if halted.get() && dispatch.step.rests_on_silence() {
        return Some(Skip::Halted);
    }
    if dispatch
        .send_by
        .is_some_and(|limit| api.now().tick >= limit)
    {
        return Some(Skip::Late);
    }
    None
}

impl<'a, A: Api> Executor<'a, A> {
    pub fn new(api: &'a A, journal: Journal, run: &str) -> Self {
        Self {
            api,
            journal,
            run: run.into(),
            introduced: false,
            has_read_nodes: false,
            in_flight: RefCell::default(),
            inventories: BTreeMap::new(),
            saved_namespaces: BTreeSet::new(),
            freed: Freed::default(),
        }
    }

    /// The steps that were under way when `apply` was cut off, and so may or may not have happened.
    pub fn abandon(&mut self) -> Vec<Step> {
        self.in_flight.take().into_values().collect()
    }

    /// Carries a batch out. Unless it is cut off, the listener hears of every step exactly once.
    pub async fn apply(&mut self, batch: &Batch, listener: &mut Listener<'_>) -> Result<()> {
        self.introduce(batch).await;
        let mut together = Vec::new();
        for dispatch in &batch.dispatches {
            let step = &dispatch.step;
            if matches!(step.class(), Class::Temporary(..) | Class::Upkeep) {
                self.change(dispatch, batch.expires, listener).await?;
            } else if step.remedy.action == Action::RecreateNamespace {
                self.recreate(dispatch, listener).await?;
            } else {
                together.push(dispatch);
            }
        }
        self.write(&together, batch.expires, listener).await
    }

    /// Learns what every record repeats. The nodes may be gone by the time of a run's leaks, so they are read first.
    async fn introduce(&mut self, batch: &Batch) {
        // A disk is held against a clock.
        let is_hurried = batch
            .dispatches
            .iter()
            .all(|dispatch| dispatch.step.remedy.action == Action::Rescue(RescueWrite::Hold));
        let user = (!std::mem::replace(&mut self.introduced, true)).then(|| self.api.user());
        let witnesses = (!is_hurried && !std::mem::replace(&mut self.has_read_nodes, true))
            .then(|| self.api.witnesses());
        let (user, witnesses) =
            tokio::join!(OptionFuture::from(user), OptionFuture::from(witnesses));
        if let Some(user) = user {
            self.journal.actor.cluster_user = user;
        }
        self.journal
            .actor
            .witnesses
            .extend(witnesses.into_iter().flatten());
    }

    /// Sends in growing chunks. Once a controller shows itself, whatever rests on silence is skipped.
    async fn write(
        &mut self,
        dispatches: &[&Dispatch],
        expires: Timestamp,
        listener: &mut Listener<'_>,
    ) -> Result<()> {
        let halted = Cell::new(false);
        let mut listener = |step: &Step, outcome: WriteOutcome, reply: Option<&Value>| {
            halted.set(halted.get() || shows_life(step, &outcome));
            listener(step, outcome, reply);
        };
        let mut requests = self
            .prepare(dispatches, expires, &mut listener)
            .await
            .into_iter()
            .peekable();
        let mut chunk = CONCURRENCY;
        while requests.peek().is_some() {
            self.send(
                requests.by_ref().take(chunk).collect(),
                &halted,
                &mut listener,
            )
            .await?;
            chunk = LARGEST_CHUNK.min(chunk * 2);
        }
        Ok(())
    }

    /// Reads the objects again and builds the requests. The listener hears of each step that gets none.
    async fn prepare<'b>(
        &mut self,
        dispatches: &[&'b Dispatch],
        expires: Timestamp,
        listener: &mut Listener<'_>,
    ) -> Vec<Request<'b>> {
        let steps = Vec::from_iter(dispatches.iter().map(|dispatch| &dispatch.step));
        if let Err(failure) = self.freed.read(self.api, &steps).await {
            let failure = Failure::new(
                FailureKind::Unsent,
                format!("cannot back up what it would let go: {failure}"),
            );
            for step in steps {
                listener(step, WriteOutcome::Failed(failure.clone()), None);
            }
            return Vec::new();
        }
        let unsaved = self.unsaved_namespaces(&steps);
        let objects = steps.iter().map(|step| &step.remedy.object);
        let mut current = self
            .api
            .current(&Vec::from_iter(objects.chain(&unsaved)))
            .await;
        let namespace_reads = current.split_off(dispatches.len().min(current.len()));
        let mut namespaces: BTreeMap<&str, Value> = BTreeMap::new();
        for (id, read) in unsaved.iter().zip(namespace_reads) {
            if let Ok(Some(copy)) = read {
                namespaces.insert(&id.name, copy);
            }
        }
        let mut requests = Vec::new();
        for (dispatch, current) in dispatches.iter().zip(current) {
            match self.request(dispatch, current, expires).await {
                Ok(mut request) => {
                    if let Some(name) = doomed_namespace(&dispatch.step)
                        && let Some(copy) = namespaces.remove(name)
                    {
                        request.copies.push(copy);
                    }
                    requests.push(request);
                }
                Err(outcome) => listener(&dispatch.step, outcome, None),
            }
        }
        requests
    }

    /// The Terminating namespaces that are to be backed up with these steps.
    fn unsaved_namespaces(&self, steps: &[&Step]) -> Vec<ObjectRef> {
        let names: BTreeSet<&str> = steps
            .iter()
            .filter_map(|step| doomed_namespace(step))
            .filter(|name| !self.saved_namespaces.contains(*name))
            .collect();
        names
            .into_iter()
            .map(|name| ObjectRef::unread(&NAMESPACES, "Namespace", name))
            .collect()
    }

    async fn request<'b>(
        &mut self,
        dispatch: &'b Dispatch,
        current: Result<Option<Value>, Failure>,
        expires: Timestamp,
    ) -> Result<Request<'b>, WriteOutcome> {
        let step = &dispatch.step;
        let object = current.map_err(read_failed)?;
        let stamp = Stamp {
            run: &self.run,
            now: self.api.now().server,
            expires,
        };
        let write =
            requests::build(step, object.as_ref(), &stamp).map_err(WriteOutcome::Skipped)?;
        let others = match self.inventories.remove(&step.key()) {
            Some(kept) => kept,
            None => copies::inventory(self.api, step)
                .await
                .map_err(read_failed)?,
        };
        if !others.is_empty() && reason_to_skip(self.api, dispatch, &Cell::new(false)).is_some() {
            self.inventories.insert(step.key(), others);
            return Err(WriteOutcome::Skipped(Skip::Late));
        }
        Ok(Request {
            dispatch,
            write,
            copies: object.into_iter().chain(others).collect(),
        })
    }

    /// Records the requests that may still go out, sends them, and records what came of each.
    async fn send(
        &mut self,
        requests: Vec<Request<'_>>,
        halted: &Cell<bool>,
        listener: &mut Listener<'_>,
    ) -> Result<()> {
        let (mut writes, mut outgoing) = (Vec::new(), Vec::new());
        for request in requests {
            let dispatch = request.dispatch;
            if let Some(skip) = reason_to_skip(self.api, dispatch, halted) {
                listener(&dispatch.step, WriteOutcome::Skipped(skip), None);
            } else {
                writes.push(request.write);
                outgoing.push((dispatch, request.copies));
            }
        }
        if writes.is_empty() {
            return Ok(());
        }
        let journaled = self.record_intents(writes, &outgoing)?;
        let steps: BTreeMap<StepKey, &Step> = outgoing
            .iter()
            .map(|(dispatch, _)| (dispatch.step.key(), &dispatch.step))
            .collect();
        let (api, in_flight) = (self.api, &self.in_flight);
        let commits = stream::iter(journaled.into_iter().zip(&outgoing))
            .map(|(write, outgoing)| commit(api, write, outgoing, halted, in_flight));
        let mut replies = std::pin::pin!(commits.buffer_unordered(CONCURRENCY));
        while let Some((key, receipt, reply)) = replies.next().await {
            in_flight.borrow_mut().remove(&key);
            let (outcome, object) = match reply {
                Ok(object) => (WriteOutcome::Done, Some(object)),
                Err(outcome) => (outcome, None),
            };
            let (result, message) = records::result(&outcome);
            if let Some(step) = steps.get(&key) {
                listener(step, outcome, object.as_ref());
            }
            self.journal.conclude(receipt, result, message)?;
        }
        Ok(())
    }

    /// Puts the backups and the intents on disk. Only what this returns can be sent.
    fn record_intents(
        &mut self,
        writes: Vec<Write>,
        outgoing: &[Outgoing<'_>],
    ) -> Result<Vec<Journaled<Write>>> {
        let mut noted = Noted::default();
        let mut drafts = Vec::new();
        for (write, (dispatch, copies)) in writes.into_iter().zip(outgoing) {
            drafts.push(records::draft(dispatch, write, copies, &mut noted));
        }
        // An urgent write goes out even if nothing could be saved, so these wait for another.
        if let Some(first) = drafts.iter_mut().find(|draft| !draft.is_urgent) {
            first.freed = self.freed.take();
        }
        let journaled = self.journal.intend(drafts)?;
        for copy in outgoing.iter().flat_map(|(_, copies)| copies) {
            if copy["kind"] == "Namespace"
                && let Some(name) = copy["metadata"]["name"].as_str()
            {
                self.saved_namespaces.insert(name.into());
            }
        }
        Ok(journaled)
    }

    /// Makes, adopts or takes back a temporary change, trying again while other writers get in between.
    async fn change(
        &mut self,
        dispatch: &Dispatch,
        expires: Timestamp,
        listener: &mut Listener<'_>,
    ) -> Result<()> {
        for tries_left in (0..CONFLICT_TRIES).rev() {
            let mut again = false;
            let mut unless_again = |step: &Step, outcome: WriteOutcome, reply: Option<&Value>| {
                again = outcome == WriteOutcome::Skipped(Skip::Changed) && tries_left > 0;
                if !again {
                    listener(step, outcome, reply);
                }
            };
            self.write(&[dispatch], expires, &mut unless_again).await?;
            if !again {
                break;
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(10..100))).await;
        }
        Ok(())
    }

    /// Creates the namespace and deletes it at once, so that nothing stranded has time to come back to life.
    async fn recreate(&mut self, dispatch: &Dispatch, listener: &mut Listener<'_>) -> Result<()> {
        let mut created = None;
        let mut keep_reply = |step: &Step, outcome: WriteOutcome, reply: Option<&Value>| match reply
        {
            Some(reply) => created = Some(reply.clone()),
            None => listener(step, outcome, None),
        };
        self.write(&[dispatch], Timestamp::MAX, &mut keep_reply)
            .await?;
        let Some(created) = created else {
            return Ok(());
        };
        let uid = created["metadata"]["uid"]
            .as_str()
            .unwrap_or_default()
            .into();
        let write = Write::delete(&ObjectRef {
            uid,
            ..dispatch.step.remedy.object.clone()
        });
        // The namespace is our own, so its deletion rests on nothing that could have aged.
        let dispatch = Dispatch {
            step: dispatch.step.clone(),
            consent: dispatch.consent,
            send_by: None,
        };
        self.send(
            vec![Request {
                dispatch: &dispatch,
                write,
                copies: vec![created],
            }],
            &Cell::new(false),
            listener,
        )
        .await
    }
}

/// Sends one recorded write.
async fn commit(
    api: &impl Api,
    write: Journaled<Write>,
    (dispatch, copies): &Outgoing<'_>,
    halted: &Cell<bool>,
    in_flight: &RefCell<BTreeMap<StepKey, Step>>,
) -> (StepKey, Receipt, Result<Value, WriteOutcome>) {
    let step = &dispatch.step;
    // Syncing the log and waiting for a turn take time, in which a controller may show itself.
    if let Some(skip) = reason_to_skip(api, dispatch, halted) {
        let (_, receipt) = write.spend();
        return (step.key(), receipt, Err(WriteOutcome::Skipped(skip)));
    }
    in_flight.borrow_mut().insert(step.key(), step.clone());
    let (receipt, reply) = api.commit(write, dispatch.send_by).await;
    let reply = requests::check_reply(step, copies.first(), reply);
    (step.key(), receipt, reply.map_err(outcome_of))
}
