//! The command line: arguments in, one report and one exit code out.

mod args;
mod audit;
mod candidates;
mod completions;
mod connect;
mod empty;
mod explain;
mod fix;
mod flags;
mod log;
mod look;
mod output;
mod restore;
mod scan;
mod snapshot;
mod teardown;
#[cfg(test)]
mod tests;
mod values;
mod writing;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::args::{Arguments, Command};
use crate::error::{Error, Exit, Result};
use crate::report::{Format, Report, Ui};
use crate::run::runtime;

/// The definition that the help, the completions, the man pages and the command reference are made from.
pub fn definition() -> clap::Command {
    Arguments::command()
}

/// The JSON Schema of the report.
pub fn report_schema() -> String {
    let generator = schemars::generate::SchemaSettings::draft2020_12().for_serialize().into_generator();
    crate::report::json(&generator.into_root_schema_for::<Report>())
}

pub fn main() -> ExitCode {
    clap_complete::CompleteEnv::with_factory(definition).var(completions::VARIABLE).complete();
    let mut report = Report::new();
    let (ui, format, result) = match Arguments::try_parse() {
        Ok(arguments) => {
            let ui = arguments.output.ui();
            let result = run(&arguments, &ui, &mut report);
            let reports =
                !matches!(arguments.command, Command::Log(_) | Command::Completions(_) | Command::Snapshot(_));
            let format = Some(arguments.output.format()).filter(|_| reports || result.is_err());
            result.as_ref().err().inspect(|error| ui.error(error));
            (ui, format, result)
        }
        Err(error) => {
            let _ = error.print();
            if !error.use_stderr() {
                return ExitCode::SUCCESS;
            }
            let message = error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned();
            (
                Ui::new(None, crate::report::Verbosity::Normal),
                asks_for_json().then_some(Format::Json),
                Err(Error::usage(message)),
            )
        }
    };
    report.exit_code = result.as_ref().map_or_else(|error| error.exit, |exit| *exit).code();
    report.error = result.err().map(|error| error.to_string());
    report.complete &= report.error.is_none();
    match ui.print(&format.map(|format| report.render(format, ui.out)).unwrap_or_default()) {
        Ok(()) => report.exit_code.into(),
        Err(error) => {
            ui.error(&error);
            error.exit.code().into()
        }
    }
}

/// A script that asked for JSON gets a document even if the rest of its arguments cannot be read.
fn asks_for_json() -> bool {
    let words: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    words.iter().any(|word| ["-ojson", "-o=json", "--output=json"].contains(&word.as_str()))
        || words
            .windows(2)
            .any(|pair| matches!(pair, [flag, value] if (flag == "-o" || flag == "--output") && value == "json"))
}

fn run(arguments: &Arguments, ui: &Ui, report: &mut Report) -> Result<Exit> {
    if arguments.output.format() == Format::Csv && !matches!(arguments.command, Command::Audit(_)) {
        return Err(Error::usage("only audit prints CSV").hint("use -o json"));
    }
    let env = connect::Environment { connection: &arguments.connection, ui };
    let runtime = runtime()?;
    let result = runtime.block_on(async {
        match &arguments.command {
            Command::Scan(scan) => scan.run(env, report).await,
            Command::Explain(explain) => explain.run(env, report).await,
            Command::Fix(fix) => fix.run(env, report).await,
            Command::Teardown(teardown) => teardown.run(env, report).await,
            Command::Empty(empty) => empty.run(env, report).await,
            Command::Restore(restore) => restore.run(env, report).await,
            Command::Audit(audit) => audit.run(env, report).await,
            Command::Snapshot(snapshot) => snapshot.run(env, report).await,
            Command::Log(log) => log.run(ui, arguments.output.format()),
            Command::Completions(completions) => completions.run(ui),
        }
    });
    // A name lookup that hangs must not hold the exit up.
    runtime.shutdown_background();
    result
}
