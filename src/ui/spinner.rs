//! The live progress at the bottom of stderr, which gives way to other output and to login plugins.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use console::Term;
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use crate::client::Terminal;
use crate::model::text::printable;
use crate::report::clip;

/// The last lines of the screen, which are drawn over and over.
pub struct Spinner {
    bar: RefCell<Option<ProgressBar>>,
    is_wanted: bool,
    is_lent: Cell<bool>,
    /// From before it was lent. A plugin that is ended at a hidden prompt leaves the echo off.
    #[cfg(unix)]
    modes: Cell<Option<rustix::termios::Termios>>,
}

impl Spinner {
    pub fn new(is_wanted: bool) -> Self {
        Self {
            bar: RefCell::default(),
            is_wanted,
            is_lent: Cell::new(false),
            #[cfg(unix)]
            modes: Cell::default(),
        }
    }

    pub fn can_draw(&self) -> bool {
        self.is_wanted && !self.is_lent.get()
    }

    /// Whether a person may be looking at a login plugin's prompt.
    pub fn may_show_login(&self) -> bool {
        self.is_wanted && self.is_lent.get()
    }

    /// Draws the lines `above`, and then the message with the seconds until `end`.
    pub fn draw(&self, above: String, message: String, end: Option<Instant>) {
        let style = ProgressStyle::with_template("{prefix}{spinner} {msg}{left}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner())
            .with_key(
                "left",
                move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
                    write_seconds_left(out, end)
                },
            );
        let mut bar = self.bar.borrow_mut();
        let bar = bar.get_or_insert_with(ProgressBar::new_spinner);
        bar.set_style(style);
        bar.set_prefix(above);
        bar.set_message(message);
        bar.enable_steady_tick(Duration::from_millis(100));
    }

    pub fn stop(&self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }

    #[cfg(unix)]
    fn restore_modes(&self) {
        use rustix::termios::{OptionalActions, tcgetattr, tcgetpgrp, tcsetattr};

        let stdin = std::io::stdin();
        let (Some(before), Ok(now)) = (self.modes.take(), tcgetattr(&stdin)) else {
            return;
        };
        // The kernel stops a background job that changes the terminal's modes.
        if before.local_modes != now.local_modes
            && tcgetpgrp(&stdin).is_ok_and(|group| group == rustix::process::getpgrp())
        {
            let _ = tcsetattr(&stdin, OptionalActions::Now, &before);
        }
    }
}

fn write_seconds_left(out: &mut dyn std::fmt::Write, end: Option<Instant>) {
    if let Some(end) = end {
        let left = end.saturating_duration_since(Instant::now());
        let _ = write!(out, " {}s", left.as_secs_f64().ceil());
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
            let label = format!("logging in to {}: ", clip(&printable(context), 40));
            let _ = Term::stderr().write_str(&label);
        }
    }

    fn take_back(&self, has_failed: bool) {
        self.is_lent.set(false);
        #[cfg(unix)]
        self.restore_modes();
        if self.is_wanted {
            let _ = if has_failed {
                Term::stderr().write_line("")
            } else {
                Term::stderr().clear_line()
            };
        }
    }
}
