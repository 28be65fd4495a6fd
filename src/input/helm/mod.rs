//! What `audit --desired` is given: the Helm releases that should exist.
//!
//! This reads the files, and refuses a doubtful one, since a release that it misses would look untracked. Comparing
//! them with a cluster belongs in `diagnose`.

mod desired;
mod files;
mod helmsman;

pub use desired::{Desired, Setting};
