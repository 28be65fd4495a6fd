//! Chooses the exit code of a run that did not end in an error. docs/safety.md has the table.

use crate::diagnose::CommandKind;
use crate::engine::{Ending, State};
use crate::error::Exit;
use crate::model::{Cause, Leak, Severity, TargetState};
use crate::plan::Plan;
use crate::report::{FindingReport, Outcome, Report};

/// The exit code for a report on targets. `read_only` says that nothing was to be written.
pub fn verdict(report: &Report, kind: CommandKind, read_only: bool) -> Exit {
    let has_stuck_finding = report
        .findings
        .iter()
        .any(|finding| !finding.resolved && counts_as_stuck(finding, kind, read_only));
    let dry_run_failed = read_only
        && report
            .steps
            .iter()
            .any(|step| step.outcome == Outcome::Failed);
    let active_is_stuck = !read_only || kind == CommandKind::Empty;
    let target_remains = report.statuses().any(|status| {
        status.state == TargetState::Terminating
            || (status.state == TargetState::Active && active_is_stuck)
    });
    let has_unread_target = report
        .targets
        .iter()
        .any(|status| status.state == TargetState::Unknown);
    if has_stuck_finding || dry_run_failed || target_remains {
        Exit::Stuck
    } else if !report.complete || has_unread_target {
        Exit::Uncertain
    } else {
        Exit::Clear
    }
}

fn counts_as_stuck(finding: &FindingReport, kind: CommandKind, read_only: bool) -> bool {
    if finding.forecast {
        return read_only && finding.severity >= Severity::Medium;
    }
    // In a teardown's plan, waiting for another namespace is only its turn.
    let awaits_its_turn =
        read_only && finding.cause == Cause::Waiting && kind == CommandKind::Teardown;
    !awaits_its_turn && !finding.blocks.is_empty()
}

pub(super) fn after_dry_run(report: &Report, kind: CommandKind, plan: &Plan) -> Exit {
    if has_changes_to_restore(kind, plan) {
        Exit::Stuck
    } else {
        verdict(report, kind, true)
    }
}

/// `has_skipped_a_cleanup` says that the run has removed a finalizer whose cleanup had something to do.
pub(super) fn after_writes(
    report: &Report,
    state: &State,
    plan: &Plan,
    fail_on_leaks: bool,
    has_skipped_a_cleanup: bool,
) -> Exit {
    let kind = state.order().command_kind;
    let ended_early = matches!(state.ending(), Some(Ending::TimedOut | Ending::Quit));
    let fails_on_leaks = fail_on_leaks && !report.leaks.is_empty();
    // `empty` is there to let the cleanups finish, so it fails on leaks without being asked to.
    let is_not_emptied = kind == CommandKind::Empty
        && (has_skipped_a_cleanup || report.leaks.iter().any(Leak::is_costly));
    let has_unsent_safeguard = plan.steps.iter().any(|step| step.is_safeguard);
    if ended_early
        || fails_on_leaks
        || is_not_emptied
        || has_unsent_safeguard
        || has_changes_to_restore(kind, plan)
    {
        return Exit::Stuck;
    }
    let exit = verdict(report, kind, false);
    if exit == Exit::Clear && (has_stranded(report, state) || !report.doubted.is_empty()) {
        return Exit::Uncertain;
    }
    exit
}

/// `restore` has no targets, so only its plan shows that work is left.
fn has_changes_to_restore(kind: CommandKind, plan: &Plan) -> bool {
    kind == CommandKind::Restore && !plan.steps.is_empty()
}

/// Whether the run forced a target away, which leaves its objects in etcd.
pub(super) fn has_stranded(report: &Report, state: &State) -> bool {
    report.targets.iter().any(|status| {
        status.state == TargetState::Gone && state.memory().stranded.contains(&status.target)
    })
}
