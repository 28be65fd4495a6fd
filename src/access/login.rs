//! Gets a user's credentials. Logins take turns, and clusters that have the same one share it.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::Mutex;

use super::choice::Endpoint;
use super::kubeconfig::{User, material};
use super::plugin::Plugin;
use super::tls::Identity;
use super::trust::Trust;
use super::wire::basic;
use super::{gcp, oidc};
use crate::error::{Error, Result};
use crate::input::Source;

#[derive(Clone, Default)]
pub(super) struct Credentials {
    /// The value of that header.
    pub authorization: Option<String>,
    pub identity: Option<Identity>,
    pub expires: Option<Timestamp>,
    /// Tells one run of a plugin from another.
    pub serial: usize,
}

impl Credentials {
    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(|end| end <= Timestamp::now())
    }

    pub fn bearer(token: &str) -> Self {
        Self { authorization: Some(format!("Bearer {}", token.trim())), ..Self::default() }
    }
}

/// The screen, which a plugin needs to itself for its prompts.
pub trait Terminal {
    fn lend(&self, context: &str);
    /// What a plugin that failed has printed must stay.
    fn take_back(&self, has_failed: bool);
}

/// How long a login may take.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    /// A person may be at a browser or a prompt.
    Endless,
    Limited(Duration),
    /// The run may be dropped at any moment, so must not prompt, nor spend a refresh token.
    Glance,
}

pub struct Logins {
    terminal: Option<Rc<dyn Terminal>>,
    patience: Patience,
    /// The deadline of a request to an identity provider.
    deadline: Duration,
    /// Each run of a plugin, with its outcome. Whoever logs in holds this.
    turn: Mutex<Vec<(Plugin, Result<Credentials>)>>,
}

/// Gives the terminal back, also when a signal ends a login.
struct Loan<'a> {
    terminal: &'a dyn Terminal,
    has_failed: bool,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.terminal.take_back(self.has_failed);
    }
}

impl Logins {
    pub fn new(terminal: Option<Rc<dyn Terminal>>, patience: Patience, deadline: Duration) -> Self {
        Self { terminal, patience, deadline, turn: Mutex::default() }
    }

    pub(super) async fn credentials(
        &self,
        endpoint: &Endpoint,
        trust: &Trust,
        stale: Option<&Credentials>,
    ) -> Result<Credentials> {
        let user = &endpoint.user;
        let identity = identity(user)?;
        let credentials = match (token(user)?, &user.username, &user.auth_provider, &user.exec) {
            (Some(token), ..) => Credentials::bearer(&token),
            (_, Some(name), ..) => Credentials {
                authorization: Some(basic(name, user.password.as_deref().unwrap_or_default())),
                ..Credentials::default()
            },
            (_, _, Some(provider), _) => {
                let _turn = self.turn.lock().await;
                match provider.name.as_str() {
                    "oidc" => {
                        oidc::log_in(
                            provider,
                            endpoint.store.as_ref().filter(|_| self.patience != Patience::Glance),
                            self.deadline,
                        )
                        .await?
                    }
                    "gcp" => gcp::log_in(provider, self.deadline).await?,
                    other => {
                        return Err(Error::new(format!(
                            "the auth-provider \"{other}\" is not supported, nor by kubectl"
                        ))
                        .hint("use a credential plugin; for Azure, run `kubelogin convert-kubeconfig`"));
                    }
                }
            }
            (.., Some(exec)) if identity.is_none() => {
                return self.run(Plugin::new(exec, &endpoint.cluster, trust), endpoint, stale).await;
            }
            _ => Credentials::default(),
        };
        Ok(Credentials { identity, ..credentials })
    }

    async fn run(&self, plugin: Plugin, endpoint: &Endpoint, stale: Option<&Credentials>) -> Result<Credentials> {
        let mut runs = self.turn.lock().await;
        let is_current = |credentials: &Credentials| {
            stale.is_none_or(|stale| stale.serial != credentials.serial) && !credentials.has_expired()
        };
        match runs.iter().rfind(|(known, _)| *known == plugin).map(|(_, outcome)| outcome) {
            Some(Ok(credentials)) if is_current(credentials) => return Ok(credentials.clone()),
            // Whoever declined a login is not asked again for each cluster.
            Some(Err(error)) if stale.is_none() => return Err(error.clone()),
            _ => {}
        }
        let mut loan = self.terminal.as_deref().map(|terminal| {
            terminal.lend(endpoint.id.context.as_deref().unwrap_or("the cluster"));
            Loan { terminal, has_failed: true }
        });
        let outcome =
            plugin.run(self.patience).await.map(|credentials| Credentials { serial: runs.len(), ..credentials });
        loan.iter_mut().for_each(|loan| loan.has_failed = outcome.is_err());
        runs.push((plugin, outcome.clone()));
        outcome
    }
}

/// The file wins while it can be read.
fn token(user: &User) -> Result<Option<String>> {
    let read = |path: &Path| {
        let source = Source::read(path).map_err(|error| error.hint("correct the kubeconfig's tokenFile"))?;
        if source.text.trim().is_empty() {
            Err(source.error("it holds no token").hint("log in again"))
        } else {
            Ok(source.text)
        }
    };
    match user.token_file.as_deref().map(read) {
        Some(Err(_)) | None if user.token.is_some() => Ok(user.token.clone()),
        read => read.transpose(),
    }
}

fn identity(user: &User) -> Result<Option<Identity>> {
    let Some(certificate) =
        material("client-certificate", user.client_certificate_data.as_deref(), user.client_certificate.as_deref())?
    else {
        return Ok(None);
    };
    let key = material("client-key", user.client_key_data.as_deref(), user.client_key.as_deref())?;
    let key = key.ok_or_else(|| Error::new("there is a client certificate, but no key").hint("pass --client-key"))?;
    Ok(Some(Identity { certificate, key }))
}
