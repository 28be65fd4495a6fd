//! Builds a client. Exec plugins are run here, because kube would run one three times, with no deadline, and as if
//! there were always a terminal.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;
use http::header::USER_AGENT;
use kube::config::{ExecConfig, ExecInteractiveMode};
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::error::{Error, Result, with_sources};

/// Time for a person to log in through a browser.
const INTERACTIVE_DEADLINE: Duration = Duration::from_secs(300);

/// A client with fresh credentials.
pub async fn client(config: &Config, deadline: Duration) -> Result<Client> {
    let mut config = config.clone();
    // kube's own retries would spend minutes on one dead API.
    config.default_retry = false;
    config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("unwedge/", env!("CARGO_PKG_VERSION")))));
    let auth = &mut config.auth_info;
    if let Some(exec) = auth.exec.take().filter(|_| auth.token.is_none() && auth.token_file.is_none()) {
        let status = run_plugin(&exec, deadline).await?;
        let field = |name: &str| status[name].as_str().filter(|text| !text.is_empty());
        auth.token = field("token").map(Into::into);
        if let (Some(certificate), Some(key)) = (field("clientCertificateData"), field("clientKeyData")) {
            auth.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            auth.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        }
    }
    Client::try_from(config)
        .map_err(|error| Error::new(format!("cannot use the credentials: {}", with_sources(&error))))
}

async fn run_plugin(exec: &ExecConfig, deadline: Duration) -> Result<Value> {
    let program = exec.command.as_deref().unwrap_or_default();
    let failed = |what: String| Error::new(format!("the credential plugin `{program}` {what}"));
    let interactive = exec.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    if exec.interactive_mode == Some(ExecInteractiveMode::Always) && !interactive {
        return Err(failed("needs a terminal".into()).hint("use other credentials, such as --token"));
    }
    let mut request =
        json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
    if let Some(cluster) = &exec.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let child = tokio::process::Command::new(program)
        .args(exec.args.iter().flatten())
        .envs(exec.env.iter().flatten().filter_map(|pair| pair.get("name").zip(pair.get("value"))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| {
            failed(format!("did not start: {error}")).hint(exec.install_hint.as_deref().unwrap_or("install it on PATH"))
        })?;
    let deadline = if interactive { deadline.max(INTERACTIVE_DEADLINE) } else { deadline };
    let output = tokio::time::timeout(deadline, child.wait_with_output())
        .await
        .map_err(|_| failed("did not answer in time".into()).hint("run it by hand, or raise --request-timeout"))?
        .map_err(|error| failed(format!("failed: {error}")))?;
    if !output.status.success() {
        return Err(failed(format!("failed ({})", output.status)).hint("log in again"));
    }
    let reply: Option<Value> = serde_json::from_slice(&output.stdout).ok();
    let status = reply.and_then(|mut reply| reply.get_mut("status").map(Value::take)).filter(Value::is_object);
    status.ok_or_else(|| failed("printed no ExecCredential".into()))
}
