//! Chooses the cluster and the user: the flags, laid over a context. kube's options can only pick entries by name.

use std::path::PathBuf;

use http::Uri;
use kube::config::{AuthInfo, Cluster, Context};

use super::load::Kubeconfigs;
use crate::client::proxy::split_login;
use crate::error::{Error, Result, with_sources};
use crate::model::ClusterId;

/// What the flags say about the connection, as client-go's type of this name.
#[derive(Clone, Default)]
pub struct ConfigOverrides {
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<String>,
    pub tls_server_name: Option<String>,
    pub certificate_authority: Option<String>,
    pub insecure: bool,
    pub proxy_url: Option<String>,
    pub disable_compression: bool,
    pub token: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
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
    /// With a scheme, and without a login.
    pub(in crate::client) url: Uri,
    /// The user and password that the server's address had in it.
    pub(in crate::client) url_login: Option<(String, String)>,
    pub(in crate::client) cluster: Cluster,
    pub(in crate::client) user: AuthInfo,
    /// The kubeconfig file that has the user, and their name in it.
    pub(in crate::client) user_entry: Option<(PathBuf, String)>,
}

impl ConfigOverrides {
    /// The service account of the pod that this runs in.
    pub fn in_cluster(&self) -> Result<Endpoint> {
        let pod = kube::Config::incluster().map_err(|error| {
            Error::new(format!(
                "cannot use the pod's credentials: {}",
                with_sources(&error)
            ))
            .hint("--in-cluster works only in a pod that mounts its service account")
        })?;
        let cluster = Cluster {
            server: Some(with_port(&pod.cluster_url)),
            certificate_authority: pod.root_cert_file.map(|path| path.display().to_string()),
            ..Cluster::default()
        };
        let endpoint = self.apply(cluster, pod.auth_info)?;
        Ok(Endpoint {
            namespace: Some(pod.default_namespace.trim().into()),
            ..endpoint
        })
    }

    pub fn resolve(&self, files: &Kubeconfigs) -> Result<Endpoint> {
        if self.server.is_none() {
            files.require()?;
        }
        let context_name = self.context.as_ref().or(files.current_context());
        let context = match context_name {
            Some(name) => files.context(name)?,
            None if self.server.is_some() || self.cluster.is_some() => Context::default(),
            None => return Err(no_context(files)),
        };
        // What a context names may be missing if the flags stand in for it.
        let cluster = match &self.cluster {
            Some(name) => files.cluster(name)?,
            None if self.server.is_some() || context.cluster.is_empty() => {
                files.cluster(&context.cluster).unwrap_or_default()
            }
            None => files.cluster(&context.cluster)?,
        };
        let is_plain = self
            .server
            .as_ref()
            .or(cluster.server.as_ref())
            .is_some_and(|url| url.starts_with("http://"));
        let user_name = self.user.as_ref().or(context.user.as_ref());
        let user = match user_name {
            Some(name) if self.user.is_none() && (self.has_credentials() || is_plain) => {
                files.user(name).unwrap_or_default()
            }
            Some(name) => files.user(name)?,
            None => AuthInfo::default(),
        };
        let mut endpoint = self.apply(cluster, user)?;
        endpoint.id.context = context_name.cloned();
        endpoint.namespace = context.namespace.clone();
        if let Some(name) = user_name
            && let Some(file) = files.file_of_user(name)
        {
            endpoint.user_entry = Some((file.clone(), name.clone()));
            if !self.has_credentials() {
                endpoint.user_name.get_or_insert_with(|| name.clone());
            }
        }
        Ok(endpoint)
    }

    fn has_credentials(&self) -> bool {
        self.token.is_some() || self.username.is_some() || self.client_certificate.is_some()
    }

    fn apply(&self, mut cluster: Cluster, mut user: AuthInfo) -> Result<Endpoint> {
        self.apply_to_cluster(&mut cluster);
        self.apply_credentials(&mut user);
        self.apply_impersonation(&mut user)?;
        let address = address(&cluster, &user)?;
        let (url, url_login) = split_login(&address)
            .filter(|(url, _)| matches!(url.scheme_str(), Some("http" | "https")))
            .ok_or_else(|| {
                // Whatever stands before an `@` may be a password.
                Error::new(format!(
                    "{} is not a server's address",
                    address.rsplit('@').next().unwrap_or_default()
                ))
                .hint("write https://HOST:PORT")
            })?;
        Ok(Endpoint {
            id: ClusterId {
                context: None,
                server: Some(url.to_string().trim_end_matches('/').into()),
                uid: None,
            },
            namespace: None,
            user_name: user.impersonate.clone(),
            url,
            url_login,
            cluster,
            user,
            user_entry: None,
        })
    }

    fn apply_to_cluster(&self, cluster: &mut Cluster) {
        // The kubeconfig's name for its server says nothing about another server.
        if self.server.is_some() || self.tls_server_name.is_some() {
            cluster.tls_server_name.clone_from(&self.tls_server_name);
        }
        if self.insecure || self.certificate_authority.is_some() {
            cluster
                .certificate_authority
                .clone_from(&self.certificate_authority);
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = self.insecure.then_some(true);
        }
        if self.disable_compression {
            cluster.disable_compression = Some(true);
        }
        replace(&mut cluster.server, &self.server);
        replace(&mut cluster.proxy_url, &self.proxy_url);
    }

    fn apply_credentials(&self, user: &mut AuthInfo) {
        if self.token.is_some() || self.username.is_some() {
            // kubectl also shows the kubeconfig's certificate, which the server then prefers to what was asked for.
            let old = std::mem::take(user);
            *user = AuthInfo {
                token: self.token.clone().map(Into::into),
                username: self.username.clone(),
                password: old.password,
                impersonate: old.impersonate,
                impersonate_uid: old.impersonate_uid,
                impersonate_groups: old.impersonate_groups,
                impersonate_user_extra: old.impersonate_user_extra,
                ..AuthInfo::default()
            };
        }
        if self.client_certificate.is_some() {
            (user.client_certificate, user.client_certificate_data) =
                (self.client_certificate.clone(), None);
        }
        if self.client_key.is_some() {
            (user.client_key, user.client_key_data) = (self.client_key.clone(), None);
        }
        replace(&mut user.password, &self.password.clone().map(Into::into));
    }

    fn apply_impersonation(&self, user: &mut AuthInfo) -> Result<()> {
        replace(&mut user.impersonate, &self.impersonate);
        replace(&mut user.impersonate_uid, &self.impersonate_uid);
        let groups = user.impersonate_groups.get_or_insert_default();
        if !self.impersonate_groups.is_empty() {
            groups.clone_from(&self.impersonate_groups);
        }
        let extra = user.impersonate_user_extra.get_or_insert_default();
        extra.retain(|key, _| self.impersonate_extra.iter().all(|(given, _)| given != key));
        for (key, value) in &self.impersonate_extra {
            extra.entry(key.clone()).or_default().push(value.clone());
        }
        let is_partial = user.impersonate_uid.is_some() || !groups.is_empty() || !extra.is_empty();
        if user.impersonate.is_none() && is_partial {
            return Err(
                Error::usage("a group, uid or extra is impersonated, but no user")
                    .hint("add --as USER"),
            );
        }
        Ok(())
    }
}

fn replace<T: Clone>(field: &mut Option<T>, flag: &Option<T>) {
    if flag.is_some() {
        field.clone_from(flag);
    }
}

/// kube leaves out port 443. The address names the cluster in metrics, so it must stay as it has been.
fn with_port(url: &Uri) -> String {
    format!(
        "https://{}:{}",
        url.host().unwrap_or_default(),
        url.port_u16().unwrap_or(443)
    )
}

fn no_context(files: &Kubeconfigs) -> Error {
    let names = Vec::from_iter(files.context_names());
    if names.is_empty() {
        Error::new("the kubeconfig has no contexts")
            .hint("get a new one, or pass --server and --token")
    } else {
        Error::new("the kubeconfig has no current context")
            .hint(format!("choose one with --context: {}", names.join(", ")))
    }
}

/// An address with no scheme is HTTPS if there is anything to protect or to check.
fn address(cluster: &Cluster, user: &AuthInfo) -> Result<String> {
    let server = cluster.server.as_deref().map(str::trim).ok_or_else(|| {
        Error::new("the kubeconfig names no server for this context")
            .hint("choose another with --context, or pass --server")
    })?;
    if server.contains("://") {
        return Ok(server.into());
    }
    let has_trust = cluster.insecure_skip_tls_verify == Some(true)
        || cluster.certificate_authority.is_some()
        || cluster.certificate_authority_data.is_some();
    let has_credentials = user.client_certificate.is_some()
        || user.client_certificate_data.is_some()
        || user.token.is_some()
        || user.token_file.is_some()
        || user.username.is_some()
        || user.exec.is_some()
        || user.auth_provider.is_some();
    Ok(format!(
        "{}://{server}",
        if has_trust || has_credentials {
            "https"
        } else {
            "http"
        }
    ))
}
