//! Puts kube's layers over our connector: the server's address, gzip, credentials and impersonation.
//!
//! kube's retry layer is left out, since it sends a write again after a 503 or 504 that may have followed its success.

use std::time::Duration;

use http::{HeaderName, HeaderValue, Request, Response, Uri};
use kube::Config;
use kube::client::middleware::AuthLayer;
use kube::client::{Body, ConfigExt};
use kube::config::{AuthInfo, Cluster};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tower::{BoxError, ServiceBuilder};
use tower_http::decompression::DecompressionLayer;

use super::auth::{Authorization, Credentials, Logins};
use super::config::{Endpoint, data_or_file};
use super::connector::{Connector, Route, explain};
use super::tls::Trust;
use crate::error::{Error, Result};

/// A `kube::Client`, with the credentials that were good when it was made.
pub struct Client {
    inner: kube::Client,
    proxy: Option<Uri>,
    credentials: Credentials,
}

impl Client {
    /// `stale` is the client whose credentials have expired or were rejected.
    pub async fn new(endpoint: &Endpoint, logins: &Logins, stale: Option<&Self>) -> Result<Self> {
        let Endpoint { url, cluster, .. } = endpoint;
        let is_https = url.scheme_str() == Some("https");
        let trust = trust(cluster, is_https)?;
        let mut credentials = Credentials::default();
        // kube would send a token in the clear.
        if is_https {
            credentials = logins
                .credentials(endpoint, stale.map(|client| &client.credentials))
                .await?;
        }
        if let Some((user, password)) = endpoint.url_login.clone() {
            credentials
                .authorization
                .get_or_insert(Authorization::Basic(user, password));
        }
        let connector = Connector::new(&Route {
            url,
            proxy_url: cluster.proxy_url.as_deref(),
            trust,
            server_name: cluster.tls_server_name.as_deref(),
            identity: credentials.identity.as_ref(),
        })?;

        let mut config = Config::new(url.clone());
        config.auth_info = auth_info(credentials.authorization.as_ref())?;
        config.headers = impersonation_headers(&endpoint.user).ok_or_else(|| {
            Error::new("whom to impersonate has a control character")
                .hint("correct --as, or the kubeconfig's as")
        })?;
        let impersonation = config
            .extra_headers_layer()
            .map_err(|error| Error::new(error.to_string()))?;
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .layer(DecompressionLayer::new().gzip(cluster.disable_compression != Some(true)))
            .option_layer(auth_layer(config, logins.deadline()).await?)
            .layer(impersonation)
            .map_err(BoxError::from)
            .service(connector.service);
        Ok(Self {
            inner: kube::Client::new(service, "default"),
            proxy: connector.proxy,
            credentials,
        })
    }

    /// A client whose replies come from a test's script.
    #[cfg(test)]
    pub fn scripted(inner: kube::Client) -> Self {
        Self {
            inner,
            proxy: None,
            credentials: Credentials::default(),
        }
    }

    pub fn has_expired(&self) -> bool {
        self.credentials.has_expired()
    }

    /// Sends a request once. Its URI is a path on the server.
    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Body>> {
        self.inner
            .send(request.map(Body::from))
            .await
            .map_err(|error| match &error {
                kube::Error::Service(fault) => explain(fault.as_ref(), self.proxy.as_ref()),
                other => explain(other, self.proxy.as_ref()),
            })
    }
}

fn trust(cluster: &Cluster, is_https: bool) -> Result<Trust> {
    let mut authority = None;
    if is_https {
        let (data, file) = (
            cluster.certificate_authority_data.as_deref(),
            cluster.certificate_authority.as_deref(),
        );
        authority = data_or_file("certificate-authority", data, file)?;
    }
    match (authority, cluster.insecure_skip_tls_verify == Some(true)) {
        (Some(_), true) => Err(Error::new(
            "both a certificate authority and insecure-skip-tls-verify are set",
        )
        .hint("leave one out")),
        (Some(pem), false) => Ok(Trust::Authority(pem)),
        (None, true) => Ok(Trust::Anyone),
        (None, false) => Ok(Trust::System),
    }
}

/// kube makes these too, but refuses a name that is not ASCII, such as an OIDC group's.
fn impersonation_headers(user: &AuthInfo) -> Option<Vec<(HeaderName, HeaderValue)>> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    let mut fields = vec![
        ("user".to_owned(), user.impersonate.as_slice()),
        ("uid".to_owned(), user.impersonate_uid.as_slice()),
        (
            "group".to_owned(),
            user.impersonate_groups.as_deref().unwrap_or_default(),
        ),
    ];
    for (key, values) in user.impersonate_user_extra.iter().flatten() {
        fields.push((
            format!("extra-{}", utf8_percent_encode(key, ESCAPED)),
            values,
        ));
    }
    let mut headers = Vec::new();
    for (field, values) in fields {
        for value in values {
            headers.push((
                format!("impersonate-{field}").parse().ok()?,
                HeaderValue::from_bytes(value.as_bytes()).ok()?,
            ));
        }
    }
    Some(headers)
}

/// The user as kube is to see them: only the outcome of their login.
fn auth_info(authorization: Option<&Authorization>) -> Result<AuthInfo> {
    let mut info = AuthInfo::default();
    match authorization {
        Some(Authorization::Bearer(token)) => {
            check_token(token)?;
            info.token = Some(token.as_str().into());
        }
        Some(Authorization::Basic(user, password)) => {
            (info.username, info.password) = (Some(user.clone()), Some(password.as_str().into()));
        }
        Some(Authorization::Gcp(provider)) => {
            provider
                .config
                .values()
                .try_for_each(|value| check_token(value))?;
            let provider = info.auth_provider.insert(provider.clone());
            // This was client-go's default. kube's is all that the command prints, line break included.
            provider
                .config
                .entry("token-key".into())
                .or_insert("{.access_token}".into());
        }
        None => {}
    }
    Ok(info)
}

/// kube panics on a token that cannot be a header.
fn check_token(token: &str) -> Result<()> {
    if token.contains(char::is_control) {
        return Err(
            Error::new("the token has a line break or a control character in it")
                .hint("copy it again, as one line"),
        );
    }
    Ok(())
}

async fn auth_layer(config: Config, deadline: Duration) -> Result<Option<AuthLayer>> {
    if config.auth_info.auth_provider.is_none() {
        return config
            .auth_layer()
            .map_err(|error| Error::new(format!("cannot use the credentials: {error}")));
    }
    // kube waits for gcloud on the calling thread, and its error would quote what gcloud printed.
    match tokio::time::timeout(
        deadline,
        tokio::task::spawn_blocking(move || config.auth_layer().ok()),
    )
    .await
    {
        Ok(Ok(Some(layer))) => Ok(layer),
        _ => Err(Error::new("the gcp auth-provider gave no token").hint(
            "install gke-gcloud-auth-plugin, and run `gcloud container clusters get-credentials`",
        )),
    }
}
