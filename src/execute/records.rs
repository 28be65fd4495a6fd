//! What the audit log is told of a write, before it is sent and after.

use serde_json::Value;

use crate::cluster::Write;
use crate::engine::{Dispatch, WriteOutcome};
use crate::journal::{Draft, Intent, WriteResult};
use crate::model::{Action, Impact, Noted};
use crate::report::words;

/// Of the writes that go out together, the first to set something off names it.
pub fn draft<'c>(
    dispatch: &Dispatch,
    write: Write,
    copies: &'c [Value],
    noted: &mut Noted,
) -> Draft<'c, Write> {
    let Dispatch { step, consent, .. } = dispatch;
    let intent = Intent {
        action: step.remedy.action.name().into(),
        summary: words::step(step),
        object: step.remedy.object.clone(),
        consent: words::consent(*consent, &step.needs),
        needs: step.needs.iter().map(ToString::to_string).collect(),
        evidence: words::reasons(&step.reason),
        request: Value::Null,
        leaks: step.remedy.all_leaks().cloned().collect(),
        destroys: Impact::destroyed_by(noted.fresh(&step.remedy.impacts))
            .into_iter()
            .cloned()
            .collect(),
        backups: Vec::new(),
    };
    Draft {
        write,
        intent,
        copies,
        restorable: step.remedy.action.profile().restorable,
        freed: Vec::new(),
        is_urgent: matches!(step.remedy.action, Action::Restore(_)),
    }
}

/// The result and the message of an outcome record.
pub fn result(outcome: &WriteOutcome) -> (WriteResult, Option<String>) {
    match outcome {
        WriteOutcome::Done => (WriteResult::Done, None),
        WriteOutcome::Skipped(skip) => (WriteResult::Skipped, Some(words::skip(*skip).into())),
        WriteOutcome::Failed(failure) if failure.may_have_applied() => {
            (WriteResult::Unknown, Some(failure.message.clone()))
        }
        WriteOutcome::Failed(failure) => (WriteResult::Failed, Some(failure.message.clone())),
    }
}
