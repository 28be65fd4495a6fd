//! Manifests for tests.

use serde_json::{Value, json};

pub const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn plural(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    }
}

pub fn path(object: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (version, namespace) = (
        text(&object["apiVersion"]),
        text(&object["metadata"]["namespace"]),
    );
    let root = if version.contains('/') { "apis" } else { "api" };
    let scope = if namespace.is_empty() {
        String::new()
    } else {
        format!("/namespaces/{namespace}")
    };
    let name: String = text(&object["metadata"]["name"])
        .bytes()
        .map(|b| {
            if b.is_ascii_alphanumeric() || b"-.".contains(&b) {
                char::from(b).into()
            } else {
                format!("%{b:02X}")
            }
        })
        .collect::<Vec<String>>()
        .concat();
    format!(
        "/{root}/{version}{scope}/{}/{name}",
        plural(&text(&object["kind"]))
    )
}

/// `name` is `namespace/name` for a namespaced object.
pub fn object(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    (rest["apiVersion"], rest["kind"]) = (api_version.into(), kind.into());
    if let Some((namespace, _)) = name.split_once('/') {
        rest["metadata"]["namespace"] = namespace.into();
    }
    rest["metadata"]["name"] = name.rsplit('/').next().into();
    rest
}

pub fn held(mut object: Value, finalizers: &[&str]) -> Value {
    object["metadata"]["finalizers"] = json!(finalizers);
    object
}

pub fn crd(group: &str, kind: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let names = json!({"kind": kind, "plural": plural(kind)});
    let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]});
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &format!("{}.{group}", plural(kind)),
        json!({"spec": spec}),
    )
}

/// A Widget that `GROUP/cleanup` holds.
pub fn widget(group: &str, name: &str) -> Value {
    held(
        object(
            &format!("{group}/v1"),
            "Widget",
            name,
            json!({"spec": {"size": 1}}),
        ),
        &[&format!("{group}/cleanup")],
    )
}

pub fn config_map(name: &str) -> Value {
    object("v1", "ConfigMap", name, json!({"data": {"key": "value"}}))
}

pub fn secret(name: &str, value: &str) -> Value {
    object(
        "v1",
        "Secret",
        name,
        json!({"stringData": {"password": value}}),
    )
}

pub fn service(name: &str) -> Value {
    object(
        "v1",
        "Service",
        name,
        json!({"spec": {"ports": [{"port": 443}]}}),
    )
}

pub fn pod_spec(node: &str, claim: Option<&str>) -> Value {
    let volumes: Vec<_> = claim
        .iter()
        .map(|claim| json!({"name": "data", "persistentVolumeClaim": {"claimName": claim}}))
        .collect();
    json!({"nodeName": node, "containers": [{"name": "main", "image": "app"}], "volumes": volumes})
}

pub fn workload(kind: &str, name: &str, replicas: u32, pod: Value) -> Value {
    let labels = json!({"run": name.rsplit('/').next()});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    object("apps/v1", kind, name, json!({"spec": spec}))
}

pub fn claim(name: &str, volume: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "5Gi"}}, "volumeName": volume, "storageClassName": ""});
    object("v1", "PersistentVolumeClaim", name, json!({"spec": spec}))
}

pub fn volume(name: &str, policy: &str) -> Value {
    let csi = json!({"driver": "files.csi.test", "volumeHandle": format!("share-{name}")});
    let spec = json!({"accessModes": ["ReadWriteMany"], "capacity": {"storage": "5Gi"}, "persistentVolumeReclaimPolicy": policy, "csi": csi});
    object(
        "v1",
        "PersistentVolume",
        name,
        json!({"metadata": {"annotations": {"pv.kubernetes.io/provisioned-by": "files.csi.test"}}, "spec": spec}),
    )
}

pub fn binding(name: &str, role: &str, subject: Value) -> Value {
    let role =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role});
    object(
        RBAC,
        "ClusterRoleBinding",
        name,
        json!({"roleRef": role, "subjects": [subject]}),
    )
}

/// A Deployment `namespace/name` on the stand-in node, whose service account may do anything in `group`.
/// The Deployment comes last.
pub fn operator(name: &str, group: &str, replicas: u32) -> [Value; 4] {
    let (namespace, short) = name.split_once('/').unwrap();
    let role = format!("{namespace}-{short}");
    let mut pod = pod_spec(crate::kubelet::NODE, None);
    pod["serviceAccountName"] = short.into();
    [
        object("v1", "ServiceAccount", name, json!({})),
        object(
            RBAC,
            "ClusterRole",
            &role,
            json!({"rules": [{"apiGroups": [group], "resources": ["*"], "verbs": ["*"]}]}),
        ),
        binding(
            &role,
            &role,
            json!({"kind": "ServiceAccount", "namespace": namespace, "name": short}),
        ),
        workload("Deployment", name, replicas, pod),
    ]
}

/// How to call a Service `namespace/name`.
pub fn to_service(name: &str) -> Value {
    let (namespace, name) = name.split_once('/').unwrap();
    json!({"service": {"namespace": namespace, "name": name}})
}

/// A fail-closed `Validating` or `Mutating` configuration with one webhook, on every type of one API group.
pub fn webhook(flavour: &str, name: &str, group: &str, client: Value) -> Value {
    let rule = json!({"apiGroups": [group], "apiVersions": ["*"], "resources": ["*"], "operations": ["UPDATE", "DELETE"]});
    let hook = json!({"name": format!("{name}.hooks.test"), "clientConfig": client, "rules": [rule], "failurePolicy": "Fail",
        "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 10});
    object(
        "admissionregistration.k8s.io/v1",
        &format!("{flavour}WebhookConfiguration"),
        name,
        json!({"webhooks": [hook]}),
    )
}

pub fn api_service(group: &str, version: &str, service: &str) -> Value {
    let spec = json!({"group": group, "version": version, "service": to_service(service)["service"],
        "insecureSkipTLSVerify": true, "groupPriorityMinimum": 100, "versionPriority": 100});
    object(
        "apiregistration.k8s.io/v1",
        "APIService",
        &format!("{version}.{group}"),
        json!({"spec": spec}),
    )
}

/// The documents of a YAML stream.
pub fn from_yaml(text: &str) -> Vec<Value> {
    serde_saphyr::from_str_multiple(text).unwrap()
}
