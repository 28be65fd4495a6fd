//! Chooses the cluster and the user: the flags, laid over a context.

use std::path::{Path, PathBuf};

use http::Uri;

use super::kubeconfig::{Cluster, Context, Kubeconfig, User, find};
use super::token_store::TokenStore;
use crate::error::{Error, Result};
use crate::model::ClusterId;

const POD_CREDENTIALS: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// What the user said about the connection.
#[derive(Clone, Default)]
pub struct Choice {
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<String>,
    pub tls_server_name: Option<String>,
    pub certificate_authority: Option<PathBuf>,
    pub insecure: bool,
    pub proxy_url: Option<String>,
    pub disable_compression: bool,
    pub token: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub client_certificate: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub impersonate: Option<String>,
    pub impersonate_uid: Option<String>,
    pub impersonate_groups: Vec<String>,
    pub impersonate_extra: Vec<(String, String)>,
}

/// A server, and who we are to it.
pub struct Endpoint {
    pub id: ClusterId,
    /// The namespace of the context.
    pub namespace: Option<String>,
    /// The kubeconfig's name for the user, or whom they impersonate.
    pub user_name: Option<String>,
    pub(super) url: Uri,
    pub(super) cluster: Cluster,
    pub(super) user: User,
    pub(super) store: Option<TokenStore>,
}

impl Choice {
    /// The service account of the pod that this runs in.
    pub fn in_cluster(&self) -> Result<Endpoint> {
        let unusable = |why: String| {
            Error::new(format!("cannot use the pod's credentials: {why}"))
                .hint("--in-cluster works only in a pod that mounts its service account")
        };
        let variable = |name: &str| {
            std::env::var(name)
                .ok()
                .filter(|value| !value.is_empty())
                .ok_or_else(|| unusable(format!("{name} is not set")))
        };
        let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let [token, authority, namespace] =
            ["token", "ca.crt", "namespace"].map(|name| Path::new(POD_CREDENTIALS).join(name));
        std::fs::metadata(&token).map_err(|error| unusable(format!("{}: {error}", token.display())))?;
        let cluster = Cluster {
            server: Some(format!("https://{host}:{port}")),
            certificate_authority: Some(authority),
            ..Cluster::default()
        };
        let endpoint = self.overlay(cluster, User { token_file: Some(token), ..User::default() })?;
        Ok(Endpoint { namespace: std::fs::read_to_string(namespace).ok().map(|name| name.trim().into()), ..endpoint })
    }

    pub fn resolve(&self, file: &Kubeconfig) -> Result<Endpoint> {
        if self.server.is_none() {
            file.require()?;
        }
        let context_name = self.context.clone().or(file.current_context.clone());
        let context = match &context_name {
            Some(name) => find("context", name, &file.contexts)?.entry.clone(),
            None if self.server.is_some() || self.cluster.is_some() => Context::default(),
            None if file.contexts.is_empty() => {
                return Err(
                    Error::new("the kubeconfig has no contexts").hint("get a new one, or pass --server and --token")
                );
            }
            None => {
                return Err(Error::new("the kubeconfig has no current context")
                    .hint(format!("choose one with --context: {}", Vec::from_iter(file.context_names()).join(", "))));
            }
        };
        // What a context names may be missing if the flags stand in for it.
        let cluster = match self
            .cluster
            .as_ref()
            .or(context.cluster.as_ref())
            .map(|name| find("cluster", name, &file.clusters))
        {
            Some(Err(_)) if self.cluster.is_none() && self.server.is_some() => None,
            found => found.transpose()?,
        };
        let cluster = cluster.map(|named| named.entry.clone()).unwrap_or_default();
        let is_plain = self.server.as_ref().or(cluster.server.as_ref()).is_some_and(|url| url.starts_with("http://"));
        let user = match self.user.as_ref().or(context.user.as_ref()).map(|name| find("user", name, &file.users)) {
            Some(Err(_)) if self.user.is_none() && (self.has_credentials() || is_plain) => None,
            found => found.transpose()?,
        };
        let mut endpoint = self.overlay(cluster, user.map(|named| named.entry.clone()).unwrap_or_default())?;
        endpoint.id.context = context_name;
        endpoint.namespace = context.namespace;
        endpoint.store = user.map(|named| TokenStore { file: named.file.clone(), user: named.name.clone() });
        endpoint.user_name =
            endpoint.user_name.or(user.filter(|_| !self.has_credentials()).map(|named| named.name.clone()));
        Ok(endpoint)
    }

    fn has_credentials(&self) -> bool {
        self.token.is_some() || self.username.is_some() || self.client_certificate.is_some()
    }

    fn overlay(&self, cluster: Cluster, user: User) -> Result<Endpoint> {
        let (cluster, user) = (self.overlay_cluster(cluster), self.overlay_user(user)?);
        let url = address(&cluster, &user)?;
        let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
        let server = format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'));
        let id = ClusterId { context: None, server: Some(server), uid: None };
        Ok(Endpoint { id, namespace: None, user_name: user.r#as.clone(), url, cluster, user, store: None })
    }

    fn overlay_cluster(&self, mut cluster: Cluster) -> Cluster {
        if self.server.is_some() || self.tls_server_name.is_some() {
            cluster.tls_server_name.clone_from(&self.tls_server_name);
        }
        if self.insecure || self.certificate_authority.is_some() {
            cluster.certificate_authority.clone_from(&self.certificate_authority);
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = self.insecure;
        }
        Cluster {
            server: self.server.clone().or(cluster.server),
            proxy_url: self.proxy_url.clone().or(cluster.proxy_url),
            disable_compression: self.disable_compression || cluster.disable_compression,
            ..cluster
        }
    }

    fn overlay_user(&self, mut user: User) -> Result<User> {
        if self.token.is_some() || self.username.is_some() {
            // kubectl also shows the kubeconfig's certificate, which the server then prefers to what was asked for.
            let User { r#as, as_uid, as_groups, as_user_extra, password, .. } = user;
            let (token, username) = (self.token.clone(), self.username.clone());
            let password = password.filter(|_| username.is_some());
            user = User { token, username, password, r#as, as_uid, as_groups, as_user_extra, ..User::default() };
        }
        if self.client_certificate.is_some() {
            (user.client_certificate, user.client_certificate_data) = (self.client_certificate.clone(), None);
        }
        if self.client_key.is_some() {
            (user.client_key, user.client_key_data) = (self.client_key.clone(), None);
        }
        user.password = self.password.clone().or(user.password);
        user.r#as = self.impersonate.clone().or(user.r#as);
        user.as_uid = self.impersonate_uid.clone().or(user.as_uid);
        if !self.impersonate_groups.is_empty() {
            user.as_groups.clone_from(&self.impersonate_groups);
        }
        user.as_user_extra.retain(|key, _| self.impersonate_extra.iter().all(|(given, _)| given != key));
        for (key, value) in &self.impersonate_extra {
            user.as_user_extra.entry(key.clone()).or_default().push(value.clone());
        }
        if user.r#as.is_none()
            && (user.as_uid.is_some() || !user.as_groups.is_empty() || !user.as_user_extra.is_empty())
        {
            return Err(Error::usage("a group, uid or extra is impersonated, but no user").hint("add --as USER"));
        }
        Ok(user)
    }
}

/// An address with no scheme is HTTPS if there is anything to protect or to check.
fn address(cluster: &Cluster, user: &User) -> Result<Uri> {
    let server = cluster.server.as_deref().map(str::trim).ok_or_else(|| {
        Error::new("the kubeconfig names no server for this context")
            .hint("choose another with --context, or pass --server")
    })?;
    let is_secure = cluster.insecure_skip_tls_verify
        || [&cluster.certificate_authority, &user.client_certificate, &user.token_file]
            .iter()
            .any(|path| path.is_some())
        || [&cluster.certificate_authority_data, &user.client_certificate_data, &user.token, &user.username]
            .iter()
            .any(|text| text.is_some())
        || user.exec.is_some()
        || user.auth_provider.is_some();
    let scheme = if server.contains("://") {
        ""
    } else if is_secure {
        "https://"
    } else {
        "http://"
    };
    let url = format!("{scheme}{server}");
    let is_usable = |url: &Uri| {
        matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some_and(|host| !host.is_empty())
    };
    url.parse().ok().filter(is_usable).ok_or_else(|| {
        Error::new(format!("{} is not a server's address", url.rsplit('@').next().unwrap_or_default()))
            .hint("write https://HOST:PORT")
    })
}
