//! The request for each action, and the last checks against the object as it is now.

use std::time::Duration;

use serde_json::{Value, json};

use super::changes::{self, Stamp};
use crate::cluster::{Write, check_removal};
use crate::engine::Skip;
use crate::model::resource::{NAMESPACES, PODS};
use crate::model::text::after;
use crate::model::{
    Action, EXEMPT_LABEL, FOREGROUND, Failure, HURRIED, NUDGE_ANNOTATION, ObjectRef, Operation,
    PROTECT_LABEL, Purpose, RECREATED_ANNOTATION, Remedy, RescueWrite, Stage,
};
use crate::plan::{Reason, Step};

fn strings(list: &Value) -> Vec<String> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.as_str().map(Into::into))
        .collect()
}

/// `object` is the one that now has the step's name, if any.
pub fn build(step: &Step, object: Option<&Value>, stamp: &Stamp) -> Result<Write, Skip> {
    let id = &step.remedy.object;
    if step.remedy.action == Action::Rescue(RescueWrite::Create) {
        return match object {
            Some(_) => Err(Skip::Moot("one of its name exists, and is left alone")),
            None => Ok(Write::create_object(id, body(&step.remedy))),
        };
    }
    let Some(object) = object else {
        if step.remedy.action != Action::RecreateNamespace {
            return Err(Skip::Gone);
        }
        let metadata = json!({"name": id.name, "annotations": {RECREATED_ANNOTATION: stamp.run}});
        return Ok(Write::create_namespace(metadata));
    };
    let metadata = &object["metadata"];
    if metadata["uid"] != id.uid.as_str() {
        return Err(Skip::Moot(
            "it was recreated since it was looked at, and the new one is left alone",
        ));
    }
    // A protected namespace that was deleted all the same is the one that most needs a rescue.
    let is_rescue = matches!(step.reason, Reason::Rescue { .. });
    if id.is(&NAMESPACES) && metadata["labels"][PROTECT_LABEL] == "true" && !is_rescue {
        return Err(Skip::Moot("it is protected"));
    }
    for_action(step, object, stamp)
}

fn for_action(step: &Step, object: &Value, stamp: &Stamp) -> Result<Write, Skip> {
    let (remedy, id) = (&step.remedy, &step.remedy.object);
    match &remedy.action {
        Action::Nudge => Ok(nudge(id, object, stamp)),
        Action::RemoveFinalizer(name) => {
            require_deleting(object)?;
            let write = remove_finalizer(id, object, name)?;
            require_unchanged(step, object)?;
            if step.rests_on_silence() {
                return Ok(write.pinned(&remedy.seen_version));
            }
            Ok(write)
        }
        Action::Label => label(id, object),
        Action::Detach(name) => remove_finalizer(id, object, name),
        Action::Finalize(name) => remove_spec_finalizer(step, object, name),
        Action::ResumeCleanup => resume_cleanup(id, object),
        Action::Strand | Action::Rescue(RescueWrite::End) => {
            let mut namespace = with_spec_finalizers(object, Vec::new())?;
            namespace["metadata"]["finalizers"] = json!([]);
            Ok(Write::finalize(id, namespace))
        }
        Action::ForceDelete => {
            require_deleting(object)?;
            Ok(Write::delete_within(id, 0))
        }
        Action::Hurry(_) => hurry(remedy, object),
        Action::Background => {
            Ok(remove_finalizer(id, object, FOREGROUND)?.pinned(&remedy.seen_version))
        }
        Action::Delete(Purpose::Doomed) | Action::DeleteDead => Ok(Write::delete(id)),
        Action::Delete(Purpose::Parent) => Ok(Write::delete_orphaning(id, &remedy.seen_version)),
        Action::Delete(purpose) => start_deletion(remedy, purpose, object),
        Action::Retain(retention) => Ok(Write::merge(id, retention.patch())),
        Action::Rescue(_) => Ok(Write::merge(id, body(remedy))),
        Action::Suspend => Ok(Write::merge(id, json!({"spec": {"suspend": true}}))),
        Action::Pause(switch) => Ok(Write::merge(id, switch.patch(Some(stamp.run)))),
        Action::StopSyncing(auto_sync) => Ok(Write::merge(id, auto_sync.removal(object))),
        Action::RecreateNamespace => Err(Skip::Moot("it exists again")),
        Action::Exempt { .. }
        | Action::Override { .. }
        | Action::Revive { .. }
        | Action::Adopt(_)
        | Action::Restore(_) => {
            let operations = changes::operations(&remedy.action, object, stamp)?;
            let version = object["metadata"]["resourceVersion"].as_str();
            Ok(Write::edit(id, version.unwrap_or_default(), operations))
        }
    }
}

fn body(remedy: &Remedy) -> Value {
    remedy.body.as_deref().cloned().unwrap_or_default()
}

fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

fn require_deleting(object: &Value) -> Result<(), Skip> {
    if !is_deleting(object) {
        return Err(Skip::Moot("it is not being deleted"));
    }
    Ok(())
}

/// A change at the last moment may be the controller that was thought gone.
fn require_unchanged(step: &Step, object: &Value) -> Result<(), Skip> {
    let has_changed = object["metadata"]["resourceVersion"] != step.remedy.seen_version.as_str();
    if step.rests_on_silence() && has_changed {
        return Err(Skip::Changed);
    }
    Ok(())
}

fn nudge(id: &ObjectRef, object: &Value, stamp: &Stamp) -> Write {
    // A patch that changes nothing wakes nobody, and the server's clock as we know it can repeat itself.
    let is_repeat = object["metadata"]["annotations"][NUDGE_ANNOTATION] == json!(stamp.now);
    let time = after(stamp.now, Duration::from_nanos(is_repeat.into()));
    Write::merge(
        id,
        json!({"metadata": {"annotations": {NUDGE_ANNOTATION: time}}}),
    )
}

fn label(id: &ObjectRef, namespace: &Value) -> Result<Write, Skip> {
    if namespace["metadata"]["labels"][EXEMPT_LABEL] == id.uid.as_str() {
        return Err(Skip::Moot("it has the label already"));
    }
    let patch = json!({"metadata": {"labels": {EXEMPT_LABEL: id.uid}}});
    Ok(Write::merge(id, patch))
}

fn remove_finalizer(id: &ObjectRef, object: &Value, name: &str) -> Result<Write, Skip> {
    let finalizers = strings(&object["metadata"]["finalizers"]);
    Write::remove_finalizer(id, &finalizers, name).ok_or(Skip::FinalizerGone)
}

fn remove_spec_finalizer(step: &Step, namespace: &Value, name: &str) -> Result<Write, Skip> {
    let mut finalizers = strings(&namespace["spec"]["finalizers"]);
    let position = finalizers.iter().position(|entry| entry == name);
    finalizers.remove(position.ok_or(Skip::FinalizerGone)?);
    require_unchanged(step, namespace)?;
    let namespace = with_spec_finalizers(namespace, finalizers)?;
    Ok(Write::finalize(&step.remedy.object, namespace))
}

fn resume_cleanup(id: &ObjectRef, namespace: &Value) -> Result<Write, Skip> {
    let mut finalizers = strings(&namespace["spec"]["finalizers"]);
    if finalizers.iter().any(|entry| entry == "kubernetes") {
        return Err(Skip::Moot("it is there again"));
    }
    finalizers.push("kubernetes".into());
    let namespace = with_spec_finalizers(namespace, finalizers)?;
    Ok(Write::finalize(id, namespace))
}

/// The body for the `finalize` subresource. Only a namespace that is being deleted gets one.
fn with_spec_finalizers(namespace: &Value, finalizers: Vec<String>) -> Result<Value, Skip> {
    require_deleting(namespace)?;
    let mut namespace = namespace.clone();
    namespace["spec"] = json!({"finalizers": finalizers});
    Ok(namespace)
}

fn hurry(remedy: &Remedy, object: &Value) -> Result<Write, Skip> {
    let id = &remedy.object;
    if is_deleting(object) {
        Err(Skip::Moot("it is already being deleted"))
    } else if id.is(&PODS) {
        Ok(Write::delete_within(id, HURRIED))
    } else {
        Ok(Write::delete_orphaning(id, &remedy.seen_version))
    }
}

fn start_deletion(remedy: &Remedy, purpose: &Purpose, object: &Value) -> Result<Write, Skip> {
    if is_deleting(object) {
        return Err(Skip::Moot("it is already being deleted"));
    }
    // Whatever held a deployer back from pruning must still be in place, and somebody may have
    // undone the setting that keeps a pinned object's data.
    let is_deployer = matches!(purpose, Purpose::Teardown(Stage::GitOps | Stage::Appliers));
    if is_deployer || remedy.is_pinned {
        return Ok(Write::delete_unchanged(
            &remedy.object,
            &remedy.seen_version,
        ));
    }
    Ok(Write::delete(&remedy.object))
}

/// Turns a reply into a failure if it shows that a finalizer removal did not take.
pub fn check_reply(
    step: &Step,
    before: Option<&Value>,
    reply: Result<Value, Failure>,
) -> Result<Value, Failure> {
    if let (Some(Operation::Release(name)), Some(before), Ok(reply)) =
        (step.remedy.action.profile().operation, before, &reply)
    {
        check_removal(&strings(&before["metadata"]["finalizers"]), &name, reply)?;
    }
    reply
}
