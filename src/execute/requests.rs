//! The request for each action, and the last checks against the object as it is now.

use std::time::Duration;

use serde_json::{Value, json};

use super::changes::{
    Stamp, {self},
};
use crate::cluster::Write;
use crate::engine::Skip;
use crate::model::resource::NAMESPACES;
use crate::model::text::after;
use crate::model::{
    Action, EXEMPT_LABEL, FOREGROUND, HURRIED, NUDGE_ANNOTATION, PROTECT_LABEL, Purpose,
    RECREATED_ANNOTATION, Stage,
};
use crate::plan::Step;

pub fn strings(list: &Value) -> Vec<String> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.as_str().map(Into::into))
        .collect()
}

/// `whole` is the object that now has the step's name, if any.
pub fn build(step: &Step, whole: Option<&Value>, stamp: &Stamp) -> Result<Write, Skip> {
    let (remedy, id) = (&step.remedy, &step.remedy.object);
    let Some(whole) = whole else {
        let metadata = json!({"name": id.name, "annotations": {RECREATED_ANNOTATION: stamp.run}});
        return if remedy.action == Action::RecreateNamespace {
            Ok(Write::create_namespace(metadata))
        } else {
            Err(Skip::Gone)
        };
    };
    let metadata = &whole["metadata"];
    if metadata["uid"] != id.uid.as_str() {
        return Err(Skip::Moot(
            "it was recreated since it was looked at, and the new one is left alone",
        ));
    }
    if id.is(&NAMESPACES) && metadata["labels"][PROTECT_LABEL] == "true" {
        return Err(Skip::Moot("it is protected"));
    }
    let deleting = !metadata["deletionTimestamp"].is_null();
    let only_if = |holds: bool, otherwise| {
        if holds {
            Ok(())
        } else {
            Err(Skip::Moot(otherwise))
        }
    };
    let remove = |name: &str| {
        Write::remove_finalizer(id, &strings(&metadata["finalizers"]), name)
            .ok_or(Skip::FinalizerGone)
    };
    // A change at the last moment may be the controller that was thought gone.
    let watched = step
        .rests_on_silence()
        .then_some(remedy.seen_version.as_str());
    let unchanged = || {
        if watched.is_some_and(|version| metadata["resourceVersion"] != version) {
            Err(Skip::Changed)
        } else {
            Ok(())
        }
    };
    let finalize = |spec: Vec<String>, keep_metadata: bool| {
        only_if(deleting, "it is not being deleted")?;
        let mut namespace = whole.clone();
        namespace["spec"] = json!({"finalizers": spec});
        if !keep_metadata {
            namespace["metadata"]["finalizers"] = json!([]);
        }
        Ok(Write::finalize(id, namespace))
    };
    let mut spec = strings(&whole["spec"]["finalizers"]);
    match &remedy.action {
        Action::Nudge => {
            // A patch that changes nothing wakes nobody, and the server's clock as we know it can repeat itself.
            let is_repeat = whole["metadata"]["annotations"][NUDGE_ANNOTATION] == json!(stamp.now);
            let time = after(stamp.now, Duration::from_nanos(is_repeat.into()));
            Ok(Write::merge(
                id,
                json!({"metadata": {"annotations": {NUDGE_ANNOTATION: time}}}),
            ))
        }
        Action::RemoveFinalizer(name) => {
            only_if(deleting, "it is not being deleted")?;
            let write = remove(name)?;
            unchanged()?;
            Ok(match watched {
                Some(version) => write.pinned(version),
                None => write,
            })
        }
        Action::Label => {
            only_if(
                metadata["labels"][EXEMPT_LABEL] != id.uid.as_str(),
                "it has the label already",
            )?;
            Ok(Write::merge(
                id,
                json!({"metadata": {"labels": {EXEMPT_LABEL: id.uid}}}),
            ))
        }
        Action::Detach(name) => remove(name),
        Action::Finalize(name) => {
            spec.remove(
                spec.iter()
                    .position(|entry| entry == name)
                    .ok_or(Skip::FinalizerGone)?,
            );
            unchanged()?;
            finalize(spec, true)
        }
        Action::ResumeCleanup => {
            only_if(
                !spec.iter().any(|entry| entry == "kubernetes"),
                "it is there again",
            )?;
            spec.push("kubernetes".into());
            finalize(spec, true)
        }
        Action::Strand => finalize(Vec::new(), false),
        Action::ForceDelete => {
            only_if(deleting, "it is not being deleted").map(|()| Write::delete_within(id, 0))
        }
        Action::Hurry => {
            only_if(deleting, "it is not being deleted").map(|()| Write::delete_within(id, HURRIED))
        }
        Action::Background => Ok(remove(FOREGROUND)?.pinned(&remedy.seen_version)),
        Action::Delete(Purpose::Doomed) | Action::DeleteDead => Ok(Write::delete(id)),
        // Whatever held it back from pruning must still be in place.
        Action::Delete(Purpose::Teardown(Stage::GitOps | Stage::Appliers)) if !deleting => {
            Ok(Write::delete_unchanged(id, &remedy.seen_version))
        }
        Action::Delete(Purpose::Parent) => Ok(Write::delete_orphaning(id, &remedy.seen_version)),
        // Somebody may have undone the setting that keeps its data.
        Action::Delete(_) if remedy.is_pinned && !deleting => {
            Ok(Write::delete_unchanged(id, &remedy.seen_version))
        }
        Action::Delete(_) => {
            only_if(!deleting, "it is already being deleted").map(|()| Write::delete(id))
        }
        Action::Retain(retention) => Ok(Write::merge(id, retention.patch())),
        Action::Suspend => Ok(Write::merge(id, json!({"spec": {"suspend": true}}))),
        Action::Pause(switch) => Ok(Write::merge(id, switch.patch(Some(stamp.run)))),
        Action::RecreateNamespace => Err(Skip::Moot("it exists again")),
        Action::Exempt { .. }
        | Action::Override { .. }
        | Action::Revive { .. }
        | Action::Adopt(_)
        | Action::Restore(_) => {
            let operations = changes::operations(&remedy.action, whole, stamp)?;
            Ok(Write::edit(
                id,
                metadata["resourceVersion"].as_str().unwrap_or_default(),
                operations,
            ))
        }
    }
}
