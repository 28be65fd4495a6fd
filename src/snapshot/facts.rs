//! Reads the facts of each known type out of a whole object.

use serde::de::{DeserializeOwned, Error};
use serde_json::{Result, Value};

use crate::model::text::shorten;
use crate::model::{
    Backend, Binding, Claim, Crd, DeletionSecret, Event, Facts, Lease, NamespacedName, Phase, Pod,
    PolicyBinding, Resource, Service, Template, Volume, Webhook, Workload, redact,
};

pub(super) fn text(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(|text| redact(text).into_owned())
}

pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A field that is left out has its default. One that cannot be decoded must not pass for that.
fn typed<T: DeserializeOwned + Default>(value: &Value) -> Result<T> {
    if value.is_null() {
        Ok(T::default())
    } else {
        T::deserialize(value)
    }
}

fn required(value: &Value, field: &'static str) -> Result<String> {
    text(value).ok_or_else(|| serde_json::Error::missing_field(field))
}

fn named(namespace: &Value, name: &Value) -> Option<NamespacedName> {
    Some(NamespacedName {
        namespace: text(namespace)?,
        name: text(name)?,
    })
}

fn reference(value: &Value) -> Option<NamespacedName> {
    named(&value["namespace"], &value["name"])
}

fn phase(status: &Value) -> Phase {
    status["phase"]
        .as_str()
        .and_then(|phase| phase.parse().ok())
        .unwrap_or_default()
}

pub(super) fn facts(resource: &Resource, whole: &Value) -> Result<Option<Facts>> {
    let (spec, status) = (&whole["spec"], &whole["status"]);
    let workload = |pod: &Value, desired: Option<i64>, ready: &Value| {
        Result::Ok(Facts::Workload(Workload {
            template: template(pod)?,
            desired: desired.unwrap_or(1),
            ready: ready.as_i64().unwrap_or(0),
        }))
    };
    let unless_suspended = Some(i64::from(spec["suspend"] != true));
    Ok(Some(match (&*resource.group, &*resource.plural) {
        ("", "namespaces") => Facts::Namespace(typed(&spec["finalizers"])?),
        ("", "nodes") => Facts::Node(text(&spec["providerID"])),
        ("", "pods") => Facts::Pod(pod(whole)?),
        ("", "services") => Facts::Service(Service {
            external: spec["type"] == "ExternalName",
            balanced: spec["type"] == "LoadBalancer",
            selector: typed(&spec["selector"])?,
        }),
        ("", "persistentvolumes") => Facts::Volume(volume(whole)),
        ("", "persistentvolumeclaims") => Facts::Claim(Claim {
            phase: phase(status),
            volume: text(&spec["volumeName"]),
        }),
        ("discovery.k8s.io", "endpointslices") => Facts::Endpoints(
            items(&whole["endpoints"])
                .filter(|endpoint| endpoint["conditions"]["ready"] != false)
                .count(),
        ),
        ("", "events") => Facts::Event(Event {
            about: text(&whole["involvedObject"]["uid"]).unwrap_or_default(),
            warning: whole["type"] == "Warning",
            reason: text(&whole["reason"]).unwrap_or_default(),
            message: shorten(&text(&whole["message"]).unwrap_or_default(), 500),
            time: typed::<Option<_>>(&whole["lastTimestamp"])?.or(typed(&whole["eventTime"])?),
        }),
        ("apps", "deployments" | "statefulsets" | "replicasets")
        | ("", "replicationcontrollers") => workload(
            &spec["template"],
            spec["replicas"].as_i64(),
            &status["readyReplicas"],
        )?,
        ("apps", "daemonsets") => workload(
            &spec["template"],
            status["desiredNumberScheduled"].as_i64(),
            &status["numberReady"],
        )?,
        ("batch", "jobs") => workload(&spec["template"], unless_suspended, &status["ready"])?,
        ("batch", "cronjobs") => workload(
            &spec["jobTemplate"]["spec"]["template"],
            unless_suspended,
            &Value::Null,
        )?,
        ("coordination.k8s.io", "leases") => Facts::Lease(Lease {
            holder: text(&spec["holderIdentity"]).unwrap_or_default(),
            renewed: typed(&spec["renewTime"])?,
            seconds: spec["leaseDurationSeconds"].as_i64().unwrap_or(60),
            read: None,
        }),
        ("rbac.authorization.k8s.io", "roles" | "clusterroles") => {
            Facts::Role(typed(&whole["rules"])?)
        }
        ("rbac.authorization.k8s.io", "rolebindings" | "clusterrolebindings") => {
            Facts::Binding(Binding {
                cluster_role: whole["roleRef"]["kind"] == "ClusterRole",
                role: required(&whole["roleRef"]["name"], "roleRef.name")?,
                subjects: typed(&whole["subjects"])?,
            })
        }
        (
            "admissionregistration.k8s.io",
            "mutatingwebhookconfigurations" | "validatingwebhookconfigurations",
        ) => Facts::Webhooks(
            items(&whole["webhooks"])
                .map(webhook)
                .collect::<Result<_>>()?,
        ),
        ("admissionregistration.k8s.io", "mutatingadmissionpolicies") => {
            Facts::Policy(typed(&spec["matchConstraints"]["resourceRules"])?)
        }
        (
            "admissionregistration.k8s.io",
            "mutatingadmissionpolicybindings" | "validatingadmissionpolicybindings",
        ) => Facts::PolicyBinding(PolicyBinding {
            policy: required(&spec["policyName"], "policyName")?,
            namespace_selector: typed(&spec["matchResources"]["namespaceSelector"])?,
        }),
        ("resource.k8s.io", "resourceclaims") => Facts::Reservations(
            items(&status["reservedFor"])
                .filter_map(|user| text(&user["uid"]))
                .collect(),
        ),
        ("apiregistration.k8s.io", "apiservices") => Facts::ApiService(reference(&spec["service"])),
        ("apiextensions.k8s.io", "customresourcedefinitions") => Facts::Crd(Crd {
            conversion: backend(&spec["conversion"]["webhook"]["clientConfig"]),
            storage_version: items(&spec["versions"])
                .find(|version| version["storage"] == true)
                .and_then(|version| text(&version["name"]))
                .unwrap_or_default(),
            stored_versions: typed(&status["storedVersions"])?,
            storage_index: items(&spec["versions"])
                .position(|version| version["storage"] == true)
                .unwrap_or(0),
            cluster_scoped: spec["scope"] == "Cluster",
            served: items(&spec["versions"]).any(|version| version["served"] == true),
        }),
        ("storage.k8s.io", "storageclasses") => Facts::StorageClass(named(
            &whole["parameters"]["csi.storage.k8s.io/provisioner-secret-namespace"],
            &whole["parameters"]["csi.storage.k8s.io/provisioner-secret-name"],
        )),
        _ => return Ok(None),
    }))
}

/// Arguments can hold credentials, so only a command's bare program counts.
fn programs(container: &Value) -> [Option<String>; 2] {
    let is_path = |command: &&str| {
        command
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "/-_.".contains(c))
    };
    let program = container["command"][0]
        .as_str()
        .filter(is_path)
        .and_then(|path| path.rsplit('/').next());
    [text(&container["name"]), program.map(Into::into)]
}

fn template(pod: &Value) -> Result<Template> {
    let spec = &pod["spec"];
    let claim = |volume: &Value| {
        let ephemeral = volume
            .get("ephemeral")
            .and(text(&pod["metadata"]["name"]))
            .zip(text(&volume["name"]));
        text(&volume["persistentVolumeClaim"]["claimName"])
            .or(ephemeral.map(|(pod, volume)| format!("{pod}-{volume}")))
    };
    Ok(Template {
        service_account: text(&spec["serviceAccountName"]).unwrap_or_else(|| "default".into()),
        images: items(&spec["containers"])
            .filter_map(|container| text(&container["image"]))
            .collect(),
        programs: items(&spec["containers"])
            .flat_map(programs)
            .flatten()
            .collect(),
        // A pod's own labels are in its metadata already.
        labels: if pod["metadata"].get("uid").is_some() {
            Default::default()
        } else {
            typed(&pod["metadata"]["labels"])?
        },
        claims: items(&spec["volumes"]).filter_map(claim).collect(),
    })
}

fn pod(whole: &Value) -> Result<Pod> {
    let status = &whole["status"];
    let condition =
        |name: &str| items(&status["conditions"]).find(|condition| condition["type"] == name);
    Ok(Pod {
        template: template(whole)?,
        node: text(&whole["spec"]["nodeName"]),
        finished: status["phase"] == "Succeeded" || status["phase"] == "Failed",
        ready: condition("Ready").is_some_and(|ready| ready["status"] == "True"),
        trouble: items(&status["containerStatuses"])
            .find_map(|container| text(&container["state"]["waiting"]["reason"]))
            .or_else(|| text(&condition("PodScheduled")?["reason"])),
    })
}

fn backend(client: &Value) -> Option<Backend> {
    let host = || {
        let url: http::Uri = client["url"].as_str()?.parse().unwrap_or_default();
        Some(
            url.authority()
                .and_then(|authority| authority.as_str().rsplit('@').next())
                .unwrap_or("its URL")
                .to_owned(),
        )
    };
    reference(&client["service"])
        .map(Backend::Service)
        .or_else(|| host().map(Backend::Url))
}

fn webhook(hook: &Value) -> Result<Webhook> {
    Ok(Webhook {
        name: required(&hook["name"], "name")?,
        backend: backend(&hook["clientConfig"])
            .ok_or_else(|| serde_json::Error::missing_field("clientConfig"))?,
        fails_closed: hook["failurePolicy"] != "Ignore",
        exact_version: hook["matchPolicy"] == "Exact",
        rules: typed(&hook["rules"])?,
        namespace_selector: typed(&hook["namespaceSelector"])?,
        object_selector: typed(&hook["objectSelector"])?,
        conditional: items(&hook["matchConditions"]).next().is_some(),
    })
}

fn volume(whole: &Value) -> Volume {
    let (spec, annotations) = (&whole["spec"], &whole["metadata"]["annotations"]);
    let secret_name = &annotations["volume.kubernetes.io/provisioner-deletion-secret-name"];
    let azure = &spec["azureFile"];
    let azure_namespace = azure
        .get("secretNamespace")
        .unwrap_or(&spec["claimRef"]["namespace"]);
    let secret = named(
        &annotations["volume.kubernetes.io/provisioner-deletion-secret-namespace"],
        secret_name,
    )
    .or_else(|| named(azure_namespace, &azure["secretName"]));
    let handles = [
        "/csi/volumeHandle",
        "/awsElasticBlockStore/volumeID",
        "/gcePersistentDisk/pdName",
        "/azureDisk/diskURI",
        "/azureFile/shareName",
        "/nfs/path",
        "/local/path",
        "/hostPath/path",
    ];
    Volume {
        phase: phase(&whole["status"]),
        message: text(&whole["status"]["message"]),
        reclaims: spec["persistentVolumeReclaimPolicy"] == "Delete",
        claim: reference(&spec["claimRef"]),
        size: text(&spec["capacity"]["storage"]),
        driver: text(&spec["csi"]["driver"])
            .or_else(|| text(&annotations["pv.kubernetes.io/provisioned-by"])),
        handle: handles
            .iter()
            .find_map(|pointer| text(spec.pointer(pointer)?)),
        class: text(&spec["storageClassName"]),
        deletion_secret: match secret {
            Some(secret) => DeletionSecret::Named(secret),
            None if secret_name.is_string() => DeletionSecret::NotNeeded,
            None => DeletionSecret::Unstated,
        },
    }
}
