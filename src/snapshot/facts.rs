//! Reads the facts of each known type out of a whole object.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::{DeserializeOwned, Error};
use serde_json::{Result, Value};

use crate::model::text::after;
use crate::model::text::shorten;
use crate::model::{
    Backend, Binding, Budget, Claim, Crd, DeletionSecret, Event, Facts, Lease, NamespacedName,
    Phase, Pod, PolicyBinding, Resource, Service, Template, Volume, Webhook, Workload, redact,
};

/// A string that is not empty, less any credentials.
pub(super) fn text(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(|text| redact(text).into_owned())
}

/// The elements of a list; none for anything else.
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

/// `None` for a type that has no facts.
pub(super) fn facts(resource: &Resource, json: &Value) -> Result<Option<Facts>> {
    let (spec, status) = (&json["spec"], &json["status"]);
    let unless_suspended = Some(i64::from(spec["suspend"] != true));
    Ok(Some(match (&*resource.group, &*resource.plural) {
        ("", "namespaces") => Facts::Namespace(typed(&spec["finalizers"])?),
        ("", "nodes") => Facts::Node(text(&spec["providerID"])),
        ("", "pods") => Facts::Pod(pod(json)?),
        ("", "services") => Facts::Service(service(spec)?),
        ("", "persistentvolumes") => Facts::Volume(volume(json)),
        ("", "persistentvolumeclaims") => Facts::Claim(Claim {
            phase: phase(status),
            volume: text(&spec["volumeName"]),
        }),
        ("discovery.k8s.io", "endpointslices") => Facts::Endpoints(
            items(&json["endpoints"])
                .filter(|endpoint| endpoint["conditions"]["ready"] != false)
                .count(),
        ),
        ("", "events") => Facts::Event(event(json)?),
        ("apps", "deployments" | "statefulsets" | "replicasets")
        | ("", "replicationcontrollers") => Facts::Workload(workload(
            &spec["template"],
            spec["replicas"].as_i64(),
            &status["readyReplicas"],
        )?),
        ("apps", "daemonsets") => Facts::Workload(workload(
            &spec["template"],
            status["desiredNumberScheduled"].as_i64(),
            &status["numberReady"],
        )?),
        ("batch", "jobs") => Facts::Workload(Workload {
            failed: condition(status, "Failed").is_some_and(|failed| failed["status"] == "True"),
            ..workload(&spec["template"], unless_suspended, &status["ready"])?
        }),
        ("policy", "poddisruptionbudgets") => Facts::Budget(Budget {
            selector: typed(&spec["selector"])?,
            allows: status["disruptionsAllowed"].as_i64().unwrap_or(0),
        }),
        ("storage.k8s.io", "csinodes") => Facts::NodeDrivers(
            items(&spec["drivers"])
                .filter_map(|driver| text(&driver["name"]))
                .collect(),
        ),
        ("batch", "cronjobs") => Facts::Workload(workload(
            &spec["jobTemplate"]["spec"]["template"],
            unless_suspended,
            &Value::Null,
        )?),
        ("coordination.k8s.io", "leases") => Facts::Lease(lease(spec)?),
        ("rbac.authorization.k8s.io", "roles" | "clusterroles") => {
            let rules = typed(&json["rules"])?;
            if json["aggregationRule"].is_object() {
                Facts::AggregatedRole(rules)
            } else {
                Facts::Role(rules)
            }
        }
        ("rbac.authorization.k8s.io", "rolebindings" | "clusterrolebindings") => {
            Facts::Binding(binding(json)?)
        }
        (
            "admissionregistration.k8s.io",
            "mutatingwebhookconfigurations" | "validatingwebhookconfigurations",
        ) => Facts::Webhooks(
            items(&json["webhooks"])
                .map(webhook)
                .collect::<Result<_>>()?,
        ),
        ("admissionregistration.k8s.io", "mutatingadmissionpolicies") => {
            Facts::Policy(typed(&spec["matchConstraints"]["resourceRules"])?)
        }
        (
            "admissionregistration.k8s.io",
            "mutatingadmissionpolicybindings" | "validatingadmissionpolicybindings",
        ) => Facts::PolicyBinding(policy_binding(spec)?),
        ("resource.k8s.io", "resourceclaims") => Facts::Reservations(
            items(&status["reservedFor"])
                .filter_map(|user| text(&user["uid"]))
                .collect(),
        ),
        ("apiregistration.k8s.io", "apiservices") => Facts::ApiService(reference(&spec["service"])),
        ("apiextensions.k8s.io", "customresourcedefinitions") => Facts::Crd(crd(spec, status)?),
        ("storage.k8s.io", "storageclasses") => Facts::StorageClass(named(
            &json["parameters"]["csi.storage.k8s.io/provisioner-secret-namespace"],
            &json["parameters"]["csi.storage.k8s.io/provisioner-secret-name"],
        )),
        _ => return Ok(None),
    }))
}

fn service(spec: &Value) -> Result<Service> {
    Ok(Service {
        external: spec["type"] == "ExternalName",
        balanced: spec["type"] == "LoadBalancer",
        selector: typed(&spec["selector"])?,
    })
}

fn event(json: &Value) -> Result<Event> {
    Ok(Event {
        about: text(&json["involvedObject"]["uid"]).unwrap_or_default(),
        warning: json["type"] == "Warning",
        reason: text(&json["reason"]).unwrap_or_default(),
        message: shorten(&text(&json["message"]).unwrap_or_default(), 500),
        time: typed::<Option<_>>(&json["lastTimestamp"])?.or(typed(&json["eventTime"])?),
    })
}

fn lease(spec: &Value) -> Result<Lease> {
    Ok(Lease {
        holder: text(&spec["holderIdentity"]).unwrap_or_default(),
        renewed: typed(&spec["renewTime"])?,
        seconds: spec["leaseDurationSeconds"].as_i64().unwrap_or(60),
        read: None,
    })
}

fn binding(json: &Value) -> Result<Binding> {
    Ok(Binding {
        cluster_role: json["roleRef"]["kind"] == "ClusterRole",
        role: required(&json["roleRef"]["name"], "roleRef.name")?,
        subjects: typed(&json["subjects"])?,
    })
}

fn policy_binding(spec: &Value) -> Result<PolicyBinding> {
    Ok(PolicyBinding {
        policy: required(&spec["policyName"], "policyName")?,
        namespace_selector: typed(&spec["matchResources"]["namespaceSelector"])?,
    })
}

fn crd(spec: &Value, status: &Value) -> Result<Crd> {
    Ok(Crd {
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
    })
}

fn workload(pod: &Value, desired: Option<i64>, ready: &Value) -> Result<Workload> {
    Ok(Workload {
        template: template(pod)?,
        desired: desired.unwrap_or(1),
        ready: ready.as_i64().unwrap_or(0),
        failed: false,
    })
}

fn is_path(command: &str) -> bool {
    command
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "/-_.".contains(c))
}

/// Arguments can hold credentials, so only a command's bare program counts.
fn programs(container: &Value) -> [Option<String>; 2] {
    let program = container["command"][0]
        .as_str()
        .filter(|command| is_path(command))
        .and_then(|path| path.rsplit('/').next());
    [text(&container["name"]), program.map(Into::into)]
}

/// The claim that one of a pod's volumes uses.
fn claim_name(pod: &Value, volume: &Value) -> Option<String> {
    if let Some(claim) = text(&volume["persistentVolumeClaim"]["claimName"]) {
        return Some(claim);
    }
    // Kubernetes names the claim of an ephemeral volume after the pod and the volume.
    volume.get("ephemeral")?;
    let (pod, volume) = (text(&pod["metadata"]["name"])?, text(&volume["name"])?);
    Some(format!("{pod}-{volume}"))
}

/// The names of the Secrets or ConfigMaps that a pod's spec refers to. `kind` is `secret` or `configMap`.
fn settings(spec: &Value, kind: &str) -> BTreeSet<String> {
    let (whole, one_key) = (format!("{kind}Ref"), format!("{kind}KeyRef"));
    let mut names = BTreeSet::new();
    for container in items(&spec["containers"]).chain(items(&spec["initContainers"])) {
        for variable in items(&container["env"]) {
            names.extend(text(&variable["valueFrom"][&one_key]["name"]));
        }
        for source in items(&container["envFrom"]) {
            names.extend(text(&source[&whole]["name"]));
        }
    }
    for volume in items(&spec["volumes"]) {
        names.extend(text(&volume[kind]["name"]).or_else(|| text(&volume[kind]["secretName"])));
        for source in items(&volume["projected"]["sources"]) {
            names.extend(text(&source[kind]["name"]));
        }
    }
    names
}

fn template(pod: &Value) -> Result<Template> {
    let spec = &pod["spec"];
    let mut secrets = settings(spec, "secret");
    secrets.extend(items(&spec["imagePullSecrets"]).filter_map(|secret| text(&secret["name"])));
    let mut config_maps = settings(spec, "configMap");
    // Every pod mounts this one, and Kubernetes makes it again by itself.
    config_maps.remove("kube-root-ca.crt");
    Ok(Template {
        secrets: secrets.into_iter().collect(),
        config_maps: config_maps.into_iter().collect(),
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
        claims: items(&spec["volumes"])
            .filter_map(|volume| claim_name(pod, volume))
            .collect(),
        drivers: items(&spec["volumes"])
            .filter_map(|volume| text(&volume["csi"]["driver"]))
            .collect(),
        plugin_folders: items(&spec["volumes"])
            .filter_map(|volume| text(&volume["hostPath"]["path"]))
            .filter(|path| path.contains("/plugins"))
            .collect(),
        grace_seconds: spec["terminationGracePeriodSeconds"].as_i64(),
    })
}

fn condition<'a>(status: &'a Value, name: &str) -> Option<&'a Value> {
    items(&status["conditions"]).find(|condition| condition["type"] == name)
}

fn pod(json: &Value) -> Result<Pod> {
    let status = &json["status"];
    let containers: Vec<&Value> = items(&status["containerStatuses"]).collect();
    let has_ended = |container: &&Value| container["state"].get("terminated").is_some();
    Ok(Pod {
        crashing_until: containers
            .iter()
            .filter_map(|container| crashing_until(container))
            .max(),
        stopped: !containers.is_empty() && containers.iter().all(has_ended),
        template: template(json)?,
        node: text(&json["spec"]["nodeName"]),
        finished: status["phase"] == "Succeeded" || status["phase"] == "Failed",
        ready: condition(status, "Ready").is_some_and(|ready| ready["status"] == "True"),
        trouble: items(&status["containerStatuses"])
            .find_map(|container| text(&container["state"]["waiting"]["reason"]))
            .or_else(|| text(&condition(status, "PodScheduled")?["reason"])),
    })
}

/// For a container in a crash loop: when it will have run for clearly longer than it did the last time.
fn crashing_until(container: &Value) -> Option<Timestamp> {
    let time = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
    let last = &container["lastState"]["terminated"];
    let lasted = time(&last["finishedAt"])?
        .duration_since(time(&last["startedAt"])?)
        .unsigned_abs();
    // A kubelet, too, takes a container that ran for ten minutes to have recovered.
    if container["restartCount"].as_i64()? < 3 || lasted > Duration::from_secs(600) {
        return None;
    }
    let started = time(&container["state"]["running"]["startedAt"])?;
    Some(after(started, 2 * lasted + Duration::from_secs(30)))
}

fn backend(client: &Value) -> Option<Backend> {
    if let Some(service) = reference(&client["service"]) {
        return Some(Backend::Service(service));
    }
    // Only the host is kept, since the rest of a URL may hold a credential.
    let url: http::Uri = client["url"].as_str()?.parse().unwrap_or_default();
    let host = url
        .authority()
        .and_then(|authority| authority.as_str().rsplit('@').next());
    Some(Backend::Url(host.unwrap_or("its URL").to_owned()))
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

/// Where each kind of volume says how its storage system names it.
const HANDLES: [&str; 8] = [
    "/csi/volumeHandle",
    "/awsElasticBlockStore/volumeID",
    "/gcePersistentDisk/pdName",
    "/azureDisk/diskURI",
    "/azureFile/shareName",
    "/nfs/path",
    "/local/path",
    "/hostPath/path",
];

fn volume(json: &Value) -> Volume {
    let (spec, annotations) = (&json["spec"], &json["metadata"]["annotations"]);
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
    Volume {
        phase: phase(&json["status"]),
        message: text(&json["status"]["message"]),
        reclaims: spec["persistentVolumeReclaimPolicy"] == "Delete",
        claim: reference(&spec["claimRef"]),
        size: text(&spec["capacity"]["storage"]),
        driver: text(&spec["csi"]["driver"])
            .or_else(|| text(&annotations["pv.kubernetes.io/provisioned-by"])),
        is_csi: spec["csi"].is_object(),
        handle: HANDLES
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
