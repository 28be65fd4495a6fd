//! Reads what bears on how long the namespace controller may go on deleting.

use std::time::Duration;

use futures_util::future::try_join_all;

use super::{Rescue, reader};
use crate::cluster::{Archive, Query};
use crate::diagnose::rescue::{Item, deletion_delays};
use crate::model::resource::{MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS};
use crate::model::{Discovery, RESCUING_ANNOTATION, TargetState};

impl<A: Archive> Rescue<'_, A> {
    /// `look` is how long we took to list every type.
    pub(super) async fn expect_last_pass(&mut self, discovery: &Discovery, look: Duration) {
        if self.order.subject.claim.is_some() || self.order.is_save_only {
            return;
        }
        let webhooks = self.webhook_configurations(discovery).await;
        let delays = deletion_delays(&self.order.subject, &self.saved.items, webhooks.as_deref());
        let types = reader::contents(discovery).count();
        let objects = self.present.items.len();
        if self.may_have_just_been_forced() {
            self.progress.pass.note_forced_end(self.api.now().tick);
        }
        let pass = &mut self.progress.pass;
        pass.expect(types, objects, look, delays);
        // The delays count from the next look on, and the rebuild may come before one.
        pass.observe(&self.order.subject, &self.saved.items, &self.present);
    }

    async fn webhook_configurations(&self, discovery: &Discovery) -> Option<Vec<Item>> {
        let types =
            [&MUTATING_WEBHOOKS, &VALIDATING_WEBHOOKS].map(|resource| discovery.find(resource));
        let lists = types.into_iter().flatten().map(async |of| {
            let listed = self.api.list(Query::of(of, None)).await;
            listed.map(|listed| reader::items(listed.objects, of, &self.catalog))
        });
        Some(try_join_all(lists).await.ok()?.concat())
    }

    /// An earlier try, or somebody's one-liner, may have ended the old namespace a moment ago.
    fn may_have_just_been_forced(&self) -> bool {
        let subject = &self.order.subject;
        match self.present.state_of(&subject.target()) {
            TargetState::Gone => {
                let mut items = self.present.items.values();
                self.past.has_ended || items.any(|item| subject.has(&item.object.id))
            }
            // A rescue makes the new one only after its wait, but GitOps does not wait.
            TargetState::Active => {
                let mark = self
                    .subject_now()
                    .and_then(|now| now.annotation(RESCUING_ANNOTATION));
                self.past.has_ended && mark.is_none()
            }
            _ => false,
        }
    }
}
