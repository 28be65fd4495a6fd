//! From a kubeconfig and kubectl's flags to a `kube::Client`, by client-go's rules.
//!
//! The parts are kube's: its kubeconfig types, `Config`, layers and `Client`. We put them together ourselves, because
//! `Client::try_default` falls back to the pod's cluster, runs a plugin three times, and sends a write again after a 503
//! or 504. Each file here says what kube cannot do for it. Nothing in this module retries a request.

mod auth;
mod config;
mod connector;
mod layers;
mod proxy;
mod tls;
mod verifier;

pub use auth::{LoginTimeout, Logins, Terminal};
pub use config::{ConfigOverrides, Endpoint, Kubeconfigs, known_names, telling_file};
pub use layers::Client;
