//! Deleting an Active namespace: what a plain delete would run into, and the order that avoids it.
//!
//! The current stage is worked out from the cluster in every round, so an interrupted teardown simply resumes.

mod forecast;
mod keep;
mod order;
mod orphans;
mod releases;
mod servers;
mod stages;
pub mod volumes;

use std::collections::BTreeMap;

pub use forecast::forecast;
pub use keep::hold_back;
pub use releases::helm;

use self::stages::Stages;
use super::backend;
use super::case::Case;
use super::causes::{admission, api_unavailable, webhook_down};
use super::contents::{self, Contents, Trouble};
use super::deployers;
use super::diagnosis::Diagnosis;
use super::explain::explain;
use super::inquiry::Inquiry;
use crate::model::resource::NAMESPACES;
use crate::model::{
    Action, Finding, Object, Operation, Outlook, Problem, Purpose, Remedy, Severity, Speaker, Stage, Target,
    TargetState,
};

/// Adds the next deletions for every target that is still Active, and what the others have left.
pub fn proceed(cx: &Inquiry, diagnosis: &mut Diagnosis) {
    let states: BTreeMap<String, TargetState> = diagnosis
        .targets
        .iter()
        .filter(|s| s.target.is_namespace())
        .map(|s| (s.target.name.clone(), s.state))
        .collect();
    let mut present = Vec::new();
    for (name, state) in &states {
        match (state, cx.view.get(&NAMESPACES, None, name).found()) {
            (TargetState::Gone, None) => aftermath(&mut Case::new(cx, diagnosis, None), name),
            (TargetState::Active | TargetState::Terminating, Some(namespace)) => {
                present.extend(contents::read(cx, name).map(|contents| (namespace, contents)));
            }
            _ => {}
        }
    }
    diagnosis.serves = order::serves(cx, &present, &states);
    let sorted: Vec<_> = present
        .iter()
        .map(|(namespace, contents)| (*namespace, contents, stages::assign(cx, namespace, contents)))
        .collect();
    let needy = sorted.iter().filter(|(namespace, _, stages)| stages.needs_controllers(cx, namespace));
    let needy: Vec<&String> = needy.map(|(namespace, ..)| &namespace.id.name).collect();
    for (namespace, contents, stages) in sorted.iter().filter(|(namespace, ..)| !namespace.is_deleting()) {
        let name = &namespace.id.name;
        diagnosis.lasting.extend(stages.servers.iter().cloned());
        diagnosis.note_inhabitants(cx, &contents.found);
        let mut served = order::served_by(&diagnosis.serves, &namespace.id.name);
        served.retain(|other| states.get(other).is_some_and(|state| *state != TargetState::Gone));
        // Where it cannot be told whom its workloads serve, they outlast every cleanup that is not waiting for them.
        let unknown = stages.keeps_unknown_workloads && served.is_empty() && !needy.contains(&name);
        let is_ahead = |other: &&String| unknown && !order::served_by(&diagnosis.serves, other).contains(name);
        let maybe_served: Vec<String> = needy.iter().copied().filter(is_ahead).cloned().collect();
        let wait = if served.is_empty() {
            Some(Problem::MayServe(maybe_served.clone())).filter(|_| !maybe_served.is_empty())
        } else {
            Some(Problem::GoesAfter(served))
        };
        let mut case = Case::new(cx, diagnosis, Some(Target::from(&namespace.id)));
        let later = wait.map(|problem| case.add(Finding::new(problem, &namespace.id, "order"))).is_some();
        advance(&mut case, namespace, contents, stages, later);
    }
}

/// Waits for the current stage, and lists the deletions of this stage and the later ones.
fn advance<'a>(
    case: &mut Case<'a, '_>,
    namespace: &'a Object,
    contents: &Contents<'a>,
    plan: &Stages<'a>,
    mut later: bool,
) {
    for object in &plan.put_back {
        case.remark(Finding::new(Problem::PutBack, &object.id, "put back").severity(Severity::Low));
    }
    // Nothing is emptied unless the namespace itself may go.
    let mut unready = !admission::obstacles(case, namespace, &Operation::Delete).is_empty();
    for (of, trouble) in &contents.troubled {
        if let Trouble::Unlisted(gap) = trouble
            && (gap.why.is_transient() || deployers::may_prune(&of.resource))
        {
            let finding =
                Finding::new(Problem::OrderUnknown(of.resource.clone()), &namespace.id, &of.resource.to_string());
            case.add(finding.quoting(Speaker::Server, &gap.detail));
            unready = true;
        }
    }
    later |= unready;
    later |= keep::hold_back(case, &contents.found, &plan.put_back, later);
    for (stage, members) in &plan.stages {
        if !later {
            case.diagnosis.stages.insert(namespace.id.name.clone(), *stage);
        }
        for member in members {
            if member.object.is_deleting() {
                explain(case, member.object);
            } else if member.first {
                delete(
                    case,
                    Remedy::new(Action::Delete(Purpose::Teardown(*stage)), member.object),
                    member.object,
                    later,
                );
            }
        }
        later = true;
    }
    let mut last = Remedy::new(Action::Delete(Purpose::Teardown(Stage::Namespace)), namespace);
    let waiting = volumes::wait(case, namespace, contents, &mut last);
    if !later {
        case.diagnosis.stages.insert(namespace.id.name.clone(), if waiting { Stage::Claims } else { Stage::Namespace });
    }
    delete(case, last, namespace, later);
}

/// Schedules a deletion, behind whatever would refuse it.
pub fn delete<'a>(case: &mut Case<'a, '_>, remedy: Remedy, object: &'a Object, later: bool) {
    let blocked = !later && !admission::obstacles(case, object, &Operation::Delete).is_empty();
    case.schedule(remedy, later || blocked);
}

/// What a vanished namespace leaves broken or behind. None of it blocks the teardown.
fn aftermath(case: &mut Case, name: &str) {
    let cx = case.cx;
    let mut findings = volumes::left_by(cx, name);
    cx.view.aside(|| {
        for hook in cx.hooks() {
            let served_here = hook.webhook.backend.service().is_some_and(|service| service.namespace == name);
            if served_here {
                findings.extend(webhook_down::standing(cx, hook));
            }
        }
        for (registration, version) in servers::apis_served_by(cx, name) {
            let dead =
                registration.api_service().into_iter().flatten().any(|s| backend::service_health(cx, s).is_down());
            if dead {
                findings.push(api_unavailable::finding(cx, &version));
            }
        }
    });
    for finding in &mut findings {
        finding.outlook = Outlook::Stuck;
        finding.repairs.iter_mut().flatten().for_each(|remedy| remedy.optional = true);
    }
    findings.into_iter().for_each(|finding| case.remark(finding));
}
