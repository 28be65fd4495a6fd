//! The decisions of a writing run, with no I/O and no clock of its own.
//!
//! [`next`] says what to do from the state, the latest observation and the time. Whoever does it
//! tells [`record`] what came of it, and nothing else changes the state. When to read, ask, write,
//! wait or stop is decided here. Which steps there are is for `plan`, and carrying them out is for
//! `run` and `execute`.

mod consent;
mod last_pass;
mod messages;
mod next;
mod question;
mod record;
mod record_write;
pub mod rescue;
mod state;
#[cfg(test)]
mod tests;

pub use consent::{Consent, Mode};
pub use messages::{
    Answer, Awaited, Batch, Dispatch, Ending, Next, Objection, Observation, Pause, Proposal,
    Question, Reply, Skip, WriteOutcome,
};
pub use next::next;
pub use record::record;
pub use state::{RunOptions, State};
