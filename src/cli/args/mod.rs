//! The flags that several commands share, and how their values are parsed and completed.
//!
//! A flag that only one command has is in that command's file, under `commands`.

pub mod candidates;
pub mod connection;
pub mod flags;
pub mod logs;
pub mod output;
pub mod saved;
pub mod selection;
pub mod values;
pub mod writing;
