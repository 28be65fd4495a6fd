//! `untracked-release` and `stuck-release`: a Helm release that the desired state no longer lists, or that Helm left half way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use crate::diagnose::context::Context;
use crate::diagnose::deployers;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::input::helm::Desired;
use crate::model::resource::{CONFIG_MAPS, DAEMON_SETS, DEPLOYMENTS, JOBS, SECRETS, STATEFUL_SETS};
use crate::model::text::after;
use crate::model::{
    Evidence, Finding, NamespacedName, Object, Problem, Resource, Severity, Suggestion,
};
use crate::snapshot::{Depth, Read};

/// The releases that Flux or Fleet installed. `None` if that cannot be known.
pub fn owned_by_gitops(cx: &Context) -> Option<BTreeSet<NamespacedName>> {
    let stated = cx.view.attempt(|| deployers::releases(cx));
    // A dump is taken at its word, or it could never show a release.
    let known = stated.is_complete() || !cx.view.origin().has_a_clock();
    let mut owned = BTreeSet::from_iter(stated.allow_partial());
    // On a downstream cluster, only what Fleet deployed shows that it did.
    for resource in [&DEPLOYMENTS, &STATEFUL_SETS, &DAEMON_SETS] {
        let workloads = cx
            .view
            .ignoring_gaps(|| cx.view.list(resource, None, Depth::Metadata))
            .allow_partial();
        owned.extend(
            workloads
                .iter()
                .filter(|workload| deployers::have_marked(workload))
                .filter_map(Object::release),
        );
    }
    known.then_some(owned)
}

/// The records of each release, oldest first.
fn records<'a>(
    cx: &Context<'a>,
    governed: &BTreeSet<String>,
) -> BTreeMap<(NamespacedName, &'a Resource), Vec<&'a Object>> {
    let mut releases: BTreeMap<_, Vec<&Object>> = BTreeMap::new();
    for resource in [&SECRETS, &CONFIG_MAPS] {
        let only = &cx.settings.targets;
        let lists = if only.is_empty() {
            // The audit's own sweep has kept every record.
            vec![cx.view.sweep(resource, &Arc::default())]
        } else {
            only.union(governed)
                .map(|name| cx.view.list(resource, Some(name), Depth::Metadata))
                .collect()
        };
        for record in lists.into_iter().flat_map(Read::allow_partial) {
            if let Some(release) = record.recorded_release() {
                releases
                    .entry((release, resource))
                    .or_default()
                    .push(record);
            }
        }
    }
    for revisions in releases.values_mut() {
        revisions.sort_by_key(|record| {
            record
                .label("version")
                .and_then(|version| version.parse::<u64>().ok())
        });
    }
    releases
}

/// Reports the releases that Helm has left half way for longer than `--grace`.
pub(super) fn stuck(case: &mut TargetDiagnosis) {
    let cx = case.cx;
    for ((release, _), revisions) in records(cx, &BTreeSet::new()) {
        let Some((newest, status)) = revisions
            .last()
            .and_then(|newest| Some((newest, newest.label("status")?)))
        else {
            continue;
        };
        let verb = match status {
            "uninstalling" | "pending-install" => "uninstall",
            "pending-upgrade" | "pending-rollback" => "rollback",
            _ => continue,
        };
        if last_change(newest).is_none_or(|since| cx.now() < after(since, cx.settings.grace)) {
            continue;
        }
        let hook = if status == "uninstalling" {
            failed_delete_hook(cx, &release)
        } else {
            None
        };
        let (problem, suggestion) = match hook {
            Some(job) => (
                Problem::HookFailed(release, job.id.clone().into()),
                Suggestion::kubectl("logs", &job.id).with(["--all-containers"]),
            ),
            None => (
                Problem::StuckRelease(release.clone(), status.into()),
                Suggestion::helm(verb, &release, &newest.id),
            ),
        };
        case.remark(
            Finding::new(problem, &newest.id, "")
                .severity(Severity::Medium)
                .suggest(suggestion),
        );
    }
}

/// Helm does not mark a hook with its release, so any is taken that no label gives to another.
fn failed_delete_hook<'a>(cx: &Context<'a>, release: &NamespacedName) -> Option<&'a Object> {
    let jobs = cx
        .view
        .ignoring_gaps(|| cx.view.list(&JOBS, Some(&release.namespace), Depth::Full));
    jobs.allow_partial().iter().find(|job| {
        job.annotation("helm.sh/hook")
            .is_some_and(|events| events.contains("-delete"))
            && job
                .label("app.kubernetes.io/instance")
                .is_none_or(|name| name == release.name)
            && job.workload().is_some_and(|facts| facts.failed)
    })
}

fn last_change(record: &Object) -> Option<Timestamp> {
    let stamped = record
        .label("modifiedAt")
        .and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok());
    let written = record
        .managers
        .iter()
        .filter_map(|manager| manager.time)
        .max();
    stamped.max(written).max(record.created)
}

/// Why a release concerns the desired state, and whether that governs its namespace. `None` if it does not concern it.
fn governance(
    desired: &Desired,
    release: &NamespacedName,
    revisions: &[&Object],
) -> Option<(Evidence, bool)> {
    let labelled = revisions
        .iter()
        .rfind(|record| record.label("MANAGED-BY") == Some("HELMSMAN"));
    if let Some(record) = labelled {
        let scope = desired.helmsman.as_ref()?;
        if record.label("HELMSMAN_CONTEXT").unwrap_or("default") != scope.context {
            return None;
        }
        let governed = scope.namespaces.contains(&release.namespace);
        return Some((Evidence::HelmsmanContext(scope.context.clone()), governed));
    }
    if !desired.namespaces.contains(&release.namespace) {
        return None;
    }
    Some((Evidence::GovernedNamespace(release.namespace.clone()), true))
}

/// Reports the releases that the desired state should list, and does not.
pub(super) fn find(case: &mut TargetDiagnosis, desired: &Desired) {
    let records = records(case.cx, &desired.namespaces);
    let Some(gitops) = owned_by_gitops(case.cx) else {
        return;
    };
    for ((release, _), revisions) in records {
        let Some(newest) = revisions.last() else {
            continue;
        };
        let Some((reason, governed)) = governance(desired, &release, &revisions) else {
            continue;
        };
        let installed_by_gitops = gitops.contains(&release) || deployers::have_marked(newest);
        let status = newest.label("status").unwrap_or("unknown");
        if desired.releases.contains(&release) || installed_by_gitops || status == "uninstalled" {
            continue;
        }

        let revision = Evidence::Revision {
            version: newest.label("version").map(Into::into),
            status: status.into(),
        };
        let (problem, severity, verb) = if governed {
            (
                Problem::UntrackedRelease(release.clone()),
                Severity::Medium,
                "uninstall",
            )
        } else {
            (
                Problem::UngovernedRelease(release.clone()),
                Severity::Low,
                "status",
            )
        };
        let finding = Finding::new(problem, &newest.id, "")
            .evidence([revision, reason])
            .severity(severity)
            .suggest(Suggestion::helm(verb, &release, &newest.id));
        case.remark(finding);
    }
}
