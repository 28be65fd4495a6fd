//! Argo CD's real controller: inside the cluster, at zero, and outside.

use testbed::operator::is_up;
use testbed::{Api, argo, kubelet};

use crate::harness::*;

const CONTROLLER: &str = "argocd/argocd-application-controller";

fn target(name: &str) -> String {
    format!("application/{name} -n argocd")
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn argo_cd_is_left_to_finish_inside_the_cluster_revived_at_zero_and_not_overruled_outside() {
    argo::isolated(|| {
        let plane = &Plane::start();
        let (user, _kubelet) = (User::admin(plane), kubelet::start(plane));
        plane.namespace("apps");
        argo::install(plane);
        let controller = plane.create(workload(
            "StatefulSet",
            CONTROLLER,
            1,
            pod_spec(kubelet::NODE, None),
        ));
        deploy(plane, operator("argocd/argocd-server", "argoproj.io", 1));
        let api = Api::clone(plane);
        let inside = argo::run(plane, move || is_up(&api, CONTROLLER));
        let hold = ["departed.test/hold"];
        let [slow, slow_child] = argo::application(plane, "slow", &hold);
        let [asleep, asleep_child] = argo::application(plane, "asleep", &[]);
        let [waiting, waiting_child] = argo::application(plane, "waiting", &hold);
        let [abandoned, abandoned_child] = argo::application(plane, "abandoned", &[]);
        let [_, kept_child] = argo::application(plane, "kept", &[]);

        plane.delete(&slow);
        eventually("Argo CD deletes the child", || {
            plane.is_deleting(&slow_child)
        });
        let mut fix = user.spawn(&format!("fix {} --yes", target("slow")));
        fix.says("waiting for");
        plane.patch(&slow_child, json!({"metadata": {"finalizers": null}}));
        let fix = fix.ends(0);
        assert_eq!(
            (fix.state().as_str(), fix.did("remove-finalizer")),
            ("running", vec![])
        );

        // Its server is still ready.
        plane.patch(&controller, json!({"spec": {"replicas": 0}}));
        eventually("the controller has stopped", || {
            plane.list(&format!("{}/pods", ns("argocd"))).len() == 1
        });
        plane.delete(&asleep);
        assert_eq!(
            user.run(&format!("fix {} --yes", target("asleep")), 3)
                .state(),
            "stopped"
        );
        let revived = user.run(
            &format!(
                "fix {} --yes --allow revive --managed delete",
                target("asleep")
            ),
            0,
        );
        assert_eq!(revived.did("remove-finalizer"), NONE);
        assert!(!plane.exists(&asleep_child) && plane.get(&controller)["spec"]["replicas"] == 0);

        drop(inside);
        plane.delete(&controller);
        plane.delete("/apis/apps/v1/namespaces/argocd/deployments/argocd-server");
        eventually("nothing runs", || {
            plane.list(&format!("{}/pods", ns("argocd"))).is_empty()
        });
        let outside = argo::run(plane, || true);
        plane.delete(&waiting);
        eventually("Argo CD deletes the child", || {
            plane.is_deleting(&waiting_child)
        });
        eventually("it has gone quiet", || {
            user.run(&format!("explain {}", target("waiting")), 3)
                .state()
                == "unknown"
        });
        user.run(&format!("fix {} --yes", target("waiting")), 3)
            .mentions("waiting for ConfigMap apps/waiting");
        assert!(plane.exists(&waiting));
        user.run("fix configmap/waiting -n apps --yes", 0);
        eventually("Argo CD finishes", || !plane.exists(&waiting));

        // It watches every type, which makes it the controller of none.
        scenes::orphaned_widgets(plane, "shop", "acme.test", 1);
        plane.wedge(&["shop"]);
        eventually("it and the garbage collector watch the new type", || {
            user.run("explain shop", 3)
                .stdout
                .contains("widgets.acme.test: 2, where any type has 2.")
        });
        assert_eq!(user.run("explain shop", 3).state(), "gone");

        drop(outside);
        plane.delete(&abandoned);
        let fix = user.run(&format!("fix {} --yes", target("abandoned")), 0);
        assert_eq!(
            (fix.state().as_str(), fix.leaks()),
            ("gone", vec!["apps/abandoned".to_owned()])
        );

        let _outside = argo::run(plane, || true);
        user.run("teardown argocd --yes --managed keep", 0);
        assert!(!plane.is_deleting(&abandoned_child) && !plane.is_deleting(&kept_child));
    });
}
