//! The only module that changes a cluster. Each write is read afresh, backed up and recorded, and only then sent.

mod changes;
mod copies;
mod requests;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;

use self::changes::Stamp;
use self::copies::Freed;
use crate::cluster::{Api, CONCURRENCY, Write, check_removal};
use crate::engine::{Batch, Dispatch, Skip, WriteOutcome};
use crate::error::Result;
use crate::journal::{Draft, Intent, Journal, Journaled, WriteResult};
use crate::model::resource::NAMESPACES;
use crate::model::{
    Action, Class, Failure, FailureKind, Impact, Noted, ObjectRef, Operation, Target,
};
use crate::plan::{Step, StepKey};
use crate::report::words;

/// How many writes share one sync of the log at most. The first few go alone, in case a controller shows itself.
const LARGEST_CHUNK: usize = 256;
/// Other runs may be editing the same configuration.
const CONFLICT_TRIES: usize = 10;

/// Hears what came of each step, with the object as the server returned it.
pub type Listener<'l> = dyn FnMut(&Step, WriteOutcome, Option<&Value>) + 'l;

pub struct Executor<'a, A> {
    api: &'a A,
    pub journal: Journal,
    run: String,
    introduced: bool,
    /// The steps whose requests have gone out and are not answered yet.
    in_flight: RefCell<BTreeMap<StepKey, Step>>,
    /// Inventories that took too long to read for their step to go out in time. The next try uses them.
    inventories: BTreeMap<StepKey, Vec<Value>>,
    /// The Terminating namespaces that have been backed up, since their objects cannot come back without them.
    saved_homes: BTreeSet<String>,
    pub freed: Freed,
}

/// A dispatch with its request, and the objects to back up: its own first, if it has one.
type Request<'b> = (&'b Dispatch, Write, Vec<Value>);

/// Tries steps as server-side dry runs, and returns those that fail. Nothing is stored, so nothing is recorded.
pub async fn try_dry_run(api: &impl Api, steps: Vec<Step>, run: &str) -> Vec<(Step, Failure)> {
    let current = api
        .current(&Vec::from_iter(
            steps.iter().map(|step| &step.remedy.object),
        ))
        .await;
    let stamp = Stamp {
        run,
        now: api.now().server,
        expires: api.now().server,
    };
    let attempt = async |step: &Step, whole: Result<Option<Value>, Failure>| {
        let whole = whole?;
        let Ok(write) = requests::build(step, whole.as_ref(), &stamp) else {
            return Ok(());
        };
        checked(step, whole.as_ref(), api.try_dry_run(&write).await).map(drop)
    };
    let results = join_all(
        steps
            .iter()
            .zip(current)
            .map(|(step, whole)| attempt(step, whole)),
    )
    .await;
    steps
        .into_iter()
        .zip(results)
        .filter_map(|(step, result)| Some((step, result.err()?)))
        .collect()
}

fn checked(
    step: &Step,
    before: Option<&Value>,
    reply: Result<Value, Failure>,
) -> Result<Value, Failure> {
    if let (Some(Operation::Release(name)), Some(before), Ok(reply)) =
        (step.remedy.action.profile().operation, before, &reply)
    {
        check_removal(
            &requests::strings(&before["metadata"]["finalizers"]),
            &name,
            reply,
        )?;
    }
    reply
}

/// The Terminating namespace that a repair ends an object of.
fn doomed_home(step: &Step) -> Option<&str> {
    let is_repair = step.class() == Class::Repair && step.remedy.action.profile().restorable;
    step.remedy
        .object
        .ns()
        .filter(|home| is_repair && step.remedy.serves.contains(&Target::of_namespace(home)))
}

fn fate_of(failure: Failure) -> WriteOutcome {
    match failure.kind {
        FailureKind::NotFound => WriteOutcome::Skipped(Skip::Gone),
        FailureKind::Conflict => WriteOutcome::Skipped(Skip::Changed),
        _ => WriteOutcome::Failed(failure),
    }
}

/// Nothing was sent, whatever a read's failure would mean for a write.
fn unread(failure: Failure) -> WriteOutcome {
    WriteOutcome::Failed(if failure.may_have_applied() {
        Failure::new(FailureKind::Unsent, failure.message)
    } else {
        failure
    })
}

fn shows_life(step: &Step, fate: &WriteOutcome) -> bool {
    let is_removal = step.rests_on_silence() && step.remedy.action.finalizer().is_some();
    is_removal && matches!(fate, WriteOutcome::Skipped(skip) if skip.shows_life())
}

/// Why a dispatch must not go out after all. `halted` says that a controller has shown itself.
fn hindrance(api: &impl Api, dispatch: &Dispatch, halted: &Cell<bool>) -> Option<Skip> {
    if halted.get() && dispatch.step.rests_on_silence() {
        return Some(Skip::Halted);
    }
    dispatch
        .send_by
        .filter(|limit| api.now().tick >= *limit)
        .map(|_| Skip::Late)
}

impl<'a, A: Api> Executor<'a, A> {
    pub fn new(api: &'a A, journal: Journal, run: &str) -> Self {
        Self {
            api,
            journal,
            run: run.into(),
            introduced: false,
            in_flight: RefCell::default(),
            inventories: BTreeMap::new(),
            saved_homes: BTreeSet::new(),
            freed: Freed::default(),
        }
    }

    /// The steps that were under way when `apply` was cut off, and so may or may not have happened.
    pub fn abandon(&mut self) -> Vec<Step> {
        self.in_flight.take().into_values().collect()
    }

    /// Carries a batch out. Unless it is cut off, the listener hears of every step exactly once.
    pub async fn apply(&mut self, batch: &Batch, listener: &mut Listener<'_>) -> Result<()> {
        if !std::mem::replace(&mut self.introduced, true) {
            self.journal.actor.cluster_user = self.api.user().await;
        }
        let mut together = Vec::new();
        for dispatch in &batch.dispatches {
            match dispatch.step.class() {
                Class::Temporary(..) | Class::Upkeep => {
                    self.change(dispatch, batch.expires, listener).await?
                }
                _ if dispatch.step.remedy.action == Action::RecreateNamespace => {
                    self.recreate(dispatch, listener).await?
                }
                _ => together.push(dispatch),
            }
        }
        self.write(&together, batch.expires, listener).await
    }

    async fn write(
        &mut self,
        dispatches: &[&Dispatch],
        expires: Timestamp,
        listener: &mut Listener<'_>,
    ) -> Result<()> {
        let halted = Cell::new(false);
        let mut listener = |step: &Step, fate: WriteOutcome, reply: Option<&Value>| {
            halted.set(halted.get() || shows_life(step, &fate));
            listener(step, fate, reply);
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
            steps
                .iter()
                .for_each(|step| listener(step, WriteOutcome::Failed(failure.clone()), None));
            return Vec::new();
        }
        let homes = dispatches
            .iter()
            .filter_map(|dispatch| doomed_home(&dispatch.step))
            .filter(|home| !self.saved_homes.contains(*home));
        let homes = Vec::from_iter(
            BTreeSet::from_iter(homes)
                .into_iter()
                .map(|home| ObjectRef::unread(&NAMESPACES, "Namespace", home)),
        );
        let mut current = self
            .api
            .current(&Vec::from_iter(
                dispatches
                    .iter()
                    .map(|dispatch| &dispatch.step.remedy.object)
                    .chain(&homes),
            ))
            .await;
        let copies = homes
            .iter()
            .zip(current.split_off(dispatches.len().min(current.len())));
        let mut homes: BTreeMap<&str, Value> = copies
            .filter_map(|(id, copy)| Some((id.name.as_str(), copy.ok()??)))
            .collect();
        let mut requests = Vec::new();
        for (dispatch, current) in dispatches.iter().zip(current) {
            match self.request(dispatch, current, expires).await {
                Ok((dispatch, write, mut copies)) => {
                    copies.extend(doomed_home(&dispatch.step).and_then(|home| homes.remove(home)));
                    requests.push((dispatch, write, copies));
                }
                Err(fate) => listener(&dispatch.step, fate, None),
            }
        }
        requests
    }

    async fn request<'b>(
        &mut self,
        dispatch: &'b Dispatch,
        current: Result<Option<Value>, Failure>,
        expires: Timestamp,
    ) -> Result<Request<'b>, WriteOutcome> {
        let step = &dispatch.step;
        let whole = current.map_err(unread)?;
        let stamp = Stamp {
            run: &self.run,
            now: self.api.now().server,
            expires,
        };
        let write = requests::build(step, whole.as_ref(), &stamp).map_err(WriteOutcome::Skipped)?;
        let others = match self.inventories.remove(&step.key()) {
            Some(kept) => kept,
            None => copies::inventory(self.api, step).await.map_err(unread)?,
        };
        if !others.is_empty() && hindrance(self.api, dispatch, &Cell::new(false)).is_some() {
            self.inventories.insert(step.key(), others);
            return Err(WriteOutcome::Skipped(Skip::Late));
        }
        Ok((dispatch, write, whole.into_iter().chain(others).collect()))
    }

    async fn send(
        &mut self,
        requests: Vec<Request<'_>>,
        halted: &Cell<bool>,
        listener: &mut Listener<'_>,
    ) -> Result<()> {
        let Self {
            api,
            journal,
            in_flight,
            saved_homes,
            freed,
            ..
        } = self;
        let (mut writes, mut sent) = (Vec::new(), Vec::new());
        for (dispatch, write, copies) in requests {
            match hindrance(*api, dispatch, halted) {
                Some(skip) => listener(&dispatch.step, WriteOutcome::Skipped(skip), None),
                None => {
                    writes.push(write);
                    sent.push((dispatch, copies));
                }
            }
        }
        if writes.is_empty() {
            return Ok(());
        }
        let mut noted = Noted::default();
        let drafts = writes
            .into_iter()
            .zip(&sent)
            .map(|(write, (dispatch, copies))| draft(dispatch, write, copies, &mut noted));
        let mut drafts: Vec<Draft<Write>> = drafts.collect();
        if let Some(first) = drafts.iter_mut().find(|draft| !draft.is_urgent) {
            first.freed = freed.take();
        }
        let journaled = journal.intend(drafts)?;
        let saved = sent
            .iter()
            .flat_map(|(_, copies)| copies)
            .filter(|copy| copy["kind"] == "Namespace");
        saved_homes
            .extend(saved.filter_map(|copy| copy["metadata"]["name"].as_str().map(String::from)));
        let commit =
            async |(write, (dispatch, copies)): (Journaled<Write>, &(&Dispatch, Vec<Value>))| {
                let step = &dispatch.step;
                if let Some(skip) = hindrance(*api, dispatch, halted) {
                    return (
                        step.key(),
                        write.spend().1,
                        Err(WriteOutcome::Skipped(skip)),
                    );
                }
                in_flight.borrow_mut().insert(step.key(), step.clone());
                let (receipt, reply) = api.commit(write, dispatch.send_by).await;
                (
                    step.key(),
                    receipt,
                    checked(step, copies.first(), reply).map_err(fate_of),
                )
            };
        let steps: BTreeMap<StepKey, &Step> = sent
            .iter()
            .map(|(dispatch, _)| (dispatch.step.key(), &dispatch.step))
            .collect();
        let mut replies = std::pin::pin!(
            stream::iter(journaled.into_iter().zip(&sent))
                .map(commit)
                .buffer_unordered(CONCURRENCY)
        );
        while let Some((key, receipt, reply)) = replies.next().await {
            in_flight.borrow_mut().remove(&key);
            let (fate, object) = reply.map_or_else(
                |fate| (fate, None),
                |object| (WriteOutcome::Done, Some(object)),
            );
            let (result, message) = match &fate {
                WriteOutcome::Done => (WriteResult::Done, None),
                WriteOutcome::Skipped(skip) => {
                    (WriteResult::Skipped, Some(words::skip(*skip).into()))
                }
                WriteOutcome::Failed(failure) if failure.may_have_applied() => {
                    (WriteResult::Unknown, Some(failure.message.clone()))
                }
                WriteOutcome::Failed(failure) => {
                    (WriteResult::Failed, Some(failure.message.clone()))
                }
            };
            if let Some(step) = steps.get(&key) {
                listener(step, fate, object.as_ref());
            }
            journal.conclude(receipt, result, message)?;
        }
        Ok(())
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
            let mut unless_again = |step: &Step, fate: WriteOutcome, reply: Option<&Value>| {
                again = fate == WriteOutcome::Skipped(Skip::Changed) && tries_left > 0;
                if !again {
                    listener(step, fate, reply);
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
        let mut keep_reply = |step: &Step, fate: WriteOutcome, reply: Option<&Value>| match reply {
            Some(reply) => created = Some(reply.clone()),
            None => listener(step, fate, None),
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
            vec![(&dispatch, write, vec![created])],
            &Cell::new(false),
            listener,
        )
        .await
    }
}

/// Of the writes that go out together, the first to set something off names it.
fn draft<'c>(
    dispatch: &Dispatch,
    write: Write,
    copies: &'c [Value],
    noted: &mut Noted,
) -> Draft<'c, Write> {
    let Dispatch { step, consent, .. } = dispatch;
    let intent = Intent {
        action: step.remedy.action.name().into(),
        summary: words::step(step),
        object: step.remedy.object.clone(),
        consent: words::consent(*consent, &step.needs),
        needs: step.needs.iter().map(ToString::to_string).collect(),
        evidence: words::reasons(&step.reason),
        request: Value::Null,
        leaks: step.remedy.all_leaks().cloned().collect(),
        destroys: Impact::destroyed_by(noted.fresh(&step.remedy.impacts))
            .into_iter()
            .cloned()
            .collect(),
        backups: Vec::new(),
    };
    let (restorable, is_urgent) = (
        step.remedy.action.profile().restorable,
        matches!(step.remedy.action, Action::Restore(_)),
    );
    Draft {
        write,
        intent,
        copies,
        restorable,
        freed: Vec::new(),
        is_urgent,
    }
}
