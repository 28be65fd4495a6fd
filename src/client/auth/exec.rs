//! Runs a credential plugin.

use std::io::IsTerminal;
use std::process::{Output, Stdio};
use std::time::Duration;

use jiff::Timestamp;
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};

use super::credentials::Credentials;
use crate::client::tls::Identity;
use crate::error::{Error, Result};
use crate::input::Source;

/// How long a login may take.
#[derive(Clone, Copy, PartialEq)]
pub enum LoginTimeout {
    /// A person may be at a browser or a prompt.
    None,
    After(Duration),
    /// The shell is completing a word, and may drop the run at any moment. It must not prompt, nor spend a refresh token.
    Completion,
}

/// A plugin, with what it is told of the cluster.
pub struct Plugin {
    exec: ExecConfig,
    cluster: Option<Value>,
}

/// Two are equal where one run serves both.
impl PartialEq for Plugin {
    fn eq(&self, other: &Self) -> bool {
        self.cluster == other.cluster && json!(self.exec) == json!(other.exec)
    }
}

impl Plugin {
    pub fn new(exec: &ExecConfig, cluster: &Cluster) -> Result<Self> {
        let mut plugin = Self {
            exec: exec.clone(),
            cluster: None,
        };
        if exec.provide_cluster_info {
            let info = ExecAuthCluster::try_from(cluster)
                .map_err(|error| Error::new(error.to_string()))?;
            let info = plugin.cluster.insert(json!(info));
            if cluster.disable_compression == Some(true) {
                info["disable-compression"] = true.into();
            }
        }
        Ok(plugin)
    }

    fn command(&self) -> &str {
        self.exec.command.as_deref().unwrap_or_default()
    }

    fn error(&self, what: &str) -> Error {
        Error::new(format!("the credential plugin `{}` {what}", self.command()))
    }

    pub async fn run(&self, timeout: LoginTimeout) -> Result<Credentials> {
        let output = match timeout {
            LoginTimeout::After(limit) => tokio::time::timeout(limit, self.output(timeout))
                .await
                .map_err(|_| {
                    self.error("did not answer in time")
                        .hint("run it by hand, or raise --request-timeout")
                })??,
            LoginTimeout::None | LoginTimeout::Completion => self.output(timeout).await?,
        };
        if !output.status.success() {
            return Err(self
                .error(&format!("failed ({})", output.status))
                .hint("log in again"));
        }
        parse_reply(output.stdout).ok_or_else(|| {
            self.error("printed no ExecCredential with a token or a certificate and key")
                .hint("run it by hand")
        })
    }

    async fn output(&self, timeout: LoginTimeout) -> Result<Output> {
        let exec = &self.exec;
        let is_silent = timeout == LoginTimeout::Completion;
        let is_interactive = exec.interactive_mode != Some(ExecInteractiveMode::Never)
            && !is_silent
            && std::io::stdin().is_terminal();
        if exec.interactive_mode == Some(ExecInteractiveMode::Always) && !is_interactive {
            return Err(self
                .error("needs a terminal")
                .hint("use other credentials, such as --token"));
        }
        let version = exec.api_version.as_deref().unwrap_or_default();
        let mut request = json!({"apiVersion": version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
        if let Some(cluster) = &self.cluster {
            request["spec"]["cluster"] = cluster.clone();
        }
        let mut command = tokio::process::Command::new(self.command());
        for variable in exec.env.iter().flatten() {
            if let Some(name) = variable.get("name") {
                command.env(name, variable.get("value").map_or("", String::as_str));
            }
        }
        let child = command
            .args(exec.args.iter().flatten())
            .env("KUBERNETES_EXEC_INFO", request.to_string())
            .stdin(if is_interactive {
                Stdio::inherit()
            } else {
                Stdio::null()
            })
            .stdout(Stdio::piped())
            .stderr(if is_silent {
                Stdio::null()
            } else {
                Stdio::inherit()
            })
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| {
                self.error(&format!("did not start: {error}"))
                    .hint(exec.install_hint.as_deref().unwrap_or("install it on PATH"))
            })?;
        child
            .wait_with_output()
            .await
            .map_err(|error| self.error(&format!("failed: {error}")))
    }
}

fn parse_reply(output: Vec<u8>) -> Option<Credentials> {
    let reply: Value = Source::decode("", output.as_slice(), 0)
        .ok()?
        .yaml()
        .ok()?
        .into_iter()
        .next()?;
    let field = |name: &str| {
        reply["status"][name]
            .as_str()
            .filter(|text| !text.is_empty())
    };
    let mut credentials = field("token").map(Credentials::bearer).unwrap_or_default();
    if let Some((certificate, key)) = field("clientCertificateData").zip(field("clientKeyData")) {
        credentials.identity = Some(Identity {
            certificate: certificate.into(),
            key: key.into(),
        });
    }
    // On a fast clock, one that is born expired would be renewed for every request.
    credentials.expires = field("expirationTimestamp")
        .and_then(|time| time.parse().ok())
        .filter(|end| *end > Timestamp::now());
    (credentials.authorization.is_some() || credentials.identity.is_some()).then_some(credentials)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// The clock is paused, so any deadline passes as soon as the plugin is waited for.
    #[tokio::test(start_paused = true)]
    async fn a_login_takes_as_long_as_it_needs_unless_it_has_a_deadline() {
        let script = r#"sleep 0.2; echo '{"status": {"token": "t"}}'"#;
        let exec = ExecConfig {
            command: Some("sh".into()),
            args: Some(vec!["-c".into(), script.into()]),
            ..ExecConfig::default()
        };
        let plugin = Plugin::new(&exec, &Cluster::default()).unwrap();
        assert!(plugin.run(LoginTimeout::None).await.is_ok());
        let late = plugin
            .run(LoginTimeout::After(Duration::from_secs(3600)))
            .await;
        assert!(late.is_err_and(|error| error.message.ends_with("did not answer in time")));
    }
}
