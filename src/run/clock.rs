//! The two things that end a run from outside: its deadline and a signal.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use crate::error::{Error, Exit, Result};

/// Whether the process was started under `nohup`. Listening for the signal undoes that, so it is looked up only once.
#[cfg(unix)]
static IGNORES_HANGUP: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
    use std::io::IsTerminal;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    // Only Linux tells. Elsewhere it shows in that `nohup` takes the output off the terminal.
    ignored.map_or_else(
        || !std::io::stdout().is_terminal() && !std::io::stderr().is_terminal(),
        |mask| mask & 1 == 1,
    )
});

/// The listeners for SIGHUP, SIGINT and SIGTERM.
#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 3]);

#[cfg(unix)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        std::sync::LazyLock::force(&IGNORES_HANGUP);
        Ok(Self([
            signal(SignalKind::hangup())?,
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ]))
    }

    async fn next(&mut self) -> u8 {
        let [hangup, interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = hangup.recv(), if !*IGNORES_HANGUP => 1,
            _ = interrupt.recv() => 2,
            _ = terminate.recv() => 15,
        }
    }
}

/// Only Ctrl-C is listened for.
#[cfg(not(unix))]
struct Signals;

#[cfg(not(unix))]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        Ok(Self)
    }

    async fn next(&mut self) -> u8 {
        let _ = tokio::signal::ctrl_c().await;
        2
    }
}

/// The deadline of a run, and the signals that end it.
pub struct Clock {
    signals: Mutex<Signals>,
    deadline: Option<Instant>,
}

impl Clock {
    /// From here on, signals no longer end the process by themselves.
    pub fn start(timeout: Option<Duration>) -> Result<Self> {
        let signals = Signals::listen()
            .map_err(|error| Error::new(format!("cannot listen for signals: {error}")))?;
        Ok(Self {
            signals: Mutex::new(signals),
            deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        })
    }

    pub fn remaining(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |deadline| {
            deadline.saturating_duration_since(Instant::now())
        })
    }

    /// Returns when a signal comes, with the error that it ends a run with.
    pub async fn signal(&self) -> Error {
        let number = self.signals.lock().await.next().await;
        Error {
            exit: Exit::Signal(number),
            ..Error::new(format!("ended by signal {number}"))
        }
    }

    /// Drops the work if a signal or the deadline comes.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            error = self.signal() => Err(error),
            result = work => result,
            () = sleep(self.remaining()) => Err(Self::too_slow()),
        }
    }

    pub fn too_slow() -> Error {
        Error::new("--timeout passed before the cluster had been read")
            .hint("check that it answers, or raise --timeout")
    }
}

pub fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| Error::new(format!("cannot start: {error}")))
}
