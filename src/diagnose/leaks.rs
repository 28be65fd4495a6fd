//! What stays behind when a cleanup is skipped.

use super::context::Context;
use super::deployers;
use super::inventory::contents::Contents;
use crate::catalog::Entry;
use crate::model::resource::{CLAIMS, CONFIG_MAPS, SECRETS};
use crate::model::{Leak, LeakClass, Object, OutsideKind};

/// The field managers of `kubectl edit` and `kubectl patch`.
const BY_HAND: [&str; 2] = ["kubectl-edit", "kubectl-patch"];

/// What removing one finalizer by hand leaves behind.
pub fn of_finalizer(cx: &Context, object: &Object, finalizer: &str) -> Vec<Leak> {
    let Some(deployed) = deployers::deployed(cx, object, finalizer) else {
        return of_cleanup(cx, object, finalizer);
    };
    let mut leaks = deployed.leaks;
    if deployed.may_do_more {
        // The deployer has named what stays in the cluster.
        let more = of_cleanup(cx, object, finalizer).into_iter();
        leaks.extend(more.filter(|leak| leak.class != LeakClass::InCluster));
    }
    leaks
}

fn of_cleanup(cx: &Context, object: &Object, finalizer: &str) -> Vec<Leak> {
    let entry = cx
        .settings
        .catalog
        .lookup(finalizer, object)
        .map(|known| known.entry);
    if entry
        .is_some_and(|entry| entry.leak == LeakClass::None || cx.keeps_on_purpose(entry, object))
    {
        return Vec::new();
    }
    if entry.is_none_or(|entry| entry.leak == LeakClass::Unknown)
        && let Some(leaks) = by_object(object, finalizer)
    {
        return leaks;
    }
    catalogued(entry, object, finalizer)
}

/// What one cleanup destroys outside the cluster when it runs, or may.
pub fn destroyed_by(cx: &Context, object: &Object, finalizer: &str) -> Vec<Leak> {
    let entry = cx
        .settings
        .catalog
        .lookup(finalizer, object)
        .map(|known| known.entry);
    if entry.is_some_and(|entry| entry.guards || cx.keeps_on_purpose(entry, object)) {
        return Vec::new();
    }
    match entry.map_or(LeakClass::Unknown, |entry| entry.leak) {
        LeakClass::InCluster | LeakClass::None => Vec::new(),
        LeakClass::Unknown if !object.outside.is_empty() => named_outside(object),
        LeakClass::Data | LeakClass::External | LeakClass::Unknown => {
            catalogued(entry, object, finalizer)
        }
    }
}

/// What an object's own settings tell its cleanups to leave in place.
pub fn retained(cx: &Context, object: &Object) -> Vec<Leak> {
    let mut leaks = Vec::new();
    for finalizer in &object.finalizers {
        let Some(known) = cx.settings.catalog.lookup(finalizer, object) else {
            continue;
        };
        let entry = known.entry;
        let destroys = matches!(entry.leak, LeakClass::Data | LeakClass::External) && !entry.guards;
        if destroys && cx.keeps_on_purpose(entry, object) {
            leaks.extend(catalogued(Some(entry), object, finalizer));
        }
    }
    leaks
}

fn catalogued(entry: Option<&Entry>, object: &Object, finalizer: &str) -> Vec<Leak> {
    let class = entry.map_or(LeakClass::Unknown, |entry| entry.leak);
    let unknown = Leak::unknown_cleanup(finalizer);
    let what = entry
        .and_then(|entry| entry.leaves.as_ref())
        .unwrap_or(&unknown);
    let paths = entry.iter().flat_map(|entry| &entry.ids);
    let ids = match paths
        .map(|path| object.values(path.as_str()))
        .find(|ids| !ids.is_empty())
    {
        Some(ids) => ids.to_vec(),
        None if class == LeakClass::External && !object.outside.is_empty() => object
            .outside
            .iter()
            .map(|outside| outside.id.clone())
            .collect(),
        None => vec![object.id.path()],
    };
    ids.into_iter()
        .map(|id| Leak::new(class, what, id, object))
        .collect()
}

/// What the object itself shows to be at stake, where the catalog does not say.
fn by_object(object: &Object, finalizer: &str) -> Option<Vec<Leak>> {
    let by_hand = object
        .adder_of(finalizer)
        .is_some_and(|adder| BY_HAND.contains(&adder.name.as_str()));
    if by_hand && [&SECRETS, &CONFIG_MAPS, &CLAIMS].contains(&&object.id.resource) {
        let what = format!("loss of a {} that a person protected", object.id.kind);
        return Some(vec![Leak::new(
            LeakClass::Data,
            &what,
            object.id.path(),
            object,
        )]);
    }
    Some(named_outside(object)).filter(|leaks| !leaks.is_empty())
}

fn named_outside(object: &Object) -> Vec<Leak> {
    let mut leaks = Vec::new();
    for outside in &object.outside {
        let mut what = outside.kind.to_string();
        // Most controllers give each of these the address of their one load balancer.
        if ["Ingress", "Gateway"].contains(&object.id.kind.as_str())
            && outside.kind == OutsideKind::LoadBalancer
        {
            what += ", which may be shared";
        }
        leaks.push(Leak::new(LeakClass::External, &what, &outside.id, object));
    }
    leaks
}

/// The cleanups that never run if an object is left as it is.
pub fn of_object(cx: &Context, object: &Object) -> Vec<Leak> {
    cx.foreign_finalizers(object)
        .into_iter()
        .flat_map(|finalizer| of_finalizer(cx, object, finalizer))
        .collect()
}

/// The inventory of a namespace that is forced away, and every cleanup that then never runs.
pub fn of_stranding(cx: &Context, namespace: &Object, contents: &Contents) -> Vec<Leak> {
    let mut leaks = Vec::new();
    for object in &contents.found {
        leaks.push(Leak::new(
            LeakClass::InCluster,
            &format!("stranded {}", object.id.kind),
            object.id.path(),
            object,
        ));
    }
    for object in contents.found.iter().chain([&namespace]) {
        let foreign = object
            .spec_finalizers()
            .into_iter()
            .flatten()
            .filter(|entry| *entry != "kubernetes");
        for finalizer in object.finalizers.iter().chain(foreign) {
            leaks.extend(of_finalizer(cx, object, finalizer));
        }
    }
    if !contents.is_complete() {
        leaks.push(Leak::new(
            LeakClass::Unknown,
            "objects that could not be listed",
            &namespace.id.name,
            namespace,
        ));
    }
    leaks
}

#[cfg(test)]
mod tests {
    use crate::diagnose::CommandKind;
    use crate::model::LeakClass::{
        Data, External, InCluster, Unknown, {self},
    };
    use crate::testing::fixture::*;

    fn leaks_in(cluster: Sketch) -> Vec<(LeakClass, String)> {
        let findings = cluster.diagnose(CommandKind::Scan, "shop").0.findings;
        findings
            .into_iter()
            .filter(|finding| !finding.forecast)
            .flat_map(|finding| finding.leaks)
            .map(|leak| (leak.class, leak.id))
            .collect()
    }

    fn leaks(object: Value) -> Vec<(LeakClass, String)> {
        leaks_in(Sketch::new().terminating("shop").deleting(object))
    }

    fn gadget(rest: Value) -> Value {
        with(widget("acme.test", "shop/w"), rest)
    }

    #[test]
    fn an_unknown_finalizer_is_judged_by_what_its_object_names() {
        let (arn, azure) = (
            "arn:aws:sqs:eu-west-1:1:orders",
            "/subscriptions/1/resourceGroups/shop/providers/x",
        );
        let google = "projects/shop/locations/eu/queues/orders";
        for (rest, id) in [
            (json!({"status": {"queue": {"arn": arn}}}), arn),
            (json!({"status": {"ids": [azure]}}), azure),
            (json!({"status": {"selfLink": google}}), google),
            (
                json!({"spec": {"providerID": "metal://rack-7"}}),
                "metal://rack-7",
            ),
            (
                json!({"metadata": {"annotations": {"acme.test/external-name": "orders"}}}),
                "orders",
            ),
            (
                json!({"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.7"}]}}}),
                "192.0.2.7",
            ),
            (
                json!({"spec": {"gatewayClassName": "a"}, "status": {"addresses": [{"value": "gw.test"}]}}),
                "gw.test",
            ),
        ] {
            assert_eq!(leaks(gadget(rest)), [(External, id.into())]);
        }
        let credential = json!({"metadata": {"annotations": {"iam.test/external-id": "shared"}}, "spec": {"assume": {"external_id": "shared"}}});
        assert_eq!(leaks(gadget(credential)), [(Unknown, "shop/w".into())]);
    }

    #[test]
    fn what_a_person_protected_by_hand_is_data() {
        for (manager, class) in [
            ("kubectl-edit", Data),
            ("kubectl-patch", Data),
            ("acme-operator", Unknown),
        ] {
            let fields = json!({"f:metadata": {"f:finalizers": {"v:\"acme.test/keep\"": {}}}});
            let added =
                json!({"metadata": {"managedFields": [{"manager": manager, "fieldsV1": fields}]}});
            for object in [
                secret("shop/it", "x"),
                config_map("shop/it"),
                claim("shop/it", "disk"),
            ] {
                assert_eq!(
                    leaks(with(held(object, &["acme.test/keep"]), added.clone())),
                    [(class, "shop/it".into())]
                );
            }
        }
    }

    #[test]
    fn an_inventory_names_what_was_deployed() {
        let status =
            json!({"status": {"inventory": {"entries": [{"id": "apps_front_apps_Deployment"}]}}});
        assert_eq!(
            leaks(gadget(status.clone())),
            [(InCluster, "apps/front".into()), (Unknown, "shop/w".into())]
        );
        let both = with(status, json!({"spec": {"providerID": "metal://rack-7"}}));
        assert_eq!(
            leaks(gadget(both)),
            [
                (InCluster, "apps/front".into()),
                (External, "metal://rack-7".into())
            ]
        );
    }

    #[test]
    fn a_stranded_object_names_its_leak() {
        let machine = gadget(json!({"spec": {"providerID": "metal://rack-7"}}));
        assert_eq!(
            leaks_in(Sketch::new().deleting(machine)),
            [(External, "metal://rack-7".into())]
        );
    }

    #[test]
    fn settings_decide_whether_a_catalogued_cleanup_would_have_deleted_anything() {
        let leaks_with =
            |finalizer, spec| !leaks(held(gadget(json!({"spec": spec})), &[finalizer])).is_empty();
        for (spec, deletes) in [
            (json!({}), true),
            (json!({"deletionPolicy": "Orphan"}), false),
            (
                json!({"deletionPolicy": "Orphan", "managementPolicies": ["*"]}),
                false,
            ),
            (
                json!({"deletionPolicy": "Orphan", "managementPolicies": ["Observe", "Delete"]}),
                true,
            ),
            (json!({"managementPolicies": ["Observe"]}), false),
        ] {
            assert_eq!(
                leaks_with("finalizer.managedresource.crossplane.io", spec.clone()),
                deletes,
                "{spec}"
            );
        }
        assert!(!leaks_with("cnpg.io/deleteDatabase", json!({})));
        assert!(leaks_with(
            "cnpg.io/deleteDatabase",
            json!({"databaseReclaimPolicy": "delete"})
        ));
    }
}
