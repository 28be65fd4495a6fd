//! Which server a run talks to, and as whom: the kubeconfig files, with the flags laid over them.

mod load;
mod overrides;

pub(super) use load::data_or_file;
pub use load::{Kubeconfigs, known_names, parse_lax, telling_file};
pub use overrides::{ConfigOverrides, Endpoint};
