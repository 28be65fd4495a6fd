//! The command line: arguments in, one report and one exit code out.

mod args;
mod commands;
mod connect;
mod destination;
mod fleet;
mod hints;
mod look;
mod plan_file;
mod root;
mod session;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::root::{Arguments, Command};
use crate::error::{Error, Exit, Result};
use crate::model::text::some_of;
use crate::report::{Format, Report, Screen};
use crate::run::runtime;
use crate::ui::Ui;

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
    let (ui, format, file, result) = match Arguments::try_parse() {
        Ok(arguments) => {
            let ui = arguments.output.ui();
            let result = run(&arguments, &ui, &mut report);
            let reports = !matches!(
                arguments.command,
                Command::Log(_) | Command::Completions(_) | Command::Snapshot(_)
            );
            let format = Some(arguments.output.format()).filter(|_| reports || result.is_err());
            result.as_ref().err().inspect(|error| ui.error(error));
            (
                ui,
                format,
                arguments.command.output_file().map(PathBuf::from),
                result,
            )
        }
        Err(error) => {
            let _ = error.print();
            if !error.use_stderr() {
                return ExitCode::SUCCESS;
            }
            let ui = Ui::new(None, crate::ui::Verbosity::Normal);
            hints::instead(&error)
                .inspect(|hint| ui.show(&format!("\n{}", ui.err.wrap("hint: ", "  ", hint))));
            let message = error
                .to_string()
                .lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: ")
                .to_owned();
            (
                ui,
                asks_for_json().then_some(Format::Json),
                None,
                Err(Error::usage(message)),
            )
        }
    };
    report.conclude(&result);
    match format.map_or(Ok(()), |format| {
        deliver(&report, format, file.as_deref(), &ui)
    }) {
        Ok(()) => report.exit_code.into(),
        Err(error) => {
            ui.error(&error);
            error.exit.code().into()
        }
    }
}

fn deliver(report: &Report, format: Format, file: Option<&Path>, ui: &Ui) -> Result<()> {
    report.asides(format).iter().for_each(|line| ui.say(line));
    // The file may be the next run's baseline, so a run that read nothing leaves it alone. Metrics say that it failed.
    let has_news = report
        .fleet
        .iter()
        .flatten()
        .chain([report])
        .any(|report| report.now.is_some())
        || (format == Format::Prometheus && report.exit_code == Exit::Error.code());
    let Some(path) = file.filter(|_| has_news) else {
        return ui.print(&report.render(format, ui.out)?);
    };
    destination::save(
        path,
        &report.render(
            format,
            Screen {
                color: false,
                ..ui.out
            },
        )?,
        destination::Readers::Usual,
    )?;
    ui.say(&format!("Saved {}", path.display()));
    Ok(())
}

/// A script that asked for JSON gets a document even if the rest of its arguments cannot be read. clap's
/// `ignore_errors` stops at the first error, and so would miss an `-o json` after it.
fn asks_for_json() -> bool {
    let words: Vec<String> = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    words.iter().any(|word| ["-ojson", "-o=json", "--output=json"].contains(&word.as_str()))
        || words
            .windows(2)
            .any(|pair| matches!(pair, [flag, value] if (flag == "-o" || flag == "--output") && value == "json"))
}

fn run(arguments: &Arguments, ui: &Ui, report: &mut Report) -> Result<Exit> {
    report.fleet = arguments.command.is_for_many_clusters().then(Vec::new);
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
    let env = connect::Environment {
        connection: &arguments.connection,
        namespaces: &arguments.namespace,
        ui,
        member: None,
    };
    let runtime = runtime()?;
    let result = runtime.block_on(async {
        match &arguments.command {
            Command::Scan(scan) => scan.run(env, report).await,
            Command::Explain(explain) => explain.run(env, report).await,
            Command::Fix(fix) => fix.run(env, report).await,
            Command::Teardown(teardown) => teardown.run(env, report).await,
            Command::Empty(empty) => empty.run(env, report).await,
            Command::Apply(apply) => apply.run(env, report).await,
            Command::Restore(restore) => restore.run(env, report).await,
            Command::Audit(audit) => audit.run(env, report).await,
            Command::Snapshot(snapshot) => snapshot.run(env, report).await,
            Command::Log(log) => log.run(env, arguments.output.format(), &report.run),
            Command::Completions(completions) => completions.run(ui),
        }
    });
    // A name lookup that hangs must not hold the exit up.
    runtime.shutdown_background();
    result
}
