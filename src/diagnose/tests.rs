//! What could not be read never passes for empty, on sketched clusters.

use super::*;
use crate::model::resource::{
    CLAIMS, CRDS, CRON_JOBS, DEPLOYMENTS, LEASES, PODS, ROLE_BINDINGS, SECRETS, VOLUMES,
};
use crate::model::{Action, ControllerState, Emptiness, FailureKind, Problem};
use crate::snapshot::pick;
use crate::testing::fixture::*;

fn deletions(cluster: &Sketch) -> Vec<String> {
    cluster
        .diagnose(CommandKind::Teardown, "shop")
        .0
        .teardown
        .iter()
        .map(|remedy| remedy.object.to_string())
        .collect()
}

#[test]
fn any_unread_evidence_rules_out_gone() {
    let state = |cluster: Sketch| {
        cluster.diagnose(CommandKind::Scan, "shop").0.findings[0]
            .controller
            .as_ref()
            .unwrap()
            .state
    };
    assert_eq!(state(scenes::plain()), ControllerState::Gone);
    for resource in [&DEPLOYMENTS, &CRON_JOBS, &PODS, &LEASES, &ROLE_BINDINGS] {
        for kind in [FailureKind::Forbidden, FailureKind::ServerError] {
            assert_eq!(
                state(scenes::plain().unreadable(resource, kind)),
                ControllerState::Unknown,
                "{resource}"
            );
        }
    }
}

#[test]
fn a_namespace_with_an_unread_type_is_not_finalized_as_empty() {
    let cluster = Sketch::new()
        .terminating("shop")
        .broken("metrics.k8s.io", "v1beta1");
    let outcome = |cluster: &Sketch| {
        let (diagnosis, gaps) = cluster.diagnose(CommandKind::Fix, "shop");
        let finalizes = diagnosis
            .remedies()
            .any(|remedy| matches!(remedy.action, Action::Finalize(_)));
        (diagnosis.targets[0].emptiness, finalizes, gaps.len())
    };
    assert_eq!(outcome(&cluster), (Emptiness::Shown, true, 0));
    assert_eq!(
        outcome(&cluster.unreadable(&SECRETS, FailureKind::Forbidden)),
        (Emptiness::Guarded, false, 1)
    );
}

#[test]
fn a_teardown_that_cannot_tell_what_a_workload_is_for_keeps_it() {
    let cluster = Sketch::new()
        .active("shop")
        .add_all(scenes::storage("shop/data", "Delete"))
        .add_all([
            workload("Deployment", "shop/zebra", 1, pod_spec("n1", None)),
            workload("Deployment", "shop/web", 1, pod_spec("n1", Some("data"))),
        ]);
    let careful = [
        "Deployment shop/web",
        "PersistentVolumeClaim shop/data",
        "Namespace shop",
    ];
    assert!(deletions(&cluster).contains(&"Deployment shop/zebra".into()));
    for resource in [&ROLE_BINDINGS, &VOLUMES] {
        assert_eq!(
            deletions(&cluster.clone().unreadable(resource, FailureKind::Forbidden)),
            careful
        );
    }
}

#[test]
fn a_teardown_has_no_order_while_a_list_is_failing() {
    let cluster = scenes::doomed().unreadable(&CLAIMS, FailureKind::ServerError);
    let (diagnosis, _) = cluster.diagnose(CommandKind::Teardown, "shop");
    assert!(
        diagnosis
            .findings
            .iter()
            .any(|finding| finding.problem == Problem::OrderUnknown(CLAIMS.clone()))
    );
    assert!(
        diagnosis
            .teardown
            .iter()
            .all(|remedy| remedy.turn == crate::model::Turn::Later)
    );
}

#[test]
fn what_cannot_be_decoded_is_an_error_and_not_an_empty_list() {
    let hook = webhook("Validating", "a", "acme.test", to_service("ops/hook"));
    let [_, role, binding, _] = operator("ops/acme", "acme.test", 1);
    for (whole, pointer) in [
        (hook, "/webhooks/0/rules"),
        (role, "/rules"),
        (binding, "/subjects"),
        (lease("ops/a", 0), "/spec/renewTime"),
    ] {
        let mut damaged = whole.clone();
        *damaged.pointer_mut(pointer).unwrap() = json!([7]);
        let decodes = |whole: &Value| pick(whole, &type_of(whole), "v1", &catalog()).is_ok();
        assert!(decodes(&whole) && !decodes(&damaged), "{pointer}");
    }
}

#[test]
fn a_gap_is_met_again_by_each_use_of_what_was_worked_out_from_it() {
    let snapshot = Sketch::new()
        .unreadable(&PODS, FailureKind::Forbidden)
        .snapshot();
    let (view, memo) = (
        crate::snapshot::View::new(&snapshot),
        crate::snapshot::Memo::default(),
    );
    let pods = || *view.remember(&memo, || view.all(&PODS).allow_partial().len());
    view.ignoring_gaps(pods);
    assert!(!view.attempt(pods).is_complete());
}

#[test]
fn a_forecast_vouches_for_a_volume_only_if_it_has_seen_its_driver() {
    let cluster = Sketch::new()
        .active("shop")
        .add_all(scenes::storage("shop/data", "Delete"));
    let warns = |kind: &str, name: &str, ready: u32| {
        let status = json!({"status": {"readyReplicas": ready, "numberReady": ready}});
        let cluster = cluster
            .clone()
            .add(with(workload(kind, name, 1, pod_spec("n1", None)), status));
        !cluster
            .diagnose(CommandKind::Forecast, "shop")
            .0
            .findings
            .is_empty()
    };
    assert!(!warns("Deployment", "ops/files-csi-controller", 1));
    assert!(warns("Deployment", "ops/files-csi-controller", 0));
    assert!(warns("Deployment", "ops/blocks-csi-controller", 1));
    assert!(warns("DaemonSet", "ops/files-csi-node", 1));
}

#[test]
fn crds_that_cannot_be_read_may_hide_objects() {
    for kind in [FailureKind::Forbidden, FailureKind::ServerError] {
        let (diagnosis, gaps) = Sketch::new()
            .terminating("shop")
            .unreadable(&CRDS, kind)
            .diagnose(CommandKind::Fix, "shop");
        assert_eq!(
            (diagnosis.targets[0].emptiness, gaps[0].what.clone()),
            (Emptiness::Guarded, CRDS.to_string())
        );
    }
}

#[test]
fn an_owner_is_let_go_early_only_for_dependents_that_are_new_and_all_read() {
    let lets_go = |made: i64, unread: Option<&crate::model::Resource>| {
        let owner = held(config_map("shop/owner"), &["foregroundDeletion"]);
        let reference = json!({"uid": path(&owner), "blockOwnerDeletion": true});
        let child = with(
            widget("acme.test", "shop/w"),
            json!({"metadata": {"creationTimestamp": ago(made), "ownerReferences": [reference]}}),
        );
        let cluster = Sketch::new()
            .terminating("shop")
            .deleting(owner)
            .deleting(child);
        let cluster = unread.into_iter().fold(cluster, |cluster, of| {
            cluster.unreadable(of, FailureKind::Forbidden)
        });
        cluster
            .diagnose(CommandKind::Fix, "shop")
            .0
            .remedies()
            .any(|remedy| remedy.action == Action::Background)
    };
    assert_eq!(
        [
            lets_go(5, None),
            lets_go(3000, None),
            lets_go(5, Some(&SECRETS))
        ],
        [true, false, false]
    );
}
