//! The shell around the pure stages: it reads, asks, writes and waits as it is told.

mod clock;
mod conclusion;
mod driver;
mod exceptions;
mod logs;
mod not_found;
mod outcome;
mod progress_log;
mod results;
mod session;
mod targets;

pub use clock::{Clock, runtime};
pub use conclusion::Terms;
pub use driver::Driver;
pub use exceptions::exceptions;
pub use logs::quote_logs;
pub use not_found::not_found_notes;
pub use outcome::{Resume, manual_command, publish, verdict};
pub use session::{Interaction, Session};
pub use targets::{Named, Resolved, Selection};
