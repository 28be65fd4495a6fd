//! The connection flags, and opening a cluster or a file to look at.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueHint};
use clap_complete::ArgValueCandidates;

use super::candidates;
use super::flags::Judging;
use super::values::{duration, not_empty};
use crate::catalog::Catalog;
use crate::cluster::Cluster;
use crate::cluster::kubeconfig::Choice;
use crate::error::{Error, Result};
use crate::model::ClusterId;
use crate::report::{Invocation, Report, Ui};
use crate::run::{Clock, Driver};
use crate::snapshot::Snapshot;

const DEFAULT_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The kubeconfig file, instead of KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    kubeconfig: Option<PathBuf>,
    /// The context to use; one that does not exist is an error
    #[arg(long, global = true, value_name = "NAME", value_parser = not_empty, add = ArgValueCandidates::new(candidates::contexts))]
    pub context: Option<String>,
    /// The kubeconfig's cluster to use
    #[arg(long, global = true, value_name = "NAME", value_parser = not_empty)]
    cluster: Option<String>,
    /// The kubeconfig's user to use
    #[arg(long, global = true, value_name = "NAME", value_parser = not_empty)]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL", value_parser = not_empty)]
    server: Option<String>,
    /// A bearer token, instead of the kubeconfig's credentials
    #[arg(long, global = true, value_parser = not_empty)]
    token: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER", value_parser = not_empty)]
    impersonate: Option<String>,
    /// A group to impersonate; repeatable
    #[arg(long, global = true, value_name = "GROUP", requires = "impersonate")]
    as_group: Vec<String>,
    /// The certificate of the server's authority
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    certificate_authority: Option<PathBuf>,
    /// Do not check the server's certificate
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    insecure_skip_tls_verify: Option<bool>,
    /// The deadline of each request [default: 30s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration)]
    request_timeout: Option<Duration>,
    /// Use the credentials of the pod that this runs in
    #[arg(long, global = true, conflicts_with_all = ["kubeconfig", "context", "cluster", "user", "server", "token", "certificate_authority", "insecure_skip_tls_verify"])]
    in_cluster: bool,
}

/// What every command that looks at a cluster is given.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub connection: &'a Connection,
    /// What `-n` names.
    pub namespaces: &'a [String],
    pub ui: &'a Ui,
}

pub struct Opened {
    /// `None` with `--from`.
    pub cluster: Option<Cluster>,
    pub clock: Clock,
    pub invocation: Invocation,
}

impl Opened {
    pub fn driver<'a>(&'a self, snapshot: Snapshot, catalog: &'a Catalog, ui: &'a Ui) -> Driver<'a, Cluster> {
        Driver { api: self.cluster.as_ref(), snapshot, catalog, ui, show_reads: true }
    }
}

impl Environment<'_> {
    pub fn namespace(&self) -> Result<Option<String>> {
        match self.namespaces {
            [] | [_] => Ok(self.namespaces.first().cloned()),
            _ => Err(Error::usage("this command takes one -n").hint("name several namespaces without -n")),
        }
    }

    /// Connects, or loads the file named with `--from`. `timeout` bounds the whole run.
    pub async fn open(
        self,
        from: Option<&Path>,
        judging: &Judging,
        catalog: &Catalog,
        timeout: Option<Duration>,
        report: &mut Report,
    ) -> Result<(Opened, Snapshot)> {
        let flags = self.connection;
        // Read before signals are caught, so that Ctrl-C ends a wait on standard input.
        let loaded = from.map(|path| Snapshot::load(path, catalog)).transpose()?;
        let clock = Clock::start(timeout)?;
        let (cluster, snapshot) = match loaded {
            Some((snapshot, notes)) => {
                report.notes.push("Read from a file; the cluster may have changed since.".into());
                report.notes.extend(notes);
                (None, snapshot)
            }
            None => {
                let endpoint = flags.choice().resolve()?;
                report.cluster = endpoint.id.clone();
                self.ui.spin(&format!("connecting: {}", endpoint.id));
                // As in kubectl, 0 is no choice. Here that means the default, since every call has a deadline.
                let deadline =
                    flags.request_timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(DEFAULT_REQUEST_TIMEOUT);
                let mut cluster = clock.guard(Cluster::connect(endpoint, deadline)).await?;
                let snapshot = clock.guard(cluster.open()).await?;
                (Some(cluster), snapshot)
            }
        };
        report.cluster = snapshot.cluster.clone();
        // A dump does not say where it came from.
        report.cluster.context = report.cluster.context.take().or(flags.context.clone());
        let invocation =
            Invocation { program: program(), connection: flags.words(&report.cluster), judging: judging.words() };
        Ok((Opened { cluster, clock, invocation }, snapshot))
    }
}

pub fn program() -> Vec<String> {
    let own = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    let plugin = own.file_stem().is_some_and(|name| name == "kubectl-unwedge");
    plugin.then_some("kubectl").into_iter().chain(["unwedge"]).map(Into::into).collect()
}

impl Connection {
    fn choice(&self) -> Choice {
        Choice {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            cluster: self.cluster.clone(),
            user: self.user.clone(),
            server: self.server.clone(),
            token: self.token.clone(),
            impersonate: self.impersonate.clone(),
            impersonate_groups: self.as_group.clone(),
            certificate_authority: self.certificate_authority.clone(),
            insecure: self.insecure_skip_tls_verify == Some(true),
            in_cluster: self.in_cluster,
        }
    }

    /// The context is always spelled out, since the current one may be another by the time the command is run.
    fn words(&self, cluster: &ClusterId) -> Vec<(&'static str, Option<String>)> {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let valued = [
            ("--context", cluster.context.clone().filter(|_| !self.in_cluster)),
            ("--kubeconfig", path(&self.kubeconfig)),
            ("--cluster", self.cluster.clone()),
            ("--user", self.user.clone()),
            // The report's form of the address has no user, password or query.
            ("--server", self.server.as_ref().and(cluster.server.clone())),
            ("--certificate-authority", path(&self.certificate_authority)),
            ("--as", self.impersonate.clone()),
        ];
        let groups = self.as_group.iter().map(|group| ("--as-group", Some(group.clone())));
        let switches = [
            ("--insecure-skip-tls-verify", self.insecure_skip_tls_verify == Some(true)),
            ("--in-cluster", self.in_cluster),
        ];
        let switches = switches.into_iter().filter(|(_, set)| *set).map(|(flag, _)| (flag, None));
        valued.into_iter().filter(|(_, value)| value.is_some()).chain(groups).chain(switches).collect()
    }
}
