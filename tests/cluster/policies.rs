//! Policies that work, and cannot be met.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use testbed::{programs, proxy};

use crate::harness::*;

#[test]
fn core_a_working_webhook_is_stepped_around_only_with_its_own_allowance_and_only_when_terminating()
{
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    for (namespace, resource, operation) in [
        ("frozen", "configmaps", "DELETE"),
        ("sealed", "namespaces/finalize", "UPDATE"),
    ] {
        plane.namespace(namespace);
        let rule = json!({"resources": [resource], "operations": [operation]});
        let (_server, path) = policy_webhook(plane, "Validating", namespace, rule, |_| {
            denial("copies are read-only")
        });
        let before = plane.get(&path)["webhooks"].take();
        plane.wedge(&[namespace]);
        assert_eq!(
            user.run(
                &format!("fix {namespace} --yes --allow exempt,delete-dead"),
                3
            )
            .did("exempt"),
            NONE
        );
        let fix = user.follow_advice(namespace, &format!("{namespace}-policy"));
        assert!(
            fix.mentions("--allow policy")
                .findings("policy-denied")
                .iter()
                .all(|finding| finding["resolved"] == false)
        );
        assert_eq!(plane.get(&path)["webhooks"], before);
    }
    let widget = scenes::orphaned_widgets(plane, "defended", "defended.test", 1).remove(0);
    let (_server, _) = policy_webhook(
        plane,
        "Validating",
        "defended",
        json!({"operations": ["UPDATE"], "resources": ["widgets"]}),
        |_| denial("no"),
    );
    plane.delete(&widget);
    assert_eq!(
        user.run(
            "fix widget.defended.test/w0 -n defended --yes --allow policy",
            3
        )
        .did("exempt"),
        NONE
    );
    assert!(plane.exists(&widget));
}

#[test]
fn a_mutator_that_spoils_every_change_to_a_pod_is_named_though_the_error_names_none() {
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    plane.namespace("injected");
    plane.create(held(
        object(
            "v1",
            "Pod",
            "injected/job",
            json!({"spec": pod_spec("", None)}),
        ),
        &["injected.test/track"],
    ));
    let patch = json!([{"op": "add", "path": "/spec/initContainers", "value": [{"name": "agent", "image": "agent"}]}]);
    let inject = move |_: &Value| json!({"allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())});
    let _hook = policy_webhook(
        plane,
        "Mutating",
        "injected",
        json!({"resources": ["pods"], "operations": ["UPDATE"]}),
        inject,
    );
    plane.wedge(&["injected"]);
    assert!(
        user.follow_advice("injected", "injected-policy")
            .findings("invalid-object")
            .is_empty()
    );
}

#[test]
fn an_exemption_that_something_reverts_is_reported_as_that() {
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    plane.namespace("reverted");
    let (_server, path) = policy_webhook(
        plane,
        "Validating",
        "reverted",
        json!({"resources": ["configmaps"]}),
        |_| denial("no"),
    );
    plane.wedge(&["reverted"]);
    let original = json!({"webhooks": plane.get(&path)["webhooks"]});
    // The namespace controller must not get through the opening, on a retry of its own or on a nudge.
    plane.signal_controllers("STOP");
    // The enforcer strikes before the run hears of its write.
    let enforcer = proxy::start(plane, move |api, request| {
        let reply = proxy::forward(api, &request);
        if request.method != "GET" && request.path.starts_with(&path) {
            api.as_manager("enforcer").patch(&path, original.clone());
            std::thread::sleep(Duration::from_secs(1));
        }
        reply
    });
    user.run(
        &format!(
            "fix reverted --yes --allow policy --server {}",
            enforcer.url
        ),
        3,
    )
    .mentions("enforcer reverted the exemption");
    plane.signal_controllers("CONT");
    user.run("fix reverted --yes --allow policy", 0);
    assert_gone(plane, "reverted");
}

#[test]
fn admission_policies_are_named_and_exempted_by_their_bindings() {
    // A policy makes every other test's diagnosis ask for more dry runs.
    if programs::kubernetes_minor() < 30 {
        return a_server_without_policies_has_no_gap_for_them();
    }
    let plane = &*Plane::from_pool();
    let user = User::admin(plane);
    let policy = |version: &str,
                  kind: &str,
                  name: &str,
                  operation: &str,
                  mut spec: Value,
                  mut bound: Value| {
        let rule = json!({"apiGroups": [""], "apiVersions": ["*"], "resources": ["secrets"], "operations": [operation]});
        spec["matchConstraints"] = json!({"resourceRules": [rule], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}});
        bound["policyName"] = name.into();
        let version = format!("admissionregistration.k8s.io/{version}");
        plane.create(object(&version, kind, name, json!({"spec": spec})));
        plane.create(object(
            &version,
            &format!("{kind}Binding"),
            name,
            json!({"spec": bound}),
        ))
    };
    let mut names = vec!["unmet", "bereft"];
    let deny = json!({"validationActions": ["Deny"]});
    let by_parameter = json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}, "validations": [{"expression": "true"}]});
    let lost = json!({"validationActions": ["Deny"], "paramRef": {"name": "limits", "namespace": "bereft", "parameterNotFoundAction": "Deny"}});
    let mut bindings = vec![
        policy(
            "v1",
            "ValidatingAdmissionPolicy",
            "unmet",
            "DELETE",
            json!({"validations": [{"expression": "false"}]}),
            deny,
        ),
        policy(
            "v1",
            "ValidatingAdmissionPolicy",
            "bereft",
            "DELETE",
            by_parameter,
            lost,
        ),
    ];
    if programs::kubernetes_minor() >= 34 {
        for (name, expression) in [
            ("mutated", "['mutated.test/keep']"),
            ("faulty", "[object.metadata.labels.absent]"),
        ] {
            let mutation = json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": format!("Object{{metadata: Object.metadata{{finalizers: {expression}}}}}")}});
            bindings.push(policy(
                "v1beta1",
                "MutatingAdmissionPolicy",
                name,
                "UPDATE",
                json!({"reinvocationPolicy": "Never", "mutations": [mutation]}),
                json!({}),
            ));
            names.push(name);
        }
    }
    let specs = || {
        bindings
            .iter()
            .map(|path| plane.get(path)["spec"].take())
            .collect::<Vec<_>>()
    };
    let before = specs();
    for name in &names {
        plane.namespace(name);
        let path = plane.create(held(
            secret(&format!("{name}/it"), "x"),
            &["mutated.test/keep"],
        ));
        let refuses =
            |method, body: Value| plane.call(method, &format!("{path}?dryRun=All"), &body);
        eventually("the policy is in force", || {
            let (status, reply) = refuses("PATCH", json!({"metadata": {"finalizers": null}}));
            status != 200
                || reply["metadata"]["finalizers"].is_array()
                || refuses("DELETE", Value::Null).0 != 200
        });
    }
    plane.wedge(&names);
    std::thread::scope(|scope| {
        for name in &names {
            scope.spawn(move || {
                User::admin(plane).follow_advice(name, &format!("AdmissionPolicy {name}"))
            });
        }
    });
    assert_eq!(specs(), before);
    user.run("restore --yes", 0)
        .mentions("No temporary change was found");
}

fn a_server_without_policies_has_no_gap_for_them() {
    let plane = shared();
    scenes::orphaned_widgets(plane, "unpoliced", "unpoliced.test", 1);
    plane.wedge(&["unpoliced"]);
    assert_eq!(
        User::admin(plane).run("fix unpoliced --yes", 0).json["gaps"],
        json!([])
    );
}
