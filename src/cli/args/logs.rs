//! The audit logs that `log` reads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use walkdir::WalkDir;

use crate::error::{Error, Result};
use crate::journal::{self, read::Log};
use crate::report::flag;
use crate::ui::Ui;

// The flag that names them.
#[derive(Args)]
pub struct LogFiles {
    /// The audit log; for leaks also a folder of them, and repeatable [default: unwedge/audit.jsonl in the state folder]
    #[arg(long, global = true, env = "UNWEDGE_AUDIT_LOG", hide_env_values = true, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    audit_log: Vec<PathBuf>,
}

pub fn no_log(path: &Path) -> Error {
    Error::new(format!("there is no audit log at {}", path.display())).hint("pass --audit-log FILE")
}

impl LogFiles {
    pub fn is_named(&self) -> bool {
        !self.audit_log.is_empty()
    }

    /// The same flags, for a suggested command.
    pub fn args(&self) -> Vec<String> {
        self.audit_log
            .iter()
            .flat_map(|path| flag("--audit-log", &path.display().to_string()))
            .collect()
    }

    /// For the commands that take one log.
    pub fn path(&self) -> Result<PathBuf> {
        match &self.audit_log[..] {
            [] => journal::default_path(),
            [path] if !path.is_dir() => Ok(path.clone()),
            _ => Err(
                Error::usage("only `log leaks` reads several logs, or a folder")
                    .hint("pass one file"),
            ),
        }
    }

    /// Before the first run there is no log in the usual place. One that was named is expected to be there.
    pub fn read_all(&self, ui: &Ui) -> Result<Vec<Log>> {
        // Of a flag that stands both before and after a subcommand, clap keeps only the latter.
        let given =
            std::env::args_os().filter(|arg| arg.to_string_lossy().starts_with("--audit-log"));
        if given.count() > self.audit_log.len() {
            return Err(Error::usage("--audit-log stands on both sides of `leaks`")
                .hint("put each one after it"));
        }
        if !self.is_named() {
            return Ok(Vec::from_iter(Log::read(&journal::default_path()?)?));
        }
        let mut logs = Vec::new();
        for path in &self.audit_log {
            if path.is_dir() {
                logs.extend(in_folder(path, ui)?);
            } else {
                logs.push(Log::read(path)?.ok_or_else(|| no_log(path))?);
            }
        }
        let mut seen = BTreeSet::new();
        logs.retain(|log| seen.insert(log.path.canonicalize().unwrap_or(log.path.clone())));
        Ok(logs)
    }
}

/// Every log below a folder. A pipeline's artifacts have other files too, and each log has its backups beside it.
fn in_folder(folder: &Path, ui: &Ui) -> Result<Vec<Log>> {
    let mut logs = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let entry = entry.map_err(|error| Error::new(format!("cannot read the logs: {error}")))?;
        let path = entry.path();
        if !entry.file_type().is_file() {
            continue;
        }
        if journal::is_log(path)? {
            logs.extend(Log::read(path)?);
        } else if path.extension().is_some_and(|ending| ending == "jsonl")
            && !path
                .parent()
                .is_some_and(|parent| parent.ends_with("backups"))
        {
            ui.say(&format!(
                "warning: {} is not an audit log, and is passed over",
                path.display()
            ));
        }
    }
    if logs.is_empty() {
        return Err(
            Error::new(format!("there is no audit log in {}", folder.display()))
                .hint("unpack any archives there first"),
        );
    }
    Ok(logs)
}
