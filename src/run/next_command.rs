//! The command that a report suggests running next.

use std::collections::BTreeSet;

use crate::model::{Allowance, ChoiceFlag, Managed, Suggestion};
use crate::plan::{Plan, Step};
use crate::report::{Invocation, Report};

/// What it takes to write the command that goes on from here.
pub struct Resume<'a> {
    pub invocation: &'a Invocation,
    /// The command, its targets and its flags, without `--allow`.
    pub same: Suggestion,
    pub allow: BTreeSet<Allowance>,
}

impl Resume<'_> {
    pub fn command(&self, plan: &Plan, wanted: BTreeSet<Allowance>) -> String {
        let mut args = Vec::new();
        let allow: BTreeSet<Allowance> = self.allow.iter().copied().chain(wanted).collect();
        if !allow.is_empty() {
            args.extend(["--allow".into(), Allowance::list(&allow)]);
        }
        let keeps_all = plan.choices.contains_key(&ChoiceFlag::Managed);
        for (flag, choice) in &plan.choices {
            // `--provisioned` follows `--managed`.
            if !(keeps_all && (*flag, *choice) == (ChoiceFlag::Provisioned, Managed::Keep)) {
                args.extend([flag.to_string(), choice.to_string()]);
            }
        }
        self.invocation.command(&self.same.clone().with(args))
    }
}

/// How the user wants to hear of the result.
pub struct Terms<'a> {
    pub fail_on_leaks: bool,
    pub resume: Resume<'a>,
    /// The command that applies the same saved plan once more. `resume` then makes a new one.
    pub reapply: Option<String>,
    /// The command that takes back temporary changes, with this run's log.
    pub restore: Suggestion,
}

impl Terms<'_> {
    /// The same run again, with the `wanted` allowances added.
    pub(super) fn rerun_with(&self, plan: &Plan, wanted: BTreeSet<Allowance>) -> String {
        let saved_plan_suffices = plan.choices.is_empty()
            && plan.accepting.is_empty()
            && !plan.steps.iter().any(Step::is_uncovered);
        match &self.reapply {
            Some(reapply) if saved_plan_suffices => reapply.clone(),
            _ => self.resume.command(plan, wanted),
        }
    }

    /// The same run again, with the allowances that the plan lacks.
    pub(super) fn next_command(&self, plan: &Plan) -> String {
        self.rerun_with(plan, Invocation::wanted(plan))
    }
}

/// Where `next` would skip the cleanup of a controller that has gone, puts bringing that controller back first.
pub fn prefer_reinstalling(report: &mut Report, wanted: &BTreeSet<Allowance>) {
    let skips = [
        Allowance::UnknownLeaks,
        Allowance::Leaks,
        Allowance::DataLoss,
    ];
    if !skips.iter().any(|skip| wanted.contains(skip)) {
        return;
    }
    let mut open = report.findings.iter().filter(|finding| {
        !finding.resolved && !finding.blocks.is_empty() && finding.reinstall.is_some()
    });
    let Some(first) = open.clone().next() else {
        return;
    };
    let with_command = open.find(|finding| finding.has_own_command && finding.waits_on.is_empty());
    report.reinstall = with_command.unwrap_or(first).reinstall.clone();
    if let Some(command) = with_command.and_then(|finding| finding.command.clone())
        && let Some(skip) = report.next.replace(command)
    {
        report
            .notes
            .push(format!("To skip that cleanup instead, run: {skip}"));
    }
}

/// The command with which a person clears what holds a target, where unwedge cannot.
pub fn manual_command(report: &Report) -> Option<String> {
    let finding = report.findings.iter().find(|finding| {
        finding.has_own_command
            && !finding.resolved
            && !finding.blocks.is_empty()
            && finding.waits_on.is_empty()
    })?;
    finding.command.clone()
}
