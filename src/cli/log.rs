//! `log list`, `show`, `verify` and `backup`.

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::flags::LogFile;
use crate::error::{Error, Exit, Result};
use crate::journal::backup;
use crate::journal::read::Summary;
use crate::journal::read::{self, Run};
use crate::model::text::{count, some_of};
use crate::report::{self, Format, Ui, leak_lines};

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
    /// Show a run's writes, with their evidence and leaks
    Show {
        /// A run's id, the start of one, or `last`
        run: String,
    },
    /// Check for damage, edits, missing backups and runs that were cut short; exit 1 on any
    Verify {
        /// Check only this run
        run: Option<String>,
    },
    /// Print the objects that a run removed, as YAML for `kubectl apply`
    Backup {
        /// A run's id, the start of one, or `last`
        run: String,
    },
}

fn summary(run: &Summary) -> Value {
    json!({"run": run.id, "time": run.time, "actor": run.actor, "writes": run.writes, "exit": run.exit})
}

impl Log {
    pub fn formats(&self) -> &'static [Format] {
        &[Format::Wide, Format::Json, Format::Yaml]
    }

    pub fn takes_a_namespace(&self) -> bool {
        false
    }

    pub fn run(&self, ui: &Ui, format: Format) -> Result<Exit> {
        let path = self.file.path()?;
        let print = |data: Value, text: String| match format {
            Format::Json => ui.print(&report::json(&data)),
            Format::Yaml => ui.print(&report::yaml(&data)),
            _ => ui.print(&text),
        };
        let command = self.command.as_ref().unwrap_or(&Command::List);
        let log = match (read::Log::read(&path)?, command) {
            (Some(log), _) if !log.runs.is_empty() || !log.damage.is_empty() || !matches!(command, Command::List) => {
                log
            }
            (_, Command::List) => {
                return print(json!({"runs": []}), ui.out.paragraph(&format!("No runs in {}", path.display())))
                    .map(|()| Exit::Clear);
            }
            _ => {
                return Err(
                    Error::new(format!("there is no audit log at {}", path.display())).hint("pass --audit-log FILE")
                );
            }
        };
        if let (Some(first), false) = (log.damage.first(), matches!(command, Command::Verify { .. })) {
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
                json!({"runs": log.runs.iter().map(summary).collect::<Vec<_>>(), "damagedLines": log.damage.len()}),
                list(&log, ui),
            )?,
            Command::Show { run } => {
                let summary = log.run(run)?;
                let run = log.records(summary)?;
                print(json!({"run": summary.id, "records": run.records}), show(summary, &run, ui))?;
            }
            Command::Verify { run } => {
                let only = run.as_ref().map(|run| log.run(run).map(|run| run.id.clone())).transpose()?;
                let runs = if only.is_some() { 1 } else { log.runs.len() };
                let problems = log.verify(only.as_deref());
                let lines = problems.iter().map(|problem| {
                    ui.out.paragraph(&format!("{}, line {} {}", path.display(), problem.line, problem.what))
                });
                let text =
                    if problems.is_empty() { format!("Intact: {}.\n", count(runs, "run")) } else { lines.collect() };
                print(json!({"intact": problems.is_empty(), "problems": problems}), text)?;
                return Ok(if problems.is_empty() { Exit::Clear } else { Exit::Error });
            }
            Command::Backup { run } => {
                let saved = backup::restorable(&path, &log.run(run)?.id)?;
                let documents: String =
                    saved.objects.iter().map(|object| format!("---\n{}", report::yaml(object))).collect();
                print(json!({"apiVersion": "v1", "kind": "List", "items": saved.objects}), documents)?;
                if !saved.redacted.is_empty() {
                    ui.say(&format!(
                        "Left out, since their values were not saved (--backup-secrets): Secret {}",
                        some_of(&saved.redacted, 20)
                    ));
                }
                if saved.damaged_lines > 0 {
                    ui.say(&format!("Left out: {} of the backup file", count(saved.damaged_lines, "damaged line")));
                }
            }
        }
        Ok(Exit::Clear)
    }
}

fn exit_of(run: &Summary) -> String {
    run.exit.map_or("cut short".into(), |exit| exit.to_string())
}

fn list(log: &read::Log, ui: &Ui) -> String {
    let row = |run: &Summary| {
        let actor = &run.actor;
        let context = actor.cluster.context.clone().or(actor.cluster.server.clone()).unwrap_or_default();
        vec![
            run.id.clone(),
            actor.command.clone(),
            context,
            run.writes.to_string(),
            exit_of(run),
            actor.reason.clone().unwrap_or_default(),
        ]
    };
    ui.out.table(&["RUN", "COMMAND", "CONTEXT", "WRITES", "EXIT", "REASON"], log.runs.iter().map(row))
}

fn show(summary: &Summary, run: &Run, ui: &Ui) -> String {
    let actor = &summary.actor;
    let name = |user: &Option<String>| user.clone().unwrap_or_else(|| "unknown".into());
    let head = [
        Some(format!("Run {}: {}, exit {}", summary.id, actor.command, exit_of(summary))),
        Some(format!("Cluster: {}, uid {}", actor.cluster, name(&actor.cluster.uid))),
        Some(format!("User: {} here, {} in the cluster", name(&actor.local_user), name(&actor.cluster_user))),
        actor.reason.as_ref().map(|reason| format!("Reason: {reason}")),
    ];
    let mut text: String = head.iter().flatten().map(|line| ui.out.paragraph(line)).collect();
    text.push('\n');
    let mut explained: &[String] = &[];
    for (record, intent, result, message) in run.writes() {
        text += &ui.out.paragraph(&format!(
            "{} {result}: {} ({})",
            record.time.strftime("%H:%M:%S"),
            intent.summary,
            intent.consent
        ));
        let evidence = intent.evidence.iter().filter(|_| explained != intent.evidence).cloned();
        let leaks = leak_lines(&intent.leaks, usize::MAX).into_iter().map(|line| format!("Leaves {line}"));
        text.extend(
            message
                .map(String::from)
                .into_iter()
                .chain(evidence)
                .chain(leaks)
                .map(|line| ui.out.wrap("  - ", "    ", &line)),
        );
        explained = &intent.evidence;
    }
    text
}
