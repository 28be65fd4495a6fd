//! Files that users hand us. Every one is decoded and parsed here, so all share the same tolerance and limits.

pub mod desired;
mod source;

pub use source::Source;
