//! What is to go, on sketched clusters.

use testbed::cloud::proxy;

use crate::diagnose::{CommandKind, Context, Diagnosis, Memory, Settings, diagnose};
use crate::model::resource::{CLAIMS, DEPLOYMENTS, NAMESPACES, SECRETS, SERVICES};
use crate::model::{
    Exception, FailureKind, Managed, NamespacedName, Obstacle, Problem, Resource, Target, Turn,
};
use crate::snapshot::View;
use crate::testing::fixture::scenes::{balancer, billed, owned, provisioned_bucket, storage};
use crate::testing::fixture::*;

fn look(
    cluster: &Sketch,
    target: Target,
    managed: Option<Managed>,
    except: &[Exception],
) -> Diagnosis {
    let (snapshot, catalog) = (cluster.snapshot(), catalog());
    let settings = Settings {
        managed,
        is_for_operator: !target.is_cluster(),
        except: except.to_vec(),
        targets: [].into(),
        ..settings(CommandKind::Empty, &catalog, "")
    };
    diagnose(
        Context {
            view: &View::new(&snapshot),
            settings: &settings,
            memory: &Memory::default(),
        },
        &[target],
    )
}

fn of_cluster(cluster: &Sketch, managed: Managed, except: &[Exception]) -> Diagnosis {
    look(
        cluster,
        Target::of_cluster(&Default::default()),
        Some(managed),
        except,
    )
}

fn writes(diagnosis: &Diagnosis) -> Vec<String> {
    diagnosis
        .teardown
        .iter()
        .map(|remedy| remedy.object.to_string())
        .collect()
}

fn due(diagnosis: &Diagnosis) -> Vec<String> {
    diagnosis
        .teardown
        .iter()
        .filter(|remedy| remedy.turn == Turn::Now)
        .map(|remedy| remedy.object.to_string())
        .collect()
}

fn impasses(diagnosis: &Diagnosis) -> Vec<(&str, &Obstacle)> {
    let blocking = diagnosis
        .findings
        .iter()
        .filter(|finding| !finding.blocks.is_empty());
    blocking
        .filter_map(|finding| {
            if let Problem::Emptying(impasse) = &finding.problem {
                Some((&*finding.object.name, impasse))
            } else {
                None
            }
        })
        .collect()
}

fn kept(diagnosis: &Diagnosis) -> Vec<&str> {
    diagnosis
        .inventory
        .kept
        .iter()
        .map(|kept| &*kept.thing.id)
        .collect()
}

fn has(list: &[String], text: &str) -> bool {
    list.iter().any(|entry| entry.contains(text))
}

#[test]
fn a_cluster_goes_in_the_order_of_the_stages() {
    let all = of_cluster(&billed(), Managed::Delete, &[]);
    let expected = [
        "Kustomization ops/apps",
        "Bucket ops/assets",
        "Service apps/fluxed",
        "Proxy ops/remade",
        "Service shop/front",
        "Deployment shop/db",
        "PersistentVolumeClaim shop/data",
        "NodePool general",
    ];
    assert_eq!(
        (writes(&all), due(&all), kept(&all)),
        (
            expected.map(String::from).into(),
            vec![expected[0].into()],
            vec!["share-archive"]
        )
    );
    assert_eq!(
        kept(&of_cluster(&billed(), Managed::Keep, &[])),
        ["arn:cloud:store:::ops/assets", "share-archive"]
    );
}

#[test]
fn an_owner_does_not_go_if_that_would_end_what_must_stay() {
    let owner = proxy("ops/remade");
    let [account, role, binding, controller] = operator("ops/cedar-operator", "cedar.test", 1);
    for spared in [provisioned_bucket("ops/logs"), controller] {
        let cluster = billed().add_all([
            account.clone(),
            role.clone(),
            binding.clone(),
            owned(spared, &owner),
        ]);
        let diagnosis = of_cluster(&cluster, Managed::Keep, &[]);
        assert!(matches!(
            impasses(&diagnosis)[..],
            [("remade", Obstacle::Entangled { .. })]
        ));
        assert!(!has(&writes(&diagnosis), "remade"));
    }
    let tenant = held(
        object("tenancy.test/v1", "Tenant", "blue", json!({})),
        &["tenancy.test/cleanup"],
    );
    let diagnosis = of_cluster(
        &billed().add_all([owned(namespace("blue"), &tenant), tenant]),
        Managed::Delete,
        &[],
    );
    assert!(!has(&writes(&diagnosis), "Tenant") && kept(&diagnosis).contains(&"blue"));
}

#[test]
fn a_controller_that_mounts_a_disk_stays_and_so_do_the_machines() {
    let [account, role, binding, controller] = operator("ops/cedar-operator", "cedar.test", 1);
    let controller = with(
        controller,
        json!({"spec": {"template": {"spec": pod_spec("n1", Some("cache"))}}}),
    );
    let cluster = Sketch::new()
        .active("ops")
        .add_all([account, role, binding, controller, testbed::cloud::pool()])
        .add_all(storage("ops/cache", "Delete"));
    let diagnosis = of_cluster(&cluster, Managed::Keep, &[]);
    assert_eq!(
        (
            writes(&diagnosis),
            due(&diagnosis),
            impasses(&diagnosis).len()
        ),
        (vec!["NodePool general".into()], vec![], 1)
    );
    let except = Exception {
        resource: CLAIMS.clone(),
        namespace: None,
        name: Some("cache".into()),
    };
    let diagnosis = of_cluster(&cluster, Managed::Keep, &[except]);
    assert_eq!(
        (due(&diagnosis), kept(&diagnosis)),
        (vec!["NodePool general".into()], vec!["share-cache"])
    );
}

#[test]
fn an_excepted_namespace_keeps_all_that_it_holds() {
    let except = Exception {
        resource: NAMESPACES.clone(),
        namespace: None,
        name: Some("shop".into()),
    };
    let diagnosis = of_cluster(&billed(), Managed::Delete, &[except]);
    assert!(!has(&writes(&diagnosis), "shop/") && impasses(&diagnosis).is_empty());
    assert_eq!(
        kept(&diagnosis),
        ["shop.front.lb.test", "share-data", "share-archive"]
    );
}

#[test]
fn only_machines_of_this_cluster_that_it_can_do_without_are_a_pool() {
    let machine = |name: &str| {
        held(
            object(
                "metal.test/v1",
                "Machine",
                &format!("ops/{name}"),
                json!({"spec": {"providerID": name}}),
            ),
            &["metal.test/machine"],
        )
    };
    let node = |name: &str, labels: Value| {
        object(
            "v1",
            "Node",
            name,
            json!({"metadata": {"labels": labels}, "spec": {"providerID": name}}),
        )
    };
    let cluster = Sketch::new()
        .active("ops")
        .add_all(["worker", "master", "abroad"].map(machine))
        .add_all([
            node("worker", json!({})),
            node(
                "master",
                json!({"node-role.kubernetes.io/control-plane": ""}),
            ),
            held(node("static", json!({})), &["inventory.test/node"]),
        ]);
    let keeping = of_cluster(&cluster, Managed::Keep, &[]);
    assert_eq!(
        (writes(&keeping), kept(&keeping)),
        (vec!["Machine ops/worker".into()], vec!["abroad", "master"])
    );
    assert_eq!(
        writes(&of_cluster(&cluster, Managed::Delete, &[])),
        ["Machine ops/abroad", "Machine ops/worker"]
    );
}

#[test]
fn nothing_is_deleted_in_an_order_that_rests_on_what_was_not_read() {
    let cluster = Sketch::new()
        .active("ops")
        .add_all([balancer("ops/front"), provisioned_bucket("ops/assets")]);
    let buckets = Resource::new("nimbus.test", "buckets");
    for unread in [&SERVICES, &CLAIMS, &DEPLOYMENTS, &NAMESPACES, &buckets] {
        assert_eq!(
            due(&of_cluster(
                &cluster.clone().unreadable(unread, FailureKind::Forbidden),
                Managed::Keep,
                &[]
            )),
            [""; 0],
            "{unread}"
        );
    }
    let except = Exception {
        resource: buckets.clone(),
        namespace: None,
        name: None,
    };
    assert_eq!(
        due(&of_cluster(
            &cluster.clone().unreadable(&buckets, FailureKind::Forbidden),
            Managed::Keep,
            &[except]
        )),
        ["Service ops/front"]
    );
    assert_eq!(
        due(&of_cluster(
            &cluster.unreadable(&SECRETS, FailureKind::Forbidden),
            Managed::Keep,
            &[]
        )),
        ["Service ops/front"]
    );
}

fn of_workload(cluster: &Sketch, name: &str) -> Diagnosis {
    let target = Target {
        kind: "Deployment".into(),
        resource: DEPLOYMENTS.clone(),
        namespace: Some("ops".into()),
        name: name.into(),
    };
    look(cluster, target, None, &[])
}

/// A Deployment in `ops` with these rights on the Widgets of each group.
fn entitled(cluster: Sketch, name: &str, rights: &[(&str, &[&str])]) -> Sketch {
    let [account, role, binding, deployment] = operator(&format!("ops/{name}"), "", 1);
    let rules: Vec<Value> = rights
        .iter()
        .map(|(group, resources)| json!({"apiGroups": [group], "resources": resources, "verbs": ["*"]}))
        .collect();
    let image = json!({"spec": {"template": {"spec": {"containers": [{"name": "main", "image": name}]}}}, "status": {"readyReplicas": 1}});
    cluster.active("ops").active("shop").add_all([
        account,
        with(role, json!({"rules": rules})),
        binding,
        with(deployment, image),
    ])
}

#[test]
fn a_client_of_a_type_does_not_own_it() {
    let monitor = object("watch.test/v1", "Widget", "shop/monitor", json!({}));
    let objects = Sketch::new().add_all([
        widget("acme.test", "shop/own"),
        widget("birch.test", "shop/used"),
        monitor,
    ]);
    let rights: [(&str, &[&str]); 3] = [
        ("acme.test", &["*"]),
        ("birch.test", &["widgets", "widgets/finalizers"]),
        ("watch.test", &["widgets"]),
    ];
    let cluster = entitled(
        entitled(objects, "acme-operator", &rights),
        "site",
        &[("watch.test", &["widgets"])],
    );
    for cluster in [
        cluster.clone(),
        entitled(cluster, "birch-operator", &[("birch.test", &["*"])]),
    ] {
        assert_eq!(
            writes(&of_workload(&cluster, "acme-operator")),
            ["Widget shop/own"]
        );
        assert_eq!(writes(&of_workload(&cluster, "site")), [""; 0]);
    }
}

#[test]
fn an_operator_that_cannot_be_told_from_others_is_refused() {
    let objects = Sketch::new().add(widget("acme.test", "shop/w"));
    let almighty = of_workload(
        &entitled(objects.clone(), "platform", &[("*", &["*"])]),
        "platform",
    );
    assert_eq!(
        (impasses(&almighty), writes(&almighty)),
        (vec![("widgets.acme.test", &Obstacle::WhoseType)], vec![])
    );
    let twice = of_workload(
        &objects
            .operator("ops/acme-operator", "acme.test", 1, 1)
            .operator("shop/acme-operator", "acme.test", 0, 0),
        "acme-operator",
    );
    assert!(
        matches!(impasses(&twice)[..], [(_, Obstacle::SharedType(_))]) && writes(&twice).is_empty()
    );
}

#[test]
fn a_release_of_crds_alone_is_emptied_of_their_objects() {
    let notes = json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "acme-crds", "meta.helm.sh/release-namespace": "ops"}}});
    let cluster = Sketch::new()
        .operator("ops/acme-operator", "acme.test", 1, 1)
        .add_all([
            with(crd("acme.test", "Widget"), notes),
            widget("acme.test", "shop/w"),
        ]);
    let release = |namespace: &str| {
        Target::of_release(NamespacedName {
            namespace: namespace.into(),
            name: "acme-crds".into(),
        })
    };
    assert_eq!(
        writes(&look(&cluster, release("ops"), None, &[])),
        ["Widget shop/w"]
    );
    assert_eq!(
        writes(&look(&cluster, release("elsewhere"), None, &[])),
        [""; 0]
    );
}
