//! The shell around the pure stages: it reads, asks, writes and waits as it is told.
//!
//! What needs a cluster, a clock or a signal belongs here: finding the targets, reading until a diagnosis is complete,
//! doing what the engine says, and turning the end of a run into a report and an exit code. What to write is decided in
//! `plan` and `engine`, and flags are parsed in `cli`.

mod clock;
mod conclusion;
mod driver;
mod errors;
mod exceptions;
mod exit_code;
mod logs;
mod next_command;
mod not_found;
mod notes;
mod outcome;
mod progress_log;
pub mod rescue;
mod results;
mod session;
mod targets;

pub use clock::{Clock, runtime};
pub use driver::Driver;
pub use exceptions::exceptions;
pub use exit_code::verdict;
pub use logs::quote_logs;
pub use next_command::{Resume, Terms, manual_command, prefer_reinstalling};
pub use not_found::not_found_notes;
pub use outcome::publish;
pub use session::{Interaction, Session};
pub use targets::{ObjectArg, Resolved, Selection};
