//! What is left in a namespace or of a type: as it is listed, and as the conditions report it.
//!
//! `awaited` adds what a controller waits for. Why an object is stuck is a matter for `causes`.

pub mod awaited;
pub mod conditions;
pub mod contents;
