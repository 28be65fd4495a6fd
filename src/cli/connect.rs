//! Opens a cluster or a file to look at.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use super::args::connection::Connection;
use super::args::flags::DiagnoseArgs;
use crate::catalog::Catalog;
use crate::client::{ConfigOverrides, Kubeconfigs, Logins};
use crate::cluster::Cluster;
use crate::error::{Error, Result};
use crate::model::{ClusterId, Scope};
use crate::report::{Invocation, Report};
use crate::run::{Clock, Driver};
use crate::snapshot::Snapshot;
use crate::ui::Ui;

/// What every command that looks at a cluster is given.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub connection: &'a Connection,
    /// What `-n` names.
    pub namespaces: &'a [String],
    pub ui: &'a Ui,
    /// Set where this run is one of many.
    pub member: Option<Member<'a>>,
}

/// One context of a fleet, and what it shares with the others.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub context: &'a str,
    pub kubeconfig: &'a Kubeconfigs,
    pub logins: &'a Rc<Logins>,
    pub is_crowded: bool,
}

pub struct Opened {
    /// `None` with `--from`.
    pub cluster: Option<Cluster>,
    pub clock: Clock,
    pub invocation: Invocation,
}

impl Opened {
    pub fn driver<'a>(
        &'a self,
        snapshot: Snapshot,
        catalog: &'a Catalog,
        ui: &'a Ui,
    ) -> Driver<'a, Cluster> {
        Driver {
            api: self.cluster.as_ref(),
            snapshot,
            catalog,
            ui,
            invocation: &self.invocation,
            show_reads: true,
        }
    }
}

impl Environment<'_> {
    pub fn namespace(&self) -> Result<Option<String>> {
        match self.namespaces {
            [] | [_] => Ok(self.namespaces.first().cloned()),
            _ => Err(Error::usage("this command takes one -n")
                .hint("name several namespaces without -n")),
        }
    }

    /// `selection` is what chooses the namespaces, if they are not named.
    pub fn invocation(
        &self,
        cluster: &ClusterId,
        diagnose_args: &DiagnoseArgs,
        selection: Option<Scope>,
    ) -> Invocation {
        let (connection, server) = (self.connection.words(cluster), cluster.server.clone());
        Invocation {
            program: program(),
            connection,
            server,
            diagnose_args: diagnose_args.words(),
            selection,
        }
    }

    /// Connects, or loads the file named with `--from`. `timeout` bounds the whole run.
    pub async fn open(
        self,
        from: Option<&Path>,
        selection: Option<Scope>,
        diagnose_args: &DiagnoseArgs,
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
                report
                    .notes
                    .push("Read from a file; the cluster may have changed since.".into());
                report.notes.extend(notes);
                (None, snapshot)
            }
            None => {
                let (endpoint, logins) = match self.member {
                    Some(Member {
                        context,
                        kubeconfig,
                        logins,
                        ..
                    }) => (
                        ConfigOverrides {
                            context: Some(context.into()),
                            ..flags.overrides()
                        }
                        .resolve(kubeconfig)?,
                        logins.clone(),
                    ),
                    None => (flags.endpoint()?, flags.logins(self.ui, false)),
                };
                report.cluster = endpoint.id.clone();
                let mut cluster = clock
                    .guard(Cluster::connect(endpoint, logins, flags.deadline()))
                    .await?;
                if self.member.is_some_and(|member| member.is_crowded) {
                    cluster.narrow();
                }
                self.ui.spin(&format!("connecting: {}", cluster.id));
                let snapshot = clock.guard(cluster.open()).await?;
                (Some(cluster), snapshot)
            }
        };
        report.cluster = snapshot.cluster.clone();
        // A dump does not say where it came from.
        report.cluster.context = report.cluster.context.take().or(flags.context.clone());
        let invocation = self.invocation(&report.cluster, diagnose_args, selection);
        Ok((
            Opened {
                cluster,
                clock,
                invocation,
            },
            snapshot,
        ))
    }
}

pub fn program() -> Vec<String> {
    let own = std::env::args_os()
        .next()
        .map(PathBuf::from)
        .unwrap_or_default();
    let plugin = own
        .file_stem()
        .is_some_and(|name| name == "kubectl-unwedge");
    plugin
        .then_some("kubectl")
        .into_iter()
        .chain(["unwedge"])
        .map(Into::into)
        .collect()
}
