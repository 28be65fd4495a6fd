//! Dead webhooks and APIs, and temporary changes that were never taken back.

use crate::diagnose::admission::backend;
use crate::diagnose::causes::{api_unavailable, conversion_down, versions, webhook_down};
use crate::diagnose::changes;
use crate::diagnose::inventory::contents::Trouble;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::{API_SERVICES, CRDS};
use crate::model::{
    Evidence, Finding, GroupVersion, Problem, Resource, Scope, Severity, Speaker, Suggestion,
    Unconverted,
};
use crate::snapshot::Depth;

pub fn find(case: &mut TargetDiagnosis) {
    versions::unserved(case);
    dead_webhooks(case);
    dead_apis(case);
    dead_conversions(case);
    leftover_changes(case);
}

fn dead_webhooks(case: &mut TargetDiagnosis) {
    let cx = case.cx;
    for hook in cx.hooks() {
        if let Some(finding) = webhook_down::standing(cx, hook) {
            case.remark(finding);
        }
    }
}

fn dead_apis(case: &mut TargetDiagnosis) {
    let cx = case.cx;
    for registration in cx.view.all(&API_SERVICES).allow_partial() {
        let is_unavailable = registration
            .condition("Available")
            .is_some_and(|condition| condition.status == "False");
        if is_unavailable && let Some(version) = GroupVersion::of_api_service(&registration.id.name)
        {
            case.remark(api_unavailable::finding(cx, &version));
        }
    }
    for version in &cx.view.discovery().broken {
        case.remark(api_unavailable::finding(cx, version));
    }
}

fn dead_conversions(case: &mut TargetDiagnosis) {
    let cx = case.cx;
    for crd in cx.view.all(&CRDS).allow_partial() {
        let Some(backend) = crd.crd().and_then(|facts| facts.conversion.as_ref()) else {
            continue;
        };
        let resource = Resource::from(crd.id.name.clone());
        let list = cx
            .view
            .ignoring_gaps(|| cx.view.list(&resource, None, Depth::Metadata));
        let trouble = Trouble::of(cx, &resource, None, list);
        let failure = trouble.as_ref().and_then(Trouble::conversion_failure);
        if failure.is_some() || backend::health(cx, backend).is_down() {
            let finding = conversion_down::finding(cx, &resource, Unconverted::Unaffected)
                .evidence(failure.map(|failure| Evidence::Quote(Speaker::Server, failure.into())))
                .suggest(Suggestion::kubectl("describe", &crd.id));

            case.remark(finding.severity(if failure.is_some() {
                Severity::High
            } else {
                Severity::Medium
            }));
        }
    }
}

fn leftover_changes(case: &mut TargetDiagnosis) {
    for leftover in changes::leftovers(**case.cx) {
        let changes::Leftover {
            object,
            change,
            abandoned,
        } = leftover;
        let detail = format!("{} {}", change.id, change.id.namespace);
        let finding = Finding::new(Problem::LeftoverChange(change.clone()), &object, &detail)
            .evidence([Evidence::MadeByRun(change)])
            .evidence((!abandoned).then_some(Evidence::RunMayGoOn))
            .severity(if abandoned {
                Severity::High
            } else {
                Severity::Medium
            })
            .suggest(Suggestion::unwedge("restore", Scope::Changes));
        case.remark(finding);
    }
}
