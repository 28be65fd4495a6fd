//! What `--from` is given, before any of it is an object: folders, archives, and text from a terminal.

pub mod describe;
pub mod pasted;
mod unpack;

pub use unpack::{Unpacked, unpack};
