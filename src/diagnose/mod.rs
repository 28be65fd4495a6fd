//! Works out what holds a deletion. Everything here is a pure function of a snapshot, which may ask for more reads.
//!
//! `target` is the way in. It hands a Terminating namespace to `namespace` and any other deleting object to `explain`,
//! and those call the `causes`. Reading through the `View` records a wanted read or a gap, so where a read stands in a
//! condition matters. I/O, the choice among repairs (`plan`) and wording (`report`) do not belong here.

mod admission;
pub mod audit;
mod cached_context;
mod causes;
mod changes;
mod context;
mod controller;
mod deployers;
mod diagnosis;
mod empty;
mod explain;
mod hold_back;
mod impact;
mod interests;
mod inventory;
mod leaks;
pub mod live;
mod namespace;
mod node_drivers;
mod nodes;
mod preconditions;
mod provisioners;
mod recreation;
pub mod rescue;
mod search_cache;
mod target;
mod target_diagnosis;
mod teardown;
#[cfg(test)]
mod tests;
mod volumes;

pub use changes::Leftover;
pub use context::{Choice, CommandKind, Context, Memory, Settings};
pub use diagnosis::Diagnosis;
pub use interests::interests;
pub use target::{diagnose, identify};
