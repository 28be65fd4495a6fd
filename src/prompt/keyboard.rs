//! Reads a person's answers from the terminal. Nothing that was typed ahead of a question answers it.

use std::io::{BufRead, BufReader, ErrorKind, IsTerminal, Read};

use console::Term;
use dialoguer::MultiSelect;

use crate::error::{Error, Exit, Result};
use crate::report::Ui;

const SIGINT: u8 = 2;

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

/// The same, unless this is a background job: the kernel stops one that touches the terminal's input.
#[cfg(unix)]
fn own_device() -> Option<std::fs::File> {
    device()
        .ok()
        .filter(|device| rustix::termios::tcgetpgrp(device).is_ok_and(|group| group == rustix::process::getpgrp()))
}

pub fn forget_typing() {
    #[cfg(unix)]
    let _ = own_device().map(|device| rustix::termios::tcflush(device, rustix::termios::QueueSelector::IFlush));
}

/// Whether a whole line waits to be read.
pub fn has_line() -> bool {
    #[cfg(unix)]
    return own_device().is_some_and(|device| rustix::io::ioctl_fionread(device).is_ok_and(|bytes| bytes > 0));
    #[cfg(not(unix))]
    false
}

/// Puts the terminal back as it was, also when a signal abandons a prompt half way.
struct Guard(#[cfg(unix)] Option<rustix::termios::Termios>);

impl Drop for Guard {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let (Ok(device), Some(saved)) = (device(), &self.0) {
            let _ = rustix::termios::tcsetattr(device, rustix::termios::OptionalActions::Now, saved);
        }
        let _ = Term::stderr().show_cursor();
    }
}

/// Runs a prompt on a thread of its own, so that signals are still heard.
async fn interact<T: Send + 'static>(prompt: impl FnOnce() -> std::io::Result<T> + Send + 'static) -> Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(prompt()).is_ok());
    match receiver.await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(error)) if error.kind() != ErrorKind::Interrupted => {
            Err(Error::new(format!("cannot ask on this terminal: {error}")).hint("pass --yes"))
        }
        _ => Err(Error { exit: Exit::Signal(SIGINT), ..Error::new("interrupted") }),
    }
}

/// Shows a question, and gives the answer; `None` at the end of input.
pub async fn line(ui: &Ui, question: &str) -> Result<Option<String>> {
    forget_typing();
    ui.show(question);
    interact(|| {
        let mut line = Vec::new();
        let length = BufReader::new(device()?.take(4096)).read_until(b'\n', &mut line)?;
        Ok((length > 0).then(|| String::from_utf8_lossy(&line).trim().to_owned()))
    })
    .await
}

/// The positions of the items that are marked.
pub async fn choose(items: Vec<String>) -> Result<Vec<usize>> {
    let _guard = Guard(
        #[cfg(unix)]
        device().ok().and_then(|device| rustix::termios::tcgetattr(device).ok()),
    );
    interact(move || {
        let menu =
            MultiSelect::new().with_prompt("Space marks, Enter accepts").items(&items).max_length(15).report(false);
        Ok(menu.interact_opt()?.unwrap_or_default())
    })
    .await
}
