//! The words for a step: what it does, why, who agreed to it, and why it was not taken.

use super::PASS_OVERDUE;
use super::evidence::evidence;
use super::problem::summary;
use crate::engine::{Consent, Skip};
use crate::model::text::{count, some_of};
use crate::model::{Action, Allowance, Bar, ChangeId, ChangeKind, Class, ObjectRef, Operation};
use crate::plan::{Reason, Refusal, Step};
use crate::report::group_by::group_by;

pub fn step(step: &Step) -> String {
    format!(
        "{} {}",
        step.remedy.action.profile().says,
        step.remedy.object
    )
}

/// What this many like steps do. Exemptions are alike whichever namespace they are for.
pub fn action(action: &Action, steps: usize) -> String {
    match action {
        Action::Exempt { webhook, .. } if steps > 1 => {
            format!("exempt {steps} namespaces from webhook {webhook} of")
        }
        Action::Override {
            webhook: Some(webhook),
            ..
        } if steps > 1 => {
            format!("exempt {steps} namespaces from working webhook {webhook} of")
        }
        Action::Override { webhook: None, .. } if steps > 1 => {
            format!("exempt {steps} namespaces from")
        }
        Action::Restore(ChangeId {
            kind: ChangeKind::Exempt { webhook },
            ..
        }) if steps > 1 => {
            format!("end {steps} exemptions from webhook {webhook} of")
        }
        _ => action.profile().says,
    }
}

/// What writes have done, in a few counts. Waking a controller is worth a word only if that was
/// all.
pub fn done<'a>(writes: impl Iterator<Item = (&'a Action, &'a ObjectRef)>) -> Vec<String> {
    // A label is part of the temporary change that it is for.
    let writes = writes.filter(|(action, _)| **action != Action::Label);
    let (nudges, others): (Vec<_>, Vec<_>) =
        writes.partition(|(action, _)| **action == Action::Nudge);
    let told = if others.is_empty() { nudges } else { others };
    let phrases = told
        .into_iter()
        .map(|(action, object)| verb_and_noun(action, object));
    let mut counts = Vec::new();
    for group in group_by(phrases, |(verb, _)| verb.clone()) {
        let Some((verb, _)) = group.first() else {
            continue;
        };
        let nouns = group_by(&group, |(_, noun)| noun)
            .into_iter()
            .filter_map(|same| Some(count(same.len(), &same.first()?.1)));
        counts.push(format!("{verb} {}", some_of(nouns, 4)));
    }
    counts
}

/// What a write has done, and the noun that it is counted by.
fn verb_and_noun(action: &Action, object: &ObjectRef) -> (String, String) {
    let profile = action.profile();
    let kind = object.kind.as_str();
    let (verb, noun) = match (profile.class, profile.operation, action) {
        (Class::Nudge, _, _) => ("annotated, to wake their controllers,", "object"),
        (Class::Temporary(..), _, _) => ("made", "temporary change"),
        (Class::Upkeep, _, Action::Restore(_)) => ("took back", "temporary change"),
        (_, Some(Operation::Finalize), _) if profile.finalizer.is_some() => ("finalized", kind),
        (_, Some(Operation::Release(_)), _) => ("removed", "finalizer"),
        (_, Some(Operation::ForceDelete), _) => ("force-deleted", kind),
        (_, _, Action::Delete(_) | Action::DeleteDead | Action::Hurry(_)) => ("deleted", kind),
        _ => return (likeness(action), kind.into()),
    };
    (verb.into(), noun.into())
}

/// Equal for steps that are shown, and asked about, together.
pub fn likeness(of: &Action) -> String {
    action(of, 2)
}

/// One line, and then the evidence for it.
pub fn reasons(reason: &Reason) -> Vec<String> {
    vec![match reason {
        Reason::Finding(finding) => {
            return [summary(finding)]
                .into_iter()
                .chain(finding.all_evidence().map(evidence))
                .collect();
        }
        Reason::Stage(stage) => format!("stage {stage}"),
        Reason::LastResort => "nothing else that is allowed can end it".into(),
        Reason::Keep => "--managed keep".into(),
        Reason::Safeguard => "its data is to be kept".into(),
        Reason::LeftBy(run) => format!("run {run} left it"),
        Reason::Temporary => "it comes with a temporary change".into(),
        Reason::Rescue { is_pass_overdue } => {
            let overdue = is_pass_overdue.then_some(PASS_OVERDUE);
            let reasons = ["it was deleted by mistake"].into_iter().chain(overdue);
            return reasons.map(Into::into).collect();
        }
    }]
}

pub fn consent(consent: Consent, needs: &[Allowance]) -> String {
    match consent {
        Consent::Flag if needs.is_empty() => "--yes".into(),
        Consent::Flag => format!("--yes --allow {}", Allowance::list(needs)),
        Consent::Saved => "saved plan, with --yes".into(),
        Consent::Prompt => "prompt".into(),
        Consent::PromptAllowing => format!("prompt, allowing {}", Allowance::list(needs)),
        Consent::TeardownPrompt => "teardown prompt, name typed".into(),
        Consent::ForTarget => "prompt, for this target".into(),
        Consent::WithChange => "part of the change itself".into(),
    }
}

pub fn refusal(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Needs(missing) => format!("needs --allow {}", Allowance::list(missing)),
        Refusal::NotListed => "not named with --finalizer".into(),
        Refusal::OffLimits(name, Bar::Protected) => {
            format!("namespace {name} is labelled unwedge.io/protect=true")
        }
        Refusal::OffLimits(name, Bar::Unreadable) => {
            format!("namespace {name} cannot be read, so may be protected")
        }
        Refusal::OffLimits(name, Bar::Unselected) => {
            format!("namespace {name} no longer matches the selector")
        }
        Refusal::Harms(kept) => {
            format!("it would end or break {kept}, which is protected or is to be kept")
        }
        Refusal::Incomplete => "not begun, since a later step is refused".into(),
        Refusal::Uncovered => "not in the saved plan".into(),
        Refusal::Declined => "declined".into(),
        Refusal::Exhausted => "tried, without effect".into(),
    }
}

pub fn skip(skip: Skip) -> &'static str {
    match skip {
        Skip::Gone => "it is already gone",
        Skip::FinalizerGone => "the finalizer is already gone",
        Skip::Changed => "it has changed since it was looked at",
        Skip::Late => "what it rests on had to be read again first",
        Skip::Halted => "a controller showed itself first",
        Skip::Moot(why) => why,
    }
}
