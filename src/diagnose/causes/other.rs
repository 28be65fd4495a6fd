//! `other`: a failure that no other cause explains.

use crate::diagnose::Context;
use crate::model::{Cause, Failure, FailureKind, Finding, Object, Outlook};

/// The server refused a write.
pub fn refused(object: &Object, failure: &Failure) -> Finding {
    let (summary, advice) = match failure.kind {
        FailureKind::Forbidden => ("you may not change it", "Run again as a user who may."),
        _ => ("the server refuses to change it", "Deal with what the server says, then run again."),
    };
    Finding::new(Cause::Other, &object.id, "refused", summary)
        .evidence([format!("The server says: {failure}")])
        .advice(advice)
}

/// A deleting object that nothing seems to hold.
pub fn lingering(cx: &Context, object: &Object) -> Finding {
    if cx.within_grace(object) {
        return Finding::new(Cause::Waiting, &object.id, "", "is being deleted")
            .outlook(Outlook::Until(cx.grace_end(object)));
    }
    Finding::new(Cause::Other, &object.id, "lingering", "is deleted and has no finalizer, yet is still there")
        .advice("Delete it once more with kubectl. If it stays, look at the server that stores this type.")
}
