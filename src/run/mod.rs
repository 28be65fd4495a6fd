//! The shell around the pure stages: it reads, asks, writes and waits as it is told.

mod absentees;
mod board;
mod clock;
mod conclusion;
mod driver;
mod exceptions;
mod ledger;
mod logs;
mod narrator;
mod outcome;
mod session;
mod targets;

pub use absentees::absentees;
pub use clock::{Clock, runtime};
pub use conclusion::Terms;
pub use driver::Driver;
pub use exceptions::exceptions;
pub use logs::quote_logs;
pub use outcome::{Resume, mend, publish, verdict};
pub use session::{Person, Session};
pub use targets::{Named, Resolved, Selection};
