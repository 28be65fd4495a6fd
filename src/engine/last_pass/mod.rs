//! Tells when the namespace controller has finished with a namespace that was ended by force.
//!
//! A pass that is under way deletes by the namespace's name, one type after the other (`deleteAllContent` in
//! pkg/controller/namespace/deletion of kubernetes/kubernetes). So it also deletes from a new namespace of that name, and
//! Kubernetes does not show when it is over. Three things stand in for that: how long a pass takes here, how long
//! webhooks may keep it waiting, and whether the old objects are half deleted.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::diagnose::rescue::{Item, Items, Present, Subject};
use crate::model::resource::PODS;
use crate::model::{Object, Resource, Target, Tick};

/// A pass takes about this long for each type and object, with a wide margin, and this long besides.
const PER_TYPE: Duration = Duration::from_millis(40);
const PER_OBJECT: Duration = Duration::from_millis(5);
const BASE: Duration = Duration::from_secs(3);
/// On a slow server it takes longer: it makes two requests for each type, one after the other, and we make one, side by side.
const PER_LOOK: u32 = 6;
const MAX_SLOWDOWN: Duration = Duration::from_secs(60);
/// The controller begins this long after the deletion (`namespaceDeletionGracePeriod`).
const HEAD_START: Duration = Duration::from_secs(5);
/// A type is deleted with one request, which the API server gives up on after this long.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// Time for the request that is under way, and for the pods. A rescue has ended what else was half deleted, and the
/// deletion of the rest shows.
const MAX_WEBHOOK_DELAY: Duration = Duration::from_secs(120);
/// A pass that deletes nothing for this long is in no request that will succeed, and may never go on.
const LONGEST_STALL: Duration = Duration::from_secs(65);

/// What the old namespace showed of its controller, when it was last seen.
#[derive(Clone, Copy, Default, PartialEq)]
enum Controller {
    NotBegun,
    /// Its first pass may have just begun.
    Due,
    /// Its first pass should have reported by now.
    Overdue,
    /// Until the pods have gone, a pass either stops at them (from Kubernetes 1.33 on) or has been through everything.
    AtPods,
    /// Its last pass could not delete something, and it tries again.
    Refused,
    #[default]
    MayBeDeleting,
}

/// What is known of the namespace controller's last pass over the old namespace.
#[derive(Default)]
pub struct LastPass {
    controller: Controller,
    /// How long a pass takes on a quick server.
    usual: Duration,
    /// How much longer it may take on this one.
    slowdown: Duration,
    /// How long webhooks may hold up the deletion of each old object.
    delays: BTreeMap<Target, Duration>,
    /// The same, for a whole pass.
    webhook_delay: Duration,
    /// When the old namespace was ended by force.
    forced: Option<Tick>,
    /// When a pass was last seen to delete something after the old namespace had gone.
    seen_deleting: Option<Tick>,
    /// How many old objects were left, at the last look, that nothing but a pass would delete.
    telltales: usize,
    /// What is known to have gone before any pass that may be under way.
    gone_before: BTreeSet<Target>,
    /// How many old objects a pass had yet to reach, and since when. `None` if nothing shows such a pass.
    unreached: Option<(usize, Tick)>,
    is_unfinished: bool,
}

impl LastPass {
    /// `look` is how long we took to list the same types.
    pub fn expect(
        &mut self,
        types: usize,
        objects: usize,
        look: Duration,
        delays: BTreeMap<Target, Duration>,
    ) {
        let [types, objects] =
            [types, objects].map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        self.usual = BASE + PER_TYPE * types + PER_OBJECT * objects;
        self.slowdown = self.slowdown.max(look.saturating_mul(PER_LOOK));
        self.delays = delays;
    }

    pub fn note_forced_end(&mut self, now: Tick) {
        self.forced = Some(now);
    }

    /// These objects went ahead of the namespace, and so not in a pass.
    pub fn note_gone_before<'t>(&mut self, objects: impl IntoIterator<Item = &'t Target>) {
        self.gone_before.extend(objects.into_iter().cloned());
    }

    /// An earlier run saw that the first pass was overdue.
    pub fn note_overdue(&mut self) {
        self.controller = Controller::Overdue;
    }

    pub fn is_overdue(&self) -> bool {
        self.controller == Controller::Overdue
    }

    /// Takes in a new look at the cluster.
    pub fn observe(&mut self, subject: &Subject, saved: &Items, present: &Present) {
        if subject.claim.is_some() {
            return;
        }
        let is_old_namespace_there = self.observe_namespace(subject, saved, present);
        self.webhook_delay = self.delay_of_pass(saved, present);

        let (mut untouched, mut telltales, mut gone) = (0, 0, Vec::new());
        for (key, old) in saved.iter().filter(|(_, old)| subject.has(&old.object.id)) {
            let old = &old.object;
            let is_telltale = old.owners.is_empty() && !old.id.is(&PODS) && !old.is_deleting();
            if is_untouched(key, old, present) {
                untouched += 1;
                telltales += usize::from(is_telltale);
            } else if is_telltale && !present.unread.contains_key(&key.resource) {
                gone.push(key);
            }
        }
        let has_left_the_rest = matches!(
            self.controller,
            Controller::NotBegun | Controller::AtPods | Controller::Refused
        );
        if is_old_namespace_there && has_left_the_rest {
            self.note_gone_before(gone.drain(..));
        }
        let is_shown = self.is_overdue() || gone.iter().any(|key| !self.gone_before.contains(key));
        let has_begun = is_shown || self.controller == Controller::Due;
        self.is_unfinished = is_shown && untouched > 0;

        let now = present.at.tick;
        let has_reached_all = self.unreached.is_some() && untouched == 0;
        if !is_old_namespace_there && (has_reached_all || telltales < self.telltales) {
            self.seen_deleting = Some(now);
        }
        self.telltales = telltales;
        self.unreached = match self.unreached {
            _ if !has_begun || untouched == 0 => None,
            Some((before, since)) if untouched >= before => Some((before, since)),
            _ => Some((untouched, now)),
        };
    }

    /// How long webhooks may hold up a pass. What has gone counts too: the pass may be waiting to delete an object that we,
    /// the garbage collector or GitOps have ended meanwhile.
    fn delay_of_pass(&self, saved: &Items, present: &Present) -> Duration {
        let mut requests: BTreeMap<&Resource, Duration> = BTreeMap::new();
        for (key, delay) in &self.delays {
            let Some(old) = saved.get(key).map(|item| &item.object) else {
                continue;
            };
            let is_behind_pods = self.controller == Controller::AtPods
                && !old.id.is(&PODS)
                && is_untouched(key, old, present);
            if !is_behind_pods {
                *requests.entry(&key.resource).or_default() += *delay;
            }
        }
        let requests = requests
            .into_values()
            .map(|delay| delay.min(REQUEST_TIMEOUT));
        requests.sum::<Duration>().min(MAX_WEBHOOK_DELAY)
    }

    /// Notes what the old namespace shows of its controller, and how long the first pass took. Returns whether it is there.
    fn observe_namespace(&mut self, subject: &Subject, saved: &Items, present: &Present) -> bool {
        let Some(namespace) = present.items.get(&subject.target()) else {
            return false;
        };
        let Some(deleted) = namespace.object.deleting_since() else {
            let old = saved.get(&subject.target());
            let is_old = old.is_some_and(|old| old.object.id.uid == namespace.object.id.uid);
            if is_old {
                self.controller = Controller::NotBegun;
            }
            return is_old;
        };
        let reported = first_report(namespace);
        let age = reported
            .unwrap_or(present.at.server)
            .duration_since(deleted);
        let first_pass = Duration::try_from(age)
            .ok()
            .and_then(|age| age.checked_sub(HEAD_START));
        self.slowdown = self.slowdown.max(first_pass.unwrap_or_default());

        let has_pods = present
            .items
            .values()
            .any(|item| item.object.id.is(&PODS) && subject.has(&item.object.id));
        let is_refused = namespace
            .object
            .condition("NamespaceDeletionContentFailure")
            .is_some_and(|condition| condition.status == "True");
        self.controller = match reported {
            None if first_pass.is_none() => Controller::NotBegun,
            None if first_pass < Some(BASE) => Controller::Due,
            None => Controller::Overdue,
            Some(_) if is_refused => Controller::Refused,
            Some(_) if has_pods => Controller::AtPods,
            Some(_) => Controller::MayBeDeleting,
        };
        true
    }

    /// Whether a pass is overdue or half done, and has yet to reach some old objects. That outlasts the wait for it.
    pub fn is_unfinished(&self) -> bool {
        self.is_unfinished
    }

    /// Whether the pass has been waited for long enough.
    pub fn is_over(&self, now: Tick) -> bool {
        let pass = self.usual + self.slowdown.min(MAX_SLOWDOWN);
        let last_sign = self.forced.max(self.seen_deleting);
        let has_had_time = last_sign.is_none_or(|sign| now >= sign + self.webhook_delay + pass);
        let is_half_done = self.unreached.is_some_and(|(_, since)| {
            now < since.max(self.forced.unwrap_or_default()) + LONGEST_STALL
        });
        has_had_time && !is_half_done
    }
}

fn is_untouched(key: &Target, old: &Object, present: &Present) -> bool {
    let now = present.items.get(key).map(|item| &item.object);
    now.is_some_and(|now| now.id.uid == old.id.uid && !now.is_deleting())
}

/// When the first pass ended. It sets all the conditions, and some of them never change again.
fn first_report(namespace: &Item) -> Option<Timestamp> {
    let conditions = namespace.whole["status"]["conditions"].as_array()?;
    conditions
        .iter()
        .filter_map(|condition| condition["lastTransitionTime"].as_str()?.parse().ok())
        .min()
}
