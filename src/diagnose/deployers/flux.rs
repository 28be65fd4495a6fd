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
        [(KUSTOMIZE, "Kustomization"), (HELM, "HelmRelease")]
            .into_iter()
            .find_map(|(group, kind)| {
                let home = object
                    .label(&format!("{group}/namespace"))
                    .filter(|home| *home != namespace)?;
                Some(format!(
                    "Flux {kind} {home}/{}",
                    object.label(&format!("{group}/name"))?
                ))
            })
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
    match object.value("spec.deletionPolicy") {
        _ if object.id.resource.group == HELM => true,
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

fn is_pruned_by(found: &Object, kustomization: &Object) -> bool {
    let label = |key: &str| found.label(&format!("{KUSTOMIZE}/{key}"));
    let opted_out = OPT_OUTS.iter().any(|(key, value)| {
        let marks = [label(key), found.annotation(&format!("{KUSTOMIZE}/{key}"))];
        marks
            .into_iter()
            .flatten()
            .any(|mark| mark.eq_ignore_ascii_case(value))
    });
    label("name") == Some(&kustomization.id.name)
        && label("namespace") == kustomization.id.ns()
        && !opted_out
}

fn prunable(cx: &Context, object: &Object, inventory: &[String]) -> Deployed {
    let mut deployed = Deployed::default();
    let remote = remote_cluster(object);
    let account = object.value("spec.serviceAccountName");
    let powerless = account.is_some_and(|name| {
        cx.view
            .get(&SERVICE_ACCOUNTS, object.id.ns(), name)
            .found()
            .is_none()
    });
    if powerless {
        deployed.evidence.push(Evidence::AccountGone);
    }
    let home_doomed = object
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

        let found = match cx.view.discovery().by_kind(entry.group, entry.kind) {
            _ if remote.is_some() => Presence::Unread,
            Some(of) => cx
                .view
                .list(
                    &of.resource,
                    entry.namespace.filter(|_| of.namespaced),
                    Depth::Metadata,
                )
                .named(&entry.name),
            None if cx.view.origin().has_a_clock()
                && !cx
                    .view
                    .discovery()
                    .broken
                    .iter()
                    .any(|b| b.group == entry.group) =>
            {
                Presence::Absent
            }
            None => Presence::Unread,
        };
        let prunable = match found {
            Presence::Absent => continue,
            Presence::Found(found) if found.is_deleting() || !is_pruned_by(found, object) => {
                continue;
            }
            Presence::Found(found) if home_doomed && found.id.ns() == object.id.ns() => continue,
            Presence::Found(found) => {
                Some(found).filter(|found| !powerless && may_prune(cx, found))
            }
            Presence::Unread => None,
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
    let home = object
        .id
        .namespace_or_self()
        .and_then(|name| cx.view.get(&NAMESPACES, None, name).found());
    let system = object.id.is(&NAMESPACES) && is_system_namespace(&object.id.name);
    !system
        && !home.is_some_and(Object::is_protected)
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
