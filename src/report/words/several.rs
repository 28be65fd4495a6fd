//! The words for several findings at once, and what makes them one cause.

use std::collections::{BTreeMap, BTreeSet};

use super::api::{denial, health_phrase};
use super::problem::summary;
use super::verdict::verdict_phrase;
use crate::model::text::some_of;
use crate::model::{ControllerState, Finding, Kubelet, Problem, Risk, Standing, Verdict};
use crate::report::finding::FindingReport;

/// A summary that begins with one of these has its object for a subject.
const VERBS: [&str; 14] = [
    "is", "has", "was", "waits", "holds", "would", "could", "may", "can", "goes", "serves",
    "manages", "only", "lets",
];

/// Equal for findings that a person would call one cause: one operator, one dead server, the dead
/// nodes.
pub fn topic(finding: &Finding) -> String {
    match (&finding.problem, &finding.controller) {
        (
            Problem::Finalizer | Problem::FinalizerRisk(Risk::ControllerNotRunning),
            Some(verdict),
        ) => controller_topic(finding, verdict),
        (Problem::WebhookDown { backend, .. }, _) => backend.to_string(),
        (
            Problem::ApiDown {
                service: Some((service, _)),
                ..
            },
            _,
        ) => service.to_string(),
        (Problem::PolicyDenied { denier, .. }, _) => denial(denier),
        (Problem::PodOnDeadNode { .. }, _) => "dead nodes".into(),
        (Problem::PodUnconfirmed(_), _) => "kubelets".into(),
        (Problem::PodNotStopping { hang, .. }, _) => format!("{:?}", std::mem::discriminant(hang)),
        (Problem::BudgetHoldsDrain(_), _) => "budgets".into(),
        (Problem::PodHoldsDrain { annotation, .. }, _) => annotation.clone(),
        (Problem::LongGrace(_), _) => "grace periods".into(),
        (Problem::HoldsOther(_), _) => "holders".into(),
        (Problem::HeldBy { relation, .. }, _) => format!("{relation:?}"),
        _ => summary(finding),
    }
}

fn controller_topic(finding: &Finding, verdict: &Verdict) -> String {
    let domain = finding
        .finalizer
        .as_deref()
        .and_then(|name| name.split('/').next())
        .unwrap_or_default();
    // A verdict that only waits for `--grace` has the topic that it has once that is over.
    let phrase = if verdict.is_settling() {
        verdict_phrase(&Verdict {
            state: ControllerState::Gone,
            standing: Standing::Plain,
            ..verdict.clone()
        })
    } else {
        verdict_phrase(verdict)
    };
    format!("{domain} {phrase}")
}

fn dead_nodes(findings: &[&FindingReport]) -> String {
    let nodes: BTreeMap<&String, Kubelet> = findings
        .iter()
        .filter_map(|finding| match &finding.problem {
            Problem::PodOnDeadNode { node, kubelet, .. } => Some((node, *kubelet)),
            _ => None,
        })
        .collect();
    let gone = nodes
        .values()
        .filter(|kubelet| **kubelet == Kubelet::NodeGone)
        .count();
    let names = some_of(nodes.keys(), 2);
    match (nodes.len(), gone) {
        (1, 0) => format!("their node {names} is unreachable"),
        (1, _) => format!("their node {names} no longer exists"),
        (_, 0) => format!("their nodes are unreachable: {names}"),
        (all, gone) if all == gone => format!("their nodes no longer exist: {names}"),
        _ => format!("their nodes are unreachable or gone: {names}"),
    }
}

/// One line for findings of one topic.
pub fn summary_of(findings: &[&FindingReport]) -> String {
    let Some(first) = findings.first() else {
        return String::new();
    };
    let summary = &first.summary;
    let kinds = BTreeSet::from_iter(findings.iter().map(|finding| &finding.summary)).len();
    let is_one_object = findings
        .iter()
        .all(|finding| finding.object == first.object);
    let finalizers: BTreeSet<&String> = findings
        .iter()
        .filter_map(|finding| finding.finalizer.as_ref())
        .collect();
    match &first.problem {
        Problem::PodOnDeadNode { .. } if !is_one_object => dead_nodes(findings),
        Problem::WebhookDown {
            backend, health, ..
        } if kinds > 1 => {
            format!(
                "{kinds} webhooks are down: {backend} {}",
                health_phrase(*health)
            )
        }
        Problem::ApiDown {
            service: Some((service, health)),
            ..
        } if kinds > 1 => {
            format!(
                "{kinds} APIs are down: Service {service} {}",
                health_phrase(*health)
            )
        }
        Problem::Finalizer | Problem::FinalizerRisk(_) => {
            let verdict = summary
                .split_once(": ")
                .map_or(summary.as_str(), |(_, verdict)| verdict);
            format!("{}: {verdict}", some_of(finalizers, 3))
        }
        _ => {
            if kinds > 1 {
                format!("for one, {}: {summary}", first.object.path())
            } else if is_one_object {
                summary.clone()
            } else {
                of_each(summary)
            }
        }
    }
}

/// Makes a summary of one object speak of several.
fn of_each(summary: &str) -> String {
    let first_word = summary.split(' ').next().unwrap_or_default();
    if VERBS.contains(&first_word) {
        format!("each {summary}")
    } else if ["it", "its"].contains(&first_word) {
        format!("for each, {summary}")
    } else {
        summary.to_owned()
    }
}
