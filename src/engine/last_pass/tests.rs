//! When a rescue takes the namespace controller's last pass for over.

use super::*;
use crate::model::Moment;
use crate::model::text::after;
use crate::testing::fixture::*;

fn at(seconds: u64) -> Tick {
    Tick::default() + Duration::from_secs(seconds)
}

fn items(manifests: Vec<Value>) -> Items {
    let item = |manifest: Value| {
        let manifest = with(json!({"metadata": {"uid": "old"}}), manifest);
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
    pass.expect(0, 0, Duration::ZERO, BTreeMap::new());
    pass.note_forced_end(at(9));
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
    for (seconds, is_over, is_unfinished) in [(4, true, false), (6, false, false), (9, false, true)]
    {
        let mut pass = LastPass::default();
        look(&mut pass, seconds, Some(shop(None)), &ALL);
        look(&mut pass, 20, None, &ALL);
        assert_eq!(
            (pass.is_over(at(20)), pass.is_unfinished()),
            (is_over, is_unfinished)
        );
    }
}

#[test]
fn a_pass_is_given_as_long_as_the_first_took_up_to_a_minute() {
    for (reported, wait) in [(5, 3), (25, 23), (3600, 63)] {
        let mut pass = LastPass::default();
        look(&mut pass, 4000, Some(shop(Some(reported))), &[]);
        pass.expect(0, 0, Duration::ZERO, BTreeMap::new());
        pass.note_forced_end(at(4000));
        assert!(!pass.is_over(at(3999 + wait)) && pass.is_over(at(4000 + wait)));
    }
}

#[test]
fn a_pass_that_was_never_seen_to_end_stays_unfinished_after_the_wait() {
    let mut pass = LastPass::default();
    pass.note_overdue();
    look(&mut pass, 10, None, &ALL);
    look(
        &mut pass,
        80,
        Some(with(namespace("shop"), json!({"metadata": {"uid": "new"}}))),
        &ALL,
    );
    assert!(pass.is_over(at(80)) && pass.is_unfinished());
    look(&mut pass, 81, None, &[]);
    assert!(!pass.is_unfinished());
}

#[test]
fn webhooks_are_waited_for_on_all_but_what_is_behind_the_pods() {
    let reported = || Some(shop(Some(5)));
    let failure = json!({"type": "NamespaceDeletionContentFailure", "status": "True", "lastTransitionTime": NOW});
    let refused = with(shop(None), json!({"status": {"conditions": [failure]}}));
    for (home, left, timeout, wait) in [
        (reported(), &[][..], 10, 40),
        // It stops at the pod.
        (reported(), &ALL[..], 10, 10),
        (reported(), &ALL[1..], 10, 40),
        (Some(refused), &ALL[..], 10, 40),
        (None, &ALL[..], 10, 40),
        (reported(), &ALL[..], 90, 60),
        (None, &ALL[..], 90, 120),
    ] {
        let mut pass = LastPass::default();
        let objects = items(ALL.map(thing).into()).into_keys();
        let delays = objects.map(|key| (key, Duration::from_secs(timeout)));
        pass.expect(0, 0, Duration::ZERO, delays.collect());
        look(&mut pass, 30, home, left);
        pass.note_forced_end(at(30));
        look(&mut pass, 31, None, left);
        assert!(
            !pass.is_over(at(32 + wait)) && pass.is_over(at(33 + wait)),
            "{left:?} {wait}"
        );
    }
}

#[test]
fn the_wait_begins_again_with_a_deletion_though_another_run_forced_the_end() {
    let mut pass = LastPass::default();
    let pods = items(vec![thing("Pod")]).into_keys();
    let delays = pods.map(|key| (key, Duration::from_secs(30)));
    pass.expect(0, 0, Duration::ZERO, delays.collect());
    look(&mut pass, 10, None, &ALL);
    assert!(pass.is_over(at(10)));
    look(&mut pass, 40, None, &[]);
    assert!(!pass.is_over(at(72)) && pass.is_over(at(73)));
}
