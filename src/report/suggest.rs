//! Which command to suggest for a finding, and with which allowances.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::FindingReport;
use super::invocation::Invocation;
use crate::model::{Allowance, Finding, Scope, Suggestion, Target};
use crate::plan::{Plan, Step};

/// A cause that holds more namespaces than this is dealt with by the run's own selection, if it had
/// one.
const MAX_NAMED: usize = 5;

impl Invocation {
    /// The allowances that the plan lacks, and that neither waiting nor mending will make
    /// unnecessary.
    pub fn wanted(plan: &Plan) -> BTreeSet<Allowance> {
        plan.all_steps()
            .flat_map(Step::wanted)
            .chain(&plan.accepting)
            .copied()
            .collect()
    }

    /// The gentlest allowances with which any target gets further. `None` if none has a repair.
    pub fn gentlest(plan: &Plan) -> Option<BTreeSet<Allowance>> {
        let mut wanted: BTreeMap<&Target, BTreeSet<Allowance>> = BTreeMap::new();
        let repairs = plan
            .steps
            .iter()
            .filter(|step| step.tests.is_empty() && (step.is_due() || !step.wanted().is_empty()));
        for step in repairs {
            for target in &step.remedy.serves {
                wanted.entry(target).or_default().extend(step.wanted());
            }
        }
        for step in &plan.foreseen {
            for target in &step.remedy.serves {
                if let Some(allowances) = wanted.get_mut(target) {
                    allowances.extend(step.wanted());
                }
            }
        }
        wanted
            .into_values()
            .min_by_key(|wanted| (wanted.last().copied(), wanted.len()))
    }

    /// Puts findings into words, each with its command.
    pub fn findings(&self, findings: &[Finding], plan: &Plan) -> Vec<FindingReport> {
        let by_id: BTreeMap<&String, &Finding> = findings
            .iter()
            .map(|finding| (&finding.id, finding))
            .collect();
        let mut reports = Vec::new();
        for finding in findings {
            let suggestion = self.suggestion(finding, &needs(finding, &by_id, plan));
            let command = suggestion.map(|suggestion| self.command(&suggestion));
            reports.push(FindingReport::new(finding, command));
        }
        reports
    }

    /// A finding's own suggestion, or else `fix` for what it holds.
    fn suggestion(&self, finding: &Finding, allow: &BTreeSet<Allowance>) -> Option<Suggestion> {
        if finding.suggestion.is_some() {
            return finding.suggestion.clone();
        }
        let Some(first) = finding.blocks.first() else {
            if finding.forecast {
                return None;
            }
            let describe = Suggestion::kubectl("describe", &finding.object);
            return Some(finding.removal_of_dead().unwrap_or(describe));
        };
        let mut targets: Vec<Target> = finding.blocks.clone();
        targets.retain(|target| target == first || (target.is_namespace() && first.is_namespace()));
        let scope = match &self.selection {
            Some(selection) if targets.len() > MAX_NAMED => selection.clone(),
            _ => Scope::Named(targets),
        };
        let fix = Suggestion::unwedge("fix", scope);
        Some(if allow.is_empty() {
            fix
        } else {
            fix.with(["--allow", &Allowance::list(allow)])
        })
    }
}

/// What the repair of a finding lacks, and the repairs of those that it waits for.
fn needs(
    finding: &Finding,
    by_id: &BTreeMap<&String, &Finding>,
    plan: &Plan,
) -> BTreeSet<Allowance> {
    let (mut seen, mut queue) = (BTreeSet::from([&finding.id]), vec![finding]);
    while let Some(next) = queue.pop() {
        for id in &next.waits_on {
            if seen.insert(id) {
                queue.extend(by_id.get(id).copied());
            }
        }
    }
    seen.into_iter()
        .filter_map(|id| plan.wanted.get(id))
        .flatten()
        .copied()
        .collect()
}
