//! Finalizers that no catalog knows, judged by their objects, and what becomes of their leaks.

use crate::harness::*;

#[test]
#[ignore = "scripts/test-slow runs it"]
fn an_unknown_finalizer_needs_what_its_object_shows_to_be_at_stake() {
    let (plane, user) = (shared(), User::admin(shared()));
    let paths = scenes::orphaned_widgets(plane, "billed", "billed.test", 2);
    let arn = "arn:aws:rds:eu-west-1:1:db:orders";
    plane.patch(&paths[0], json!({"status": {"database": {"arn": arn}}}));
    let login = plane.create(secret("billed/login", "hunter2"));
    plane.as_manager("kubectl-edit").patch(
        &login,
        json!({"metadata": {"finalizers": ["billed.test/keep"]}}),
    );
    plane.wedge(&["billed"]);

    user.run("fix billed --yes --strict", 3)
        .mentions("--strict");
    user.assert_wrote_nothing();
    let fix = user.run("fix billed --yes", 3);
    assert_eq!(fix.did("remove-finalizer"), ["w1"]);
    assert!(plane.exists(&paths[0]) && plane.exists(&login));

    let next = user.run(text(&fix.json["next"]).trim_start_matches("unwedge "), 0);
    assert!(next.leaks().contains(&arn.into()));
    assert_gone(plane, "billed");
    user.text("log backup last", 0).mentions("aHVudGVyMg==");
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn an_unknown_object_with_an_inventory_is_a_deployer() {
    let (plane, user) = (shared(), User::admin(shared()));
    let path = scenes::orphaned_widgets(plane, "applier", "applier.test", 1).remove(0);
    plane.patch(
        &path,
        json!({"status": {"inventory": {"entries": [{"id": "default_site__ConfigMap"}]}}}),
    );
    user.run("teardown applier --yes", 3).mentions("--managed");
    user.run("teardown applier --yes --managed keep", 3)
        .mentions("cannot hold it back");
    user.assert_wrote_nothing();
    assert_eq!(
        user.run("teardown applier --yes --managed delete", 0)
            .leaks(),
        ["applier/w0", "default/site"]
    );
    assert_gone(plane, "applier");
}

#[test]
fn no_command_deletes_what_is_shared_or_what_a_rescue_has_taken_back() {
    let (plane, user) = (shared(), User::admin(shared()));
    let (arn, host) = (
        "arn:aws:rds:eu-west-1:111122223333:db:orders",
        "a1.eu-west-1.elb.amazonaws.com",
    );
    let database = scenes::orphaned_widgets(plane, "regained", "regained.test", 1).remove(0);
    plane.patch(&database, json!({"status": {"arn": arn}}));
    let backend =
        json!({"spec": {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}});
    let ingress = plane.create(held(
        object("networking.k8s.io/v1", "Ingress", "regained/web", backend),
        &["regained.test/dns"],
    ));
    plane.set_status(
        &ingress,
        json!({"loadBalancer": {"ingress": [{"hostname": host}]}}),
    );
    plane.wedge(&["regained"]);
    user.run("fix regained --yes --allow leaks", 0);
    let commands = |id: &str| {
        let leaks = items(&user.run("log leaks", 0).json["leaks"]);
        let leak = leaks.iter().find(|leak| leak["id"] == id).unwrap();
        [&leak["lookup"], &leak["delete"]].map(|commands| items(commands).len())
    };
    assert_eq!((commands(arn), commands(host)), ([1, 1], [2, 0]));

    user.run("rescue regained --yes", 0);
    assert!(is_live(plane, &database));
    assert_eq!(commands(arn), [1, 0]);
}
