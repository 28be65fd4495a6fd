//! What writes take with them, and the consent that follows, on sketched clusters.

use std::collections::BTreeSet;

use super::{
    Coverage, Doomed, Gate, History, Permit, Plan, Planner, Policy, Refusal, Review, Step, Subject,
};
use crate::catalog::Catalog;
use crate::diagnose::{CommandKind, Context, Memory, Settings, diagnose};
use crate::model::Allowance::{
    DataLoss, Leaks, UnknownLeaks, {self},
};
use crate::model::resource::VOLUMES;
use crate::model::{Action, FailureKind, Managed, Moment, Target, Tick};
use crate::snapshot::View;
use crate::testing::fixture::scenes::{kustomization, owned, provisioned_bucket, storage};
use crate::testing::fixture::*;

fn plan_with(cluster: &Sketch, settings: &Settings, policy: &Policy) -> Plan {
    let (snapshot, memory) = (cluster.snapshot(), &Memory::default());
    let diagnosis = &diagnose(
        Context {
            view: &View::new(&snapshot),
            settings,
            memory,
        },
        &[Target::of_namespace("shop")],
    );
    let now = Moment {
        tick: Tick::default(),
        server: NOW,
    };
    Planner {
        diagnosis,
        policy,
        history: &History::default(),
        now,
        run: "r",
    }
    .plan()
}

fn allowing(allow: &[Allowance]) -> Policy {
    Policy {
        allow: allow.iter().copied().collect(),
        ..Policy::default()
    }
}

fn plan(cluster: &Sketch, command_kind: CommandKind, allow: &[Allowance]) -> Plan {
    plan_with(
        cluster,
        &settings(command_kind, &catalog(), "shop"),
        &allowing(allow),
    )
}

fn managed(catalog: &Catalog, choice: Managed) -> Settings<'_> {
    Settings {
        managed: Some(choice),
        ..settings(CommandKind::Teardown, catalog, "shop")
    }
}

fn destroyed(plan: &Plan) -> Vec<&str> {
    plan.destroys()
        .into_iter()
        .filter(|thing| thing.is_costly())
        .map(|thing| thing.id.as_str())
        .collect()
}

fn wanted(plan: &Plan) -> Vec<Allowance> {
    BTreeSet::from_iter(plan.all_steps().flat_map(Step::wanted).copied())
        .into_iter()
        .collect()
}

fn due(plan: &Plan) -> Vec<String> {
    let due = plan
        .steps
        .iter()
        .filter(|step| step.is_due() && step.remedy.action != Action::Nudge);
    due.map(|step| format!("{} {}", step.remedy.action.name(), step.remedy.object.name))
        .collect()
}

fn protected(name: &str) -> Value {
    with(
        namespace(name),
        json!({"metadata": {"labels": {"unwedge.io/protect": "true"}}}),
    )
}

/// A pod whose finalizer nobody removes, and behind it all else that the namespace holds.
fn behind_a_pod() -> Sketch {
    let pod = object(
        "v1",
        "Pod",
        "shop/db",
        json!({"metadata": {"deletionGracePeriodSeconds": 0}, "spec": pod_spec("", None)}),
    );
    Sketch::new()
        .terminating("shop")
        .deleting(held(pod, &["acme.test/cleanup"]))
}

#[test]
fn an_unknown_cleanup_takes_an_allowance_or_its_name() {
    let (cluster, catalog) = (scenes::plain(), catalog());
    let with_policy = |policy| {
        wanted(&plan_with(
            &cluster,
            &settings(CommandKind::Fix, &catalog, "shop"),
            &policy,
        ))
    };
    assert_eq!(with_policy(Policy::default()), [UnknownLeaks]);
    assert_eq!(with_policy(allowing(&[UnknownLeaks])), []);
    assert_eq!(with_policy(allowing(&[Leaks])), []);
    assert_eq!(
        with_policy(Policy {
            only: vec!["acme.test/cleanup".into()],
            ..Policy::default()
        }),
        []
    );
    assert_eq!(
        with_policy(Policy {
            strict: true,
            ..allowing(&[UnknownLeaks])
        }),
        [Leaks]
    );
}

#[test]
fn freeing_the_last_pod_destroys_what_its_namespace_still_holds() {
    let cluster = behind_a_pod()
        .add_all(storage("shop/data", "Delete"))
        .add_all(storage("shop/archive", "Retain"));
    let refused = plan(
        &cluster,
        CommandKind::Fix,
        &[UnknownLeaks, Allowance::Unverified],
    );
    assert_eq!(
        (destroyed(&refused), wanted(&refused), due(&refused)),
        (vec!["share-data"], vec![DataLoss], vec![])
    );
    assert_eq!(
        due(&plan(
            &cluster,
            CommandKind::Fix,
            &[UnknownLeaks, Allowance::Unverified, DataLoss]
        )),
        ["remove-finalizer db"]
    );
}

#[test]
fn a_claim_whose_volume_cannot_be_read_may_have_a_disk() {
    let cluster = behind_a_pod()
        .add_all(storage("shop/data", "Retain"))
        .unreadable(&VOLUMES, FailureKind::Forbidden);
    assert!(wanted(&plan(&cluster, CommandKind::Fix, &[])).contains(&DataLoss));
}

/// The Buckets in `cluster` cannot be listed.
fn hiding_buckets(cluster: Sketch, converts: bool, why: FailureKind) -> Sketch {
    let bucket = provisioned_bucket("shop/logs");
    let mut definition = crd("nimbus.test", "Bucket");
    if converts {
        let webhook = json!({"clientConfig": to_service("gone/convert")});
        definition["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    }
    let resource = type_of(&bucket).resource;
    cluster
        .add_all([definition, bucket])
        .unreadable(&resource, why)
}

#[test]
fn an_unlisted_type_may_hold_data_unless_the_control_plane_cannot_list_it_either() {
    use FailureKind::{ConversionDown, Forbidden, NoAnswer, Other, ServerError};
    for (converts, why, takes_data_loss) in [
        (false, Forbidden, true),
        (false, NoAnswer, true),
        (false, Other, true),
        (true, Forbidden, true),
        (true, ServerError, true),
        (true, NoAnswer, false),
        (true, ConversionDown, false),
    ] {
        // Another version of its group that is down says nothing about this one.
        let cluster = hiding_buckets(behind_a_pod(), converts, why).broken("nimbus.test", "v0");
        let wanted = wanted(&plan(&cluster, CommandKind::Fix, &[]));
        assert_eq!(
            wanted.contains(&DataLoss),
            takes_data_loss,
            "{converts} {why}"
        );
    }
}

#[test]
fn an_owner_beside_the_last_pod_may_have_unlisted_dependents() {
    let freed = |cluster: Sketch, allow: &[Allowance]| {
        let cluster = cluster.deleting(widget("acme.test", "shop/app"));
        let cluster = hiding_buckets(cluster, false, FailureKind::Forbidden);
        let allow = [&[UnknownLeaks, Allowance::Unverified], allow].concat();
        due(&plan(&cluster, CommandKind::Fix, &allow)).contains(&"remove-finalizer app".into())
    };
    assert!(!freed(behind_a_pod(), &[]));
    assert!(freed(behind_a_pod(), &[DataLoss]));
    assert!(freed(Sketch::new().terminating("shop"), &[]));
}

#[test]
fn a_teardown_cannot_keep_what_a_dead_conversion_webhook_hides() {
    let (live, catalog) = (Sketch::new().active("shop"), catalog());
    let cluster = hiding_buckets(live, true, FailureKind::ConversionDown);
    let first = |choice| {
        due(&plan_with(
            &cluster,
            &managed(&catalog, choice),
            &Policy::default(),
        ))
    };
    assert_eq!(first(Managed::Keep), [""; 0]);
    assert_eq!(first(Managed::Delete), ["delete shop"]);
}

#[test]
fn volumes_are_retained_before_anything_is_freed() {
    let (cluster, catalog) = (
        behind_a_pod().add_all(storage("shop/data", "Delete")),
        catalog(),
    );
    let settings = Settings {
        keep_volumes: true,
        ..settings(CommandKind::Fix, &catalog, "shop")
    };
    let plan = plan_with(
        &cluster,
        &settings,
        &allowing(&[UnknownLeaks, Allowance::Unverified]),
    );
    assert_eq!(
        (destroyed(&plan), wanted(&plan), due(&plan)),
        (vec![], vec![], vec!["retain data".into()])
    );
}

#[test]
fn a_teardown_may_destroy_what_its_namespace_holds_but_not_what_it_only_owns() {
    let cluster = Sketch::new()
        .active("shop")
        .active("other")
        .add_all(storage("shop/data", "Delete"));
    assert_eq!(
        due(&plan(&cluster, CommandKind::Teardown, &[])),
        ["delete data"]
    );
    let cluster = cluster.add(owned(provisioned_bucket("other/logs"), &namespace("shop")));
    let refused = plan(&cluster, CommandKind::Teardown, &[]);
    assert_eq!(
        destroyed(&refused),
        ["arn:cloud:store:::other/logs", "share-data"]
    );
    assert_eq!((wanted(&refused), due(&refused)), (vec![DataLoss], vec![]));
    assert_eq!(
        due(&plan(&cluster, CommandKind::Teardown, &[DataLoss])),
        ["delete data"]
    );
}

#[test]
fn nothing_permits_ending_what_is_protected() {
    let dependent = owned(config_map("vault/keys"), &namespace("shop"));
    for (command_kind, cluster) in [
        (CommandKind::Teardown, Sketch::new().active("shop")),
        (CommandKind::Fix, behind_a_pod()),
    ] {
        let cluster = cluster.add_all([protected("vault"), dependent.clone()]);
        assert_eq!(due(&plan(&cluster, command_kind, &Allowance::ALL)), [""; 0]);
        assert_eq!(
            due(&plan(
                &cluster.active("vault"),
                command_kind,
                &Allowance::ALL
            ))
            .len(),
            1
        );
    }
}

#[test]
fn a_deployer_is_not_let_prune_a_protected_namespace() {
    let (cluster, catalog) = (
        Sketch::new()
            .active("shop")
            .add(protected("apps"))
            .add_all(kustomization("shop/apps")),
        catalog(),
    );
    let first = |cluster: &Sketch, choice| {
        due(&plan_with(
            cluster,
            &managed(&catalog, choice),
            &Policy::default(),
        ))
    };
    assert_eq!(first(&cluster, Managed::Delete), [""; 0]);
    assert_eq!(first(&cluster, Managed::Keep), ["suspend apps"]);
    assert_eq!(
        first(&cluster.active("apps"), Managed::Delete),
        ["delete apps"]
    );
}

#[test]
fn keeping_sets_a_policy_where_one_is_known_and_otherwise_stops() {
    let catalog = catalog();
    let keeping = |object| {
        plan_with(
            &Sketch::new().active("shop").add(object),
            &managed(&catalog, Managed::Keep),
            &Policy::default(),
        )
    };
    let known = keeping(held(
        provisioned_bucket("shop/logs"),
        &["finalizers.s3.services.k8s.aws/Bucket"],
    ));
    assert_eq!(
        (due(&known), destroyed(&known)),
        (vec!["retain logs".into()], vec![])
    );
    let unknown = keeping(provisioned_bucket("shop/logs"));
    assert_eq!(
        (due(&unknown), Vec::from_iter(unknown.choices.into_values())),
        (vec![], vec![Managed::Delete])
    );
}

#[test]
fn taking_away_the_controller_of_a_bucket_elsewhere_is_a_leak() {
    let cluster = Sketch::new().active("shop").active("other").operator(
        "shop/nimbus-operator",
        "nimbus.test",
        1,
        1,
    );
    assert_eq!(
        wanted(&plan(
            &cluster.clone().add(widget("nimbus.test", "other/w")),
            CommandKind::Teardown,
            &[]
        )),
        []
    );
    let cluster = cluster.add(provisioned_bucket("other/logs"));
    let refused = plan(&cluster, CommandKind::Teardown, &[]);
    assert_eq!((wanted(&refused), due(&refused)), (vec![Leaks], vec![]));
    assert_eq!(
        due(&plan(&cluster, CommandKind::Teardown, &[Leaks])),
        ["delete nimbus-operator"]
    );
}

#[test]
fn a_saved_plan_reaches_no_further_than_its_review() {
    let (cluster, catalog) = (
        Sketch::new()
            .active("shop")
            .add(secret("shop/old", "x"))
            .add_all(storage("shop/data", "Delete")),
        catalog(),
    );
    let reviewed = plan(&cluster, CommandKind::Teardown, &[]);
    let permit = |step: &Step| Permit {
        objects: vec![Subject::of(step)],
        ..Permit::like(step)
    };
    let permits = Vec::from_iter(reviewed.steps.iter().map(permit));
    let doomed = Vec::from_iter(reviewed.destroys().into_iter().map(Doomed::of));
    let ends = reviewed
        .steps
        .iter()
        .flat_map(|step| &step.remedy.impacts)
        .flat_map(|impact| &impact.ends);
    let listed = Review::Listed(BTreeSet::from_iter(
        ends.map(|ended| ended.object.uid.clone()),
    ));
    let dated = Review::Dated {
        made: ago(60),
        owns_contents: true,
    };
    for saved in [
        Coverage::of(&permits, &doomed, listed),
        Coverage::of(&permits, &[], dated),
    ] {
        let policy = Policy {
            saved: Some(saved),
            ..Policy::default()
        };
        let apply = |cluster: &Sketch| {
            plan_with(
                cluster,
                &settings(CommandKind::Teardown, &catalog, "shop"),
                &policy,
            )
        };
        assert_eq!(due(&apply(&cluster)), ["delete data"]);
        let new = |manifest| with(manifest, json!({"metadata": {"creationTimestamp": ago(5)}}));
        assert_eq!(
            due(&apply(&cluster.clone().add(new(config_map("shop/new"))))),
            ["delete data"]
        );
        for newcomer in [secret("shop/new", "x"), provisioned_bucket("shop/new")] {
            let plan = apply(&cluster.clone().add(new(newcomer)));
            assert_eq!(due(&plan), [""; 0]);
            assert!(
                plan.steps
                    .iter()
                    .any(|step| step.gate == Gate::Refused(Refusal::Uncovered))
            );
        }
    }
}

fn deleting_claim(cluster: Sketch) -> Sketch {
    let [claim, volume] = storage("shop/data", "Delete");
    cluster
        .deleting(held(claim, &["kubernetes.io/pvc-protection"]))
        .add(volume)
}

#[test]
fn a_claim_that_is_deleted_already_still_has_its_disk() {
    let pod = object(
        "v1",
        "Pod",
        "shop/db",
        json!({"metadata": {"deletionGracePeriodSeconds": 30}, "spec": pod_spec("dead", Some("data"))}),
    );
    let mounted = deleting_claim(Sketch::new().terminating("shop").deleting(pod).add(object(
        "v1",
        "Node",
        "dead",
        json!({}),
    )));
    let stranded = deleting_claim(Sketch::new());
    let clusters = [
        mounted.clone(),
        mounted.unreadable(&VOLUMES, FailureKind::Forbidden),
        stranded,
    ];
    assert_eq!(
        clusters.map(|cluster| wanted(&plan(&cluster, CommandKind::Fix, &[Allowance::Pods]))),
        [[DataLoss]; 3]
    );
}

#[test]
fn a_dead_webhook_may_be_all_that_keeps_a_controller_from_its_cleanup() {
    let hook = webhook("Validating", "dead", "nimbus.test", to_service("gone/hook"));
    let cluster = Sketch::new()
        .terminating("shop")
        .active("ops")
        .add(hook)
        .deleting(provisioned_bucket("shop/logs"));
    assert!(!wanted(&plan(&cluster, CommandKind::Fix, &[])).contains(&DataLoss));
    assert!(
        wanted(&plan(
            &cluster.operator("ops/nimbus-operator", "nimbus.test", 1, 1),
            CommandKind::Fix,
            &[]
        ))
        .contains(&DataLoss)
    );
}

#[test]
fn a_revival_names_all_that_it_is_for_and_takes_no_more_consent() {
    let cluster = Sketch::new().terminating("shop").active("ops").operator(
        "ops/nimbus-operator",
        "nimbus.test",
        0,
        0,
    );
    let plan = plan(
        &cluster
            .deleting(provisioned_bucket("shop/a"))
            .deleting(provisioned_bucket("shop/b")),
        CommandKind::Fix,
        &[Allowance::Revive],
    );
    assert_eq!(
        (destroyed(&plan).len(), due(&plan)),
        (2, vec!["revive nimbus-operator".into()])
    );
}

#[test]
fn no_controller_is_woken_before_its_object_is_set_to_stay() {
    let bucket = held(
        provisioned_bucket("shop/logs"),
        &["finalizers.s3.services.k8s.aws/Bucket"],
    );
    let cluster = Sketch::new()
        .terminating("shop")
        .active("ops")
        .operator("ops/nimbus-operator", "nimbus.test", 1, 1)
        .deleting(bucket);
    let plan = plan_with(
        &cluster,
        &managed(&catalog(), Managed::Keep),
        &Policy::default(),
    );
    assert_eq!(
        Vec::from_iter(
            plan.steps
                .iter()
                .filter(|step| step.is_due())
                .map(|step| step.remedy.action.name())
        ),
        ["retain"]
    );
}

#[test]
fn a_database_on_the_clusters_own_disks_is_kept_only_with_those() {
    let database = object(
        "postgresql.cnpg.io/v1",
        "Database",
        "shop/orders",
        json!({"spec": {"databaseReclaimPolicy": "delete"}}),
    );
    let cluster = Sketch::new()
        .active("shop")
        .add(held(database, &["cnpg.io/deleteDatabase"]))
        .add_all(storage("shop/pg", "Delete"));
    let catalog = catalog();
    let first = |keep_volumes| {
        due(&plan_with(
            &cluster,
            &Settings {
                keep_volumes,
                ..managed(&catalog, Managed::Keep)
            },
            &Policy::default(),
        ))
    };
    assert_eq!(
        (first(false), first(true)),
        (vec![], vec!["retain orders".into(), "retain pg".into()])
    );
}
