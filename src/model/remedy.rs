//! A write that a diagnosis proposes, with whom it is for and what must hold for it to be right.

use std::rc::Rc;

use jiff::Timestamp;

use super::action::Action;
use super::impact::Impact;
use super::leak::Leak;
use super::object::Object;
use super::object_ref::ObjectRef;
use super::profile::Class;
use super::target::Target;
use super::time::Tick;

/// Something that is read again just before a write, because a change to it would make the write wrong.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precondition {
    /// This namespace is the one that was diagnosed, and may be changed.
    Namespace(String),
    /// No Lease and no new workload shows a controller.
    NoController,
    /// This workload or pod, which may be a controller, is as it was.
    Match(ObjectRef),
    /// This node's kubelet is not heard from.
    Node(String),
}

/// Why nothing may be written in or for a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bar {
    Protected,
    Unreadable,
    /// The selector that chose it no longer matches.
    Unselected,
}

/// How a precondition stood when it was last read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreconditionState {
    Holds(Tick),
    Barred(Bar),
    /// It has changed since the diagnosis used it.
    Outdated,
}

/// When a remedy's turn comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Now,
    /// After an earlier stage, or whatever stands in its way.
    Later,
    /// Only once its namespace has been shown empty, so never as it is.
    OnceEmpty,
    /// After the other writes of its repair, which are pointless without it.
    Last,
}

/// The planner decides whether a remedy is allowed, and when.
#[derive(Clone, Debug)]
pub struct Remedy {
    pub action: Action,
    pub object: ObjectRef,
    /// The `resourceVersion` that the diagnosis saw.
    pub seen_version: String,
    /// The manifest or the merge patch of a rescue's write.
    pub body: Option<Rc<serde_json::Value>>,
    /// The targets that it helps.
    pub serves: Vec<Target>,
    pub rests_on: Vec<Precondition>,
    /// What the write would leave behind.
    pub leaks: Vec<Leak>,
    /// What it takes with it.
    pub impacts: Vec<Rc<Impact>>,
    /// It is right only while its object is exactly as it was seen.
    pub is_pinned: bool,
    /// Other objects that the write ends, and that are backed up with it.
    pub also_save: Vec<ObjectRef>,
    pub not_before: Option<Timestamp>,
    /// The part of that wait which is `--grace`, and which a person may cut short.
    pub grace_ends: Option<Timestamp>,
    pub turn: Turn,
    /// Taken if allowed, but never asked for, because the target can go without it.
    pub optional: bool,
    /// Its object becomes a target, so that the run sees its deletion through.
    pub followed: bool,
    /// Its object has an owner, so the garbage collector may yet delete it.
    pub is_owned: bool,
    /// How often it is worth trying while nothing changes.
    pub attempts: u32,
}

impl Remedy {
    pub fn new(action: Action, object: &Object) -> Self {
        Self {
            seen_version: object.resource_version.clone(),
            is_owned: !object.owners.is_empty(),
            ..Self::unseen(action, object.id.clone())
        }
    }

    /// Every remedy starts out resting on the namespaces that it touches.
    pub fn unseen(action: Action, object: ObjectRef) -> Self {
        let touched = match action.profile().class {
            Class::Upkeep => [None, None],
            Class::Temporary(_, namespace) => [
                object.namespace_or_self(),
                namespace.and_then(ObjectRef::namespace_or_self),
            ],
            Class::Nudge | Class::Repair | Class::Teardown | Class::HoldBack => {
                [object.namespace_or_self(), None]
            }
        };
        Self {
            rests_on: touched
                .into_iter()
                .flatten()
                .map(|name| Precondition::Namespace(name.into()))
                .collect(),
            action,
            object,
            seen_version: String::new(),
            body: None,
            serves: Vec::new(),
            leaks: Vec::new(),
            impacts: Vec::new(),
            is_pinned: false,
            also_save: Vec::new(),
            not_before: None,
            grace_ends: None,
            turn: Turn::Now,
            optional: false,
            followed: false,
            is_owned: false,
            attempts: 5,
        }
    }

    pub fn nudge(object: &Object, attempts: u32) -> Self {
        Self {
            attempts,
            ..Self::new(Action::Nudge, object)
        }
    }

    /// What it leaves behind, by a cleanup that it skips or that it makes impossible.
    pub fn all_leaks(&self) -> impl Iterator<Item = &Leak> {
        self.leaks
            .iter()
            .chain(self.impacts.iter().flat_map(|impact| &impact.abandons))
    }

    pub fn leaking(self, leaks: Vec<Leak>) -> Self {
        Self { leaks, ..self }
    }

    pub fn resting_on(mut self, preconditions: impl IntoIterator<Item = Precondition>) -> Self {
        self.rests_on.extend(preconditions);
        self
    }
}

impl Precondition {
    /// What must hold of a target for anything to be done on its behalf.
    pub fn of_target(target: &Target) -> Option<Self> {
        target
            .namespace_or_self()
            .map(|name| Self::Namespace(name.into()))
    }
}
