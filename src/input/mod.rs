//! Files that users hand us. Every one is decoded and parsed here, so all share the same tolerance and limits.

pub mod desired;
mod helmsman;
mod source;

pub use source::Source;
