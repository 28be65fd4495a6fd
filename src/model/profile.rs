//! The columns of the table in `Action::profile`, and the rows that its actions start from.

use super::allowance::Allowance;
use super::change::ChangeKind;
use super::object_ref::ObjectRef;
use super::operation::Operation;

/// How much is read anew when a repair looks again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refresh {
    /// The targets, and the types that were found in them.
    Targets,
    /// Also webhooks, APIs and volumes. The controllers that were found are followed, and no others looked for.
    Machinery,
    /// Also all that could show a controller.
    Evidence,
    Everything,
}

/// The allowance that an action takes, besides those for what it leaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Nothing,
    Allowance(Allowance),
    /// Whichever fits the verdict on the controller that it overrules.
    ByVerdict,
    /// This one stands for all the others.
    Only(Allowance),
}

/// How a run treats an action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Class<'a> {
    /// It comes with any repair of its target, and changes nothing that matters.
    Nudge,
    Repair,
    /// It is agreed to together with the rest of a teardown.
    Teardown,
    /// The same, and it stops a deployer from deleting anything.
    HoldBack,
    /// It must be taken back, at the latest when this namespace has gone.
    Temporary(ChangeKind, Option<&'a ObjectRef>),
    /// It deals with a temporary change, so goes first, and no protection forbids it.
    Upkeep,
}

/// What a write on a Namespace can do to the objects that are still in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strands {
    Never,
    /// Only if `kubernetes` has already left its `spec`.
    IfUnguarded,
    UnlessEmpty,
}

/// One row of the table of actions: what an action needs, and how a run treats it.
pub struct Profile<'a> {
    /// What it does, to be followed by the objects that it does it to.
    pub says: String,
    pub needs: Need,
    pub class: Class<'a>,
    /// How much must have been read just before it.
    pub reads: Refresh,
    /// What admission sees, where a refusal tells the next diagnosis something.
    pub operation: Option<Operation>,
    pub finalizer: Option<&'a str>,
    pub strands: Strands,
    /// Whether `log backup` offers to bring its object back.
    pub restorable: bool,
    /// It may cure a refusal by admission or for a missing namespace.
    pub cures: bool,
}

impl<'a> Profile<'a> {
    /// The row that all others start from.
    pub(super) fn repair(says: &str, needs: Need) -> Self {
        Self {
            says: says.into(),
            needs,
            class: Class::Repair,
            reads: Refresh::Evidence,
            operation: None,
            finalizer: None,
            strands: Strands::Never,
            restorable: true,
            cures: false,
        }
    }

    pub(super) fn delete(says: &str, needs: Need) -> Self {
        Self {
            operation: Some(Operation::Delete),
            ..Self::repair(says, needs)
        }
    }

    /// A write to a namespace's `finalize` subresource.
    pub(super) fn finalize(says: &str, needs: Need) -> Self {
        Self {
            operation: Some(Operation::Finalize),
            ..Self::repair(says, needs)
        }
    }

    /// The removal of one entry of `metadata.finalizers`.
    pub(super) fn release(finalizer: &'a str, needs: Need) -> Self {
        Self {
            operation: Some(Operation::Release(finalizer.into())),
            finalizer: Some(finalizer),
            ..Self::repair(&format!("remove finalizer {finalizer} from"), needs)
        }
    }

    /// A change that leaves its object in place, so that there is nothing to bring back.
    pub(super) fn unrestorable(says: &str, needs: Need, class: Class<'a>) -> Self {
        Self {
            class,
            restorable: false,
            ..Self::repair(says, needs)
        }
    }

    /// A write that deals with a temporary change.
    pub(super) fn upkeep(says: &str) -> Self {
        Self {
            reads: Refresh::Targets,
            ..Self::unrestorable(says, Need::Nothing, Class::Upkeep)
        }
    }

    /// A deletion that the command itself asks for.
    pub(super) fn teardown(says: &str) -> Self {
        Self {
            class: Class::Teardown,
            reads: Refresh::Everything,
            ..Self::delete(says, Need::Nothing)
        }
    }
}
