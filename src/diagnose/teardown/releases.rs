//! The Helm releases in a namespace. Deleting it ends their records, and leaves their cluster-scoped objects.

use crate::diagnose::case::Case;
use crate::diagnose::contents::{self, Contents};
use crate::model::resource::CONFIG_MAPS;
use crate::model::{Finding, NamespacedName, Object, Problem, Severity};
use std::collections::BTreeMap;

/// The words of a `helm` command on the release that `record` is a revision of.
pub fn helm(verb: &str, record: &Object, release: &NamespacedName) -> Vec<String> {
    let driver = record.id.is(&CONFIG_MAPS).then_some(["env", "HELM_DRIVER=configmap"]);
    driver
        .into_iter()
        .flatten()
        .chain(["helm", verb, &release.name, "-n", &release.namespace])
        .map(Into::into)
        .collect()
}

pub fn find(case: &mut Case, namespace: &Object, contents: &Contents) {
    let cx = case.cx;
    let records = contents
        .found
        .iter()
        .filter(|record| record.label("status").is_some_and(|status| !["superseded", "uninstalled"].contains(&status)));
    let releases: BTreeMap<NamespacedName, &Object> =
        records.filter_map(|record| Some((record.recorded_release()?, *record))).collect();
    if releases.is_empty() {
        return;
    }
    let lists = contents::sweep(cx, Object::is_protected);
    let unscoped = lists.iter().filter(|(of, _)| !of.namespaced).flat_map(|(_, list)| list.clone().at_least());
    let installed: Vec<_> = unscoped
        .filter(|object| object.id != namespace.id)
        .filter_map(|object| Some((object.release()?, object)))
        .collect();
    for (release, record) in releases {
        let left = installed.iter().filter(|(of, _)| *of == release).map(|(_, object)| object.id.clone()).collect();
        let finding = Finding::new(Problem::ReleaseInTarget(release.clone(), left), &namespace.id, &release.name);
        case.foresee(finding.severity(Severity::Low).suggest(helm("uninstall", record, &release)));
    }
}
