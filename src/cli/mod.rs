//! The command line: arguments in, one report and one exit code out.
//!
//! Flags, their checks and the wiring of each command belong here. Reading the cluster and driving a repair belong in
//! `run`, and the rendering of a report in `report`.

mod args;
mod commands;
mod connect;
mod destination;
mod fleet;
mod hints;
mod next_command;
mod plan_file;
mod read_command;
mod root;
mod save_plan;
mod session;
#[cfg(test)]
mod tests;
mod write_command;

use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::root::{Arguments, Command};
use crate::error::{Error, Exit, Result};
use crate::model::text::some_of;
use crate::report::{Format, Report, Screen};
use crate::run::runtime;
use crate::ui::{Ui, Verbosity};

/// The definition that the help, the completions, the man pages and the command reference are made from.
pub fn definition() -> clap::Command {
    Arguments::command()
}

/// The JSON Schema of the report.
pub fn report_schema() -> Result<String> {
    let generator = schemars::generate::SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator();
    crate::report::json(&generator.into_root_schema_for::<Report>())
}

pub fn main() -> ExitCode {
    clap_complete::CompleteEnv::with_factory(definition)
        .var(commands::completions::VARIABLE)
        .complete();
    let mut report = Report::new();
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => return reject(&error, report),
    };
    let ui = arguments.output.ui();
    let result = run(&arguments, &ui, &mut report);
    if let Err(error) = &result {
        ui.error(error);
    }
    report.conclude(&result);
    // These print their own output, and have a report only if they fail.
    let prints_for_itself = matches!(
        arguments.command,
        Command::Log(_) | Command::Completions(_) | Command::Snapshot(_)
    );
    if prints_for_itself && result.is_ok() {
        return report.exit_code.into();
    }
    finish(
        &report,
        arguments.output.format(),
        arguments.command.output_file(),
        &ui,
    )
}

/// Answers a command line that clap does not hand on. That includes `--help` and `--version`, which are no failure.
fn reject(error: &clap::Error, mut report: Report) -> ExitCode {
    let _ = error.print();
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    let ui = Ui::new(None, Verbosity::Normal);
    if let Some(hint) = hints::instead(error) {
        ui.show(&format!("\n{}", ui.err.wrap("hint: ", "  ", &hint)));
    }
    let text = error.to_string();
    let first_line = text.lines().next().unwrap_or_default();
    report.conclude(&Err(Error::usage(first_line.trim_start_matches("error: "))));
    if asks_for_json() {
        finish(&report, Format::Json, None, &ui)
    } else {
        report.exit_code.into()
    }
}

fn finish(report: &Report, format: Format, file: Option<&Path>, ui: &Ui) -> ExitCode {
    match deliver(report, format, file, ui) {
        Ok(()) => report.exit_code.into(),
        Err(error) => {
            ui.error(&error);
            error.exit.code().into()
        }
    }
}

fn deliver(report: &Report, format: Format, file: Option<&Path>, ui: &Ui) -> Result<()> {
    for line in report.asides(format) {
        ui.say(&line);
    }
    // The file may be the next run's baseline, so a run that read nothing leaves it alone. Metrics say that it failed.
    let has_news = report
        .fleet
        .iter()
        .flatten()
        .chain([report])
        .any(|report| report.now.is_some())
        || (format == Format::Prometheus && report.exit_code == Exit::Error.code());
    let path = match file {
        Some(path) if has_news => path,
        _ => return ui.print(&report.render(format, ui.out)?),
    };
    let plain = Screen {
        color: false,
        ..ui.out
    };
    let text = report.render(format, plain)?;
    destination::save(path, &text, destination::Readers::Usual)?;
    ui.say(&format!("Saved {}", path.display()));
    Ok(())
}

/// A script that asked for JSON gets a document even if the rest of its arguments cannot be read. clap's
/// `ignore_errors` stops at the first error, and so would miss an `-o json` after it.
fn asks_for_json() -> bool {
    let args: Vec<String> = std::env::args_os()
        .map(|arg| arg.to_string_lossy().into_owned())
        .collect();
    args.iter().any(|arg| ["-ojson", "-o=json", "--output=json"].contains(&arg.as_str()))
        || args
            .windows(2)
            .any(|pair| matches!(pair, [flag, value] if (flag == "-o" || flag == "--output") && value == "json"))
}

/// clap takes a global flag after any command, also one that has no use for it.
fn check_global_flags(arguments: &Arguments) -> Result<()> {
    let (format, formats) = (arguments.output.format(), arguments.command.formats());
    if format != Format::Table && !formats.contains(&format) {
        let hint = if formats.is_empty() {
            "leave -o out".into()
        } else {
            format!("it has: {}", some_of(formats, usize::MAX))
        };
        return Err(Error::usage(format!("this command has no -o {format}")).hint(hint));
    }
    if !arguments.namespace.is_empty() && !arguments.command.takes_a_namespace() {
        return Err(Error::usage("-n does not limit this command").hint("leave it out"));
    }
    if let Some(file) = arguments.command.output_file() {
        destination::check_format(file, format)?;
    }
    Ok(())
}

fn run(arguments: &Arguments, ui: &Ui, report: &mut Report) -> Result<Exit> {
    report.fleet = arguments.command.is_for_many_clusters().then(Vec::new);
    check_global_flags(arguments)?;
    let env = connect::Environment {
        connection: &arguments.connection,
        namespaces: &arguments.namespace,
        ui,
        fleet: None,
    };
    let runtime = runtime()?;
    let result = runtime.block_on(async {
        match &arguments.command {
            Command::Scan(scan) => scan.run(env, report).await,
            Command::Explain(explain) => explain.run(env, report).await,
            Command::Fix(fix) => fix.run(env, report).await,
            Command::Rescue(rescue) => rescue.run(env, report).await,
            Command::Teardown(teardown) => teardown.run(env, report).await,
            Command::Empty(empty) => empty.run(env, report).await,
            Command::Apply(apply) => apply.run(env, report).await,
            Command::Restore(restore) => restore.run(env, report).await,
            Command::Audit(audit) => audit.run(env, report).await,
            Command::Snapshot(snapshot) => snapshot.run(env, report).await,
            Command::Log(log) => log.run(env, arguments.output.format()).await,
            Command::Completions(completions) => completions.run(ui),
        }
    });
    // A name lookup that hangs must not hold the exit up.
    runtime.shutdown_background();
    result
}
