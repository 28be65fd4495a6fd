//! CRDs whose versions or conversion settings keep their objects from being listed. The CRD is never edited; a command for that is given.

use serde_json::json;

use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::inventory::contents::{self, Trouble, UNUSABLE_CONVERSION};
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::CRDS;
use crate::model::{
    Failure, FailureKind, Finding, ObjectRef, Problem, Resource, Severity, Speaker,
};

/// `message` is an error that may say that the type's objects are stored at a version which its CRD has dropped.
pub fn dropped(cx: &CachedContext, resource: &Resource, message: &str) -> Option<Finding> {
    let failure = Failure::new(FailureKind::VersionDropped, message);
    let (group, version) = failure.dropped_version()?.split_once('/')?;
    let name = resource.to_string();
    let crd = cx
        .view
        .ignoring_gaps(|| cx.view.get(&CRDS, None, &name))
        .found();
    let id = crd.map_or_else(
        || ObjectRef::unread(&CRDS, "CustomResourceDefinition", &name),
        |crd| crd.id.clone(),
    );
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let entry = json!({"name": version, "served": false, "storage": false, "schema": schema});
    let patch = json!([{"op": "add", "path": "/spec/versions/-", "value": entry}]).to_string();
    let finding = Finding::new(Problem::VersionDropped(version.into()), &id, "dropped")
        .quoting(Speaker::Server, message);
    if group != resource.group {
        return None;
    }
    Some(finding.suggest_kubectl("patch", &id, &["--type=json", "-p", &patch]))
}

/// The error names nothing. Its usual cause is a `caBundle` that is no certificate.
fn unusable(cx: &CachedContext, resource: &Resource, message: &str) -> Option<Finding> {
    if !message.contains(UNUSABLE_CONVERSION) {
        return None;
    }
    let crd = cx.view.get(&CRDS, None, &resource.to_string()).found()?;
    let patch = json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": null}}}}})
        .to_string();
    let finding = Finding::new(Problem::ConversionUnusable, &crd.id, "unusable")
        .quoting(Speaker::Server, message);
    crd.crd()?
        .conversion
        .as_ref()
        .map(|_| finding.suggest_kubectl("patch", &crd.id, &["--type=merge", "-p", &patch]))
}

pub fn find(case: &mut TargetDiagnosis, resource: &Resource, trouble: &Trouble) -> Option<String> {
    let Trouble::Unlisted(gap) = trouble else {
        return None;
    };
    dropped(case.cx, resource, &gap.detail)
        .or_else(|| unusable(case.cx, resource, &gap.detail))
        .map(|finding| case.add(finding))
}

/// These hold nothing up, but whatever objects they have outlive their namespace.
pub fn unserved(case: &mut TargetDiagnosis) {
    for crd in contents::unserved(case.cx) {
        let path = format!(
            "/spec/versions/{}/served",
            crd.crd().map_or(0, |facts| facts.storage_index)
        );
        let patch = json!([{"op": "replace", "path": path, "value": true}]).to_string();
        let finding =
            Finding::new(Problem::ServesNoVersion, &crd.id, "unserved").severity(Severity::Low);
        case.remark(finding.suggest_kubectl("patch", &crd.id, &["--type=json", "-p", &patch]));
    }
}
