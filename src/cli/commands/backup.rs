//! `log backup`: prints the objects that a run removed.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use serde_json::Value;

use crate::cli::args::values::not_empty;
use crate::cli::connect::Environment;
use crate::error::{Error, Result};
use crate::journal::backup::{self, Lack, Restorable};
use crate::journal::read::Log;
use crate::journal::{PrivateKey, keys};

use crate::model::ApiType;
use crate::model::text::{count, some_of};
use crate::report;
use crate::ui::Ui;

// The arguments of `log backup`.
#[derive(Args)]
pub struct Backup {
    /// A run's id, the start of one, or `last`
    pub run: String,
    /// Only these objects
    #[arg(value_name = "TYPE[/NAME]", value_parser = not_empty)]
    only: Option<String>,
    /// A file with the age key that opens sealed values, besides your own
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    key: Option<PathBuf>,
}

impl Backup {
    /// The chosen objects in the backups of the log at `path`. `None` if `TYPE[/NAME]` or `-n` matches nothing.
    pub fn read(&self, path: &Path, log: &Log, env: Environment) -> Result<Option<Restorable>> {
        let run = log.run(&self.run)?;
        let keys = keys(self.key.as_deref(), env.ui)?;
        let saved = backup::restorable(path, &run.id, &keys, |object| {
            is_chosen(object, self.only.as_deref(), env.namespaces)
        })?;
        let is_narrowed = self.only.is_some() || !env.namespaces.is_empty();
        let is_empty =
            saved.objects.is_empty() && saved.left_out.is_empty() && saved.remnants.is_empty();
        if is_narrowed && is_empty {
            return Ok(None);
        }
        Ok(Some(saved))
    }
}

/// YAML for `kubectl apply`. The objects that lack some of their values come last, commented out.
pub fn documents(saved: &Restorable) -> Result<String> {
    let mut documents = String::new();
    for object in &saved.objects {
        documents += &format!("---\n{}", report::yaml(object)?);
    }
    let remnants = saved
        .remnants
        .iter()
        .map(report::yaml)
        .collect::<Result<Vec<_>>>()?;
    for line in remnants.join("---\n").lines() {
        documents += &format!("# {line}\n");
    }
    Ok(documents)
}

/// The user's own keys, and those in a file that they name.
pub fn keys(named: Option<&Path>, ui: &Ui) -> Result<Vec<PrivateKey>> {
    let mut found = Vec::new();
    if let Some(path) = named {
        if !path.exists() {
            return Err(
                Error::new(format!("there is no key file at {}", path.display()))
                    .hint("check --key"),
            );
        }
        found = keys::identities(path)?;
    }
    // These backups may not need the user's own.
    match keys::default_path().map_or(Ok(Vec::new()), |path| keys::identities(&path)) {
        Ok(own) => found.extend(own),
        Err(error) => ui.say(&format!("warning: {}", error.message)),
    }
    Ok(found)
}

/// What does not come back as it was.
pub fn shortfalls(saved: &Restorable) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    if !saved.unbound.is_empty() {
        lines.push(format!(
            "These claims get new, empty volumes. To use one that was retained, clear its claimRef and set volumeName: {}",
            some_of(&saved.unbound, 20)
        ));
    }
    for (lack, names) in &saved.left_out {
        lines.push(format!(
            "Left out, since {}: Secret {}",
            why(lack),
            some_of(names, 20)
        ));
    }
    for (lack, names) in &saved.incomplete {
        lines.push(format!(
            "Commented out, since they lack environment values or credentials and {}: {}",
            why(lack),
            some_of(names, 20)
        ));
    }
    if saved.damaged_lines > 0 {
        lines.push(format!(
            "Left out: {} of the backup file",
            count(saved.damaged_lines, "damaged line")
        ));
    }
    lines
}

fn why(lack: &Lack) -> String {
    match lack {
        Lack::NotSaved => "their values were not saved".into(),
        Lack::NoKey(recipient) => {
            format!("their values are sealed for {recipient}, whose key --key must name")
        }
        Lack::Damaged => "their sealed values are damaged".into(),
    }
}

/// kubectl's short names, for which there is no cluster to ask.
const SHORT_NAMES: [(&str, &str); 14] = [
    ("cj", "CronJob"),
    ("cm", "ConfigMap"),
    ("crd", "CustomResourceDefinition"),
    ("deploy", "Deployment"),
    ("ds", "DaemonSet"),
    ("ing", "Ingress"),
    ("ns", "Namespace"),
    ("po", "Pod"),
    ("pv", "PersistentVolume"),
    ("pvc", "PersistentVolumeClaim"),
    ("rs", "ReplicaSet"),
    ("sa", "ServiceAccount"),
    ("sts", "StatefulSet"),
    ("svc", "Service"),
];

/// Whether an object is among those that `TYPE[/NAME]` and `-n` name.
fn is_chosen(object: &Value, only: Option<&str>, namespaces: &[String]) -> bool {
    let (kind, name) = (text_at(object, "/kind"), text_at(object, "/metadata/name"));
    let api_type = guess_type(kind, text_at(object, "/apiVersion"));
    let is_named = only.is_none_or(|only| match only.split_once('/') {
        Some((spelling, wanted)) => api_type.answers_to(spelling) && wanted == name,
        None => api_type.answers_to(only),
    });
    let namespace = if kind == "Namespace" {
        name
    } else {
        text_at(object, "/metadata/namespace")
    };
    is_named && (namespaces.is_empty() || namespaces.iter().any(|wanted| wanted == namespace))
}

fn text_at<'v>(object: &'v Value, pointer: &str) -> &'v str {
    object
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

/// Stands in for discovery, to tell which spellings name a kind.
fn guess_type(kind: &str, version: &str) -> ApiType {
    let short = SHORT_NAMES.iter().filter(|(_, long)| *long == kind);
    ApiType {
        aliases: short.map(|(short, _)| (*short).into()).collect(),
        ..ApiType::guess(kind, version)
    }
}
