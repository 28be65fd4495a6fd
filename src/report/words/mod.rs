//! The sentences for what a diagnosis found. They hold no ages, so a snapshot reads as the live
//! cluster did.
//!
//! The wording of problems, evidence and steps belongs here. Layout, wrapping and escaping do not:
//! those are up to each format.

mod api;
mod emptying;
mod evidence;
mod finding;
mod pods;
mod problem;
mod rescue;
mod several;
mod step;
mod verdict;
mod wording;

pub use emptying::kept;
pub use evidence::evidence;
pub use problem::summary;
pub use rescue::{PASS_OVERDUE, chores, identifier, loss};
pub use several::summary_of;
pub use step::{action, consent, done, likeness, reasons, refusal, skip, step};
