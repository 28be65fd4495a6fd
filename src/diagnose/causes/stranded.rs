//! `stranded`: objects whose namespace was forced away. They can be deleted, but not patched.

use std::time::Duration;

use super::finalizer;
use super::not_progressing::PATIENT;
use crate::diagnose::cached_context::CachedContext;
use crate::diagnose::context::CommandKind;
use crate::diagnose::inventory::contents::Contents;
use crate::diagnose::leaks;
use crate::diagnose::target_diagnosis::TargetDiagnosis;
use crate::model::resource::{CLAIMS, CONFIG_MAPS, NAMESPACES, SECRETS, SERVICE_ACCOUNTS};
use crate::model::{
    Action, Finding, Leak, LeakClass, Object, ObjectRef, Operation, Problem, Purpose,
    RECREATED_ANNOTATION, Remedy, Target,
};

/// What deleting a stranded object destroys.
fn loss(object: &Object) -> Option<Leak> {
    let is_precious = object.id.is(&CLAIMS) || object.id.is(&SECRETS);
    if object.is_deleting() || !is_precious {
        return None;
    }
    let what = format!("loss of a stranded {}", object.id.kind);
    Some(Leak::new(LeakClass::Data, &what, object.id.path(), object))
}

pub fn find(case: &mut TargetDiagnosis, name: &str) {
    let cx = case.cx;
    let Some(contents) = cx.contents(name) else {
        return;
    };
    // A namespace that was created while its types were being listed makes its new objects look stranded.
    if contents.found.is_empty()
        || !cx
            .view
            .confirm(&NAMESPACES, None, name, Duration::ZERO)
            .is_absent()
    {
        return;
    }
    // The namespace is made again only when no plain deletion is left, and by one finding alone.
    let mut recreate = None;
    if !contents.found.iter().any(|object| is_deletable(cx, object)) {
        recreate = Some(recreation(name, &contents));
    }
    for object in &contents.found {
        let mut finding = Finding::new(Problem::Stranded, &object.id, "");
        finding.leaks = loss(object)
            .into_iter()
            .chain(leaks::of_object(cx, object))
            .collect();
        if cx.settings.is_named() {
            let remedy = if is_deletable(cx, object) {
                let delete = Remedy::new(Action::Delete(Purpose::Stranded), object);
                Some(delete.leaking(Vec::from_iter(loss(object))))
            } else {
                recreate.take()
            };
            finding = finding.repair(remedy);
        }
        let id = case.add(finding);
        if cx.settings.is_named()
            && cx.settings.command_kind != CommandKind::Audit
            && !cx.memory.warned
        {
            finalizer::forecast(case, object, None, &[id]);
        }
    }
}

fn is_deletable(cx: &CachedContext, object: &Object) -> bool {
    !object.is_deleting() && cx.refusal(object, &Operation::Delete).is_none()
}

/// Creates the namespace again, so that its objects can be patched.
fn recreation(name: &str, contents: &Contents) -> Remedy {
    let namespace = ObjectRef::unread(&NAMESPACES, "Namespace", name);
    // Deleting the namespace again takes everything in it, so that step carries every loss that is still to come.
    let mut recreate = Remedy {
        attempts: 2,
        ..Remedy::unseen(Action::RecreateNamespace, namespace.clone())
    };
    recreate.leaks = contents
        .found
        .iter()
        .filter_map(|object| loss(object))
        .collect();
    recreate.also_save = contents
        .found
        .iter()
        .map(|object| object.id.clone())
        .collect();
    if !contents.is_complete() {
        let what = "loss of stranded objects that could not be listed".into();
        recreate.leaks.push(Leak {
            class: LeakClass::Data,
            what,
            id: name.into(),
            from: namespace,
            identifiers: Default::default(),
            site: Default::default(),
        });
    }
    recreate
}

/// The control plane puts these into every new namespace.
fn is_automatic(object: &Object) -> bool {
    (object.id.is(&SERVICE_ACCOUNTS) && object.id.name == "default")
        || (object.id.is(&CONFIG_MAPS) && object.id.name == "kube-root-ca.crt")
}

/// A run that was killed between creating a namespace and deleting it left it Active. Returns whether this is one.
pub fn finish_recreation(case: &mut TargetDiagnosis, namespace: &Object) -> bool {
    if namespace.annotation(RECREATED_ANNOTATION).is_none() {
        return false;
    }
    let Some(contents) = case.cx.contents(&namespace.id.name) else {
        return true;
    };
    // Anything newer may mean that somebody has taken the namespace into use.
    if contents
        .found
        .iter()
        .any(|object| object.created > namespace.created && !is_automatic(object))
    {
        return false;
    }
    let mut losses: Vec<Leak> = contents
        .found
        .iter()
        .filter_map(|object| loss(object))
        .collect();
    if !contents.is_complete() {
        losses.push(Leak::new(
            LeakClass::Data,
            "loss of objects that could not be listed",
            &namespace.id.name,
            namespace,
        ));
    }
    let also_save = losses
        .iter()
        .map(|loss| loss.from.clone())
        .filter(|id| *id != namespace.id)
        .collect();
    let delete = Remedy {
        attempts: PATIENT,
        also_save,
        ..Remedy::new(Action::Delete(Purpose::Stranded), namespace).leaking(losses)
    };
    let finding = Finding::new(Problem::RecreationUnfinished, &namespace.id, "recreated");
    case.target
        .get_or_insert_with(|| Target::from(&namespace.id));
    case.add(finding.repair(case.cx.settings.is_named().then_some(delete)));
    true
}
