//! A way to an API server, with the credentials that were good when it was made.

use http::header::{ACCEPT_ENCODING, AUTHORIZATION};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response};
use hyper::body::Incoming;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::choice::Endpoint;
use super::kubeconfig::{User, material};
use super::login::{Credentials, Logins};
use super::trust::Trust;
use super::wire::{Route, Wire, basic};
use crate::error::{Error, Result};

pub struct Client {
    wire: Wire,
    base: String,
    headers: HeaderMap,
    credentials: Credentials,
}

impl Client {
    /// `stale` is the client whose credentials have expired or were rejected.
    pub async fn new(endpoint: &Endpoint, logins: &Logins, stale: Option<&Self>) -> Result<Self> {
        let Endpoint { url, cluster, user, .. } = endpoint;
        let is_secure = url.scheme_str() == Some("https");
        let authority = || {
            material(
                "certificate-authority",
                cluster.certificate_authority_data.as_deref(),
                cluster.certificate_authority.as_deref(),
            )
        };
        let trust = match (is_secure.then(authority).transpose()?.flatten(), cluster.insecure_skip_tls_verify) {
            (Some(_), true) => {
                return Err(Error::new("both a certificate authority and insecure-skip-tls-verify are set")
                    .hint("leave one out"));
            }
            (Some(pem), false) => Trust::Authority(pem),
            (None, true) => Trust::Anyone,
            (None, false) => Trust::System,
        };
        let credentials = match is_secure {
            true => logins.credentials(endpoint, &trust, stale.map(|client| &client.credentials)).await?,
            false => Credentials::default(),
        };
        let in_url = url.authority().and_then(|authority| super::proxy::login_in(authority.as_str()));
        let authorization =
            credentials.authorization.clone().or(in_url.map(|(user, password)| basic(&user, &password)));
        let mut headers = impersonation(user).ok_or_else(|| {
            Error::new("whom to impersonate has a control character").hint("correct --as, or the kubeconfig's as")
        })?;
        if let Some(text) = authorization {
            let mut value = HeaderValue::try_from(text).map_err(|_| {
                Error::new("the token has a line break or a control character in it").hint("copy it again, as one line")
            })?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        if !cluster.disable_compression {
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let (proxy_url, server_name) = (cluster.proxy_url.as_deref(), cluster.tls_server_name.as_deref());
        let wire = Wire::new(&Route { url, proxy_url, trust, server_name, identity: credentials.identity.as_ref() })?;
        Ok(Self { wire, base: endpoint.id.server.clone().unwrap_or_default(), headers, credentials })
    }

    pub fn has_expired(&self) -> bool {
        self.credentials.has_expired()
    }

    /// A request for a path on the server, with all that says who we are.
    pub fn request(&self, path: &str) -> http::request::Builder {
        self.headers.iter().fold(Request::builder().uri(format!("{}{path}", self.base)), |request, (name, value)| {
            request.header(name, value)
        })
    }

    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Response<Incoming>> {
        self.wire.send(request.map(Into::into)).await
    }
}

fn impersonation(user: &User) -> Option<HeaderMap> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    let named = [("user", user.r#as.as_slice()), ("uid", user.as_uid.as_slice()), ("group", &user.as_groups)];
    let extra = user
        .as_user_extra
        .iter()
        .map(|(key, values)| (format!("extra-{}", utf8_percent_encode(key, ESCAPED)), &values[..]));
    let mut headers = HeaderMap::new();
    for (name, values) in named.into_iter().map(|(name, values)| (name.to_owned(), values)).chain(extra) {
        for value in values {
            headers
                .try_append(
                    HeaderName::try_from(format!("impersonate-{name}")).ok()?,
                    HeaderValue::from_bytes(value.as_bytes()).ok()?,
                )
                .ok()?;
        }
    }
    Some(headers)
}
