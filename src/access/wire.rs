//! Carries HTTP requests to one server, directly or through a proxy.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::future::LocalBoxFuture;
use http::header::{HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tower_service::Service;

use super::proxy::{Protocol, Proxy};
use super::tls::{self, Identity};
use super::trust::Trust;
use crate::error::{Error, Result, with_sources};

type Fault = Box<dyn std::error::Error + Send + Sync>;
type Sender = Box<dyn Fn(Request<Full<Bytes>>) -> LocalBoxFuture<'static, Result<Response<Incoming>, Fault>>>;

/// How a server is reached.
pub struct Route<'a> {
    pub url: &'a Uri,
    pub proxy_url: Option<&'a str>,
    pub trust: Trust,
    pub server_name: Option<&'a str>,
    pub identity: Option<&'a Identity>,
}

pub struct Wire {
    sender: Sender,
    proxy: Option<Uri>,
}

pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

impl Wire {
    pub fn new(route: &Route) -> Result<Self> {
        let proxy = Proxy::choose(route.url, route.proxy_url, |name| std::env::var(name).ok())?;
        let is_secure = |url: &Uri| url.scheme_str() == Some("https");
        // With no TLS on the way, the system need not have any authorities.
        let uses_tls = is_secure(route.url) || proxy.as_ref().is_some_and(|proxy| is_secure(&proxy.url));
        let settings = tls::settings(if uses_tls { &route.trust } else { &Trust::Anyone }, route.identity)?;
        let name = route.server_name.map(|name| {
            ServerName::try_from(name.to_owned())
                .map_err(|_| Error::new(format!("tls-server-name \"{name}\" is not a host's name")).hint("correct it"))
        });
        let name = name.transpose()?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        let Some(Proxy { protocol, url, login }) = proxy else {
            return Ok(Self { sender: pooled(secure(tcp, &settings, name)), proxy: None });
        };
        let password = login.as_ref().and_then(|(user, password)| HeaderValue::try_from(basic(user, password)).ok());
        let sender = match protocol {
            Protocol::Socks => {
                let socks = login
                    .into_iter()
                    .fold(SocksV5::new(url.clone(), tcp), |socks, (user, password)| socks.with_auth(user, password));
                pooled(secure(socks, &settings, name))
            }
            Protocol::Http if is_secure(route.url) => {
                let tunnel = password
                    .into_iter()
                    .fold(Tunnel::new(url.clone(), secure(tcp, &settings, name.clone())), Tunnel::with_auth);
                pooled(secure(tunnel, &settings, name))
            }
            Protocol::Http => relayed(secure(tcp, &settings, name), url.clone(), password),
        };
        Ok(Self { sender, proxy: Some(url) })
    }

    pub async fn send(&self, mut request: Request<Full<Bytes>>) -> Result<Response<Incoming>> {
        request
            .headers_mut()
            .insert(USER_AGENT, HeaderValue::from_static(concat!("unwedge/", env!("CARGO_PKG_VERSION"))));
        (self.sender)(request).await.map_err(|fault| {
            let message = with_sources(&*fault).replace("client error (Connect): ", "");
            match (handshake_fault(&*fault), &self.proxy) {
                (Some(fault), _) => Error::new(message).hint(tls::advice(fault)),
                (None, Some(proxy)) => Error::new(format!(
                    "through the proxy {}: {message}",
                    proxy.authority().map_or("", |place| place.as_str())
                ))
                .hint(
                    "check the proxy, which proxy-url or HTTPS_PROXY names; NO_PROXY makes an exception to the latter",
                ),
                (None, None) => Error::new(message),
            }
        })
    }
}

/// An I/O error does not give what it wraps as its source.
fn handshake_fault<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a rustls::Error> {
    error.downcast_ref().or_else(|| match error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref) {
        Some(wrapped) => handshake_fault(wrapped),
        None => handshake_fault(error.source()?),
    })
}

fn secure<C>(inner: C, settings: &ClientConfig, name: Option<ServerName<'static>>) -> HttpsConnector<C> {
    let builder = HttpsConnectorBuilder::new().with_tls_config(settings.clone()).https_or_http();
    let builder = name
        .into_iter()
        .fold(builder, |builder, name| builder.with_server_name_resolver(FixedServerNameResolver::new(name)));
    builder.enable_http1().wrap_connector(inner)
}

fn pooled(connector: impl Connect + Clone + Send + Sync + 'static) -> Sender {
    let client =
        hyper_util::client::legacy::Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
    Box::new(move |request| {
        let reply = client.request(request);
        Box::pin(async { Ok(reply.await?) })
    })
}

/// Plain HTTP is handed to a proxy with its whole URL, since most allow tunnels only for TLS.
fn relayed(connector: HttpsConnector<HttpConnector>, proxy: Uri, password: Option<HeaderValue>) -> Sender {
    Box::new(move |mut request| {
        let connecting = connector.clone().call(proxy.clone());
        let host = request.uri().authority().and_then(|host| HeaderValue::try_from(host.as_str()).ok());
        request.headers_mut().extend(
            [(HOST, host), (PROXY_AUTHORIZATION, password.clone())]
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        Box::pin(async {
            let (mut sender, connection) = hyper::client::conn::http1::handshake(connecting.await?).await?;
            tokio::spawn(connection);
            Ok(sender.send_request(request).await?)
        })
    })
}
