//! The report, and its forms. Text from a cluster stays text in every one of them.
//!
//! The report's data (`data`), all wording (`words`, `lines`) and the output formats (`render`,
//! `format`) belong here. Deciding what is wrong or what to write does not, and neither does
//! printing: this module returns strings, and `ui` shows them.

mod baseline;
mod comparison;
mod data;
mod finding;
mod format;
mod group_by;
mod groups;
pub mod history;
mod invocation;
pub mod leak_list;
mod lines;
mod owners;
mod phrases;
pub mod proposal;
mod render;
mod rescue;
mod roots;
mod screen;
mod serialize;
mod step;
mod suggest;
mod tally;
mod totals;
mod tree;
pub mod words;

pub use baseline::{AuditScope, Baseline};
pub use data::{Layout, Report};
pub use finding::{FindingReport, Novelty};
pub use format::rescue::render as rescue_screen;
pub use group_by::group_by;
pub use invocation::{Invocation, flag};
pub use lines::{destroy_lines, kept_lines};
pub use phrases::objects_phrase;
pub use render::Format;
pub use rescue::{LostReport, RescueReport};
pub use roots::Root;
pub use screen::{Screen, clip};
pub use serialize::{json, yaml};
pub use step::{Outcome, StepReport};
pub use totals::Totals;
