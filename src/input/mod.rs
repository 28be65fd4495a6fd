//! Files that users hand us. Every one is decoded and parsed here, so all share the same limits and messages.
//!
//! A file has one encoding, told by its byte-order mark, and one parser. What does not fit is an error that names the
//! cause. The one exception is a feature of `--from`, and is kept apart in `dump/pasted.rs`.

pub mod dump;
pub mod helm;
mod source;

pub use source::Source;
