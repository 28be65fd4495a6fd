//! Everything that is printed goes through here: results to stdout, all else to stderr.
//!
//! The terminal belongs here: its width and colours, live progress, and questions. The text of a
//! report does not: `report` makes that.

pub mod progress_table;
pub mod prompt;
mod spinner;

use std::cell::RefCell;
use std::io::{ErrorKind, IsTerminal, Write};
use std::rc::Rc;
use std::time::{Duration, Instant};

use console::{Style, Term};

use self::spinner::Spinner;
use crate::client::Terminal;
use crate::error::{Error, Result};
use crate::model::text::printable;
use crate::report::{Screen, clip};

/// How much is said on stderr.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

/// Standard output and standard error, with the spinner that has to give way to both.
pub struct Ui {
    pub out: Screen,
    pub err: Screen,
    pub verbosity: Verbosity,
    spinner: Rc<Spinner>,
    last_status: RefCell<String>,
    /// The lines above the spinner.
    progress_lines: RefCell<Vec<String>>,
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
            spinner: Rc::new(Spinner::new(
                verbosity > Verbosity::Quiet && Self::is_watched(),
            )),
            last_status: RefCell::default(),
            progress_lines: RefCell::default(),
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
        if self.verbosity == Verbosity::Verbose && !self.spinner.may_show_login() {
            self.say(&line());
        }
    }

    pub fn error(&self, error: &Error) {
        let label = self.err.paint("error:", Style::new().red().bold());
        self.show(&format!("{label} {}\n", printable(&error.message)));
        if let Some(hint) = &error.hint {
            self.show(&format!("hint: {}\n", printable(hint)));
        }
    }

    pub fn set_board(&self, lines: Vec<String>) {
        self.progress_lines.replace(lines);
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
        if !self.spinner.can_draw() {
            return;
        }
        let mut above = String::new();
        for line in self.progress_lines.borrow().iter() {
            above += &self.err.line(&format!("  {line}"));
        }
        let message = clip(&printable(message), self.err.width - 8);
        self.spinner.draw(above, message, end);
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
