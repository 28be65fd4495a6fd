//! `other`: a failure that no other cause explains.

use crate::diagnose::cached_context::CachedContext;
use crate::model::{Failure, FailureKind, Finding, Object, Operation, Outlook, Problem, Speaker};

/// The server refused a write.
pub fn refused(object: &Object, operation: &Operation, failure: &Failure) -> Finding {
    let problem = match failure.kind {
        FailureKind::Forbidden => Problem::Forbidden(operation.clone()),
        FailureKind::TooLarge => Problem::TooLarge,
        _ => Problem::Refused,
    };
    Finding::new(problem, &object.id, "refused").quoting(Speaker::Server, failure)
}

/// A deleting object that nothing seems to hold.
pub fn lingering(cx: &CachedContext, object: &Object) -> Finding {
    if cx.within_grace(object) {
        return Finding::new(Problem::BeingDeleted, &object.id, "")
            .outlook(Outlook::Until(cx.grace_end(object)));
    }
    Finding::new(Problem::Lingering, &object.id, "lingering")
}
