//! Saved plans: what was reviewed is all that is written.

use crate::harness::*;

fn edit(user: &User, change: impl FnOnce(&mut Value)) {
    let mut plan = from_yaml(&std::fs::read_to_string(user.file("plan.yaml")).unwrap()).remove(0);
    change(&mut plan);
    user.write("edited.json", &plan.to_string());
}

#[test]
fn core_apply_makes_only_the_writes_that_were_reviewed() {
    let (plane, user) = (shared(), User::admin(shared()));
    let label = |name: &str| {
        drop(plane.patch(
            &ns(name),
            json!({"metadata": {"labels": {"change": "reviewed"}}}),
        ))
    };
    let widgets = scenes::orphaned_widgets(plane, "reviewed", "review.test", 2);
    let unseen = scenes::orphaned_widgets(plane, "reviewed-late", "review.test", 1).remove(0);
    let replaced = scenes::orphaned_widgets(plane, "reviewed-anew", "review.test", 1).remove(0);
    let balancer = scenes::load_balancer(plane, "reviewed", "one.elb.example");
    ["reviewed", "reviewed-late", "reviewed-anew"]
        .into_iter()
        .for_each(label);
    plane.wedge(&["reviewed", "reviewed-anew"]);

    user.run("fix -l change=reviewed --plan-out plan.yaml --yes", 2);
    let review = user.run(
        "fix -l change=reviewed --dry-run --plan-out plan.yaml --allow unverified,leaks",
        3,
    );
    assert!(
        text(&review.json["next"]).starts_with("unwedge apply plan.yaml"),
        "{review}"
    );
    user.run("apply plan.yaml", 2);
    edit(&user, |plan| plan["cluster"]["uid"] = "another".into());
    user.run("apply edited.json --yes", 1)
        .mentions("another cluster");
    user.assert_wrote_nothing();

    // Meanwhile: one more namespace is deleted, one is made anew and sticks again, and the load balancer is another.
    plane.patch(&replaced, json!({"metadata": {"finalizers": null}}));
    user.run("fix reviewed-anew --yes", 0);
    scenes::orphaned_widgets(plane, "reviewed-anew", "review.test", 1);
    label("reviewed-anew");
    plane.wedge(&["reviewed-late", "reviewed-anew"]);
    // Any other manager's write would pass for the controller at work, for as long as it is recent.
    plane.as_manager("kube-controller-manager").set_status(
        &balancer,
        json!({"loadBalancer": {"ingress": [{"hostname": "two.elb.example"}]}}),
    );
    // And the reviewer strikes one object out.
    edit(&user, |plan| {
        for step in plan["steps"].as_array_mut().unwrap() {
            step["objects"]
                .as_array_mut()
                .unwrap()
                .retain(|subject| subject["object"] != "Widget reviewed/w1");
        }
    });

    let began = jiff::Timestamp::now();
    let apply = user.run("apply edited.json --yes", 3);
    assert_eq!(
        apply
            .mentions("not in the saved plan")
            .mentions("its name is in use again")
            .did("remove-finalizer"),
        ["w0"]
    );
    assert!(
        user.writes()
            .iter()
            .all(|write| write.time < began || write.path == widgets[0]),
        "{:?}",
        user.writes()
    );
    assert!(
        [&widgets[1], &balancer, &unseen, &replaced]
            .iter()
            .all(|path| plane.exists(path))
    );
    assert_eq!(user.log().pop().unwrap()["plan"], "edited.json");

    user.obey(
        &text(&apply.json["next"])
            .replace("-l change=reviewed", "reviewed")
            .into(),
        3,
    );
    assert_eq!(
        user.run("apply edited.new.yaml --yes", 0).leaks(),
        ["reviewed/w1", "two.elb.example"]
    );
    assert_gone(plane, "reviewed");
    assert!(plane.exists(&unseen) && plane.exists(&replaced));
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn a_saved_teardown_covers_its_hidden_layers_and_stops_at_a_newcomer() {
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    let _kubelet = testbed::kubelet::start(plane);
    scenes::orphaned_widgets(plane, "planned", "planned.test", 2);
    let app = plane.create(workload(
        "Deployment",
        "planned/app",
        2,
        pod_spec(testbed::kubelet::NODE, None),
    ));
    let hook = plane.create(webhook(
        "Validating",
        "planned",
        "planned.test",
        to_service("absent/hook"),
    ));
    eventually("its pods run", || {
        plane.get(&app)["status"]["readyReplicas"] == 2
    });
    let before = plane.get(&hook)["webhooks"].clone();

    // A plan that lacks an allowance is not the one to apply.
    let lacking = user.run("teardown planned --dry-run --plan-out plan.yaml", 3);
    assert!(
        text(&lacking.json["next"]).contains("--allow exempt"),
        "{lacking}"
    );
    user.obey(&lacking.json["next"], 3);
    let newcomer = plane.create(object(
        "v1",
        "Pod",
        "planned/fresh",
        json!({"spec": pod_spec(testbed::kubelet::NODE, None)}),
    ));
    let stopped = user.run("apply plan.yaml --yes", 3);
    assert_eq!(
        stopped
            .mentions("not in the saved plan")
            .did("remove-finalizer"),
        ["w0", "w1"]
    );
    assert!(
        !plane.is_deleting(&newcomer) && !plane.is_deleting(&ns("planned")) && !plane.exists(&app)
    );

    plane.delete(&newcomer);
    eventually("the newcomer has gone", || !plane.exists(&newcomer));
    user.run("apply plan.yaml --yes", 0);
    assert_gone(plane, "planned");
    assert_eq!(plane.get(&hook)["webhooks"], before);
    plane.delete(&hook);
}
