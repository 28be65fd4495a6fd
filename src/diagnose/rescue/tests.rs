//! What a rescue decides, from a namespace as it was and as it is.

use super::*;
use crate::model::{HELD_ANNOTATION, Loss, Turn};
use crate::testing::fixture::scenes::{owned, provisioned_bucket, storage};
use crate::testing::fixture::*;

/// Its uid is its path, unless it has one.
fn item(manifest: &Value) -> Item {
    let stamps = json!({"metadata": {"uid": path(manifest), "resourceVersion": "1"}});
    Item::new(
        with(stamps, manifest.clone()),
        &type_of(manifest),
        &catalog(),
    )
    .unwrap()
}

fn deleting(manifest: &Value) -> Value {
    with(
        manifest.clone(),
        json!({"metadata": {"deletionTimestamp": ago(5)}}),
    )
}

fn anew(manifest: &Value) -> Value {
    with(
        manifest.clone(),
        json!({"metadata": {"uid": format!("new{}", path(manifest))}}),
    )
}

fn assessed(before: &[Value], now: &[Value]) -> Assessment {
    let subject = Subject {
        namespace: "shop".into(),
        claim: None,
    };
    let mut saved = Saved {
        revision: Some(1),
        ..Saved::default()
    };
    saved.add(
        &subject,
        before.iter().chain([&namespace("shop")]).map(item),
        Source::Before,
    );
    let present = Present {
        items: now.iter().map(item).map(Item::keyed).collect(),
        ..Present::default()
    };
    assess(Evidence {
        subject: &subject,
        saved: &saved,
        present: &present,
        past: &Past::default(),
        is_pass_unfinished: false,
        catalog: &catalog(),
    })
}

/// The writes that may go out, in order.
fn due(assessment: &Assessment) -> Vec<String> {
    let writes = assessment
        .writes
        .iter()
        .filter(|(_, remedy)| remedy.turn == Turn::Now);
    writes
        .map(|(_, remedy)| format!("{} {}", remedy.action.name(), remedy.object.kind))
        .collect()
}

fn fate<'a>(assessment: &'a Assessment, kind: &str) -> &'a Fate {
    &assessment
        .fates
        .iter()
        .find(|(id, _)| id.kind == kind)
        .unwrap()
        .1
}

fn stateful_set() -> Value {
    let templates = json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}}]}});
    with(
        workload("StatefulSet", "shop/db", 1, pod_spec("n1", None)),
        templates,
    )
}

#[test]
fn a_claim_is_let_go_only_once_its_disk_is_held() {
    let [claim, volume] = storage("shop/data", "Delete");
    let before = [held(claim, &["acme.test/keep"]), volume.clone()];
    let mut now = [deleting(&namespace("shop")), deleting(&before[0]), volume];
    assert_eq!(due(&assessed(&before, &now))[0], "retain PersistentVolume");
    assert!(
        !due(&assessed(&before, &now)).contains(&"remove-finalizer PersistentVolumeClaim".into())
    );
    now[2]["spec"]["persistentVolumeReclaimPolicy"] = "Retain".into();
    assert_eq!(
        due(&assessed(&before, &now)),
        ["remove-finalizer PersistentVolumeClaim"]
    );
    let [namespace, _, volume] = now;
    assert_eq!(
        due(&assessed(&before, &[namespace, volume]))[0],
        "finalize Namespace"
    );
}

#[test]
fn an_erased_disk_gets_no_claim_and_no_stateful_set_that_would_make_one() {
    let [claim, volume] = storage("shop/data-db-0", "Delete");
    let assessment = assessed(
        &[claim, volume, stateful_set(), config_map("shop/settings")],
        &[anew(&namespace("shop"))],
    );
    assert!(
        matches!(fate(&assessment, "PersistentVolumeClaim"), Fate::Lost(Loss::Erased, disks) if disks[0].id.contains("share-data-db-0"))
    );
    assert!(matches!(
        fate(&assessment, "StatefulSet"),
        Fate::Lost(Loss::WouldStartEmpty, _)
    ));
    assert_eq!(due(&assessment), ["create ConfigMap"]);
}

#[test]
fn a_retained_disk_outlives_its_volume_and_its_stateful_set_waits_for_it() {
    let [claim, volume] = storage("shop/data-db-0", "Retain");
    let assessment = assessed(
        &[claim, volume, stateful_set()],
        &[anew(&namespace("shop"))],
    );
    assert_eq!(*fate(&assessment, "StatefulSet"), Fate::Returns);
    assert_eq!(due(&assessment), ["create PersistentVolume"]);
}

#[test]
fn what_runs_once_is_not_run_again_and_what_schedules_it_comes_back() {
    let kinds = [
        ("batch/v1", "Job"),
        ("batch/v1", "CronJob"),
        ("acme.test/v1", "Restore"),
        ("acme.test/v1", "ScheduledBackup"),
    ];
    let before = kinds.map(|(version, kind)| object(version, kind, "shop/nightly", json!({})));
    let assessment = assessed(&before, &[anew(&namespace("shop"))]);
    assert_eq!(
        kinds.map(|(_, kind)| fate(&assessment, kind).clone()),
        [Fate::NotRun, Fate::Returns, Fate::NotRun, Fate::Returns]
    );
}

#[test]
fn a_bucket_comes_back_only_while_its_finalizer_shows_that_no_cleanup_has_run() {
    let before = [provisioned_bucket("shop/photos")];
    let home = deleting(&namespace("shop"));
    let still_held = assessed(&before, &[home.clone(), deleting(&before[0])]);
    assert_eq!(*fate(&still_held, "Bucket"), Fate::Returns);
    // The new namespace would let its controller go on with the cleanup.
    assert_eq!(due(&still_held), ["remove-finalizer Bucket"]);
    assert!(matches!(
        fate(&assessed(&before, &[home]), "Bucket"),
        Fate::Lost(Loss::CleanedUp, _)
    ));
}

#[test]
fn what_was_deleted_before_the_mistake_or_made_again_since_is_left_alone() {
    let before = [deleting(&config_map("shop/old")), secret("shop/login", "x")];
    let assessment = assessed(&before, &[anew(&namespace("shop")), anew(&before[1])]);
    assert_eq!(
        (fate(&assessment, "ConfigMap"), fate(&assessment, "Secret")),
        (&Fate::Dropped, &Fate::Replaced)
    );
    assert!(assessment.writes.is_empty());
}

#[test]
fn the_marks_of_format_1_are_taken_back_and_those_of_another_are_left() {
    let sample = include_str!("../../../tests/samples/held-v1.yaml");
    let patches = |sample: &str| {
        let [marked_volume, login] = from_yaml(sample).try_into().unwrap();
        let [claim, mut volume] = storage("shop/data", "Delete");
        volume["spec"]["claimRef"]["uid"] = path(&claim).into();
        let now = [
            anew(&namespace("shop")),
            claim,
            with(volume, marked_volume),
            login,
            anew(&widget("acme.test", "shop/store")),
        ];
        let writes = assessed(&[], &now).writes.into_iter();
        Vec::from_iter(writes.map(|(_, remedy)| (*remedy.body.unwrap()).clone()))
    };
    let [volume, login] = patches(sample).try_into().unwrap();
    assert_eq!(volume["spec"]["persistentVolumeReclaimPolicy"], "Delete");
    assert_eq!(
        volume["metadata"]["annotations"],
        json!({HELD_ANNOTATION: null})
    );
    assert!(
        login["metadata"]["ownerReferences"][0]["uid"]
            .as_str()
            .unwrap()
            .starts_with("new")
    );
    assert!(patches(&sample.replace(r#""format":1"#, r#""format":2"#)).is_empty());
}

#[test]
fn no_operator_comes_back_while_its_cleanup_could_erase_a_backup_or_a_claim() {
    for (kind, finalizer) in [
        ("PerconaXtraDBClusterBackup", "delete-backup"),
        ("PerconaXtraDBCluster", "delete-pxc-pvc"),
    ] {
        let stuck = held(
            object("pxc.percona.com/v1", kind, "shop/db", json!({})),
            &[&format!("percona.com/{finalizer}")],
        );
        let before = [stuck, secret("shop/login", "x")];
        let assessment = assessed(&before, &[anew(&namespace("shop")), deleting(&before[0])]);
        assert_eq!(due(&assessment), [format!("remove-finalizer {kind}")]);
    }
}

#[test]
fn an_operator_whose_pod_mounted_an_erased_disk_is_not_asked_for_a_new_one() {
    let [claim, volume] = storage("shop/data", "Delete");
    let cluster = widget("acme.test", "shop/brokers");
    let pod = object(
        "v1",
        "Pod",
        "shop/broker",
        json!({"spec": pod_spec("n1", Some("data"))}),
    );
    let assessment = assessed(
        &[claim, volume, owned(pod, &cluster), cluster],
        &[anew(&namespace("shop"))],
    );
    assert!(matches!(
        fate(&assessment, "Widget"),
        Fate::Lost(Loss::WouldStartEmpty, _)
    ));
}

#[test]
fn a_claim_that_its_pod_owns_comes_back_unless_it_is_ephemeral() {
    for (name, expected) in [
        ("shop/data-db-0", Fate::Returns),
        ("shop/db-0-scratch", Fate::Remade),
    ] {
        let [mut claim, volume] = storage(name, "Retain");
        claim["metadata"]["ownerReferences"] = json!([{"apiVersion": "v1", "kind": "Pod", "name": "db-0", "uid": "1", "controller": true}]);
        assert_eq!(
            *fate(&assessed(&[claim, volume], &[]), "PersistentVolumeClaim"),
            expected
        );
    }
}

#[test]
fn a_rescue_is_not_over_until_a_claim_that_others_made_again_has_its_old_volume() {
    let [claim, mut volume] = storage("shop/data", "Retain");
    let before = [claim.clone(), volume.clone()];
    let theirs = anew(&with(claim, json!({"spec": {"volumeName": null}})));
    assert!(
        assessed(
            &before,
            &[anew(&namespace("shop")), theirs.clone(), volume.clone()]
        )
        .is_settling
    );
    volume["spec"]["claimRef"]["uid"] = theirs["metadata"]["uid"].clone();
    assert!(!assessed(&before, &[anew(&namespace("shop")), theirs, volume]).is_settling);
}

#[test]
fn without_history_each_volume_that_a_killed_rescue_reserved_gets_its_claim() {
    let subject = Subject {
        namespace: "shop".into(),
        claim: None,
    };
    let reserved = |name: &str| {
        let claim = json!({"namespace": "shop", "name": name});
        let mark = json!({"format": 1, "namespace": "shop", "policy": {"was": "Delete"}});
        with(
            volume(name, "Retain"),
            json!({"metadata": {"annotations": {HELD_ANNOTATION: mark.to_string()}}, "spec": {"claimRef": claim}, "status": {"phase": "Available"}}),
        )
    };
    let present = Present {
        items: [reserved("a"), reserved("b")]
            .iter()
            .map(item)
            .map(Item::keyed)
            .collect(),
        ..Present::default()
    };
    let mut saved = Saved::default();
    saved.add(&subject, present.volumes().cloned(), Source::Before);
    saved.fill_in(&subject, &present, &catalog());
    let assessment = assess(Evidence {
        subject: &subject,
        saved: &saved,
        present: &present,
        past: &Past::default(),
        is_pass_unfinished: false,
        catalog: &catalog(),
    });
    let mut made = Vec::from_iter(
        assessment
            .writes
            .iter()
            .map(|(_, remedy)| remedy.object.name.as_str()),
    );
    made.sort();
    assert_eq!(made, ["a", "b", "shop"]);
}

#[test]
fn a_deletion_waits_for_the_webhooks_that_see_it_or_for_any_if_they_are_unread() {
    let hook = |operation: &str, namespace: &str, seconds: u64| {
        json!({"name": "a.hooks.test", "clientConfig": {"url": "https://127.0.0.1:1"}, "failurePolicy": "Ignore", "timeoutSeconds": seconds,
            "namespaceSelector": {"matchLabels": {"team": namespace}},
            "rules": [{"apiGroups": [""], "apiVersions": ["*"], "resources": ["secrets"], "operations": [operation]}]})
    };
    let hooks = [
        hook("DELETE", "a", 3),
        hook("*", "a", 4),
        hook("CREATE", "a", 10),
        hook("DELETE", "b", 20),
    ];
    let configuration = item(&object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "slow",
        json!({"webhooks": hooks}),
    ));
    let subject = Subject {
        namespace: "shop".into(),
        claim: None,
    };
    let home = with(
        namespace("shop"),
        json!({"metadata": {"labels": {"team": "a"}}}),
    );
    let saved = [home, secret("shop/login", "x"), config_map("shop/settings")];
    let saved: Items = saved.iter().map(item).map(Item::keyed).collect();
    let seconds = |configurations: Option<&[Item]>| {
        let delays = deletion_delays(&subject, &saved, configurations).into_iter();
        BTreeMap::from_iter(delays.map(|(key, delay)| (key.name.to_string(), delay.as_secs())))
    };
    assert_eq!(
        seconds(Some(&[configuration])),
        [("login".into(), 7)].into()
    );
    assert_eq!(
        seconds(None),
        [("login".into(), 30), ("settings".into(), 30)].into()
    );
}
