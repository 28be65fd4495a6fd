//! What `audit --desired` is given: the Helm releases that should exist.

mod desired;
mod files;
mod helmsman;

pub use desired::{Desired, Setting};
