//! The `gcp` auth-provider, which kubectl had until 1.26: a saved token, or one from `gcloud`.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::kubeconfig::Provider;
use super::login::Credentials;
use crate::error::{Error, Result};

pub async fn log_in(provider: &Provider, deadline: Duration) -> Result<Credentials> {
    let is_fresh = provider
        .get("expiry")
        .and_then(|time| time.parse::<Timestamp>().ok())
        .is_some_and(|end| end > Timestamp::now());
    let token = match provider.get("id-token").or(provider.get("access-token").filter(|_| is_fresh)) {
        Some(token) => Some(token.into()),
        None => tokio::time::timeout(deadline, ask(provider)).await.ok().flatten(),
    };
    token.as_deref().map(Credentials::bearer).ok_or_else(|| {
        Error::new("the gcp auth-provider gave no token")
            .hint("install gke-gcloud-auth-plugin, and run `gcloud container clusters get-credentials`")
    })
}

async fn ask(provider: &Provider) -> Option<String> {
    let mut command = tokio::process::Command::new(provider.get("cmd-path")?);
    command.args(provider.get("cmd-args").unwrap_or_default().split_whitespace()).kill_on_drop(true);
    let output = command.output().await.ok().filter(|output| output.status.success())?.stdout;
    let Some(key) = provider.get("token-key") else { return String::from_utf8(output).ok() };
    let reply: Value = serde_json::from_slice(&output).ok()?;
    reply.pointer(&key.trim_matches(['{', '}']).replace('.', "/"))?.as_str().map(Into::into)
}
