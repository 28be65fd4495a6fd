//! The sentences for what a diagnosis found. They hold no ages, so a snapshot reads as the live cluster did.

mod emptying;
mod evidence;
mod problem;
mod step;

pub use emptying::kept;
pub use evidence::evidence;
pub use problem::{advice, summary};
pub use step::{action, consent, likeness, reasons, refusal, skip, step};
