//! Deleting an Active namespace: what a plain delete would run into, and the order that avoids it.
//!
//! The current stage is worked out from the cluster in every round, so an interrupted teardown simply resumes.
//!
//! `order` sorts the namespaces, `stages` the objects within one, and `forecast` and `aftermath` report before and after.
//! What a deletion takes with it belongs in `impact`, and why something hangs in `causes`.

mod aftermath;
mod forecast;
mod order;
mod orphans;
mod releases;
mod servers;
mod stages;

use std::collections::{BTreeMap, BTreeSet};

pub use aftermath::aftermath;
pub use forecast::forecast;
pub use orphans::foresee_abandoned;

use self::stages::Stages;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::causes::{admission, pods};
use crate::diagnose::diagnosis::Diagnosis;
use crate::diagnose::explain::explain;
use crate::diagnose::hold_back::hold_back;
use crate::diagnose::impact::{Impacts, kept_unread};
use crate::diagnose::inventory::contents::{Contents, Trouble};
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::diagnose::{deployers, volumes};
use crate::model::resource::NAMESPACES;
use crate::model::{
    Action, Finding, Object, Operation, Problem, Purpose, Remedy, Severity, Speaker, Stage, Target,
    TargetState,
};

/// Adds the next deletions for every target that is still Active.
pub fn proceed<'a>(cx: &CachedContext<'a>, impacts: &Impacts<'a>, diagnosis: &mut Diagnosis) {
    let states: BTreeMap<String, TargetState> = diagnosis
        .targets
        .iter()
        .filter(|s| s.target.is_namespace())
        .map(|s| (s.target.name.clone(), s.state))
        .collect();
    let mut present = Vec::new();
    for (name, state) in &states {
        if matches!(state, TargetState::Active | TargetState::Terminating) {
            present.extend(
                cx.view
                    .get(&NAMESPACES, None, name)
                    .found()
                    .zip(cx.contents(name)),
            );
        }
    }
    diagnosis.serves = order::serves(cx, &present, &states);
    let sorted: Vec<_> = present
        .iter()
        .map(|(namespace, contents)| {
            (
                *namespace,
                contents,
                stages::assign(cx, &impacts.graph, namespace, contents),
            )
        })
        .collect();
    let needy = sorted
        .iter()
        .filter(|(namespace, _, stages)| stages.needs_controllers(cx, namespace));
    let needy: Vec<&String> = needy.map(|(namespace, ..)| &namespace.id.name).collect();
    for (namespace, contents, stages) in sorted
        .iter()
        .filter(|(namespace, ..)| !namespace.is_deleting())
    {
        let name = &namespace.id.name;
        diagnosis.lasting.extend(stages.servers.iter().cloned());
        diagnosis.note_inhabitants(cx, &contents.found);
        let wait = reason_to_wait(diagnosis, name, stages, &states, &needy);
        let later = wait.is_some();
        let mut case = TargetDiagnosis::new(cx, diagnosis, Some(Target::from(&namespace.id)));
        if let Some(problem) = wait {
            case.add(Finding::new(problem, &namespace.id, "order"));
        }
        advance(&mut case, impacts, namespace, contents, stages, later);
    }
}

/// Why a namespace goes after other targets, if it does. `needy` are those with a cleanup still to come.
fn reason_to_wait(
    diagnosis: &Diagnosis,
    name: &String,
    stages: &Stages,
    states: &BTreeMap<String, TargetState>,
    needy: &[&String],
) -> Option<Problem> {
    let mut served = order::served_by(&diagnosis.serves, name);
    served.retain(|other| {
        states
            .get(other)
            .is_some_and(|state| *state != TargetState::Gone)
    });
    if !served.is_empty() {
        return Some(Problem::GoesAfter(served));
    }
    if !stages.keeps_unknown_workloads || needy.contains(&name) {
        return None;
    }
    // Where it cannot be told whom its workloads serve, they outlast every cleanup that is not waiting for them.
    let mut maybe_served = Vec::new();
    for &other in needy {
        if !order::served_by(&diagnosis.serves, other).contains(name) {
            maybe_served.push(other.clone());
        }
    }
    if maybe_served.is_empty() {
        return None;
    }
    Some(Problem::MayServe(maybe_served))
}

/// Waits for the current stage, and lists the deletions of this stage and the later ones.
fn advance<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    impacts: &Impacts<'a>,
    namespace: &'a Object,
    contents: &Contents<'a>,
    plan: &Stages<'a>,
    mut later: bool,
) {
    for object in &plan.put_back {
        case.remark(Finding::new(Problem::PutBack, &object.id, "put back").severity(Severity::Low));
    }
    let unready = add_obstacles(case, impacts, namespace, contents);
    later |= unready || impacts.awaits_safeguard(namespace);
    // A GitOps object elsewhere that goes with the namespace would prune as well.
    let ending = impacts.ended_with(&[namespace]);
    later |= !hold_back(case, &impacts.graph, &ending, &plan.put_back, later).is_empty();
    let hurried = hurried(case.cx, impacts, contents);
    for (rank, members) in &plan.stages {
        if rank.stage >= Stage::Workloads && !later {
            later = orphans::wait(case, impacts, namespace);
        }
        if !later {
            case.diagnosis
                .stages
                .insert(namespace.id.name.clone(), rank.stage);
        }
        for member in members {
            if member.object.is_deleting() {
                explain(case, member.object);
            } else if member.stage >= Stage::Workloads
                && hurried.contains(member.object.id.uid.as_str())
            {
                let remedy = Remedy::new(Action::Hurry(member.stage), member.object);
                let is_held =
                    !later && member.leads && is_orphaning_refused(case, impacts, member.object);
                delete(
                    case,
                    remedy,
                    member.object,
                    later || is_held || !member.leads,
                );
            } else if member.leads {
                let remedy = Remedy::new(
                    Action::Delete(Purpose::Teardown(member.stage)),
                    member.object,
                );
                delete(case, remedy, member.object, later);
            }
        }
        later = true;
    }
    later = later || orphans::wait(case, impacts, namespace);
    let mut last = Remedy::new(
        Action::Delete(Purpose::Teardown(Stage::Namespace)),
        namespace,
    );
    let waiting = volumes::wait(case, namespace, contents, &mut last);
    if !later {
        let stage = if waiting {
            Stage::Claims
        } else {
            Stage::Namespace
        };
        case.diagnosis
            .stages
            .insert(namespace.id.name.clone(), stage);
    }
    delete(case, last, namespace, later);
}

/// The uids of the pods that are to get a short grace period, and of their owners. An owner with a cleanup of its own
/// is deleted as usual, since that cleanup may count on its dependents going with it.
fn hurried<'a>(
    cx: &CachedContext<'a>,
    impacts: &Impacts<'a>,
    contents: &Contents<'a>,
) -> BTreeSet<&'a str> {
    let mut uids = BTreeSet::new();
    if !cx.settings.hurries {
        return uids;
    }
    let found = contents.found.iter().copied();
    let slow = found.filter(|object| pods::long_grace(cx, object).is_some());
    for object in impacts.graph.with_owners(slow) {
        if object.pod().is_some() || cx.foreign_finalizers(object).is_empty() {
            uids.insert(object.id.uid.as_str());
        }
    }
    uids
}

/// Adds the findings for what would leave an owner on the `orphan` finalizer, and returns whether there are any. The
/// garbage collector updates each dependent, and then the owner.
fn is_orphaning_refused<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    impacts: &Impacts<'a>,
    owner: &'a Object,
) -> bool {
    if owner.pod().is_some() {
        return false;
    }
    let mut is_refused = false;
    for object in impacts.graph.dependents(owner).chain([owner]) {
        is_refused |= !admission::obstacles(case, object, &Operation::Update).is_empty();
    }
    is_refused
}

/// Adds the findings that keep a teardown from starting. Returns whether there are any.
fn add_obstacles<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    impacts: &Impacts<'a>,
    namespace: &'a Object,
    contents: &Contents<'a>,
) -> bool {
    // Nothing is emptied unless the namespace itself may go.
    let mut unready = !admission::obstacles(case, namespace, &Operation::Delete).is_empty();
    for (of, trouble) in &contents.troubled {
        if let Trouble::Unlisted(gap) = trouble
            && (gap.why.is_transient() || deployers::may_prune(&of.resource))
        {
            let finding = Finding::new(
                Problem::OrderUnknown(of.resource.clone()),
                &namespace.id,
                &of.resource.to_string(),
            );
            case.add(finding.quoting(Speaker::Server, &gap.detail));
            unready = true;
        }
    }
    let objections = impacts.objections(case.cx, namespace);
    for objection in objections
        .into_iter()
        .chain(kept_unread(case.cx, namespace, contents))
    {
        case.add(objection);
        unready = true;
    }
    unready
}

/// Schedules a deletion, behind whatever would refuse it.
pub fn delete<'a>(
    case: &mut TargetDiagnosis<'a, '_>,
    remedy: Remedy,
    object: &'a Object,
    later: bool,
) {
    let blocked = !later && !admission::obstacles(case, object, &Operation::Delete).is_empty();
    case.schedule(remedy, later || blocked);
}
