//! The reports of many clusters as one: a row for each cluster, and each cause once.
//!
//! Merging the reports belongs here, with the two layouts that only a fleet has. The other formats
//! take several reports by themselves.

mod causes;
pub mod markdown;
mod overview;
pub mod table;

pub use causes::{Shared, all_shared, remarks};
pub use overview::{grid, headline};
