//! The second step of a rescue: gathers the subject as it was, from the server's history and from earlier runs, and
//! backs it up.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::history::{History, Which};
use super::recall::Recalled;
use super::sweep::Sweep;
use super::{Confirmation, Rescue, Stage, reader};
use crate::catalog::Catalog;
use crate::cluster::{Archive, CONCURRENCY, Query};
use crate::diagnose::rescue::{Item, Items, Phase, Source};
use crate::error::Result;
use crate::journal::Intent;
use crate::journal::backup::Copy;
use crate::journal::traces::SAVE;
use crate::model::resource::{SECRETS, VOLUMES, group_of};
use crate::model::text::count;
use crate::model::{
    ApiType, Discovery, Failure, FailureKind, Fate, Gap, Object, RESCUING_ANNOTATION, Target,
    TargetState,
};
use crate::report::words;

fn gap(what: impl ToString, failure: &Failure) -> Gap {
    Gap {
        what: what.to_string(),
        why: failure.kind,
        detail: failure.message.clone(),
    }
}

impl<A: Archive> Rescue<'_, A> {
    /// Holds what has a policy of its own, and saves. Afterwards `stage` says whether the rescue may go on.
    pub(super) async fn save(
        &mut self,
        catalog: impl Future<Output = Result<Rc<Catalog>>>,
        user: &impl Confirmation,
    ) -> Result<()> {
        self.ui.spin("saving");
        let traces = self.traces()?;
        let (discovery, catalog, deletion) =
            tokio::join!(self.api.discover(), catalog, self.find_deletion());
        let discovery = discovery.map_err(|failure| self.api.error(&failure))?;
        match catalog {
            Ok(catalog) => self.catalog = catalog,
            Err(error) => self.unsaved.push(gap(
                "the catalog",
                &Failure::new(FailureKind::Other, error.to_string()),
            )),
        }
        let deletion = deletion.unwrap_or_else(|failure| {
            self.note_history_gap("the history", &failure);
            None
        });
        let old_uid = self
            .known_uid()
            .or(deletion.as_ref().map(|(_, uid)| uid.clone()));
        let recalled = self.recall(&traces, old_uid.as_deref())?;
        self.check_deleted(&traces, old_uid.as_deref(), &recalled)?;
        self.hold_provisioned(&discovery, user).await?;

        let mut history = Vec::new();
        self.saved.revision = recalled.revision;
        if let Some((revision, _)) = deletion
            && (recalled.revision.is_none()
                || recalled.rescued.iter().any(|copy| copy.lacks_values))
        {
            history = self.read_history(&discovery, revision, &recalled).await;
        }
        self.gather(&discovery, history, recalled);
        let is_live = self.present.state_of(&self.order.subject.target()) == TargetState::Active;
        if !is_live {
            self.back_up()?;
        }
        let began = self.api.now().tick;
        self.look_at_everything(&discovery).await?;
        let look = self.api.now().tick.since(began);
        let is_lost = |(_, fate): &(_, Fate)| matches!(fate, Fate::Lost(..));
        if is_live
            && self.assessment.writes.is_empty()
            && !self.assessment.fates.iter().any(is_lost)
        {
            return Err(self.not_deleted());
        }
        self.back_up()?;
        self.drive(Phase::Hold, user).await?;
        if self.order.named_run.is_none()
            && let Some(run) = self.run_with_older_disk(&traces)
        {
            self.suggested_run = Some(run);
        }
        self.expect_last_pass(&discovery, look).await;
        self.prepare_rebuild(&discovery);
        Ok(())
    }

    pub(super) fn subject_now(&self) -> Option<&Object> {
        Some(&self.present.items.get(&self.order.subject.target())?.object)
    }

    /// The uid that the subject had, where the cluster still shows it.
    fn known_uid(&self) -> Option<String> {
        let now = self.subject_now()?;
        let own = now.is_deleting().then_some(now.id.uid.as_str());
        own.or(now.annotation(RESCUING_ANNOTATION)).map(Into::into)
    }

    /// The revision just before the deletion, and the uid of what was deleted.
    async fn find_deletion(&self) -> Result<Option<(u64, String)>, Failure> {
        let Some(newest) = self.reader.revision else {
            return Ok(None);
        };
        let (subject, known) = (&self.order.subject, self.known_uid());
        let (of, name) = match &subject.claim {
            Some(claim) => (reader::claims(), claim),
            None => (reader::namespaces(), &subject.namespace),
        };
        let query = Query {
            name: Some(name),
            ..Query::of(&of, Some(&subject.namespace))
        };
        let which = match &known {
            Some(uid) => Which::Uid(uid),
            None => Which::LatestBefore(self.subject_now().map(|now| now.id.uid.as_str())),
        };
        History {
            api: self.api,
            query,
        }
        .before_deletion(newest, which)
        .await
    }

    async fn hold_provisioned(
        &mut self,
        discovery: &Discovery,
        user: &impl Confirmation,
    ) -> Result<()> {
        let is_terminating =
            self.present.state_of(&self.order.subject.target()) == TargetState::Terminating;
        if self.order.subject.claim.is_some()
            || !is_terminating
            || !self.reader.add_custom_contents(discovery)
        {
            return Ok(());
        }
        self.look().await?;
        self.reader.narrow(&self.saved, &self.present);
        if self
            .present
            .items
            .values()
            .any(|item| item.object.is_custom())
        {
            self.drive(Phase::Hold, user).await?;
            self.reader.add_custom_elsewhere(discovery);
            self.look().await?;
            self.reader.narrow(&self.saved, &self.present);
        }
        self.drive(Phase::Hold, user).await
    }

    fn note_history_gap(&mut self, what: impl ToString, failure: &Failure) {
        // Another try might read it, for as long as the history lasts.
        let is_mendable = matches!(
            failure.kind,
            FailureKind::Unreachable | FailureKind::Unauthorized | FailureKind::Forbidden
        );
        let list = if failure.is_transient() || is_mendable {
            &mut self.unsaved
        } else {
            &mut self.gaps
        };
        list.push(gap(what, failure));
    }

    /// A teardown deletes in stages before the namespace, so the history is read from before its first writes.
    async fn before_first_writes(
        &self,
        discovery: &Discovery,
        mut revision: u64,
        recalled: &Recalled,
    ) -> Result<Option<u64>, Failure> {
        let namespace = self.order.subject.namespace.as_str();
        for copies in &recalled.others {
            let inside = copies
                .iter()
                .map(|copy| &copy.object)
                .filter(|object| object["metadata"]["namespace"] == namespace);
            // So many go out at once, and any of them may have landed first.
            for object in inside
                .take(CONCURRENCY)
                .filter(|object| object["metadata"]["deletionTimestamp"].is_null())
            {
                let of = type_of(discovery, object);
                let query = Query {
                    name: object["metadata"]["name"].as_str(),
                    ..Query::of(&of, Some(namespace))
                };
                match (History {
                    api: self.api,
                    query,
                })
                .while_unchanged(object, revision)
                .await?
                {
                    Some(earlier) => revision = earlier,
                    None => return Ok(None),
                }
            }
        }
        Ok(Some(revision))
    }

    /// The subject at the revision before its deletion. `saved.revision` is set only if all of it could be read.
    async fn read_history(
        &mut self,
        discovery: &Discovery,
        deletion: u64,
        recalled: &Recalled,
    ) -> Vec<Item> {
        let earlier = self
            .before_first_writes(discovery, deletion, recalled)
            .await;
        let mut is_whole = matches!(earlier, Ok(Some(_)));
        let revision = match earlier {
            Ok(earlier) => earlier.unwrap_or(deletion),
            Err(failure) => {
                self.note_history_gap("the history", &failure);
                deletion
            }
        };
        let (namespaces, claims, volumes) =
            (reader::namespaces(), reader::claims(), reader::volumes());
        let types: Vec<&ApiType> = match self.order.subject.claim {
            Some(_) => vec![&claims],
            None => reader::contents(discovery).chain([&namespaces]).collect(),
        };
        let lists = types.iter().map(|of| {
            self.reader
                .list_inside(self.api, of, Some(revision), &self.catalog)
        });
        let sweep = Sweep {
            api: self.api,
            reader: &self.reader,
            catalog: &self.catalog,
            discovery,
            namespace: &self.order.subject.namespace,
            revision,
        };
        let samples = async {
            if self.order.subject.claim.is_some() {
                Ok(Vec::new())
            } else {
                sweep.samples().await
            }
        };
        let (lists, volumes, samples) = tokio::join!(
            join_all(lists),
            self.reader
                .list_volumes(self.api, &volumes, Some(revision), &self.catalog),
            samples
        );
        let (mut items, mut failures) = (Items::new(), Vec::new());
        for (of, listing) in lists.into_iter().chain([volumes]) {
            match listing {
                Ok(found) => items.extend(found.into_iter().map(Item::keyed)),
                Err(failure) => failures.push((format!("the history of {}", of.resource), failure)),
            }
        }
        if failures.is_empty() {
            let live = items.iter().filter(|(_, item)| !item.object.is_deleting());
            let at_deletion: BTreeSet<Target> = live.map(|(key, _)| key.clone()).collect();
            let swept = async { sweep.add_to(&samples?, &mut items).await }.await;
            let pruned = items.keys().filter(|key| !at_deletion.contains(key));
            self.progress.pass.note_gone_before(pruned);
            failures.extend(swept.err().map(|failure| ("the history".into(), failure)));
        }
        for (what, failure) in failures {
            is_whole = false;
            self.note_history_gap(what, &failure);
        }
        self.saved.revision = self.saved.revision.or(is_whole.then_some(revision));
        items.into_values().collect()
    }

    /// Puts the copies together, the best source first.
    fn gather(&mut self, discovery: &Discovery, history: Vec<Item>, recalled: Recalled) {
        let (subject, catalog) = (&self.order.subject, &self.catalog);
        let items = |copies: Vec<Copy>| {
            let items = copies.into_iter().filter_map(
                |Copy {
                     object,
                     lacks_values,
                     ..
                 }| {
                    let of = type_of(discovery, &object);
                    Some(Item {
                        lacks_values,
                        ..Item::new(object, &of, catalog)?
                    })
                },
            );
            items.collect::<Vec<Item>>()
        };
        let [named, rescued, interrupted] =
            [recalled.named, recalled.rescued, recalled.interrupted].map(items);
        let others = items(recalled.others.into_iter().flatten().collect());
        let mut deleted = self
            .present
            .items
            .values()
            .chain(&others)
            .filter(|item| Target::from(&item.object.id) == subject.target());
        self.deleted = deleted.find_map(|item| item.object.deleting_since());

        // Of a volume, the copy from just after it was held says most about its disk.
        let volumes = named
            .iter()
            .chain(&rescued)
            .chain(self.present.items.values())
            .filter(|item| item.object.id.is(&VOLUMES));
        self.saved.add(subject, volumes.cloned(), Source::Before);
        for copies in [named, history, rescued, interrupted] {
            self.saved.add(subject, copies, Source::Before);
        }
        if self.saved.revision.is_none() {
            self.saved.add(subject, others, Source::After(self.deleted));
        }
        self.add_what_is_left();
    }

    fn add_what_is_left(&mut self) {
        let subject = &self.order.subject;
        if self.present.state_of(&subject.target()) != TargetState::Active {
            self.saved.add(
                subject,
                self.present.items.values().cloned(),
                Source::After(self.deleted),
            );
        }
    }

    /// Reads what a release must know: all that is left in the namespace, and what it owns elsewhere.
    async fn look_at_everything(&mut self, discovery: &Discovery) -> Result<()> {
        let has_custom_objects = self
            .saved
            .items
            .values()
            .any(|item| item.object.is_custom());
        let has_all_it_needs =
            self.order.is_save_only && self.saved.revision.is_some() && !has_custom_objects;
        if self.order.subject.claim.is_none() && !has_all_it_needs {
            self.reader
                .add_everything(discovery, &self.saved, &self.present);
            self.present = self.reader.look(self.api, &self.catalog).await?;
            self.add_what_is_left();
        }
        self.saved
            .fill_in(&self.order.subject, &self.present, &self.catalog);
        self.reader.narrow(&self.saved, &self.present);
        self.assess();
        Ok(())
    }

    /// Backs up the saved objects that this run's backups lack.
    fn back_up(&mut self) -> Result<()> {
        let consent = words::consent(self.consent(), &[]);
        let (Some(executor), Some(subject)) = (
            &mut self.executor,
            self.saved.items.get(&self.order.subject.target()),
        ) else {
            return Ok(());
        };
        let (mut restorable, mut others) = (Vec::new(), Vec::new());
        for (key, item) in &self.saved.items {
            // A copy that has lost its values must not pass for a whole one, unless this run drops all values anyway.
            if (item.lacks_values && self.order.keeps_values) || !self.backed_up.insert(key.clone())
            {
                continue;
            }
            // Applied as it was, a volume would get its `Delete` policy back while no claim holds it.
            if key.resource == VOLUMES || item.object.is_deleting() {
                others.push(&*item.whole);
            } else {
                restorable.push(&*item.whole);
            }
        }
        if restorable.is_empty() && others.is_empty() {
            return Ok(());
        }
        let intent = Intent {
            action: SAVE.into(),
            summary: format!(
                "back up {} of {}",
                count(restorable.len() + others.len(), "object"),
                subject.object.id
            ),
            object: subject.object.id.clone(),
            consent,
            needs: Vec::new(),
            evidence: Vec::new(),
            request: json!({"revision": self.saved.revision}),
            leaks: Vec::new(),
            destroys: Vec::new(),
            backups: Vec::new(),
        };
        executor.journal.save(intent, &restorable, &others)
    }

    /// Notes what stands against going on.
    fn prepare_rebuild(&mut self, discovery: &Discovery) {
        if self.order.subject.claim.is_none() {
            let hidden = Failure::new(
                FailureKind::Unavailable,
                "the API group does not answer discovery",
            );
            let broken = discovery
                .broken
                .iter()
                .filter(|broken| !broken.stores_nothing());
            self.unsaved
                .extend(broken.map(|broken| gap(broken, &hidden)));
        }
        if !self.order.keeps_values && self.saved.items.keys().any(|key| key.resource == SECRETS) {
            self.unsaved.push(gap(
                "the values of Secrets",
                &Failure::new(FailureKind::Other, "they are left out of the backups"),
            ));
        }
        self.stage = if self.suggested_run.is_some() {
            Stage::NeedsRun
        } else if self.is_save_incomplete() {
            Stage::Incomplete
        } else {
            Stage::Saved
        };
    }
}

/// The type of a copy. Its CRD may have gone since.
fn type_of(discovery: &Discovery, object: &Value) -> ApiType {
    let (version, kind) = (
        object["apiVersion"].as_str().unwrap_or_default(),
        object["kind"].as_str().unwrap_or_default(),
    );
    discovery
        .by_kind(group_of(version), kind)
        .cloned()
        .unwrap_or_else(|| ApiType::guess(kind, version))
}
