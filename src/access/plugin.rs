//! Runs a credential plugin.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::kubeconfig::{Cluster, Exec, InteractiveMode};
use super::login::{Credentials, Patience};
use super::tls::Identity;
use super::trust::Trust;
use crate::error::{Error, Result};
use crate::input::Source;

/// The extension of a cluster that is meant for its plugin.
const EXTENSION: &str = "client.authentication.k8s.io/exec";

/// Equal where one run serves both.
#[derive(PartialEq)]
pub struct Plugin {
    exec: Exec,
    cluster: Option<Value>,
}

impl Plugin {
    pub fn new(exec: &Exec, cluster: &Cluster, trust: &Trust) -> Self {
        let authority = if let Trust::Authority(pem) = trust { Some(BASE64_STANDARD.encode(pem)) } else { None };
        let fields = [
            ("server", json!(cluster.server)),
            ("tls-server-name", json!(cluster.tls_server_name)),
            ("insecure-skip-tls-verify", json!(cluster.insecure_skip_tls_verify)),
            ("certificate-authority-data", json!(authority)),
            ("proxy-url", json!(cluster.proxy_url)),
            ("disable-compression", json!(cluster.disable_compression)),
        ];
        let config =
            cluster.extensions.iter().find(|named| named["name"] == EXTENSION).map(|named| &named["extension"]);
        let set = fields.into_iter().filter(|(_, value)| !value.is_null() && *value != false);
        Self {
            exec: exec.clone(),
            cluster: exec.provide_cluster_info.then(|| set.chain([("config", json!(config))]).collect()),
        }
    }

    pub async fn run(&self, patience: Patience) -> Result<Credentials> {
        let exec = &self.exec;
        let failed = |what: &str| Error::new(format!("the credential plugin `{}` {what}", exec.command.display()));
        let interactive = exec.interactive_mode != InteractiveMode::Never
            && patience != Patience::Glance
            && std::io::stdin().is_terminal();
        if exec.interactive_mode == InteractiveMode::Always && !interactive {
            return Err(failed("needs a terminal").hint("use other credentials, such as --token"));
        }
        let mut request =
            json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
        if let Some(cluster) = &self.cluster {
            request["spec"]["cluster"] = cluster.clone();
        }
        let child = tokio::process::Command::new(&exec.command)
            .args(&exec.args)
            .envs(exec.env.iter().map(|variable| (&variable.name, &variable.value)))
            .env("KUBERNETES_EXEC_INFO", request.to_string())
            .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(if patience == Patience::Glance { Stdio::null() } else { Stdio::inherit() })
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| {
                failed(&format!("did not start: {error}"))
                    .hint(exec.install_hint.as_deref().unwrap_or("install it on PATH"))
            })?;
        let limit = if let Patience::Limited(limit) = patience { limit } else { Duration::MAX };
        let output = tokio::time::timeout(limit, child.wait_with_output())
            .await
            .map_err(|_| failed("did not answer in time").hint("run it by hand, or raise --request-timeout"))?
            .map_err(|error| failed(&format!("failed: {error}")))?;
        if !output.status.success() {
            return Err(failed(&format!("failed ({})", output.status)).hint("log in again"));
        }
        credentials(output.stdout).ok_or_else(|| {
            failed("printed no ExecCredential with a token or a certificate and key").hint("run it by hand")
        })
    }
}

fn credentials(output: Vec<u8>) -> Option<Credentials> {
    let replies: Vec<Value> = Source::decode("", output).ok()?.documents().ok()?;
    let field = |name: &str| replies.first()?["status"][name].as_str().filter(|text| !text.is_empty());
    let pair = field("clientCertificateData").zip(field("clientKeyData"));
    let credentials = Credentials {
        identity: pair.map(|(certificate, key)| Identity { certificate: certificate.into(), key: key.into() }),
        // On a fast clock, one that is born expired would be renewed for every request.
        expires: field("expirationTimestamp").and_then(|time| time.parse().ok()).filter(|end| *end > Timestamp::now()),
        ..field("token").map(Credentials::bearer).unwrap_or_default()
    };
    (credentials.authorization.is_some() || pair.is_some()).then_some(credentials)
}
