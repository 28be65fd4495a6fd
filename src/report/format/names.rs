//! `-o name`: one line for each thing, in a form that `fix` and `teardown` take on standard input.

use std::collections::BTreeSet;

use crate::model::text::{printable, shell};
use crate::model::{Target, TargetState, TargetStatus};
use crate::report::data::{Layout, Report};

/// In a fleet, each line ends in its context. No command takes such a line for a target of another
/// cluster.
pub fn render(report: &Report, context: Option<&str>) -> String {
    let mut things: BTreeSet<Target> = report
        .statuses()
        .filter(|status| is_listed(status, report))
        .map(|status| status.target.clone())
        .collect();
    if report.layout == Layout::Audit {
        things.extend(
            report
                .findings
                .iter()
                .map(|finding| Target::from(&finding.object)),
        );
    }
    let suffix = context
        .map(|name| format!(" {}", shell([format!("--context={name}")])))
        .unwrap_or_default();
    // kubectl leaves the namespace out, and a namesake in the context's would then be taken for it.
    things
        .iter()
        .map(|thing| printable(&thing.full_name()) + &suffix + "\n")
        .collect()
}

fn is_listed(status: &TargetStatus, report: &Report) -> bool {
    match report.layout {
        Layout::Steps if !report.dry_run => status.state == TargetState::Gone && !status.absent,
        Layout::Steps => matches!(status.state, TargetState::Active | TargetState::Terminating),
        Layout::Causes | Layout::Tree | Layout::Audit | Layout::Emptying | Layout::Rescue => {
            status.state == TargetState::Terminating
        }
    }
}
