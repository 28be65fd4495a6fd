//! What a plain delete of an Active namespace would hang on or leak. These findings block nothing yet.

use std::collections::BTreeSet;

use super::releases;
use super::servers::{apis_served_by, is_inside};
use crate::diagnose::admission::{backend, webhooks};
use crate::diagnose::causes::{api_unavailable, conversion_down, finalizer, pods, webhook_down};
use crate::diagnose::inventory::contents::Contents;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::diagnose::{deployers, volumes};
use crate::model::resource::SECRETS;
use crate::model::{
    Action, Finding, Kubelet, Object, Problem, Remedy, Severity, Unconverted, VolumeFate,
};

/// Adds all that deleting this namespace as it is would run into.
pub fn forecast<'a>(case: &mut TargetDiagnosis<'a, '_>, namespace: &'a Object) {
    let cx = case.cx;
    let Some(contents) = cx.contents(&namespace.id.name) else {
        return;
    };
    for &object in contents.found.iter().chain([&namespace]) {
        finalizer::forecast(case, object, Some(namespace), &[]);
        admission(case, object, namespace);
        dead_node(case, object);
        long_grace(case, object);
    }
    let managers = contents
        .found
        .iter()
        .chain([&namespace])
        .filter_map(|object| deployers::manager_outside(object, &namespace.id.name));
    for manager in managers.collect::<BTreeSet<_>>() {
        let finding = Finding::new(
            Problem::WouldBePutBack(manager.clone()),
            &namespace.id,
            &manager,
        );
        case.foresee(finding.severity(Severity::Medium));
    }
    apis(case, namespace, &contents);
    if contents.found.iter().any(|object| object.claim().is_some()) {
        storage(case, namespace, &contents);
    } else {
        cx.view
            .ignoring_gaps(|| storage(case, namespace, &contents));
    }

    releases::find(case, namespace, &contents);
}

/// Once a deletion has been sent, it is too late to shorten the period.
fn long_grace(case: &mut TargetDiagnosis, object: &Object) {
    let settings = case.cx.settings;
    if let Some(seconds) = pods::long_grace(case.cx, object)
        && settings.command_kind.deletes()
        && !settings.hurries
    {
        case.foresee(
            Finding::new(Problem::LongGrace(seconds), &object.id, "grace").severity(Severity::Low),
        );
    }
}

fn dead_node<'a>(case: &mut TargetDiagnosis<'a, '_>, object: &'a Object) {
    let Some((node, kubelet)) = pods::kubelet(case.cx, object) else {
        return;
    };
    if object.pod().is_none_or(|pod| pod.finished) {
        return;
    }
    let Some(finding) = pods::dead(object, node, kubelet, None) else {
        return;
    };
    // The control plane itself collects the pods of a node that no longer exists.
    let optional = matches!(
        finding.problem,
        Problem::PodOnDeadNode {
            kubelet: Kubelet::NodeGone,
            ..
        }
    );
    let remedy = Remedy {
        optional,
        ..Remedy::new(Action::ForceDelete, object).leaking(finding.leaks.clone())
    };
    case.foresee(Finding {
        foreseen: vec![vec![remedy]],
        ..finding
    });
}

fn admission(case: &mut TargetDiagnosis, object: &Object, namespace: &Object) {
    let cx = case.cx;
    for hook in &webhooks::on_the_way_out(cx.hooks(), object, namespace) {
        if backend::health(cx, &hook.webhook.backend).is_down() {
            let finding = webhook_down::finding(cx, hook, Some(namespace));
            case.foresee(Finding {
                foreseen: finding.repairs.clone(),
                ..finding
            });
        } else if hook
            .webhook
            .backend
            .service()
            .is_some_and(|service| service.namespace == namespace.id.name)
        {
            let problem = Problem::WebhookMustApprove(hook.webhook.name.clone());
            case.foresee(Finding::new(
                problem,
                &hook.configuration.id,
                &hook.webhook.name,
            ));
        }
    }
}

fn apis(case: &mut TargetDiagnosis, namespace: &Object, contents: &Contents) {
    let (cx, name) = (case.cx, &namespace.id.name);
    for version in api_unavailable::failing(cx, contents) {
        let foreseen = api_unavailable::once_empty(namespace, contents, true);
        case.foresee(Finding {
            foreseen,
            ..api_unavailable::finding(cx, &version)
        });
    }
    for (registration, version) in cx.view.ignoring_gaps(|| apis_served_by(cx, name)) {
        case.foresee(Finding::new(
            Problem::ApiServedFromTarget(version),
            &registration.id,
            "",
        ));
    }
    for hook in cx.hooks().iter().filter(|hook| hook.webhook.fails_closed) {
        if hook
            .webhook
            .backend
            .service()
            .is_some_and(|service| service.namespace == *name)
        {
            let problem = Problem::WebhookWouldDie(hook.webhook.name.clone());
            case.foresee(
                Finding::new(problem, &hook.configuration.id, &hook.webhook.name)
                    .severity(Severity::Medium),
            );
        }
    }
    for (of, trouble) in &contents.troubled {
        if trouble.conversion_failure().is_some() {
            case.foresee(conversion_down::finding(
                cx,
                &of.resource,
                Unconverted::Reachable,
            ));
        }
    }
}

fn storage<'a>(case: &mut TargetDiagnosis<'a, '_>, namespace: &Object, contents: &Contents<'a>) {
    let (cx, name) = (case.cx, &namespace.id.name);

    let provisioners = volumes::provisioners(cx, name);
    let provisioner_dies = !provisioners.is_empty()
        && provisioners
            .iter()
            .all(|workload| is_inside(&workload.id, namespace));
    let secrets: BTreeSet<&String> = contents
        .found
        .iter()
        .filter(|object| object.id.is(&SECRETS))
        .map(|secret| &secret.id.name)
        .collect();
    for (object, volume) in volumes::of(cx, name) {
        let secret =
            volumes::deletion_secret(cx, object, volume).filter(|secret| secret.namespace == *name);
        if !volume.reclaims {
            case.foresee(volumes::retained(object, volume));
            continue;
        }
        let (outcome, severity) = if let Some(secret) = secret
            && secrets.contains(&secret.name)
        {
            (VolumeFate::SecretGoesFirst(secret), Severity::High)
        } else if provisioner_dies {
            (VolumeFate::ProvisionerGoesFirst, Severity::High)
        } else if volumes::driver_runs(cx, volume) {
            continue;
        } else {
            let driver = volume
                .driver
                .clone()
                .unwrap_or_else(|| "which it does not name".into());
            (VolumeFate::DriverUnseen(driver), Severity::Low)
        };
        case.foresee(volumes::finding(object, volume, outcome, false).severity(severity));
    }
}
