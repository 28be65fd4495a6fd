//! A reply's content, unpacked and handed on as it arrives.

use std::io::Write;

use flate2::write::GzDecoder;
use http_body_util::BodyExt;
use hyper::body::Incoming;

use crate::error::with_sources;
use crate::model::{Failure, FailureKind};

/// Takes the content of a reply piece by piece.
pub trait Sink {
    /// Drops what an earlier try of the same request gave.
    fn restart(&mut self);
    fn take(&mut self, bytes: &[u8]) -> Result<(), Failure>;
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

/// Gzip can swell a thousandfold, so this little is unpacked at a time.
const PACKED: usize = 4 << 10;

/// No text begins with this. It is surer than the header, which a proxy may drop, or keep after unpacking.
const GZIP_MARK: u8 = 0x1f;

pub async fn pour(mut body: Incoming, sink: &mut dyn Sink) -> Result<(), Failure> {
    let broken = |error: &dyn std::error::Error| Failure::new(FailureKind::NoAnswer, with_sources(error));
    let mut unpacker = None;
    sink.restart();
    while let Some(frame) = body.frame().await {
        let Ok(bytes) = frame.map_err(|error| broken(&error))?.into_data() else { continue };
        let Some(&first) = bytes.first() else { continue };
        let Some(gzip) = unpacker.get_or_insert_with(|| (first == GZIP_MARK).then(|| GzDecoder::new(Vec::new())))
        else {
            sink.take(&bytes)?;
            continue;
        };
        for piece in bytes.chunks(PACKED) {
            gzip.write_all(piece).map_err(|error| broken(&error))?;
            sink.take(gzip.get_ref())?;
            gzip.get_mut().clear();
        }
        // Unpacking takes longer than receiving, and a signal must be heard meanwhile.
        tokio::task::yield_now().await;
    }
    unpacker.flatten().map_or(Ok(()), |gzip| sink.take(&gzip.finish().map_err(|error| broken(&error))?))
}
