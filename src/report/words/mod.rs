//! The sentences for what a diagnosis found. They hold no ages, so a snapshot reads as the live cluster did.

mod emptying;
mod evidence;
mod problem;
mod several;
mod step;

pub use emptying::kept;
pub use evidence::evidence;
pub use problem::{advice, summary};
pub use several::{summary_of, topic};
pub use step::{action, consent, done, likeness, reasons, refusal, skip, step};
