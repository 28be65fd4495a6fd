//! The error that a failed run ends with.

use super::clock::Clock;
use super::next_command::Terms;
use super::session::Session;
use crate::cluster::Api;
use crate::engine::{Ending, Objection, Observation};
use crate::error::Error;
use crate::model::resource::CRDS;
use crate::model::text::some_of;
use crate::model::{FailureKind, Scope, Suggestion, Target, TargetState};
use crate::report::Invocation;

impl<A: Api> Session<'_, A> {
    /// The gravest reason for which the run has failed, if it has.
    pub(super) fn take_error(&mut self, terms: &Terms) -> Option<Error> {
        let invocation = terms.resume.invocation;
        if self.state.owed().next().is_some() {
            let what = some_of(
                self.state
                    .owed()
                    .map(|(object, change)| format!("{object} ({change})")),
                5,
            );
            let why = self
                .restore_error
                .take()
                .map(|error| format!(": {}", error.message))
                .unwrap_or_default();
            let error = Error::new(format!(
                "could not take back the temporary change to {what}{why}"
            ));
            return Some(error.hint(format!("run: {}", invocation.command(&terms.restore))));
        }
        if let Some(error) = self.interruption.take().or(self.restore_error.take()) {
            return Some(error);
        }
        match self.state.ending()? {
            Ending::Objected(objection) => Some(objection_error(objection, invocation)),
            Ending::NobodyToAsk => Some(
                Error::usage("there is no terminal to ask on, so nothing was changed")
                    .hint("pass --yes, or --dry-run to see the plan"),
            ),
            Ending::Unreachable(failure) => Some(self.driver.error(failure)),
            Ending::TimedOut if self.observation.is_none() || self.is_dry_run() => {
                Some(Clock::too_slow())
            }
            Ending::Finished | Ending::TimedOut | Ending::Quit | Ending::Interrupted => {
                if self.is_dry_run() {
                    return None;
                }
                unreadable_target_error(self.observation.as_ref()?)
            }
        }
    }
}

/// A read that is forbidden is only a gap in the report. Any other failure to read a target is an error.
fn unreadable_target_error(observation: &Observation) -> Option<Error> {
    let targets = &observation.diagnosis.targets;
    if !targets
        .iter()
        .any(|status| status.state == TargetState::Unknown)
    {
        return None;
    }
    let gap = observation
        .gaps
        .iter()
        .find(|gap| gap.why != FailureKind::Forbidden)?;
    Some(Error::new(format!(
        "cannot read {}: {}",
        gap.what, gap.detail
    )))
}

fn objection_error(objection: &Objection, invocation: &Invocation) -> Error {
    match objection {
        Objection::Protected(target) => {
            let namespace = target.namespace_or_self().unwrap_or_default();
            Error::usage(format!(
                "namespace {namespace} is protected by the label unwedge.io/protect=true"
            ))
            .hint("leave it out, or take the label off first")
        }
        Objection::Misnamed(named, meant) => {
            let empty = Suggestion::unwedge("empty", Scope::Named(vec![(**meant).clone()]))
                .with(["--dry-run"]);
            Error::new(format!(
                "{named} does not exist, but {meant} does, so nothing was changed"
            ))
            .hint(format!(
                "if that is the one, run: {}",
                invocation.command(&empty)
            ))
        }
        Objection::Active(target) => active_target_error(target, invocation),
    }
}

fn active_target_error(target: &Target, invocation: &Invocation) -> Error {
    let error = Error::usage(format!(
        "{target} is Active, and fix only repairs what is already being deleted"
    ));
    if target.is_namespace() {
        error.hint(format!(
            "`{}` would delete it. To repair what is stuck in it, run: {}",
            invocation.command(&Suggestion::unwedge(
                "teardown",
                Scope::namespace(&target.name)
            )),
            invocation.command(&Suggestion::unwedge(
                "fix",
                Scope::Inside(target.name.clone())
            ))
        ))
    } else if target.resource == CRDS {
        error.hint(format!(
            "to delete its objects safely, run: {}",
            invocation.command(&Suggestion::unwedge(
                "empty",
                Scope::Type(target.name.clone().into())
            ))
        ))
    } else {
        error.hint("delete it first, if it is meant to go")
    }
}
