//! The words for whether a finalizer's controller is there, and for what to do about it.

use crate::model::{ControllerState, Evidence, Finding, Standing, Verdict};

pub(super) fn verdict_phrase(verdict: &Verdict) -> String {
    let name = verdict
        .name
        .as_ref()
        .map(|name| format!(" ({name})"))
        .unwrap_or_default();
    match (&verdict.standing, verdict.state) {
        (Standing::CannotFinish { .. }, _) => format!("its controller{name} cannot finish"),
        (Standing::Paused(_, mark), _) => format!("its controller{name} is paused by {mark}"),
        (Standing::LockedOut { .. }, _) => {
            format!("its controller{name} lacks a right that its cleanup needs")
        }
        (Standing::Locked(_), _) => {
            format!("its controller{name} is stopped by deletion protection")
        }
        (Standing::AwaitsApproval(_), _) => {
            format!("its controller{name} waits for a person to confirm the deletion")
        }
        (Standing::Held, _) => format!("its controller{name} waits for something else"),
        (Standing::Outwaited, _) => {
            format!("its controller{name} is running, and has not finished")
        }
        (Standing::Settling(_), _) => format!("no sign of its controller{name} yet"),
        (_, ControllerState::Unknown) => {
            format!("cannot tell whether its controller{name} is there")
        }
        (_, state) => format!("its controller{name} is {state}"),
    }
}

/// Completes "reinstall ...", in a finding's own advice.
fn what_to_install(verdict: &Verdict) -> String {
    release_of(verdict).unwrap_or_else(|| "its controller".into())
}

/// The Helm release that had the controller.
fn release_of(verdict: &Verdict) -> Option<String> {
    for sign in &verdict.evidence {
        if let Evidence::InstalledBy(release) = sign {
            return Some(format!("Helm release {release}"));
        }
    }
    None
}

/// What to reinstall for a finding whose controller has gone and whose cleanup would leave something behind.
/// It stands below all the findings, so it has to say which is meant.
pub(super) fn to_reinstall(finding: &Finding) -> Option<String> {
    let verdict = finding.controller.as_ref()?;
    let is_gone = verdict.state == ControllerState::Gone && verdict.standing == Standing::Plain;
    if !is_gone || finding.leaks.is_empty() {
        return None;
    }
    let finalizer = finding.finalizer.as_deref().unwrap_or("the finalizer");
    Some(release_of(verdict).unwrap_or_else(|| format!("the controller of {finalizer}")))
}

fn lockout_advice(verdict: &Verdict, sealed: bool, is_certain: bool) -> String {
    let controller = verdict.name.as_deref().unwrap_or("the controller");
    let why = if sealed {
        "A Terminating namespace takes no new RoleBinding. "
    } else {
        ""
    };
    let reach = if sealed { ", in every namespace" } else { "" };
    if is_certain {
        format!(
            "{why}This command gives {controller} what it lacks{reach}; delete what it creates once the cleanup is done."
        )
    } else {
        format!(
            "{why}See in its log whether {controller} is the one that handles it. If so, give its service account \
             what it lacks with a ClusterRoleBinding."
        )
    }
}

pub(super) fn verdict_advice(verdict: &Verdict, finding: &Finding) -> Option<String> {
    Some(match &verdict.standing {
        Standing::Plain if verdict.may_be_uninstalled() && !finding.leaks.is_empty() => {
            format!(
                "Reinstall {}, and it does the cleanup.",
                what_to_install(verdict)
            )
        }
        Standing::Locked(field) => format!(
            "This command turns that off in {field}. The controller then deletes what it protected."
        ),
        Standing::AwaitsApproval(annotation) => format!(
            "This command sets {annotation}. The controller then deletes all that the object deployed."
        ),
        Standing::Plain | Standing::Held => return None,
        Standing::CannotFinish { sealed: false } => {
            "Give the controller back what it lacks, or do its cleanup by hand and --allow live."
                .into()
        }
        Standing::CannotFinish { sealed: true } => {
            "A Terminating namespace takes no new Secret, RoleBinding or Job. Point the object \
             at what it lacks in another namespace, if its type can; or do its cleanup by hand \
             and allow `live`."
                .into()
        }
        Standing::Paused(marked, _) => format!(
            "This command takes the mark off {marked}. The controller then does its cleanup, \
             which may delete things outside the cluster."
        ),
        Standing::LockedOut { sealed, is_certain } => lockout_advice(verdict, *sealed, *is_certain),
        Standing::Outwaited => "Its log may say why. If it will never finish, --allow live skips \
            its cleanup."
            .into(),
        Standing::IdleDeployer(workload) => format!(
            "Do not start {workload} by hand: it would delete what this object deployed. Run fix \
             with --managed keep to leave that, or with --managed delete to have it removed."
        ),
        Standing::Trapped(workload) => format!(
            "{workload} is in a Terminating namespace, which takes no new pods. Install the \
             controller in another one, or allow `live`."
        ),
        Standing::Idle(workload) => match verdict.state {
            ControllerState::Stopped => {
                format!("Scale {workload} up, and it can do its own cleanup.")
            }
            ControllerState::Failing => format!(
                "Mend {workload}, and it can do its own cleanup. If it is past mending, --allow \
                 live skips that."
            ),
            _ => format!("See whether the next run of {workload} removes the finalizer."),
        },
        Standing::EvidenceUnread => {
            "Listing those in every namespace of the live cluster would settle it.".into()
        }
        Standing::MayRunOutside(owner) => {
            format!(
                "Find out whether {owner} still serves this cluster. If not, reinstall {}.",
                what_to_install(verdict)
            )
        }
        Standing::InDoubt(workload) => {
            format!("Find out whether {workload} handles it. If not, allow `unverified`.")
        }
        Standing::Tied(up, down) => format!(
            "{up} and {down} fit equally well, and only the first is up. \
             Find out which handles it, and name that one in a catalog."
        ),
        Standing::Watched => {
            "Something watches this type. If that is no controller, but a dashboard or a \
            kubectl, allow `unverified`."
                .into()
        }
        Standing::Uncounted => {
            "Try again. If /metrics stays out of reach and no controller runs outside the cluster, \
            allow `unverified`."
                .into()
        }
        Standing::Awaiting(child) => {
            format!(
                "A controller outside this cluster may be waiting for {child}. Clear that first."
            )
        }
        Standing::WroteLately(until) => {
            format!("If it stays silent until {until}, it counts as gone.")
        }
        Standing::Settling(until) => {
            format!("If nothing shows itself by {until}, when --grace ends, it counts as gone.")
        }
    })
}
