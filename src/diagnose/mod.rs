//! Works out what holds a deletion. Everything here is a pure function of a snapshot, which may ask for more reads.

pub mod audit;
mod awaited;
mod backend;
mod case;
mod causes;
mod changes;
mod conditions;
mod contents;
mod context;
mod controller;
mod deployers;
mod diagnosis;
mod empty;
mod explain;
mod hindrance;
mod hold_back;
mod impact;
mod inquiry;
mod interests;
mod leaks;
pub mod live;
mod namespace;
mod policies;
mod premises;
mod searches;
mod target;
mod teardown;
#[cfg(test)]
mod tests;
mod turnover;
mod volumes;
mod webhooks;

pub use changes::Leftover;
pub use context::{Aim, Choice, Context, Memory, Settings};
pub use diagnosis::Diagnosis;
pub use interests::interests;
pub use target::{diagnose, identify};
