//! From a diagnosis and its plan to the report.

use crate::diagnose::Diagnosis;
use crate::model::resource::CLAIMS;
use crate::model::{
    ChoiceFlag, FailureKind, Gap, Impact, LeakClass, Moment, Scope, Suggestion, TargetState,
};
use crate::plan::Plan;
use crate::report::{Invocation, Layout, Report};

/// Puts a diagnosis into the report.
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
    let forecast = Impact::destroyed_by(&diagnosis.forecast);
    report.destroys = plan
        .destroys()
        .union(&forecast)
        .map(|thing| (*thing).clone())
        .collect();
    note_rescue(report, &diagnosis, invocation);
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
    note_unreadable_namespace(report);
    note_missing_choice(report, plan);
}

/// Somebody may have deleted the wrong thing, and the finalizer be all that saves its data.
fn note_rescue(report: &mut Report, diagnosis: &Diagnosis, invocation: &Invocation) {
    let repairs = diagnosis
        .findings
        .iter()
        .flat_map(|finding| finding.repairs.iter().flatten());
    let mut losing = repairs.filter(|remedy| {
        remedy.impacts.iter().any(|impact| impact.loses_data)
            || remedy
                .leaks
                .iter()
                .any(|leak| leak.class == LeakClass::Data)
    });
    let rescuable = losing.find_map(|remedy| {
        remedy
            .serves
            .iter()
            .find(|target| target.is_namespace() || target.resource == CLAIMS)
    });
    if let Some(target) = rescuable {
        let rescue = invocation.command(&Suggestion::unwedge(
            "rescue",
            Scope::Named(vec![target.clone()]),
        ));
        report
            .notes
            .push(format!("If it was deleted by mistake, run: {rescue}"));
    }
}

fn note_unreadable_namespace(report: &mut Report) {
    let namespaces_forbidden = report
        .gaps
        .iter()
        .any(|gap| gap.why == FailureKind::Forbidden && gap.what == "namespaces");
    if namespaces_forbidden
        && report
            .targets
            .iter()
            .any(|status| status.state == TargetState::Unknown)
    {
        report.notes.push("You may not read the namespace, so only an administrator can repair it. Rights that came from a RoleBinding in it end when its deletion reaches that.".into());
    }
}

fn note_missing_choice(report: &mut Report, plan: &Plan) {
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
