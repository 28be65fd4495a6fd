//! Questions that are put to the server as dry runs: would it take this write, and who are we to it?

use std::time::Duration;

use serde_json::json;

use super::objects::ObjectReader;
use super::transport::Transport;
use super::write::{Sending, Write, check_removal};
use crate::model::{Failure, FailureKind, NUDGE_ANNOTATION, Operation};
use crate::snapshot::Probe;

/// A dead catch-all webhook would stall the question, and a name is not worth a longer wait.
const WHO_AM_I_DEADLINE: Duration = Duration::from_secs(2);

/// Tries an operation on an object that has these finalizers.
pub async fn probe(
    transport: &Transport,
    probe: &Probe,
    finalizers: &[String],
) -> Result<(), Failure> {
    let id = &probe.object;
    let write = match &probe.operation {
        Operation::Delete => Some(Write::delete(id)),
        Operation::ForceDelete => Some(Write::delete_within(id, 0)),
        Operation::Release(name) => Write::remove_finalizer(id, finalizers, name),
        Operation::Update => Some(Write::merge(
            id,
            json!({"metadata": {"annotations": {NUDGE_ANNOTATION: "dry run"}}}),
        )),
        Operation::Finalize => {
            let namespace = ObjectReader {
                transport,
                reads_secrets: false,
            }
            .one(id)
            .await?;
            namespace.map(|namespace| Write::finalize(id, namespace))
        }
    };
    let write =
        write.ok_or_else(|| Failure::new(FailureKind::Conflict, "the object has changed"))?;
    let reply = write.send(transport, Sending::DryRun).await?;
    match &probe.operation {
        Operation::Release(name) => check_removal(finalizers, name, &reply),
        _ => Ok(()),
    }
}

/// The name that the server knows us by. Servers before 1.28 do not say.
pub async fn who_am_i(transport: &Transport) -> Option<String> {
    let review = Write::create(
        kube::core::Request::new("/apis/authentication.k8s.io/v1/selfsubjectreviews"),
        json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}),
    );
    let reply = tokio::time::timeout(WHO_AM_I_DEADLINE, review.send(transport, Sending::DryRun))
        .await
        .ok()?
        .ok()?;
    reply["status"]["userInfo"]["username"]
        .as_str()
        .map(Into::into)
}
