//! What is left in a namespace or of a type: as it is listed, and as the conditions report it.
//!
//! These files only read. Why an object is stuck is a matter for `causes`.

pub mod conditions;
pub mod contents;
