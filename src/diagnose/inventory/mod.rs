//! What is left in a namespace or of a type: as it is listed, and as the conditions report it.

pub mod awaited;
pub mod conditions;
pub mod contents;
