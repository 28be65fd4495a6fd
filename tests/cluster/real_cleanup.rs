//! Where one small step lets the real cleanup run, that is the advice and the next command.

use std::time::Duration;

use testbed::operator::Operator;
use testbed::{Api, Worker, kubelet};

use crate::harness::*;

/// Whether a service account `namespace:name` may do this in the namespace `verbs`.
fn may(api: &Api, account: &str, verb: &str, group: &str, resource: &str) -> bool {
    let attributes =
        json!({"verb": verb, "group": group, "resource": resource, "namespace": "verbs"});
    let review = json!({"spec": {"user": format!("system:serviceaccount:{account}"), "resourceAttributes": attributes}});
    api.must(
        "POST",
        "/apis/authorization.k8s.io/v1/subjectaccessreviews",
        &review,
    )["status"]["allowed"]
        == true
}

/// `fix` skips nothing, and after its next command the controller lets go by itself.
#[track_caller]
fn mend(plane: &Plane, target: &str, object: &str, named: &str) {
    let user = User::admin(plane);
    let fix = user.run(&format!("fix {target} --yes"), 3);
    assert!(
        !fix.mentions(named).stdout.contains("--timeout passed") && plane.exists(object),
        "{fix}"
    );
    assert!(text(&fix.json["next"]).starts_with("kubectl"), "{fix}");
    user.obey(&fix.json["next"], 0);
}

#[test]
fn a_running_controller_is_given_the_verb_that_it_lacks() {
    let plane = shared();
    let account = "default:verbs-operator";
    plane.create(crd("verbs.test", "Widget"));
    plane.namespace("verbs");
    let mut objects = operator("default/verbs-operator", "verbs.test", 1);
    objects[1]["rules"][0]["verbs"] = json!(["get", "list", "watch"]);
    deploy(plane, objects);
    let at = plane.create(held(widget("verbs.test", "verbs/w"), &[]));
    let manager = plane.as_manager("verbs-operator");
    manager.patch(
        &at,
        json!({"metadata": {"finalizers": ["verbs.test/cleanup"]}}),
    );
    let denial = format!(
        r#"secrets "key" is forbidden: User "system:serviceaccount:{account}" cannot get resource "secrets" in API group "" in the namespace "verbs""#
    );
    manager.patch(&at, json!({"status": {"conditions": [{"type": "Ready", "status": "False", "message": denial}]}}));
    let running = Operator {
        cleanup: Box::new(move |api, _| {
            may(api, account, "patch", "verbs.test", "widgets")
                && may(api, account, "get", "", "secrets")
        }),
        ..Operator::of_widgets("verbs.test", None, 0)
    }
    .start(plane);
    plane.delete(&at);
    mend(
        plane,
        "widget.verbs.test/w -n verbs",
        &at,
        "--verb=get,list,watch,update,patch",
    );
    mend(
        plane,
        "widget.verbs.test/w -n verbs",
        &at,
        "create rolebinding",
    );
    eventually("it has cleaned up", || running.cleaned() == ["w"]);
    assert!(!may(plane, account, "list", "", "secrets"));
}

#[test]
fn a_confirmation_and_a_deletion_protection_are_named_with_their_commands() {
    let plane = &*Plane::from_pool();
    let _kubelet = kubelet::start(plane);
    plane.create(crd("argoproj.io", "Application"));
    deploy(
        plane,
        operator("default/argocd-application-controller", "argoproj.io", 1),
    );
    deploy(
        plane,
        operator("default/aws-load-balancer-controller", "", 1),
    );

    // As `finalizeApplicationDeletion` in controller/appcontroller.go of argoproj/argo-cd.
    let finalizer = "resources-finalizer.argocd.argoproj.io";
    let status = json!({"status": {"resources": [{"kind": "ConfigMap", "name": "data", "requiresDeletionConfirmation": true}]}});
    let application = plane.create(held(
        object("argoproj.io/v1", "Application", "default/store", status),
        &[finalizer],
    ));
    let argo = Operator {
        collection: "/apis/argoproj.io/v1/applications".into(),
        finalizer: finalizer.into(),
        cleanup: Box::new(|_, application| {
            let metadata = &application["metadata"];
            text(&metadata["annotations"]["argocd.argoproj.io/deletion-approved"])
                >= text(&metadata["deletionTimestamp"])
        }),
        ..Operator::of_widgets("", None, 0)
    }
    .start(plane);

    // As `Build` in pkg/service/model_builder.go of kubernetes-sigs/aws-load-balancer-controller.
    let (finalizer, key) = (
        "service.k8s.aws/resources",
        "service.beta.kubernetes.io/aws-load-balancer-attributes",
    );
    let protected =
        json!({"metadata": {"annotations": {key: "a=true,deletion_protection.enabled=true"}}});
    let balancer = plane.create(held(
        with(service("default/front"), protected),
        &[finalizer],
    ));
    let aws = Operator {
        collection: "/api/v1/services".into(),
        finalizer: finalizer.into(),
        cleanup: Box::new(move |_, service| {
            service["metadata"]["annotations"][key] == "a=true,deletion_protection.enabled=false"
        }),
        ..Operator::of_widgets("", None, 0)
    }
    .start(plane);

    plane.delete(&application);
    plane.delete(&balancer);
    mend(
        plane,
        "application/store",
        &application,
        "confirm the deletion",
    );
    mend(plane, "service/front", &balancer, "deletion protection");
    eventually("both have cleaned up", || {
        argo.cleaned() == ["store"] && aws.cleaned() == ["front"]
    });
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn what_is_missing_is_named_and_dead_machinery_outlives_the_incident_in_the_ticket() {
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    for name in ["shop", "idle"] {
        scenes::orphaned_widgets(plane, name, &format!("{name}.test"), 1);
    }
    let release =
        json!({"meta.helm.sh/release-name": "widgets", "meta.helm.sh/release-namespace": "ops"});
    plane.patch(
        &path(&crd("shop.test", "Widget")),
        json!({"metadata": {"annotations": release}}),
    );
    plane.create_all(operator("default/idle-operator", "idle.test", 1));
    plane.wedge(&["shop", "idle"]);
    let advice =
        |name: &str| text(&user.run(&format!("scan {name}"), 3).finding("finalizer")["advice"]);
    assert!(advice("shop").contains("Reinstall Helm release ops/widgets"));
    assert!(advice("idle").starts_with("Add a node"));
    user.run("fix idle --yes --allow live", 0);

    let dead = plane.create_all([
        webhook("Validating", "dead", "shop.test", to_service("gone/hook")),
        api_service("metrics.k8s.io", "v1beta1", "gone/metrics"),
    ]);
    let bystander = plane.create(webhook(
        "Validating",
        "by-url",
        "other.test",
        json!({"url": "https://127.0.0.1:1"}),
    ));
    eventually("the API is seen to be down", || {
        plane.get(&dead[1])["status"]["conditions"][0]["status"] == "False"
    });
    let ticket = user.text("fix shop --yes --allow exempt -o markdown", 0);
    ticket.mentions(
        "Still down: APIService v1beta1.metrics.k8s.io, ValidatingWebhookConfiguration dead",
    );
    user.run("fix validatingwebhookconfiguration/dead --yes", 3);
    user.run(
        "fix validatingwebhookconfiguration/by-url --yes --allow delete-dead",
        2,
    );
    let audit = user.run("audit", 3);
    for cause in ["webhook-down", "api-unavailable"] {
        user.obey(
            &format!("{} --yes", text(&audit.finding(cause)["command"])).into(),
            0,
        );
    }
    assert!(!dead.iter().any(|path| plane.exists(path)) && plane.exists(&bystander));
}

#[test]
fn a_helm_hook_that_failed_is_named_in_place_of_another_uninstall() {
    let (plane, user) = (shared(), User::admin(shared()));
    let pod = with(pod_spec("nowhere", None), json!({"restartPolicy": "Never"}));
    let job = json!({"metadata": {"annotations": {"helm.sh/hook": "pre-delete"}}, "spec": {"backoffLimit": 0, "template": {"spec": pod}}});
    user.write(
        "hooked/Chart.yaml",
        "{apiVersion: v2, name: hooked, version: 1.0.0}",
    );
    user.write(
        "hooked/templates/job.yaml",
        &object("batch/v1", "Job", "goodbye", job).to_string(),
    );
    user.shell("helm install hooked ./hooked -n hooked --create-namespace")
        .ends(0);
    let uninstall = user.shell("helm uninstall hooked -n hooked");
    let pods = || plane.list(&format!("{}/pods", ns("hooked")));
    eventually("the hook has its pod", || !pods().is_empty());
    plane.set_status(&path(&pods()[0]), json!({"phase": "Failed"}));
    uninstall.ends(1);
    let finding = user
        .run("audit -n hooked", 3)
        .mentions("--no-hooks")
        .finding("stuck-release");
    assert!(
        text(&finding["command"]).starts_with("kubectl logs jobs.batch/goodbye -n hooked"),
        "{finding}"
    );
}

#[test]
fn a_pasted_status_or_description_names_the_finalizer_and_never_strand() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widget = scenes::orphaned_widgets(plane, "quoted", "quoted.test", 1).remove(0);
    plane.patch(
        &widget,
        json!({"status": {"arn": "arn:aws:sqs:eu-west-1:1:orders"}}),
    );
    plane.create(held(
        claim("quoted/data", "absent"),
        &["quoted.test/backup"],
    ));
    plane.patch(
        &ns("quoted"),
        json!({"metadata": {"finalizers": ["quoted.test/own"]}}),
    );
    plane.wedge(&["quoted"]);
    let paste = |command: &str, line: &str| {
        user.shell(&format!("kubectl {command} > paste.txt"))
            .ends(0);
        let look = user.run(&format!("{line} --from paste.txt"), 3);
        assert!(!look.commands().concat().contains("strand"), "{look}");
        look
    };
    let status = "get ns quoted -o yaml | sed -n '/^status:/,$p'";
    paste(status, "scan")
        .mentions("quoted.test/cleanup")
        .mentions("fix NAMESPACE");
    paste(status, "explain quoted").mentions("quoted.test/cleanup");
    paste("get ns quoted -o yaml", "fix quoted --dry-run").mentions("quoted.test/own");
    let described = paste("describe widgets.quoted.test,pvc -n quoted", "scan");
    described
        .mentions("quoted.test/backup")
        .mentions("arn:aws:sqs:eu-west-1:1:orders");
}

#[test]
#[ignore = "scripts/test-slow runs it"]
fn an_evicted_leader_and_a_detach_that_cannot_work_are_named_without_waiting() {
    let (plane, user) = (shared(), User::admin(shared()));
    let widget = scenes::orphaned_widgets(plane, "led", "led.test", 1).remove(0);
    deploy(plane, operator("default/led-operator", "led.test", 1));
    let evicted = plane.create(object(
        "v1",
        "Pod",
        "default/led-operator-old",
        json!({"spec": pod_spec("", None)}),
    ));
    plane.set_status(&evicted, json!({"phase": "Failed", "reason": "Evicted"}));
    let lock = plane.create(with(
        config_map("default/led-lock"),
        json!({"metadata": owned_by(plane, &evicted)}),
    ));
    let running = Operator {
        cleanup: Box::new(move |api, _| !api.exists(&lock)),
        ..Operator::of_widgets("led.test", None, 0)
    }
    .start(plane);
    plane.delete(&widget);
    mend(plane, "widget.led.test/w0 -n led", &widget, "leader lock");
    eventually("it has cleaned up", || running.cleaned() == ["w0"]);

    let spec = json!({"spec": {"attacher": "led.test", "nodeName": "gone", "source": {"persistentVolumeName": "led"}}});
    let attachment = plane.create(held(
        object("storage.k8s.io/v1", "VolumeAttachment", "led", spec),
        &["external-attacher/led-test"],
    ));
    plane.delete(&attachment);
    // As `saveDetachError` in pkg/controller/csi_handler.go of kubernetes-csi/external-attacher, on each retry.
    let (api, at) = (plane.as_manager("csi-attacher"), attachment.clone());
    let _attacher = Worker::every(Duration::from_secs(1), move || {
        let error =
            json!({"message": "volume 7 could not be found", "time": jiff::Timestamp::now()});
        api.call(
            "PATCH",
            &format!("{at}/status"),
            &json!({"status": {"attached": true, "detachError": error}}),
        );
    });
    eventually("it has failed again", || {
        let now = plane.get(&attachment);
        now["status"]["detachError"]["time"].as_str()
            > now["metadata"]["deletionTimestamp"].as_str()
    });
    let fix = user.run("fix volumeattachment/led --yes", 3);
    assert!(
        !fix.mentions("volume 7 could not be found")
            .stdout
            .contains("--timeout passed")
    );
    user.run("fix volumeattachment/led --yes --allow live,leaks", 0);
}
