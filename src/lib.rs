//! The internals of the `unwedge` command. Nothing here is a public API, and any of it may change.
//!
//! ```text
//! cluster or file → snapshot → graph, diagnose → plan → engine: look | ask | write | wait | done → execute → journal, the write
//!                       ↑                  └── what else to read        └→ report
//! ```
#![doc(hidden)]
#![cfg_attr(
    not(test),
    deny(
        clippy::unwrap_used,
        clippy::expect_used,
        clippy::panic,
        clippy::print_stdout,
        clippy::print_stderr
    )
)]

mod catalog;
pub mod cli;
mod client;
mod cloud;
mod cluster;
mod diagnose;
mod engine;
mod error;
mod execute;
mod graph;
mod input;
mod journal;
mod model;
mod plan;
mod report;
mod run;
mod snapshot;
#[cfg(test)]
mod testing;
pub mod ui;

/// Property tests are quick and repeatable.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
