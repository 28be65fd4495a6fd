//! One file or folder for each `-o FORMAT` that is not the report's plain data.
//!
//! Layout and escaping belong here. A sentence or a line that several formats share does not: it
//! is in `words` or `lines`.

pub mod csv;
pub mod fleet;
pub mod html;
pub mod markdown;
pub mod names;
pub mod prometheus;
pub mod rescue;
mod steps;
pub mod table;
