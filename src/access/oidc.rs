//! The `oidc` auth-provider. A refresh token may work only once, so none is spent unless its successor can be saved.

use std::path::Path;
use std::thread::JoinHandle;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::Request;
use http::header::{AUTHORIZATION, CONTENT_TYPE, LOCATION};
use http::response::Parts;
use http_body_util::{BodyExt, Limited};
use jiff::Timestamp;
use serde_json::Value;

use super::kubeconfig::{Provider, material};
use super::login::Credentials;
use super::token_store::TokenStore;
use super::trust::Trust;
use super::wire::{Route, Wire, basic};
use crate::error::{Error, Result};

/// A token counts as expired this many seconds early, as in kubectl.
const MARGIN: i64 = 10;
const LEAST_DEADLINE: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 5;
const LONGEST_REPLY: usize = 1 << 20;
const LOG_IN: &str = "log in again, as you would for kubectl";

fn expiry(token: &str) -> Option<Timestamp> {
    let claims: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?)
            .ok()?;
    let seconds = claims["exp"].as_f64().or_else(|| claims["exp"].as_str()?.parse().ok())?;
    Timestamp::from_second((seconds as i64).saturating_sub(MARGIN)).ok()
}

fn unexpired(token: &str) -> Option<Credentials> {
    let end = expiry(token).filter(|end| *end > Timestamp::now())?;
    Some(Credentials { expires: Some(end), ..Credentials::bearer(token) })
}

/// Waits for its thread when it is dropped.
struct Errand(Option<JoinHandle<()>>);

impl Drop for Errand {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

fn expired() -> Error {
    Error::new("the OIDC id-token has expired, and there is no refresh-token").hint(LOG_IN)
}

/// A refresh runs on a thread of its own, so that no signal or deadline of the run comes between it and the saving.
pub async fn log_in(provider: &Provider, store: Option<&TokenStore>, deadline: Duration) -> Result<Credentials> {
    if let Some(credentials) = provider.get("id-token").and_then(unexpired) {
        return Ok(credentials);
    }
    let store = store.ok_or_else(expired)?.clone();
    let failed = |why: &dyn std::fmt::Display| Error::new(format!("cannot refresh the OIDC id-token: {why}"));
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let work = move || {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| failed(&error))?;
        let result = runtime.block_on(renew(&store, deadline.max(LEAST_DEADLINE)));
        runtime.shutdown_background();
        result
    };
    let thread = std::thread::Builder::new().spawn(move || drop(sender.send(work())));
    let _errand = Errand(Some(thread.map_err(|error| failed(&error))?));
    receiver.await.map_err(|error| failed(&error))?
}

async fn renew(store: &TokenStore, deadline: Duration) -> Result<Credentials> {
    let mut file = store.open().await?;
    // kubectl, or the login to another cluster, may have been here since the kubeconfig was read.
    let provider = &file.provider()?;
    if let Some(credentials) = provider.get("id-token").and_then(unexpired) {
        return Ok(credentials);
    }
    let reply = tokio::time::timeout(deadline, refresh(provider, provider.get("refresh-token").ok_or_else(expired)?))
        .await
        .map_err(|_| {
            Error::new("the identity provider did not answer in time")
                .hint("check idp-issuer-url, or raise --request-timeout")
        })??;
    let field = |name: &str| reply[name].as_str().filter(|token| !token.is_empty());
    file.save(&Vec::from_iter(
        [("id-token", field("id_token")), ("refresh-token", field("refresh_token"))]
            .into_iter()
            .filter_map(|(key, token)| Some((key, token?))),
    ))?;
    let token = field("id_token").ok_or_else(|| {
        Error::new("the identity provider sent no id_token").hint("log in again with the scope openid")
    })?;
    Ok(unexpired(token).unwrap_or_else(|| Credentials::bearer(token)))
}

async fn refresh(provider: &Provider, token: &str) -> Result<Value> {
    let required = |key: &str| {
        provider.get(key).ok_or_else(|| Error::new(format!("the oidc auth-provider has no {key}")).hint(LOG_IN))
    };
    let (issuer, client) = (required("idp-issuer-url")?.trim_end_matches('/'), required("client-id")?);
    let endpoint = &token_endpoint(provider, issuer).await?;
    let post = || Request::post(endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let form = |more: &[(&str, &str)]| {
        let pairs = [("grant_type", "refresh_token"), ("refresh_token", token)];
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs.iter().chain(more).filter(|(_, value)| !value.is_empty()))
            .finish()
    };
    let secret = provider.get("client-secret").unwrap_or_default();
    let [user, password] =
        [client, secret].map(|text| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>());
    // Some providers want the client named in a header, and some in the form.
    let (mut head, mut reply) =
        call(provider, post().header(AUTHORIZATION, basic(&user, &password)), form(&[])).await?;
    if !head.status.is_success() || reply["error"].is_string() {
        (head, reply) = call(provider, post(), form(&[("client_id", client), ("client_secret", secret)])).await?;
    }
    match reply["error"].as_str() {
        None if head.status.is_success() => Ok(reply),
        why => Err(Error::new(format!(
            "the identity provider refuses the refresh-token: {}",
            why.unwrap_or(head.status.as_str())
        ))
        .hint(LOG_IN)),
    }
}

async fn token_endpoint(provider: &Provider, issuer: &str) -> Result<String> {
    let mut url = format!("{issuer}/.well-known/openid-configuration");
    for _ in 0..=MOST_REDIRECTS {
        let (head, metadata) = call(provider, Request::get(&url), String::new()).await?;
        if let Some(endpoint) = metadata["token_endpoint"].as_str() {
            return Ok(endpoint.into());
        }
        url = match head.headers.get(LOCATION).and_then(|place| place.to_str().ok()) {
            Some(path) if path.starts_with('/') => Vec::from_iter(url.split('/').take(3)).join("/") + path,
            Some(other) if other.starts_with("https://") => other.into(),
            _ => break,
        };
    }
    Err(Error::new(format!("the identity provider {issuer} names no token_endpoint")).hint("check idp-issuer-url"))
}

async fn call(provider: &Provider, request: http::request::Builder, body: String) -> Result<(Parts, Value)> {
    let failed = |why: &dyn std::fmt::Display| {
        Error::new(format!("cannot reach the identity provider: {why}"))
            .hint("check idp-issuer-url and idp-certificate-authority")
    };
    let request = request.body(body.into()).map_err(|error| failed(&error))?;
    let field = "idp-certificate-authority";
    let authority =
        material(field, provider.get("idp-certificate-authority-data"), provider.get(field).map(Path::new))?;
    let trust = authority.map_or(Trust::System, Trust::Authority);
    let wire = Wire::new(&Route { url: request.uri(), proxy_url: None, trust, server_name: None, identity: None })?;
    let (head, body) = wire.send(request).await.map_err(|error| failed(&error.message))?.into_parts();
    let body = Limited::new(body, LONGEST_REPLY).collect().await.map_err(|error| failed(&error))?.to_bytes();
    Ok((head, serde_json::from_slice(&body).unwrap_or_default()))
}
