//! The flags that several commands share, and how their values are parsed and completed.

pub mod candidates;
pub mod connection;
pub mod flags;
pub mod output;
pub mod selection;
pub mod values;
pub mod writing;
