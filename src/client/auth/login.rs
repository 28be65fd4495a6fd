//! Chooses among a user's credentials. Logins take turns, and clusters that have the same one share it.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use kube::config::{AuthInfo, AuthProviderConfig};
use secrecy::ExposeSecret;
use tokio::sync::Mutex;

use super::credentials::{Authorization, Credentials};
use super::exec::{LoginTimeout, Plugin};
use super::oidc;
use super::token_store::TokenStore;
use crate::client::config::{Endpoint, data_or_file};
use crate::client::tls::Identity;
use crate::error::{Error, Result};
use crate::input::Source;

/// The screen, which a plugin needs to itself for its prompts.
pub trait Terminal {
    fn lend(&self, context: &str);
    /// What a plugin that failed has printed must stay.
    fn take_back(&self, has_failed: bool);
}

/// The logins of one run, to all its clusters.
pub struct Logins {
    terminal: Option<Rc<dyn Terminal>>,
    timeout: LoginTimeout,
    /// The deadline of a request to an identity provider.
    deadline: Duration,
    /// Each run of a plugin, with its outcome. Whoever logs in holds this lock.
    plugin_runs: Mutex<Vec<(Plugin, Result<Credentials>)>>,
}

/// Gives the terminal back, also when a signal ends a login.
struct TerminalGuard<'a> {
    terminal: &'a dyn Terminal,
    has_failed: bool,
}

impl Drop for TerminalGuard<'_> {
    fn drop(&mut self) {
        self.terminal.take_back(self.has_failed);
    }
}

impl Logins {
    pub fn new(
        terminal: Option<Rc<dyn Terminal>>,
        timeout: LoginTimeout,
        deadline: Duration,
    ) -> Self {
        Self {
            terminal,
            timeout,
            deadline,
            plugin_runs: Mutex::default(),
        }
    }

    pub(in crate::client) fn deadline(&self) -> Duration {
        self.deadline
    }

    /// The first that the user has of a token, a password, an auth-provider and a plugin, beside any client certificate.
    /// `stale` are those that have expired or were rejected.
    pub(in crate::client) async fn credentials(
        &self,
        endpoint: &Endpoint,
        stale: Option<&Credentials>,
    ) -> Result<Credentials> {
        let user = &endpoint.user;
        let identity = identity(user)?;
        let credentials = if let Some(token) = token(user)? {
            Credentials::bearer(&token)
        } else if let Some(name) = &user.username {
            let password = user
                .password
                .as_ref()
                .map_or("", |password| password.expose_secret());
            Credentials::of(Authorization::Basic(name.clone(), password.into()))
        } else if let Some(provider) = &user.auth_provider {
            self.ask_provider(provider, endpoint).await?
        } else if let Some(exec) = &user.exec
            && identity.is_none()
        {
            return self
                .ask_plugin(Plugin::new(exec, &endpoint.cluster)?, endpoint, stale)
                .await;
        } else {
            Credentials::default()
        };
        Ok(Credentials {
            identity,
            ..credentials
        })
    }

    async fn ask_provider(
        &self,
        provider: &AuthProviderConfig,
        endpoint: &Endpoint,
    ) -> Result<Credentials> {
        match provider.name.as_str() {
            "oidc" => {
                let _turn = self.plugin_runs.lock().await;
                let store = match (endpoint.user_entry.clone(), self.timeout) {
                    (None, _) | (_, LoginTimeout::Completion) => None,
                    (Some((file, user)), _) => Some(TokenStore { file, user }),
                };
                oidc::log_in(provider, store, self.deadline).await
            }
            "gcp" => Ok(gcp(provider)),
            other => Err(Error::new(format!(
                "the auth-provider \"{other}\" is not supported, nor by kubectl"
            ))
            .hint("use a credential plugin; for Azure, run `kubelogin convert-kubeconfig`")),
        }
    }

    async fn ask_plugin(
        &self,
        plugin: Plugin,
        endpoint: &Endpoint,
        stale: Option<&Credentials>,
    ) -> Result<Credentials> {
        let mut runs = self.plugin_runs.lock().await;
        if let Some((_, last)) = runs.iter().rfind(|(known, _)| *known == plugin) {
            let is_reusable = match last {
                Ok(last) => {
                    !last.has_expired() && stale.is_none_or(|stale| stale.serial != last.serial)
                }
                // Whoever declined a login is not asked again for each cluster.
                Err(_) => stale.is_none(),
            };
            if is_reusable {
                return last.clone();
            }
        }
        let mut guard = None;
        if let Some(terminal) = self.terminal.as_deref() {
            terminal.lend(endpoint.id.context.as_deref().unwrap_or("the cluster"));
            guard = Some(TerminalGuard {
                terminal,
                has_failed: true,
            });
        }
        let outcome = plugin
            .run(self.timeout)
            .await
            .map(|credentials| Credentials {
                serial: runs.len(),
                ..credentials
            });
        if let Some(guard) = &mut guard {
            guard.has_failed = outcome.is_err();
        }
        runs.push((plugin, outcome.clone()));
        outcome
    }
}

/// kube is told of no expiry. It would renew the token while it sends a request, and so send a write after its time.
fn gcp(provider: &AuthProviderConfig) -> Credentials {
    let mut provider = provider.clone();
    provider.config.remove("expiry-key");
    let saved = provider.config.remove("access-token");
    let expires = provider
        .config
        .remove("expiry")
        .and_then(|time| time.parse().ok());
    if let Some(token) = saved
        && expires.is_some_and(|end| end > jiff::Timestamp::now())
        && !provider.config.contains_key("id-token")
    {
        return Credentials {
            expires,
            ..Credentials::bearer(&token)
        };
    }
    Credentials::of(Authorization::Gcp(provider))
}

/// As in kubectl, and unlike in kube, the file wins while it can be read.
fn token(user: &AuthInfo) -> Result<Option<String>> {
    let inline = user
        .token
        .as_ref()
        .map(|token| token.expose_secret().to_owned());
    match user.token_file.as_deref().map(read_token) {
        Some(Ok(token)) => Ok(Some(token)),
        Some(Err(error)) if inline.is_none() => Err(error),
        Some(Err(_)) | None => Ok(inline),
    }
}

fn read_token(path: &str) -> Result<String> {
    let source = Source::read(Path::new(path))
        .map_err(|error| error.hint("correct the kubeconfig's tokenFile"))?;
    if source.text.trim().is_empty() {
        return Err(source.error("it holds no token").hint("log in again"));
    }
    Ok(source.text)
}

fn identity(user: &AuthInfo) -> Result<Option<Identity>> {
    let (data, file) = (
        user.client_certificate_data.as_deref(),
        user.client_certificate.as_deref(),
    );
    let Some(certificate) = data_or_file("client-certificate", data, file)? else {
        return Ok(None);
    };
    let data = user
        .client_key_data
        .as_ref()
        .map(ExposeSecret::expose_secret);
    match data_or_file("client-key", data, user.client_key.as_deref())? {
        Some(key) => Ok(Some(Identity { certificate, key })),
        None => {
            Err(Error::new("there is a client certificate, but no key").hint("pass --client-key"))
        }
    }
}
