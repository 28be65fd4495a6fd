//! Puts a whole finding into words.

use super::evidence::evidence;
use super::problem::{advice, summary};
use super::several::topic;
use super::verdict::to_reinstall;
use crate::model::{Evidence, Finding, Problem, Speaker};
use crate::report::finding::{FindingReport, VerdictReport};

impl FindingReport {
    pub fn new(finding: &Finding, command: Option<String>) -> Self {
        Self {
            id: finding.id.clone(),
            cause: finding.cause(),
            severity: finding.severity,
            baseline: None,
            owner: None,
            summary: summary(finding),
            object: finding.object.clone(),
            finalizer: finding.finalizer.clone(),
            controller: finding.controller.as_ref().map(|verdict| VerdictReport {
                state: verdict.state,
                name: verdict.name.clone(),
                evidence: verdict.evidence.iter().map(evidence).collect(),
            }),
            blocks: finding.blocks.clone(),
            waits_on: finding.waits_on.clone(),
            forecast: finding.forecast,
            second_hand: finding.second_hand,
            resolved: false,
            is_noted: false,
            evidence: finding.evidence.iter().map(evidence).collect(),
            leaks: finding.leaks.clone(),
            advice: advice(finding),
            command,
            problem: finding.problem.clone(),
            topic: topic(finding),
            has_own_command: finding.suggestion.is_some(),
            has_repair: finding.repairs.iter().any(|repair| !repair.is_empty()),
            reinstall: to_reinstall(finding),
            quotes: finding
                .all_evidence()
                .filter(|evidence| is_quote(evidence, finding))
                .map(evidence)
                .collect(),
        }
    }
}

/// The namespace controller's words count only where its own failure is the problem.
fn is_quote(evidence: &Evidence, finding: &Finding) -> bool {
    match evidence {
        Evidence::Quote(Speaker::NamespaceController, _) => {
            matches!(finding.problem, Problem::ControllerFails { .. })
        }
        Evidence::Quote(..) => true,
        _ => false,
    }
}
