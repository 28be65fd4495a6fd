//! The version that every catalog and rules file states.

use serde::Deserialize;

/// The `format` field of a catalog or rules file.
#[derive(Deserialize)]
#[serde(try_from = "u32")]
pub(super) struct FormatOne;

impl TryFrom<u32> for FormatOne {
    type Error = String;

    fn try_from(format: u32) -> Result<Self, String> {
        if format == 1 {
            Ok(Self)
        } else {
            Err(format!(
                "format {format} is not one that this release reads (1)"
            ))
        }
    }
}
