//! The `oidc` auth-provider. A refresh token may work only once, so none is spent unless its successor can be saved.

use std::fmt::Display;
use std::thread::JoinHandle;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::Request;
use http::header::{AUTHORIZATION, CONTENT_TYPE, LOCATION};
use http::response::Parts;
use http_body_util::{BodyExt, Limited};
use jiff::Timestamp;
use kube::config::AuthProviderConfig;
use serde_json::Value;
use tower::ServiceExt;
use url::{Url, form_urlencoded};

use super::credentials::Credentials;
use super::token_store::TokenStore;
use crate::client::config::data_or_file;
use crate::client::connector::{Connector, Route, basic_auth, explain};
use crate::client::tls::Trust;
use crate::error::{Error, Result};

/// A token counts as expired this many seconds early, as in kubectl.
const EXPIRY_MARGIN: i64 = 10;
const MIN_DEADLINE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;
const MAX_REPLY_BYTES: usize = 1 << 20;
const LOG_IN: &str = "log in again, as you would for kubectl";

/// Waits for its thread when it is dropped.
struct JoinGuard(Option<JoinHandle<()>>);

impl Drop for JoinGuard {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            let _ = thread.join();
        }
    }
}

fn setting<'a>(provider: &'a AuthProviderConfig, key: &str) -> Option<&'a str> {
    provider.config.get(key).map(String::as_str)
}

fn required<'a>(provider: &'a AuthProviderConfig, key: &str) -> Result<&'a str> {
    setting(provider, key)
        .ok_or_else(|| Error::new(format!("the oidc auth-provider has no {key}")).hint(LOG_IN))
}

fn expiry(token: &str) -> Option<Timestamp> {
    let payload = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?.trim_end_matches('='))
        .ok()?;
    let claims: Value = serde_json::from_slice(&payload).ok()?;
    let seconds = claims["exp"]
        .as_f64()
        .or_else(|| claims["exp"].as_str()?.parse().ok())?;
    Timestamp::from_second((seconds as i64).saturating_sub(EXPIRY_MARGIN)).ok()
}

fn unexpired(token: &str) -> Option<Credentials> {
    let end = expiry(token).filter(|end| *end > Timestamp::now())?;
    Some(Credentials {
        expires: Some(end),
        ..Credentials::bearer(token)
    })
}

fn expired() -> Error {
    Error::new("the OIDC id-token has expired, and there is no refresh-token").hint(LOG_IN)
}

fn cannot_refresh(why: impl Display) -> Error {
    Error::new(format!("cannot refresh the OIDC id-token: {why}"))
}

fn cannot_reach(why: impl Display) -> Error {
    Error::new(format!("cannot reach the identity provider: {why}"))
        .hint("check idp-issuer-url and idp-certificate-authority")
}

/// A refresh runs on a thread of its own, so that no signal or deadline of the run comes between it and the saving.
pub async fn log_in(
    provider: &AuthProviderConfig,
    store: Option<TokenStore>,
    deadline: Duration,
) -> Result<Credentials> {
    if let Some(credentials) = setting(provider, "id-token").and_then(unexpired) {
        return Ok(credentials);
    }
    let store = store.ok_or_else(expired)?;
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new()
        .spawn(move || drop(sender.send(renew_blocking(&store, deadline))));
    let _guard = JoinGuard(Some(thread.map_err(cannot_refresh)?));
    receiver.await.map_err(cannot_refresh)?
}

fn renew_blocking(store: &TokenStore, deadline: Duration) -> Result<Credentials> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(cannot_refresh)?;
    let result = runtime.block_on(renew(store, deadline.max(MIN_DEADLINE)));
    runtime.shutdown_background();
    result
}

async fn renew(store: &TokenStore, deadline: Duration) -> Result<Credentials> {
    let mut file = store.open().await?;
    // kubectl, or the login to another cluster, may have been here since the kubeconfig was read.
    let provider = &file.provider()?;
    if let Some(credentials) = setting(provider, "id-token").and_then(unexpired) {
        return Ok(credentials);
    }
    let refresh_token = setting(provider, "refresh-token").ok_or_else(expired)?;
    let reply = tokio::time::timeout(deadline, refresh(provider, refresh_token))
        .await
        .map_err(|_| {
            Error::new("the identity provider did not answer in time")
                .hint("check idp-issuer-url, or raise --request-timeout")
        })??;
    let [id_token, refresh_token] = ["id_token", "refresh_token"]
        .map(|name| reply[name].as_str().filter(|token| !token.is_empty()));
    let mut tokens = Vec::new();
    tokens.extend(id_token.map(|token| ("id-token", token)));
    tokens.extend(refresh_token.map(|token| ("refresh-token", token)));
    file.save(&tokens)?;
    let token = id_token.ok_or_else(|| {
        Error::new("the identity provider sent no id_token")
            .hint("log in again with the scope openid")
    })?;
    Ok(unexpired(token).unwrap_or_else(|| Credentials::bearer(token)))
}

async fn refresh(provider: &AuthProviderConfig, token: &str) -> Result<Value> {
    let (issuer, client) = (
        required(provider, "idp-issuer-url")?,
        required(provider, "client-id")?,
    );
    let secret = setting(provider, "client-secret");
    let endpoint = token_endpoint(provider, issuer.trim_end_matches('/')).await?;
    let mut form = vec![("grant_type", "refresh_token"), ("refresh_token", token)];

    // Some providers want the client named in a header, and some in the form.
    let [user, password] = [client, secret.unwrap_or_default()]
        .map(|text| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>());
    let with_header = Request::post(&endpoint).header(AUTHORIZATION, basic_auth(&user, &password));
    let (mut head, mut reply) = post_form(provider, with_header, &form).await?;
    if !head.status.is_success() || reply["error"].is_string() {
        form.push(("client_id", client));
        form.extend(secret.map(|secret| ("client_secret", secret)));
        (head, reply) = post_form(provider, Request::post(&endpoint), &form).await?;
    }
    if head.status.is_success() && !reply["error"].is_string() {
        return Ok(reply);
    }
    let why = reply["error"].as_str().unwrap_or(head.status.as_str());
    Err(Error::new(format!(
        "the identity provider refuses the refresh-token ({why})"
    ))
    .hint(LOG_IN))
}

async fn token_endpoint(provider: &AuthProviderConfig, issuer: &str) -> Result<String> {
    let mut url =
        Url::parse(&format!("{issuer}/.well-known/openid-configuration")).map_err(cannot_reach)?;
    for _ in 0..=MAX_REDIRECTS {
        let (head, metadata) = call(provider, Request::get(url.as_str()), String::new()).await?;
        if let Some(endpoint) = metadata["token_endpoint"].as_str() {
            return Ok(endpoint.into());
        }
        match head
            .headers
            .get(LOCATION)
            .and_then(|place| url.join(place.to_str().ok()?).ok())
        {
            // A redirect must not lead from TLS to plain HTTP.
            Some(next) if next.scheme() == "https" || next.origin() == url.origin() => url = next,
            _ => break,
        }
    }
    Err(Error::new(format!(
        "the identity provider {issuer} names no token_endpoint"
    ))
    .hint("check idp-issuer-url"))
}

async fn post_form(
    provider: &AuthProviderConfig,
    request: http::request::Builder,
    form: &[(&str, &str)],
) -> Result<(Parts, Value)> {
    let body = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(form)
        .finish();
    call(
        provider,
        request.header(CONTENT_TYPE, "application/x-www-form-urlencoded"),
        body,
    )
    .await
}

async fn call(
    provider: &AuthProviderConfig,
    request: http::request::Builder,
    body: String,
) -> Result<(Parts, Value)> {
    let request = request
        .body(body.into_bytes().into())
        .map_err(cannot_reach)?;
    let field = "idp-certificate-authority";
    let authority = data_or_file(
        field,
        setting(provider, "idp-certificate-authority-data"),
        setting(provider, field),
    )?;
    let trust = authority.map_or(Trust::System, Trust::Authority);
    let Connector { service, proxy } = Connector::new(&Route {
        url: request.uri(),
        proxy_url: None,
        trust,
        server_name: None,
        identity: None,
    })?;
    let reply = service
        .oneshot(request)
        .await
        .map_err(|fault| cannot_reach(explain(&*fault, proxy.as_ref()).message))?;
    let (head, body) = reply.into_parts();
    let body = Limited::new(body, MAX_REPLY_BYTES)
        .collect()
        .await
        .map_err(cannot_reach)?
        .to_bytes();
    Ok((head, serde_json::from_slice(&body).unwrap_or_default()))
}
