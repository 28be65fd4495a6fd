//! `log list`, `show`, `leaks`, `verify` and `backup`.

use std::path::{Path, PathBuf};

use Format::{Json, Markdown, Wide, Yaml};
use clap::{Args, Subcommand, ValueHint};
use serde_json::{Value, json};

use super::leaks::Leaks;
use crate::cli::args::flags::LogFile;
use crate::cli::args::values::not_empty;
use crate::cli::connect::{Environment, program};
use crate::error::{Error, Exit, Result};
use crate::journal::backup::{
    Lack, Restorable, {self},
};
use crate::journal::read::{
    Summary, {self},
};
use crate::journal::{PrivateKey, keys};
use crate::model::resource::group_of;
use crate::model::text::{count, plural, shell, some_of};
use crate::model::{ApiType, Resource};
use crate::report::{
    Format, Screen, flag, history, {self},
};
use crate::ui::Ui;

#[derive(Args)]
pub struct Log {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    file: LogFile,
}

#[derive(Subcommand)]
enum Command {
    /// List the runs that wrote something (the default)
    List,
    /// Show a run's writes, with their evidence and leaks; -o markdown is a ticket of one page
    Show {
        /// A run's id, the start of one, or `last`
        run: String,
    },
    /// List what all runs left behind and nobody has cleaned up, gravest first
    Leaks(Leaks),
    /// Check for damage, edits, missing backups and runs that were cut short; exit 1 on any
    Verify {
        /// Check only this run
        run: Option<String>,
    },
    /// Print the objects that a run removed, as YAML for `kubectl apply`
    Backup {
        /// A run's id, the start of one, or `last`
        run: String,
        /// Only these objects
        #[arg(value_name = "TYPE[/NAME]", value_parser = not_empty)]
        only: Option<String>,
        /// A file with the age key that opens sealed values, besides your own
        #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
        key: Option<PathBuf>,
    },
}

fn summary(run: &Summary) -> Value {
    json!({"run": run.id, "time": run.time, "actor": run.actor, "writes": run.writes, "exit": run.exit})
}

impl Log {
    pub fn formats(&self) -> &'static [Format] {
        match self.command {
            Some(Command::Show { .. }) => &[Wide, Json, Yaml, Markdown],
            Some(Command::List | Command::Leaks(_)) | None => &[Wide, Json, Yaml],
            Some(Command::Verify { .. } | Command::Backup { .. }) => &[Json, Yaml],
        }
    }

    pub fn takes_a_namespace(&self) -> bool {
        matches!(
            self.command,
            Some(Command::Backup { .. } | Command::Leaks(_))
        )
    }

    /// A `log` command that reads the same log.
    fn command(&self, words: &[&str]) -> String {
        let file = self
            .file
            .audit_log
            .iter()
            .flat_map(|path| flag("--audit-log", &path.display().to_string()));
        shell(
            program()
                .into_iter()
                .chain(["log"].iter().chain(words).map(|word| (*word).to_owned()))
                .chain(file),
        )
    }

    /// `own_run` is the id under which this command would record something.
    pub fn run(&self, env: Environment, format: Format, own_run: &str) -> Result<Exit> {
        let (ui, path) = (env.ui, self.file.path()?);
        let print = |data: Value, text: String| match format {
            Format::Json => ui.print(&report::json(&data)?),
            Format::Yaml => ui.print(&report::yaml(&data)?),
            _ => ui.print(&text),
        };
        let command = self.command.as_ref().unwrap_or(&Command::List);
        // Before the first run there is no log in the usual place. One that was named is expected to be there.
        let is_usual = self.file.audit_log.is_none();
        let log = match (read::Log::read(&path)?, command) {
            (Some(log), Command::Verify { .. }) if log.runs.is_empty() && log.damage.is_empty() => {
                return Err(Error::new(format!(
                    "{} is empty: no run has written anything, or its records were removed",
                    path.display()
                ))
                .hint("compare it with a copy, or with the backups folder beside it"));
            }
            (Some(log), _)
                if !log.runs.is_empty()
                    || !log.damage.is_empty()
                    || !matches!(command, Command::List) =>
            {
                log
            }
            (log, Command::List) if is_usual || log.is_some() => {
                return print(
                    json!({"runs": []}),
                    ui.out.paragraph(&format!("No runs in {}", path.display())),
                )
                .map(|()| Exit::Clear);
            }
            (_, Command::Leaks(leaks)) if is_usual && leaks.cleaned.is_empty() => {
                return print(
                    json!({"leaks": []}),
                    ui.out.paragraph(&format!("No runs in {}", path.display())),
                )
                .map(|()| Exit::Clear);
            }
            _ => {
                return Err(
                    Error::new(format!("there is no audit log at {}", path.display()))
                        .hint("pass --audit-log FILE"),
                );
            }
        };
        if let (Some(first), false) = (
            log.damage.first(),
            matches!(command, Command::Verify { .. }),
        ) {
            let lines = count(log.damage.len(), "damaged line");
            ui.say(&format!(
                "warning: {} has {lines}; line {} {}. `unwedge log verify` lists them.",
                path.display(),
                first.line,
                first.what
            ));
        }
        match command {
            Command::List => print(
                json!({"runs": log.writing_runs().map(summary).collect::<Vec<_>>(), "damagedLines": log.damage.len()}),
                history::list(
                    &log,
                    if format == Format::Wide {
                        Screen {
                            width: usize::MAX / 2,
                            ..ui.out
                        }
                    } else {
                        ui.out
                    },
                ),
            )?,
            Command::Show { run } => {
                let summary = log.run(run)?;
                let run = log.records(summary)?;
                let text = if format == Format::Markdown {
                    history::ticket(summary, &run, |words| self.command(words))
                } else {
                    history::show(summary, &run, ui.out)
                };
                print(json!({"run": summary.id, "records": run.records}), text)?;
            }
            Command::Leaks(leaks) => {
                let (open, cleaned) = leaks.open(&log, env, own_run)?;
                let text = match (cleaned, open.first()) {
                    (1.., _) => {
                        format!(
                            "Recorded as cleaned up: {}. Still open: {}.\n",
                            count(cleaned, "leak"),
                            open.len()
                        )
                    }
                    (0, None) => "Nothing is left behind.\n".into(),
                    (0, Some(_)) => format!(
                        "{}\nOnce one is cleaned up:\n{}",
                        history::leaks(&open, ui.out, format == Format::Wide),
                        ui.out
                            .command("  ", &self.command(&["leaks", "--cleaned", "ID"]))
                    ),
                };
                print(json!({"leaks": open}), text)?;
            }
            Command::Verify { run } => {
                let only = run
                    .as_ref()
                    .map(|run| log.run(run).map(|run| run.id.clone()))
                    .transpose()?;
                let runs = if only.is_some() { 1 } else { log.runs.len() };
                let problems = log.verify(only.as_deref());
                let lines = problems.iter().map(|problem| {
                    ui.out.paragraph(&format!(
                        "{}, line {} {}",
                        path.display(),
                        problem.line,
                        problem.what
                    ))
                });
                let text = if problems.is_empty() {
                    format!("Intact: {}.\n", count(runs, "run"))
                } else {
                    lines.collect()
                };
                print(
                    json!({"intact": problems.is_empty(), "problems": problems}),
                    text,
                )?;
                return Ok(if problems.is_empty() {
                    Exit::Clear
                } else {
                    Exit::Error
                });
            }
            Command::Backup { run, only, key } => {
                let is_wanted = |object: &Value| is_chosen(object, only.as_deref(), env.namespaces);
                let saved = backup::restorable(
                    &path,
                    &log.run(run)?.id,
                    &keys(key.as_deref(), ui)?,
                    is_wanted,
                )?;
                if saved.objects.is_empty()
                    && saved.left_out.is_empty()
                    && saved.remnants.is_empty()
                    && (only.is_some() || !env.namespaces.is_empty())
                {
                    return Err(Error::new("that run's backups hold no such object").hint(
                        format!("for all of them, run: {}", self.command(&["backup", run])),
                    ));
                }
                let mut documents = String::new();
                for object in &saved.objects {
                    documents += &format!("---\n{}", report::yaml(object)?);
                }
                for line in saved
                    .remnants
                    .iter()
                    .map(report::yaml)
                    .collect::<Result<Vec<_>>>()?
                    .join("---\n")
                    .lines()
                {
                    documents += &format!("# {line}\n");
                }
                print(
                    json!({"apiVersion": "v1", "kind": "List", "items": saved.objects}),
                    documents,
                )?;
                shortfalls(&saved).iter().for_each(|line| ui.say(line));
            }
        }
        Ok(Exit::Clear)
    }
}

/// The user's own keys, and those in a file that they name.
fn keys(named: Option<&Path>, ui: &Ui) -> Result<Vec<PrivateKey>> {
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
fn shortfalls(saved: &Restorable) -> Vec<String> {
    let why = |lack: &Lack| match lack {
        Lack::NotSaved => "their values were not saved".into(),
        Lack::NoKey(recipient) => {
            format!("their values are sealed for {recipient}, whose key --key must name")
        }
        Lack::Damaged => "their sealed values are damaged".into(),
    };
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
    let text = |pointer: &str| {
        object
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
    };
    let (kind, version, name) = (text("/kind"), text("/apiVersion"), text("/metadata/name"));
    let of = ApiType {
        resource: Resource::new(group_of(version), &plural(&kind.to_lowercase())),
        kind: kind.into(),
        api_versions: vec![version.into()],
        namespaced: true,
        deletable: true,
        aliases: SHORT_NAMES
            .iter()
            .filter(|(_, long)| *long == kind)
            .map(|(short, _)| (*short).into())
            .collect(),
    };
    let is_named = |word: &str| {
        word.split_once('/').map_or_else(
            || of.answers_to(word),
            |(spelling, wanted)| of.answers_to(spelling) && wanted == name,
        )
    };
    let home = if kind == "Namespace" {
        name
    } else {
        text("/metadata/namespace")
    };
    only.is_none_or(is_named)
        && (namespaces.is_empty() || namespaces.iter().any(|wanted| wanted == home))
}
