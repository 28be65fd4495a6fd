//! Signs of a controller's work on the objects themselves.

use jiff::Timestamp;

use super::finalizer_info::FinalizerInfo;
use super::names::{is_control_plane_or_us, words};
use crate::diagnose::context::Context;
use crate::model::{Manager, Object};

/// Changes to the deleting objects of one type, namespace and finalizer that no other finalizer's owner explains.
#[derive(Clone, Default)]
pub struct ControllerActivity {
    /// The latest change that this run saw happen.
    pub seen: Option<Timestamp>,
    /// The latest write that `managedFields` records, and its manager.
    pub recorded: Option<(Timestamp, String)>,
    /// When a removal last found its object changed.
    pub conflict: Option<Timestamp>,
}

impl ControllerActivity {
    /// Adds one object's signs. `rival_alive` says that another of its finalizers has a live controller.
    pub fn add(
        &mut self,
        cx: &Context,
        object: &Object,
        info: &FinalizerInfo,
        rivals: &[FinalizerInfo],
        rival_alive: bool,
    ) {
        let Some(since) = object.deleting_since() else {
            return;
        };
        let mut latest_write = None;
        let mut recorded = None;
        for manager in &object.managers {
            if manager.name == "unwedge" || !wrote_since(manager, object, since) {
                continue;
            }
            latest_write = latest_write.max(manager.time);
            if let Some(time) = manager.time
                && !is_somebody_else(manager, info, rivals, rival_alive)
            {
                recorded = recorded.max(Some((time, manager.name.clone())));
            }
        }
        // Not every write leaves its time, so a change with no known author counts unless a rival is at work.
        let is_change_ours = if latest_write.is_some() {
            recorded.as_ref().map(|(time, _)| *time) == latest_write
        } else {
            !rival_alive
        };
        let activity = cx.view.activity();
        let mut seen = activity.released(object, &info.finalizer);
        if is_change_ours {
            seen = seen.max(activity.changed(object));
        }
        self.seen = self
            .seen
            .max(seen.map(|tick| cx.view.moment().time_of(tick)));
        self.recorded = self.recorded.take().max(recorded);
    }
}

fn wrote_since(manager: &Manager, object: &Object, deletion: Timestamp) -> bool {
    // Times are in whole seconds, and a controller reacts within the second of the deletion.
    let reacted_at_once =
        manager.time == Some(deletion) && !manager.creator && object.created < manager.time;
    manager.time > Some(deletion) || reacted_at_once
}

/// Whether a manager's write is better put down to Kubernetes or to a rival's controller.
fn is_somebody_else(
    manager: &Manager,
    info: &FinalizerInfo,
    rivals: &[FinalizerInfo],
    rival_alive: bool,
) -> bool {
    if is_control_plane_or_us(&manager.name) {
        return true;
    }
    if points_at(info, manager) {
        return false;
    }
    rival_alive || rivals.iter().any(|rival| points_at(rival, manager))
}

/// Whether the manager added the finalizer, or is named after its domain.
fn points_at(info: &FinalizerInfo, manager: &Manager) -> bool {
    let is_adder = info
        .adder
        .as_ref()
        .is_some_and(|adder| adder.name == manager.name && !adder.creator);
    is_adder
        || info
            .domain
            .as_ref()
            .is_some_and(|domain| domain.is_in(&words(&manager.name)))
}
