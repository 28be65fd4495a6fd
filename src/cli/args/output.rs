//! The flags that shape what is printed.

use clap::{Args, ColorChoice, ValueEnum};

use crate::report::Format;
use crate::ui::{Ui, Verbosity};

// The values of `-o`.
#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Table,
    Wide,
    Json,
    Yaml,
    #[value(alias = "md")]
    Markdown,
    Csv,
    Name,
    Html,
    Prometheus,
}

// The global flags for the report and for progress.
#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// The form of the report; not every command has each
    #[arg(
        short,
        long,
        global = true,
        value_name = "FORMAT",
        default_value = "table"
    )]
    output: FormatName,
    /// When to use colour; auto honours NO_COLOR
    #[arg(
        hide_short_help = true,
        long,
        global = true,
        value_name = "WHEN",
        default_value = "auto"
    )]
    color: ColorChoice,
    /// Also say what is being read
    #[arg(
        hide_short_help = true,
        short,
        long,
        global = true,
        conflicts_with = "quiet"
    )]
    verbose: bool,
    /// Print only the report and errors
    #[arg(hide_short_help = true, short, long, global = true)]
    quiet: bool,
}

impl Output {
    pub fn format(&self) -> Format {
        match self.output {
            FormatName::Table => Format::Table,
            FormatName::Wide => Format::Wide,
            FormatName::Json => Format::Json,
            FormatName::Yaml => Format::Yaml,
            FormatName::Markdown => Format::Markdown,
            FormatName::Csv => Format::Csv,
            FormatName::Name => Format::Name,
            FormatName::Html => Format::Html,
            FormatName::Prometheus => Format::Prometheus,
        }
    }

    pub fn ui(&self) -> Ui {
        let verbosity = if self.quiet {
            Verbosity::Quiet
        } else if self.verbose {
            Verbosity::Verbose
        } else {
            Verbosity::Normal
        };
        let color = match self.color {
            ColorChoice::Auto => None,
            ColorChoice::Always => Some(true),
            ColorChoice::Never => Some(false),
        };
        Ui::new(color, verbosity)
    }
}
