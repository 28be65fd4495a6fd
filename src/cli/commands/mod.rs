//! One file for each command: its arguments, and one function that runs it.
//!
//! `log leaks` and `log backup` have files of their own. What several commands share is in the folder above.

pub mod apply;
pub mod audit;
pub mod backup;
pub mod completions;
pub mod empty;
pub mod explain;
pub mod fix;
pub mod leaks;
pub mod log;
pub mod rescue;
pub mod restore;
pub mod scan;
pub mod snapshot;
pub mod teardown;
