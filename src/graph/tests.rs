//! The graph's three answers, on objects as a cluster would send them.

use super::*;
use crate::model::Stage;
use crate::snapshot::View;
use crate::testing::fixture::scenes::{balancer, owned, storage};
use crate::testing::fixture::*;

/// Runs `ask` on the graph of all these objects.
fn with_graph<T>(manifests: impl IntoIterator<Item = Value>, ask: impl FnOnce(&Graph) -> T) -> T {
    let (snapshot, catalog) = (Sketch::new().add_all(manifests).snapshot(), catalog());
    let view = View::new(&snapshot);
    let mut builder = Builder::new(&view, &catalog);
    builder.add(
        view.discovery()
            .stored()
            .flat_map(|of| view.all(&of.resource).allow_partial()),
    );
    ask(&builder.finish())
}

fn called<'a>(graph: &Graph<'a>, name: &str) -> &'a Object {
    graph
        .objects()
        .find(|object| object.id.name == name)
        .unwrap()
}

fn sorted<'a>(objects: impl Iterator<Item = &'a Object>) -> String {
    let mut names: Vec<&str> = objects.map(|object| object.id.name.as_str()).collect();
    names.sort_unstable();
    names.join(" ")
}

fn ended(manifests: &[Value], name: &str, end: End) -> String {
    with_graph(manifests.to_vec(), |graph| {
        sorted(
            graph
                .ended_by(&[(called(graph, name), end)], |_, _| true)
                .into_iter()
                .map(|(object, _)| object),
        )
    })
}

/// What is kept whole with an object, and what only may not be deleted.
fn kept(manifests: &[Value], name: &str) -> [String; 2] {
    with_graph(manifests.to_vec(), |graph| {
        let mut keeping = Keeping::default();
        keeping.keep(graph, &[(called(graph, name), ())], |_| false, |_| true);
        [Extent::Whole, Extent::Pinned].map(|extent| {
            sorted(
                graph
                    .objects()
                    .filter(|object| keeping.of(object).is_some_and(|hold| hold.extent == extent)),
            )
        })
    })
}

fn custom(kind: &str, name: &str, spec: Value) -> Value {
    object("acme.test/v1", kind, name, json!({"spec": spec}))
}

fn crossplane() -> Vec<Value> {
    let claim = custom(
        "Store",
        "shop/claim",
        json!({"resourceRef": {"kind": "XStore", "name": "composite"}}),
    );
    let composite = custom("XStore", "composite", json!({}));
    let instance = custom(
        "Instance",
        "instance",
        json!({"providerConfigRef": {"name": "config"}}),
    );
    vec![
        held(claim, &["finalizer.apiextensions.crossplane.io"]),
        owned(
            held(instance, &["finalizer.managedresource.crossplane.io"]),
            &composite,
        ),
        composite,
        custom("ProviderConfig", "config", json!({})),
    ]
}

#[test]
fn a_deletion_ends_dependents_of_any_owner_and_their_disks() {
    let [claim, volume] = storage("shop/data", "Delete");
    let (node, settings) = (
        object("v1", "Node", "n1", json!({})),
        config_map("shop/settings"),
    );
    let objects = [
        namespace("shop"),
        owned(settings.clone(), &node),
        node,
        owned(claim, &settings),
        volume,
    ];
    assert_eq!(ended(&objects, "n1", End::Cleaned), "data data n1 settings");
    assert_eq!(
        ended(&objects, "shop", End::Cleaned),
        "data data settings shop"
    );
}

#[test]
fn a_cleanup_that_is_skipped_deletes_nothing() {
    assert_eq!(
        ended(&crossplane(), "claim", End::Cleaned),
        "claim composite instance"
    );
    assert_eq!(ended(&crossplane(), "claim", End::Released), "claim");
}

#[test]
fn what_is_kept_keeps_what_it_takes_and_needs_and_all_that_would_take_it() {
    assert_eq!(
        kept(&crossplane(), "claim"),
        ["claim composite config instance", ""]
    );
    assert_eq!(
        kept(&crossplane(), "instance"),
        ["config instance", "claim composite"]
    );
}

#[test]
fn an_object_that_names_another_is_kept_with_it() {
    let objects = [
        custom("Cluster", "shop/main", json!({})),
        custom(
            "Backup",
            "shop/nightly",
            json!({"cluster": {"name": "main"}}),
        ),
        custom(
            "Backup",
            "shop/unrelated",
            json!({"cluster": {"name": "other"}}),
        ),
    ];
    assert_eq!(kept(&objects, "main")[0], "main nightly");
    assert_eq!(kept(&objects, "nightly")[0], "main nightly");
}

#[test]
fn a_mirror_pod_keeps_no_machine() {
    let node = object("v1", "Node", "n1", json!({}));
    let objects = [
        owned(object("v1", "Pod", "shop/proxy", json!({})), &node),
        owned(custom("Disk", "disk", json!({})), &node),
        node,
    ];
    assert_eq!(
        [&kept(&objects, "proxy")[1], &kept(&objects, "disk")[1]],
        ["", "n1"]
    );
}

#[test]
fn an_object_goes_before_what_it_needs_whatever_their_stages() {
    let mut front = balancer("shop/front");
    front["metadata"]["annotations"] =
        json!({"lb.test/certificate": "arn:aws:acm:eu-west-1:1:certificate/a"});
    let certificate = with(
        widget("acme.test", "shop/certificate"),
        json!({"status": {"arn": "arn:aws:acm:eu-west-1:1:certificate/a"}}),
    );
    let rounds = with_graph(
        [front, certificate, widget("acme.test", "shop/other")],
        |graph| {
            let mut order = Order::default();
            for (stage, name) in [
                (Stage::Provisioned, "certificate"),
                (Stage::Provisioned, "other"),
                (Stage::Balancers, "front"),
            ] {
                order.place(stage, called(graph, name), called(graph, name));
            }
            Vec::from_iter(
                order
                    .rounds(graph)
                    .values()
                    .map(|members| sorted(members.iter().map(|member| member.object))),
            )
        },
    );
    assert_eq!(rounds, ["other", "front", "certificate"]);
}

#[test]
fn circles_of_owners_end() {
    let (a, b) = (config_map("shop/a"), config_map("shop/b"));
    let objects = [owned(a.clone(), &b), owned(b, &a)];
    assert_eq!(
        [
            ended(&objects, "a", End::Cleaned),
            kept(&objects, "a")[0].clone()
        ],
        ["a b", "a b"]
    );
    assert_eq!(
        with_graph(objects, |graph| graph
            .line(called(graph, "a"), |_| true)
            .len()),
        2
    );
}
