//! `explain --logs`: what a controller's pods say about the objects that it holds. Nothing of it is stored.

use std::collections::BTreeMap;

use super::driver::Driver;
use crate::cluster::{Api, Cluster};
use crate::model::text::shorten;
use crate::model::{Evidence, Failure, Finding, NamespacedName, ObjectRef, Speaker, redact};
use crate::snapshot::{PodFilter, View};

const MAX_PODS: usize = 3;
const MAX_LINES: usize = 3;
const MAX_LINE_LENGTH: usize = 600;

fn pods_of(view: &View, workload: &ObjectRef) -> Vec<ObjectRef> {
    let Some(object) = view
        .get(&workload.resource, workload.ns(), &workload.name)
        .found()
    else {
        return Vec::new();
    };
    let Some(template) = object.workload().map(|workload| &workload.template) else {
        return vec![object.id.clone()];
    };
    let account = NamespacedName {
        namespace: workload.namespace.clone().unwrap_or_default(),
        name: template.service_account.clone(),
    };
    view.pods(&PodFilter::RunningAs(account))
        .allow_partial()
        .iter()
        .filter(|pod| template.labels.choose(&pod.labels))
        .take(MAX_PODS)
        .map(|pod| pod.id.clone())
        .collect()
}

/// Each container's log, with its pod's name. One that has crashed is heard from its last run.
async fn logs(cluster: &Cluster, pods: &[ObjectRef]) -> Result<Vec<(String, String)>, Failure> {
    let (mut logs, mut failure) = (Vec::new(), None);
    for (id, pod) in pods
        .iter()
        .zip(cluster.current(&Vec::from_iter(pods)).await)
    {
        let pod = pod?.unwrap_or_default();
        for name in pod["spec"]["containers"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|container| container["name"].as_str())
        {
            let mut statuses = pod["status"]["containerStatuses"]
                .as_array()
                .into_iter()
                .flatten();
            let crashed = statuses.any(|status| {
                status["name"] == name
                    && status["state"]["waiting"].is_object()
                    && status["restartCount"] != 0
            });
            match cluster.log(id, name, crashed).await {
                Ok(log) => logs.push((id.name.clone(), log)),
                Err(error) => failure = Some(error),
            }
        }
    }
    match failure {
        Some(failure) if logs.is_empty() => Err(failure),
        _ => Ok(logs),
    }
}

/// Whether the line has the name as a word of its own, and not as part of a longer name.
fn mentions(line: &str, name: &str) -> bool {
    line.contains(name)
        && line
            .split(|c: char| !c.is_alphanumeric() && !".-".contains(c))
            .any(|word| word.trim_end_matches('.') == name)
}

/// The last different lines that name an object, preferring those that name its namespace too.
fn lines_about<'l>(logs: &'l [(String, String)], object: &ObjectRef) -> Vec<(&'l str, &'l str)> {
    let lines = logs
        .iter()
        .flat_map(|(pod, log)| log.lines().map(move |line| (pod.as_str(), line)));
    let mut lines: Vec<_> = lines
        .filter(|(_, line)| mentions(line, &object.name))
        .collect();
    if let Some(namespace) = object.ns()
        && lines.iter().any(|(_, line)| mentions(line, namespace))
    {
        lines.retain(|(_, line)| mentions(line, namespace));
    }
    lines.dedup();
    lines.split_off(lines.len().saturating_sub(MAX_LINES))
}

/// Adds the lines to the findings' evidence. Returns a note for each log that gave none.
pub async fn quote_logs(driver: &mut Driver<'_, Cluster>, findings: &mut [Finding]) -> Vec<String> {
    let mut held: BTreeMap<ObjectRef, Vec<&mut Finding>> = BTreeMap::new();
    for finding in findings.iter_mut().filter(|finding| !finding.forecast) {
        if let Some(workload) = finding
            .controller
            .as_ref()
            .and_then(|verdict| verdict.workload.clone())
        {
            held.entry(workload).or_default().push(finding);
        }
    }
    let cluster = match driver.api {
        Some(cluster) if !held.is_empty() => cluster,
        _ => return vec!["No controller was found whose log could be read.".into()],
    };
    let mut notes = Vec::new();
    for (workload, findings) in held {
        let pods = driver
            .read(|view| pods_of(view, &workload))
            .await
            .map(|(pods, _)| pods)
            .unwrap_or_default();
        match logs(cluster, &pods).await {
            Err(failure) => notes.push(format!(
                "The log of {workload} could not be read: {failure}"
            )),
            Ok(_) if pods.is_empty() => notes.push(format!(
                "No pod of {workload} was found, so there is no log."
            )),
            Ok(logs) => {
                if add_quotes(&logs, findings) == 0 {
                    notes.push(format!(
                        "The end of the log of {workload} names none of these objects."
                    ));
                }
            }
        }
    }
    notes
}

/// Returns how many lines were quoted.
fn add_quotes(logs: &[(String, String)], findings: Vec<&mut Finding>) -> usize {
    let mut quoted = 0;
    for finding in findings {
        for (pod, line) in lines_about(logs, &finding.object) {
            let text = shorten(&redact(line), MAX_LINE_LENGTH);
            finding
                .evidence
                .push(Evidence::Quote(Speaker::Log(pod.into()), text));
            quoted += 1;
        }
    }
    quoted
}
