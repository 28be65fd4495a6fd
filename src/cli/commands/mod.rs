//! One file for each command: its arguments, and one function that runs it.

pub mod apply;
pub mod audit;
pub mod completions;
pub mod empty;
pub mod explain;
pub mod fix;
pub mod leaks;
pub mod log;
pub mod restore;
pub mod scan;
pub mod snapshot;
pub mod teardown;
