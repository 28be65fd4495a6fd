//! Everything that is printed goes through here: results to stdout, all else to stderr.

pub mod progress_table;
pub mod prompt;

use std::cell::{Cell, RefCell};
use std::io::{ErrorKind, IsTerminal, Write};
use std::rc::Rc;
use std::time::{Duration, Instant};

use console::{Style, Term};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use crate::client::Terminal;
use crate::error::{Error, Result};
use crate::model::text::printable;
use crate::report::Screen;
use crate::report::clip;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

pub struct Ui {
    pub out: Screen,
    pub err: Screen,
    pub verbosity: Verbosity,
    spinner: Rc<Spinner>,
    last_status: RefCell<String>,
    /// The lines above the spinner.
    board: RefCell<Vec<String>>,
}

/// The last lines of the screen, which are drawn over and over.
struct Spinner {
    bar: RefCell<Option<ProgressBar>>,
    is_wanted: bool,
    is_lent: Cell<bool>,
    /// From before it was lent. A plugin that is ended at a hidden prompt leaves the echo off.
    #[cfg(unix)]
    modes: Cell<Option<rustix::termios::Termios>>,
}

impl Spinner {
    fn stop(&self) {
        self.bar.take().inspect(ProgressBar::finish_and_clear);
    }
}

/// A plugin's prompt follows the label on its line. If it shows none, the label is erased.
impl Terminal for Spinner {
    fn lend(&self, context: &str) {
        self.stop();
        self.is_lent.set(true);
        #[cfg(unix)]
        self.modes
            .set(rustix::termios::tcgetattr(std::io::stdin()).ok());
        if self.is_wanted {
            let _ = Term::stderr().write_str(&format!(
                "logging in to {}: ",
                clip(&printable(context), 40)
            ));
        }
    }

    fn take_back(&self, has_failed: bool) {
        self.is_lent.set(false);
        #[cfg(unix)]
        if let (Some(before), Ok(now)) = (
            self.modes.take(),
            rustix::termios::tcgetattr(std::io::stdin()),
        ) && before.local_modes != now.local_modes
            && rustix::termios::tcgetpgrp(std::io::stdin())
                .is_ok_and(|group| group == rustix::process::getpgrp())
        {
            let _ = rustix::termios::tcsetattr(
                std::io::stdin(),
                rustix::termios::OptionalActions::Now,
                &before,
            );
        }
        if self.is_wanted {
            let _ = if has_failed {
                Term::stderr().write_line("")
            } else {
                Term::stderr().clear_line()
            };
        }
    }
}

fn screen(term: &Term, color: bool) -> Screen {
    let columns = term.size_checked().map(|(_, columns)| usize::from(columns));
    let width = columns.or_else(|| std::env::var("COLUMNS").ok()?.parse().ok());
    Screen {
        width: width.unwrap_or(80).clamp(40, 1000),
        color,
    }
}

impl Ui {
    /// Without a choice of `color`, a terminal gets it unless `NO_COLOR` is set.
    pub fn new(color: Option<bool>, verbosity: Verbosity) -> Self {
        let out = screen(
            &Term::stdout(),
            color.unwrap_or_else(console::colors_enabled),
        );
        let err = screen(
            &Term::stderr(),
            color.unwrap_or_else(console::colors_enabled_stderr),
        );
        console::set_colors_enabled_stderr(err.color);
        Self::on(out, err, verbosity)
    }

    /// For work that runs beside other work, and so must not report its progress.
    pub fn silenced(&self) -> Self {
        Self::on(self.out, self.err, Verbosity::Quiet)
    }

    fn on(out: Screen, err: Screen, verbosity: Verbosity) -> Self {
        Self {
            out,
            err,
            verbosity,
            spinner: Rc::new(Spinner {
                bar: RefCell::default(),
                is_lent: Cell::new(false),
                #[cfg(unix)]
                modes: Cell::default(),
                is_wanted: verbosity > Verbosity::Quiet && Self::is_watched(),
            }),
            last_status: RefCell::default(),
            board: RefCell::default(),
        }
    }

    /// Whether a person, and not a CI log, reads stderr.
    pub fn is_watched() -> bool {
        std::io::stderr().is_terminal()
    }

    /// Prints a result. A reader that has gone away is no error.
    pub fn print(&self, text: &str) -> Result<()> {
        self.spinner.stop();
        let mut stdout = std::io::stdout().lock();
        match stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush())
        {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::new(format!("cannot write the output: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Prints text that is already fit for the screen to stderr.
    pub fn show(&self, text: &str) {
        self.spinner.stop();
        let _ = std::io::stderr().write_all(text.as_bytes());
    }

    pub fn is_talkative(&self) -> bool {
        self.verbosity > Verbosity::Quiet
    }

    /// One line on stderr, wrapped only for a person.
    pub fn say(&self, line: &str) {
        if self.is_talkative() {
            self.show(&if Self::is_watched() {
                self.err.paragraph(line)
            } else {
                printable(line) + "\n"
            });
        }
    }

    pub fn debug(&self, line: impl FnOnce() -> String) {
        if self.verbosity == Verbosity::Verbose
            && !(self.spinner.is_wanted && self.spinner.is_lent.get())
        {
            self.say(&line());
        }
    }

    pub fn error(&self, error: &Error) {
        let label = self.err.paint("error:", Style::new().red().bold());
        self.show(&format!("{label} {}\n", printable(&error.message)));
        error
            .hint
            .iter()
            .for_each(|hint| self.show(&format!("hint: {}\n", printable(hint))));
    }

    pub fn set_board(&self, lines: Vec<String>) {
        self.board.replace(lines);
    }

    /// Progress that only a person wants to see.
    pub fn spin(&self, message: &str) {
        self.progress(message, None);
    }

    /// The same, followed by the seconds that are left.
    pub fn count_down(&self, message: &str, left: Duration) {
        self.progress(message, Instant::now().checked_add(left));
    }

    fn progress(&self, message: &str, end: Option<Instant>) {
        if !self.spinner.is_wanted || self.spinner.is_lent.get() {
            return;
        }
        let left = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            let seconds = end.map(|end| {
                end.saturating_duration_since(Instant::now())
                    .as_secs_f64()
                    .ceil()
            });
            seconds.inspect(|seconds| _ = write!(out, " {seconds}s"));
        };
        let style = ProgressStyle::with_template("{prefix}{spinner} {msg}{left}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let mut spinner = self.spinner.bar.borrow_mut();
        let spinner = spinner.get_or_insert_with(ProgressBar::new_spinner);
        spinner.set_style(style.with_key("left", left));
        spinner.set_prefix(
            self.board
                .borrow()
                .iter()
                .map(|line| self.err.line(&format!("  {line}")))
                .collect::<String>(),
        );
        spinner.set_message(clip(&printable(message), self.err.width - 8));
        spinner.enable_steady_tick(Duration::from_millis(100));
    }

    /// What is being waited for. A log gets a line when it changes.
    pub fn status(&self, message: &str) {
        if self.last_status.replace(message.into()) != message && !Self::is_watched() {
            self.say(message);
        }
        self.spin(message);
    }

    pub fn terminal(&self) -> Rc<dyn Terminal> {
        self.spinner.clone()
    }
}
