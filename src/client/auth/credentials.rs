//! The outcome of a login.

use jiff::Timestamp;
use kube::config::AuthProviderConfig;

use crate::client::tls::Identity;

/// What goes into the `Authorization` header.
#[derive(Clone)]
pub enum Authorization {
    Bearer(String),
    /// A user and a password.
    Basic(String, String),
    /// The token of the `gcp` auth-provider, which kube gets.
    Gcp(AuthProviderConfig),
}

/// All that says who we are to a server.
#[derive(Clone, Default)]
pub struct Credentials {
    pub authorization: Option<Authorization>,
    pub identity: Option<Identity>,
    pub expires: Option<Timestamp>,
    /// Tells one run of a plugin from another.
    pub serial: usize,
}

impl Credentials {
    pub fn of(authorization: Authorization) -> Self {
        Self {
            authorization: Some(authorization),
            ..Self::default()
        }
    }

    pub fn bearer(token: &str) -> Self {
        Self::of(Authorization::Bearer(token.trim().into()))
    }

    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|end| end <= Timestamp::now())
    }
}
