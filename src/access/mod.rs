//! From a kubeconfig and kubectl's flags to an HTTP client, by client-go's rules. Nothing falls back to another cluster.

mod choice;
mod client;
mod gcp;
mod kubeconfig;
mod login;
mod oidc;
mod p521;
mod plugin;
mod proxy;
mod tls;
mod token_store;
mod trust;
mod wire;

pub use choice::{Choice, Endpoint};
pub use client::Client;
pub use kubeconfig::{Kubeconfig, offer, telling_file};
pub use login::{Logins, Patience, Terminal};
