//! Carries HTTP requests to one server, directly or through a proxy. kube's layers go on top of this.
//!
//! kube's own connector takes no certificate verifier, and has the rules for proxies that `proxy.rs` lists.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::header::{HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, Uri};
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::Body;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tower::util::BoxCloneService;
use tower::{BoxError, ServiceExt};

use super::proxy::{Protocol, Proxy};
use super::tls::{
    Identity, Trust, {self},
};
use crate::error::{Error, Result, with_sources};

type HttpService = BoxCloneService<Request<Body>, Response<Incoming>, BoxError>;

/// How a server is reached.
pub struct Route<'a> {
    pub url: &'a Uri,
    pub proxy_url: Option<&'a str>,
    pub trust: Trust,
    pub server_name: Option<&'a str>,
    pub identity: Option<&'a Identity>,
}

/// A pool of connections to one server.
pub struct Connector {
    pub service: HttpService,
    /// The proxy that they go through.
    pub proxy: Option<Uri>,
}

/// What is needed to put TLS on a connection, to the server or to a proxy.
struct Tls {
    config: ClientConfig,
    server_name: Option<ServerName<'static>>,
}

/// The value of an `Authorization` header.
pub fn basic_auth(user: &str, password: &str) -> String {
    format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{user}:{password}"))
    )
}

fn is_https(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

impl Connector {
    pub fn new(route: &Route) -> Result<Self> {
        let proxy = Proxy::choose(route.url, route.proxy_url, |name| std::env::var(name).ok())?;
        let tls = Tls::new(route, proxy.as_ref())?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        let service = match &proxy {
            None => pooled(tls.wrap(tcp)),
            Some(proxy) => through_proxy(proxy, route.url, tcp, &tls),
        };
        Ok(Self {
            service: service.map_request(with_user_agent).boxed_clone(),
            proxy: proxy.map(|proxy| proxy.url),
        })
    }
}

impl Tls {
    fn new(route: &Route, proxy: Option<&Proxy>) -> Result<Self> {
        // With no TLS on the way, the system need not have any authorities.
        let is_used = is_https(route.url) || proxy.is_some_and(|proxy| is_https(&proxy.url));
        let config = tls::client_config(
            if is_used {
                &route.trust
            } else {
                &Trust::Anyone
            },
            route.identity,
        )?;
        let server_name = route.server_name.map(|name| {
            ServerName::try_from(name.to_owned()).map_err(|_| {
                Error::new(format!("tls-server-name \"{name}\" is not a host's name"))
                    .hint("correct it")
            })
        });
        Ok(Self {
            config,
            server_name: server_name.transpose()?,
        })
    }

    fn wrap<C>(&self, inner: C) -> HttpsConnector<C> {
        let mut builder = HttpsConnectorBuilder::new()
            .with_tls_config(self.config.clone())
            .https_or_http();
        if let Some(name) = &self.server_name {
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name.clone()));
        }
        builder.enable_http1().wrap_connector(inner)
    }
}

fn with_user_agent(mut request: Request<Body>) -> Request<Body> {
    let name = HeaderValue::from_static(concat!("unwedge/", env!("CARGO_PKG_VERSION")));
    request.headers_mut().insert(USER_AGENT, name);
    request
}

fn pooled(connector: impl Connect + Clone + Send + Sync + 'static) -> HttpService {
    let mut builder = hyper_util::client::legacy::Builder::new(TokioExecutor::new());
    builder
        .pool_timer(TokioTimer::new())
        .build(connector)
        .map_err(BoxError::from)
        .boxed_clone()
}

fn through_proxy(proxy: &Proxy, server: &Uri, tcp: HttpConnector, tls: &Tls) -> HttpService {
    if proxy.protocol == Protocol::Socks {
        let mut socks = SocksV5::new(proxy.url.clone(), tcp);
        if let Some((user, password)) = proxy.login.clone() {
            socks = socks.with_auth(user, password);
        }
        return pooled(tls.wrap(socks));
    }
    let login = proxy
        .login
        .as_ref()
        .and_then(|(user, password)| HeaderValue::try_from(basic_auth(user, password)).ok());
    if !is_https(server) {
        let (connector, url) = (tls.wrap(tcp), proxy.url.clone());
        return tower::service_fn(move |request| {
            relay(connector.clone(), url.clone(), login.clone(), request)
        })
        .boxed_clone();
    }
    let mut tunnel = Tunnel::new(proxy.url.clone(), tls.wrap(tcp));
    if let Some(header) = login {
        tunnel = tunnel.with_auth(header);
    }
    pooled(tls.wrap(tunnel))
}

/// Plain HTTP is handed to a proxy with its whole URL, since most allow tunnels only for TLS.
async fn relay(
    connector: HttpsConnector<HttpConnector>,
    proxy: Uri,
    login: Option<HeaderValue>,
    mut request: Request<Body>,
) -> Result<Response<Incoming>, BoxError> {
    let host = HeaderValue::try_from(request.uri().authority().map_or("", |host| host.as_str()))?;
    request.headers_mut().insert(HOST, host);
    if let Some(header) = login {
        request.headers_mut().insert(PROXY_AUTHORIZATION, header);
    }
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(connector.oneshot(proxy).await?).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?)
}

/// Says why a request did not get through, and what to check.
pub fn explain(fault: &(dyn std::error::Error + 'static), proxy: Option<&Uri>) -> Error {
    let message = with_sources(fault).replace("client error (Connect): ", "");
    if let Some(fault) = handshake_fault(fault) {
        return Error::new(message).hint(tls::advice(fault));
    }
    match proxy.and_then(Uri::authority) {
        Some(proxy) => Error::new(format!("through the proxy {proxy}: {message}"))
            .hint("check the proxy, which proxy-url or HTTPS_PROXY names; NO_PROXY makes an exception to the latter"),
        None => Error::new(message),
    }
}

fn handshake_fault<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a rustls::Error> {
    if let Some(fault) = error.downcast_ref() {
        return Some(fault);
    }
    // An I/O error does not give what it wraps as its source.
    match error
        .downcast_ref::<std::io::Error>()
        .and_then(std::io::Error::get_ref)
    {
        Some(wrapped) => handshake_fault(wrapped),
        None => handshake_fault(error.source()?),
    }
}
