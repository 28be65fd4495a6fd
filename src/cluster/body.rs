//! A reply's content, handed on as it arrives.

use http_body_util::BodyExt;
use kube::client::Body;

use crate::error::with_sources;
use crate::model::{Failure, FailureKind};

/// Unpacking and decoding take longer than receiving, and a signal must be heard after this many bytes.
const BYTES_PER_TURN: usize = 256 << 10;

/// Takes the content of a reply piece by piece.
pub trait Sink {
    /// Drops what an earlier try of the same request gave.
    fn restart(&mut self);
    fn take(&mut self, bytes: &[u8]) -> Result<(), Failure>;

    /// Whether it has no use for the rest.
    fn has_enough(&self) -> bool {
        false
    }
}

impl Sink for Vec<u8> {
    fn restart(&mut self) {
        self.clear();
    }

    fn take(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.extend_from_slice(bytes);
        Ok(())
    }
}

pub async fn read_body(mut body: Body, sink: &mut dyn Sink) -> Result<(), Failure> {
    sink.restart();
    let mut in_this_turn = 0;
    while !sink.has_enough()
        && let Some(frame) = body.frame().await
    {
        let frame = frame.map_err(|error| {
            let message = with_sources(std::error::Error::source(&error).unwrap_or(&error));
            Failure::new(FailureKind::NoAnswer, message)
        })?;
        let Some(bytes) = frame.data_ref() else {
            continue;
        };
        sink.take(bytes)?;
        in_this_turn += bytes.len();
        if in_this_turn >= BYTES_PER_TURN {
            in_this_turn = 0;
            tokio::task::yield_now().await;
        }
    }
    Ok(())
}

/// The error's own text could quote a Secret, so only its place is told.
pub fn unreadable(error: &serde_json::Error) -> Failure {
    let place = format!("line {}, column {}", error.line(), error.column());
    Failure::new(
        FailureKind::Other,
        format!("the reply is not what Kubernetes sends ({place})"),
    )
}
