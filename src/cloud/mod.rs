//! Follows a leak into its cloud: which thing it is there, the commands that find and delete it, and whether it exists.
//!
//! `locate` matches a leak with the catalog's lookups, `answer` reads what a CLI said, and `check` runs the user's own
//! CLIs. Only a question is ever run. A command that deletes is text for a person.

mod answer;
mod check;
mod locate;
mod node;
#[cfg(test)]
mod tests;

pub use check::{Check, Checker, Existence};
pub use locate::{Located, Locator};
