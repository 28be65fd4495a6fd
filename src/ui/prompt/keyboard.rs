//! Reads a person's answers from the terminal. Nothing that was typed ahead of a question answers
//! it.

use std::fmt;
use std::io::{ErrorKind, IsTerminal};

use console::Term;
use dialoguer::theme::Theme;
use dialoguer::{Input, MultiSelect};

use crate::error::{Error, Result};
use crate::ui::Ui;

/// The terminal, even where standard input is a pipe.
#[cfg(unix)]
fn device() -> std::io::Result<std::fs::File> {
    use std::os::fd::AsFd;
    if std::io::stdin().is_terminal() {
        Ok(std::io::stdin().as_fd().try_clone_to_owned()?.into())
    } else {
        std::fs::File::open("/dev/tty")
    }
}

#[cfg(not(unix))]
fn device() -> std::io::Result<std::fs::File> {
    std::fs::File::open("CONIN$")
}

/// `piped` says that standard input held the names of the targets.
pub fn can_ask(piped: bool) -> bool {
    Ui::is_watched() && (std::io::stdin().is_terminal() || (piped && device().is_ok()))
}

/// The same, unless this is a background job: the kernel stops one that touches the terminal's
/// input.
#[cfg(unix)]
fn own_device() -> Option<std::fs::File> {
    device().ok().filter(|device| {
        rustix::termios::tcgetpgrp(device).is_ok_and(|group| group == rustix::process::getpgrp())
    })
}

pub fn forget_typing() {
    #[cfg(unix)]
    if let Some(device) = own_device() {
        let _ = rustix::termios::tcflush(device, rustix::termios::QueueSelector::IFlush);
    }
}

/// Whether a whole line waits to be read.
pub fn has_line() -> bool {
    #[cfg(unix)]
    return own_device()
        .is_some_and(|device| rustix::io::ioctl_fionread(device).is_ok_and(|bytes| bytes > 0));
    #[cfg(not(unix))]
    false
}

/// Puts the terminal back as it was, also when a signal abandons a prompt half way.
struct Guard(#[cfg(unix)] Option<rustix::termios::Termios>);

impl Drop for Guard {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let (Ok(device), Some(saved)) = (device(), &self.0) {
            let _ =
                rustix::termios::tcsetattr(device, rustix::termios::OptionalActions::Now, saved);
        }
        let _ = Term::stderr().show_cursor();
    }
}

/// A bare `> ` before what is typed. dialoguer erases and redraws its own line, so the question
/// stands above that.
struct Chevron;

impl Theme for Chevron {
    fn format_input_prompt(
        &self,
        f: &mut dyn fmt::Write,
        _prompt: &str,
        _default: Option<&str>,
    ) -> fmt::Result {
        f.write_str("> ")
    }

    fn format_input_prompt_selection(
        &self,
        f: &mut dyn fmt::Write,
        _prompt: &str,
        typed: &str,
    ) -> fmt::Result {
        write!(f, "> {typed}")
    }
}

/// Runs a prompt on a thread of its own, so that signals are still heard. `None` at the end of
/// input.
async fn interact<T: Send + 'static>(
    prompt: impl FnOnce() -> dialoguer::Result<T> + Send + 'static,
) -> Result<Option<T>> {
    let _guard = Guard(
        #[cfg(unix)]
        device()
            .ok()
            .and_then(|device| rustix::termios::tcgetattr(device).ok()),
    );
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(prompt().map_err(std::io::Error::from)).is_ok());
    match receiver
        .await
        .unwrap_or_else(|_| Err(ErrorKind::Other.into()))
    {
        Ok(answer) => Ok(Some(answer)),
        // On Ctrl-C dialoguer raises SIGINT, which ends the run. An error as well would count as a
        // second signal, and cut short the taking back of temporary changes.
        Err(error) if cfg!(unix) && error.kind() == ErrorKind::Interrupted => {
            std::future::pending().await
        }
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::UnexpectedEof | ErrorKind::Interrupted
            ) =>
        {
            Ok(None)
        }
        Err(error) => {
            Err(Error::new(format!("cannot ask on this terminal: {error}")).hint("pass --yes"))
        }
    }
}

/// Shows a question, and gives the answer; `None` at the end of input.
pub async fn line(ui: &Ui, question: &str) -> Result<Option<String>> {
    forget_typing();
    ui.show(&format!("{question}\n"));
    let typed = interact(|| {
        Input::<String>::with_theme(&Chevron)
            .allow_empty(true)
            // `interact_text` would drop a Ctrl-U, and so take an answer that was withdrawn.
            .interact()
    })
    .await?;
    Ok(typed.as_deref().and_then(edited))
}

/// What is left of a line after Ctrl-U or Ctrl-W, which a terminal in raw mode leaves to us. `None` after Ctrl-D.
fn edited(typed: &str) -> Option<String> {
    let last = typed.rsplit(['\u{15}', '\u{17}']).next()?;
    (!last.contains('\u{4}')).then(|| last.trim().to_owned())
}

/// The positions of the items that are marked.
pub async fn choose(items: Vec<String>) -> Result<Vec<usize>> {
    let marked = interact(move || {
        MultiSelect::new()
            .with_prompt("Space marks, Enter accepts")
            .items(&items)
            .max_length(15)
            .report(false)
            .interact_opt()
    });
    Ok(marked.await?.flatten().unwrap_or_default())
}
