//! `log list`, `show` and `verify`, and what they share with `log leaks` and `log backup`.

use std::path::Path;

use Format::{Csv, Json, Markdown, Wide, Yaml};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::backup::{self, Backup};
use super::leaks::{Leaks, Listing};
use crate::cli::args::logs::{LogFiles, no_log};
use crate::cli::connect::{Environment, program};
use crate::error::{Error, Exit, Result};
use crate::journal::read::{self, Summary};
use crate::model::text::{count, shell};
use crate::report::{self, Format, Screen, history, leak_list};
use crate::ui::Ui;

// The arguments of `log`.
#[derive(Args)]
pub struct Log {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    file: LogFiles,
}

// The subcommands of `log`.
#[derive(Subcommand)]
enum Command {
    /// List the runs that wrote something (the default)
    List,
    /// Show a run's writes, with their evidence and leaks; -o markdown is a ticket of one page
    Show {
        /// A run's id, the start of one, or `last`
        run: String,
    },
    /// List what all runs left behind and nobody has cleaned up, with the commands that find and delete it
    Leaks(Leaks),
    /// Check for damage, edits, missing backups and runs that were cut short; exit 1 on any
    Verify {
        /// Check only this run
        run: Option<String>,
    },
    /// Print the objects that a run removed, as YAML for `kubectl apply`
    Backup(Backup),
}

fn summary(run: &Summary) -> Value {
    json!({"run": run.id, "time": run.time, "actor": run.actor, "writes": run.writes, "exit": run.exit})
}

impl Log {
    pub fn formats(&self) -> &'static [Format] {
        match self.command {
            Some(Command::Show { .. }) => &[Wide, Json, Yaml, Markdown],
            Some(Command::Leaks(_)) => &[Wide, Json, Yaml, Markdown, Csv],
            Some(Command::List) | None => &[Wide, Json, Yaml],
            Some(Command::Verify { .. } | Command::Backup(_)) => &[Json, Yaml],
        }
    }

    pub fn takes_a_namespace(&self) -> bool {
        matches!(self.command, Some(Command::Backup(_) | Command::Leaks(_)))
    }

    /// A `log` command that reads the same log.
    fn command(&self, args: &[&str]) -> String {
        let mut line = program();
        line.push("log".into());
        line.extend(args.iter().map(|arg| (*arg).to_owned()));
        line.extend(self.file.args());
        shell(line)
    }

    pub async fn run(&self, env: Environment<'_>, format: Format) -> Result<Exit> {
        let out = Printer { ui: env.ui, format };
        match self.command.as_ref().unwrap_or(&Command::List) {
            Command::List => self.list(out)?,
            Command::Show { run } => self.show(&self.read_and_warn(env.ui)?, run, out)?,
            Command::Leaks(leaks) => return self.leaks(leaks, env, out).await,
            Command::Verify { run } => return verify(self.read()?, run.as_deref(), out),
            Command::Backup(backup) => {
                self.backup(backup, &self.read_and_warn(env.ui)?, env, out)?
            }
        }
        Ok(Exit::Clear)
    }

    fn read(&self) -> Result<read::Log> {
        let path = self.file.path()?;
        read::Log::read(&path)?.ok_or_else(|| no_log(&path))
    }

    fn read_and_warn(&self, ui: &Ui) -> Result<read::Log> {
        self.read().inspect(|log| warn_of_damage(log, ui))
    }

    fn list(&self, out: Printer) -> Result<()> {
        let path = self.file.path()?;
        // Before the first run there is no log in the usual place.
        if !self.file.is_named() && !path.exists() {
            return out.no_runs(&path);
        }
        list(&self.read_and_warn(out.ui)?, out)
    }

    fn show(&self, log: &read::Log, run: &str, out: Printer) -> Result<()> {
        let summary = log.run(run)?;
        let run = log.records(summary)?;
        let text = if out.format == Markdown {
            history::ticket(summary, &run, |args| self.command(args))
        } else {
            history::show(summary, &run, out.ui.out)
        };
        out.print(json!({"run": summary.id, "records": run.records}), &text)
    }

    async fn leaks(&self, leaks: &Leaks, env: Environment<'_>, out: Printer<'_>) -> Result<Exit> {
        let logs = self.file.read_all(env.ui)?;
        for log in &logs {
            warn_of_damage(log, env.ui);
        }
        let Listing {
            rows,
            cleaned,
            exit,
        } = leaks.run(&logs, env).await?;
        let screen = out.ui.out;
        let text = match out.format {
            Csv => leak_list::spreadsheet(&rows),
            Markdown => leak_list::markdown(&rows),
            _ if cleaned > 0 => format!(
                "Recorded as cleaned up: {}. Still open: {}.\n",
                count(cleaned, "leak"),
                rows.len()
            ),
            _ if logs.is_empty() => {
                screen.paragraph(&format!("No runs in {}", self.file.path()?.display()))
            }
            _ if rows.is_empty() => "Nothing is left behind.\n".into(),
            _ if !rows.iter().any(leak_list::LeakRow::is_open) => {
                leak_list::text(&rows, screen, out.format == Wide)
            }
            _ => format!(
                "{}\nOnce one is cleaned up, run this again with --check, or:\n{}",
                leak_list::text(&rows, screen, out.format == Wide),
                screen.command("  ", &self.command(&["leaks", "--cleaned", "ID"]))
            ),
        };
        out.print(json!({"leaks": rows}), &text)?;
        Ok(exit)
    }

    fn backup(&self, args: &Backup, log: &read::Log, env: Environment, out: Printer) -> Result<()> {
        let Some(saved) = args.read(&log.path, log, env)? else {
            let all = self.command(&["backup", &args.run]);
            return Err(Error::new("that run's backups hold no such object")
                .hint(format!("for all of them, run: {all}")));
        };
        let text = backup::documents(&saved)?;
        out.print(
            json!({"apiVersion": "v1", "kind": "List", "items": saved.objects}),
            &text,
        )?;
        for line in backup::shortfalls(&saved) {
            out.ui.say(&line);
        }
        Ok(())
    }
}

/// Prints an answer as data or as text, whichever `-o` asks for.
#[derive(Clone, Copy)]
struct Printer<'a> {
    ui: &'a Ui,
    format: Format,
}

impl Printer<'_> {
    fn print(self, data: Value, text: &str) -> Result<()> {
        match self.format {
            Json => self.ui.print(&report::json(&data)?),
            Yaml => self.ui.print(&report::yaml(&data)?),
            _ => self.ui.print(text),
        }
    }

    fn no_runs(self, path: &Path) -> Result<()> {
        let text = format!("No runs in {}", path.display());
        self.print(json!({"runs": []}), &self.ui.out.paragraph(&text))
    }
}

fn is_blank(log: &read::Log) -> bool {
    log.runs.is_empty() && log.damage.is_empty()
}

fn warn_of_damage(log: &read::Log, ui: &Ui) {
    let path = &log.path;
    if let Some(first) = log.damage.first() {
        let lines = count(log.damage.len(), "damaged line");
        ui.say(&format!(
            "warning: {} has {lines}; line {} {}. `unwedge log verify` lists them.",
            path.display(),
            first.line,
            first.what
        ));
    }
}

fn list(log: &read::Log, out: Printer) -> Result<()> {
    if is_blank(log) {
        return out.no_runs(&log.path);
    }
    let screen = if out.format == Wide {
        Screen {
            width: usize::MAX / 2,
            ..out.ui.out
        }
    } else {
        out.ui.out
    };
    let runs: Vec<Value> = log.writing_runs().map(summary).collect();
    out.print(
        json!({"runs": runs, "damagedLines": log.damage.len()}),
        &history::list(log, screen),
    )
}

fn verify(log: read::Log, run: Option<&str>, out: Printer) -> Result<Exit> {
    let path = log.path.clone();
    if is_blank(&log) {
        return Err(Error::new(format!(
            "{} is empty: no run has written anything, or its records were removed",
            path.display()
        ))
        .hint("compare it with a copy, or with the backups folder beside it"));
    }
    let only = match run {
        Some(run) => Some(log.run(run)?.id.clone()),
        None => None,
    };
    let runs = if only.is_some() { 1 } else { log.runs.len() };
    let problems = log.verify(only.as_deref());
    let mut text = String::new();
    for problem in &problems {
        let line = format!("{}, line {} {}", path.display(), problem.line, problem.what);
        text += &out.ui.out.paragraph(&line);
    }
    let is_intact = problems.is_empty();
    if is_intact {
        text = format!("Intact: {}.\n", count(runs, "run"));
    }
    out.print(json!({"intact": is_intact, "problems": problems}), &text)?;
    Ok(if is_intact { Exit::Clear } else { Exit::Error })
}
