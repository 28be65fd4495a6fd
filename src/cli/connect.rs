//! Opens a cluster or a file to look at.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use super::args::connection::Connection;
use super::args::flags::{Catalogs, DiagnoseArgs};
use crate::catalog::Catalog;
use crate::client::{ConfigOverrides, Kubeconfigs, Logins};
use crate::cluster::{Api, Cluster};
use crate::error::{Error, Result};
use crate::model::text::some_of;
use crate::model::{ClusterId, Failure, FailureKind, Scope};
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
    pub fleet: Option<FleetContext<'a>>,
}

/// One context of a fleet, and what it shares with the others.
#[derive(Clone, Copy)]
pub struct FleetContext<'a> {
    pub context: &'a str,
    pub kubeconfig: &'a Kubeconfigs,
    pub logins: &'a Rc<Logins>,
    /// Many clusters are being read at once.
    pub is_crowded: bool,
}

/// What a cluster is opened for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Reading,
    /// With the time that the whole run may take.
    Writing(Duration),
}

/// A cluster or a file that is ready to be read.
pub struct Opened {
    /// `None` with `--from`.
    pub cluster: Option<Cluster>,
    pub clock: Clock,
    pub invocation: Invocation,
    /// Set where the cluster or the snapshot adds to the catalog.
    catalog: Option<Catalog>,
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
            catalog: self.catalog.as_ref().unwrap_or(catalog),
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
        let (connection, server) = (self.connection.args(cluster), cluster.server.clone());
        Invocation {
            program: program(),
            connection,
            server,
            diagnose_args: diagnose_args.args(),
            selection,
        }
    }

    /// Connects, or loads the file named with `--from`.
    pub async fn open(
        self,
        from: Option<&Path>,
        selection: Option<Scope>,
        diagnose_args: &DiagnoseArgs,
        catalog: &Catalog,
        purpose: Purpose,
        report: &mut Report,
    ) -> Result<(Opened, Snapshot)> {
        let flags = self.connection;
        // Read before signals are caught, so that Ctrl-C ends a wait on standard input.
        let loaded = from.map(|path| Snapshot::load(path, catalog)).transpose()?;
        let clock = Clock::start(match purpose {
            Purpose::Reading => None,
            Purpose::Writing(timeout) => Some(timeout),
        })?;
        let (cluster, mut snapshot) = match loaded {
            Some((snapshot, notes)) => {
                report
                    .notes
                    .push("Read from a file; the cluster may have changed since.".into());
                report.notes.extend(notes);
                (None, snapshot)
            }
            None => {
                let cluster = self.connect(&clock, report).await?;
                let wants_catalog = diagnose_args.catalogs != Catalogs::None;
                let (mut snapshot, failure) = clock.guard(cluster.open(wants_catalog)).await?;
                if let Some(failure) = failure {
                    self.do_without_team_catalog(&cluster, &failure, purpose, report)?;
                    // A saved plan has copies.
                    snapshot
                        .catalogs
                        .extend(catalog.files.iter().filter(|file| file.in_cluster).cloned());
                }
                (Some(cluster), snapshot)
            }
        };
        report.cluster = snapshot.cluster.clone();
        // A dump does not say where it came from.
        report.cluster.context = report.cluster.context.take().or(flags.context.clone());
        let extended = catalog.with(&snapshot.catalogs)?;
        snapshot.catalogs = extended.as_ref().unwrap_or(catalog).files.clone();
        report.catalogs = snapshot.catalogs.clone();
        if !report.catalogs.is_empty() {
            let names = report.catalogs.iter().map(|file| &file.name);
            report
                .notes
                .push(format!("Catalogs in use: {}.", some_of(names, 5)));
        }
        let invocation = self.invocation(&report.cluster, diagnose_args, selection);
        Ok((
            Opened {
                cluster,
                clock,
                invocation,
                catalog: extended,
            },
            snapshot,
        ))
    }

    /// Logs in. Nothing is sent to the server yet.
    pub async fn connect(self, clock: &Clock, report: &mut Report) -> Result<Cluster> {
        let flags = self.connection;
        let (endpoint, logins) = match self.fleet {
            Some(fleet) => {
                let overrides = ConfigOverrides {
                    context: Some(fleet.context.into()),
                    ..flags.overrides()
                };
                (overrides.resolve(fleet.kubeconfig)?, fleet.logins.clone())
            }
            None => (flags.endpoint()?, flags.logins(self.ui, false)),
        };
        // The report names the cluster even if it cannot be reached.
        report.cluster = endpoint.id.clone();
        let cluster = clock
            .guard(Cluster::connect(endpoint, logins, flags.deadline()))
            .await?;
        if self.fleet.is_some_and(|fleet| fleet.is_crowded) {
            cluster.reduce_concurrency();
        }
        // So far there has only been the login. The first request follows.
        self.ui.spin(&format!("connecting: {}", cluster.id));
        Ok(cluster)
    }

    /// The team's catalog could not be listed. It may say that a cleanup matters, so no write goes ahead in silence.
    fn do_without_team_catalog(
        self,
        cluster: &Cluster,
        failure: &Failure,
        purpose: Purpose,
        report: &mut Report,
    ) -> Result<()> {
        let message = format!(
            "the catalog's ConfigMaps in kube-system could not be listed: {}",
            cluster.error(failure).message
        );
        match (purpose, failure.kind) {
            // A reader who is confined to some namespaces need not be told so in every run.
            (Purpose::Reading, FailureKind::Forbidden) => return Ok(()),
            (Purpose::Reading, _) => {}
            (Purpose::Writing(_), FailureKind::Forbidden) => {
                self.ui.say(&format!("warning: {message}"))
            }
            (Purpose::Writing(_), _) => return Err(Error::new(message).hint("try again")),
        }
        report.notes.push(format!("Warning: {message}"));
        Ok(())
    }
}

/// How a suggested command begins: as this program was started, by itself or as a plugin of kubectl.
pub fn program() -> Vec<String> {
    let own = std::env::args_os()
        .next()
        .map(PathBuf::from)
        .unwrap_or_default();
    let plugin = own
        .file_stem()
        .is_some_and(|name| name == "kubectl-unwedge");
    if plugin {
        vec!["kubectl".into(), "unwedge".into()]
    } else {
        vec!["unwedge".into()]
    }
}
