//! What a rescue refuses to do, and the policy that makes one unnecessary.

use testbed::{programs, proxy};

use super::*;

#[test]
fn nothing_is_released_while_the_save_is_incomplete() {
    let (plane, user) = (shared(), User::admin(shared()));
    let paths = shop(plane, "rowan");
    delete_by_mistake(plane, "rowan", &paths[0]);
    let blind = intercept(plane, |_, request| {
        request
            .path
            .contains("rowan/podtemplates")
            .then(|| proxy::status(403, "forbidden"))
    });

    user.run("rescue rowan --yes --backup-secrets=none", 3)
        .mentions("the values of Secrets");
    let stopped = user.run(&format!("rescue rowan --yes --server {}", blind.url), 3);
    assert!(
        plane.is_deleting(&ns("rowan")) && plane.is_deleting(&paths[1]),
        "{stopped}"
    );
    assert_eq!(user.writes().len(), 1);
    assert!(text(&stopped.json["next"]).contains("--allow data-loss"));
    user.obey(&stopped.mentions("podtemplates").json["next"], 4);
    assert_back(plane, &paths);
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn what_gitops_has_made_again_is_not_overwritten() {
    let (plane, user) = (shared(), User::admin(shared()));
    let by_flux = json!({"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"}}});
    plane.patch(&plane.namespace("spruce"), by_flux);
    let login = plane.create(secret("spruce/login", "hunter2"));
    let settings = plane.create(config_map("spruce/settings"));
    let [[claim, volume], [taken, displaced]] =
        ["spruce/data", "spruce/logs"].map(|name| disk(plane, name, json!({})));
    plane.delete(&ns("spruce"));
    eventually("it has gone", || !plane.exists(&ns("spruce")));
    let namespace = plane.namespace("spruce");
    plane.create(secret("spruce/login", "generated"));
    plane.create(testbed::objects::volume("spruce-empty", "Delete"));
    plane.create(testbed::objects::claim("spruce/logs", "spruce-empty"));
    eventually("the new claim is bound", || {
        plane.get(&taken)["status"]["phase"] == "Bound"
    });
    let theirs = || [&namespace, &login, &taken].map(|path| plane.get(path));
    let before = theirs();

    let rescue = user.run("rescue spruce --yes", 3);
    rescue
        .mentions("Flux Kustomization flux-system/apps applied it")
        .mentions("new values to Secret spruce/login");
    assert!(theirs() == before && plane.exists(&settings));
    assert_eq!(
        (names(&rescue, "lost"), &rescue.json["lost"][0]["why"]),
        (vec!["logs".into()], &json!("displaced"))
    );
    assert_eq!(plane.get(&claim)["spec"]["volumeName"], "spruce-data");
    // Flux may prune them again at any moment.
    for path in [volume, displaced] {
        assert_eq!(
            plane.get(&path)["spec"]["persistentVolumeReclaimPolicy"],
            "Retain"
        );
    }

    // The latest claim of that name is now the empty one.
    plane.delete(&taken);
    eventually("the name is free", || !plane.exists(&taken));
    let unsure = user.run("rescue pvc/logs -n spruce --yes", 4);
    assert!(!plane.exists(&taken), "{unsure}");
    user.obey(&unsure.json["next"], 0);
    assert_eq!(plane.get(&taken)["spec"]["volumeName"], "spruce-logs");
}

#[test]
fn what_the_namespace_owns_elsewhere_stays_and_a_pod_is_forced_only_with_consent() {
    let (plane, user) = (shared(), User::admin(shared()));
    let namespace = plane.namespace("teak");
    plane.patch(
        &namespace,
        json!({"metadata": {"labels": {"unwedge.io/protect": "true"}}}),
    );
    let role = plane.create(object(
        RBAC,
        "ClusterRole",
        "teak",
        json!({"metadata": owned_by(plane, &namespace)}),
    ));
    let child = plane.create(object(
        "v1",
        "Namespace",
        "teak-child",
        json!({"metadata": owned_by(plane, &namespace)}),
    ));
    let spec = with(
        pod_spec("nowhere", None),
        json!({"terminationGracePeriodSeconds": 3600}),
    );
    testbed::kubelet::node(plane, "nowhere", "True");
    let pod = plane.create(object("v1", "Pod", "teak/bare", json!({"spec": spec})));
    let old = uid(plane, &role);
    plane.wedge(&["teak"]);

    let refused = user.run("rescue teak --yes", 3);
    assert!(
        is_live(plane, &namespace)
            && plane.is_deleting(&pod)
            && text(&refused.json["next"]).contains("--allow pods"),
        "{refused}"
    );
    user.obey(&refused.json["next"], 0);
    assert!(is_live(plane, &pod) && is_live(plane, &child) && uid(plane, &role) == old);
    assert_eq!(
        plane.get(&role)["metadata"]["ownerReferences"][0]["uid"],
        uid(plane, &namespace)
    );
}

#[test]
fn the_shipped_policy_stops_kubectl() {
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    let policy = include_str!("../../../deploy/protect.yaml");
    if programs::kubernetes_minor() < 30 {
        // An older server has no such policies, and must say so.
        user.write("policy.yaml", policy);
        user.shell("kubectl apply -f policy.yaml")
            .ends(1)
            .mentions("no matches for kind");
        return;
    }
    apply(&user, policy);
    let label = |value: Value| {
        plane.patch(
            &ns("vault"),
            json!({"metadata": {"labels": {"unwedge.io/protect": value}}}),
        )
    };
    plane.namespace("vault");
    label("true".into());
    eventually("the policy is in force", || {
        plane
            .call(
                "DELETE",
                &format!("{}?dryRun=All", ns("vault")),
                &Value::Null,
            )
            .0
            == 403
    });
    user.shell("kubectl delete namespace vault")
        .ends(1)
        .mentions("take that label off");
    assert!(is_live(plane, &ns("vault")));
    label(Value::Null);
    user.shell("kubectl delete namespace vault --wait=false")
        .ends(0);
}
