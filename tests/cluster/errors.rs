//! Errors that only the namespace controller meets, and types that cannot be listed. Each holds every namespace up.

use std::sync::{Arc, Mutex};

use testbed::proxy::status;
use testbed::server::{Reply, Server};

use crate::harness::*;

#[test]
fn a_webhook_that_refuses_only_the_controllers_deletions_is_named_and_its_work_done() {
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    plane.namespace("nameless");
    let [_, login] =
        [service("nameless/it"), secret("nameless/login", "x")].map(|object| plane.create(object));
    let review = |request: &Value| {
        if request["name"].is_string() {
            json!({"allowed": true})
        } else {
            denial("a name is required")
        }
    };
    let (_server, hook) = policy_webhook(
        plane,
        "Validating",
        "nameless",
        json!({"resources": ["secrets", "services"]}),
        review,
    );
    plane.wedge(&["nameless"]);
    assert_eq!(
        user.run("scan nameless", 3).finding("policy-denied")["secondHand"],
        true
    );
    let fix = user.run("fix nameless --yes", 3);
    assert_eq!(
        (fix.blamed("policy-denied"), fix.did("delete")),
        (vec!["nameless-policy".to_owned()], vec!["it".to_owned()])
    );
    assert!(plane.exists(&login));
    user.obey(&fix.mentions("--allow policy").json["next"], 0);
    assert_gone(plane, "nameless");
    assert!(plane.exists(&hook));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn an_object_too_large_to_be_marked_as_deleted_is_named() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widget = scenes::orphaned_widgets(plane, "swollen", "swollen.test", 1).remove(0);
    let pad = |length: usize| {
        plane
            .call(
                "PATCH",
                &widget,
                &json!({"spec": {"pad": "x".repeat(length)}}),
            )
            .0
            == 200
    };
    let (mut fits, mut fails) = (1_500_000, 1_600_000);
    while fails - fits > 1 {
        let middle = (fits + fails) / 2;
        *if pad(middle) { &mut fits } else { &mut fails } = middle;
    }
    plane.wedge(&["swollen"]);
    assert!(
        user.run("fix swollen --yes", 3)
            .mentions("Make it smaller")
            .blamed("other")
            .contains(&"w0".into())
    );
    assert!(pad(1));
    user.run("fix swollen --yes", 0);
    assert_gone(plane, "swollen");
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    None,
    /// It answers a deletion of the whole collection with this status.
    Collection(u16),
    Protobuf,
    Unauthorized,
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn an_api_that_fails_the_controller_is_named_and_emptied_by_name() {
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    let state = Arc::new(Mutex::new((Fault::None, false)));
    let shared = state.clone();
    let server = Server::tls(plane, move |request| {
        let (fault, has_route) = &mut *shared.lock().unwrap();
        let path = request.path.split('?').next().unwrap();
        let send = |body: Value| {
            Reply::Send(
                200,
                "Content-Type: application/json\r\n".into(),
                body.to_string().into(),
            )
        };
        let namespace = path.split('/').nth(5).unwrap_or("none");
        let route = object(
            "mesh.test/v1",
            "Route",
            &format!("{namespace}/r"),
            json!({"metadata": {"uid": "r", "resourceVersion": "1"}}),
        );
        let served = json!({"name": "routes", "singularName": "route", "kind": "Route", "namespaced": true, "verbs": ["get", "list", "delete", "deletecollection"]});
        match (
            request.method.as_str(),
            path.rsplit('/').next().unwrap(),
            *fault,
        ) {
            (_, "v1", _) => send(
                json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "mesh.test/v1", "resources": [served]}),
            ),
            (_, "routes", Fault::Unauthorized) => status(401, "Unauthorized"),
            (_, "routes", Fault::Protobuf) if request.header("accept").contains("protobuf") => {
                status(500, "object *v1.RouteList cannot be encoded")
            }
            ("DELETE", "routes", Fault::Collection(code)) => {
                status(code, "routes.mesh.test: no deletecollection")
            }
            (_, "routes", _) => send(
                json!({"kind": "RouteList", "apiVersion": "mesh.test/v1", "metadata": {}, "items": Vec::from_iter(has_route.then_some(route))}),
            ),
            (method, "r", _) if *has_route => {
                *has_route = method != "DELETE";
                send(route)
            }
            _ => status(404, "not found"),
        }
    });
    plane.create(object(
        "v1",
        "Service",
        "default/mesh",
        json!({"spec": {"type": "ExternalName", "externalName": "localhost"}}),
    ));
    let mut registration = api_service("mesh.test", "v1", "default/mesh");
    registration["spec"]["service"]["port"] = server.port().into();
    let registration = plane.create(registration);
    eventually("the API is served", || {
        plane.call("GET", "/apis/mesh.test/v1", &Value::Null).0 == 200
    });
    let stick = |name: &str, fault, has_route| {
        plane.namespace(name);
        *state.lock().unwrap() = (fault, has_route);
        plane.wedge(&[name]);
    };

    stick("timing-out", Fault::Collection(504), true);
    let fix = user.run("fix timing-out --yes", 0);
    assert_eq!(
        (fix.blamed("api-unavailable"), fix.did("delete")),
        (vec!["v1.mesh.test".to_owned()], vec!["r".to_owned()])
    );
    assert_gone(plane, "timing-out");
    stick("encoded", Fault::Protobuf, false);
    assert_eq!(
        user.run("fix encoded --yes", 0)
            .mentions("cannot be encoded")
            .did("finalize"),
        ["encoded"]
    );
    stick("distrusted", Fault::Unauthorized, false);
    assert_eq!(
        user.run("fix distrusted --yes", 3)
            .blamed("api-unavailable"),
        ["v1.mesh.test"]
    );
    state.lock().unwrap().0 = Fault::None;
    user.run("fix distrusted --yes", 0);
    assert!(plane.exists(&registration));

    plane.namespace("uninstalled");
    plane.delete("/api/v1/namespaces/default/services/mesh");
    eventually("the API is down", || {
        plane.get(&registration)["status"]["conditions"][0]["status"] == "False"
    });
    plane.wedge(&["uninstalled"]);
    user.follow_advice("uninstalled", "--allow delete-dead");
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_crd_that_hides_its_objects_is_named_with_the_command_that_shows_them() {
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    let version = |name: &str, served, storage| json!({"name": name, "served": served, "storage": storage, "schema": crd("a.test", "A")["spec"]["versions"][0]["schema"]});
    let set = |group, versions: Value| {
        plane.patch(
            &path(&crd(group, "Widget")),
            json!({"spec": {"versions": versions}}),
        )
    };
    let listing = |path: &str| plane.call("GET", path, &Value::Null).0;

    scenes::orphaned_widgets(plane, "hidden", "hidden.test", 1);
    set("hidden.test", json!([version("v1", false, true)]));
    eventually("it is not served", || {
        listing("/apis/hidden.test/v1") == 404
    });
    plane.delete(&ns("hidden"));
    let fix = user.run("fix hidden --yes", 4);
    assert_eq!(fix.json["gaps"][0]["why"], "unserved");
    assert_eq!(fix.blamed("other"), ["widgets.hidden.test"]);
    for failure in [403, 500] {
        let proxy = intercept(plane, move |_, request| {
            request
                .path
                .contains("/customresourcedefinitions")
                .then(|| status(failure, "no"))
        });
        let blind = user.run(&format!("fix hidden --yes --server {}", proxy.url), 4);
        assert_eq!(
            blind.json["gaps"][0]["what"],
            "customresourcedefinitions.apiextensions.k8s.io"
        );
    }
    user.obey(&fix.finding("other")["command"], 0);
    eventually("it is served", || {
        plane.list("/apis/hidden.test/v1/widgets").len() == 1
    });
    user.run("fix hidden --yes", 0);
    assert_gone(plane, "hidden");

    scenes::orphaned_widgets(plane, "dropped", "dropped.test", 1);
    set(
        "dropped.test",
        json!([version("v1", true, false), version("v2", true, true)]),
    );
    plane.set_status(
        &path(&crd("dropped.test", "Widget")),
        json!({"storedVersions": ["v2"]}),
    );
    set("dropped.test", json!([version("v2", true, true)]));
    eventually("its lists fail", || {
        listing("/apis/dropped.test/v2/namespaces/dropped/widgets") == 500
    });
    plane.wedge(&["dropped"]);
    assert_eq!(
        user.follow_advice("dropped", "stored at v1")
            .blamed("conversion-down"),
        ["widgets.dropped.test"]
    );

    plane.namespace("bundled");
    let mut broken = plane.get(&plane.create(crd("bundled.test", "Widget")));
    broken["metadata"]["resourceVersion"].take();
    broken["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://127.0.0.1:1", "caBundle": "anVuaw=="}}});
    broken["spec"]["versions"] = json!([version("v1", true, true), version("v2", true, false)]);
    // Only an older server accepts this, and an upgrade then keeps it.
    plane.etcdctl(&[
        "put",
        "/registry/apiextensions.k8s.io/customresourcedefinitions/widgets.bundled.test",
        &broken.to_string(),
    ]);
    eventually("its lists fail", || {
        listing("/apis/bundled.test/v1/widgets") == 500
    });
    plane.wedge(&["bundled"]);
    user.follow_advice("bundled", "cannot use its conversion settings");

    plane.namespace("garbled");
    let key = "/registry/secrets/garbled/old";
    plane.etcdctl(&["put", key, "k8s:enc:aescbc:v1:lost:xxxx"]);
    plane.wedge(&["garbled"]);
    user.run("fix garbled --yes", 3)
        .mentions("cannot decode or decrypt one of its secrets")
        .mentions("--allow strand");
    plane.etcdctl(&["del", key]);
    user.run("fix garbled --yes", 0);
    assert_gone(plane, "garbled");
}
