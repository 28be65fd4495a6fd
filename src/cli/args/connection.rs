//! kubectl's connection flags.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Args, ValueHint};
use clap_complete::ArgValueCandidates;

use super::candidates;
use super::values::{duration, not_empty, pair};
use crate::client::{ConfigOverrides, Endpoint, Kubeconfigs, LoginTimeout, Logins, telling_file};
use crate::error::Result;
use crate::model::{ClusterId, redact};
use crate::ui::Ui;

const DEFAULT_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

// The flags that say which cluster to reach, and as whom.
// As in kubectl, of a flag that is given twice the last counts, so that a shell's alias can be overruled.
#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The kubeconfig file, instead of KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, hide_short_help = true, overrides_with = "kubeconfig", value_name = "FILE", value_hint = ValueHint::FilePath)]
    kubeconfig: Option<PathBuf>,
    /// The context to use; one that does not exist is an error
    #[arg(long, global = true, hide_short_help = true, overrides_with = "context", value_name = "NAME", value_parser = not_empty, add = ArgValueCandidates::new(candidates::contexts))]
    pub context: Option<String>,
    /// The kubeconfig's cluster to use
    #[arg(long, global = true, hide_short_help = true, overrides_with = "cluster", value_name = "NAME", value_parser = not_empty)]
    cluster: Option<String>,
    /// The kubeconfig's user to use
    #[arg(long, global = true, hide_short_help = true, overrides_with = "user", value_name = "NAME", value_parser = not_empty)]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, hide_short_help = true, overrides_with = "server", value_name = "URL", value_parser = not_empty)]
    server: Option<String>,
    /// A bearer token, instead of the kubeconfig's credentials
    #[arg(long, global = true, hide_short_help = true, overrides_with = "token", value_parser = not_empty)]
    token: Option<String>,
    /// A user name for basic authentication, instead of the kubeconfig's credentials
    #[arg(long, global = true, hide_short_help = true, overrides_with = "username", value_name = "NAME", value_parser = not_empty, conflicts_with = "token")]
    username: Option<String>,
    /// The password for that
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        overrides_with = "password",
        conflicts_with = "token"
    )]
    password: Option<String>,
    /// A client certificate
    #[arg(long, global = true, hide_short_help = true, overrides_with = "client_certificate", value_name = "FILE", value_hint = ValueHint::FilePath)]
    client_certificate: Option<PathBuf>,
    /// The key of the client certificate
    #[arg(long, global = true, hide_short_help = true, overrides_with = "client_key", value_name = "FILE", value_hint = ValueHint::FilePath)]
    client_key: Option<PathBuf>,
    /// The user to impersonate
    #[arg(long = "as", global = true, hide_short_help = true, overrides_with = "impersonate", value_name = "USER", value_parser = not_empty)]
    impersonate: Option<String>,
    /// A group to impersonate; repeatable
    #[arg(long, global = true, hide_short_help = true, value_name = "GROUP")]
    as_group: Vec<String>,
    /// The uid to impersonate
    #[arg(long, global = true, hide_short_help = true, overrides_with = "as_uid", value_name = "UID", value_parser = not_empty)]
    as_uid: Option<String>,
    /// An extra attribute to impersonate; repeatable
    #[arg(long, global = true, hide_short_help = true, value_name = "KEY=VALUE", value_parser = pair)]
    as_user_extra: Vec<(String, String)>,
    /// The certificate of the server's authority
    #[arg(long, global = true, hide_short_help = true, overrides_with = "certificate_authority", value_name = "FILE", value_hint = ValueHint::FilePath)]
    certificate_authority: Option<PathBuf>,
    /// Do not check the server's certificate
    #[arg(long, global = true, hide_short_help = true, overrides_with = "insecure_skip_tls_verify", value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    insecure_skip_tls_verify: Option<bool>,
    /// The name that the server's certificate must have, instead of its address
    #[arg(long, global = true, hide_short_help = true, overrides_with = "tls_server_name", value_name = "NAME", value_parser = not_empty)]
    tls_server_name: Option<String>,
    /// The proxy to go through, whatever HTTPS_PROXY and NO_PROXY say
    #[arg(long, global = true, hide_short_help = true, overrides_with = "proxy_url", value_name = "URL", value_parser = not_empty)]
    proxy_url: Option<String>,
    /// Do not ask for compressed replies
    #[arg(long, global = true, hide_short_help = true, overrides_with = "disable_compression", value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    disable_compression: Option<bool>,
    /// Taken for kubectl's sake; nothing is cached
    #[arg(long, global = true, hide_short_help = true, overrides_with = "cache_dir", value_name = "FOLDER", value_hint = ValueHint::DirPath)]
    cache_dir: Option<String>,
    /// The deadline of each request [default: 30s]
    #[arg(long, global = true, hide_short_help = true, overrides_with = "request_timeout", value_name = "DURATION", value_parser = duration)]
    request_timeout: Option<Duration>,
    /// Use the credentials of the pod that this runs in
    #[arg(long, global = true, hide_short_help = true, conflicts_with_all = ["kubeconfig", "context", "cluster", "user", "server", "token", "username", "password", "client_certificate", "client_key", "certificate_authority", "insecure_skip_tls_verify"])]
    in_cluster: bool,
}

impl Connection {
    pub fn kubeconfig(&self) -> Result<Kubeconfigs> {
        Kubeconfigs::load(self.kubeconfig.as_deref())
    }

    pub fn endpoint(&self) -> Result<Endpoint> {
        if self.in_cluster {
            self.overrides().in_cluster()
        } else {
            self.overrides().resolve(&self.kubeconfig()?)
        }
    }

    /// As in kubectl, 0 is no choice.
    fn chosen_deadline(&self) -> Option<Duration> {
        self.request_timeout.filter(|timeout| !timeout.is_zero())
    }

    pub fn deadline(&self) -> Duration {
        self.chosen_deadline().unwrap_or(DEFAULT_REQUEST_TIMEOUT)
    }

    /// A plugin has no deadline, unless nobody is watching and either one was asked for or other clusters are waiting.
    pub fn logins(&self, ui: &Ui, is_fleet: bool) -> Rc<Logins> {
        let is_limited = !Ui::is_watched() && (is_fleet || self.chosen_deadline().is_some());
        let timeout = if is_limited {
            LoginTimeout::After(self.deadline())
        } else {
            LoginTimeout::None
        };
        Logins::new(Some(ui.terminal()), timeout, self.deadline()).into()
    }

    /// A flag that is given, and that means one cluster or holds one cluster's secret.
    pub fn singular_flag(&self) -> Option<&'static str> {
        let flags = [
            ("--context", self.context.is_some()),
            ("--cluster", self.cluster.is_some()),
            ("--server", self.server.is_some()),
            ("--token", self.token.is_some()),
            ("--password", self.password.is_some()),
            ("--in-cluster", self.in_cluster),
        ];
        flags
            .into_iter()
            .find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    pub fn overrides(&self) -> ConfigOverrides {
        ConfigOverrides {
            context: self.context.clone(),
            cluster: self.cluster.clone(),
            user: self.user.clone(),
            server: self.server.clone(),
            token: self.token.clone(),
            impersonate: self.impersonate.clone(),
            impersonate_groups: self.as_group.clone(),
            certificate_authority: path_text(&self.certificate_authority),
            insecure: self.insecure_skip_tls_verify == Some(true),
            tls_server_name: self.tls_server_name.clone(),
            proxy_url: self.proxy_url.clone(),
            disable_compression: self.disable_compression == Some(true),
            username: self.username.clone(),
            password: self.password.clone(),
            client_certificate: path_text(&self.client_certificate),
            client_key: path_text(&self.client_key),
            impersonate_uid: self.as_uid.clone(),
            impersonate_extra: self.as_user_extra.clone(),
        }
    }

    /// The context is always spelled out, since the current one may be another by the time the command is run.
    pub fn args(&self, cluster: &ClusterId) -> Vec<(&'static str, Option<String>)> {
        let context = if self.in_cluster {
            None
        } else {
            cluster.context.clone()
        };
        let kubeconfig = self
            .kubeconfig
            .clone()
            .or_else(|| telling_file(context.as_ref()?));
        let valued = [
            ("--context", context),
            ("--kubeconfig", path_text(&kubeconfig)),
            ("--cluster", self.cluster.clone()),
            ("--user", self.user.clone()),
            // The report's form of the address has no user, password or query.
            ("--server", self.server.as_ref().and(cluster.server.clone())),
            (
                "--certificate-authority",
                path_text(&self.certificate_authority),
            ),
            ("--tls-server-name", self.tls_server_name.clone()),
            ("--proxy-url", self.proxy_url.as_deref().map(redacted_proxy)),
            ("--client-certificate", path_text(&self.client_certificate)),
            ("--client-key", path_text(&self.client_key)),
            ("--as", self.impersonate.clone()),
            ("--as-uid", self.as_uid.clone()),
        ];
        let mut args = Vec::from(valued);
        args.retain(|(_, value)| value.is_some());
        for group in &self.as_group {
            args.push(("--as-group", Some(group.clone())));
        }
        for (key, value) in &self.as_user_extra {
            args.push(("--as-user-extra", Some(format!("{key}={value}"))));
        }
        if self.insecure_skip_tls_verify == Some(true) {
            args.push(("--insecure-skip-tls-verify", None));
        }
        if self.in_cluster {
            args.push(("--in-cluster", None));
        }
        args
    }
}

fn redacted_proxy(url: &str) -> String {
    if url.contains("://") {
        redact(url).into()
    } else {
        redact(&format!("http://{url}")).into()
    }
}

fn path_text(path: &Option<PathBuf>) -> Option<String> {
    path.as_ref().map(|path| path.display().to_string())
}
