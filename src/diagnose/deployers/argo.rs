//! Argo CD: an Application with the resources finalizer deletes everything that it deployed.

use jiff::Timestamp;

use super::deployer::{Applied, Deployed, Deployer, HoldBack};
use crate::diagnose::context::Context;
use crate::model::resource::{CRDS, NAMESPACES};
use crate::model::{Action, AutoSync, Object, Remedy, Resource, Switch};
use crate::snapshot::Depth;

const GROUP: &str = "argoproj.io";
const RESOURCES: &str = "status.resources[].{kind,namespace,name}";
const TEMPLATE_PATCH: &str = "spec.templatePatch";
const GROUPED: &str = "status.resources[].{group,kind,namespace,name}";
const TRACKING: &str = "argocd.argoproj.io/tracking-id";

const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const SKIP: &str = "metadata.annotations[argocd.argoproj.io/skip-reconcile]";
/// An ApplicationSet takes off its Applications whatever its template lacks.
const SKIP_ALL: &str = "spec.template.metadata.annotations[argocd.argoproj.io/skip-reconcile]";

const NEEDS_CONFIRMATION: &str = "status.resources[].requiresDeletionConfirmation";
const APPROVED: &str = "argocd.argoproj.io/deletion-approved";

const PRUNES: &str = "resources-finalizer.argocd.argoproj.io";
/// These run a chart's uninstall hooks, with or without the resources finalizer. Each has a `/cleanup` twin.
const RUN_HOOKS: [&str; 2] = [
    "pre-delete-finalizer.argocd.argoproj.io",
    "post-delete-finalizer.argocd.argoproj.io",
];

/// Argo CD's Applications and ApplicationSets.
pub struct ArgoCd;

/// A refresh of the Application puts a hook's finalizer back (controller/appcontroller.go), so it is paused first.
fn hooks(object: &Object, finalizer: &str) -> Deployed {
    let switch = Switch(SKIP);
    Deployed {
        things: vec![("the uninstall hooks of".into(), object.id.path())],
        may_do_more: true,
        hold_back: HoldBack::Detach(Remedy::new(Action::Detach(finalizer.into()), object)),
        pause_first: (!switch.is_on(object)).then(|| Remedy::new(Action::Pause(switch), object)),
        ..Deployed::default()
    }
}

fn remote_cluster(object: &Object) -> Option<&str> {
    let destination = object
        .value("spec.destination.name")
        .or(object.value("spec.destination.server"));
    destination.filter(|place| !matches!(*place, "in-cluster" | "https://kubernetes.default.svc"))
}

/// The object of a `GROUPED` entry, if it began deleting no earlier than `since`, and not because its namespace did.
fn deleted_since<'a>(cx: &Context<'a>, entry: &str, since: Timestamp) -> Option<&'a Object> {
    let parts: Vec<&str> = entry.splitn(4, '/').collect();
    let [group, kind, namespace, name] = parts.try_into().ok()?;
    let of = cx.view.discovery().by_kind(group, kind)?;
    let scope = of.namespaced.then_some(namespace);
    let list = cx.view.list(&of.resource, scope, Depth::Metadata);
    let child = list.named(name).found()?;
    let began = child.deleting_since().filter(|began| *began >= since)?;
    let namespace = child
        .id
        .ns()
        .and_then(|name| cx.view.get(&NAMESPACES, None, name).found());
    let namespace_began = namespace.and_then(Object::deleting_since);
    if namespace_began.is_some_and(|time| time <= began) {
        return None;
    }
    Some(child)
}

impl Deployer for ArgoCd {
    fn fields(&self) -> &'static [(&'static str, &'static [&'static str])] {
        &[(
            GROUP,
            &[
                "spec.destination.server",
                "spec.destination.name",
                RESOURCES,
                GROUPED,
                SKIP,
                SKIP_ALL,
                NEEDS_CONFIRMATION,
                TEMPLATE_PATCH,
            ],
        )]
    }

    fn annotations(&self) -> &'static [&'static str] {
        &[TRACKING, SYNC_OPTIONS, APPROVED]
    }

    fn may_prune(&self, resource: &Resource) -> bool {
        resource.group == GROUP && resource.plural.starts_with("application")
    }

    fn applies(&self, object: &Object) -> bool {
        object.id.resource.group == GROUP
            && matches!(object.id.kind.as_str(), "Application" | "ApplicationSet")
    }

    fn deployed(&self, _: &Context, object: &Object, finalizer: &str) -> Option<Deployed> {
        if self.applies(object) && RUN_HOOKS.iter().any(|hook| finalizer.starts_with(hook)) {
            return Some(hooks(object, finalizer));
        }
        if !self.applies(object) || !finalizer.starts_with(PRUNES) {
            return None;
        }
        let place = remote_cluster(object)
            .map(|place| format!(" to {place}"))
            .unwrap_or_default();
        let mut deployed = Deployed::default();
        for (kind, path) in object
            .values(RESOURCES)
            .iter()
            .filter_map(|entry| entry.split_once('/'))
        {
            deployed.note(
                kind,
                path.trim_start_matches('/'),
                &format!("deployed by Argo CD{place}"),
                object,
            );
        }
        if deployed.leaks.is_empty() {
            deployed.note(
                "whatever",
                &object.id.path(),
                &format!("Argo CD deployed{place}"),
                object,
            );
            deployed.things = vec![("whatever was deployed by".into(), object.id.path())];
        }
        deployed.beyond_reach.clone_from(&deployed.leaks);
        let detach =
            Remedy::new(Action::Detach(finalizer.into()), object).leaking(deployed.leaks.clone());
        Some(Deployed {
            hold_back: HoldBack::Detach(detach),
            ..deployed
        })
    }

    /// A destination's name or address may well be this cluster's, as it is when Argo CD runs outside.
    fn inventory(&self, object: &Object) -> Vec<Applied> {
        let entries = object
            .values(RESOURCES)
            .iter()
            .filter_map(|entry| entry.split_once('/'));
        entries
            .map(|(kind, path)| Applied::at(kind, path))
            .collect()
    }

    fn prunes(&self, _: &Context, object: &Object) -> bool {
        object
            .finalizers
            .iter()
            .any(|finalizer| finalizer.starts_with(PRUNES))
    }

    /// As `shouldBeDeleted` in controller/appcontroller.go does.
    fn spares(&self, _: &Object, applied: &Object) -> bool {
        let options = applied.annotation(SYNC_OPTIONS).unwrap_or_default();
        applied.id.is(&CRDS)
            || applied.is_kept_by_helm()
            || options
                .split(',')
                .any(|option| option.trim() == "Delete=false")
    }

    fn awaited<'a>(&self, cx: &Context<'a>, object: &Object) -> Option<&'a Object> {
        let since = object.deleting_since()?;
        // Collecting has every list asked for at once.
        let entries = object.values(GROUPED).iter();
        let children: Vec<&Object> = entries
            .filter_map(|entry| deleted_since(cx, entry, since))
            .collect();
        children.first().copied()
    }

    /// An ApplicationSet, or an application of applications, puts its children's finalizers back.
    fn restores(&self, object: &Object) -> bool {
        self.applies(object)
    }

    fn switch(&self, object: &Object) -> Option<Switch> {
        let path = if object.id.kind == "Application" {
            SKIP
        } else {
            SKIP_ALL
        };
        self.applies(object).then_some(Switch(path))
    }

    /// `canProcessApp` in controller/appcontroller.go passes over a skipped Application, deleted or not.
    fn auto_sync(&self, object: &Object) -> Option<AutoSync> {
        let switch = self.switch(object)?;
        if object.id.kind == "ApplicationSet" {
            let path = &["spec", "template", "spec", "syncPolicy", "automated"];
            return Some(AutoSync { switch, path });
        }
        let path = &["spec", "syncPolicy", "automated"];
        (!object.finalizers.is_empty()).then_some(AutoSync { switch, path })
    }

    /// A set's `templatePatch` is applied over its template, wherever that says nothing of syncing.
    fn may_enable_sync(&self, object: &Object, goes_on: bool) -> bool {
        if !self.applies(object) {
            return false;
        }
        if object.id.kind == "ApplicationSet" {
            return goes_on || !object.values(TEMPLATE_PATCH).is_empty();
        }
        goes_on
            && object
                .values(GROUPED)
                .iter()
                .any(|entry| entry.contains(GROUP) && entry.contains("Application"))
    }

    /// An approval from before the deletion does not count.
    fn awaits_approval(&self, object: &Object, finalizer: &str) -> Option<&'static str> {
        let approved = object
            .annotation(APPROVED)
            .and_then(|time| time.parse::<Timestamp>().ok());
        let asks = object
            .values(NEEDS_CONFIRMATION)
            .iter()
            .any(|value| value == "true");
        (asks && finalizer.starts_with(PRUNES) && approved < object.deletion).then_some(APPROVED)
    }

    fn manager(&self, object: &Object, namespace: &str) -> Option<String> {
        let application = object.annotation(TRACKING)?.split(':').next()?;
        let inside = application
            .split_once('_')
            .is_some_and(|(own, _)| own == namespace);
        (!inside).then(|| format!("Argo CD application {application}"))
    }
}
