//! Flux: what a Kustomization would prune, and which release a HelmRelease would uninstall.

use sha2::{Digest, Sha256};

use super::deployer::{Applied, Deployed, Deployer, HoldBack};
use crate::diagnose::context::Context;
use crate::model::resource::{NAMESPACES, SERVICE_ACCOUNTS};
use crate::model::{
    Action, Evidence, Leak, LeakClass, NamespacedName, Object, Operation, Purpose, Remedy,
    Resource, Switch, is_system_namespace,
};
use crate::snapshot::{Depth, Presence};

const KUSTOMIZE: &str = "kustomize.toolkit.fluxcd.io";
const HELM: &str = "helm.toolkit.fluxcd.io";
const OPT_OUTS: [(&str, &str); 3] = [
    ("prune", "disabled"),
    ("reconcile", "disabled"),
    ("ssa", "ignore"),
];

const FINALIZER: &str = "finalizers.fluxcd.io";
const INVENTORY: &str = "status.inventory.entries[].id";
const KUSTOMIZE_FIELDS: &[&str] = &[
    "spec.prune",
    "spec.suspend",
    "spec.deletionPolicy",
    "spec.serviceAccountName",
    "spec.kubeConfig.secretRef.name",
    "spec.kubeConfig.configMapRef.name",
    INVENTORY,
];
const HELM_FIELDS: &[&str] = &[
    "spec.suspend",
    "spec.releaseName",
    "spec.targetNamespace",
    "spec.storageNamespace",
    "spec.kubeConfig.secretRef.name",
    "spec.kubeConfig.configMapRef.name",
    "status.storageNamespace",
];

/// Flux's Kustomizations and HelmReleases.
pub struct Flux;

impl Deployer for Flux {
    fn fields(&self) -> &'static [(&'static str, &'static [&'static str])] {
        &[(KUSTOMIZE, KUSTOMIZE_FIELDS), (HELM, HELM_FIELDS)]
    }

    fn annotations(&self) -> &'static [&'static str] {
        &["kustomize.toolkit.fluxcd.io/"]
    }

    fn may_prune(&self, resource: &Resource) -> bool {
        resource.group.ends_with("fluxcd.io")
    }

    fn releases(&self, cx: &Context) -> Vec<NamespacedName> {
        cx.view
            .all(&Resource::new(HELM, "helmreleases"))
            .allow_partial()
            .iter()
            .map(helm_release)
            .collect()
    }

    fn has_marked(&self, object: &Object) -> bool {
        object
            .labels
            .keys()
            .any(|key| key.starts_with("helm.toolkit.fluxcd.io/"))
            || object
                .managers
                .iter()
                .any(|manager| manager.name == "helm-controller")
    }

    fn applies(&self, object: &Object) -> bool {
        [KUSTOMIZE, HELM].contains(&&*object.id.resource.group)
    }

    fn switch(&self, object: &Object) -> Option<Switch> {
        self.applies(object).then_some(Switch("spec.suspend"))
    }

    fn manager(&self, object: &Object, namespace: &str) -> Option<String> {
        for (group, kind) in [(KUSTOMIZE, "Kustomization"), (HELM, "HelmRelease")] {
            if let Some(own) = object.label(&format!("{group}/namespace"))
                && own != namespace
                && let Some(name) = object.label(&format!("{group}/name"))
            {
                return Some(format!("Flux {kind} {own}/{name}"));
            }
        }
        None
    }

    fn inventory(&self, object: &Object) -> Vec<Applied> {
        if remote_cluster(object).is_some() {
            return Vec::new();
        }
        if object.id.resource.group == HELM {
            // Helm marks its objects with the namespace that the release is for, wherever it is stored.
            let namespace = object
                .value("spec.targetNamespace")
                .or(object.id.ns())
                .unwrap_or_default()
                .into();
            return vec![Applied::Release(NamespacedName {
                namespace,
                ..helm_release(object)
            })];
        }
        let entries = object.values(INVENTORY).iter().filter_map(|id| entry(id));
        entries
            .map(|entry| Applied::Object {
                kind: entry.kind.into(),
                namespace: entry.namespace.map(Into::into),
                name: entry.name,
            })
            .collect()
    }

    fn prunes(&self, _: &Context, object: &Object) -> bool {
        object.has_finalizer(FINALIZER)
            && object.value("spec.suspend") != Some("true")
            && is_set_to_prune(object)
    }

    fn spares(&self, object: &Object, applied: &Object) -> bool {
        if object.id.resource.group == HELM {
            applied.is_kept_by_helm()
        } else {
            !is_pruned_by(applied, object)
        }
    }

    fn deployed(&self, cx: &Context, object: &Object, finalizer: &str) -> Option<Deployed> {
        // Without the whole object there is nothing to go by, and the catalog's general answer stands.
        if finalizer != FINALIZER || !self.applies(object) || object.fields.is_empty() {
            return None;
        }
        let inventory = object.values(INVENTORY);
        let suspended = object.value("spec.suspend") == Some("true");
        if suspended || !is_set_to_prune(object) {
            let evidence = Evidence::WouldNotPrune {
                suspended,
                objects: inventory.len(),
            };
            return Some(Deployed {
                evidence: vec![evidence],
                ..Deployed::default()
            });
        }
        let mut deployed = if object.id.resource.group == HELM {
            release(object)
        } else {
            prunable(cx, object, inventory)
        };
        deployed.hold_back =
            HoldBack::Pause(Remedy::new(Action::Suspend, object).leaking(deployed.leaks.clone()));
        Some(deployed)
    }
}

fn is_set_to_prune(object: &Object) -> bool {
    if object.id.resource.group == HELM {
        return true;
    }
    match object.value("spec.deletionPolicy") {
        None | Some("MirrorPrune") => object.value("spec.prune") == Some("true"),
        Some(policy) => matches!(policy, "Delete" | "WaitForTermination"),
    }
}

fn remote_cluster(object: &Object) -> Option<&str> {
    object
        .value("spec.kubeConfig.secretRef.name")
        .or(object.value("spec.kubeConfig.configMapRef.name"))
}

/// Where Helm stores the release of a HelmRelease, and under what name.
fn helm_release(object: &Object) -> NamespacedName {
    let composed = match object.value("spec.targetNamespace") {
        Some(target) => format!("{target}-{}", object.id.name),
        None => object.id.name.clone(),
    };
    let mut name = object
        .value("spec.releaseName")
        .map_or(composed, Into::into);
    // Helm allows no longer name, and Flux shortens it in this way.
    if name.len() > 53 {
        let hash = hex::encode(Sha256::digest(&name));
        name = name
            .chars()
            .take(40)
            .chain(['-'])
            .chain(hash.chars().take(12))
            .collect();
    }
    let namespace = object
        .value("status.storageNamespace")
        .or(object.value("spec.storageNamespace"))
        .or(object.id.ns());
    NamespacedName {
        namespace: namespace.unwrap_or_default().into(),
        name,
    }
}

fn release(object: &Object) -> Deployed {
    if object.value("status.storageNamespace").is_none() {
        return Deployed {
            evidence: vec![Evidence::NoRelease],
            ..Deployed::default()
        };
    }
    let release = helm_release(object);
    let what = remote_cluster(object).map_or("Helm release".into(), |name| {
        format!("Helm release in the cluster of kubeconfig {name}")
    });
    let leaks = vec![Leak::new(
        LeakClass::InCluster,
        &what,
        release.to_string(),
        object,
    )];
    let things = vec![(what, release.to_string())];
    let evidence = vec![Evidence::OnlyHelmUninstalls(release)];
    Deployed {
        beyond_reach: leaks.clone(),
        leaks,
        things,
        evidence,
        ..Deployed::default()
    }
}

/// One object that a Kustomization has applied.
#[derive(Debug, PartialEq)]
struct InventoryEntry<'a> {
    namespace: Option<&'a str>,
    name: String,
    group: &'a str,
    kind: &'a str,
}

/// Reads `<namespace>_<name>_<group>_<kind>`, in which a name's `:` is written `__`.
fn entry(id: &str) -> Option<InventoryEntry<'_>> {
    let (namespace, rest) = id.split_once('_')?;
    let (rest, kind) = rest.rsplit_once('_')?;
    let (name, group) = rest.rsplit_once('_')?;
    Some(InventoryEntry {
        namespace: Some(namespace).filter(|name| !name.is_empty()),
        name: name.replace("__", ":"),
        group,
        kind,
    })
}

/// Flux prunes only what still bears the Kustomization's labels, and has not opted out.
fn is_pruned_by(found: &Object, kustomization: &Object) -> bool {
    let opted_out = OPT_OUTS.iter().any(|(key, value)| {
        let key = format!("{KUSTOMIZE}/{key}");
        let marks = [found.label(&key), found.annotation(&key)];
        marks
            .into_iter()
            .flatten()
            .any(|mark| mark.eq_ignore_ascii_case(value))
    });
    found.label(&format!("{KUSTOMIZE}/name")) == Some(&kustomization.id.name)
        && found.label(&format!("{KUSTOMIZE}/namespace")) == kustomization.id.ns()
        && !opted_out
}

/// Looks for an inventory's entry in this cluster.
fn look_up<'a>(cx: &Context<'a>, entry: &InventoryEntry) -> Presence<'a> {
    let discovery = cx.view.discovery();
    if let Some(of) = discovery.by_kind(entry.group, entry.kind) {
        let namespace = if of.namespaced { entry.namespace } else { None };
        let list = cx.view.list(&of.resource, namespace, Depth::Metadata);
        return list.named(&entry.name);
    }
    // A type that discovery lacks has no objects, unless its group failed or this is a dump, of unknown extent.
    let is_broken = discovery
        .broken
        .iter()
        .any(|broken| broken.group == entry.group);
    if cx.view.origin().has_a_clock() && !is_broken {
        Presence::Absent
    } else {
        Presence::Unread
    }
}

/// What a Kustomization would prune, and how much of that unwedge may delete in its place.
fn prunable(cx: &Context, object: &Object, inventory: &[String]) -> Deployed {
    let mut deployed = Deployed::default();
    let remote = remote_cluster(object);
    let account = object.value("spec.serviceAccountName");
    let is_account_gone = account.is_some_and(|name| {
        cx.view
            .get(&SERVICE_ACCOUNTS, object.id.ns(), name)
            .found()
            .is_none()
    });
    if is_account_gone {
        deployed.evidence.push(Evidence::AccountGone);
    }
    let is_namespace_deleting = object
        .id
        .ns()
        .and_then(|name| cx.view.get(&NAMESPACES, None, name).found())
        .is_some_and(Object::is_deleting);
    for entry in inventory.iter().filter_map(|id| entry(id)) {
        let id = entry.namespace.map_or(entry.name.clone(), |namespace| {
            format!("{namespace}/{}", entry.name)
        });
        let place = remote
            .map(|name| format!(" to the cluster of kubeconfig {name}"))
            .unwrap_or_default();

        let found = if remote.is_some() {
            Presence::Unread
        } else {
            look_up(cx, &entry)
        };
        let prunable = match found {
            Presence::Absent => continue,
            Presence::Found(found) if found.is_deleting() || !is_pruned_by(found, object) => {
                continue;
            }
            // It goes with the namespace.
            Presence::Found(found) if is_namespace_deleting && found.id.ns() == object.id.ns() => {
                continue;
            }
            Presence::Found(found) if !is_account_gone && may_prune(cx, found) => Some(found),
            Presence::Found(_) | Presence::Unread => None,
        };
        let stays = deployed.note(entry.kind, &id, &format!("deployed by Flux{place}"), object);
        match prunable {
            Some(found) => {
                // Flux would have seen these through as well.
                let followed = found.id.is(&NAMESPACES) || Flux.may_prune(&found.id.resource);
                deployed.prunes.push(Remedy {
                    followed,
                    ..Remedy::new(Action::Delete(Purpose::Pruned), found)
                });
            }
            None => deployed.beyond_reach.push(stays),
        }
    }
    deployed
}

fn may_prune(cx: &Context, object: &Object) -> bool {
    let namespace = object
        .id
        .namespace_or_self()
        .and_then(|name| cx.view.get(&NAMESPACES, None, name).found());
    let system = object.id.is(&NAMESPACES) && is_system_namespace(&object.id.name);
    !system
        && !namespace.is_some_and(Object::is_protected)
        && cx.refusal(object, &Operation::Delete).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inventory_ids_are_read_from_both_ends() {
        let role = InventoryEntry {
            namespace: None,
            name: "a:b_c".into(),
            group: "rbac.authorization.k8s.io",
            kind: "ClusterRole",
        };
        assert_eq!(
            entry("_a__b_c_rbac.authorization.k8s.io_ClusterRole"),
            Some(role)
        );
        assert_eq!(
            entry("apps_web__Service"),
            Some(InventoryEntry {
                namespace: Some("apps"),
                name: "web".into(),
                group: "",
                kind: "Service"
            })
        );
        assert_eq!(entry("a_b"), None);
    }

    #[test]
    fn long_release_names_are_cut_as_flux_cuts_them() {
        let mut object = Object::default();
        object.id.name = "n".repeat(50);
        object
            .fields
            .insert("spec.targetNamespace".into(), vec!["shop".into()]);
        let name = helm_release(&object).name;
        assert_eq!(
            (name.len(), &name[..41]),
            (53, format!("shop-{}-", "n".repeat(35)).as_str())
        );
    }
}
