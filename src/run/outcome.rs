//! From a diagnosis and its plan to the report, the next command and the exit code.

use std::collections::BTreeSet;

use crate::diagnose::{CommandKind, Diagnosis};
use crate::error::Exit;
use crate::model::{
    Allowance, Cause, ChoiceFlag, FailureKind, Gap, Impact, Managed, Moment, Severity, Suggestion,
    TargetState,
};
use crate::plan::Plan;
use crate::report::{FindingReport, Invocation, Layout, Outcome, Report};

/// What it takes to write the command that goes on from here.
pub struct Resume<'a> {
    pub invocation: &'a Invocation,
    /// The command, its targets and its flags, without `--allow`.
    pub same: Suggestion,
    pub allow: BTreeSet<Allowance>,
}

impl Resume<'_> {
    pub fn command(&self, plan: &Plan, wanted: BTreeSet<Allowance>) -> String {
        let mut words = Vec::new();
        let allow: BTreeSet<Allowance> = self.allow.iter().copied().chain(wanted).collect();
        if !allow.is_empty() {
            words.extend(["--allow".into(), Allowance::list(&allow)]);
        }
        let keeps_all = plan.choices.contains_key(&ChoiceFlag::Managed);
        for (flag, choice) in &plan.choices {
            // `--provisioned` follows `--managed`.
            if !(keeps_all && (*flag, *choice) == (ChoiceFlag::Provisioned, Managed::Keep)) {
                words.extend([flag.to_string(), choice.to_string()]);
            }
        }
        self.invocation.command(&self.same.clone().with(words))
    }
}

/// Puts a look at the cluster into the report.
pub fn publish(
    report: &mut Report,
    now: Moment,
    diagnosis: Diagnosis,
    gaps: Vec<Gap>,
    plan: &Plan,
    invocation: &Invocation,
) {
    report.now = Some(now.server);
    report.wait = plan.in_grace(now).map(|(_, wait)| wait).max();
    let foretold = Impact::destroyed_by(&diagnosis.forecast);
    report.destroys = plan
        .destroys()
        .union(&foretold)
        .map(|thing| (*thing).clone())
        .collect();
    report.targets = diagnosis.targets;
    report.kept = diagnosis.inventory.kept;
    report.billed = diagnosis.inventory.billed;
    report.set_findings(invocation.findings(&diagnosis.findings, plan));
    report.gaps.extend(gaps);
    report.gaps.sort();
    report
        .gaps
        .dedup_by(|a, b| a.what == b.what && a.why == b.why);
    report.complete = report.gaps.is_empty();
    let is_barred = report
        .gaps
        .iter()
        .any(|gap| gap.why == FailureKind::Forbidden && gap.what == "namespaces");
    if is_barred
        && report
            .targets
            .iter()
            .any(|status| status.state == TargetState::Unknown)
    {
        report.notes.push("You may not read the namespace, so only an administrator can repair it. Rights that came from a RoleBinding in it end when its deletion reaches that.".into());
    }
    if plan.needs_choice && plan.choices.contains_key(&ChoiceFlag::Managed) {
        let what = if report.layout == Layout::Emptying {
            "those"
        } else {
            "what GitOps deployed"
        };
        report.notes.push(format!(
            "Pass --managed keep to leave {what}, or --managed delete to have it all removed."
        ));
    } else if plan.needs_choice {
        report.notes.push("Pass --provisioned delete to have those destroyed, or --provisioned keep to leave them. --managed keep and --managed delete choose that too.".into());
    }
}

/// The command with which a person clears what holds a target, where unwedge cannot.
pub fn manual_command(report: &Report) -> Option<String> {
    let mends = |finding: &&FindingReport| {
        finding.has_own_command
            && !finding.resolved
            && !finding.blocks.is_empty()
            && finding.waits_on.is_empty()
    };
    report.findings.iter().find(mends)?.command.clone()
}

/// The exit code for a report on targets. `looking` says that nothing was to be written.
pub fn verdict(report: &Report, aim: CommandKind, looking: bool) -> Exit {
    let stays = |state| {
        state == TargetState::Terminating
            || (state == TargetState::Active && (!looking || aim == CommandKind::Empty))
    };
    let open = report.findings.iter().filter(|finding| !finding.resolved);
    let stuck = open.into_iter().any(|finding| match finding.forecast {
        true => looking && finding.severity >= Severity::Medium,
        // In a teardown's plan, waiting for another namespace is only its turn.
        false if looking && finding.cause == Cause::Waiting && aim == CommandKind::Teardown => {
            false
        }
        false => !finding.blocks.is_empty(),
    });
    let failed = looking
        && report
            .steps
            .iter()
            .any(|step| step.outcome == Outcome::Failed);
    if stuck || failed || report.statuses().any(|status| stays(status.state)) {
        Exit::Stuck
    } else if !report.complete
        || report
            .targets
            .iter()
            .any(|status| status.state == TargetState::Unknown)
    {
        Exit::Uncertain
    } else {
        Exit::Clear
    }
}
