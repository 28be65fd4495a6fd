//! The flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};

use super::values::{duration, spell};
use crate::catalog::Catalog;
use crate::cli::plan_file::Flags;
use crate::diagnose::{Choice, CommandKind, Settings, interests};
use crate::error::Result;
use crate::journal;
use crate::model::{Target, Tick};
use crate::report::flag;

const DEFAULT_GRACE: Duration = Duration::from_secs(60);
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Args, Default)]
pub struct DiagnoseArgs {
    /// How long a deletion may take before a silent controller counts as gone [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    grace: Option<Duration>,
    /// A catalog of your own operators' finalizers; repeatable
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    catalog: Vec<PathBuf>,
    /// Make a finalizer whose cleanup is unknown need --allow leaks, and not only unknown-leaks
    #[arg(long)]
    pub strict: bool,
}

impl DiagnoseArgs {
    pub fn saved(flags: &Flags) -> Self {
        Self {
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
        Catalog::load(&self.catalog, rules, interests())
    }

    pub fn settings<'a>(
        &self,
        aim: CommandKind,
        catalog: &'a Catalog,
        choice: Choice,
        targets: &[Target],
    ) -> Settings<'a> {
        let namespaces = targets.iter().filter(|target| target.is_namespace());
        Settings {
            choice,
            targets: namespaces.map(|target| target.name.clone()).collect(),
            ..Settings::new(
                aim,
                catalog,
                self.grace.unwrap_or(DEFAULT_GRACE),
                Tick(DEFAULT_TIMEOUT),
            )
        }
    }

    /// The same flags, for a suggested command.
    pub fn words(&self) -> Vec<String> {
        let catalogs = self
            .catalog
            .iter()
            .map(|path| flag("--catalog", &path.display().to_string()));
        self.grace
            .map(|grace| flag("--grace", &spell(grace)))
            .into_iter()
            .chain(catalogs)
            .flatten()
            .chain(self.strict.then(|| "--strict".into()))
            .collect()
    }
}

#[derive(Args)]
pub struct From {
    /// Read a snapshot or kubectl's output, from a file, a folder, an archive or - for stdin, instead of a cluster
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub from: Option<PathBuf>,
}

#[derive(Args, Clone)]
pub struct LogFile {
    /// The audit log [default: unwedge/audit.jsonl in the state folder]
    #[arg(long, global = true, env = "UNWEDGE_AUDIT_LOG", hide_env_values = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub audit_log: Option<PathBuf>,
}

impl LogFile {
    pub fn path(&self) -> Result<PathBuf> {
        self.audit_log
            .clone()
            .map_or_else(journal::default_path, Ok)
    }
}
