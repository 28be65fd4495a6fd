//! The Helm releases in a namespace. Deleting it ends their records, and leaves their cluster-scoped objects.

use std::collections::BTreeMap;

use crate::diagnose::inventory::contents::{self, Contents};
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::{Finding, NamespacedName, Object, Problem, Severity, Suggestion};

pub fn find(case: &mut TargetDiagnosis, namespace: &Object, contents: &Contents) {
    let cx = case.cx;
    let records = contents.found.iter().filter(|record| {
        record
            .label("status")
            .is_some_and(|status| !["superseded", "uninstalled"].contains(&status))
    });
    let releases: BTreeMap<NamespacedName, &Object> = records
        .filter_map(|record| Some((record.recorded_release()?, *record)))
        .collect();
    if releases.is_empty() {
        return;
    }
    let lists = contents::sweep(cx, Object::is_protected);
    let unscoped = lists
        .iter()
        .filter(|(of, _)| !of.namespaced)
        .flat_map(|(_, list)| list.clone().allow_partial());
    let installed: Vec<_> = unscoped
        .filter(|object| object.id != namespace.id)
        .filter_map(|object| Some((object.release()?, object)))
        .collect();
    for (release, record) in releases {
        let left = installed
            .iter()
            .filter(|(of, _)| *of == release)
            .map(|(_, object)| object.id.clone())
            .collect();
        let finding = Finding::new(
            Problem::ReleaseInTarget(release.clone(), left),
            &namespace.id,
            &release.name,
        );
        case.foresee(finding.severity(Severity::Low).suggest(Suggestion::helm(
            "uninstall",
            &release,
            &record.id,
        )));
    }
}
