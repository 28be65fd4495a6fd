//! Tells when the namespace controller has finished with a namespace that was ended by force.
//!
//! A pass that is under way deletes by the namespace's name, one type after the other (`deleteAllContent` in
//! pkg/controller/namespace/deletion of kubernetes/kubernetes). So it also deletes from a new namespace of that name, and
//! Kubernetes does not show when it is over. Two things stand in for that: how long a pass takes here, and whether the old
//! objects are half deleted.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use crate::diagnose::rescue::{Item, Items, Present, Subject};
use crate::model::resource::PODS;
use crate::model::{Target, Tick};

/// A pass takes about this long for each type and object, with a wide margin, and this long besides.
const PER_TYPE: Duration = Duration::from_millis(40);
const PER_OBJECT: Duration = Duration::from_millis(5);
const BASE: Duration = Duration::from_secs(3);
/// On a slow server it takes longer: it makes two requests for each type, one after the other, and we make one, side by side.
const PER_LOOK: u32 = 6;
const MAX_SLOWDOWN: Duration = Duration::from_secs(60);
/// The controller begins this long after the deletion (`namespaceDeletionGracePeriod`).
const HEAD_START: Duration = Duration::from_secs(5);
/// The API server gives up on a request after a minute, so a pass that deletes nothing for longer is taken for ended.
const LONGEST_STALL: Duration = Duration::from_secs(65);

/// Whether a pass may be on its way to the old objects that are left.
#[derive(PartialEq)]
enum Controller {
    /// It has not begun, or has reported and left them. So what has gone by now shows no pass that is under way.
    Idle,
    MayBeDeleting,
}

/// What is known of the namespace controller's last pass over the old namespace.
#[derive(Default)]
pub struct LastPass {
    /// How long a pass takes on a quick server.
    usual: Duration,
    /// How much longer it may take on this one.
    slowdown: Duration,
    /// When the old namespace was ended by force, or a pass was last seen to finish with its objects after that.
    pub ended: Option<Tick>,
    /// What is known to have gone before any pass that may be under way.
    pub gone_before: BTreeSet<Target>,
    /// At the last sight of the old namespace, its first pass was due and had not reported.
    is_overdue: bool,
    /// How many old objects a pass had yet to reach, and since when. `None` if nothing shows such a pass.
    unreached: Option<(usize, Tick)>,
}

impl LastPass {
    /// `look` is how long we took to list the same types.
    pub fn expect(&mut self, types: usize, objects: usize, look: Duration) {
        let [types, objects] =
            [types, objects].map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        self.usual = BASE + PER_TYPE * types + PER_OBJECT * objects;
        self.slowdown = self.slowdown.max(look.saturating_mul(PER_LOOK));
    }

    /// Takes in a new look at the cluster.
    pub fn observe(&mut self, subject: &Subject, saved: &Items, present: &Present) {
        if subject.claim.is_some() {
            return;
        }
        let (mut untouched, mut gone) = (0, Vec::new());
        for (key, old) in saved {
            let old = &old.object;
            if !subject.has(&old.id)
                || old.is_deleting()
                || present.unread.contains_key(&key.resource)
            {
                continue;
            }
            let now = present.items.get(key).map(|item| &item.object);
            if now.is_some_and(|now| now.id.uid == old.id.uid && !now.is_deleting()) {
                untouched += 1;
            } else if old.owners.is_empty() && !old.id.is(&PODS) {
                gone.push(key);
            }
        }
        if self.observe_namespace(subject, saved, present) == Controller::Idle {
            self.gone_before.extend(gone.drain(..).cloned());
        }

        let has_begun = self.is_overdue || gone.iter().any(|key| !self.gone_before.contains(key));
        let now = present.at.tick;
        match self.unreached {
            Some((before, _)) if has_begun && untouched >= before => {}
            _ if has_begun && untouched > 0 => self.unreached = Some((untouched, now)),
            Some(_) => {
                // It still has the empty types ahead of it.
                self.unreached = None;
                self.ended = self.ended.map(|_| now);
            }
            None => {}
        }
    }

    /// Notes how long the first pass took, and says what the old namespace shows of its controller.
    fn observe_namespace(
        &mut self,
        subject: &Subject,
        saved: &Items,
        present: &Present,
    ) -> Controller {
        let Some(namespace) = present.items.get(&subject.target()) else {
            return Controller::MayBeDeleting;
        };
        let Some(deleted) = namespace.object.deleting_since() else {
            let old = saved.get(&subject.target());
            return if old.is_some_and(|old| old.object.id.uid == namespace.object.id.uid) {
                Controller::Idle
            } else {
                Controller::MayBeDeleting
            };
        };
        let reported = first_report(namespace);
        let age = reported
            .unwrap_or(present.at.server)
            .duration_since(deleted);
        let first_pass = Duration::try_from(age)
            .ok()
            .and_then(|age| age.checked_sub(HEAD_START));
        self.slowdown = self.slowdown.max(first_pass.unwrap_or_default());
        self.is_overdue = reported.is_none() && first_pass.is_some();

        // Until the pods have gone, a pass either stops at them (from Kubernetes 1.33 on) or has been through everything.
        let has_pods = present
            .items
            .values()
            .any(|item| item.object.id.is(&PODS) && subject.has(&item.object.id));
        let is_refused = namespace
            .object
            .condition("NamespaceDeletionContentFailure")
            .is_some_and(|condition| condition.status == "True");
        if self.is_overdue || (reported.is_some() && !has_pods && !is_refused) {
            Controller::MayBeDeleting
        } else {
            Controller::Idle
        }
    }

    /// Whether what is made again is out of the pass's reach.
    pub fn is_over(&self, now: Tick) -> bool {
        let has_had_time = self
            .ended
            .is_none_or(|ended| now >= ended + self.usual + self.slowdown.min(MAX_SLOWDOWN));
        let is_half_done = self.unreached.is_some_and(|(_, since)| {
            now < since.max(self.ended.unwrap_or_default()) + LONGEST_STALL
        });
        has_had_time && !is_half_done
    }
}

/// When the first pass ended. It sets all the conditions, and some of them never change again.
fn first_report(namespace: &Item) -> Option<Timestamp> {
    let conditions = namespace.whole["status"]["conditions"].as_array()?;
    conditions
        .iter()
        .filter_map(|condition| condition["lastTransitionTime"].as_str()?.parse().ok())
        .min()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Moment;
    use crate::model::text::after;
    use crate::testing::fixture::*;

    fn at(seconds: u64) -> Tick {
        Tick::default() + Duration::from_secs(seconds)
    }

    fn items(manifests: Vec<Value>) -> Items {
        let item = |manifest: Value| {
            let manifest = with(manifest, json!({"metadata": {"uid": "old"}}));
            let of = type_of(&manifest);
            Item::new(manifest, &of, &catalog()).unwrap().keyed()
        };
        manifests.into_iter().map(item).collect()
    }

    fn thing(kind: &str) -> Value {
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a", "namespace": "shop"}})
    }

    /// The namespace, deleted at second 0, whose first pass has reported at the given second.
    fn shop(reported: Option<u64>) -> Value {
        let conditions = Vec::from_iter(reported.map(|seconds| {
            json!({"type": "NamespaceContentRemaining", "status": "True", "lastTransitionTime": after(NOW, Duration::from_secs(seconds))})
        }));
        with(
            namespace("shop"),
            json!({"metadata": {"deletionTimestamp": NOW}, "status": {"conditions": conditions}}),
        )
    }

    const ALL: [&str; 4] = ["Pod", "Secret", "ConfigMap", "PersistentVolumeClaim"];

    fn look(pass: &mut LastPass, seconds: u64, home: Option<Value>, left: &[&str]) {
        let subject = Subject {
            namespace: "shop".into(),
            claim: None,
        };
        let there = left.iter().map(|kind| thing(kind)).chain(home);
        let present = Present {
            items: items(there.collect()),
            at: Moment {
                tick: at(seconds),
                server: after(NOW, Duration::from_secs(seconds)),
            },
            ..Present::default()
        };
        let saved = ALL.into_iter().map(thing).chain([namespace("shop")]);
        pass.observe(&subject, &items(saved.collect()), &present);
    }

    #[test]
    fn a_half_done_pass_is_waited_for_until_nothing_has_gone_for_a_minute() {
        let mut pass = LastPass::default();
        look(&mut pass, 10, None, &ALL[2..]);
        look(&mut pass, 70, None, &ALL[2..]);
        assert!(!pass.is_over(at(70)) && pass.is_over(at(75)));
        look(&mut pass, 72, None, &ALL[3..]);
        assert!(!pass.is_over(at(130)));
    }

    #[test]
    fn a_pass_gets_its_time_again_after_the_last_old_object() {
        let mut pass = LastPass::default();
        pass.expect(0, 0, Duration::ZERO);
        pass.ended = Some(at(9));
        look(&mut pass, 10, None, &ALL[3..]);
        look(&mut pass, 40, None, &[]);
        assert!(!pass.is_over(at(42)) && pass.is_over(at(43)));
    }

    #[test]
    fn what_went_while_the_controller_was_idle_shows_no_pass_but_what_goes_later_does() {
        let failure = json!({"type": "NamespaceDeletionContentFailure", "status": "True", "lastTransitionTime": NOW});
        let refused = with(shop(None), json!({"status": {"conditions": [failure]}}));
        let with_pod = ["Pod", "ConfigMap", "PersistentVolumeClaim"];
        for (seconds, home, left) in [
            (3, shop(None), &ALL[2..]),
            (9, shop(Some(5)), &with_pod[..]),
            (9, refused, &ALL[2..]),
            (9, namespace("shop"), &ALL[2..]),
        ] {
            let mut pass = LastPass::default();
            look(&mut pass, seconds, Some(home), left);
            look(&mut pass, 10, None, &ALL[2..]);
            assert!(pass.is_over(at(10)));
            look(&mut pass, 11, None, &ALL[3..]);
            assert!(!pass.is_over(at(11)));
        }
    }

    #[test]
    fn once_the_pods_have_gone_a_missing_secret_shows_a_pass() {
        for (left, is_over) in [(&ALL[1..], true), (&ALL[2..], false)] {
            let mut pass = LastPass::default();
            look(&mut pass, 30, Some(shop(Some(5))), left);
            assert_eq!(pass.is_over(at(30)), is_over);
        }
    }

    #[test]
    fn a_first_pass_that_is_overdue_counts_though_it_has_deleted_nothing() {
        for (seconds, is_over) in [(4, true), (6, false)] {
            let mut pass = LastPass::default();
            look(&mut pass, seconds, Some(shop(None)), &ALL);
            look(&mut pass, 20, None, &ALL);
            assert_eq!(pass.is_over(at(20)), is_over);
        }
    }

    #[test]
    fn a_pass_is_given_as_long_as_the_first_took_up_to_a_minute() {
        for (reported, wait) in [(5, 3), (25, 23), (3600, 63)] {
            let mut pass = LastPass::default();
            look(&mut pass, 4000, Some(shop(Some(reported))), &[]);
            pass.expect(0, 0, Duration::ZERO);
            pass.ended = Some(at(4000));
            assert!(!pass.is_over(at(3999 + wait)) && pass.is_over(at(4000 + wait)));
        }
    }
}
