//! The flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};

use super::saved::Flags;
use super::values::{duration, spell};
use crate::catalog::{Catalog, CatalogFile};
use crate::diagnose::{Choice, CommandKind, Settings, interests};
use crate::error::Result;
use crate::journal;
use crate::model::{Target, Tick};
use crate::report::flag;

const DEFAULT_GRACE: Duration = Duration::from_secs(60);
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

// The flags that bear on a diagnosis.
#[derive(Args, Default)]
pub struct DiagnoseArgs {
    /// How long a deletion may take before a silent controller counts as gone [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    grace: Option<Duration>,
    /// A catalog of your own operators' finalizers, which wins over UNWEDGE_CATALOG and the cluster's; repeatable
    #[arg(hide_short_help = true, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    catalog: Vec<PathBuf>,
    /// Make a finalizer whose cleanup is unknown need --allow leaks, and not only unknown-leaks
    #[arg(hide_short_help = true, long)]
    pub strict: bool,
    #[arg(skip)]
    pub catalogs: Catalogs,
}

/// Where a run takes the user's catalog files from.
#[derive(Clone, Default, PartialEq)]
pub enum Catalogs {
    /// The cluster, `UNWEDGE_CATALOG` and `--catalog`.
    #[default]
    Usual,
    /// The cluster, and these copies in a saved plan.
    Saved(Vec<CatalogFile>),
    /// Nowhere, since a broken file must not keep a temporary change from being taken back.
    None,
}

impl DiagnoseArgs {
    pub fn without_catalogs() -> Self {
        Self {
            catalogs: Catalogs::None,
            ..Self::default()
        }
    }

    pub fn with_catalogs(paths: &[PathBuf]) -> Self {
        Self {
            catalog: paths.to_vec(),
            ..Self::default()
        }
    }

    pub fn saved(flags: &Flags, files: &[CatalogFile]) -> Self {
        Self {
            catalogs: if files.is_empty() {
                Catalogs::Usual
            } else {
                Catalogs::Saved(files.to_vec())
            },
            grace: duration(&flags.grace).ok(),
            catalog: flags.catalog.clone(),
            strict: flags.strict,
        }
    }

    pub fn save(&self) -> Flags {
        Flags {
            grace: spell(self.grace.unwrap_or(DEFAULT_GRACE)),
            catalog: self.catalog.clone(),
            strict: self.strict,
            ..Flags::default()
        }
    }

    pub fn load(&self, rules: &[PathBuf]) -> Result<Catalog> {
        let files = match &self.catalogs {
            Catalogs::Usual => [from_environment()?, read_all(&self.catalog)?].concat(),
            Catalogs::Saved(files) => files.clone(),
            Catalogs::None => Vec::new(),
        };
        Catalog::load(&files, &read_all(rules)?, interests())
    }

    pub fn settings<'a>(
        &self,
        kind: CommandKind,
        catalog: &'a Catalog,
        choice: Choice,
        targets: &[Target],
    ) -> Settings<'a> {
        let namespaces = targets.iter().filter(|target| target.is_namespace());
        Settings {
            choice,
            targets: namespaces.map(|target| target.name.clone()).collect(),
            ..Settings::new(
                kind,
                catalog,
                self.grace.unwrap_or(DEFAULT_GRACE),
                Tick(DEFAULT_TIMEOUT),
            )
        }
    }

    /// The same flags, for a suggested command.
    pub fn args(&self) -> Vec<String> {
        let mut args = Vec::new();
        if let Some(grace) = self.grace {
            args.extend(flag("--grace", &spell(grace)));
        }
        for path in &self.catalog {
            args.extend(flag("--catalog", &path.display().to_string()));
        }
        if self.strict {
            args.push("--strict".into());
        }
        args
    }
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<CatalogFile>> {
    paths.iter().map(|path| CatalogFile::read(path)).collect()
}

fn from_environment() -> Result<Vec<CatalogFile>> {
    let list = std::env::var_os("UNWEDGE_CATALOG").unwrap_or_default();
    let paths: Vec<PathBuf> = std::env::split_paths(&list)
        .filter(|path| !path.as_os_str().is_empty())
        .collect();
    read_all(&paths).map_err(|error| error.hint("UNWEDGE_CATALOG names it"))
}

// The `--from` flag.
#[derive(Args)]
pub struct From {
    /// Read a snapshot or kubectl's output, from a file, a folder, an archive or - for stdin, instead of a cluster
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub from: Option<PathBuf>,
}

// The `--audit-log` flag.
#[derive(Args, Clone)]
pub struct LogFile {
    /// The audit log [default: unwedge/audit.jsonl in the state folder]
    #[arg(hide_short_help = true, long, env = "UNWEDGE_AUDIT_LOG", hide_env_values = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub audit_log: Option<PathBuf>,
}

impl LogFile {
    /// The same flag, for a suggested command.
    pub fn args(&self) -> Vec<String> {
        match &self.audit_log {
            Some(path) => flag("--audit-log", &path.display().to_string()),
            None => Vec::new(),
        }
    }

    pub fn path(&self) -> Result<PathBuf> {
        self.audit_log
            .clone()
            .map_or_else(journal::default_path, Ok)
    }
}
