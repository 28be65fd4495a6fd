//! Logs a user in. kube's layers are given only the outcome.
//!
//! kube would run a plugin three times at the start, with no terminal of its own and never after a 401. It would also lose
//! the new refresh token of an OIDC login, and so log kubectl out.

mod credentials;
mod exec;
mod login;
mod oidc;
mod token_store;

pub(super) use credentials::{Authorization, Credentials};
pub use exec::LoginTimeout;
pub use login::{Logins, Terminal};
