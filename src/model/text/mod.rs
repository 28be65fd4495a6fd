//! Small helpers for text that every stage may use: durations, plurals, and the quoting that keeps a cluster's text
//! from acting as anything else. Whole sentences belong in `report::words`.

mod lists;
mod quoting;
mod time;

pub use lists::{count, plural, shorten, some_of};
pub use quoting::{is_unprintable, printable, shell};
pub use time::{after, age};
