//! What a controller has done and said on the objects themselves.

use jiff::Timestamp;

use super::finalizer_info::FinalizerInfo;
use super::names::{
    words, {self},
};
use crate::diagnose::context::Context;
use crate::model::resource::EVENTS;
use crate::model::{Evidence, Manager, Object, Speaker};
use crate::snapshot::Depth;

/// Errors that show that a controller cannot finish, however long it is given.
const HOPELESS: [&str; 8] = [
    "because it is being terminated",
    "namespaceterminating",
    "is forbidden",
    "unauthorized",
    "accessdenied",
    "access denied",
    "no credentials",
    "invalid credentials",
];

/// How a status says that a cleanup has begun.
const UNDER_WAY: [&str; 11] = [
    "deleting",
    "terminating",
    "deprovisioning",
    "destroying",
    "draining",
    "finalizing",
    "uninstalling",
    "decommissioning",
    "being deleted",
    "shutting down",
    "in progress",
];

/// How it says that a cleanup is getting nowhere.
const TROUBLE: [&str; 10] = [
    "error",
    "fail",
    "cannot",
    "could not",
    "unable",
    "denied",
    "refused",
    "timeout",
    "blocked",
    "stalled",
];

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
        clues: &FinalizerInfo,
        rivals: &[FinalizerInfo],
        rival_alive: bool,
    ) {
        let Some(since) = object.deleting_since() else {
            return;
        };
        let points_at = |clues: &FinalizerInfo, manager: &Manager| {
            clues
                .adder
                .as_ref()
                .is_some_and(|adder| adder.name == manager.name && !adder.creator)
                || clues
                    .domain
                    .as_ref()
                    .is_some_and(|domain| domain.is_in(&words(&manager.name)))
        };
        let explained = |manager: &Manager| {
            names::is_control_plane_or_us(&manager.name)
                || (!points_at(clues, manager)
                    && (rival_alive || rivals.iter().any(|rival| points_at(rival, manager))))
        };
        // Times are in whole seconds, and a controller reacts within the second of the deletion.
        let is_later = |m: &&Manager| {
            m.time > Some(since) || (m.time == Some(since) && !m.creator && object.created < m.time)
        };
        let later: Vec<&Manager> = object
            .managers
            .iter()
            .filter(is_later)
            .filter(|m| m.name != "unwedge")
            .collect();
        let unexplained = later.iter().filter(|manager| !explained(manager));
        let recorded = unexplained
            .filter_map(|manager| Some((manager.time?, manager.name.clone())))
            .max();
        // Not every write leaves its time, so a change with no known author counts unless a rival is at work.
        let latest = later.iter().filter_map(|manager| manager.time).max();
        let ours_to_count = if latest.is_some() {
            recorded.as_ref().map(|(time, _)| *time) == latest
        } else {
            !rival_alive
        };
        let activity = cx.view.activity();
        let changed = activity.changed(object).filter(|_| ours_to_count);
        let seen = changed.max(activity.released(object, &clues.finalizer));
        self.seen = self
            .seen
            .max(seen.map(|tick| cx.view.moment().time_of(tick)));
        self.recorded = self.recorded.take().max(recorded);
    }
}

/// What the object's conditions and Events say is wrong. A Terminating namespace refuses Events, so none proves nothing.
pub fn complaints(cx: &Context, object: &Object) -> Vec<Evidence> {
    let bad_when_true = |name: &str| {
        [
            "Stalled", "Error", "Fail", "Degraded", "Terminal", "Blocked",
        ]
        .iter()
        .any(|word| name.contains(word))
    };
    let mut lines: Vec<Evidence> = object
        .conditions
        .iter()
        .filter(|c| {
            !c.message.is_empty() && object.spec_finalizers().is_none() && object.pod().is_none()
        })
        .filter(|c| {
            c.status
                == if bad_when_true(&c.name) {
                    "True"
                } else {
                    "False"
                }
        })
        .map(|condition| {
            Evidence::Quote(
                Speaker::Condition(condition.name.clone()),
                condition.message.clone(),
            )
        })
        .collect();
    let events = cx.view.ignoring_gaps(|| {
        cx.view.list(
            &EVENTS,
            Some(object.id.ns().unwrap_or("default")),
            Depth::Full,
        )
    });
    let warnings = events
        .allow_partial()
        .iter()
        .filter_map(Object::event)
        .filter(|event| {
            event.warning
                && event.about == object.id.uid
                && event
                    .time
                    .is_none_or(|time| Some(time) >= object.deleting_since())
        });
    lines.extend(warnings.max_by_key(|event| event.time).map(|event| {
        Evidence::Quote(
            Speaker::Event,
            format!("{}: {}", event.reason, event.message),
        )
    }));
    lines
}

/// What an object's status says of a cleanup that is under way, unless one of its complaints says that it fails.
pub fn progress(object: &Object, complaints: &[Evidence]) -> Option<Evidence> {
    let has =
        |text: &str, words: &[&str]| words.iter().any(|word| text.to_lowercase().contains(word));
    let is_trouble = |complaint: &Evidence| match complaint {
        Evidence::Quote(Speaker::Condition(name), words) => {
            has(name, &TROUBLE) || has(words, &TROUBLE)
        }
        _ => true,
    };
    let conditions = object.conditions.iter().flat_map(|condition| {
        let name = Some(&condition.name).filter(|_| condition.status == "True");
        [&condition.reason, &condition.message]
            .into_iter()
            .chain(name)
    });
    let says_so = |text: &&String| has(text, &UNDER_WAY) && !has(text, &TROUBLE);
    let state = object.state.iter().chain(conditions).find(says_so)?;
    (!complaints.iter().any(is_trouble)).then(|| Evidence::ReportsProgress(state.clone()))
}

pub fn is_hopeless(complaint: &str) -> bool {
    let text = complaint.to_lowercase();
    let lost = |what: &str| text.contains(what) && text.contains("not found");
    HOPELESS.iter().any(|sign| text.contains(sign))
        || lost("secret")
        || lost("serviceaccount")
        || lost("credential")
}

#[cfg(test)]
mod tests {
    use super::is_hopeless;

    #[test]
    fn lost_rights_and_credentials_are_hopeless_and_slowness_is_not() {
        assert!(is_hopeless(
            "unable to create new content in namespace a because it is being terminated"
        ));
        assert!(is_hopeless("Secret \"cloud\" not found"));
        assert!(!is_hopeless("waiting for the database to shut down"));
        assert!(!is_hopeless("dial tcp: i/o timeout"));
    }
}
