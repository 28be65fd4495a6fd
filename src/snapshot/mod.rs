//! What has been read from a cluster, as plain data. A diagnosis sees nothing else, so a saved one replays exactly.
//!
//! `pick` cuts each object down to the fields in use, `Snapshot` holds the results, and a diagnosis reads them through
//! a `View`, which notes what is missing. Sending requests belongs in `cluster`, and judging the answers in `diagnose`.

mod activity;
mod decode;
mod documents;
mod dump;
mod facts;
mod file;
mod identifiers;
mod listing;
mod outside;
mod parsed;
mod pause;
mod pending;
mod pick;
mod pods;
mod read;
mod references;
mod site;
mod store;
mod trail;
mod view;

pub use decode::{Decoder, leading};
pub use listing::{Depth, ListScope, Listing};
pub use outside::is_cloud_id;
pub use pending::{Key, PendingReads, Probe};
pub use pick::{Metadata, pick};
pub use pods::{MADE_BY_WORKLOAD, PodFilter};
pub use read::{Acceptance, List, Presence, Read};
pub use store::{Origin, Snapshot};
pub use trail::Memo;
pub use view::View;
