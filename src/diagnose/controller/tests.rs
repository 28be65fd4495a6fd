//! Each way in which a search can be misled, with made-up projects that no catalog knows.

use crate::diagnose::CommandKind;
use crate::model::ControllerState::{
    Failing, Gone, Running, Stopped, Unknown, {self},
};
use crate::model::{Evidence, Verdict};
use crate::testing::fixture::*;

fn rule(group: &str, resources: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": ["get", "update"]})
}

fn keeps(group: &str, plural: &str) -> Value {
    rule(
        group,
        &[
            plural,
            &format!("{plural}/status"),
            &format!("{plural}/finalizers"),
        ],
    )
}

/// The role, the binding and the Deployment of `ops/name`, with that many pods wanted and ready.
fn program(name: &str, image: &str, rules: &[Value], pods: u32) -> [Value; 3] {
    let [_, role, binding, deployment] = operator(&format!("ops/{name}"), "", pods);
    let spec = json!({"template": {"spec": {"containers": [{"name": "main", "image": image}]}}});
    [
        with(role, json!({"rules": rules})),
        binding,
        with(
            deployment,
            json!({"spec": spec, "status": {"readyReplicas": pods}}),
        ),
    ]
}

fn led_by(name: &str, pod: &str) -> Value {
    with(
        lease(name, 1),
        json!({"spec": {"holderIdentity": format!("{pod}_0f8e")}}),
    )
}

fn added_by(object: Value, manager: &str) -> Value {
    let finalizers = json!({format!("v:{}", object["metadata"]["finalizers"][0]): {}});
    let adder = json!({"manager": manager, "time": ago(80_000), "fieldsV1": {"f:metadata": {"f:finalizers": finalizers}}});
    with(
        object,
        json!({"metadata": {"managedFields": [{"manager": "kubectl-create", "time": ago(80_000)}, adder]}}),
    )
}

fn holding(object: Value) -> Sketch {
    Sketch::new()
        .terminating("shop")
        .active("ops")
        .deleting(object)
}

fn acme(manager: &str) -> Sketch {
    holding(added_by(widget("acme.test", "shop/w"), manager))
}

fn verdict(cluster: &Sketch) -> Verdict {
    cluster
        .diagnose(CommandKind::Scan, "shop")
        .0
        .findings
        .into_iter()
        .find_map(|finding| finding.controller)
        .unwrap()
}

#[track_caller]
fn assert_state(cluster: &Sketch, state: ControllerState) {
    let verdict = verdict(cluster);
    assert_eq!(verdict.state, state, "{:#?}", verdict.evidence);
}

/// Among these neighbours, the real controller decides whether it is up or at zero. Without it, the verdict is `absent`.
#[track_caller]
fn assert_decides(
    neighbours: &Sketch,
    name: &str,
    image: &str,
    rules: &[Value],
    absent: ControllerState,
) {
    for (pods, state) in [(1, Running), (0, Stopped)] {
        let verdict = verdict(
            &neighbours
                .clone()
                .add_all(program(name, image, rules, pods)),
        );
        assert_eq!(
            (verdict.state, verdict.name),
            (state, Some(format!("Deployment ops/{name}"))),
            "{:#?}",
            verdict.evidence
        );
    }
    assert_state(neighbours, absent);
}

#[test]
fn another_project_that_may_write_the_type_is_not_its_controller() {
    let rules = [
        keeps("birch.test", "queues"),
        rule("acme.test", &["widgets"]),
    ];
    let cluster = acme("manager").add_all(program("birch-controller", "birch", &rules, 1));
    assert_decides(
        &cluster,
        "controller-manager",
        "mirror/manager",
        &[keeps("acme.test", "widgets")],
        Gone,
    );
}

#[test]
fn a_relative_under_the_same_domain_is_not_and_neither_is_its_lease() {
    let cluster = acme("manager")
        .add_all(program(
            "acme-gadget-controller",
            "acme/gadgets",
            &[keeps("gadgets.acme.test", "gadgets")],
            1,
        ))
        .add(led_by(
            "ops/1a2b.acme.test",
            "acme-gadget-controller-5d8f7c9b6-x7k2p",
        ));
    assert_decides(
        &cluster,
        "acme-widget-controller",
        "acme/widgets",
        &[keeps("acme.test", "widgets")],
        Gone,
    );
}

#[test]
fn a_finalizer_on_a_relatives_type_belongs_to_the_product_that_it_names() {
    let object = added_by(
        held(widget("acme.test", "shop/w"), &["ledger.acme.test/archive"]),
        "acme-ledger-controller",
    );
    let cluster = holding(object).add_all(program(
        "acme-core-controller",
        "core",
        &[keeps("acme.test", "widgets")],
        1,
    ));
    assert_decides(
        &cluster,
        "acme-ledger-controller",
        "watcher",
        &[rule("acme.test", &["widgets"])],
        Gone,
    );
}

#[test]
fn the_finer_rights_tell_two_controllers_of_one_family_apart() {
    let cluster = acme("manager").add_all(program(
        "acme-core-controller",
        "core",
        &[rule("acme.test", &["*"])],
        1,
    ));
    let stopped = cluster.add_all(program(
        "acme-extra-controller",
        "extra",
        &[keeps("acme.test", "widgets")],
        0,
    ));
    assert_state(&stopped, Stopped);
}

#[test]
fn a_projects_webhook_ui_and_chores_are_not_its_controller() {
    for part in [
        "acme-operator-webhook",
        "acme-ui",
        "acme-cert-controller",
        "acme-rbac-manager",
        "acme-node-agent",
    ] {
        let cluster = acme("acme-operator").add_all(program(part, "acme/acme-operator", &[], 1));
        assert_decides(
            &cluster,
            "acme-operator",
            "acme/acme-operator",
            &[keeps("acme.test", "widgets")],
            Gone,
        );
    }
}

#[test]
fn a_helper_that_shares_the_controllers_account_leaves_a_doubt() {
    let [role, binding, controller] =
        program("acme-operator", "acme", &[keeps("acme.test", "widgets")], 1);
    let helper = with(controller, json!({"metadata": {"name": "acme-webhook"}}));
    assert_state(&acme("manager").add_all([role, binding, helper]), Unknown);
}

#[test]
fn the_product_that_an_operator_manages_is_not_the_operator() {
    let sidecar = json!({"spec": {"template": {"spec": {"containers": [{"image": "database"}, {"image": "acme/acme-operator"}]}}}});
    let database = with(program("orders", "database", &[], 1)[2].clone(), sidecar);
    let cluster = acme("manager").add(database);
    let [.., namesake] = program("acme", "acme/acme", &[], 1);
    assert_state(&cluster.clone().add(namesake.clone()), Unknown);
    let owner = json!({"apiVersion": "acme.test/v1", "kind": "Widget", "name": "w", "uid": "w"});
    let cluster = cluster.add(with(
        namesake,
        json!({"metadata": {"ownerReferences": [owner]}}),
    ));
    assert_decides(
        &cluster,
        "acme-operator",
        "acme/acme-operator",
        &[keeps("acme.test", "widgets")],
        Gone,
    );
}

#[test]
fn a_manager_in_capitals_or_of_common_words_names_its_workload() {
    let rules = [rule("", &["secrets"])];
    for (manager, name) in [
        ("CedarOperator", "prod-cedar-operator"),
        ("snapshot-controller", "prod-snapshot-controller"),
    ] {
        let cluster = holding(added_by(
            held(secret("shop/login", "x"), &["example.test/keep"]),
            manager,
        ));
        assert_decides(&cluster, name, "mirror/1", &rules, Gone);
    }
}

#[test]
fn one_shared_word_does_not_make_a_workload_the_manager() {
    let other = program(
        "birch-secrets-operator",
        "birch",
        &[keeps("birch.test", "vaults")],
        1,
    );
    assert_state(&acme("external-secrets").add_all(other), Gone);
}

#[test]
fn on_a_built_in_kind_the_vendors_own_types_show_a_controller_with_no_name() {
    let cluster = holding(added_by(
        held(service("shop/front"), &["acme.test/finalizer"]),
        "operator",
    ))
    .add_all(program(
        "birch-controller",
        "birch",
        &[keeps("", "services"), keeps("birch.test", "routes")],
        1,
    ));
    let rules = [rule("", &["services"]), keeps("acme.test", "connectors")];
    assert_decides(&cluster, "operator", "mirror/k8s-operator", &rules, Gone);
}

#[test]
fn an_all_powerful_controller_counts_if_it_shares_a_word_with_the_finalizer() {
    for object in [widget("acme.test", "shop/w"), service("shop/front")] {
        let cluster = holding(held(object, &["framework.test/on-ledger-remove"])).add_all(program(
            "birch-controller",
            "birch",
            &[rule("*", &["*"])],
            1,
        ));
        assert_decides(
            &cluster,
            "ledger-controller",
            "mirror/1",
            &[rule("*", &["*"])],
            Gone,
        );
        let [.., unbound] = program("ledger-controller", "mirror/1", &[], 1);
        assert_state(&cluster.add(unbound), Unknown);
    }
}

#[test]
fn wide_rights_and_a_tie_are_never_set_aside_for_a_side_role_or_a_name() {
    let (all, side) = (
        rule("*", &["*"]),
        rule("monitoring.birch.test", &["probes"]),
    );
    assert_state(
        &acme("manager").add_all(program(
            "widget-operator",
            "mirror/1",
            &[all.clone(), side],
            1,
        )),
        Running,
    );
    assert_state(
        &acme("manager").add_all(program(
            "acme-apiserver",
            "mirror/1",
            std::slice::from_ref(&all),
            1,
        )),
        Unknown,
    );
    let balanced = holding(held(service("shop/front"), &["service.k8s.aws/resources"]))
        .add_all(program("edge-lb", "mirror/1", &[all], 1));
    assert_state(
        &balanced.add(led_by(
            "ops/aws-load-balancer-controller-leader",
            "edge-lb-5d8f7c9b6-x7k2p",
        )),
        Running,
    );
}

#[test]
fn a_controller_that_has_lost_its_binding_is_never_gone() {
    for name in ["acme-operator", "widget-controller", "controller-manager"] {
        let [role, _, deployment] =
            program(name, "mirror/manager", &[keeps("acme.test", "widgets")], 1);
        assert_ne!(
            verdict(&acme("manager").add_all([role, deployment])).state,
            Gone,
            "{name}"
        );
    }
    let [.., deployment] = program("acme-operator", "mirror/manager", &[], 1);
    assert_ne!(verdict(&acme("manager").add(deployment)).state, Gone);
}

#[test]
fn a_pod_is_found_whatever_made_it() {
    let [role, binding, _] = program("zebra", "zebra", &[keeps("acme.test", "widgets")], 1);
    for labels in [json!({}), json!({"pod-template-hash": "orphaned"})] {
        for (ready, state) in [("True", Running), ("False", Failing)] {
            let spec = with(pod_spec("n1", None), json!({"serviceAccountName": "zebra"}));
            let rest = json!({"metadata": {"labels": labels}, "spec": spec, "status": {"conditions": [{"type": "Ready", "status": ready}]}});
            assert_state(
                &acme("manager").add_all([
                    role.clone(),
                    binding.clone(),
                    object("v1", "Pod", "ops/zebra", rest),
                ]),
                state,
            );
        }
    }
}

#[test]
fn a_controller_that_the_clusters_cloud_may_run_is_not_gone() {
    let cluster = holding(scenes::application("shop/web"));
    assert_state(&cluster, Gone);
    assert_state(
        &cluster.add(object(RBAC, "ClusterRole", "eks:node-manager", json!({}))),
        Unknown,
    );
}

#[test]
fn the_deciding_match_leads_and_the_others_take_one_line() {
    let parts = ["acme-webhook", "acme-ui", "acme-cert-controller"]
        .map(|part| program(part, "acme", &[], 1));
    let real = program("acme-operator", "acme", &[keeps("acme.test", "widgets")], 0);
    let evidence = verdict(&acme("acme-operator").add_all(parts.concat()).add_all(real)).evidence;
    assert!(
        matches!(
            &evidence[..],
            [
                Evidence::Match { .. },
                Evidence::AddedBy(_),
                Evidence::SetAside(_, 3)
            ]
        ),
        "{evidence:#?}"
    );
    assert!(
        matches!(&evidence[0], Evidence::Match { object, .. } if object.name == "acme-operator")
    );
}

#[test]
fn one_word_of_the_managers_name_does_not_outweigh_having_no_rights() {
    let other = program(
        "dns-operator",
        "birch/dns",
        &[keeps("birch.test", "records")],
        1,
    );
    let cluster = acme("dns-controller-manager")
        .add_all(other)
        .add_all(program("kube-dns", "dns", &[], 1));
    assert_decides(
        &cluster,
        "dns-controller-manager",
        "mirror/1",
        &[keeps("acme.test", "widgets")],
        Gone,
    );
}

#[test]
fn a_parent_that_has_gathered_its_plugins_rights_does_not_stand_in_for_it() {
    let rules = [keeps("acme.test", "widgets")];
    let [role, binding, parent] = program("acme", "acme/acme-controller", &rules, 1);
    let role = with(
        role,
        json!({"aggregationRule": {"clusterRoleSelectors": []}}),
    );
    let cluster = acme("provider").add_all([role, binding, parent]);
    assert_state(&cluster, Running);
    let [role, binding, plugin] = program("provider-sql-5b1c", "mirror/1", &rules, 0);
    let cluster = cluster.add_all([role, binding]);
    assert_state(&cluster, Unknown);
    assert_state(&cluster.add(plugin), Stopped);
}

#[test]
fn a_third_partys_finalizer_goes_to_the_program_that_it_names_and_not_to_the_types_owner() {
    let object = added_by(
        held(widget("acme.test", "shop/w"), &["janitor.birch.test"]),
        "manager",
    );
    let owner = program(
        "acme-controller",
        "acme",
        &[keeps("acme.test", "widgets")],
        1,
    );
    let janitor = program("janitor", "mirror/1", &[rule("acme.test", &["widgets"])], 0);
    assert_state(&holding(object).add_all(owner).add_all(janitor), Stopped);
}

#[test]
fn an_idle_account_that_alone_may_write_the_status_keeps_a_client_from_being_the_controller() {
    let client = program(
        "acme-operator",
        "acme",
        &[rule("acme.test", &["widgets"])],
        1,
    );
    let [role, binding, _] = program(
        "zebra-operator",
        "zebra",
        &[keeps("acme.test", "widgets")],
        1,
    );
    assert_state(
        &acme("manager").add_all(client).add_all([role, binding]),
        Unknown,
    );
}

#[test]
fn a_controller_that_is_ready_only_between_crashes_is_failing() {
    let objects = program("acme-operator", "acme", &[keeps("acme.test", "widgets")], 1);
    for (restarts, running_for, state) in [(7, 5, Failing), (1, 5, Running), (7, 300, Running)] {
        let container = json!({"restartCount": restarts, "state": {"running": {"startedAt": ago(running_for)}},
"lastState": {"terminated": {"startedAt": ago(620), "finishedAt": ago(600)}}});
        let template = &objects[2]["spec"]["template"];
        let labels = with(
            template["metadata"]["labels"].clone(),
            json!({"pod-template-hash": "1"}),
        );
        let status = json!({"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [container]});
        let pod = object(
            "v1",
            "Pod",
            "ops/acme-operator-1-a",
            json!({"metadata": {"labels": labels}, "spec": template["spec"], "status": status}),
        );
        assert_state(&acme("manager").add_all(objects.clone()).add(pod), state);
    }
}

#[test]
fn under_a_shared_domain_a_controller_that_may_change_the_object_is_never_gone() {
    let sibling = |team: &str| {
        let rules = [
            keeps(&format!("{team}.acme.test"), "things"),
            rule("", &["services"]),
        ];
        program(&format!("{team}-operator"), "mirror/1", &rules, 1)
    };
    let object = added_by(
        held(service("shop/front"), &["acme.test/dns-cleanup"]),
        "zebra",
    );
    assert_state(
        &holding(object)
            .add_all(sibling("platform"))
            .add_all(sibling("mail")),
        Unknown,
    );
}

#[test]
fn under_a_shared_domain_the_only_controller_that_may_change_the_object_wins_over_a_lease() {
    let types = keeps("net.acme.test", "balancers");
    let cluster = holding(added_by(
        held(service("shop/front"), &["acme.test/balancer"]),
        "controller",
    ))
    .add_all(program(
        "zebra-controller",
        "zebra",
        std::slice::from_ref(&types),
        1,
    ))
    .add(led_by(
        "ops/1a2b.acme.test",
        "zebra-controller-5d8f7c9b6-x7k2p",
    ));
    let cloud = program(
        "zebra-cloud-controller",
        "zebra",
        &[types, keeps("", "services")],
        0,
    );
    assert_state(&cluster.add_all(cloud), Stopped);
}

#[test]
fn a_catalogued_sibling_with_the_same_rights_does_not_stand_in() {
    let rules = [rule("kustomize.toolkit.fluxcd.io", &["*"])];
    let [kustomization, _] = scenes::kustomization("shop/apps");
    let sibling = program("source-controller", "fluxcd/source-controller", &rules, 1);
    let cluster = holding(kustomization).add_all(sibling);
    assert_decides(&cluster, "kustomize-controller", "mirror/1", &rules, Gone);
}
