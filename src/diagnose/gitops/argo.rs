//! Argo CD: an Application with the resources finalizer deletes everything that it deployed.

use super::Deployed;
use crate::diagnose::leaks::leak;
use crate::model::{Action, LeakClass, Object, Remedy};

const GROUP: &str = "argoproj.io";

pub fn applies(object: &Object) -> bool {
    object.id.resource.group == GROUP && matches!(object.id.kind.as_str(), "Application" | "ApplicationSet")
}

pub fn deployed(object: &Object, finalizer: &str) -> Option<Deployed> {
    if !applies(object) || !finalizer.starts_with("resources-finalizer.argocd.argoproj.io") {
        return None;
    }
    let destination = object.value("spec.destination.name").or(object.value("spec.destination.server"));
    let remote = destination.filter(|place| !matches!(*place, "in-cluster" | "https://kubernetes.default.svc"));
    let place = remote.map(|place| format!(" to {place}")).unwrap_or_default();
    let resource = |entry: &String| {
        let (kind, path) = entry.split_once('/')?;
        Some(leak(
            LeakClass::InCluster,
            &format!("{kind} deployed by Argo CD{place}"),
            path.trim_start_matches('/'),
            object,
        ))
    };
    let mut leaks: Vec<_> =
        object.values("status.resources[].{kind,namespace,name}").iter().filter_map(resource).collect();
    if leaks.is_empty() {
        leaks.push(leak(LeakClass::InCluster, &format!("whatever Argo CD deployed{place}"), object.id.path(), object));
    }
    let hold_back = Some(Remedy::new(Action::Detach(finalizer.into()), object).leaking(leaks.clone()));
    Some(Deployed { beyond_reach: leaks.clone(), leaks, hold_back, ..Deployed::default() })
}

pub fn manager_outside(object: &Object, namespace: &str) -> Option<String> {
    let application = object.annotation("argocd.argoproj.io/tracking-id")?.split(':').next()?;
    let inside = application.split_once('_').is_some_and(|(home, _)| home == namespace);
    (!inside).then(|| format!("Argo CD application {application}"))
}
