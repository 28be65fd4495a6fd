//! The only module that changes a cluster. Each write is read afresh, backed up and recorded, and only then sent.
//!
//! `requests` and `changes` build a step's request from its object as it is now, `copies` reads what
//! else is backed up, and `executor` has it all recorded and sends it. A step may be skipped here at
//! the last moment, but which steps run, and when, is for `plan` and `engine`.

mod changes;
mod copies;
mod dry_run;
mod executor;
mod records;
mod requests;

pub use dry_run::try_dry_run;
pub use executor::Executor;
